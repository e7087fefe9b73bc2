"""New rows that are unlike the training rows.

An unusual row gets a class and a note. Only many rows can show that a whole column is in another
unit or spelling, and only that is refused.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from knnlab.system.errors import Advice, InputError
from knnlab.tables.stated import listing
from knnlab.tables.suspects import tells_the_class
from knnlab.tables.table import Table

ENOUGH_ROWS = 10  # to judge a column by
GREY_LEVEL = "mean grey level"
WAY_OUT = ("mend it, or leave the column out with ", Advice("ignore"))


def _is_outside(new: pd.Series, training: pd.Series, margin: float) -> pd.Series:
    """Say which values lie beyond the training range, by more than this share of that range."""
    low, high = training.min(), training.max()
    return (new < low - margin * (high - low)) | (new > high + margin * (high - low))


def _is_in_another_unit(new: pd.Series, training: pd.Series) -> bool:
    """Most values are a whole range away, or ten times as small as small training values."""
    if training.nunique() > 1 and _is_outside(new, training, margin=1).mean() > 0.5:
        return True
    small = training.abs().quantile(0.1)
    return bool(((new.abs() < small / 10) & (new != 0)).mean() > 0.5 and new.abs().max() < small)


def _check_column(name: str, new: pd.Series, table: Table) -> None:
    training, given = table.data[name], new.dropna()
    if given.empty and training.notna().mean() > 0.8 and tells_the_class(training, table.target):
        raise InputError(f"column {name!r} matters, and is empty; ", *WAY_OUT)
    if len(given) < ENOUGH_ROWS or table.type_of(name) == "date":  # later days will come
        return
    if training.dtype == "category":
        is_respelt = given.nunique() > 1 and not given.isin(training.cat.categories).any()
        if is_respelt and (len(table.features) == 1 or tells_the_class(training, table.target)):
            raise InputError(
                f"column {name!r} holds only values that TRAIN lacks, "
                f"{listing(given.unique(), 3)}, where TRAIN has "
                f"{listing(training.cat.categories, 3)}; ",
                *WAY_OUT,
            )
    elif _is_in_another_unit(given, training):
        raise InputError(
            f"column {name!r} runs from {given.min():g} to {given.max():g}, but in TRAIN from "
            f"{training.min():g} to {training.max():g}; is it in another unit? Then ",
            *WAY_OUT,
        )


def _check_pixels(new: pd.DataFrame, training: pd.DataFrame) -> None:
    """Grey levels on another scale, or light on dark where training has dark on light."""
    top, training_top = np.nanmax(new.abs()), np.nanmax(training.abs())
    means, training_means = new.mean(axis=1), training.mean(axis=1)
    is_outside = _is_outside(means, training_means, margin=0.5)
    if top > 10 * training_top or 0 < top < training_top / 10 or is_outside.mean() > 0.5:
        raise InputError(
            f"its {GREY_LEVEL} is {means.mean():.3g}, but TRAIN's is {training_means.mean():.3g}; "
            "give them the same range of levels, and the same background"
        )


def check_columns(new: pd.DataFrame, table: Table) -> None:
    """Refuse new rows that are enough to show a column in another unit or spelling."""
    if len(new) < ENOUGH_ROWS:
        return
    if table.image_shape:
        _check_pixels(new, table.data)
        return
    for name in table.features:
        _check_column(name, new[name], table)


def row_notes(new: pd.DataFrame, table: Table) -> dict[int, str]:
    """Return, for each unusual row, what it holds that the training rows do not."""
    known = table.data
    if table.image_shape:
        new, known = (rows.mean(axis=1).to_frame(GREY_LEVEL) for rows in (new, known))
    notes: dict[int, list[str]] = {}
    dates = table.features_read_as("date")
    for name, training in known.items():
        given = new[name].dropna()
        if training.dtype == "category":
            unusual = given[~given.isin(training.cat.categories)].astype(object)
            texts = [f"{name} {value!r} is not in TRAIN" for value in unusual]
        else:
            unusual = given[_is_outside(given, training, margin=0.5)]
            extent = f"{training.min():g} to {training.max():g}"
            texts = [f"{name} {value:g} is far outside TRAIN's {extent}" for value in unusual]
            if name in dates:
                texts = [f"{name} is far outside TRAIN's period"] * len(unusual)
        for row, text in zip(unusual.index, texts, strict=True):
            notes.setdefault(row, []).append(text)
    return {row: "; ".join(notes[row]) for row in sorted(notes)}
