"""The report's Chinese terms, and sentences whose verdict depends on the numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knn_core import ALIASES, METRICS
from knnlab.datasets.named import DATASETS, Dataset
from knnlab.evaluation.grid import Setting
from knnlab.evaluation.own import OWN_METRICS
from knnlab.evaluation.scores import ALPHA, interval, paired_p
from knnlab.evaluation.selection import Selection
from knnlab.system.arrays import Bools, Floats, Ints

TERMS = {
    **{name: name for name in METRICS},  # for a metric that has no Chinese name below
    "euclidean": "L2",
    "manhattan": "L1",
    "chebyshev": "L∞",
    "minkowski": "Lp",
    "mahalanobis": "马氏距离",
    "cosine": "余弦距离",
    "hamming": "汉明距离",
    **{name: entry.title for name, entry in DATASETS.items()},
    **{name: name.replace("own", "自定义方法") for name in OWN_METRICS},
    "hyperplane": "局部超平面",
    "rank": "秩变换",
    "blend": "特征加权加 Fisher 方向",
    "weighted": "特征加权",
    "tangent": "切线距离",
    "idm": "形变模型",
    "combined": "两者结合",
    "none": "不缩放",
    "z-score": "标准化",
    "min-max": "归一化",
    "uniform": "等权",
    "distance": "距离加权",
    "kernel": "核加权",
    "inverse-square": "距离平方倒数加权",
    "pca": "PCA",
    "lda": "Fisher 判别",
    "sklearn": "sklearn",
    "knn": "kNN",
    "image": "图像分类器",
    "svm": "SVM",
    "forest": "随机森林",
    "majority": "多数类",
    "mine": "金属（M）",
    "rock": "岩石（R）",
    "setosa": "山鸢尾",
    "versicolor": "变色鸢尾",
    "virginica": "维吉尼亚鸢尾",
    "sepal length (cm)": "花萼长度（厘米）",
    "sepal width (cm)": "花萼宽度（厘米）",
    "petal length (cm)": "花瓣长度（厘米）",
    "petal width (cm)": "花瓣宽度（厘米）",
    "class_0": "品种 1",
    "class_1": "品种 2",
    "class_2": "品种 3",
    "alcohol": "酒精",
    "malic_acid": "苹果酸",
    "ash": "灰分",
    "alcalinity_of_ash": "灰分碱度",
    "magnesium": "镁",
    "total_phenols": "总酚",
    "flavanoids": "类黄酮",
    "nonflavanoid_phenols": "非类黄酮酚",
    "proanthocyanins": "原花青素",
    "color_intensity": "颜色强度",
    "hue": "色调",
    "od280/od315_of_diluted_wines": "吸光度比",
    "proline": "脯氨酸",
}
TERMS |= {alias: TERMS[name] for alias, name in ALIASES.items()}
PUBLISHED_USPS = (  # error rates on the official split, and their references
    ("L2 最近邻", "5.5%", "esl"),
    ("切线距离最近邻", "2.6%", "esl"),
    ("人", "2.5%", "cortes"),
    ("切线距离、核密度与虚拟样本", "2.2%", "keysers2000"),
    ("切向量与局部表示", "2.0%", "keysers2002"),
)


def chinese(names: Iterable[str]) -> list[str]:
    """Return the report's words for metrics, features or classes. Other names stay as they are."""
    return [TERMS.get(name, name) for name in names]


def percent(share: float | np.floating, digits: int = 2) -> str:
    """Write a share as a percentage, with so many decimals."""
    return f"{100 * share:.{digits}f}%"


def span(ends: Iterable[float]) -> str:
    """Write an interval."""
    return "～".join(percent(end, 1) for end in ends)


def estimate(hits: ArrayLike, groups: Ints | None = None) -> str:
    """Write the share of hits with its interval.

    Parameters
    ----------
    hits : array-like of bool, shape (n,)
        Whether each row was predicted rightly.
    groups : ndarray of int, shape (n,), optional
        Each row's group, numbered from 0. Rows of one group are not independent.
    """
    return f"{percent(np.asarray(hits).mean())}（95% 区间 {span(interval(hits, groups))}）"


def p_value(p: float) -> str:
    """Write a p-value."""
    return "$p < 0.001$" if p < 0.001 else f"$p = {p:.3f}$"


