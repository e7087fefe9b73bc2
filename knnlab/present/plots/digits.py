"""Figures made of small grey images, given as flattened squares."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from knn_fast.arrays import Floats, Ints
from knnlab.neighbors.image_features import smooth, tangent_vectors, warp_field
from knnlab.present.plots.style import RED, WIDTH, canvas, metric_line, panels, plain_ticks, styled

TANGENTS = ("水平平移", "竖直平移", "旋转", "缩放", "轴向拉伸", "对角拉伸", "笔画加粗")
Strip = tuple[Floats, Sequence[object]]  # images, and a note for each


def _square(images: Floats) -> Floats:
    side = math.isqrt(images.shape[-1])
    return images.reshape(*images.shape[:-1], side, side)


def _draw(ax: Axes, image: Floats, **options: object) -> None:
    ax.imshow(image, cmap="gray_r", interpolation="none").set(**options)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#cccccc")


@styled()
def strips(rows: Mapping[str, Strip], truth: Sequence[object] | None = None) -> Figure:
    """Named rows of images, each under its note; a note that differs from `truth` is marked."""
    columns = max(len(images) for images, _ in rows.values())
    side = _square(next(iter(rows.values()))[0]).shape[-1]
    gap = max(1, side // 8)
    above = 4 * gap if any(len(notes) for _, notes in rows.values()) else gap
    sheet = np.ones((len(rows) * (side + above), columns * (side + gap)))  # one image is quick
    width = min(WIDTH, 0.8 + 0.52 * columns)
    fig = Figure(figsize=(width, (width - 0.8) * sheet.shape[0] / sheet.shape[1]))
    ax = fig.add_axes((0.8 / width, 0, 1 - 0.8 / width, 1))
    for i, (images, notes) in enumerate(rows.values()):
        top = i * (side + above) + above
        for j, image in enumerate(_square(images)):
            left = j * (side + gap)
            sheet[top : top + side, left : left + side] = 0.94 * (1 - image / (image.max() or 1))
            if len(notes):
                wrong = bool(truth is not None and notes[j] != truth[j])
                note, colour = (f"{notes[j]} ×", RED) if wrong else (str(notes[j]), "k")
                ax.text(left + (side - 1) / 2, top - 1.6, note, color=colour, ha="center", size=8)
    ax.imshow(sheet, cmap="gray", clim=(0, 1), interpolation="none")
    ax.set_yticks(np.arange(len(rows)) * (side + above) + above + side / 2, list(rows))
    ax.tick_params(length=0)
    ax.set(xticks=[], frame_on=False)
    return fig


@styled()
def samples(X: Floats, y: Ints, count: int = 3) -> Figure:
    """The first few images of each class."""
    picks = np.array([np.flatnonzero(y == c)[:count] for c in np.unique(y)]).T
    return strips({f"样本 {i}": (X[rows], []) for i, rows in enumerate(picks, 1)})


@styled()
def tangents(image: Floats, sigma: float) -> Figure:
    """An image's seven tangents, and the image moved a little along each."""
    square = _square(image[None])
    blurred, vectors = smooth(square, sigma)[0], tangent_vectors(square, sigma)[0]
    fig, axes = panels(1.95, 8, rows=2)
    for ax, picture, title in zip(axes[::8], (square[0], blurred), ("原图", "平滑后"), strict=True):
        _draw(ax, picture)
        ax.set_title(title, size=8.5)
    for above, below, vector, name in zip(axes[1:8], axes[9:], vectors, TANGENTS, strict=True):
        unit = vector / np.abs(vector).max()
        _draw(above, unit, cmap="RdBu_r", clim=(-1, 1))
        _draw(below, blurred + 0.55 * unit, clim=(0, blurred.max()))
        above.set_title(name, size=8.5)
    return fig


@styled()
def warp(image: Floats, reference: Floats, reach: int) -> Figure:
    """Where the distortion model sends each pixel, and the reference read through that field."""
    ours, theirs = _square(image), _square(reference)
    moves = warp_field(ours, theirs, reach)[0].astype(int)
    y, x = np.mgrid[: len(ours), : len(ours)]
    matched = np.pad(theirs, reach)[y + moves[..., 0] + reach, x + moves[..., 1] + reach]
    fig, axes = panels(1.85, 4)
    titles = ("测试图像", "训练图像", "位移场", "形变后的训练图像")
    for ax, picture, title in zip(axes, (ours, theirs, ours, matched), titles, strict=True):
        _draw(ax, picture, alpha=0.3 if ax is axes[2] else 1)
        ax.set_title(title)
    ink = np.nonzero((ours > 0.2 * ours.max()) & moves.any(axis=-1))
    arrows = (x[ink], y[ink], moves[ink][:, 1], moves[ink][:, 0])
    axes[2].quiver(*arrows, angles="xy", scale_units="xy", scale=1, color=RED, width=0.009)
    return fig


@styled()
def shortlist_cost(errors: pd.DataFrame) -> Figure:
    """Validation errors against the shortlist's length, a line for each metric."""
    fig, ax = canvas(2.3, width=5)
    for metric, line in errors.groupby("metric", sort=False):
        ax.plot(line.shortlist, line.errors, **metric_line(metric))
    ax.set(xscale="log", xticks=errors.shortlist.unique(), title="候选表的长度与验证错误数")
    ax.set(xlabel="候选表长度（对数坐标）", ylabel="错误数")
    plain_ticks(ax.xaxis)
    fig.legend(loc="outside right center")
    ax.grid()
    return fig
