"""`evaluate`: one experiment on a table, with our kNN or the user's."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from knn_core import ALIASES, check_choice
from knnlab.checking.diagnosis import UNCHECKED, check_knn
from knnlab.datasets.named import Dataset
from knnlab.evaluation.baselines import METHODS, Hits, baseline_hits, compare, training_limit
from knnlab.evaluation.division import as_table, divided, labelled, rows_in_training
from knnlab.evaluation.folds import Split, single_split
from knnlab.evaluation.grid import Setting
from knnlab.evaluation.inspection import column_importance, decisive_columns
from knnlab.evaluation.own import OnFault, OwnVotes
from knnlab.evaluation.protocol import (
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

MOST_EXAMINED = 2000  # wrong rows whose neighbours are looked at
EXAMINED, SHOWN = 15, 3  # neighbours of each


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
        return self.search.grid.settings()[self.search.best]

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

    def _with_test_rows(self) -> tuple[pd.DataFrame, pd.Series, Sequence[Split]]:
        """Return the training rows followed by any test rows, and the splits that are scored."""
        table, test = self.training, self.test
        if test is None:
            return table.data, table.target, self.search.nesting.outer
        categories = dict.fromkeys(table.features_read_as("category"), "category")
        X, y = pd.concat([table.data, test.data]), pd.concat([table.target, test.target])
        rows, n_train = np.arange(len(X)), len(table.data)
        return X.astype(categories), y, [(rows[:n_train], rows[n_train:])]

    def _predictors(self, rows: Ints) -> Iterator[tuple[Pipeline, Ints, Ints]]:
        """Yield each model that predicted any of `rows`, its training rows, and those rows."""
        X, y = self.training.data, self.training.target
        if self.test is None:
            for model, (train, test) in zip(
                self.selection.fold_models, self.selection.splits, strict=True
            ):
                if len(held_out := test[np.isin(test, rows)]):
                    yield clone(model).fit(X.iloc[train], y.iloc[train]), train, held_out
        elif len(rows):
            yield self.model, np.arange(len(y)), rows

    @cached_property
    def _y_pred(self) -> Ints:
        """The class numbers for the rows that are scored: a row for each setting."""
        if self.test is None:
            return self.search.held_out.y_pred
        X, _, splits = self._with_test_rows()
        labels = np.pad(self.search.labels, (0, len(self.truth)))  # the test rows' are not needed
        ((_, outcome),) = self.search.grid.predict(check_rows(X), labels, splits)
        return outcome["y_pred"]

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Every setting's cross-validated score and, given test rows, its `test_accuracy`."""
        table = pd.DataFrame(self.search.grid.settings()).join(self.search.held_out.scores)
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
        settings = self.search.grid.settings()
        tried = pd.DataFrame(settings)
        for name, value in setting.items():
            check_choice("part of a setting", name, Setting._fields)
            if value not in (values := tried[name].unique().tolist()):
                raise InputError(f"{name} = {value!r} was not tried; choose from {values}")
            tried = tried[tried[name] == value]
        closest = (tried == list(self.best)).sum(axis=1).idxmax()
        predicted = self.search.classes[self._y_pred[closest]]
        result = pd.Series(predicted, self.truth.index, name="predicted")
        result.attrs["setting"] = settings[closest]
        return result

    def diagnosis(self) -> str:
        """Return what `check_knn` says of the user's classifier, under each metric and vote."""
        own = self.search.grid.own
        if own is None:
            raise InputError("no classifier was given, so there is none to check")
        if own.on_fault == "unchecked":
            return UNCHECKED
        each = self.search.grid.definitions()
        return "\n".join(str(check_knn(own.knn, metric, weights=vote)) for metric, _, vote in each)

    @cached_property
    def selection(self) -> Selection:
        """The choice, with its nested estimate on the training rows."""
        return self.search.nested()

    @cached_property
    def scores(self) -> Scores:
        """The headline: the best setting's on the test rows if there are any, or else nested."""
        X = (self.test or self.training).data
        if self.test is None:
            predicted = self.selection.predictions
        elif self.is_own:
            predicted = self.predictions().to_numpy()
        else:
            predicted = self.model.predict(X)
        if len(self.training.classes) > 2 or self.is_own:
            return Scores(self.truth, predicted, self.groups)
        shares = pd.DataFrame(0.0, X.index, self.model.classes_)
        for model, _, rows in self._predictors(np.arange(len(X))):
            columns = shares.columns.get_indexer(model.classes_)
            shares.iloc[rows, columns] = model.predict_proba(X.iloc[rows])
        return Scores(self.truth, predicted, self.groups, shares)

    @cached_property
    def hits(self) -> Hits:
        """Whether kNN, and then each baseline, gets each of those rows right."""
        X, y, splits = self._with_test_rows()
        hits, shape = {"knn": self.scores.hits}, self.table.image_shape
        if shape and X.notna().all(axis=None):
            hits["image"] = image_hits(shape, X, y, splits)
        scale = "none" if shape else "z-score"
        return hits | baseline_hits(X, y, splits, scale, self.protocol.seed, self.balanced)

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
        table, chosen, scores = self.table, self.selection, self.scores
        missing, by_class = table.data.isna().sum(), scores.by_class().rename(index=str)
        different = patterns(table.data, pd.factorize(table.target)[0]).max() + 1
        estimate = scores if self.is_hold_out else chosen
        baselines = compare(self.hits, scores.groups)
        baselines["balanced_accuracy"] = compare(self.hits, weights=scores.class_weights).accuracy
        baselines["p"] = self.comparison.p
        found = {
            "file": table.name,
            "sheet": table.sheet,
            "encoding": table.layout.encoding,
            "rows": len(table.data),
            "label": table.label,
            "label_assumed": table.is_label_assumed,
            "features": table.features,
            "categorical": table.features_read_as("category"),
            "image_shape": table.image_shape,
            "classes": {str(name): count for name, count in table.classes.items()},
            "left_out": table.left_out,
            "trial": table.trial and table.trial._asdict(),
            "decisive": self.decisive,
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
            "settings": self.settings.drop(columns=["correct", "total"]).to_dict("records"),
            "balanced_accuracy": scores.balanced_accuracy,
            **{name: by_class[name].to_dict() for name in ("precision", "recall", "f1")},
            "auc": None if scores.positive is None else scores.roc()[2],
            "importance": self.importance.to_dict(),
            "baselines": baselines.set_index("method").drop("knn").to_dict("index"),
            "baseline_sample": self.baseline_sample,
            "baselines_skipped": self.baselines_skipped,
        }
        if self.test:
            found["test_rows"] = len(scores.truth)
            found["test_accuracy"] = scores.accuracy
            found["test_interval"] = list(scores.interval)
            found["test_rows_in_training"] = rows_in_training(self.training, self.test)
        return found

    def misread(self, count: int = 8) -> pd.DataFrame:
        """Return the wrong rows that the fewest neighbours support, with three neighbours each."""
        X, training = (self.test or self.training).data, self.training.target
        y_true, y_pred = self.truth.to_numpy(), self.scores.predicted
        mistakes, rows = np.flatnonzero(~self.scores.hits)[:MOST_EXAMINED], []
        for model, train, wrong in self._predictors(mistakes):
            queries = model[:-1].transform(X.iloc[wrong])
            _, found = model[-1].kneighbors(queries, min(EXAMINED, len(train)))
            for i, nearest in zip(wrong, train[found], strict=True):
                near = training.iloc[nearest]
                support = np.mean(near.to_numpy() == y_true[i])
                rows.append(
                    (X.index[i], y_true[i], y_pred[i], support, near.index[:SHOWN].tolist())
                )
        table = pd.DataFrame(rows, columns=["row", "truth", "predicted", "support", "neighbours"])
        return table.sort_values(["support", "row"]).head(count)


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
        test = labelled(test, table)

    filled = with_defaults(training, replace(protocol, cv=cv), is_own=classifier is not None)
    search = GridSearch(training.data, training.target, filled, sets, protocol.seed)
    evaluation = Evaluation(table, protocol, training, test, search)
    if classifier is not None:
        on_fault: OnFault = "stop" if check else "unchecked"
        search.grid.own = OwnVotes(classifier, search.classes, search.grid.definitions(), on_fault)
        evaluation.predictions()  # a fault shows here, and not in some later cell
    return evaluation
