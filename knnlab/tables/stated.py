"""What the user states about a file. It always wins over what the file looks like."""

from __future__ import annotations

from collections.abc import Sequence

from knnlab.options import Name, Names, Reading, split_list
from knnlab.system.errors import InputError, first_few
from knnlab.tables.values import clean, same_key


def find_column(wanted: Name, names: Sequence[str]) -> str:
    """Return the column that a name, or failing that a number, stands for."""
    text = " ".join(clean(str(wanted)).split())
    if isinstance(wanted, str):
        if text in names:
            return text
        alike = [name for name in names if same_key(name) == same_key(text)]
        if len(alike) == 1:
            return alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(
        f"there is no column {wanted!r}; the {len(names)} columns are {first_few(names)}"
    )


def find_columns(wanted: Names, names: Sequence[str]) -> list[str]:
    """Return the columns that one or several names, numbers or lists like "a,b" stand for."""
    if isinstance(wanted, str | int):
        wanted = [wanted]
    found = []
    for item in wanted or []:
        parts = [item] if isinstance(item, int) or item in names else split_list(item)
        found += [find_column(part, names) for part in parts]
    return found


def stated_roles(options: Reading, names: Sequence[str]) -> tuple[dict[str, str], str | None]:
    """Return the role of each column that the user named, and the column of groups, if any."""
    kept = find_columns(options.features, names) + find_columns(options.keep, names)
    ignored = find_columns(options.ignore, names)
    roles = dict.fromkeys(kept, "feature") | dict.fromkeys(ignored, "ignored")
    if options.group is None or options.group is False:
        return roles, None
    group = find_column(options.group, names)
    if roles.get(group) != "feature":  # it can be both
        roles[group] = "group"
    return roles, group
