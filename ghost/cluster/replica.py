"""A workspace on this machine's disk, kept equal to its packs.

The first pack holds the whole workspace, and each later one the files and the pages of ghost.db
that changed. A new pack takes in those before it that are at most twice its size, so a head lists
few, and a byte is uploaded again only as often as the changes after it double.
"""

from __future__ import annotations

import io
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ghost.base.errors import StorageError
from ghost.base.paths import FOLDERS
from ghost.base.workspace import Workspace
from ghost.cluster.heads import Pack
from ghost.store import snapshots

PAGE = 4096
Stamps = dict[str, tuple[int, int, int]]  # each file's size, time and inode


@dataclass(frozen=True)
class Touched:
    files: frozenset[str] = frozenset()
    pages: frozenset[int] = frozenset()

    def __or__(self, other: Touched) -> Touched:
        return Touched(self.files | other.files, self.pages | other.pages)


@dataclass(frozen=True)
class Change:
    kept: int  # how many of the packs stay, before this one
    content: bytes
    touched: Touched
    stamps: Stamps


class Replica:
    """One thread at a time uses it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for name in "abc":
            (folder / name).mkdir(mode=0o700, parents=True)
        # `rm -r` takes them in the order of the listing, or in reverse: a marker goes first.
        first, own, last = folder.iterdir()
        self._markers = first, last
        self.root = own / "workspace"
        self.is_dirty = False  # from `begin` until the work is committed or undone
        self.index_is_wrong = False  # it has seen changes that were undone
        self._database = Workspace(self.root).database
        self._base = own / "base.db"  # the database as the packs have it
        self._packs: list[tuple[Pack, Touched]] = []
        self._stamps: Stamps = {}
        self._index_before: Stamps = {}

    @property
    def is_whole(self) -> bool:
        """False before the first pull or commit, and once the cache has been wiped."""
        return not self.is_wiped and self._base.exists() and self._database.exists()

    @property
    def is_wiped(self) -> bool:
        """Someone has begun to delete the cache. What was read before this was true is whole."""
        return not all(marker.exists() for marker in self._markers)

    @property
    def format(self) -> int:
        return snapshots.format_of(self._base)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def pull(self, packs: list[Pack], download: Callable[[Pack], bytes | None]) -> bool:
        """Catch up, and undo what was not committed. False, with no change, if a pack has gone."""
        have = self._packs if self._scan() == self._stamps else []
        kept = [own for own, pack in zip(have, packs, strict=False) if own[0] == pack]
        contents = [download(pack) for pack in packs[len(kept) :]]
        if None in contents:
            return False
        if contents or self.is_dirty:
            self.index_is_wrong |= self.is_dirty and self._index_stamps() != self._index_before
            self._packs = []  # if this is cut short, the next pull starts from nothing
            for pack, content in zip(packs[len(kept) :], filter(None, contents), strict=True):
                kept.append((pack, self._apply(content, is_whole=not kept)))
            if self._database.exists():
                snapshots.overwrite(self._database, self._base)
            else:
                shutil.copyfile(self._base, self._database)
            self._packs, self._stamps, self.is_dirty = kept, self._scan(), False
        return True

    def begin(self) -> None:
        self.is_dirty, self._index_before = True, self._index_stamps()

    def has_changed_files(self) -> bool:
        return self._scan() != self._stamps

    def change(self, *, whole: bool) -> Change:
        """The next pack. A `whole` one leaves nothing of those before it."""
        stamps, database = self._scan(), snapshots.snapshot(self._database)
        every_page = range(-(-len(database) // PAGE))

        def page(number: int) -> bytes:
            return database[number * PAGE : (number + 1) * PAGE]

        def size(touched: Touched) -> int:
            files = (stamps[path][0] for path in touched.files if path in stamps)
            return sum(files) + PAGE * len(touched.pages)

        touched, kept = Touched(), 0 if whole else len(self._packs)
        if kept:
            with self._base.open("rb") as base:
                pages = frozenset(n for n in every_page if page(n) != base.read(PAGE))
            files = frozenset(path for path, _ in stamps.items() ^ self._stamps.items())
            touched = Touched(files, pages)
        while kept and self._packs[kept - 1][0].size <= 2 * size(touched):
            kept -= 1
            touched |= self._packs[kept][1]
        if not kept:
            touched = Touched(frozenset(stamps), frozenset(every_page))
        numbers = sorted(number for number in touched.pages if number in every_page)
        texts = {path: (self.root / path).read_bytes() for path in touched.files & stamps.keys()}
        listed = {
            "size": len(database),
            "pages": numbers,
            "files": {path: (len(text), stamps[path][1]) for path, text in texts.items()},
            "gone": sorted(touched.files - stamps.keys()),
        }
        parts = [json.dumps(listed).encode(), b"\n", *map(page, numbers), *texts.values()]
        return Change(kept, b"".join(parts), touched, stamps)

    def accept(self, change: Change, pack: Pack) -> None:
        """The change is committed, as that pack."""
        packs, self._packs = self._packs[: change.kept], []
        with suppress(OSError):  # the cache is gone, and the next pull starts from nothing
            self._apply_pages(io.BytesIO(change.content))
            self._packs = [*packs, (pack, change.touched)]
            self._stamps, self.is_dirty = change.stamps, False

    def _apply_pages(
        self, content: io.BytesIO
    ) -> tuple[list[int], dict[str, list[int]], list[str]]:
        listed = json.loads(content.readline())
        self._base.touch()
        with self._base.open("r+b") as base:
            for number in listed["pages"]:
                base.seek(number * PAGE)
                base.write(content.read(min(PAGE, listed["size"] - number * PAGE)))
            base.truncate(listed["size"])
        return listed["pages"], listed["files"], listed["gone"]

    def _apply(self, packed: bytes, *, is_whole: bool) -> Touched:
        for name in (".state", *FOLDERS) if is_whole else ():
            (self.root / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        pages, files, gone = self._apply_pages(content := io.BytesIO(packed))
        for path in self._scan().keys() - files.keys() if is_whole else gone:
            within(self.root, path).unlink(missing_ok=True)
        for path, (size, saved) in files.items():
            put_file(within(self.root, path), content.read(size), saved)
        return Touched() if is_whole else Touched(frozenset([*files, *gone]), frozenset(pages))

    def _scan(self) -> Stamps:
        """Of .state, only ghost.db is in the bucket: the rest is derived, or a process's own."""
        stamps, folders = {}, [""]
        while folders:
            folder = folders.pop()
            with suppress(FileNotFoundError), os.scandir(self.root / folder) as entries:
                for entry in entries:
                    if (path := folder + entry.name) == ".state":
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{path}/")
                    elif entry.is_file():
                        stamps[path] = _stamp(entry.stat())
        return stamps

    def _index_stamps(self) -> Stamps:
        files = (self._database.with_name(name) for name in ("index.db", "index.db-wal"))
        return {file.name: _stamp(file.stat()) for file in files if file.exists()}


def within(root: Path, path: str) -> Path:
    if Path(path).is_absolute() or ".." in Path(path).parts:
        raise StorageError(f"The bucket holds a file that would lie outside its folder: {path!r}.")
    return root / path


def put_file(file: Path, text: bytes, saved: int) -> None:
    """With its time, which dates what a person typed. A file that is right is left alone."""
    if not file.is_file() or file.read_bytes() != text:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f".{os.urandom(4).hex()}.partial")
        partial.write_bytes(text)
        os.utime(partial, ns=(saved, saved))
        partial.replace(file)


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino
