"""A file's bytes, and their text."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import charset_normalizer

from knnlab.system.errors import Advice, InputError
from knnlab.tables.limits import check_limit

ENCODINGS = ["utf_8", "utf_16", "gb18030", "big5", "cp1252"]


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

    @classmethod
    def from_file(cls, path: Path) -> Source:
        if not path.is_file():
            raise InputError(f"there is no such file in {path.absolute().parent}")
        check_limit("bytes", path.stat().st_size)
        return cls(path, path.read_bytes())

    def stream(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    @cached_property
    def members(self) -> dict[str, int]:
        """The unpacked size of each file in a zip. Anything else has none."""
        if not self.data.startswith(b"PK\x03\x04"):
            return {}
        with opening_as("a workbook or a zip"), zipfile.ZipFile(self.stream()) as archive:
            files = (info for info in archive.infolist() if not info.is_dir())
            return {f.filename: f.file_size for f in files if not is_clutter(f.filename)}

    def head(self) -> bytes:
        """The first few lines, by which a text format is known."""
        return self.data[:100_000].removeprefix(b"\xef\xbb\xbf").lstrip()

    def encoding(self, stated: str | None) -> str:
        """Return the stated encoding, or the likeliest."""
        if stated:
            return stated
        match = charset_normalizer.from_bytes(self.data, cp_isolation=ENCODINGS).best()
        if match is None:
            raise InputError(
                "it is not text, or its encoding is unclear; give one, as in ",
                Advice("encoding", "gbk"),
                ", or save it as CSV UTF-8",
            )
        return match.encoding

    def lines(self, encoding: str) -> Iterator[str]:
        """Yield the lines of text, each ending in a newline of one kind."""
        try:
            for line in io.TextIOWrapper(self.stream(), encoding):
                yield line.replace("\ufeff", "").rstrip("\x1a")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                "it cannot be read with ", Advice("encoding", encoding), f" ({error})"
            ) from None
