"""`check_knn`: trying a student's kNN on small cases, and saying in Chinese what is wrong."""

from __future__ import annotations

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from traceback import FrameSummary
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knn_core import METRICS
from knnlab.checking import ADVICE, FAILED
from knnlab.checking.definition import (
    MARGIN,
    MOST_CLASSES,
    NO_ANSWER,
    Case,
    Definition,
    mistaken_answers,
    small_cases,
    untied_case,
)
from knnlab.checking.shapes import (
    OwnKnn,
    WrongResult,
    find_shape,
    quietly,
    users_frames,
    with_its_spelling,
)
from knnlab.options import METRIC, VOTE
from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError

SAME_MISTAKE = 0.98  # the share of answers that must be those of a faulty method
FRACTION = 1 / 8  # a factor that leaves hardly a whole number
FACTORS = {1e2: "infinity", 1e4: "infinity", 1e6: "infinity", FRACTION: "fractions"}  # and causes
SHIFT = -5  # it leaves about half of the small cases' values negative
WIDTHS = (2, 3, 4, 6)
# What an argument in the wrong place, or of the wrong type, raises.
MISFITS = ("TypeError", "IndexError", "ValueError", "KeyError")
ROOT_ERROR = re.compile("invalid value .*(sqrt|power)|math domain|expected a nonnegative")
PYTHON_2 = {
    "iteritems": "items",
    "iterkeys": "keys",
    "itervalues": "values",
    "has_key": "in",
    "xrange": "range",
    "unicode": "str",
    "reduce": "functools.reduce",
}


class Fault(NamedTuple):
    """What went wrong, on the smallest case that shows it."""

    cause: str
    case: Case | None = None
    query: int = 0  # the row of X_test
    expected: object = None
    found: object = None
    error: str | None = None  # an exception, or what was returned
    frame: FrameSummary | None = None  # the line of the user's file that raised it
    is_real: bool = False  # whether the case is the user's own rows, and too large to show
    missing: str | None = None  # the name or the attribute that was not found


class Variant(NamedTuple):
    """The same cases in another form, which changes no neighbour."""

    factor: float = 1
    dtype: type = float
    classes: tuple[object, ...] = tuple(range(MOST_CLASSES))
    shift: float = 0


PLAIN = Variant()
TYPES = {
    "integers": Variant(dtype=int),
    "uint8": Variant(25, np.uint8),
    "text labels": Variant(classes=("cat", "dog", "fox", "hen", "owl", "yak")),
    "other labels": Variant(classes=(-1, 1, 7, 8, 20, 99)),
}


def fault_of(error: BaseException, case: Case | None) -> Fault:
    """Describe what was raised while the kNN ran."""
    if isinstance(error, NotImplementedError):
        return Fault("unfinished")
    if isinstance(error, WrongResult):
        return Fault("result", case, error=error.args[0])
    frames, cause = users_frames(error), "exception"
    missing = error.name if isinstance(error, AttributeError | NameError) else None
    if missing in PYTHON_2:
        cause = "python 2"
    elif isinstance(error, AttributeError) and isinstance(error.obj, np.ndarray):
        wants_pandas = hasattr(pd.DataFrame, missing or "") or hasattr(pd.Series, missing or "")
        cause = "perhaps shape" if wants_pandas else cause
    text = f"{type(error).__name__}: {error}"
    return Fault(cause, case, error=text, frame=frames[-1] if frames else None, missing=missing)


def _conversion(knn: OwnKnn) -> str:
    """Return the code that turns a kNN's rows and queries into floats."""
    lines = []
    for argument in ("X", "queries"):
        call = knn.call_with(argument)
        name = call.parameters.get(argument, argument)
        method = "__init__" if call.name == "constructor" else call.name
        place = "" if method == "function" else f"在 {method} 里 "
        lines.append(f"{place}{name} = {name}.astype(float)")
    return "; ".join(lines)


