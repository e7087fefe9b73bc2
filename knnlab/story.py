"""How a notebook speaks: prose, figures, tables and results.

Each call shows something in Jupyter. What the report needs travels in the output's
metadata, so a notebook writes no file and can be rerun without harm.
"""

from __future__ import annotations

import copy
import inspect
import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype, is_numeric_dtype

from knnlab.datasets.named import DATASETS, Dataset
from knnlab.present import KEY
from knnlab.present.escaping import closed_up, code_block, pipe_table, text
from knnlab.present.parameters import check_parameters, table_options
from knnlab.present.plots.style import svg
from knnlab.present.references import REFERENCES
from knnlab.present.reruns import watch
from knnlab.system.errors import InputError
from knnlab.tables.values import for_a_spreadsheet

__all__ = [
    "answer",
    "check_answer",
    "check_function",
    "check_parameters",
    "credit",
    "figure",
    "finding",
    "keep_fresh",
    "listing",
    "locate",
    "record",
    "references",
    "say",
    "table",
    "table_options",
    "text",
]

FRACTIONS = ("floating", "mixed-integer-float")
MOST_SHOWN = 600  # characters of a value in an exercise


def _markdown_cell(value: object) -> str:
    """Keep a cell's Markdown, but not a line break or a bar, which would end the cell."""
    if isinstance(value, tuple):  # a level of a MultiIndex each
        return " ".join(map(_markdown_cell, value)).strip()
    line = "—" if pd.isna(value) is True else closed_up(" ".join(str(value).splitlines()))
    return line if "$" in line else line.replace("|", "&#124;")


