"""Formulas: found as MathJax finds them, and respelt for pandoc, for Word and for Typst."""

import html
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from bs4 import Tag
from latex2mathml.converter import convert

from knnlab.export.markup import element, place_of, raw
from knnlab.export.pandoc import convert_each

DEEPEST = 12  # levels of braces in a group
_GROUP = r"\{(?:\\[\s\S]|[^{}\\]|" * DEEPEST + "(?!)" + r")*\}" * DEEPEST
_TAG = re.compile(rf"\\tag\*?\s*({_GROUP})")
_TOKEN = re.compile(
    r"\\(?:left|right|middle|[bB]igg?[lrm]?)\s*(?:\\[a-zA-Z]+|\\?.)"  # a sized bar is clear already
    r"|\\(?:text\w*|mbox|begin\{array\})\s*\{[^{}]*\}|\\[a-zA-Z]+|\\.|\|\||\s+|.",
    re.DOTALL,
)
_OPENS = re.compile(r"[({\[]|\\\{|\\left[^a-z].*|\\left\\.*")
_CLOSES = re.compile(r"[)}\]]|\\\}|\\right[^a-z].*|\\right\\.*")
_OPERATOR = re.compile(r"[-+=<>,;:&/]|\\(\\|[lgn]eq?|cdot|times|sum|max|min|quad|approx)")
_FONT_SWITCH = re.compile(  # it lasts to the end of its group, column or line
    rf"\\(rm|bf|it|cal|tt|sf)(?![a-zA-Z])((?:{_GROUP}|\\(?!\\|end\b).|[^{{}}&\\])*)"
    r"|\\(?:text\w*|mbox)\s*\{[^{}]*\}|\\.",
    re.DOTALL,
)
_BARS = {"|": "vert", "\\vert": "vert", "\\|": "Vert", "\\Vert": "Vert", "||": "Vert"}
_SYNONYMS = {
    r"(?<![\\\d])%.*\n": "\n",  # a comment; after a digit, per cent is meant
    r"(?<!\\)%": r"\\%",
    r"(?<!\\)\\\^": r"\\hat ",  # the accents of running text, which some editors allow here
    r"(?<!\\)\\~": r"\\tilde ",
    r"(?s)&(?=(?:(?!\\begin\{cases\}).)*\\end\{cases\})": r"&\\quad ",  # before a case's condition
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


def _substituted(text: str, replacements: Mapping[str, str]) -> str:
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text)
    return text


def _paired_bars(tex: str) -> str:
    """Make bars that pair up into brackets, and one that does not, as in P(y|x), into "given"."""
    tokens = _TOKEN.findall(tex)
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
    return "".join(alone[_BARS[token]] if token in _BARS else token for token in tokens)


def _font_as_command(found: re.Match[str]) -> str:
    r"""Turn {\rm abc} into {\mathrm{abc}}."""
    if not found[1]:
        return found[0]
    inside = _FONT_SWITCH.sub(_font_as_command, found[2])
    return rf"\math{found[1]}{{{inside}}}"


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
    tex = re.sub(r"\\text\s*\{((?:[^{}]|\{[^{}]*\})*)\}", _formulas_out_of_text, tex)
    tex = _substituted(tex, _SYNONYMS)
    if tex.count("\\tag") > 1:  # each line keeps its own
        tex = re.sub(r"\\tag\*?\s*\{([^{}]*)\}", r"\\qquad\\text{(\1)}", tex) + r"\tag{}"
    if _has_lines(tex):
        tex = rf"\begin{{gathered}}{tex}\end{{gathered}}"
    tex = _FONT_SWITCH.sub(_font_as_command, _paired_bars(tex))
    return " ".join(tex.split())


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


Macros = dict[str, Macro]  # one notebook's. Each holds from the formula that defines it.


def _argument(tex: str) -> tuple[str, str]:
    """Split off the first group in braces, or else the first token."""
    tex = tex.lstrip()
    first = re.findall(rf"(?s)\A(?:{_GROUP}|{_COMMAND}|\\?.|)", tex)[0]
    return (first[1:-1] if first.startswith("{") else first), tex.removeprefix(first)


def _define(tex: str, macros: Macros) -> str:
    while found := _DEFINITION.search(tex):
        body, rest = _argument(tex[found.end() :])
        if found["operator"]:
            body = rf"\operatorname{'*' if '*' in found['operator'] else ''}{{{body}}}"
        count = int(found["count"] or found["last"] or 0)
        macros[found["braced"] or found["bare"]] = Macro(body, count, found["default"])
        tex = tex[: found.start()] + rest
    return tex


