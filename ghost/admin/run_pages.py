"""The run list, one page at a time, and the details of one run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ghost.base.errors import InputError, suggest
from ghost.base.secrets import mask
from ghost.memory.diffs import FileDiff, file_diffs
from ghost.memory.facts import Fact
from ghost.memory.view import is_private
from ghost.runtime.commit.outcome import Outcome
from ghost.runtime.commit.report import changes
from ghost.runtime.runtime import Runtime
from ghost.runtime.traits import TraitsCache
from ghost.runtime.transcript import RECORD
from ghost.store.edits import BY_HAND, REMOVAL
from ghost.store.run_lists import RunLists
from ghost.store.runs import RefusedStatement, Run
from ghost.store.steps import Step
from ghost.store.store import Store

STATUSES = ("running", "queued", "held", "failed", "done", "undone")
PAGE_RUNS = 40
PAGE_STEPS = 60
MAX_CHILDREN = 50


@dataclass(frozen=True)
class RunPage:
    runs: list[Run]  # newest first
    newer: bool
    older: bool
    statuses: dict[str, int]  # how many have each, of those that the other filters leave
    agents: list[str]


@dataclass(frozen=True)
class RunDetail:
    run: Run
    args: dict[str, Any]
    actions: list[str]  # those of approve, reject, undo, retry and dismiss that make sense now
    parent: Run | None
    children: list[Run]  # the newest, oldest first
    child_count: int
    steps: dict[int, Step]  # a page of them, by their number from 1
    step_count: int
    refusals: int  # in all steps
    refused: list[RefusedStatement]
    diffs: list[FileDiff]
    facts: list[Fact]
    spawns: list[tuple[str, dict[str, Any]]]  # the agents that approving starts, with arguments
    left_out: list[str]  # the calls and notices that approving it makes
    chat: str | None  # open, private or forgotten; None if it has no chat


@dataclass(frozen=True)
class ChatActivity:
    """A chat's latest turn and its unfinished runs."""

    turn: Run | None  # the latest
    message: str | None  # the id of the message that this turn answers
    open: list[Run]  # turns that are held, and what turns started that has not ended
    labels: dict[str, str | None]  # what the agents of those runs call their work


def run_page(
    store: Store, only: dict[str, str | None], before: str | None, after: str | None
) -> RunPage:
    """`only` has `status`, `agent`, `chat` and `saved`. A page starts at a run, so is stable."""
    status, agent, chat = only.get("status"), only.get("agent"), only.get("chat")
    if status and status not in STATUSES:
        raise InputError(f"'{status}' is not a status. {suggest(status, STATUSES)}")
    lists = RunLists(store.db, store.zone)
    among = lists.saving(saved) if (saved := (only.get("saved") or "").strip()) else None
    page = lists.page(
        PAGE_RUNS, status=status, agent=agent, chat=chat, among=among, before=before, after=after
    )
    statuses = dict.fromkeys(STATUSES, 0) | lists.count_by_status(agent, chat, among)
    return RunPage(*page, statuses, lists.agents())


def detail(runtime: Runtime, id: str, until: int | None) -> RunDetail:
    """With the steps up to the number `until`, by default the last."""
    store = runtime.store
    lists = RunLists(store.db, store.zone)
    run = store.runs.find(id)
    held = store.runs.details(run.id).held
    texts, facts = changes(runtime, run.id)
    steps, step_count = lists.step_page(run.id, until, PAGE_STEPS, skip_kind=RECORD)
    children, child_count = lists.newest_children(run.id, MAX_CHILDREN)
    found = store.chats.get(run.chat)
    chat = run.chat and ("forgotten" if not found else "private" if found.private else "open")
    return RunDetail(
        run,
        store.runs.args(run.id),
        _actions(store, run, chat),
        store.runs.get(run.parent) if run.parent else None,
        children[::-1],
        child_count,
        steps,
        step_count,
        lists.count_refusals(run.id),
        store.steps.refused(run.id),
        file_diffs(texts),
        facts,
        Outcome.loads(held).children if held else [],
        store.steps.left_out(run.id) if held else [],
        chat,
    )


def subject(store: Store, run: str) -> str | None:
    is_own = store.runs.get(run).trigger in (REMOVAL, BY_HAND)
    item = store.runs.args(run).get("item") if is_own else None
    record = store.statements.get(item) if item else None
    shown = record and not is_private(record, store.chats.private_ids())
    return mask(record.text) if record and shown else None


def _actions(store: Store, run: Run, chat: str | None) -> list[str]:
    readable = chat in (None, "open")
    retry = ["retry"] if readable and run.trigger not in ("chat", "removal", "edit") else []
    if run.status == "held":
        return [*["approve"] * readable, "reject", *retry]
    if run.status == "done":
        family = store.runs.descendants(run.id) if not run.files else []
        return ["undo"] * bool(run.files or any(r.status not in ("done", "undone") for r in family))
    if run.status == "queued":  # past the day's limit, it would only wait again
        return retry if run.error and run.stopped_by != "daily_tokens" else []
    is_waiting = run.status == "failed" and run.trigger != "chat"  # nothing waits for a turn
    return [] if run.status == "running" else retry + ["dismiss"] * is_waiting


def activity(store: Store, traits: TraitsCache, chat: str) -> ChatActivity:
    lists = RunLists(store.db, store.zone)
    last = next(iter(lists.newest(chat=chat, trigger="chat", limit=1)), None)
    message = lists.args(last.id).get("message") if last else None
    runs = lists.unfinished_in_chat(chat, MAX_CHILDREN)[::-1]
    labels = {agent: traits.of(agent).label for agent in {run.agent for run in runs}}
    return ChatActivity(last, message, runs, labels)
