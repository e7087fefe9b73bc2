"""What an ordinary notebook needs, set up in the kernels that knnlab starts and nowhere else."""

from __future__ import annotations

import atexit
import functools
import gc
import os
import warnings

import matplotlib
from IPython import get_ipython
from matplotlib.backend_bases import FigureCanvasBase

from knnlab.present.figure_fonts import FAMILIES, add_chinese_font, ensure_chinese
from knnlab.system.imports import COLLECT_AFTER

PRINT_DPI = 200


def _allow_chinese() -> None:
    """Chinese labels work, even after a style is chosen or a font named that is not installed."""
    add_chinese_font()
    matplotlib.rcParams["font.family"] = FAMILIES
    print_figure = FigureCanvasBase.print_figure

    @functools.wraps(print_figure)
    def with_our_font(canvas: FigureCanvasBase, *args: object, **options: object) -> object:
        ensure_chinese(canvas.figure)
        return print_figure(canvas, *args, **options)  # type: ignore[arg-type]

    FigureCanvasBase.print_figure = with_our_font  # type: ignore[method-assign, assignment]


def _end_quickly(variables: dict[str, object]) -> None:
    """Close the notebook's files, and spare Python taking each library apart."""
    variables.clear()
    gc.collect()
    gc.freeze()


def set_up() -> None:
    """Prepare the kernel for JupyterLab or, in a build, for print."""
    shell = get_ipython()
    if shell and os.environ.get("KNNLAB_BUILD"):
        gc.set_threshold(COLLECT_AFTER)
        atexit.register(_end_quickly, shell.user_ns)
        shell.config.InlineBackend.print_figure_kwargs = {"bbox_inches": "tight", "dpi": PRINT_DPI}
        warnings.filterwarnings("ignore", "Glyph .* missing")
    _allow_chinese()
