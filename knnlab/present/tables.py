"""Tables as Markdown that fits a page."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from knnlab.present.escaping import closed_up, number, text

PAGE_WIDTH = 92  # in Latin characters of a table's type
MOST_ROWS, MOST_COLUMNS = 60, 30  # of a DataFrame; the middle is left out
ENDS = 6  # rows or columns kept on each side of it


def spell(value: object, words: Callable[[object], str] = str) -> str:
    """Write a cell: a number as people do, and anything else by `words`."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return number(float(value))
    if isinstance(value, tuple):  # a level of a MultiIndex each
        return " ".join(spell(part, words) for part in value)
    return "—" if value is None or value is pd.NA else words(value)


def _least_width(cell: str) -> int:
    """Return the width of the longest piece that cannot be broken across lines."""
    shown = re.sub(r"&#\d+;", ".", re.sub(r"[*$`]|<[^>]*>|\]\([^)]*\)|\\\w+", "", cell))
    width = sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in shown)
    return min(width, max(8, *map(len, re.findall(r"[!-~]{,20}", shown))))


def pipe_tables(header: Sequence[str], rows: Sequence[Sequence[str]], left: int) -> str:
    """Return a table or, if it is too wide, several that each repeat the first `left` columns."""
    widths = [3 + max(map(_least_width, column)) for column in zip(header, *rows, strict=True)]
    names = list(range(left if left < len(header) / 2 else 1))
    parts = [list(names)]
    for i in range(len(names), len(header)):
        if len(parts[-1]) > len(names) and sum(widths[j] for j in [*parts[-1], i]) > PAGE_WIDTH:
            parts.append(list(names))
        parts[-1].append(i)
    rule = [":--" if i < left else ":-:" for i in range(len(header))]
    return "\n\n".join(
        "\n".join(f"| {' | '.join(row[i] for i in part)} |" for row in (header, rule, *rows))
        for part in parts
    )


def _ends(count: int, most: int) -> list[int]:
    """Return all positions, or the first and the last few with -1 between them."""
    return list(range(count)) if count <= most else [*range(ENDS), -1, *range(count - ENDS, count)]


def frame_as_markdown(frame: pd.DataFrame) -> str:
    """Return a DataFrame as a notebook shows it. Its cells are text, and not Markdown."""
    rows, columns = _ends(len(frame), MOST_ROWS), _ends(frame.shape[1], MOST_COLUMNS)

    def cell(i: int, j: int) -> str:
        return "…" if -1 in (i, j) else spell(frame.iat[i, j], lambda value: text(value, 200))

    def name(labels: pd.Index, i: int) -> str:
        return "…" if i == -1 else spell(labels[i], text)

    corner = " ".join(text(level) for level in frame.index.names if level is not None)
    header = [corner, *(name(frame.columns, j) for j in columns)]
    body = [[name(frame.index, i), *(cell(i, j) for j in columns)] for i in rows]
    size = f"\n\n共 {len(frame)} 行、{frame.shape[1]} 列。" if np.isin(-1, rows + columns) else ""
    return pipe_tables(header, body, left=1) + size


def markdown_cell(value: object) -> str:
    """Keep a cell's Markdown, but not a line break or a bar, which would end the cell."""
    line = closed_up(" ".join(str(value).splitlines()))
    return line if "$" in line else line.replace("|", "&#124;")


def with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Make an index that holds names, and not just row numbers, the first columns."""
    if not any(frame.index.names) and frame.index.dtype.kind in "iu":
        return frame
    names = frame.index.to_frame(index=False).set_axis([n or "" for n in frame.index.names], axis=1)
    return pd.concat([names, frame.reset_index(drop=True)], axis=1)
