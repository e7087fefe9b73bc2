"""The pictures of a user's chapter: linked, pasted, or drawn by its code."""

from __future__ import annotations

import base64
import hashlib
import io
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from PIL import Image, ImageOps, UnidentifiedImageError

from knnlab.report.maths import CODE
from knnlab.system.errors import InputError

TEXT_WIDTH, TEXT_HEIGHT = 6.2, 7.5  # inches that a picture may take
SCREEN_DPI = 110
_PICTURE = re.compile(
    rf"{CODE}"
    r"""|(?P<start>!\[[^\]\n]*\]\()<?(?P<link>(?:[^()\n"]|\([^()\n]*\))+?)>?(?P<end>(?:\s+"[^"]*")?\))"""
    r"""|(?P<tag><img\b[^>]*?\bsrc\s*=\s*)(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^\s>]+))""",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)


class Pictures:
    """The pictures of one report, by the names that its Markdown uses."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.widths: dict[str, float] = {}  # in inches

    def add(self, content: bytes) -> str:
        """Keep a picture in a form that all three formats take, and return its name."""
        stem = f"pictures/{hashlib.sha256(content).hexdigest()[:16]}"
        if re.search(rb"<svg[\s>]", content[:2000]):
            self.files[f"{stem}.svg"] = content
            return f"{stem}.svg"
        try:
            image = Image.open(io.BytesIO(content))
            kind = "jpeg" if image.format in ("JPEG", "MPO") else "png"
            dpi = max(SCREEN_DPI, image.info.get("dpi", [0])[0])
            upright = ImageOps.exif_transpose(image).convert("RGB" if kind == "jpeg" else "RGBA")
        except (UnidentifiedImageError, OSError, Image.DecompressionBombError):
            raise InputError("a picture cannot be read; save it as PNG or JPEG") from None
        upright.save(stream := io.BytesIO(), kind, quality=92)  # without a photo's place and time
        name, (width, height) = f"{stem}.{kind}", upright.size
        self.files[name] = stream.getvalue()
        self.widths[name] = min(width / dpi, TEXT_WIDTH, TEXT_HEIGHT * width / height)
        return name

    def gather(self, markdown: str, folder: Path, pasted: Mapping[str, Mapping[str, str]]) -> str:
        """Keep the pictures that some Markdown links to, and point the links at them."""

        def replace(found: re.Match[str]) -> str:
            link = found["link"] or found["double"] or found["single"] or found["bare"]
            if not link or (link.startswith("figures/") and link in self.files):
                return found[0]
            name = self.add(_content(link.strip(), folder, pasted))
            return (
                f'{found["tag"]}"{name}"' if found["tag"] else found["start"] + name + found["end"]
            )

        return _PICTURE.sub(replace, markdown)


def decoded(kind: str, data: str) -> bytes:
    """Return a picture as a notebook stores it: SVG as text, and the rest in Base64."""
    return data.encode() if "svg" in kind and "<svg" in data else base64.b64decode(data)


def _content(link: str, folder: Path, pasted: Mapping[str, Mapping[str, str]]) -> bytes:
    if link.startswith("data:"):
        return base64.b64decode(link.partition(",")[2])
    if link.startswith("attachment:"):
        name = link.removeprefix("attachment:")
        for kind, data in (pasted.get(name) or pasted.get(unquote(name), {})).items():
            return decoded(kind, data)
        raise InputError(f"the pasted picture {name} is gone; paste it again")
    if re.match(r"(https?:)?//", link):
        raise InputError(
            f"the picture {link} is on the web; save it beside this file, and link that"
        )
    for spelling in (link, unquote(link).replace("\\", "/")):
        if (folder / spelling).is_file():
            return (folder / spelling).read_bytes()
    raise InputError(f"there is no picture {folder / link}")
