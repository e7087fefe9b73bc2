"""Notebooks that came out otherwise than Jupyter shows them, or than nbconvert converts them."""

import io
import re
import shutil
from pathlib import Path

import docx
import nbconvert
import nbformat
import pytest
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell
from pypdf import PdfReader
from traitlets.config import Config

from knnlab.cli import main
from knnlab.export.exporters import HTMLExporter
from knnlab.export.markup import raw
from knnlab.export.maths import respell_for_typst
from knnlab.export.outline import Outline, Part
from knnlab.present import KEY
from knnlab.present.plots.style import svg
from knnlab.system.errors import BuildError
from tests import DATA
from tests.knnlab.export.pages import (
    Exported,
    exported,
    pdf_pages,
    printing,
    showing,
    visible,
    word_text,
)

pytestmark = pytest.mark.slow
FOLDER = DATA / "documents"


def document(name):
    return exported(*nbformat.read(FOLDER / f"{name}.ipynb", 4).cells, folder=FOLDER)


def typst(found):
    page = found.document.page()
    respell_for_typst(page)
    return "".join(span["before"] for span in page.select("[before]"))


@pytest.mark.parametrize(
    "config",
    [
        {},
        *(
            {"TagRemovePreprocessor": {f"remove_{what}_tags": ["solution"]}}
            for what in ("cell", "input", "all_outputs", "single_output")
        ),
        {"RegexRemovePreprocessor": {"patterns": ["WORD_source"]}},
        *(
            {"TemplateExporter": {f"exclude_{what}": True}}
            for what in ("input", "output", "markdown", "code_cell", "raw")
        ),
        {"HTMLExporter": {"exclude_output": True}},
    ],
    ids=str,
)
def test_what_to_html_leaves_out_is_left_out(config):
    tagged = {"metadata": {"tags": ["solution"]}}
    result = new_output("display_data", {"text/plain": "WORD_result"}, **tagged)
    printed = new_output("stream", text="WORD_printed")
    notebook = new_notebook(
        cells=[
            new_markdown_cell("WORD_question"),
            new_markdown_cell("WORD_hint", **tagged),
            new_code_cell("WORD_source", outputs=[printed, result], **tagged),
            new_code_cell("WORD_other"),
            new_raw_cell("WORD_raw"),
            new_raw_cell("WORD_latex", metadata={"raw_mimetype": "text/latex"}),
        ]
    )
    ours, theirs = (
        set(re.findall(r"WORD_[a-z]+", kind(config=Config(config)).from_notebook_node(notebook)[0]))
        for kind in (HTMLExporter, nbconvert.HTMLExporter)
    )
    assert ours == theirs != set()


@pytest.mark.parametrize("tag", ["<title>", "<style>", "<script src=a>", "<iframe>", "<svg>"])
def test_an_open_tag_swallows_nothing(tag):
    text = exported(f"网页的 {tag} 标签。\n\n下一段。").text
    assert f"网页的 {tag} 标签。" in text and "下一段" in text


def test_a_widget_with_a_saved_picture():
    found = document("ipympl")
    assert (found.body.count("<img"), found.warnings) == (1, [])


def test_a_students_figure_keeps_its_labels():
    figure = Figure(figsize=(5, 2.5))
    ax = figure.subplots()
    ax.semilogy([1, 100], label="a long name")
    ax.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    drawing = svg(figure)
    assert float(re.search(r'width="([\d.]+)pt', drawing)[1]) > 5 * 72
    assert "#DejaVuSans-24" not in drawing  # the dollar sign of a formula that was not set


def test_a_long_line_of_code_stays_on_the_page():
    places = []
    (page,) = PdfReader(io.BytesIO(document("long_code_line").pdf)).pages
    page.extract_text(visitor_text=lambda text, cm, tm, *_: places.append((text, cm[4] + tm[4])))
    assert "END" in "".join(text for text, _ in places).replace("\u200b", "").replace(" ", "")
    assert max(x for _, x in places) < page.mediabox.width


def test_a_few_very_long_lines_go_on_to_the_next_page():
    printed = new_output("stream", text=("word " * 160 + "\n") * 8 + "END")
    pages = pdf_pages(exported(new_code_cell("x", outputs=[printed])).pdf)
    assert "word" in pages[0] and "END" in pages[1]


def test_ragged_tables_emphasis_and_limits():
    found = document("ragged_tables")
    assert (found.body.count("<table"), found.body.count("<td")) == (3, 14)
    assert typst(found).count("limits: #true") == 4
    assert exported("*强调 a*").pdf != exported("强调 a").pdf
    assert "多出" in exported("| a |\n|--|\n| 1 | 多出 |").text
    assert "<table" not in exported("```\n| a | b |\n|--|--|\n| 1 |\n```").body


def test_a_brace_spans_cases_without_conditions():
    assert 'mat(delim: #("{", none)' in typst(document("cases_brace"))


