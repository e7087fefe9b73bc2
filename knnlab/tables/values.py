"""What a cell's text means: missing, a number in one of its spellings, a date, a word."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

PERHAPS_NAMES = frozenset(["NA", "N/A", "n/a", "NULL", "null"])  # if the option `na` says so
MISSING = PERHAPS_NAMES | {"", "?", "？", "#N/A", "NaN", "nan", "<NA>", "\\N"}
# Among words these can be real values: "-" is a class in some tables.
NO_NUMBER = MISSING | {"-", "--", "–", "—", "——", ".", "/", "na", "None", "none", "缺失"}
YES = frozenset(["√", "✓", "✔", "☑", "y", "yes", "true", "t", "1", "是", "有"])
NO = frozenset(["×", "✗", "✘", "☐", "x", "n", "no", "false", "f", "0", "否", "无", "-"])

# Suffixes that multiply by a power of ten. The second kind can also be units: kelvin, watts.
MULTIPLES = {"千万": 7, "百万": 6, "万亿": 12, "亿": 8, "億": 8, "万": 4, "萬": 4}
MULTIPLES_ALONE = {"k": 3, "千": 3}  # but not as the start of a unit, as in kg or 千克
DOUBTFUL_MULTIPLES = {"K": 1e3, "w": 1e4, "W": 1e4, "M": 1e6, "B": 1e9}

PLAIN = re.compile(r"-?\d{1,99}(?:\.\d+)?")
NUMERAL = re.compile(r"(?:(?<![\w.])-)?\d+(?:\.\d+)?")  # among other text
WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")  # but 007 is a code
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE][-+]\d\d")  # as np.savetxt writes every number
_NUMBER = re.compile(
    r"(?P<sign>[-+]?)[$¥€£]? ?(?P<inner>-?)(?P<digits>[.,]?\d(?:[\d.,' ]{0,400}\d)?\.?)"
    r"(?P<power>[eE][-+]?\d{1,4})?(?P<after>-?)"
    r" ?(?P<unit>%|[$¥€£]|(?:°|[^\W\d])(?:[^\W\d]|/){0,5})?"
)
_SPELLINGS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}
DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(\b|T)|\d{4}年\d{1,2}月|\d{1,2}:\d\d\b"
    r"|(19|20)\d\d([-/][01]?\d|(0[1-9]|1[0-2])[0-3]\d)$"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}\b|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}"
    r"|(?P<day>\d{1,2}-)?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?(day)$|-\d\d$)"
    # A short cell with a time and a year, in any order: Tue Sep 5 23:14:00 2023
    r"|(?=.{,40}$)(?=.*(?<!\d)\d\d?:\d\d\b).*(?<!\d)(19|20)\d\d(?!\d)"
)
_MOMENT = re.compile(
    r"((?P<year>\d{4})[-/.年](?P<month>\d\d?)(月|[-/.月](?P<day>\d\d?)日?)?)?[ T]?"
    r"((?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d)(\.\d+)?)?)?"
)
EPOCH = datetime(1970, 1, 1)


def clean(text: str) -> str:
    """Drop the spaces and the invisible marks that nobody means."""
    if text.isascii():
        text = text.strip()
    else:
        text = re.sub("[\u200b\u200e\u200f\u2060\ufeff]", "", text)
        text = unicodedata.normalize("NFC", text).strip().replace("\xa0", " ")
    # A space after the separator hides a field's quotes from the CSV reader.
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def cell_text(value: object) -> str:
    """Spell a typed value as a cell would show it."""
    if isinstance(value, bool):
        return str(value).upper()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def spelling_key(text: str) -> str:
    """Return what a name is, whatever its width, spacing or final full stop. 1.0 is 1.

    >>> spelling_key("Ｏak."), spelling_key("1.0"), spelling_key("1.200e+01")
    ('Oak', '1', '12')
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if _SCIENTIFIC.fullmatch(text):
        return cell_text(float(text))
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", re.sub(r"(?<=[^.。])[.。]$", "", text))


