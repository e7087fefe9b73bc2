"""A user's own kNN in `evaluate` and `sweep`."""

import runpy
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold

from knn_core import KNNClassifier
from knnlab import Protocol, check_knn, evaluate, read_new, read_table, select, sweep
from knnlab.checking.definition import NO_ANSWER, Case, Definition
from knnlab.present import plots
from tests import DATA

OWN = runpy.run_path(str(DATA / "own_knn.py"))
ERRORS = runpy.run_path(str(DATA / "own_knn_errors.py"))
SHAPES = ["one_query", "query_first", "TrainPredict", "KInPredict", "RowsInConstructor"]
PLAIN = {"ks": [1, 5], "metrics": "euclidean", "scales": "z-score"}


def knn(X, y, queries, k):
    return KNNClassifier(k, algorithm="numpy").fit(X, y).predict(queries)


@pytest.mark.parametrize("cv", [3, "loo", 0.3])
@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_our_numbers(name, cv, dataset):
    protocol = Protocol(**PLAIN, cv=cv)
    own, ours = (evaluate(dataset("wine"), protocol, classifier=c) for c in (OWN[name], None))
    pd.testing.assert_frame_equal(own.settings, ours.settings)
    assert own.predictions(k=1).equals(ours.predictions(k=1))


@pytest.mark.parametrize(
    ("ks", "cv", "calls"), [([1, 5], 4, 8), ([1, 5], "loo", 356), ([3], 0.3, 1), ([1, 5], 0.3, 12)]
)
def test_it_is_called_no_more_than_the_numbers_need(ks, cv, calls, dataset, monkeypatch):
    monkeypatch.setattr("knnlab.evaluation.evaluate.baseline_hits", None)
    widths = []

    def counted(*arguments):
        widths.append(arguments[0].shape[1])
        return knn(*arguments)

    result = evaluate(dataset("wine"), Protocol(ks, cv=cv), classifier=counted)
    result.predictions(k=ks[0]), result.best
    assert Counter(widths) == {13: calls, 3: 1}  # and once for its shape


@pytest.mark.parametrize("cv", [5, 0.3])
def test_every_number_is_the_variants(cv, dataset):
    def always_two(X, y, queries, k):
        return np.full(len(queries), 2.0)

    result = evaluate(dataset("wine"), Protocol([1, 3], cv=cv), classifier=always_two, check=False)
    found, share = result.findings(), np.mean(result.truth == 2)
    assert found["accuracy"] == result.comparison.accuracy[0] == share
    assert {found["metric"], *result.settings.metric, *result.selection.table.metric} == {"own"}
    assert set(result.model.predict(result.table.data)) == {2}
    assert (found["auc"], found["importance"]) == (None, {})


@pytest.mark.parametrize("metrics", [["manhattan"], ["euclidean", "manhattan"], ["mahalanobis"]])
def test_no_result_gets_the_name_of_another_metric(metrics, dataset):
    def wrong(X, y, queries, k, metric):
        return knn(X, y, queries, k)

    wine = dataset("wine")
    with pytest.raises(ValueError, match="fails its check") as raised:
        evaluate(wine, Protocol([3], metrics), classifier=wrong)
    assert str(check_knn(wrong, metrics[-1])) in str(raised.value)
    with pytest.warns(UserWarning, match=f"not those of {metrics[-1]}"):
        found = sweep(wine.data, wine.target, [3], metrics, classifier=wrong)
    assert found.metric.tolist() == [*metrics[:-1], "own"]


def test_a_fault_that_only_the_real_rows_show(dataset):
    def first_ten_features(X, y, queries, k):
        return knn(X[:, :10], y, queries[:, :10], k)

    assert check_knn(first_ten_features).passed
    with pytest.raises(ValueError, match="在这份数据上却与定义不符"):
        evaluate(dataset("wine"), Protocol([3]), classifier=first_ten_features)


def test_a_parameter_p_varies_the_metric(dataset):
    def minkowski(X, y, queries, k, p=1):
        return KNNClassifier(k, p=p).fit(X, y).predict(queries)

    protocol = Protocol([3], ["l1", "l2", "chebyshev"], "none")
    own, ours = (evaluate(dataset("wine"), protocol, classifier=c) for c in (minkowski, None))
    pd.testing.assert_frame_equal(own.settings, ours.settings)


@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from(["uniform", "distance"]))
def test_a_settled_answer_is_that_of_any_order_of_the_rows(seed, k, weights):
    rng = np.random.default_rng(seed)
    case = Case(
        rng.integers(3, size=(9, 2)) * 1.0,
        rng.integers(3, size=9),
        rng.integers(3, size=(8, 2)) * 1.0,
        k,
    )
    answers = Definition("euclidean", weights=weights).answers(case)
    for rule in ("nearest", "lowest"):
        order = rng.permutation(9)
        model = KNNClassifier(k, weights=weights, tie_break=rule, algorithm="numpy")
        found = model.fit(case.X_train[order], case.y_train[order]).predict(case.X_test)
        assert ((found == answers) | (answers == NO_ANSWER)).all()


