"""The keyword index over a workspace's files and chats. It is derived, and repairs itself."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeVar

from ghost.base.db import Database
from ghost.base.errors import InputError, StorageError
from ghost.base.secrets import mask
from ghost.base.workspace import Workspace
from ghost.search import files
from ghost.search.documents import KINDS, TITLE_CHARS, kind_of
from ghost.search.filters import Filter
from ghost.search.history import History, HistoryError, digest
from ghost.search.places import Places
from ghost.search.ranking import Hit, best_staged, best_stored
from ghost.search.store import Store, is_damage
from ghost.search.words import name_key, query_words

if TYPE_CHECKING:
    from ghost.search.graph import Graph

__all__ = ["KINDS", "Hit", "Index"]

# Above this many files and with no watch, a scan of the folders is trusted for a second.
MANY_FILES = 500
SCAN_SECONDS = 1.0

T = TypeVar("T")


class Index:
    """Safe to share between threads. Other processes may use the same workspace."""

    def __init__(
        self, workspace: Workspace, db: Database, warn: Callable[[str], None], zone: tzinfo = UTC
    ) -> None:
        self._root = workspace.root
        self._path = workspace.state / "index.db"
        self._history = History(db.path)
        self._places = Places(workspace, self._history, zone)
        self._warn = warn
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._next_scan = 0.0
        self._files = files.Follower(workspace)
        self._warned: set[tuple[str, str]] = set()

    def search(
        self,
        query: str,
        *,
        within: Sequence[str] | Filter | None = None,
        limit: int = 10,
        staged: Mapping[str, str | None] = MappingProxyType({}),
    ) -> list[Hit]:
        """The best passage of each matching file and message, best first.

        `staged` maps paths to text that stands in for the file, or to None for a deleted one.
        """
        only = within if isinstance(within, Filter) else Filter.of(within)
        kinds = list(only.kinds)
        staged = {p: text if text and only.admits(p, text) else None for p, text in staged.items()}
        if limit < 0:
            raise InputError(f"The limit of a search cannot be negative, and is {limit}.")
        words = query_words(query)
        if not words or not limit:
            return []

        def find(store: Store) -> list[Hit]:
            if kinds != ["chats"]:
                self._scan(store)
            if "chats" in kinds:
                self._history.update(store)
            hits, outdated = self._stored_hits(store, words, only, limit, staged)
            if outdated:
                self._scan(store, now=True)
                self._history.update(store, reconcile="chats" in outdated)
                hits, _ = self._stored_hits(store, words, only, limit, staged)
            hits = best_staged(store, words, kinds, staged) + hits
            best = sorted(hits, key=lambda hit: -hit.score)[:limit]
            return [self._places.add(hit, staged) for hit in best]

        return self._use(find)

    def find_note(self, title: str) -> str | None:
        """The path of the note with this file name, title or alias."""

        def look_up(store: Store) -> list[str]:
            return store.db.column(
                "SELECT path FROM names JOIN sources ON id = source WHERE name = ?"
                " ORDER BY path NOT GLOB 'notes/*', path NOT LIKE 'notes/Ghost/%',"
                " rank, length(path), path",
                name_key(title),
            )

        def find(store: Store) -> str | None:
            self._scan(store)
            paths = look_up(store)
            if paths and not (self._root / paths[0]).exists():
                self._scan(store, now=True)
                paths = look_up(store)
            return next(iter(paths), None)

        return self._use(find)

    def text(self, path: str) -> str:
        """A file as the index reads it, secrets included. Empty if it cannot be read."""
        return self._places.text(path)

    def graph(self) -> Graph:
        """The files and their links as they are now. The caller may change it freely."""
        from ghost.search.graph import load

        def read(store: Store) -> Graph:
            self._scan(store, now=True)
            return load(store, self._places.workspace.folders)

        return self._use(read)

    def touch(self, paths: Iterable[str]) -> None:
        """Index these written or deleted files now. A failure only warns: they are safe on disk."""
        searched = [path for path in paths if kind_of(path)]

        def update(store: Store) -> None:
            # Where letter case is ignored, notes/ may really be Notes/: a scan finds its name.
            folders = {entry.name for entry in self._root.iterdir() if not entry.is_symlink()}
            exact = [path for path in searched if path.partition("/")[0] in folders]
            exact = [path for path in exact if not files.is_among_scripts(path)]
            if len(exact) < len(searched):
                self._next_scan = 0.0
            with store.lock():
                files.update(store, self._root, exact)

        try:
            if searched:
                self._use(update)
        except StorageError as error:
            self._next_scan = 0.0
            self._warn(f"The search index is behind the files. {error}")

    def problems(self) -> list[tuple[str, str]]:
        """Each path that is not fully searched, and why."""

        def find(store: Store) -> list[tuple[str, str]]:
            self._scan(store, now=True)
            return self._problems(store)

        return self._use(find)

    def refresh(self) -> None:
        """Catch up with the files and chats now."""
        self._use(self._refresh)

    def rebuild(self) -> None:
        with self._lock:
            self._use(Store.discard)
            self._store = None
            self.refresh()

    def purge(self) -> None:
        """Catch up, then wipe every trace of removed text from the index's files."""

        def scrub(store: Store) -> None:
            self._scan(store, now=True)
            self._history.update(store, reconcile=True)
            store.scrub()

        self._use(scrub)

    def close(self) -> None:
        with self._lock:
            self._history.close()
            self._files.close()
            if self._store:
                self._store.db.close()
                self._store = None

    def _use(self, action: Callable[[Store], T]) -> T:
        """Do `action`; if the index turns out to be damaged, do it again on a new one."""
        with self._lock:
            try:
                try:
                    return action(self._open())
                except StorageError as error:
                    if isinstance(error, HistoryError) or not is_damage(error) or not self._store:
                        raise
                    self._store.discard()
                    self._store = None
                    return action(self._open())
            except OSError as error:
                raise StorageError(
                    f"Cannot update {self._path}: {error.strerror}. Check the folder's permissions "
                    "and free space."
                ) from error

    def _open(self) -> Store:
        if self._store and not self._store.is_current():
            self._store.db.close()
            self._store = None
        if self._store is None:
            self._store = Store(self._path)
            self._next_scan = 0.0
        return self._store

    def _refresh(self, store: Store) -> None:
        self._scan(store, now=True)
        self._history.update(store)

    def _scan(self, store: Store, *, now: bool = False) -> None:
        started = time.monotonic()
        if now or not self._files.follow(store):
            if not now and started < self._next_scan:
                return
            self._files.scan(store)
            many = len(self._files.listing.stamps) > MANY_FILES
            self._next_scan = started + SCAN_SECONDS if many else 0.0
        for problem in self._problems(store):
            if problem not in self._warned:
                self._warned.add(problem)
                self._warn(": ".join(problem))

    def _problems(self, store: Store) -> list[tuple[str, str]]:
        rows = store.db.rows("SELECT path, problem FROM sources WHERE problem IS NOT NULL")
        return sorted([*((row[0], row[1]) for row in rows), *self._files.listing.skipped.items()])

    def _stored_hits(
        self,
        store: Store,
        words: list[str],
        only: Filter,
        limit: int,
        staged: Mapping[str, str | None],
    ) -> tuple[list[Hit], set[str]]:
        """Hits that were checked against their sources, and the kinds found to be out of date."""
        hits: list[Hit] = []
        outdated = set()
        for source, text, score in best_stored(store, words, only, limit):
            kind, path = source["kind"], source["path"]
            if path in staged:
                continue
            if path is None:
                message = self._history.message(source["seq"])
                if message and digest(message) == source["digest"]:
                    title = mask(message["title"])[:TITLE_CHARS]
                    hits.append(Hit(kind, None, message["chat"], message["id"], title, text, score))
                else:
                    outdated.add(kind)
            else:
                exists, same = self._compare(source)
                if exists:
                    hits.append(Hit(kind, path, None, None, source["title"], text, score))
                if not same:
                    outdated.add(kind)
            if len(hits) == limit:
                break
        return hits, outdated

    def _compare(self, source: sqlite3.Row) -> tuple[bool, bool]:
        """Whether an indexed file exists, and whether it looks unchanged."""
        try:
            status = files.status_of(self._root, source["path"])
        except OSError:
            return False, False
        return True, source["stamp"] in ("", files.stamp(status))
