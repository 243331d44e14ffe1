"""One user's workspace, as a pool opens it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ghost.api import Ghost
from ghost.base.clock import system_clock
from ghost.base.config import Config
from ghost.base.workspace import Workspace
from ghost.host.bridge import Host, guarded
from ghost.runtime.answers import Kept
from ghost.runtime.pool_budget import PoolBudget
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule import scheduler, status
from ghost.runtime.schedule.dispatch import Dispatcher, Work
from ghost.runtime.shared import Shared
from ghost.store.loss import refuse_loss
from ghost.store.runs import Run

if TYPE_CHECKING:
    from ghost.runtime.turn.turn import Answer, Incoming

EMBED_SECONDS = 1


@dataclass(frozen=True)
class TurnResult:
    runs: list[Run]
    more: bool  # is due now
    wake: float | None


class _PoolHost(Host):
    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        """Such work is runs that are queued. They wait for the user's turn, like all others."""
        return threading.current_thread()


@guarded
class UserGhost(Ghost):
    def __init__(
        self, place: Workspace, config: Config, notify: Callable[[str], None], shared: Shared
    ) -> None:
        refuse_loss(place)
        if is_new := not place.database.exists():
            place.create()
        self._shared = shared
        runtime = Runtime(config, place, notify, shared=shared)
        if is_new:  # the pool's crontab is older than this user, who has missed none of its fires
            runtime.store.settings.set("fires_checked", system_clock().timestamp())
        self._attach(runtime, _PoolHost)
        self._opened = self._inodes()
        self._deferred: list[Callable[[], None]] | None = None

    def take_turn(self, now: datetime | None = None) -> TurnResult:
        """Queue what is due, and execute one run. After a failure the rest waits for a tick."""
        runtime, control = self._runtime, self._control(now)
        dispatcher = Dispatcher(runtime, Work(), control, quota=1)
        crontab = scheduler.advance(runtime, control, dispatcher=dispatcher)
        wake = status.next_wake(runtime, crontab, control.clock())
        runs = dispatcher.ended
        more = any(not run.error for run in runs) and status.is_work_due(runtime, control.clock())
        return TurnResult(runs, more, wake.timestamp() if wake else None)

    def take_repeatable_turn(self, owner: str) -> TurnResult:
        """If it is lost, the next gives its runs the same ids, and so the same idempotency keys."""
        store = self._runtime.store
        store.runs.seed = f"{owner} {store.settings.get('last_tick')}"
        try:
            return self.take_turn()
        finally:
            store.runs.seed = None

    def next_wake(self) -> float | None:
        """When a turn would next find something to do."""
        runtime, now = self._runtime, system_clock()
        if not status.is_paused(runtime) and status.is_work_due(runtime, now):
            return now.timestamp()
        wake = status.next_wake(runtime, status.watch_quietly(runtime), now)
        return wake.timestamp() if wake else None

    def receive(self, incoming: Incoming, now: datetime | None) -> Answer | None:
        """The first half of `chat`: store the message. A score is answered at once."""
        from ghost.runtime.turn.turn import ChatTurn, Listener

        turn = ChatTurn(self._runtime, self._control(now), incoming, Listener(), self._host.entered)
        return turn.receive()

    def embed_more(self) -> bool:
        """Embed for a moment. True if passages still wait, and more time would help."""
        self.embed(EMBED_SECONDS)
        meaning = self._runtime.index.embeddings
        return bool(meaning and not self.paused and meaning.usable() and meaning.progress().waiting)

    def check_budget(self) -> None:
        """Raises DailyLimitError if a call to a metered model would pass a daily limit."""
        usage, models = self._runtime.usage, self._runtime.models
        assert isinstance(usage, PoolBudget)
        if any(models.get(alias).metered for alias in models.names()):
            usage.check(system_clock())

    def status(self, now: datetime | None = None) -> status.Status:
        """The last tick of a user with nothing to do may be long ago."""
        found = super().status(now)
        return replace(found, scheduler_running=True) if self._shared.has_scheduler else found

    @property
    def is_serial(self) -> bool:
        return self._runtime.models.get().serial

    @property
    def erasures(self) -> object:
        """Changes whenever text is forgotten, or a chat's memory removed as private."""
        return self._runtime.store.settings.get("chats_revision")

    @property
    def database_id(self) -> str:
        return self._runtime.store.settings.workspace_id()

    @property
    def has_its_files(self) -> bool:
        """False once a file of the open database is deleted: others then see an older state."""
        return None not in self._opened and self._inodes() == self._opened

    def _inodes(self) -> list[int | None]:
        def inode(suffix: str) -> int | None:
            with suppress(OSError):
                return Path(f"{self._runtime.workspace.database}{suffix}").stat().st_ino
            return None

        return [inode(suffix) for suffix in ("", "-wal", "-shm")]

    @contextmanager
    def tentative(self, answers: Kept) -> Iterator[list[Callable[[], None]]]:
        """For work that may be undone and repeated. Gives what to call if it is stored."""
        self._deferred = []
        try:
            with self._runtime.answers.reusing(answers):
                yield self._deferred
        finally:
            self._deferred = None

    def when_stored(self, callback: Callable[[], None]) -> None:
        if (deferred := self._deferred) is None:
            callback()
        else:
            deferred.append(callback)

    def rebuild_index(self) -> None:
        self._runtime.index.rebuild()

    def stop(self) -> None:
        """End the runs under way at their next step, and wait for none."""
        self._stop.set()
