"""What Jupyter shows is what is printed, in all three formats."""

import html
import itertools
import os
import re
import shutil
import subprocess
import sys

import nbconvert
import nbformat
import pandas as pd
import pytest
import requests
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.display import Code
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell
from requests.adapters import HTTPAdapter, Retry
from sklearn.neighbors import KNeighborsClassifier

from knnlab.export.exporters import HTMLExporter
from tests import DATA
from tests.knnlab.export.pages import exported, pdf_pages, printing, showing, visible, word_text

pytestmark = pytest.mark.slow

DOCUMENTS = DATA / "documents"


def sample(name):
    return exported(*nbformat.read(DOCUMENTS / f"{name}.ipynb", 4).cells)


@pytest.mark.parametrize(
    ("kind", "start"), [("pdf", b"%PDF"), ("html", b"<!DOCTYPE"), ("docx", b"PK")]
)
def test_nbconvert_exports_a_notebook_as_it_was_saved(tmp_path, kind, start):
    command = [
        sys.executable,
        "-m",
        "nbconvert",
        "--to",
        f"knnlab-{kind}",
        "--output-dir",
        tmp_path,
    ]
    subprocess.run([*command, DOCUMENTS / "saved_outputs.ipynb"], check=True)
    assert (tmp_path / f"saved_outputs.{kind}").read_bytes().startswith(start)


