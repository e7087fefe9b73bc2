"""What each column is for: a feature, the groups, or left out for a reason."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnlab.system.arrays import Ints
from knnlab.system.errors import Advice, InputError
from knnlab.tables.columns import Column
from knnlab.tables.copies import exact_copies
from knnlab.tables.label import one_hot_blocks
from knnlab.tables.layout import Layout
from knnlab.tables.names import SUBJECT
from knnlab.tables.recodings import class_indicators, recodes
from knnlab.tables.stated import Stated
from knnlab.tables.suspects import Verdict, judge

MOST_LONG_NUMBERS = 3  # columns; more of them are measurements, and no codes


class Roles(NamedTuple):
    """The roles that hold if the table does as well without its suspects."""

    of_column: dict[str, str]
    group: str | None
    suspects: list[str]
    suspected_groups: list[str]  # these suspects may leak through the other columns too


def _is_constant(column: Column) -> bool:
    """A number that is either there or not is a tick in all but name."""
    if column.distinct != 1 or column.is_tick or column.has_strays:
        return False
    return len(column.present) == len(column.rows) or not column.typed


def _verdicts(
    layout: Layout, columns: Mapping[str, Column], label: list[str], labels: Ints
) -> dict[str, Verdict]:
    others = {name: column for name, column in columns.items() if name not in label}
    siblings = next((block for block in one_hot_blocks(columns) if label[0] in block), [])
    recodings = {*siblings, *class_indicators(others, labels)}
    # In a table that was pasted twice even an identifier repeats, so copies are not counted.
    source = exact_copies(pd.DataFrame({n: c.codes for n, c in columns.items()}), labels)
    originals = np.flatnonzero(source == np.arange(len(labels)))
    saved_index = (
        layout.frame.columns[0] if layout.header and not layout.header[0].strip() else None
    )
    verdicts = {}
    for name, column in others.items():
        if not column.distinct or _is_constant(column):
            verdicts[name] = Verdict("constant" if column.distinct else "empty", is_certain=True)
        elif name in recodings or recodes(column, labels):
            verdicts[name] = Verdict("recodes label", is_certain=True)
        elif name == saved_index and column.is_whole:  # by pandas
            verdicts[name] = Verdict("identifier", is_certain=True)
        else:
            verdicts[name] = judge(column, labels, originals)
    long = [name for name, verdict in verdicts.items() if verdict.role == "long number"]
    role = "identifier" if len(long) <= MOST_LONG_NUMBERS else "feature"
    return verdicts | dict.fromkeys(long, Verdict(role))


def _rank(column: Column, stated: Stated) -> tuple[bool, bool, bool, int]:
    """Order the columns that could give the groups. An ignored one can, or its leak would stay."""
    hardly_repeats = 2 * column.distinct > len(column.present)
    is_subject = bool(SUBJECT.fullmatch(column.name))
    return hardly_repeats, not is_subject, column.name not in stated.ignore, column.distinct


def assign_roles(
    layout: Layout, columns: Mapping[str, Column], label: list[str], labels: Ints, stated: Stated
) -> Roles:
    """Give a role to each column but the `label` ones. What the user stated comes first."""
    verdicts = _verdicts(layout, columns, label, labels)
    kept, group = {*stated.features, *stated.keep, *stated.categorical}, stated.group
    candidates = [name for name in verdicts if name not in kept and verdicts[name].role == "group"]
    if group is None:
        group = min(candidates, key=lambda name: _rank(columns[name], stated), default=None)
    roles, suspects = {}, []
    for name, (role, is_certain) in verdicts.items():
        is_wanted = name in kept or name not in layout.schema.ignored
        if stated.features:
            is_wanted = name in (*stated.features, *stated.keep)
        if name == group and name not in (*stated.features, *stated.keep):
            roles[name] = "group"
        elif name in stated.ignore or not is_wanted:
            roles[name] = "ignored"
        elif name in kept:
            roles[name] = "feature"
        else:
            roles[name] = "identifier" if role == "group" else role
        is_open = is_wanted and not is_certain and name not in (stated.group, *stated.ignore)
        if is_open and roles[name] not in ("feature", "ignored"):
            suspects.append(name)
    as_groups = [name for name in suspects if name in candidates and stated.group is None]
    return Roles(roles, group or None, suspects, as_groups)


def with_all_pixels(roles: dict[str, str], shape: tuple[int, int]) -> dict[str, str]:
    """Pixels stay features, even those that are blank in every image."""
    dropped = ["ignored"]
    for more in ([], ["identifier", "free text", "date", "group", "row order"], ["recodes label"]):
        dropped += more
        pixels = [name for name, role in roles.items() if role not in dropped]
        if len(pixels) == math.prod(shape):
            return roles | dict.fromkeys(pixels, "feature")
    raise InputError(
        Advice("image_shape", shape),
        f" needs {math.prod(shape)} columns of pixels, "
        f"but there are {len(pixels)}; name the others with ",
        Advice("ignore"),
    )
