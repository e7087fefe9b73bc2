"""The Word file, against ECMA-376 and against what Word itself writes."""

import docx
import pytest

from tests.knnlab.export.pages import exported, showing

TABLE = "::: {#tbl-a .table}\n| a |\n|---|\n| 1 |\n\n表题\n:::"
SPANNING = "<table><tr><th rowspan=2>k<th colspan=2>a<tr><th>b<th>c<tr><td>1<td>2<td>3</table>"


@pytest.fixture(scope="module")
def word():
    table = showing({"text/markdown": ""}, knnlab={"markdown": TABLE})
    cells = ["# 题", "## 甲", "见[下表](#tbl-a)。<font color=red>红</font>", table, SPANNING]
    return docx.Document(exported(*cells).word)


def test_the_page_has_every_margin(word):
    (margins,) = word.element.xpath(".//w:pgMar")
    names = {name.partition("}")[2] for name in margins.attrib}
    assert names == {"top", "right", "bottom", "left", "header", "footer", "gutter"}


def test_one_rule_lies_under_the_last_row_of_a_header(word):
    rows = word.tables[1]._tbl.tr_lst
    assert [[len(cell.xpath("w:tcPr/w:tcBorders")) for cell in row.tc_lst] for row in rows] == [
        [0, 0],
        [1, 1, 1],
        [0, 0, 0],
    ]


def test_a_caption_counts_as_words_own_do_and_a_reference_is_a_field(word):
    reference, counter = (code.text.strip() for code in word.element.xpath(".//w:instrText"))
    assert counter == r"SEQ 表 \* ARABIC \s 1 \r 1"
    assert reference.split()[1] in word.element.xpath(".//w:bookmarkStart/@w:name")
    assert reference.split()[::2] == ["REF", r"\h"]


def test_it_does_not_open_in_compatibility_mode(word):
    mode = './/w:compatSetting[@w:name="compatibilityMode"]/@w:val'
    assert word.settings.element.xpath(mode) == ["15"]


def test_colour_is_kept(word):
    (run,) = (run for paragraph in word.paragraphs for run in paragraph.runs if run.text == "红")
    assert str(run.style.font.color.rgb) == "FF0000"
