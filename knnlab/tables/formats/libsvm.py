"""LIBSVM's lines of a label and index:value pairs."""

from __future__ import annotations

import io
import re

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from knnlab.tables.layout import Layout, OtherRows, Schema
from knnlab.tables.source import Source, check_limit, check_shape, opening_as
from knnlab.tables.stated import Storage

_LINE = re.compile(rb"[-+]?[\d.]+([eE][-+]?\d+)?(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*\s*")


def _content(line: bytes) -> bytes:
    return line.partition(b"#")[0].strip()


def is_libsvm(source: Source) -> bool:
    lines = list(filter(None, map(_content, source.head().splitlines()[:20])))
    whole = lines[:-1] or [line.rpartition(b" ")[0] for line in lines]  # the head ends anywhere
    return any(b":" in line for line in lines) and all(map(_LINE.fullmatch, whole))


def read(source: Source, _: Storage) -> Layout:
    """Read the table. A feature is named by its index, so two files agree on it."""
    check_limit("cells", source.data.count(b":"))
    lines = dict(enumerate(source.data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1))
    rows = [number for number, line in lines.items() if _content(line)]
    with opening_as("LIBSVM"):
        X, y = load_svmlight_file(io.BytesIO(b"\n".join(lines.values())), zero_based=True)
    used = np.unique(X.indices)
    check_shape(len(rows), len(used))
    frame = pd.DataFrame(X[:, used].toarray(), rows, [f"x{j}" for j in used])
    frame.insert(0, "label", y)
    return Layout(
        frame,
        list(frame.columns),
        OtherRows(
            skipped=[n for n, line in lines.items() if line.strip() and not _content(line)],
            blank=[n for n, line in lines.items() if not line.strip()],
        ),
        schema=Schema(label="label", omits_zeros=True),
    )
