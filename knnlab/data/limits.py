"""The largest table that is accepted."""

from knnlab.system.errors import InputError

LIMITS = {
    "bytes": 500_000_000,
    "rows": 200_000,
    "columns": 10_000,
    "cells": 60_000_000,
    "classes": 1000,
}


def check_limit(what: str, count: int) -> None:
    """Refuse more of something than its limit."""
    if count > LIMITS[what]:
        raise InputError(f"the table has more than the limit of {LIMITS[what]:,} {what}")
