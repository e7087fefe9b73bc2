"""Orange's headers: rows of names, types and roles; or one row of names like cD#iris."""

from __future__ import annotations

import re
from dataclasses import replace

from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout, OtherRows, Schema
from knnlab.tables.records import Records

NUMBERS = {"c", "continuous", "n", "numeric", "t", "time", ""}
STRINGS = {"s", "string", "text"}
CATEGORIES = {"d", "discrete", "categorical"}  # or a list of the values
LABEL, UNUSED = {"class", "c"}, {"meta", "m", "ignore", "i", "weight", "w"}
UNKNOWN = ["?", "~", ".", "NA", "nan"]
_FLAGGED = re.compile(r"([cmiw][CNDTS]?|[CNDTS][cmiw]?)#(\S.*)")  # a role, a type, or both


def _head(records: Records) -> tuple[list[str], list[str], list[set[str]]]:
    """Return rows 1 to 3 as each column's name, type and roles. A key=value is no role."""
    rows = dict(zip(records.numbers[:3], records.rows, strict=False))
    names, types, flags = (rows.get(number, []) for number in (1, 2, 3))
    roles = [
        {w for w in re.split(r"(?<!\\) ", cell.strip()) if w and "=" not in w} for cell in flags
    ]
    blank = [""] * len(names)
    return names, [*map(str.strip, types), *blank], [*roles, *map(set, blank)]


def is_orange(records: Records) -> bool:
    """Say whether rows 2 and 3 hold types and roles."""
    names, types, roles = _head(records)
    words, flags = {kind for kind in types if kind and " " not in kind}, set().union(*roles)
    if not (words <= NUMBERS | STRINGS | CATEGORIES and flags <= LABEL | UNUSED):
        return False
    # A row of data can be all letters, but a row of roles is seldom full.
    return bool(names and (words or flags)) and ("class" in flags or not all(roles[: len(names)]))


def _declared(layout: Layout, names: list[str], types: list[str], roles: list[set[str]]) -> Layout:
    """A string is never a feature, and of several classes the first is taken."""
    columns = list(zip(unique_names(names), types, roles, strict=False))
    unused = [name for name, kind, flags in columns if flags & UNUSED or kind in STRINGS]
    labels = [name for name, _, flags in columns if flags & LABEL and name not in unused]
    schema = Schema(
        label=next(iter(labels), None),
        categorical=[name for name, kind, _ in columns if kind not in NUMBERS | STRINGS],
        ignored=unused + labels[1:],
    )
    frame = layout.frame.set_axis(unique_names(names), axis=1).replace(UNKNOWN, "")
    return replace(layout, frame=frame, schema=schema)


def find_table(records: Records) -> Layout:
    """Return the table, with what its header declares."""
    names, types, roles = _head(records)
    body = [i for i, number in enumerate(records.numbers) if number > 3]
    others = OtherRows(header=[1, 2, 3], blank=[number for number in records.blank if number > 3])
    layout = Layout(records.frame(body, len(names)), names, others)
    return _declared(layout, names, types, roles)


def without_flags(layout: Layout) -> Layout:
    """Apply the flags of a one-row header. A lone name like C#skill is taken as it stands."""
    found = [_FLAGGED.fullmatch(name) for name in layout.frame.columns]
    flags = [match[1] if match else "" for match in found]
    has_a_role = any(m and not m[1].isupper() and not m[2].isdecimal() for m in found)
    if not all(flags) and not has_a_role:
        return layout
    names = [m[2] if m else name for m, name in zip(found, layout.frame, strict=True)]
    types = [flag.strip("cmiw").lower() for flag in flags]
    return _declared(layout, names, types, list(map(set, flags)))
