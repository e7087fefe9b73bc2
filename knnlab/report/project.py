"""The small project that `knnlab new` starts, in its own order or in that of a school's form."""

from __future__ import annotations

import json
import re
from pathlib import Path

import nbformat

from knnlab.export.writers.word_form import field_labels, open_form, section_labels
from knnlab.present.escaping import text
from knnlab.system.errors import InputError
from knnlab.system.files import write_together

STARTER = Path(__file__).parent / "starter"
# For each piece, the words of the labels that suit it, the best first.
PIECES = {
    "experiment.ipynb": ("(?i)结果|result", "数据|内容|过程|步骤"),
    "environment": ("(?i)环境|environment", "软件|平台|器材|设备"),
    "my_knn.py": ("(?i)代码|源程序|code", "实现"),
}
# The words of a label, and the heading in the starter whose prompt suits it.
PROMPTS = {
    "目的|目标": "实验目的",
    "原理|方案|方法": "实验原理",
    "步骤|过程|内容": "实验步骤",
    "心得|体会|感想|总结|小结": "实验心得",
    "分析|讨论|结论": "分析与讨论",
}


def _prompt(label: str) -> str:
    texts = "".join(path.read_text("utf-8") for path in STARTER.glob("*.md"))
    by_heading = dict(re.findall(r"# (\w+)\s+(>.*)", texts))
    heading = next((PROMPTS[words] for words in PROMPTS if re.search(words, label)), "")
    return by_heading.get(
        heading, "> 待写：按模板的要求写。用不到这一项，就在 report.toml 里删去它。"
    )


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _chapters(labels: list[str]) -> list[tuple[str, str]]:
    """Return each chapter's title and file. The experiment comes last if no label suits it."""
    placed = {}
    for piece, choices in PIECES.items():
        suitable = (label for words in choices for label in labels if re.search(words, label))
        placed[piece] = next(suitable, None)
    chapters = []
    for number, label in enumerate(labels, 1):
        pieces = [piece for piece in PIECES if placed[piece] == label]
        chapters += [
            (label, use)
            for use in pieces or [f"{number}-{re.sub(r'[^0-9A-Za-z一-鿿]', '', label)}.md"]
        ]
    return chapters if placed["experiment.ipynb"] else [*chapters, ("实验结果", "experiment.ipynb")]


def _after_the_form(files: dict[str, bytes], template: Path) -> tuple[dict[str, bytes], list[str]]:
    """Return the starter's files as the form's labels order them, and what was found."""
    form = open_form(template)
    fields, labels = field_labels(form), section_labels(form)
    toml = files["report.toml"].decode().replace("\r\n", "\n")
    toml = toml.replace('# template = "学校模板.docx"', f"template = {_quoted(template.name)}")
    found = [f"cover fields: {', '.join(fields) or 'none found'}"]
    if fields:
        lines = "".join(f'{_quoted(field)} = ""\n' for field in fields)
        toml = re.sub(r'(?m)(^".*" = .*\n)+', lambda _: lines, toml)
    if not labels:
        found.append("no labels for chapters were found, so the form serves as the cover")
    else:
        files = {name: content for name, content in files.items() if not name.endswith(".md")}
        entries = ""
        for title, use in _chapters(labels):
            found.append(f"{title}: {use}")
            entries += f"[[chapter]]\ntitle = {_quoted(title)}\nuse = {_quoted(use)}\n\n"
            if use.endswith(".md"):
                files[use] = f"# {text(title)}\n\n{_prompt(title)}\n".encode()
            elif use == "my_knn.py":
                toml = toml.replace('["my_knn.py"]', "[]")
            elif use == "experiment.ipynb" and "分析" in title:
                notebook = nbformat.reads(files[use].decode(), 4)
                notebook.cells.append(
                    nbformat.v4.new_markdown_cell(f"## 结果的分析\n\n{_prompt('分析')}")
                )
                files[use] = nbformat.writes(notebook).encode()
        toml = re.sub(r"(?s)\[\[chapter]].*(?=\[references])", lambda _: entries, toml)
        toml = toml.replace('numbering = "chinese"', 'numbering = "none"   ')
    return files | {"report.toml": toml.encode(), template.name: template.read_bytes()}, found


def start_project(folder: Path, template: Path | None = None) -> tuple[list[str], list[str]]:
    """Write a project, replacing no file. Return the files' names, and what the form holds."""
    files = {path.name: path.read_bytes() for path in sorted(STARTER.glob("*.*"))}
    found: list[str] = []
    if template:
        files, found = _after_the_form(files, template)
        if (folder / template.name).resolve() == template.resolve():
            del files[template.name]
    for name in files:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists; choose another folder")
    write_together({folder / name: content for name, content in files.items()})
    return list(files), found
