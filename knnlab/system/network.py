"""What all downloads share: the switch that forbids them, and a deadline."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def is_offline() -> bool:
    return os.environ.get("KNN_OFFLINE", "") not in ("", "0")


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """Return a function's result, or raise TimeoutError.

    A socket's own timeout covers neither looking up a name nor an answer that trickles. The work
    runs on a daemon thread, for which, unlike a pool's, the process does not wait.
    """
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result(seconds)
