"""Writing results so that a failure leaves the old ones whole."""

from __future__ import annotations

import errno
import os
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from knnlab.system.errors import InputError

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def handling_stops(handler: Callable[[int, FrameType | None], object] | int) -> Iterator[None]:
    """Meet Ctrl-C, kill and a closed terminal with a handler, except those that are ignored."""
    heeded = [stop for stop in STOPS if signal.getsignal(stop) is not signal.SIG_IGN]
    previous = {stop: signal.signal(stop, handler) for stop in heeded}
    try:
        yield
    finally:
        for stop, old in previous.items():
            signal.signal(stop, old)


def in_plain_words(error: OSError) -> str:
    """Say what went wrong with a file, and what to do."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full; free some space and try again. Earlier results are untouched"
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) and error.filename:
        return (
            f"{error.filename} is read-only, protected, or open in another program; "
            "close it, or choose another place"
        )
    return str(error)


def check_writable(path: Path) -> None:
    """Find out before the work whether a file could be written, without changing anything."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, so {path} cannot be written")
    for target in (folder, path):
        try:
            if target is folder:
                tempfile.TemporaryFile(dir=folder).close()
            elif path.is_file():
                path.open("r+b").close()  # Windows refuses this while a viewer has the file open
        except OSError as error:
            raise InputError(in_plain_words(OSError(error.errno, error.strerror, target))) from None


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename files in turn. If one fails, those before it are renamed back."""
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((target, source))
    except OSError:
        for source, target in reversed(done):
            source.replace(target)
        raise


def write_together(
    files: Mapping[Path, bytes],
    stale: Iterable[Path] = (),
    aside: Mapping[Path, Path] | None = None,
) -> None:
    """Write all the files or none. `stale` ones go, and old ones in `aside` get a new name."""

    def beside(path: Path, ending: str) -> Path:
        return path.with_name(f".{path.name}.{os.getpid()}.{ending}")

    aside = aside or {}
    drafts = {path: beside(path, "part") for path in files}
    old = {p: beside(p, "old") for p in [*files, *stale] if p.is_file() and p not in aside}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[path])
        with handling_stops(signal.SIG_IGN):
            _move_all([*aside.items(), *old.items(), *((d, path) for path, d in drafts.items())])
            for backup in old.values():
                backup.unlink()
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
