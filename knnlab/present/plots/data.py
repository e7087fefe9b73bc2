"""Pictures of data sets."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import ListedColormap, NoNorm
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from knn_core import to_dense
from knnlab.evaluation.evaluate import Evaluation
from knnlab.neighbors.preparer import Preparer
from knnlab.present.fonts import printable
from knnlab.present.plots.style import (
    BLUE,
    COLOURS,
    canvas,
    class_mark,
    panels,
    plain_ticks,
    styled,
)
from knnlab.present.wording import chinese
from knnlab.system.arrays import Floats, Ints
from knnlab.system.errors import InputError
from knnlab.tables.values import in_order

MOST_POINTS, MOST_CLASSES = 1500, 20  # drawn in a picture of a user's table


def draw_points(ax: Axes, points: Floats, labels: Ints, size: float = 13) -> list[PathCollection]:
    """Scatter 2-D points by class number; return a legend handle for each class."""
    handles = []
    for number in range(labels.max() + 1):
        x, y = points[labels == number].T
        handles.append(ax.scatter(x, y, size, linewidths=0.3, edgecolors="w", **class_mark(number)))
    return handles


def draw_regions(
    ax: Axes,
    predict: Callable[[Floats], Ints],
    points: Floats,
    labels: Ints,
    steps: int = 200,
    frame: Floats | None = None,
) -> list[PathCollection]:
    """Shade where each class number is predicted, under the points."""
    frame = points if frame is None else frame
    margin = 0.06 * np.ptp(frame, axis=0)
    low, high = frame.min(axis=0) - margin, frame.max(axis=0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, steps).T), axis=-1)
    regions = predict(grid.reshape(-1, 2)).reshape(steps, steps)
    ax.imshow(
        regions % len(COLOURS),
        cmap=ListedColormap(COLOURS),
        norm=NoNorm(),
        extent=(low[0], high[0], low[1], high[1]),
        origin="lower",
        aspect="auto",
        alpha=0.22,
        interpolation="none",
    )
    return draw_points(ax, points, labels, 10)


REGION_STEPS = 80  # a side; a student's kNN may be slow
MOST_PANELS = 3  # in a row


def _draw_setting(ax: Axes, result: Evaluation, k: int) -> list[PathCollection]:
    X, model, classes = result.training.data, result.model_for(k=k), pd.Index(result.search.classes)
    if X.shape[1] == 2 and not result.training.features_read_as("category"):
        points, axis_names, last_steps = X.to_numpy(float), chinese(X.columns), model
    else:
        points, axis_names, last_steps = model[:-1].transform(X), ["方向 1", "方向 2"], model[-1]
    if last_steps is model and not result.table.has_header:
        axis_names = ["特征 1", "特征 2"]
    if points.shape[1] != 2:
        raise InputError('regions need two features; choose two, or give reduce="pca:2"')
    ax.set(title=f"k = {k}", xlabel=printable(axis_names[0], 24))
    if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        ax.set_ylabel(printable(axis_names[1], 24))
    is_complete = ~np.isnan(points).any(axis=1)
    return draw_regions(
        ax,
        lambda grid: classes.get_indexer(last_steps.predict(grid)),
        points[is_complete],
        result.search.labels[is_complete],
        REGION_STEPS,
    )


@styled()
def decision_regions(result: Evaluation, ks: Sequence[int] | None = None) -> Figure:
    """Where an experiment's kNN, which may be your own, predicts each class.

    Parameters
    ----------
    result : Evaluation
        From `evaluate`, on two features or with a projection to two dimensions.
    ks : sequence of int, optional
        A panel for each of these, which must have been tried. By default, the best k.
    """
    ks = list(ks or [result.best.k])
    columns, rows = min(len(ks), MOST_PANELS), math.ceil(len(ks) / MOST_PANELS)
    fig, axes = panels(0.4 + rows * min(3.4, 6 / columns), columns, rows, sharey=True)
    for ax, k in zip(axes, ks, strict=False):
        handles = _draw_setting(ax, result, k)
    for ax in axes[len(ks) :]:
        ax.remove()
    titles = [result.table.class_titles.get(name, name) for name in result.search.classes]
    names = [printable(name, 12) for name in chinese(titles)]
    fig.legend(handles, names, loc="outside lower center", ncols=min(len(names), 5))
    return fig


@styled()
def feature_pairs(X: Floats, y: Ints, features: Sequence[str], classes: Sequence[str]) -> Figure:
    """Features 1 and 2, 3 and 4, and so on, against each other.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    y : ndarray of int, shape (n,)
        The classes, numbered from 0.
    features, classes : sequences of str
        The names to print.
    """
    fig, axes = panels(2.3, len(features) // 2)
    for i, ax in enumerate(axes):
        handles = draw_points(ax, X[:, 2 * i : 2 * i + 2], y, 18)
        ax.set(xlabel=features[2 * i], ylabel=features[2 * i + 1])
    fig.legend(handles, classes, loc="outside upper center", ncols=len(classes))
    return fig


@styled()
def planes(projections: Mapping[str, Floats], y: Ints, classes: Sequence[str]) -> Figure:
    """The same rows under several projections to two dimensions.

    Parameters
    ----------
    projections : mapping of str to ndarray of shape (n, 2)
        The points for each panel's title.
    y : ndarray of int, shape (n,)
        The classes, numbered from 0.
    classes : sequence of str
    """
    fig, axes = panels(2.3, len(projections))
    for ax, (title, points) in zip(axes, projections.items(), strict=True):
        handles = draw_points(ax, points, y)
        ax.set(title=title, xlabel="方向 1", ylabel="方向 2", xticks=[], yticks=[])
    fig.legend(handles, classes, loc="outside lower center", ncols=len(classes))
    return fig


@styled()
def spectra(X: Floats, y: np.ndarray, names: dict[str, str]) -> Figure:
    """Each class's mean and middle half along the features.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
    names : dict
        The name to print for each class.
    """
    fig, ax = canvas(2.0, xlabel="频带", ylabel="能量", title="两类回波的能量分布")
    bands = np.arange(1, X.shape[1] + 1)
    for i, (label, name) in enumerate(names.items()):
        rows, mark = X[y == label], class_mark(i)
        quartiles = np.percentile(rows, [25, 75], axis=0)
        ax.fill_between(bands, *quartiles, color=mark["color"], alpha=0.17, linewidth=0)
        ax.plot(bands, rows.mean(axis=0), label=name, markevery=3, **mark)
    ax.legend()
    return fig


@styled()
def spreads(X: Floats, names: Sequence[str]) -> Figure:
    """Each feature's standard deviation, on a logarithmic axis.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    names : sequence of d str
    """
    fig, ax = canvas(2.5, width=5, xlabel="标准差（对数坐标）", title="各特征的尺度")
    deviations = pd.Series(X.std(axis=0), names).sort_values()
    ax.barh(deviations.index, deviations, color=BLUE, log=True, height=0.65)
    plain_ticks(ax.xaxis)
    ax.grid(axis="x")
    return fig


@styled()
def bars(values: pd.Series, label: str) -> Figure:
    """A bar for each name, the first on top.

    Parameters
    ----------
    values : Series
        Its index holds the names.
    label : str
        Of the axis of values.
    """
    fig, ax = canvas(
        0.7 + 0.17 * len(values), width=5, xlabel=label, ylim=(len(values) - 0.4, -0.6)
    )
    names = [printable(name, 24) for name in values.index]
    ax.barh(range(len(values)), values, color=BLUE, height=0.65, tick_label=names)
    ax.grid(axis="x")
    return fig


@styled()
def overview(X: pd.DataFrame, y: pd.Series, seed: int, scale: str = "z-score") -> Figure:
    """The first two principal components of a sample, beside the largest classes' counts.

    Parameters
    ----------
    X : DataFrame of shape (n, d)
    y : Series of length n
    seed : int
        For drawing the sample.
    scale : str, default="z-score"
        As for `Preparer`.
    """
    counts = y.value_counts().head(MOST_CLASSES)
    counts = counts[in_order(counts.index)] if y.dtype == object else counts.sort_index()
    shown = np.flatnonzero(y.isin(counts.index))
    shown = np.sort(np.random.default_rng(seed).permutation(shown)[:MOST_POINTS])
    Z = to_dense(Preparer(scale).fit_transform(X.iloc[shown]))
    points = PCA(min(2, *Z.shape), random_state=seed).fit_transform(Z)
    points = np.pad(points, ((0, 0), (0, 2 - points.shape[1])))
    fig, (left, right) = panels(max(2.9, 0.26 * len(counts)), 2, width_ratios=[2, 1])
    handles = draw_points(left, points, counts.index.get_indexer(y.iloc[shown]))
    left.set(xlabel="第一主成分", ylabel="第二主成分", title="样本的分布")
    names = [printable(name, 12) for name in counts.index]
    fig.legend(handles, names[: len(handles)], loc="outside lower center", ncols=4)
    right.barh(range(len(counts)), counts, color=COLOURS, tick_label=names)
    right.set(xlabel="样本数", title="各类的样本数")
    right.invert_yaxis()
    return fig
