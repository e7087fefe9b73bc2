"""The migrations of what earlier releases stored: pickles of formats 1 to 4, and `report.toml`.

Those pickles name modules and classes that are gone. Such a class is loaded as a bag of its
attributes, from which the estimator then takes its arrays. `import knnlab` loads this module,
so it imports nothing large until a pickle needs it.
"""

from __future__ import annotations

import sys
from collections.abc import Container
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from knn_core import Neighbors
    from knnlab.system.arrays import Matrix

GONE_MODULES = """
prepare selection evaluation.nesting evaluation.settings images.levels images.shortlists
neighbors.categories neighbors.extras neighbors.images neighbors.prepare neighbors.sparse_search
neighbors.ranks neighbors.stored neighbors.weighted_search
images.reranking
"""
GONE = """
NeighborSearch Metric Space Stretch UnitLength GivenWhitener half _looked_up _pair_by_pair Engine
SparseSearch WeightedSearch CovarianceSearch PrecomputedSearch MappedSearch _whitened _stretched
_at_unit_length _half Shortlists GreyLevels Indicators Categories Whitener UnitRows
RerankingSearch
"""
MOVED = {
    "ImageKNNClassifier": "knnlab:ImageKNNClassifier",
    "RankScaler": "knnlab:RankScaler",
    "Selection": "knnlab.evaluation.selection:Selection",
    "Folds": "knnlab.evaluation.folds:Folds",
    "Distance": "knnlab.evaluation.grid:Distance",
    "Preparer": "knnlab.stored:OldPreparer",
    "_float64": "knnlab.neighbors.frames:as_float64",
    "_text": "knnlab.stored:as_text",
    "as_text": "knnlab.stored:as_text",
}


class Bag:
    """The attributes of an object whose class is gone, or the `values` of such a named tuple."""

    values: tuple

    def __new__(cls, *values: object) -> Self:
        bag = super().__new__(cls)
        bag.values = values
        return bag


def old_name(name: str) -> object:
    """Return what a name in an old pickle stands for."""
    if name in MOVED:
        return resolve_name(MOVED[name])
    if name in GONE.split():
        return type(name, (Bag,), {})
    raise AttributeError(name)


def register_gone_modules() -> None:
    """pickle imports `knnlab` first, and then finds these already loaded."""
    for name in GONE_MODULES.split():
        module = sys.modules[f"knnlab.{name}"] = ModuleType(f"knnlab.{name}")
        vars(module)["__getattr__"] = old_name


def as_text(X: Matrix) -> Matrix:
    """Write a table's categories, 1.0 as 1. Pipelines of format 1 call this."""
    import pandas as pd

    frame = pd.DataFrame(X).astype(object)
    texts = frame.map(str).replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return texts.where(frame.notna()).to_numpy(object)


class OldPreparer:
    """Turns into a `Preparer` while it is unpickled."""

    def __setstate__(self: Any, state: dict) -> None:
        self.__class__ = resolve_name("knnlab:Preparer")
        if "indicators_" in state:  # format 2
            old = state.pop("indicators_")
            state["categories_"] = {i: (bag.names, bag.gap, bag.other) for i, bag in old.items()}
        elif "categories_" in state:
            state["categories_"] = {i: bag.values for i, bag in state["categories_"].items()}
        self.__setstate__(state)
        if "categories_" in state:
            self.encoder_ = self._encoder()


