"""The PDF, set by Typst."""

import json
import re
import shutil
import unicodedata
from pathlib import Path
from urllib.parse import unquote

import typst
from bs4 import Comment, Tag

from knnlab.export.document import Document
from knnlab.export.markup import element, fitting_size, raw, surround
from knnlab.export.maths import respell_for_typst
from knnlab.export.pandoc import STRICT, run_pandoc
from knnlab.present.fonts import FILES, font_file, substitute
from knnlab.system.errors import BuildError

SHORT_LINES, SHORT_CHARACTERS = 16, 2000  # a table within both stays on one page
CODE_SIZE, CODE_ROOM = 8, 439  # points, as in template.typ
FUNCTIONS = {  # for each class of div or span, the function that sets it; see template.typ
    "picture": "picture",
    "figure": "picture",
    "table": "tabular",
    "center": "aligned(center)",
    "right": "aligned(right)",
    "references": "references",
    "lead": "lead",
    "listing": "listing",
    "figure-caption": "caption(above: 0.95em)",
    "table-caption": "caption(sticky: true, below: 0.8em)",
    "colour": 'text(fill: rgb("#{color}"))',
}
SPANS = {  # those that the template writes in its own way
    "colon": "], [",
    "blank": "#box(width: 11em, height: 0.9em, stroke: (bottom: 0.5pt));",
}


def _call(tag: Tag, function: str) -> None:
    """Give the content of a div or a span to a function."""
    label = f" <{tag['id']}>" if tag.get("id") else ""
    surround(tag, f"#{function}[", "];" if tag.name == "span" else f"]{label}")


def _prepared(page: Tag) -> Tag:
    respell_for_typst(page)
    for tag in page.find_all(["div", "span"], class_=list(FUNCTIONS)):
        _call(tag, FUNCTIONS[str(tag["class"])].format_map(tag.attrs))
    for block in page.find_all(class_="equation"):
        _call(block, f"numbered({json.dumps(block['number'], ensure_ascii=False)})")
    for table in page.find_all("table"):
        lines = len(table.select("tbody > tr, br, p"))
        is_short = json.dumps(lines <= SHORT_LINES and len(table.text) < SHORT_CHARACTERS)
        columns = len(table.find_all("col", recursive=False))
        _call(table.wrap(element("div")), f"fitted({is_short}, {columns})")
    for code in page.find_all("pre", class_=["output", "text"]):
        if (size := fitting_size(code.text, CODE_SIZE, CODE_ROOM)) < CODE_SIZE:
            _call(code.wrap(element("div")), f"small-code({size}pt)")
    for cell in page.find_all("th"):
        if cell.contents and not cell.find(["p", "div", "ul", "ol", "pre"]):
            cell.append(element("strong", *cell.contents))
    for span in page.find_all("span", class_=list(SPANS)):
        span.replace_with(raw("span", SPANS[str(span["class"])]))
    for mark in page.find_all("mark"):
        mark.name = "span"
        _call(mark, "highlight")
    for picture in page.find_all("img"):
        picture.replace_with(
            raw("span", f'#box(image("{picture["src"]}", width: {picture["width"]}));')
        )
    for comment in page.find_all(string=lambda text: isinstance(text, Comment)):
        comment.replace_with(raw("div", f"// in cell {comment}\n"))
    return page


def _place(error: typst.TypstError, source: str) -> str:
    """Return the cell that an error lies in."""
    line = re.search(r"┌─ .*:(\d+):\d+", error.diagnostic)
    above = source.split("\n")[: int(line[1])] if line else []
    cells = re.findall(r"(?m)^// in cell (.*)", "\n".join(above))
    return unquote(cells[-1]) if cells else "the report"


def _with_our_glyphs(page: str, document: Document) -> str:
    """Return the page with only such characters as our fonts have."""
    page = unicodedata.normalize("NFC", page)
    changes = {c: substitute(c, ("sans", "extra", "math")) for c in set(page) if not c.isascii()}
    lacking = [c for c in sorted(changes) if c.isprintable() and c not in (changes[c], "\ufe0f")]
    if lacking:
        document.warnings.append(f"the PDF's fonts lack {' '.join(lacking[:20])}")
    return page.translate(str.maketrans(changes))


def write(document: Document, folder: Path) -> bytes:
    page = _with_our_glyphs(str(_prepared(document.page())), document)
    source = run_pandoc(page, folder, STRICT, "--to=typst", "--template=template.typ").decode()
    for role in FILES:  # they lie among others, which must not be used
        shutil.copyfile(font_file(role), folder / f"{role}.otf")
    try:
        return typst.compile(  # type: ignore[misc]
            source.encode(),
            root=folder,
            font_paths=[folder],
            ignore_system_fonts=True,
            pdf_standards=["a-2u"],  # this standard makes a missing glyph an error
            timestamp=0,
        )
    except typst.TypstError as error:
        raise BuildError(f"{_place(error, source)}: it cannot be set in the PDF: {error}") from None
