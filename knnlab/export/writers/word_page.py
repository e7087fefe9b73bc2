"""The page in the terms of Word: the styles that word.py defines, fields, a cover and contents."""

from bs4 import PageElement, Tag

from knnlab.export.document import Document
from knnlab.export.markup import element, surround, width_of
from knnlab.export.maths import respell_for_word
from knnlab.export.tables import grid_of

STYLES = {  # of the paragraphs that each selector finds
    ".figure > img": "Figure",
    ".figure > .caption": "Image Caption",
    ".table > .caption": "Table Caption",
    ".equation, .picture": "Equation",
    ".center": "Centred",
    ".right": "Flush Right",
    ".references > p": "Bibliography",
}
COVER = {"logo": "Logo", "title_lines": "Title", "subtitle": "Front Heading", "cover": "Cover"}
FIELD_START = (
    '<w:r><w:fldChar w:fldCharType="begin"/></w:r>'
    '<w:r><w:instrText xml:space="preserve"> {} </w:instrText></w:r>'
    '<w:r><w:fldChar w:fldCharType="separate"/></w:r>'
)
FIELD_END = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
PAGE_BREAK = '<w:p><w:r><w:br w:type="page"/></w:r></w:p>'
LISTING_FOLLOWS = '<w:p><w:pPr><w:pStyle w:val="ListingFollows"/></w:pPr></w:p>'
BLANK = "\xa0" * 36  # underlined, it is a line to write on
# In Latin characters of a table's type:
TEXT_WIDTH, PER_INCH, PADDING, NARROWEST, LONG_TEXT = 96, 16, 4, 6, 12


def _paragraph(style: str, *content: PageElement | str) -> Tag:
    return element("div", element("p", *content), **{"custom-style": style})


def _restyle(block: Tag, style: str) -> None:
    block.insert_before(paragraph := _paragraph(style))
    paragraph.select("p")[0].extend([block] if block.name == "img" else block.extract())


def _raw(name: str, before: str, *content: Tag | str, after: str = "") -> Tag:
    tag = element(name, *content)
    surround(tag, before, after)
    return tag


def _field(code: str, result: str) -> Tag:
    return _raw("span", FIELD_START.format(code), result, after=FIELD_END)


def _bookmark(target: object) -> str:
    return "Ref_" + str(target).lstrip("#").replace("-", "_")


def _count_by_a_field(block: Tag) -> None:
    r"""The counter is that of Word's Insert Caption. \s 1 starts it again in each chapter."""
    label = block.select(".caption > .label")[0]
    word, number = label.text.split()
    chapter, dash, count = number.rpartition("-")
    code = rf"SEQ {word} \* ARABIC"
    if chapter:
        code += r" \s 1 \r 1" if count == "1" else r" \s 1"  # LibreOffice ignores \s
    name = _bookmark(block.attrs.pop("id"))
    label.replace_with(
        element("span", f"{word} {chapter}{dash}", _field(code, count), id=name), "\u3000"
    )


def _width(cell: Tag) -> float:
    pictures = [float(str(img["width"]).removesuffix("in")) for img in cell.find_all("img")]
    return max([width_of(cell.text.strip()) + PADDING, *(PER_INCH * inches for inches in pictures)])


def _size_columns(table: Tag) -> None:
    """Each column gets the width of its content, and only long text gives way."""
    widths = []
    for cells in zip(*grid_of(table), strict=True):
        widths.append(max([NARROWEST, *(_width(cell) for cell in cells if cell["colspan"] == "1")]))
    spare = [max(0, width - LONG_TEXT) for width in widths]
    given_up = min(1, max(0, sum(widths) - TEXT_WIDTH) / max(1, sum(spare)))
    widths = [width - given_up * some for width, some in zip(widths, spare, strict=True)]
    for column, width in zip(table.find_all("col", recursive=False), widths, strict=True):
        column["width"] = f"{100 * width / max(sum(widths), TEXT_WIDTH)}%"


def _contents(page: Tag) -> list[Tag]:
    """Word adds the page numbers when the field is updated."""
    lines = [_paragraph(f"toc {h.name[1]}", h.text) for h in page.find_all(["h1", "h2"])]
    lines[0].select("p")[0].insert(0, _raw("span", FIELD_START.format(r'TOC \o "1-2" \h')))
    lines[-1].select("p")[0].append(_raw("span", FIELD_END))
    return [_paragraph("Front Heading", "目录"), *lines]


def _front_matter(document: Document, page: Tag, front: str) -> list[Tag]:
    """Take the templates' variables out of the page, and return those that are printed."""
    blocks: list[Tag] = []
    preface: list[Tag] = []
    for block in page.find_all("div", {"data-variable": True}):
        name = block.extract().attrs.pop("data-variable")
        if name == "abstract" and front == "abstract":  # it is a chapter like the others
            blocks += [element("h1", "摘要"), block]
        elif name == "abstract":
            blocks += [_paragraph("Front Heading", "摘要"), block]
        elif name == "preface":
            preface = [block]
        elif front == "all":
            blocks.append(_paragraph(COVER[str(name)], *block.contents))
    if front == "abstract":
        return blocks
    if "has_cover" in document.switches and blocks:
        blocks.append(_raw("div", PAGE_BREAK))
    return blocks + preface + (_contents(page) if "has_contents" in document.switches else [])


def prepared(document: Document, front: str) -> Tag:
    """Return the page with "all" its front matter, with "no cover", or with only its "abstract"."""
    page = document.page()
    page.select("head")[0].extract()
    respell_for_word(page)
    for table in page.find_all("table"):
        _size_columns(table)
    for picture in page.find_all("img"):
        picture["src"] = str(picture["src"]).replace(".svg", ".png")
    for span in page.find_all("span", class_="colour"):
        span["custom-style"] = f"Colour {span['color']}"
    for span in page.find_all("span", class_="blank"):
        span.append(element("u", BLANK))
    for link in page.select('a[href^="#fig-"], a[href^="#tbl-"]'):
        link.replace_with(_field(rf"REF {_bookmark(link['href'])} \h", link.text))
    for block in page.find_all("div", class_=["figure", "table"]):
        _count_by_a_field(block)
    for selector, style in STYLES.items():
        for block in page.select(selector):
            _restyle(block, style)
    for code in page.find_all("pre"):
        if code["class"] == "output":  # as in the HTML
            del code["class"]
        elif code["class"] == "python numberLines":  # word.py numbers the lines
            code.insert_before(_raw("div", LISTING_FOLLOWS))
    for block in reversed(_front_matter(document, page, front)):
        page.insert(0, block)
    return page
