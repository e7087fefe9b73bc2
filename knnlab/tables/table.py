"""A table as it was read, and how the text of each column becomes a feature."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnlab.neighbors.preparer import MAX_CATEGORIES
from knnlab.options import Reading
from knnlab.system.arrays import Bools, Floats
from knnlab.system.errors import Advice, InputError
from knnlab.tables.layout import Layout
from knnlab.tables.values import (
    DATE,
    DOUBTFUL_MULTIPLES,
    MISSING,
    NO,
    NO_NUMBER,
    NUMERAL,
    PERHAPS_NAMES,
    PLAIN,
    WHOLE,
    YES,
    cell_text,
    clean,
    days_in,
    decimal_shown,
    in_order,
    looks_numeric,
    readings,
    same_key,
    spelling_key,
)

_ALL_PLAIN = re.compile(f"(?:{PLAIN.pattern}\0)*+")  # cells, each followed by a null
MANY_WORDS = 20  # different ones; so many among numbers are codes, and no slips of the pen
SHORT_SCALE = 10  # levels
MOST_NUMERALS = 20  # different whole numbers; so few can be the names of categories
COMMON_SHARE, COMMON_COUNT = 0.05, 5  # of rows; words that fill so many are no slips either
NO_OPTIONS = Reading()


@dataclass(frozen=True)
class Description:
    """How a column of the training file was read. Later files are read by this alone."""

    role: str  # feature or label, or why it was left out
    type: str = "number"  # or category, tick, date, or parts, as in 120/80
    decimal: str | None = "."  # None if no cell showed it
    unit: str = ""
    multiples: bool = False  # whether K, W, M and B stand for thousands and so on
    marks: tuple[str, ...] = ()  # what a tick is
    parts: int = 0  # the numbers in each cell
    missing: frozenset[str] = field(default=MISSING, repr=False)
    categories: Mapping[str, str] = field(default_factory=dict)  # each spelling's name


def _plainly_both(spellings: Counter[str]) -> bool:
    """Letter case that means something, as in the genotypes Aa and aa: each form is common."""
    counts = sorted(spellings.values())
    return len(counts) > 1 and counts[-2] >= max(3, spellings.total() / 5)


def _typed_two_ways(split: list[Counter[str]]) -> bool:
    """Two typists, as in yes, Yes, no and No: several words come in the usual cases."""
    forms = [form for spellings in split for form in spellings]
    usual = all(
        form in (form.lower(), form.upper(), form.capitalize(), form.title()) for form in forms
    )
    return len(split) > 1 and usual and max(map(len, forms)) > 2


def name_categories(counts: Counter[str]) -> dict[str, str]:
    """Return each spelling's category, which is named as it is most often spelt."""
    keys = {text: spelling_key(text) for text, _ in counts.most_common()}
    cases: dict[str, Counter[str]] = defaultdict(Counter)
    for text, key in keys.items():
        cases[key.casefold()][key] += counts[text]
    split = {key: spellings for key, spellings in cases.items() if _plainly_both(spellings)}
    if _typed_two_ways(list(split.values())):
        split = {}
    names: dict[str, str] = {}
    named = {}
    for text, key in keys.items():
        if key.casefold() not in split:
            key = key.casefold()
        named[text] = names.setdefault(key, key if PLAIN.fullmatch(key) else text)
    return named


def _are_plain(cells: np.ndarray) -> bool:
    """Say whether every cell is a bare number as text. One match then serves for all."""
    if pd.api.types.infer_dtype(cells, skipna=False) != "string":
        return False
    joined = "\0".join([*cells.tolist(), ""])
    return joined.count("\0") == len(cells) and bool(_ALL_PLAIN.fullmatch(joined))


