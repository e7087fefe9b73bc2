"""What a course asks for: the student's code in print, on the school's form."""

import re
import shutil
from pathlib import Path

import docx
import pytest
from docx.oxml.ns import qn
from docx.shared import Cm, Pt
from PIL import Image

from knnlab.cli import main
from knnlab.export.headings import title_lines
from tests.knnlab.export.pages import pdf_pages, visible, word_text

pytestmark = pytest.mark.slow

OWN_KNN = """import numpy as np


def knn(X_train, y_train, X_test, k, metric):
    power = {"euclidean": 2, "manhattan": 1}[metric]
    distances = (abs(X_test[:, None] - X_train) ** power).sum(axis=2)
    votes = y_train[distances.argsort(axis=1)[:, :k]].tolist()
    return [max(row, key=row.count) for row in votes]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.md").write_text("# 原理\n\n正文\n\n## 距离\n\n正文\n\n# 结果", "utf-8")


def built(settings=None):
    """Return the text of the three formats, without white space."""
    if settings is not None:
        Path("report.toml").write_text(f'{settings}\n[[chapter]]\nuse = "a.md"', "utf-8")
    assert main(["report"]) == 0
    texts = [
        visible(Path("build/report.html").read_text("utf-8")),
        "".join(pdf_pages(Path("build/report.pdf").read_bytes())),
        word_text("build/report.docx"),
    ]
    return ["".join(text.split()) for text in texts]


def test_the_starter_builds_at_once_and_with_a_finished_knn(capsys):
    assert main(["new", "."]) == 0
    assert main(["new", "."]) == 1
    parts = ["目的", "环境", "原理", "步骤", "结果", "心得"]
    for text in built():
        assert all(f"实验{part}" in text for part in parts)
        assert "raiseNotImplementedError" in text
        assert "函数还没有写完" in text and "个正确" not in text
    warnings = capsys.readouterr().err
    assert "notes.md still holds 待写 (2)" in warnings and "fails its check" in warnings
    Path("my_knn.py").write_text(OWN_KNN, "utf-8")
    notebook = Path("experiment.ipynb").read_text("utf-8")  # changed as the guide says
    notebook = notebook.replace(r"[\"euclidean\"]", r"[\"euclidean\", \"manhattan\"]")
    notebook = notebook.replace(r"[\"none\", \"z-score\"]", r"[\"min-max\"]")
    Path("experiment.ipynb").write_text(notebook, "utf-8")
    for text in built():
        assert all(part in text for part in ("归一化、L1", "key=row.count"))
        assert re.search(r"准确率是9\d", text)
        assert "通过：" in text and "uint8" not in text
    assert "uint8" in Path("build/notebooks/experiment.ipynb").read_text("utf-8")
    assert "fails its check" not in capsys.readouterr().err


def test_a_python_file_is_printed_whole_and_never_run():
    long = "x = [" + ", ".join(map(str, range(1000, 1060))) + "]"
    code = f"open('ran', 'w')  # 中文注释 <b> ``` $x$\n\n{long}\n"
    Path("code.py").write_bytes(code.encode("gbk"))
    for text in built('appendices = ["code.py"]'):
        assert "#中文注释<b>```$x$" in text
        assert long.replace(" ", "") in text
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("numbering", "headings"),
    [
        ("chinese", "一、原理正文（一）距离"),
        ("decimal", "1原理正文1.1距离"),
        ("none", "原理正文距离"),
    ],
)
def test_numbering(numbering, headings):
    assert all(headings in text for text in built(f'title = "题目"\nnumbering = "{numbering}"'))


def test_a_logo_and_an_empty_field():
    Image.new("RGB", (60, 60), "red").save("校徽.png")
    assert all("成绩" in text for text in built('logo = "校徽.png"\n[cover]\n"成绩" = ""'))
    assert len(docx.Document("build/report.docx").inline_shapes) == 1
    assert Path("build/report.html").read_text("utf-8").count("<img") == 1
    assert b"/Image" in Path("build/report.pdf").read_bytes()


def test_the_template_gives_its_pages_styles_and_set_up():
    form = docx.Document()
    form.add_paragraph("某某大学实验报告")
    form.sections[0].left_margin = Cm(4)
    form.sections[0].header.paragraphs[0].text = "页眉"
    form.styles["Heading 1"].font.size = Pt(31)
    form.save("form.docx")
    page, _, word = built('template = "form.docx"\n[cover]\n"课程" = "模式识别"')
    assert word.startswith("某某大学实验报告")
    assert ("模式识别" in page, "模式识别" in word) == (True, False)
    report = docx.Document("build/report.docx")
    assert round(report.sections[-1].left_margin.cm, 2) == 4
    assert report.sections[-1].header.paragraphs[0].text == "页眉"
    assert report.styles["Heading 1"].font.size == Pt(31)


def test_a_caption_keeps_its_bookmark_on_a_template():
    docx.Document().save("form.docx")
    Image.new("RGB", (60, 60), "red").save("a.png")
    Path("a.md").write_text("# 原理\n\n# 结果\n\n![图题](a.png)\n\n正文", "utf-8")
    built('title = "题目"\ntemplate = "form.docx"')
    body = docx.Document("build/report.docx").element.body
    (start,) = body.xpath('.//w:bookmarkStart[starts-with(@w:name, "Ref_fig")]')
    assert start.xpath("following-sibling::w:bookmarkEnd/@w:id", namespaces=start.nsmap) == [
        start.get(qn("w:id"))
    ]


def test_a_template_that_is_no_word_file(capsys):
    shutil.copy("a.md", "form.docx")
    Path("report.toml").write_text('template = "form.docx"\n[[chapter]]\nuse = "a.md"', "utf-8")
    assert main(["report"]) == 1
    assert "form.docx is no .docx" in capsys.readouterr().err


@pytest.mark.parametrize(
    "lines",
    [
        ["实验一　k 近邻分类"],
        ["模式识别课程实验报告：", "K近邻算法的实现与性能分析"],
        ["Nearest neighbours on the", "USPS handwritten digits"],
    ],
)
def test_a_title_breaks_between_words(lines):
    title = " ".join(lines) if lines[0].isascii() else "".join(lines)
    assert [line.strip() for line in title_lines(title)] == lines
