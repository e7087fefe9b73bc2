"""Formulas as students write them for MathJax, and Word's rules for them."""

import io
import re
import zipfile

import docx
import pytest
from pypdf import PdfReader

from knnlab.export.maths import respell
from tests.knnlab.export.pages import exported, pdf_pages, showing


def formulas(found):
    return re.findall(
        r'(?s)<annotation encoding="application/x-tex">(.*?)</annotation>', found.body
    )


@pytest.mark.parametrize(
    ("written", "respelt"),
    [
        (r"\|x\|_2^2", r"\left\Vert x\right\Vert _2^2"),
        (r" ||x|| ", r"\left\Vert x\right\Vert"),
        (r"|a|+|b|", r"\left\vert a\right\vert +\left\vert b\right\vert"),
        (r"P(a|b)P(c|d)", r"P(a\mid b)P(c\mid d)"),
        ("95% + 3\n", r"95\% + 3"),
        (r"x^23", r"x^{2}3"),
        (r"\text{当 $x$ 时}", r"\text{当 }x\text{ 时}"),
        (r"x_{\rm max}", r"x_{\mathrm{ max}}"),
        ("\\begin{align}a&=b\\\\\nc&=d\\end{align}", r"\begin{aligned}a&=b\\ c&=d\end{aligned}"),
    ],
)
def test_respelling(written, respelt):
    assert respell(written) == respelt


def test_what_mathjax_sets_is_set():
    written = [
        r"{a \over b}",
        r"\Big\| {a \over b} \Big\|",
        r"\large x \small y",
        r"\cfrac{1}{2}",
        r"\textcolor{red}{x} \Bbb R a\space b",
        r"\pmatrix{a&b\cr c&d}",
        r"\dbinom nk \hbox{c}",
        r"\Bigg\| x \Bigg\| \Big\langle y \Big\rangle \big[ z \big] \Big\{ \Big\} \big( \big)",
    ]
    found = exported(*(f"${tex}$" for tex in written), r"$$y = x \tag 1$$")
    assert (len(formulas(found)), formulas(found)[0], found.warnings) == (9, r"\frac{a}{b}", [])
    (page,) = pdf_pages(found.pdf)
    assert "(1)" in page and not re.search("[a-z]", page.removeprefix("mine").replace("c", ""))


@pytest.mark.parametrize(
    "tex",
    [
        r"\begin{matrix}1&2\\3&4\end{matrix}",
        r"\begin{array}{c|c}1&2\\\hline 3&4\end{array}",
        r"\left\{\begin{array}{ll}1&2\\3&4\end{array}\right.",
        r"\left\{\begin{aligned}1&2\\3&4\end{aligned}\right.",
        r"x\\\begin{matrix}1&2\\3&4\end{matrix}",
    ],
)
def test_the_columns_of_a_grid_stand_apart_in_the_pdf(tex):
    (page,) = PdfReader(io.BytesIO(exported(f"$${tex}$$").pdf)).pages
    assert re.search(r"1\s+3\s+2\s+4", page.extract_text())  # a matrix is set column by column
    assert "GRID" not in page.extract_text()


def test_macros_hold_in_later_cells():
    definitions = (
        r"$\newcommand{\vu}{\mathbf{u}} \def\sq#1{#1^2} \DeclareMathOperator{\tr}{tr}"
        r"\newcommand\nm[2][2]{\|#2\|_#1}$"
    )
    found = exported(definitions, r"$\sq\vu$", showing({"text/latex": r"$\tr \nm[1]{x}$"}))
    assert ["".join(tex.split()) for tex in formulas(found)] == [
        r"\mathbf{u}^2",
        r"\operatorname{tr}\left\Vertx\right\Vert_1",
    ]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("当 $k=$5 时，第 $i$1 项", ["k=", "i"]),
        ("距离为\n$\ns=u_j * v_j * w\n$\n完", ["s=u_j * v_j * w"]),
        ("`$x$` 和 \\$y\\$\n\n    $z$", []),
        ("> $$a\n> + b$$", ["a + b"]),
        ("<center>$x_1$ 与 $x_2$</center>", ["x_1", "x_2"]),
        ("| a |\n|---|\n| $P(y|x)$ |", [r"P(y\mid x)"]),
    ],
)
def test_formulas_are_found_where_jupyter_finds_them(markdown, expected):
    assert formulas(exported(markdown)) == expected


@pytest.mark.parametrize("written", [r"$\nosuchcommand x$", r"$$\frac{a$$", r"$\def\a{\a\a}\a$"])
def test_a_formula_that_cannot_be_set_is_printed_as_written(written):
    found = exported("文字", written)
    assert found.warnings[0].startswith("mine.ipynb, cell 2: this formula cannot be set")
    assert written in found.text


def test_equations_in_each_format():
    found = exported(
        r"$$\|x\| = \begin{cases} 1 & \text{其他} \end{cases} \tag{7a}$$", r"$\tilde x$。"
    )
    assert "(7a)" in found.text and "(7a)" in pdf_pages(found.pdf)[0]
    assert "\u0303" not in found.html
    assert zipfile.ZipFile(found.word).read("word/document.xml").count(b"<m:oMath>") == 2


def test_a_power_in_word_stands_on_the_whole_bracket():
    word = docx.Document(exported("$((a-b)^2 + [c]^3)^4$").word)
    bases = [power.find("{*}e") for power in word.element.iter("{*}sSup")]
    spelt = ["".join(text.text for text in base.iter("{*}t")) for base in bases]
    assert spelt == ["((a−b)2+[c]3)", "(a−b)", "[c]"]


def test_formulas_in_word_keep_to_the_schema():
    file = exported(
        r"$$\begin{aligned} a &= \text{是} \\ &= \textbf{b} + \sum x + {}^2 \end{aligned}$$",
        r"$\begin{pmatrix} 1 & 2 \end{pmatrix} \left( x \right)$",
    ).word
    body = docx.Document(file).element
    assert body.xpath(".//m:rPr/m:nor") and not body.xpath(".//m:rPr[m:nor][m:sty or m:scr]")
    orders = {
        tuple(child.tag.partition("}")[2] for child in element)
        for element in body.xpath(".//m:mcPr | .//m:dPr")
    }
    assert orders == {("count", "mcJc"), ("begChr", "sepChr", "endChr", "grow")}
    assert "\u200b" not in "".join(body.xpath(".//m:t/text()"))


def test_a_users_html_cannot_pass_for_a_formula_or_for_source_of_the_output():
    forged = '<span data-tex="x" before="#panic()" data-after="<script>">words</span>'
    block = '<div data-knnlab="equation" before="#panic()" data-variable="title">more</div>'
    found = exported(showing({"text/html": forged + block}), forged)
    assert pdf_pages(found.pdf)[0].startswith("minewordsmorewords")
    assert formulas(found) == [] and "<script" not in found.html
