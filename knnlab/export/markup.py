"""HTML as a browser reads it, reduced to what all three formats can show."""

import math
import re
import unicodedata
from urllib.parse import unquote

from bs4 import BeautifulSoup, NavigableString, PageElement, Tag
from PIL import ImageColor

VOID = {"br", "hr", "img", "input", "col", "wbr", "meta", "link", "source", "embed"}
HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
UNSEEN = {"script", "style", "title", "template", "button", "noscript", "colgroup"}
FRAMES = ["iframe", "video", "audio", "canvas", "embed"]
BLOCKS = {"div", "center", "section", "article", "details", "summary", "figure", "figcaption"}
KEPT = {*HEADINGS, "p", "br", "hr", "img", "a", "sup", "sub", "pre", "code", "blockquote"}
KEPT |= {"ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "thead", "tbody", "tr", "th", "td"}
KEPT_ATTRIBUTES = {
    "td": ("colspan", "rowspan"),
    "th": ("colspan", "rowspan"),
    "img": ("src", "alt", "width", "ratio"),
    "ol": ("start", "type"),
    "pre": ("class",),
}
RENAMED = {"kbd": "code", "tt": "code", "samp": "code", "tfoot": "tbody"}
BOLD = "knnlab-bold"  # our tag for ** beside Chinese
EMPHASES = {  # each, and the tags that give it
    "strong": {"b", "strong", BOLD},
    "em": {"i", "em", "cite"},
    "u": {"u", "ins"},
    "del": {"s", "strike", "del"},
    "mark": {"mark"},
}
STYLED = {  # the property and the values that give one too
    "strong": ("font-weight", "bold|[6-9]00"),
    "em": ("font-style", "italic"),
    "u": ("text-decoration", "underline"),
    "del": ("text-decoration", "line-through"),
}
ELEMENTS = VOID.union(UNSEEN, FRAMES, BLOCKS, KEPT, RENAMED, *EMPHASES.values())
ELEMENTS |= {"html", "head", "body", "span", "font", "small", "big", "abbr", "q", "picture"}
ELEMENTS |= {"svg", "g", "path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "text"}
OUR_BLOCKS = ("figure", "table", "finding")  # the classes of div that `story` writes
SIDES = ("left", "center", "right")
WEB_LINK = re.compile("https?://|mailto:")
MONO_WIDTH, SMALLEST_TYPE = 0.603, 4.5  # a character's width in ems; points
PALE = 215  # a grey level that cannot be read on white paper
_CONTROL = re.compile("[\0-\b\v\f\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # XML forbids them


def element(name: str, *content: PageElement | str, kind: str = "", **attributes: str) -> Tag:
    """Return a new tag. Its `kind` is its class."""
    tag = Tag(name=name, attrs=attributes, is_xml=False, can_be_empty_element=name in VOID)
    if kind:
        tag["class"] = kind
    tag.extend(list(content))
    return tag


def place_of(tag: Tag) -> str:
    """Name the cell that holds a tag, for a message."""
    return str(tag.find_parents("section")[0]["place"])


def code_block(text: str, language: str) -> Tag:
    """Return code, or a program's output. Its class is the first word of its language."""
    text = _CONTROL.sub("", re.sub("\r\n?", "\n", text)).expandtabs(4).rstrip()
    return element("pre", element("code", text), kind=re.sub(r"(?as)\W.*", "", language) or "text")


def surround(tag: Tag, before: str, after: str) -> None:
    """Put source of the output format in the place of a div's or a span's own tags."""
    tag.attrs.update(before=before, after=after)


def raw(name: str, before: str, after: str = "") -> Tag:
    """Return a div or a span whose two tags stand for source of the output format."""
    return element(name, before=before, after=after)


def width_of(text: str) -> int:
    """Count Latin characters. A Chinese one counts twice."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def fitting_size(text: str, usual: float, room: float) -> float:
    """Return the size of type, in points, at which the lines of a printed table stay whole."""
    widths = sorted(map(width_of, text.splitlines()))
    if len(widths) < 2 or widths[-2] * MONO_WIDTH * usual <= room:  # one long line is just prose
        return usual
    size = math.floor(2 * room / (widths[-1] * MONO_WIDTH)) / 2
    return size if size >= SMALLEST_TYPE else usual


def style_of(tag: Tag) -> dict[str, str]:
    """Return a tag's inline style, with the attributes that stand for one."""
    style = {name: str(tag[name]) for name in ("color", "width", "height") if tag.get(name)}
    if tag.name == "center" or (tag.get("align") and tag.name not in ("table", "img")):
        style["text-align"] = str(tag.get("align", "center"))
    for declaration in str(tag.get("style", "")).split(";"):
        name, _, value = declaration.partition(":")
        style[name.strip().lower()] = value.replace("!important", "")
    return {name: value.strip().lower() for name, value in style.items()}


def parse(source: str) -> Tag:
    """Return the part of some HTML that a reader sees."""
    (body,) = BeautifulSoup(f"<body>{_CONTROL.sub('', source)}", "html5lib").find_all("body")
    page = element("div", *body.contents)
    for tag in page.find_all(True):
        del tag["tex"]  # only we mark formulas
        is_hidden = style_of(tag).get("display") == "none" or tag.has_attr("hidden")
        if is_hidden or (tag.name in UNSEEN and not tag.find_parent("svg")):
            tag.extract()
    for text in page.find_all(string=True):
        if type(text) is not NavigableString and not text.find_parent("svg"):  # a comment
            text.extract()
    return page


def _colour(name: str) -> str | None:
    try:
        red, green, blue = ImageColor.getrgb(re.sub(r"^(?=[0-9a-f]{6}$)", "#", name))[:3]
    except ValueError:
        return None
    is_legible = 0.3 * red + 0.6 * green + 0.1 * blue < PALE and max(red, green, blue) <= 255
    return f"{red:02X}{green:02X}{blue:02X}" if is_legible else None


def _emphasise(piece: PageElement) -> None:
    """Wrap a piece of text in the emphasis that it inherits. That may span blocks; ours may not."""
    emphases, colour = set(), None
    for parent in piece.parents:
        style = style_of(parent)
        emphases |= {name for name, tags in EMPHASES.items() if parent.name in tags}
        for name, (key, pattern) in STYLED.items():
            if re.search(pattern, style.get(key, "")):
                emphases.add(name)
        if parent.name in ("span", "font") and style.get("background-color"):
            emphases.add("mark")
        if "color" in style and not colour:
            colour = _colour(style["color"])
    for name in sorted(emphases):
        piece.wrap(element(name))
    if colour:
        piece.wrap(element("span", kind="colour", color=colour))


def _as_code_block(pre: Tag, language: str) -> None:
    """Highlighted code, as from IPython's Code, is taken to be in the notebook's language."""
    named = re.search(r"language-(\w+)", str(pre.code.get("class")) if pre.code else "", re.ASCII)
    if named or not pre.find_parent(class_="highlight"):
        language = named[1].lower() if named else "text"
    for line_break in pre.find_all("br"):
        line_break.replace_with("\n")
    pre.replace_with(code_block(re.sub(f"</?{BOLD}>", "**", pre.text), language))


def _simplify_tag(tag: Tag) -> None:
    """Keep a few of a tag's attributes, or else only its content."""
    name, side = RENAMED.get(tag.name, tag.name), style_of(tag).get("text-align")
    kept = {key: tag[key] for key in KEPT_ATTRIBUTES.get(name, ()) if tag.has_attr(key)}
    if name == "a":
        link = str(tag.get("href", ""))
        kept["href"] = link if WEB_LINK.match(link) else unquote(link)
    elif name == "div" and tag.get("data-knnlab") in OUR_BLOCKS:
        kept = {"class": tag["data-knnlab"], "id": tag.get("id") or ""}
    elif side in SIDES and name in ("td", "th"):
        kept["align"] = side
    elif side in SIDES and name in (*BLOCKS, "p"):
        name, kept = "div", {"class": side}
    if name in HEADINGS and tag.find_parent(["table", "li", "dl", "blockquote", "a", *HEADINGS]):
        tag.wrap(element("div"))
        name = "strong"
    elif name in BLOCKS and not tag.find_parent([*HEADINGS, "a", "caption", "sup", "sub"]):
        name = "div"
    elif name not in KEPT:
        tag.unwrap()
    tag.name, tag.attrs = name, kept


def simplify(page: Tag, language: str) -> None:
    """Keep every word, with the structure and the emphasis that we can set, and nothing else."""
    for pre in page.find_all("pre"):
        _as_code_block(pre, language)
    for box in page.find_all("input", type="checkbox"):
        box.replace_with("☑ " if box.has_attr("checked") else "☐ ")
    for table in page.find_all("table", class_="dataframe"):
        for cell in table.find_all(["th", "td"], align=False):
            cell["align"] = "center" if cell.get("colspan") else "right"
    tags = page.find_all(True, tex=False)
    for text in page.find_all(string=re.compile(r"\S")):
        formula = text.find_parent(tex=True)
        if not text.find_parent("pre") and not (formula and formula.get("display")):
            _emphasise(formula or text)
    for tag in tags:
        _simplify_tag(tag)
