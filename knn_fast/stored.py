"""Migration of pickles in format 1, which knnlab 0.1.0 wrote."""

from __future__ import annotations

from collections.abc import Mapping

from .metric import Metric, choose_metric
from .search import NeighborSearch
from .spaces import Space


def upgrade_search(search: NeighborSearch, table: Mapping[str, Metric]) -> None:
    """Give a search that holds an exponent and a whitener the metric that those stood for."""
    state = vars(search)
    if "metric" in state:
        return
    p, whitener = state.pop("p"), state.pop("whiten")
    state["_index"] = state.pop("_compiled")
    search.metric = choose_metric(table, "mahalanobis" if whitener else "minkowski", p)
    search.space = whitener or Space(search.rows)
