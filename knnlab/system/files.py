"""Writing files so that nothing is lost: all together, and never over the user's own."""

from __future__ import annotations

import errno
import hashlib
import itertools
import json
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType

from filelock import FileLock

from knnlab.system.errors import InputError

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def handling_stops(handler: Callable[[int, FrameType | None], object] | int) -> Iterator[None]:
    """Meet Ctrl-C, kill and a closed terminal with a handler, except those that are ignored."""
    with ExitStack() as restore:
        for stop in STOPS:
            if signal.getsignal(stop) is not signal.SIG_IGN:
                previous = signal.signal(stop, handler)
                restore.callback(signal.signal, stop, previous)
        yield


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
    tried = folder
    try:
        # On Windows, tempfile would take a refusal for a name that is in use, and go on trying.
        trial = folder / f".knnlab-{secrets.token_hex(8)}"
        trial.touch(exist_ok=False)
        trial.unlink()
        if path.is_file():
            tried = path
            path.open("r+b").close()  # Windows refuses this while a viewer has the file open
    except OSError as error:
        error.filename = tried
        raise InputError(in_plain_words(error)) from None


def _hidden_name(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.{ending}")


def _free_name(path: Path) -> Path:
    tries = (path.with_stem(f"{path.stem}-edited-{n}") for n in itertools.count(1))
    return next(other for other in tries if not other.exists())


def write_together(
    files: Mapping[Path, bytes], stale: Iterable[Path] = (), edited: Collection[Path] = ()
) -> None:
    """Write all the files or none. `stale` ones go, but `edited` ones are kept under new names."""
    old = {
        path: _free_name(path) if path in edited else _hidden_name(path, "old")
        for path in [*files, *stale]
        if path.is_file()
    }
    moves = list(old.items())
    with ExitStack() as drafts:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = _hidden_name(path, "part")
            drafts.callback(draft.unlink, missing_ok=True)
            draft.write_bytes(content)
            moves.append((draft, path))
        with handling_stops(signal.SIG_IGN), ExitStack() as undo:
            for source, target in moves:
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
            for path, moved in old.items():
                if path in edited:
                    print(f"{path} was edited, and is kept as {moved.name}", file=sys.stderr)
                else:
                    moved.unlink()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class OutputFolder:
    """A folder with a record: a file that lists the names and hashes of what knnlab wrote there.

    Another command may write here meanwhile, so each use reads the record under a lock.
    """

    def __init__(self, path: Path, record: str = ".knnlab.json") -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; --out must name a folder")
        self.path = path
        self.record = path / record
        key = _digest(bytes(Path.home()) + bytes(self.record.resolve()))
        self.lock = FileLock(Path(tempfile.gettempdir(), f"knnlab-{key[:20]}.lock"))

    def ours(self) -> dict[str, str]:
        """Return the name and the hash of each file that knnlab wrote here."""
        try:
            with self.lock:
                listed = json.loads(self.record.read_bytes()) if self.record.exists() else {}
            return {
                name: digest
                for name, digest in listed.items()
                if (self.path / name).resolve().is_relative_to(self.path.resolve())
            }
        except (ValueError, AttributeError):
            raise InputError(
                f"{self.record} is empty or damaged, so knnlab cannot tell its own files there "
                "from yours; delete it and move the earlier results away, or choose another --out"
            ) from None

    def check(self, names: Iterable[str]) -> None:
        """Refuse names that cannot be written, or that files of the user's have taken."""
        with self.lock:
            ours = self.ours()
            for name in names:
                if name not in ours and os.path.lexists(self.path / name):
                    raise InputError(
                        f"knnlab did not write {self.path / name}; move it, or choose another --out"
                    )
                check_writable(self.path / name)

    def publish(
        self, files: Mapping[str, bytes], elsewhere: Mapping[Path, bytes], *, whole: bool
    ) -> None:
        """Write the files. If they are a `whole` result, remove the rest of the last one."""
        with self.lock:
            self.check(files)
            ours = self.ours()
            stale = set(ours) - set(files) if whole else set()
            edited = []
            for name in [*stale, *files]:
                path = self.path / name
                listed = ours.pop(name, None)
                if path.is_file() and _digest(path.read_bytes()) != listed:
                    edited.append(path)
            ours |= {name: _digest(content) for name, content in files.items()}
            placed = {self.path / name: content for name, content in files.items()}
            placed[self.record] = json.dumps(ours, indent=0, sort_keys=True).encode()
            write_together({**placed, **elsewhere}, [self.path / name for name in stale], edited)
