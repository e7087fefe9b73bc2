"""`check_knn` on right and on wrong implementations, and `sweep` on a user's own."""

import math
import random
import re
import runpy
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

from knn_core import METRICS, KNNClassifier
from knnlab import check_knn, sweep
from knnlab.checking.definition import Definition, mistaken_answers, small_cases
from knnlab.checking.diagnosis import CAUSES, TYPES
from tests import DATA

pytestmark = pytest.mark.slow
OWN = runpy.run_path(str(DATA / "own_knn.py"))
ERRORS = runpy.run_path(str(DATA / "own_knn_errors.py"))


def commonest(labels):
    return Counter(labels).most_common(1)[0][0]


def written(
    distance=lambda X, query: np.sqrt(((X.astype(float) - query) ** 2).sum(axis=1)),
    pick=lambda distances, k: np.argsort(distances)[:k],
    vote=commonest,
):
    def knn(X_train, y_train, X_test, k):
        return [vote(y_train[pick(distance(X_train, query), k)]) for query in X_test]

    return knn


def at_random(labels):
    counts = Counter(labels)
    return random.Random(len(labels)).choice(
        [c for c in counts if counts[c] == max(counts.values())]
    )


def is_tied(labels):
    counts = list(Counter(labels).values())
    return counts.count(max(counts)) > 1


RIGHT = {
    "plain": written(),
    "the later of equal rows": written(pick=lambda d, k: np.argsort(d[::-1])[:k] * -1 - 1),
    "all equal rows": written(pick=lambda d, k: np.flatnonzero(d <= np.sort(d)[k - 1])),
    "the nearest on a tied vote": written(vote=lambda y: y[0] if is_tied(y) else commonest(y)),
    "a partition": written(pick=lambda d, k: np.argpartition(d, k)[:k]),
    "a tied vote at random": written(vote=at_random),
    "squares in float32": written(
        lambda X, q: ((X.astype("f4") - q.astype("f4")) ** 2).sum(axis=1)
    ),
    "a class": KNeighborsClassifier,
    "a guarded root": written(
        lambda X, q: np.sqrt(np.maximum((1.0 * X * X).sum(1) + 1.0 * q @ q - 2.0 * X @ q, 0))
    ),
    "no root": written(lambda X, q: (1.0 * X * X).sum(1) + 1.0 * q @ q - 2.0 * X @ q),
}


@pytest.mark.parametrize("name", RIGHT)
def test_no_false_alarm(name):
    found = check_knn(RIGHT[name])
    assert (found.passed, found.warnings, str(found)[:2]) == (True, [], "通过")


@pytest.mark.parametrize("metric", [*METRICS, "l1"])
def test_every_named_metric(metric):
    name = {"manhattan": "cityblock", "l1": "cityblock"}.get(metric, metric)

    def distance(X, query):
        options = {"VI": np.linalg.inv(np.cov(X.T))} if name == "mahalanobis" else {}
        return cdist([query], X, name, **options)[0]

    assert check_knn(written(distance), metric).passed
    assert check_knn(KNNClassifier, metric).passed


def from_a_start(infinity):
    def pick(distances, k):
        best = [(infinity, 0)] * k
        for row, distance in enumerate(distances):
            best = sorted([*best, (distance, row)])[:k]
        return [row for _, row in best]

    return written(pick=pick)


def in_place(X_train, y_train, X_test, k):
    X_train -= 1
    return written()(X_train, y_train, X_test - 1, k)


