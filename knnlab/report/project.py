"""The small project that `knnlab new` starts."""

from __future__ import annotations

from pathlib import Path

from knnlab.system.errors import InputError
from knnlab.system.files import write_together

STARTER = Path(__file__).parent / "starter"


def start_project(folder: Path) -> list[str]:
    """Copy the starter's files into a folder, replacing none; return their names."""
    files = {folder / path.name: path.read_bytes() for path in sorted(STARTER.glob("*.*"))}
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists; choose another folder")
    write_together(files)
    return [path.name for path in files]
