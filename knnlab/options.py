"""Every option for a user's table, declared once.

The command line, the table notebook's parameters, the checks of `report.toml`, `read_table`,
`select` and the recommended command all come from these fields. Nothing heavy is imported here,
so that `knnlab --help` is instant.
"""

from __future__ import annotations

import inspect
import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from knnlab.system.errors import Advice, InputError

if TYPE_CHECKING:
    from knnlab.evaluation.folds import Splitter

Name: TypeAlias = str | int  # a column's name, or its number counted from 1
Names: TypeAlias = Name | Iterable[Name] | None

LARGEST_WHOLE = 2**32 - 1  # the largest seed
LONGEST_RANGE = 10**6


class WrongValue(ValueError):
    """Its message says what the value must be."""


def split_list(text: str) -> list[str]:
    """Split at commas of either width."""
    return [part.strip() for part in re.split("[,，]", text)]


def _as_list(value: object) -> list:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


class ValueType:
    """Any value, which whoever uses it checks. Subclasses check it here."""

    def check(self, value: object) -> object:
        """Return the value in its usual form, or raise `WrongValue`."""
        return value

    def parse(self, text: str) -> object:
        """Return the value that was typed on the command line, which is then checked."""
        return text

    def checked(self, name: str, value: object) -> object:
        """As `check`, with an error that names the option."""
        try:
            return self.check(value)
        except WrongValue as wanted:
            raise InputError(Advice(name), f" must be {wanted}, got {value!r}") from None


