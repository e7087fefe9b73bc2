"""The Chinese account of a user's table. Every name from the file goes through `text`."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from knnlab.datasets.named import load_dataset
from knnlab.evaluation.evaluate import Evaluation, rows_in_training
from knnlab.evaluation.reading import read_table
from knnlab.options import command_words
from knnlab.present.escaping import closed_up, code_block, number, text
from knnlab.present.wording import chinese, distance, estimate, joined, percent, setting
from knnlab.tables.table import Table

REASONS = {
    "identifier": "不用：像行号或编号",
    "free text": "不用：自由文本",
    "date": "不用：日期或时间",
    "constant": "不用：各行都相同",
    "empty": "不用：整列为空",
    "recodes label": "不用：只是类别的另一种写法",
    "row order": "不用：只随行的顺序变化",
    "group": "分组",
    "ignored": "不用：按选项排除",
}
LEAKS = {
    "recodes label": "{}只是类别的另一种写法，用作特征就等于直接给出答案，所以不用",
    "row order": "表格按类别排序，而{}只随行的顺序变化，可能泄露答案，所以不用",
    "identifier": "{}像行号或编号，多半不描述样本本身，所以不用",
    "free text": "{}是自由文本，要先变成数值（例如 TF-IDF）才能比较，所以不用",
    "date": "{}是日期或时间，所以不用",
    "constant": "{}在各行都相同，所以不用",
    "empty": "{}整列为空，所以不用",
}
MOST_SETTINGS = 30  # with more, k runs down the table and the distances across
FEW_SCORES = 4  # for each k; so few are laid out that way in any case
FEW_COLUMNS = 3  # more that are left out for one reason share a row
MOST_ROWS = 60  # in a table of columns or classes


def example() -> Table:
    """Return iris, read as if it were a user's file."""
    iris = load_dataset("iris")
    frame = pd.DataFrame(iris.data, columns=chinese(iris.feature_names))
    species = pd.Series(iris.target).map(dict(enumerate(chinese(iris.target_names))))
    with tempfile.TemporaryDirectory() as folder:
        frame.assign(类别=species).to_csv(path := Path(folder, "iris.csv"), index=False)
        return read_table(path, label="类别")


def _quoted(names: Iterable[object]) -> str:
    return joined(f"“{text(name)}”" for name in names)


def _about_the_file(table: Table) -> list[str]:
    lines, layout = [], table.layout
    if layout.origin.sheet:
        lines.append(f"读取的是文件中的“{text(layout.origin.sheet)}”")
    if encoding := layout.origin.other_encoding:
        lines.append(f"文件按 {text(encoding)} 编码读入")
    if not table.has_header and table.columns[0] == "column 1":
        lines.append("文件没有表头，各列按位置命名")
    if table.is_label_assumed:
        rivals = f"；{_quoted(table.rivals)}也像类别" if table.rivals else ""
        lines.append(f"没有指定类别列，假定是“{text(table.label)}”{rivals}")
    if table.skipped:
        lines.append(f"当作标题、备注、合计或重复的表头而跳过的行号：{joined(table.skipped)}")
    if table.unlabelled:
        count = len(table.unlabelled)
        lines.append(f"有 {count} 行没有类别，未参与分析，行号是 {joined(table.unlabelled)}")
    if layout.images.resized:
        lines.append(f"有 {layout.images.resized} 幅图像的大小不同，已缩放到同样大小")
    return lines


def _about_the_classes(table: Table) -> list[str]:
    counts = joined(f"{text(name, 30)}（{count} 个）" for name, count in table.classes.items())
    lines = [f"各类的样本数：{counts}"]
    if merged := table.merged_spellings():
        pairs = joined(f"“{text(a)}”算作“{text(b)}”" for a, b in merged.items())
        lines.append(f"同一类的不同写法已合并：{pairs}")
    if alike := table.lookalikes():
        lines.append(f"这些类只有大小写或空格不同，仍当作不同的类：{_quoted(alike)}")
    if rare := table.rare_classes():
        lines.append(f"这些类不足 3 个样本，结果不可靠：{_quoted(rare)}")
    return lines


