"""One style for every figure, readable in grey and by the colour-blind."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from knn_core import ALIASES, METRICS
from knnlab.evaluation.own import OWN_METRICS
from knnlab.present.figure_fonts import FAMILIES, add_chinese_font, ensure_chinese
from knnlab.present.wording import TERMS

OURS = "knnlab"  # the label of the figures that are made here
WIDTH = 6.2  # inches: the report's text block
# Okabe and Ito's seven, and three more, so that each of ten digits has its own.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555",
    "#D8CC1A", "#5B2A9D", "#8C3B12",
)  # fmt: skip
BLUE, RED, GREEN, PURPLE, ORANGE, SKY, GREY = COLOURS[:7]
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
    """Draw in the report's style, whatever the user's settings, and leave those as they were."""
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
    if fig.get_label() == OURS:
        settings = styled()
        box = None
    else:
        settings = matplotlib.rc_context({"svg.hashsalt": OURS, "svg.fonttype": "path"})
        box = "tight"
    stream = io.StringIO()
    with settings, warnings.catch_warnings():
        ensure_chinese(fig)
        warnings.filterwarnings("error", "Glyph .* missing")
        fig.savefig(stream, format="svg", metadata={"Date": None, "Creator": None}, bbox_inches=box)
    return _with_plain_ids(stream.getvalue())


def canvas(height: float, width: float = WIDTH, **settings: Any) -> tuple[Figure, Axes]:
    """Return a figure with one pair of axes that have these settings. Sizes are in inches."""
    fig = Figure((width, height), layout="constrained", label=OURS)
    return fig, fig.add_subplot(**settings)


def panels(height: float, columns: int, rows: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure as wide as the text, and its axes row by row. Options are for `subplots`."""
    fig = Figure((WIDTH, height), layout="constrained", label=OURS)
    fig.subplots(rows, columns, **options)
    return fig, fig.axes


def metric_line(metric: str) -> dict:
    """Return the colour, marker, dashes and label that a metric has everywhere."""
    number = [*METRICS, "minkowski", *OWN_METRICS].index(ALIASES.get(metric, metric))
    return class_mark(number) | {"linestyle": DASHES[number % len(DASHES)], "label": TERMS[metric]}


def class_mark(number: int) -> dict:
    """Return the colour and marker of a class."""
    rounds, index = divmod(number, len(COLOURS))  # a colour comes again with another marker
    return {"color": COLOURS[index], "marker": MARKERS[(index + rounds) % len(MARKERS)]}


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with ordinary numbers."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
