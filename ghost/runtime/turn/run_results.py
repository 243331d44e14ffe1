"""Telling a chat, once, how the work that one of its turns started has ended."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from ghost.base.locks import is_locked, locked
from ghost.base.text import clip, one_line
from ghost.runtime.attempt.permissions import may_answer
from ghost.runtime.runtime import Runtime
from ghost.runtime.turn.turn import lock_of
from ghost.store.messages import Message
from ghost.store.spawned_runs import SpawnedRuns

RESULT_TOKENS = 4000


def report_runs(runtime: Runtime, chat: str, now: datetime) -> list[Message]:
    """Each report is stored as a reply, so that the next turn knows it. Not during a turn."""
    store = runtime.store
    spawned = SpawnedRuns(store.db, store.zone)
    if not spawned.unreported(chat) or is_locked(lock := lock_of(runtime.workspace, chat)):
        return []
    with locked(lock), store.transaction(durable=True):
        return [
            runtime.chats.record(chat, "assistant", _words(runtime, chat, run), time=now, id=id)
            for run, id in spawned.unreported(chat)
        ]


def _words(runtime: Runtime, chat: str, id: str) -> str:
    run, found = runtime.store.runs.get(id), runtime.chats.get(chat)
    if found and not may_answer(runtime.store.runs.grants(id), found.interface):
        pointer = f"It lacks the 'network' grant, so see `ghost show {id}`."
        run = replace(run, result=pointer, error=pointer)
    label = runtime.traits.of(run.agent).label
    what = f"The {label}" if label else f"The agent '{run.agent}'"
    if run.status == "queued":
        return f"{what} is delayed, and will be tried again. {one_line(run.error or '')}"
    if run.status == "failed":
        return f"{what} failed. {one_line(run.error or '')}"
    held = f" Nothing is saved until `ghost approve {run.id}`." * (run.status == "held")
    result = clip(run.result, RESULT_TOKENS) if isinstance(run.result, str) else ""
    return f"{what} has finished.{held}\n\n{result}".strip()
