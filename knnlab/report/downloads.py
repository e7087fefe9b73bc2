"""Pictures on the web. Each is downloaded once, and kept in the project."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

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
