"""`check_knn`: what is wrong with a student's kNN, in Chinese."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from knn_core import METRICS
from knnlab.checking.checker import Checker, Fault
from knnlab.checking.definition import Method
from knnlab.checking.shapes import SIGNATURE, OwnKnn
from knnlab.options import METRIC

CAUSES = {
    "unfinished": "函数还没有写完。",
    "result": "返回值不对。应当为 X_test 的每一行返回一个类别，别忘了 return，也别把它写在循环里。",
    "exception": f"函数抛出了异常。它的形式应当是 {SIGNATURE}，样本数、特征数和类别数都不能写死。",
    "cancels": "各特征的差正负抵消了。应当先对每个差平方或取绝对值，再求和。",
    "lost feature": "有特征没有算进距离。检查下标的范围：X_train 里只有特征，没有类别这一列。",
    "farthest": "取到的是最远的样本。距离应当从小到大排；相似度则相反，越大越近。",
    "scaled": "函数自己缩放了特征。请把缩放移到函数外面，例如交给 sweep 的 scales。",
    "one too many": "多取了一个近邻。切片 [:k] 正好是 k 个。",
    "one too few": "少取了一个近邻。切片 [:k] 和 range(k) 正好是 k 个。",
    "skips nearest": "跳过了最近的样本。测试样本不在训练集里，下标应当从 0 开始。",
    "nearest only": "只有最近的一个样本起了作用。应当让 k 个近邻都投票。",
    "all vote": "全部训练样本都参加了表决。排序以后，应当只取前 k 个。",
    "fixed k": "近邻的个数写死了，参数 k 没有用上。",
    "no majority": "表决没有选出票数最多的类。应当按票数比较，而不是按类别的值或出现的先后。",
    "weighted": "表决按距离加了权，而这里检查的是一人一票。可以把加权做成可选的参数。",
    "no label": "返回的不是类别，可能是近邻的下标、距离、票数，或类别的平均值。",
    "two classes": "只有两类时结果是对的。类别的个数不能写死。",
    "covariance": "协方差矩阵可能算错了。它应当由全部训练样本算出，不能只用正在比较的两个样本。",
    "infinity": "距离一大就出错。作为初值的“无穷大”太小了，请用 np.inf。",
    "fractions": "特征是小数时出错。不要对特征或距离取整、舍入。",
    "distance zero": "测试样本与某个训练样本相同时出错。距离为 0 的样本也是近邻，不能跳过。",
    "changes input": "函数改动了传入的数组，再次调用时结果会变。需要修改时，先 copy()。",
    "unknown": "结果与定义不符，但不像常见的错误。请用下面的例子逐步核对距离、排序和表决。",
    "integers": "特征是整数时出错。请先用 astype(float) 转成浮点数。",
    "uint8": "若特征是 uint8（图像常见），相减和平方会溢出。请先用 astype(float)。",
    "text labels": "类别是字符串时出错。计票可以用 collections.Counter，结果可以放在列表里。",
    "other labels": "类别不是 0、1、2……时出错，例如 -1 和 1。不要把类别当作下标。",
    **{
        metric: f'函数用的好像是 {metric} 距离。如果本意如此，请检查时写上 metric="{metric}"。'
        for metric in METRICS
    },
}


def _listed(values: object) -> str:
    return str(np.asarray(values).tolist()).replace(".0,", ",").replace(".0]", "]")


def _example(fault: Fault, right: Method) -> list[str]:
    case = fault.case
    if fault.cause in ("unfinished", "changes input"):
        return []
    lines = [f"X_train = {_listed(case.X_train)}", f"y_train = {_listed(case.y_train)}"]
    if fault.error:
        lines.append(f"X_test = {_listed(case.X_test)}，k = {case.k}")
        message, _, line = (
            fault.error.rpartition("\n") if "\n" in fault.error else (fault.error, "", "")
        )
        lines.append(f"得到 {message}")
        return (
            [*lines, "出错的是第 {} 行：{}".format(*line.split(": ", 1))] if ": " in line else lines
        )
    query = case.X_test[[fault.query]]
    distances = right.distances(query.astype(float), case.X_train.astype(float))[0]
    nearest = case.y_train[distances.argsort()[: case.k]]
    return [
        *lines,
        f"X_test = {_listed(query)}，k = {case.k}",
        f"到各训练样本的距离是 {_listed(distances.round(2))}，近邻的类别是 {_listed(nearest)}。",
        f"应当判为 {fault.expected}，函数给出的却是 {fault.found}。",
    ]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Its text is the findings in Chinese."""

    mistakes: list[Fault]
    warnings: list[Fault]  # troubles with one type of input alone
    right: Method
    cases: int

    @property
    def passed(self) -> bool:
        return not self.mistakes

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        metric = self.right.metric
        lines = [f"通过：在 {self.cases} 个小例子上，结果都符合 kNN 的定义（{metric}）。"]
        if not self.passed:
            lines = [f"未通过（{metric}）。"]
        for fault in self.mistakes:
            lines.append(f"问题：{CAUSES[fault.cause]}")
            lines += [f"    {line}" for line in _example(fault, self.right)]
        lines += [f"提醒：{CAUSES[fault.cause]}" for fault in self.warnings]
        return "\n".join(lines)


def check_knn(knn: Callable[..., Any], metric: str = "euclidean", *, p: float = 2) -> Diagnosis:
    """Try your own kNN on small cases against the definition, and say what is wrong.

    Where distances or votes tie, any answer passes.

    Parameters
    ----------
    knn : function
        `knn(X_train, y_train, X_test, k)` gets NumPy arrays, and returns a label for each row of
        X_test. If it has a parameter `metric`, it is given the metric's name.
    metric : str, default="euclidean"
        The distance that it is meant to use.
    p : float, default=2
        The power of the metric "minkowski".

    Returns
    -------
    Diagnosis
        `passed` says whether it is right. Printed, it gives in Chinese the likely cause of each
        mistake and the smallest case that shows it, and warns of types of input that fail.

    Examples
    --------
    >>> def first_label(X_train, y_train, X_test, k):
    ...     return [y_train[0]] * len(X_test)
    >>> check_knn(first_label).passed
    False
    """
    right = Method(str(METRIC.checked("metric", metric)), p)
    checker = Checker(OwnKnn(knn), right)
    return Diagnosis(*checker.check(), right, len(checker.cases))
