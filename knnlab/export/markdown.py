"""Jupyter's Markdown, by nbconvert's parser.

As in Jupyter, formulas are taken out first, so that Markdown cannot touch them. So is text that
only looks like a tag, such as List<String>. A numbered mark holds the place of each.
"""

import html
import re
from urllib.parse import unquote

from bs4 import Tag
from mistune import HTMLRenderer, InlineParser, import_plugin
from mistune.plugins.table import table_in_list, table_in_quote
from nbconvert.filters.markdown_mistune import MarkdownWithMath

from knnlab.export import markup
from knnlab.export.markup import BOLD
from knnlab.export.maths import FORMULA, Macros, read_formula

# Code comes first in each pattern, so that nothing inside it is taken for something else.
_CODE = (
    r"(?P<code>^[ \t>]*(?P<fence>`{3,}|~{3,})[^`\n]*\n.*?(?:^[ \t>]*(?P=fence)|\Z)"
    r"|(?P<ticks>`+)(?:[^`\n]|\n(?!\s*\n))+?(?P=ticks)"
    r"|<(?P<verbatim>code|pre|style|script)\b.*?</(?P=verbatim)>)"
)
_FORMULA = re.compile(f"{_CODE}|{FORMULA}", re.DOTALL | re.MULTILINE)
_TO_MEND = re.compile(
    rf"{_CODE}|(?<!\\)</?(?P<tag>[A-Za-z][\w-]*)(?P<rest>\s[^<>]*|/)?>"
    r'|(?P<start>!\[[^\]\n]*\]\()(?P<link>(?:[^()\n"<]|\([^()\n]*\))+?)(?P<end>(?:\s+"[^"]*")?\))'
    r"|^(?P<defined>\[[^\]\n]+\]):"
    r"|(?<![*\\])\*\*(?P<bold>[^\s*](?:[^*\n]*[^\s*])?)\*\*",
    re.DOTALL | re.MULTILINE,
)
LEFT_OPEN = ("p", "li", "tr", "th", "td")  # HTML lets their end tags out
SWALLOWING = {*markup.UNSEEN, *markup.FRAMES, "svg"} - markup.VOID  # if left open, all that follows
_TABLE = re.compile(
    rf"{_CODE}|^[^\n]*\|[^\n]*\n"  # the header, the line of dashes, and the rows
    r"[ >]*\|? *:?-+:? *(?:\| *:?-+:? *)*\|? *(?:\n[^\n]*\|[^\n]*)+",
    re.DOTALL | re.MULTILINE,
)
_CHINESE = re.compile("[\u2018-\u201d\u3000-\u9fff\uff00-\uffef]")
_OUR_BLOCK = re.compile(r"(?ms)^::: (?:\{#([\w.-]+) \.(\w+)\}|(\w+))\n(.*)\n:::\Z")
_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*: .*?)\n---\n", re.DOTALL | re.ASCII)
_BACK_LINK = re.compile(r'<a href="#fnref-\d+" class="footnote">.*?</a>')
_MARK = re.compile("(\ufdd0\\d+\ufdd1)")  # Unicode sets these two aside for such use


class _Renderer(HTMLRenderer):
    def safe_url(self, url: str) -> str:
        """`pictures` and `numbering` decide what a link may be."""
        return html.escape(url)


def _is_html(found: re.Match[str]) -> bool:
    """Tell <b> from List<String>, vector<T> and a<b and c>d."""
    name, rest, source = found["tag"].lower(), found["rest"] or "", found.string
    if name not in markup.ELEMENTS:
        return False
    is_closed = re.search(rf"(?i)</{name}\s*>", source)
    if name in SWALLOWING and not is_closed:
        return False
    if "=" in rest:
        return True
    if rest.strip(" /") not in ("", "open", "nowrap"):
        return False
    follows_a_word = re.fullmatch(r"[A-Za-z0-9]", source[max(0, found.start() - 1) : found.start()])
    return bool(is_closed) or name in markup.VOID or found["tag"] in LEFT_OPEN or not follows_a_word


