"""What the user states about a file. It always wins over what the file looks like."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from knnlab.options import Name, Names, split_list
from knnlab.system.errors import InputError
from knnlab.tables.values import clean, same_key


@dataclass(frozen=True)
class Storage:
    """How a file is laid out. Each format uses what applies to it."""

    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    image_shape: tuple[int, int] | None = None
    # Set for a second file, from the first:
    expected: Collection[str] = ()  # column names by which its header can be known
    widths: Collection[int] = ()  # a table of one of these widths keeps its empty columns
    # Set for a first file, unless an option may depend on how its numbers are spelt:
    parses_numbers: bool = False  # measurements may come as floats, and not as their text


def listing(items: Iterable[object], most: int = 8) -> str:
    """Name the first few of some items on one line."""
    texts = list(map(repr, items))
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most} more"
    return ", ".join(texts)


def find_column(wanted: Name, names: Sequence[str]) -> str:
    """Return the column that a name, or failing that a number, stands for."""
    text = " ".join(clean(str(wanted)).split())
    if isinstance(wanted, str):
        alike = [name for name in names if same_key(name) == same_key(text)]
        if text in names or len(alike) == 1:
            return text if text in names else alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(
        f"there is no column {wanted!r}; the {len(names)} columns are {listing(names)}"
    )


def find_columns(wanted: Names, names: Sequence[str]) -> list[str]:
    """Return the columns that one or several names, numbers or lists like "a,b" stand for."""
    found = []
    for item in [wanted] if isinstance(wanted, str | int) else wanted or []:
        parts = [item] if isinstance(item, int) or item in names else split_list(item)
        found += [find_column(part, names) for part in parts]
    return found


@dataclass(frozen=True)
class Stated:
    """What the user said of the columns."""

    label: Name | None
    features: list[str]
    keep: list[str]
    ignore: list[str]
    categorical: list[str]
    group: str | Literal[False] | None
    decimal: str | None
    na: str | None