def test_in_word_a_sum_takes_its_whole_bracket():
    word = docx.Document(document("word_sum").word)
    operands = ["".join(one.itertext()) for one in word.element.xpath(".//m:nary/m:e")]
    assert [("a" in text, "b" in text) for text in operands] == [(True, True)] * 3


def test_in_the_html_accents_stretch_and_functions_are_spaced():
    body = exported(r"$\widetilde{xy} + \tilde{x} + \log x + \log_2 y + \mathrm{d}x$").body
    assert (body.count('accent="true" stretchy="true"'), body.count('"function"')) == (1, 3)


@pytest.mark.parametrize(
    ("cells", "title"),
    [
        (["# 题", "## 甲", "## 乙"], "题"),
        (["## 甲", "## 乙"], "mine"),
        (["前言。", "# 甲", "## 乙"], "mine"),
        (["## 甲", "# 乙"], "mine"),
    ],
)
def test_the_title(cells, title):
    assert re.search("<title>(.*)</title>", exported(*cells).html)[1] == title


def test_the_lines_under_the_title_come_before_the_contents():
    found = document("name_after_contents")
    for text in (visible(found.html), pdf_pages(found.pdf)[0], word_text(found.word)):
        assert text.count("张三") == 1 and text.index("张三") < text.index("目录")


def test_questions_get_no_second_number():
    headings = re.findall(r"<h\d[^>]*>(.*?)</h", document("question_numbers").body)
    assert headings == ["某课程", "作业一", "第一题", "Q1.1 甲", "第二题"]
    assert "1\u2003" not in exported("## I. Data", "## II. Method").text
    assert "1\u2003Iris" in exported("## Iris", "## V 形曲线").text
    assert "1\u2003实验一般步骤" in exported("## 实验一般步骤", "## 其他").text


def test_a_wide_picture_does_not_share_a_paragraph():
    assert "<p>运行以后见下图：</p>" in document("stretched_line").body


def test_an_error_that_its_tag_allows(tmp_path, capsys):
    path = shutil.copy(FOLDER / "raises.ipynb", tmp_path)
    assert main(["report", path, "--out", str(tmp_path / "out")]) == 0
    text = visible((tmp_path / "out/report.html").read_text("utf-8"))
    assert "ZeroDivisionError" in text and "Exception was encountered" not in text
    notebook = nbformat.read(path, 4)
    notebook.cells.append(new_code_cell("absent"))
    nbformat.write(notebook, path)
    assert main(["report", path, "--out", str(tmp_path / "out")]) == 1
    assert "cell 4 (absent)" in capsys.readouterr().err


def test_only_short_row_names_are_pinned():
    table = "| 名 | a |\n|--|--|\n| {} | 1 |"
    assert "pinned" in exported(table.format("short")).body
    assert "pinned" not in exported(table.format("long_" * 6)).body


def ours(markdown):
    return showing({"text/markdown": ""}, knnlab={"markdown": markdown})


def texts(found):
    return visible(found.html), "".join(pdf_pages(found.pdf)), word_text(found.word)


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        ([], "mine"),
        ([new_code_cell("x\x01=1")], "x=1"),
        (["a <code>$$q$$</code>"], "$$q$$"),
        (["# 题", "## 摘要\n文", "## 甲\n[见摘要](#摘要)"], "见摘要"),
        (["## 甲", ours("::: finding\n$$x$$\n\n见[甲节](#甲)\n:::")], "见甲节"),
        (["- a\n  - <table><caption>内</caption><tr><td>$$x$$</table>"], "内"),
    ],
    ids=["empty", "code", "dollars in code", "link to the abstract", "finding", "nested"],
)
def test_an_odd_notebook_comes_out_in_each_format(cells, shown):
    assert all(shown in text for text in texts(exported(*cells)))


def test_a_displayed_formula_leaves_a_list_of_terms_whole():
    assert "<dt>" in exported("<dl><dt>$$t$$</dt><dd>义</dd></dl>").body


def test_the_paragraphs_of_a_figure_stay_apart():
    figure = ours("::: {#fig-a .figure}\n![](no.png)\n\n甲\n\n乙\n:::")
    assert "<p>甲</p>" in exported(figure).body


@pytest.mark.parametrize(
    ("numbering", "shown"),
    [
        ("decimal", "1 甲 见第 2 章 2 乙 2.1 节 附录 A 码"),
        ("chinese", "一、甲 见第二章 二、乙 （一）节 附录 A 码"),
        ("none", "甲 见后文 乙 节 附录 A 码"),
    ],
)
def test_each_numbering_of_several_chapters(numbering, shown):
    chapters = ["# 甲\n见[后文](1.ipynb)", "# 乙\n## 节\n# 附录：码"]
    cells = [
        new_markdown_cell(text, metadata={KEY: {"part": i}}) for i, text in enumerate(chapters)
    ]
    outline = Outline(parts=[Part(Path(f"{i}.ipynb")) for i in (0, 1)], numbering=numbering)
    document, _ = HTMLExporter().read(new_notebook(cells=cells), {KEY: outline})
    assert Exported(document).text.split() == shown.split()


