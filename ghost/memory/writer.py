"""The one place that writes memory files: all of a set or none, whenever the process dies.

New text goes to temporary files first. One SQLite transaction then records the caller's rows and
marks those files as committed. Before it, a crash leaves only temporary files, which the next
holder of the lock deletes; after it, that holder moves the remaining ones into place.
"""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ghost.base.db import Database
from ghost.base.errors import Conflict, InputError, StorageError
from ghost.base.locks import locked
from ghost.base.text import MAX_FILE_BYTES
from ghost.base.workspace import Workspace
from ghost.memory.merge import merge, plain, restyle


@dataclass(frozen=True)
class Edit:
    """A file's exact text before and after. None means that there is no file."""

    path: str
    before: str | None
    after: str | None
    frame: str | None = None


def read_raw(path: Path) -> str | None:
    """A file's text with its BOM and line ends, or None if there is none."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB.")
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


class Writer:
    def __init__(
        self, workspace: Workspace, db: Database, on_write: Callable[[list[str]], None]
    ) -> None:
        self._workspace = workspace
        self._db = db
        self._on_write = on_write

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace, with any commit that was cut short settled first."""
        with locked(self._workspace.state / "workspace.lock"):
            self._settle()
            yield

    def recover(self) -> None:
        if self._db.value("SELECT 1 FROM intents"):
            with self.locked():
                pass

    def write(self, edits: Sequence[Edit], record: Callable[[], None]) -> None:
        """Make the edits and `record`'s database changes, as one. Call it inside `locked`."""
        edits = [edit for edit in edits if edit.before != edit.after]
        try:
            self._prepare(edits)
            with self._db.transaction(durable=True):
                record()
                self._db.execute("UPDATE intents SET committed = 1")
        except Exception:
            with suppress(StorageError):  # on a full disk; the next holder of the lock tidies up
                self._settle()
            raise
        self._settle()

    def _target(self, path: str) -> Path:
        return (self._workspace.root / path).resolve()  # a person's symlink stays one

    def _prepare(self, edits: Sequence[Edit]) -> None:
        temporaries: dict[str, Path] = {}
        for edit in edits:
            target = self._target(edit.path)
            with _translated(edit.path):
                folder = next(parent for parent in target.parents if parent.exists())
                if not folder.is_dir():
                    raise NotADirectoryError(errno.ENOTDIR, f"{folder.name} is not a folder")
                # A rename would replace a read-only file, but its owner meant it to stay.
                for place in (folder, target):
                    if place.exists() and not _writable(place):
                        raise PermissionError(errno.EACCES, f"{place.name} is read-only")
            if edit.after is not None:
                temporaries[edit.path] = folder / f".ghost-{os.urandom(6).hex()}.tmp"
        # Relative, so that a workspace may be moved between a crash and the next start.
        names = {p: os.path.relpath(t, self._workspace.root) for p, t in temporaries.items()}
        with self._db.transaction():
            self._db.execute_many(
                "INSERT INTO intents VALUES (?, ?, ?, 0)",
                [(edit.path, names.get(edit.path), edit.before) for edit in edits],
            )
        for edit in edits:
            if edit.after is not None:
                with _translated(edit.path):
                    _save(temporaries[edit.path], edit.after, self._target(edit.path))
        for folder in {temporary.parent for temporary in temporaries.values()}:
            _sync(folder)

    def _settle(self) -> None:
        intents = self._db.rows("SELECT path, temporary, before, committed FROM intents")
        if not intents:
            return
        folders = set()
        for path, name, before, committed in intents:
            target = self._target(path)
            with _translated(path):
                if not committed:
                    if name:
                        (self._workspace.root / name).unlink(missing_ok=True)
                    continue
                if name is None:
                    if _current(target) == before:  # one edited since is no longer ours to delete
                        target.unlink()
                elif (self._workspace.root / name).exists():
                    _move_in(self._workspace.root / name, target, before)
            folders.add(target.parent)
        for folder in folders:
            _sync(folder)
        self._on_write([intent["path"] for intent in intents])
        self._db.execute("DELETE FROM intents")


def _move_in(temporary: Path, target: Path, before: str | None) -> None:
    """Put new text in place. Editors take no lock, so look for a last-moment edit on both sides."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        temporary.replace(target)
        return
    while True:
        with target.open("rb") as old:
            now = old.read().decode(errors="surrogateescape")
            if now != before:
                _take_in(temporary, target, before, now)
                before = now
                continue
            ours = temporary.read_bytes().decode(errors="surrogateescape")
            if not os.path.samestat(os.fstat(old.fileno()), target.stat()):
                continue
            temporary.replace(target)
            old.seek(0)
            late = old.read().decode(errors="surrogateescape")
        if late == now:
            return
        # Someone who had the old file open wrote to it as it was replaced.
        _save(temporary, _keep_both(now, ours, late), target)
        before = ours


def _take_in(temporary: Path, target: Path, before: str | None, now: str) -> None:
    ours = temporary.read_bytes().decode(errors="surrogateescape")
    merged = temporary.with_suffix(".new")
    _save(merged, _keep_both(before or "", ours, now), target)
    merged.replace(temporary)


def _keep_both(base: str, ours: str, theirs: str) -> str:
    """A merge that cannot fail, for a commit that can no longer be called off."""
    try:
        text = merge(plain(base), plain(ours), plain(theirs))
    except Conflict:
        known = {*plain(base).split("\n"), *plain(theirs).split("\n")}
        added = [line for line in plain(ours).split("\n") if line not in known]
        text = "\n".join([plain(theirs).removesuffix("\n"), *added, ""])
    return restyle(text, theirs)


def _current(target: Path) -> str | None:
    return target.read_bytes().decode(errors="surrogateescape") if target.exists() else None


def _writable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o222) and os.access(path, os.W_OK)


def _save(temporary: Path, text: str, target: Path) -> None:
    with temporary.open("wb") as file:
        if target.exists():
            shutil.copymode(target, temporary)
        file.write(text.encode(errors="surrogateescape"))
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    with suppress(OSError):  # some file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _translated(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
