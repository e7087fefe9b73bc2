"""Weka's ARFF, and KEEL's dialect of it."""

from __future__ import annotations

import re
from typing import NamedTuple

import pandas as pd

from knnlab.options import split_list
from knnlab.system.errors import InputError, first_few
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, check_shape

# A quoted text, a brace, a comment or a word. Commas, spaces and tabs all separate them.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|(?:[^ \t,{}%]|(?<=\d)%)+""")
_KEEL_ROLES = re.compile(r"(?i)@(input|output)s?\s+(.*)")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
MISSING = ("?", "<null>")
WEIGHT = "row weight"


class Attribute(NamedTuple):
    name: str
    is_number: bool
    categories: list[str]  # if they are declared


def recognises(source: Source) -> bool:
    return bool(re.match(rb"(?i)(%[^\r\n]*+\s*+)*+@relation\b", source.head()))


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _text(token: str) -> str:
    if token[0] in "'\"" and token[-1] == token[0]:
        return re.sub(r"\\(.)", lambda found: ESCAPES.get(found[1], found[1]), token[1:-1])
    return "" if token in MISSING else token


def _attribute(line: str) -> Attribute:
    tokens = _tokens(line)
    if len(tokens) < 3 or tokens[2].lower() == "relational":
        raise InputError(f"{line!r} is not an attribute that a table's column can hold")
    if tokens[2] == "{":
        return Attribute(_text(tokens[1]), False, [_text(t) for t in tokens[3:] if t != "}"])
    return Attribute(_text(tokens[1]), bool(re.match("(?i)real|integer|numeric", tokens[2])), [])


def _row(number: int, line: str, zeros: list[str]) -> list[str]:
    """Return a row's cells, and then its weight. A sparse row leaves out the `zeros`."""
    tokens, weight = _tokens(line), ""
    if len(tokens) < len(zeros) and not re.search("['\"{]", line):  # as in 1,,2
        tokens = [token.strip() or "?" for token in line.split(",")]
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], tokens[-2]
    if tokens[:1] != ["{"]:
        if len(tokens) != len(zeros):
            raise InputError(
                f"row {number} has {len(tokens)} values, but there are {len(zeros)} attributes"
            )
        return [*map(_text, tokens), weight]
    indices, cells = tokens[1:-1:2], [*zeros, weight]
    if len(tokens) % 2 or not all(i.isdecimal() and int(i) < len(zeros) for i in indices):
        raise InputError(f"row {number} is not pairs of an attribute's number and a value")
    for index, token in zip(indices, tokens[2:-1:2], strict=True):
        cells[int(index)] = _text(token)
    return cells


def _column(cells: pd.Series, attribute: Attribute) -> pd.Series:
    """Return the cells as the declared type."""
    if attribute.is_number:
        wrong, wanted = pd.to_numeric(cells, "coerce").isna(), "a number"
    elif attribute.categories:
        wrong, wanted = (
            ~cells.isin(attribute.categories),
            f"among {first_few(attribute.categories)}",
        )
    else:
        return cells
    if len(faults := cells[wrong & ~cells.isin(["", "nan", "NaN"])]):
        raise InputError(
            f"row {faults.index[0]}, column {attribute.name!r}: {faults.iloc[0]!r} is not {wanted}"
        )
    return cells.mask(wrong, "nan").astype(float) if attribute.is_number else cells


def read(source: Source) -> Layout:
    """Read the table. Row weights become a column that is left out.

    The label is KEEL's output, or the attribute "class". Failing those, Weka takes the last.
    """
    lines = enumerate(map(str.strip, source.lines()), 1)
    attributes, roles = [], {}
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            attributes.append(_attribute(line))
        elif found := _KEEL_ROLES.match(line):
            roles[found[1].lower()] = split_list(found[2])
    rows, skipped, blank = {}, [], []
    for number, line in lines:
        if not line.strip("% "):
            blank.append(number)
        elif line.startswith("%"):
            skipped.append(number)
        else:
            rows[number] = line
    if not attributes or not rows:
        raise InputError("it has no attributes, or no rows of data after a line @data")
    check_shape(len(rows), len(attributes))

    *names, weight = unique_names([*(attribute.name for attribute in attributes), WEIGHT])
    zeros = [next(iter(attribute.categories), "0") for attribute in attributes]
    body = [_row(number, line, zeros) for number, line in rows.items()]
    cells = pd.DataFrame(body, list(rows), [*names, weight], dtype=object)
    declared = dict(zip(names, attributes, strict=True))
    frame = pd.DataFrame({name: _column(cells[name], declared[name]) for name in names})
    if cells[weight].any():
        frame[weight] = cells[weight]
    categorical = [name for name in names if declared[name].categories]
    labels = [*roles.get("output", []), *(n for n in categorical if n.lower() == "class")]
    label = next((name for name in labels if name in names), None)
    used = [*roles.get("input", names), label or names[-1]]
    return Layout(
        frame,
        list(frame),
        skipped,
        blank,
        encoding=source.encoding,
        label=label,
        label_is_last=True,
        categorical=categorical,
        ignored=[name for name in frame if name not in used],
    )
