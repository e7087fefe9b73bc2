"""Finding formulas as MathJax does, and expanding a notebook's own macros."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from latex2mathml.converter import convert

from knnlab.report.maths import respell

FORMULA = (
    r"\\\$|\$\$(?P<display>.+?)(?<!\\)\$\$"
    r"|\\\\\[(?P<bracketed>.+?)\\\\\]|^[ ]*\\\[(?P<alone>(?:(?!\\\]).)+)\\\][ ]*$"
    r"|(?P<environment>\\begin\{(?P<name>[a-zA-Z]+\*?)\}.+?\\end\{(?P=name)\})"
    r"|(?:\\\\\(|\\\((?=[^)\n]*?(?:[_^=]|\\[a-z])))(?P<round>[^\n]+?)\\{1,2}\)"
    r"|\$(?!\d[^$\\^_={}\n]*\$\d)"  # not prices, as in $5 和 $6
    r"(?P<inline>(?:\\.|[^$\\\n]|\n(?!\s*\n))+?)\$"
    r"|\$"
)
_COMMAND = r"\\[a-zA-Z]+"
_DEFINITION = re.compile(
    r"\\(?:(?:re)?newcommand\*?|providecommand|def|let|(?P<operator>DeclareMathOperator\*?))\s*"
    rf"(?:\{{\s*(?P<braced>{_COMMAND})\s*\}}|(?P<bare>{_COMMAND}))\s*=?"
    r"(?:\[(?P<count>\d)\](?:\[(?P<default>[^\]]*)\])?|(?:#(?P<last>\d))+)?"
)
MOST_EXPANSIONS, LONGEST = 1000, 50_000  # of one formula, since a macro may call itself


class Macro(NamedTuple):
    body: str
    arguments: int
    default: str | None  # of the first argument, which is then given in square brackets


def _argument(tex: str) -> tuple[str, str]:
    """Split off the first group in braces, or else the first token."""
    tex, depth = tex.lstrip(), 0
    for token in re.finditer(rf"(?s){_COMMAND}|\\.|.", tex):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth <= 0:
            return (tex[1 : token.start()] if token.start() else token[0]), tex[token.end() :]
    return tex, ""


class Formulas:
    """The formulas of one notebook. A macro holds from the formula that defines it."""

    def __init__(self) -> None:
        self.macros: dict[str, Macro] = {}

    def _define(self, tex: str) -> str:
        while found := _DEFINITION.search(tex):
            body, rest = _argument(tex[found.end() :])
            if found["operator"]:
                body = rf"\operatorname{'*' if '*' in found['operator'] else ''}{{{body}}}"
            count = int(found["count"] or found["last"] or 0)
            self.macros[found["braced"] or found["bare"]] = Macro(body, count, found["default"])
            tex = tex[: found.start()] + rest
        return tex

    def _expand(self, tex: str) -> str:
        for _ in range(MOST_EXPANSIONS):
            commands = re.finditer(rf"{_COMMAND}|\\.", tex)
            found = next((command for command in commands if command[0] in self.macros), None)
            if found is None or len(tex) > LONGEST:
                break
            (body, count, default), rest = self.macros[found[0]], tex[found.end() :]
            values = []
            if default is not None:
                given = re.match(r"\s*\[([^\]]*)\]", rest)
                values, rest = ([given[1]], rest[given.end() :]) if given else ([default], rest)
            while len(values) < count:
                value, rest = _argument(rest)
                values.append(value)
            for i, value in enumerate(values, 1):
                body = body.replace(f"#{i}", f" {value} ")
            tex = f"{tex[: found.start()]} {body} {rest}"
        return tex

    def read(self, found: re.Match[str]) -> dict[str, str] | None:
        """Return what read.lua needs of a match of `FORMULA`, or None for a lone dollar sign."""
        display = found["display"] or found["bracketed"] or found["alone"] or found["environment"]
        written = display or found["inline"] or found["round"]
        if not written:
            return None
        line_start = found.string.rfind("\n", 0, found.start()) + 1
        if found.string[line_start : found.start()].lstrip().startswith(">"):
            written = re.sub(r"\n[ ]*>", "\n", written)  # it runs through a quotation
        tex, mathml = respell(self._expand(self._define(written))), ""
        with suppress(Exception):  # its errors have no common class
            mathml = convert(re.sub(r"\\tag\*?\s*\{[^{}]*\}|\\[bB]igg?[lrm]?(?![a-z])", "", tex))
        return {
            "tex": tex,
            "mathml": "" if "\\" in mathml else mathml,  # it keeps an unknown command as text
            "display": "yes" if display else "",
            "written": " ".join(found[0].split()),
        }
