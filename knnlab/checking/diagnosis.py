"""`check_knn`: trying a student's kNN on small cases, and saying in Chinese what is wrong."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from knn_core import METRICS
from knnlab.checking import ADVICE, FAILED
from knnlab.checking.definition import (
    MARGIN,
    MOST_CLASSES,
    NO_ANSWER,
    Case,
    Definition,
    known_mistakes,
    small_cases,
)
from knnlab.checking.shapes import (
    SIGNATURE,
    OwnKnn,
    WrongResult,
    WrongShape,
    find_shape,
    quietly,
    users_frames,
)
from knnlab.options import METRIC, VOTE
from knnlab.system.arrays import Bools, Ints
from knnlab.system.errors import InputError

SAME_MISTAKE = 0.98  # the share of answers that must be those of a faulty method
BAD_VOTE = 0.1  # the share of cases that a wrong vote spoils at least
FRACTION = 1 / 8  # a factor that leaves hardly a whole number
LARGE = (1e2, 1e4, 1e6)  # factors for the features


class Fault(NamedTuple):
    """What went wrong, on the smallest case that shows it."""

    cause: str
    case: Case | None = None
    query: int = 0  # the row of X_test
    expected: object = None
    found: object = None
    error: str | None = None  # an exception, or what was returned
    line: tuple[int | None, str | None] | None = None  # of the user's file: its number and text


class Variant(NamedTuple):
    """The same cases in another form, which changes no neighbour."""

    rows: Callable[[np.ndarray], np.ndarray] = np.array
    classes: tuple[object, ...] = tuple(range(MOST_CLASSES))

    def of(self, case: Case) -> Case:
        labels = np.array(self.classes)[case.y_train]
        return Case(self.rows(case.X_train), labels, self.rows(case.X_test), case.k)


TYPES = {
    "integers": Variant(lambda X: X.astype(int)),
    "uint8": Variant(lambda X: (25 * X).astype(np.uint8)),
    "text labels": Variant(classes=("cat", "dog", "fox", "hen", "owl", "yak")),
    "other labels": Variant(classes=(-1, 1, 7, 8, 20, 99)),
}


def _times(factor: float) -> Variant:
    return Variant(lambda X: X * factor)


def fault_of(error: BaseException, case: Case | None) -> Fault:
    """Describe what was raised while the kNN ran."""
    if isinstance(error, NotImplementedError):
        return Fault("unfinished")
    if isinstance(error, WrongResult):
        return Fault("result", case, error=error.args[0])
    lines = [(frame.lineno, frame.line) for frame in users_frames(error)]
    wants_pandas = isinstance(error, AttributeError) and isinstance(error.obj, np.ndarray)
    return Fault(
        "shape" if wants_pandas else "exception",
        case,
        error=f"{type(error).__name__}: {error}",
        line=lines[-1] if lines else None,
    )


class Checker:
    """Where the definition leaves the answer open, any answer passes."""

    def __init__(self, knn: OwnKnn, right: Definition) -> None:
        self.knn, self.right, self.cases = knn, right, small_cases(right.metric)
        self.answers = [right.answers(case) for case in self.cases]
        self.changes_input = False

    def _run(self, case: Case) -> np.ndarray | Fault:
        copy = Case(case.X_train.copy(), case.y_train.copy(), case.X_test.copy(), case.k)
        try:
            with quietly():
                found = self.knn.predict(copy, self.right.options)
        except (Exception, SystemExit) as error:
            return fault_of(error, case)
        self.changes_input |= not all(map(np.array_equal, copy[:3], case[:3]))
        return found

    def _fault(self, case: Case, answers: Ints, variant: Variant) -> Fault | None:
        found = self._run(shown := variant.of(case))
        if isinstance(found, Fault):
            return found
        for query, answer in enumerate(answers):
            if answer != NO_ANSWER and found[query] != variant.classes[answer]:
                return Fault("wrong", shown, query, variant.classes[answer], found[query])
        return None

    def first_fault(self, variant: Variant) -> Fault | None:
        faults = map(self._fault, self.cases, self.answers, [variant] * len(self.cases))
        return next(filter(None, faults), None)

    def _fault_at_distance_zero(self) -> Fault | None:
        case = self.cases[0]._replace(X_test=self.cases[0].X_train, k=1)
        return self._fault(case, self.right.answers(case), Variant())

    def _smallest(self, fault: Fault) -> Fault:
        """Drop training rows, as long as the answer stays wrong."""
        case = fault.case
        if case is None or len(case.y_train) <= case.k + 1 or self.right.metric == "mahalanobis":
            return fault  # a covariance needs all its rows
        for row in range(len(case.y_train)):
            X_train, y_train = (np.delete(array, row, axis=0) for array in case[:2])
            smaller = Case(X_train, y_train, case.X_test, case.k)
            found = self._fault(smaller, self.right.answers(smaller), Variant())
            if found and found.cause == "wrong":
                return self._smallest(found)
        return fault

    def _known_mistake(self, first: Fault) -> str | None:
        """Return the mistake that gives the kNN's answers, if one does."""
        runs = [(case, self._run(case)) for case in self.cases]
        answered = [(case, found) for case, found in runs if not isinstance(found, Fault)]
        if not answered:
            return None
        found = np.concatenate([found for _, found in answered])
        shares = []
        for name, method in known_mistakes(self.right):
            if name == "one too few" and first.case and first.case.k > 1:
                continue  # it shows at k = 1, and elsewhere only in ties
            theirs = np.concatenate([method(self.right, case) for case, _ in answered])
            is_settled = theirs != NO_ANSWER
            shares.append((np.sum((theirs == found) & is_settled) / max(1, is_settled.sum()), name))
        share, name = max(shares, key=lambda pair: pair[0])
        if share >= SAME_MISTAKE:
            return name
        return None if set(found) <= set(range(MOST_CLASSES)) else "no label"

    def _has_ties(self, case: Case) -> Bools:
        """Say for each query whether two rows are equally far from it."""
        distances = np.sort(self.right.distances(case.X_test, case.X_train))
        return (np.diff(distances) <= MARGIN * distances[:, 1:]).sum(axis=1) > 0

    def _limit(self) -> str | None:
        """Return the mistake that the cases which pass point to, if they do."""
        passes, passes_without_ties = [], []
        for case, answers in zip(self.cases, self.answers, strict=True):
            passes.append(not self._fault(case, answers, Variant()))
            untied = ~self._has_ties(case)
            rest = case._replace(X_test=case.X_test[untied])
            if untied.any():
                passes_without_ties.append(not self._fault(rest, answers[untied], Variant()))
        passed = np.array(passes)
        if passes_without_ties and all(passes_without_ties):
            return "tied distances"
        if passed[[case.y_train.max() == 1 for case in self.cases]].all():
            return "few classes"
        if np.mean(~passed) >= BAD_VOTE and passed[[case.k == 1 for case in self.cases]].all():
            return "no majority"
        return None

    def _with_cause(self, fault: Fault) -> Fault:
        if fault.cause not in ("wrong", "exception"):
            return fault
        if self.first_fault(_times(1e-3)) is None:
            return fault._replace(cause="infinity")
        otherwise = "covariance" if self.right.metric == "mahalanobis" else "unknown"
        if fault.cause == "wrong":
            cause = self._known_mistake(fault) or self._limit() or otherwise
            return self._smallest(fault)._replace(cause=cause)
        if otherwise == "covariance" and (fault.error or "").startswith("LinAlgError"):
            return fault._replace(cause="covariance")
        if self._known_mistake(fault) == "one too few":  # of k − 1 neighbours, none may vote
            return fault._replace(cause="one too few")
        if (limit := self._limit()) and limit != "no majority":
            return fault._replace(cause=limit)
        return fault if self.knn.has_usual_names else fault._replace(cause="shape")

    def check(self) -> tuple[list[Fault], list[Fault]]:
        """Return the mistakes, and the troubles that only some type of input brings."""
        mistakes, troubles = [], []
        if fault := self.first_fault(Variant()):
            mistakes.append(self._with_cause(fault))
        elif fault := next(filter(None, map(self.first_fault, map(_times, LARGE))), None):
            mistakes.append(fault._replace(cause="infinity"))
        elif fault := self.first_fault(_times(FRACTION)):
            mistakes.append(fault._replace(cause="fractions"))
        elif fault := self._fault_at_distance_zero():
            troubles.append(fault._replace(cause="distance zero"))
        changes = [Fault("changes input")] if self.changes_input else []
        for name, variant in TYPES.items() if not mistakes else []:
            if fault := self.first_fault(variant):
                troubles.append(fault._replace(cause=name))
        return mistakes + changes, troubles


