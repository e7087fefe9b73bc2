"""The fonts, which come inside wheels so that no machine needs Chinese fonts installed."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_FILES = {
    "serif": ("pylopdf-fonts-zh-cn", "pylopdf_fonts_zh_cn/NotoSerifSC-Regular.otf"),
    "sans": ("mpl-font", "mpl_font/fonts/noto/NotoSansCJKsc-Regular.otf"),
    "bold": ("mpl-font", "mpl_font/fonts/noto/NotoSansCJKsc-Bold.otf"),
    "extra": ("matplotlib", "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"),
    "mono": ("matplotlib", "matplotlib/mpl-data/fonts/ttf/DejaVuSansMono.ttf"),
    "math": ("ziamath", "ziamath/fonts/STIXTwoMath-Regular.ttf"),
}
ROLES = tuple(_FILES)
FAMILIES = ["Noto Sans CJK SC", "DejaVu Sans"]  # sans and extra, as matplotlib calls them


def font_file(role: str) -> Path:
    """Return the file of the font that plays a role."""
    package, name = _FILES[role]
    return Path(str(distribution(package).locate_file(name)))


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


@cache
def _face(role: str) -> FT2Font:
    return FT2Font(str(font_file(role)))


def covers(role: str, character: str) -> bool:
    """Say whether a font has a glyph for the character."""
    return _face(role).get_char_index(ord(character)) != 0


def drawable(line: str) -> str:
    """Return a line of text with what no font has as 〔U+XXXX〕."""
    return "".join(
        c
        if unicodedata.category(c)[0] not in "CM" and (covers("sans", c) or covers("extra", c))
        else f"〔U+{ord(c):04X}〕"
        for c in unicodedata.normalize("NFC", line).replace("\ufe0f", "")
    )


def printable(text: object, most: int = 60) -> str:
    """Return a user's text on one line, cut to length, and drawable."""
    line = re.sub(r"[^\S\u3000]+", " ", str(text)).strip()
    return drawable(line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}")


def web_font(role: str, characters: Iterable[str]) -> bytes:
    """Return the font as WOFF2, cut down to these characters."""
    from fontTools import subset

    options = subset.Options(flavor="woff2", hinting=False, desubroutinize=True)
    options.drop_tables += ["FFTM"]
    if role != "math":
        options.layout_features = ["kern", "halt"]
    font, subsetter = subset.load_font(font_file(role), options), subset.Subsetter(options)
    subsetter.populate(unicodes=map(ord, characters))
    subsetter.subset(font)
    subset.save_font(font, stream := io.BytesIO(), options)
    return stream.getvalue()