class Column:
    """One column's cells. Each different cell is looked at once, and `codes` says where it stands.

    `decimal` is the mark that the rest of the file shows. It holds unless the `options` state one,
    or the column shows its own. `categorical` says that the file declares categories.
    """

    def __init__(
        self,
        cells: pd.Series,
        options: Reading = NO_OPTIONS,
        decimal: str | None = None,
        categorical: bool = False,
    ) -> None:
        self.name, self.rows = str(cells.name), cells.index
        self.categorical = categorical
        self.missing = MISSING - PERHAPS_NAMES if options.na == "value" else MISSING
        if categorical:
            self.missing = frozenset([""])
        self.codes, self.raw = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        self.counts = np.bincount(self.codes)
        self.typed = self.raw.dtype.kind in "iuf"  # the format holds numbers, not their text
        self._is_plain = _are_plain(self.raw)
        shown = (decimal or ".") if self.typed else decimal_shown(self.texts[:200])
        self.decimal = options.decimal or shown or decimal

        # For each different cell: its number in any unit, and then in the column's usual unit.
        self._numbers, self._units = self._read_numbers()
        self._unit = self._usual_unit()
        values, self._is_word = self._in_unit(*self._unit)
        self.is_numeric = not categorical and self._numbers_prevail(~np.isnan(values))
        self.has_strays = self.is_numeric and self._is_word.any()  # words among the numbers
        if not self.is_numeric:
            values = np.array(list(map(self._categories.get, self.texts)), object)

        # Each row's number or category. A missing value, or a stray word, is NaN or None.
        self.values = values[self.codes]
        is_missing = pd.isna(self.values)
        self.present = self.values[~is_missing] if is_missing.any() else self.values
        self.is_whole = self.is_numeric and (self.present == np.trunc(self.present)).all()

    @cached_property
    def texts(self) -> list[str]:
        """The different cells, cleaned."""
        if self._is_plain:
            return self.raw.tolist()
        return [clean(cell_text(value)) for value in self.raw.tolist()]

    def _read_numbers(self) -> tuple[Floats, np.ndarray]:
        """Return each text's value or NaN, and its unit."""
        count = len(self.raw)
        if self.typed or (self._is_plain and self.decimal != ","):
            return self.raw.astype(float, copy=False), np.broadcast_to("", count)
        values, units = np.full(count, np.nan), np.full(count, "", object)
        for i, text in enumerate(self.texts):
            if self.decimal != "," and PLAIN.fullmatch(text):
                values[i] = float(text)
                continue
            found, units[i] = readings(text)
            if found:
                values[i] = found.get(self.decimal or ".", next(iter(found.values())))
        return values, units

    def _usual_unit(self) -> tuple[str, bool]:
        """Return the unit that most numbers carry, and whether K, W, M or B is a multiple instead.

        Such a letter multiplies if the column also writes numbers in other ways, as in 971, 3K.
        """
        given = np.abs(self._numbers) > 0
        if self.typed or (self._units[given] == "").all():
            return "", False
        counts = pd.Series(self.counts[given]).groupby(self._units[given]).sum()
        unit = str(counts.idxmax())
        lettered = counts[counts.index.isin(DOUBTFUL_MULTIPLES)]
        if len(lettered) and lettered.max() <= 0.9 * counts.sum():
            return ("" if unit in DOUBTFUL_MULTIPLES else unit), True
        return unit, False

    def _with_words(self, values: Floats) -> tuple[Floats, Bools]:
        """Return the texts' values, and which texts have none and yet are not missing."""
        words = np.isnan(values)
        words[words] = [self.texts[i] not in NO_NUMBER for i in np.flatnonzero(words)]
        return values, words

    def _in_unit(self, unit: str, multiples: bool) -> tuple[Floats, Bools]:
        """Return each text's value, and whether it is something else that is not missing."""
        values, units = self._numbers, self._units
        if self.typed:  # a bare 45 among percentages could be either 45% or 4500%
            fits = values == 0 if unit == "%" else np.isfinite(values)
            return np.where(fits, values, np.nan), np.isinf(values)
        if multiples:
            values = values * [DOUBTFUL_MULTIPLES.get(letter, 1) for letter in units]
            units = np.where(np.isin(units, list(DOUBTFUL_MULTIPLES)), "", units)
        fits = (units == unit) | (values == 0) | ((units == "") & (unit != "%"))
        return self._with_words(np.where(fits, values, np.nan))

    def _has_common_words(self, numbers: Bools) -> bool:
        """Levels like 2, 3, "5more", or boats like 13, "D": the numbers are names too."""
        words = self._is_word & (self.counts > 1)
        if not words.any():
            return False
        if len(self.raw) > SHORT_SCALE:
            are_few = numbers.sum() <= min(MOST_NUMERALS, self.counts[numbers].sum() / 3)
            if not are_few or (self._numbers[numbers] % 1).any():  # they are measurements
                return False
            words &= ~np.isfinite(self._numbers)  # not numbers in another unit
        filled = self.counts[numbers | self._is_word].sum()
        return bool(self.counts[words].sum() >= max(COMMON_COUNT, COMMON_SHARE * filled))

    def _numbers_prevail(self, numbers: Bools) -> bool:
        """A stray word does not change that; many codes do."""
        words = self._is_word
        plain_words = (words & ~np.isfinite(self._numbers)).sum()  # not numbers in another unit
        if self._has_common_words(numbers) or plain_words > max(MANY_WORDS, numbers.sum() / 4):
            return False
        by_rows = self.counts.sum(where=numbers) >= self.counts.sum(where=words)
        return bool(numbers.any() and (by_rows or numbers.sum() > words.sum()))

    @cached_property
    def _categories(self) -> dict[str, str]:
        missing = self.missing
        if self.is_numeric and len(set(self.texts) - NO_NUMBER) > 1:
            missing = NO_NUMBER
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts, self.counts.tolist(), strict=True):
            if text not in missing:
                counts[text] += count
        return name_categories(counts)

    @cached_property
    def distinct(self) -> int:
        """The number of different values."""
        if self.raw.dtype.kind == "f" and self.is_numeric:  # each number has one spelling
            return int(np.isfinite(self.raw).sum())
        return len(pd.unique(self.present))

    @property
    def is_tick(self) -> bool:
        """Whether its cells are either one mark, such as √, or blank."""
        return self.distinct == 1 and not (self.typed or self.has_strays) and "" in self.texts

    @cached_property
    def is_date(self) -> bool:
        """Whether most cells are dates or times."""
        if self.typed or (self.is_numeric and not self.is_whole):
            return False
        texts = [text for text in self.texts[:1000] if text not in MISSING]
        dates = sum(bool(DATE.match(text)) for text in texts)
        return dates > len(texts) * (0.9 if self.is_numeric else 0.5)

    @cached_property
    def _days(self) -> tuple[Floats, Bools]:
        """Each text as days, and whether it is something else that is not missing."""
        return self._with_words(np.array(list(map(days_in, self.texts))))

    @cached_property
    def parts(self) -> int:
        """The numbers in each cell, if it is text like 120/80 that seldom repeats."""
        is_few = self.distinct <= min(MAX_CATEGORIES, len(self.present) / 2)
        if self.is_numeric or self.is_date or is_few:
            return 0
        shapes = (NUMERAL.sub("0", text).replace(" ", "") for text in self._categories)
        first = next(shapes)
        count = first.count("0")
        return count if count > 1 and all(shape == first for shape in shapes) else 0

    def describe(self, role: str, as_category: bool = False) -> Description:
        """Return how this column is read."""
        if self.is_tick and role == "feature":
            return Description(role, "tick", marks=tuple(self._categories), missing=self.missing)
        if not as_category and not self.categorical:
            if self.is_numeric:
                return Description(role, "number", self.decimal, *self._unit)
            if self.is_date and not self._days[1].any():
                return Description(role, "date")
            if self.parts:
                return Description(role, "parts", parts=self.parts)
        if role not in ("feature", "label"):
            return Description(role, "category")
        missing = self.missing | (set(self.texts) - set(self._categories))
        return Description(role, "category", missing=missing, categories=self._categories)

    def features(self, description: Description) -> dict[str, pd.Series]:
        """Return the column as one feature or, if it is like 120/80, as one for each number."""
        if not description.parts:
            return {self.name: self.parse(description)}
        found = [NUMERAL.findall(text) for text in self.texts]
        is_odd = [len(some) not in (0, description.parts) for some in found]
        self._refuse(is_odd, f"should hold {description.parts} numbers")
        numbers = (
            pd.DataFrame(found).reindex(self.codes, columns=range(description.parts)).astype(float)
        )
        return {f"{self.name} ({i + 1})": numbers[i].set_axis(self.rows) for i in numbers}

    def parse(self, description: Description) -> pd.Series:
        """Return the cells as numbers, as days, as ticks (1 or 0), or as categories."""
        if description.type == "date":
            values, is_word = self._days
            self._refuse(is_word, "is neither a time nor a date with its year first")
        elif description.type == "number":
            values = self._as_numbers(description)
        elif description.type == "tick":
            values = self._as_ticks(description)
        else:
            values = pd.Categorical(self._as_categories(description))
        return pd.Series(values[self.codes], self.rows)

    def _refuse(self, faults: Bools | list[bool], *problem: str | Advice) -> None:
        rows = np.flatnonzero(np.take(faults, self.codes))
        if len(rows):
            text = self.texts[self.codes[rows[0]]][:40]
            more = f" ({len(rows) - 1} more in this column)" if len(rows) > 1 else ""
            raise InputError(
                f"row {self.rows[rows[0]]}, column {self.name!r}: {text!r} ", *problem, more
            )

    def _as_numbers(self, description: Description) -> Floats:
        values, words = self._in_unit(description.unit, description.multiples)
        unit = f"in {description.unit}" if description.unit else "without a unit"
        self._refuse(
            words & ~np.isfinite(self._numbers),
            "is not a number; mend or empty it, or use ",
            Advice("ignore"),
            " or ",
            Advice("categorical"),
        )
        self._refuse(words, f"is not a number {unit}, as this column's are; write it so")
        if self.decimal is None:
            self._refuse(
                ["," in text and len(set(readings(text)[0].values())) > 1 for text in self.texts],
                "can be read two ways; give ",
                Advice("decimal", "."),
                " or ",
                Advice("decimal", ","),
            )
        if description.unit in DOUBTFUL_MULTIPLES:
            bare = (self._units == "") & (np.nan_to_num(values) != 0)
            self._refuse(bare, f"lacks the {description.unit} of this column; write them alike")
        return values

    def _as_ticks(self, description: Description) -> Floats:
        marks = set(map(same_key, description.marks))
        meaning = {"": 0.0, "0": 0.0}
        if not marks & NO:  # TRAIN's mark is no cross, so a cross is its opposite
            meaning |= dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
        meaning |= dict.fromkeys(marks, 1.0)
        values = np.array([meaning.get(same_key(text), np.nan) for text in self.texts])
        missing = np.isin(self.texts, list(description.missing))
        self._refuse(np.isnan(values) & ~missing, f"is neither {description.marks[0]!r} nor blank")
        return values

    def _as_categories(self, description: Description) -> np.ndarray:
        """A spelling that training lacked goes to the category that it differs least from."""
        categories = description.categories
        by_spelling = {spelling_key(text): name for text, name in categories.items()}
        by_letters = {same_key(text): name for text, name in reversed(list(categories.items()))}
        names = [
            None
            if text in description.missing
            else by_spelling.get(spelling_key(text)) or by_letters.get(same_key(text), text)
            for text in self.texts
        ]
        return np.array(names, object)