@dataclass(frozen=True)
class Whole(ValueType):
    least: int

    def check(self, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < self.least:
            raise WrongValue(f"a whole number >= {self.least}")
        if int(value) > LARGEST_WHOLE:
            raise WrongValue(f"at most {LARGEST_WHOLE}")
        return int(value)

    def parse(self, text: str) -> object:
        return int(text) if text.removeprefix("-").isdecimal() else text


class Switch(ValueType):
    def check(self, value: object) -> bool:
        if value not in (True, False):
            raise WrongValue("True or False")
        return bool(value)


class Positive(ValueType):
    def check(self, value: object) -> object:
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise WrongValue("a number > 0")
        return value


class Power(ValueType):
    def check(self, value: object) -> object:
        if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 1:
            raise WrongValue("a number >= 1")
        return value

    def parse(self, text: str) -> object:
        return float(text) if re.fullmatch(r"\d+(\.\d+)?|inf", text) else text


@dataclass(frozen=True)
class OneOf(ValueType):
    """A name. The names are asked for only when needed, as their module may be slow to import."""

    names: Callable[[], Iterable[str]]
    aliases: Callable[[], Mapping[str, str]] = dict

    def check(self, value: object) -> str:
        name = self.aliases().get(value, value) if isinstance(value, str) else None
        if name is None or name not in self.names():
            raise WrongValue(f"one of {', '.join(map(repr, self.names()))}")
        return name

    def parse(self, text: str) -> str:
        return text.lower()


@dataclass(frozen=True)
class Several(ValueType):
    """A list without repeats. One value stands for a list of one."""

    item: ValueType

    def check(self, value: object) -> list:
        try:
            checked = list(dict.fromkeys(map(self.item.check, _as_list(value))))
        except WrongValue as wanted:
            raise WrongValue(f"a list of values that are each {wanted}") from None
        if not checked:
            raise WrongValue("a list that is not empty")
        return checked

    def parse(self, text: str) -> list:
        return split_list(text.lower())


class Counts(Several):
    """Whole numbers, which can be typed as ranges."""

    def parse(self, text: str) -> list[int]:
        counts: list[int] = []
        for word in split_list(text):
            found = re.fullmatch(r"(\d+)(?:-(\d+))?", word)
            first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
            if not 1 <= first <= last < LONGEST_RANGE:
                raise ArgumentTypeError(f"it must be written like 3, 1,3,5 or 1-15, got {text!r}")
            counts += range(first, last + 1)
        return counts


class NameList(ValueType):
    """Names, which may repeat or be empty. They are given as a list, or with commas between."""

    def check(self, value: object) -> list[str]:
        if not isinstance(value, Iterable):
            raise WrongValue("a list of names")
        return split_list(value) if isinstance(value, str) else list(map(str, value))


class Validation(ValueType):
    """A number of folds, "loo", a share to hold out, a splitter, or a list of splits."""

    def check(self, value: object) -> object:
        if type(value).__name__ == "LeaveOneOut":
            return "loo"
        if isinstance(value, str):
            if value == "loo":
                return value
        elif isinstance(value, Integral):
            return int(value)  # the rows decide how many folds can be
        elif hasattr(value, "split") or (isinstance(value, float) and 0 < value < 1):
            return value
        elif isinstance(value, Iterable):
            splits = list(value)
            if all(isinstance(split, Sized) and len(split) == 2 for split in splits):
                return splits
        raise WrongValue("a number of folds, 'loo', a share between 0 and 1, or a splitter")

    def parse(self, text: str) -> object:
        if text.isdecimal():
            return int(text)
        return float(text) if re.fullmatch(r"0?\.\d+", text) else text.lower()


class ImageShape(ValueType):
    """A height and a width, as "16x16" or as a pair."""

    def check(self, value: object) -> tuple[int, int]:
        if isinstance(value, str):
            sides = re.split(r"\s*[xX×*,]\s*", value)
        else:
            sides = list(map(str, _as_list(value)))
        if len(sides) != 2 or not all(side.isdecimal() and int(side) for side in sides):
            raise WrongValue("HEIGHTxWIDTH, like 16x16")
        return int(sides[0]), int(sides[1])


class Reduction(ValueType):
    """A projection's name, and perhaps the dimensions to keep."""

    def check(self, value: object) -> object:
        from knnlab.neighbors.reducers import REDUCERS, split_reduce

        if not isinstance(value, str) or split_reduce(value)[0] not in REDUCERS:
            raise WrongValue(f"one of {', '.join(REDUCERS)}, or like pca:40")
        return value


ANY = ValueType()
METRIC = OneOf(
    lambda: [*resolve_name("knn_core:METRICS"), "minkowski"],
    aliases=lambda: resolve_name("knn_core:ALIASES") | {"p": "minkowski"},
)
VOTE = OneOf(lambda: resolve_name("knnlab.neighbors.votes:VOTES"))
TIE_BREAK = OneOf(lambda: resolve_name("knn_core:TIE_BREAKS"))


class Option(NamedTuple):
    """One option. Its name and its default are those of the field that it declares."""

    metavar: str  # stands for the value in --help
    help: str
    note: str  # the comment in the table notebook
    type: ValueType = ANY
    flag: str | None = None  # if that is not the name
    repeats: bool = False  # the flag may be given again, since a column's name may hold a comma
    if_false: str | None = None  # the help of --no-NAME, if False is a value


def declare(*parts: Any, default: object = None, **keywords: Any) -> Any:
    """Return a dataclass field that carries an `Option` of these arguments."""
    return field(default=default, metadata={"option": Option(*parts, **keywords)})


@dataclass(frozen=True)
class Options:
    """A group of options, which are checked when it is made. None leaves a choice to knnlab."""

    def __post_init__(self) -> None:
        for name, option in self.declared().items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, option.type.checked(name, value))

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return the group's options by name."""
        return {each.name: each.metadata["option"] for each in fields(cls)}

    @classmethod
    def among(cls, values: Mapping[str, object]) -> Self:
        """Make the group from those of the values that belong to it and are not None."""
        return cls(
            **{name: values[name] for name in cls.declared() if values.get(name) is not None}
        )

    @classmethod
    def documented(cls, docstring: str | None) -> str:
        """Return a docstring with an entry for each option in the place of "{options}"."""
        entries = (f"{name} : optional\n    {o.help}" for name, o in cls.declared().items())
        return inspect.cleandoc(docstring or "").replace("{options}", "\n".join(entries))


