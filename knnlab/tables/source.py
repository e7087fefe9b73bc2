"""A file's bytes, their text, and the largest input that is accepted."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from encodings import normalize_encoding
from functools import cached_property
from pathlib import Path, PurePosixPath

from bs4 import UnicodeDammit

from knnlab.system.errors import Advice, InputError

LIMITS = {
    "bytes": 500_000_000,  # of a file, and of what a .gz or .zip unpacks to
    "bytes of XML": 2_000_000_000,  # inside a workbook
    "rows": 200_000,
    "columns": 10_000,
    "cells": 60_000_000,
    "classes": 1000,
    "pixels in a file": 25_000_000,
    "pixels an image": 65_536,  # as features, after any shrinking
}


def check_limit(what: str, count: float, *advice: str | Advice) -> None:
    """Refuse more of something than its limit."""
    if count > LIMITS[what]:
        raise InputError(f"it has more than the limit of {LIMITS[what]:,} {what}", *advice)


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too long, too wide or too large."""
    check_limit("rows", rows)
    check_limit("columns", columns)
    check_limit("cells", rows * columns)


UTF8_NAME = 0x800  # the flag by which a zip says that a name is UTF-8


def guess_encoding(data: bytes, stated: str | None = None) -> str:
    """Return the first that fits: the stated one, a byte order mark's, UTF-8, GB2312, chardet's.

    Most Western text is valid GBK too, but not GB2312. The latter is read as Windows writes it.
    """
    found = UnicodeDammit(data, [stated] if stated else [], user_encodings=["utf-8", "gb2312"])
    return (found.original_encoding or "utf-8").replace("gb2312", "gbk")


@contextmanager
def opening_as(what: str) -> Iterator[None]:
    """Turn a library's complaint about a damaged file, of whatever class, into ours."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"it cannot be opened as {what} ({error})") from None


def is_clutter(name: str) -> bool:
    """Say whether a path is something that a system leaves in folders and archives."""
    parts = PurePosixPath(name).parts
    return any(p.startswith(".") or p in ("__MACOSX", "Thumbs.db", "desktop.ini") for p in parts)


@dataclass(frozen=True)
class Source:
    """The content of a file, or of what was packed in it."""

    path: Path
    data: bytes
    stated_encoding: str | None = None

    @classmethod
    def from_file(cls, path: Path, encoding: str | None = None) -> Source:
        if not path.is_file():
            raise InputError(f"there is no such file in {path.absolute().parent}")
        check_limit("bytes", path.stat().st_size)
        return cls(path, path.read_bytes(), encoding)

    def stream(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        """Chinese Windows stores names in GBK and macOS in UTF-8, and neither says so."""
        with opening_as("a workbook or a zip"):
            entries = zipfile.ZipFile(self.stream()).infolist()
            names = [
                e.orig_filename.encode("cp437") for e in entries if not e.flag_bits & UTF8_NAME
            ]
            encoding = guess_encoding(b"\n".join([*names, b""]), self.stated_encoding)
            return zipfile.ZipFile(self.stream(), metadata_encoding=encoding)

    @cached_property
    def members(self) -> dict[str, zipfile.ZipInfo]:
        """The files in a zip, named with forward slashes. Anything else has none."""
        if not self.data.startswith(b"PK\x03\x04"):
            return {}
        named = {entry.filename.replace("\\", "/"): entry for entry in self._zip.infolist()}
        return {n: entry for n, entry in named.items() if not n.endswith("/") and not is_clutter(n)}

    @property
    def unpacked_size(self) -> int:
        return sum(entry.file_size for entry in self.members.values())

    def read_member(self, name: str) -> bytes:
        with opening_as("a zip"):
            return self._zip.read(self.members[name])

    def head(self) -> bytes:
        """The first few lines, by which a text format is known."""
        return self.data[:100_000].removeprefix(b"\xef\xbb\xbf").lstrip()

    @cached_property
    def encoding(self) -> str:
        """The stated or the guessed encoding, spelt as Python's module for it is."""
        return normalize_encoding(self.stated_encoding or guess_encoding(self.data)).lower()

    def lines(self) -> Iterator[str]:
        """Yield the lines of text, each ending in a newline of one kind."""
        try:
            for line in io.TextIOWrapper(self.stream(), self.encoding):
                yield line.replace("\ufeff", "").rstrip("\x1a")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                "it cannot be read with ",
                Advice("encoding", self.encoding),
                f" ({error}); save it as UTF-8",
            ) from None
