"""Figures of the speed chapter."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from knnlab.present.plots.style import (
    BLUE,
    GREY,
    Look,
    canvas,
    class_mark,
    panels,
    plain_ticks,
    styled,
)


@styled()
def crossover(times: pd.DataFrame, n: int) -> Figure:
    """Tree and brute-force time against the dimension."""
    fig, ax = canvas(2.3, width=5)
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
    """Each step's time and memory."""
    fig, axes = panels(1.8, 2, sharey=True)
    parts = {"用时（毫秒）": 1e3 * steps.seconds, "内存峰值（MB）": steps.megabytes}
    for ax, (label, values) in zip(axes, parts.items(), strict=True):
        bars = ax.barh(steps.step.map(names), values, color=BLUE, height=0.6)
        ax.bar_label(bars, fmt="%.1f", padding=3)
        ax.set(xlabel=label, xlim=(0, 1.25 * values.max()))
    axes[0].invert_yaxis()
    return fig


@styled()
def cancellation(shares: pd.DataFrame) -> Figure:
    """How often the neighbours are right as the data moves away from the origin."""
    fig, ax = canvas(2.1, width=5)
    for i, (column, name) in enumerate({"kernel": "本项目的内核", "product": "展开式"}.items()):
        look: Look = class_mark(i) | {"linestyle": "--" if i else "-"}
        ax.plot(np.log10(shares.offset), shares[column], label=name, **look)
    ax.set(xlabel="平移量的常用对数", ylabel="近邻全对的比例", title="平移数据之后")
    fig.legend(loc="outside right center")
    ax.grid()
    return fig
