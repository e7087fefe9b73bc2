"""The fields of a school's form, such as 姓名: finding their blanks, and writing into them."""

import copy
import re
from collections.abc import Iterator, Mapping

from docx.document import Document as WordFile
from docx.oxml.xmlchemy import BaseOxmlElement as Element
from docx.text.run import Run

from knnlab.export.markup import width_of
from knnlab.export.writers.word_form import remove
from knnlab.export.writers.word_labels import (
    CELL,
    CONTROL,
    FIELD_WORDS,
    HINT,
    IN_PLACEHOLDER,
    P,
    cell_beside,
    headings_of,
    is_empty,
    is_field,
    is_for_the_teacher,
    label_in,
    runs_of,
    text_of,
)

GAP_KEPT = 2  # characters of a blank, before the next label
LONGEST_FIELD = 16  # Latin characters, of a label that is not known
Span = tuple[int, int]  # in a paragraph's text
# English words, single characters with spaces between, or one word.
_WORDS = r"((?:[A-Za-z]+ )+[A-Za-z]+|(?:\w +)+\w|[^\s_:：【】(（]+)"
# Such a word is surely a label. 理学院 only ends like one.
_PLAINLY_A_LABEL = re.compile(
    rf"(?i)(学生|实验|指导|任课|授课|所在|课程|项目|完成|提交|团队|小组|专业)*({FIELD_WORDS}|级|班)"
)


def _run_like(model: Element, text: str) -> Element:
    run = copy.deepcopy(model)
    run.text = text  # which leaves only its properties
    return run


def _runs_by_character(paragraph: Element, start: int, end: int) -> list[Element]:
    """Return each character's run. From `start` to `end`, each character gets a run of its own."""
    runs: list[Element] = []
    for run in runs_of(paragraph):
        is_touched = start <= len(runs) + len(run.text) and len(runs) <= end
        if is_touched and run.text and not run.xpath("w:drawing | w:pict | w:br/@w:type"):
            for character in run.text:
                runs.append(_run_like(run, character))
                run.addprevious(runs[-1])
            remove(run)
        else:
            runs += [run] * len(run.text)
    return runs


def _write_in_line(paragraph: Element, start: int, end: int, value: str) -> None:
    """Write into a blank of a paragraph's text, which keeps its length."""
    line = text_of(paragraph).find("_", start, end)
    runs = _runs_by_character(paragraph, start, end)
    if line >= 0 and runs[line].xpath(IN_PLACEHOLDER):
        control = next(runs[line].iterancestors(CONTROL))
        control.addprevious(_run_like(runs[max(0, line - 1)], value))
        remove(control)
        return
    if line < 0:
        runs[start - 1].addnext(_run_like(runs[start - 1], value))
    else:
        start = line + 1 if end - line > GAP_KEPT else line  # the line shows on both sides
        written = Run(_run_like(runs[start], value), paragraph)
        written.underline = written.underline or True
        runs[start].addprevious(written.element)
    to_give = width_of(value)
    for run in runs[start : max(start, end - GAP_KEPT)]:
        if to_give > 0 and run.text != "\t":
            to_give -= width_of(run.text)
            remove(run)


def _is_plainly_a_label(words: str) -> bool:
    label = label_in(words)
    return bool(_PLAINLY_A_LABEL.fullmatch(label)) or is_for_the_teacher(label)


def _starts_with_a_label(text: str) -> bool:
    found = re.match(rf"{_WORDS}\s*(?:{HINT})?([:：]|_)", text)
    return bool(found and (found[2] != "_" or _is_plainly_a_label(found[1])))


def _blanks(paragraph: Element, label: str) -> Iterator[list[Span]]:
    """Yield the blank that belongs to each occurrence of a label. A date may have three."""
    text, gap = text_of(paragraph), r"((?:[^\S\n]|_)*)"
    spaced = r"[\s_]*".join(map(re.escape, label.replace(" ", "")))
    name = rf"(?i)(?<![^\W_])(?:学生)?{spaced}(?![^\W_])(?:\s*{HINT})?(\s*[:：】]+)?"
    for found in re.finditer(rf"{name}{gap}(?:年{gap}月{gap}(?=日))?", text):
        colon, blank, rest = found[1], found[2], text[found.end() :]
        line_before = re.search(r"([^_\s]*)\s*(_+)$", text[: found.start()])
        if text.startswith("_") and line_before and not colon:  # as in ____学院____专业
            if not line_before[1] or _is_plainly_a_label(line_before[1]):
                yield [line_before.span(2)]
        elif found[3] is not None:
            yield [found.span(2), found.span(3), found.span(4)]
        elif "_" in blank or colon or paragraph.xpath("w:pPr/w:numPr"):
            is_free = not rest or rest[0] == "\n" or (blank and _starts_with_a_label(rest))
            if is_free:
                yield [found.span(2)]


