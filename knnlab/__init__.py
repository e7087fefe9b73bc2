"""What the notebooks share: data sets, evaluation, plots, rendering and the command line."""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that `knnlab --help` does not wait for scikit-learn.
_HOMES = {
    "ImageKNNClassifier": "images",
    "load_dataset": "datasets",
    "read_table": "tables.reader",
    "select": "selection",
    "sweep": "sweeps",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'knnlab' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
