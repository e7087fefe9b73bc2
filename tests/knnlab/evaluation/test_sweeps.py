import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import canberra
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    cross_val_predict,
    train_test_split,
)
from sklearn.pipeline import Pipeline

from knn_core import METRICS, KNNClassifier
from knn_fast.dense_search import DenseSearch
from knnlab import sweep
from knnlab.neighbors.preparer import SCALES, Preparer
from tests import DATA

REFERENCE = pd.read_csv(DATA / "accuracy.csv")


@pytest.mark.parametrize(
    "case",
    list(REFERENCE.groupby(["dataset", "protocol", "tie_break"])),
    ids=lambda c: "-".join(c[0]),
)
def test_every_row_of_the_reference(case, dataset, matches_reference):
    (name, protocol, tie_break), rows = case
    data, skip = dataset(name.removesuffix("207")), int(name == "sonar207")
    X, y = data.data[skip:], data.target[skip:]
    cv = {
        "kfold5": KFold(5),
        "loo": LeaveOneOut(),
        "official": [np.split(np.arange(len(y)), [7291])],
        "holdout6": [
            train_test_split(np.arange(len(y)), test_size=0.2, random_state=i) for i in range(6)
        ],
    }[protocol]
    cells = sweep(X, y, rows.k.unique(), rows.metric.unique(), cv, tie_break)
    matches_reference(
        cells, f"dataset == {name!r} and protocol == {protocol!r} and tie_break == {tie_break!r}"
    )


@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut()], ids=["folds", "leave one out"])
def test_each_cell_is_the_classifier_refitted_in_each_fold(cv, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.standard_cauchy((24, 3)) * [1, 30, 900], rng.choice(list("xyz"), 24)
    metrics = ["manhattan", "mahalanobis", "cosine", "mine"]
    monkeypatch.setitem(METRICS, "mine", canberra)  # one line is all that a new metric takes
    cells = sweep(X, y, [4, 1], metrics, cv, scales=SCALES, weights="distance")
    for cell, (scale, metric, k) in zip(
        cells.itertuples(), itertools.product(SCALES, metrics, [4, 1]), strict=True
    ):
        classifier = KNNClassifier(k, metric=metric, weights="distance")
        model = Pipeline([("prepare", Preparer(scale)), ("knn", classifier)])
        assert (cell.scale, cell.metric, cell.k) == (scale, metric, k)
        assert cell.correct == np.sum(cross_val_predict(model, X, y, cv=cv) == y)


@pytest.mark.parametrize(
    ("cv", "searches"),
    [(KFold(5), 10), (LeaveOneOut(), 2), (list(LeaveOneOut().split(range(150))), 2)],
    ids=["folds", "leave one out", "the same as a list"],
)
def test_one_search_serves_every_k(cv, searches, dataset, monkeypatch):
    calls, nearest = [], DenseSearch.kneighbors
    monkeypatch.setattr(DenseSearch, "kneighbors", lambda *args: calls.append(1) or nearest(*args))
    sweep(dataset("iris").data, dataset("iris").target, metrics=["euclidean", "manhattan"], cv=cv)
    assert len(calls) == searches


def test_groups_reach_the_splitter():
    X, y, groups = np.arange(8).repeat(2)[:, None], [0, 0, 1, 1] * 4, np.arange(8).repeat(2)
    assert sweep(X, y, [1], cv=GroupKFold(8), groups=groups).correct[0] == 0
    assert sweep(X, y, [1], cv=4, groups=groups).accuracy[0] < 0.5
    assert sweep(X, y, [1], cv="loo", groups=groups).correct[0] <= 4
    with pytest.raises(ValueError, match="a group on both sides"):
        sweep(X, y, [1], cv=KFold(3), groups=groups)


def test_long_work_shows_a_bar(monkeypatch, capsys, dataset):
    monkeypatch.setattr("knnlab.system.timing.DELAY", 0)
    sweep(dataset("iris").data, dataset("iris").target)
    assert "searching" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": []}, "ks must be a list that is not empty"),
        ({"ks": [0]}, "ks must be .* a whole number >= 1"),
        ({"ks": [121]}, "k = 121 is more than the 120"),
        ({"metrics": ["l7"]}, "metrics must be .* one of 'euclidean'"),
        ({"scales": ["log"]}, "scales must be .* one of 'none'"),
        ({"cv": [([0], [999])]}, "cv must list rows"),
        ({"X": np.r_[np.ones((140, 1)), np.full((10, 1), np.inf)]}, "infinity at row 140"),
        ({"y": ["a"] * 149 + [np.nan]}, "no label at row 149"),
        ({"y": [0, 1]}, "150 rows"),
        ({"y": np.linspace(0, 1, 150)}, "continuous"),
    ],
)
def test_bad_arguments(options, message, dataset):
    with pytest.raises(ValueError, match=message):
        sweep(**{"X": dataset("iris").data, "y": dataset("iris").target} | options)
