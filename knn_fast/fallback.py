"""Running compiled code where it works and is worth its wait, and NumPy elsewhere."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")

# Times are seconds on one core. NumPy works until it has taken as long as the wait would.
TINY = 5e-5  # NumPy has done this much before a compiled search is set up
LOADING = 0.7  # Numba, and kernels from its cache
COMPILING = 2.5  # half of the real wait, as later processes gain from it too

failures: list[str] = []  # why this process does without compiled code


class NotCachedError(Exception):
    """A kernel would have to be compiled, and that is not worth its wait yet."""


@dataclass
class Account:
    """What NumPy would have taken for this process's work, and the wait that it is held against."""

    seconds: float = 0
    wait: float = LOADING


account = Account()


def attempt(work: Callable[[], Result], numpy_seconds: float = math.inf) -> Result | None:
    """Return what `work` gives, or None to leave it to NumPy, which takes about so many seconds.

    The kernels use private parts of Numba, so a later version can fail with any exception.
    `work` must import them itself, and the user's arguments must have been checked before.
    """
    if failures or numpy_seconds < TINY:
        return None
    account.seconds += numpy_seconds
    if account.seconds < account.wait:
        return None
    try:
        return work()
    except NotCachedError:
        account.wait = COMPILING
        return None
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
