"""The `runs` table."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sqlite3
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict, Unpack

from ghost.base.errors import InputError
from ghost.base.grants import Grants
from ghost.base.secrets import mask_all
from ghost.store.table import Table

_OUTSTANDING = "status = ? AND NOT (status = 'failed' AND trigger = 'chat')"


@dataclass(frozen=True)
class RefusedStatement:
    text: str
    reason: str


@dataclass(frozen=True)
class Run:
    id: str
    agent: str
    status: str  # queued, running, done, failed, held or undone
    parent: str | None
    chat: str | None
    error: str | None
    tokens_in: int
    tokens_out: int
    files: list[str]
    trigger: str  # idle, cron, after, changed, spawn, manual, chat, removal or edit
    attempts: int
    # steps, tokens, seconds, memory, context, daily_tokens, provider or disk
    stopped_by: str | None
    retry_at: datetime | None
    created: datetime
    started: datetime | None
    ended: datetime | None
    result: Any = None
    cost: float | None = None  # in US dollars; None if no call's price is known
    diff: str | None = None  # set by a dry run, which leaves no record to look up
    children: list[Run] = field(default_factory=list)  # set by `Ghost.run`: the rest of its family
    # Set by the call that ran it. Later, `Ghost.show` reads them from its log.
    refused: list[RefusedStatement] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # by a dry or held run: calls and notices


@dataclass(frozen=True)
class RunDetails:
    """The columns that only Ghost itself needs."""

    seq: int
    root: str  # the first run of its family
    depth: int
    span: str | None  # JSON: the [seq, start, end] of each message that it read
    held: str | None  # JSON: its outcome, while it waits for approval
    outages: int
    conflicts: int


@dataclass(frozen=True)
class ActiveRun:
    """A queued or running run, as the scheduler sees it."""

    id: str
    agent: str
    status: str
    trigger: str
    root: str
    chat: str | None
    conflicts: int
    not_before: float | None
    error: str | None
    claim: str | None


class RunChanges(TypedDict, total=False):
    status: str
    root: str
    depth: int
    chat: str | None
    span: str | None
    held: str | None
    claim: str
    attempts: int
    outages: int
    conflicts: int
    error: str | None
    stopped_by: str | None
    tokens_in: int
    tokens_out: int
    result: Any
    files: list[str]
    not_before: datetime | None
    started: datetime
    ended: datetime | None


def to_json(value: Any) -> str:
    """Readable in the database, so that forgetting can find text. Lone surrogates become '?'."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def new_run_id() -> str:
    return os.urandom(5).hex()