def _written(column: pd.Series) -> list[str]:
    """Numbers get the digits that pandas shows, and so all have as many decimals."""
    if infer_dtype(column) not in FRACTIONS:
        return list(map(_markdown_cell, column))
    lines = column.astype(float).to_string(index=False, header=False, na_rep="—").splitlines()
    return [line.strip() for line in lines]


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Make the index the first columns, unless it only counts the rows from 0."""
    if not any(frame.index.names) and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame
    names = [name or "" for name in frame.index.names]
    return frame.reset_index(names=names, allow_duplicates=True)


def _markdown_table(frame: pd.DataFrame, left: int) -> str:
    """Return a table whose first `left` columns are flush left, and its numbers flush right."""
    columns = [column for _, column in frame.items()]
    sides = ["--:" if infer_dtype(one) in ("integer", *FRACTIONS) else ":-:" for one in columns]
    sides[:left] = [":--"] * min(left, len(columns))
    rows = list(zip(*map(_written, columns), strict=True)) if len(frame) else []
    return pipe_table(list(map(_markdown_cell, frame)), rows, sides)


def _prose(markdown: str) -> str:
    return closed_up(textwrap.dedent(markdown).strip())


def _show(shown: str, report: str, **carried: object) -> None:
    display({"text/markdown": shown}, raw=True, metadata={KEY: {"markdown": report, **carried}})


def _anchor(name: str) -> str:
    """Return what a link in JupyterLab can point at."""
    return f'<a id="{name}"></a>'


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"a name may hold letters, digits, - and _ only; got {name!r}")
    return name


def say(markdown: str) -> None:
    """Show a paragraph whose numbers were just computed.

    Parameters
    ----------
    markdown : str
        It may be indented. Pass a user's text through `text` first.
    """
    prose = _prose(markdown)
    _show(prose, prose)


def finding(markdown: str) -> None:
    """Show a result that goes into the report's abstract.

    Parameters
    ----------
    markdown : str
        It may be indented. Pass a user's text through `text` first.
    """
    prose = _prose(markdown)
    _show(f"**要点**　{prose}", f"::: finding\n{prose}\n:::")


def figure(fig: Figure, name: str, caption: str) -> None:
    """Show a figure. `[下图](#fig-NAME)` refers to it, and the build saves figures/NAME.svg.

    Parameters
    ----------
    fig : matplotlib Figure
    name : str
        Letters, digits, - and _.
    caption : str
        Markdown that says what to see.
    """
    path, caption = f"figures/{_file_name(name)}.svg", closed_up(caption) or "&nbsp;"
    metadata = {KEY: {"markdown": "", "figure": path}}
    _show(_anchor(f"fig-{name}"), "")  # above the picture, so that a link brings it into view
    display({"image/svg+xml": svg(fig)}, raw=True, metadata=metadata)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(fig)  # or Jupyter would show it a second time
    _show(f"**图**　{caption}", f"::: {{#fig-{name} .figure}}\n![]({path})\n\n{caption}\n:::")


def table(
    frame: pd.DataFrame | Mapping[object, Iterable[object]], name: str, caption: str, left: int = 1
) -> None:
    """Show a numbered table. `[下表](#tbl-NAME)` refers to it.

    A DataFrame's index is shown, unless it only counts the rows from 0. A column of numbers has
    the digits that pandas shows.

    Parameters
    ----------
    frame : DataFrame or mapping of columns
        Its cells are numbers or Markdown.
    name : str
        Letters, digits, - and _.
    caption : str
    left : int, default=1
        The number of columns that are flush left.
    """
    shown = _with_row_names(frame) if isinstance(frame, pd.DataFrame) else pd.DataFrame(frame)
    body = _markdown_table(shown, left)
    caption = closed_up(caption) or "&nbsp;"
    block = f"::: {{#tbl-{_file_name(name)} .table}}\n{body}\n\n{caption}\n:::"
    _show(f"{_anchor(f'tbl-{name}')}**表**　{caption}\n\n{body}", block)


def record(frame: pd.DataFrame, name: str) -> None:
    """Hand the build a result, which it saves as results/NAME.csv.

    Parameters
    ----------
    frame : DataFrame
        Its index is not saved.
    name : str
        Letters, digits, - and _.
    """

    def as_text(cell: object) -> object:
        return for_a_spreadsheet(cell) if isinstance(cell, str) else cell

    safe = frame.rename(columns=as_text)
    for i, kind in enumerate(frame.dtypes):
        if not is_numeric_dtype(kind):
            safe.isetitem(i, frame.iloc[:, i].map(as_text))
    content = safe.to_csv(index=False, float_format="%.10g", lineterminator="\n")
    _show("", "", files={f"results/{_file_name(name)}.csv": content})


def credit(*datasets: Dataset) -> None:
    """Tell the build which named data sets were used, for the appendix on the set-up.

    In JupyterLab it says so if one of them stands in for a set that is missing.
    """
    used = {
        d.name: {
            "title": DATASETS[d.name].title,
            "size": "{} × {}".format(*d.data.shape),
            "sha256": d.checksum,
        }
        for d in datasets
    }
    notes = (
        f"> **数据缺失，以下改用 {DATASETS[d.name].title}。** {text(d.missing, 2000)}"
        for d in datasets
        if "missing" in d
    )
    _show("\n\n".join(notes), "", datasets=used)


def listing(*functions: Callable[..., object]) -> None:
    """Quote the source, as it is now, of some functions that are defined in a file."""
    source = "\n\n".join(map(inspect.getsource, functions))
    files = dict.fromkeys(f"`{Path(inspect.getfile(function)).name}`" for function in functions)
    note = f"以下摘自 {'、'.join(files)}，只供阅读，不属于本章要运行的代码。"
    shown, printed = (f"{note}\n\n{code_block(source, kind)}" for kind in ("python", "text"))
    _show(*(textwrap.indent(one, "> ", lambda _: True) for one in (shown, printed)))


def references(*keys: str) -> None:
    """List the works that a chapter cites, for its reader in JupyterLab.

    Parameters
    ----------
    *keys : str
        The names that `[words](#ref-KEY)` uses.
    """
    entries = "\n".join(f"1. {_anchor(f'ref-{key}')}{text(REFERENCES[key], 400)}" for key in keys)
    _show(f"## 参考文献\n\n{entries}", "")


def _fault(found: ArrayLike | None, expected: ArrayLike) -> str | None:
    """Say what is wrong with a student's result, if anything is."""
    try:
        given, right = np.asarray(found), np.asarray(expected)
    except ValueError:
        return "还不对：结果的各部分长短不一。"
    if given.dtype == object and all(value is None for value in given.ravel()):
        return "还没有完成：函数返回的是 `None`。"
    if given.shape != right.shape:
        return f"还不对：结果的形状是 {given.shape}，应当是 {right.shape}。"
    numeric = given.dtype.kind in "biuf" and right.dtype.kind in "biuf"
    same = np.isclose(given, right, rtol=1e-4) if numeric else given == right
    return None if same.all() else f"还不对：{right.size} 个值中有 {np.sum(~same)} 个与预期不同。"


