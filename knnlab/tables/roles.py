"""What each column is for: a feature, the groups, or left out for a reason."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from knnlab.system.arrays import Ints
from knnlab.system.errors import Advice, InputError
from knnlab.tables.columns import Column
from knnlab.tables.copies import exact_copies
from knnlab.tables.identifiers import reason_to_leave_out
from knnlab.tables.label import one_hot_blocks
from knnlab.tables.layout import Layout
from knnlab.tables.leaks import (
    class_indicators,
    find_subject,
    follows_row_order,
    is_sorted_by_class,
    recodes,
)
from knnlab.tables.stated import Stated


def _judge(
    columns: Mapping[str, Column], labels: Ints, siblings: Collection[str]
) -> dict[str, str]:
    """Return the columns that should not be features, each with its reason.

    `siblings` are the other columns of a one-hot block that the label stands in.
    """

    def plain_reasons(rows: Ints) -> dict[str, str]:
        found = {name: reason_to_leave_out(c, labels, rows) for name, c in columns.items()}
        return {name: reason for name, reason in found.items() if reason}

    everything = np.arange(len(labels))
    reasons = plain_reasons(everything)
    # In a table pasted twice even an identifier repeats, so look again without the copies.
    rest = {name: column.codes for name, column in columns.items() if name not in reasons}
    if rest:
        originals = np.flatnonzero(exact_copies(pd.DataFrame(rest), labels) == everything)
        if len(originals) < len(labels):
            reasons = plain_reasons(originals) | reasons

    dummies, in_order = class_indicators(columns, labels), is_sorted_by_class(labels)
    for name, column in columns.items():
        if name in siblings or name in dummies or recodes(column, labels):
            reasons[name] = "recodes label"
        elif name not in reasons and in_order and follows_row_order(column, labels):
            reasons[name] = "row order"
    return reasons


def assign_roles(
    layout: Layout, columns: Mapping[str, Column], label: list[str], labels: Ints, stated: Stated
) -> tuple[dict[str, str], str | None]:
    """Return the role of each column but the `label` ones, and the column of groups."""
    others = {name: column for name, column in columns.items() if name not in label}
    siblings = next((block for block in one_hot_blocks(columns) if label[0] in block), [])
    reasons = _judge(others, labels, siblings)
    first = layout.frame.columns[0]
    if (
        layout.header
        and not layout.header[0].strip()
        and first in others
        and others[first].is_whole
    ):
        reasons[first] = "identifier"  # an index saved by pandas
    kept, group = {*stated.features, *stated.categorical}, stated.group
    if group is None:
        unfit = kept | {name for name in reasons if reasons[name] in ("date", "recodes label")}
        group = find_subject({n: c for n, c in others.items() if n not in unfit}, labels)
    roles = {}
    for name in others:
        if name == group and name not in stated.features:
            roles[name] = "group"
        elif name in stated.ignore or (stated.features and name not in stated.features):
            roles[name] = "ignored"
        elif name in kept:
            roles[name] = "feature"
        else:
            roles[name] = (
                "ignored" if name in layout.schema.ignored else reasons.get(name, "feature")
            )
    return roles, group or None


def with_all_pixels(roles: dict[str, str], shape: tuple[int, int]) -> dict[str, str]:
    """Pixels stay features, even those that are blank in every image."""
    dropped = ["ignored"]
    for more in ([], ["identifier", "date", "group", "row order"], ["recodes label"]):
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
