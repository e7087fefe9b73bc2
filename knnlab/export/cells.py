"""One cell, with its outputs, as HTML that holds just what pandoc is to read."""

import json
import re
from pathlib import PureWindowsPath

from bs4 import PageElement, Tag
from nbconvert.filters import DataTypeFilter, strip_ansi
from nbformat import NotebookNode

from knnlab.checking import ADVICE
from knnlab.export import markup
from knnlab.export.markdown import Markdown
from knnlab.export.markup import code_block, element
from knnlab.export.outline import SET_UP, Part, tags_of
from knnlab.export.pictures import Pictures, decoded
from knnlab.export.tables import fit_tables
from knnlab.present import KEY
from knnlab.system.errors import InputError

Nodes = list[PageElement]
MOST_LINES, MOST_CHARACTERS = 1000, 100_000
# Python's warning starts with a path of the writer's machine, and ends with a line of source.
_WARNING_START = r".*:\d+: \w*Warning: "
_MORE_LINES = rf"(?:(?!{_WARNING_START}).*\n){{1,40}}?"
_MISSING_GLYPH = re.compile(r"Glyph \d+ .*missing from (current )?font")  # matplotlib's warning
_WARNING = re.compile(
    rf"(?m)^{_WARNING_START}.*\n?(?:  [^\s\d].*\n?|{_MORE_LINES}  (?=[^\s\d]).*[(=\[].*\n?)?"
    r"|^knnlab: .*\n?"
)


def as_on_screen(text: str) -> str:
    r"""Apply backspaces and carriage returns, and drop the colours.

    >>> as_on_screen("12%\b\b\b100%\nwait\rdone\r")
    '100%\ndone'
    """
    kept: list[str] = []
    for character in re.sub(r"(?m)^.*\r(?!\r*$)|\r", "", strip_ansi(text)):
        if character != "\b":
            kept.append(character)
        elif kept and kept[-1] != "\n":
            kept.pop()
    return "".join(kept).expandtabs().rstrip()


