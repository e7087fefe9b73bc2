"""Running compiled code where it works, and saying once where it does not."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

failures: list[str] = []  # why this process does without compiled code


def is_loaded() -> bool:
    """Say whether the wait for Numba's import has been paid already."""
    return "knn_fast.compiled.runtime" in sys.modules


def attempt(work: Callable[[], Result]) -> Result | None:
    """Return what `work` gives, or None if Numba is missing or a kernel does not compile.

    The kernels use private parts of Numba, so a later version can fail with any exception.
    `work` must import them itself, and its input must have been checked.
    """
    if failures:
        return None
    try:
        return work()
    except MemoryError:
        raise
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        failures.append(f"{type(error).__name__}: {first_line}")
        logging.getLogger("knnlab").warning(
            "knnlab: the compiled code cannot be used (%s); NumPy answers instead, more slowly",
            failures[0],
        )
        return None
