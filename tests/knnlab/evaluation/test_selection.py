import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut

from knn_core import Search
from knnlab import Preparer, select, sweep
from knnlab.evaluation.baselines import baseline_hits
from knnlab.evaluation.grid import KS
from knnlab.evaluation.scores import interval, paired_p
from knnlab.neighbors.preparer import SCALES
from knnlab.present.wording import versus
from knnlab.tables.copies import find_copies

pytestmark = pytest.mark.slow

rng = np.random.default_rng


def test_it_is_nested_cross_validation_done_the_slow_way(dataset):
    X, y = dataset("wine").data, dataset("wine").target
    grid = {"ks": [1, 7, 21], "metrics": ["euclidean", "mahalanobis"], "scales": SCALES}
    found, fold = select(X, y, **grid), np.empty(len(y), int)
    for i, (_, test) in enumerate(found.splits):
        fold[test] = i
        assert np.abs(np.bincount(y[test]) - np.bincount(y) / 5).max() < 1
    for i, (train, test) in enumerate(found.splits):
        inner = sweep(X[train], y[train], cv=LeaveOneGroupOut(), groups=fold[train], **grid)
        assert inner.iloc[inner.correct.idxmax(), :3].tolist() == found.choices.iloc[i].tolist()
        y_pred = clone(found.fold_models[i]).fit(X[train], y[train]).predict(X[test])
        np.testing.assert_array_equal(y_pred, found.predictions[test])
    assert found.table.correct.equals(sweep(X, y, cv=found.splits, **grid).correct)
    assert found.interval[0] < found.accuracy == np.mean(found.predictions == y) < found.interval[1]
    assert pickle.loads(pickle.dumps(found.model)).score(X, y) > 0.95


def test_a_held_out_row_changes_nothing_that_is_fitted(monkeypatch):
    X = pd.DataFrame(rng(0).normal(size=(40, 3))).add_prefix("x").assign(kind=list("abcd") * 10)
    X.iloc[5::7, 1], y = np.nan, np.arange(40) % 2
    fitted, build = [], Search.__init__

    def spy(self, *args, **options):
        build(self, *args, **options)
        fitted.append(self.transformed)  # filled, encoded, scaled and whitened

    monkeypatch.setattr(Search, "__init__", spy)
    grid = {"ks": [1, 3], "metrics": ["euclidean", "mahalanobis"], "copies": False}
    first = select(X, y, **grid)
    before, row = fitted[:], first.splits[0][1][0]
    fitted.clear()
    X.iloc[row] = [1e6, -1e6, 1e6, "new"]
    second = select(X, y, **grid)
    same = [np.array_equal(a, b) for a, b in zip(before, fitted, strict=True)]
    # Six models for each of ten inner and five outer splits, then the final one. The
    # first four inner splits and the first outer one hold the row out.
    assert same == [split in (0, 1, 2, 3, 10) for split in range(15) for _ in range(6)] + [False]
    assert first.choices.iloc[0].equals(second.choices.iloc[0])


def test_noise_is_at_chance_while_the_best_cell_flatters():
    draw = rng(1)
    tables = [(draw.normal(size=(100, 5)), draw.integers(2, size=100)) for _ in range(30)]
    trials = pd.concat(select(X, y, scales=["none"]).summary() for X, y in tables)
    assert trials.accuracy.mean() == pytest.approx(0.5, abs=0.03)
    assert trials.best_cell_accuracy.mean() > 0.56


def test_a_share_is_scored_by_the_choice_on_the_other_rows(dataset):
    X, y = dataset("wine").data, dataset("wine").target
    found = select(X, y, [1, 5, 15], cv=0.3)
    ((train, test),) = found.splits
    on_training = select(X[train], y[train], [1, 5, 15])
    assert found.table.equals(on_training.table)
    np.testing.assert_array_equal(found.predictions, on_training.model.predict(X[test]))
    assert found.model[-1].n_samples_fit_ == len(y)
    assert b"knnlab.evaluation.grid" not in pickle.dumps(found)