def test_a_tie_that_cannot_change_the_winner_hides_no_fault():
    case = Case(np.array([[0.0], [0], [1], [1]]), np.array([0, 0, 1, 2]), np.array([[0.0]]), 3)
    assert Definition("euclidean").answers(case).tolist() == [0]


def written(path, labels):
    rows = np.random.default_rng(0).normal(size=(len(labels), 2)).round(4)
    pd.DataFrame(rows, columns=["a", "b"]).assign(label=labels).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("classes", [["cat", "dog"], [-1, 1], [3, 8]])
def test_a_knn_that_counts_from_zero_takes_any_labels(classes, tmp_path):
    def counting(X, y, queries, k):
        out = np.zeros(len(queries))
        for i, query in enumerate(queries):
            out[i] = np.bincount(y[OWN["near"](X, query, k)]).argmax()
        return out

    table = read_table(written(tmp_path / "t.csv", classes * 15))
    own, ours = (evaluate(table, Protocol(**PLAIN), classifier=c) for c in (counting, None))
    assert own.predictions().equals(ours.predictions())
    assert own.predictions().index.equals(table.target.index)
    assert set(own.predictions()) == set(classes)


@pytest.mark.parametrize(
    ("texts", "classes"),
    [(["1.0", "10"], [1, 10]), (["-1", "+1"], [-1, 1]), (["01", "02"], None), (["1", "x"], None)],
)
def test_whole_numbers_are_numbers(texts, classes, tmp_path):
    table = read_table(written(tmp_path / "t.csv", texts * 15), categorical=None)
    assert table.target.tolist() == (classes or texts) * 15
    assert read_new(tmp_path / "t.csv", table).target.equals(table.target.rename(None))


def test_a_test_file_with_classes_that_training_lacks(tmp_path):
    table = read_table(written(tmp_path / "t.csv", [1, 2] * 15))
    test = read_new(written(tmp_path / "new.csv", [1, 2, 1, 2, 3, "x", None]), table)
    for classifier in (knn, None):
        result = evaluate(table, Protocol([1], "euclidean", "none"), test, classifier=classifier)
        assert result.truth.tolist() == [1, 2, 1, 2, 3, "x"]
        assert len(plots.confusion(result.truth, result.predictions()).axes[0].get_xticks()) == 4
        assert result.findings()["test_accuracy"] == result.settings.test_accuracy[0] == 4 / 6


def test_read_table_names_what_it_left_out(recwarn):
    with pytest.warns(UserWarning, match=r"left out 'patient_id' \(group\)"):
        read_table(DATA / "awkward/patients.csv")
    read_table(DATA / "flowers.csv", ignore=1)
    assert not recwarn


def test_predictions_of_a_setting_that_was_not_tried(dataset):
    with pytest.raises(ValueError, match=r"k = 2 was not tried; choose from \[1, 5\]"):
        evaluate(dataset("wine"), Protocol(**PLAIN)).predictions(k=2)


def test_an_official_split_is_the_default(dataset):
    wine = type(dataset("wine"))(**dataset("wine"), n_train=150)
    assert evaluate(wine, Protocol(**PLAIN)).truth.index.tolist() == list(range(150, 178))
    assert len(evaluate(wine, Protocol(**PLAIN, cv=5)).truth) == 178


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut(), 0.3, KFold(4, shuffle=True, random_state=0)])
def test_cv_means_the_same_everywhere(cv, dataset):
    wine, one = dataset("wine"), {"ks": [3], "metrics": ["euclidean"], "scales": ["none"]}
    swept = sweep(wine.data, wine.target, cv=cv, **one).accuracy[0]
    assert select(wine.data, wine.target, cv=cv, **one).accuracy == swept
    assert evaluate(wine, Protocol(cv=cv, **one)).scores.accuracy == swept


@pytest.mark.parametrize("cv", [RepeatedKFold(n_splits=2), [(range(178), range(178))], "lo", 1.0])
def test_splits_that_give_no_honest_estimate(cv, dataset):
    with pytest.raises(ValueError, match="cv "):
        select(dataset("wine").data, dataset("wine").target, [3], cv=cv)


def test_a_named_k_reaches_as_far_as_the_outer_folds(dataset):
    with pytest.warns(UserWarning, match=r"k = \[150\] is skipped"):
        found = select(dataset("iris").data, dataset("iris").target, [1, 140, 150], cv="loo")
    assert set(found.table.k) == {1, 140}