def _about_leaks(evaluation: Evaluation) -> list[str]:
    table, lines = evaluation.table, []
    for reason, sentence in LEAKS.items():
        if names := [name for name, why in table.left_out.items() if why == reason]:
            lines.append(sentence.format(_quoted(names)))
    if trial := table.trial:
        lines.append(
            f"快速交叉验证的得分，保留{_quoted(trial.suspects)}时是 "
            f"{percent(trial.score_with, 0)}，"
            f"去掉后是 {percent(trial.score_without, 0)}，没有明显下降"
        )
    if decisive := list(evaluation.decisive):
        which = "中的任何一列" if len(decisive) > 1 else "这一列"
        lines.append(
            f"只看{_quoted(decisive)}{which}，就几乎能确定类别。"
            "如果类别正是由它算出的，或者它要事后才知道，就不该把它当作特征"
        )
    if table.groups is not None:
        name, count = text(table.groups.name), table.groups.nunique()
        lines.append(f"按“{name}”分成 {count} 组，同一组的行总在同一折，以免泄露答案")
    if copies := evaluation.search.sets.copies:
        lines.append(
            f"有 {copies} 行像是别的行的副本（相同或略有扰动），与原行分在同一折，以免抬高准确率"
        )
    if evaluation.is_hold_out:
        sizes = len(evaluation.training.target), len(evaluation.truth)
        lines.append("训练集有 {} 个样本，留出的测试集有 {} 个".format(*sizes))
    elif evaluation.test:
        lines.append(
            f"测试文件是 {text(evaluation.test.name)}，有 {len(evaluation.test.data)} 个样本"
        )
        if seen := rows_in_training(table, evaluation.test):
            lines[-1] += f"；其中 {seen} 个与训练样本相同或同组，测试成绩可能因此偏高"
    return lines


def what_was_read(evaluation: Evaluation) -> str:
    """Return a list that accounts for every row."""
    table = evaluation.table
    size = f"共 {len(table.data)} 个样本、{len(table.features)} 个特征"
    if table.image_shape:
        size = "共 {} 幅图像，每幅 {}×{} 个像素".format(len(table.data), *table.image_shape)
    missing = table.data.isna().sum().sum()
    filling = f"有 {missing} 个缺失值，填补时只依据当次的训练样本" if missing else "没有缺失值"
    lines = [
        size,
        *_about_the_file(table),
        *_about_the_classes(table),
        filling,
        *_about_leaks(evaluation),
    ]
    return "\n".join(f"- {line}。" for line in lines)


def columns(table: Table) -> pd.DataFrame:
    """Return each column's use, range and missing values, with the unused columns first."""
    rows: list[tuple[str, str, str, object]] = [
        (text(table.label, 40), "类别", f"{len(table.classes)} 种", len(table.unlabelled)),
    ]
    for reason, use in REASONS.items():
        names = [text(name, 40) for name, why in table.left_out.items() if why == reason]
        if len(names) > FEW_COLUMNS:
            names = [f"{names[0]} 等 {len(names)} 列"]
        rows += [(name, use, "—", "—") for name in names]
    for name in table.features[:MOST_ROWS]:
        values, kind = table.data[name], table.type_of(name)
        if kind == "number":
            use, extent = "数值特征", f"{number(values.min())}～{number(values.max())}"
        elif kind == "date":
            use, extent = "日期特征", "换算成天数"
        elif kind == "tick":
            use, extent = "标记特征", "有或空白"
        else:
            use, extent = "类别型特征", f"{values.nunique()} 种"
        rows.append((text(name, 40), use, extent, values.isna().sum()))
    return pd.DataFrame(rows[:MOST_ROWS], columns=["列", "用途", "取值", "缺失"])


def validation(evaluation: Evaluation) -> str:
    """Name the cross-validation by which the settings were compared."""
    folds, cv = len(evaluation.search.nesting.outer), evaluation.protocol.cv
    if folds == len(evaluation.training.target):
        name = "留一法"
    elif cv == "loo":
        name = "留一法（同组的行和副本一起留出）"
    else:
        name = f"{folds} 折交叉验证"
    return closed_up(f"训练集上的 {name}") if evaluation.test else name


