"""What a person decides about a run that waits for them: approve, reject, retry or dismiss."""

from __future__ import annotations

from ghost.base.errors import Conflict, InputError
from ghost.runtime.attempt.services import make_calls, sender_of
from ghost.runtime.commit.commit import commit, move_mark
from ghost.runtime.commit.outcome import Outcome, Preconditions
from ghost.runtime.control import Control
from ghost.runtime.cron import is_listed
from ghost.runtime.runtime import Event, Runtime
from ghost.runtime.schedule.status import is_paused, watch_quietly
from ghost.store.runs import Run

REJECTED, DISMISSED = "Rejected.", "Dismissed."  # the error of a run that was given up so


def _held(runtime: Runtime, id: str) -> tuple[Run, Outcome]:
    with runtime.store.transaction():
        run = runtime.store.runs.find(id)
        if run.status != "held":
            raise InputError(f"Run {run.id} is {run.status}, not held for review.")
        return run, Outcome.loads(runtime.store.runs.details(run.id).held or "")


def approve(runtime: Runtime, id: str, control: Control) -> str:
    """Returns its whole id. Its children are left queued."""
    preconditions = Preconditions(runtime.store.settings.get("chats_revision"))
    run, outcome = _held(runtime, id)
    chat = runtime.chats.get(run.chat) if run.chat else None
    if chat and chat.private:
        raise InputError(f"The chat '{chat.id}' is private now. Run `ghost reject {run.id}`.")
    for name, _ in outcome.calls:
        sender_of(runtime, name)  # which refuses while the run is still held
    # It is saved with the commit, and stays only if Ghost is stopped before the last call.
    unfinished = (
        f"Run {run.id} is saved, but not all its calls are made. See `ghost show {run.id}`."
    )

    def warn() -> None:
        if outcome.calls:
            runtime.store.notices.add(run.id, unfinished, control.clock())

    try:
        commit(runtime, run, outcome, preconditions, control.clock(), warn)
    except Conflict as conflict:
        raise Conflict(
            f"Cannot apply run {run.id}: {conflict}. Nothing was changed. "
            f"`ghost retry {run.id}` runs it again on the files as they are now."
        ) from None
    make_calls(runtime, run.id, outcome.calls, control.clock)
    runtime.store.notices.remove(run.id, unfinished)
    runtime.emit(Event("ended", runtime.store.runs.get(run.id)))
    return run.id


def reject(runtime: Runtime, id: str) -> Run:
    with runtime.store.transaction(durable=True):
        run, outcome = _held(runtime, id)
        runtime.store.runs.update(run.id, status="undone", error=REJECTED, held=None, files=[])
        move_mark(runtime, run, outcome)
    return runtime.store.runs.get(run.id)


def dismiss(runtime: Runtime, id: str | None) -> list[Run]:
    """A failed run's chat stays unread, and is taken up again once it has a new message."""
    store = runtime.store
    with store.transaction(durable=True):
        every = [run.id for run in store.runs.outstanding("failed")]
        every += [notice.run for notice in store.notices.newest()]
        ids = [store.runs.find(id).id] if id else list(dict.fromkeys(every))
        for run in map(store.runs.get, ids):
            if run.status == "failed":
                store.runs.update(run.id, status="undone", error=DISMISSED, stopped_by=None)
                if run.trigger == "idle" and run.chat:
                    store.marks.set_aside(run.agent, run.chat)
            elif not store.notices.dismiss(run.id):
                raise InputError(f"Run {run.id} is {run.status}, and has no notice to dismiss.")
    return [store.runs.get(each) for each in ids]


def retry(runtime: Runtime, id: str | None) -> list[str]:
    """Returns the ids of the runs that are queued again. Those that wait likewise become due."""
    runtime.recover()
    table = runtime.store.runs
    with runtime.store.transaction(durable=True):
        waiting = [run for run in table.outstanding("queued") if run.stopped_by]
        runs = [table.find(id)] if id else [*waiting, *table.outstanding("failed")][::-1]
        for run in runs:
            if run.trigger == "chat":
                raise InputError(f"Run {run.id} was a turn of a chat. Ask again in that chat.")
            if run.trigger == "edit":
                raise InputError(f"Run {run.id} was your own change. Make it again.")
            if run.trigger == "removal":
                raise InputError(f"Run {run.id} was the removal of an item. Remove it again.")
            if run.status in ("done", "running"):
                advice = " Undo it first." if run.status == "done" else ""
                raise InputError(f"Run {run.id} is {run.status}.{advice}")
            if run.chat and not runtime.chats.get(run.chat):
                raise InputError(f"Run {run.id} was about a chat that has been forgotten.")
            if run.status == "held" and run.trigger in ("idle", "manual"):
                outcome = Outcome.loads(table.details(run.id).held or "")
                if outcome.mark:  # which has not moved, so the run reads from it again
                    table.update(run.id, span=None)
            if run.status == "queued" and run.stopped_by:
                table.end_wait(run.stopped_by)
            table.update(run.id, status="queued", attempts=0, outages=0, conflicts=0, files=[])
            table.update(run.id, error=None, stopped_by=None, not_before=None, held=None)
            runtime.store.edits.remove_run(run.id)
    return [run.id for run in runs]


def resumed(runtime: Runtime) -> list[str]:
    """The runs that were stopped and are due again, which the next tick would start."""
    table, entries = runtime.store.runs, watch_quietly(runtime).entries
    due = (run.id for run in table.outstanding("queued") if run.stopped_by and not run.retry_at)
    return [] if is_paused(runtime) else [id for id in due if is_listed(table, id, entries)]
