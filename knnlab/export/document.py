"""A notebook as one numbered page of HTML, from which pandoc writes every format.

Each cell becomes the HTML that Jupyter shows for it, reduced to what all formats can show.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bs4 import Comment, PageElement, Tag
from nbformat import NotebookNode

from knnlab.export.cells import CellReader
from knnlab.export.headings import arrange_headings, title_lines
from knnlab.export.markup import element
from knnlab.export.maths import check_formulas
from knnlab.export.numbering import Numbering
from knnlab.export.outline import KEY, Outline
from knnlab.export.pandoc import run_pandoc
from knnlab.export.paragraphs import make_paragraphs
from knnlab.export.pictures import Pictures
from knnlab.present.escaping import one_line

LOGO_HEIGHT = "1in"
MANY_SECTIONS = 12  # with fewer, a report without a cover needs no contents


@dataclass
class Document:
    """What a writer is given. A div of the front matter names a variable of the templates."""

    outline: Outline
    body: Tag
    files: dict[str, bytes]  # the pictures
    places: list[str]  # each cell starts with a comment that holds its number in this list
    warnings: list[str]  # what is not shown as Jupyter shows it
    dead_references: list[str]
    switches: list[str] = field(default_factory=list)  # "has_cover" and "has_contents", if so

    def page(self) -> Tag:
        """Return a copy of the page, for one writer to prepare."""
        return copy.copy(self.body)

    def convert(self, page: Tag | str, folder: Path, *options: str) -> bytes:
        """Return what pandoc makes of a prepared page."""
        switches = [f"--metadata={name}" for name in self.switches]
        return run_pandoc(str(page), folder, "--fail-if-warnings", *switches, *options)


def _variable(name: str, *content: PageElement | str) -> Tag:
    return element("div", *content, **{"data-variable": name})


def _title_block(outline: Outline, own_title: str | None, pictures: Pictures) -> Iterator[Tag]:
    title = outline.title or own_title or outline.parts[0].source.stem
    yield element("head", element("title", one_line(title, 200)))
    if outline.logo:
        logo = pictures.add(outline.logo.read_bytes())
        yield _variable("logo", pictures.element(logo, {"height": LOGO_HEIGHT}))
    first, *others = title_lines(one_line(title, 200))
    lines = _variable("title_lines", first)
    for line in others:
        lines.extend([element("br"), line])
    yield lines
    if own_title not in (None, title) and not outline.parts[0].is_ours:
        yield _variable("subtitle", one_line(own_title, 200))
    for name, text in outline.cover.items():
        value = one_line(text, 120) or element("span", kind="blank")
        yield _variable("cover", one_line(name, 20), element("span", "：", kind="colon"), value)


def _abstract(body: Tag) -> Tag:
    """Take out the sections called 摘要, and then the findings."""
    findings = [finding.extract() for finding in body.find_all("div", class_="finding")]
    abstract, section = _variable("abstract"), ""
    for block in body.find_all(True, recursive=False):
        if block.name == "h1":
            section = block.get_text().strip()
        if section == "摘要":
            abstract.append(block)
    for heading in abstract.find_all("h1"):
        heading.extract()
    if len(findings) == 1:
        abstract.extend(findings[0])
    elif findings:
        abstract.append(element("ul", *(element("li", *one.contents) for one in findings)))
    return abstract


def _add_references(body: Tag, references: Tag) -> None:
    """They end the section 参考文献, or get such a section before any appendix."""
    section, position = "", len(body)
    for heading in body.find_all("h1"):
        if section == "参考文献" or heading.has_attr("data-appendix"):
            position = body.index(heading)
            break
        section = heading.get_text().strip()
    body.insert(position, references)
    if section != "参考文献":
        references.insert_before(element("h1", "参考文献", id="references"))


def _add_front_matter(document: Document, title_block: list[Tag], abstract: Tag) -> None:
    body = document.body
    front = [*title_block, abstract] if abstract.contents else title_block
    if document.outline.cover or abstract.contents:
        document.switches.append("has_cover")
    if len(body.find_all(["h1", "h2"])) >= (1 if document.switches else MANY_SECTIONS):
        document.switches.append("has_contents")
        first = body.find_all(["h1", "h2", "pre"], recursive=False)[0]
        front.append(_variable("preface", *body.contents[: body.index(first)]))  # under the title
    for block in reversed(front):
        body.insert(0, block)


def read_notebook(notebook: NotebookNode, outline: Outline) -> Document:
    """Read a notebook whose cells `NumberCells` has numbered."""
    pictures, numbering = Pictures(outline.folder, outline.is_confined), Numbering(outline)
    is_alone = len(outline.parts) == 1 and not outline.template  # a form has its own title
    own_title = None
    warnings: list[str] = []
    chapters: list[list[tuple[str, Tag]]] = []  # each cell's place and page
    for i, part in enumerate(outline.parts):
        reader = CellReader(part, pictures)
        cells = [cell for cell in notebook.cells if cell.metadata[KEY]["part"] == i]
        places = [part.place(cell.metadata[KEY]["number"]) for cell in cells] or [part.source.name]
        pages = [reader.read(cell) for cell in cells] or [element("div")]
        own_title = arrange_headings(pages, part, is_alone, outline.numbering != "none")
        warnings += dict.fromkeys(reader.warnings)
        chapters.append(list(zip(places, pages, strict=True)))
    warnings += check_formulas([cell for chapter in chapters for cell in chapter])

    targets = []
    for part, chapter in zip(outline.parts, chapters, strict=True):
        for _, page in chapter:
            make_paragraphs(page)
        targets.append(numbering.number([page for _, page in chapter], part.source.name))
    body, places = element("html"), []
    for own, chapter in zip(targets, chapters, strict=True):
        for place, page in chapter:
            numbering.resolve(page, own, place)
            body.extend([Comment(str(len(places))), *page.contents])
            places.append(place)

    abstract, references = _abstract(body), numbering.reference_list()
    if references.contents:
        _add_references(body, references)
    warnings += numbering.warnings
    document = Document(outline, body, pictures.files, places, warnings, numbering.dead_links)
    _add_front_matter(document, list(_title_block(outline, own_title, pictures)), abstract)
    return document