UNCHECKED = "这是自定义的方法，没有与 kNN 的定义核对。"
VOTE_WORDS = {"uniform": "", "distance": "，距离加权", "inverse-square": "，距离平方加权"}
WRAPPER = f"""\
def {SIGNATURE}:
    # X_train、y_train 和 X_test 都是 NumPy 数组。在这里转换它们，再照你的写法调用
    rows = [[*row, label] for row, label in zip(X_train, y_train)]  # 例如把类别放在每行末尾
    return [你的函数(rows, query, k) for query in X_test]  # 每个测试样本一个类别"""
CAUSES = {
    "unfinished": "函数还没有写完。",
    "shape": "参数的形式与 knnlab 认得的几种都不同，算法本身未必有错。请另写一个函数把它包起来：",
    "result": "返回值不对。每个测试样本应当恰有一个类别。别忘了 return，也别把它写在循环里。",
    "exception": "函数抛出了异常。样本数、特征数和类别数都不能写死。",
    "exception with metric": '函数抛出了异常。它收到了 metric="{metric}"，应当认得这个名字。',
    "real rows": "小例子都对，在这份数据上却与定义不符。",
    "cancels": "各特征的差正负抵消了。应当先对每个差平方或取绝对值，再求和。",
    "lost feature": "有特征没有算进距离。检查下标的范围：X_train 里只有特征，没有类别这一列。",
    "farthest": "取到的是最远的样本。距离应当从小到大排；相似度则相反，越大越近。",
    "scaled": "函数自己缩放了特征。请把缩放移到函数外面，交给 scales 参数。",
    "one too many": "多取了一个近邻。切片 [:k] 正好是 k 个。",
    "one too few": "少取了一个近邻。切片 [:k] 和 range(k) 正好是 k 个。",
    "skips nearest": "跳过了最近的样本。测试样本不在训练集里，下标应当从 0 开始。",
    "nearest only": "只有最近的一个样本起了作用。应当让 k 个近邻都投票。",
    "all vote": "全部训练样本都参加了表决。排序以后，应当只取前 k 个。",
    "fixed k": "近邻的个数写死了，参数 k 没有用上。",
    "no majority": "表决没有选出票数最多的类。应当按票数比较，而不是按类别的值或出现的先后。",
    "uniform": "表决是一人一票，而这里检查的是按距离加权的表决。",
    "distance": '表决的权重是 1 / 距离。如果本意如此，请写上 weights="distance"。',
    "inverse-square": '表决的权重是 1 / 距离²。忘了开方吗？不然请写上 weights="inverse-square"。',
    "heavy when far": "越远的近邻票越重。权重应当是距离的倒数。",
    "tied distances": (
        "几个样本一样远时出错。不要用距离去查样本（如 list.index，或把距离当作字典的键），"
        "请用 argsort 得到下标。"
    ),
    "no label": "返回的不是类别，可能是近邻的下标、距离、票数，或类别的平均值。",
    "few classes": "类别少时结果是对的，类别一多就出错。类别的个数不能写死。",
    "covariance": "协方差矩阵可能算错了。它应当由全部训练样本算出，不能只用正在比较的两个样本。",
    "infinity": "距离一大就出错。作为初值的“无穷大”太小了，请用 np.inf。",
    "fractions": "特征是小数时出错。不要对特征或距离取整、舍入。",
    "distance zero": "测试样本与某个训练样本相同时出错。距离为 0 的样本也是近邻，不能跳过。",
    "changes input": "函数改动了传入的数组，再次调用时结果会变。需要修改时，先 copy()。",
    "unknown": "结果与定义不符，但不像常见的错误。请用下面的例子逐步核对距离、排序和表决。",
    "integers": "特征是整数时出错。先这样转换就好：{mend}",
    "uint8": "若特征是 uint8（图像常见），相减和平方会溢出。先这样转换就好：{mend}",
    "text labels": "类别是字符串时出错。计票可以用 collections.Counter，结果可以放在列表里。",
    "other labels": "类别不是 0、1、2……时出错，例如 -1 和 1。不要把类别当作下标。",
    **{
        metric: f'函数用的好像是 {metric} 距离。如果本意如此，请把距离写成 "{metric}"。'
        for metric in METRICS
    },
    "ignores metric": '函数收到了 metric="{metric}"，算的却是别的距离。它应当认得这个名字。',
}


