"""One cell, with its outputs, as HTML that holds just what pandoc is to read."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath

from bs4 import Tag
from nbconvert.filters import DataTypeFilter, strip_ansi
from nbformat import NotebookNode

from knnlab.checking import ADVICE
from knnlab.export import markup
from knnlab.export.markdown import Markdown
from knnlab.export.markup import element
from knnlab.export.outline import KEY, SET_UP, Part, tags_of
from knnlab.export.pictures import Pictures, decoded
from knnlab.export.tables import fit_tables
from knnlab.system.errors import InputError

MOST_LINES, MOST_CHARACTERS = 1000, 100_000
# Python's warning starts with a path of the writer's machine, and ends with a line of source.
_WARNING = re.compile(
    r"(?m)^.*:\d+: \w*Warning: (?:.*:\n(?:.*\n){0,15}?  [^\s\d].*\n?|.*\n?(?:  [^\s\d].*\n?)?)"
    r"|^knnlab: .*\n?"
)


def without_warnings(stderr: str) -> str:
    return _WARNING.sub("", stderr)


def without_advice(text: str) -> str:
    """Drop the reminders of `check_knn`, which say of themselves that they are not printed."""
    return re.sub(rf"(?m)^{ADVICE}.*\n?", "", text)


def as_on_screen(text: str) -> str:
    r"""Apply backspaces and carriage returns, and drop the colours.

    >>> as_on_screen("12%\b\b\b100%\nwait\rdone\r")
    '100%\ndone'
    """
    lines = []
    for line in strip_ansi(text).split("\n"):
        kept: list[str] = []
        for character in line.rstrip("\r").rpartition("\r")[2]:
            if character != "\b":
                kept.append(character)
            elif kept:
                kept.pop()
        lines.append("".join(kept).expandtabs())
    return "\n".join(lines).rstrip()


def fitted(text: str) -> tuple[str, int]:
    """Return a text without its middle, if it is endless, and how many characters that was."""
    lines = text.split("\n")
    if len(lines) <= MOST_LINES and len(text) <= MOST_CHARACTERS:
        return text, 0
    start = "\n".join(lines[: MOST_LINES // 10])[: MOST_CHARACTERS // 10]
    end = "\n".join(lines[-MOST_LINES // 10 :])[-MOST_CHARACTERS // 10 :]
    left_out = len(text) - len(start) - len(end)
    return f"{start}\n……（省略 {left_out} 个字符）\n{end}", left_out


PICTURES = ["image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp"]
# nbconvert's choice of an output's form, in JupyterLab's order, among what paper can show.
PRINTABLE = DataTypeFilter(
    display_data_priority=["text/html", "text/markdown", "text/latex", *PICTURES, "text/plain"]
)
UNPRINTABLE = "an interactive output cannot be shown on paper; save it as a picture"
IN_ITS_PLACE = "〔此处是交互式内容，无法印出〕"
NAMESPACES = ("http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink")
WIDGET = "application/vnd.jupyter.widget-view+json"
_PROGRESS_BAR = re.compile(r"\d%\||it/s|Progress\(")
_NO_WORDS = re.compile(r"<[\w.]+( object| at 0x\w+)*>|")  # an object's default text
_OF_A_PLOT = re.compile(
    r"(?s)Text\(.*\)"
    r"|(array\(|[\[(])*<(Figure size|Axes|BarContainer|(matplotlib|seaborn|mpl_toolkits)\.).*"
)


def _block(text: str, kind: str) -> str:
    return f'<pre><code class="language-{html.escape(kind)}">{html.escape(text)}</code></pre>'


class CellReader:
    """Reads the cells of one file in order, since a formula may use an earlier cell's macros."""

    def __init__(self, part: Part, pictures: Pictures) -> None:
        self.part, self.pictures = part, pictures
        self.markdown, self.place = Markdown(), part.source.name
        self.warnings: list[str] = []

    def read(self, cell: NotebookNode) -> Tag:
        """Return what a cell shows."""
        self.place, page = self.part.place(cell.metadata[KEY]["number"]), element("div")
        if cell.cell_type == "markdown":
            return self._page(self.markdown.to_html(cell.source), cell.get("attachments", {}))
        if self.part.source.suffix.lower() == ".py":
            return self._listing(cell.source)
        if cell.cell_type == "raw":
            is_html = "text/html" in (
                cell.metadata.get("format"),
                cell.metadata.get("raw_mimetype"),
            )
            return self._page(cell.source) if is_html else self._text(cell.source)
        tags = tags_of(cell)
        is_folded = cell.metadata.get("jupyter", {}).get("source_hidden") and "answer" not in tags
        if cell.source.strip() and (SET_UP in tags or not is_folded):
            page = self._page(_block(cell.source.expandtabs(4), self.part.language))
            if SET_UP in tags:
                page.select("pre")[0]["data-folded"] = "yes"
        has_picture = any(set(PICTURES) & set(output.get("data", {})) for output in cell.outputs)
        shown = [self._output(output, has_picture) for output in cell.outputs]
        page.extend([node for one in shown if one for node in one.contents])
        if any(one is None for one in shown):
            self._warn(UNPRINTABLE)
            page.append(element("p", IN_ITS_PLACE))
        return page

    def _warn(self, problem: str) -> None:
        self.warnings.append(f"{self.place}: {problem}")

    def _page(self, source: str, pasted: Mapping[str, Mapping[str, str]] | None = None) -> Tag:
        page = markup.parse(source)
        self.markdown.put_back(page)
        for frame in page.find_all(markup.FRAMES):
            self._warn(UNPRINTABLE)
            frame.replace_with(IN_ITS_PLACE)
        for picture in page.find_all(["img", "svg"]):
            self._keep_picture(picture, pasted or {})
        markup.simplify(page, self.part.language)
        fit_tables(page)
        return page

    def _keep_picture(self, tag: Tag, pasted: Mapping[str, Mapping[str, str]]) -> None:
        if tag.find_parent(["svg", "button"]):
            return
        if tag.name == "svg" and re.fullmatch(r"0\D*", markup.style_of(tag).get("width", "")):
            tag.extract()  # it only defines icons
            return
        link = str(tag.get("src", ""))
        try:
            if tag.name == "svg":
                tag["xmlns"], tag["xmlns:xlink"] = NAMESPACES
                name = self.pictures.add(tag.encode())
                tag.clear()
            else:
                name = self.pictures.find(link, self.part.source.parent, pasted, self._warn)
        except InputError as error:
            self._warn(f"the picture {link[:200]} is missing: {error}")
            tag.replace_with(f"{tag.get('alt', '')}〔缺少图片：{PureWindowsPath(link).name[:60]}〕")
            return
        picture = self.pictures.element(name, markup.style_of(tag))
        picture["alt"] = str(tag.get("alt", ""))
        tag.replace_with(picture)

    def _listing(self, source: str) -> Tag:
        """HTML drops a first line that is empty, which would move all the numbers."""
        page = self._page(_block(re.sub(r"\A\n", " \n", source), "python"))
        page.select("pre")[0]["class"] = "python numberLines"
        return page

    def _text(self, text: str) -> Tag:
        shown, left_out = fitted(without_advice(as_on_screen(text)))
        if left_out:
            self._warn(f"{left_out:,} characters in the middle of a long output are left out")
        return self._page(_block(shown, "output")) if shown.strip() else element("div")

    def _output(self, output: NotebookNode, has_picture: bool) -> Tag | None:
        """Return an output in its best printable form, or None if it has none."""
        if output.output_type == "error":
            return self._text("\n".join(output.traceback) or f"{output.ename}: {output.evalue}")
        if output.output_type == "stream" and output.name == "stderr":
            return self._text("" if self.part.is_ours else without_warnings(output.text))
        if output.output_type == "stream":
            return self._text(output.text)
        if (ours := output.metadata.get(KEY)) is not None:
            if "figure" in ours:
                self.pictures.named[ours["figure"]] = output.data["image/svg+xml"].encode()
            return self._page(self.markdown.to_html(ours["markdown"], is_ours=True))
        if WIDGET in output.data and set(PICTURES) & set(output.data):
            output.data.pop("text/html", None)  # ipympl's has the same picture, under a title
        elif WIDGET in output.data and not {"text/html", "text/markdown"} & set(output.data):
            return (
                element("div") if _PROGRESS_BAR.search(output.data.get("text/plain", "")) else None
            )
        return self._rich(output, has_picture)

    def _rich(self, output: NotebookNode, has_picture: bool) -> Tag | None:
        forms = dict(output.data)
        if "text/html" in forms and "repr-fallback" not in forms["text/html"]:  # as estimators' has
            page = self._page(self.markdown.hold_in_html(forms["text/html"]))
            if page.get_text().strip() or page.find(["img", "table", "hr"]):
                return page
        others = set(forms) - {"text/plain"}
        forms.pop("text/html", None)
        forms.setdefault("text/plain", "")
        (kind,) = PRINTABLE(forms)
        if kind in PICTURES:
            self.pictures.named["output"] = decoded(forms[kind])
            width = output.metadata.get(kind, {}).get("width", "")
            return self._page(f'<img src="output" width="{html.escape(str(width))}">')
        if kind != "text/plain":
            return self._page(self.markdown.to_html(forms[kind]))
        if "application/json" in others:
            return self._text(json.dumps(forms["application/json"], indent=1, ensure_ascii=False))
        if others and _NO_WORDS.fullmatch(forms[kind]):
            is_style = others == {"text/html"} and "<script" not in output.data["text/html"]
            return element("div") if is_style else None
        return (
            element("div")
            if has_picture and _OF_A_PLOT.fullmatch(forms[kind])
            else self._text(forms[kind])
        )
