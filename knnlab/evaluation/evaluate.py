"""`evaluate`: one experiment on a table, with our kNN or the user's."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from knn_core import ALIASES, check_choice
from knnlab.checking.diagnosis import UNCHECKED, check_knn
from knnlab.datasets.named import Dataset
from knnlab.evaluation.baselines import METHODS, Hits, baseline_hits, compare, training_limit
from knnlab.evaluation.folds import Split, single_split
from knnlab.evaluation.grid import Setting
from knnlab.evaluation.inspection import column_importance, decisive_columns, worst_mistakes
from knnlab.evaluation.own import OnFault
from knnlab.evaluation.protocol import (
    as_table,
    divided,
    image_classifier,
    image_hits,
    sets_of,
    with_defaults,
)
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import GridSearch, Selection
from knnlab.neighbors.frames import check_labels, check_rows
from knnlab.options import Protocol
from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError
from knnlab.tables.copies import patterns
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table


@dataclass(frozen=True)
class Evaluation:
    """An experiment on a table. Each further result is worked out when it is first asked for."""

    table: Table
    protocol: Protocol
    training: Table  # the rows that the choice was made on
    test: NewRows | None  # a test file, or a held-out share
    search: GridSearch = field(repr=False)  # on the training rows

    @property
    def best(self) -> Setting:
        """The setting that cross-validation on the training rows prefers."""
        return self.search.grid.labelled_settings()[self.search.best]

    @property
    def model(self) -> Pipeline:
        """The best setting, fitted on the training rows."""
        return self.search.model

    @property
    def is_own(self) -> bool:
        """Whether the user's own classifier gave the answers."""
        return self.search.grid.own is not None

    @property
    def is_hold_out(self) -> bool:
        """Whether the test rows were taken from the table itself."""
        return self.training is not self.table

    @property
    def balanced(self) -> bool:
        return self.search.grid.balanced

    @property
    def truth(self) -> pd.Series:
        """The classes of the rows that are scored."""
        return (self.test or self.training).target

    @property
    def groups(self) -> Ints | None:
        """For each row that is scored, the number of the set that it was held out with."""
        if self.test is None:
            return self.search.sets.numbers
        if self.test.groups is None:
            return None
        return pd.factorize(self.test.groups, use_na_sentinel=False)[0]

    @cached_property
    def _y_pred(self) -> Ints:
        """The class numbers for the rows that are scored: a row for each setting."""
        if self.test is None:
            return self.search.y_pred
        X, _, split = _with_test_rows(self.training, self.test)
        unknown = np.zeros(len(self.test.data), np.intp)
        labels = np.concatenate([self.search.labels, unknown])
        (outcome,) = self.search.grid.predict(check_rows(X), labels, [split])
        return outcome.y_pred

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Every setting's cross-validated score and, given test rows, its `test_accuracy`."""
        table = pd.DataFrame(self.search.grid.labelled_settings()).join(self.search.scores)
        if self.test:
            true_numbers = pd.Index(self.search.classes).get_indexer(self.truth)
            table["test_accuracy"] = (self._y_pred == true_numbers).mean(axis=1)
        return table

    def predictions(self, **setting: str | int) -> pd.Series:
        """Return one setting's predictions for the rows that are scored, indexed as `truth`.

        Give any of `k`, `metric`, `scale`, `reduce` and `weights`. The rest are as in `best`.
        The result's `attrs["setting"]` is the whole setting.
        """
        if "metric" in setting:
            setting["metric"] = ALIASES.get(str(setting["metric"]), setting["metric"])
        tried = pd.DataFrame(self.search.grid.labelled_settings())
        for name, value in setting.items():
            check_choice("part of a setting", name, Setting._fields)
            if value not in (values := tried[name].unique().tolist()):
                raise InputError(f"{name} = {value!r} was not tried; choose from {values}")
            tried = tried[tried[name] == value]
        closest = (tried == list(self.best)).sum(axis=1).idxmax()
        predicted = self.search.classes[self._y_pred[closest]]
        result = pd.Series(predicted, self.truth.index, name="predicted")
        result.attrs["setting"] = self.search.grid.labelled_settings()[closest]
        return result

    def diagnosis(self) -> str:
        """Return what `check_knn` says of the user's classifier, under each metric and vote."""
        grid = self.search.grid
        if grid.own is None:
            raise InputError("no classifier was given, so there is none to check")
        if grid.own.on_fault == "unchecked":
            return UNCHECKED
        each = itertools.product(grid.metrics, grid.votes)
        return "\n".join(str(check_knn(grid.own.knn, m, weights=vote)) for m, vote in each)

    @cached_property
    def selection(self) -> Selection:
        """The choice, with its nested estimate on the training rows."""
        return self.search.selection()

    @cached_property
    def scores(self) -> Scores:
        """The headline: the best setting's on the test rows if there are any, or else nested."""
        has_shares = len(self.training.classes) == 2 and not self.is_own
        if self.test is None:
            shares = _held_out_shares(self.training, self.selection) if has_shares else None
            return Scores(self.truth, self.selection.predictions, self.groups, shares)
        if self.is_own:
            return Scores(self.truth, self.predictions().to_numpy(), self.groups)
        rows, shares = self.test.data, None
        if has_shares:
            shares = pd.DataFrame(self.model.predict_proba(rows), rows.index, self.model.classes_)
        return Scores(self.truth, self.model.predict(rows), self.groups, shares)

    @cached_property
    def hits(self) -> Hits:
        """Whether kNN, and then each baseline, gets each of those rows right."""
        table, test = self.training, self.test
        splits: Sequence[Split] = self.search.nesting.outer
        X, y, image = table.data, table.target, None
        if test is None:
            image = image_hits(table, splits)
        else:
            if model := image_classifier(table):
                y_pred = model.fit(X.to_numpy(), y).predict(test.data.to_numpy())
                image = y_pred == np.asarray(test.target)
            X, y, split = _with_test_rows(table, test)
            splits = [split]
        scale = "none" if table.image_shape else "z-score"
        baselines = baseline_hits(X, y, splits, scale, self.protocol.seed, self.balanced)
        return {"knn": self.scores.hits} | ({} if image is None else {"image": image}) | baselines

    @property
    def comparison(self) -> pd.DataFrame:
        """Each method's score, interval and paired test against kNN, by the score chosen on."""
        weights = self.scores.class_weights if self.balanced else None
        return compare(self.hits, self.groups, weights)

    @property
    def baseline_sample(self) -> int | None:
        """The number of rows that the SVM and the forest trained on, if not all."""
        limit = training_limit(self.training.data, len(self.training.classes))
        rows = len(self.training.data) if self.test else len(self.search.nesting.outer[0][0])
        return limit if rows > limit else None

    @property
    def baselines_skipped(self) -> list[str]:
        return [method for method in METHODS if method not in self.hits]

    @cached_property
    def importance(self) -> pd.Series:
        """How much each column matters; empty for images, the widest tables and a user's kNN."""
        table = self.training
        if table.image_shape or len(table.features) == 1 or self.is_own:
            return pd.Series(dtype=float)
        return column_importance(table.data, table.target, self.selection, self.protocol.seed)

    @cached_property
    def decisive(self) -> dict[str, float]:
        """The columns that give the label alone, each with the share of rows that it gets right."""
        table, is_original = self.training, ~self.search.sets.is_copy
        if table.image_shape:
            return {}
        return decisive_columns(table.data[is_original], table.target[is_original])

    def findings(self) -> dict:
        """Return everything as plain data: what `knnlab evaluate --json` prints."""
        return findings(self)

    def misread(self, count: int = 8) -> pd.DataFrame:
        """Return the wrong rows that the fewest neighbours support, with three neighbours each."""
        return worst_mistakes(self.training, self.test, self.selection, self.scores, count)


