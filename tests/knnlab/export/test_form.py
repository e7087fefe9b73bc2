"""Filling in the school's form."""

import itertools
import shutil
import tomllib
from pathlib import Path

import docx
import pytest
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from knnlab.cli import main
from knnlab.export.writers.word_fields import fields_of, fill_cover
from knnlab.export.writers.word_form import open_form
from knnlab.export.writers.word_labels import heading_labels, label_in
from tests import DATA

FORMS = DATA / "forms"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(element):
    texts = (paragraph.text for paragraph in element.iter(qn("w:p")))
    return [text for text in texts if text]


def filled(form, markdown, cover=""):
    if isinstance(form, str):
        shutil.copy(FORMS / form, "form.docx")
    else:
        form.save("form.docx")
    Path("a.md").write_text(markdown, "utf-8")
    Path("b.md").write_text("# 别的\n\n多余的话", "utf-8")
    chapters = '[[chapter]]\nuse = "a.md"\n[[chapter]]\nuse = "b.md"'
    Path("report.toml").write_text(f'template = "form.docx"\n[cover]\n{cover}\n{chapters}', "utf-8")
    assert main(["report"]) == 0
    return docx.Document("build/report.docx")


@pytest.mark.parametrize(
    ("name", "fields", "chapters"),
    [
        (
            "boxes.docx",
            ["学号", "姓名", "实验日期"],
            {
                "实验目的": "1-实验目的.md",
                "软件环境": "environment",
                "实验结果与分析": "experiment.ipynb",
            },
        ),
        (
            "outline.docx",
            ["姓名", "学号"],
            {
                "实验目的": "1-实验目的.md",
                "实验原理": "2-实验原理.md",
                "实验结果": "experiment.ipynb",
                "小结或讨论": "4-小结或讨论.md",
            },
        ),
    ],
)
def test_a_project_has_the_forms_fields_and_chapters(name, fields, chapters, capsys):
    assert main(["new", "p", "--template", str(FORMS / name)]) == 0
    project = tomllib.loads(Path("p/report.toml").read_text("utf-8"))
    assert list(project["cover"]) == fields
    assert [(one["title"], one["use"]) for one in project["chapter"]] == list(chapters.items())
    assert Path("p", project["template"]).read_bytes() == (FORMS / name).read_bytes()
    assert {path.name for path in Path("p").glob("*.md")} == {
        u for u in chapters.values() if ".md" in u
    }
    assert ", ".join(fields) in capsys.readouterr().out


@pytest.mark.slow
def test_a_new_project_builds_into_its_form(capsys):
    assert main(["new", ".", "--template", str(FORMS / "boxes.docx")]) == 0
    assert main(["report", "--author", "张三"]) == 0
    rows = docx.Document("build/report.docx").tables[0].rows
    assert (rows[0].cells[3].text, "Python" in rows[3].cells[0].text) == ("张三", True)
    assert "has no" not in capsys.readouterr().err


@pytest.mark.slow
def test_an_outline(capsys):
    markdown = "# 实验结果\n\n甲\n\n## 实验原理\n\n乙\n\n## 细节\n\n丙\n\n# 小结或讨论\n\n丁\n\n戊"
    word = filled("outline.docx", markdown, '"姓名" = "<b>&张"\n"籍贯" = "某地"')
    _, names, *rest = lines(word.element)
    assert "".join(names.split()) == "姓名：<b>&张学号："
    assert rest == [
        "一、实验目的：",
        "二、实验原理（算法和公式）",
        "乙",
        "三、实验结果",
        "甲",
        "1.2\u2003细节",
        "丙",
        "【小结或讨论】",
        "丁",
        "戊",
        "教师签字：",
        "3\u2003别的",
        "多余的话",
    ]
    assert [run.underline for run in word.paragraphs[1].runs if "张" in run.text] == [True]
    warnings = capsys.readouterr().err
    assert "no place for 3\u2003别的" in warnings and "实验目的, 实验原理, 实验结果" in warnings
    assert "no blank for 籍贯" in warnings


@pytest.mark.slow
@pytest.mark.parametrize("place", [(0, 1), (2, 0)], ids=["beside", "below"])
def test_a_box_grows_and_what_is_in_it_fits(place):
    form = docx.Document()
    table = form.add_table(4, 2)
    table.columns[0].width, table.columns[1].width = Cm(3), Cm(9)
    for row in table.rows:
        row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
    for row in table.rows[1:]:
        row.cells[0].merge(row.cells[1])
    for i, label in ((0, "实验目的"), (1, "实验结果："), (3, "教师评语")):
        table.cell(i, 0).text = label
    Image.new("RGB", (2000, 100), "red").save("a.png")
    title = "实验目的" if place == (0, 1) else "实验结果"
    word = filled(form, f"# {title}\n\n![图题](a.png)\n\n| a |\n|---|\n| 1 |")
    box = word.tables[0].cell(*place)
    assert "图题" in box.text and box._tc[-1].tag == qn("w:p")
    assert word.inline_shapes[0].width < (Cm(9) if place == (0, 1) else Cm(12))
    assert not box._tc.xpath("../w:trPr/w:cantSplit")
    assert word.tables[0].cell(3, 0).text == "教师评语"


