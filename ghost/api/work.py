"""Starting runs, and deciding about them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ghost.api.core import Confirm, Core, PathLike
from ghost.api.research import Research, research
from ghost.base.clock import system_clock
from ghost.base.errors import GhostError, InputError
from ghost.chats.types import Imported, Progress
from ghost.coding import watch
from ghost.host.bridge import guarded
from ghost.provenance.private import Private
from ghost.provenance.undo import Undone, undo
from ghost.runtime.attempt import resume
from ghost.runtime.commit.report import Report, report
from ghost.runtime.control import Control
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule import decisions, scheduler
from ghost.runtime.schedule.backfill import embedding_beside
from ghost.runtime.schedule.status import attending
from ghost.store.runs import Run

if TYPE_CHECKING:
    from ghost.runtime.schedule.backlog import Backlog


@guarded
class RunMethods(Core):
    def tick(self, now: datetime | None = None) -> list[Run]:
        """One scheduler pass. Returns its runs and their children, once they have ended."""
        with attending(self._runtime.workspace):
            return scheduler.tick(self._runtime, self._control(now), watch.gather)

    def start(self) -> None:
        """Tick in a background thread until `close`."""
        with self._starting:
            if not self._thread:
                self._thread = self._host.in_background(self.serve)

    def serve(self) -> None:
        """Tick in this thread, for good."""
        with attending(self._runtime.workspace), embedding_beside(self._runtime, self._stop):
            scheduler.serve(self._runtime, self._control(), watch.gather)

    def reflect(
        self,
        paths: PathLike | Iterable[PathLike] = (),
        *,
        imported: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        dry_run: bool = False,
        confirm: Confirm | None = None,
        proceed: Callable[[Backlog], bool] | None = None,
        progress: Progress | None = None,
        on_import: Callable[[Imported], object] | None = None,
    ) -> list[Run]:
        """Reflect now: on these files, on the `imported` chats, or else on all that is pending.

        `proceed` sees the estimate first. If it says no, nothing is made pending.
        """
        from ghost.runtime.schedule.catch_up import Wanted, catch_up

        files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        wanted = Wanted(files, imported, since, until, proceed, progress, on_import)
        control = self._control(confirm=confirm)
        return self._perform(lambda runtime: catch_up(runtime, wanted, control), dry_run)

    def backlog(
        self,
        chats: Iterable[str] | None = None,
        *,
        imported: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Backlog:
        """About what `reflect` would cost: on these chats, the `imported`, or the pending."""
        from ghost.runtime.schedule.backlog import estimate, imported_chats

        chats = [chats] if isinstance(chats, str) else chats
        if imported:
            chats = [*(chats or ()), *imported_chats(self._runtime, since, until)]
        return estimate(self._runtime, chats, since, until, system_clock())

    def run(
        self,
        agent: str,
        args: Mapping[str, Any] | None = None,
        *,
        chat: str | None = None,
        dry_run: bool = False,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Run:
        """Run one agent and its children. A failure is in the run's `status` and `error`."""
        if isinstance(args, str):
            raise InputError('An agent takes its arguments as a dict, such as {"prompt": "..."}.')
        control = self._control(now, confirm)
        first, *others = self._perform(
            lambda runtime: scheduler.request(runtime, agent, dict(args or {}), chat, control),
            dry_run,
        )
        return replace(first, children=others)

    def resume_run(
        self,
        run: str,
        prompt: str,
        *,
        dry_run: bool = False,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Run:
        """Continue a finished run with a new prompt, as a new run whose parent it is."""
        control = self._control(now, confirm)

        def work(runtime: Runtime) -> list[Run]:
            return scheduler.follow(runtime, [resume.queue(runtime, run, prompt, control)], control)

        first, *others = self._perform(work, dry_run)
        return replace(first, children=others)

    def research(
        self,
        question: str | None = None,
        *,
        findings: Mapping[str, Any] | PathLike | None = None,
        dry_run: bool = False,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Research:
        """Research and reflect; or reflect on `findings`: the object, a file or Markdown text."""
        control = self._control(now, confirm)
        return research(self._runtime, question, findings, control, dry_run=dry_run)

    def runs(self, limit: int = 20) -> list[Run]:
        """Newest first."""
        return list(map(Private(self._runtime).run, self._runtime.store.runs.newest(limit=limit)))

    def show(self, run: str) -> Report:
        """A run's steps, diff and receipts. The start of its id is enough."""
        return Private(self._runtime).report(report(self._runtime, run))

    def undo(self, run: str) -> Undone:
        """Take back one run's changes. Raises Conflict, and changes nothing, if it cannot."""
        return undo(self._runtime, run, system_clock().timestamp())

    def approve(self, run: str, *, confirm: Confirm | None = None, wait: bool = True) -> list[Run]:
        """Apply a held run's changes. Returns it, and then its children once they have ended.

        With `wait=False` it returns only the run, and the children go on in the background.
        """
        control = self._control(confirm=confirm)
        return self._follow([decisions.approve(self._runtime, run, control)], control, wait)

    def reject(self, run: str) -> Run:
        """Drop a held run's changes. Its messages count as covered."""
        return decisions.reject(self._runtime, run)

    def dismiss(self, run: str | None = None) -> list[Run]:
        """Give up a failed run, or clear a run's notices. With no run, do so for all."""
        return decisions.dismiss(self._runtime, run)

    def retry(
        self, run: str | None = None, *, confirm: Confirm | None = None, wait: bool = True
    ) -> list[Run]:
        """Run again now, with fresh attempts: this run, or all that have failed or wait.

        With `wait=False` it returns them as queued, and they go on in the background, as do the
        runs that waited for the same cause.
        """
        control, ids = self._control(confirm=confirm), decisions.retry(self._runtime, run)
        if wait:
            return self._follow(ids, control, wait)
        return self._follow([*ids, *decisions.resumed(self._runtime)], control, wait)[: len(ids)]

    def _follow(self, ids: list[str], control: Control, wait: bool) -> list[Run]:
        if wait:
            return scheduler.follow(self._runtime, ids, control)
        runs = [self._runtime.store.runs.get(id) for id in ids]

        def follow() -> None:
            with self._host.entered():
                try:
                    scheduler.follow(self._runtime, ids, control)
                except GhostError as error:  # the runs stay queued for a tick
                    self._runtime.notify(str(error))

        self._host.in_background(follow)
        return runs
