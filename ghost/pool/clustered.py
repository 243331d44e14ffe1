"""Users in a cluster's bucket. Each call works on a copy, and a write ends in a swap of the head.

No process locks a user. A write that loses the swap is undone and made again on the newer
workspace, with the answers that models and services have given already.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ghost.base.config import Cluster, Config
from ghost.base.errors import ConfigError, GhostError, StorageError
from ghost.base.token import new_token
from ghost.base.workspace import Workspace
from ghost.cluster.bucket import MAX_TRIES, Bucket, back_off
from ghost.cluster.common import BucketLedger, Erasures, Scripts
from ghost.cluster.heads import Head, Heads
from ghost.cluster.temporal import Temporal
from ghost.host.active_calls import ClosedError
from ghost.pool import scripts
from ghost.pool.cache import Cache, Copy
from ghost.pool.open_workspaces import OpenWorkspaces
from ghost.pool.turns import Turns, slots_for
from ghost.pool.users import NOBODY, DeletedError, T, key_of
from ghost.pool.workspace import TurnResult, UserGhost
from ghost.runtime.answers import Kept
from ghost.runtime.attempt.execute import describe
from ghost.store.runs import Run

UPKEEP_SECONDS = 2
OVERDUE_SECONDS = 3600  # then Temporal may have lost the workflow, and is asked again
READERS = 16
_WIPED = "The cache was deleted while in use. Try again."
_BUSY = "Too many calls are changing this user at once. Nothing was stored. Try again."


class ClusterUsers:
    def __init__(
        self,
        folder: Path,
        config: Config,
        settings: Cluster,
        workspaces: OpenWorkspaces,
        notify: Callable[[str], None],
        on_idle: Callable[[], None],
    ) -> None:
        if any(folder.glob("users/*/*")):
            raise ConfigError(
                f"{folder} holds users, and with [cluster] it would be only a cache. Move them "
                "with `ghost cluster push`, or name another folder."
            )
        self._config = config
        self._workspaces = workspaces
        self._notify = notify
        self._on_idle = on_idle
        self._temporal = Temporal(settings)
        self._bucket = bucket = Bucket(settings)
        bucket.check()
        self.ledger = BucketLedger(bucket, config.limits.pool_daily_tokens)
        self._heads = Heads(bucket)
        self._erasures = Erasures(bucket)
        self._cache = Cache(folder / ".pool", settings.cached_users, self._heads, workspaces)
        self._scripts = Scripts(bucket, self._cache.folder / "scripts")
        self._scripts.publish(scripts.TEMPLATE, only_first=True)
        self._admin_key = "", 0.0
        self._closed = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, name="ghost-cache", daemon=True)
        self._upkeep.start()

    def ids(self) -> list[str]:
        return [head.user for head in self._all().values()]

    def look_up(self, key: str) -> tuple[str, list[str]] | None:
        head = self._heads.get(key)
        return (head.user, head.tokens) if head else None

    def change_tokens(self, user: str, change: Callable[[list[str]], list[str]]) -> None:
        for attempt in range(MAX_TRIES):
            head = self._heads.get(key := key_of(user))
            if not head or self._heads.swap(key, head, replace(head, tokens=change(head.tokens))):
                return
            back_off(attempt)
        raise StorageError(_BUSY)

    @contextmanager
    def reading(self, user: str) -> Iterator[UserGhost]:
        if user:
            with self._cache.lease(key_of(user)) as copy:
                if copy.head and copy.head.packs:
                    with self._opened(copy, user) as ghost:
                        yield ghost
                    if copy.replica.is_wiped:  # so files may have been missing
                        raise StorageError(_WIPED)
                    return
        if not Workspace(root := self._cache.folder / "nobody").database.exists():
            self._workspaces.drop(root)  # the cache has been wiped
        with self._workspaces.use(root, NOBODY) as ghost:
            yield ghost

    def write(self, user: str, work: Callable[[UserGhost], T]) -> T:
        with self._lease_made(user) as copy:
            return self._transact(copy, work)

    def adopt(self, user: str, fill: Callable[[Path], None]) -> bool:
        with self._lease_made(user) as copy:
            if not copy.head or copy.head.packs:
                return False
            copy.is_unwanted = True
            fill(copy.replica.root)
            with self._opened(copy, user) as ghost:
                return self._commit(copy, copy.head, ghost, ghost.next_wake())

    def delete(self, user: str) -> bool:
        found = self._heads.get(key := key_of(user))
        self._heads.delete(key)
        self._announce(key)
        return bool(found)

    def scripts(self) -> Path:
        return self._scripts.folder

    def set_scripts(self, source: Path) -> None:
        before = scripts.schedule_digest(self.scripts(), self._config)
        self._scripts.publish(source)
        if scripts.schedule_digest(self.scripts(), self._config) != before:
            self.wake_all()

    def wake_all(self) -> None:
        with ThreadPoolExecutor(READERS) as threads:
            list(threads.map(lambda key: self._temporal.wake_by(key, 0), self._heads.keys()))

    def admin_key(self, *, renew: bool = False) -> str:
        if renew or time.monotonic() > self._admin_key[1]:
            new = new_token().encode()
            key = self._bucket.update("admin-key", lambda old: None if old and not renew else new)
            self._admin_key = (key or new).decode(), time.monotonic() + UPKEEP_SECONDS
        return self._admin_key[0]

    def tick(self, now: datetime | None, stop: threading.Event) -> list[Run]:
        """It reads every head, so it is for tests and small jobs. Workers need no ticks."""
        heads, seconds = self._all(), now.timestamp() if now else time.time()

        def take(key: str) -> TurnResult:
            try:
                return self.write(heads[key].user, lambda ghost: ghost.take_turn(now))
            except GhostError as error:
                self._notify(f"{heads[key].user!r}: {error}")
                return TurnResult([], False, None)

        self._scripts.refresh()
        due = [key for key, head in heads.items() if head.wake is not None and head.wake <= seconds]
        return Turns(take, stop).finish(due, self._slots)

    def serve(self, stop: threading.Event) -> None:
        self._temporal.check()
        self._temporal.work(self._turn, self._slots(), stop)

    def check(self) -> None:
        self._bucket.get("admin-key")
        self._temporal.check()

    def gauges(self) -> dict[str, int]:
        return {"cached_users": len(self._cache)}

    def close(self) -> None:
        self._closed.set()
        self._upkeep.join()
        self._cache.close()

    def _slots(self) -> int:
        with self.reading(NOBODY) as ghost:
            return slots_for(ghost)

    def _all(self) -> dict[str, Head]:
        with ThreadPoolExecutor(READERS) as threads:
            keys = self._heads.keys()
            found = zip(keys, threads.map(self._heads.get, keys), strict=True)
            return {key: head for key, head in found if head}

    @contextmanager
    def _lease_made(self, user: str) -> Iterator[Copy]:
        with self._cache.lease(key := key_of(user)) as copy:
            if not copy.head:
                self._heads.create(key, user)
            if not copy.head or not copy.head.etag:  # this thread has committed since it read one
                self._cache.catch_up(copy)
            yield copy

    @contextmanager
    def _opened(self, copy: Copy, user: str) -> Iterator[UserGhost]:
        if not self._scripts.are_there:  # the cache has been wiped
            self._scripts.refresh()
        with self._workspaces.use(copy.replica.root, user) as ghost:
            database = copy.head.database if copy.head else ""
            if _is_wiped(copy, ghost) or database not in ("", ghost.database_id):
                copy.replica.remove()
                raise StorageError(_WIPED)
            if copy.replica.index_is_wrong:
                ghost.rebuild_index()
                copy.replica.index_is_wrong = False
            yield ghost

    def _turn(self, key: str) -> float | None:
        """What Temporal asks for. Returns when to ask again."""
        try:
            self._scripts.refresh()
            with self._cache.lease(key) as copy:
                if copy.head and not copy.head.packs:  # the first upload is under way, or failed
                    age = time.time() - copy.head.born / 1e9
                    return time.time() + max(age, 1) if age < OVERDUE_SECONDS else None
                owner = f"{key} {copy.head and copy.head.born}"
                self._transact(copy, lambda ghost: ghost.take_repeatable_turn(owner), is_turn=True)
                self._heads.sweep(key)
                return copy.head.wake if copy.head else None
        except DeletedError:
            self._heads.sweep(key)
            return None
        except Exception as error:
            if not isinstance(error, ClosedError):
                self._notify(f"A turn failed, and will be tried again: {describe(error)}")
            raise

    def _transact(self, copy: Copy, work: Callable[[UserGhost], T], *, is_turn: bool = False) -> T:
        answers: Kept = {}
        first = copy.head
        for attempt in range(MAX_TRIES):
            if not (head := copy.head) or not first or head.born != first.born:
                raise DeletedError
            result: T | Exception
            copy.replica.begin()
            with self._opened(copy, head.user) as ghost, ghost.tentative(answers) as deferred:
                revision, erasures = ghost.dashboard.revision(), ghost.erasures
                agents = self._scripts.stamps()
                try:
                    result = work(ghost)
                except Exception as error:  # what it stored before that stays, as on one machine
                    result = error
                if _is_wiped(copy, ghost):  # also if the user is deleted
                    copy.replica.remove()
                    is_stored = False
                elif agents is None or agents != self._scripts.stamps():
                    is_stored = False  # a run may have lacked its agent
                elif head.packs and not (
                    ghost.dashboard.revision() != revision or copy.replica.has_changed_files()
                ):
                    is_stored, copy.replica.is_dirty = True, False
                else:
                    is_stored = self._commit(
                        copy,
                        head,
                        ghost,
                        _wake_after(ghost, result),
                        is_erasure=ghost.erasures != erasures,
                        is_turn=is_turn,
                    )
            if is_stored:
                for callback in deferred:
                    callback()
                if isinstance(result, Exception):
                    raise result
                return result
            back_off(attempt)
            self._cache.catch_up(copy)
        raise StorageError(_BUSY)

    def _commit(
        self,
        copy: Copy,
        head: Head,
        ghost: UserGhost,
        wake: float | None,
        *,
        is_erasure: bool = False,
        is_turn: bool = False,
    ) -> bool:
        """False if another commit came first."""
        database, change = ghost.database_id, copy.replica.change(whole=is_erasure)
        if _is_wiped(copy, ghost):  # so the change may lack what was written
            raise StorageError(_WIPED)
        pack = self._heads.upload(copy.key, head, change.content)
        if not is_turn:  # whose answer tells Temporal
            wake = self._ask_for_turn(copy.key, head.wake, wake)
        packs, erasures = [*head.packs[: change.kept], pack], head.erasures + is_erasure
        new = replace(head, database=database, packs=packs, wake=wake, erasures=erasures, etag="")
        if not self._heads.swap(copy.key, head, new):
            self._heads.discard([pack])
            return False
        copy.replica.accept(change, pack)
        copy.head = new
        self._heads.discard(head.packs[change.kept :])
        if is_erasure:
            self._heads.sweep(copy.key)
            self._announce(copy.key)
        return True

    def _ask_for_turn(self, key: str, promised: float | None, wake: float | None) -> float | None:
        """Before the swap, so that no crash leaves work without a turn.

        A turn that comes too early to see the work swaps the head itself. One of the two swaps
        then loses, and is made again. So this comes last: a turn would outrun each long upload.
        """
        is_promised = promised is not None and promised > time.time() - OVERDUE_SECONDS
        if wake is None or (promised is not None and is_promised and promised <= wake):
            return promised
        self._temporal.wake_by(key, wake)
        return wake

    def _announce(self, key: str) -> None:
        self._erasures.announce(key)
        self._cache.purge((key,))
        self._cache.remove_abandoned()

    def _keep_up(self) -> None:
        while not self._closed.wait(UPKEEP_SECONDS):
            with suppress(GhostError, OSError):  # the next call to the bucket will say so
                self._cache.remove_unused()
                count, starts = self._erasures.news()
                if starts:
                    self._cache.purge(starts)
                    self._cache.remove_abandoned()
                self._erasures.dealt_with(count)
                self._scripts.refresh()
                if not self._cache.is_in_use:
                    self._on_idle()


def _is_wiped(copy: Copy, ghost: UserGhost) -> bool:
    return copy.replica.is_wiped or not ghost.has_its_files


def _wake_after(ghost: UserGhost, result: object) -> float | None:
    if isinstance(result, TurnResult):
        return time.time() if result.more else result.wake
    return ghost.next_wake()
