"""The workspace as a shell sees it: no hidden files, and the run's staged writes on top."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ghost.tools.without_receipts import without_receipts

MAX_READ_BYTES = 64 * 2**20


class Info(NamedTuple):
    is_folder: bool
    size: int
    modified: int


class View:
    """Nothing is read before a command asks for it."""

    def __init__(self, root: str, *, hides_receipts: bool = False) -> None:
        self._hides_receipts = hides_receipts
        self._root = Path(root)
        self._staged: dict[str, bytes | None] = {}
        self._made: dict[str, set[str]] = {}  # each folder's staged children

    def stage(self, staged: Mapping[str, str | None]) -> None:
        self._staged, self._made = {}, {}
        for path, text in staged.items():
            if _visible(path):
                self._staged[path] = None if text is None else text.encode(errors="replace")
                while path and text is not None:
                    path, _, name = path.rpartition("/")
                    self._made.setdefault(path, set()).add(name)

    def locate(self, path: str) -> bytes | Path:
        """Staged content or a place on disk. Both the path and where it leads must be visible."""
        if _visible(path) and path not in self._staged:
            real = Path(os.path.realpath(self._root / path))
            path = "/".join(real.parts[len(self._root.parts) :])
            if not real.is_relative_to(self._root) or not _visible(path):
                raise os_error(errno.ENOENT)
            if path not in self._staged:
                return real
        if (content := self._staged.get(path)) is None:
            raise os_error(errno.ENOENT)
        return content

    def info(self, path: str) -> Info:
        place = b"" if path in self._made else self.locate(path)
        if isinstance(place, bytes):
            return Info(path in self._made, len(place), int(time.time()))
        return _info(place.stat())

    def read(self, path: str) -> bytes:
        data = self._read(path)
        if not self._hides_receipts:
            return data
        shown = without_receipts(data.decode(errors="surrogateescape"))
        return shown.encode(errors="surrogateescape")

    def _read(self, path: str) -> bytes:
        if path in self._made:
            raise os_error(errno.EISDIR)
        if isinstance(place := self.locate(path), bytes):
            return place
        if _info(place.stat()).size > MAX_READ_BYTES:
            raise os_error(errno.EFBIG)
        return place.read_bytes()

    def children(self, path: str) -> Iterator[tuple[str, Info]]:
        if not self.info(path).is_folder:
            raise os_error(errno.ENOTDIR)
        entries: dict[str, os.DirEntry[str]] = {}
        with suppress(FileNotFoundError):  # a folder that is only staged
            if isinstance(place := self.locate(path), Path):
                entries = {entry.name: entry for entry in os.scandir(place)}
        for name in sorted(entries.keys() | self._made.get(path, set())):
            child, entry = f"{path}/{name}".lstrip("/"), entries.get(name)
            if not _visible(child):
                continue
            with suppress(OSError):
                if entry is None or child in self._staged:
                    yield name, self.info(child)
                elif not entry.is_symlink():
                    yield name, _info(entry.stat())
                elif not (info := self.info(child)).is_folder:  # a linked folder could be a loop
                    yield name, info


def _visible(path: str) -> bool:
    first, *rest = path.split("/")
    return not any(part.startswith(".") for part in rest + ([first] * (first != ".web-cache")))


def _info(status: os.stat_result) -> Info:
    if not stat.S_ISDIR(status.st_mode) and not stat.S_ISREG(status.st_mode):
        raise os_error(errno.ENOENT)
    return Info(stat.S_ISDIR(status.st_mode), status.st_size, max(int(status.st_mtime), 0))


def os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))
