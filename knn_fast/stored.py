"""Pickles of format 2 name three modules of this package that are gone. knnlab converts them."""

import sys
from importlib import import_module
from types import ModuleType


def _stored_name(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module("knnlab.neighbors.stored"), name)


def register_stored_modules() -> None:
    """pickle imports `knn_fast` first, and then finds these already loaded."""
    for name in ("knn_fast.metric", "knn_fast.search", "knn_fast.spaces"):
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name])["__getattr__"] = _stored_name
