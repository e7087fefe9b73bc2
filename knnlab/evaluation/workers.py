"""Calling a user's kNN on every core, with just the results that one process would give.

The first calls run here, and show whether other processes would pay. Those are started for one
experiment and get the code as it is loaded here, so none of them can run an older or a newer edit.
Whatever they cannot do is done here after all, and so is everything that follows.
"""

from __future__ import annotations

import itertools
import math
import os
import random
import signal
import sys
import sysconfig
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import cloudpickle
import numpy as np
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from knn_fast.threads import LISTEN, thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

# Times are in seconds.
WORTH_STARTING = 3.0  # of work that is left; starting the processes takes about one
ENOUGH_TO_JUDGE = 0.2  # of calls so far
SENDING_A_BYTE = 4e-9  # with its share of the other work for a job; a call must take longer
BATCH = 0.2  # of calls that are sent together
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def _users_modules() -> Iterator[ModuleType]:
    """Yield the loaded modules that are neither installed nor ours."""
    places = (sys.prefix, sys.base_prefix, sysconfig.get_path("purelib"))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] in ("knnlab", "knn_core", "knn_fast", "__main__")
        if is_ours or not isinstance(file, str) or not file.endswith(".py"):
            continue
        is_installed = file.startswith(places) or {"site-packages", "dist-packages"} & {
            *Path(file).parts
        }
        if not is_installed and module.__name__ == name:
            yield module


def _packed(work: Callable[[Job], Result]) -> bytes | None:
    """Return the work with all of the user's code in it, or None if it cannot be sent."""
    with ExitStack() as registered:
        for module in _users_modules():
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(work)
        except Exception:  # it holds an open file, a lock or the like
            return None


def _random_state() -> bytes:
    return cloudpickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _run_batch(packed: bytes, jobs: list[Job]) -> list[object] | None:
    """Run in another process. Its random numbers would not be those of the user's seed."""
    work, before = cloudpickle.loads(packed), _random_state()
    results = [work(job) for job in jobs]
    return results if _random_state() == before else None


def _peak_memory() -> int:
    """Return the most bytes that this process has held, which no call has needed more than."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _results_of(future: Future) -> list | None:
    while not future.done():
        wait([future], LISTEN)
    return None if future.exception() else future.result()


def _elsewhere(
    packed: bytes, batches: Iterator[list[Job]], workers: int
) -> Generator[tuple[list[Job], list | None], None, None]:
    """Yield each batch with its results. From the first that failed, all have None."""
    threads = str(max(1, thread_count(None) // workers))
    pool = ProcessPoolExecutor(
        workers,
        initializer=signal.signal,  # Ctrl-C reaches them too, but this process stops them
        initargs=(signal.SIGINT, signal.SIG_IGN),
        env={name: os.environ.get(name, threads) for name in THREAD_LIMITS},
    )
    sent: deque[tuple[list[Job], Future]] = deque()
    try:
        while True:
            for batch in itertools.islice(batches, 2 * workers - len(sent)):
                sent.append((batch, _submitted(pool, packed, batch)))
            if not sent or (results := _results_of(sent[0][1])) is None:
                break
            yield sent.popleft()[0], results
    finally:
        pool.shutdown(kill_workers=True)
    for batch in itertools.chain((batch for batch, _ in sent), batches):
        yield batch, None


def _submitted(pool: ProcessPoolExecutor, packed: bytes, batch: list[Job]) -> Future:
    try:
        return pool.submit(_run_batch, packed, batch)
    except (RuntimeError, OSError, AssertionError) as error:  # a process died, or none may start
        failed: Future = Future()
        failed.set_exception(error)
        return failed


def in_order(
    work: Callable[[Job], Result],
    jobs: Iterator[Job],
    count: int,
    size: Callable[[Job], int],
    n_jobs: int | None,
) -> Generator[tuple[Job, Result], None, None]:
    """Yield each of `count` jobs with its result. `size` gives a job's bytes.

    Close the iterator, so that the processes end even if the caller does not go on.
    """
    seconds, workers, packed = 0.0, thread_count(n_jobs), None
    for done, job in enumerate(jobs, 1):
        start = time.perf_counter()
        result = work(job)
        seconds += time.perf_counter() - start
        yield job, result
        each, left = seconds / done, count - done
        pays = each * left > WORTH_STARTING and each > SENDING_A_BYTE * size(job)
        if pays and seconds > ENOUGH_TO_JUDGE and min(workers, left) > 1:
            workers = min(workers, left, psutil.virtual_memory().available // _peak_memory())
            if workers > 1 and (packed := _packed(work)):
                break
            workers = 1
    if packed is None:
        return
    per_batch = math.ceil(BATCH / each)
    batches = iter(lambda: list(itertools.islice(jobs, per_batch)), [])
    with closing(_elsewhere(packed, batches, workers)) as answered:
        for batch, results in answered:
            yield from zip(batch, results or map(work, batch), strict=True)
