"""Pairs of arrays, validation rows, and splits that the user made."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

from knnlab import Protocol, evaluate, read_new, read_table
from knnlab.present import narrate, plots
from tests import DATA

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=120)
X = RNG.normal(size=(120, 4)) + Y[:, None]
FRAME = pd.DataFrame(X, range(500, 620), list("abcd"))
PLAIN = Protocol([1, 5, 15], "euclidean", "none")
TRAIN, VALIDATION, TEST = (X[:60], Y[:60]), (X[60:90], Y[60:90]), (X[90:], Y[90:])


def knn(X, y, queries, k):
    return KNeighborsClassifier(k).fit(X, y).predict(queries)


def accuracies(train, rows, **options):
    return [KNeighborsClassifier(k, **options).fit(*train).score(*rows) for k in PLAIN.ks]


@pytest.mark.parametrize(
    "pair",
    [
        (X.tolist(), Y.tolist()),
        [X, Y],
        (X, Y[:, None].astype(float)),
        (X, Y.astype(bool)),
        (X, np.array([b"no", b"yes"])[Y]),
        (X.reshape(-1, 2, 2), Y),
        (X.reshape(-1, 1, 2, 2), Y),
        (sparse.csr_array(X), Y),
        (FRAME, pd.Series(Y, FRAME.index).map({0: "no", 1: "yes"}).astype("category")),
        (pd.DataFrame(X, [7] * 120), pd.DataFrame(Y)),
    ],
)
def test_any_pair_gives_the_same_numbers(pair):
    result = evaluate(pair, PLAIN, classifier=knn)
    pd.testing.assert_frame_equal(result.settings, evaluate((X, Y), PLAIN).settings)
    assert result.folds.index.equals(result.truth.index) and set(result.folds) == set(range(5))
    assert "120" in narrate.what_was_read(result)


def test_no_column_of_a_pair_is_left_out():
    frame = FRAME.assign(id=range(120), blank=0, y=RNG.choice(["u", "v", None], 120))
    result = evaluate((frame[:90], Y[:90]), PLAIN, (frame[90:].iloc[:, ::-1], Y[90:]))
    found = json.loads(json.dumps(result.findings()))
    assert (found["features"], found["left_out"]) == (list(frame), {})
    assert result.truth.index.equals(frame.index[90:])
    assert result.model.score(frame[90:], Y[90:]) == found["test_accuracy"]
    assert evaluate((X.reshape(-1, 2, 2), Y), PLAIN).table.image_shape == (2, 2)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y), {}, r"evaluate\(\(X, y\), protocol\)"),
        ((FRAME, pd.Series(Y)), {}, r"evaluate\(\(X, y\), protocol\)"),
        ((TRAIN, TEST), {}, "is a Protocol"),
        (((X, Y[1:]),), {}, "120 rows, but y has shape"),
        (((X, X[:, 0]),), {}, "continuous"),
        ((TRAIN, PLAIN, X), {}, r"test=\(X, y\)"),
        ((TRAIN, PLAIN, (X[:, :3], Y)), {}, "3 columns, but the training rows have 4"),
        ((TRAIN, PLAIN, (X, Y.astype(str))), {}, "test has the classes '1', '0'"),
        (((FRAME, Y), PLAIN, (FRAME.rename(columns={"a": "e"}), Y)), {}, "have 'a', 'e'"),
        ((TRAIN, PLAIN), {"validation": 20}, "a share between 0 and 1"),
        ((TRAIN, Protocol(cv=0.5)), {"validation": 0.5}, "between 0 and 0.5"),
    ],
)
def test_bad_rows_get_a_clear_error(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*arguments, **options)


@pytest.mark.parametrize("test", [TEST, None])
def test_validation_rows_choose_with_one_call_a_setting(test):
    sizes = []

    def counted(X, y, queries, k):
        sizes.append(X.shape)
        return knn(X, y, queries, k)

    result = evaluate(TRAIN, PLAIN, test, validation=VALIDATION, classifier=counted)
    expected = accuracies(TRAIN, VALIDATION)
    assert result.settings.accuracy.tolist() == expected
    assert result.best.k == PLAIN.ks[np.argmax(expected)]
    assert result.scores.accuracy == accuracies(TRAIN, test or VALIDATION)[np.argmax(expected)]
    assert result.findings()["validation_rows"] == 30
    assert [size for size in sizes if size[1] == 4] == [(60, 4)] * 3
    assert len(result.model[-1].X_train_) == 60
    assert len(plots.curves(result.settings, "").axes[0].lines) == (2 if test else 1)


def test_a_learned_distance_is_chosen_by_the_validation_accuracy_too():
    unseen = VALIDATION[0], np.r_[9, VALIDATION[1][1:]]
    result = evaluate(TRAIN, validation=unseen)
    assert result.scores.accuracy == result.settings.accuracy.max() == result.findings()["accuracy"]
    assert len(result.misread()) and "验证集" in narrate.procedure(result)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([None, 0.1, 0.2, 5, "loo", KFold(3)]))
def test_a_share_keeps_copies_together_and_loses_no_row(seed, cv):
    doubled = np.r_[X[:50], X[:50]], np.r_[Y[:50], Y[:50]]
    result = evaluate(doubled, Protocol([1], cv=cv, seed=seed), validation=0.2)
    parts = [rows.data.index for rows in (result.training, result.validation, result.test) if rows]
    assert sorted(np.concatenate(parts)) == list(range(100)) and len(parts[1]) == 20
    assert sum(len(set(rows % 50)) for rows in parts) == 50
    assert "相同或同组" not in narrate.what_was_read(result)


def test_a_split_that_the_user_made_is_kept_and_its_overlap_is_counted():
    overlapping = X[50:90].astype(np.float32), Y[50:90]
    rounded = X[:60].astype(np.float32).astype(float), Y[:60]
    result = evaluate(rounded, PLAIN, overlapping, validation=(rounded[0][:7], Y[:7]))
    found, said = result.findings(), narrate.what_was_read(result)
    assert (found["test_rows_in_training"], found["validation_rows_in_training"]) == (10, 7)
    assert "其中 10 个" in said and "其中 7 个" in said


@pytest.mark.parametrize(
    ("cv", "rows", "words"),
    [([(range(70), range(70, 100))], 30, "其中 30 个"), (KFold(2), 100, "把 100 行")],
)
def test_a_splitter_that_parts_copies_is_kept_with_a_warning(cv, rows, words):
    doubled = np.r_[X[:50], X[:50]], np.r_[Y[:50], Y[:50]]
    with pytest.warns(UserWarning, match=f"tests {rows} rows whose group or copy"):
        result = evaluate(doubled, Protocol([1], cv=cv))
    assert result.predictions().equals(result.truth) and words in narrate.what_was_read(result)


def test_files_and_pairs_go_together():
    table = read_table(DATA / "flowers.csv", class_names=["a", "b", "c"])
    rows, frame = read_new(DATA / "flowers.csv", table), pd.read_csv(DATA / "flowers.csv")
    pair = frame.iloc[:, :4], frame.iloc[:, 4]
    result = evaluate(table, PLAIN, pair, validation=rows)
    assert result.settings.accuracy.equals(result.settings.test_accuracy)


def test_minkowskis_power():
    def with_p(X, y, queries, k, p):
        return KNeighborsClassifier(k, p=p).fit(X, y).predict(queries)

    for classifier in (None, with_p):
        protocol = Protocol(PLAIN.ks, scales="none", p=3)
        result = evaluate(TRAIN, protocol, validation=TEST, classifier=classifier)
        assert result.settings.accuracy.tolist() == accuracies(TRAIN, TEST, p=3)
    assert "p = 3" in result.diagnosis()
    with pytest.raises(ValueError, match="needs metrics"):
        Protocol(metrics="l1", p=3)
