"""What the notebooks share: data sets, evaluation, plots, rendering and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING

from knnlab.system.stored import register_stored_names

if TYPE_CHECKING:
    from knnlab.data.datasets import load_dataset
    from knnlab.data.newrows import read_new
    from knnlab.data.reader import read_table
    from knnlab.evaluation.protocol import Protocol
    from knnlab.evaluation.selection import select
    from knnlab.evaluation.sweeps import sweep
    from knnlab.evaluation.tables import evaluate
    from knnlab.neighbors.feature_weights import FeatureWeighter
    from knnlab.neighbors.images import ImageKNNClassifier
    from knnlab.neighbors.prepare import Preparer
    from knnlab.neighbors.projections import FisherProjection, PrincipalProjection
    from knnlab.neighbors.ranks import RankScaler
    from knnlab.neighbors.votes import BalancedKNNClassifier

__all__ = [
    "BalancedKNNClassifier",
    "FeatureWeighter",
    "FisherProjection",
    "ImageKNNClassifier",
    "Preparer",
    "PrincipalProjection",
    "Protocol",
    "RankScaler",
    "evaluate",
    "load_dataset",
    "read_new",
    "read_table",
    "select",
    "sweep",
]

# Names are imported on first use, so that `knnlab --help` does not wait for scikit-learn.
_HOMES = {
    "ImageKNNClassifier": "neighbors.images",
    "BalancedKNNClassifier": "neighbors.votes",
    "FeatureWeighter": "neighbors.feature_weights",
    "RankScaler": "neighbors.ranks",
    "FisherProjection": "neighbors.projections",
    "Preparer": "neighbors.prepare",
    "PrincipalProjection": "neighbors.projections",
    "Protocol": "evaluation.protocol",
    "evaluate": "evaluation.tables",
    "read_new": "data.newrows",
    "load_dataset": "data.datasets",
    "read_table": "data.reader",
    "select": "evaluation.selection",
    "sweep": "evaluation.sweeps",
}
register_stored_names()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'knnlab' has no attribute {name!r}")
    return getattr(import_module(f"knnlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
