"""The progress bar, for terminals and for JupyterLab."""

from __future__ import annotations

import sys
from typing import Any

from tqdm import tqdm

DELAY = 1.0  # seconds: quick work shows nothing


class _CellOutput:
    """Shows the bar as text that ends up empty. A saved widget could not be reopened."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.handle: Any = None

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
