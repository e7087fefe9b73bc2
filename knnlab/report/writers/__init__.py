"""One writer an output format. All start from the same numbered document."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from knnlab.present.fonts import printable
from knnlab.report.document import Document
from knnlab.report.pandoc import run_pandoc
from knnlab.report.writers import html, pdf, word

TEMPLATES = Path(__file__).parents[1] / "templates"
# A writer is given pandoc, and a folder that holds document.json, the pictures and the templates.
WRITERS: dict[str, Callable[[str, Path], bytes]] = {
    "report.pdf": pdf.write,
    "report.html": html.write,
    "report.docx": word.write,
}


def render(
    pandoc: str,
    document: Document,
    title: str | None,
    cover: Mapping[str, str],
    references: Mapping[str, str],
    always_listed: Sequence[str] = (),
) -> dict[str, bytes]:
    """Return the report in each format. The title, the cover and the references are plain text."""
    source = {
        "title": title and printable(title, 120),
        "cover": [[printable(name, 20), printable(value, 120)] for name, value in cover.items()],
        "references": {key: printable(entry, 1000) for key, entry in references.items()},
        "always_listed": list(always_listed),
        "chapters": document.parts,
        "pictures": {
            name: document.pictures.widths.get(name, 0) for name in document.pictures.files
        },
    }
    with tempfile.TemporaryDirectory(prefix="knnlab-") as scratch:
        folder = Path(scratch)
        for template in TEMPLATES.glob("*.*"):
            shutil.copyfile(template, folder / template.name)
        for name, content in document.pictures.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        (folder / "source.json").write_text(json.dumps(source))
        run_pandoc(
            pandoc,
            folder,
            "--from=commonmark",
            "-L",
            "read.lua",
            "-L",
            "number.lua",
            "-o",
            "document.json",
        )
        with ThreadPoolExecutor() as pool:
            written = {name: pool.submit(write, pandoc, folder) for name, write in WRITERS.items()}
            return {name: future.result() for name, future in written.items()}
