"""The ways in which work starts: on a tick, on `reflect`, and on a request for one agent."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from ghost.base.errors import InputError, suggest
from ghost.lua.library import find_agent
from ghost.runtime import changed_files
from ghost.runtime.attempt.execute import describe
from ghost.runtime.attempt.toolbox import check_arguments
from ghost.runtime.control import Control
from ghost.runtime.cron import Crontab, default_idle_entries
from ghost.runtime.playbook import is_wanted
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule.clock_jumps import check_clock
from ghost.runtime.schedule.dispatch import Dispatcher, Work
from ghost.store.runs import Run
from ghost.tools.web_cache import WebCache

Gather = Callable[[Runtime], None]  # brings in new messages before each pass


def advance(
    runtime: Runtime,
    control: Control,
    gather: Gather = lambda _: None,
    *,
    dispatcher: Dispatcher | None = None,
    deadline: float = math.inf,
) -> Crontab:
    """Do all that is due. Returns the crontab that it went by.

    It ends at `deadline`, on the monotonic clock, and the runs that are still going stay with
    `dispatcher` for the next call.
    """
    dispatcher = dispatcher or Dispatcher(runtime, Work(), control)
    gather(runtime)
    crontab = _prepare(runtime, control.clock())
    runtime.hand_edits.take_in(control.clock().timestamp())
    dispatcher.renew(Work(idle=crontab.idle, scheduled=crontab.entries))
    while dispatcher.step():
        if time.monotonic() >= deadline:
            return crontab
    if not dispatcher.ended:
        runtime.models.release_idle()
        runtime.local_judge.release(idle=True)
    return crontab


def tick(runtime: Runtime, control: Control, gather: Gather = lambda _: None) -> list[Run]:
    dispatcher = Dispatcher(runtime, Work(), control)
    advance(runtime, control, gather, dispatcher=dispatcher)
    return dispatcher.ended


def serve(runtime: Runtime, control: Control, gather: Gather = lambda _: None) -> None:
    """Tick until told to stop. A long run delays no tick, and a bad tick ends nothing."""
    dispatcher = Dispatcher(runtime, Work(), control)
    next_tick = 0.0
    reported = None
    # It sleeps for a tick, not until the time to wake: other processes add work at any moment.
    while not control.stop.wait(max(next_tick - time.monotonic(), 0)):
        next_tick = time.monotonic() + runtime.config.timing.scheduler_tick_seconds
        try:
            advance(runtime, control, gather, dispatcher=dispatcher, deadline=next_tick)
            reported = None
        except Exception as error:
            if (message := describe(error)) != reported:
                reported = message
                with suppress(Exception):  # the log may be on the disk that is full
                    runtime.notify(message)
    with suppress(Exception):  # a run that cannot end cleanly is queued again at the next start
        dispatcher.run()  # starts nothing now, and waits for the runs that are stopping


def _prepare(runtime: Runtime, now: datetime) -> Crontab:
    """Recover, clean up, and queue the cron and changed entries that are due."""
    runtime.recover()
    runtime.chats.clear_private()
    crontab = runtime.watch()
    runtime.store.settings.set("last_tick", now.timestamp())
    _notice_new_limits(runtime)
    is_trusted = check_clock(runtime.store, now.timestamp())
    if is_trusted:
        runtime.store.steps.delete_before(now - timedelta(days=runtime.config.limits.log_days))
        WebCache(runtime.workspace.root, runtime.store.pages).sweep(now)
    if not runtime.store.settings.get("paused"):
        # Reviews and audits wait for a trusted clock: they date the playbook and let entries lapse.
        runtime.schedule.fire(
            crontab, now, lambda e: is_wanted(runtime, now, e) if is_trusted else e.when is None
        )
        changed_files.fire(runtime, crontab, now)
    return crontab


def _notice_new_limits(runtime: Runtime) -> None:
    """Runs that wait for midnight get another try when a daily limit has changed."""
    store, limits = runtime.store, runtime.config.limits
    daily = f"{limits.daily_tokens} {limits.daily_dollars} {limits.guest_daily_tokens}"
    if store.settings.get("daily_limits") != daily:
        with store.transaction():
            store.runs.end_wait("daily_tokens")
            store.settings.set("daily_limits", daily)


def reflect(runtime: Runtime, chats: Sequence[str] | None, control: Control) -> list[Run]:
    """Run the idle agents now, quiet or not: on these chats, or on all that is pending."""
    runtime.recover()
    runtime.hand_edits.take_in(control.clock().timestamp())
    crontab = runtime.watch()
    work = Work(idle=crontab.idle, chats=None if chats is None else set(chats))
    if chats is not None:
        # Naming a chat asks for all of it, also what came before an agent was scheduled.
        work.idle = crontab.idle or default_idle_entries(runtime.config)
        with runtime.store.transaction():
            for chat in chats:
                for entry in work.idle:
                    runtime.store.marks.expect(entry.run, chat, 0)
    return Dispatcher(runtime, work, control).run()


def request(
    runtime: Runtime, agent: str, args: dict[str, Any], chat: str | None, control: Control
) -> list[Run]:
    """Run one agent and its children. The first of the list is the agent's own run."""
    find_agent(runtime.scripts, agent)
    check_arguments(args)
    runtime.recover()
    if chat is not None:
        found = runtime.chats.get(chat)
        if not found or found.private:
            if found:
                raise InputError(f"The chat '{chat}' is private.")
            latest = runtime.store.reader.latest_chats(20)
            raise InputError(f"The chat '{chat}' does not exist. {suggest(chat[:200], latest)}")
        chat = found.id
        for run in runtime.store.runs.newest(chat=chat, agent=agent, status="held"):
            raise InputError(f"Run {run.id} is held on this chat. Approve or reject it first.")
    return follow(
        runtime,
        [runtime.store.runs.add(agent, "manual", args, control.clock(), chat=chat)],
        control,
    )


def follow(runtime: Runtime, ids: Sequence[str], control: Control) -> list[Run]:
    """Execute what is queued in these runs' families. Returns the runs, then the others."""
    runtime.hand_edits.take_in(control.clock().timestamp())
    roots = {runtime.store.runs.details(id).root for id in ids}
    before = {id for root in roots for id in runtime.store.runs.settled(root)}
    executed = {run.id: run for run in Dispatcher(runtime, Work(roots=set(roots)), control).run()}
    # Another process may have taken some of them.
    others = [id for root in roots for id in runtime.store.runs.settled(root) if id not in before]
    order = dict.fromkeys([*ids, *executed, *others])
    return [executed.get(id) or runtime.store.runs.get(id) for id in order]
