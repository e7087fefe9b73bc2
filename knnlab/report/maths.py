"""Formulas as Jupyter accepts them, respelt so that pandoc sets them rightly."""

from __future__ import annotations

import re

from knnlab.system.errors import InputError

_ENVIRONMENTS = "equation|align|gather|eqnarray|multline|aligned|cases|array|[pbv]?matrix"
# Code comes first, so that nothing inside it is taken for a formula.
CODE = (
    r"^[ >]*(?P<fence>`{3,}|~{3,})[^`\n]*\n.*?(?:^[ >]*(?P=fence)|\Z)"
    r"|(?P<ticks>`+)[^`]+?(?P=ticks)"
)
_FORMULA = re.compile(
    rf"{CODE}|\\\$"
    r"|\$\$(?P<display>.+?)\$\$"
    r"|^[ ]*\\{1,2}\[(?P<bracketed>.+?)\\{1,2}\][ ]*$"
    rf"|(?P<environment>\\begin\{{(?P<name>(?:{_ENVIRONMENTS})\*?)\}}.+?\\end\{{(?P=name)\}})"
    r"|\\{1,2}\((?P<round>[^\n]+?)\\{1,2}\)"
    r"|\$(?P<inline>(?:\\.|[^$\\\n]|\n(?!\s*\n))+?)(?<!\n)\$(?!\d)"
    r"|(?P<lone>\$)",
    re.DOTALL | re.MULTILINE,
)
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
    r"\\(left|right)\s*\\(\||[lr]Vert)": r"\\\1\\Vert ",  # pandoc takes the others for "parallel"
    r"\\label\{[^}]*\}|\\nonumber|\\notag": "",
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


def respell(tex: str) -> str:
    r"""Return one formula, on one line.

    >>> print(respell(r"P(y|x) = {\rm e}^{-\|x\|}"))
    P(y\mid x) = {\mathrm{ e}}^{-\left\Vert x\right\Vert }
    """
    tex = re.sub(r"(?<!\\)%.*\n", "\n", tex)
    for pattern, replacement in _SYNONYMS.items():
        tex = re.sub(pattern, replacement, tex)
    tex = re.sub(
        r"(?s)\\begin\{cases\}.*?\\end\{cases\}", lambda c: c[0].replace("&", r"&\quad "), tex
    )
    if tex.count("\\tag") > 1:  # each line keeps its own
        tex = re.sub(r"\\tag\*?\s*\{([^{}]*)\}", r"\\qquad\\text{(\1)}", tex) + r"\tag{}"
    if "\\\\" in tex and "\\begin" not in tex and "\\substack" not in tex:
        tex = rf"\begin{{gathered}}{tex}\end{{gathered}}"
    braces = re.sub(r"\\.", "", tex)
    if braces.count("{") != braces.count("}"):
        raise InputError(f"this formula cannot be set, as its braces do not pair up: {tex}")
    tex = "".join(_fonts_as_commands(_paired_bars(_TOKEN.findall(tex))))
    return " ".join(re.sub(r"(?<!\\)%", r"\\%", tex).split())


def respell_all(markdown: str) -> str:
    """Respell the formulas in some Markdown."""

    def replace(found: re.Match[str]) -> str:
        if display := found["display"] or found["bracketed"] or found["environment"]:
            return f"$${respell(display)}$$"
        if found["lone"]:  # a price
            return r"\$"
        inline = found["inline"] or found["round"]
        return f"${respell(inline)}$" if inline and inline.strip() else found[0]

    return _FORMULA.sub(replace, markdown)
