"""Errors that a user can mend. The command line prints them without a traceback."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Advice(NamedTuple):
    """An option that an error's message points to, and the value to give it, if that is known."""

    option: str
    value: object = None


def as_parameter(advice: Advice) -> str:
    """Word advice for Python and notebooks. The command line words it as a flag."""
    if advice.value is None:
        return f"the parameter {advice.option}"
    return f"{advice.option} = {advice.value!r}"


class UserError(Exception):
    """Its arguments are the parts of its message: text, and `Advice`.

    >>> print(UserError("name the classes, as in ", Advice("label", 3)))
    name the classes, as in label = 3
    """

    def message(self, word: Callable[[Advice], str]) -> str:
        """Return the message, with its advice as `word` puts it."""
        return "".join(word(part) if isinstance(part, Advice) else str(part) for part in self.args)

    def __str__(self) -> str:
        return self.message(as_parameter)

    def _render_traceback_(self) -> list[str]:
        """Have IPython show one line, and no traceback."""
        return ["; ".join(str(self).splitlines())]


class InputError(UserError, ValueError):
    """A file, option or parameter that cannot be used."""


class MissingData(UserError, RuntimeError):
    """A named data set is not on disk, and could not be downloaded.

    The message says which files to fetch, and where to put them.

    See Also
    --------
    load_dataset : Raises this error.
    """


class BuildError(RuntimeError):
    """A notebook or a renderer that failed."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a hint at the closest of the choices, or nothing."""
    close = difflib.get_close_matches(word, list(choices), 1, cutoff=0.5)
    return f" (did you mean {close[0]!r}?)" if close else ""


def first_few(items: Iterable[object], most: int = 8) -> str:
    """Name the first few of some items on one line."""
    texts = list(map(repr, items))
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most} more"
    return ", ".join(texts)
