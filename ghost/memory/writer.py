"""The one place that writes memory files: all of a set or none, whenever the process dies.

New text goes to temporary files first. One SQLite transaction then records the caller's rows and
marks those files as committed. Before it, a crash leaves only temporary files, which the next
holder of the lock deletes; after it, that holder moves the remaining ones into place.
"""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import signal
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ghost.base.atomic_write import is_writable
from ghost.base.errors import Conflict, InputError, StorageError
from ghost.base.locks import locked
from ghost.base.text import MAX_FILE_BYTES
from ghost.base.workspace import Workspace
from ghost.memory.merge import merge, plain, restyle
from ghost.store.edits import Edit
from ghost.store.intents import Intent
from ghost.store.store import Store

LATE_WRITE_SECONDS = 1.0  # how long a program that has a replaced file open may take to finish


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
        self, workspace: Workspace, store: Store, on_write: Callable[[list[str]], None]
    ) -> None:
        self._workspace = workspace
        self._transaction = store.transaction
        self._intents = store.intents
        self._on_write = on_write

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace, with any commit that was cut short settled first."""
        with locked(self._workspace.state / "workspace.lock"):
            self._settle()
            yield

    def recover(self) -> None:
        if self._intents.exist():
            with self.locked():
                pass

    def write(self, edits: Sequence[Edit], record: Callable[[], None]) -> None:
        """Make the edits and `record`'s database changes, as one. Call it inside `locked`."""
        edits = [edit for edit in edits if edit.before != edit.after]
        try:
            self._prepare(edits)
            with self._transaction(durable=True):
                record()
                self._intents.commit()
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
            if edit.path.startswith("/") and str(target) != edit.path:  # a repository's file
                raise StorageError(f"Cannot write {edit.path}: it has become a link to {target}.")
            if closed := self._workspace.folder_of(target):
                raise StorageError(
                    f"Cannot write {edit.path}: it leads into {closed}, which is read-only."
                )
            with _translated(edit.path):
                folder = next(parent for parent in target.parents if parent.exists())
                if not folder.is_dir():
                    raise NotADirectoryError(errno.ENOTDIR, f"{folder.name} is not a folder")
                # A rename would replace a read-only file, but its owner meant it to stay.
                for place in (folder, target):
                    if place.exists() and not is_writable(place):
                        raise PermissionError(errno.EACCES, f"{place.name} is read-only")
            if edit.after is not None:
                temporaries[edit.path] = folder / f".ghost-{os.urandom(6).hex()}.tmp"
        # Relative, so that a workspace may be moved between a crash and the next start.
        names = {p: os.path.relpath(t, self._workspace.root) for p, t in temporaries.items()}
        self._intents.add(Intent(edit.path, names.get(edit.path), edit.before) for edit in edits)
        for edit in edits:
            if edit.after is not None:
                with _translated(edit.path):
                    _save(temporaries[edit.path], edit.after, self._target(edit.path))
        for folder in {temporary.parent for temporary in temporaries.values()}:
            _sync(folder)

    def _settle(self) -> None:
        intents = self._intents.all()
        if not intents:
            return
        for path, name, before, committed in intents:
            with _translated(path):
                if name and committed:
                    self._move_in(path, self._workspace.root / name, before)
                elif name:
                    (self._workspace.root / name).unlink(missing_ok=True)
                elif committed:
                    _delete(self._target(path), before)
        self._on_write([intent.path for intent in intents])
        self._intents.clear()

    def _move_in(self, path: str, temporary: Path, before: str | None) -> None:
        """Put new text in place. Editors take no lock, so look for an edit before and after.

        Each turn of the loop starts from what a crash would leave. While the intent's temporary
        file exists, it holds a change to `before` that is still to be made. Once it is gone, `old`
        is the file that it replaced, and whatever sets that apart from `before` is a late edit.
        """
        target, old = self._target(path), temporary.with_suffix(".old")
        target.parent.mkdir(parents=True, exist_ok=True)
        while True:
            spare = temporary.with_suffix(".new" if temporary.suffix == ".tmp" else ".tmp")
            if temporary.exists():
                ours, now = _current(temporary), _current(target)
                if now is None or now == before or temporary.samefile(target):
                    _swap(temporary, target, old)
                    continue
                if before is None and ours and ours in now:  # linked in, then saved by an editor
                    old.unlink(missing_ok=True)
                    temporary.unlink()
                    continue
                theirs: str | None = now
            else:
                _sync(target.parent)
                theirs = _last_text(old)
                if theirs in (None, before):
                    break
                ours = now = _current(target)
            # The text and its base must change as one, or a repeat would add the edit again.
            _save(spare, _keep_both(before or "", ours or "", theirs or ""), target)
            _sync(spare.parent)
            self._intents.rebase(path, os.path.relpath(spare, self._workspace.root), now)
            temporary, before = spare, now
        spare.unlink(missing_ok=True)
        old.unlink(missing_ok=True)


def _swap(temporary: Path, target: Path, old: Path) -> None:
    """Replace `target`, and keep what was there as `old`."""
    old.unlink(missing_ok=True)
    with suppress(OSError):  # it exists, or the disk has no hard links
        os.link(temporary, target)  # unlike a rename, this spares a file made a moment ago
    if target.exists() and temporary.samefile(target):
        temporary.unlink()
        return
    with suppress(OSError):
        os.link(target, old)
    temporary.replace(target)


def _delete(target: Path, before: str | None) -> None:
    """One that was edited is no longer ours to delete, so it is set aside before the last look."""
    aside = target.with_name(f".ghost-{zlib.crc32(os.fsencode(target.name)):08x}.old")
    if not aside.exists():  # after a crash, it may
        if _current(target) != before:
            return
        target.replace(aside)
    edited, now = _last_text(aside) or "", _current(target)
    if edited != before and now is None:
        aside.replace(target)
    elif edited != before and edited not in (now or ""):
        with target.open("ab") as file:
            file.write(b"\n" + aside.read_bytes())
    aside.unlink(missing_ok=True)
    _sync(target.parent)


def _last_text(old: Path) -> str | None:
    """The text of a replaced file, once those who had it open are done with it."""
    if sys.platform == "linux":
        deadline = time.monotonic() + LATE_WRITE_SECONDS
        with suppress(OSError), old.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would kill us
            while time.monotonic() < deadline:
                try:
                    # A read lease is refused while anyone has the file open for writing.
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                    break
                except BlockingIOError:
                    time.sleep(0.002)
    return _current(old)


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
