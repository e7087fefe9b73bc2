"""The HTML: one file, with its fonts and figures inside."""

import base64
import html
import re
from pathlib import Path

from bs4 import NavigableString, Tag

from knnlab.export.document import Document
from knnlab.export.markup import element, raw, surround, width_of
from knnlab.export.numbering import GAP
from knnlab.export.pandoc import STRICT, run_pandoc
from knnlab.export.tables import columns_of, grid_of
from knnlab.present.fonts import characters_of, web_font

LONG_FORMULA = 50  # characters of TeX, which may not fit the line of a phone
CLOSING = "，。、；：！？）”"
# An enlarged figure is a step in the history, so that Back closes it; see the template's body.
IN_HISTORY = (
    "if (event.newState == 'open') history.pushState('figure', ''); "
    "else if (history.state == 'figure') history.back()"
)
EM = 0.6  # the width of a Latin character
WIDEST_PINNED, CELL_PADDING = 9, 1.4  # em; a wider column would hide the others on a phone
# A browser draws these although the page does not hold them: the root sign, and italics.
IMPLIED = "√−ℎ" + "".join(map(chr, [*range(0x1D434, 0x1D468), *range(0x1D6E2, 0x1D71C)]))
# Chromium sets a combining accent beside its letter, and the spacing one above it.
ACCENTS = {"\u0303": "˜", "\u0302": "ˆ", "\u0304": "¯", "\u0307": "˙", "\u20d7": "→"}
# It stretches only some characters. `web_font` gives the first two the glyphs that have wide forms.
WIDE_ACCENTS = {"¯": "\u203e", "\u0303": "\u02f7", "→": "\u20d7"}
_ACCENT = re.compile(r'(</mrow>)?<mo accent="true">(.)</mo></mover>')
# Chromium leaves no space round log or max.
_FUNCTION = re.compile(
    r"<(mrow(?=><mi[^>]*>\w+</mi><mo>(?:&#8289;|\u2061))"
    r'|m(?:sub|sup|subsup|under)(?=>(?:<mrow>)*<mi mathvariant="normal">[a-z]{2}))>'
)


def _accent(found: re.Match[str]) -> str:
    if found[1]:  # over several letters
        accent = WIDE_ACCENTS.get(found[2], found[2])
        return f'</mrow><mo accent="true" stretchy="true">{accent}</mo></mover>'
    return f'<mo accent="true">{ACCENTS.get(found[2], found[2])}</mo></mover>'


def _characters(page: str, tags: str) -> set[str]:
    parts = re.findall(rf"(?s)<({tags})\b[^>]*>(.*?)</\1>", page)
    return set(html.unescape(re.sub(r"<[^>]*>", "", "".join(body for _, body in parts))))


def _font_faces(page: str) -> str:
    """Return each font, cut down to the characters that the page needs of it."""
    maths = _characters(re.sub(r"<annotation\b.*?</annotation>", "", page), "math")
    wanted = {
        "bold": _characters(page, "h[1-6]|th|strong"),
        "mono": _characters(page, "code") & characters_of("mono"),
        "math": (maths & characters_of("math")) | set(IMPLIED if maths else ""),
    }
    prose = _characters(re.sub(r"(?s)<math\b.*?</math>", "", page), "body") | set("×关闭（Esc）")
    left = {c for c in prose | (maths - wanted["math"]) if c.isprintable()}
    for role in ("serif", "sans", "extra", "math"):  # each font takes what those before it lack
        wanted[role] = wanted.get(role, set()) | (left & characters_of(role))
        left -= wanted[role]
    return "".join(
        f'@font-face {{ font-family: "knnlab {role}"; font-weight: 400 700; '
        f"src: url(data:font/woff;base64,{base64.b64encode(web_font(role, some)).decode()}); }}\n"
        for role, some in wanted.items()
        if some
    )