def same_key(text: str) -> str:
    """As `spelling_key`, and whatever its letter case."""
    return spelling_key(text).casefold()


def _split_multiple(unit: str) -> tuple[int, str]:
    """Return the power of ten in a suffix such as 万元, and the unit that is left."""
    if unit in MULTIPLES_ALONE:
        return MULTIPLES_ALONE[unit], ""
    for suffix, power in MULTIPLES.items():
        if unit.startswith(suffix):
            return power, unit.removeprefix(suffix)
    return (-2 if unit == "%" else 0), unit


def readings(text: str) -> tuple[dict[str, float], str]:
    """Return a clean cell's value under each decimal mark that fits it, and its unit.

    >>> readings("1,5 cm"), readings("1,250"), readings("80.2万元")
    (({',': 1.5}, 'cm'), ({'.': 1250.0, ',': 1.25}, ''), ({'.': 802000.0}, '元'))
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("。", ".")
    text = text.removeprefix("'")  # how a spreadsheet marks a number as text
    found = _NUMBER.fullmatch(f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text)
    if not found or (found["after"] and (found["sign"] or found["unit"])):
        return {}, ""
    power, unit = _split_multiple(found["unit"] or "")
    negative = "-" in (found["sign"], found["inner"], found["after"])
    values = {}
    for mark, spelling in _SPELLINGS.items():
        if found["power"] and not found["digits"].replace(mark, "").isdigit():
            continue  # nobody groups thousands before an exponent
        if spelling.fullmatch(found["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(",", ".")
            value = float(Decimal(digits + (found["power"] or "")).scaleb(power))
            if math.isfinite(value):
                values[mark] = -value if negative else value
    return values, "" if unit in "$¥€£" else unit


def looks_numeric(text: str) -> bool:
    """Say whether a clean cell is a number under either decimal mark."""
    return bool(PLAIN.fullmatch(text) or readings(text)[0])


def for_a_spreadsheet(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    runs = re.match(r"\s*[=+\-@＝＋－＠]\s*\S", cell) and not looks_numeric(clean(cell))
    return f"'{cell}" if runs else cell


def number_in(text: str) -> float | None:
    """Return a clean cell's value, reading 1,250 with a decimal point, or None."""
    if PLAIN.fullmatch(text):
        return float(text)
    return next(iter(readings(text)[0].values()), None)


def decimal_shown(texts: Iterable[str]) -> str | None:
    """Return the decimal mark, if some cells can be read with it alone and none with the other."""
    sure: set[str] = set()
    for text in texts:
        adds_nothing = PLAIN.fullmatch(text) and ("." in sure or "." not in text)
        if not adds_nothing and len(values := readings(text)[0]) == 1:
            sure.update(values)
    return sure.pop() if len(sure) == 1 else None


def days_in(text: str) -> float:
    """Return a time, or a date with its year first, as days since 1970; or NaN.

    >>> days_in("6:00"), days_in("1970年2月1日"), days_in("01/02/1970")
    (0.25, 31.0, nan)
    """
    found = _MOMENT.fullmatch(text)
    if not found:
        return math.nan
    parts: dict = {name: int(part) for name, part in found.groupdict().items() if part}
    try:
        return (EPOCH.replace(**parts) - EPOCH) / timedelta(days=1) if parts else math.nan
    except ValueError:  # no such day
        return math.nan


def in_order(classes: Iterable[Any]) -> list[Any]:
    """Sort classes that are numbers, or that differ only in a number. Words keep their order.

    >>> in_order(["10", "-1", "2"]), in_order(["s10", "s2"]), in_order(["low", "high"])
    (['-1', '2', '10'], ['s2', 's10'], ['low', 'high'])
    """
    names = list(classes)
    if all(looks_numeric(str(name)) for name in names):
        return sorted(names, key=lambda name: number_in(str(name)) or 0)
    if len({re.sub(r"\d+", "0", str(name)) for name in names}) == 1:
        return sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name))))
    return names
