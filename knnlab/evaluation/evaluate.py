"""`evaluate`: the model chosen for a table, scored beside the baselines."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from knnlab.evaluation.baselines import METHODS, Hits, baseline_hits, compare, training_limit
from knnlab.evaluation.findings import findings
from knnlab.evaluation.folds import Split
from knnlab.evaluation.importance import column_importance, decisive_columns
from knnlab.evaluation.mistakes import worst_mistakes
from knnlab.evaluation.protocol import choose, hold_out, image_classifier, image_hits
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import Selection
from knnlab.neighbors.frames import as_rows
from knnlab.options import Protocol
from knnlab.system.errors import InputError
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table


@dataclass(frozen=True)
class Evaluation:
    """A table, the model chosen for it, its scores, and the baselines on the same rows."""

    table: Table
    protocol: Protocol
    training: Table  # the rows that the choice was made on
    test: NewRows | None  # a test file, or a held-out share
    selection: Selection
    scores: Scores  # the headline: on the test rows if there are any, or else nested
    hits: Hits  # on the same rows; kNN's first

    @property
    def balanced(self) -> bool:
        return self.selection.balanced

    @property
    def comparison(self) -> pd.DataFrame:
        """Each method's score, interval and paired test against kNN, by the score chosen on."""
        weights = self.scores.class_weights if self.balanced else None
        return compare(self.hits, self.scores.groups, weights)

    @property
    def baseline_sample(self) -> int | None:
        """The number of rows that the SVM and the forest trained on, if not all."""
        limit = training_limit(self.training.data, len(self.training.classes))
        rows = len(self.training.data) if self.test else len(self.selection.splits[0][0])
        return limit if rows > limit else None

    @property
    def baselines_skipped(self) -> list[str]:
        return [method for method in METHODS if method not in self.hits]

    @cached_property
    def importance(self) -> pd.Series:
        """How much each column matters to the model; empty for images and the widest tables."""
        table = self.training
        if table.image_shape or len(table.features) == 1:
            return pd.Series(dtype=float)
        return column_importance(table.data, table.target, self.selection, self.protocol.seed)

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Every setting's cross-validated score and, given test rows, its `test_accuracy`."""
        table, grid = self.selection.table, self.selection.grid
        if grid is None:
            return table
        named = pd.DataFrame(grid.settings())
        table = named.join(table.drop(columns=named.columns, errors="ignore"))
        if self.test is None:
            return table
        X, y, split = _with_test_rows(self.training, self.test)
        rows, _, labels = as_rows(X, y)
        (outcome,) = grid.predict(rows, labels, [split])
        return table.assign(test_accuracy=(outcome.y_pred == labels[split[1]]).mean(axis=1))

    @cached_property
    def decisive(self) -> dict[str, float]:
        """The columns that give the label alone, each with the share of rows that it gets right."""
        table = self.training
        return {} if table.image_shape else decisive_columns(table.data, table.target)

    def findings(self) -> dict:
        """Return everything as plain data: what `knnlab evaluate --json` prints."""
        return findings(self)

    def misread(self, count: int = 8) -> pd.DataFrame:
        """Return the wrong rows that the fewest neighbours support, with three neighbours each."""
        return worst_mistakes(self.training, self.test, self.selection, self.scores, count)


def labelled(rows: NewRows) -> NewRows | None:
    """Return those of some new rows whose class is given."""
    if rows.target is None:
        return None
    given = rows.target.notna()
    groups = None if rows.groups is None else rows.groups[given]
    return replace(rows, data=rows.data[given], target=rows.target[given], groups=groups)


def _nested_scores(table: Table, chosen: Selection) -> Scores:
    shares = None
    if len(table.classes) == 2:
        shares = pd.DataFrame(0.0, table.data.index, chosen.model.classes_)
        all_rows = np.arange(len(table.data))
        for fitted, _, test in chosen.refitted_folds(table.data, table.target, all_rows):
            places = shares.columns.get_indexer(fitted.classes_)
            shares.iloc[test, places] = fitted.predict_proba(table.data.iloc[test])
    return Scores(table.target, chosen.predictions, chosen.groups, shares)


def _test_scores(test: NewRows, model: Pipeline) -> Scores:
    shares = None
    if len(model.classes_) == 2:
        shares = pd.DataFrame(model.predict_proba(test.data), test.data.index, model.classes_)
    groups = None if test.groups is None else pd.factorize(test.groups, use_na_sentinel=False)[0]
    return Scores(test.target, model.predict(test.data), groups, shares)


def _with_test_rows(table: Table, test: NewRows) -> tuple[pd.DataFrame, pd.Series, Split]:
    categories = dict.fromkeys(table.features_read_as("category"), "category")
    X, y = pd.concat([table.data, test.data]), pd.concat([table.target, test.target])
    return X.astype(categories), y, (np.arange(len(table.data)), np.arange(len(table.data), len(X)))


def _rivals(table: Table, test: NewRows | None, chosen: Selection, seed: int) -> Hits:
    """Run the image classifier, if it applies, and the baselines, on the rows that are scored."""
    X, y, splits = table.data, table.target, chosen.splits
    image = None if test else image_hits(table, chosen)
    if test:
        if model := image_classifier(table):
            y_pred = model.fit(X.to_numpy(), y).predict(test.data.to_numpy())
            image = y_pred == np.asarray(test.target)
        X, y, split = _with_test_rows(table, test)
        splits = [split]
    scale = "none" if table.image_shape else "z-score"
    others = baseline_hits(X, y, splits, scale, seed, chosen.balanced)
    return others if image is None else {"image": image, **others}


def evaluate(
    table: Table, protocol: Protocol | None = None, test: NewRows | None = None
) -> Evaluation:
    """Choose a model on the table alone, and score it beside the baselines.

    Parameters
    ----------
    table : Table
        From `read_table`.
    protocol : Protocol, optional
        What to try, and how to score it.
    test : NewRows, optional
        From `read_new`. These rows are scored, and have no say in the choice.

    Returns
    -------
    Evaluation
        It has the `selection`, its `scores`, and the `comparison` with the baselines. `findings()`
        gives all that as plain data.

    Examples
    --------
    >>> evaluation = evaluate(read_table("flowers.csv"), Protocol(ks=[3], cv=10))  # doctest: +SKIP
    >>> evaluation.findings()["accuracy"]  # doctest: +SKIP
    """
    protocol, training = protocol or Protocol(), table
    if test and protocol.held_share:
        raise InputError("give either a test file or a share to hold out, not both")
    if test:
        name, test = test.name, labelled(test)
        if test is None:
            raise InputError(
                f"{name} has no column {table.label!r} with the same classes to score by"
            )
    elif protocol.held_share:
        copies = protocol.copies is not False
        training, test = hold_out(table, protocol.held_share, protocol.seed, copies)
    chosen = choose(training, protocol)
    scores = _test_scores(test, chosen.model) if test else _nested_scores(training, chosen)
    hits = {"knn": scores.hits, **_rivals(training, test, chosen, protocol.seed)}
    return Evaluation(table, protocol, training, test, chosen, scores, hits)