class Checker:
    """Where the definition leaves the answer open, any answer passes."""

    def __init__(self, knn: OwnKnn, right: Definition) -> None:
        self.knn, self.right, self.cases = knn, right, small_cases(right.metric)
        self.answers = [right.answers(case) for case in self.cases]
        self.changes_input = False

    def _run(self, case: Case, right: Definition | None = None) -> np.ndarray | Fault:
        copy = deepcopy(case)
        try:
            with quietly():
                found = self.knn.predict(copy, (right or self.right).options)
        except (Exception, SystemExit) as error:
            return fault_of(error, case)
        self.changes_input |= not all(map(np.array_equal, copy[:3], case[:3]))
        return found

    def _fault(self, case: Case, answers: Ints, variant: Variant = PLAIN) -> Fault | None:
        factor, dtype, classes, shift = variant
        X_train, X_test = ((factor * X + shift).astype(dtype) for X in (case.X_train, case.X_test))
        shown = Case(X_train, np.array(classes)[case.y_train], X_test, case.k)
        found = self._run(shown)
        if isinstance(found, Fault):
            return found
        for query, answer in enumerate(answers):
            if answer != NO_ANSWER and found[query] != classes[answer]:
                return Fault("wrong", shown, query, classes[answer], found[query])
        return None

    def first_fault(self, variant: Variant) -> Fault | None:
        for case, answers in zip(self.cases, self.answers, strict=True):
            if fault := self._fault(case, answers, variant):
                return fault
        return None

    def _smallest(self, fault: Fault) -> Fault:
        """Drop training rows, as long as the answer stays wrong."""
        case = fault.case
        if case is None or len(case.y_train) <= case.k + 1 or self.right.metric == "mahalanobis":
            return fault  # a covariance needs all its rows
        for row in range(len(case.y_train)):
            X_train, y_train = (np.delete(array, row, axis=0) for array in case[:2])
            smaller = Case(X_train, y_train, case.X_test, case.k)
            found = self._fault(smaller, self.right.answers(smaller))
            if found and found.cause == "wrong":
                return self._smallest(found)
        return fault

    def _known_mistake(self, first: Fault) -> str | None:
        """Return the mistake that gives the kNN's answers, if one does."""
        same = settled = 0  # each mistake's answers that are the kNN's, and that no tie leaves open
        given: set = set()
        for case in self.cases:
            found = self._run(case)
            if not isinstance(found, Fault):
                names, mistaken = zip(*mistaken_answers(self.right, case), strict=True)
                is_settled = np.array(mistaken) != NO_ANSWER
                same += np.sum((mistaken == found) & is_settled, axis=1)
                settled += is_settled.sum(axis=1)
                given.update(found)
        if not given:
            return None
        shares = np.divide(same, np.maximum(settled, 1))
        if first.case and first.case.k > 1:  # that shows at k = 1, and elsewhere only in ties
            shares[names.index("one too few")] = 0
        if shares.max() >= SAME_MISTAKE:
            return names[shares.argmax()]
        return None if given <= set(PLAIN.classes) else "no label"

    def _limit(self) -> str | None:
        """Return the mistake that the cases which pass point to, if they do."""
        failed, passes_without_ties = [], []
        for case, answers in zip(self.cases, self.answers, strict=True):
            if self._fault(case, answers):
                failed.append(case)
            distances = np.sort(self.right.distances(case.X_test, case.X_train))
            untied = (np.diff(distances) > MARGIN * distances[:, 1:]).all(axis=1)
            if untied.any():
                rest = case._replace(X_test=case.X_test[untied])
                passes_without_ties.append(not self._fault(rest, answers[untied]))
        if passes_without_ties and all(passes_without_ties):
            return "tied distances"
        if all(case.y_train.max() > 1 for case in failed):
            return "few classes"
        if all(case.k > 1 for case in failed):
            return "beyond the nearest"
        return None

    def _rounds(self) -> bool:
        """It is right on large numbers, and cannot tell small ones apart."""
        case = untied_case(self.right.metric, width=2)
        found = self._run(case._replace(X_train=case.X_train / 1e3, X_test=case.X_test / 1e3))
        is_blind = not isinstance(found, Fault) and len(set(found)) == 1
        return is_blind and self.first_fault(Variant(1e4)) is None

    def _cause_of_answer(self, fault: Fault) -> str:
        cause = self._known_mistake(fault)
        if cause is None and self._rounds():
            return "fractions"
        cause = cause or self._limit()
        if cause in METRICS and self.knn.takes("metric"):
            return "ignores metric"
        return cause or ("covariance" if self.right.metric == "mahalanobis" else "unknown")

    def _raises(self, right: Definition, width: int) -> bool:
        return isinstance(self._run(untied_case(right.metric, width, queries=6), right), Fault)

    def _cause_of_exception(self, fault: Fault) -> str:
        """Name a cause only if some change of the cases takes the exception away."""
        if self.right.metric == "mahalanobis" and str(fault.error).startswith("LinAlgError"):
            return "covariance"
        if self._known_mistake(fault) == "one too few":  # of k − 1 neighbours, none may vote
            return "one too few"
        if limit := self._limit():
            return limit
        raises = [self._raises(self.right, width) for width in WIDTHS]
        if any(raises) and not all(raises):
            return "fixed width"
        if all(raises) and self.knn.takes("metric"):
            others = (with_its_spelling(self.knn.knn, Definition(name)) for name in METRICS)
            if not all(self._raises(other, WIDTHS[-1]) for other in others):
                return "exception with metric"
        is_confirmed = self.knn.has_labels_in_place and self.knn.names_k  # by the parameters' names
        return (
            "perhaps shape"
            if fault.error and fault.error.startswith(MISFITS) and not is_confirmed
            else "exception"
        )

    def _class_without_a_vote(self) -> Fault | None:
        for case in self.cases:
            found = self._run(case)
            if isinstance(found, Fault):
                return found
            for query in np.flatnonzero(~self.right.has_a_vote(case, found)):
                return Fault("no vote", case, int(query), None, found[query])
        return None

    def _negative_root(self) -> Fault | None:
        """By ‖a‖² − 2a·b + ‖b‖², a row's squared distance to itself can be rounded below 0."""
        X = untied_case(self.right.metric, width=6).X_test[:40]
        case = Case(X, np.arange(len(X)) % MOST_CLASSES, X, 1)
        if self._fault(case, self.right.answers(case)) is None:
            return None
        with np.errstate(invalid="raise"):
            found = self._run(case)
        if isinstance(found, Fault) and ROOT_ERROR.search(str(found.error)):
            return Fault("negative root", frame=found.frame)
        return None

    def _mistake(self) -> Fault | None:
        """Return the first fault with floats and the labels 0, 1, 2…, and name its cause."""
        fault = self.first_fault(PLAIN)
        if fault is None:
            for factor, cause in FACTORS.items():
                if fault := self.first_fault(Variant(factor)):
                    return fault._replace(cause=cause)
            is_by_angle = self.right.metric == "cosine"  # a shift would change the neighbours
            if not is_by_angle and (fault := self.first_fault(Variant(shift=SHIFT))):
                return fault._replace(cause="negative features")
            return self._class_without_a_vote() or self._negative_root()
        if fault.cause not in ("wrong", "exception"):
            return fault
        if self.first_fault(Variant(1e-3)) is None:
            return fault._replace(cause="infinity")
        if fault.cause == "exception":
            return fault._replace(cause=self._cause_of_exception(fault))
        cause = self._cause_of_answer(fault)
        return self._smallest(fault)._replace(cause=cause)

    def check(self) -> Diagnosis:
        """Find the mistake or, if there is none, the troubles that some type of input brings."""
        found = Diagnosis(self.right, [], [], len(self.cases), _conversion(self.knn))
        coinciding = self.cases[0]._replace(X_test=self.cases[0].X_train, k=1)
        if mistake := self._mistake():
            found.mistakes.append(mistake)
        elif fault := self._fault(coinciding, self.right.answers(coinciding)):
            found.warnings.append(fault._replace(cause="distance zero"))
        if self.changes_input:
            found.mistakes.append(Fault("changes input"))
        if not mistake:
            for name, variant in TYPES.items():
                if fault := self.first_fault(variant):
                    found.warnings.append(fault._replace(cause=name))
        return found


