"""Pictures on the web. Each is downloaded once, and kept in the project."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from knnlab.system.errors import InputError

FOLDER = ".knnlab-pictures"
TIMEOUT = 15  # seconds
LARGEST = 30_000_000  # bytes


class Downloads:
    def __init__(self, project: Path) -> None:
        self.folder = project / FOLDER
        self.silent_hosts: set[str] = set()  # not waited for again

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
        import requests

        if os.environ.get("KNN_OFFLINE"):
            raise InputError("it is on the web, and KNN_OFFLINE is set")
        host, content = url.split("/")[2], bytearray()
        if host in self.silent_hosts:
            raise InputError(f"{host} does not answer")
        try:
            with requests.get(url, timeout=TIMEOUT, stream=True) as response:
                if not response.ok:
                    raise InputError(f"{host} answers {response.status_code} {response.reason}")
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if len(content) > LARGEST:
                        raise InputError(f"it has more than the limit of {LARGEST:,} bytes")
        except requests.RequestException:
            self.silent_hosts.add(host)
            raise InputError(f"{host} does not answer") from None
        return bytes(content)
