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
    # A blank title is named as pandas names it, for it may be a saved index.
    has_blank_title = layout.header is not None and not layout.header[0].strip()
    titles = {layout.frame.columns[0]: "Unnamed: 0"} if has_blank_title else {}
    verdicts = {}
    for name, column in others.items():
        if not column.distinct or _is_constant(column):
            verdicts[name] = Verdict("constant" if column.distinct else "empty", is_certain=True)
        elif name in recodings or recodes(column, labels):
            verdicts[name] = Verdict("recodes label", is_certain=True)
        else:
            verdicts[name] = judge(column, titles.get(name, name), labels, originals)
    long = [name for name, verdict in verdicts.items() if verdict.role == "long number"]
    role = "identifier" if len(long) <= MOST_LONG_NUMBERS else "feature"
    return verdicts | dict.fromkeys(long, Verdict(role))


def _rank(column: Column) -> tuple[bool, bool, int]:
    """Order the columns that could give the groups."""
    hardly_repeats = 2 * column.distinct > len(column.present)
    return hardly_repeats, not SUBJECT.fullmatch(column.name), column.distinct


def assign_roles(
    layout: Layout, columns: Mapping[str, Column], label: list[str], labels: Ints, stated: Stated
) -> Roles:
    """Give a role to each column but the `label` ones. What the user stated is final."""
    verdicts = _verdicts(layout, columns, label, labels)
    roles, suspects, candidates = {}, [], []
    for name, (role, is_certain) in verdicts.items():
        if name in (*stated.features, *stated.keep) and name not in stated.ignore:
            roles[name] = "feature"
            continue
        if name == stated.group:
            roles[name] = "group"
        elif name in stated.ignore or stated.features:
            roles[name] = "ignored"
        elif name in stated.categorical:
            roles[name] = "feature"
        elif name in layout.schema.ignored:
            roles[name] = "ignored"
        else:
            roles[name] = "identifier" if role == "group" else role
            if role != "feature" and not is_certain:
                suspects.append(name)
        # A certain subject keeps its rows together even if it is ignored.
        if role == "group" and roles[name] != "feature" and (is_certain or name in suspects):
            candidates.append(name)
    if stated.group is not None or not candidates:
        return Roles(roles, stated.group or None, suspects, [])
    group = min(candidates, key=lambda name: _rank(columns[name]))
    as_groups = [name for name in candidates if name in suspects]
    return Roles(roles | {group: "group"}, group, suspects, as_groups)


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
