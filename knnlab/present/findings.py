"""What is worth saying of how a table was read.

Each finding has two wordings: English for the terminal, and Chinese Markdown for the report. An
empty wording leaves the finding out there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from knnlab.present.escaping import text
from knnlab.present.wording import TERMS, joined, percent
from knnlab.system.errors import first_few
from knnlab.tables.layout import Layout
from knnlab.tables.table import Class, Table

Findings: TypeAlias = Iterator[tuple[str, str]]

LEFT_OUT = {
    "recodes label": (
        "a recoding of the label, which gives the answer away",
        "{}只是类别的另一种写法，用作特征就等于直接给出答案，所以不用",
    ),
    "row order": (
        "following the order of the rows, which are sorted by class",
        "表格按类别排序，而{}只随行的顺序变化，可能泄露答案，所以不用",
    ),
    "identifier": ("a row number or identifier", "{}像行号或编号，多半不描述样本本身，所以不用"),
    "free text": (
        "free text (TF-IDF could turn it into numbers)",
        "{}是自由文本，要先变成数值（例如 TF-IDF）才能比较，所以不用",
    ),
    "date": ("a date or time", "{}是日期或时间，所以不用"),
    "constant": ("the same in every row", "{}在各行都相同，所以不用"),
    "empty": ("empty", "{}整列为空，所以不用"),
    "group": ("the groups, each of which stays in one fold (--no-group stops that)", ""),
    "ignored": ("not asked for", ""),
}
READ_AS = {
    "date": "dates and times, read as a number of days",
    "category": "encoded as categories",
    "tick": "read as ticked or blank",
}


def quoted(names: Iterable[object]) -> str:
    """List some names from a user's file, for the report."""
    return joined(f"“{text(name)}”" for name in names)


def about_origin(layout: Layout, prefix: str = "--") -> Findings:
    """Say how a file was opened. `prefix` starts the names of the options that change it."""
    if sheet := layout.sheet:
        yield (
            f"read from the sheet ({prefix}sheet picks another): {sheet!r}",
            f"读取的是文件中的“{text(sheet)}”",
        )
    if (encoding := layout.encoding) not in (None, "utf_8"):
        yield (
            f"read as {encoding} ({prefix}encoding picks another)",
            f"文件按 {text(encoding)} 编码读入",
        )


def about_content(layout: Layout) -> Findings:
    """Say what in a file was skipped or changed."""
    if skipped := layout.skipped:
        yield (
            f"rows taken for titles, notes, totals or repeated headers: {first_few(skipped)}",
            f"当作标题、备注、合计或重复的表头而跳过的行号：{joined(skipped)}",
        )
    if others := layout.other_files:
        yield f"files that are not images, and were not read: {first_few(others)}", ""
    if resized := layout.resized:
        yield (
            f"images resized to {layout.image_shape}: {resized}",
            f"有 {resized} 幅图像的大小不同，已缩放到同样大小",
        )


def _counted(name: Class, table: Table, count: int) -> str:
    title = table.class_titles.get(name, str(name))
    if title == str(name):
        return f"{text(name, 30)}（{count} 个）"
    return f"{TERMS.get(title) or text(title)}（记作 {text(name)}，{count} 个）"


def _about_classes(table: Table) -> Findings:
    classes = table.classes
    yield (
        f"label {table.label!r}, {len(classes)} classes: "
        + first_few(f"{name} ({count})" for name, count in classes.items()),
        "各类的样本数：" + joined(_counted(name, table, n) for name, n in classes.items()),
    )
    if merged := table.merged_spellings().items():
        yield (
            "spellings taken for one class: " + first_few(f"{a} → {b}" for a, b in merged),
            "同一类的不同写法已合并：" + joined(f"“{text(a)}”算作“{text(b)}”" for a, b in merged),
        )
    if alike := table.lookalikes():
        yield (
            f"classes that differ only in case or spaces, kept apart: {first_few(alike)}",
            f"这些类只有大小写或空格不同，仍当作不同的类：{quoted(alike)}",
        )
    if rare := table.rare_classes():
        yield (
            f"classes with under 3 rows, too few to be learnt and tested: {first_few(rare)}",
            f"这些类不足 3 个样本，结果不可靠：{quoted(rare)}",
        )


def _about_columns(table: Table) -> Findings:
    for kind, english in READ_AS.items():
        if names := table.features_read_as(kind):
            yield f"{english}: {first_few(names)}", ""
    missing = table.data.isna().sum()
    if missing.any():
        yield (
            f"{missing.sum()} missing values, in: {first_few(missing.index[missing > 0])}",
            f"有 {missing.sum()} 个缺失值，填补时只依据当次的训练样本",
        )
    else:
        yield "", "没有缺失值"
    for reason, (english, chinese) in LEFT_OUT.items():
        if names := [name for name, why in table.left_out.items() if why == reason]:
            yield f"left out as {english}: {first_few(names, 40)}", chinese.format(quoted(names))
    if trial := table.trial:
        yield (
            f"a quick cross-validation scores {trial.score_with:.2f} with "
            f"{first_few(trial.suspects)}, and {trial.score_without:.2f} without "
            "(--keep overrules)",
            f"快速交叉验证的得分，保留{quoted(trial.suspects)}时是 {percent(trial.score_with, 0)}，"
            f"去掉后是 {percent(trial.score_without, 0)}，没有明显下降",
        )


def about_table(table: Table) -> Findings:
    """Say what was read, and what was not."""
    count = len(table.data)
    if table.image_shape:
        height, width = table.image_shape
        yield (
            f"{count} rows; images of {height} × {width} pixels",
            f"共 {count} 幅图像，每幅 {height}×{width} 个像素",
        )
    else:
        yield (
            f"{count} rows; features ({len(table.features)}): {first_few(table.features)}",
            f"共 {count} 个样本、{len(table.features)} 个特征",
        )
    yield from about_origin(table.layout)
    if table.name and not table.has_header and table.columns[0] == "column 1":
        yield "", "文件没有表头，各列按位置命名"
    if table.is_label_assumed:
        which = "the last column, " if table.label == table.columns[-1] else ""
        others = first_few(table.other_labels) or "another"
        also = f"；{quoted(table.other_labels)}也像类别" if table.other_labels else ""
        yield (
            f"the label was assumed to be {which}{table.label!r}; --label can pick {others}",
            f"没有指定类别列，假定是“{text(table.label)}”{also}",
        )
    yield from about_content(table.layout)
    if rows := table.unlabelled:
        yield (
            f"rows set aside for having no label ({len(rows)}): {first_few(rows)} "
            "(--na value reads NA and null as classes)",
            f"有 {len(rows)} 行没有类别，未参与分析，行号是 {joined(rows)}",
        )
    yield from _about_classes(table)
    yield from _about_columns(table)
