"""How a notebook speaks: prose, figures, tables and results.

Each call shows something in Jupyter. What the report needs travels in the output's
metadata, so a notebook writes no file and can be rerun without harm.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from knnlab.present.escaping import text
from knnlab.present.parameters import check_parameters
from knnlab.present.plots.style import svg

__all__ = ["check_parameters", "figure", "finding", "listing", "record", "say", "table", "text"]

KEY = "knnlab"


def _show(shown: str, report: str, files: dict[str, str] | None = None) -> None:
    metadata = {KEY: {"markdown": report, "files": files or {}}}
    display({"text/markdown": shown}, raw=True, metadata=metadata)


def say(markdown: str) -> None:
    """Show a paragraph whose numbers were just computed."""
    prose = textwrap.dedent(markdown).strip()
    _show(prose, prose)


def finding(markdown: str) -> None:
    """Show a result that also goes into the report's abstract."""
    prose = textwrap.dedent(markdown).strip()
    _show(f"**要点**　{prose}", f"::: finding\n{prose}\n:::")


def figure(fig: Figure, name: str, caption: str) -> None:
    """Show a figure. `[下图](#fig-NAME)` refers to it, and the build saves figures/NAME.svg."""
    metadata = {KEY: {"markdown": "", "figure": f"figures/{name}.svg"}}
    display({"image/svg+xml": svg(fig)}, raw=True, metadata=metadata)
    block = f"::: {{#fig-{name} .figure}}\n![](figures/{name}.svg)\n\n{caption}\n:::"
    _show(f"**图**　{caption}", block)


def table(
    frame: pd.DataFrame | Mapping[object, Iterable[object]], name: str, caption: str, left: int = 1
) -> None:
    """Show a table of Markdown cells, the first `left` columns flush left.

    `[下表](#tbl-NAME)` refers to it.
    """
    frame = pd.DataFrame(frame)
    rule = [":--" if i < left else ":-:" for i in range(frame.shape[1])]
    rows = [list(frame.columns), rule, *frame.to_numpy(object).tolist()]
    body = "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    _show(f"**表**　{caption}\n\n{body}", f"::: {{#tbl-{name} .table}}\n{body}\n\n{caption}\n:::")


def listing(source: str) -> None:
    """Show Python source."""
    say(f"````python\n{source.rstrip()}\n````")


def record(frame: pd.DataFrame, name: str) -> None:
    """Hand the build a result, which it saves as results/NAME.csv."""
    content = frame.to_csv(index=False, float_format="%.10g", lineterminator="\n")
    _show(f"*构建时写入 `results/{name}.csv`。*", "", {f"results/{name}.csv": content})