PICTURES = ["image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp"]
# nbconvert's choice among the forms that paper can show, after HTML, in JupyterLab's order.
PRINTABLE = DataTypeFilter(
    display_data_priority=["text/markdown", "text/latex", *PICTURES, "text/plain"]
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


class CellReader:
    """Reads the cells of one file in order, since a formula may use an earlier cell's macros."""

    def __init__(self, part: Part, pictures: Pictures) -> None:
        self.part, self.pictures = part, pictures
        self.markdown, self.place = Markdown(), part.source.name
        self.pasted: dict[str, dict[str, str]] = {}  # the present cell's pictures
        self.warnings: list[str] = []

    def read(self, cell: NotebookNode) -> Tag:
        """Return what a cell shows, as a section that knows its place."""
        if self.part.source.suffix.lower() == ".ipynb":
            self.place = f"{self.part.source.name}, cell {cell.metadata[KEY]['number']}"
        self.pasted = cell.get("attachments", {})
        return element("section", *self._content(cell), place=self.place)

    def _content(self, cell: NotebookNode) -> Nodes:
        if cell.cell_type == "markdown":
            return self._markdown(cell.source)
        if self.part.source.suffix.lower() == ".py":
            # HTML drops a first line that is empty, which would move all the numbers.
            listing = code_block(re.sub(r"\A\n", " \n", cell.source), "python")
            return [element("div", listing, kind="listing")]
        if cell.cell_type == "raw":
            formats = cell.metadata.get("format"), cell.metadata.get("raw_mimetype")
            if "text/html" in formats:
                return self._simplified(markup.parse(cell.source))
            return self._text(cell.source)
        nodes: Nodes = []
        tags, code = tags_of(cell), code_block(cell.source, self.part.language)
        is_folded = cell.metadata.get("jupyter", {}).get("source_hidden") and "answer" not in tags
        if SET_UP in tags:
            code["folded"] = "yes"
        if cell.source.strip() and (SET_UP in tags or not is_folded):
            nodes.append(code)
        has_picture = any(set(PICTURES) & set(output.get("data", {})) for output in cell.outputs)
        shown = [self._output(output, has_picture) for output in cell.outputs]
        for output in shown:
            nodes += output or []
        if None in shown:
            self._warn(UNPRINTABLE)
            nodes.append(element("p", IN_ITS_PLACE))
        return nodes

    def _warn(self, problem: str) -> None:
        self.warnings.append(f"{self.place}: {problem}")

    def _markdown(self, source: str, is_ours: bool = False) -> Nodes:
        return self._simplified(markup.parse(self.markdown.to_html(source, is_ours)))

    def _simplified(self, page: Tag) -> Nodes:
        self.markdown.put_back(page)
        for frame in page.find_all(markup.FRAMES):
            self._warn(UNPRINTABLE)
            frame.replace_with(IN_ITS_PLACE)
        for picture in page.find_all(["img", "svg"]):
            self._keep_picture(picture)
        markup.simplify(page, self.part.language)
        fit_tables(page)
        return page.contents

    def _keep_picture(self, tag: Tag) -> None:
        if tag.find_parent(["svg", "button"]):
            return
        style, link, words = markup.style_of(tag), str(tag.get("src", "")), str(tag.get("alt", ""))
        if tag.name == "svg" and re.fullmatch(r"0\D*", style.get("width", "")):
            tag.extract()  # it only defines icons
            return
        try:
            if tag.name == "svg":
                tag["xmlns"], tag["xmlns:xlink"] = NAMESPACES
                content = tag.encode()
            else:
                content = self.pictures.find(link, self.part.source.parent, self.pasted, self._warn)
            picture = self.pictures.add(content, style)
            picture["alt"] = words
            tag.replace_with(picture)
        except InputError as error:
            self._warn(f"the picture {link[:200]} is missing: {error}")
            tag.replace_with(f"{words}〔缺少图片：{PureWindowsPath(link).name[:60]}〕")

    def _text(self, text: str) -> Nodes:
        """An endless text loses its middle. The reminders of `check_knn` say that they go."""
        text = re.sub(rf"(?m)^{ADVICE}.*\n?", "", as_on_screen(text))
        lines = text.split("\n")
        if len(lines) > MOST_LINES or len(text) > MOST_CHARACTERS:
            start = "\n".join(lines[: MOST_LINES // 10])[: MOST_CHARACTERS // 10]
            end = "\n".join(lines[-MOST_LINES // 10 :])[-MOST_CHARACTERS // 10 :]
            left_out = len(text) - len(start) - len(end)
            self._warn(f"{left_out:,} characters in the middle of a long output are left out")
            text = f"{start}\n……（省略 {left_out} 个字符）\n{end}"
        return [code_block(text, "output")] if text.strip() else []

    def _output(self, output: NotebookNode, has_picture: bool) -> Nodes | None:
        """Return an output in its best printable form, or None if it has none."""
        if output.output_type == "error":
            return self._text("\n".join(output.traceback) or f"{output.ename}: {output.evalue}")
        if output.get("name") == "stderr":
            if self.part.is_ours:
                return []
            if _MISSING_GLYPH.search(output.text):
                self._warn(
                    "its plot shows boxes for characters that the font lacked; for Chinese, run it "
                    "again in knnlab lab, or by knnlab report without --no-run"
                )
            return self._text(_WARNING.sub("", output.text))
        if output.output_type == "stream":
            return self._text(output.text)
        forms = {"text/plain": "", **output.data}
        if ours := output.metadata.get(KEY):
            if "figure" in ours:
                self.pictures.named[ours["figure"]] = forms["image/svg+xml"].encode()
            return self._markdown(ours["markdown"], is_ours=True)
        others, html = set(forms) - {"text/plain"}, forms.pop("text/html", "")
        if WIDGET in others and others & set(PICTURES):
            html = ""  # ipympl's has the same picture, under a title
        elif WIDGET in others and not others & {"text/html", "text/markdown"}:
            return [] if _PROGRESS_BAR.search(forms["text/plain"]) else None
        if html and "repr-fallback" not in html:  # as an estimator's has
            page = markup.parse(html)
            self.markdown.hold_in_html(page)
            nodes = self._simplified(page)
            if page.text.strip() or page.find(["img", "table", "hr"]):
                return nodes
        (kind,) = PRINTABLE(forms)
        if kind in PICTURES:
            self.pictures.named["output"] = decoded(forms[kind])
            width = str(output.metadata.get(kind, {}).get("width", ""))
            return self._simplified(element("div", element("img", src="output", width=width)))
        if kind != "text/plain":
            return self._markdown(forms[kind])
        if "application/json" in others:
            return self._text(json.dumps(forms["application/json"], indent=1, ensure_ascii=False))
        if others and _NO_WORDS.fullmatch(forms[kind]):
            is_style = others == {"text/html"} and "<script" not in html
            return [] if is_style else None
        return [] if has_picture and _OF_A_PLOT.fullmatch(forms[kind]) else self._text(forms[kind])
