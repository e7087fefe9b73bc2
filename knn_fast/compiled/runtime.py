"""How kernels are compiled, cached and run on threads."""

from __future__ import annotations

import hashlib
import logging
import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import TypeAlias, TypeVar

import joblib
import numba
import numpy as np
from numba.core import event
from numpy.typing import DTypeLike

Array: TypeAlias = np.ndarray  # kernels are compiled for each dtype that they meet
Result = TypeVar("Result")
Task = Callable[[slice, Array], None]

LISTEN = 0.05  # seconds between looks for Ctrl-C, which on Windows ends no wait for a lock
CACHED_VALUES = 2**18  # a block of so many, and its copies, stay in the CPU's cache
COST_OF_A_VALUE = 30  # coding or mapping one takes as long as so many of a search's subtractions
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]
_cores = cache(joblib.cpu_count)


class _CompileNotice(event.Listener):
    """Explains the wait, once, when a kernel is not in Numba's cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__qualname__.endswith(_DIGEST):
            self.said = True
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
    if loose:
        options["fastmath"] = {"reassoc", "contract", "nsz"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache can be written
        return numba.njit(**options)(function)


def loose_kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile as `kernel`, but let sums be reordered. Never used for a key."""
    return kernel(function, loose=True)


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple of `multiple` that is at least `count`."""
    return count + -count % multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def thread_count(n_jobs: int | None) -> int:
    """Read n_jobs as scikit-learn does, except that None means every usable core."""
    if n_jobs is None:
        return int(_cores())
    return int(n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


def run_blocks(task: Task, count: int, step: int, cost: float, n_jobs: int | None) -> None:
    """Call task(block, stop) over `count` items, `step` at a time.

    `cost` is the subtractions that one item stands for. Kernels poll stop[0], which
    is set on Ctrl-C, so the calling thread waits instead of joining in.
    """
    stop = np.zeros(1, np.uint8)
    blocks = [slice(start, start + step) for start in range(0, count, step)]
    if count * cost < 5e7 or (len(blocks) == 1 and count * cost < 1e9):  # threads would not pay
        for block in blocks:
            task(block, stop)
        return
    waiting, threads = iter(blocks), min(thread_count(n_jobs), len(blocks))

    def work() -> None:
        for block in waiting:  # shared: each block goes to the thread that is free first
            if stop[0]:
                return
            task(block, stop)

    with ThreadPoolExecutor(threads) as pool:
        try:
            running = {pool.submit(work) for _ in range(threads)}
            while running:
                ended, running = wait(running, LISTEN, FIRST_COMPLETED)
                for worker in ended:
                    worker.result()  # raises what a task raised
        finally:
            stop[0] = 1


def run_over_rows(
    task: Callable[[slice], None], shape: tuple[int, ...], n_jobs: int | None
) -> None:
    """Call task(block) for light work on each value of some rows. Blocks are whole panels."""
    n, d = shape
    step = round_up(math.ceil(CACHED_VALUES / d), 64)
    run_blocks(lambda block, _: task(block), n, step, COST_OF_A_VALUE * d, n_jobs)