def _keep_punctuation(formula: Tag) -> None:
    """A browser may break a line on either side of a formula, and so part it from its marks."""
    opening = closing = ""
    before, after = formula.previous_sibling, formula.next_sibling
    if isinstance(before, NavigableString) and before.endswith("（"):
        opening = "（"
        before.replace_with(before.removesuffix(opening))
    if isinstance(after, NavigableString):
        closing = after.removesuffix(after.lstrip(CLOSING))
        after.replace_with(after.removeprefix(closing))
    inner = '<span class="scroll">' if len(formula.text) > LONG_FORMULA else "<span>"
    formula.wrap(raw("span", f'<span class="formula">{opening}{inner}', f"</span>{closing}</span>"))


def _make_zoomable(picture: Tag, number: int) -> None:
    """A click enlarges a figure, as a popover. Its box keeps its place."""
    shape = f"--width: {picture['width']}; aspect-ratio: {picture.attrs.pop('ratio')}"
    picture.wrap(
        raw(
            "span",
            f'<span class="zoom" style="{shape}"><span popover id="view-{number}" '
            f'ontoggle="{IN_HISTORY}">'
            f'<button popovertarget="view-{number}">',
            '</button></span></span><span class="hint">点按图片可放大</span>',
        )
    )


def _pin_names(table: Tag) -> None:
    """The names of the rows stay in view. In a table of two halves, the second half's take over."""
    columns, names = columns_of(table), table.attrs.pop("names")
    widths = [EM * max((width_of(c.text.strip()) for c in cells), default=0) for cells in columns]
    if widths[0] > WIDEST_PINNED:
        return
    styles = {0: "left: 0em;"}
    header = [cell.text for cell in grid_of(table)[0]]
    if len(table.select("thead > tr")) == 1 and header[0].strip():
        styles |= {j: styles[0] for j, name in enumerate(header) if name == header[0]}
    if names != "1" and sum(widths[:2]) <= WIDEST_PINNED:
        styles[0] = f"min-width: {widths[0]:.1f}em; left: 0em;"
        styles[1] = f"left: {widths[0] + CELL_PADDING:.1f}em;"
    for j, style in styles.items():
        for cell in columns[j]:
            cell.attrs |= {"class": "pinned", "style": style}


def _prepared(page: Tag) -> Tag:
    for span in page.find_all("span", class_="colour"):
        span.attrs = {"style": f"color: #{span['color']}"}
    for block in page.find_all("div", class_="equation"):
        number = html.escape(str(block["number"]))
        surround(block, '<div class="equation"><div class="scroll">', f"</div>{number}</div>")
    for block in page.find_all("div", class_=["picture", "figure", "table"]):
        start = f'<figure id="{block["id"]}">' if block.get("id") else "<figure>"
        surround(block, start, "</figure>")
    for caption in page.find_all("div", class_=["figure-caption", "table-caption"]):
        surround(caption, "<figcaption>", "</figcaption>")
    for i, picture in enumerate(page.select(".picture > img, .figure > img"), 1):
        if words := picture.find_next_sibling(class_="figure-caption"):
            picture["alt"] = words.text.partition(GAP)[2]
        _make_zoomable(picture, i)
    for table in page.find_all("table"):
        _pin_names(table)
        table.wrap(element("div", kind="scroll", tabindex="0"))
    for code in page.find_all("pre", class_="output"):
        code.attrs = {"data-output": ""}  # or pandoc would load every language, to find this one
    for code in page.find_all(folded=True):
        summary = "<details><summary>本章代码的准备：导入与参数</summary>"
        code.wrap(raw("div", summary, "</details>"))
    for formula in page.find_all(tex=True, display=False):
        _keep_punctuation(formula)
    return page


def write(document: Document, folder: Path) -> bytes:
    options = ["--to=html5", "--mathml", "--embed-resources", "--toc", "--toc-depth=2"]
    page = str(_prepared(document.page()))
    page = run_pandoc(page, folder, STRICT, *options, "--template=template.html").decode()
    page = _FUNCTION.sub(r'<\1 class="function">', _ACCENT.sub(_accent, page))
    return page.replace("</head>", f"<style>\n{_font_faces(page)}</style>\n</head>", 1).encode()
