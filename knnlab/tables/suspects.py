"""What each column is for: a feature, the groups, or left out for a reason.

Identifiers, clocks and groups describe the row and not the thing. Where name and values agree, that
is certain. Any other such column is only a suspect, since its values could as well be the real
signal. `knnlab.evaluation.reading` settles those.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from knnlab.system.arrays import Floats, Ints
from knnlab.system.errors import Advice, InputError
from knnlab.tables.copies import exact_copies
from knnlab.tables.header import NAMELESS
from knnlab.tables.label import class_indicators, one_hot_blocks, recodes
from knnlab.tables.layout import Layout
from knnlab.tables.table import Column
from knnlab.tables.values import NUMERAL, spelling_key

_SUBJECTS = (
    "subject|subj|patient|participant|person|speaker|writer|user|customer|student|employee"
    "|animal|donor|volunteer|受试者|被试|患者|病人|用户|客户|学生|说话人"
)
_SUBJECT_IDS = rf"({_SUBJECTS})[\W_]?(id|编号|姓名)|id|编号|姓名|学号|病历号|住院号"
# Only such a name says outright that a column is an identifier.
IDENTIFIER = re.compile(
    rf"(?i:{_SUBJECT_IDS}|(.*[\W_])?(id|uuid)|id[\W_].*|(row|sample|case|record)id)"
    r"|.*[^A-Z]I[Dd]|.*(序号|编号|学号|考号|工号|行号|卡号|账号|单号|证号|样本号|序列号|姓名)"
)
SUBJECT = re.compile(
    rf"(?i){_SUBJECT_IDS}|({_SUBJECTS})[\W_]?(no|#|num(ber)?|code|name|号)?|name|名字"
)
PERHAPS_IDENTIFIER = re.compile(
    rf"(?i:index|idx|row|#|unnamed: \d+|{_SUBJECTS}|(.*[\W_])?(no|nr|num|number|code))"
    r"|.*[a-z](No|Num|Number|Code)|.*(号码|代码|编码|电话|索引)"
)
QUANTITY = re.compile(
    r"(?i).*((?<![a-z])(age|area|size|cost|temp)s?(?![a-z])|height|weight|length|width|price|income"
    r"|salary|revenue|amount|score|pressure|temperature|population).*"
    r"|.*(年龄|身高|体重|长度|宽度|面积|价格?|收入|工资|额|成绩|分数|总分|压力?|温度|人口|量)值?([\W_\d].*)?"
)


SELDOM_REPEATS = 0.8  # different values, as a share of the rows
FEW_VALUES, MANY_VALUES = 5, 10
FEW_VISITS = 20  # rows for each subject
LONGEST_CYCLE = 31  # up to this many numbers can be hours or days
FIVE_DIGITS = 10_000
FEWEST_MIXED = 4  # values that chance would spread over several classes
MOST_PARTS = 8  # words, numbers and separators at the start of a recording's name
_SENTENCE = re.compile(
    r"[\u4e00-\u9fff]{4}|[a-zà-ÿа-я] [a-zà-ÿа-я]|(\S+ ){4}"
)  # and no person's name


class Verdict(NamedTuple):
    role: str
    is_certain: bool = False


def counts_rows(values: Floats) -> bool:
    """Row numbers, even if sorted another way since, or with some rows deleted."""
    distinct = len(np.unique(values))
    return distinct > max(FEW_VALUES, 0.95 * len(values)) and bool(np.ptp(values) < 2 * distinct)


def tells_the_class(values: pd.Series, target: pd.Series) -> bool:
    """Say whether a column tells anything about the class."""
    if values.dtype != "category" and values.nunique() > 4:
        values = pd.qcut(values, 4, duplicates="drop")
    counts = pd.crosstab(values, target)
    counts = counts.loc[counts.any(axis=1), counts.any()]
    return bool(min(counts.shape) > 1 and stats.chi2_contingency(counts).pvalue < 0.05)


def _is_sorted(labels: Ints) -> bool:
    """Whether the rows of each class stand together, or nearly so."""
    changes = np.count_nonzero(np.diff(labels))
    return len(labels) >= MANY_VALUES and bool(changes <= max(labels.max(), len(labels) / 25))


def _follows_the_rows(values: Floats, labels: Ints) -> bool:
    """It rises or falls through the table, and inside each class too, as a clock does."""
    ranks = pd.DataFrame({"row": np.arange(len(values)), "value": values}).rank()
    within = ranks - ranks.groupby(labels).transform("mean")
    if not within.value.any():
        return False
    return abs(ranks.row.corr(ranks.value)) > 0.95 and abs(within.row.corr(within.value)) > 0.8


def _has_one_class_each(values: np.ndarray, labels: Ints) -> bool:
    """Many values repeat, and the rows of each share a class, as chance would not have it."""
    codes, distinct = pd.factorize(values)
    if not max(FEW_VALUES, 2 * (labels.max() + 1)) <= len(distinct) <= len(values) / 2:
        return False
    shares = np.bincount(labels) / len(labels)
    by_chance = np.sum(1 - (shares ** np.bincount(codes)[:, None]).sum(axis=1))
    mixed = np.sum(pd.Series(labels).groupby(codes).nunique() > 1)
    return bool(by_chance > FEWEST_MIXED and mixed <= by_chance / 10)


def _names_subjects(name: str, values: np.ndarray) -> bool:
    """A subject may have rows of several classes, as a speaker has rows of every vowel."""
    # Things have names too, so a plain "name" must repeat more.
    most = len(values) * (0.5 if name.lower() in ("name", "名字") else SELDOM_REPEATS)
    return FEW_VALUES <= len(pd.unique(values)) <= most and bool(SUBJECT.fullmatch(name))


def _looks_like_subjects(name: str, values: np.ndarray, labels: Ints) -> bool:
    """It is named so; or each value has rows of one class, and seems to name no category."""
    if _names_subjects(name, values):
        return True
    if not _has_one_class_each(values, labels):
        return False
    codes, distinct = pd.factorize(values, sort=True)
    stand_together = np.count_nonzero(np.diff(codes)) < 1.1 * len(distinct)
    if stand_together:
        return True
    if values.dtype == object:
        are_codes = len({NUMERAL.sub("#", value) for value in distinct}) == 1
        has_few_rows = len(values) <= MANY_VALUES * len(distinct)
        is_many = len(distinct) > LONGEST_CYCLE
        return len(distinct) >= MANY_VALUES and (are_codes or has_few_rows or is_many)
    others = 1 - np.bincount(labels).max() / len(labels)
    changes = np.count_nonzero(np.diff(labels[np.argsort(codes)]))  # few, if its size tells
    return bool(
        len(distinct) > LONGEST_CYCLE and changes > max(FEWEST_MIXED, others * len(distinct) / 2)
    )


def subjects_in(values: np.ndarray, labels: Ints) -> np.ndarray | None:
    """Return the subjects of names like voice_S01_3: the shortest start that has one class."""
    if values.dtype != object or len(pd.unique(values)) < SELDOM_REPEATS * len(values):
        return None
    parts = pd.Series(values).fillna("").str[:40].str.findall(r"\d+|[^\W\d_]+|[\W_]+")
    for count in range(1, MOST_PARTS):
        starts = parts.str[:count].str.join("").to_numpy(object)
        if _has_one_class_each(starts, labels):
            return starts
        if len(pd.unique(starts)) > len(values) / 2:
            break
    return None


def _as_identifier(name: str, values: np.ndarray, labels: Ints) -> Verdict:
    """Judge a column that is an identifier by its name."""
    distinct = len(pd.unique(values))
    if distinct == len(values):
        return Verdict("identifier", is_certain=True)
    is_subject = SUBJECT.fullmatch(name)
    most_rows = FEW_VISITS * distinct if is_subject else distinct / SELDOM_REPEATS
    if distinct >= max(MANY_VALUES, 2 * (labels.max() + 1)) and len(values) <= most_rows:
        return Verdict("group", is_certain=True)
    has_many = distinct >= (FEW_VALUES if is_subject else MANY_VALUES)
    return Verdict("group" if has_many or _looks_like_subjects(name, values, labels) else "feature")


def _as_words(column: Column, values: np.ndarray, labels: Ints, rows: int) -> Verdict:
    """Text that hardly ever repeats is of no use as a category, but numbers in it may be."""
    distinct = pd.unique(values)
    if _looks_like_subjects(spelling_key(column.name), values, labels):
        return Verdict("group")
    sentences = np.mean([bool(_SENTENCE.search(text[:200])) for text in distinct[:100]])
    role = "free text" if sentences > 0.5 else "identifier"
    if len(distinct) >= min(rows, max(MANY_VALUES, SELDOM_REPEATS * rows)):
        return Verdict(role, is_certain=not column.parts)
    return Verdict(role if len(distinct) >= max(5 * MANY_VALUES, rows / 2) else "feature")


def _as_whole_numbers(name: str, values: Floats, labels: Ints) -> Verdict:
    if _names_subjects(name, values):
        return Verdict("group")
    is_nameless = bool(NAMELESS.fullmatch(name))
    is_hinted = bool(PERHAPS_IDENTIFIER.fullmatch(name))
    if counts_rows(values):
        is_plain = np.ptp(values) == len(values) - 1 or bool((np.diff(values) > 0).all())
        is_named = is_nameless or is_hinted
        return Verdict("identifier", is_certain=bool(is_named and is_plain and values.min() <= 1))
    if is_hinted and np.mean(np.diff(values) == 1) > SELDOM_REPEATS:  # it starts again
        return Verdict("identifier")
    if len(np.unique(values)) < max(FEW_VALUES, SELDOM_REPEATS * len(values)) or values.min() < 0:
        return Verdict("group" if _looks_like_subjects(name, values, labels) else "feature")
    has_one_length = len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    middle = np.median(values)
    if middle >= FIVE_DIGITS and (is_nameless or has_one_length):
        may_measure = middle < 10 * FIVE_DIGITS and not _is_sorted(labels)
        if not (may_measure and tells_the_class(pd.Series(values), pd.Series(labels))):
            return Verdict("long number")
    return Verdict("identifier" if is_hinted else "feature")


def _judge(column: Column, name: str, labels: Ints, originals: Ints) -> Verdict:
    """Return what a column seems to be, going by the `originals`, the rows that are no copies."""
    if column.is_date:
        return Verdict("date")
    if column.distinct <= 2:
        return Verdict("feature")
    rows = originals[~pd.isna(column.values[originals])]
    values, labels = column.values[rows], labels[rows]
    is_named = bool(IDENTIFIER.fullmatch(name))
    if not column.is_numeric:
        if subjects_in(values, labels) is not None:
            return Verdict("group")
        if is_named:
            return _as_identifier(name, values, labels)
        return _as_words(column, values, labels, len(originals))
    is_sorted = _is_sorted(labels)
    counts_each_class = is_sorted and (np.diff(values)[np.diff(labels) == 0] == 1).all()
    counts_subjects = SUBJECT.fullmatch(name) and (np.diff(values) >= 0).all()
    if (is_named or counts_subjects) and column.is_whole:
        if counts_each_class:
            return Verdict("identifier", is_certain=True)
        return _as_identifier(name, values, labels)
    if QUANTITY.fullmatch(name) and not PERHAPS_IDENTIFIER.fullmatch(name):
        return Verdict("feature")
    verdict = _as_whole_numbers(name, values, labels) if column.is_whole else Verdict("feature")
    is_fine = column.distinct >= max(2 * (labels.max() + 1), len(values) / FEW_VISITS)
    may_be_a_clock = verdict.role == "feature" and is_sorted and is_fine
    if may_be_a_clock and (counts_each_class or _follows_the_rows(values, labels)):
        return Verdict("row order")
    return verdict


MOST_LONG_NUMBERS = 3  # columns; more of them are measurements, and no codes


def _is_constant(column: Column) -> bool:
    """A number that is either there or not is a tick in all but name."""
    if column.distinct != 1 or column.is_tick or column.has_strays:
        return False
    return len(column.present) == len(column.rows) or not column.typed


def judge_columns(
    layout: Layout, columns: Mapping[str, Column], label: list[str], labels: Ints
) -> dict[str, Verdict]:
    """Return what each column seems to be, except those of the `label`."""
    others = {name: column for name, column in columns.items() if name not in label}
    siblings = next((block for block in one_hot_blocks(columns) if label[0] in block), [])
    recodings = {*siblings, *class_indicators(others, labels)}
    # In a table that was pasted twice even an identifier repeats, so copies are not counted.
    source = exact_copies(pd.DataFrame({n: c.codes for n, c in columns.items()}), labels)
    originals = np.flatnonzero(source == np.arange(len(labels)))
    # A blank title is named as pandas names it, for it may be a saved index.
    has_blank_title = layout.header is not None and not layout.header[0].strip()
    titles = {layout.frame.columns[0]: "Unnamed: 0"} if has_blank_title else {}
    verdicts = {}
    for name, column in others.items():
        if not column.distinct or _is_constant(column):
            verdicts[name] = Verdict("constant" if column.distinct else "empty", is_certain=True)
        elif name in recodings or recodes(column, labels):
            verdicts[name] = Verdict("recodes label", is_certain=True)
        else:
            verdicts[name] = _judge(column, titles.get(name, spelling_key(name)), labels, originals)
    long = [name for name, verdict in verdicts.items() if verdict.role == "long number"]
    role = "identifier" if len(long) <= MOST_LONG_NUMBERS else "feature"
    return verdicts | dict.fromkeys(long, Verdict(role))


def assign_roles(
    verdicts: dict[str, Verdict], stated: dict[str, str]
) -> tuple[dict[str, str], list[str], list[str]]:
    """Return each column's role, the suspects, and the columns that may give the groups.

    A `stated` role is final. The others hold if the table does as well without its suspects.
    """
    roles, suspects, subjects = {}, [], []
    for name, (role, is_certain) in verdicts.items():
        roles[name] = stated.get(name, "identifier" if role == "group" else role)
        if name not in stated and role != "feature" and not is_certain:
            suspects.append(name)
        # A certain subject keeps its rows together even if it is ignored.
        if role == "group" and roles[name] != "feature" and (is_certain or name in suspects):
            subjects.append(name)
    return roles, suspects, subjects


def with_all_pixels(roles: dict[str, str], shape: tuple[int, int]) -> dict[str, str]:
    """Pixels stay features, even those that are blank in every image."""
    dropped = ["ignored"]
    for more in ([], ["identifier", "free text", "date", "group", "row order"], ["recodes label"]):
        dropped += more
        pixels = [name for name, role in roles.items() if role not in dropped]
        if len(pixels) == math.prod(shape):
            return roles | dict.fromkeys(pixels, "feature")
    raise InputError(
        Advice("image_shape", shape),
        f" needs {math.prod(shape)} columns of pixels, "
        f"but there are {len(pixels)}; name the others with ",
        Advice("ignore"),
    )
