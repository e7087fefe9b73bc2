"""A user's file: its bytes and its text. An export reads chapters by it, so it imports little."""

from __future__ import annotations

import codecs
import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from encodings import normalize_encoding
from functools import cached_property
from pathlib import Path, PurePosixPath

from bs4 import UnicodeDammit

from knnlab.options import Reading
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


def check_shape(rows: int, columns: int, what: str = "columns") -> None:
    """Refuse a table that is too long, too wide or too large. `what` names its columns' limit."""
    check_limit("rows", rows)
    check_limit(what, columns)
    check_limit("cells", rows * columns)


UTF8_NAME = 0x800  # the flag by which a zip says that a name is UTF-8


# Beside Unicode's own, the encodings that a guess is seldom wrong about.
TRUSTED_ENCODINGS = ("gbk", "gb18030", "cp1252", "iso8859-1")


def guess_encoding(data: bytes, usual: str | None = None) -> str:
    """Return the first that fits: a byte order mark's, UTF-8, the `usual` one, GB2312, chardet's.

    Most Western text is valid GBK too, but not GB2312. The latter is read as Windows writes it.
    """
    tried = ["utf-8", usual, "gb2312"] if usual else ["utf-8", "gb2312"]
    found = UnicodeDammit(data, user_encodings=tried)
    return (found.original_encoding or "utf-8").replace("gb2312", "gbk")


def unknown_encoding(what: str) -> InputError:
    return InputError(
        f"the encoding of {what} is not UTF-8, and cannot be told for sure; give ",
        Advice("encoding", "gbk"),
        " if it comes from Chinese Windows, ",
        Advice("encoding", "cp1252"),
        " if from Western Windows, or else its own encoding",
    )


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
    """A file, and what is known before it is read. Each format uses what applies to it."""

    path: Path
    options: Reading = field(default_factory=Reading)
    # Only a second file has these three, from the first:
    expected: Collection[str] = ()  # column names by which its header can be known
    widths: Collection[int] = ()  # a table of one of these widths keeps its empty columns
    usual_encoding: str | None = None  # it is tried before any guess
    data: bytes = b""  # the file's content, or what was packed in it

    @classmethod
    def from_file(cls, path: Path) -> Source:
        return cls(path).loaded()

    def loaded(self) -> Source:
        """Return it with the file's content."""
        if not self.path.is_file():
            raise InputError(f"there is no such file in {self.path.absolute().parent}")
        check_limit("bytes", self.path.stat().st_size)
        return replace(self, data=self.path.read_bytes())

    def stream(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    def trusts(self, encoding: str) -> bool:
        """Say whether text may be read in an encoding that was stated or guessed."""
        if self.options.encoding or encoding == self.usual_encoding:
            return True
        name = codecs.lookup(encoding).name
        return name.startswith("utf") or name in TRUSTED_ENCODINGS

    @cached_property
    def encoding_of_names(self) -> str:
        """In a zip, Chinese Windows stores names in GBK and macOS in UTF-8, and neither says so."""
        entries = zipfile.ZipFile(self.stream()).infolist()
        names = [e.orig_filename.encode("cp437") for e in entries if not e.flag_bits & UTF8_NAME]
        return guess_encoding(b"\n".join([*names, b""]), self.options.encoding)

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        with opening_as("a workbook or a zip"):
            return zipfile.ZipFile(self.stream(), metadata_encoding=self.encoding_of_names)

    @cached_property
    def members(self) -> dict[str, zipfile.ZipInfo]:
        """The files in a zip, named with forward slashes. Anything else has none."""
        if not self.data.startswith(b"PK\x03\x04"):
            return {}
        named = {entry.filename.replace("\\", "/"): entry for entry in self._zip.infolist()}
        return {n: entry for n, entry in named.items() if not n.endswith("/") and not is_clutter(n)}

    @cached_property
    def unpacked_size(self) -> int:
        return sum(entry.file_size for entry in self.members.values())

    def read_member(self, name: str) -> bytes:
        check_limit("bytes", self.unpacked_size, " once unpacked")
        with opening_as("a zip"):
            return self._zip.read(self.members[name])

    def head(self) -> bytes:
        """The first few lines, by which a text format is known."""
        return self.data[:100_000].removeprefix(b"\xef\xbb\xbf").lstrip()

    @cached_property
    def encoding(self) -> str:
        """The stated or the guessed encoding, spelt as Python's module for it is."""
        found = self.options.encoding or guess_encoding(self.data, self.usual_encoding)
        encoding = normalize_encoding(found).lower()
        if not self.trusts(encoding):
            raise unknown_encoding("its text")
        return encoding

    def lines(self) -> Iterator[str]:
        """Yield the lines of text, each ending in a newline of one kind."""
        try:
            for line in io.TextIOWrapper(self.stream(), self.encoding):
                yield line.replace("\ufeff", "").rstrip("\x1a")
        except (UnicodeError, LookupError) as error:
            if not self.options.encoding:
                raise unknown_encoding("its text") from None
            raise InputError(
                "it cannot be read with ",
                Advice("encoding", self.encoding),
                f" ({error}); save it as UTF-8",
            ) from None
