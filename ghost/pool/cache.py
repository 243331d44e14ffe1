"""One process's copies of workspaces that live in a bucket. A copy serves one thread at a time."""

from __future__ import annotations

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ghost.base.errors import StorageError
from ghost.base.locks import is_locked, locked
from ghost.cluster.bucket import MAX_TRIES, back_off
from ghost.cluster.heads import Head, Heads
from ghost.cluster.replica import Replica
from ghost.pool.open_workspaces import OpenWorkspaces
from ghost.store.migrations import MIGRATIONS

PATIENCE_SECONDS = 1  # for a copy that is in use; then another is made
UNUSED_SECONDS = 3600


@dataclass(eq=False)
class Copy:
    key: str
    replica: Replica
    head: Head | None = None  # what it is a copy of
    thread: int | None = None  # that is using it
    used: float = 0
    is_unwanted: bool = False


class Cache:
    def __init__(self, state: Path, limit: int, heads: Heads, workspaces: OpenWorkspaces) -> None:
        name = os.urandom(6).hex()
        self.folder = state / "cache" / name
        self._state = state
        self._limit = limit
        self._heads = heads
        self._workspaces = workspaces
        self._copies: dict[str, list[Copy]] = {}  # the most recently used last
        self._changed = threading.Condition()
        self._held = ExitStack()
        with locked(state / "opening.lock"):
            self._held.enter_context(locked(state / f"cache-{name}.lock"))
        self.remove_abandoned()

    def __len__(self) -> int:
        return len(self._copies)

    @property
    def is_in_use(self) -> bool:
        return any(copy.thread for copy in self._all())

    @contextmanager
    def lease(self, key: str) -> Iterator[Copy]:
        """A copy that is up to date. A thread that has one of this user's gets the same again,
        unless it is a callback of a write that is under way there.
        """
        with self._changed:
            held = (c for c in self._copies.get(key, ()) if c.thread == threading.get_ident())
            copy = next((each for each in held if not each.replica.is_dirty), None)
        try:
            with ExitStack() as taken:
                if not copy:
                    taken.callback(self._give_back, copy := self._take(key))
                    self.catch_up(copy)
                yield copy
        except OSError as error:
            raise StorageError(f"Cannot use the cache {self.folder}: {error}.") from error

    def catch_up(self, copy: Copy) -> None:
        """Make the copy what the bucket has now, which undoes what was not committed."""
        for attempt in range(MAX_TRIES):
            head = self._heads.get(copy.key)
            if _lineage(head) != _lineage(copy.head) or not copy.replica.is_whole:
                self._remove(copy.replica)
                copy.replica = self._new_replica()
            copy.head = head
            if not head or not head.packs:
                return
            if copy.replica.pull(head.packs, self._heads.download):
                if copy.replica.format != len(MIGRATIONS):  # opening it migrates, or refuses
                    self._workspaces.drop(copy.replica.root)
                return
            back_off(attempt)
        raise StorageError("The bucket lacks a part of this user's workspace.")

    def purge(self, starts: tuple[str, ...]) -> None:
        """Of the copies whose keys start so, remove those with forgotten or deleted text."""
        for copy in self._all():
            replica, known = copy.replica, copy.head
            if known and copy.key.startswith(starts):
                head = self._heads.get(copy.key)
                if _lineage(head) != _lineage(known):
                    self._evict(copy)
                if not head or head.born != known.born:  # a run under way is not waited for
                    self._remove(replica)

    def remove_unused(self) -> None:
        """Also in case news of an erasure was lost with the process that was to send it."""
        for copy in self._all():
            if copy.thread is None and copy.used < time.monotonic() - UNUSED_SECONDS:
                self._evict(copy)

    def remove_abandoned(self) -> None:
        """The caches of processes that have ended."""
        if self._state.is_dir():
            with locked(self._state / "opening.lock"):
                for folder in self.folder.parent.glob("*"):
                    if folder != self.folder and not is_locked(self._lock_of(folder)):
                        shutil.rmtree(folder, ignore_errors=True)
                        self._lock_of(folder).unlink(missing_ok=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._lock_of(self.folder).unlink(missing_ok=True)
        self._held.close()

    def _lock_of(self, folder: Path) -> Path:
        return self._state / f"cache-{folder.name}.lock"

    def _all(self) -> list[Copy]:
        with self._changed:
            return [copy for copies in self._copies.values() for copy in copies]

    def _new_replica(self) -> Replica:
        return Replica(self.folder / os.urandom(6).hex())

    def _take(self, key: str) -> Copy:
        def free() -> Copy | None:
            return next((copy for copy in self._copies.get(key, ()) if copy.thread is None), None)

        with self._changed:
            self._changed.wait_for(lambda: key not in self._copies or free(), PATIENCE_SECONDS)
            copy = free() or Copy(key, self._new_replica())
            self._copies[key] = [*(c for c in self._copies.pop(key, ()) if c is not copy), copy]
            copy.thread = threading.get_ident()
            return copy

    def _give_back(self, copy: Copy) -> None:
        with self._changed:
            copy.thread, copy.used = None, time.monotonic()
            unwanted = [copy] if copy.is_unwanted or not copy.head else []
            if len(self._copies) - len(unwanted) > self._limit:
                unwanted += next(iter(self._copies.values()))
            going = [each for each in unwanted if self._unlist(each)]
            self._changed.notify_all()
        for each in going:
            self._remove(each.replica)

    def _evict(self, copy: Copy) -> None:
        if self._unlist(copy):
            self._remove(copy.replica)

    def _unlist(self, copy: Copy) -> bool:
        """False if it is in use. It then goes when it is given back."""
        with self._changed:
            copy.is_unwanted = True
            if copy.thread is not None:
                return False
            self._copies[copy.key] = [c for c in self._copies.get(copy.key, ()) if c is not copy]
            if not self._copies[copy.key]:
                del self._copies[copy.key]
            return True

    def _remove(self, replica: Replica) -> None:
        self._workspaces.drop(replica.root)
        replica.remove()


def _lineage(head: Head | None) -> tuple[int, int] | None:
    """While this is the same, a copy holds no text that has been erased."""
    return (head.born, head.erasures) if head else None
