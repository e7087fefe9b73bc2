"""Formulas: found as MathJax finds them, with their macros expanded, and respelt for pandoc."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from latex2mathml.converter import convert

_TOKEN = re.compile(
    r"\\(?:left|right|middle|[bB]igg?[lrm]?)\s*(?:\\[a-zA-Z]+|\\?.)"  # a sized bar is clear already
    r"|\\(?:text\w*|mbox|begin\{array\})\s*\{[^{}]*\}|\\[a-zA-Z]+|\\.|\|\||\s+|.",
    re.DOTALL,
)
_OPENS = re.compile(r"[({\[]|\\\{|\\left[^a-z].*|\\left\\.*")
_CLOSES = re.compile(r"[)}\]]|\\\}|\\right[^a-z].*|\\right\\.*")
_OPERATOR = re.compile(r"[-+=<>,;:&/]|\\(\\|[lgn]eq?|cdot|times|sum|max|min|quad|approx)")
_FONTS = {
    "rm": "mathrm",
    "bf": "mathbf",
    "it": "mathit",
    "cal": "mathcal",
    "tt": "mathtt",
    "sf": "mathsf",
}
_BARS = {"|": "vert", "\\vert": "vert", "\\|": "Vert", "\\Vert": "Vert", "||": "Vert"}
_SYNONYMS = {
    r"\\arg(max|min)(?![a-z])": r"\\arg\\\1",
    # pandoc takes the other double bars for "parallel"
    r"\\(left|right|middle|[bB]igg?[lrm]?)\s*\\(\||[lr]Vert)": r"\\\1\\Vert ",
    r"\\label\{[^}]*\}|\\nonumber|\\notag": "",
    r"\\(?:[hH]uge|LARGE|[lL]arge|normalsize|small|footnotesize|scriptsize|[tT]iny)(?![a-z])": "",
    r"\\(?:textcolor|require)\s*\{[^{}]*\}|\\bbox(\[[^\]]*\])?": "",
    r"\\(?:m?kern|[hm]skip)\s*-?[\d.]+\s*[a-z]{2}": r"\\;",
    r"([_^])\s*(\d)(?=[\d.])": r"\1{\2}",  # pandoc would take the whole number
    r"\\([RNZ])(?![a-zA-Z])": r"\\mathbb{\1}",  # as Typora has them
    r"\\infin(?![a-z])": r"\\infty",
    r"\\cfrac": r"\\dfrac",
    r"\\newline(?![a-z])": r"\\\\",
    r"\\eqref\s*\{([^{}]*)\}": r"\\text{(\1)}",
    r"\\tag\s*([^\s{*])": r"\\tag{\1}",
    r"\\(begin|end)\{equation\*?\}": "",
    r"\\(begin|end)\{(align|eqnarray|split)\*?\}": r"\\\1{aligned}",
    r"\\(begin|end)\{(gather|multline)\*?\}": r"\\\1{gathered}",
}


def _paired_bars(tokens: list[str]) -> list[str]:
    """Make bars that pair up into brackets, and one that does not, as in P(y|x), into "given"."""
    tokens = list(tokens)
    scopes: list[list[int]] = [[]]  # the bars that are open, inside each pair of brackets
    previous = "="
    for i, token in enumerate(tokens):
        if token in _BARS:
            kind, waiting = _BARS[token], scopes[-1]
            if waiting and _BARS[tokens[waiting[-1]]] == kind and not _OPERATOR.fullmatch(previous):
                tokens[waiting.pop()], tokens[i] = rf"\left\{kind} ", rf"\right\{kind} "
            elif kind == "Vert" and token == "||" and waiting and not _OPERATOR.fullmatch(previous):
                tokens[waiting.pop()] = r"\left\vert "  # as in |a||b|
                tokens[i] = "|"
                tokens[i - 1] += r"\right\vert "
                waiting.append(i)
            else:
                waiting.append(i)
        elif token in ("&", "\\\\"):  # no bracket reaches across a column or a line
            scopes[-1] = []
        elif _OPENS.fullmatch(token):
            scopes.append([])
        elif _CLOSES.fullmatch(token) and len(scopes) > 1:
            scopes.pop()
        previous = previous if token.isspace() else token
    alone = {"vert": r"\mid ", "Vert": r"\parallel "}
    return [alone[_BARS[token]] if token in _BARS else token for token in tokens]


def _fonts_as_commands(tokens: list[str]) -> list[str]:
    r"""Turn {\rm abc} into {\mathrm{abc}}: the switch lasts to the end of its group."""
    result, unclosed = [], [0]
    for token in tokens:
        if token[1:] in _FONTS and token.startswith("\\"):
            token = f"\\{_FONTS[token[1:]]}{{"
            unclosed[-1] += 1
        elif token == "{":
            unclosed.append(0)
        elif token == "}" and len(unclosed) > 1:
            token += "}" * unclosed.pop()
        elif token in ("&", "\\\\", "\\end"):
            token, unclosed[-1] = "}" * unclosed[-1] + token, 0
        result.append(token)
    return [*result, "}" * unclosed[-1]]


def _has_lines(tex: str) -> bool:
    """Say whether a line ends outside all groups and environments."""
    depth = 0
    for token in re.findall(r"\\begin|\\end|\\.|[{}]", tex):
        if token == "\\\\" and not depth:
            return True
        depth += (token in ("{", "\\begin")) - (token in ("}", "\\end"))
    return False


def _formulas_out_of_text(found: re.Match[str]) -> str:
    r"""Turn \text{if $x$ is} into \text{if }x\text{ is}."""
    pieces = re.split(r"(?<!\\)\$", found[1])
    return "".join(piece if i % 2 else rf"\text{{{piece}}}" for i, piece in enumerate(pieces))


def respell(tex: str) -> str:
    r"""Return one formula, on one line.

    >>> print(respell(r"P(y|x) = {\rm e}^{-\|x\|}"))
    P(y\mid x) = {\mathrm{ e}}^{-\left\Vert x\right\Vert }
    """
    tex = re.sub(r"(?<![\\\d])%.*\n", "\n", tex)  # a comment; after a digit, per cent is meant
    tex = re.sub(r"\\text\s*\{((?:[^{}]|\{[^{}]*\})*)\}", _formulas_out_of_text, tex)
    for pattern, replacement in _SYNONYMS.items():
        tex = re.sub(pattern, replacement, tex)
    tex = re.sub(
        r"(?s)\\begin\{cases\}.*?\\end\{cases\}", lambda c: c[0].replace("&", r"&\quad "), tex
    )
    if tex.count("\\tag") > 1:  # each line keeps its own
        tex = re.sub(r"\\tag\*?\s*\{([^{}]*)\}", r"\\qquad\\text{(\1)}", tex) + r"\tag{}"
    if _has_lines(tex):
        tex = rf"\begin{{gathered}}{tex}\end{{gathered}}"
    tex = "".join(_fonts_as_commands(_paired_bars(_TOKEN.findall(tex))))
    return " ".join(re.sub(r"(?<!\\)%", r"\\%", tex).split())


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