def _expand(tex: str, macros: Macros) -> str:
    for _ in range(MOST_EXPANSIONS):
        commands = re.finditer(rf"{_COMMAND}|\\.", tex)
        found = next((command for command in commands if command[0] in macros), None)
        if found is None or len(tex) > LONGEST:
            break
        (body, count, default), rest = macros[found[0]], tex[found.end() :]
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


def read_formula(found: re.Match[str], macros: Macros) -> Tag | str:
    """Return a match of `FORMULA` as a span that carries its TeX, or a lone dollar sign."""
    display = found["display"] or found["bracketed"] or found["alone"] or found["environment"]
    written = display or found["inline"] or found["round"]
    if not written:
        return found[0]
    line_start = found.string.rfind("\n", 0, found.start()) + 1
    if found.string[line_start : found.start()].lstrip().startswith(">"):
        written = re.sub(r"\n[ ]*>", "\n", written)  # it runs through a quotation
    tex = respell(_expand(_define(written, macros), macros))
    formula = element("span", "x", tex=_TAG.sub("", tex), written=" ".join(found[0].split()))
    if display:
        formula["display"] = "yes"
    if tag := _TAG.search(tex):
        formula["tag"] = tag[1][1:-1]
    return formula


def _as_pandoc_sets(snippets: list[str]) -> list[str | None]:
    """Return the TeX of each formula, which is a span or MathML, if pandoc can set it."""
    pages = convert_each(snippets, "--to=html", "--mathml")
    found = (re.search(r"(?s)<annotation.*?>(.*)</annotation>", page) for page in pages)
    return [html.unescape(match[1]) if match else None for match in found]


def _mathml(tex: str) -> str:
    mathml = ""
    with suppress(Exception):  # its errors have no common class
        mathml = convert(re.sub(r"\\[bB]igg?[lrm]?(?![a-z])", "", tex))
    return "" if "\\" in mathml else mathml  # it keeps an unknown command as text


def check_formulas(page: Tag) -> Iterator[str]:
    r"""Print each formula that cannot be set as it was written, and yield a warning of it.

    What pandoc's TeX lacks, such as \over, it may still read from MathML.
    """
    for formula in page.find_all(tex=True):
        formula.string = str(formula["tex"])  # for measuring, and where text is wanted
        if not formula.text.strip("{} "):  # it only defined macros
            formula.extract()
    formulas = page.find_all(tex=True)
    results = _as_pandoc_sets(list(map(str, formulas)))
    failed = [formula for formula, tex in zip(formulas, results, strict=True) if tex is None]
    results = _as_pandoc_sets([_mathml(formula.text) for formula in failed])
    for formula, tex in zip(failed, results, strict=True):
        if tex:
            formula["tex"] = re.sub(r"(\\left|\\right)\\\|", r"\1\\Vert ", tex)
        else:
            place, written = place_of(formula), str(formula["written"])
            formula.replace_with(element("code", written))
            yield f"{place}: this formula cannot be set, and is printed as written: {written}"


# Word. Most of this is for LibreOffice. word.py makes each zero-width space a plain one.
_FOR_WORD = {
    r"\\bar(?![a-zA-Z])": r"\\overline",  # it draws Word's bar as an acute
    r"\^(\*|\{\*\})": r"^{\\text{*}}",  # it wants operands for a star,
    r"([-+=,])\s*\\\\": "\\1\\\\text{\u200b}\\\\\\\\",  # and for a sign that ends a line
}
_ALIGNED_FOR_WORD = {  # it cannot read Word's alignment marks, nor a cell that starts with "="
    r"begin\{aligned\}": "begin{array}{rlllll}",
    r"end\{aligned\}": "end{array}",
    r"(?<!\\)&": "\\\\text{\u200b}&\\\\text{\u200b}",
}
_BEFORE_AN_OPERAND = re.compile(
    rf"\\(sum|prod|int)\s*(\\limits)?(\s*[_^]\s*({_GROUP}|\\[a-zA-Z]+|.)){{,2}}\s*$"
)


def _with_whole_brackets(tex: str) -> str:
    """Put braces round the base of a power and the operand of a sum, or just one bracket is it."""
    tokens = _TOKEN.findall(tex)
    scopes: list[list[int]] = [[]]  # the brackets that are open, inside each group
    for i, token in enumerate(tokens):
        if token == "{":
            scopes.append([])
        elif token == "}" and len(scopes) > 1:
            scopes.pop()
        elif token in ("&", "\\\\"):
            scopes[-1] = []
        elif token in ("(", "["):
            scopes[-1].append(i)
        elif scopes[-1] and tokens[scopes[-1][-1]] + token in ("()", "[]"):
            start = scopes[-1].pop()
            is_base = re.match(r"\s*[_^]", "".join(tokens[i + 1 : i + 3]))
            if is_base or _BEFORE_AN_OPERAND.search("".join(tokens[:start])):
                tokens[start], tokens[i] = "{" + tokens[start], token + "}"
    return "".join(tokens)