@pytest.mark.slow
def test_under_the_last_label_of_a_form_the_order_holds():
    form = docx.Document()
    form.add_paragraph("总结")
    form.add_paragraph("写出你的体会")
    word = filled(form, "# 总结\n\n甲\n\n乙\n\n丙")
    assert lines(word.element)[:5] == ["总结", "写出你的体会", "甲", "乙", "丙"]


@pytest.mark.slow
def test_a_form_from_chinese_word_stays_valid():
    form = docx.Document()
    for style in list(form.styles):
        if style.name != "Normal":
            style.delete()
    form.styles["Normal"].style_id = "a"
    form.add_paragraph("实验目的")
    word = filled(form, "# 实验目的\n\n正文\n\n1. 甲\n2. 乙\n\n`x`\n\n| a |\n|---|\n| 1 |")
    styles = word.styles.element
    links = styles.xpath("w:style/*[self::w:basedOn or self::w:next or self::w:link]/@w:val")
    assert set(links) <= set(styles.xpath("w:style/@w:styleId"))
    assert word.styles["First Paragraph"].base_style.base_style.style_id == "a"
    lists = word.part.numbering_part.element.num_lst
    assert max(len(one.xpath("w:lvlOverride")) for one in lists) <= 9


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("姓名：        学号：", "姓名：张三    学号：1"),
        ("学生姓名：__________", "学生姓名：_张三_____"),
        ("姓名：李四    学号：  7", None),
        ("请写上姓名和学号。", None),
        ("教师姓名：", None),
        ("日期：  年  月  日", "日期：2027  年1  月2  日"),
        ("________学院________专业", "_数学___学院________专业"),
    ],
)
@given(cuts=st.sets(st.integers(1, 12), max_size=4))
def test_a_value_goes_into_its_blank_however_the_runs_are_split(line, expected, cuts):
    form, edges = docx.Document(), [0, *sorted(cuts), len(line)]
    paragraph = form.add_paragraph()
    for start, end in itertools.pairwise(edges):
        paragraph.add_run(line[start:end])
    fill_cover(form, {"姓名": "张三", "学号": "1", "日期": "2027-1-2", "学院": "数学"})
    assert paragraph.text == (expected or line)


def test_the_teachers_blanks_are_no_fields():
    form = docx.Document()
    form.add_paragraph("班级：______  成绩：______  指导教师：王某  教师签字：")
    assert fields_of(form) == {"班级": "", "指导教师": "王某"}


@pytest.mark.parametrize(
    "text", ["（一）实验目的", "1.实验目的", "【实 验 目 的】：", "第一章 实验目的(10分)"]
)
def test_a_label_is_found_under_its_trimmings(text):
    assert label_in(text) == "实验目的"


def test_forms_that_cannot_be_used(capsys):
    form = docx.Document()
    lock = OxmlElement("w:documentProtection", {qn("w:enforcement"): "1"})
    form.settings.element.append(lock)
    form.save("locked.docx")
    Path("old.doc").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    Path("cut.docx").write_bytes((FORMS / "boxes.docx").read_bytes()[:3000])
    for name, cause in {
        "locked.docx": "protected",
        "old.doc": "old .doc",
        "cut.docx": "damaged",
    }.items():
        assert main(["new", "p", "--template", name]) == 1
        assert cause in capsys.readouterr().err
    assert not Path("p").exists()


def test_the_text_before_the_first_heading_is_kept():
    assert "开头的话" in lines(filled("boxes.docx", "开头的话\n\n# 实验目的\n\n甲").element)


@pytest.mark.parametrize(
    ("name", "fields", "headings"),
    [
        ("unknown_headings", {"姓名": ""}, "任务简介 实验环境 模型与参数 实验结果 总结 附录"),
        ("semicolon", {"姓名": ""}, "实验目的 实验原理"),
        ("mixed_numbers", {"姓名": ""}, "实验目的 实验原理 实验结果"),
        ("english", {"学号": "", "姓名": ""}, "Overview Methodology Evaluation Analysis"),
        ("junk_fields", {"学院": "理学院"}, "实验目的 实验结果"),
        ("prefilled", {"姓名": "张三", "学号": "1001", "日期": ""}, "实验目的 实验结果"),
        ("control_round_cell", {"姓名": ""}, "实验目的 实验结果"),
    ],
)
def test_what_a_form_asks_for(name, fields, headings):
    form = open_form(FORMS / f"{name}.docx")
    assert (fields_of(form), " ".join(heading_labels(form))) == (fields, headings)


