"""Names for the kinds of array that are passed around."""

from typing import TypeAlias

import numpy as np

from knn_core import Floats, Ints
from knn_fast.sparse_search import Matrix

__all__ = ["Bools", "Floats", "Ints", "Matrix"]

Bools: TypeAlias = np.ndarray