def outcome(evaluation: Evaluation, predictions: pd.Series) -> str:
    """Say whose predictions these are, on which rows, and how many of them are right.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate`.
    predictions : Series
        From its `predictions`.
    """
    used, hits = predictions.attrs["setting"], predictions == evaluation.truth
    source = "测试集" if evaluation.test else validation(evaluation)
    sentence = (
        f"设置为 {setting(used)} 时，{source}的 {len(hits)} 个预测中有 {hits.sum()} 个正确，"
        f"准确率是 {estimate(hits, evaluation.groups)}。"
    )
    if used != evaluation.best or len(evaluation.search.grid.settings()) == 1:
        return sentence
    if evaluation.test:
        return f"{sentence}这个设置由 {validation(evaluation)}选出，测试集没有参与挑选。"
    return f"{sentence}它是各设置中最好的；挑选和打分用的是同一批样本，所以这个数字略偏乐观。"


def headline(evaluation: Evaluation) -> str:
    """State the accuracy that can be quoted, and where it comes from."""
    scores, chosen = evaluation.scores, evaluation.selection
    if evaluation.test:
        source = f"在 {len(scores.truth)} 个测试样本上"
    elif len(chosen.table) > 1 and evaluation.protocol.names_settings:
        own = percent(evaluation.settings.accuracy[evaluation.search.best])
        source = f"{validation(evaluation)}的准确率是 {own}；嵌套估计"
    elif len(chosen.table) > 1:
        source = "嵌套交叉验证估计"
    else:
        source = validation(evaluation)
    sentence = f"{source}的准确率是 {estimate(scores.hits, scores.groups)}"
    if evaluation.balanced:
        sentence += f"，平衡准确率是 {percent(scores.balanced_accuracy)}"
    return sentence


def procedure(evaluation: Evaluation) -> str:
    """Say how the setting was chosen and scored."""
    chosen, parts = evaluation.selection, []
    if evaluation.is_hold_out:
        parts.append(f"我们先留出 {len(evaluation.truth)} 个样本作测试集，以下的挑选只用其余样本。")
    elif evaluation.test:
        parts.append("以下的挑选只用训练文件，测试文件最后才用来打分。")
    if evaluation.balanced:
        parts.append(
            "各类大小悬殊时，总猜大类也能得到很高的准确率。所以我们按平衡准确率（各类召回率的平均）来挑选"
        )
        parts.append("。" if evaluation.is_own else "，并把每个近邻的票除以它所在类的样本数。")
    if chosen.table.get("reduce", pd.Series("")).str.startswith("lda").any() and not chosen.learned:
        parts.append(
            "Fisher 判别的类内散布矩阵按 Ledoit–Wolf 方法做了收缩（shrinkage），"
            "所以结果与教科书的算法可能略有不同。"
        )
    if len(chosen.table) == 1:
        parts.append(f"设置已经指定为{setting(chosen)}，无须挑选。")
        parts.append(
            f"用 {validation(evaluation)}评估，准确率是 {estimate(chosen.hits, chosen.groups)}。"
        )
        return "".join(parts)
    if evaluation.protocol.names_settings:
        best = percent(chosen.best_cell_accuracy)
        parts.append(
            f"我们用 {validation(evaluation)}比较了 {len(chosen.table)} 种设置，"
            f"最高的准确率是 {best}，选出的是{setting(chosen)}。"
            f"最高值略偏乐观；每折都重新挑选的嵌套估计是 {estimate(chosen.hits, chosen.groups)}。"
        )
        return "".join(parts)
    if chosen.learned:
        parts.append(
            "候选的距离中有几种是从数据里学来的：特征加权给每个特征学一个权重，"
            "PCA 和经过收缩的 Fisher 判别把特征投影到少数几个方向上；"
            "秩变换把数值换成名次，不受离群值的影响。"
            "挑选依据的是 Brier 分数，即得票比例的平方误差，它比判对的个数更稳定。\n\n"
        )
    parts.append(
        f"我们用 {validation(evaluation)}比较了 {len(chosen.table)} 种设置，选出{setting(chosen)}。"
        "挑选和打分若用同一批样本，成绩会偏高，所以再做嵌套交叉验证：每留出一折，都只用其余样本重新挑选。"
        f"这样得到的准确率是 {estimate(chosen.hits, chosen.groups)}。"
    )
    return "".join(parts)


