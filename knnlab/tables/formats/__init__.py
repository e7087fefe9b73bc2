"""One reader a format. A file is known by its content, whatever its name says."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from knnlab.tables.formats import (
    archives,
    arff,
    arrays,
    idx,
    images,
    libsvm,
    matlab,
    text,
    workbook,
)
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source

# Each format's test and reader. The first whose test passes is taken; what is left is text.
FORMATS: list[tuple[Callable[[Source], bool], Callable[[Source], Layout]]] = [
    (workbook.is_workbook, workbook.read),
    (arrays.is_npz, arrays.read_npz),
    (matlab.is_matlab, matlab.read),
    (images.is_zip_of_images, images.read_zip),
    (idx.is_idx, idx.read),
    (arff.is_arff, arff.read),
    (libsvm.is_libsvm, libsvm.read),
]


def read_layout(source: Source) -> Layout:
    """Return the table in a file, or in a folder of images."""
    if source.path.is_dir():
        return images.read_folder(source)
    source = archives.decompressed(source.loaded())
    if source.members and not any(test(source) for test, _ in FORMATS):
        source = archives.decompressed(archives.table_in_zip(source))
    read = next((read for test, read in FORMATS if test(source)), text.read)
    return read(source)


def files_of(path: Path) -> list[Path]:
    """Return every file that reading `path` may open."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path, *idx.label_files(path)]
    return [file for file in files if file.is_file()]