def respell_for_word(page: Tag) -> None:
    """An equation's number becomes a part of it."""
    for formula in page.find_all(tex=True):
        tex = _with_whole_brackets(_substituted(str(formula["tex"]), _FOR_WORD))
        if equation := formula.find_parent(class_="equation"):
            if "{aligned}" in tex:
                tex = _substituted(tex, _ALIGNED_FOR_WORD)
            if number := equation["number"]:
                tex += f"\\text{{\u3000\u3000{number}}}"
        formula["tex"] = tex


# Typst. Where pandoc's output is poor, a mark is left in the TeX, and replaced in that output.
# It writes a matrix without brackets as bare lines, whose columns run together, and does not
# stretch a lone brace. So each such grid becomes a Bmatrix, with a mark in its first cell.
_MARKED_GRIDS = {
    r"\\begin\{cases\}([^&]*?)\\end\{cases\}": r"\\left\\{\\begin{array}{l}\1\\end{array}\\right.",
    r"\\begin\{(aligned|array\}\s*\{[l\s]+)\}": r"\\begin{Bmatrix}\\text{GRIDleft}",
    rf"\\begin\{{((matrix|smallmatrix|gathered)\}}|array\}}\s*{_GROUP})": (
        r"\\begin{Bmatrix}\\text{GRIDcenter}"
    ),
    r"\\end\{(matrix|smallmatrix|array|aligned|gathered)\}": r"\\end{Bmatrix}",
    r"\\left\s*\\\{\s*(\\begin\{Bmatrix\}\\text\{GRID)(.*?\\end\{Bmatrix\})\s*\\right\s*\.": (
        r"\1brace\2"
    ),
    r"\\hline": "",
}
_OPERATOR_WITH_LIMITS = re.compile(
    rf"\\(?:underset\s*(?P<below>{_GROUP})|mathop|operatorname(?:\*|(?=\s*{_GROUP}\s*\\limits)))"
    rf"\s*(?P<name>{_GROUP})(?:\s*\\limits)?"
)
_SCALED = r"#scale\(x: (\d+%), y: \d+%\)"  # a bracket of \big size, in which a name is just a word
_IN_TYPST = {
    rf"{_SCALED}\[\.\]": "",
    rf"{_SCALED}\[([{{}}])\]": r" stretch(\\\2, size: #\1)",
    rf"{_SCALED}\[(\\?.*?)\](?!\])": r" stretch(\2, size: #\1)",
    r'upright\("LIMITS(.*?) ?"\)': r'op("\1", limits: #true)',
    r'"\{", upright\("GRIDbrace(\w+)"\)': r'#("{", none), align: #\1, column-gap: #0.8em, ',
    r'"\{", upright\("GRID(\w+)"\)': r"#none, align: #\1, column-gap: #0.8em, ",
}


def _with_marked_grids(tex: str) -> str:
    """The lines of a whole formula are set well as they are."""
    outer = re.fullmatch(r"(?s)(\\begin(\{[a-z]+ed\}))(.*)(\\end\2)", tex)
    if outer and outer[2] not in outer[3]:
        return outer[1] + _with_marked_grids(outer[3]) + outer[4]
    return _substituted(tex, _MARKED_GRIDS)


def _marked_operator(found: re.Match[str]) -> str:
    """pandoc writes one such as argmax as plain text, whose limits Typst sets beside it."""
    words = re.sub(r"\\[,;: ]|\\(?=[a-zA-Z]{3}(?![a-zA-Z]))", " ", found["name"])
    words = " ".join(re.sub(r"\\(operatorname\*?|mathrm|text)|[{}]", "", words).split())
    if not re.fullmatch("[a-zA-Z]{2}[a-zA-Z ]+", words):
        return found[0]
    return rf"\text{{LIMITS{words}}}" + (f"_{found['below']}" if found["below"] else "")


def respell_for_typst(page: Tag) -> None:
    """Replace each formula that needs mending by its source in Typst."""
    marked = []
    for formula in page.find_all(tex=True):
        tex = _with_marked_grids(str(formula["tex"]).strip())
        tex = _OPERATOR_WITH_LIMITS.sub(_marked_operator, tex)
        if re.search(r"\\[bB]ig|\{GRID|\{LIMITS", tex):
            formula["tex"] = tex
            marked.append(formula)
    sources = convert_each(list(map(str, marked)), "--to=typst")
    for formula, source in zip(marked, sources, strict=True):
        formula.replace_with(raw("span", _substituted(source.strip(), _IN_TYPST)))
