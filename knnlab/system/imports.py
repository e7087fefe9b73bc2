"""Imports that need care: the slow ones, and one that may be missing."""

from __future__ import annotations

import atexit
import gc
import sys
from types import ModuleType

from knnlab.system.errors import InputError

COLLECT_AFTER = 20_000  # new objects


def start_quickly() -> None:
    """Call this before any large import, and only in a process of knnlab's own."""
    # nbformat imports jsonschema, which compiles a grammar of IRIs for over a second if this
    # optional package is there. No notebook is checked against that grammar.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # The libraries make some 300,000 lasting objects, which the collector would walk many times.
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)


def load_h5py() -> ModuleType:
    """Return the module, or say what to do without it."""
    try:
        import h5py
    except ImportError:
        raise InputError(
            "reading HDF5 (usps.h5, or a .mat of v7.3) needs h5py: run `pip install h5py`, "
            "or, if that fails, use Python 3.14"
        ) from None
    return h5py