def _with_even_rows(found: re.Match[str]) -> str:
    """Give all rows of a table as many cells. Jupyter takes ragged ones, and mistune does not."""
    if found["code"]:
        return found[0]
    starts, rows = [], []
    for line in found[0].split("\n"):
        starts.append(line[: len(line) - len(line.lstrip(" >"))])
        cells = re.sub(r"^\||(?<!\\)\|$", "", line.lstrip(" >").rstrip())
        rows.append(re.split(r"(?<!\\)\|", cells))
    if len(rows[0]) != len(rows[1]):
        return found[0]
    width = max(i for row in rows for i, cell in enumerate(row, 1) if cell.strip())
    rows[1] += ["-"] * width
    even = ("|".join([*row, *[" "] * width][:width]) for row in rows)
    return "\n".join(f"{start}|{row}|" for start, row in zip(starts, even, strict=True))


class Markdown:
    """Turns the Markdown of one notebook into HTML."""

    def __init__(self) -> None:
        names = [*MarkdownWithMath.DEFAULT_PLUGINS, "footnotes"]
        plugins = [*map(import_plugin, names), table_in_list, table_in_quote]
        # The plain inline parser leaves alone a dollar sign that is still there, as in <code>.
        self.parser = MarkdownWithMath(
            _Renderer(escape=False), inline=InlineParser(), plugins=plugins
        )
        self.macros = Macros()
        self.written: dict[str, str] = {}  # what each mark stands for
        self.formulas: dict[str, re.Match[str]] = {}  # for the marks of formulas

    def _as_written(self, text: str) -> str:
        return _MARK.sub(lambda mark: self.written.get(mark[0], ""), text)

    def _hold(self, text: str) -> str:
        mark = f"\ufdd0{len(self.written)}\ufdd1"
        self.written[mark] = self._as_written(text)
        return mark

    def _hold_formula(self, found: re.Match[str]) -> str:
        if found["code"] or found[0] == r"\$":
            return found[0]
        mark = self._hold(found[0])
        self.formulas[mark] = found
        return mark

    def _mend(self, found: re.Match[str]) -> str:
        if found["tag"]:
            return found[0] if _is_html(found) else self._hold(found[0])
        if found["defined"]:  # Markdown hides a footnote or a link that this cell does not use
            is_used = found.string.lower().count(found["defined"].lower()) > 1
            return found[0] if is_used or found[0] == "[//]:" else self._hold(found[0])
        if found["link"]:  # editors write paths with spaces and backslashes
            return found["start"] + self._hold(found["link"]) + found["end"]
        if found["bold"]:  # Markdown cannot end bold type in **留一法（LOO）**评估
            inside = _TO_MEND.sub(self._mend, found["bold"])
            around = found.string[max(0, found.start() - 1) : found.end() + 1]
            return f"<{BOLD}>{inside}</{BOLD}>" if _CHINESE.search(around) else f"**{inside}**"
        return found[0]

    def to_html(self, source: str, is_ours: bool = False) -> str:
        """Return HTML with marks in it. Only ours may hold the blocks that `story` writes."""
        source = source.replace("\r\n", "\n")
        if is_ours:
            source = _OUR_BLOCK.sub(r'<div id="\1" data-knnlab="\2\3">\n\n\4\n\n</div>', source)
        source = _FRONT_MATTER.sub(r"```yaml\n\1\n```\n", source)
        source = re.sub(r"(?im)^@?\[toc\](\(.*\))?[ ]*$", "", source)  # an editor's contents
        source = _TO_MEND.sub(self._mend, _FORMULA.sub(self._hold_formula, source))
        return _BACK_LINK.sub("", self.parser.render(_TABLE.sub(_with_even_rows, source)))

    def hold_in_html(self, page: Tag) -> None:
        """Mark the formulas in an HTML output, where MathJax sets them too."""
        for text in page.find_all(string=re.compile(r"[$\\]")):
            is_ignored = text.find_parent(class_="tex2jax_ignore")
            if not is_ignored and not text.find_parent(["pre", "code"]):
                text.replace_with(_FORMULA.sub(self._hold_formula, text))

    def put_back(self, page: Tag) -> None:
        """Replace each mark by its formula or, in code and in attributes, by what was written."""
        for tag in page.find_all(["a", "img"]):
            for name in {"href", "src", "alt"} & set(tag.attrs):
                if _MARK.search(value := unquote(str(tag[name]))):
                    tag[name] = self._as_written(value)
        for text in page.find_all(string=_MARK):
            is_code = text.find_parent(["pre", "code"])
            for piece in _MARK.split(text):
                if piece in self.formulas and not is_code:
                    text.insert_before(read_formula(self.formulas[piece], self.macros))
                else:
                    text.insert_before(self._as_written(piece))
            text.extract()
