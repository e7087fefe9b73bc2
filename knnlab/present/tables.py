"""Tables as Markdown."""

from __future__ import annotations

import pandas as pd
from pandas.api.types import infer_dtype

from knnlab.present.escaping import closed_up, pipe_table

FRACTIONS = ("floating", "mixed-integer-float")


def _markdown_cell(value: object) -> str:
    """Keep a cell's Markdown, but not a line break or a bar, which would end the cell."""
    if isinstance(value, tuple):  # a level of a MultiIndex each
        return " ".join(map(_markdown_cell, value))
    line = "—" if pd.isna(value) is True else closed_up(" ".join(str(value).splitlines()))
    return line if "$" in line else line.replace("|", "&#124;")


def _written(column: pd.Series) -> list[str]:
    """Numbers get the digits that pandas shows, and so all have as many decimals."""
    if infer_dtype(column) not in FRACTIONS:
        return list(map(_markdown_cell, column))
    lines = column.astype(float).to_string(index=False, header=False, na_rep="—").splitlines()
    return [line.strip() for line in lines]


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Make the index the first columns, unless it only counts the rows from 0."""
    if not any(frame.index.names) and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame
    names = frame.index.to_frame(index=False).set_axis([n or "" for n in frame.index.names], axis=1)
    return pd.concat([names, frame.reset_index(drop=True)], axis=1)


def frame_as_markdown(frame: pd.DataFrame, left: int, with_index: bool) -> str:
    """Return a table whose first `left` columns are flush left, and its numbers flush right."""
    columns = [column for _, column in (_with_row_names(frame) if with_index else frame).items()]
    sides = ["--:" if infer_dtype(one) in ("integer", *FRACTIONS) else ":-:" for one in columns]
    sides[:left] = [":--"] * min(left, len(columns))
    rows = list(zip(*map(_written, columns), strict=True)) if len(frame) else []
    return pipe_table([_markdown_cell(column.name) for column in columns], rows, sides)
