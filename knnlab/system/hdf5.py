"""h5py, which is loaded on first use because the newest Python has no wheel of it."""

from __future__ import annotations

from types import ModuleType

from knnlab.system.errors import InputError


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
