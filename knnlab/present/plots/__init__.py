"""Figures. Each function returns a matplotlib Figure with Chinese labels."""

from knnlab.present.plots.accuracy import (
    brier_curves,
    by_dimension,
    confusion,
    curves,
    holdout_dots,
    intervals,
    lines,
    optimism,
    roc,
)
from knnlab.present.plots.data import bars, feature_pairs, overview, planes, spectra, spreads
from knnlab.present.plots.digits import (
    directions,
    mistakes,
    samples,
    strips,
    tangents,
    warp,
    with_neighbours,
)
from knnlab.present.plots.speed import cancellation, crossover, kd_tree, ladder
from knnlab.present.plots.theory import (
    classic,
    cover_hart,
    error_curves,
    regions,
    regression,
    unit_balls,
    whitening,
)

__all__ = [
    "bars",
    "brier_curves",
    "by_dimension",
    "cancellation",
    "classic",
    "confusion",
    "cover_hart",
    "crossover",
    "curves",
    "directions",
    "error_curves",
    "feature_pairs",
    "holdout_dots",
    "intervals",
    "kd_tree",
    "ladder",
    "lines",
    "mistakes",
    "optimism",
    "overview",
    "planes",
    "regions",
    "regression",
    "roc",
    "samples",
    "spectra",
    "spreads",
    "strips",
    "tangents",
    "unit_balls",
    "warp",
    "whitening",
    "with_neighbours",
]