def _cell_text(cell: Element) -> str:
    return "".join(map(text_of, cell.p_lst)).strip()


def _is_blank(cell: Element) -> bool:
    return is_empty(cell) or re.sub(r"[\s_]", "", _cell_text(cell)) == "年月日"


def _cell_for(paragraph: Element, label: str) -> Element | None:
    """Return the cell for the value of a label that has a cell to itself: beside it, or below."""
    cell = paragraph.getparent()
    if cell.tag != CELL or not runs_of(paragraph):
        return None
    text = re.sub(HINT, "", _cell_text(cell))
    is_alone = label_in(text).casefold().removeprefix("学生") == label.casefold().removeprefix(
        "学生"
    )
    if not is_alone or re.search(r"[:：]\s*\S|_", text):
        return None
    beside = cell_beside(cell)
    if beside is not None and not _is_plainly_a_label(_cell_text(beside)):
        return None if beside.vMerge == "continue" else beside
    others = [_cell_text(other) for other in cell.getparent().tc_lst if other is not cell]
    if re.search("[:：]", text) or (others and all(map(is_for_the_teacher, others))):
        return None
    for below in cell.xpath("../following-sibling::w:tr[1]/w:tc"):  # the label heads a column
        if below.grid_offset == cell.grid_offset and below.vMerge != "continue":
            return None if _is_plainly_a_label(_cell_text(below)) else below
    return None


def _labels_in(paragraph: Element) -> Iterator[tuple[str, str]]:
    """Yield what may be labels of the student's in a paragraph, each with any value in its line."""
    text = re.sub(HINT, "", text_of(paragraph))
    for found in re.finditer(rf"{_WORDS}\s*(?:([:：】])\s*(_?)|(?=_)|$)", text):
        label, before, after = label_in(found[1]), text[: found.start()], text[found.end() :]
        is_wordy = not re.search(r"\d", label) and 2 < width_of(label) <= LONGEST_FIELD
        if found[2]:
            is_label = is_field(label) or (is_wordy and bool(found[3]))
        elif re.search(r"[:：]\s*$", before):  # it is the value of another
            is_label = False
        else:
            is_label = _is_plainly_a_label(label) or (not before.endswith("_") and is_field(label))
        if not is_label or is_for_the_teacher(label) or not re.fullmatch(r"[\w /-]{2,}", label):
            continue
        if text.startswith("_") and not found[2]:  # the value comes first
            after = before.rstrip("_").rpartition("_")[2]
        value = re.split(r"_|\s\s|\t|\s\S+[:：]", after.strip("_ \u3000"))[0]
        yield label, value


def fields_of(form: WordFile) -> dict[str, str]:
    """Return the student's fields in their order, each with its value, or "" if it has a blank."""
    fields: dict[str, str] = {}
    headings = set(headings_of(form))
    for paragraph in form.element.iter(P):
        for label, value in _labels_in(paragraph):
            cell = _cell_for(paragraph, label)
            if paragraph in headings or fields.get(label) == "":
                continue
            if cell is not None:
                fields[label] = "" if _is_blank(cell) else _cell_text(cell)
            elif any(_blanks(paragraph, label)):
                fields[label] = ""
            elif value:
                fields.setdefault(label, value)
    return fields


def _write_value(paragraph: Element, label: str, value: str) -> bool:
    """Write a value after its label, and say whether there was room."""
    if (cell := _cell_for(paragraph, label)) is not None:
        if not _is_blank(cell):
            return False
        line = cell.p_lst[0]
        remove(*cell.xpath("w:p/w:sdt"), *line.xpath("w:r[w:t]"))
        line.append(_run_like(runs_of(paragraph)[-1], value))
        return True
    is_written = False
    for blanks in reversed(list(_blanks(paragraph, label))):
        parts = re.findall(r"\d+", value) if len(blanks) > 1 else [value]
        if len(parts) == len(blanks):
            is_written = True
            for (start, end), part in reversed(list(zip(blanks, parts, strict=True))):
                text = text_of(paragraph)
                is_bare = start == len(text) and text[-1].isalpha()
                _write_in_line(paragraph, start, end, f"：{part}" if is_bare else part)
    return is_written


def fill_cover(form: WordFile, cover: Mapping[str, str]) -> list[str]:
    """Write each value wherever its label has a blank. Return the labels that have none."""
    margins = [
        r.target_part for r in form.part.rels.values() if r.reltype.endswith(("/header", "/footer"))
    ]
    paragraphs = [p for part in [form.part, *margins] for p in part.element.iter(P)]
    unplaced = []
    for name, value in cover.items():
        if value and (label := label_in(name)):
            written = [_write_value(paragraph, label, value) for paragraph in paragraphs]
            if not any(written):
                unplaced.append(name)
    return unplaced