def test_the_address_behind_jupyterlabs_menu_exports(tmp_path):
    command = [sys.executable, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1"]
    command += ["--IdentityProvider.token=t", f"--ServerApp.root_dir={DOCUMENTS}"]
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], str(tmp_path))
    options = {"env": os.environ | folders, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = f"{next(filter(None, found))[0]}/nbconvert/knnlab-html/emoji.ipynb?token=t"
            session = requests.Session()
            session.trust_env = False  # no proxy
            session.mount("http://", HTTPAdapter(max_retries=Retry(8, backoff_factor=0.2)))
            assert "留一法" in session.get(address, timeout=300).text
        finally:
            server.terminate()
            server.communicate()


def test_listing_the_exporters_imports_nothing_heavy():
    code = (
        "import sys, nbconvert; before = set(sys.modules); names = nbconvert.get_export_names()\n"
        "assert {'knnlab-pdf', 'knnlab-html', 'knnlab-docx'} <= set(names)\n"
        "assert not {'numpy', 'matplotlib', 'typst', 'docx', 'PIL'} & (set(sys.modules) - before)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_an_export_imports_no_scikit_learn(tmp_path):
    notebook = shutil.copy(DATA / "documents" / "saved_outputs.ipynb", tmp_path)
    code = (
        "import sys, knnlab.cli\n"
        f"knnlab.cli.main(['report', {str(notebook)!r}, '--no-run'])\n"
        "print('loaded:', sorted({'sklearn', 'scipy', 'pandas', 'numba'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("loaded: []\n")
    assert {".html", ".pdf", ".docx"} <= {path.suffix for path in tmp_path.rglob("*")}


def test_nbconverts_own_options_hold():
    cells = [
        new_code_cell("secret", metadata={"tags": ["x"]}),
        showing({"text/plain": "42"}, "code"),
    ]
    config = {
        "TemplateExporter": {"exclude_input": True},
        "TagRemovePreprocessor": {"enabled": True, "remove_cell_tags": ["x"]},
    }
    exporter = HTMLExporter(config=nbconvert.exporters.exporter.Config(config))
    page, _ = exporter.from_notebook_node(new_notebook(cells=cells))
    assert visible(page).split() == ["Notebook", "42"]


def test_a_lone_notebook_has_no_cover_and_no_contents():
    found = sample("table_after_text")
    (page,) = pdf_pages(found.pdf)
    assert page.startswith("标题1小节")
    assert "目录" not in page + visible(found.html) + word_text(found.word)
    assert "<td>0.91</td>" in found.body


@pytest.mark.parametrize(
    ("markdown", "pattern"),
    [
        ("10<sup>-3</sup> x<sub>i</sub>", "10<sup>-3</sup> x<sub>i</sub>"),
        ("<b>粗<font color=red>红</font></b>", '<strong>粗<span style="color: #FF0000">红'),
        ("<center>中</center>", '<div class="center">\n中'),
        ('<p align="right">右</p>', '<div class="right">\n右'),
        (
            "采用**留一法（LOO）**评估，**甲：**乙",
            "<strong>留一法（LOO）</strong>评估，<strong>甲：</strong>乙",
        ),
        ("- [x] 完成", "☑ 完成"),
    ],
)
def test_the_html_in_markdown(markdown, pattern):
    assert pattern in exported(markdown).body


@pytest.mark.parametrize(
    "text",
    [
        "取参数 {k=3} 时",
        "List<String> 和 vector<T>、Set<Object>、Map<K, V>",
        "a<b and c>d",
        "$5 和 $6",
        "::: finding",
        "[1]: 周志华",
        "[^z]: 别处的注 222",
        "C:\\data\\a.csv",
    ],
)
def test_no_text_is_dropped(text):
    found = exported(text)
    assert found.text.strip() == word_text(found.word).removeprefix("mine") == text
    assert "".join(text.split()) in pdf_pages(found.pdf)[0]


def test_nothing_in_a_notebook_runs_in_the_page():
    hostile = (
        '<script>a()</script><b onclick="a()">粗</b>[链](javascript:a())<iframe src="x"></iframe>'
    )
    found = exported(hostile, showing({"text/html": hostile}))
    assert not re.search("<script|onclick|href=.javascript|<iframe", found.html)


def test_spanning_cells_stay_over_their_numbers():
    found = sample("html_table")
    first, second = BeautifulSoup(found.body, "html.parser").find_all("table")
    cells = [(th.text, th.get("rowspan"), th.get("colspan")) for th in first.thead.find_all("th")]
    assert cells == [
        ("k", "2", None),
        ("准确率", None, "2"),
        ("L1", None, None),
        ("L2", None, None),
    ]
    assert second.tbody.text.split() == ["3", "0.7"]


def test_a_frame_has_the_digits_and_the_levels_that_pandas_gives_it():
    columns = pd.MultiIndex.from_product([["准确率"], ["L1", "L2"]])
    index = pd.MultiIndex.from_product([["iris"], [2, 8]], names=["数据", "维数"])
    frame = pd.DataFrame([[0.973312, 12345.67], [0.973349, 12345.21]], index, columns)
    styled = frame.style.format("{:.1%}").set_caption("表题")
    found = exported(*(showing({"text/html": one._repr_html_()}) for one in (frame, styled)))
    shown = "准确率L1L2数据维数20.97331212345.6780.97334912345.21表1表题"
    for text in (found.text, word_text(found.word), pdf_pages(found.pdf)[0]):
        assert shown in "".join(text.split()).replace("iris", "")  # it spans two rows
        assert (text.count("iris"), text.count("97.3%")) == (2, 2)


def test_a_wide_table_is_cut_into_parts_that_each_name_the_rows():
    frame = pd.DataFrame({f"column_{j}": [j + 0.25] for j in range(20)}, index=["甲"])
    text = exported(showing({"text/html": frame._repr_html_()})).text
    assert re.findall(r"\d+\.25", text) == [f"{j}.25" for j in range(20)]
    assert text.count("甲") == 3


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        (printing("0.999970000299997\n"), "0.999970000299997"),
        (printing("最终 0.93\r"), "最终 0.93"),
        (printing("12%\b\b\b100%\n"), "100%"),
        (printing("\x1b[31mred\x1b[0m"), "red"),
        (printing("/a/b.py:3: UserWarning: x:\nmore\n  warn()\nINFO 0.9\n", "stderr"), "INFO 0.9"),
        (
            printing("b.py:3: UserWarning: x\nloss 0.5\n  best 0.3\n", "stderr"),
            "loss 0.5\n  best 0.3",
        ),
        (showing({"text/markdown": '    print("**结果**")'}), 'print("**结果**")'),
        (showing({"text/html": '<svg width="0" height="0"></svg>甲'}), "甲"),
        (showing({"text/plain": "<class 'int'>"}), "<class 'int'>"),
        (showing({"text/plain": "<T at 0x1>", "text/html": "<i>甲</i>"}), "甲"),
        (showing({"text/plain": "{}", "application/json": {"k": 3}}), '{\n "k": 3\n}'),
        (showing(KNeighborsClassifier()._repr_mimebundle_()), "KNeighborsClassifier()"),
        (new_raw_cell("*raw*"), "*raw*"),
    ],
)
def test_outputs(cell, shown):
    found = exported(cell)
    assert (found.text.strip(), found.warnings) == (shown, [])


def test_a_damaged_svg_costs_only_itself():
    linked = '<svg width="9" height="9"><path id="a" d="M0 0L9 9"/><use xlink:href="#a"/></svg>'
    found = exported(showing({"text/html": linked}), showing({"image/svg+xml": "<svg><g></svg>"}))
    assert [warning.partition(":")[0] for warning in found.warnings] == ["mine.ipynb, cell 2"]
    assert "缺少图片" in pdf_pages(found.pdf)[0] and "缺少图片" in word_text(found.word)


def test_a_code_object_is_highlighted():
    code = Code("def one():\n    return 1", language="python")
    found = exported(showing({"text/html": code._repr_html_(), "text/latex": code._repr_latex_()}))
    assert found.text.strip() == code.data
    assert '<span class="kw">def</span>' in found.body


@pytest.mark.parametrize(
    "data",
    [
        {"application/vnd.plotly.v1+json": {"data": []}},
        {"text/html": "<div id='a'></div><script>draw()</script>"},
        {
            "text/html": "<div><iframe src='map'></iframe></div>",
            "text/plain": "<folium.Map at 0x1>",
        },
        {"application/vnd.jupyter.widget-view+json": {}, "text/plain": "IntSlider(value=0)"},
    ],
)
def test_what_paper_cannot_show_is_named_with_its_cell(data):
    found = exported("文字", showing(data))
    assert [warning.partition(":")[0] for warning in found.warnings] == ["mine.ipynb, cell 2"]
    assert "无法印出" in found.text


def test_only_an_endless_output_is_cut_and_that_is_said():
    lines = [f"行 {i}" for i in range(5000)]
    assert exported(printing("\n".join(lines[:900]))).text.strip().split("\n") == lines[:900]
    cut = exported(printing("\n".join(lines)))
    assert "行 4999" in cut.text and "省略" in cut.text and "left out" in cut.warnings[0]


@pytest.mark.parametrize(
    ("written", "numbered"),
    [
        (
            "# 题|## 1 数据|## 2 方法|## （三）结果|## 0.5 的阈值|## 2.5 倍的加速",
            "1 数据|2 方法|3 结果|4 0.5 的阈值|5 2.5 倍的加速",
        ),
        ("# 题|### 0.准备|### 1.数据|##### 细节", "0 准备|1 数据|1.1 细节"),
        ("# 题|## 甲|### 乙|#### 丙|##### 丁|### 戊", "1 甲|1.1 乙|1.1.1 丙|1.1.1.1 丁|1.2 戊"),
        ("# 题|## 2.1 甲|## 2.2 **乙**", "2.1 甲|2.2 乙"),
        ("# 题|# 一、甲|## 1.1甲乙|# 二、类别", "1 甲|1.1 甲乙|2 类别"),
        (
            "# 题|## 5 折交叉验证|## 20 Newsgroups|## 3 个近邻",
            "1 5 折交叉验证|2 20 Newsgroups|3 3 个近邻",
        ),
        (
            "# 题|## 1 引言|## 2 类别分布|## 附录 Python 代码",
            "1 引言|2 类别分布|附录 A Python 代码",
        ),
        (
            "# 题|## 1范数|## 0.1 学习率|## 0.2 学习率|## 1、3、5 近邻",
            "1 1范数|2 0.1 学习率|3 0.2 学习率|4 1、3、5 近邻",
        ),
        (
            "# 题|## 2 方法|### 2.1 组内方差|### 7 甲乙|### 8 丙丁|## 3 结论",
            "2 方法|2.1 组内方差|2.7 甲乙|2.8 丙丁|3 结论",
        ),
        ("<center><h1>题</h1></center>|## 甲", "1 甲"),
    ],
)
def test_a_heading_gets_one_number(written, numbered):
    found = exported(*written.split("|"))
    headings = BeautifulSoup(found.body, "html.parser").find_all(re.compile(r"h\d"))
    assert "|".join(" ".join(heading.text.split()) for heading in headings) == numbered
    assert ("<title>题</title>" in found.html, found.warnings) == (True, [])


def test_a_number_that_must_change_is_reported():
    (warning,) = exported("# 题", "## 甲", "## 1 乙").warnings
    assert warning == "mine.ipynb: headings were renumbered (1 is now 2)"


def test_emoji_are_never_printed_as_a_code():
    found = sample("emoji")
    assert "2结果✓完成，𝑘=3。" in pdf_pages(found.pdf)[0]
    assert "📊 结果" in found.text and "📊 结果" in word_text(found.word)


# Each {} takes a word that occurs nowhere else.
INLINES = [
    "{}",
    "**{}**",
    "*{}* ~~{}~~",
    "`{} <b> $`",
    "{}<sup>{}</sup>",
    '<font color="blue"><u>{}</u></font>',
    "[{}](https://example.org/a_b)",
    "{{{}=3}}",
    "{} &amp; {} \\* @{} #{}",
    "**（{}）**中{}文",
    "{}<br>{}",
]
BLOCKS = [
    "{0}\n{1}",
    "## 甲 {0}\n{1}",
    "#### 乙 {0}\n\n{1}",
    "- {0}\n  - {1}",
    "1. {0}\n\n   {1}",
    "> {0}\n>\n> - {1}",
    "文字\n| a | b |\n|---|:-:|\n| {0} | {1} |",
    "<center>\n\n{0}\n\n</center>\n\n{1}",
    "<details><summary>丙</summary>\n\n{0}\n\n</details>\n\n{1}",
    "```python\n{0}\n```\n\n    {1}",
    "<table><tr><th colspan=2>丁</th></tr>\n\n<tr><td>\n\n{0}\n\n<td>\n\n{1}\n\n</table>",
]
OUTPUTS = {
    "stdout": lambda a, b: new_output("stream", name="stdout", text=f"{a}\t{b}\n"),
    "stderr": lambda a, b: new_output("stream", name="stderr", text=f"{a} {b}\n"),
    "error": lambda a, b: new_output("error", ename="E", evalue=b, traceback=[a, f"E: {b}"]),
    "plain": lambda a, b: new_output("display_data", {"text/plain": f"[{a}, '{b}']"}),
    "markdown": lambda a, b: new_output("display_data", {"text/markdown": f"**{a}** {b}"}),
    "html": lambda a, b: new_output("display_data", {"text/html": f"<ul><li>{a}<li><i>{b}</ul>"}),
    "frame": lambda a, b: new_output(
        "display_data", {"text/html": pd.DataFrame({a: [b]}).to_html()}
    ),
}
_WORD = re.compile(r"w\d+x|\d+\.\d{9}")


@st.composite
def notebooks(draw):
    numbers = itertools.count(1)

    def word():
        return f"w{n}x" if (n := next(numbers)) % 3 else f"{n}.999970007"

    def line():
        inline = draw(st.sampled_from(INLINES))
        return inline.format(*(word() for _ in range(4)))

    cells = []
    for kind in draw(st.lists(st.sampled_from([*BLOCKS, *OUTPUTS]), min_size=6, max_size=12)):
        if kind in OUTPUTS:
            cells.append(new_code_cell(f"f({word()})", outputs=[OUTPUTS[kind](word(), word())]))
        else:
            cells.append(new_markdown_cell(kind.format(line(), line())))
    return new_notebook(cells=[new_markdown_cell("# 题"), *cells])


@pytest.mark.compatibility
@given(notebooks())
@settings(max_examples=20)
def test_every_word_and_number_of_nbconverts_html_appears_in_order(notebook):
    page, _ = nbconvert.HTMLExporter(template_name="basic").from_notebook_node(notebook)
    expected = _WORD.findall(html.unescape(re.sub(r"<[^>]*>", " ", page)))
    found = exported(*notebook.cells)
    assert len(expected) >= 12
    for text in (found.text, word_text(found.word), "".join(pdf_pages(found.pdf))):
        remaining = "".join(text.split())
        for word in expected:
            assert word in remaining
            remaining = remaining.partition(word)[2]
