"""Sparing our own processes an import that they have no use for."""

import sys


def skip_iri_grammar() -> None:
    """Call this before nbformat is imported, and only in a process of knnlab's own.

    nbformat imports jsonschema, which compiles a grammar of IRIs for over a second if the optional
    package rfc3987_syntax is there. No notebook is checked against that grammar.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
