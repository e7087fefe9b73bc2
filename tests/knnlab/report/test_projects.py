"""Reports of the user's own: the manifest, ordinary notebooks, and what is run again."""

import base64
import html
import io
import re
import shutil
from pathlib import Path

import docx
import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image
from sklearn.datasets import load_digits

from knnlab.cli import main
from knnlab.report.joining import without_absent
from knnlab.report.manifest import read_manifest
from knnlab.system.errors import InputError
from tests import DATA
from tests.notebooks.test_chapters import check_links

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def manifest(text):
    (path := Path("report.toml")).write_text(text, "utf-8-sig")
    return path


def words(out="build"):
    page = Path(out, "report.html").read_text("utf-8")
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.DOTALL))


IRIS = '[[chapter]]\nuse = "iris"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'titel = "a"\n{IRIS}', "line 1: unknown key 'titel' .did you mean 'title'"),
        (f"{IRIS}{IRIS}parameters = {{ kss = [1] }}", "line 5, chapter 2: unknown parameter 'kss'"),
        (f"{IRIS}parameters = {{ ks = 3 }}", "line 3, chapter 1: the parameter ks must be a list"),
        (f"[parameters]\nfolds = 3\n{IRIS}", "line 2: unknown parameter 'folds'"),
        (f'{IRIS}exercises = "none"', "line 3, chapter 1: 'exercises' belongs at the top"),
        (f'[cover]\nexercises = "none"\n{IRIS}', "line 2: 'exercises' belongs at the top"),
        (f'exercises = "all"\n{IRIS}', "exercises must be one of"),
        ('[[chapter]]\nuse = "irs"', "line 2, chapter 1: .*did you mean 'iris'"),
        ('[[chapter]]\nuse = "心得.md"', "there is no file"),
        ("title = “a”", "line 1.*\n.*straight quotes"),
        ('title = "a"', "has no chapter"),
    ],
)
def test_a_fault_in_the_manifest_has_its_place(text, message):
    with pytest.raises(InputError, match=message):
        read_manifest(manifest(text))


def test_only_the_names_that_a_parameters_cell_sets_are_parameters():
    cell = new_code_cell(
        "%time\nks = [k for k in (1, 3)]\nn: int = 2", metadata={"tags": ["parameters"]}
    )
    nbformat.write(new_notebook(cells=[cell]), "mine.ipynb")
    (chapter,) = read_manifest(manifest('[[chapter]]\nuse = "mine.ipynb"')).chapters
    assert chapter.defaults == {"ks": None, "n": 2}


def test_parameters_reach_the_chapters_that_have_them():
    text = f'[parameters]\nseed = 7\n{IRIS}{IRIS}parameters.seed = 1\n[[chapter]]\nuse = "overview"'
    found = read_manifest(manifest(text))
    assert [c.parameters for c in found.chapters] == [{"seed": 7}, {"seed": 1}, {}]


def test_an_option_overrules_the_manifest(monkeypatch):
    manifest(f'[parameters]\nseed = 7\n{IRIS}parameters.seed = 1\n[[chapter]]\nuse = "overview"')
    built = []
    monkeypatch.setattr("knnlab.report.build.build", lambda found, *_: built.extend(found.chapters))
    assert main(["report", "--seed", "2"]) == 0
    assert [chapter.parameters for chapter in built] == [{"seed": 2}, {}]


def test_no_sentence_points_at_an_absent_chapter():
    prose = "甲。见[乙](b.ipynb)。丙。\n- [丁](b.ipynb)讲丁。\n- [戊](c.ipynb)讲戊。"
    assert without_absent(prose, ["b.ipynb"]) == "甲。丙。\n- [戊](c.ipynb)讲戊。"


@pytest.mark.compatibility
def test_a_new_project_builds_and_only_our_unchanged_chapters_are_reused(capsys, samples):
    assert main(["new", "."]) == 0
    shutil.copy(samples / "flowers.csv", "t.csv")
    example = '[[chapter]]\nuse = "table"\n'
    own = '[[chapter]]\nuse = "experiment.ipynb"\n[[chapter]]\nuse = "notes.md"\n'
    ours = f'[[chapter]]\nuse = "overview"\n{example}{example}'
    ours += 'parameters = { path = "t.csv", ks = [3] }\n'
    cover = 'exercises = "none"\n[cover]\n"课程" = "模式识别"\n'
    manifest(f'{cover}{IRIS}{own}{ours}[references]\nzhou = "周志华. 机器学习."')

    def ran():
        capsys.readouterr()
        assert main(["report"]) == 0
        return sorted(re.findall(r"running (\S+)\.ipynb", capsys.readouterr().err))

    assert len(ran()) == 5
    text = words()
    assert all(
        part in text for part in ("课程：模式识别", "实验心得", "周志华", "Fisher R A", "图\xa05-1")
    )
    assert not re.search("USPS|Cover T|练习|附录", text)
    totals = [pd.read_csv(f"build/results/{name}.csv").total[0] for name in ("cells", "cells-2")]
    assert totals == [150, 30]  # the table notebook as it stands runs on iris
    check_links(nbformat.read("build/notebooks/table.ipynb", 4))
    Path("notes.md").write_text("改过了", "utf-8")
    Path("t.csv").write_bytes(Path("t.csv").read_bytes().replace(b"5.1", b"5.2"))
    assert ran() == ["experiment", "table"]
    assert "改过了" in words()
    assert len(list(Path("build/.knnlab-cache").iterdir())) == 4  # the stale run is gone

    word = docx.Document("build/report.docx")
    styles = {paragraph.style.name for paragraph in word.paragraphs}
    assert {"Title", "Heading 1", "Heading 2", "Image Caption", "Table Caption"} <= styles
    assert 'w:eastAsia="黑体"' in word.styles["Heading 1"].element.xml
    assert all("w:tblBorders" in t._tbl.xml and "insideV" not in t._tbl.xml for t in word.tables)


