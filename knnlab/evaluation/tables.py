"""The findings on a table, shared by the terminal, the JSON and the report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from knnlab.evaluation.baselines import METHODS, Hits, baseline_hits, compare, training_limit
from knnlab.evaluation.importance import column_importance
from knnlab.evaluation.protocol import choose, hold_out, image_classifier, image_hits
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import Selection
from knnlab.options import Protocol
from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError
from knnlab.tables.copies import patterns
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table

MOST_EXAMINED = 2000  # misread rows whose neighbours are looked at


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

    def findings(self) -> dict:
        """Return everything as plain data."""
        table, chosen, scores = self.table, self.selection, self.scores
        missing, by_class = table.data.isna().sum(), scores.by_class()
        different = patterns(table.data, pd.factorize(table.target)[0]).max() + 1
        estimate = scores if self.protocol.held_share else chosen
        baselines = compare(self.hits, scores.groups).set_index("method")
        baselines["balanced_accuracy"] = [
            np.average(right, weights=scores.class_weights) for right in self.hits.values()
        ]
        baselines["p"] = self.comparison.p.to_numpy()
        found = {
            "file": table.name,
            "sheet": table.sheet,
            "encoding": table.layout.encoding,
            "rows": len(table.data),
            "label": table.label,
            "features": table.features,
            "categorical": table.features_read_as("category"),
            "image_shape": table.image_shape,
            "classes": table.classes,
            "left_out": table.left_out,
            "group": None if table.groups is None else table.groups.name,
            "missing": missing[missing > 0].to_dict(),
            "unlabelled_rows": table.unlabelled,
            "skipped_rows": table.skipped,
            "duplicates": len(table.data) - int(different),
            "copies": chosen.copies,
            "folds": len(chosen.splits),
            **{
                name: getattr(chosen, name)
                for name in ("k", "metric", "scale", "reduce", "weights")
            },
            "scoring": chosen.scoring,
            "accuracy": estimate.accuracy,
            "interval": list(estimate.interval),
            "best_cell_accuracy": chosen.best_cell_accuracy,
            "balanced_accuracy": scores.balanced_accuracy,
            **{name: by_class[name].to_dict() for name in ("precision", "recall", "f1")},
            "auc": None if scores.positive is None else scores.roc()[2],
            "importance": self.importance.to_dict(),
            "baselines": baselines.drop("knn").to_dict("index"),
            "baseline_sample": self.baseline_sample,
            "baselines_skipped": self.baselines_skipped,
        }
        if self.test:
            found["test_rows"] = len(scores.truth)
            found["test_accuracy"] = scores.accuracy
            found["test_interval"] = list(scores.interval)
            found["test_rows_in_training"] = rows_in_training(self.training, self.test)
        return found

    def _wrong_by_model(self) -> Iterator[tuple[Pipeline, Ints, Ints]]:
        """Yield each model that erred, its training rows, and the scored rows that it misread."""
        table, wrong = self.training, np.flatnonzero(~self.scores.hits)[:MOST_EXAMINED]
        if self.test:
            yield self.selection.model, np.arange(len(table.data)), wrong
            return
        for model, (train, test) in zip(
            self.selection.fold_models, self.selection.splits, strict=True
        ):
            if len(some := np.intersect1d(test, wrong)):
                yield (
                    clone(model).fit(table.data.iloc[train], table.target.iloc[train]),
                    train,
                    some,
                )

    def misread(self, count: int = 8) -> pd.DataFrame:
        """Return the misread rows that the fewest neighbours support, with three neighbours."""
        known, asked = self.training, (self.test or self.training).data
        truth = self.scores.truth.to_numpy()
        rows: list[tuple[object, ...]] = []
        for model, train, wrong in self._wrong_by_model() if not self.scores.hits.all() else []:
            queries = model[:-1].transform(asked.iloc[wrong])
            near = train[model[-1].kneighbors(queries, min(15, len(train)))[1]]
            support = (known.target.to_numpy()[near] == truth[wrong, None]).mean(axis=1)
            rows += zip(
                asked.index[wrong],
                truth[wrong],
                self.scores.predicted[wrong],
                support,
                known.data.index.to_numpy()[near[:, :3]].tolist(),
                strict=True,
            )
        found = pd.DataFrame(rows, columns=["row", "truth", "predicted", "support", "neighbours"])
        return found.sort_values(["support", "row"]).head(count)


def labelled(rows: NewRows) -> NewRows | None:
    """Return those of some new rows whose class is given."""
    if rows.target is None:
        return None
    given = rows.target.notna()
    groups = None if rows.groups is None else rows.groups[given]
    return replace(rows, data=rows.data[given], target=rows.target[given], groups=groups)


def rows_in_training(table: Table, test: NewRows) -> int:
    """Count the test rows that equal a training row, or belong to one of its groups."""
    known, asked = (pd.util.hash_pandas_object(t.data, index=False) for t in (table, test))
    seen = asked.isin(known)
    if table.groups is not None and test.groups is not None:
        seen |= test.groups.isin(table.groups)
    return int(seen.sum())


def _nested_scores(table: Table, chosen: Selection) -> Scores:
    shares = None
    if len(table.classes) == 2:
        shares = pd.DataFrame(0.0, table.data.index, chosen.model.classes_)
        for model, (train, test) in zip(chosen.fold_models, chosen.splits, strict=True):
            fitted = clone(model).fit(table.data.iloc[train], table.target.iloc[train])
            places = shares.columns.get_indexer(fitted.classes_)
            shares.iloc[test, places] = fitted.predict_proba(table.data.iloc[test])
    return Scores(table.target, chosen.predictions, chosen.groups, shares)


def _test_scores(test: NewRows, model: Pipeline) -> Scores:
    shares = None
    if len(model.classes_) == 2:
        shares = pd.DataFrame(model.predict_proba(test.data), test.data.index, model.classes_)
    groups = None if test.groups is None else pd.factorize(test.groups, use_na_sentinel=False)[0]
    return Scores(test.target, model.predict(test.data), groups, shares)


def _rivals(table: Table, test: NewRows | None, chosen: Selection, seed: int) -> Hits:
    """Run the image classifier, if it applies, and the baselines, on the rows that are scored."""
    X, y, splits = table.data, table.target, chosen.splits
    image = None if test else image_hits(table, chosen)
    if test:
        if model := image_classifier(table):
            image = model.fit(X.to_numpy(), y).predict(test.data.to_numpy()) == np.asarray(
                test.target
            )
        categories = dict.fromkeys(table.features_read_as("category"), "category")
        X, y = pd.concat([X, test.data]).astype(categories), pd.concat([y, test.target])
        splits = [(np.arange(len(table.data)), np.arange(len(table.data), len(X)))]
    scale = "none" if table.image_shape else "z-score"
    others = baseline_hits(X, y, splits, scale, seed, chosen.balanced)
    return others if image is None else {"image": image, **others}


def evaluate(
    table: Table, protocol: Protocol | None = None, test: NewRows | None = None
) -> Evaluation:
    """Choose a model on the table alone, and score it beside the baselines."""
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
        training, test = hold_out(table, protocol.held_share, protocol.seed)
    chosen = choose(training, protocol)
    scores = _test_scores(test, chosen.model) if test else _nested_scores(training, chosen)
    hits = {"knn": scores.hits, **_rivals(training, test, chosen, protocol.seed)}
    return Evaluation(table, protocol, training, test, chosen, scores, hits)