class MappedSearch:
    """Formats 1 and 2 kept only the mapped form of some rows. They answer as they did then."""

    def __init__(self, X: Matrix, p: float, metric: str, arrays: dict[str, Any]) -> None:
        from knn_fast.sparse_search import search_rows

        self.search, self.metric, self.arrays = search_rows(X, "minkowski", p), metric, arrays
        if metric == "cosine":
            vars(self.search)["to_distance"] = lambda squares: squares / 2

    def _mapped(self, X: Matrix) -> Matrix:
        from scipy import sparse

        from knn_core import Whitener, to_dense
        from knn_fast.sparse_search import search_rows

        if self.metric == "cosine":
            search = search_rows(X, "cosine")
            return search.transform(search.X_train, is_query=True)
        if self.metric == "minkowski":
            return (sparse.csr_array(X) if sparse.issparse(X) else X) * self.arrays["factors"]
        whitener = Whitener.__new__(Whitener)
        vars(whitener).update(self.arrays)
        return whitener(to_dense(X))

    def kneighbors(self, X: Matrix | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows. X=None stands for the training rows."""
        queries = None if X is None else self._mapped(X)
        if X is None and self.metric == "cosine":  # a row of zeros has another axis as a query
            d = self.search.X_train.shape[1] - 2
            queries = self.search.X_train[:, [*range(d), d + 1, d]]
        return self.search.kneighbors(queries, k, n_jobs)


def _images(state: dict) -> dict:
    if "images_" in state:  # formats 1 and 2
        images = state.pop("images_")
        levels = images.shape[1:], state.pop("background_"), state.pop("ink_")
        del state["features_"]
    else:
        shortlists = state["search_"].shortlists
        images, levels = shortlists.images, shortlists.levels.values
    options = (state[name] for name in ("metric", "shortlist", "sigma", "warp", "shifts"))
    return {"training_": (images, levels, *options)}


def _upgraded_image_model(state: dict) -> dict:
    if "search_" in state:  # formats 1 to 3
        state |= _images(state)
        del state["search_"]
    if "training_" in state:
        state["training_images_"], *values = state.pop("training_")
        names = "levels", "metric", "length", "sigma", "warp", "shifts"
        state["search_params_"] = dict(zip(names, values, strict=True))
    return state


def _training(X: Matrix, metric: object, p: float = 2, **metric_params: object) -> dict:
    return {"training_": (X, metric, p, metric_params)}


def _mapped(X: Matrix, p: float, metric: str, arrays: dict) -> dict:
    return {"mapped_": (X, p, metric, arrays)}


def _of_format_2(search: Any) -> dict:
    """Format 1 is the same, with only Lp distances and whitening."""
    rows, metric = search.rows, getattr(search, "metric", None)
    space, p = (search.space, metric.p) if metric else (search.whiten, search.p)
    title, kind = metric and metric.title, type(space).__name__
    if title == "precomputed":
        return _training(rows, title)
    if title == "function":
        return _training(rows, search.metric.keys.args[0])
    if hasattr(rows, "scales"):  # many rows under cosine were stored as they came
        return _training(rows.values, "cosine")
    if kind in ("Whitener", "GivenWhitener"):
        return _mapped(rows, p, "mahalanobis", vars(space))
    if kind in ("Stretch", "UnitLength"):
        return _mapped(rows, p, "minkowski" if kind == "Stretch" else "cosine", vars(space))
    return _training(rows, "minkowski", p) if p else _training(rows, "hamming")


def _of_format_3(search: Any) -> dict:
    kind = type(search).__name__
    if kind == "WeightedSearch":
        return _training(search.X_train, "minkowski", search.p, w=search.w)
    if kind == "CovarianceSearch":
        return _training(search.X_train, "mahalanobis", VI=search.inverse)
    if kind == "PrecomputedSearch":
        return _training(search.X_train, "precomputed")
    if kind == "MappedSearch":  # a model of format 2 that was stored again
        arrays = getattr(search.transform, "keywords", {})
        if "whitener" in arrays:
            arrays = vars(arrays["whitener"])
        return _mapped(search.search.X_train, search.search.measure, search.metric, arrays)
    return _training(search.X_train, search.metric, search.measure)


def upgraded_model(state: dict) -> dict:
    """Return a kNN model's attributes, with arrays in the place of its stored search.

    A plain model's go into format 4's tuple `training_`, which `knn_core.upgraded` then unpacks.
    """
    if "shortlist" in state:
        return _upgraded_image_model(state)
    if "training_" in state:  # format 4 refitted a model of format 2, and kept its old rows
        del state["mapped_"]
        return state | {"training_": state["training_"][:5]}  # each load added the algorithm again
    if type(state.get("search_")).__name__ == "NeighborSearch":
        state |= _of_format_2(state["search_"])
    elif "search_" in state:
        state |= _of_format_3(state["search_"])
    state.pop("search_", None)
    if "algorithm" in state and "training_" in state:
        state["training_"] += (state["algorithm"],)
    if "mapped_" in state:
        state["search_"] = MappedSearch(*state["mapped_"])
    return state


def upgraded_parameters(parameters: dict, known: Container[str]) -> dict:
    """Return a `report.toml`'s parameters for our table chapter. Format 2 said `score`."""
    renamed = dict(parameters)
    if "score" in renamed and "score" not in known:  # if it is known, it is a user's own
        renamed["scoring"] = renamed.pop("score")
    if renamed.get("scoring") == "balanced":
        renamed["scoring"] = "balanced_accuracy"
    return renamed