@pytest.fixture
def old_chapter():
    """Up to 0.3.0 the chapter named no stand-in. Only its cells before the sweep are kept here."""
    notebook = nbformat.read(DATA / "released/format-2/notebooks/02-usps.ipynb", 4)
    loads = next(i for i, cell in enumerate(notebook.cells) if "load_dataset(" in cell.source)
    notebook.cells[loads + 1 :] = [new_code_cell("print('went', 'on')")]
    # The checkout may hold a download, which the kernel would find.
    no_home = "from knnlab.datasets import remote; remote.CHECKOUT = remote.Path()"
    notebook.cells.insert(loads, new_code_cell(no_home))
    nbformat.write(notebook, "02-usps.ipynb")
    manifest('[[chapter]]\nuse = "02-usps.ipynb"')


def test_an_old_copy_of_a_chapter_builds_if_it_has_its_data(old_chapter, dataset):
    dataset("usps")
    assert main(["report"]) == 0
    assert "went on" in words()


def test_an_old_copy_of_a_chapter_names_its_missing_data(old_chapter, monkeypatch, capsys):
    monkeypatch.setenv("KNN_OFFLINE", "1")
    monkeypatch.delenv("KNN_DATA_DIR", raising=False)
    monkeypatch.setattr("knnlab.datasets.remote.CHECKOUT", Path())
    assert main(["report"]) == 1
    assert "MissingData: the usps data is missing" in capsys.readouterr().err


def test_an_ordinary_notebook():
    Image.new("RGB", (40, 20), "red").save("my pic.jpg")
    Image.new("RGB", (40, 20), "blue").save(pasted := io.BytesIO(), "png")
    attachments = {"a.png": {"image/png": base64.b64encode(pasted.getvalue()).decode()}}
    code = [
        "import pandas as pd, matplotlib.pyplot as plt\nprint(11 / 30, '<b>')",
        "for i in range(999): print('行', i)",
        "pd.DataFrame({'甲|乙': [91270.4], **{f'c{i}': ['*x*'] for i in range(24)}})",
        "plt.rcdefaults()\nplt.plot([1, 2]); plt.xlabel('维数')",
        "import warnings\nwarnings.simplefilter('error')\nplt.title('维数'); plt.savefig('f.png')",
    ]
    prose = "# 题目\n## 一、原理\n![图题](attachment:a.png)\n\n"
    prose += '<img src="my pic.jpg">\n\n<center>居中</center>'
    cells = [new_markdown_cell(prose, attachments=attachments), *map(new_code_cell, code)]
    nbformat.write(new_notebook(cells=cells), "mine.ipynb")
    assert main(["report", "mine.ipynb"]) == 0
    text, page = (
        words("build/mine-report"),
        Path("build/mine-report/report.html").read_text("utf-8"),
    )
    shown = [
        "1\u2003原理",
        "图题",
        "居中",
        "range(999)",
        "0.36666666666666664 <b>",
        "行 998",
        "甲|乙",
        "91270.4",
        "*x*",
    ]
    assert [part for part in shown if part not in text] == []
    assert not re.search(r"Text\(|<Figure", text)
    assert (page.count("<img"), page.count("<table"), "<title>题目" in page) == (4, 2, True)


def test_the_report_on_images_with_a_test_file():
    digits = pd.DataFrame(load_digits().data).add_prefix("p").assign(label=load_digits().target)
    digits[:100].to_csv("a.csv", index=False)
    digits[100:300].to_csv("b.csv", index=False)
    assert main(["report", "a.csv", "--test", "b.csv", "--image-shape", "8x8", "--out", "o"]) == 0
    assert all(part in words("o") for part in ("200 个测试样本", "图像分类器"))
    assert not re.search("knnlab predict|同组", words("o"))
    assert {"samples.svg", "misread.svg"} <= {path.name for path in Path("o/figures").iterdir()}
