"""What a user interface needs beyond `Ghost`: paged lists, spending, the schedule, settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from ghost.chats.browse import Browser, ChatPage, Window
from ghost.host.bridge import Host, guarded
from ghost.runtime.attempt.execute import describe
from ghost.runtime.control import Control
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule.dispatch import Dispatcher
from ghost.runtime.schedule.status import quiet_times, watch_quietly
from ghost.store.messages import MessagePart
from ghost.store.moves import Move

if TYPE_CHECKING:
    from ghost.admin.run_now import Fired
    from ghost.admin.run_pages import ChatActivity, RunDetail, RunPage
    from ghost.admin.settings import ReflectionSettings
    from ghost.admin.spending import Spent
    from ghost.admin.timeline import Past
    from ghost.admin.timetable import AgentCache, Timetable
    from ghost.coding.drift_status import Drift
    from ghost.provenance.learned import Learned
    from ghost.provenance.library import Library


@guarded
class Dashboard:
    """A `Ghost` has one, as `dashboard`, and it closes with that `Ghost`."""

    def __init__(self, runtime: Runtime, host: Host, control: Callable[..., Control]) -> None:
        self._runtime = runtime
        self._host = host
        self._control = control

    def revision(self) -> str:
        """Changes whenever a chat, a vote or a run does, in any process. It is cheap to poll."""
        return self._runtime.store.db.revision

    def library(self) -> Library:
        """Paged lists, single files with receipts, backlinks and neighbourhoods. Reads only."""
        from ghost.provenance.library import Library

        return Library(self._runtime)

    def learned(self, limit: int = 20, *, before: int | None = None) -> Learned:
        """The statements and entries that runs have saved and that still stand, newest first."""
        from ghost.provenance.learned import learned

        return learned(self._runtime, limit, before)

    def past(self, path: str | None = None) -> Past:
        """What changed, and what held on a day: in one file, or in all."""
        from ghost.admin.timeline import Past

        return Past(self._runtime, path)

    def move(self, run: str) -> Move | None:
        """The first note that a run renamed or merged."""
        return next(iter(self._runtime.store.moves.of_run(run)), None)

    def subject(self, run: str) -> str | None:
        """The words of the statement that a removal or a correction was of."""
        from ghost.admin.run_pages import subject

        return subject(self._runtime.store, run)

    def ended_by(self, run: str) -> dict[tuple[str, str], datetime]:
        """By path and text: until when those of a run's statements held that have ended."""
        records, zone = self._runtime.store.statements.of_run(run), self._runtime.config.zone
        return {
            (record.path, text): datetime.fromtimestamp(record.ending.time, zone)
            for record in records
            if record.ending
            for text in record.wordings
        }

    def spending(self, days: int = 30, *, now: datetime | None = None) -> list[Spent]:
        """The tokens of each of the last days, ending with today."""
        from ghost.admin.spending import spending

        return spending(self._runtime.store, days, self._control(now).clock())

    @cached_property
    def _checks(self) -> AgentCache:
        from ghost.admin.timetable import AgentCache

        return AgentCache(self._runtime)

    def timetable(self, now: datetime | None = None) -> Timetable:
        """Each crontab entry with its trigger, next fire and last run. Broken ones too."""
        from ghost.admin.timetable import timetable

        return timetable(self._runtime, self._checks, self._control(now).clock())

    def next_reflection(self) -> datetime | None:
        """When the first pending chat is due. None if no chat waits for that alone."""
        runtime = self._runtime
        times = quiet_times(runtime, watch_quietly(runtime), self._control().clock().timestamp())
        return datetime.fromtimestamp(min(times), runtime.config.zone) if times else None

    def run_now(self, entry: str, *, now: datetime | None = None) -> Fired:
        """Fire an entry of `timetable`, by its id, paused or not. It runs in the background."""
        from ghost.admin.run_now import fire

        control = self._control(now)
        fired, work = fire(self._runtime, self._checks, entry, control.clock())

        def run_queued(current: Dispatcher) -> None:
            with self._host.entered():
                try:
                    current.run()
                except Exception as error:  # the runs stay queued for the next tick
                    self._runtime.notify(describe(error))

        if work:
            self._host.in_background(lambda: run_queued(Dispatcher(self._runtime, work, control)))
        return fired

    def settings(self) -> ReflectionSettings:
        """The [reflection] settings, as the config file has them and as they are in force."""
        from ghost.admin.settings import settings

        return settings(self._runtime.config)

    def save_settings(
        self,
        *,
        hour: int | None = None,
        quiet_hours: int | None = None,
        scoring: Mapping[str, bool] | None = None,
    ) -> ReflectionSettings:
        """Write these to the config file, and nothing else of it. They are in force at once."""
        from ghost.admin.settings import save

        save(self._runtime, hour, quiet_hours, scoring or {})
        return self.settings()

    def run_page(
        self,
        *,
        status: str | None = None,
        agent: str | None = None,
        chat: str | None = None,
        saved: str | None = None,
        before: str | None = None,
        after: str | None = None,
    ) -> RunPage:
        """The newest runs, or those just `before` or `after` the run with that id.

        `saved` has words from a statement that a run saved or ended, or from a file's path.
        """
        from ghost.admin.run_pages import run_page

        only = {"status": status, "agent": agent, "chat": chat, "saved": saved}
        return run_page(self._runtime.store, only, before, after)

    def run_detail(self, run: str, *, until: int | None = None) -> RunDetail:
        """As `Ghost.show`, with a page of steps (up to the number `until`) and a bounded diff."""
        from ghost.admin.run_pages import detail

        return detail(self._runtime, run, until)

    def chat_page(self, *, origin: str | None = None, page: int = 1) -> ChatPage:
        """Chats, the latest first. `origin` is a chat's `interface`."""
        return Browser(self._runtime.store).chats(origin, page)

    def chat_window(
        self,
        chat: str,
        *,
        around: str | None = None,
        before: str | None = None,
        after: str | None = None,
    ) -> Window:
        """A chat's last messages, or those next to the one with that id. Long ones are cut."""
        return Browser(self._runtime.store).window(chat, around, before, after)

    def message_part(self, chat: str, message: str, start: int = 0) -> MessagePart:
        """Up to 100,000 characters of one message."""
        return Browser(self._runtime.store).part(chat, message, start)

    def clear_score(self, chat: str, message: str) -> None:
        with self._runtime.store.transaction(durable=True):
            self._runtime.store.reviews.note_cleared(chat, message)
            self._runtime.store.votes.clear(chat, message)

    def chat_activity(self, chat: str) -> ChatActivity:
        """A chat's latest turn, and the work that its turns have left open."""
        from ghost.admin.run_pages import activity

        return activity(self._runtime.store, self._runtime.traits, chat)

    def drift(self, conversation: str | None = None) -> list[Drift]:
        """The coding conversations that the hook watches now: all, or the one with this id."""
        from ghost.coding.drift_status import drifts

        return drifts(self._runtime.config.zone, conversation)
