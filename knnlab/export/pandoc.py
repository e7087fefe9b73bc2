"""Finding a pandoc that works, and calling it."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from knnlab.system.errors import BuildError

OLDEST = (3, 6)
TEMPLATES = Path(__file__).parent / "templates"
STRICT = "--fail-if-warnings"  # for a whole page, of which nothing may be lost
NEXT = "\ufdd0"  # parts the snippets of one call; Unicode sets it aside for such use


@cache
def _version(program: str) -> tuple[int, ...]:
    try:
        done = subprocess.run([program, "--version"], capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return ()
    found = re.search(rb"(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, found.groups())) if found else ()


def find_pandoc() -> str:
    """Return the pandoc that PYPANDOC_PANDOC names; or else the bundled one, or the system's."""
    package = find_spec("pypandoc")
    bundled = package and package.origin and Path(package.origin).parent / "files"
    programs = [shutil.which("pandoc", path=bundled or ""), shutil.which("pandoc")]
    if stated := os.environ.get("PYPANDOC_PANDOC"):
        programs = [stated]
    for program in filter(None, programs):
        if _version(program) >= OLDEST:
            return program
    raise BuildError(
        "no pandoc {}.{} or newer can start here, and the report needs one\n".format(*OLDEST)
        + "On Apple silicon the bundled one needs Rosetta: `softwareupdate --install-rosetta`. "
        "Elsewhere install it from https://pandoc.org/installing.html, or with "
        "`conda install -c conda-forge pandoc`"
    )


def run_pandoc(page: str, folder: Path, *options: str) -> bytes:
    """Convert HTML in a folder. Paths are relative to it: Windows cannot spell every other one."""
    command = [find_pandoc(), "--from=html-auto_identifiers", "-L", "filter.lua", "--wrap=none"]
    environment = os.environ | {"SOURCE_DATE_EPOCH": "315532800"}  # the same bytes each time
    done = subprocess.run(
        [*command, *options], cwd=folder, capture_output=True, env=environment, input=page.encode()
    )
    if done.returncode:
        message = " ".join(done.stderr.decode(errors="replace").split())
        raise BuildError(f"pandoc failed: {message[:400]}")
    return done.stdout


def convert_each(snippets: list[str], *options: str) -> list[str]:
    """Convert some pieces of HTML, in one call."""
    if not snippets:
        return []
    return run_pandoc(NEXT.join(snippets), TEMPLATES, *options).decode().split(NEXT)


if __name__ == "__main__":  # make setup
    try:
        find_pandoc()
    except BuildError as error:
        sys.exit(f"knnlab: {error}")
