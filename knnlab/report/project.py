"""The small project that `knnlab new` starts, in its own order or in that of a school's form."""

from __future__ import annotations

import json
import re
from pathlib import Path

import nbformat

from knnlab.export.writers.word_fields import fields_of
from knnlab.export.writers.word_form import open_form
from knnlab.export.writers.word_labels import APPENDIX, heading_labels
from knnlab.present.escaping import one_line, text
from knnlab.system.errors import InputError
from knnlab.system.files import write_together

STARTER = Path(__file__).parent / "starter"
# For each piece, the words of the labels that suit it, the best first.
PIECES = {
    "experiment.ipynb": (
        "(?i)结果|result",
        "(?i)数据|分析|evaluation|experiment|analysis",
        "过程|步骤",
        "内容",
    ),
    "environment": (
        "(?i)环境|environment",
        "(?i)软件$|软件[和及与]|平台|器材|设备|仪器|工具|条件|setup",
    ),
    "my_knn.py": ("(?i)代码|源码|源程序|程序清单|code", "(?i)实现|implementation"),
}
# The words of a label, and the heading in the starter whose prompt suits it.
PROMPTS = {
    "(?i)目的|目标|purpose|objective": "实验目的",
    "(?i)原理|方案|方法|思路|算法|method": "实验原理",
    "(?i)步骤|过程|内容|流程|procedure": "实验步骤",
    "(?i)心得|体会|感想|总结|小结|summary": "实验心得",
    "(?i)分析|讨论|结论|analysis|discussion|conclusion": "分析与讨论",
}


def _prompt(label: str) -> str:
    starter = "".join(path.read_text("utf-8") for path in STARTER.glob("*.md"))
    for words, heading in PROMPTS.items():
        if re.search(words, label):
            return re.findall(rf"# {heading}\s+(>.*)", starter)[0]
    return "> 待写：按模板的要求写。用不到这一项，就在 report.toml 里删去它。"


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _label_for(choices: tuple[str, ...], labels: dict[str, str]) -> str | None:
    """Return the label that suits a piece best. An English one may say so in its brackets."""
    for words in choices:
        for label, whole in labels.items():
            if re.search(words, whole if label.isascii() else label):
                return label
    return None


def _chapters(labels: dict[str, str]) -> list[tuple[str, str]]:
    """Return each chapter's title and file. The experiment comes last if no label suits it."""
    free = {label: whole for label, whole in labels.items() if not APPENDIX.match(label)}
    placed = {piece: _label_for(choices, free) for piece, choices in PIECES.items()}
    if len(free) < len(labels):
        placed["my_knn.py"] = None  # an appendix goes to the form's own
    chapters = []
    for number, label in enumerate(free, 1):
        pieces = [piece for piece in reversed(PIECES) if placed[piece] == label]
        asks_for_prose_too = pieces == ["my_knn.py"] and re.search("[和及与或、]", label)
        if not pieces or asks_for_prose_too:
            pieces.insert(0, f"{number}-{re.sub(r'[^0-9A-Za-z一-鿿]', '', label)}.md")
        chapters += [(label, piece) for piece in pieces]
    if not placed["experiment.ipynb"]:
        chapters.append(("实验结果", "experiment.ipynb"))
    return chapters


def _follow_form(texts: dict[str, str], template: Path) -> None:
    """Give the starter's files the form's fields and chapters, and say what those are."""
    form = open_form(template)
    values, labels = fields_of(form), heading_labels(form)
    fields = [label for label, value in values.items() if not value]
    print(f"in {template.name}; report.toml can change all this:")
    print(f"  cover fields: {', '.join(fields) or 'none found'}")
    if filled := [f"{label} ({one_line(value, 30)})" for label, value in values.items() if value]:
        print(
            f"  filled in already, and kept unless you delete it in the form: {', '.join(filled)}"
        )
    toml = texts["report.toml"]
    toml = toml.replace('# template = "学校模板.docx"', f"template = {_quoted(template.name)}")
    if fields:
        lines = "".join(f'{_quoted(field)} = ""\n' for field in fields)
        toml = re.sub(r'(?m)(^".*" = .*\n)+', lambda _: lines, toml)
    if labels:
        for path in STARTER.glob("*.md"):
            del texts[path.name]
        entries = ""
        if appendix := next(filter(APPENDIX.match, labels), None):
            print(f"  {appendix}: my_knn.py, as listed under appendices")
        for title, use in _chapters(labels):
            print(f"  {title}: {use}")
            entries += f"[[chapter]]\ntitle = {_quoted(title)}\nuse = {_quoted(use)}\n\n"
            if use.endswith(".md"):
                texts[use] = f"# {text(title)}\n\n{_prompt(title)}\n"
            elif use == "my_knn.py":
                toml = toml.replace('["my_knn.py"]', "[]")
            elif use == "experiment.ipynb" and re.search(
                "(?i)分析|analysis", labels.get(title, "")
            ):
                notebook = nbformat.reads(texts[use], 4)
                analysis = f"## 结果的分析\n\n{_prompt('分析')}"
                notebook.cells.append(nbformat.v4.new_markdown_cell(analysis))
                texts[use] = nbformat.writes(notebook)
        toml = re.sub(r"(?s)\[\[chapter]].*(?=\[references])", lambda _: entries, toml)
        toml = toml.replace('numbering = "chinese"', 'numbering = "none"   ')
    else:
        print("  no labels for chapters were found, so the form serves as the cover")
    texts["report.toml"] = toml


def start_project(folder: Path, template: Path | None = None) -> list[str]:
    """Write a project, replacing no file. Return the files' names."""
    texts = {path.name: path.read_text("utf-8") for path in sorted(STARTER.glob("*.*"))}
    if template:
        _follow_form(texts, template)
    files = {folder / name: content.encode() for name, content in texts.items()}
    if template and (folder / template.name).resolve() != template.resolve():
        files[folder / template.name] = template.read_bytes()
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists; choose another folder")
    write_together(files)
    return [path.name for path in files]
