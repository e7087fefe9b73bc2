"""The report's Chinese terms, and sentences whose verdict depends on the numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knn_core import Ints

from .selection import Selection
from .stats import ALPHA, interval, paired_p

TERMS = {
    "euclidean": "L2",
    "manhattan": "L1",
    "chebyshev": "L∞",
    "mahalanobis": "马氏距离",
    "tangent": "切线距离",
    "idm": "形变模型",
    "combined": "两者结合",
    "none": "不缩放",
    "z-score": "标准化",
    "min-max": "归一化",
    "uniform": "等权",
    "distance": "距离加权",
    "kernel": "核加权",
    "knn": "kNN",
    "svm": "SVM",
    "forest": "随机森林",
    "majority": "多数类",
    "usps": "USPS",
    "sonar": "Sonar",
    "iris": "Iris",
    "wine": "Wine",
    "digits": "Digits",
}


def percent(share: float, digits: int = 2) -> str:
    """Write a share as a percentage."""
    return f"{100 * share:.{digits}f}%"


def span(ends: Iterable[float]) -> str:
    """Write an interval."""
    return "～".join(percent(end, 1) for end in ends)


def estimate(hits: ArrayLike, groups: Ints | None = None) -> str:
    """Write the share of hits with its interval."""
    return f"{percent(np.asarray(hits).mean())}（95% 区间 {span(interval(hits, groups))}）"


def p_value(p: float) -> str:
    """Write a p-value."""
    return "$p < 0.001$" if p < 0.001 else f"$p = {p:.3f}$"


def versus(a: str, ours: ArrayLike, b: str, theirs: ArrayLike, groups: Ints | None = None) -> str:
    """Say which of two classifiers is better on the same rows, if a paired test can tell."""
    p = paired_p(ours, theirs, groups)
    verb = "优于" if np.sum(ours) > np.sum(theirs) else "不如"
    verdict = f"{a} {verb} {b}" if p < ALPHA else f"{a} 与 {b} 没有明显差别"
    return f"{verdict}（{p_value(p)}）"


def relation(a: float, b: float, words: tuple[str, str, str] = ("低于", "等于", "高于")) -> str:
    """Return the word for how a stands to b."""
    return words[1] if np.isclose(a, b, rtol=1e-12, atol=0) else words[2 * bool(a > b)]


def joined(items: Iterable[Any], most: int = 10) -> str:
    """List the first few of some items."""
    texts = list(map(str, items))
    return "、".join(texts[:most]) + f" 等 {len(texts)} 个" * (len(texts) > most)


def setting(cell: Any) -> str:
    """Name the scaling, metric and k of a cell or of a selection."""
    return f"{TERMS[cell.scale]}、{TERMS[cell.metric]}、$k = {cell.k}$"


def best_cells(cells: pd.DataFrame) -> str:
    """Say where a sweep's accuracy is highest."""
    top = cells[cells.correct == cells.correct.max()]
    places = "；".join(
        f"{TERMS[metric]}，$k$ = {joined(same.k)}"
        for metric, same in top.groupby("metric", sort=False)
    )
    correct, total = top.correct.iloc[0], top.total.iloc[0]
    return (
        f"{len(cells)} 个格子中最高的准确率是 {percent(correct / total)}，"
        f"即 {correct}/{total}（{places}）"
    )


def nested(chosen: Selection) -> str:
    """State the nested estimate and the choice."""
    return (
        f"嵌套交叉验证估计的准确率是 {estimate(chosen.hits, chosen.groups)}。"
        f"在全部样本上选出的设置是{setting(chosen)}"
    )


def grid_table(cells: pd.DataFrame) -> pd.DataFrame:
    """Lay a sweep out with k running down two halves, and the best cells in bold."""
    shown = cells.accuracy.map("{:.4f}".format)
    shown = shown.mask(cells.correct == cells.correct.max(), "**" + shown + "**")
    wide = cells.assign(shown=shown).pivot(index="k", columns="metric", values="shown")
    wide = wide[cells.metric.unique()].rename(columns=TERMS).rename_axis("$k$").reset_index()
    half = (len(wide) + 1) // 2
    if half < 4:
        return wide
    halves = [wide[:half], wide[half:].reset_index(drop=True)]
    return pd.concat([part.astype(object) for part in halves], axis=1).fillna("")


def comparison_table(comparison: pd.DataFrame) -> dict[str, list[str]]:
    """Lay out the result of `baselines.compare`."""
    rows = list(comparison.itertuples())
    return {
        "方法": [TERMS[row.method] for row in rows],
        "准确率": [percent(row.accuracy) for row in rows],
        "95% 区间": [span((row.low, row.high)) for row in rows],
        "与 kNN 的配对检验": ["—", *(p_value(row.p) for row in rows[1:])],
    }


def against_baselines(hits: dict[str, Any], groups: Ints | None = None) -> str:
    """Compare kNN with each other method."""
    others = (method for method in hits if method != "knn")
    return "；".join(versus("kNN", hits["knn"], TERMS[m], hits[m], groups) for m in others)
