"""The figures that explain an idea, in the chapters on theory and on speed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone

from knn_core import LP_NAMES, KNNClassifier, Whitener, pairwise_distances
from knnlab.present.plots.data import draw_regions
from knnlab.present.plots.style import (
    BLUE,
    DASHES,
    GREEN,
    GREY,
    RED,
    SKY,
    canvas,
    class_mark,
    metric_line,
    panels,
    plain_ticks,
    styled,
)
from knnlab.system.arrays import Floats, Ints

_ANGLES = np.linspace(0, 2 * np.pi, 361)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@styled()
def unit_balls() -> Figure:
    """The points at distance 1 from the origin, for four values of p."""
    fig, axes = panels(1.9, 4, sharey=True)
    for ax, p in zip(axes, (1, 2, 4, np.inf), strict=True):
        edge = _CIRCLE / pairwise_distances(_CIRCLE, [[0, 0]], "minkowski", p=p)
        colour = metric_line(LP_NAMES[p])["color"] if p in LP_NAMES else GREY
        ax.fill(*edge.T, facecolor=(colour, 0.15), edgecolor=colour)
        ax.set(aspect=1, xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        ax.set(title=f"p = {p}".replace("inf", "∞"), xlabel="特征 1")
        ax.grid()
    axes[0].set_ylabel("特征 2")
    return fig


@styled()
def whitening(cloud: Floats, marked: Floats) -> Figure:
    """A cloud with two marked points, before and after whitening.

    Parameters
    ----------
    cloud : ndarray of shape (n, 2)
    marked : ndarray of shape (2, 2)
    """
    whitener, centre = Whitener(cloud), cloud.mean(axis=0)
    # An eigenvector's sign is left to rounding, so turn each axis towards the marked points.
    signs = np.where((whitener(marked) - whitener(centre[None])).sum(axis=0) < 0, -1, 1)
    ring = centre + 2 * _CIRCLE @ np.linalg.cholesky(np.cov(cloud.T)).T

    def draw(ax: Axes, title: str, axis: str, view: Callable[[Floats], Floats]) -> None:
        origin = view(centre[None])
        x, y = (view(cloud) - origin).T
        ax.scatter(x, y, s=5, color="#b5b5b5", linewidths=0)
        ax.plot(*(view(ring) - origin).T, color=metric_line("mahalanobis")["color"])
        for name, (x, y) in zip("AB", view(marked) - origin, strict=True):
            ax.plot([0, x], [0, y], "k-o", markevery=[1], linewidth=0.8)
            ax.annotate(name, (x, y), xytext=(4, 3), textcoords="offset points")
        ax.set(title=title, xlabel=f"{axis} 1", ylabel=f"{axis} 2")
        ax.set_aspect(1, adjustable="datalim")

    fig, (left, right) = panels(2.3, 2)
    draw(left, "原始空间", "特征", np.asarray)
    draw(right, "白化之后", "白化坐标", lambda points: whitener(points) * signs)
    return fig


@styled()
def classic(points: Floats, labels: Sequence[str], ks: Sequence[int]) -> Figure:
    """Triangles and squares around a green circle at the origin, with a ring for each k.

    Parameters
    ----------
    points : ndarray of shape (n, 2)
    labels : sequence of str
        Each is "红色三角" or "蓝色方块".
    ks : two ints
    """
    fig, ax = canvas(2.0, width=4.2, aspect=1)
    for name, colour, marker in (("红色三角", RED, "^"), ("蓝色方块", BLUE, "s")):
        x, y = points[np.array(labels) == name].T
        ax.scatter(x, y, s=70, color=colour, marker=marker, label=name)
    ax.scatter(0, 0, s=80, color=GREEN, label="待分类的绿色圆点")
    for k, dashes in zip(ks, ("-", "--"), strict=True):
        model = KNNClassifier(k).fit(points, labels)
        radius = model.kneighbors([[0, 0]], k + 1)[0][0, -2:].mean()
        verdict = f"k = {k}：判为{model.predict([[0, 0]])[0]}"
        ax.add_patch(Circle((0, 0), radius, fill=False, linestyle=dashes, label=verdict))
    ax.set_axis_off()
    fig.legend(loc="outside right center", labelspacing=1.1)
    return fig


@styled()
def regions(cases: Mapping[str, tuple[KNNClassifier, Floats, Ints]]) -> Figure:
    """The decision regions of several models, each fitted on its points, in one frame.

    Parameters
    ----------
    cases : mapping of str to (model, X, y)
        For each panel's title, a classifier, (n, 2) points, and their classes numbered from 0.
    """
    fig, axes = panels(min(2.0, 0.5 + 5 / len(cases)), len(cases), sharey=True)
    frame = np.vstack([points for _, points, _ in cases.values()])
    for ax, (title, (model, X, y)) in zip(axes, cases.items(), strict=True):
        draw_regions(ax, clone(model).fit(X, y).predict, X, y, frame=frame)
        ax.set(title=title, xlabel="特征 1")
    axes[0].set_ylabel("特征 2")
    return fig


@styled()
def regression(x: Floats, target: Floats, grid: Floats, fits: Mapping[int, Floats]) -> Figure:
    """Points along one feature, and the curve that each k fits to them.

    Parameters
    ----------
    x, target : ndarray
        The training points.
    grid : ndarray
        Where the curves were worked out.
    fits : mapping of int to ndarray
        For two values of k, the predictions on the grid.
    """
    fig, ax = canvas(1.8, width=5, xlabel="特征", ylabel="目标值")
    ax.scatter(x, target, s=8, color="k", linewidths=0, label="训练样本", zorder=3)
    for (k, fitted), colour, width in zip(fits.items(), (SKY, RED), (0.8, 1.8), strict=True):
        ax.plot(grid, fitted, color=colour, linewidth=width, label=f"k = {k}")
    fig.legend(loc="outside right center")
    return fig


@styled()
def cover_hart(errors: pd.DataFrame) -> Figure:
    """Simulated error rates against the Bayes error, over the region that theory allows.

    Parameters
    ----------
    errors : DataFrame
        The columns are bayes, k1 and k49.
    """
    fig, ax = canvas(
        2.2, width=5, xlabel="贝叶斯错误率", ylabel="kNN 的错误率", xlim=(0, 0.5), ylim=(0, 0.55)
    )
    bayes = np.linspace(0, 0.5, 101)
    ax.fill_between(bayes, bayes, 2 * bayes * (1 - bayes), color="#dddddd", label="理论范围")
    for i, k in enumerate([1, 49]):
        ax.scatter(errors.bayes, errors[f"k{k}"], s=18, label=f"k = {k}", **class_mark(i))
    fig.legend(loc="outside right center")
    return fig


@styled()
def error_curves(training: pd.DataFrame, validation: pd.DataFrame) -> Figure:
    """Training error and cross-validated error against k.

    Parameters
    ----------
    training, validation : DataFrame
        Two results of `sweep`.
    """
    fig, ax = canvas(2.1, width=5)
    ax.plot(training.k, 1 - training.accuracy, "x--", color=GREY, label="训练误差")
    spread = validation.std_fold_accuracy
    ax.errorbar(
        validation.k,
        1 - validation.accuracy,
        spread,
        fmt="o-",
        color=BLUE,
        capsize=2,
        label="验证误差",
    )
    ax.set(xscale="log", xlabel="近邻数 k（对数坐标）", ylabel="错误率", title="k 与错误率")
    plain_ticks(ax.xaxis)
    ax.legend(loc="upper left", ncols=2)
    ax.grid()
    return fig


Point: TypeAlias = tuple[float, float]
Node: TypeAlias = "tuple[Point, int, Node, Node] | None"  # the point, the axis, the two sides


def _draw_cuts(ax: Axes, node: Node, low: list[float], high: list[float]) -> None:
    if node is None:
        return
    point, axis, left, right = node
    start, end = list(low), list(high)
    start[axis] = end[axis] = point[axis]
    ax.plot(*np.transpose([start, end]), color=GREY, linewidth=0.8)
    ax.plot(*point, "ko")
    ax.annotate(str(point), point, xytext=(4, 3), textcoords="offset points", size=7.5)
    _draw_cuts(ax, left, low, end)
    _draw_cuts(ax, right, start, high)


@styled()
def kd_tree(tree: Node, query: Point, visited: Sequence[Point], radius: float) -> Figure:
    """A tree's cuts of the square from 0 to 10, and one search in it.

    Parameters
    ----------
    tree : tuple
        A node: its point, its axis, and its two subtrees or None.
    query : (x, y)
    visited : sequence of (x, y)
        The points that the search measured, in order.
    radius : float
        The distance of the nearest point.
    """
    fig, ax = canvas(2.6, width=3.2, xlim=(0, 10.8), ylim=(0, 10), aspect=1, xlabel="x", ylabel="y")
    _draw_cuts(ax, tree, [0, 0], [10, 10])
    for mark, point in zip("①②③④⑤⑥⑦⑧⑨", visited, strict=False):
        ax.annotate(mark, point, xytext=(-11, -10), textcoords="offset points", color=BLUE)
    ax.plot(*query, "*", color=RED, markersize=8)
    for reach, dashes in ((math.dist(query, visited[0]), "--"), (radius, "-")):
        ax.add_patch(Circle(query, reach, fill=False, color=RED, linestyle=dashes, linewidth=0.8))
    return fig


@styled()
def crossover(times: pd.DataFrame, n: int) -> Figure:
    """Tree and brute-force time against the dimension.

    Parameters
    ----------
    times : DataFrame
        The columns are d, and the seconds of kd_tree and brute.
    n : int
        The number of training rows.
    """
    fig, ax = canvas(2.0, width=5)
    for i, (column, name) in enumerate({"kd_tree": "kd 树", "brute": "暴力搜索"}.items()):
        ax.plot(times.d, 1e3 * times[column], label=name, **class_mark(i))
    ax.axvline(np.log2(n), color=GREY, linestyle=":", label="d = log₂ n")
    ax.set(yscale="log", xlabel="维数 d", ylabel="用时（毫秒，对数坐标）", title="kd 树与暴力搜索")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    plain_ticks(ax.yaxis)
    fig.legend(loc="outside right center")
    ax.grid()
    return fig


@styled()
def ladder(steps: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    """Each step's time and memory.

    Parameters
    ----------
    steps : DataFrame
        The columns are step, seconds and megabytes.
    names : mapping of str to str
        The name to print for each step.
    """
    fig, axes = panels(0.5 + 0.25 * len(steps), 2, sharey=True)
    parts = {"用时（毫秒）": 1e3 * steps.seconds, "内存峰值（MB）": steps.megabytes}
    for ax, (label, values) in zip(axes, parts.items(), strict=True):
        bars = ax.barh(steps.step.map(names), values, color=BLUE, height=0.6)
        ax.bar_label(bars, fmt="%.1f", padding=3)
        ax.set(xlabel=label, xlim=(0, 1.25 * values.max()))
    axes[0].invert_yaxis()
    return fig


@styled()
def cancellation(shares: pd.DataFrame) -> Figure:
    """How often the neighbours are right as the data moves away from the origin.

    Parameters
    ----------
    shares : DataFrame
        The columns are offset, and the share of right queries for any of product, core and kernel.
    """
    fig, ax = canvas(
        1.9, width=5, xlabel="平移量的常用对数", ylabel="近邻全对的比例", title="平移数据之后"
    )
    names = {"kernel": "编译内核", "product": "展开式", "core": "knn_core.py"}
    for i, (column, name) in enumerate(names.items()):
        if column not in shares:
            continue
        style: dict = class_mark(i) | {"linestyle": DASHES[i], "markersize": 2.5 if i == 2 else 4.5}
        ax.plot(np.log10(shares.offset), shares[column], label=name, **style)
    fig.legend(loc="outside right center")
    ax.grid()
    return fig