class Runs(Table):
    seed: str | None = None  # with one, work that is undone and repeated gets the same ids

    def add(
        self,
        agent: str,
        trigger: str,
        args: dict[str, Any],
        now: datetime,
        *,
        chat: str | None = None,
        parent: str | None = None,
        id: str | None = None,
    ) -> str:
        """Queue a run. A child takes its parent's chat and the messages that the parent read."""
        id = id or self._new_id(agent, chat)
        root, depth, span = id, -1, None
        if parent:
            root, depth, span, chat = self._row(parent, "root, depth, span, chat")
        self.db.execute(
            "INSERT INTO runs (id, agent, status, trigger, parent, root, depth, chat, args, span, "
            "created) VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?)",
            *(id, agent, trigger, parent, root, depth + 1, chat, to_json(mask_all(args)), span),
            now.timestamp(),
        )
        return id

    def _new_id(self, agent: str, chat: str | None) -> str:
        if not self.seed:
            return new_run_id()
        texts = (json.dumps([self.seed, agent, chat, number]) for number in itertools.count())
        ids = (hashlib.sha256(text.encode()).hexdigest()[:10] for text in texts)
        return next(id for id in ids if not self.lookup(id))

    def update(self, id: str, **changes: Unpack[RunChanges]) -> None:
        def stored(name: str, value: Any) -> Any:
            if name in ("files", "result"):
                return to_json(value)
            return value.timestamp() if isinstance(value, datetime) else value

        assignments = ", ".join(f"{name} = ?" for name in changes)
        values = (stored(name, value) for name, value in changes.items())
        self.db.execute(f"UPDATE runs SET {assignments} WHERE id = ?", *values, id)

    def add_tokens(self, id: str, tokens_in: int, tokens_out: int, cost: float | None) -> None:
        self.db.execute(
            "UPDATE runs SET tokens_in = tokens_in + ?, tokens_out = tokens_out + ?, "
            "cost = coalesce(cost + ?, cost, ?) WHERE id = ?",
            *(tokens_in, tokens_out, cost, cost, id),
        )

    def get(self, id: str) -> Run:
        """Raises InputError if there is none, as do `details` and `args`."""
        return self._run(self._row(id, "*"))

    def lookup(self, id: str) -> Run | None:
        return next(iter(self._select("id = ?", id)), None)

    def details(self, id: str) -> RunDetails:
        return RunDetails(*self._row(id, "seq, root, depth, span, held, outages, conflicts"))

    def args(self, id: str) -> dict[str, Any]:
        args: dict[str, Any] = json.loads(self._row(id, "args")[0])
        return args

    def grants(self, id: str) -> Grants:
        given = self._row(id, "grants")[0]
        return Grants() if given is None else Grants(frozenset(json.loads(given)))

    def set_grants(self, id: str, grants: Grants) -> None:
        if grants != self.grants(id):
            self.db.execute("UPDATE runs SET grants = ? WHERE id = ?", to_json([*grants.given]), id)

    def calls_sent(self, id: str) -> int:
        return int(self._row(id, "calls_sent")[0])

    def count_sent(self, id: str) -> None:
        self.db.execute("UPDATE runs SET calls_sent = calls_sent + 1 WHERE id = ?", id)

    def find(self, prefix: str) -> Run:
        """The run with this id, or the only one whose id starts so."""
        prefix = prefix.strip().lower()
        found = self._select("id >= ? AND id < ?", prefix, prefix + "g", limit=2) if prefix else []
        found = [run for run in found if run.id.startswith(prefix)]
        if len(found) > 1:
            raise InputError(f"Several runs start with '{prefix}'. Give more of the id.")
        return found[0] if found else self.get(prefix)

    def newest(
        self,
        *,
        agent: str | None = None,
        chat: str | None = None,
        status: str | None = None,
        trigger: str | None = None,
        root: str | None = None,
        limit: int = -1,
    ) -> list[Run]:
        """The runs that match all that is given, newest first."""
        named = {"agent": agent, "chat": chat, "status": status, "trigger": trigger, "root": root}
        given = {name: value for name, value in named.items() if value is not None}
        where = " AND ".join(f"{name} = ?" for name in given) or "1"
        return self._select(where, *given.values(), limit=limit)

    def outstanding(self, status: str, limit: int = -1) -> list[Run]:
        """Newest first, without failed chat turns: the user saw those, and nothing waits."""
        return self._select(_OUTSTANDING, status, limit=limit)

    def count_outstanding(self, status: str) -> int:
        return int(self.db.value(f"SELECT count(*) FROM runs WHERE {_OUTSTANDING}", status))

    def active(self) -> list[ActiveRun]:
        """Oldest first."""
        rows = self.db.rows(
            "SELECT id, agent, status, trigger, root, chat, conflicts, not_before, error, claim "
            "FROM runs WHERE status IN ('queued', 'running') ORDER BY seq"
        )
        return [ActiveRun(*row) for row in rows]

    def end_wait(self, cause: str) -> None:
        """Make due the queued runs that this cause has stopped."""
        sql = "UPDATE runs SET not_before = NULL WHERE status = 'queued' AND stopped_by = ?"
        self.db.execute(sql, cause)

    def claims(self) -> dict[str, str]:
        """The claim of each running run."""
        rows = self.db.rows("SELECT id, claim FROM runs WHERE status = 'running'")
        return {row["id"]: row["claim"] for row in rows}

    def held_outcomes(self) -> dict[str, str]:
        rows = self.db.rows("SELECT id, held FROM runs WHERE status = 'held'")
        return {row["id"]: row["held"] for row in rows}

    def has_open_cron_run(self, agent: str, args: dict[str, Any]) -> bool:
        waiting = self.db.column(
            "SELECT args FROM runs INDEXED BY runs_by_status "
            "WHERE status IN ('queued', 'running', 'held') AND agent = ? AND trigger = 'cron'",
            agent,
        )
        return mask_all(args) in map(json.loads, waiting)

    def settled(self, root: str) -> list[str]:
        """The ids of a family's runs that are neither queued nor running, oldest first."""
        sql = "SELECT id FROM runs WHERE root = ? AND status NOT IN ('queued', 'running')"
        return self.db.column(f"{sql} ORDER BY seq", root)

    def lineage(self, id: str) -> list[Run]:
        """The run, its parent, and so on up."""
        found = [self.get(id)]
        while parent := found[-1].parent:
            found.append(self.get(parent))
        return found

    def family_size(self, id: str) -> int:
        """Reviews do not count, nor one child of each: the chats of a week set their number."""
        sql = "SELECT count(*) - 2 * count(run) FROM runs LEFT JOIN reviews ON run = id"
        return int(self.db.value(f"{sql} WHERE root = ?", self._row(id, "root")[0]))

    def descendants(self, id: str) -> list[Run]:
        """Oldest first."""
        family = {id}
        found = []
        for run in reversed(self._select("root = ?", self._row(id, "root")[0])):
            if run.parent in family:
                family.add(run.id)
                found.append(run)
        return found

    def _row(self, id: str, names: str) -> sqlite3.Row:
        row = self.db.row(f"SELECT {names} FROM runs WHERE id = ?", id)
        if row is None:
            raise InputError(f"There is no run '{id}'. `ghost runs` lists them.")
        return row

    def _select(self, where: str, *params: Any, limit: int = -1) -> list[Run]:
        """Newest first."""
        sql = f"SELECT * FROM runs WHERE {where} ORDER BY seq DESC LIMIT ?"
        return [self._run(row) for row in self.db.rows(sql, *params, limit)]

    def _run(self, row: sqlite3.Row) -> Run:
        def time(column: str) -> Any:
            return None if row[column] is None else self._time(row[column])

        plain = "id agent status parent chat error tokens_in tokens_out trigger attempts stopped_by"
        return Run(
            **{name: row[name] for name in plain.split()},
            **{name: time(name) for name in ("created", "started", "ended")},
            files=json.loads(row["files"]),
            cost=row["cost"],
            retry_at=time("not_before"),
            result=json.loads(row["result"] or "null"),
        )
