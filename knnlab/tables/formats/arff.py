"""Weka's ARFF, and KEEL's dialect of it."""

from __future__ import annotations

import re

import pandas as pd
from sklearn.externals import _arff  # liac-arff, which has no wheel of its own

from knnlab.system.errors import InputError
from knnlab.system.value_types import split_list
from knnlab.tables.formats.source import Source, opening_as
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout, Origin, OtherRows, Schema
from knnlab.tables.limits import check_shape
from knnlab.tables.stated import Storage
from knnlab.tables.values import cell_text

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""")
_KEEL_ROLES = re.compile(r"(?i)@(input|output)s?\s+(.*)")


def is_arff(source: Source) -> bool:
    return bool(re.match(rb"(?i)(%[^\r\n]*+\s*+)*+@relation\b", source.head()))


def _standard(line: str) -> str:
    """Spell a line of the header as liac-arff wants it: no range, date or KEEL role."""
    if _KEEL_ROLES.match(line):
        return ""
    if line.lower().startswith("@relation"):
        return "@relation table"
    if not (found := _ATTRIBUTE.match(line)):
        return line
    name, kind = found.groups()
    if kind.startswith("{"):
        return f"@attribute {name} {kind[: kind.rfind('}') + 1]}"
    is_number = re.match("(?i)real|integer|numeric", kind)
    return f"@attribute {name} {'numeric' if is_number else 'string'}"


def read(source: Source, storage: Storage) -> Layout:
    """Read the table. Its label is KEEL's output, or else as in Weka: "class", or the last."""
    encoding = source.encoding(storage.encoding)
    lines = [line.strip() for line in source.lines(encoding)]
    start = next((n for n, line in enumerate(lines, 1) if line.lower().startswith("@data")), 0)
    head, below = lines[:start], list(enumerate(lines[start:], start + 1))
    rows = [number for number, line in below if line and not line.startswith("%")]
    if not start or not rows:
        raise InputError("it has no rows of data after a line @data")
    check_shape(len(rows), sum(bool(_ATTRIBUTE.match(line)) for line in head))
    body = [line.replace("<null>", "?") for _, line in below]
    with opening_as("ARFF"):
        found = _arff.loads("\n".join([*map(_standard, head), *body]))
    kinds = dict(
        zip(
            unique_names([name for name, _ in found["attributes"]]),
            (kind for _, kind in found["attributes"]),
            strict=True,
        )
    )
    frame = pd.DataFrame(found["data"], rows, list(kinds), dtype=object)
    for name, kind in kinds.items():
        column = frame[name]
        frame[name] = column.astype(float) if kind == "NUMERIC" else column.map(cell_text)
    roles = {m[1].lower(): split_list(m[2]) for m in map(_KEEL_ROLES.match, head) if m}
    categorical = [name for name, kind in kinds.items() if isinstance(kind, list)]
    labels = [*roles.get("output", []), *(n for n in categorical if n.lower() == "class")]
    label = next((name for name in labels if name in kinds), frame.columns[-1])
    return Layout(
        frame,
        list(kinds),
        OtherRows(
            header=range(1, start + 1),
            skipped=[number for number, line in below if line.startswith("%") and line.strip("% ")],
            blank=[number for number, line in below if not line.strip("% ")],
        ),
        Origin(encoding=encoding),
        Schema(
            label=label,
            categorical=categorical,
            ignored=[name for name in kinds if name not in [*roles.get("input", kinds), label]],
        ),
    )
