"""The report's fonts in matplotlib's figures."""

from __future__ import annotations

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from knnlab.present.fonts import font_file

FAMILIES = ["Noto Sans CJK SC", "DejaVu Sans"]  # sans and extra, as matplotlib calls them


@cache
def add_chinese_font() -> None:
    """Let matplotlib find the report's font by name."""
    font_manager.fontManager.addfont(font_file("sans"))


def ensure_chinese(fig: Figure) -> None:
    """Give our font to each label of a figure that was made under other settings."""
    add_chinese_font()
    for label in fig.findobj(Text):
        families = [*label.get_fontfamily(), *FAMILIES]
        if "$" in label.get_text() and not label.get_text().isascii():
            families = FAMILIES  # beside a formula, only the first font is tried
        label.set_fontfamily(list(dict.fromkeys(families)))