WRONG = [
    ("cancels", written(lambda X, q: np.sqrt((X - q).sum(axis=1) ** 2))),
    ("cancels", written(lambda X, q: (X - q).sum(axis=1))),
    ("lost feature", written(lambda X, q: ((X - q)[:, :-1] ** 2).sum(axis=1))),
    ("lost feature", written(lambda X, q: ((X - q)[:, :4] ** 2).sum(axis=1))),
    ("farthest", written(pick=lambda d, k: np.argsort(d)[-k:])),
    ("one too many", written(pick=lambda d, k: np.argsort(d)[: k + 1])),
    ("one too few", written(pick=lambda d, k: np.argsort(d)[: k - 1])),
    ("skips nearest", written(pick=lambda d, k: np.argsort(d)[1 : k + 1])),
    ("no majority", written(vote=lambda labels: max(Counter(labels)))),
    ("no majority", written(vote=lambda labels: sorted(labels)[0])),
    ("nearest only", written(vote=lambda labels: labels[0])),
    ("few classes", written(vote=lambda labels: int(np.mean(labels == 1) > 0.5))),
    ("infinity", from_a_start(5)),
    ("infinity", from_a_start(99999)),
    ("fractions", written(lambda X, q: ((X.astype(int) - q.astype(int)) ** 2).sum(axis=1))),
    ("all vote", written(pick=lambda d, k: np.argsort(d))),
    ("unknown", written(lambda X, q: ((X - q) ** 2 + abs(X - q)).sum(axis=1))),
    ("changes input", in_place),
    ("manhattan", written(lambda X, q: abs(X - q).sum(axis=1))),
    ("result", lambda X_train, y_train, X_test, k: None),
    ("result", lambda X_train, y_train, X_test, k: [y_train[: i + 1] for i in range(len(X_test))]),
    ("result", lambda X_train, y_train, X_test, k: [np.eye(2), np.ones((2, 3))]),
    ("result", lambda X_train, y_train, X_test, k: written()(X_train, y_train, X_test, k)[0]),
    ("few classes", OWN["three_classes_only"]),
    ("few classes", OWN["three_classes_silent"]),
    ("few classes", OWN["two_classes_only"]),
    ("tied distances", OWN["index_of_tied_distance"]),
    ("distance", lambda X, y, Q, k: KNNClassifier(k, weights="distance").fit(X, y).predict(Q)),
    ("shape", lambda X_train, y_train, X_test: 0),
    ("shape", lambda X_train, y_train, X_test, y_test: 0.5),
    ("perhaps shape", lambda X_train, y_train, X_test, k: y_train.iloc[:k]),
    ("perhaps shape", lambda labels, rows, queries, k: written()(rows, labels, queries, k)),
    ("exception", written(vote=lambda labels: labels[9])),
    ("exception", ERRORS["no_import"]),
    ("exception", lambda a, b, c, d: a.argsrot()),
    ("fixed width", written(lambda X, q: ((X - q.reshape(1, 4)) ** 2).sum(axis=1))),
    ("negative root", ERRORS["root_of_a_negative"]),
    (
        "negative root",
        written(lambda X, q: list(map(math.sqrt, (X * X).sum(1) + q @ q - 2 * X @ q))),
    ),
    ("no vote", written(vote=lambda labels: 0 if is_tied(labels) else commonest(labels))),
    ("farthest votes", written(vote=lambda labels: labels[-1])),
    ("fractions", written(lambda X, q: np.linalg.norm(X - q, axis=1).astype(int))),
    ("scaled", lambda X, y, Q, k: written()(minmax_scale(X), y, minmax_scale(Q), k)),
    ("negative features", written(lambda X, q: ((abs(X) - abs(q)) ** 2).sum(axis=1))),
    ("beyond the nearest", written(vote=lambda labels: labels[len(labels) // 2])),
]


@pytest.mark.parametrize(("cause", "knn"), WRONG)
def test_each_mistake_is_named(cause, knn):
    found = check_knn(knn)
    assert (found.passed, [fault.cause for fault in found.mistakes]) == (False, [cause])
    assert CAUSES[cause] in str(found)


@pytest.mark.parametrize("invert", [np.linalg.inv, np.linalg.pinv])
def test_a_covariance_from_two_rows(invert):
    def distance(X, query):
        return [(row - query) @ invert(np.cov(np.c_[row, query])) @ (row - query) for row in X]

    assert check_knn(written(distance), "mahalanobis").mistakes[0].cause == "covariance"


def test_the_case_shown_is_small_and_shows_the_mistake():
    knn = dict(WRONG)["farthest"]
    (fault,) = check_knn(knn).mistakes
    assert len(fault.case.y_train) == 2
    assert knn(*fault.case)[fault.query] == fault.found != written()(*fault.case)[fault.query]


def test_trouble_with_a_type_is_only_a_warning():
    knn = written(lambda X, q: ((X - q) ** 2).sum(axis=1), vote=lambda y: np.bincount(y).argmax())
    found = check_knn(knn)
    assert found.passed
    assert [fault.cause for fault in found.warnings] == ["uint8", "text labels", "other labels"]


def test_every_cause_has_its_words():
    mistakes = dict(mistaken_answers(Definition("cosine"), small_cases("cosine")[0]))
    assert {*TYPES, *mistakes} <= set(CAUSES)


@pytest.mark.parametrize("cv", [5, LeaveOneOut()])
def test_a_sweep_of_ones_own_knn_is_the_usual_table(dataset, cv):
    X, y = dataset("wine").data[::3], np.array(list("bca"))[dataset("wine").target[::3]]
    grid = {"ks": [1, 5], "cv": cv, "scales": ["none", "z-score"], "reduce": ["none", "pca:2"]}
    assert sweep(X, y, classifier=written(), **grid).equals(sweep(X, y, **grid))
    grid |= {"metrics": ["l1", "cosine"], "weights": "distance", "reduce": ["none"]}
    assert sweep(X, y, classifier=KNNClassifier, **grid).equals(sweep(X, y, **grid))


def test_a_sweep_runs_the_users_code_and_labels_it_truly(dataset):
    X, y = dataset("iris").data, dataset("iris").target
    with pytest.warns(UserWarning, match="not those of euclidean"):
        assert sweep(X, y, [1], classifier=dict(WRONG)["farthest"]).accuracy[0] == 0
    with pytest.raises(ValueError, match="no parameter 'metric'"):
        sweep(X, y, [1], ["l1", "l2"], classifier=written())
    with pytest.raises(ValueError, match="returned 9, which is no class"):
        sweep(X, y, [1], classifier=written(vote=lambda _: 9))


def test_skipping_an_equal_row_is_a_warning():
    found = check_knn(written(pick=lambda d, k: np.argsort(np.where(d == 0, np.inf, d))[:k]))
    assert (found.passed, [fault.cause for fault in found.warnings]) == (True, ["distance zero"])


@pytest.mark.parametrize(
    "knn",
    [
        *map(
            OWN.get, ["one_query", "query_first", "TrainPredict", "KInPredict", "RowsInConstructor"]
        ),
        lambda a, b, c, d: written()(a, c, b, d),
        lambda k, X, y, x: OWN["one_query"](X, y, x, k),
        lambda X, x, y, k=3: OWN["query_first"](x, X, y, k),
    ],
)
def test_a_right_knn_passes_in_any_of_the_shapes(knn):
    assert check_knn(knn).passed


def test_the_advice_on_uint8_has_the_line_that_mends_it():
    assert str(check_knn(OWN["query_first"])).endswith("X = X.astype(float); x = x.astype(float)")


@pytest.mark.parametrize(
    ("weight", "cause"),
    [
        (lambda d: 1 / (d + 1e-6), None),
        (np.ones_like, "uniform"),
        (lambda d: 1 / (d**2 + 1e-9), "inverse-square"),
        (lambda d: d + 1e-9, "heavy when far"),
    ],
)
def test_votes_by_distance(weight, cause):
    def knn(X, y, queries, k):
        return KNNClassifier(k, weights=weight, algorithm="numpy").fit(X, y).predict(queries)

    found = check_knn(knn, weights="distance")
    assert [fault.cause for fault in found.mistakes] == ([cause] if cause else [])


@pytest.mark.parametrize(
    ("name", "words", "hint"),
    [
        ("python_2", r"第 18 行 return max\(votes.iteritems.* AttributeError", "要用 items"),
        ("no_import", r"第 22 行 return Counter.* NameError", "X_train = "),
    ],
)
def test_an_exception_and_its_line_come_first(name, words, hint):
    _, first, second, *others = str(check_knn(ERRORS[name])).splitlines()
    assert re.match(f"问题：{words}", first) and hint in second
    assert "写死" not in "".join([second, *others])


def test_a_metric_is_blamed_only_if_another_one_works():
    assert check_knn(ERRORS["course_names"], "cosine").mistakes[0].cause == "exception with metric"
    assert check_knn(lambda X, y, Q, k, metric: 1 / 0).mistakes[0].cause == "exception"


def test_the_advice_for_a_class_names_each_method():
    advice = "在 train 里 X = X.astype(float); 在 predict 里 X = X.astype(float)"
    assert advice in str(check_knn(ERRORS["Worksheet"]))
