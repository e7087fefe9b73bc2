"""Writing files so that nothing is lost: all together, and never over the user's own."""

from __future__ import annotations

import errno
import hashlib
import itertools
import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from filelock import FileLock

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


MANIFEST = ".knnlab.json"  # the names and hashes of what knnlab wrote into a folder


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _free_name(path: Path) -> Path:
    tries = (path.with_stem(f"{path.stem}-edited-{n}") for n in itertools.count(1))
    return next(other for other in tries if not other.exists())


class OutputFolder:
    """Another command may write here meanwhile, so each use reads the manifest under a lock."""

    def __init__(self, path: Path, manifest: str = MANIFEST) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; --out must name a folder")
        self.path, self.manifest = path, path / manifest
        key = _digest(bytes(Path.home()) + bytes(self.manifest.resolve()))
        self.lock = FileLock(Path(tempfile.gettempdir(), f"knnlab-{key[:20]}.lock"))

    def ours(self) -> dict[str, str]:
        """Return the name and the hash of each file that knnlab wrote here."""
        try:
            with self.lock:
                listed = json.loads(self.manifest.read_bytes()) if self.manifest.exists() else {}
            return {
                name: digest
                for name, digest in listed.items()
                if (self.path / name).resolve().is_relative_to(self.path.resolve())
            }
        except (ValueError, AttributeError):
            raise InputError(
                f"{self.manifest} is empty or damaged, so knnlab cannot tell its own files there "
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
            replaced = {name: self.path / name for name in stale | set(files)}
            aside = {
                path: _free_name(path)
                for name, path in replaced.items()
                if path.is_file() and _digest(path.read_bytes()) != ours[name]
            }
            kept = {name: digest for name, digest in ours.items() if name not in stale}
            hashes = kept | {name: _digest(content) for name, content in files.items()}
            placed = {self.path / name: content for name, content in files.items()}
            placed[self.manifest] = json.dumps(hashes, indent=0, sort_keys=True).encode()
            write_together({**placed, **elsewhere}, [self.path / name for name in stale], aside)
        for path, other in aside.items():
            print(f"{path} was edited, and is kept as {other.name}", file=sys.stderr)