def _labelled(rows: NewRows, table: Table) -> NewRows:
    """Return those of some new rows whose class is given."""
    if rows.target is None:
        raise InputError(
            f"{rows.name} has no column {table.label!r} with the same classes to score by"
        )
    given = rows.target.notna()
    groups = None if rows.groups is None else rows.groups[given]
    target = rows.target[given]
    if table.target.dtype != object:
        target = target.infer_objects()
    return replace(rows, data=rows.data[given], target=target, groups=groups)


def _held_out_shares(table: Table, chosen: Selection) -> pd.DataFrame:
    shares = pd.DataFrame(0.0, table.data.index, chosen.model.classes_)
    all_rows = np.arange(len(table.data))
    for fitted, _, test in chosen.refitted_folds(table.data, table.target, all_rows):
        places = shares.columns.get_indexer(fitted.classes_)
        shares.iloc[test, places] = fitted.predict_proba(table.data.iloc[test])
    return shares


def _with_test_rows(table: Table, test: NewRows) -> tuple[pd.DataFrame, pd.Series, Split]:
    categories = dict.fromkeys(table.features_read_as("category"), "category")
    X, y = pd.concat([table.data, test.data]), pd.concat([table.target, test.target])
    return X.astype(categories), y, (np.arange(len(table.data)), np.arange(len(table.data), len(X)))


