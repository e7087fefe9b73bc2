"""Sparing our own processes some waiting as they start and end."""

import atexit
import gc
import sys

COLLECT_AFTER = 20_000  # new objects


def start_quickly() -> None:
    """Call this before any large import, and only in a process of knnlab's own."""
    # nbformat imports jsonschema, which compiles a grammar of IRIs for over a second if this
    # optional package is there. No notebook is checked against that grammar.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # The libraries make some 300,000 lasting objects, which the collector would walk many times.
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)