def _listed(values: object) -> str:
    return str(np.asarray(values).tolist()).replace(".0,", ",").replace(".0]", "]")


def _example(fault: Fault, right: Definition) -> list[str]:
    lines, case = WRAPPER.splitlines() if fault.cause == "shape" else [], fault.case
    is_small = fault.cause != "real rows" and not lines
    if case and is_small:
        queries = case.X_test if fault.error else case.X_test[[fault.query]]
        lines += [f"X_train = {_listed(case.X_train)}", f"y_train = {_listed(case.y_train)}"]
        lines.append(f"X_test = {_listed(queries)}，k = {case.k}")
    if fault.error:
        lines.append(f"得到 {fault.error}")
    elif case:
        query = case.X_test[[fault.query]].astype(float)
        distances = right.distances(query, case.X_train.astype(float))[0]
        nearest = distances.argsort()[: case.k]
        if is_small:
            lines.append(f"到各训练样本的距离是 {_listed(distances.round(2))}。")
        else:
            shown = _listed(distances[nearest].round(4))
            lines.append(f"k = {case.k} 时，一个测试样本到近邻的距离是 {shown}。")
        lines.append(f"近邻的类别是 {_listed(case.y_train[nearest])}。")
        lines.append(f"应当判为 {fault.expected}，函数给出的却是 {fault.found}。")
    if fault.line:
        lines.append("出错的是第 {} 行：{}".format(*fault.line))
    return lines


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Its text is the findings in Chinese."""

    right: Definition
    mistakes: list[Fault]
    warnings: list[Fault] = field(default_factory=list)  # troubles with one type of input alone
    cases: int = 0
    rows_names: Sequence[str] = ()  # the kNN's own parameters for the rows and the queries

    @property
    def passed(self) -> bool:
        return not self.mistakes

    def __bool__(self) -> bool:
        return self.passed

    def _cause(self, fault: Fault) -> str:
        mend = "; ".join(f"{name} = {name}.astype(float)" for name in self.rows_names)
        return CAUSES[fault.cause].format(mend=mend, metric=self.right.metric)

    def __repr__(self) -> str:
        meant = f"{self.right.metric} 距离{VOTE_WORDS[self.right.weights]}"
        lines = [f"通过：在 {self.cases} 个小例子上，结果都符合 kNN 的定义（{meant}）。"]
        if not self.passed:
            lines = [f"{FAILED}{meant}）。"]
        for fault in self.mistakes:
            lines.append(f"问题：{self._cause(fault)}")
            lines += [f"    {line}" for line in _example(fault, self.right)]
        lines += [f"{ADVICE}{self._cause(fault)}" for fault in self.warnings]
        return "\n".join(lines)


class FailedCheck(InputError):
    """A kNN does not answer as the definition does. The message holds the diagnosis."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def check_knn(
    knn: Callable[..., Any], metric: str = "euclidean", *, p: float = 2, weights: str = "uniform"
) -> Diagnosis:
    """Try your own kNN on small cases against the definition, and say what is wrong.

    Where a tie of distances or votes could change the winner, any answer passes.

    Parameters
    ----------
    knn : function or class
        `knn(X_train, y_train, X_test, k)` gets NumPy arrays, and returns a label for each row of
        X_test. It may also take one query at a time, first or after the training rows; or be a
        class with `predict`, which takes the rows in `fit`, in `train` or in its constructor. If
        it has a parameter `metric`, `p` or `weights`, it is given that value.
    metric : str, default="euclidean"
        The distance that it is meant to use.
    p : float, default=2
        The power of the metric "minkowski".
    weights : {"uniform", "distance", "inverse-square"}, default="uniform"
        The vote that it is meant to use.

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
    metric, weights = str(METRIC.checked("metric", metric)), str(VOTE.checked("weights", weights))
    right = Definition(metric, p, weights)
    try:
        own = find_shape(knn, right)
    except WrongShape:
        return Diagnosis(right, [Fault("shape")])
    checker = Checker(own, right)
    mistakes, warnings = checker.check()
    if mistakes and mistakes[0].cause in METRICS and own.takes("metric"):
        mistakes[0] = mistakes[0]._replace(cause="ignores metric")
    if mistakes and mistakes[0].cause == "exception" and own.takes("metric"):
        mistakes[0] = mistakes[0]._replace(cause="exception with metric")
    names = [own.parameter_for("X"), own.parameter_for("queries")]
    return Diagnosis(right, mistakes, warnings, len(checker.cases), names)
