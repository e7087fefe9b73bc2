"""The largest input that is accepted."""

from knnlab.system.errors import Advice, InputError

LIMITS = {
    "bytes": 500_000_000,  # of a file, and of what a .gz or .zip unpacks to
    "bytes of XML": 2_000_000_000,  # inside a workbook
    "rows": 200_000,
    "columns": 10_000,
    "cells": 60_000_000,
    "classes": 1000,
    "pixels in a file": 25_000_000,
    "pixels an image": 65_536,  # as features, after any shrinking
}


def check_limit(what: str, count: float, *advice: str | Advice) -> None:
    """Refuse more of something than its limit."""
    if count > LIMITS[what]:
        raise InputError(f"it has more than the limit of {LIMITS[what]:,} {what}", *advice)


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too long, too wide or too large."""
    check_limit("rows", rows)
    check_limit("columns", columns)
    check_limit("cells", rows * columns)
