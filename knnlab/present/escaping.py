"""Users' text inside Markdown."""

import re

from knnlab.present.fonts import printable


def text(value: object, most: int = 60) -> str:
    """Return a user's text as Markdown that means nothing but that text."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", lambda c: f"&#{ord(c[0])};", printable(value, most))
    # MathJax reads the finished page, but not across elements. The report drops the tags.
    return re.sub(r"&#(36|92);", r"<span>\g<0></span>", escaped)
