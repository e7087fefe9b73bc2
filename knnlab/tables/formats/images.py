"""A folder or a zip of images. The class is the subfolder, or the start of the name."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

import numpy as np
from PIL import ExifTags, Image, ImageOps

from knnlab.system.errors import Advice, InputError
from knnlab.system.timing import progress_bar
from knnlab.tables.formats.arrays import array_layout
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, check_limit, is_clutter, opening_as, unknown_encoding

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".pbm", ".ppm")
FORMATS = ["PNG", "JPEG", "BMP", "PPM"]
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
PALE = 224  # a grey level that hardly shows on white
SHRINK = ("; shrink them, as with ", Advice("image_shape", "64x64"))
_SPLIT = re.compile(r"(?i)train|test|^val(id(ation)?)?$|训练|测试")
_CLASS_IN_NAME = re.compile(r"(.+)[_\-. ]\(?\d+\)?|(\D+)\d+|([^_]+)_.*")
Reader = Callable[[str], bytes]


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _image_names(names: Collection[str], read: Reader) -> list[str]:
    """The pictures; or, if there are none, the text files of 0 and 1. In a natural order."""
    found = [name for name in names if _suffix(name) in PICTURES]
    texts = [name for name in names if _suffix(name) == ".txt"]
    if not found and len(texts) > 1:
        found = [name for name in texts if re.search(r"\d", name) or _is_bits(read(name))]
        if found and not _is_bits(read(found[0])):
            return []
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name))


def _is_bits(data: bytes) -> bool:
    return bool(re.fullmatch(rb"(\xef\xbb\xbf)?[01\s]+", data))


def _open(name: str, data: bytes) -> Image.Image:
    """Open an image. A picture's pixels are not decoded yet."""
    if _suffix(name) != ".txt":
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_limit("pixels in a file", image.width * image.height, f", in {name}")
        return image
    lines = [re.findall(rb"[01]", line) for line in data.splitlines() if line.strip()]
    if not _is_bits(data) or len(set(map(len, lines))) != 1:
        raise InputError(f"{name} is not rows of 0 and 1 of one length")
    return Image.fromarray((np.array(lines) == b"1").astype(np.uint8) * 255)


def _upright_shape(image: Image.Image) -> tuple[int, int]:
    """Return the height and the width after the turn that the camera recorded."""
    if image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS:
        return image.width, image.height
    return image.height, image.width


def _on_white(image: Image.Image) -> Image.Image:
    """Fill a transparent ground with white. Strokes that are pale are drawn black on it."""
    grey, alpha = image.convert("RGBA").convert("LA").split()
    is_opaque = np.asarray(alpha) > 127
    is_pale = is_opaque & (np.asarray(grey) >= PALE)
    if is_opaque.mean() < 0.75 and is_pale.sum() >= 0.9 * is_opaque.sum():
        return ImageOps.invert(alpha)
    return Image.composite(grey, Image.new("L", image.size, "white"), alpha)


def _grey(image: Image.Image) -> Image.Image:
    """Return grey levels from 0 to 255, upright."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16 bits
        return Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
    return _on_white(image) if image.has_transparency_data else image.convert("L")


def _classes(names: list[str]) -> np.ndarray | None:
    """The subfolders, unless there is just one or they are called train and test."""
    paths = list(map(PurePosixPath, names))
    folders = [path.parent.name for path in paths]
    if len(set(folders)) > 1 and not all(_SPLIT.search(folder) for folder in set(folders)):
        return np.array(folders)
    found = [_CLASS_IN_NAME.fullmatch(path.stem) for path in paths]
    starts = [next(filter(None, match.groups())) if match else "" for match in found]
    if len(set(starts)) == len(starts):  # as in 3_17_a: only the first part is shared
        starts = [start.partition("_")[0] for start in starts]
    return np.array(starts) if any(starts) else None


def _read(files: Collection[str], read: Reader, source: Source) -> Layout:
    check_limit("rows", len(files))
    names = _image_names(files, read)
    if not names:
        raise InputError("it is a folder without images (PNG, JPEG, BMP, PGM, or text of 0 and 1)")
    sizes: Counter[tuple[int, int]] = Counter()
    for name in names:
        with opening_as(f"images, for {name}"):
            sizes[_upright_shape(_open(name, read(name)))] += 1
    shape = source.options.image_shape or sizes.most_common(1)[0][0]
    check_limit("pixels an image", math.prod(shape), *SHRINK)
    check_limit("cells", len(names) * math.prod(shape), *SHRINK)
    pixels = np.empty((len(names), *shape), np.uint8)
    with progress_bar(len(names), "reading images") as bar:
        for i, name in enumerate(names):
            with opening_as(f"images, for {name}"):
                image = _grey(_open(name, read(name)))
                pixels[i] = np.asarray(image.resize(shape[::-1], Image.Resampling.BOX))
            bar.update()
    labels = _classes(names)
    if not source.widths and (labels is None or len(set(labels)) < 2):
        raise InputError("put each class's images in a subfolder, or name them like 3_17.png")
    layout = array_layout(pixels, labels)
    layout.files, layout.other_files = names, sorted(set(files) - set(names))
    layout.resized = len(names) - sizes[shape]
    return layout


def read_folder(source: Source) -> Layout:
    sizes = {}
    for path in source.path.rglob("*"):
        name = path.relative_to(source.path).as_posix()
        if path.is_file() and not is_clutter(name):
            sizes[name] = path.stat().st_size if _suffix(name) in (*PICTURES, ".txt") else 0
            check_limit("rows", len(sizes))
    check_limit("bytes", sum(sizes.values()))
    return _read(sizes, lambda name: (source.path / name).read_bytes(), source)


def recognises(source: Source) -> bool:
    """Say whether it is a zip that holds mostly images."""
    return 2 * len(_image_names(source.members, source.read_member)) > len(source.members) > 1


def read(source: Source) -> Layout:
    layout = _read(source.members, source.read_member, source)
    classes = layout.frame[layout.label] if layout.label else []
    if not "".join(classes).isascii() and not source.trusts(source.encoding_of_names):
        raise unknown_encoding("its names")
    return layout
