"""Errors that a user can mend. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable

FLAGS = {"ks": "k", "metrics": "metric", "scales": "scale"}  # the options whose parameter differs


class InputError(ValueError):
    """A file, option or parameter that cannot be used."""


class MissingData(RuntimeError):
    """A data set that is not on disk and could not be downloaded."""


class BuildError(RuntimeError):
    """A notebook or a renderer that failed."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a hint at the closest of the choices, or nothing."""
    close = difflib.get_close_matches(word, list(choices), 1, cutoff=0.5)
    return f" (did you mean {close[0]!r}?)" if close else ""
