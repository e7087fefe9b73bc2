"""Arithmetic that neither overflows nor depends on the CPU."""

from __future__ import annotations

import math

import numpy as np

from .arrays import Floats, Ints


def power(base: Floats, p: float) -> Floats:
    """Return base**p by products and square roots, which round alike on every CPU."""
    fraction, whole = math.modf(p)
    result, square, root = np.ones_like(base), base, base
    while whole:
        whole, bit = divmod(whole, 2)
        if bit:
            result = result * square
        if whole:
            square = square * square
    while fraction:
        fraction, bit = math.modf(2 * fraction)
        root = np.sqrt(root)
        if bit:
            result = result * root
    return result


def reciprocal(distances: Floats) -> Floats:
    """Return 1 / distance, times a power of two for each query. Only 1 / 0 is infinite.

    The factor changes no ratio, and keeps the weights of tiny distances finite.
    """
    _, exponents = np.frexp(distances[:, :1])
    with np.errstate(divide="ignore", over="ignore"):
        inverse = 1 / np.ldexp(distances, -exponents)
    return np.where(distances == 0, np.inf, np.minimum(inverse, np.finfo(np.float64).max))


def shares_of(votes: Floats, winners: Ints) -> Floats:
    """Return each class's share. A tie's winner gets one ulp more, so that argmax finds it."""
    shares = votes / votes.sum(axis=1, keepdims=True)
    tied = np.flatnonzero(shares.argmax(axis=1) != winners)
    shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
    return shares
