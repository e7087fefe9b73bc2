"""Timing rivals side by side, and describing the machine that they ran on."""

from __future__ import annotations

import platform
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import joblib
import pandas as pd

Result = TypeVar("Result")


def race(
    rivals: Mapping[str, Callable[[], Result]],
    repeats: int = 5,
    pause: float = 0.0,
    budget: float = 10.0,
    finalists: int = 0,
) -> tuple[pd.DataFrame, dict[str, Result]]:
    """Return the seconds of each round, a column for each rival, and what each returned.

    A first round warms up, and the rivals take turns so that a busy moment hits all.
    `pause` lets a rival's spinning threads go to sleep. A rival that has used `budget`
    seconds sits the later rounds out, unless it is among the `finalists` quickest.
    """
    results = {name: work() for name, work in rivals.items()}
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(repeats):
        quickest = sorted(rivals, key=lambda name: min(seconds[name], default=0))[:finalists]
        for name, work in rivals.items():
            if name in quickest or sum(seconds[name]) < budget:
                time.sleep(pause)
                start = time.perf_counter()
                work()
                seconds[name].append(time.perf_counter() - start)
    return pd.DataFrame({name: pd.Series(times) for name, times in seconds.items()}), results


def peak_megabytes(work: Callable[[], object]) -> float:
    """Return the most memory that Python and NumPy held for `work` at one time."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def hardware() -> str:
    """Name the CPU, the usable cores and the system."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = names[0] if names else platform.processor()
    return f"{cpu} ({joblib.cpu_count()} cores; {platform.system()} {platform.machine()})"
