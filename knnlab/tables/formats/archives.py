"""A table inside a .gz or a .zip."""

from __future__ import annotations

import gzip
import zipfile
from pathlib import PurePosixPath

from knnlab.system.errors import Advice, InputError
from knnlab.tables.formats.source import Source, opening_as
from knnlab.tables.limits import LIMITS, check_limit
from knnlab.tables.stated import listing

DESCRIPTIONS = (".names", ".md", ".pdf", ".doc", ".docx", ".info")


def without_gzip(source: Source) -> Source:
    """Return what a .gz holds, or any other file as it is."""
    if not source.data.startswith(b"\x1f\x8b"):
        return source
    with opening_as("a .gz"), gzip.open(source.stream()) as packed:
        size = packed.seek(LIMITS["bytes"] + 1)  # unpacks without keeping, and stops at the end
        check_limit("bytes", size, " once unpacked")
        packed.seek(0)
        return Source(source.path, packed.read())


def _describes_data(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return path.suffix in DESCRIPTIONS or path.stem in ("readme", "index", "license", "说明")


def table_in_zip(source: Source, wanted: str | None) -> Source:
    """Return the one table in a zip, or the `wanted` one of several."""
    tables = [name for name in source.members if not _describes_data(name)]
    if len(tables) > 1 and wanted:
        tables = [name for name in tables if wanted in (name, PurePosixPath(name).name)] or tables
    if len(tables) != 1:
        raise InputError(
            f"the zip holds {listing(tables or source.members)}; pick one table with ",
            Advice("sheet"),
        )
    check_limit("bytes", source.members[tables[0]], " once unpacked")
    with opening_as("a zip"), zipfile.ZipFile(source.stream()) as archive:
        return Source(source.path, archive.read(tables[0]))
