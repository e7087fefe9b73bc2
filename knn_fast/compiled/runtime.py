"""How kernels are compiled and cached."""

from __future__ import annotations

import hashlib
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import event
from numpy.typing import DTypeLike

from ..fallback import COMPILING, NotCachedError, account

Array: TypeAlias = np.ndarray  # kernels are compiled for each dtype that they meet
Result = TypeVar("Result")

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


class _CompileNotice(event.Listener):
    """When a kernel is not in Numba's cache, calls the wait off, or explains it once."""

    is_shown = False

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].py_func.__qualname__.endswith(_DIGEST):
            return
        if account.seconds < COMPILING:
            raise NotCachedError
        if not self.is_shown:
            self.is_shown = True
            logging.getLogger("knnlab").warning(
                "knnlab: compiling the search for this CPU; it takes some seconds, and is then kept"
            )

    def on_end(self, ended: event.Event) -> None:
        """Say nothing more."""


event.register("numba:compile", _CompileNotice())


def kernel(function: Callable[..., Result], loose: bool = False) -> Callable[..., Result]:
    """Compile a function that allocates nothing, with strict arithmetic and no GIL.

    A tuple argument must always hold the same types. Numba 0.60 tells long tuples apart by their
    last fields only, and would run code that was compiled for another dtype.
    """
    # Numba's cache watches a function's own file, but not the files of what it calls.
    function.__qualname__ += f"_{_DIGEST}"
    # Without the allocator (_nrt) threads do not contend for arrays' reference counts.
    options: dict = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    options["forceinline"] = True  # a call would copy every array of a `Block`
    if loose:
        options["fastmath"] = {"reassoc", "contract", "nsz"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache can be written
        return numba.njit(**options)(function)


def loose_kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile as `kernel`, but let sums be reordered. Never used for a distance."""
    return kernel(function, loose=True)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
