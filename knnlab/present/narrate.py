"""The Chinese account of a user's table. Every name from the file goes through `text`."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from knnlab.datasets.named import load_dataset
from knnlab.evaluation.division import rows_in_training
from knnlab.evaluation.evaluate import Evaluation
from knnlab.evaluation.reading import read_table
from knnlab.options import command_words
from knnlab.present.escaping import closed_up, code_block, number, text
from knnlab.present.findings import about_table, quoted
from knnlab.present.wording import chinese, distance, estimate, joined, percent, setting
from knnlab.tables.table import Table

USES = {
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
VOTE_MEANINGS = {
    "distance": "“距离加权”指距离为 $d$ 的近邻投 $1/d$ 票，越近票越重",
    "inverse-square": "“距离平方倒数加权”指距离为 $d$ 的近邻投 $1/d^2$ 票，越近票越重",
}
PARTS = {"validation": "验证集", "test": "测试集"}
MOST_SETTINGS = 30  # with more, k runs down the table and the distances across
FEW_SCORES = 4  # for each k; so few are laid out that way in any case
FEW_COLUMNS = 3  # more that are left out for one reason share a row
MOST_ROWS = 60  # in a table of columns or classes


def example() -> Table:
    """Return iris, read as if it were a user's file."""
    iris = load_dataset("iris")
    frame = pd.DataFrame(iris.data, columns=chinese(iris.feature_names))
    frame["类别"] = np.take(chinese(iris.target_names), iris.target)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "iris.csv")
        frame.to_csv(path, index=False)
        return read_table(path, label="类别")


def _about_sets(evaluation: Evaluation) -> Iterator[str]:
    """Say which rows belong together, and claim that they stay so only of our own splits."""
    table, parts = evaluation.table, evaluation.division
    kept = "总在同一折"
    if evaluation.validation:
        kept = "不会分到验证集和训练集两边" if "validation" in parts.by_share else ""
    elif parts.across_folds:
        kept = ""
    if table.groups is not None:
        line = f"按“{text(table.groups.name)}”分成 {table.groups.nunique()} 组"
        yield f"{line}，同一组的行{kept}，以免泄露答案" if kept else line
    if copies := evaluation.search.sets.copies:
        line = f"有 {copies} 行像是别的行的副本（相同或略有扰动）"
        yield f"{line}，它们与原行{kept}，以免抬高准确率" if kept else line
    if parts.across_folds:
        yield f"给定的划分把 {parts.across_folds} 行与同组的行或副本分开，成绩可能因此偏高"


def _about_parts(evaluation: Evaluation) -> Iterator[str]:
    """Count the rows of each part. Of a part that the user made, count those seen in training."""
    parts = {"validation": evaluation.validation, "test": evaluation.test}
    if evaluation.training is not evaluation.table:
        yield f"训练集有 {len(evaluation.training.target)} 个样本"
    for part, rows in parts.items():
        if rows is None:
            continue
        if part in evaluation.division.by_share:
            yield f"留出的{PARTS[part]}有 {len(rows.data)} 个样本"
            continue
        file = f"是 {text(rows.name)}，" if rows.name not in ("", evaluation.table.name) else ""
        line = f"{PARTS[part]}{file}有 {len(rows.data)} 个样本"
        if seen := evaluation.rows_seen(rows):
            line += f"；其中 {seen} 个与训练样本相同或同组，成绩可能因此偏高"
        yield line
    validation, test = parts.values()
    are_given = not evaluation.division.by_share
    if validation and test and are_given and (seen := rows_in_training(validation, test)):
        yield f"有 {seen} 个测试样本也在验证集里，测试成绩可能因此偏高"


def what_was_read(evaluation: Evaluation) -> str:
    """Return a list that accounts for every row."""
    table = evaluation.table
    lines = [line for _, line in about_table(table) if line]
    whose = "训练" if evaluation.outside and evaluation.training is table else ""
    name = f"是 {text(table.name)}，" if table.name else ""
    lines[0] = f"{whose}数据{name}{lines[0]}"
    if decisive := evaluation.decisive:
        which = "中的任何一列" if len(decisive) > 1 else "这一列"
        lines.append(
            f"只看{quoted(decisive)}{which}，就几乎能确定类别。"
            "如果类别正是由它算出的，或者它要事后才知道，就不该把它当作特征"
        )
    lines += [*_about_sets(evaluation), *_about_parts(evaluation)]
    lines += [VOTE_MEANINGS[vote] for vote in evaluation.search.grid.votes if vote != "uniform"]
    if evaluation.protocol.p is not None:
        lines.append(f"Lp 是闵可夫斯基距离，这里 $p$ = {number(evaluation.protocol.p)}")
    return "\n".join(f"- {line}。" for line in lines)


