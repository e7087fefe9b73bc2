"""The page in the terms of Word: the styles that word.py defines, fields, a cover and contents."""

from bs4 import PageElement, Tag

from knnlab.export.markup import HEADINGS, element, raw, width_of
from knnlab.export.maths import respell_for_word
from knnlab.export.pictures import inches_in
from knnlab.export.tables import columns_of

TITLE_BLOCK = {
    "logo": "Logo",
    "title_lines": "Title",
    "subtitle": "Front Heading",
    "cover": "Cover",
}
STYLES = {  # of the paragraphs that each selector finds
    ".figure > p": "Figure",
    ".figure-caption": "Image Caption",
    ".table-caption": "Table Caption",
    ".equation, .picture": "Equation",
    ".center": "Centred",
    ".right": "Flush Right",
    ".references > p": "Bibliography",
}
FIELD_START = (
    '<w:r><w:fldChar w:fldCharType="begin"/></w:r>'
    '<w:r><w:instrText xml:space="preserve"> {} </w:instrText></w:r>'
    '<w:r><w:fldChar w:fldCharType="separate"/></w:r>'
)
FIELD_END = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
PAGE_BREAK = '<w:p><w:r><w:br w:type="page"/></w:r></w:p>'
MARK = '<w:p><w:pPr><w:pStyle w:val="{}Follows"/></w:pPr></w:p>'  # word.py acts on it, and drops it
BLANK = "\xa0" * 36  # underlined, it is a line to write on
# In Latin characters of a table's type:
TEXT_WIDTH, PER_INCH, PADDING, NARROWEST, LONG_TEXT = 96, 16, 4, 6, 12


def _paragraph(style: str, *content: PageElement | str) -> Tag:
    return element("div", element("p", *content), **{"custom-style": style})


def _field(code: str, result: str) -> Tag:
    return element("span", result, before=FIELD_START.format(code), after=FIELD_END)


def _bookmark(target: object) -> str:
    return "Ref_" + str(target).lstrip("#").replace("-", "_")


def _count_by_a_field(block: Tag) -> None:
    r"""The counter is that of Word's Insert Caption. \s 1 starts it again in each chapter."""
    label = block.select("span.label")[0]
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
    pictures = [PER_INCH * inches_in(str(img["width"])) for img in cell.find_all("img")]
    return max([width_of(cell.text.strip()) + PADDING, *pictures])


def _size_columns(table: Tag) -> None:
    """Each column gets the width of its content, and only long text gives way."""
    widths = [max([NARROWEST, *map(_width, cells)]) for cells in columns_of(table)]
    spare = [max(0, width - LONG_TEXT) for width in widths]
    given_up = min(1, max(0, sum(widths) - TEXT_WIDTH) / max(1, sum(spare)))
    widths = [width - given_up * some for width, some in zip(widths, spare, strict=True)]
    for column, width in zip(table.find_all("col", recursive=False), widths, strict=True):
        column["width"] = f"{100 * width / max(sum(widths), TEXT_WIDTH)}%"


def _contents(page: Tag) -> list[Tag]:
    """Word adds the page numbers when the field is updated."""
    lines = [
        _paragraph(f"toc {h.name[1]}", h.text) for h in page.find_all(["h1", "h2"], recursive=False)
    ]
    lines[0].select("p")[0].insert(0, raw("span", FIELD_START.format(r'TOC \o "1-2" \h')))
    lines[-1].select("p")[0].append(raw("span", FIELD_END))
    return [_paragraph("Front Heading", "目录"), *lines]


def _print_variables(page: Tag) -> None:
    """Word has no template, so each of its variables is printed where it stands."""
    for block in page.find_all(variable=True):
        name = str(block.attrs.pop("variable"))
        if name in TITLE_BLOCK:
            block.replace_with(_paragraph(TITLE_BLOCK[name], *block.contents))
        elif name == "abstract":
            block.insert_before(_paragraph("Front Heading", "摘要"))
        elif name == "has_cover":
            block.replace_with(raw("div", PAGE_BREAK) if block.previous_sibling else "")
        elif name == "has_contents":
            block.replace_with(*_contents(page))


def prepare(page: Tag) -> None:
    """Turn a page into what pandoc is to make a Word file of."""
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
    for picture in page.select(".figure > img"):
        picture.wrap(element("p"))
    for selector, style in STYLES.items():
        for block in page.select(selector):
            block.replace_with(_paragraph(style, *block.contents))
    for line in page.find_all("div", class_="lead"):
        line.insert(0, raw("div", MARK.format("Lead")))
    for code in page.find_all("pre", class_=["output", "text"]):
        code.insert_before(raw("div", MARK.format("Output")))
    for code in page.find_all("pre", class_="output"):  # as in the HTML
        del code["class"]
    for listing in page.find_all(class_="listing"):  # word.py numbers the lines
        listing.insert(0, raw("div", MARK.format("Listing")))
    for heading in page.find_all(HEADINGS, id=True):  # its bookmark is to move with it on a form
        heading.insert(0, element("span", id=str(heading.attrs.pop("id"))))
    _print_variables(page)
