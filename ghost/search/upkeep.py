"""Keeping the index equal to the workspace. It is derived, and repairs itself."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, TypeVar

from ghost.base.errors import StorageError
from ghost.base.workspace import Workspace
from ghost.search import file_index, graph_index
from ghost.search.chat_index import ChatIndexer
from ghost.search.database import IndexCopy, IndexFile, is_damage
from ghost.search.documents import (
    kind_of,
)
from ghost.search.locations import Locator
from ghost.search.statement_index import wipe
from ghost.store.database import Database, is_unwritable
from ghost.store.searchable_messages import ChatReadError

if TYPE_CHECKING:
    pass


# Above this many files and with no watch, a scan of the folders is trusted for a second.
MANY_FILES = 500
SCAN_SECONDS = 1.0
SEARCH_BATCHES = 3  # of messages that a search indexes before it answers

T = TypeVar("T")


class Upkeep:
    def __init__(
        self, workspace: Workspace, db: Database, warn: Callable[[str], None], zone: tzinfo
    ) -> None:
        self._root = workspace.root
        self._path = workspace.state / "index.db"
        self._chats = ChatIndexer(db.path)
        self._locator = Locator(workspace, self._chats, zone)
        self._warn = warn
        self._lock = threading.RLock()
        self._file: IndexFile | None = None
        self._next_scan = 0.0
        self._files = file_index.FileIndexer(workspace)
        self._warned: set[str] = set()
        self._caught_up: IndexFile | None = None

    def touch(self, paths: Iterable[str]) -> None:
        """Index these written or deleted files now. A failure only warns: they are safe on disk."""
        searched = [path for path in paths if kind_of(path)]

        def update(index: IndexFile) -> None:
            # Where letter case is ignored, notes/ may really be Notes/: a scan finds its name.
            folders = {entry.name for entry in self._root.iterdir() if not entry.is_symlink()}
            exact = [path for path in searched if path.partition("/")[0] in folders]
            exact = [path for path in exact if not file_index.is_among_scripts(path)]
            if len(exact) < len(searched):
                self._next_scan = 0.0
            with index.lock():
                file_index.update(index, self._root, exact)

        try:
            if searched:
                self._use_file(update)
        except StorageError as error:
            self._next_scan = 0.0
            self._warn(f"The search index is behind the files. {error}")

    def changed_files(self, reader: str) -> tuple[list[str], bool, Callable[[], None]]:
        """The files that have changed or gone, and a function to call once they are dealt with.

        A `reader` that is new to this index gets every file, which the second value says.
        """

        def find(index: IndexFile) -> tuple[list[str], bool, Callable[[], None]]:
            self._scan(index)
            rows = index.db.rows("SELECT number, path FROM edited ORDER BY number")
            paths = [path for _, path in rows]
            if is_new := index.meta("reader") != reader:
                paths += index.db.column("SELECT path FROM sources WHERE path IS NOT NULL")

            def done(current: IndexFile) -> None:
                if current is index and (rows or is_new):
                    with index.lock():
                        last = rows[-1][0] if rows else 0
                        index.db.execute("DELETE FROM edited WHERE number <= ?", last)
                        index.set_meta("reader", reader)

            return paths, is_new, lambda: self._use(done)

        return self._use(find)

    def problems(self) -> list[tuple[str, str]]:
        """Each path that is not fully searched, and why."""

        def find(index: IndexFile) -> list[tuple[str, str]]:
            self._scan(index, now=True)
            return self._problems(index)

        return self._use_file(find)

    def refresh(self) -> None:
        """Catch up with the files and chats now."""
        self._use_file(self._refresh)

    def rebuild(self) -> None:
        """Read everything again. Only the vectors of unchanged text are kept."""
        with self._lock:
            self._file = self._use_file(IndexFile.renewed)
            self.refresh()
            self._use(lambda index: index.prune(everywhere=True))

    def purge(self) -> None:
        """Catch up, then wipe every trace of removed text from the index's files."""

        def scrub(index: IndexFile) -> None:
            self._scan(index, now=True)
            self._chats.update(index, reconcile=True)
            graph_index.update(index, self._locator.workspace)
            with index.lock(), index.db.transaction():
                # A deleted file's name goes too. With no reader, the next one looks at every file.
                gone = "path NOT IN (SELECT path FROM sources WHERE path IS NOT NULL)"
                if index.db.execute(f"DELETE FROM edited WHERE {gone}"):
                    index.set_meta("reader", None)
            wipe(index)
            index.scrub()

        self._use_file(scrub)

    def close(self) -> None:
        with self._lock:
            self._chats.close()
            self._files.close()
            if self._file:
                self._file.db.close()
                self._file = None

    def _use(self, action: Callable[[IndexFile], T]) -> T:
        """Do `action`, on a copy in memory while the disk takes no writes."""
        with self._lock:
            if not (isinstance(self._file, IndexCopy) and self._file.is_current()):
                try:
                    return self._use_file(action)
                except StorageError as error:
                    if isinstance(error, ChatReadError) or not is_unwritable(error):
                        raise
                    self._warn_once(f"The search index is kept in memory for now. {error}")
                if self._file:
                    self._file.db.close()
                self._file, self._next_scan = IndexCopy(self._path), 0.0
            return action(self._file)

    def _use_file(self, action: Callable[[IndexFile], T]) -> T:
        """Do `action`; if the index turns out to be damaged, do it again on a new one."""
        with self._lock:
            try:
                try:
                    return action(self._open())
                except StorageError as error:
                    if isinstance(error, ChatReadError) or not is_damage(error) or not self._file:
                        raise
                    self._file.discard()
                    self._file = None
                    return action(self._open())
            except OSError as error:
                raise StorageError(
                    f"Cannot update {self._path}: {error.strerror}. Check the folder's permissions "
                    "and free space."
                ) from error

    def _open(self) -> IndexFile:
        if self._file and (isinstance(self._file, IndexCopy) or not self._file.is_current()):
            self._file.db.close()
            self._file = None
        if self._file is None:
            self._file = IndexFile(self._path)
            self._next_scan = 0.0
        return self._file

    def _refresh(self, index: IndexFile) -> None:
        self._scan(index, now=True)
        self._chats.update(index)
        index.prune()

    def _catch_up(self, index: IndexFile, kinds: Sequence[str], words: Sequence[str] = ()) -> None:
        """Of a long backlog of messages it takes a part, and those that have `words`."""
        if list(kinds) != ["chats"]:
            self._scan(index)
        if "chats" in kinds and not self._chats.update(index, batches=SEARCH_BATCHES):
            self._chats.add_early(index, words)
            self._warn_once(
                "Search is still indexing the chats, and finds the rest by keyword. "
                "`ghost reindex` finishes that now, and `ghost serve` in the background."
            )
        index.prune()
        self._caught_up = index

    def _warn_once(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._warn(line)

    def _scan(self, index: IndexFile, *, now: bool = False) -> None:
        started = time.monotonic()
        if now or not self._files.follow(index):
            if not now and started < self._next_scan:
                return
            self._files.scan(index)
            many = len(self._files.listing.stamps) > MANY_FILES
            self._next_scan = started + SCAN_SECONDS if many else 0.0
        for problem in self._problems(index):
            self._warn_once(": ".join(problem))

    def _problems(self, index: IndexFile) -> list[tuple[str, str]]:
        rows = index.db.rows("SELECT path, problem FROM sources WHERE problem IS NOT NULL")
        return sorted([*((row[0], row[1]) for row in rows), *self._files.listing.skipped.items()])
