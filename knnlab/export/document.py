"""A notebook as one numbered page of HTML, from which pandoc writes every format.

Each cell becomes the HTML that Jupyter shows for it, reduced to what all formats can show.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from bs4 import Comment, PageElement, Tag
from nbformat import NotebookNode

from knnlab.export.cells import CellReader
from knnlab.export.headings import arrange_headings, title_lines
from knnlab.export.markup import element
from knnlab.export.maths import check_formulas
from knnlab.export.numbering import ABSTRACT, Numbering
from knnlab.export.outline import Outline
from knnlab.export.paragraphs import make_paragraphs
from knnlab.export.pictures import Pictures
from knnlab.present import KEY
from knnlab.present.escaping import one_line

LOGO_HEIGHT = "1in"
MANY_SECTIONS = 12  # with fewer, a report without a cover needs no contents


@dataclass
class Document:
    """What a writer is given.

    Each div of the front matter names a variable of the templates. Each cell starts with a comment
    that names it, quoted as in a URL.
    """

    outline: Outline
    body: Tag
    files: dict[str, bytes]  # the pictures
    warnings: list[str]  # what is not shown as Jupyter shows it
    dead_references: list[str]

    def page(self) -> Tag:
        """Return a copy of the page, for one writer to prepare."""
        return copy.copy(self.body)


def _variable(name: str, *content: PageElement | str) -> Tag:
    return element("div", *content, variable=name)


def _title_block(outline: Outline, own_title: str | None, pictures: Pictures) -> Iterator[Tag]:
    title = outline.title or own_title or outline.parts[0].source.stem
    yield element("head", element("title", one_line(title, 200)))
    if outline.logo:
        yield _variable("logo", pictures.add(outline.logo.read_bytes(), {"height": LOGO_HEIGHT}))
    lines = _variable("title_lines", *title_lines(one_line(title, 200)))
    for line in lines.contents[1:]:
        line.insert_before(element("br"))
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
            section = block.text.strip()
            if section == ABSTRACT:
                block.extract()
        elif section == ABSTRACT:
            abstract.append(block)
    if len(findings) == 1:
        abstract.extend(findings[0])
    elif findings:
        abstract.append(element("ul", *(element("li", *one.contents) for one in findings)))
    return abstract


def _add_references(body: Tag, references: Tag) -> None:
    """They end the section 参考文献, or get such a section before any appendix."""
    section = ""
    body.append(references)
    for heading in body.find_all("h1"):
        if section == "参考文献" or heading.text.startswith("附录"):
            heading.insert_before(references)
            break
        section = heading.text.strip()
    if section != "参考文献":
        references.insert_before(element("h1", "参考文献", id="references"))


def _front_matter(body: Tag, abstract: Tag, outline: Outline) -> Iterator[Tag]:
    """Yield what follows the title block. The text before the first section stays under it."""
    has_cover = outline.cover or abstract.contents
    if abstract.contents:
        yield abstract
    if has_cover:
        yield _variable("has_cover", "yes")
    if len(body.find_all(["h1", "h2"], recursive=False)) >= (1 if has_cover else MANY_SECTIONS):
        first = body.find_all(["h1", "h2", "pre"], recursive=False)[0]
        yield _variable("preface", *body.contents[: body.index(first)])
        yield _variable("has_contents", "yes")


def read_notebook(notebook: NotebookNode, outline: Outline) -> Document:
    """Read a notebook whose cells the exporter has numbered.

    Until all is numbered, each file is an article of the page, and each cell a section.
    """
    pictures, numbering = Pictures(outline.folder, outline.is_confined), Numbering(outline)
    is_alone = len(outline.parts) == 1 and not outline.template  # a form has its own title
    body, own_title = element("html"), None
    warnings: list[str] = []
    for i, part in enumerate(outline.parts):
        reader = CellReader(part, pictures)
        cells = [reader.read(cell) for cell in notebook.cells if cell.metadata[KEY]["part"] == i]
        body.append(chapter := element("article", *cells, file=part.source.name))
        own_title = arrange_headings(chapter, part, is_alone, outline.numbering != "none")
        warnings += dict.fromkeys(reader.warnings)
    warnings += check_formulas(body)
    make_paragraphs(body)
    numbering.number(body.find_all("article"))
    warnings += numbering.warnings
    for cell in body.find_all("section"):
        cell.insert(0, Comment(quote(str(cell["place"]), errors="replace")))
    for wrapper in body.find_all(["article", "section"]):
        wrapper.unwrap()

    abstract, references = _abstract(body), numbering.reference_list()
    if references.contents:
        _add_references(body, references)
    front = [*_title_block(outline, own_title, pictures), *_front_matter(body, abstract, outline)]
    page = element("html", *front, *body.contents)
    return Document(outline, page, pictures.files, warnings, numbering.dead_links)
