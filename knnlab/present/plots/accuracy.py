"""Figures of how well classifiers do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike
from sklearn.metrics import confusion_matrix

from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import Selection
from knnlab.present.fonts import printable
from knnlab.present.plots.style import (
    BLUE,
    GREY,
    RED,
    WIDTH,
    canvas,
    class_mark,
    metric_line,
    panels,
    plain_ticks,
    styled,
)
from knnlab.present.wording import TERMS, distance, reduction
from knnlab.tables.values import in_order


def draw_curves(ax: Axes, results: pd.DataFrame) -> None:
    """Draw accuracy against k, a line for each metric, and for whatever else was varied."""
    varied = [name for name in results.filter(["reduce", "weights"]) if results[name].nunique() > 1]
    lines = results.groupby(["metric", *varied], sort=False)
    for i, ((metric, *others), line) in enumerate(lines):
        style = metric_line(metric)
        if others:
            words = ["不降维" if other == "none" else reduction(other) for other in others]
            style |= class_mark(i) | {"label": "、".join([style["label"], *words])}
        by_k = line.sort_values("k")
        if "test_accuracy" not in line:
            ax.plot(by_k.k, by_k.accuracy, **style)
            continue
        name = style.pop("label")
        ax.plot(by_k.k, by_k.accuracy, label=f"{name}（验证）", **style)
        hollow: dict = style | {"markerfacecolor": "w", "markersize": 4.5, "linewidth": 0.6}
        ax.plot(by_k.k, by_k.test_accuracy, label=f"{name}（测试集）", **hollow)
    ax.set_xlabel("近邻数 k")
    ax.locator_params("x", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    ax.grid()


def _draw_estimate(ax: Axes, chosen: Selection) -> None:
    if chosen.balanced:
        ax.plot(0, chosen.balanced_accuracy, "k*", markersize=8)
    else:
        reach = np.abs(np.subtract(chosen.interval, chosen.accuracy))[:, None]
        ax.errorbar([0], [chosen.accuracy], reach, fmt="k*", markersize=8, capsize=4)
    ax.set_xticks([0], ["嵌套估计"])
    ax.grid(axis="y")


@styled()
def curves(results: pd.DataFrame, title: str, chosen: Selection | None = None) -> Figure:
    """The score against k, a panel for each scaling, and a selection's estimate at the side.

    Parameters
    ----------
    results : DataFrame
        From `sweep`, the `table` of a selection, or the `settings` of an evaluation. Any test
        rows' accuracy is drawn too, with hollow marks.
    title : str
    chosen : Selection, optional
    """
    balanced = "balanced_accuracy" in results
    if balanced:
        results = results.assign(accuracy=results.balanced_accuracy)
        results = results.drop(columns="test_accuracy", errors="ignore")  # it is not balanced
    for name in ("weights", "reduce"):  # all else is as it was chosen
        if chosen and name in results:
            results = results[results[name] == getattr(chosen, name)]
    parts = results.groupby("scale", sort=False)
    ratios = [8 / len(parts)] * len(parts) + ([1] if chosen else [])
    fig, axes = panels(2.55, len(ratios), sharey=True, width_ratios=ratios)
    for ax, (scale, some) in zip(axes, parts, strict=False):
        draw_curves(ax, some)
        ax.set_title(TERMS[scale] if len(parts) > 1 else "")
    named = {line.get_label(): line for ax in axes for line in ax.lines}
    fig.legend(handles=named.values(), loc="outside lower center", ncols=min(len(named), 4))
    axes[0].set_ylabel("平衡准确率" if balanced else "准确率")
    fig.suptitle(title)
    if chosen:
        _draw_estimate(axes[-1], chosen)
    return fig


@styled()
def brier_curves(results: pd.DataFrame) -> Figure:
    """The Brier score against k, a line for each distance, under its better vote.

    Parameters
    ----------
    results : DataFrame
        `Evaluation.settings`, where the distance was learned.
    """
    fig, ax = canvas(3.0, xlabel="近邻数 k", ylabel="Brier 分数（越小越好）")
    for i, (_, some) in enumerate(results.groupby(["scale", "reduce", "metric"], sort=False)):
        best = some.loc[some.brier.idxmin()]
        line = some[some.weights == best.weights]
        name = distance(best.drop("weights"))
        ax.plot(line.k, line.brier, label=name, markersize=3, **class_mark(i))
    ax.grid()
    fig.legend(loc="outside right center", fontsize=7.5)
    return fig


@styled()
def lines(values: pd.DataFrame, xlabel: str, ylabel: str) -> Figure:
    """A line for each column, against the index."""
    fig, ax = canvas(2.0, width=5, xlabel=xlabel, ylabel=ylabel)
    for i, name in enumerate(values):
        ax.plot(values.index, values[name], label=name, **class_mark(i))
    fig.legend(loc="outside right center")
    ax.grid()
    return fig


@styled()
def by_dimension(results: Mapping[str, pd.DataFrame]) -> Figure:
    """The best accuracy at each number of dimensions, a panel for each data set.

    Parameters
    ----------
    results : mapping of str to DataFrame
        For each panel's title, a sweep over `reduce`.
    """
    fig, axes = panels(2.4, len(results))
    for ax, (title, rows) in zip(axes, results.items(), strict=True):
        best = rows.groupby("reduce", sort=False).accuracy.max()
        if "none" in best:
            ax.axhline(best.pop("none"), color=GREY, linestyle=":", label="不降维")
        best = best.filter(like=":")
        best.index = best.index.str.split(":", expand=True)  # the kind, and the dimensions
        for i, kind in enumerate(best.index.unique(0)):
            ax.plot(best[kind].rename(int), label=TERMS[kind], **class_mark(i))
        ax.set(xscale="log", xlabel="维数（对数坐标）", ylabel="准确率", title=title)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        plain_ticks(ax.xaxis)
        ax.grid()
    axes[0].legend()
    return fig


@styled()
def roc(scores: Scores) -> Figure:
    """The ROC curve of the rarer of two classes.

    Parameters
    ----------
    scores : Scores
        The `scores` of an evaluation.
    """
    false_rate, true_rate, area = scores.roc()
    fig, ax = canvas(
        2.9, width=3.3, xlabel="假正率", ylabel="真正率（召回率）", title="ROC 曲线", aspect=1
    )
    ax.plot(false_rate, true_rate, color=BLUE, label=f"kNN，AUC = {area:.3f}")
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="随机猜测")
    ax.legend(loc="lower right")
    ax.grid()
    return fig


@styled()
def confusion(
    truth: ArrayLike,
    predicted: ArrayLike,
    classes: Sequence[object] | None = None,
    names: Mapping[object, str] | None = None,
) -> Figure:
    """The confusion matrix, with counts where they can be read.

    Parameters
    ----------
    truth, predicted : array-like of shape (n,)
    classes : sequence, optional
        The classes, in the order in which they are drawn. By default, all that occur.
    names : mapping, optional
        What to print for each class.
    """
    both = [np.asarray(y, object).ravel() for y in (truth, predicted)]
    if classes is None:
        classes = in_order(dict.fromkeys(np.concatenate(both)))
    n = len(classes)
    counts = confusion_matrix(*map(pd.Index(classes, object).get_indexer, both), labels=range(n))
    ticks = [printable((names or {}).get(name, name), 12) for name in classes]
    room = 0.12 * max(map(len, ticks)) if n <= 30 else 0  # inches that the names take
    side = min(4.2, 2.2 + 0.14 * n)
    fig, ax = canvas(
        side + 0.7 * room,
        width=min(WIDTH, side + 0.9 + room),
        xlabel="预测类别",
        ylabel="真实类别",
        title="混淆矩阵",
    )
    fig.set_layout_engine("compressed")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    fig.colorbar(image, label="占该类样本的比例", shrink=0.75)
    if n <= 30:
        slant: dict = {"rotation": 45, "ha": "right"} if n * max(map(len, ticks)) > 24 else {}
        ax.set_xticks(range(n), ticks, **slant)
        ax.set_yticks(range(n), ticks)
        for (i, j), count in np.ndenumerate(counts):
            colour, size = "w" if shares[i, j] > 0.55 else "k", min(8.5, 130 / n)
            ax.text(j, i, str(count or ""), ha="center", va="center", color=colour, size=size)
    return fig


@styled()
def intervals(comparisons: Mapping[str, pd.DataFrame]) -> Figure:
    """Each method's accuracy and interval, a panel for each data set.

    Parameters
    ----------
    comparisons : mapping of str to DataFrame
        For each panel's title, the result of `compare`.
    """
    fig, axes = panels(1.9, len(comparisons), sharey=True)
    for ax, (name, rows) in zip(axes, comparisons.items(), strict=True):
        for i, row in enumerate(rows.itertuples()):
            reach = [[row.accuracy - row.low], [row.high - row.accuracy]]
            ax.errorbar(row.accuracy, -i, xerr=reach, capsize=3, **class_mark(i))
        ax.set_yticks(-np.arange(len(rows)), rows.method.map(TERMS))
        ax.set(title=name, xlabel="准确率（%）", ylim=(0.5 - len(rows), 0.5))
        ax.locator_params("x", nbins=3, steps=[1, 2, 5, 10])
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
        ax.grid(axis="x")
    return fig


@styled()
def optimism(trials: pd.DataFrame) -> Figure:
    """The best setting's accuracy and the nested estimate on labels that are pure noise.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, with the columns highest and nested.
    """
    fig, ax = canvas(2.0, xlabel="第几次试验", ylabel="准确率", title="标签纯属随机时的两种估计")
    order = np.arange(1, len(trials) + 1)
    ax.vlines(order, trials.nested, trials.highest, color="#bbbbbb")
    ax.plot(order, trials.highest, "^", color=RED, label="最高的准确率")
    ax.plot(order, trials.nested, "o", color=BLUE, label="嵌套估计")
    ax.axhline(0.5, color="k", linestyle="--", linewidth=0.8, label="真实水平")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    fig.legend(loc="outside right center")
    return fig


@styled()
def holdout_dots(scores: pd.DataFrame) -> Figure:
    """Each split's accuracy, with the mean and standard deviation, a panel for each set.

    Parameters
    ----------
    scores : DataFrame
        From `wording.holdout_scores`.
    """
    parts = scores.groupby("dataset", sort=False)
    fig, axes = panels(2.1, len(parts))
    for ax, (name, rows) in zip(axes, parts, strict=True):
        groups = rows.groupby("metric", sort=False).accuracy
        for i, (metric, shares) in enumerate(groups):
            style = {"color": GREY, "marker": "x"} if metric == "sklearn" else metric_line(metric)
            spread = i + np.linspace(-0.28, 0.02, len(shares))
            ax.scatter(spread, shares, s=9, alpha=0.8, color=style["color"], marker=style["marker"])
            ax.errorbar(i + 0.2, shares.mean(), shares.std(ddof=0), fmt="k_", capsize=2.5)
        ax.set_xticks(range(len(groups)), [TERMS[metric] for metric, _ in groups], size=7.5)
        ax.set_title(TERMS[name])
        ax.grid(axis="y")
    axes[0].set_ylabel("准确率")
    return fig
