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
from knnlab.checking.diagnosis import UNCHECKED
from knnlab.datasets.named import Dataset
from knnlab.evaluation.baselines import METHODS, Hits, baseline_hits, compare, training_limit
from knnlab.evaluation.division import Division, OtherRows, as_table, divide, rows_in_training
from knnlab.evaluation.folds import Split
from knnlab.evaluation.grid import Setting
from knnlab.evaluation.inspection import column_importance, decisive_columns
from knnlab.evaluation.own import OnFault, OwnVotes
from knnlab.evaluation.protocol import (
    image_hits,
    with_defaults,
)
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import GridSearch, Selection
from knnlab.options import Protocol
from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError
from knnlab.tables.copies import patterns
from knnlab.tables.newrows import NewRows
from knnlab.tables.pairs import Pair
from knnlab.tables.table import Table

MOST_EXAMINED = 2000  # wrong rows whose neighbours are looked at
EXAMINED, SHOWN = 15, 3  # neighbours of each


@dataclass(frozen=True)
class Evaluation:
    """An experiment on a table. Each further result is worked out when it is first asked for."""

    table: Table
    protocol: Protocol
    division: Division = field(repr=False)
    search: GridSearch = field(repr=False)  # on the training rows

    @property
    def training(self) -> Table:
        """The rows that the settings are fitted on."""
        return self.division.training

    @property
    def validation(self) -> NewRows | None:
        """The rows that the choice was made on, unless cross-validation made it."""
        return self.division.validation

    @property
    def test(self) -> NewRows | None:
        """The test rows that were given, or held out."""
        return self.division.test

    @property
    def outside(self) -> NewRows | None:
        """The rows that are scored, unless those are the folds of the training rows."""
        return self.test or self.validation

    @property
    def best(self) -> Setting:
        """The setting that does best on the validation rows, or else in cross-validation."""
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
        return self.division.is_hold_out

    @property
    def balanced(self) -> bool:
        return self.search.grid.balanced

    @property
    def truth(self) -> pd.Series:
        """The classes of the rows that are scored."""
        return (self.outside or self.training).target

    @property
    def groups(self) -> Ints | None:
        """For each row that is scored, the number of the set that it was held out with."""
        if self.outside is None:
            return self.search.sets.numbers
        return None if self.outside.groups is None else self.outside.group_numbers

    @property
    def folds(self) -> pd.Series:
        """Each scored row's fold, from 0, indexed as `truth`. A single split has only fold 0."""
        fold = 0 if self.outside else self.search.nesting.outer.fold
        return pd.Series(fold, self.truth.index, name="fold")

    def rows_seen(self, rows: NewRows) -> int:
        """Count the test or validation rows that equal a training row, or share its group."""
        is_from_the_table = rows is self.test and self.is_hold_out
        return rows_in_training(self.training if is_from_the_table else self.table, rows)

    def _with_outside_rows(self) -> tuple[pd.DataFrame, Ints, Sequence[Split]]:
        """Return the training rows and any others, their class numbers, and the splits."""
        if self.outside is None:
            return self.training.data, self.search.labels, self.search.nesting.outer
        X, labels, split = self.search.followed_by(self.outside)
        return X, labels, [split]

    def _predictors(self, rows: Ints) -> Iterator[tuple[Pipeline, Ints, Ints]]:
        """Yield each model that predicted any of `rows`, its training rows, and those rows."""
        X, y = self.training.data, self.training.target
        if self.outside is None:
            for model, (train, test) in zip(
                self.selection.fold_models, self.selection.splits, strict=True
            ):
                if len(held_out := test[np.isin(test, rows)]):
                    yield clone(model).fit(X.iloc[train], y.iloc[train]), train, held_out
        elif len(rows):
            yield self.model, np.arange(len(y)), rows

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Each setting's score on the rows that chose and, with test rows, its `test_accuracy`."""
        table = pd.DataFrame(self.search.grid.settings()).join(self.search.held_out.scores)
        if self.test:
            hits = self.search.y_pred == self.search.numbers_of(self.truth)
            table["test_accuracy"] = hits.mean(axis=1)
        return table

    def _number_of(self, setting: dict[str, str | int]) -> int:
        """Return the number of the setting that has these parts, and is else most like `best`."""
        if "metric" in setting:
            setting["metric"] = ALIASES.get(str(setting["metric"]), setting["metric"])
        tried = pd.DataFrame(self.search.grid.settings())
        for name, value in setting.items():
            check_choice("part of a setting", name, Setting._fields)
            if value not in (values := tried[name].unique().tolist()):
                raise InputError(f"{name} = {value!r} was not tried; choose from {values}")
            tried = tried[tried[name] == value]
        return int((tried == list(self.best)).sum(axis=1).idxmax())

    def predictions(self, **setting: str | int) -> pd.Series:
        """Return one setting's predictions for the rows that are scored, indexed as `truth`.

        Give any of `k`, `metric`, `scale`, `reduce` and `weights`. The rest are as in `best`.
        The result's `attrs["setting"]` is the whole setting.
        """
        number = self._number_of(setting)
        predicted = self.search.classes[self.search.y_pred[number]]
        result = pd.Series(predicted, self.truth.index, name="predicted")
        result.attrs["setting"] = self.search.grid.settings()[number]
        return result

    def model_for(self, **setting: str | int) -> Pipeline:
        """Return one setting, named as for `predictions`, fitted on the training rows."""
        return self.search.fitted(self._number_of(setting))

    def diagnosis(self) -> str:
        """Return what `check_knn` says of the user's classifier, under each metric and vote."""
        own = self.search.grid.own
        if own is None:
            raise InputError("no classifier was given, so there is none to check")
        if own.on_fault == "unchecked":
            return UNCHECKED
        return "\n".join(str(own.diagnosis(right)) for right in self.search.grid.definitions())

    @cached_property
    def selection(self) -> Selection:
        """The choice, with its nested estimate on the training rows."""
        return self.search.nested()

    @cached_property
    def scores(self) -> Scores:
        """The headline: the best setting's on the test rows if there are any, or else nested."""
        X = (self.outside or self.training).data
        if self.outside is None:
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
        X, y, splits = self._with_outside_rows()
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
        rows = len(self.training.data if self.outside else self.search.nesting.outer[0][0])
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
        chosen = replace(self.selection, groups=self.search.sets.numbers)  # of the training rows
        return column_importance(table.data, table.target, chosen, self.protocol.seed)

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
            found["test_rows_in_training"] = self.rows_seen(self.test)
        if self.validation:
            found["validation_rows"] = len(self.validation.data)
            is_ours = "validation" in self.division.by_share
            found["validation_rows_in_training"] = 0 if is_ours else self.rows_seen(self.validation)
        if self.protocol.p is not None:
            found["p"] = self.protocol.p
        return found

    def misread(self, count: int = 8) -> pd.DataFrame:
        """Return the wrong rows that the fewest neighbours support, with three neighbours each."""
        X, training = (self.outside or self.training).data, self.training.target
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
    table: Table | Dataset | Pair,
    protocol: Protocol | None = None,
    test: OtherRows | None = None,
    *,
    validation: OtherRows | float | None = None,
    classifier: Callable[..., Any] | None = None,
    check: bool = True,
    n_jobs: int | None = None,
) -> Evaluation:
    """Run the experiment that a protocol prescribes, with our kNN or with your own.

    Groups and copies of a row are held out together, and test rows have no say in the choice.

    Parameters
    ----------
    table : Table, Dataset or (X, y)
        From `read_table` or `load_dataset`, or a pair of arrays or of pandas objects. All columns
        of a pair are used, and an X of shape (n, height, width) holds images. A data set's official
        split is used, if it has one and neither `cv` nor `test` is given.
    protocol : Protocol, optional
        What to try, and how to score it.
    test : NewRows or (X, y), optional
        From `read_new`, or a pair. These rows are scored.
    validation : NewRows, (X, y) or float, optional
        Rows to choose the setting on, or the share of the table to hold out for that. No folds are
        run then, and nothing is fitted on these rows. Without test rows, they are the ones scored.
    classifier : function or class, optional
        Your own kNN, in a shape that `check_knn` takes. Every kNN result then comes from it. What
        the protocol does not name is plain: Euclidean, unscaled, and with equal votes.
    check : bool, default=True
        Whether to stop, with a diagnosis, where the classifier answers otherwise than the
        definition. With False it may be a variant, and its results get the metric "own".
    n_jobs : int, optional
        The number of threads, or of processes for a slow `classifier`. None means every core.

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
    official = table.get("n_train") if isinstance(table, Dataset) else None
    table = as_table(table)
    if protocol is None:
        protocol = Protocol()
    if not isinstance(protocol, Protocol):
        raise InputError(
            "the second argument of evaluate is a Protocol, as in "
            "evaluate((X, y), Protocol(ks=[1, 3]), test=(X_test, y_test))"
        )
    parts = divide(table, protocol, test, validation, official)
    training = parts.training
    search = GridSearch(
        training.data,
        training.target,
        with_defaults(training, replace(protocol, cv=parts.cv), is_own=classifier is not None),
        parts.sets,
        protocol.seed,
        file_y=training.file_target,
        validation=parts.validation,
        test=parts.test,
        n_jobs=n_jobs,
    )
    evaluation = Evaluation(table, protocol, parts, search)
    if classifier is not None:
        definitions = search.grid.definitions(protocol.spelling)
        on_fault: OnFault = "stop" if check else "unchecked"
        search.grid.own = OwnVotes(
            classifier, search.classes, definitions, on_fault, file_classes=search.file_classes
        )
        evaluation.predictions()  # a fault shows here, and not in some later cell
    return evaluation
