"""A notebook's parameters. papermill itself only warns of a misspelt one, and checks no value."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from IPython import get_ipython

from knn_core import WEIGHTS
from knnlab.datasets.named import DATASETS
from knnlab.options import (
    ANY,
    GROUPS,
    OPTIONS,
    TIE_BREAK,
    OneOf,
    Positive,
    Protocol,
    Reading,
    SecondFile,
    Several,
    Whole,
)
from knnlab.system.errors import Advice, InputError
from knnlab.system.places import NOTEBOOKS

DATASET = OneOf(lambda: DATASETS)
# The teaching chapters have some of a table's options, and more.
CHAPTER_TYPES = {name: option.type for name, option in OPTIONS.items()} | {
    "k": Whole(1),
    "weights": OneOf(lambda: WEIGHTS),  # a chapter gives one to `KNNClassifier`
    "tie_break": TIE_BREAK,
    "folds": Whole(2),
    "repeats": Whole(1),
    "noise": Positive(),
    "offset": Positive(),
    "sigma": Positive(),
    "warp": Whole(0),
    "shortlists": Several(Whole(15)),
    "dimensions": Several(Whole(1)),
    "irrelevant": Several(Whole(0)),
    "dataset": DATASET,
    "datasets": Several(DATASET),
}


def check_value(name: str, value: object, parameters: Collection[str]) -> None:
    """Refuse a value that a notebook of ours, which has these parameters, cannot use."""
    if "path" in parameters:  # the table chapter, where None leaves a choice open
        if name in OPTIONS and value is not None:
            OPTIONS[name].type.checked(name, value)
        return
    checked = CHAPTER_TYPES.get(name, ANY).checked(name, value)
    # A chapter's cells use the value as it stands.
    items = list(value) if isinstance(value, list | tuple | range) else []
    if isinstance(checked, list) and len(items) != len(checked):
        raise InputError(Advice(name), f" must be a list without repeats, got {value!r}")


def _check_injected(parameters: Collection[str]) -> None:
    """Refuse a name that papermill set in the cell before this one, and that is no parameter."""
    shell = get_ipython()
    cell = ["", "", *shell.user_ns["In"]][-2] if shell else ""
    if not cell.startswith("# Parameters"):
        return
    for name in re.findall(r"(?m)^(\S+) = ", cell):
        if name not in parameters:
            raise InputError(
                f"unknown parameter {name!r}; this notebook has {', '.join(parameters)}"
            )


def check_parameters(**values: object) -> None:
    """Refuse a wrong value, and a parameter that papermill set but the notebook lacks.

    Call it in the cell that follows the parameters.

    Parameters
    ----------
    **values
        All the notebook's parameters. Values are checked for the names that our chapters use.

    Examples
    --------
    >>> check_parameters(ks=[1, 3], metrics=["l1"], seed=0)
    """
    _check_injected(values)
    for name, value in values.items():
        check_value(name, value, values)


def table_options(
    variables: Mapping[str, object],
) -> tuple[dict[str, Any], dict[str, Any], Protocol]:
    """Check the table notebook's parameters, and sort them by who takes them.

    Call it in the cell that follows the parameters.

    Parameters
    ----------
    variables : mapping
        The notebook's `globals()`.

    Returns
    -------
    reading : dict
        The arguments for `read_table`.
    second_file : dict
        The arguments for `read_new`.
    protocol : Protocol

    Examples
    --------
    >>> reading, second_file, protocol = table_options({"label": 4, "ks": 3})
    >>> reading["label"], protocol.ks
    (4, [3])
    """
    _check_injected(["path", *OPTIONS])
    reading = Reading.among(variables)
    return vars(reading), SecondFile.among(variables).reading(reading), Protocol.among(variables)


def table_parameters_cell() -> str:
    """Return the source of the table notebook's cell of parameters."""
    lines = ["path = None  # 表格文件或图像文件夹；None 表示用 Iris 作示例"]
    for group in GROUPS:
        lines += [f"{f.name} = {f.default!r}  # {OPTIONS[f.name].note}" for f in fields(group)]
    return "\n".join(lines)


if __name__ == "__main__":  # make parameters
    import nbformat

    notebook = nbformat.read(NOTEBOOKS / "table.ipynb", 4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source = table_parameters_cell()
    nbformat.write(notebook, NOTEBOOKS / "table.ipynb")
