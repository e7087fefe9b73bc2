"""Running blocks of work on threads, so that Ctrl-C can stop them, and BLAS on one."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from .fallback import BadArgumentError

Task = Callable[[slice, np.ndarray], None]
Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_CALLS = 4  # at once; each has its own memory, and they share Python's lock
LISTEN = 0.05  # seconds between looks for Ctrl-C, which on Windows ends no wait for a lock
CACHED_VALUES = 2**18  # a block of so many, and its copies, stay in the CPU's cache
COST_OF_A_VALUE = 30  # coding or mapping one takes as long as so many of a search's subtractions
_cores = cache(joblib.cpu_count)


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple of `multiple` that is at least `count`."""
    return count + -count % multiple


def thread_count(n_jobs: int | None) -> int:
    """Read n_jobs as scikit-learn does, except that None means every usable core."""
    if n_jobs is None:
        return int(_cores())
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise BadArgumentError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}")
    return int(n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


def run_blocks(task: Task, count: int, step: int, cost: float, n_jobs: int | None) -> None:
    """Call task(block, stop) over `count` items, `step` at a time.

    `cost` is the subtractions that one item stands for. Kernels poll stop[0], which
    is set on Ctrl-C, so the calling thread waits instead of joining in.
    """
    stop, threads = np.zeros(1, np.uint8), thread_count(n_jobs)
    blocks = [slice(start, start + step) for start in range(0, count, step)]
    if count * cost < 5e7 or (len(blocks) == 1 and count * cost < 1e9):  # threads would not pay
        for block in blocks:
            task(block, stop)
        return
    waiting, threads = iter(blocks), min(threads, len(blocks))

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


@contextmanager
def _without_filter_warning() -> Iterator[None]:
    """scikit-learn empties the filters as it works, and warns if another thread then finds none.

    For the same reason no filter is sure to hold that warning back, so it is also not shown.
    """
    start, show = "`sklearn.utils.parallel.delayed` should be used", warnings.showwarning

    def show_others(message: Warning | str, *where: Any) -> None:
        if not str(message).startswith(start):
            show(message, *where)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", start)
        warnings.showwarning = show_others  # type: ignore[assignment]
        yield


def map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Return function(item) for each item. A call should take a few seconds at most."""
    results: dict[int, Result] = {}

    def task(block: slice, _: np.ndarray) -> None:
        results[block.start] = function(items[block.start])

    with _without_filter_warning():
        run_blocks(task, len(items), 1, math.inf, min(thread_count(n_jobs), MOST_CALLS))
    return [results[i] for i in range(len(items))]


def run_over_rows(
    task: Callable[[slice], None], shape: tuple[int, ...], n_jobs: int | None
) -> None:
    """Call task(block) for light work on each value of some rows. Blocks are whole panels."""
    n, d = shape
    step = round_up(math.ceil(CACHED_VALUES / d), 64)
    run_blocks(lambda block, _: task(block), n, step, COST_OF_A_VALUE * d, n_jobs)


_controller = cache(ThreadpoolController)


_lock = threading.Lock()
_limits: list[ExitStack] = []  # one for each user; only the first one's holds the limit


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's rounding depends on its thread count, and its idle threads spin and slow ours.

    The limit is the whole process's. Its first user sets it, and its last one lifts it.
    """
    with _lock:
        limit = ExitStack()
        if not _limits:
            limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _limits.append(limit)
    try:
        yield
    finally:
        with _lock:
            _limits.pop().close()
