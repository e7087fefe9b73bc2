"""The two interactive panels of notebooks/lab.ipynb."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cache

import ipywidgets as widgets
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import ndimage
from sklearn.decomposition import PCA

from knn_core import METRICS, WEIGHTS, KNNClassifier
from knn_fast.threads import one_blas_thread
from knnlab.datasets.named import DATASETS, load_dataset
from knnlab.evaluation.grid import CLASSIC_METRICS
from knnlab.evaluation.sweeps import sweep
from knnlab.images.classifier import ImageKNNClassifier
from knnlab.neighbors.preparer import SCALES, Preparer
from knnlab.present.escaping import closed_up
from knnlab.present.plots.accuracy import draw_curves
from knnlab.present.plots.data import draw_regions
from knnlab.present.plots.digits import strips
from knnlab.present.plots.style import OURS, styled, svg
from knnlab.present.wording import TERMS, chinese, joined, percent
from knnlab.system.arrays import Floats, Ints

SHOWN = 7  # neighbours of a digit: all that vote are drawn
MOST_ROWS = 400  # of a set in the explorer, so that it follows the hand


def _choice(description: str, options: Iterable[str], value: str) -> widgets.Dropdown:
    named = [(TERMS[option], option) for option in options]
    return widgets.Dropdown(options=named, value=value, description=description)


def _slider(description: str, value: int, low: int, high: int, step: int = 1) -> widgets.IntSlider:
    return widgets.IntSlider(
        value, low, high, step, description=description, continuous_update=False
    )


class Panel(widgets.VBox):
    """Controls over a picture and a line of text, which `draw` makes from their values."""

    draw: Callable[..., tuple[Figure, str]]

    def __init__(self, **controls: widgets.ValueWidget) -> None:
        self.controls = controls
        self.status = widgets.HTML()
        self.picture = widgets.Image(
            format="svg+xml", layout={"max_width": "100%", "width": "820px"}
        )
        row = widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self.status, self.picture])
        for control in controls.values():
            control.observe(self.refresh, "value")
        self.refresh()

    def refresh(self, _: object = None) -> None:
        """Redraw for the controls' present values."""
        with styled(), one_blas_thread():
            values = {name: control.value for name, control in self.controls.items()}
            fig, self.status.value = self.draw(**values)
        self.picture.value = svg(fig).encode()

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        """A saved notebook keeps the first picture, which an export then prints."""
        picture = bytes(self.picture.value).decode()
        return super()._repr_mimebundle_(**options) | {"image/svg+xml": picture}


class Explorer(Panel):
    """Decision regions and the accuracy curve, for a data set and a classifier of choice.

    Parameters
    ----------
    dataset : str, default="iris"
        The data set that is shown first.
    k : int, default=5
    seed : int, default=0
        For sampling the rows of a large set.
    """

    def __init__(self, dataset: str = "iris", k: int = 5, seed: int = 0) -> None:
        self.sets = {}
        self.ks = range(1, max(49, k) + 1)
        self.curve = cache(self._curve)
        for name in DATASETS:
            if name == "mnist" and name != dataset:
                continue  # too large to fetch unasked
            data = load_dataset(name, otherwise="digits")
            dataset = data.name if name == dataset else dataset
            rows = np.random.default_rng(seed).permutation(len(data.data))[:MOST_ROWS]
            labels = np.unique(data.target, return_inverse=True)[1]
            self.sets[data.name] = data.data[rows], chinese(data.target_names), labels[rows]
        for metric in CLASSIC_METRICS:  # load the kernels now, not at the first click
            for dtype in (np.float32, np.float64):
                KNNClassifier(metric=metric, algorithm="brute").fit(
                    np.eye(8, dtype=dtype), [0, 1] * 4
                ).predict(None)
        super().__init__(
            dataset=_choice("数据集", self.sets, dataset),
            k=_slider("k", k, 1, self.ks[-1]),
            metric=_choice("距离", METRICS, "euclidean"),
            weights=_choice("权重", WEIGHTS, "uniform"),
            scale=_choice("缩放", SCALES, "none"),
        )

    def _curve(self, dataset: str, metric: str, weights: str, scale: str) -> pd.DataFrame:
        X, _, y = self.sets[dataset]
        return sweep(X, y, self.ks, [metric], 5, scales=[scale], weights=weights)

    def draw(
        self, dataset: str, k: int, metric: str, weights: str, scale: str
    ) -> tuple[Figure, str]:
        """The regions lie in the plane of two principal components; the curve uses all features."""
        X, classes, y = self.sets[dataset]
        results = self.curve(dataset, metric, weights, scale)
        plane = PCA(2, random_state=0).fit_transform(Preparer(scale).fit_transform(X))
        model = KNNClassifier(k, metric=metric, weights=weights).fit(plane, y)
        margins = {"left": 0.08, "right": 0.98, "bottom": 0.15, "top": 0.9, "wspace": 0.7}
        fig = Figure((7.4, 3.1), label=OURS)  # with given margins it is drawn twice as fast
        left, right = fig.subplots(1, 2, gridspec_kw=margins)
        handles = draw_regions(left, model.predict, plane, y, steps=70)
        left.legend(handles, classes, loc="upper left", bbox_to_anchor=(0.98, 1), handletextpad=0)
        left.set(xlabel="第一主成分", ylabel="第二主成分", xticks=[], yticks=[])
        draw_curves(right, results)
        right.axvline(k, color="k", linewidth=0.8)
        right.set(ylabel="准确率", xticks=[1, 10, 20, 30, 40])
        right.locator_params("y", nbins=4)
        left.set_title("决策区域", y=1)  # a given height saves measuring every label
        right.set_title("5 折交叉验证", y=1)
        accuracy = percent(results.accuracy[k - 1])
        return fig, f"{TERMS[dataset]}，{len(y)} 个样本，k = {k}：准确率 {accuracy}"


