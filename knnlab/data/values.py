"""What a cell's text means: missing, a number in one of its spellings, a date, a word."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset(
    ["", "?", "？", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"]
)
# Among words these can be real values: "-" is a class in some tables.
NO_NUMBER = MISSING | {"-", "--", "–", "—", "——", ".", "/", "na", "None", "none", "缺失"}

_NUMBER = re.compile(
    r"(?P<sign>[-+]?)[$¥€£]? ?(?P<inner>-?)(?P<digits>[.,]?\d(?:[\d.,' ]{0,400}\d)?\.?)"
    r"(?P<power>[eE][-+]?\d+)? ?(?P<unit>%|[$¥€£]|(?:°|[^\W\d])(?:[^\W\d]|/){0,5})?"
)
_SPELLINGS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}
DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b|\d{4}年\d{1,2}月|\d{1,2}:\d\d\b"
    r"|(19|20)\d\d([-/][01]?\d|(0[1-9]|1[0-2])[0-3]\d)$"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}\b|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}"
    r"|(?P<day>\d{1,2}-)?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?(day)$|-\d\d$)"
)


def clean(text: str) -> str:
    """Drop the spaces and the invisible marks that nobody means."""
    if text.isascii():
        text = text.strip()
    else:
        text = unicodedata.normalize("NFC", re.sub("[\u200b\u200e\u200f\u2060]", "", text)).strip()
        text = text.replace("\xa0", " ")
    # A space after the separator hides a field's quotes from the CSV reader.
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def category(text: str) -> str | None:
    """Return the class or category that a clean cell names; 1.0 is 1."""
    return None if text in MISSING else re.sub(r"^(-?\d+)[.,]0{1,2}0*$", r"\1", text)


def readings(text: str) -> tuple[dict[str, float], str]:
    """Return a clean cell's value under each decimal mark that fits it, and its unit.

    >>> readings("1,5 cm"), readings("1,250")
    (({',': 1.5}, 'cm'), ({'.': 1250.0, ',': 1.25}, ''))
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("。", ".")
    text = text.removeprefix("'")  # how a spreadsheet marks a number as text
    found = _NUMBER.fullmatch(f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text)
    if not found:
        return {}, ""
    values, unit = {}, found["unit"] or ""
    for mark, spelling in _SPELLINGS.items():
        if spelling.fullmatch(found["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(",", ".")
            value = float(digits + (found["power"] or "")) / (100 if unit == "%" else 1)
            if math.isfinite(value):
                values[mark] = -value if "-" in (found["sign"], found["inner"]) else value
    return values, "" if unit in "$¥€£" else unit


def looks_numeric(text: str) -> bool:
    """Say whether a clean cell is a number under either decimal mark."""
    return bool(readings(text)[0])


def decimal_mark(texts: Iterable[str], separator: str | None) -> str | None:
    """Return the mark that decides cells like 1,250, or None if nothing in the file does."""
    sure = {next(iter(values)) for text in texts if len(values := readings(text)[0]) == 1}
    if len(sure) == 1:
        return sure.pop()
    return "." if separator in (",", "，", None) and not sure else None
