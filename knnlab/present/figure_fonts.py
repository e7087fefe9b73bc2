"""The report's fonts in matplotlib's figures."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from knnlab.present.fonts import font_file

# Sans and extra. Under its own name, another version on the system would win over ours.
FAMILIES = ["knnlab sans", "DejaVu Sans"]


@cache
def add_chinese_font() -> None:
    """Let matplotlib find the report's font by its own name, and by ours."""
    font_manager.fontManager.addfont(font_file("sans"))
    ours = font_manager.FontEntry(str(font_file("sans")), name=FAMILIES[0], size="scalable")
    font_manager.fontManager.ttflist.append(ours)


def ensure_chinese(fig: Figure) -> None:
    """Give our font to each label of a figure that was made under other settings."""
    add_chinese_font()
    for label in fig.findobj(Text):
        families = [*label.get_fontfamily(), *FAMILIES]
        if "$" in label.get_text() and not label.get_text().isascii():
            families = FAMILIES  # beside a formula, only the first font is tried
        label.set_fontfamily(list(dict.fromkeys(families)))