def versus(
    a: str,
    hits: ArrayLike,
    b: str,
    other_hits: ArrayLike,
    groups: Ints | None = None,
    weights: Floats | None = None,
) -> str:
    """Say which of two classifiers is better on the same rows, if a paired test can tell.

    Parameters
    ----------
    a, b : str
        The classifiers' names.
    hits, other_hits : array-like of bool, shape (n,)
        Whether a and b predicted each row rightly.
    groups, weights : optional
        As for `paired_p`.
    """
    p = paired_p(hits, other_hits, groups, weights)
    gain = np.average(np.subtract(hits, other_hits, dtype=float), weights=weights)
    verb = "优于" if gain > 0 else "不如"
    verdict = f"{a} {verb} {b}" if p < ALPHA else f"{a} 与 {b} 没有明显差别"
    return f"{verdict}（{p_value(p)}）"


def joined(items: Iterable[object], most: int = 10) -> str:
    """List some items. Beyond the first `most`, they are only counted."""
    texts = list(map(str, items))
    if len(texts) > most:
        return f"{'、'.join(texts[:most])} 等 {len(texts)} 个"
    return "、".join(texts)


def reduction(reduce: str) -> str:
    """Name a projection such as "pca:10"."""
    name, _, dimensions = reduce.partition(":")
    return f"{TERMS[name]} 降到 {dimensions} 维" if dimensions else TERMS[name]


def distance(chosen: pd.Series | Selection | Setting) -> str:
    """Name all of a setting but its k."""
    parts = [TERMS[chosen.scale], TERMS[chosen.metric]]
    if (reduce := getattr(chosen, "reduce", "none")) != "none":
        parts.insert(1, reduction(reduce))
    if (weights := getattr(chosen, "weights", "uniform")) != "uniform":
        parts.append(TERMS[weights])
    return "、".join(parts)


def setting(chosen: pd.Series | Selection | Setting) -> str:
    """Name the scaling, metric and k of a sweep's row, of a selection or of a setting."""
    return f"{distance(chosen)}、$k = {chosen.k}$"


def best_settings(results: pd.DataFrame) -> str:
    """Say where the accuracy is highest among the results of `sweep`."""
    top = results[results.correct == results.correct.max()]
    settings = "；".join(
        f"{TERMS[metric]}，$k$ = {joined(same.k)}"
        for metric, same in top.groupby("metric", sort=False)
    )
    best = top.iloc[0]
    return (
        f"{len(results)} 种设置中，最高的准确率是 {percent(best.correct / best.total)}，"
        f"即 {best.correct}/{best.total}（{settings}）"
    )


def grid_table(results: pd.DataFrame) -> pd.DataFrame:
    """Lay out the results of `sweep` with k running down two halves, and the best in bold."""
    shown = results.accuracy.map("{:.4f}".format)
    shown = shown.mask(results.correct == results.correct.max(), "**" + shown + "**")
    wide = results.assign(shown=shown).pivot(index="k", columns="metric", values="shown")
    wide = wide[results.metric.unique()].rename(columns=TERMS).rename_axis("$k$").reset_index()
    half = (len(wide) + 1) // 2
    if half < 4:
        return wide
    wide = wide.astype(object)  # or a gap would turn each k into a float
    return pd.concat([wide[:half], wide[half:].reset_index(drop=True)], axis=1).fillna("")


def comparison_table(comparison: pd.DataFrame, score: str = "准确率") -> dict[str, list[str]]:
    """Lay out the result of `baselines.compare`.

    Parameters
    ----------
    comparison : DataFrame
        From `compare`.
    score : str
        The heading of the column of scores.
    """
    rows = list(comparison.itertuples())
    return {
        "方法": [TERMS[row.method] for row in rows],
        score: [percent(row.accuracy) for row in rows],
        "95% 区间": [span((row.low, row.high)) for row in rows],
        "与 kNN 的配对检验": ["—", *(p_value(row.p) for row in rows[1:])],
    }


def against_baselines(
    hits: dict[str, Bools], groups: Ints | None = None, weights: Floats | None = None
) -> str:
    """Compare kNN with each other method.

    Parameters
    ----------
    hits : dict of str to ndarray of bool
        For "knn" and each other method, whether it predicted each row rightly.
    groups, weights : optional
        As for `paired_p`.
    """
    others = (method for method in hits if method != "knn")
    return "；".join(versus("kNN", hits["knn"], TERMS[m], hits[m], groups, weights) for m in others)