Class = str | int


def as_classes(names: Sequence[str]) -> Sequence[Class]:
    """Return the names of classes as numbers, if all are different whole numbers."""
    are_numbers = all(map(WHOLE.fullmatch, names)) and len(set(map(int, names))) == len(names)
    return list(map(int, names)) if are_numbers else names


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
    descriptions: dict[str, Description] = field(repr=False)  # of every column, in order
    label_columns: list[str]  # the label, or the one-hot columns that it was made from
    layout: Layout = field(repr=False)  # how the file was stored; its cells are not kept
    groups: pd.Series | None = field(default=None, repr=False)
    unlabelled: Sequence[int] = ()  # rows set aside for want of a label
    is_label_assumed: bool = False  # neither the user nor the file's format named it
    other_labels: Sequence[str] = ()  # columns that look like classes too, if it was assumed
    trial: Trial | None = None  # if there were suspects, which are all left out
    class_names: Mapping[str, Class] = field(default_factory=dict)  # for the text in the file
    class_titles: Mapping[Class, str] = field(default_factory=dict)  # what a data set calls them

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
    def file_target(self) -> pd.Series:
        """The classes as the file has them, before any `class_names`. Results go by their order."""
        texts = self.class_names.keys()
        if not texts:
            return self.target
        own = dict(zip(self.class_names.values(), as_classes(list(texts)), strict=True))
        return self.target.map(own)

    @property
    def skipped(self) -> list[int]:
        """The rows taken for titles, notes, totals and repeated headers."""
        return list(self.layout.skipped)

    @property
    def has_header(self) -> bool:
        return self.layout.header is not None

    @property
    def sheet(self) -> str | None:
        return self.layout.sheet

    @property
    def image_shape(self) -> tuple[int, int] | None:
        return self.layout.image_shape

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
