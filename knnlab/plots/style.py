"""One look for every figure, readable in grey and by the colour-blind."""

from __future__ import annotations

from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ..fonts import font_file
from ..wording import TERMS

WIDTH = 6.2  # inches: the report's text block
# Okabe and Ito's palette
BLUE, RED, GREEN, PURPLE, ORANGE, SKY, GREY = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555",
)  # fmt: skip
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, GREY)
MARKERS = "os^DvPX*<>"
_METRICS = {
    "euclidean": (BLUE, "o", "-"),
    "manhattan": (RED, "s", "--"),
    "chebyshev": (GREEN, "^", ":"),
    "mahalanobis": (PURPLE, "D", "-."),
    "tangent": (ORANGE, "v", "--"),
    "idm": (GREY, "P", "-"),
    "combined": (SKY, "X", ":"),
}

font_manager.fontManager.addfont(font_file("sans"))
matplotlib.rcdefaults()  # a user's matplotlibrc must not change the committed figures
matplotlib.rcParams.update(
    {
        "font.family": ["Noto Sans CJK SC", "DejaVu Sans"],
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
        "svg.hashsalt": "knnlab",
        "text.parse_math": False,  # a class may be called $x$
    }
)


def canvas(
    height: float,
    rows: int = 1,
    columns: int = 1,
    width: float = WIDTH,
    margins: dict[str, float] | None = None,
    **options: Any,
) -> tuple[Figure, Any]:
    """Return a figure and its axes. With given `margins` it is drawn twice as fast."""
    fig = Figure(figsize=(width, height), layout=None if margins else "constrained")
    return fig, fig.subplots(rows, columns, gridspec_kw=margins, **options)


def metric_line(metric: str) -> dict[str, Any]:
    """Return the colour, marker, dashes and label that a metric has everywhere."""
    return dict(
        zip(("color", "marker", "linestyle"), _METRICS[metric], strict=True), label=TERMS[metric]
    )


def class_mark(number: int) -> dict[str, Any]:
    """Return the colour and marker of a class."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def plain_ticks(axis: Any) -> None:
    """Label a logarithmic axis with ordinary numbers."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
