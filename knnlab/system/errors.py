"""Errors that a user can mend. The command line prints them without a traceback."""

import difflib
import re
from collections.abc import Iterable

FLAGS = {"ks": "k", "metrics": "metric", "scales": "scale"}  # the options whose parameter differs


def as_parameters(message: str) -> str:
    """Reword advice on the command line's options for a notebook's parameters.

    >>> as_parameters("give --decimal , or --label 3, or --no-header, or --ignore")
    "give decimal = ',' or label = 3, or header = False, or the parameter ignore"
    """

    def reword(found: re.Match[str]) -> str:
        flag, value = found["flag"], found["value"]
        name = {v: k for k, v in FLAGS.items()}.get(flag, flag).replace("-", "_")
        if found["no"]:
            return f"{name} = False"
        if value is None or value in ("NAME", "COL"):
            return f"the parameter {name}"
        return f"{name} = {value if value.isdecimal() or value[0] == chr(34) else repr(value)}"

    words = "or|and|is|to|out|needs|must|gives|overrules|it"
    value = rf'"[^"]*"|(?!(?:{words})\b)\w[\w.-]*(?<!\.)|[.,](?= |$)'
    return re.sub(rf"--(?P<no>no-)?(?P<flag>[a-z][a-z-]*)(?: (?P<value>{value}))?", reword, message)


class _Mendable(Exception):
    def _render_traceback_(self) -> list[str]:
        """Have IPython show one line, and no traceback."""
        return [as_parameters("; ".join(str(self).splitlines()))]


class InputError(_Mendable, ValueError):
    """A file, option or parameter that cannot be used."""


class MissingData(_Mendable, RuntimeError):
    """A data set that is not on disk and could not be downloaded."""


class BuildError(RuntimeError):
    """A notebook or a renderer that failed."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a hint at the closest of the choices, or nothing."""
    close = difflib.get_close_matches(word, list(choices), 1, cutoff=0.5)
    return f" (did you mean {close[0]!r}?)" if close else ""
