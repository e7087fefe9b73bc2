"""Rendering, and what a build does to the files around it."""

import _thread
import base64
import io
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from fontTools.ttLib import TTFont

from knnlab.cli import main
from knnlab.report import appendices, build
from knnlab.report.chapters import Chapter, our_notebooks
from knnlab.report.joining import Joined
from knnlab.report.manifest import Manifest
from knnlab.story import text
from knnlab.system.errors import BuildError
from tests.folders import contents
from tests.knnlab.export.pages import pdf_pages, visible, word_text

pytestmark = pytest.mark.slow

HOSTILE = [
    "<script>x</script>",
    "$x$",
    '#read("f")',
    "![](f)",
    "a_b*c*_",
    "=1+1",
    'it\'s "a|b" `c`',
    "\\input{f} @x //y",
    "{{7*7}} &lt; --",
    "1. [a](#b) :::",
]


def chapter(markdown, title="题"):
    cells = map(nbformat.v4.new_markdown_cell, ["# 名\n\n## 章", markdown])
    joined, iris = Joined("none", []), Chapter(our_notebooks()["iris"])
    joined.add(iris, nbformat.v4.new_notebook(cells=list(cells)))
    return build.export(joined, Manifest([iris], title=title, cover={"姓名": title}))


def test_users_text_stays_text_everywhere(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, len(HOSTILE))), columns=HOSTILE)
    quotes = "'" if sys.platform == "win32" else "'\""  # Windows has no name with a double quote
    path, out = tmp_path / f"a {{b}} $x$ {quotes}.csv", tmp_path / "o {x}"
    frame.assign(**{"𠮷🦄": [*HOSTILE, "_a", "𪚥"] * 10}).to_csv(path, index=False)
    cover = ["--title", " ".join(HOSTILE[:4]), "--author", "张三<b>", "--student-id", "007"]
    assert main(["report", str(path), "--out", str(out), "--encoding=utf-8", *cover]) == 0
    page, pages = (
        (out / "report.html").read_text("utf-8"),
        pdf_pages((out / "report.pdf").read_bytes()),
    )
    for name in [*HOSTILE, path.name, "张三<b>", "007"]:
        assert name in visible(page)
        assert "".join(name.split()) in "".join(pages)
        assert name in word_text(out / "report.docx")
    assert "𠮷🦄" in visible(page) and "U+1F984" not in "".join(pages)
    assert '#read("f")' in pages[0]
    assert "<script" not in page
    assert all(re.match("data:|#", target) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    assert (out / "table.ipynb").exists()


@pytest.mark.parametrize(
    "name",
    ["\u202eab\x00", "مرحبا", "e\u0301\u0301", "Łódź Ω ℃ ①", "ภาษา", "\ue000", "한글 かな", "ﬁ­x"],
)
def test_no_character_costs_the_report(name):
    assert len(pdf_pages(chapter(f"**{text(name)}** {text(name)}", title=name)["report.pdf"])) == 2


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        ("[图](#fig-none)", "cell 2: nothing is labelled"),
        ("[书](#ref-none)", "cell 2: nothing is labelled"),
    ],
)
def test_a_dead_reference_fails_the_build(markdown, message):
    with pytest.raises(BuildError, match=message):
        chapter(markdown)


def test_the_html_carries_a_glyph_for_each_character():
    page = chapter("正文 **粗** `码` Łé $x^2$")["report.html"].decode()
    faces = re.findall(r'font-family: "knnlab (\w+)"[^}]*base64,([^)]*)', page)
    glyphs = {
        role: set(map(chr, TTFont(io.BytesIO(base64.b64decode(data))).getBestCmap()))
        for role, data in faces
    }
    assert set("正文码Łé目录") <= glyphs["serif"] | glyphs.get("extra", set())
    assert set("题章粗") <= glyphs["bold"]
    assert set("𝑥2√") <= glyphs["math"]


def test_rendering_repeats_to_the_byte():
    first, second = (chapter("正文\n\n$$x^2$$") for _ in range(2))
    assert all(first[name] == second[name] for name in ("report.pdf", "report.html"))


def test_a_missing_pandoc_is_noticed_before_anything_runs(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PYPANDOC_PANDOC", str(tmp_path / "pandoc"))
    assert main(["report", "--out", str(tmp_path)]) == 1
    printed = capsys.readouterr().err
    assert "softwareupdate --install-rosetta" in printed
    assert "running" not in printed


def test_a_failure_leaves_the_earlier_report_whole(earlier, samples):
    before = contents(earlier)
    with pytest.raises(BuildError, match=r"table\.ipynb failed in cell \d"):
        table = Chapter(
            our_notebooks()["table"], {"path": str(samples / "flowers.csv"), "ks": [999]}
        )
        build.build(Manifest([table], title="x"), earlier)
    assert contents(earlier) == before


@pytest.mark.compatibility
@pytest.mark.skipif(sys.platform == "win32", reason="Windows sends Ctrl-C to whole consoles only")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_being_stopped_leaves_the_earlier_report_whole(earlier, samples, stop):
    before = contents(earlier)
    command = [sys.executable, "-m", "knnlab", "report", samples / "flowers.csv", "--out", earlier]
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        next(line for line in process.stderr if line.startswith("running"))
        process.send_signal(stop)
        assert process.stderr.read() == "knnlab: interrupted; earlier results are untouched\n"
    assert process.returncode == 130
    assert contents(earlier) == before


@pytest.mark.usefixtures("heeding_ctrl_c")
def test_ctrl_c_as_windows_delivers_it_leaves_the_earlier_report_whole(
    earlier, samples, monkeypatch
):
    before, start = contents(earlier), subprocess.Popen

    def start_and_interrupt(command, **options):
        process = start(command, **options)
        if any(word.endswith("guard.py") for word in command):
            threading.Timer(0.5, _thread.interrupt_main).start()
        return process

    monkeypatch.setattr(subprocess, "Popen", start_and_interrupt)
    assert main(["report", str(samples / "flowers.csv"), "--out", str(earlier)]) == 130
    assert contents(earlier) == before


def test_running_a_users_notebook_with_parameters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [nbformat.v4.new_code_cell("open('said', 'w').write(repr((offset, ks, name)))")]
    metadata = {
        "language_info": {"name": "python"},
        "kernelspec": {"name": "x", "display_name": "x"},
    }
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), "mine.ipynb")
    assert main(["run", "mine.ipynb", "-p", "offset=1e8", "-p", "ks=[1,3]", "-p", "name=x"]) == 0
    assert Path("said").read_text() == "(100000000.0, [1, 3], 'x')"


def test_the_appendix_needs_no_numba(monkeypatch):
    monkeypatch.setattr(appendices, "PACKAGES", ("numpy", "not-installed"))
    assert "numpy" in appendices.setup({}, []) and "not-installed" not in appendices.setup({}, [])
