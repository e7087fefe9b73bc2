"""What a report is made of, and what is left out when a data set is missing."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

import joblib
import nbformat
from nbformat import NotebookNode

from knnlab.data.datasets import DATASETS, load_dataset
from knnlab.data.remote import REMOTE
from knnlab.present.wording import TERMS
from knnlab.report.execute import execute
from knnlab.report.render import attachments, render, to_markdown
from knnlab.system.errors import InputError, MissingData
from knnlab.system.files import OutputFolder
from knnlab.system.places import CHECKOUT, NOTEBOOKS

# The chapters, by stage, and how many run at a time. The images take half the memory
# allowed, so only light chapters run beside them. The last stage measures time.
STAGES = [
    (["02-usps", "08-summary"], 2),
    (["06-images", "01-theory", "03-sonar", "04-iris", "00-overview"], 2),
    (["05-wine-digits", "07-speed"], 1),
]
NEEDS = {  # the downloaded sets that a chapter uses
    "00-overview": ["usps", "sonar"],
    "02-usps": ["usps"],
    "03-sonar": ["sonar"],
    "06-images": ["usps"],
    "07-speed": ["usps"],
    "08-summary": ["usps", "sonar"],
}
REPORTS = ("report.html", "report.pdf")
Cover = Mapping[str, str]


def _missing() -> list[str]:
    """Fetch what can be fetched, and return the names of the rest."""
    missing = []
    for name in REMOTE:
        try:
            load_dataset(name)
        except MissingData as error:
            print(f"warning: {error}", file=sys.stderr)
            missing.append(name)
    return missing


def _making_do(chapter: str, missing: list[str]) -> tuple[dict[str, object] | None, str]:
    """Return a chapter's parameters without these sets (None: it cannot run), and what changes."""
    choices: dict[str, tuple[dict[str, object], str]] = {
        "00-overview": ({}, "用到这些数据的实验没有运行，详见各章开头的说明。"),
        "07-speed": ({"dataset": "digits"}, "本章改用 Digits 计时。"),
        "08-summary": (
            {"datasets": [n for n in DATASETS if n not in missing]},
            "本章只汇总其余数据集。",
        ),
    }
    return choices.get(chapter, (None, "本章的实验没有运行。"))


def _add_notice(notebook: NotebookNode, missing: list[str], consequence: str) -> None:
    """Put a notice under the notebook's first heading."""
    place = "项目的 `data/` 文件夹" if CHECKOUT else "当前目录下的 `data/` 文件夹"
    files = "、".join(f"`{REMOTE[name].forms[0][0]}`" for name in missing)
    notice = (
        f"> **缺少 {'、'.join(TERMS[name] for name in missing)} 数据**。{consequence}"
        f"请联网后重新构建，或把 {files} 放进{place}（也可以用环境变量 `KNN_DATA_DIR` 指定位置）。"
    )
    heading, _, rest = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = f"{heading}\n\n{notice}\n{rest}"


def _outputs(notebooks: Mapping[str, NotebookNode], folder: str = "") -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for name, notebook in notebooks.items():
        files |= attachments(notebook) | {
            f"{folder}{name}.ipynb": nbformat.writes(notebook).encode()
        }
    return files


def _rendered(notebooks: Mapping[str, NotebookNode], cover: Cover, folder: str) -> dict[str, bytes]:
    print("rendering HTML and PDF", file=sys.stderr)
    files = _outputs(notebooks, folder)
    markdown = "\n".join(to_markdown(name, notebooks[name]) for name in sorted(notebooks))
    return files | render(markdown, files, cover)


def lab_report(out: Path, cover: Cover, figures: Path | None = None) -> None:
    """Build the full report in `out`, and copy the complete chapters' figures to `figures`."""
    folder = OutputFolder(out)
    folder.check(REPORTS)
    missing = _missing()
    notebooks: dict[str, NotebookNode] = {}
    lacks = {c: [n for n in needs if n in missing] for c, needs in NEEDS.items()}
    for chapters, at_once in STAGES:
        plans = {c: _making_do(c, missing)[0] if lacks.get(c) else {} for c in chapters}
        jobs = [(NOTEBOOKS / f"{c}.ipynb", plan) for c, plan in plans.items() if plan is not None]
        notebooks |= execute(jobs, min(at_once, joblib.cpu_count()))
    for chapter in filter(lacks.get, lacks):
        if chapter not in notebooks:
            title = nbformat.read(NOTEBOOKS / f"{chapter}.ipynb", 4).cells[0].source.splitlines()[0]
            notebooks[chapter] = nbformat.v4.new_notebook(
                cells=[nbformat.v4.new_markdown_cell(title)]
            )
        _add_notice(notebooks[chapter], lacks[chapter], _making_do(chapter, missing)[1])
    complete = [notebook for chapter, notebook in notebooks.items() if not lacks.get(chapter)]
    copies = {
        figures / Path(name).name: content
        for notebook in complete
        for name, content in attachments(notebook).items()
        if figures and name.startswith("figures/")
    }
    folder.publish(_rendered(notebooks, cover, "notebooks/"), copies, whole=True)
    if missing:
        print(f"warning: the report lacks {' and '.join(missing)}; see above", file=sys.stderr)


def table_report(path: Path, options: dict[str, object], out: Path, cover: Cover) -> None:
    """Build the report on a user's table. `options` are those of `read_table`."""
    folder = OutputFolder(out)
    folder.check([*REPORTS, "table.ipynb"])
    notebooks = execute([(NOTEBOOKS / "table.ipynb", {"path": str(path.absolute()), **options})])
    # The earlier result may be the very table that was read, so nothing of it is removed.
    folder.publish(_rendered(notebooks, cover, ""), {}, whole=False)


def find_notebook(name: str) -> Path:
    """Return a notebook by its path, or one of ours by its name, with or without its number."""
    ours = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    for stem, path in ours.items():
        if name.removesuffix(".ipynb") in (stem, stem.partition("-")[2]):
            return path
    raise InputError(f"there is no notebook {name!r}; choose from {', '.join(ours)}")


def run_notebook(source: Path, parameters: dict[str, object], out: Path) -> None:
    """Execute one notebook, and write it to `out` with its figures and results."""
    folder = OutputFolder(out)
    target = out / f"{source.stem}.ipynb"
    folder.check([target.name])
    if target.exists() and target.samefile(source):
        raise InputError(f"{source} is the input; choose another --out")
    if source.stem in NEEDS:
        _missing()
    if isinstance(path := parameters.get("path"), str):  # the kernel starts in another folder
        parameters = parameters | {"path": str(Path(path).expanduser().absolute())}
    folder.publish(_outputs(execute([(source, parameters)])), {}, whole=False)
