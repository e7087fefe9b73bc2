"""Writing results so that a failure leaves the old ones whole, and nothing else is touched."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

MANIFEST = ".knnlab.json"  # the names that knnlab wrote into a folder


@contextmanager
def _uninterrupted() -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def write_together(files: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
    """Write every file beside its place, then move them all in with Ctrl-C held off."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.part") for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[path])
        with _uninterrupted():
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
        listed = json.loads(manifest.read_text("utf-8")) if manifest.exists() else []
        self.ours = {
            name for name in listed if (path / name).resolve().is_relative_to(path.resolve())
        }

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
        stale = self.ours - set(files) if whole else set()
        manifest = json.dumps(sorted((self.ours | set(files)) - stale), indent=0).encode()
        placed = {self.path / name: data for name, data in {MANIFEST: manifest, **files}.items()}
        write_together({**placed, **elsewhere}, [self.path / name for name in stale])
