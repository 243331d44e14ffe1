"""Keeping the index equal to the workspace's Markdown files."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from ghost.base.text import MAX_FILE_BYTES
from ghost.base.workspace import IDENTITY_FILES, may_lead_out
from ghost.search import links
from ghost.search.documents import UNSEARCHED_FOLDERS, kind_of, read_note
from ghost.search.filters import facets
from ghost.search.store import Store

BATCH_FILES = 500
BATCH_BYTES = 4 * 2**20
# File times are coarse, up to 2 s, so a second edit this soon can leave the stamp as it was.
SETTLE_SECONDS = 2.0

Found = tuple[bytes, str, str | None, float | None]


def stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def scan(root: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The stamp of each searched file, and the reason for each path that had to be left out."""
    stamps: dict[str, str] = {}
    skipped: dict[str, str] = {}
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(root / folder) as listing:
                entries = list(listing)
        except OSError as error:
            skipped[folder or "."] = f"{error.strerror}, so it is not searched."
            continue
        for entry in entries:
            name = entry.name
            path = folder + name
            if name[0] == "." or path in UNSEARCHED_FOLDERS:
                continue
            try:
                is_folder = entry.is_dir()
                if not is_folder and name[-3:].lower() != ".md":
                    continue
                path.encode()
                if entry.is_symlink():
                    target = Path(os.path.realpath(entry))
                    if target.is_relative_to(root):
                        continue  # it is searched under its own name
                    if not may_lead_out(path, target):
                        skipped[path] = "a link that leaves the workspace is not searched."
                        continue
                if is_folder and entry.name == root.name and root.samefile(entry.path):
                    continue  # the workspace lies in the vault that it links to
                if is_folder:
                    folders.append(f"{path}/")
                elif entry.is_file():
                    stamps[path] = stamp(entry.stat())
            except UnicodeEncodeError:
                shown = os.fsencode(path).decode(errors="replace")
                skipped[shown] = "its name is not UTF-8, so it is not searched. Rename it."
            except FileNotFoundError:
                continue
            except OSError as error:
                skipped[path] = f"{error.strerror}, so it is not searched."
    return stamps, skipped


def changed(store: Store, stamps: dict[str, str]) -> list[str]:
    """The paths that are new, gone or possibly edited."""
    rows = store.db.rows("SELECT path, stamp FROM sources WHERE path IS NOT NULL")
    known = {row[0]: row[1] for row in rows}
    return sorted({path for path, _ in known.items() ^ stamps.items()})


def update(store: Store, root: Path, paths: Iterable[str], *, gone: Iterable[str] = ()) -> None:
    """Read `paths` again. Work is committed in batches, so an interrupted build resumes."""
    dropped = set(gone)
    waiting = sorted(set(paths), reverse=True)
    while waiting:
        with store.db.transaction():
            size = 0
            for _ in range(BATCH_FILES):
                if waiting and size < BATCH_BYTES:
                    path = waiting.pop()
                    found = None if path in dropped else _read(root, path)
                    _update_file(store, path, found)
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


def _update_file(store: Store, path: str, found: Found | None) -> None:
    old = store.db.row("SELECT id, digest, stamp FROM sources WHERE path = ?", path)
    if found is None:
        store.remove([old["id"]] if old else [])
        return
    data, seen, problem, saved = found
    digest = hashlib.sha256(data + (problem or "").encode()).digest()[:16]
    if old and old["digest"] == digest:
        if old["stamp"] != seen:
            store.db.execute("UPDATE sources SET stamp = ? WHERE id = ?", seen, old["id"])
        return
    if old:
        store.remove([old["id"]])
    text = data.decode(errors="replace")
    if not problem and text.encode() != data:
        problem = "not UTF-8 text, so some words cannot be found. Save it as UTF-8."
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
    (source,) = store.add([(columns, note.passages)])
    store.db.execute_many(
        "INSERT INTO names VALUES (?, ?, ?)",
        [(name, source, rank) for name, rank in note.names.items()],
    )
    store.db.execute_many("INSERT INTO facets VALUES (?, ?, ?)", [(*row, source) for row in labels])
    links.add(store, source, path, note)
