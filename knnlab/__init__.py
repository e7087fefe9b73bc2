"""Data sets, evaluation, learned distances and reports. `dir(knnlab)` lists the names."""

from collections.abc import Callable
from importlib import import_module

from knnlab.stored import register_gone_modules

# Names are imported on first use, so that `knnlab --help` does not wait for scikit-learn.
_HOMES = {
    "load_dataset": "datasets.named",
    "read_new": "tables.newrows",
    "read_table": "evaluation.reading",
    "baseline_hits": "evaluation.baselines",
    "compare": "evaluation.baselines",
    "Protocol": "options",
    "select": "evaluation.selection",
    "interval": "evaluation.scores",
    "paired_p": "evaluation.scores",
    "sweep": "evaluation.sweeps",
    "check_knn": "checking.diagnosis",
    "evaluate": "evaluation.evaluate",
    "condensed_rows": "neighbors.editing",
    "edited_rows": "neighbors.editing",
    "FeatureWeighter": "neighbors.feature_weights",
    "hyperplane_squares": "images.hyperplanes",
    "gradient_features": "images.features",
    "ImageKNNClassifier": "images.classifier",
    "Preparer": "neighbors.preparer",
    "FisherProjection": "neighbors.projections",
    "PrincipalProjection": "neighbors.projections",
    "RankScaler": "neighbors.preparer",
    "BalancedKNNClassifier": "neighbors.votes",
    "MissingData": "system.errors",
    "peak_megabytes": "system.timing",
    "race": "system.timing",
}
__all__ = list(_HOMES)
register_gone_modules()


def __getattr__(name: str) -> Callable:
    if name not in _HOMES:
        raise AttributeError(f"module 'knnlab' has no attribute {name!r}")
    return getattr(import_module(f"knnlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
