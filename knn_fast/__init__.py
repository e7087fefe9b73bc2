"""Optional engines: rows in, and the neighbours of `knn_core` out, sooner.

Nothing here calls `knn_core`. An engine that cannot help returns None, and its caller goes on
with NumPy.
"""

from .engine import Engine
from .stored import register_stored_modules

__all__ = ["Engine"]

register_stored_modules()
