"""A folder of results that may also hold the user's own files, which are never lost."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from knnlab.system.errors import InputError
from knnlab.system.files import check_writable, write_together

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