def evaluate(
    table: Table | Dataset,
    protocol: Protocol | None = None,
    test: NewRows | None = None,
    *,
    classifier: Callable[..., Any] | None = None,
    check: bool = True,
) -> Evaluation:
    """Run the experiment that a protocol prescribes, with our kNN or with your own.

    Groups and copies of a row are held out together, and test rows have no say in the choice.

    Parameters
    ----------
    table : Table or Dataset
        From `read_table` or `load_dataset`. A data set's official split is used, if it has one
        and neither `cv` nor `test` is given.
    protocol : Protocol, optional
        What to try, and how to score it.
    test : NewRows, optional
        From `read_new`. These rows are scored.
    classifier : function or class, optional
        Your own kNN, in a shape that `check_knn` takes. Every kNN result then comes from it. What
        the protocol does not name is plain: Euclidean, unscaled, and with equal votes.
    check : bool, default=True
        Whether to stop, with a diagnosis, where the classifier answers otherwise than the
        definition. With False it may be a variant, and its results get the metric "own".

    Returns
    -------
    Evaluation
        `settings` has each setting's accuracy, `best` the chosen one, `predictions(k=3)` the
        held-out predictions of any, and `truth` their right classes. `scores` is the estimate to
        quote, and `comparison` adds the baselines. `findings()` gives all that as plain data.

    Examples
    --------
    >>> from knnlab import load_dataset
    >>> result = evaluate(load_dataset("iris"), Protocol([1, 15], "euclidean", "none", cv="loo"))
    >>> int((result.predictions(k=1) == result.truth).sum()), result.best.k
    (144, 15)
    """
    protocol = protocol or Protocol()
    official = table.get("n_train") if isinstance(table, Dataset) else None
    table = as_table(table) if isinstance(table, Dataset) else table
    training, cv, sets = table, protocol.cv, sets_of(table, protocol)
    split = single_split(
        cv, check_labels(table.target, len(table.target))[1], sets.numbers, protocol.seed
    )
    if official and cv is None and test is None:
        split = np.arange(official), np.arange(official, len(table.target))
    if split and test:
        raise InputError("give either a test file or a share to hold out, not both")
    if split:
        training, test = divided(table, split, sets)
        cv, sets = None, sets.among(split[0])
    elif test:
        test = _labelled(test, table)

    filled = with_defaults(training, replace(protocol, cv=cv), is_own=classifier is not None)
    search = GridSearch(training.data, training.target, filled, sets, protocol.seed)
    evaluation = Evaluation(table, protocol, training, test, search)
    if classifier is not None:
        on_fault: OnFault = "stop" if check else "unchecked"
        search.grid = search.grid.with_classifier(classifier, search.classes, on_fault)
        evaluation.predictions()  # a fault shows here, and not in some later cell
    return evaluation


def rows_in_training(table: Table, test: NewRows) -> int:
    """Count the test rows that equal a training row, or belong to one of its groups."""
    training_hashes, test_hashes = (
        pd.util.hash_pandas_object(t.data, index=False) for t in (table, test)
    )
    seen = test_hashes.isin(training_hashes)
    if table.groups is not None and test.groups is not None:
        seen |= test.groups.isin(table.groups)
    return int(seen.sum())


def findings(evaluation: Evaluation) -> dict:
    """Return what was read, what was chosen, and every score."""
    table, chosen, scores = evaluation.table, evaluation.selection, evaluation.scores
    missing, by_class = table.data.isna().sum(), scores.by_class().rename(index=str)
    different = patterns(table.data, pd.factorize(table.target)[0]).max() + 1
    estimate = scores if evaluation.is_hold_out else chosen
    baselines = compare(evaluation.hits, scores.groups).set_index("method")
    baselines["balanced_accuracy"] = [
        np.average(right, weights=scores.class_weights) for right in evaluation.hits.values()
    ]
    baselines["p"] = evaluation.comparison.p.to_numpy()
    found = {
        "file": table.name,
        "sheet": table.sheet,
        "encoding": table.layout.origin.encoding,
        "rows": len(table.data),
        "label": table.label,
        "label_assumed": table.is_label_assumed,
        "features": table.features,
        "categorical": table.features_read_as("category"),
        "image_shape": table.image_shape,
        "classes": {str(name): count for name, count in table.classes.items()},
        "left_out": table.left_out,
        "trial": table.trial and table.trial._asdict(),
        "decisive": evaluation.decisive,
        "group": None if table.groups is None else table.groups.name,
        "missing": missing[missing > 0].to_dict(),
        "unlabelled_rows": table.unlabelled,
        "skipped_rows": table.skipped,
        "duplicates": len(table.data) - int(different),
        "copies": chosen.copies,
        "folds": len(chosen.splits),
        **{name: getattr(chosen, name) for name in ("k", "metric", "scale", "reduce", "weights")},
        "scoring": chosen.scoring,
        "accuracy": estimate.accuracy,
        "interval": list(estimate.interval),
        "best_cell_accuracy": chosen.best_cell_accuracy,
        "settings": evaluation.settings.drop(columns=["correct", "total"]).to_dict("records"),
        "balanced_accuracy": scores.balanced_accuracy,
        **{name: by_class[name].to_dict() for name in ("precision", "recall", "f1")},
        "auc": None if scores.positive is None else scores.roc()[2],
        "importance": evaluation.importance.to_dict(),
        "baselines": baselines.drop("knn").to_dict("index"),
        "baseline_sample": evaluation.baseline_sample,
        "baselines_skipped": evaluation.baselines_skipped,
    }
    if evaluation.test:
        found["test_rows"] = len(scores.truth)
        found["test_accuracy"] = scores.accuracy
        found["test_interval"] = list(scores.interval)
        found["test_rows_in_training"] = rows_in_training(evaluation.training, evaluation.test)
    return found
