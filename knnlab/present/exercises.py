"""Checking a student's answer."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def verdict(found: ArrayLike | None, expected: ArrayLike) -> tuple[bool, str]:
    """Return whether an answer is right, and a sentence that says so."""
    given, right = np.asarray(found), np.asarray(expected)
    if given.dtype == object and all(value is None for value in given.ravel()):
        return False, "还没有完成：函数返回的是 `None`。"
    if given.shape != right.shape:
        return False, f"还不对：结果的形状是 {given.shape}，应当是 {right.shape}。"
    numeric = given.dtype.kind in "biuf" and right.dtype.kind in "biuf"
    same = np.isclose(given, right, rtol=1e-4) if numeric else given == right
    if same.all():
        return True, "正确。"
    return False, f"还不对：{right.size} 个值中有 {np.sum(~same)} 个与预期不同。"
