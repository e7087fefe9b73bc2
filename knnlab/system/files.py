"""Writing results so that a failure leaves the old ones whole, and nothing else is touched."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from knnlab.system.errors import InputError

MANIFEST = ".knnlab.json"  # the names and hashes of what knnlab wrote into a folder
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


def write_together(files: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
    """Write every file beside its place, then move them all in with Ctrl-C held off."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.part") for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[path])
        with handling_stops(signal.SIG_IGN):
            for path, draft in drafts.items():
                draft.replace(path)
            for path in stale:
                path.unlink(missing_ok=True)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


class OutputFolder:
    """A folder that may also hold the user's own files."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; --out must name a folder")
        self.path, manifest = path, path / MANIFEST
        listed = json.loads(manifest.read_text("utf-8")) if manifest.exists() else {}
        inside = (name for name in listed if (path / name).resolve().is_relative_to(path.resolve()))
        self.ours = {name: listed[name] for name in inside}

    def check(self, names: Iterable[str]) -> None:
        """Refuse names that are taken by files that knnlab did not write."""
        for name in names:
            if name not in self.ours and os.path.lexists(self.path / name):
                raise InputError(
                    f"knnlab did not write {self.path / name}; move it, or choose another --out"
                )

    def publish(
        self, files: Mapping[str, bytes], elsewhere: Mapping[Path, bytes], *, whole: bool
    ) -> None:
        """Write the files. If they are a `whole` result, remove the rest of the last one."""
        self.check(files)
        stale = set(self.ours) - set(files) if whole else set()
        for name in stale | set(files):
            self._set_aside_if_edited(name)
        kept = {name: digest for name, digest in self.ours.items() if name not in stale}
        hashes = kept | {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        manifest = json.dumps(hashes, indent=0, sort_keys=True).encode()
        placed = {self.path / name: data for name, data in {MANIFEST: manifest, **files}.items()}
        write_together({**placed, **elsewhere}, [self.path / name for name in stale])

    def _set_aside_if_edited(self, name: str) -> None:
        path = self.path / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() != self.ours[name]:
            tries = (path.with_stem(f"{path.stem}-edited-{n}") for n in itertools.count(1))
            aside = path.rename(next(other for other in tries if not other.exists()))
            print(f"{path} was edited, and is kept as {aside.name}", file=sys.stderr)
