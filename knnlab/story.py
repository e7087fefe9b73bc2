"""How a notebook speaks: prose, figures, tables and results.

Each call shows something in Jupyter. What the report needs travels in the output's
metadata, so a notebook writes no file and can be rerun without harm.
"""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterable, Mapping

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from knnlab.data.datasets import Dataset
from knnlab.present.escaping import closed_up, text
from knnlab.present.parameters import check_parameters
from knnlab.present.plots.style import svg
from knnlab.present.tables import markdown_cell, pipe_tables, spell, with_row_names
from knnlab.system.errors import InputError

__all__ = ["check_parameters", "credit", "figure", "finding", "record", "say", "table", "text"]

KEY = "knnlab"


def _show(shown: str, report: str, **carried: object) -> None:
    display({"text/markdown": shown}, raw=True, metadata={KEY: {"markdown": report, **carried}})


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"a name may hold letters, digits, - and _ only; got {name!r}")
    return name


def say(markdown: str) -> None:
    """Show a paragraph whose numbers were just computed."""
    prose = closed_up(textwrap.dedent(markdown).strip())
    _show(prose, prose)


def finding(markdown: str) -> None:
    """Show a result that goes into the report's abstract."""
    prose = closed_up(textwrap.dedent(markdown).strip())
    _show(f"**要点**　{prose}", f"::: finding\n{prose}\n:::")


def figure(fig: Figure, name: str, caption: str) -> None:
    """Show a figure. `[下图](#fig-NAME)` refers to it, and the build saves figures/NAME.svg."""
    path, caption = f"figures/{_file_name(name)}.svg", closed_up(caption) or "&nbsp;"
    metadata = {KEY: {"markdown": "", "figure": path}}
    display({"image/svg+xml": svg(fig)}, raw=True, metadata=metadata)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(fig)  # or Jupyter would show it a second time
    _show(f"**图**　{caption}", f"::: {{#fig-{name} .figure}}\n![]({path})\n\n{caption}\n:::")


def table(
    frame: pd.DataFrame | Mapping[object, Iterable[object]], name: str, caption: str, left: int = 1
) -> None:
    """Show a table of numbers and Markdown, the first `left` columns flush left.

    `[下表](#tbl-NAME)` refers to it. A DataFrame's index is shown if it holds names.
    """
    shown = with_row_names(frame) if isinstance(frame, pd.DataFrame) else pd.DataFrame(frame)
    rows = [[spell(value, markdown_cell) for value in row] for row in shown.itertuples(index=False)]
    body = pipe_tables([spell(title, markdown_cell) for title in shown.columns], rows, left)
    caption = closed_up(caption) or "&nbsp;"
    block = f"::: {{#tbl-{_file_name(name)} .table}}\n{body}\n\n{caption}\n:::"
    _show(f"**表**　{caption}\n\n{body}", block)


def record(frame: pd.DataFrame, name: str) -> None:
    """Hand the build a result, which it saves as results/NAME.csv."""
    content = frame.to_csv(index=False, float_format="%.10g", lineterminator="\n")
    _show("", "", files={f"results/{_file_name(name)}.csv": content})


def credit(*datasets: Dataset) -> None:
    """Tell the build which named data sets were used, for the appendix on the set-up."""
    used = {
        d.name: {"size": "{} × {}".format(*d.data.shape), "sha256": d.checksum} for d in datasets
    }
    _show("", "", datasets=used)
