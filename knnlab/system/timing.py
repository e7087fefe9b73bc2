"""Timing work, and showing its progress."""

from __future__ import annotations

import platform
import re
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm import tqdm

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")


def race(
    rivals: Mapping[str, Callable[[], Result]],
    repeats: int = 5,
    pause: float = 0.0,
    budget: float = 10.0,
    finalists: int = 0,
    warm_up: bool = True,
) -> tuple[pd.DataFrame, dict[str, Result]]:
    """Time some functions side by side.

    A first round warms up, and the functions take turns so that a busy moment slows them all.

    Parameters
    ----------
    rivals : mapping of str to function
        Functions without arguments, by name.
    repeats : int, default=5
    pause : float, default=0
        Seconds before each run, which let the last one's spinning threads go to sleep.
    budget : float, default=10
        A function that has used so many seconds is left out of the later rounds.
    finalists : int, default=0
        So many of the quickest functions go on whatever the budget.
    warm_up : bool, default=True
        False spares the first round, for functions that have nothing to load or compile.

    Returns
    -------
    seconds : DataFrame
        A row for each round, and a column for each function.
    results : dict
        What each function returned.

    Examples
    --------
    >>> seconds, results = race({"sum": lambda: sum(range(10))}, repeats=3)
    >>> seconds.shape, results
    ((3, 1), {'sum': 45})
    """
    import pandas as pd  # a build needs only `hardware`, and should not wait for it

    results = {name: work() for name, work in rivals.items() if warm_up}
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(repeats):
        quickest = sorted(rivals, key=lambda name: min(seconds[name], default=0))[:finalists]
        for name, work in rivals.items():
            if name in quickest or sum(seconds[name]) < budget:
                time.sleep(pause)
                start = time.perf_counter()
                result = work()
                seconds[name].append(time.perf_counter() - start)
                results.setdefault(name, result)
    return pd.DataFrame({name: pd.Series(times) for name, times in seconds.items()}), results


def peak_megabytes(work: Callable[[], object]) -> float:
    """Return the most memory that Python and NumPy held for `work` at one time.

    It is called once, without arguments.

    Examples
    --------
    >>> round(peak_megabytes(lambda: bytes(5_000_000)))
    5
    """
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def hardware() -> str:
    """Name the CPU, the usable cores and the system."""
    import joblib

    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"(?m)^model name\s*:(.*)", info.read_text())
    cpu = found[1].strip() if found else platform.processor()
    return f"{cpu} ({joblib.cpu_count()} cores; {platform.system()} {platform.machine()})"


DELAY = 1.0  # seconds: quick work shows nothing


class _CellOutput:
    """Shows the bar as text that ends up empty. A saved widget could not be reopened."""

    encoding = "utf-8"
    handle: Any = None

    def write(self, line: str) -> None:
        from IPython.display import display

        shown = {"text/plain": line.strip()}
        if self.handle is not None:
            self.handle.update(shown, raw=True)
        elif line.strip():
            self.handle = display(shown, raw=True, display_id=True)

    def flush(self) -> None:
        """Each line is shown at once."""


def progress_bar(total: int, what: str) -> tqdm:
    """Return a bar on standard error, or under the cell. TQDM_DISABLE=1 turns it off."""
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    file = _CellOutput() if hasattr(shell, "kernel") else None
    return tqdm(total=total, desc=what, delay=DELAY, leave=False, bar_format=shape, file=file)
