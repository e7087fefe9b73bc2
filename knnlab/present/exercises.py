"""Checking a student's answer."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike


def verdict(found: ArrayLike | None, expected: ArrayLike) -> tuple[bool, str]:
    """Return whether an answer is right, and a sentence that says so."""
    try:
        given, right = np.asarray(found), np.asarray(expected)
    except ValueError:
        return False, "还不对：结果的各部分长短不一。"
    if given.dtype == object and all(value is None for value in given.ravel()):
        return False, "还没有完成：函数返回的是 `None`。"
    if given.shape != right.shape:
        return False, f"还不对：结果的形状是 {given.shape}，应当是 {right.shape}。"
    numeric = given.dtype.kind in "biuf" and right.dtype.kind in "biuf"
    same = np.isclose(given, right, rtol=1e-4) if numeric else given == right
    if same.all():
        return True, "正确。"
    return False, f"还不对：{right.size} 个值中有 {np.sum(~same)} 个与预期不同。"


def verdict_on_cases(
    function: Callable[..., ArrayLike | None], cases: Sequence[tuple], expected: Sequence[ArrayLike]
) -> tuple[bool, str]:
    """As `verdict`, for a function on each case. It gets copies, which it may change."""
    for number, (case, answer) in enumerate(zip(cases, expected, strict=True)):
        found = function(*copy.deepcopy(case))
        right, sentence = verdict(found, answer)
        if not right:
            where = f"出错的是 `cases[{number}]`，预期的结果是 `expected[{number}]`。"
            return False, sentence if found is None else sentence + where
    return True, f"正确：{len(cases)} 个例子的结果都与预期相同。"