@dataclass(frozen=True)
class Reading(Options):
    """How a table is read. What is stated always wins over what the file looks like."""

    label: Name | None = declare(
        "COL",
        "The column of classes, or a block of one-hot columns as FIRST..LAST.",
        "类别所在的列：列名，或从 1 数起的列号",
    )
    features: Names = declare(
        "COL,...", "Use just these columns, whatever they look like.", "只用这些列", repeats=True
    )
    keep: Names = declare(
        "COL,...",
        "These columns are honest features, though they look like identifiers or clocks.",
        "这些列虽然像编号或时间，却是真正的特征",
        repeats=True,
    )
    ignore: Names = declare("COL,...", "Leave these columns out.", "不用这些列", repeats=True)
    categorical: Names = declare(
        "COL,...",
        "Read these columns as categories, not as numbers.",
        "把这些列当作类别型特征",
        repeats=True,
    )
    group: Name | Literal[False] | None = declare(
        "COL",
        "Keep rows with the same value of this column in one fold.",
        "这一列取值相同的行分在同一折；False 表示不分组",
        if_false="Look for no column of groups.",
    )
    sheet: str | None = declare(
        "NAME",
        "The sheet of a workbook, the array of a .mat or .npz, or the file of a zip.",
        "工作表、数组或压缩包中文件的名字",
    )
    header: bool | None = declare(
        "",
        "The file has a header row.",
        "有没有表头：True 或 False",
        Switch(),
        if_false="The file has no header row.",
    )
    names: str | Sequence[str] | None = declare(
        "A,B,...",
        "Names for the columns of a file with no header.",
        "没有表头时各列的名字",
        NameList(),
    )
    decimal: str | None = declare(
        "MARK", "The decimal mark: . or ,", '小数点："." 或 ","', OneOf(lambda: (".", ","))
    )
    encoding: str | None = declare(
        "ENCODING", "The encoding of text, and of the names in a zip, such as big5.", '例如 "big5"'
    )
    na: str | None = declare(
        "MEANING",
        "What the texts NA, N/A and null are: a value, or missing.",
        'NA、null 是一个取值（"value"）还是缺失（"missing"）',
        OneOf(lambda: ("value", "missing")),
    )
    image_shape: tuple[int, int] | None = declare(
        "HxW",
        "The features are the pixels of images of this size. Image files are resized to it.",
        '特征是像素时，例如 "16x16"',
        ImageShape(),
    )
    transpose: bool | None = declare(
        "",
        "Swap the rows and the columns of each image, for pictures that lie on their sides.",
        "图像躺倒时取 True，交换它的行和列",
        Switch(),
    )
    class_names: str | Sequence[str] | None = declare(
        "A,B,...",
        "New names for the classes, in the order in which they are listed.",
        '按列出的顺序给各类改名，例如 ["猫", "狗"]',
        NameList(),
    )


@dataclass(frozen=True)
class SecondFile(Options):
    """A file of test rows or of new rows, which is otherwise read as the first file was."""

    test: str | None = declare("FILE", "Score the chosen model on this file.", "测试文件")
    new_sheet: str | None = declare("NAME", "The sheet of the second file.", "测试文件的工作表")
    new_encoding: str | None = declare(
        "ENCODING", "The second file's encoding, if it differs.", "测试文件的编码"
    )
    allow_far: bool | None = declare(
        "",
        "The second file's values are far from the first's on purpose, as with added noise.",
        "测试文件的取值有意与训练文件相差很远时取 True",
        Switch(),
    )

    def reading(self, first: Reading) -> dict[str, Any]:
        """Return the arguments of `read_new`."""
        return {
            "sheet": self.new_sheet,
            "header": first.header,
            "decimal": first.decimal,
            "encoding": self.new_encoding or first.encoding,
            "allow_far": bool(self.allow_far),
        }


