"""One reader a format. A file is known by its content, whatever its name says."""

from __future__ import annotations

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

# Each has `recognises` and `read`. The first that recognises a file reads it; what is left is text.
FORMATS = [workbook, arrays, matlab, images, idx, arff, libsvm]


def read_layout(source: Source) -> Layout:
    """Return the table in a file, or in a folder of images."""
    if source.path.is_dir():
        return images.read_folder(source)
    source = archives.decompressed(source.loaded())
    if source.members and not any(module.recognises(source) for module in FORMATS):
        source = archives.decompressed(archives.table_in_zip(source))
    for module in FORMATS:
        if module.recognises(source):
            return module.read(source)
    return text.read(source)


def files_of(path: Path) -> list[Path]:
    """Return every file that reading `path` may open."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path, *idx.label_files(path)]
    return [file for file in files if file.is_file()]
