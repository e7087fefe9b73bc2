"""Running blocks of work on threads, so that Ctrl-C can stop them, and BLAS on one."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from knn_core import check_n_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_CALLS = 4  # at once; each has its own memory, and they share Python's lock
LISTEN = 0.05  # seconds between checks for Ctrl-C, which on Windows ends no wait for a lock
CACHED_VALUES = 2**18  # a block of so many, and its copies, stay in the CPU's cache
COST_OF_A_VALUE = 30  # coding or mapping one takes as long as so many of a search's subtractions
_cores = cache(joblib.cpu_count)
# Each thread's flag, whose one value becomes 1 on Ctrl-C. Kernels can poll an array.
stop_flag = ContextVar("stop_flag", default=np.zeros(1, np.uint8))  # noqa: B039  (never written)


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple of `multiple` that is at least `count`."""
    return count + -count % multiple


def thread_count(n_jobs: int | None) -> int:
    """Read n_jobs as scikit-learn does, except that None means every usable core."""
    check_n_jobs(n_jobs)
    if n_jobs is None:
        return int(_cores())
    return int(n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


def check_stop() -> None:
    """End this thread's work if it has been told to stop."""
    if stop_flag.get()[0]:
        raise KeyboardInterrupt


def run_blocks(
    task: Callable[[slice], Result], count: int, step: int, cost: float, n_jobs: int | None
) -> list[Result]:
    """Return task(block) for each block of `step` items, out of `count`.

    `cost` is the subtractions that one item stands for. The calling thread waits instead of
    joining in, so that it can hear Ctrl-C and set the others' `stop_flag`.
    """
    starts, results = range(0, count, step), {}
    threads = min(thread_count(n_jobs), len(starts))
    waiting = iter(starts)  # shared: each block goes to the thread that is free first

    def work() -> None:
        for start in waiting:
            results[start] = task(slice(start, start + step))
            check_stop()  # a kernel that was stopped has left its result unfinished

    if count > 0 and count * cost >= (5e7 if count > step else 1e9):  # threads pay
        _run_on_threads(work, threads)
    else:
        work()
    return [results[start] for start in starts]


def _run_on_threads(work: Callable[[], None], threads: int) -> None:
    stop = np.zeros(1, np.uint8)
    with ThreadPoolExecutor(threads, initializer=lambda: stop_flag.set(stop)) as pool:
        try:
            running = {pool.submit(work) for _ in range(threads)}
            while running:
                ended, running = wait(running, LISTEN, FIRST_COMPLETED)
                for worker in ended:
                    worker.result()  # raises what a task raised
        finally:
            stop[0] = 1


def map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Return function(item) for each item. A call should take a few seconds at most."""
    # scikit-learn empties the filters as it works, and warns if another thread then finds none.
    # For the same reason no filter is sure to hold that warning back, so it is also not shown.
    start, show = "`sklearn.utils.parallel.delayed` should be used", warnings.showwarning

    def show_others(message: Warning | str, *where: Any) -> None:
        if not str(message).startswith(start):
            show(message, *where)

    threads = min(thread_count(n_jobs), MOST_CALLS)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", start)
        warnings.showwarning = show_others  # type: ignore[assignment]
        return run_blocks(
            lambda block: function(items[block.start]), len(items), 1, math.inf, threads
        )


def run_over_rows(
    task: Callable[[slice], Result], shape: tuple[int, ...], n_jobs: int | None
) -> list[Result]:
    """Return task(block) for light work on each value of some rows. Blocks are whole panels."""
    n, d = shape
    step = round_up(math.ceil(CACHED_VALUES / d), 64)
    return run_blocks(task, n, step, COST_OF_A_VALUE * d, n_jobs)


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
