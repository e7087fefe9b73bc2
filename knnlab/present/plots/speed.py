"""Figures of the speed chapter."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from knnlab.present.plots.style import (
    BLUE,
    DASHES,
    GREY,
    RED,
    Look,
    canvas,
    class_mark,
    panels,
    plain_ticks,
    styled,
)

Point: TypeAlias = tuple[float, float]
Node: TypeAlias = "tuple[Point, int, Node, Node] | None"  # the point, the axis, the two sides


def _draw_cuts(ax: Axes, node: Node, low: list[float], high: list[float]) -> None:
    if node is None:
        return
    point, axis, left, right = node
    start, end = list(low), list(high)
    start[axis] = end[axis] = point[axis]
    ax.plot([start[0], end[0]], [start[1], end[1]], color=GREY, linewidth=0.8)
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
    fig, ax = canvas(2.6, width=3.2)
    _draw_cuts(ax, tree, [0, 0], [10, 10])
    for mark, point in zip("①②③④⑤⑥⑦⑧⑨", visited, strict=False):
        ax.annotate(mark, point, xytext=(-11, -10), textcoords="offset points", color=BLUE)
    ax.plot(*query, "*", color=RED, markersize=8)
    for reach, dashes in ((math.dist(query, visited[0]), "--"), (radius, "-")):
        ax.add_patch(Circle(query, reach, fill=False, color=RED, linestyle=dashes, linewidth=0.8))
    ax.set(xlim=(0, 10.8), ylim=(0, 10), aspect=1, xlabel="x", ylabel="y")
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
    fig, ax = canvas(1.9, width=5)
    names = {"kernel": "编译内核", "product": "展开式", "core": "knn_core.py"}
    for i, (column, name) in enumerate(names.items()):
        if column not in shares:
            continue
        look: Look = class_mark(i) | {"linestyle": DASHES[i], "markersize": 2.5 if i == 2 else 4.5}
        ax.plot(np.log10(shares.offset), shares[column], label=name, **look)
    ax.set(xlabel="平移量的常用对数", ylabel="近邻全对的比例", title="平移数据之后")
    fig.legend(loc="outside right center")
    ax.grid()
    return fig
