"""Keeping the index equal to the workspace's Markdown files."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ghost.base.paths import IDENTITY_FILES, SCRIPT_FOLDERS, may_lead_out
from ghost.base.text import MAX_FILE_BYTES
from ghost.base.workspace import Workspace
from ghost.memory import conflicts
from ghost.memory.blocks import own_ids
from ghost.search import links
from ghost.search.database import IndexFile
from ghost.search.documents import kind_of, read_note
from ghost.search.filters import facets

if TYPE_CHECKING:
    from ghost.search.watch import FolderWatch

WATCH_FILES = 100  # fewer are scanned in under a millisecond
BATCH_FILES = 500
BATCH_BYTES = 4 * 2**20
# File times are coarse, up to 2 s, so a second edit this soon can leave the stamp as it was.
SETTLE_SECONDS = 2.0
_SCRIPTS = frozenset(("agent.lua", "skill.md"))

Found = tuple[bytes, str, str | None, float | None]


def stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


@dataclass
class FolderScan:
    """Paths are relative to the workspace, and absolute in a read-only folder."""

    stamps: dict[str, str] = field(default_factory=dict)  # of each searched file
    skipped: dict[str, str] = field(default_factory=dict)  # why a path had to be left out
    links: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)  # files that can be edited under another name


def scan(
    workspace: Workspace, before_listing: Callable[[str, str], None] | None = None
) -> FolderScan:
    root, found = workspace.root, FolderScan()
    for top, first in [(root, ""), *((top, f"{top}/") for top in workspace.folders)]:
        folders = [first]
        while folders:
            folder = folders.pop()
            place = str(root / folder)
            if before_listing:
                before_listing(place, folder)
            try:
                with os.scandir(place) as listing:
                    entries = list(listing)
            except OSError as error:
                found.skipped[folder or "."] = f"{error.strerror}, so it is not searched."
                continue
            if not _is_script_folder(folder, (entry.name for entry in entries)):
                folders += _take(found, entries, folder, top, root)
    return found


def _take(
    found: FolderScan, entries: list[os.DirEntry[str]], folder: str, top: Path, root: Path
) -> list[str]:
    """Add one folder's files to `found`. Returns the folders in it."""
    below = []
    for entry in entries:
        name = entry.name
        path = folder + name
        if name[0] == ".":
            continue
        try:
            is_folder, is_link = entry.is_dir(), entry.is_symlink()
            if is_link:
                found.links.add(path)
            if not is_folder and name[-3:].lower() != ".md":
                continue
            path.encode()
            if is_link:
                target = Path(os.path.realpath(entry))
                if target.is_relative_to(top) or path.lower() in SCRIPT_FOLDERS:
                    continue  # it is searched under its own name, or holds only scripts
                if not may_lead_out(path, target):
                    what = "the workspace" if top == root else "its folder"
                    found.skipped[path] = f"a link that leaves {what} is not searched."
                    continue
            if is_folder:
                # The workspace may lie in the vault that it searches.
                if name != root.name or not root.samefile(entry.path):
                    below.append(f"{path}/")
            elif original := conflicts.original_of(path) or _numbered_copy_of(root, path):
                found.skipped[path] = (
                    f"a conflict copy of {original}, so it is not searched. "
                    "Move what you want to keep into that file, then delete the copy."
                )
            elif entry.is_file():
                status = entry.stat()
                found.stamps[path] = stamp(status)
                if is_link or status.st_nlink > 1:
                    found.shared.add(path)
        except UnicodeEncodeError:
            shown = os.fsencode(path).decode(errors="replace")
            found.skipped[shown] = "its name is not UTF-8, so it is not searched. Rename it."
        except FileNotFoundError:
            continue
        except OSError as error:
            found.skipped[path] = f"{error.strerror}, so it is not searched."
    return below


def _numbered_copy_of(root: Path, path: str) -> str | None:
    """`Noor 2.md` is a copy of `Noor.md` if both hold a line that Ghost wrote once."""
    if not (original := conflicts.unnumbered(path)) or not (first := _read(root, original)):
        return None
    second = _read(root, path)
    ids = [own_ids(found[0].decode(errors="replace")) for found in (first, second) if found]
    return original if second and ids[0] & ids[1] else None


def is_among_scripts(path: str) -> bool:
    return path.partition("/")[0].lower() in SCRIPT_FOLDERS


def _is_script_folder(folder: str, names: Iterable[str]) -> bool:
    """An agent's prompts and a skill's pages are no memories. Other files beside them are."""
    is_below = is_among_scripts(folder) and folder.count("/") > 1
    return is_below and not _SCRIPTS.isdisjoint(map(str.lower, names))