@pytest.mark.parametrize("metric", ["hamming", "chebyshev", "manhattan"])
def test_many_ties_hide_no_wrong_metric(metric):
    X = np.indices((5, 5, 5, 5)).reshape(4, -1).T + 1.0
    y = np.sign(X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3])

    def ignoring(X, y, queries, k, metric):
        return knn(X, y, queries, k)

    def reversing(X, y, queries, k, metric):
        return KNNClassifier(k, metric=metric).fit(X[::-1], y[::-1]).predict(queries)

    folds = KFold(5, shuffle=True, random_state=0)
    assert sweep(X, y, [7], [metric], folds, classifier=reversing).metric[0] == metric
    with pytest.warns(UserWarning, match="not those of"):
        assert sweep(X, y, [7], [metric], folds, classifier=ignoring).metric[0] == "own"


@pytest.mark.parametrize("metrics", [["l2", "l1"], ["euclidean", "manhattan"]])
@pytest.mark.parametrize("classifier", [ERRORS["course_names"], OWN["other_metric_names"]])
def test_a_function_that_knows_only_the_courses_names(classifier, metrics, dataset):
    protocol = Protocol([1], metrics, "z-score")
    own = evaluate(dataset("wine"), protocol, classifier=classifier)
    pd.testing.assert_frame_equal(own.settings, evaluate(dataset("wine"), protocol).settings)
    assert "未通过" not in own.diagnosis()


def test_a_function_gets_a_metric_as_it_was_typed(dataset):
    names = set()

    def noting(X, y, queries, k, metric):
        names.add(metric)
        return KNNClassifier(k, metric=metric).fit(X, y).predict(queries)

    evaluate(dataset("wine"), Protocol([1], ["l2", "cityblock"]), classifier=noting)
    assert names == {"l2", "cityblock"}


def test_what_it_prints_is_not_shown(dataset, capsys):
    result = evaluate(dataset("wine"), Protocol([1]), classifier=ERRORS["chatty"])
    result.model.predict(result.table.data), result.diagnosis()
    assert capsys.readouterr().out == ""


def test_the_model_is_checked_too():
    pair = np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 4
    result = evaluate(pair, Protocol([1]), classifier=ERRORS["root_of_a_negative"])
    with pytest.raises(ValueError, match=r"np\.maximum") as raised:
        result.model.score(result.table.data, result.table.target)
    assert "check=False" not in str(raised.value) and "提醒" not in str(raised.value)


def test_only_an_unexplained_difference_may_be_meant(dataset):
    def by_rank(X, y, queries, k):
        weights = lambda d: np.ones_like(d) / np.arange(1, k + 1) ** 0.9  # noqa: E731
        return KNNClassifier(k, weights=weights).fit(X, y).predict(queries)

    def one_too_many(X, y, queries, k):
        return knn(X, y, queries, min(k + 1, len(X)))

    for classifier, is_offered in ((by_rank, True), (one_too_many, False)):
        with pytest.raises(ValueError, match="fails its check") as raised:
            evaluate(dataset("wine"), Protocol([5]), classifier=classifier)
        assert ("check=False" in str(raised.value)) == is_offered


def smaller_label_wins(X, y, queries, k):
    nearest = (np.unique(y[OWN["near"](X, query, k)], return_counts=True) for query in queries)
    return [labels[counts.argmax()] for labels, counts in nearest]


@pytest.mark.parametrize("classifier", [smaller_label_wins, ERRORS["chatty"], None])
@pytest.mark.parametrize("cv", [5, 0.3])
@pytest.mark.parametrize("texts", [[2, 10, 1], ["b", "c", "a"]])
def test_no_number_changes_by_a_name(texts, cv, classifier, tmp_path):
    path = written(tmp_path / "t.csv", np.random.default_rng(1).choice(texts, 90))
    plain, named = (
        evaluate(
            read_table(path, class_names=names), Protocol([2, 4], cv=cv), classifier=classifier
        )
        for names in (None, ["z", "y", "x"])
    )
    pd.testing.assert_frame_equal(plain.settings, named.settings)
    pd.testing.assert_frame_equal(plain.comparison, named.comparison)
    assert named.predictions().equals(plain.predictions().map(str).map(named.table.class_names))


def test_a_tied_vote_may_not_go_to_a_class_without_a_vote(dataset):
    def zero_on_a_tie(X, y, queries, k):
        nearest, second = (y[[OWN["near"](X, q, 2)[i] for q in queries]] for i in (0, 1))
        return np.where(nearest == second, nearest, 0) if k == 2 else knn(X, y, queries, k)

    with pytest.raises(ValueError, match="不在近邻之中"):
        evaluate(dataset("wine"), Protocol([2]), classifier=zero_on_a_tie)
