"""Orange's headers: rows of names, types and roles; or one row of names like cD#iris."""

from __future__ import annotations

import re
from dataclasses import replace

from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout, OtherRows, Records, Schema, as_frame

NUMBERS = {"c", "continuous", "numeric", ""}
TEXTS = {"s", "string", "text", "t", "time"}
CATEGORIES = {"d", "discrete", "categorical"}  # or a list of the values
LABEL, UNUSED = {"class", "c"}, {"meta", "m", "ignore", "i", "weight", "w"}
_FLAGGED = re.compile(r"([cmiw][CDTS]?|[CDTS][cmiw]?)#(\S.*)")  # a role, a type, or both


def _head(records: Records) -> dict[int, list[str]]:
    """Return those of rows 1 to 3 that are not blank."""
    return {n: row for n, row in zip(records.numbers[:3], records.rows, strict=False) if n <= 3}


def is_orange(records: Records) -> bool:
    """Say whether rows 2 and 3 hold types and roles."""
    head = _head(records)
    types = [cell.strip() for cell in head.get(2, [])]
    roles = {word for cell in head.get(3, []) for word in cell.split() if "=" not in word}
    named = [cell for cell in types if cell and cell in NUMBERS | TEXTS | CATEGORIES]
    if not named or 1 not in head or not roles <= LABEL | UNUSED:
        return False
    # A row of data can be all letters, but a row of roles is nearly empty.
    filled = sum(bool(cell.strip()) for cell in head.get(3, []))
    if filled == len(types) and "class" not in roles:
        return False
    return all(cell in named or " " in cell or not cell for cell in types)


def find_table(records: Records) -> Layout:
    """Return the table, with what its header declares."""
    head = _head(records)
    names = unique_names(head[1])
    types = dict(zip(names, map(str.strip, head[2]), strict=False))
    roles = dict(zip(names, map(str.split, head.get(3, [])), strict=False))
    lengths = {i: len(row) for i, row in enumerate(records.rows) if i >= len(head)}
    frame = as_frame(records, lengths, len(names), "\t").set_axis(names, axis=1)
    return Layout(
        frame.replace(["?", "~"], ""),
        head[1],
        OtherRows(header=[1, 2, 3], blank=[number for number in records.blank if number > 3]),
        schema=Schema(
            label=next((name for name, words in roles.items() if LABEL & set(words)), None),
            categorical=[name for name, kind in types.items() if kind not in NUMBERS | TEXTS],
            ignored=[name for name in names if UNUSED & set(roles.get(name, []))],
        ),
    )


def without_flags(layout: Layout) -> Layout:
    """Apply the flags of a one-row header. A lone name like C#skill is taken as it stands."""
    found = [_FLAGGED.fullmatch(name) for name in layout.frame.columns]
    flags = [set(match[1]) if match else set() for match in found]
    has_a_role = any(m and set(m[1]) & (LABEL | UNUSED) and not m[2].isdecimal() for m in found)
    if not all(flags) and not has_a_role:
        return layout
    names = unique_names([m[2] if m else n for m, n in zip(found, layout.frame, strict=True)])
    flags_of = dict(zip(names, flags, strict=True))
    schema = Schema(
        label=next((name for name in names if flags_of[name] & LABEL), None),
        categorical=[name for name in names if "D" in flags_of[name]],
        ignored=[name for name in names if flags_of[name] & UNUSED],
    )
    frame = layout.frame.set_axis(names, axis=1).replace(["?", "~"], "")
    return replace(layout, frame=frame, schema=schema)