class FileIndexer:
    """Brings the index up to date: by a scan, and from then on by a watch where there is one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folders = "\0".join(map(str, workspace.folders)).encode(errors="replace") or None
        self._watched: tuple[IndexFile, FolderWatch] | None = None
        self.listing = FolderScan()

    def scan(self, index: IndexFile) -> None:
        self.close()
        # Read first: a file that another process indexes during the scan must not look deleted.
        rows = index.db.rows("SELECT path, stamp FROM sources WHERE path IS NOT NULL")
        known = {row[0]: row[1] for row in rows}
        with ExitStack() as on_failure:
            watch = None
            if len(known) > WATCH_FILES:
                from ghost.search.watch import FolderWatch

                watch = on_failure.enter_context(closing(FolderWatch()))
            self.listing = scan(self._workspace, watch.add if watch else None)
            stamps = self.listing.stamps
            paths = {path for path, _ in known.items() ^ stamps.items()}
            if paths or index.meta("folders") != self._folders:
                with index.lock():
                    index.set_meta("folders", self._folders)
                    update(index, self._workspace.root, paths, gone=paths - stamps.keys())
            self._watched = (index, watch) if watch else None
            on_failure.pop_all()

    def follow(self, index: IndexFile) -> bool:
        """Take in what changed since the last look. False if that needs a scan."""
        if self._watched is None:
            return False
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            watched, watch = self._watched
            # A process with another config takes the read-only folders out of the index.
            same = watched is index and index.meta("folders") == self._folders
            changes = watch.changes() if same else None
            if changes is None or any(map(self._needs_scan, changes)):
                return False
            paths = {path for path in changes if kind_of(path)}
            paths |= {path for path in self.listing.shared if self._was_edited(index, path)}
            if paths:
                with index.lock():
                    gone = [path for path, exists in changes.items() if not exists]
                    update(index, self._workspace.root, paths, gone=gone)
            on_failure.pop_all()
        return True

    def _needs_scan(self, path: str) -> bool:
        """Whether only a scan knows if this path is searched."""
        root = self._workspace.root
        odd = path in self.listing.links or path in self.listing.skipped or not path.isprintable()
        odd = odd or bool(conflicts.original_of(path) or _numbered_copy_of(root, path))
        odd = odd or any(conflicts.unnumbered(copy) == path for copy in self.listing.skipped)
        return odd or is_among_scripts(path) or os.path.islink(root / path)  # noqa: PTH114

    def _was_edited(self, index: IndexFile, path: str) -> bool:
        known = index.db.value("SELECT stamp FROM sources WHERE path = ?", path)
        try:
            return bool(known != stamp(status_of(self._workspace.root, path)))
        except OSError:
            return known is not None

    def close(self) -> None:
        if self._watched:
            self._watched[1].close()
            self._watched = None


def update(index: IndexFile, root: Path, paths: Iterable[str], *, gone: Iterable[str] = ()) -> None:
    """Read `paths` again. Work is committed in batches, so an interrupted build resumes."""
    dropped = set(gone)
    waiting = sorted(set(paths), reverse=True)
    while waiting:
        with index.db.transaction():
            size = 0
            for _ in range(BATCH_FILES):
                if waiting and size < BATCH_BYTES:
                    path = waiting.pop()
                    found = None if path in dropped else _read(root, path)
                    _update_file(index, path, found)
                    size += len(found[0]) if found else 0


def status_of(root: Path, path: str) -> os.stat_result:
    return (root / path).stat(follow_symlinks=path in IDENTITY_FILES)


def _read(root: Path, path: str) -> Found | None:
    """A file's bytes, stamp, problem and time; None if it is not there."""
    seen = ""
    try:
        status = status_of(root, path)
        if not stat.S_ISREG(status.st_mode):
            return None
        if abs(time.time() - status.st_ctime) >= SETTLE_SECONDS:
            seen = stamp(status)
        with (root / path).open("rb") as stream:
            data = stream.read(min(status.st_size, MAX_FILE_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return b"", "", f"{error.strerror}, so only its name is searched.", None
    if status.st_size > MAX_FILE_BYTES:
        problem = f"only its first {MAX_FILE_BYTES // 2**20} MB are searched. Split it."
        return data, seen, problem, status.st_mtime
    return data, seen, None, status.st_mtime


def _update_file(index: IndexFile, path: str, found: Found | None) -> None:
    old = index.db.row("SELECT id, digest, stamp FROM sources WHERE path = ?", path)
    if found is None:
        index.remove([old["id"]] if old else [])
        return
    data, seen, problem, saved = found
    digest = hashlib.sha256(data + (problem or "").encode()).digest()[:16]
    if old and old["digest"] == digest:
        if old["stamp"] != seen:
            index.db.execute("UPDATE sources SET stamp = ? WHERE id = ?", seen, old["id"])
        return
    if old:
        index.remove([old["id"]])
    text = data.decode(errors="replace")
    if not problem and text.encode() != data:
        problem = "not UTF-8 text, so some words cannot be found. Save it as UTF-8."
    if not problem and conflicts.has_unmerged_block(text.replace("\r\n", "\n")):
        problem = (
            "an unmerged git conflict, which is not searched. "
            "Keep the right lines, and delete the rest from <<<<<<< to >>>>>>>."
        )
    note = read_note(path, text)
    labels = facets(path, note)
    columns = {
        "kind": kind_of(path),
        "digest": digest,
        "path": path,
        "title": note.title,
        "stamp": seen,
        "problem": problem or note.problem,
        "time": None if any(key == "day" for key, _ in labels) else saved,
    }
    (source,) = index.add([(columns, note.passages)])
    index.db.execute_many(
        "INSERT INTO names VALUES (?, ?, ?)",
        [(name, source, rank) for name, rank in note.names.items()],
    )
    index.db.execute_many("INSERT INTO facets VALUES (?, ?, ?)", [(*row, source) for row in labels])
    links.add(index, source, path, note)
