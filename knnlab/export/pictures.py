"""The pictures of a report: linked, pasted, drawn by its code, or on the web."""

from __future__ import annotations

import base64
import binascii
import hashlib
import io
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, unquote_to_bytes
from xml.etree import ElementTree

from bs4 import Tag
from PIL import Image, ImageOps

from knnlab.export.markup import element
from knnlab.system.errors import InputError
from knnlab.system.network import is_offline, within

FOLDER = ".knnlab-pictures"
DEADLINE = 15  # seconds for a whole picture
MOST_WAITS = 2  # in a row, after which a host is given up
LARGEST = 30_000_000  # bytes


def _fetch(url: str) -> bytes:
    import requests

    content, headers = bytearray(), {"User-Agent": f"knnlab/{version('knnlab')}"}
    with requests.get(url, headers=headers, timeout=2 * DEADLINE, stream=True) as response:
        if not response.ok:
            raise InputError(f"its host answers {response.status_code} {response.reason}")
        for chunk in response.iter_content(2**16):
            content += chunk
            if len(content) > LARGEST:
                raise InputError(f"it has more than the limit of {LARGEST:,} bytes")
    return bytes(content)


class Downloads:
    def __init__(self, project: Path) -> None:
        self.folder = project / FOLDER
        self.waits: Counter[str] = Counter()  # by host

    def get(self, link: str, keep: Callable[[bytes], str]) -> str:
        """Give a link's content to `keep`, which refuses what is no picture."""
        path = self.folder / hashlib.sha256(link.encode()).hexdigest()[:32]
        if path.is_file():
            return keep(path.read_bytes())
        content = self._download(f"https:{link}" if link.startswith("//") else link)
        name = keep(content)
        with suppress(OSError):  # the project may be read-only
            self.folder.mkdir(exist_ok=True)
            (draft := path.with_suffix(f".{os.getpid()}")).write_bytes(content)
            draft.replace(path)
        return name

    def _download(self, url: str) -> bytes:
        if is_offline():
            raise InputError("it is on the web, and KNN_OFFLINE is set")
        host = url.split("/")[2]
        if self.waits[host] >= MOST_WAITS:
            raise InputError(f"{host} does not answer")
        try:
            content = within(DEADLINE, partial(_fetch, url))
        except TimeoutError:
            self.waits[host] += 1
            raise InputError(f"{host} takes more than {DEADLINE} s") from None
        except OSError:
            raise InputError(f"{host} does not answer") from None
        self.waits[host] = 0
        return content


TEXT_WIDTH, TEXT_HEIGHT = 6.2, 7.5  # inches that a picture may take
SCREEN_DPI = 110
UNSIZED = (300, 150)  # pixels that a browser gives an SVG which states no size
PER_INCH = {"": 96, "px": 96, "pt": 72, "cm": 2.54, "mm": 25.4, "in": 1, "%": 100 / TEXT_WIDTH}
MOST_FOLDERS = 2000  # that are searched for a picture's name
FORMATS = ["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF"]
_SVG = re.compile(rb"(?s)(\xef\xbb\xbf)?\s*(<\?.*?\?>\s*|<!DOCTYPE svg.*?>\s*|<!--.*?-->\s*)*+<svg")


def decoded(data: str) -> bytes:
    """Return a picture as a notebook stores it: SVG as text, and the rest in Base64."""
    try:
        return data.encode() if "<svg" in data else base64.b64decode(data + "==")
    except (binascii.Error, ValueError):
        return b""  # which `Pictures.add` refuses


def _inches(length: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*)\s*(\D*)", length)
    return float(found[1]) / PER_INCH[found[2]] if found and found[2] in PER_INCH else 0


def _svg_size(content: bytes) -> tuple[float, float, float]:
    """Return a drawing's units across and down, and those in an inch."""
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"its SVG is damaged ({error})") from None
    width, height = (_inches(root.get(side, "")) * PER_INCH["px"] for side in ("width", "height"))
    box = re.search(r"(\d+\.?\d*)[ ,]+(\d+\.?\d*)\s*$", root.get("viewBox", ""))
    across, down = map(float, box.groups()) if box else (width, height)
    if not (across and down):
        across, down = UNSIZED
    return across, down, PER_INCH["px"] * across / (width or across)


