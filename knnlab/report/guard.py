"""Kills a kernel, and all that it started, when this script's standard input closes.

That happens however the knnlab command ends. A busy kernel would not notice it.

Usage: python guard.py KERNEL_PID
"""

import signal
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches this process too
    with suppress(psutil.Error):
        kernel = psutil.Process(int(sys.argv[1]))
        sys.stdin.read()
        for process in [*kernel.children(recursive=True), kernel]:
            with suppress(psutil.Error):
                process.kill()
