"""A table inside a compressed file or a .zip."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from knnlab.system.errors import Advice, InputError, first_few
from knnlab.tables.source import LIMITS, Source, check_limit, opening_as

COMPRESSIONS: dict[bytes, tuple[str, Callable[..., io.BufferedIOBase]]] = {
    rb"\x1f\x8b": ("a .gz", gzip.open),
    rb"BZh[1-9]1AY&SY": ("a .bz2", bz2.BZ2File),
    rb"\xfd7zXZ\0": ("an .xz", lzma.LZMAFile),
}
DESCRIPTIONS = (".names", ".md", ".pdf", ".doc", ".docx", ".info")


def decompressed(source: Source) -> Source:
    """Return what a .gz, a .bz2 or an .xz holds, or any other file as it is."""
    for start, (what, open_packed) in COMPRESSIONS.items():
        if re.match(start, source.data):
            with opening_as(what), open_packed(source.stream()) as packed:
                size = packed.seek(LIMITS["bytes"] + 1)  # unpacks without keeping
                check_limit("bytes", size, " once unpacked")
                packed.seek(0)
                return replace(source, data=packed.read())
    return source


def _describes_data(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return path.suffix in DESCRIPTIONS or path.stem in ("readme", "index", "license", "说明")


def table_in_zip(source: Source) -> Source:
    """Return the one table in a zip, or the stated one of several."""
    wanted = source.options.sheet
    tables = [name for name in source.members if not _describes_data(name)]
    tables = [name for name in tables if wanted in (name, PurePosixPath(name).name)] or tables
    if len(tables) != 1:
        raise InputError(
            f"the zip holds {first_few(tables or source.members)}; pick one table with ",
            Advice("sheet"),
        )
    return replace(source, data=source.read_member(tables[0]))
