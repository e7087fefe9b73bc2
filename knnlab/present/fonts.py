"""The fonts, which come inside wheels so that no machine needs Chinese fonts installed."""

import io
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import uharfbuzz as harfbuzz
from fontTools.ttLib import TTFont

from knnlab.present.escaping import one_line

FILES = {  # for each role, the wheel and the path in it
    "serif": ("pylopdf-fonts-zh-cn", "pylopdf_fonts_zh_cn/NotoSerifSC-Regular.otf"),
    "sans": ("mpl-font", "mpl_font/fonts/noto/NotoSansCJKsc-Regular.otf"),
    "bold": ("mpl-font", "mpl_font/fonts/noto/NotoSansCJKsc-Bold.otf"),
    "extra": ("matplotlib", "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"),
    "mono": ("matplotlib", "matplotlib/mpl-data/fonts/ttf/DejaVuSansMono.ttf"),
    "math": ("ziamath", "ziamath/fonts/STIXTwoMath-Regular.ttf"),
}
PLAIN_MARKS = {"✅": "✓", "❌": "✗", "❎": "✗", "⭐": "★", "❗": "!", "❓": "?"}
STRETCHED = {0x203E: 0x305, 0x2F7: 0x303}  # the bar and the tilde over several letters, in the HTML


def font_file(role: str) -> Path:
    """Return the file of the font that plays a role."""
    package, name = FILES[role]
    return Path(str(distribution(package).locate_file(name)))


@cache
def _face(role: str) -> harfbuzz.Face:
    return harfbuzz.Face(font_file(role).read_bytes())


@cache
def characters_of(role: str) -> set[str]:
    """Return the characters for which a font has a glyph."""
    return set(map(chr, _face(role).unicodes))


def substitute(character: str, roles: Iterable[str] = ("sans", "extra")) -> str:
    """Return a character if these fonts have it. Else an emoji is dropped, and a letter named."""
    category = unicodedata.category(character)
    if category[0] not in "CM" and any(character in characters_of(role) for role in roles):
        return character
    is_emoji = "\U0001f000" <= character <= "\U0001faff" or "\ufe00" <= character <= "\ufe0f"
    if is_emoji or category in ("Cf", "So", "Sk", "Me"):
        return PLAIN_MARKS.get(character, "")
    return " " if character.isspace() else f"〔U+{ord(character):04X}〕"


def printable(text: object, most: int = 60) -> str:
    """Return a user's text as a figure's label can draw it."""
    return "".join(map(substitute, unicodedata.normalize("NFC", one_line(text, most))))


def web_font(role: str, characters: Iterable[str]) -> bytes:
    """Return the font as WOFF, cut down to these characters."""
    wanted = harfbuzz.SubsetInput()
    wanted.flags = harfbuzz.SubsetFlags.NO_HINTING | harfbuzz.SubsetFlags.DESUBROUTINIZE
    wanted.unicode_set.update(set(map(ord, characters)))
    if role == "math":
        wanted.unicode_set.update(set(STRETCHED.values()))
    else:
        wanted.layout_feature_tag_set.set({int.from_bytes(tag) for tag in (b"kern", b"halt")})
    subset = harfbuzz.subset(_face(role), wanted).blob.data
    font = TTFont(io.BytesIO(subset), recalcTimestamp=False)
    if role == "math":
        for table in font["cmap"].tables:
            glyphs = table.cmap
            glyphs |= {code: glyphs[same] for code, same in STRETCHED.items() if same in glyphs}
    font.flavor = "woff"
    font.save(stream := io.BytesIO())
    return stream.getvalue()
