"""Opening and closing a workspace, and what a host program adds to it."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Coroutine
from dataclasses import replace
from datetime import datetime
from functools import partial
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar, Unpack, overload

from ghost.api.dashboard import Dashboard
from ghost.authoring.annotations import refresh
from ghost.base.config import Config, load_config
from ghost.base.errors import ConfigError, InputError
from ghost.base.workspace import locate
from ghost.host.bridge import Host, ToolOptions, guarded
from ghost.host.stop import Stop
from ghost.models.types import Request
from ghost.runtime.commit.report import report
from ghost.runtime.control import Control
from ghost.runtime.dry_run import dry_run_copy
from ghost.runtime.runtime import Event, Runtime
from ghost.store.loss import refuse_loss
from ghost.store.runs import Run

PathLike = str | os.PathLike[str]
Confirm = Callable[[str], bool]
P = ParamSpec("P")
T = TypeVar("T")


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def checked_time(now: datetime) -> datetime:
    if not isinstance(now, datetime) or now.tzinfo is None:
        raise InputError("`now` must be a datetime with a time zone, such as datetime.now(UTC).")
    return now


@guarded
class Core:
    def __init__(
        self,
        workspace: PathLike | None = None,
        *,
        config: PathLike | Config | None = None,
        notify: Callable[[str], None] = to_stderr,
    ) -> None:
        """A missing or empty folder becomes a workspace. `notify` gets warnings and progress."""
        config = config if isinstance(config, Config) else load_config(config)
        place = locate(workspace, config)
        refuse_loss(place)
        if not place.database.exists():
            if not place.is_blank() and not place.exists():
                raise ConfigError(
                    f"{place.root} is not a Ghost workspace: it has no .state folder. To make it "
                    "one, or to open a clone or copy of one, run "
                    f"`ghost init --workspace '{place.root}'`, which changes no file that is there."
                )
            place.create()
        refresh(place)
        self._attach(Runtime(config, place, notify), Host)

    def _attach(self, runtime: Runtime, host: type[Host]) -> None:
        self.workspace = runtime.workspace.root
        self._runtime = runtime
        self._runtime.chats.clear_private = self._clear_private
        self._runtime.recover()
        self._stop = Stop()
        self._host = host(self._runtime, self._stop)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self.dashboard = dashboard = Dashboard(self._runtime, self._host, self._control)
        # docs/python.md offers these on `Ghost` as well. Add no more here.
        self.revision = dashboard.revision
        self.library = dashboard.library
        self.learned = dashboard.learned
        self.spending = dashboard.spending
        self.timetable = dashboard.timetable
        self.run_now = dashboard.run_now
        self.settings = dashboard.settings
        self.save_settings = dashboard.save_settings
        self.run_page = dashboard.run_page
        self.run_detail = dashboard.run_detail
        self.chat_page = dashboard.chat_page
        self.chat_window = dashboard.chat_window
        self.message_part = dashboard.message_part
        self.chat_activity = dashboard.chat_activity
        self.drift = dashboard.drift

    @property
    def config(self) -> Config:
        return self._runtime.config

    @config.setter
    def config(self, config: Config) -> None:
        self._runtime.config = config

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._stop.set()  # runs under way may still use the database, so leave it open
        else:
            self.close()

    def close(self) -> None:
        """Stop background work after the model calls under way. Unfinished runs stay queued."""
        self._host.close(self._thread)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._host.off_loop(self.close)

    def aio(
        self, method: Callable[P, T], *args: P.args, **options: P.kwargs
    ) -> Coroutine[Any, Any, T]:
        """Await any method without blocking the event loop: `await g.aio(g.search, "cone")`.

        Cancelling that stops the runs and the reply that the call is working on.
        """
        return self._host.off_loop(lambda: method(*args, **options))

    @overload
    def add_tool(
        self, function: Callable[P, T], **options: Unpack[ToolOptions]
    ) -> Callable[P, T]: ...

    @overload
    def add_tool(
        self, **options: Unpack[ToolOptions]
    ) -> Callable[[Callable[P, T]], Callable[P, T]]: ...

    def add_tool(self, function: Any = None, **options: Unpack[ToolOptions]) -> Any:
        """Offer a function to the agents that list it in `tools`. Also a decorator: `@g.tool`."""
        if function is None:
            return partial(self.add_tool, **options)
        self._host.add_tool(function, **options)
        return function

    tool = add_tool

    def add_model(
        self,
        function: Callable[[Request], Any],
        alias: str = "default",
        *,
        small: bool | None = None,
        context_window: int | None = None,
        metered: bool | None = None,
    ) -> None:
        """Let a function, which returns text or a Reply, be the model of that alias."""
        self._host.add_model(
            function, alias, small=small, context_window=context_window, metered=metered
        )

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Call `listener`, on the run's thread, for each event. Returns a function to stop that."""
        return self._host.subscribe(listener)

    def _clear_private(self) -> None:
        store = self._runtime.store
        if store.chats.newly_private() or store.settings.get("unswept"):
            from ghost.provenance.forget.plan import clear_private

            clear_private(self._runtime)

    def _control(self, now: datetime | None = None, confirm: Confirm | None = None) -> Control:
        if now is None:
            return Control(stop=self._stop.or_cancelled(), confirm=confirm)
        checked_time(now)
        return Control(lambda: now, self._stop.or_cancelled(), confirm)

    def _perform(self, work: Callable[[Runtime], list[Run]], dry_run: bool) -> list[Run]:
        if not dry_run:
            return work(self._runtime)
        with dry_run_copy(self._runtime) as dry:
            return [replace(run, diff=report(dry, run.id).diff) for run in work(dry)]
