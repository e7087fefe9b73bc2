"""What a wheel holds beyond the packages. Hatchling finds this file by its name."""

from __future__ import annotations

import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CARRIED = ("notebooks/*.ipynb", "notebooks/*.toml", "data/sonar.all-data", "data/README.md")


class Contents(BuildHookInterface):
    """Adds the notebooks and sonar to a wheel, and the checkout's path to an editable install."""

    def initialize(self, version: str, build_data: dict[str, dict[str, str]]) -> None:
        if version != "editable":
            for pattern in CARRIED:
                for path in Path(self.root).glob(pattern):
                    inside = f"knnlab/{path.parent.name}/{path.name}"
                    build_data["force_include"][str(path)] = inside
            return
        # Python before 3.13 reads a .pth file in the locale's encoding, and a Chinese folder
        # name in UTF-8 stops it at start-up under GBK. So the path is escaped to ASCII.
        self.scratch = tempfile.TemporaryDirectory()
        link = Path(self.scratch.name, "knnlab.pth")
        link.write_text(f"import sys; sys.path.append({self.root!a})\n", encoding="ascii")
        build_data["force_include_editable"][str(link)] = link.name