def settings(evaluation: Evaluation) -> dict[str, object]:
    """Lay out each setting's scores. If the distance was learned, each distance's best."""
    tried = evaluation.settings
    if evaluation.search.grid.learned:
        tried = tried.loc[tried.groupby(["scale", "reduce", "metric"], sort=False).brier.idxmin()]
    method = "留一法" if evaluation.protocol.cv == "loo" else "交叉验证"
    scores = {"accuracy": method, "balanced_accuracy": "平衡准确率", "test_accuracy": "测试集"}
    scores = {name: title for name, title in scores.items() if name in tried}
    distances = tried.groupby(["scale", "reduce", "metric", "weights"], sort=False)
    is_narrow = len(distances) * len(scores) <= FEW_SCORES
    if len(distances) == len(tried) or (len(tried) <= MOST_SETTINGS and not is_narrow):
        columns = {title: tried[name].map(percent) for name, title in scores.items()}
        brier = {"Brier 分数": tried.brier.round(4)} if "brier" in tried else {}
        return {"设置": [setting(row) for _, row in tried.iterrows()], **columns, **brier}
    columns = {"$k$": tried.k.unique()}
    for _, same in distances:
        for name, title in scores.items():
            heading = distance(same.iloc[0]) + (f"<br>{title}" if len(scores) > 1 else "")
            columns[heading] = same[name].map(percent).tolist()
    return dict(columns)


def by_class(evaluation: Evaluation) -> dict[str, object]:
    """Lay out precision, recall and F1. Of very many classes, those of the lowest recall."""
    rows = evaluation.scores.by_class().nsmallest(MOST_ROWS, "recall")
    order = dict.fromkeys([*evaluation.table.classes, *rows.index])
    rows = rows.loc[[name for name in order if name in rows.index]]
    return {
        "类别": rows.index.map(text),
        "样本数": rows.rows,
        "精确率": rows.precision.map(percent),
        "召回率": rows.recall.map(percent),
        "F1": rows.f1.map("{:.3f}".format),
    }


def about_baselines(evaluation: Evaluation) -> str:
    """Say what the baselines were spared, or given."""
    parts = []
    if skipped := evaluation.baselines_skipped:
        parts.append(f"在这张表上代价太大而没有运行的方法：{joined(chinese(skipped))}。")
    elif evaluation.baseline_sample:
        parts.append(
            f"为了节省时间，SVM 和随机森林每次只随机取 {evaluation.baseline_sample} 个样本训练。"
        )
    if evaluation.balanced and not skipped:
        parts.append("SVM 和随机森林同样按类的大小做了校正。")
    return "".join(parts)


def misread(table: Table, rows: pd.DataFrame) -> dict[str, object]:
    """Lay out the result of `Evaluation.misread`.

    Parameters
    ----------
    table : Table
        The training rows.
    rows : DataFrame
        From `Evaluation.misread`.
    """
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


def predict_command(
    evaluation: Evaluation, reading: Mapping[str, object], path: Path | None = None
) -> str:
    """Return the command that classifies new rows by the very setting that was chosen.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate`.
    reading : mapping
        The options that `read_table` was given.
    path : path, optional
        The training file. By default the command names it without its folder.
    """
    chosen, protocol = evaluation.selection, evaluation.protocol
    options = dict(vars(protocol), cv=None, seed=protocol.seed or None)
    if protocol.cv is not None:  # `predict` has folds of its own, and might choose otherwise
        options |= {"ks": chosen.k, "metrics": chosen.metric, "scales": chosen.scale}
        options |= {"reduce": chosen.reduce, "weights": chosen.weights, "scoring": chosen.scoring}
    new = "new.csv" if Path(evaluation.table.name).suffix else "new"  # images come in a folder
    words = ["knnlab", "predict", str(path or evaluation.table.name), new, "--out", "predicted.csv"]
    for name, value in {**reading, **options}.items():
        if value is not None:
            words += command_words(name, value)
    if os.name == "nt":
        return code_block(subprocess.list2cmdline(words))
    plain = [all(c.isalnum() or c in "-_.,:=/" for c in word) for word in words]
    return code_block(
        " ".join(w if ok else shlex.quote(w) for w, ok in zip(words, plain, strict=True))
    )
