"""What a cell printed, as a screen shows it. No digit is changed."""

from __future__ import annotations

import re

from nbconvert.filters import strip_ansi

from knnlab.checking import ADVICE

MOST_LINES, MOST_CHARACTERS = 1000, 100_000
# Python's warning starts with a path of the writer's machine, and ends with a line of source.
_WARNING = re.compile(
    r"(?m)^.*:\d+: \w*Warning: (?:.*:\n(?:.*\n){0,15}?  [^\s\d].*\n?|.*\n?(?:  [^\s\d].*\n?)?)"
    r"|^knnlab: .*\n?"
)


def without_warnings(stderr: str) -> str:
    return _WARNING.sub("", stderr)


def without_advice(text: str) -> str:
    """Drop the reminders of `check_knn`, which say of themselves that they are not printed."""
    return re.sub(rf"(?m)^{ADVICE}.*\n?", "", text)


def as_on_screen(text: str) -> str:
    r"""Apply backspaces and carriage returns, and drop the colours.

    >>> as_on_screen("12%\b\b\b100%\nwait\rdone\r")
    '100%\ndone'
    """
    lines = []
    for line in strip_ansi(text).split("\n"):
        kept: list[str] = []
        for character in line.rstrip("\r").rpartition("\r")[2]:
            if character != "\b":
                kept.append(character)
            elif kept:
                kept.pop()
        lines.append("".join(kept).expandtabs())
    return "\n".join(lines).rstrip()


def fitted(text: str) -> tuple[str, int]:
    """Return a text without its middle, if it is endless, and how many characters that was."""
    lines = text.split("\n")
    if len(lines) <= MOST_LINES and len(text) <= MOST_CHARACTERS:
        return text, 0
    start = "\n".join(lines[: MOST_LINES // 10])[: MOST_CHARACTERS // 10]
    end = "\n".join(lines[-MOST_LINES // 10 :])[-MOST_CHARACTERS // 10 :]
    left_out = len(text) - len(start) - len(end)
    return f"{start}\n……（省略 {left_out} 个字符）\n{end}", left_out
