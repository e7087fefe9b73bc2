"""Running linear algebra on one thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_LOCK = threading.RLock()  # the limit is the whole process's
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's rounding depends on its thread count, and its idle threads spin and slow ours."""
    with _LOCK, _controller().limit(limits=1, user_api="blas"):
        yield