class Pictures:
    """Keeps each picture in a form that all three formats take."""

    def __init__(self, project: Path, is_confined: bool = False) -> None:
        self.project, self.is_confined = Path(os.path.abspath(project)), is_confined
        self.downloads = Downloads(project)
        self.named: dict[str, bytes] = {}  # outputs, by the link that stands for them
        self.files: dict[str, bytes] = {}
        self.sizes: dict[str, tuple[float, float, float]] = {}  # pixels across and down, and dpi

    def add(self, content: bytes) -> str:
        """Keep a picture, and return its name."""
        stem = f"pictures/{hashlib.sha256(content).hexdigest()[:16]}"
        if _SVG.match(content):
            name, content = f"{stem}.svg", content.replace(b"&nbsp;", b"&#160;")
            self.files[name], self.sizes[name] = content, _svg_size(content)
            return name
        try:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            kind = "jpeg" if image.format in ("JPEG", "MPO") else "png"
            dpi = max(SCREEN_DPI, float(image.info.get("dpi", [0])[0]))
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
                upright = upright.convert("I").point(lambda level: level / 257)
            upright = upright.convert("RGB" if kind == "jpeg" else "RGBA")
        except (OSError, Image.DecompressionBombError):
            raise InputError("it cannot be read; save it as PNG or JPEG") from None
        upright.save(stream := io.BytesIO(), kind, quality=92)  # without a photo's place and time
        name = f"{stem}.{kind}"
        self.files[name], self.sizes[name] = stream.getvalue(), (*upright.size, dpi)
        return name

    def element(self, name: str, style: Mapping[str, str]) -> Tag:
        """Return a picture's tag. It is as wide as its style says, if that fits the page."""
        stated = _inches(style.get("width", ""))
        across, down, dpi = self.sizes[name]
        height = style.get("height", "")
        inches = stated or (0 if "%" in height else _inches(height) * across / down)
        if zoom := re.fullmatch(r"(\d*\.?\d+)(%?)", style.get("zoom", "")):
            inches = (inches or across / PER_INCH["px"]) * float(zoom[1]) / (100 if zoom[2] else 1)
        inches = min(inches or across / dpi, TEXT_WIDTH, TEXT_HEIGHT * across / down)
        tag = element("img", src=name, width=f"{max(inches, 0.01):.2f}in")
        tag["data-ratio"] = f"{across:g} / {down:g}"
        return tag

    def find(
        self,
        link: str,
        folder: Path,
        pasted: Mapping[str, Mapping[str, str]],
        tell: Callable[[str], None],
    ) -> str:
        """Keep the picture that a link leads to, and return its name."""
        link = link.strip()
        if link in self.named:
            return self.add(self.named[link])
        if link.startswith("data:"):
            kind, _, data = link.partition(",")
            return self.add(decoded(data) if "base64" in kind else unquote_to_bytes(data))
        if link.startswith("attachment:"):
            name = link.removeprefix("attachment:")
            for data in (pasted.get(name) or pasted.get(unquote(name), {})).values():
                return self.add(decoded(data))
            raise InputError("paste it again")
        if re.match(r"(?i)(https?:)?//", link):
            return self.downloads.get(link, self.add)
        path = re.sub(r"^file://(/(?=\w:))?", "", unquote(link).replace("\\", "/"))
        spellings = (link, path, path.partition("?")[0])
        files = (Path(os.path.abspath(folder / spelling)) for spelling in spellings)
        file = next(filter(os.path.isfile, files), None)  # unlike Path's, it takes any name
        if file and not file.is_relative_to(self.project):
            if self.is_confined:  # as nbconvert has it: a notebook may be a stranger's
                raise InputError("it lies outside the notebook's folder; copy it there")
            tell(f"the picture {file} comes from outside the project")
        if file is None and PureWindowsPath(path).anchor:  # a path of another machine
            file = self._by_name(PureWindowsPath(spellings[-1]).name)
            tell(f"{file.relative_to(self.project)} was taken for the picture {link[:200]}")
        if file is None:
            raise InputError("there is no such file")
        return self.add(file.read_bytes())

    @cached_property
    def _project_files(self) -> list[Path]:
        files: list[Path] = []
        for folder, inner, names in itertools.islice(os.walk(self.project), MOST_FOLDERS):
            inner[:] = sorted(name for name in inner if name[0] != "." and name != "site-packages")
            files += [Path(folder, name) for name in names]
        return files

    def _by_name(self, name: str) -> Path:
        """Return the project's one file of this name. Copies of it are no others."""
        files = [f for f in self._project_files if f.name.lower() == name.lower() and f.is_file()]
        if not files:
            raise InputError(f"no file in {self.project} has that name")
        if len({file.read_bytes() for file in files}) > 1:
            raise InputError(f"it could be any of {', '.join(map(str, files))}")
        return files[0]