def test_groups_stay_together():
    subject = np.arange(40).repeat(5)
    X = rng(0).normal(size=(40, 30))[subject] + rng(1).normal(size=(200, 30)) / 2
    y = rng(2).integers(2, size=40)[subject]
    found = select(X, y, groups=[f"s{s}" for s in subject])
    assert select(X, y).accuracy > 0.95 > 0.75 > found.accuracy
    assert all(not set(subject[train]) & set(subject[test]) for train, test in found.splits)
    assert np.ptp(found.interval) > 1.5 * np.ptp(interval(found.hits))


def test_names_of_classes_change_nothing(dataset):
    X, y = dataset("iris").data, dataset("iris").target
    numbered, named = (select(X, labels).table for labels in (y, np.array(list("zma"))[y]))
    assert numbered.drop(columns="brier").equals(named.drop(columns="brier"))
    np.testing.assert_allclose(numbered.brier, named.brier, rtol=1e-6)  # it is kept in float32


def test_tiny_tables_and_rare_classes():
    found = select(np.arange(7.0)[:, None], list("aaabbbc"))
    assert len(found.splits) == 3
    assert found.table.k.max() == 1
    assert not baseline_hits(np.arange(7.0)[:, None], list("aaabbbc"), found.splits, "none", 0)[
        "svm"
    ][-1]
    with pytest.raises(ValueError, match="needs 3 separate rows or groups, got 2"):
        select([[0], [1], [2], [3]], [0, 1, 0, 1], groups=[1, 1, 2, 2])
    with pytest.raises(ValueError, match="only one class"):
        select([[0], [1], [2]], [0, 0, 0])


TABLES = {
    "measurements": lambda: rng(0).normal(size=(150, 4)),
    "one measurement": lambda: rng(0).normal(size=(150, 1)),
    "many ratings": lambda: rng(0).integers(5, size=(150, 12)),
    "few ratings": lambda: rng(0).integers(5, size=(150, 4)),
}
ROWS = np.arange(150)
PASTES = {
    "twice": np.tile(ROWS, 2),
    "five times": np.tile(ROWS, 5),
    "twice, then shuffled": rng(1).permutation(np.tile(ROWS, 2)),
    "each row doubled": ROWS.repeat(2),
    "a part again": np.r_[ROWS, 20:120],
}


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("kind", TABLES)
def test_copies_do_not_inflate_the_estimate(kind, paste):
    order = PASTES[paste]
    found = select(
        TABLES[kind]()[order], rng(2).integers(2, size=150)[order], ks=[1, 9], scales=["none"]
    )
    assert found.accuracy < 0.62
    assert found.table.total[0] == len(order)
    assert found.copies >= len(order) - 150


def test_stray_copies_in_fine_data_are_found():
    order = rng(1).permutation(np.r_[ROWS, 3, 77, 77])
    for kind in ("measurements", "many ratings"):
        source = find_copies(TABLES[kind]()[order], order % 2)
        assert np.sum(source != np.arange(153)) == 3


@pytest.mark.parametrize("form", ["plain", "sorted", "one-hot"])
@pytest.mark.parametrize(("levels", "columns"), [(2, 2), (2, 5), (3, 3), (4, 3)])
def test_equal_rows_in_coarse_data_are_ordinary(levels, columns, form):
    X = rng(0).integers(levels, size=(601, columns))
    X = X[np.lexsort(X.T)] if form == "sorted" else X
    y = X.sum(axis=1) % 2  # only an equal row tells the class
    found = select(
        np.eye(levels)[X].reshape(601, -1) if form == "one-hot" else X, y, ks=[1], scales=["none"]
    )
    assert found.copies == 0
    assert found.accuracy > 0.97


@pytest.mark.parametrize(("right", "n"), [(0, 9), (7, 9), (147, 150), (30, 30)])
def test_the_interval_is_wilsons(right, n):
    expected = binomtest(right, n).proportion_ci(method="wilson")
    assert interval(np.arange(n) < right) == pytest.approx(tuple(expected), abs=1e-6)
    assert interval(np.arange(n) < right, np.arange(n)) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.compatibility
def test_the_interval_covers_the_truth_with_few_groups():
    draw, subject, covered = rng(0), np.arange(30).repeat(5), []
    for _ in range(300):
        X = draw.normal(size=(30, 5))[subject] + draw.normal(size=(150, 5)) / 3
        y = draw.integers(2, size=30)[subject]
        low, high = select(X, y, [3], ["l2"], ["none"], groups=subject, copies=False).interval
        covered.append(low <= 0.5 <= high)
    assert 0.93 <= np.mean(covered) < 0.99


