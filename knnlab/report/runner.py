"""papermill, in a process that ends when the knnlab command does, however that ends.

Usage: python -m knnlab.report.runner PARENT_PID PAPERMILL_ARGUMENT...
"""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import suppress

import psutil

from knnlab.system.imports import skip_iri_grammar


def kill_children(pid: int) -> None:
    """Kill all that a process started. A busy kernel does not notice that its parent is gone."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _watch(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    kill_children(os.getpid())
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_watch, args=[int(sys.argv[1])], daemon=True).start()
    skip_iri_grammar()
    from papermill.cli import papermill

    papermill(sys.argv[2:])