def form_of(*paragraphs):
    """A text in stars is bold, and one after # has a heading's style."""
    form = docx.Document()
    for text in paragraphs:
        paragraph = form.add_paragraph(style="Heading 1" if text.startswith("#") else None)
        paragraph.add_run(text.strip("*#")).bold = text.startswith("*") or None
    return form


@pytest.mark.parametrize(
    ("paragraphs", "headings"),
    [
        (
            ["#Dataset", "#Method", "#Ablations", "#Results"],
            ["Dataset", "Method", "Ablations", "Results"],
        ),
        (["I. Dataset", "II. Method", "III. Results"], ["Dataset", "Method", "Results"]),
        (["*数据分析实验报告", "*实验目的", "*算法流程", "正文"], ["实验目的", "算法流程"]),
        (
            ["一、实验目的", "1. 掌握分析方法", "2. 近邻", "3. 距离", "二、收获"],
            ["实验目的", "收获"],
        ),
        (["一、实验结果", "问题分析", "二、总结", "三、教师评语"], ["实验结果", "总结"]),
    ],
)
def test_headings_are_found_by_their_form(paragraphs, headings):
    assert list(heading_labels(form_of(*paragraphs))) == headings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("between", "is_hint"),
    [
        ("（写出目的）", True),
        ("提示：按指导书填写", True),
        ("提示：应当包括：", False),
        ("某个不认识的标题", False),
        ("（二）", False),
    ],
)
def test_only_a_plain_hint_is_stepped_over(between, is_hint):
    word = filled(form_of("实验目的", between, "末尾"), "# 实验目的\n\n甲")
    assert lines(word.element)[1:3] == ([between, "甲"] if is_hint else ["甲", between])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("control_in_cell", ["实验目的", "甲", "实验结果"]),
        ("control_round_cell", ["姓名", "张三", "实验目的", "甲", "实验结果"]),
        ("decimal_margin", ["一、实验目的", "甲", "二、实验结果"]),
        ("semicolon", ["姓名：张三", "（一）实验目的：", "甲", "（二）实验原理；"]),
        ("english", ["学号", "姓名", "张三", "1、Overview（实验内容）"]),
    ],
)
def test_where_the_text_lands(name, expected):
    word = filled(f"{name}.docx", "# 实验目的\n\n甲", '"姓名" = "张三"')
    assert lines(word.element)[: len(expected)] == expected
    if name.startswith("control"):
        assert "甲" in [row.cells[1].text for row in word.tables[0].rows]


def test_a_control_in_a_line_is_a_blank():
    form = open_form(FORMS / "control_in_line.docx")
    assert fill_cover(form, {"课程": "模式识别"}) == []
    assert "课程：模式识别" in lines(form.element) and not form.element.xpath(".//w:sdt")


@pytest.mark.slow
def test_a_field_that_is_filled_in_already(capsys):
    assert main(["new", "p", "--template", str(FORMS / "prefilled.docx")]) == 0
    assert "姓名 (张三), 学号 (1001)" in capsys.readouterr().out
    filled("prefilled.docx", "# 实验目的\n\n甲", '"姓名" = "李四"\n"学号" = "1001"')
    warnings = capsys.readouterr().err
    assert "姓名 is filled in already, with '张三'" in warnings and "学号" not in warnings


@pytest.mark.slow
def test_the_listing_goes_to_the_forms_appendix_and_its_look_stays():
    assert main(["new", ".", "--template", str(FORMS / "appendix_box.docx")]) == 0
    assert main(["report"]) == 0
    form, word = docx.Document("appendix_box.docx"), docx.Document("build/report.docx")
    assert "def knn" in word.tables[0].cell(3, 1).text and "附录 A" not in "".join(
        lines(word.element)
    )
    defaults = "w:style[@w:default='1']/@w:styleId"
    assert word.styles.element.xpath(defaults) == form.styles.element.xpath(defaults)
    mode = "w:compat/w:compatSetting/@w:val"
    assert word.settings.element.xpath(mode) == form.settings.element.xpath(mode)


def test_a_cell_with_an_empty_date_is_a_blank():
    form = docx.Document()
    label, value = form.add_table(1, 2).rows[0].cells
    label.text, value.text = "实验时间", "  年  月  日"
    assert fields_of(form) == {"实验时间": ""}
    assert (fill_cover(form, {"实验时间": "2027年1月4日"}), value.text) == ([], "2027年1月4日")