UNCHECKED = "这是自定义的方法，没有与 kNN 的定义核对。"
VOTE_WORDS = {"uniform": "", "distance": "，距离加权", "inverse-square": "，距离平方倒数加权"}
WRAPPER = """\
def knn(X_train, y_train, X_test, k):
    # X_train、y_train 和 X_test 都是 NumPy 数组。在这里转换它们，再照你的写法调用
    rows = [[*row, label] for row, label in zip(X_train, y_train)]  # 例如把类别放在每行末尾
    return [你的函数(rows, query, k) for query in X_test]  # 每个测试样本一个类别"""
CAUSES = {
    "unfinished": "函数还没有写完。",
    "shape": "参数的形式与 knnlab 认得的几种都不同，算法本身未必有错。请另写一个函数把它包起来：",
    "result": "返回值不对。每个测试样本应当恰有一个类别。别忘了 return，也别把它写在循环里。",
    "exception": "",
    "python 2": "{missing} 是 Python 2 的写法，在 Python 3 里要用 {new}。",
    "exception with metric": '换一种距离就不出错。函数收到了 metric="{metric}"，应当认得这个名字。',
    "fixed width": "特征的个数一变就出错。它不能写死，请用 X_train.shape[1]。",
    "perhaps shape": "如果是参数的顺序或类型与 knnlab 给的不同，请另写一个函数把它包起来：",
    "negative root": (
        "测试样本与某个训练样本相同时，舍入误差使距离的平方略小于 0，开方就得到 nan。"
        "请在开方之前先取 np.maximum(…, 0)。"
    ),
    "negative features": "特征有负数时出错。应当先相减，再取绝对值或平方。",
    "beyond the nearest": "k = 1 时都对，k 更大时出错。请核对怎样取前 k 个近邻，怎样计票。",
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
    "farthest votes": "起作用的是 k 个近邻中最远的一个。应当按类别计票，再取票数最多的类。",
    "no vote": "票数相同时，给出的类别不在近邻之中。应当从票数最多的几类里选一个。",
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
    "covariance": "请先核对协方差矩阵。它应当由全部训练样本算出，不能只用正在比较的两个样本。",
    "infinity": "距离一大就出错。作为初值的“无穷大”太小了，请用 np.inf。",
    "fractions": "有小数时出错。不要对特征或距离取整，也不要把距离存进整数的数组。",
    "distance zero": "测试样本与某个训练样本相同时出错。距离为 0 的近邻不能跳过，0 也不能做除数。",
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
    lines, case = WRAPPER.splitlines() if fault.cause.endswith("shape") else [], fault.case
    is_small = not fault.is_real and not lines
    if case and is_small:
        queries = case.X_test if fault.error else case.X_test[[fault.query]]
        lines += [f"X_train = {_listed(case.X_train)}", f"y_train = {_listed(case.y_train)}"]
        lines.append(f"X_test = {_listed(queries)}，k = {case.k}")
        if right.weights != "uniform":
            lines[-1] += f'，weights = "{right.weights}"'
    if fault.cause == "result":
        lines.append(f"得到 {fault.error}")
    elif case and not fault.error:
        query = case.X_test[[fault.query]].astype(float)
        distances = right.distances(query, case.X_train.astype(float))[0]
        nearest = distances.argsort()[: case.k]
        if is_small:
            lines.append(f"到各训练样本的距离是 {_listed(distances.round(2))}。")
        else:
            shown = _listed(distances[nearest].round(4))
            lines.append(f"k = {case.k} 时，一个测试样本到近邻的距离是 {shown}。")
        lines.append(f"近邻的类别是 {_listed(case.y_train[nearest])}。")
        expected = "" if fault.expected is None else f"应当判为 {fault.expected}，"
        lines.append(f"{expected}函数给出的却是 {fault.found}。")
    if fault.frame and not fault.error:
        lines.append(f"出错的是第 {fault.frame.lineno} 行：{fault.frame.line}")
    return lines


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Its text is the findings in Chinese."""

    right: Definition
    mistakes: list[Fault]
    warnings: list[Fault]  # troubles with one type of input alone
    cases: int = 0
    mend: str = ""  # the line of code that turns the kNN's rows and queries into floats

    @property
    def passed(self) -> bool:
        return not self.mistakes

    def __bool__(self) -> bool:
        return self.passed

    def _cause(self, fault: Fault) -> str:
        return CAUSES[fault.cause].format(
            mend=self.mend,
            metric=self.right.options["metric"],
            missing=fault.missing,
            new=PYTHON_2.get(fault.missing or ""),
        )

    def _problem(self, fault: Fault) -> list[str]:
        """Return the lines on one mistake. An exception and its line come before any cause."""
        lines = [self._cause(fault), *_example(fault, self.right)]
        if fault.error and fault.cause != "result":
            where = f"第 {fault.frame.lineno} 行 {fault.frame.line} " if fault.frame else "函数"
            lines.insert(0, f"{where}抛出了 {' '.join(fault.error.split())}")
        first, *others = filter(None, lines)
        return [f"问题：{first}", *(f"    {line}" for line in others)]

    def __repr__(self) -> str:
        power = f"，p = {self.right.p:g}" if self.right.metric == "minkowski" else ""
        meant = f"{self.right.metric} 距离{power}{VOTE_WORDS[self.right.weights]}"
        lines = [f"通过：在 {self.cases} 个小例子上，结果都符合 kNN 的定义（{meant}）。"]
        if not self.passed:
            lines = [f"{FAILED}{meant}）。"]
        for fault in self.mistakes:
            lines += self._problem(fault)
        if self.passed:  # or they would draw the eye from the mistake
            lines += [f"{ADVICE}{self._cause(fault)}" for fault in self.warnings]
        return "\n".join(lines)


class FailedCheck(InputError):
    """A kNN does not answer as the definition does. The message holds the diagnosis."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def diagnose(knn: Callable[..., Any], right: Definition) -> Diagnosis:
    own = find_shape(knn, right)
    if own is None:
        return Diagnosis(right, [Fault("shape")], [])
    return Checker(own, right).check()


def check_knn(
    knn: Callable[..., Any], metric: str = "euclidean", *, p: float = 2, weights: str = "uniform"
) -> Diagnosis:
    """Try your own kNN on small cases against the definition, and say what is wrong.

    Where a tie of distances or votes could change the winner, any neighbour's class passes.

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
    name, weights = str(METRIC.checked("metric", metric)), str(VOTE.checked("weights", weights))
    return diagnose(knn, with_its_spelling(knn, Definition(name, p, weights, metric)))
