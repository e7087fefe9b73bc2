"""LIBSVM's lines of a label and index:value pairs."""

from __future__ import annotations

import io
import re

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, check_limit, check_shape, opening_as

_LINE = re.compile(rb"[-+]?[\d.]+([eE][-+]?\d+)?(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*\s*")


def _content(line: bytes) -> bytes:
    return line.partition(b"#")[0].strip()


def recognises(source: Source) -> bool:
    lines = list(filter(None, map(_content, source.head().splitlines()[:20])))
    whole = lines[:-1] or [line.rpartition(b" ")[0] for line in lines]  # the head ends anywhere
    return any(b":" in line for line in lines) and all(map(_LINE.fullmatch, whole))


def read(source: Source) -> Layout:
    """Read the table. A feature is named by its index, so two files agree on it."""
    check_limit("cells", source.data.count(b":"))
    lines = source.data.removeprefix(b"\xef\xbb\xbf").splitlines()
    with opening_as("LIBSVM"):
        X, y = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    rows, skipped, blank = [], [], []
    for number, line in enumerate(lines, 1):
        if _content(line):
            rows.append(number)
        elif line.strip():
            skipped.append(number)
        else:
            blank.append(number)
    used = np.unique(X.indices)
    check_shape(len(rows), len(used))
    frame = pd.DataFrame(X[:, used].toarray(), rows, [f"x{j}" for j in used])
    frame.insert(0, "label", y)
    return Layout(frame, list(frame), skipped, blank, label="label", omits_zeros=True)