def move(image: Floats, right: float, down: float, angle: float) -> Floats:
    """Turn a square image anticlockwise by degrees, then shift it by pixels."""
    square = image.reshape(math.isqrt(image.size), -1)
    turned = ndimage.rotate(square, angle, reshape=False, order=1, mode="grid-constant")
    return ndimage.shift(turned, (down, right), order=1, mode="grid-constant").ravel()


def deciding_rows(model: KNNClassifier, query: Floats) -> Ints:
    """Return the training rows that decide the class of one query."""
    if isinstance(model, ImageKNNClassifier):
        return model.deciding_rows(query)[0]
    return model.kneighbors(query)[1][0]


def tie_note(labels: Ints, weights: Floats) -> str:
    """Explain a tied vote among these neighbours, if there is one."""
    votes = np.bincount(labels, weights)
    leaders = np.flatnonzero(votes == votes.max())
    return f"（{joined(leaders)} 票数相同，取其中近邻最近的一类）" if len(leaders) > 1 else ""


class DigitLab(Panel):
    """A test digit, shifted or turned, and its neighbours under each distance.

    Attributes
    ----------
    data : Dataset
        USPS or, if that cannot be had, scikit-learn's digits.
    controls : dict of str to widget
        The digit's number, its shifts right and down, and its angle.
    """

    def __init__(self) -> None:
        data = self.data = load_dataset("usps", otherwise="digits")
        self.train, self.test = np.split(data.data, [data.train_size])
        self.labels, self.truth = np.split(data.target, [data.train_size])
        self.models = {metric: KNNClassifier(SHOWN, metric=metric) for metric in CLASSIC_METRICS}
        for metric in ("tangent", "idm", "hyperplane"):
            self.models[metric] = ImageKNNClassifier(metric=metric, n_neighbors=SHOWN)
        for model in self.models.values():
            model.fit(self.train, self.labels)
        super().__init__(
            number=widgets.BoundedIntText(0, min=0, max=len(self.test) - 1, description="测试样本"),
            right=_slider("右移", 0, -4, 4),
            down=_slider("下移", 0, -4, 4),
            angle=_slider("旋转（度）", 0, -45, 45, 5),
        )

    def draw(self, number: int, right: int, down: int, angle: int) -> tuple[Figure, str]:
        """Each row holds the moved digit, then the training images that decide its class."""
        query, truth = move(self.test[number], right, down, angle)[None], self.truth[number]
        rows, shares, verdicts = {}, {}, []
        for metric, model in self.models.items():
            name = TERMS[metric]
            verdicts.append(f"{name} 判为 {model.predict(query)[0]}")
            near = deciding_rows(model, query)
            rows[name] = np.vstack([query, self.train[near]]), ["查询", *self.labels[near]]
            if metric != "hyperplane":
                weight = model._voters(query)[1][0]
                shares[name] = ["", *(percent(share, 0) for share in weight / weight.sum())]
                verdicts[-1] += tie_note(self.labels[near], weight)
        fig = strips(rows, ["查询", *[truth] * SHOWN], remarks=shares)
        self.picture.layout.width = "640px"
        shown = f"{TERMS[self.data.name]} 的测试图像，真实类别是 {truth}"
        legend = "括号里是各近邻的票所占的比例；局部超平面不投票，画的是获胜一类的近邻。"
        return fig, closed_up(f"{shown}。{'；'.join(verdicts)}。{legend}")
