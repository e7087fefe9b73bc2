"""The HTML: one file, with its fonts and figures inside, and no script."""

from __future__ import annotations

import base64
import html
import re
from pathlib import Path

from knnlab.export.document import Document
from knnlab.export.pandoc import run_pandoc
from knnlab.present.fonts import covers, web_font

# A browser draws these although the page does not hold them: the root sign, and italics.
IMPLIED = "√−ℎ" + "".join(map(chr, [*range(0x1D434, 0x1D468), *range(0x1D6E2, 0x1D71C)]))
# Chromium sets a combining accent beside its letter, and the spacing one above it.
ACCENTS = {"\u0303": "˜", "\u0302": "ˆ", "\u0304": "¯", "\u0307": "˙", "\u20d7": "→"}
# It stretches only some characters. `web_font` gives the first two the glyphs that have wide forms.
WIDE_ACCENTS = {"¯": "\u203e", "\u0303": "\u02f7", "→": "\u20d7"}
_ACCENT = re.compile(r'(</mrow>)?<mo accent="true">(.)</mo></mover>')
# Chromium leaves no space round log or max.
_FUNCTION = re.compile(
    r"<(mrow(?=><mi[^>]*>\w+</mi><mo>(?:&#8289;|\u2061))"
    r'|m(?:sub|sup|subsup|under)(?=>(?:<mrow>)*<mi mathvariant="normal">[a-z]{2}))>'
)


def _accent(found: re.Match[str]) -> str:
    if found[1]:  # over several letters
        accent = WIDE_ACCENTS.get(found[2], found[2])
        return f'</mrow><mo accent="true" stretchy="true">{accent}</mo></mover>'
    return f'<mo accent="true">{ACCENTS.get(found[2], found[2])}</mo></mover>'


def _characters(page: str, tags: str) -> set[str]:
    parts = re.findall(rf"<({tags})\b[^>]*>(.*?)</\1>", page, re.DOTALL)
    return set(html.unescape(re.sub(r"<[^>]*>", "", "".join(body for _, body in parts))))


def _font_faces(page: str) -> str:
    """Return each font, cut down to the characters that the page needs of it."""
    maths = _characters(re.sub(r"<annotation\b.*?</annotation>", "", page), "math")
    wanted = {
        "bold": _characters(page, "h[1-6]|th|strong"),
        "mono": {c for c in _characters(page, "code") if covers("mono", c)},
        "math": {c for c in maths if covers("math", c)} | set(IMPLIED if maths else ""),
    }
    prose = _characters(re.sub(r"<math\b.*?</math>", "", page, flags=re.DOTALL), "body") | set(
        "×关闭（Esc）"
    )
    left = {c for c in prose | (maths - wanted["math"]) if c.isprintable()}
    for role in ("serif", "sans", "extra", "math"):  # each font takes what those before it lack
        wanted[role] = wanted.get(role, set()) | {c for c in left if covers(role, c)}
        left -= wanted[role]
    return "".join(
        f'@font-face {{ font-family: "knnlab {role}"; font-weight: 400 700; '
        f"src: url(data:font/woff;base64,{base64.b64encode(web_font(role, some)).decode()}); }}\n"
        for role, some in wanted.items()
        if some
    )


def write(document: Document, folder: Path) -> bytes:
    options = ["--to=html5", "--mathml", "--embed-resources", "--toc", "--toc-depth=2"]
    options += ["-L", "html.lua", "--template=template.html"]
    page = run_pandoc(document.pandoc, folder, "document.json", *options).decode()
    page = _FUNCTION.sub(r'<\1 class="function">', _ACCENT.sub(_accent, page))
    return page.replace("</head>", f"<style>\n{_font_faces(page)}</style>\n</head>", 1).encode()
