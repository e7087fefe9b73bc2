"""The pictures of a report: linked, pasted, drawn by its code, or on the web."""

import base64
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
from typing import NamedTuple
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
TEXT_WIDTH, TEXT_HEIGHT = 6.2, 7.5  # inches that a picture may take
SCREEN_DPI = 110
UNSIZED = (300, 150)  # pixels that a browser gives an SVG which states no size
PER_INCH = {"": 96, "px": 96, "pt": 72, "cm": 2.54, "mm": 25.4, "in": 1, "%": 100 / TEXT_WIDTH}
MOST_FOLDERS = 2000  # that are searched for a picture's name
FORMATS = ["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF"]
_SVG = re.compile(rb"(?s)(\xef\xbb\xbf)?\s*(<\?.*?\?>\s*|<!DOCTYPE svg.*?>\s*|<!--.*?-->\s*)*+<svg")


class Picture(NamedTuple):
    """A picture in a form that all three formats take."""

    kind: str  # its file's suffix
    content: bytes
    across: float  # pixels, or a drawing's units
    down: float
    dpi: float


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


def decoded(data: str) -> bytes:
    """Return a picture as a notebook stores it: SVG as text, and the rest in Base64."""
    try:
        return data.encode() if "<svg" in data else base64.b64decode(data + "==")
    except ValueError:
        return b""  # which `Pictures.add` refuses


def inches_in(length: str) -> float:
    """Return a length of CSS in inches, or 0 if it is none."""
    found = re.fullmatch(r"(\d+\.?\d*)\s*(\D*)", length)
    return float(found[1]) / PER_INCH[found[2]] if found and found[2] in PER_INCH else 0


def _drawing(content: bytes) -> Picture:
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"its SVG is damaged ({error})") from None
    width, height = (inches_in(root.get(side, "")) * PER_INCH["px"] for side in ("width", "height"))
    box = re.search(r"(\d+\.?\d*)[ ,]+(\d+\.?\d*)\s*$", root.get("viewBox", ""))
    across, down = map(float, box.groups()) if box else (width, height)
    if not (across and down):
        across, down = UNSIZED
    return Picture("svg", content, across, down, PER_INCH["px"] * across / (width or across))


def _read(content: bytes) -> Picture:
    if _SVG.match(content):
        return _drawing(content.replace(b"&nbsp;", b"&#160;"))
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
    return Picture(kind, stream.getvalue(), *upright.size, dpi)


class Pictures:
    """Finds the pictures of one report, and keeps them."""

    def __init__(self, project: Path, is_confined: bool = False) -> None:
        self.project, self.is_confined = Path(os.path.abspath(project)), is_confined
        self.waits: Counter[str] = Counter()  # by host
        self.named: dict[str, bytes] = {}  # outputs, by the link that stands for them
        self.files: dict[str, bytes] = {}

    def add(self, content: bytes, style: Mapping[str, str] = {}) -> Tag:
        """Keep a picture, and return its tag. It is as wide as its style says, if that fits."""
        kind, kept, across, down, dpi = _read(content)
        name = f"picture-{hashlib.sha256(content).hexdigest()[:16]}.{kind}"
        self.files[name] = kept
        height = style.get("height", "")
        inches = inches_in(style.get("width", ""))
        if not inches and "%" not in height:
            inches = inches_in(height) * across / down
        if zoom := re.fullmatch(r"(\d*\.?\d+)(%?)", style.get("zoom", "")):
            inches = (inches or across / PER_INCH["px"]) * float(zoom[1]) / (100 if zoom[2] else 1)
        inches = min(inches or across / dpi, TEXT_WIDTH, TEXT_HEIGHT * across / down)
        width = f"{max(inches, 0.01):.2f}in"
        return element("img", src=name, width=width, ratio=f"{across:g} / {down:g}")

    def find(
        self,
        link: str,
        folder: Path,
        pasted: Mapping[str, Mapping[str, str]],
        tell: Callable[[str], None],
    ) -> bytes:
        """Return the content that a link leads to."""
        link = link.strip()
        if link in self.named:
            return self.named[link]
        if link.startswith("data:"):
            kind, _, data = link.partition(",")
            return decoded(data) if "base64" in kind else unquote_to_bytes(data)
        if link.startswith("attachment:"):
            name = link.removeprefix("attachment:")
            for data in (pasted.get(name) or pasted.get(unquote(name), {})).values():
                return decoded(data)
            raise InputError("paste it again")
        if re.match(r"(?i)(https?:)?//", link):
            return self._download(link)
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
        return file.read_bytes()

    def _download(self, link: str) -> bytes:
        """A picture is fetched once, and kept in the project."""
        path = self.project / FOLDER / hashlib.sha256(link.encode()).hexdigest()[:32]
        if path.is_file():
            return path.read_bytes()
        if is_offline():
            raise InputError("it is on the web, and KNN_OFFLINE is set")
        host = link.split("/")[2]
        if self.waits[host] >= MOST_WAITS:
            raise InputError(f"{host} does not answer")
        try:
            content = within(DEADLINE, partial(_fetch, re.sub("^//", "https://", link)))
        except TimeoutError:
            self.waits[host] += 1
            raise InputError(f"{host} takes more than {DEADLINE} s") from None
        except OSError:
            raise InputError(f"{host} does not answer") from None
        self.waits[host] = 0
        _read(content)  # what is no picture is refused, and not kept
        with suppress(OSError):  # the project may be read-only
            path.parent.mkdir(exist_ok=True)
            (draft := path.with_suffix(f".{os.getpid()}")).write_bytes(content)
            draft.replace(path)
        return content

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