def test_an_error_of_typst_names_its_cell():
    found = exported("甲", "乙", "丙")
    found.document.body.select("p")[1].append(raw("span", "#absent()"))
    with pytest.raises(BuildError, match=r"^mine\.ipynb, cell 2: "):
        assert found.pdf


def markdown(name):
    return exported((FOLDER / f"{name}.md").read_text("utf-8"), folder=FOLDER)


def headings(found):
    return [" ".join(h.text.split()) for h in found.document.body.find_all(["h1", "h2"])]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lambda: markdown("author_line"), ["20270042 某同学", "1 目的", "2 结果"]),
        (lambda: markdown("exercise_numbers"), ["第三次作业", "3.5", "3.20"]),
        (
            lambda: exported("# 题\n### 张三\n## 目的\n甲\n## 结果\n乙"),
            ["张三", "1 目的", "2 结果"],
        ),
        (lambda: exported("# 题\n## 3.3 甲\n文\n## 4.6 乙\n文"), ["3.3 甲", "4.6 乙"]),
        (
            lambda: exported("# 题\n## 2027 年的数据\n文\n## 结果\n文"),
            ["1 2027 年的数据", "2 结果"],
        ),
        (lambda: exported("# 题\n## 方法\n### 距离\n文"), ["1 方法", "1.1 距离"]),
        (lambda: exported("# 题\n## 甲", showing({"text/plain": "1"}), "## 乙"), ["1 甲", "2 乙"]),
    ],
)
def test_no_number_of_ours_stands_beside_the_students_own(found, expected):
    assert headings(found()) == expected


def test_a_label_stays_with_the_picture_that_follows_it():
    found = markdown("label_and_picture")
    for page in PdfReader(io.BytesIO(found.pdf)).pages:
        assert page.extract_text().count("方法") == page.get_contents().get_data().count(b" Do")
    labels = [p for p in docx.Document(found.word).paragraphs if "方法" in p.text]
    assert [p.paragraph_format.keep_with_next for p in labels] == [True] * 4


def test_a_hat_of_running_text_is_a_hat():
    found = markdown("hat")
    assert found.body.count("<mover>") == 2 and not found.warnings


def test_a_wide_printed_table_stays_whole():
    found = document("wide_output")
    text = PdfReader(io.BytesIO(found.pdf)).pages[0].extract_text()
    assert re.search("│ dense_1 .* input_1.*│", text.replace("\xa0", " "))
    (table,) = (p for p in docx.Document(found.word).paragraphs if "dense_1" in p.text)
    assert table.runs[0].font.size.pt == 7.5


def test_a_long_warning_goes_whole_and_other_lines_stay():
    assert "message" not in document("long_warning").text
    other = "a.py:1: UserWarning: 甲\n  f()\n乙\n  丙\nb.py:2: UserWarning: 丁\n戊\n"
    assert exported(printing(other, "stderr")).text.split() == ["乙", "丙", "戊"]


def test_a_plot_that_was_saved_with_boxes_for_chinese_is_named():
    glyph = (
        "a.py:1: UserWarning: Glyph 20013 (\\N{CJK UNIFIED}) missing from font(s) DejaVu Sans.\n"
    )
    assert "boxes" in str(exported(printing(glyph, "stderr")).warnings)
    assert not exported(printing("a.py:1: UserWarning: 2 values missing\n", "stderr")).warnings


def test_a_long_line_of_code_can_be_copied_from_the_pdf():
    code = "print(result.model_for(k=20).predict(X_test[:1]).tolist())"
    pdf = exported(new_code_cell(code)).pdf
    assert "\u200b" not in PdfReader(io.BytesIO(pdf)).pages[0].extract_text()


def test_a_chinese_parameter_is_printed_as_it_was_typed():
    default = new_code_cell('label = "y"', metadata={"tags": ["parameters"]})
    source = '# Parameters\nlabel = "\\u7c7b\\u522b"\npath = "C:\\\\u1234"'
    text = exported(default, new_code_cell(source, metadata={"tags": ["injected-parameters"]})).text
    assert 'label = "类别"' in text and "C:\\\\u1234" in text


def test_each_reference_in_word_has_its_bookmark():
    figure = "::: {#tbl-a .table}\n| a |\n|---|\n| 1 |\n\n表题\n:::"
    found = exported(showing({}, knnlab={"markdown": figure}), "见[上表](#tbl-a)。")
    word = docx.Document(found.word).element
    (name,) = re.findall(r"REF (\S+)", "".join(word.xpath(".//w:instrText/text()")))
    assert name in word.xpath(".//w:bookmarkStart/@w:name")