def _peak_and_end(results: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    best = results.loc[results.correct.idxmax()]
    return best, results[results.metric == best.metric].nlargest(1, "k").iloc[0]


def falls(results: pd.DataFrame) -> bool:
    """Say whether the curve that `trend` describes ends over a point below its peak."""
    best, last = _peak_and_end(results)
    return bool(last.accuracy < best.accuracy - 0.01)


def trend(results: pd.DataFrame) -> str:
    """Describe the best metric's curve in the results of `sweep`, from its peak to the last k."""
    best, last = _peak_and_end(results)
    if results.k.nunique() == 1:
        return "只试了一个 $k$，看不出准确率随 $k$ 的变化"
    if last.correct == best.correct:
        return f"{TERMS[best.metric]} 在最大的 $k$ 处仍保持最高值"
    return (
        f"{TERMS[best.metric]} 的准确率从 $k = {best.k}$ 时的 {percent(best.accuracy)} "
        f"降到 $k = {last.k}$ 时的 {percent(last.accuracy)}"
    )


def holdout_scores(
    runs: Mapping[tuple[str, str], pd.DataFrame], tested: Mapping[str, int]
) -> pd.DataFrame:
    """Lay out `cross_validate`'s results by data set and method. `tested` are a split's rows.

    Parameters
    ----------
    runs : mapping of (data set, method) to DataFrame
        From `cross_validate`.
    tested : mapping of str to int
        The number of test rows in a split of each data set.
    """
    scores = pd.concat(runs, names=["dataset", "metric", "split"]).reset_index()
    total = scores.dataset.map(tested)
    return scores[["dataset", "metric", "split"]].assign(
        correct=(scores.test_score * total).round().astype(int),
        total=total,
        accuracy=scores.test_score,
        seconds=scores.fit_time + scores.score_time,
    )


def holdout_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Lay out `holdout_scores` by data set and method: the first splits, the mean, the time."""
    rows = []
    for (name, metric), some in scores.groupby(["dataset", "metric"], sort=False):
        row = {"数据": TERMS[name], "方法": TERMS[metric]}
        row |= {str(i): f"{share:.3f}" for i, share in enumerate(some.accuracy[:6], 1)}
        row["均值"] = f"{some.accuracy.mean():.3f}"
        row["标准差"] = f"{some.accuracy.std(ddof=0):.3f}"
        row["毫秒"] = f"{1e3 * some.seconds.median():.0f}"
        rows.append(row)
    return pd.DataFrame(rows)


def summary_table(comparisons: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return a row for each data set, with each method's accuracy and interval in per cent.

    Parameters
    ----------
    comparisons : mapping of str to DataFrame
        The result of `compare` for each data set.
    """
    rows = []
    for name, comparison in comparisons.items():
        row = {"数据": TERMS[name]}
        for one in comparison.itertuples():
            row[TERMS[one.method]] = (
                f"{100 * one.accuracy:.1f} ({100 * one.low:.1f}～{100 * one.high:.1f})"
            )
        rows.append(row)
    return pd.DataFrame(rows)


def about_digits(data: Dataset) -> str:
    """Introduce USPS, or the digits that stand in for it."""
    origin = {
        "usps": "USPS 数据集得名于美国邮政（United States Postal Service），"
        "收录了[从信封上扫描下来的手写数字](#ref-lecun)",
        "digits": "Digits 数据集收录了[填写在表格上的手写数字](#ref-digits)",
    }
    return "{}，每幅图像有 {}×{} 个像素。".format(origin[data.name], *data.image_shape or ())


def usps_errors(hits: Mapping[str, Bools], winner: str, published: bool = True) -> pd.DataFrame:
    """Return each method's errors on the USPS test set, above the published figures.

    Parameters
    ----------
    hits : mapping of str to ndarray of bool
        For each metric, whether it read each test image rightly.
    winner : str
        The metric that validation chose.
    published : bool, default=True
        False leaves those figures out, for another data set.
    """
    rows: list[tuple[object, ...]] = []
    for metric, right in hits.items():
        name = f"{TERMS[metric]}（选定）" if metric == winner else TERMS[metric]
        rows.append(
            (name, np.sum(~right), percent(np.mean(~right)), span(interval(~right)), "本实验")
        )
    if published:
        rows += [
            (name, "—", rate, "—", f"[文献](#ref-{key})") for name, rate, key in PUBLISHED_USPS
        ]
    return pd.DataFrame(rows, columns=["方法", "错误数", "错误率", "95% 区间", "来源"])
