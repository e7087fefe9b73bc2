"""What was read from a user's file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from knnlab.tables.columns import Description
from knnlab.tables.layout import Layout
from knnlab.tables.values import in_order, looks_numeric, same_key

Class = str | int


class Trial(NamedTuple):
    """How a quick cross-validation scored with some suspect columns, and without them."""

    suspects: list[str]
    score_with: float
    score_without: float


@dataclass(frozen=True)
class Table:
    """Features and classes, indexed by their row number in the file."""

    name: str
    label: str
    data: pd.DataFrame = field(repr=False)  # floats and categories, NaN where missing
    target: pd.Series = field(repr=False)  # text, or whole numbers if all are
    groups: pd.Series | None = field(repr=False)
    descriptions: dict[str, Description] = field(repr=False)  # of every column, in order
    label_columns: list[str]  # the label, or the one-hot columns that it was made from
    unlabelled: list[int]  # rows set aside for want of a label
    is_label_assumed: bool  # neither the user nor the file's format named it
    rivals: list[str]  # other columns that look like classes, if the label was assumed
    layout: Layout = field(repr=False)  # how the file was stored; its cells are not kept
    trial: Trial | None = None  # if there were suspects, which are all left out
    class_names: Mapping[str, Class] = field(default_factory=dict)  # for the text in the file

    @property
    def columns(self) -> list[str]:
        """The names of all the file's columns."""
        return list(self.descriptions)

    @property
    def features(self) -> list[str]:
        """The names of the columns used."""
        return list(self.data.columns)

    @property
    def left_out(self) -> dict[str, str]:
        """The other columns, each with the reason."""
        roles = {name: description.role for name, description in self.descriptions.items()}
        return {name: role for name, role in roles.items() if role not in ("feature", "label")}

    @property
    def classes(self) -> dict[Class, int]:
        """Each class's number of rows, by the classes' numbers, or else as they appear."""
        counts = self.target.value_counts(sort=False)
        order = self.class_names.values() or in_order(counts.index.tolist())
        return {name: int(counts[name]) for name in order if name in counts}

    @property
    def skipped(self) -> list[int]:
        """The rows taken for titles, notes, totals and repeated headers."""
        return list(self.layout.other_rows.skipped)

    @property
    def has_header(self) -> bool:
        return self.layout.header is not None

    @property
    def sheet(self) -> str | None:
        return self.layout.origin.sheet

    @property
    def image_shape(self) -> tuple[int, int] | None:
        return self.layout.images.shape

    def features_read_as(self, kind: str) -> list[str]:
        """Return the names of the features of one type: number, category, tick or date."""
        return [name for name in self.features if self.type_of(name) == kind]

    def type_of(self, feature: str) -> str:
        """A feature that is not a column of the file is a part of one, and a number."""
        return self.descriptions[feature].type if feature in self.descriptions else "number"

    def merged_spellings(self) -> dict[str, str]:
        """Return the spellings of classes that were taken for another, each with that other."""
        spellings = self.descriptions[self.label_columns[0]].categories.items()
        return {text: name for text, name in spellings if text != name and not looks_numeric(name)}

    def lookalikes(self) -> list[Class]:
        """Return the classes whose names differ only in case or spaces."""
        keys = {name: same_key(str(name)).replace(" ", "") for name in self.classes}
        counts = Counter(keys.values())
        return [name for name, key in keys.items() if counts[key] > 1]

    def rare_classes(self) -> list[Class]:
        """Return the classes with under 3 rows, too few to be learnt and tested."""
        return [name for name, count in self.classes.items() if count < 3]
