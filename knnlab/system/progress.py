"""The progress bar, for terminals and for JupyterLab."""

from tqdm.auto import tqdm

DELAY = 1.0  # seconds: quick work shows nothing


def progress_bar(total: int, what: str) -> tqdm:
    """Return a bar on standard error, or a widget. TQDM_DISABLE=1 turns it off."""
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, desc=what, delay=DELAY, leave=False, bar_format=shape)