@dataclass(frozen=True)
class Protocol(Options):
    """What an assignment prescribes for a table: the settings to try, and how to score them.

    With none of the first five parameters, the distance is learned. With any of them, just the
    named values are tried, with the classic choices for the rest.

    Parameters
    ----------
    {options}

    Examples
    --------
    >>> protocol = Protocol(ks=[1, 3], metrics="l1", cv=10)
    >>> protocol.metrics, protocol.names_settings
    (['manhattan'], True)
    """

    ks: Iterable[int] | None = declare(
        "K,...",
        "The numbers of neighbours to try. The command line takes 3, 1,3,5 or 1-15.",
        "例如 [1, 3, 5]",
        Counts(Whole(1)),
        flag="k",
    )
    metrics: Iterable[str] | None = declare(
        "M,...",
        "The distances to try, such as euclidean (l2), manhattan (l1) or cosine.",
        '例如 ["euclidean", "manhattan"]',
        Several(METRIC),
        flag="metric",
    )
    scales: Iterable[str] | None = declare(
        "S,...",
        "The scalings to try: none, z-score, min-max or rank.",
        '"none"、"z-score"、"min-max"、"rank" 中的几个',
        Several(OneOf(lambda: resolve_name("knnlab.neighbors.preparer:SCALERS"))),
        flag="scale",
    )
    reduce: Iterable[str] | None = declare(
        "R,...",
        "The projections to try: none, pca, lda, weighted, blend, or one like pca:40.",
        '"pca"、"lda" 或 "pca:40"',
        Several(Reduction()),
    )
    weights: Iterable[str] | None = declare(
        "W,...",
        "The votes to try: uniform, distance or inverse-square.",
        '"uniform"、"distance" 或 "inverse-square"',
        Several(VOTE),
    )
    scoring: str | None = declare(
        "SCORE",
        "What to choose by: accuracy or balanced_accuracy.",
        '"accuracy" 或 "balanced_accuracy"',
        OneOf(lambda: ("accuracy", "balanced_accuracy")),
    )
    cv: Splitter | None = declare(
        "CV",
        "A number of folds, loo for leaving one out, or a share to hold out, such as 0.3.",
        '折数、"loo"，或留作测试的比例，例如 0.3',
        Validation(),
    )
    seed: int = declare(
        "N", "The seed for assigning rows to folds; 0 by default.", "随机种子", Whole(0), default=0
    )
    copies: bool | None = declare(
        "",
        "Keep copies of a row in one fold, as is the default.",
        "False 表示不查找行的副本",
        Switch(),
        if_false="Look for no copies of rows.",
    )
    p: float | None = declare(
        "P",
        "The power of the metric minkowski, which is then the default metric.",
        '"minkowski" 距离的指数，例如 3',
        Power(),
    )

    def __post_init__(self) -> None:
        typed = [] if self.metrics is None else _as_list(self.metrics)
        if self.metrics is not None or self.p is not None:
            object.__setattr__(self, "metrics", ["minkowski"] if self.metrics is None else typed)
        super().__post_init__()
        if self.p is not None and "minkowski" not in (self.metrics or []):
            raise InputError(Advice("p"), " needs ", Advice("metrics", ["minkowski"]))
        object.__setattr__(self, "_spellings", {METRIC.check(name): name for name in typed})

    def spelling(self, metric: str) -> str:
        """Return a metric's name as it was typed, such as "l2" for "euclidean"."""
        return vars(self)["_spellings"].get(metric, metric)

    @property
    def names_settings(self) -> bool:
        """Whether the user named what to try. If not, knnlab learns the distance."""
        named = (self.ks, self.metrics, self.scales, self.reduce, self.weights)
        return any(values is not None for values in named)


Protocol.__doc__ = Protocol.documented(Protocol.__doc__)
GROUPS = (Reading, SecondFile, Protocol)
OPTIONS = {name: option for group in GROUPS for name, option in group.declared().items()}


def flag_of(name: str) -> str:
    """Return an option's flag, without its hyphens."""
    flag = OPTIONS[name].flag if name in OPTIONS else None
    return flag or name.replace("_", "-")


def command_words(name: str, value: object) -> list[str]:
    """Return the words of a command line that give an option this value."""
    option, flag = OPTIONS[name], flag_of(name)
    if isinstance(value, bool):
        if value:
            return [f"--{flag}"]
        return [f"--no-{flag}"] if option.if_false else []
    if option.repeats:
        return [f"--{flag}={item}" for item in _as_list(value)]
    separator = "x" if isinstance(option.type, ImageShape) else ","
    text = separator.join(map(str, _as_list(option.type.checked(name, value))))
    return [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
