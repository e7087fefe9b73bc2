"""Users' text and numbers inside Markdown."""

import math
import re
import unicodedata
from collections.abc import Sequence

HAN, MARKS = "\u4e00-\u9fff", "、。，：；！？（）“”"
RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def one_line(value: object, most: int = 60) -> str:
    """Return a user's text on one line, without control characters, and cut to length."""
    line = re.sub(r"[^\S\u3000]+", " ", str(value)).strip()
    line = "".join(c for c in line if unicodedata.category(c) not in ("Cc", "Cs", "Cn"))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"


def text(value: object, most: int = 60) -> str:
    """Return a user's text as Markdown that means nothing but that text.

    It is cut beyond `most` characters.

    Examples
    --------
    >>> text("a*b")
    'a&#42;b'
    """
    escaped = re.sub(
        rf"[!-/:-@\[-`{{-~]|(?<=[{HAN}{MARKS}]) | (?=[{MARKS}])",
        lambda c: f"&#{ord(c[0])};",
        one_line(value, most),
    )
    # MathJax reads the finished page, but not across elements. The report drops the tags.
    return re.sub(r"&#(36|92);", r"<span>\g<0></span>", escaped)


def closed_up(prose: str) -> str:
    """Drop the spaces and line breaks that filling in a sentence left inside Chinese.

    >>> closed_up("kNN 优于 多数类，\\n也优于 SVM")
    'kNN 优于多数类，也优于 SVM'
    """
    if "```" in prose:
        return prose
    prose = re.sub(rf"(?<=[{MARKS}])\n(?=[\w$\[“])(?!\d+\. )", "", prose)
    prose = re.sub(rf"(?<=[{HAN}])[ \n](?=[{HAN}])|(?<=[{MARKS}]) +(?!\|)", "", prose)
    return re.sub(rf"(?<=[\w$%∞)])(?<!\d\.) +(?=[{MARKS}])", "", prose)


def code_block(source: str, language: str = "") -> str:
    """Return text as a fenced block that nothing in it can close."""
    lines = source.expandtabs(4).rstrip().splitlines()
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", source))]))
    return "\n".join([fence + language, *lines, fence])


def number(value: float) -> str:
    """Write a number as people do: about four digits, and an exponent only if it is extreme.

    >>> [number(value) for value in (0.36666666666666664, 91270.4, 2.0, 1234.567, 3e-9)]
    ['0.3667', '91270', '2', '1235', '3×10⁻⁹']
    """
    if not math.isfinite(value):
        return "—" if math.isnan(value) else str(value).replace("inf", "∞")
    if value and not 1e-6 <= abs(value) < 1e15:
        digits, exponent = f"{value:.3e}".split("e")
        return f"{float(digits):g}×10{str(int(exponent)).translate(RAISED)}"
    places = max(0, 3 - math.floor(math.log10(abs(value)))) if value else 0
    written = f"{value + 0.0:.{places}f}"
    return written.rstrip("0").rstrip(".") if places else written


def pipe_table(header: Sequence[str], rows: Sequence[Sequence[str]], sides: Sequence[str]) -> str:
    """Return a table. A column's side is ":--", ":-:" or "--:"."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, sides, *rows))