def _brief(value: object) -> str:
    """Write a value as Python would, with the middle of a large array left out."""
    with np.printoptions(threshold=40, precision=4, suppress=True, legacy="1.25"):
        return repr(value)[:MOST_SHOWN]


def _comparison(found: object, expected: object, arguments: Mapping[str, object]) -> str:
    values = {**arguments, "你的结果": found, "预期的结果": expected}
    lines = []
    for name, value in values.items():
        lines.append(f"{name} = " + _brief(value).replace("\n", "\n    "))
    return "\n\n" + code_block("\n".join(lines))


def _tell(fault: str | None, praise: str, strict: bool) -> None:
    if strict and fault:
        raise AssertionError(fault)
    _show("" if strict else fault or praise, "")


def check_answer(found: ArrayLike | None, expected: ArrayLike, strict: bool = False) -> None:
    """Tell a student whether a result is right.

    Parameters
    ----------
    found : array-like or None
        The student's result.
    expected : array-like
        Numbers may differ from it by one part in 10,000.
    strict : bool, default=False
        Whether a wrong result is an error.
    """
    fault = _fault(found, expected)
    if fault and found is not None:
        fault += _comparison(found, expected, {})
    _tell(fault, "正确。", strict)


def check_function(
    function: Callable[..., ArrayLike | None],
    cases: Sequence[tuple],
    expected: Sequence[ArrayLike],
    strict: bool = False,
) -> None:
    """Tell a student whether a function is right on every case, or on which it is not.

    Parameters
    ----------
    function : function
    cases : sequence of tuples
        The arguments of each call. The function gets copies, which it may change.
    expected, strict : a result for each case, and bool
        As for `check_answer`.
    """
    fault = None
    for number, (case, right) in enumerate(zip(cases, expected, strict=True)):
        found = function(*copy.deepcopy(case))
        if fault := _fault(found, right):
            if found is not None:
                fault += f"出错的是 `cases[{number}]`，预期的结果是 `expected[{number}]`："
                arguments = inspect.signature(function).bind(*case).arguments
                fault += _comparison(found, right, arguments)
            break
    _tell(fault, f"正确：{len(cases)} 个例子的结果都与预期相同。", strict)


def keep_fresh() -> None:
    """Keep this kernel from showing stale results. Call it once, at the top of a notebook.

    Notes
    -----
    When a cell fails, what it set in an earlier run is cleared, and so is all that was computed
    from that. A `.py` file beside the notebook is loaded again after each edit, and what was
    computed with it is cleared. Using a cleared name gives one line that says why it is gone.
    """
    if shell := get_ipython():
        watch(shell)


def answer(markdown: str) -> None:
    """Show a worked answer: folded in JupyterLab, and open in the teacher's edition.

    Parameters
    ----------
    markdown : str
        It may be indented. Pass a user's text through `text` first.
    """
    prose = _prose(markdown)
    _show(f"<details><summary>参考答案</summary>\n\n{prose}\n\n</details>", prose)


def locate(path: str | os.PathLike[str]) -> Path:
    """Find a file beside the notebook, or in the folder where `knnlab lab` was started.

    If there is none, the error names the folders that were tried.
    """
    folders = [Path.cwd(), Path(os.environ.get("KNNLAB_START", Path.cwd()))]
    for folder in folders:
        if (found := folder / Path(path).expanduser()).exists():
            return found
    tried = " or ".join(dict.fromkeys(str((folder / path).parent) for folder in folders))
    raise InputError(f"there is no {Path(path).name} in {tried}")
