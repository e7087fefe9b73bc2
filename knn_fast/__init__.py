"""Every search beyond `knn_core`'s own: quicker ones, and those for what scikit-learn also offers.

All give the neighbours that `knn_core` defines, to the bit. `searches.make_search` picks one.
"""

import sys
from importlib import import_module
from types import ModuleType


def _old_name(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return import_module("knnlab.stored").old_name(name)


# Old pickles name these modules. pickle imports this package first, and then finds them loaded.
for _name in ("compiled.unit_rows", "engine", "metric", "search", "spaces"):
    _module = sys.modules[f"knn_fast.{_name}"] = ModuleType(_name)
    vars(_module)["__getattr__"] = _old_name
