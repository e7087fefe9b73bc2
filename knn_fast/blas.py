"""Running linear algebra on one thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class _SharedLimit:
    """The limit is the whole process's. Its first user sets it, and its last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.users, self.limit = threading.Lock(), 0, ExitStack()

    def take(self) -> None:
        with self.lock:
            if not self.users:
                self.limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self.users += 1

    def release(self) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.close()


_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's rounding depends on its thread count, and its idle threads spin and slow ours."""
    _limit.take()
    try:
        yield
    finally:
        _limit.release()