@pytest.mark.parametrize(("y", "share"), [([0, 1] * 9, 0.5), ([0] * 14 + [1] * 4, 14 / 18)])
def test_the_majority_baseline_is_the_share_of_the_largest_class(y, share):
    X, rows = np.zeros((18, 1)), np.arange(18)
    for groups in (rows, rows // 13):
        splits = list(LeaveOneGroupOut().split(X, y, groups))
        assert baseline_hits(X, y, splits)["majority"].mean() == share


def test_verdicts_follow_the_paired_test():
    a, b = np.arange(30) >= 2, np.arange(30) < 19
    assert paired_p(a, b) == pytest.approx(binomtest(2, 13).pvalue)
    assert "优于" in versus("A", a, "B", b)
    assert "不如" in versus("B", b, "A", a)
    assert "没有明显差别" in versus("A", a, "B", a)


def test_oversampling_does_not_inflate_the_estimate():
    order = rng(0).permutation(np.r_[np.arange(270), rng(1).integers(270, 300, 270)])
    found = select(rng(2).integers(5, size=(300, 6))[order], order >= 270, scales=["none"])
    assert found.accuracy < 0.6


def test_columns_and_labels_of_any_dtype(dataset):
    X, y = pd.DataFrame(dataset("iris").data + rng(0).random((150, 4)) / 99), dataset("iris").target
    X.iloc[0] = np.nan
    expected = select(X, y, ks=[5]).table
    for frame in (X.astype("Float64").astype(object), X.map(Decimal).mask(X.isna(), None)):
        for labels in (pd.Series(y, dtype=object), pd.cut(y, 3)):
            assert select(frame, labels, ks=[5]).table.equals(expected)
    for column in (X[0].astype(str), pd.date_range("2024", periods=150), ["oops", *X[0][1:]]):
        with pytest.raises(ValueError, match="column 0 is neither all numbers nor all words"):
            select(pd.DataFrame({0: column}), y)


def test_a_gap_does_not_rename_integer_categories():
    model = select(pd.DataFrame({"c": pd.Categorical([1, 2, 3] * 9)}), [0, 1, 2] * 9, ks=[1]).model
    assert model.predict(pd.DataFrame({"c": [1, 2, 3, None]}))[:3].tolist() == [0, 1, 2]


def test_no_verdict_where_groups_and_rows_disagree():
    groups = np.r_[np.arange(10), [10] * 100]
    assert paired_p(groups < 10, groups == 10, groups) == 1


@pytest.mark.parametrize("names", [list("abcd"), [0, 1, 2, 3]])
@pytest.mark.parametrize("with_text", [False, True])
def test_the_model_matches_columns_by_name(dataset, names, with_text):
    X, y = pd.DataFrame(dataset("iris").data, columns=names), dataset("iris").target
    if with_text:
        X[names[0]] = np.where(X[names[0]] > 5.5, "long", "short")
    model = select(X, y, ks=[5]).model
    np.testing.assert_array_equal(model.predict(X[names[::-1]]), model.predict(X))
    with pytest.raises(ValueError, match="lacks the columns"):
        model.predict(X.rename(columns={names[1]: names[1] * 9}))


def test_sparse_rows_are_selected_on_as_dense_ones(dataset):
    X, y = dataset("digits").data[:200], dataset("digits").target[:200]
    grid = {"ks": [1, 5], "metrics": ["cosine", "manhattan"], "scales": ["none"]}
    assert select(sparse.csr_array(X), y, **grid).table.equals(select(X, y, **grid).table)


@pytest.mark.parametrize(("columns", "jitter"), [(3, 0.005), (10, 0.05), (40, 0.1)])
@pytest.mark.parametrize("times", [2, 12])
def test_jittered_copies_share_a_fold(columns, jitter, times):
    order = rng(0).permutation(np.arange(100).repeat(times))
    X = rng(1).normal(size=(100, columns))[order] + rng(2).normal(0, jitter, (len(order), columns))
    assert select(X, order % 2, ks=[1]).accuracy < 0.67


@pytest.mark.parametrize("columns", [1, 2, 5])
@pytest.mark.parametrize(("classes", "spread"), [(2, 1), (3, 0.001), (40, 0.001)])
def test_tight_classes_and_chance_clusters_are_no_copies(columns, classes, spread):
    y = np.arange(400) % classes
    X = rng(0).normal(size=(classes, columns))[y] + rng(1).normal(0, spread, (400, columns))
    assert (find_copies(X, y) == np.arange(400)).all()


def test_balanced_scoring_finds_the_rare_class():
    y = rng(0).random(800) < 0.06
    X = rng(1).normal(size=(800, 3)) + y[:, None]
    plain, balanced = (select(X, y, KS, scoring=s) for s in ("accuracy", "balanced_accuracy"))
    assert plain.hits[y].mean() < 0.4 < 0.6 < balanced.hits[y].mean()
    assert balanced.balanced_accuracy == pytest.approx(
        balanced_accuracy_score(y, balanced.predictions)
    )
    for model, (train, test) in zip(balanced.fold_models, balanced.splits, strict=True):
        y_pred = clone(model).fit(X[train], y[train]).predict(X[test])
        np.testing.assert_array_equal(y_pred, balanced.predictions[test])
    baselines = baseline_hits(X, y, balanced.splits, balanced=True)
    assert min(baselines[method][y].mean() for method in ("svm", "forest")) > 0.5


def test_too_many_classes_cost_the_baselines_and_not_the_result():
    y = np.arange(606) % 101
    splits = [(np.arange(404), np.arange(404, 606))]
    assert list(baseline_hits(rng(0).normal(size=(606, 2)), y, splits)) == ["majority"]


def test_wide_categories_stay_sparse():
    X = pd.DataFrame(rng(0).integers(50, size=(2000, 30))).astype("category")
    prepared = Preparer().fit_transform(X)
    assert (prepared.shape, prepared.nnz) == ((2000, 1500), 60_000)


@pytest.mark.parametrize("levels", [5, 8, 16])
@pytest.mark.parametrize("form", ["text", "one-hot", "priced by plan"])
def test_rows_that_only_share_categories_are_no_copies(levels, form):
    plan, zone = rng(0).integers(levels, size=(2, 600))
    y, amount = rng(1).integers(2, size=(levels, levels))[plan, zone], rng(2).lognormal(0, 2, 600)
    X = pd.DataFrame({"plan": plan, "zone": zone}).astype("category")
    X["amount"] = plan + rng(3).normal(0, 0.1, 600) if form == "priced by plan" else amount
    rows = pd.get_dummies(X).to_numpy(float) if form == "one-hot" else X
    assert (find_copies(rows, y) == np.arange(600)).all()


@pytest.mark.parametrize("columns", [1, 3])
def test_jittered_copies_are_found_beside_categories(columns):
    order = rng(0).permutation(np.arange(100).repeat(5))
    X = pd.DataFrame(rng(1).normal(size=(100, columns))[order]).add_prefix("x")
    X += rng(2).normal(0, 0.005, X.shape)
    X[["a", "b"]] = rng(3).choice(list("pqrs"), (100, 2))[order]
    assert select(X, order % 2, ks=[1]).accuracy < 0.67


@pytest.mark.parametrize("seed", range(5))
def test_chance_repeats_of_a_rounded_measurement_are_no_copies(seed):
    X, y = rng(seed).normal(size=(200, 1)).round(2), rng(9).random(200) < 0.2
    assert (find_copies(X, y.astype(int)) == np.arange(200)).all()


def test_the_search_for_copies_can_be_turned_off():
    X, y = np.tile(rng(0).normal(size=(50, 3)), (2, 1)), np.arange(100) % 2
    assert [select(X, y, ks=[1], copies=copies).copies for copies in (True, False)] == [50, 0]


def test_columns_that_follow_from_another_are_no_evidence_of_copies():
    hour, height = rng(0).integers(24, size=600), rng(1).normal(170, 9, 600).round(1)
    circle = np.c_[np.sin(hour / 4), np.cos(hour / 4)]
    for X in (circle, np.c_[hour, circle], np.c_[height, height / 100]):
        assert (find_copies(X, (X[:, 0] > X[:, 0].mean()).astype(int)) == np.arange(600)).all()
