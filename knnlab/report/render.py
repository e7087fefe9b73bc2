"""From executed notebooks to HTML and PDF: nbconvert, then pandoc, then Typst."""

from __future__ import annotations

import base64
import html
import json
import re
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pypandoc
import typst
from nbconvert import MarkdownExporter
from nbformat import NotebookNode

from knnlab.present.fonts import ROLES, covers, font_file, printable, web_font
from knnlab.story import KEY
from knnlab.system.errors import BuildError

TEMPLATES = Path(__file__).parent / "templates"
READER = "commonmark+tex_math_dollars+pipe_tables+attributes+fenced_divs"
# A browser draws these although the page does not hold them: the root sign, and italics.
IMPLIED = "√−ℎ" + "".join(map(chr, [*range(0x1D434, 0x1D468), *range(0x1D6E2, 0x1D71C)]))


def attachments(notebook: NotebookNode) -> dict[str, bytes]:
    """Return the figures and results that a notebook's outputs carry, by file name."""
    files: dict[str, str] = {}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            carried = output.get("metadata", {}).get(KEY, {})
            files |= carried.get("files", {})
            if "figure" in carried:
                files[carried["figure"]] = output.data["image/svg+xml"]
    return {name: content.encode() for name, content in files.items()}


def to_markdown(name: str, notebook: NotebookNode) -> str:
    """Return a chapter's prose, outputs and the code cells tagged `show`."""
    exporter = MarkdownExporter(template_file=str(TEMPLATES / "chapter.md.j2"))
    body, _ = exporter.from_notebook_node(notebook)
    return f":::: {{.chapter notebook={name}.ipynb}}\n{body}\n::::\n"


def _pandoc(folder: Path, *arguments: str) -> str:
    command = [pypandoc.get_pandoc_path(), "report.md", "--from", READER, "--standalone"]
    command += ["--lua-filter", str(TEMPLATES / "report.lua"), "--fail-if-warnings", "--wrap=none"]
    done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise BuildError(
            f"pandoc could not convert the report\n{' '.join(done.stderr.split())[:400]}"
        )
    return done.stdout


def _pdf(folder: Path) -> bytes:
    source = _pandoc(folder, "--to=typst", f"--template={TEMPLATES / 'report.typ'}")
    (folder / "report.typ").write_text(source, "utf-8")
    (folder / "fonts").mkdir()
    for path in map(font_file, ROLES):
        (folder / "fonts" / path.name).write_bytes(path.read_bytes())
    try:
        return typst.compile(
            folder / "report.typ",
            root=folder,
            font_paths=[folder / "fonts"],
            ignore_system_fonts=True,
            pdf_standards=["a-2u"],  # this standard makes a missing glyph an error
            timestamp=0,
        )
    except typst.TypstError as error:
        raise BuildError(f"Typst could not set the report\n{error}") from None


def _characters(page: str, tags: str) -> set[str]:
    parts = re.findall(rf"<({tags})\b[^>]*>(.*?)</\1>", page, re.DOTALL)
    return set(html.unescape(re.sub(r"<[^>]*>", "", "".join(body for _, body in parts))))


def _html(folder: Path) -> bytes:
    options = ["--to=html5", "--mathml", "--embed-resources", "--toc", "--toc-depth=2"]
    page = _pandoc(folder, *options, f"--template={TEMPLATES / 'report.html'}")
    maths = _characters(page, "math")
    prose = _characters(re.sub(r"<math\b.*?</math>", "", page, flags=re.DOTALL), "body")
    left = {c for c in prose if c.isprintable()}
    wanted = {
        "bold": _characters(page, "h1|h2|h3|th|strong"),
        "mono": {c for c in _characters(page, "code") if covers("mono", c)},
        "math": maths | set(IMPLIED),
    }
    for role in ("serif", "sans", "extra"):  # each font takes what those before it lack
        wanted[role] = {c for c in left if covers(role, c)}
        left -= wanted[role]
    if left := left | {c for c in maths if c.isprintable() and not covers("math", c)}:
        raise BuildError(f"no font has a glyph for {', '.join(map(ascii, sorted(left)))}")
    faces = "".join(
        f'@font-face {{ font-family: "knnlab {role}"; font-weight: 400 700; '
        f"src: url(data:font/woff2;base64,{base64.b64encode(web_font(role, some)).decode()}); }}\n"
        for role, some in wanted.items()
        if some
    )
    return page.replace("</head>", f"<style>\n{faces}</style>\n</head>", 1).encode()


def render(markdown: str, files: Mapping[str, bytes], cover: Mapping[str, str]) -> dict[str, bytes]:
    """Return report.html and report.pdf. `cover` has the plain title, author and student_id."""
    with tempfile.TemporaryDirectory(prefix="knnlab-") as scratch:
        folder = Path(scratch)
        (folder / "figures").mkdir()
        (folder / "report.md").write_text(markdown, "utf-8")
        plain = {name: printable(value, 120) for name, value in cover.items() if value}
        (folder / "cover.json").write_text(json.dumps(plain))
        for name, content in files.items():
            if name.startswith("figures/"):
                (folder / name).write_bytes(content)
        with ThreadPoolExecutor(1) as pool:
            pdf = pool.submit(_pdf, folder)
            return {"report.html": _html(folder), "report.pdf": pdf.result()}
