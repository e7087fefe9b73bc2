"""One look for every figure, readable in grey and by the colour-blind."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from knn_core import ALIASES, METRICS
from knnlab.evaluation.own import OWN_METRICS
from knnlab.present.figure_fonts import FAMILIES, add_chinese_font, ensure_chinese
from knnlab.present.wording import TERMS

Look: TypeAlias = dict  # keyword arguments for matplotlib
OURS = "knnlab"  # the label of the figures that are made here
WIDTH = 6.2  # inches: the report's text block
# Okabe and Ito's palette
BLUE, RED, GREEN, PURPLE, ORANGE, SKY, GREY = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555",
)  # fmt: skip
MORE_COLOURS = ("#D8CC1A", "#5B2A9D", "#8C3B12")  # so that each of ten digits has its own
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, GREY, *MORE_COLOURS)
MARKERS = "os^DvPX*<>"
DASHES = ("-", "--", ":", "-.")
SETTINGS = {
    "font.family": FAMILIES,
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "figure.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.8,
    "savefig.dpi": 150,
    "svg.hashsalt": OURS,
    "text.parse_math": False,  # a class may be called $x$
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in the report's look, whatever the user's settings, and leave those as they were."""
    add_chinese_font()
    with matplotlib.style.context(["default", SETTINGS]):
        yield


def _with_plain_ids(drawing: str) -> str:
    """Number the clip paths. matplotlib names them by coordinates whose last bits vary by CPU."""
    names = dict.fromkeys(re.findall(r'(?:url\(#|id=")(p[0-9a-f]{10})[)"]', drawing))
    for number, name in enumerate(names):
        drawing = drawing.replace(name, f"clip{number}")
    return drawing


def svg(fig: Figure) -> str:
    """Draw a figure; the same figure gives the same bytes. A missing glyph is an error.

    One that the user made is drawn as Jupyter draws it: in their settings, with all its labels.
    """
    is_ours = fig.get_label() == OURS
    look = (
        styled()
        if is_ours
        else matplotlib.rc_context({"svg.hashsalt": OURS, "svg.fonttype": "path"})
    )
    with look, warnings.catch_warnings():
        ensure_chinese(fig)
        warnings.filterwarnings("error", "Glyph .* missing")
        metadata, box = {"Date": None, "Creator": None}, None if is_ours else "tight"
        fig.savefig(stream := io.StringIO(), format="svg", metadata=metadata, bbox_inches=box)
    return _with_plain_ids(stream.getvalue())


def new_figure(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> Figure:
    """Return a figure that is laid out to fit its size, which is in inches."""
    return Figure(figsize=(width, height), layout=layout, label=OURS)


def canvas(height: float, width: float = WIDTH) -> tuple[Figure, Axes]:
    """Return a figure with one pair of axes. Sizes are in inches."""
    fig = new_figure(width, height)
    return fig, fig.subplots()


def panels(
    height: float,
    columns: int,
    rows: int = 1,
    *,
    sharey: bool = False,
    ratios: Sequence[float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """Return a figure as wide as the text, and its axes row by row."""
    fig = new_figure(WIDTH, height)
    axes = fig.subplots(rows, columns, sharey=sharey, width_ratios=ratios, squeeze=False)
    return fig, list(np.ravel(axes))


def metric_line(metric: str) -> Look:
    """Return the colour, marker, dashes and label that a metric has everywhere."""
    number = [*METRICS, "minkowski", *OWN_METRICS].index(ALIASES.get(metric, metric))
    return class_mark(number) | {"linestyle": DASHES[number % len(DASHES)], "label": TERMS[metric]}


def class_mark(number: int) -> Look:
    """Return the colour and marker of a class."""
    rounds, place = divmod(number, len(COLOURS))  # a colour comes again with another marker
    return {"color": COLOURS[place], "marker": MARKERS[(place + rounds) % len(MARKERS)]}


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with ordinary numbers."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