def class_names(evaluation: Evaluation) -> dict[object, str]:
    """Return what a named data set calls each of its classes, for `plots.confusion`."""
    titles = evaluation.table.class_titles
    return dict(zip(titles, chinese(titles.values()), strict=True))


def columns(table: Table) -> pd.DataFrame:
    """Return each column's use, range and missing values, with the unused columns first."""
    rows: list[tuple[str, str, str, object]] = [
        (text(table.label, 40), "类别", f"{len(table.classes)} 种", len(table.unlabelled)),
    ]
    for reason, use in USES.items():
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
    """Name the validation rows, or the cross-validation, by which the settings were compared."""
    if evaluation.validation:
        return PARTS["validation"]
    folds, cv = len(evaluation.search.nesting.outer), evaluation.protocol.cv
    if folds == len(evaluation.training.target):
        name = "留一法"
    elif cv == "loo":
        name = "留一法（同组的行和副本一起留出）"
    else:
        name = f"{folds} 折交叉验证"
    return closed_up(f"训练集上的 {name}") if evaluation.test else name


def choice(evaluation: Evaluation) -> str:
    """Say, for a caption, which rows chose the setting. With one setting, say what scored it."""
    method = validation(evaluation)
    if len(evaluation.search.grid.settings()) == 1:
        return closed_up(f"成绩来自 {method}{'和测试集' if evaluation.test else ''}")
    only_k = len(evaluation.search.grid.settings()) == len(evaluation.search.grid.ks)
    chosen = closed_up(f"{'$k$ ' if only_k else '最好的设置'}由 {method}选出")
    return f"{chosen}，测试集没有参与挑选" if evaluation.test else chosen


def outcome(evaluation: Evaluation, predictions: pd.Series) -> str:
    """Say how many of `Evaluation.predictions` are right, whose they are, and on which rows."""
    used, hits = predictions.attrs["setting"], predictions == evaluation.truth
    source = "测试集" if evaluation.test else validation(evaluation)
    sentence = (
        f"设置为 {setting(used)} 时，{source}的 {len(hits)} 个预测中有 {hits.sum()} 个正确，"
        f"准确率是 {estimate(hits, evaluation.groups)}。"
    )
    if used != evaluation.best or len(evaluation.search.grid.settings()) == 1:
        return sentence
    if evaluation.test:
        return closed_up(f"{sentence}这个设置由 {validation(evaluation)}选出，测试集没有参与挑选。")
    return f"{sentence}它是各设置中最好的；挑选和打分用的是同一批样本，所以这个数字略偏乐观。"


def headline(evaluation: Evaluation) -> str:
    """State the accuracy that can be quoted, and where it comes from."""
    scores, chosen = evaluation.scores, evaluation.selection
    if evaluation.test:
        source = f"在 {len(scores.truth)} 个测试样本上"
    elif evaluation.validation:
        source = "验证集上"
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
    chosen, prose = evaluation.selection, ""
    if evaluation.is_hold_out:
        prose += f"我们先留出 {len(evaluation.truth)} 个样本作测试集，以下的挑选只用其余样本。"
    elif evaluation.test:
        prose += "以下的挑选只用训练文件，测试文件最后才用来打分。"
    if evaluation.balanced:
        prose += (
            "各类大小悬殊时，总猜大类也能得到很高的准确率。"
            "所以我们按平衡准确率（各类召回率的平均）来挑选"
        )
        prose += "。" if evaluation.is_own else "，并把每个近邻的票除以它所在类的样本数。"
    if evaluation.settings.reduce.str.startswith("lda").any() and not chosen.learned:
        prose += (
            "Fisher 判别的类内散布矩阵按 Ledoit–Wolf 方法做了收缩（shrinkage），"
            "所以结果与教科书的算法可能略有不同。"
        )
    accuracy = estimate(chosen.hits, chosen.groups)
    if len(chosen.table) == 1:
        return (
            f"{prose}设置已经指定为{setting(chosen)}，无须挑选。"
            f"用 {validation(evaluation)}评估，准确率是 {accuracy}。"
        )
    compared = f"我们用 {validation(evaluation)}比较了 {len(chosen.table)} 种设置"
    if evaluation.validation:
        return f"{prose}{compared}，选出{setting(chosen)}。它在验证集上的准确率是 {accuracy}。"
    if evaluation.protocol.names_settings:
        return (
            f"{prose}{compared}，最高的准确率是 {percent(chosen.best_cell_accuracy)}，"
            f"选出的是{setting(chosen)}。最高值略偏乐观；每折都重新挑选的嵌套估计是 {accuracy}。"
        )
    if chosen.learned:
        prose += (
            "候选的距离中有几种是从数据里学来的：特征加权给每个特征学一个权重，"
            "PCA 和经过收缩的 Fisher 判别把特征投影到少数几个方向上；"
            "秩变换把数值换成名次，不受离群值的影响。"
            "挑选依据的是 Brier 分数，即得票比例的平方误差，它比判对的个数更稳定。\n\n"
        )
    return (
        f"{prose}{compared}，选出{setting(chosen)}。"
        "挑选和打分若用同一批样本，成绩会偏高，所以再做嵌套交叉验证：每留出一折，都只用其余样本重新挑选。"
        f"这样得到的准确率是 {accuracy}。"
    )


