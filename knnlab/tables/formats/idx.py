"""MNIST's idx files: the images in one, and their labels in another beside it."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from knnlab.system.errors import InputError
from knnlab.tables.formats.archives import decompressed
from knnlab.tables.formats.arrays import array_layout
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, opening_as

DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def recognises(source: Source) -> bool:
    start = source.data[:4]
    return len(start) == 4 and start[:2] == b"\0\0" and start[2] in DTYPES and 1 <= start[3] <= 3


def idx_array(source: Source) -> np.ndarray:
    """Return the array in an idx file: a type, the lengths of the axes, then the values."""
    with opening_as("an idx file"):
        dtype, axes = np.dtype(DTYPES[source.data[2]]), source.data[3]
        shape = np.frombuffer(source.data, ">u4", axes, offset=4)
        values = np.frombuffer(source.data, dtype, offset=4 + 4 * axes)
        return values.reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def label_files(images: Path) -> list[Path]:
    """Return where the labels of some images may be."""
    name = images.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    return [images.with_name(name + end) for end in ("", ".gz")]


def read(source: Source) -> Layout:
    """Read the images, with the labels from the file that is named like theirs."""
    images = idx_array(source)
    if images.ndim != 3:
        raise InputError("it holds labels; give the idx file of the images, which lies beside it")
    beside = label_files(source.path)
    for path in beside:
        if path != source.path and path.is_file():
            labels = idx_array(decompressed(Source.from_file(path)))
            if labels.shape != images.shape[:1]:
                raise InputError(
                    f"it has {len(images)} images, but {path.name} has {len(labels)} labels"
                )
            return array_layout(images, labels)
    if not source.widths:  # only new rows may come without labels
        raise InputError(f"its labels are missing; put {beside[0].name} beside it")
    return array_layout(images, None)
