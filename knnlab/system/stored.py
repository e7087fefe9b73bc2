"""Lets `pickle.load` find what earlier releases stored under names that have since moved."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType

# The module that a pickle names: for each name in it, where that is now.
STORED = {
    "knnlab.neighbors.images": {"ImageKNNClassifier": "knnlab.images:ImageKNNClassifier"},
    "knnlab.prepare": {
        "_float64": "knnlab.neighbors.frames:as_float64",
        "_text": "knnlab.neighbors.frames:as_text",
    },
    "knnlab.selection": {"Selection": "knnlab.evaluation.selection:Selection"},
}


class _StoredModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in STORED[self.__name__]:
            raise AttributeError(f"{self.__name__} has moved; see knnlab's CHANGELOG.md")
        module, _, target = STORED[self.__name__][name].partition(":")
        return getattr(import_module(module), target)


def register_stored_names() -> None:
    """pickle imports `knnlab` first, and then finds these already loaded."""
    for name in STORED:
        sys.modules[name] = _StoredModule(name)