def settings(evaluation: Evaluation) -> dict[str, object]:
    """Lay out each setting's scores. If the distance was learned, each distance's best."""
    tried = evaluation.settings
    if evaluation.search.grid.learned:
        tried = tried.loc[tried.groupby(["scale", "reduce", "metric"], sort=False).brier.idxmin()]
    method = "留一法" if evaluation.protocol.cv == "loo" else "交叉验证"
    if evaluation.validation:
        method = PARTS["validation"]
    scores = {"accuracy": method, "balanced_accuracy": "平衡准确率", "test_accuracy": "测试集"}
    scores = {name: title for name, title in scores.items() if name in tried}
    distances = tried.groupby(["scale", "reduce", "metric", "weights"], sort=False)
    is_narrow = len(distances) * len(scores) <= FEW_SCORES
    if len(distances) == len(tried) or (len(tried) <= MOST_SETTINGS and not is_narrow):
        shown = tried[list(scores)].map(percent).rename(columns=scores)
        if "brier" in tried:
            shown["Brier 分数"] = tried.brier.round(4)
        return {"设置": [setting(row) for _, row in tried.iterrows()], **shown}
    columns = {"$k$": tried.k.unique()}
    for _, same in distances:
        for name, title in scores.items():
            heading = distance(same.iloc[0]) + (f"<br>{title}" if len(scores) > 1 else "")
            columns[heading] = same[name].map(percent).tolist()
    return columns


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
    if skipped := evaluation.baselines_skipped:
        return f"在这张表上代价太大而没有运行的方法：{joined(chinese(skipped))}。"
    prose = ""
    if sample := evaluation.baseline_sample:
        prose += f"为了节省时间，SVM 和随机森林每次只随机取 {sample} 个样本训练。"
    if evaluation.balanced:
        prose += "SVM 和随机森林同样按类的大小做了校正。"
    return prose


def misread(table: Table, rows: pd.DataFrame) -> dict[str, object]:
    """Lay out the result of `Evaluation.misread`. The table holds the training rows."""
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


def _for_shell(word: str) -> str:
    """`shlex.quote` alone would quote Chinese too."""
    return word if re.fullmatch(r"[-\w.,:=/]*", word) else shlex.quote(word)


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
    options = dict(asdict(protocol), cv=None, seed=protocol.seed or None)
    if protocol.cv is not None:  # `predict` has folds of its own, and might choose otherwise
        options |= {"ks": chosen.k, "metrics": chosen.metric, "scales": chosen.scale}
        options |= {"reduce": chosen.reduce, "weights": chosen.weights, "scoring": chosen.scoring}
        if chosen.metric != "minkowski":
            options["p"] = None
    new = "new.csv" if Path(evaluation.table.name).suffix else "new"  # images come in a folder
    words = ["knnlab", "predict", str(path or evaluation.table.name), new, "--out", "predicted.csv"]
    for name, value in {**reading, **options}.items():
        if value is not None:
            words += command_words(name, value)
    if os.name == "nt":
        return code_block(subprocess.list2cmdline(words))
    return code_block(" ".join(map(_for_shell, words)))
