"""The kinds of value that an option can take: how each is checked, typed and written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass
from numbers import Integral, Real

from knnlab.system.errors import Advice, InputError

LARGEST_WHOLE = 2**32 - 1  # the largest seed
LONGEST_RANGE = 10**6


class WrongValue(ValueError):
    """Its message says what the value must be."""


def split_list(text: str) -> list[str]:
    """Split at commas of either width."""
    return [part.strip() for part in re.split("[,，]", text)]


class ValueType:
    """Any value, which whoever uses it checks. Subclasses check it here."""

    def check(self, value: object) -> object:
        """Return the value in its usual form, or raise `WrongValue`."""
        return value

    def parse(self, text: str) -> object:
        """Return the value that was typed on the command line."""
        return text

    def write(self, value: object) -> str:
        """Return what to type on the command line for a checked value."""
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    def checked(self, name: str, value: object) -> object:
        """As `check`, with an error that names the option."""
        try:
            return self.check(value)
        except WrongValue as wanted:
            raise InputError(Advice(name), f" must be {wanted}, got {value!r}") from None


@dataclass(frozen=True)
class Whole(ValueType):
    least: int

    def check(self, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < self.least:
            raise WrongValue(f"a whole number >= {self.least}")
        if int(value) > LARGEST_WHOLE:
            raise WrongValue(f"at most {LARGEST_WHOLE}")
        return int(value)

    def parse(self, text: str) -> int:
        if not text.removeprefix("-").isdecimal():
            raise WrongValue("a whole number")
        return int(text)


class Switch(ValueType):
    def check(self, value: object) -> bool:
        if value not in (True, False):
            raise WrongValue("True or False")
        return bool(value)


class Positive(ValueType):
    def check(self, value: object) -> object:
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise WrongValue("a number > 0")
        return value


@dataclass(frozen=True)
class OneOf(ValueType):
    """A name. The names are asked for only when needed, as their module may be slow to import."""

    names: Callable[[], Iterable[str]]
    aliases: Callable[[], Mapping[str, str]] = dict

    def check(self, value: object) -> str:
        name = self.aliases().get(value, value) if isinstance(value, str) else None
        if name is None or name not in self.names():
            raise WrongValue(f"one of {', '.join(map(repr, self.names()))}")
        return name

    def parse(self, text: str) -> str:
        return text.lower()


@dataclass(frozen=True)
class Several(ValueType):
    """A list without repeats. One value stands for a list of one."""

    item: ValueType

    def check(self, value: object) -> list:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        try:
            checked = list(dict.fromkeys(map(self.item.check, items)))
        except WrongValue as wanted:
            raise WrongValue(f"a list of values that are each {wanted}") from None
        if not checked:
            raise WrongValue("a list that is not empty")
        return checked

    def parse(self, text: str) -> list:
        return [self.item.parse(word) for word in split_list(text)]


class Counts(Several):
    """Whole numbers, which can be typed as ranges."""

    def __init__(self) -> None:
        super().__init__(Whole(1))

    def parse(self, text: str) -> list[int]:
        counts: list[int] = []
        for word in split_list(text):
            found = re.fullmatch(r"(\d+)(?:-(\d+))?", word)
            first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
            if not 1 <= first <= last < LONGEST_RANGE:
                raise WrongValue("written like 3, 1,3,5 or 1-15")
            counts += range(first, last + 1)
        return counts


class NameList(ValueType):
    """Names, which may repeat or be empty. They are given as a list, or with commas between."""

    def check(self, value: object) -> list[str]:
        if not isinstance(value, Iterable):
            raise WrongValue("a list of names")
        return split_list(value) if isinstance(value, str) else list(map(str, value))


class Validation(ValueType):
    """A number of folds, "loo", a share to hold out, a splitter, or a list of splits."""

    def check(self, value: object) -> object:
        if type(value).__name__ == "LeaveOneOut":
            return "loo"
        if isinstance(value, str):
            if value == "loo":
                return value
        elif isinstance(value, Integral):
            return int(value)  # the rows decide how many folds can be
        elif hasattr(value, "split") or (isinstance(value, float) and 0 < value < 1):
            return value
        elif isinstance(value, Iterable):
            splits = list(value)
            if all(isinstance(split, Sized) and len(split) == 2 for split in splits):
                return splits
        raise WrongValue("a number of folds, 'loo', a share between 0 and 1, or a splitter")

    def parse(self, text: str) -> int | float | str:
        if text.lower() == "loo":
            return "loo"
        if not re.fullmatch(r"\d+|0?\.\d+", text):
            raise WrongValue("folds like 10, or loo, or a share like 0.3")
        return int(text) if text.isdecimal() else float(text)


class ImageShape(ValueType):
    """A height and a width, as "16x16" or as a pair."""

    def check(self, value: object) -> tuple[int, int]:
        if isinstance(value, str):
            sides = re.split(r"\s*[xX×*,]\s*", value)
        else:
            sides = list(map(str, value)) if isinstance(value, Iterable) else []
        if len(sides) != 2 or not all(side.isdecimal() and int(side) for side in sides):
            raise WrongValue("HEIGHTxWIDTH, like 16x16")
        return int(sides[0]), int(sides[1])

    def write(self, value: object) -> str:
        return "{}x{}".format(*self.check(value))
