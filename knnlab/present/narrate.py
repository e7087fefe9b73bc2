"""The Chinese account of a user's table. Every name from the file goes through `text`."""

from __future__ import annotations

import tempfile
from pathlib import Path

import pandas as pd

from knnlab.data.datasets import load_dataset
from knnlab.data.reader import Table, read_table
from knnlab.evaluation.tables import Evaluation, lookalikes, rare_classes
from knnlab.present.escaping import text
from knnlab.present.wording import chinese, joined

REASONS = {
    "identifier": "不用：像行号、编号或自由文本",
    "date": "不用：日期或时间",
    "constant": "不用：各行都相同",
    "empty": "不用：整列为空",
    "group": "分组",
    "ignored": "不用：按选项排除",
}


def example() -> Table:
    """Return iris, read as if it were a user's file."""
    iris = load_dataset("iris")
    frame = pd.DataFrame(iris.data, columns=chinese(iris.feature_names))
    species = pd.Series(iris.target).map(dict(enumerate(chinese(iris.target_names))))
    with tempfile.TemporaryDirectory() as folder:
        frame.assign(类别=species).to_csv(path := Path(folder, "iris.csv"), index=False)
        return read_table(path)


def what_was_read(evaluation: Evaluation) -> str:
    """Return a list that accounts for every row."""
    table, found = evaluation.table, evaluation.findings()
    rare = rare_classes(table.classes)
    counts = joined(f"{text(name, 30)}（{count} 行）" for name, count in table.classes.items())
    gaps, twins = sum(found["missing"].values()), found["duplicates"]
    copies = f"；其中 {found['copies']} 行可能是复制出来的，与原行分在同一折，以免抬高准确率"
    lines = [
        f"使用了 {found['rows']} 行、{len(table.features)} 个特征，"
        "各列的用途见[下表](#tbl-columns)",
        not table.has_header and "文件没有表头，各列按位置命名",
        table.rivals
        and f"没有指定类别列，取了最后一列；也可能是 {joined(map(text, table.rivals))}",
        table.sheet and f"读取的工作表是“{text(table.sheet)}”",
        f"各类的样本数：{counts}",
        table.skipped and f"当作标题、备注或重复的表头而跳过的行号：{joined(table.skipped)}",
        table.unlabelled
        and f"有 {len(table.unlabelled)} 行没有类别，未参与分析，行号是 {joined(table.unlabelled)}",
        f"有 {gaps} 个缺失值，在每一折里用训练样本的中位数或最常见的取值填补"
        if gaps
        else "没有缺失值",
        f"有 {twins} 行与前面的某一行相同，全部保留{copies if found['copies'] else ''}"
        if twins
        else "没有重复的行",
        "identifier" in table.left_out.values()
        and "行号和编号不作特征：表格按类别排序时，它们会泄露答案",
        table.groups is not None and f"共 {table.groups.nunique()} 组，同一组的行总在同一折",
        rare and f"这些类不足 3 行，结果不可靠：{joined(map(text, rare))}",
        (alike := lookalikes(table.classes))
        and f"这些类只有大小写或空格不同，仍当作不同的类：{joined(map(text, alike))}",
    ]
    return "\n".join(f"- {line}。" for line in lines if line)


def columns(table: Table, most: int = 60) -> pd.DataFrame:
    """Return each column's use, range and gaps. Columns that are not features come first."""
    rows: list[tuple[str, str, str, object]] = [
        (text(table.label, 40), "类别", f"{len(table.classes)} 种", len(table.unlabelled)),
        *((text(name, 40), REASONS[why], "—", "—") for name, why in table.left_out.items()),
    ]
    for name in table.features[:most]:
        values = table.data[name]
        if table.kinds[name].name == "number":
            use, extent = "数值特征", f"{values.min():.4g}～{values.max():.4g}"
        elif table.kinds[name].name == "tick":
            use, extent = "标记特征", "有或空白"
        else:
            use, extent = "类别型特征", f"{values.nunique()} 种"
        rows.append((text(name, 40), use, extent, values.isna().sum()))
    return pd.DataFrame(rows[:most], columns=["列", "用途", "取值", "缺失"])


def misread(table: Table, rows: pd.DataFrame) -> dict[str, object]:
    """Lay out the result of `Evaluation.misread`."""
    return {
        "行号": rows.row,
        "真实类别": [text(name, 20) for name in rows.truth],
        "预测类别": [text(name, 20) for name in rows.predicted],
        "同类比例": rows.support.map("{:.0%}".format),
        "三个近邻的行号和类别": [
            joined(f"{row}（{text(table.target[row], 12)}）" for row in near)
            for near in rows.neighbours
        ],
    }
