"""Figures made of small grey images, given as rows of pixels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from knnlab.images.features import smooth, tangent_vectors, warp_field
from knnlab.images.search import shape_of
from knnlab.present.fonts import printable
from knnlab.present.plots.style import OURS, RED, WIDTH, panels, styled
from knnlab.system.arrays import Floats, Ints
from knnlab.tables.values import in_order

TANGENTS = ("水平平移", "竖直平移", "旋转", "缩放", "轴向拉伸", "对角拉伸", "笔画加粗")
MOST_COLUMNS, MOST_CLASSES = 15, 120
Strip = tuple[Floats, Sequence[object]]  # images, and a note for each


def _square(images: Floats) -> Floats:
    side = math.isqrt(images.shape[-1])
    return images.reshape(*images.shape[:-1], side, side)


def _draw(ax: Axes, image: Floats, **options: object) -> None:
    ax.imshow(image, cmap="gray_r", interpolation="none").set(**options)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#cccccc")


@styled()
def strips(
    rows: Mapping[str, Strip],
    truth: Sequence[object] | None = None,
    shape: tuple[int, int] | None = None,
    remarks: Mapping[str, Sequence[str]] | None = None,
) -> Figure:
    """Named rows of images, each under its note; a note that differs from `truth` is marked.

    Images are square, unless their `shape` is given. Sparse ink is drawn dark on light.

    Parameters
    ----------
    rows : mapping of str to (images, notes)
        For each row's title, (n, pixels) images and n notes.
    truth : sequence, optional
        The right note for each column.
    shape : (height, width), optional
        By default the images are square.
    remarks : mapping of a row's name to texts, optional
        Written in brackets after that row's notes.
    """
    everything = np.nan_to_num(np.vstack([images for images, _ in rows.values()]))
    tall, wide = shape_of(shape, everything.shape[1])
    low, span = everything.min(), np.ptp(everything) or 1
    is_ink = np.median(everything) < low + span / 4
    columns, margin = max(len(images) for images, _ in rows.values()), max(1, wide // 8)
    above = 4 * margin if any(len(notes) for _, notes in rows.values()) else margin
    sheet = np.ones((len(rows) * (tall + above), columns * (wide + margin)))  # one image is quick
    width = min(WIDTH, 0.8 + 0.52 * columns)
    fig = Figure((width, min(7, (width - 0.8) * sheet.shape[0] / sheet.shape[1])), label=OURS)
    ax = fig.add_axes((0.8 / width, 0, 1 - 0.8 / width, 1))
    size = 6.5 if remarks else 8
    for i, (name, (images, notes)) in enumerate(rows.items()):
        top = i * (tall + above) + above
        for j, image in enumerate((np.reshape(images, (-1, tall, wide)) - low) / span):
            left = j * (wide + margin)
            sheet[top : top + tall, left : left + wide] = 0.94 * (1 - image if is_ink else image)
            if not len(notes):
                continue
            note = printable(notes[j], 6)
            is_wrong = truth is not None and notes[j] != truth[j]
            if is_wrong:
                note += " ×"
            if remarks and name in remarks and remarks[name][j]:
                note += f"（{remarks[name][j]}）"
            x, y = left + (wide - 1) / 2, top - 0.8 * margin
            ax.text(x, y, note, color=RED if is_wrong else "k", ha="center", size=size)
    ax.imshow(sheet, cmap="gray", clim=(0, 1), interpolation="none")
    ax.set_yticks(np.arange(len(rows)) * (tall + above) + above + tall / 2, list(rows))
    ax.tick_params(length=0)
    ax.set(xticks=[], frame_on=False)
    return fig


def samples(
    X: ArrayLike, y: ArrayLike, count: int = 3, shape: tuple[int, int] | None = None
) -> Figure:
    """The first few images of each of the first classes, a column a class.

    Parameters
    ----------
    X : array-like of shape (n, pixels) or (n, height, width)
    y : array-like of shape (n,)
    count : int, default=3
        The number of images of each class.
    shape : (height, width), optional
        By default the images are square.
    """
    pixels, labels = np.asarray(X), np.asarray(y)
    if pixels.ndim == 3:
        shape = pixels.shape[1], pixels.shape[2]
        pixels = pixels.reshape(len(pixels), -1)
    classes = in_order(map(str, np.unique(labels)))[:MOST_CLASSES]
    labels = labels.astype(str)
    members = [np.flatnonzero(labels == name) for name in classes]
    turns = list(zip(*members, strict=False))  # each class's first image, each one's second, …
    rows = {}
    if len(classes) > MOST_COLUMNS:  # one image of each, in several rows
        for start in range(0, len(classes), MOST_COLUMNS):
            some = slice(start, start + MOST_COLUMNS)
            rows[f"第 {start + 1} 类起"] = pixels.take(turns[0][some], axis=0), classes[some]
    else:
        for i, turn in enumerate(turns[:count]):
            rows[f"样本 {i + 1}"] = pixels.take(turn, axis=0), [] if i else classes
    return strips(rows, shape=shape)


def with_neighbours(
    queries: Strip, neighbours: Sequence[Strip], shape: tuple[int, int] | None = None
) -> Figure:
    """Images over their nearest training images. A neighbour of another class is marked.

    Parameters
    ----------
    queries : (images, classes)
    neighbours : sequence of (images, classes)
        The nearest image of each query, then the second nearest, and so on.
    shape : (height, width), optional
        By default the images are square.
    """
    rows = {f"第 {i} 近邻": strip for i, strip in enumerate(neighbours, 1)}
    return strips({"判错的图像": queries, **rows}, queries[1], shape)


@styled()
def tangents(image: Floats, sigma: float) -> Figure:
    """An image's seven tangents, and the image moved a little along each.

    Parameters
    ----------
    image : ndarray of shape (pixels,)
        A square image.
    sigma : float
        How much it is smoothed, in pixels.
    """
    square = _square(image[None])
    blurred, vectors = smooth(square, sigma)[0], tangent_vectors(square, sigma)[0]
    fig, axes = panels(1.95, 8, rows=2)
    for ax, picture, title in zip(axes[::8], (square[0], blurred), ("原图", "平滑后"), strict=True):
        _draw(ax, picture)
        ax.set_title(title, size=8.5)
    for above, below, vector, name in zip(axes[1:8], axes[9:], vectors, TANGENTS, strict=True):
        unit = vector / np.abs(vector).max()
        _draw(above, unit, cmap="RdBu_r", clim=(-1, 1))
        _draw(below, blurred + 0.55 * np.ptp(square) * unit, clim=(0, blurred.max()))
        above.set_title(name, size=8.5)
    return fig


@styled()
def warp(image: Floats, reference: Floats, reach: int) -> Figure:
    """Where the distortion model sends each pixel, and the reference read through that field.

    Parameters
    ----------
    image : ndarray of shape (pixels,)
        A square image.
    reference : ndarray of shape (pixels,) or (n, pixels)
        Of several, the first is taken for which a good part of the ink moves.
    reach : int
        How far a pixel may move.
    """
    query = _square(image)
    ink = query > 0.2 * query.max()
    for other in _square(np.atleast_2d(reference)):
        down, right = warp_field(query, other, reach)[0].astype(int).transpose(2, 0, 1)
        moved = ink & np.logical_or(down, right)
        if moved.sum() >= ink.sum() / 3 or reach == 0:
            break
    y, x = np.mgrid[: len(query), : len(query)]
    matched = np.pad(other, reach)[y + down + reach, x + right + reach]
    fig, axes = panels(1.85, 4)
    titles = ("测试图像", "训练图像", "位移场", "形变后的训练图像")
    for ax, picture, title in zip(axes, (query, other, query, matched), titles, strict=True):
        _draw(ax, picture, alpha=0.3 if ax is axes[2] else 1)
        ax.set_title(title)
    arrows = x[moved], y[moved], right[moved], down[moved]
    axes[2].quiver(*arrows, angles="xy", scale_units="xy", scale=1, color=RED, width=0.009)
    return fig


def mistakes(images: Floats, truth: Ints, y_pred: Ints) -> Figure:
    """The first misread images, each marked with its class and the verdict.

    Parameters
    ----------
    images : ndarray of shape (n, pixels)
    truth, y_pred : ndarray of shape (n,)
    """
    notes = [f"{a}→{b}" for a, b in zip(truth[:60], y_pred, strict=False)]
    parts = np.array_split(np.arange(len(notes)), math.ceil(len(notes) / 15))
    return strips({f"{p[0] + 1}～{p[-1] + 1}": (images[p], [notes[i] for i in p]) for p in parts})


@styled()
def directions(image: Floats, features: Floats) -> Figure:
    """An image, and the (8, rows, columns) gradient features that stand for it.

    Parameters
    ----------
    image : ndarray of shape (pixels,)
        A square image.
    features : ndarray of shape (8, rows, columns)
        From `gradient_features`.
    """
    fig, axes = panels(0.95, 9)
    _draw(axes[0], _square(image))
    axes[0].set_title("图像", size=8.5)
    for ax, plane, arrow in zip(axes[1:], features, "→↘↓↙←↖↑↗", strict=True):
        _draw(ax, plane, clim=(0, features.max()))
        ax.set_title(arrow)
    return fig
