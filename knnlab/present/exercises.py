"""Checking a student's answer."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def verdict(found: ArrayLike | None, expected: ArrayLike) -> tuple[bool, str]:
    """Return whether an answer is right, and a sentence that says so."""
    ours, theirs = np.asarray(found), np.asarray(expected)
    if ours.dtype == object and all(value is None for value in ours.ravel()):
        return False, "还没有完成：函数返回的是 `None`。"
    if ours.shape != theirs.shape:
        return False, f"还不对：结果的形状是 {ours.shape}，应当是 {theirs.shape}。"
    numeric = ours.dtype.kind in "biuf" and theirs.dtype.kind in "biuf"
    same = np.isclose(ours, theirs, rtol=1e-4) if numeric else ours == theirs
    if same.all():
        return True, "正确。"
    return False, f"还不对：{theirs.size} 个值中有 {np.sum(~same)} 个与预期不同。"
