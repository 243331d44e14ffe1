"""Queries on runs for the pages and commands that list them. Lists are newest first."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ghost.base.secrets import mask_all
from ghost.store.runs import Run, Runs, to_json
from ghost.store.steps import Step
from ghost.store.table import not_private

_LAST = 2**62
_MAX_WORDS = 8


@dataclass(frozen=True)
class EntryKey:
    """What the runs of one crontab entry have in common."""

    agent: str
    args: dict[str, Any]
    trigger: str
    after: str | None  # the agent that it follows


class RunLists(Runs):
    def page(
        self,
        size: int,
        *,
        status: str | None = None,
        agent: str | None = None,
        chat: str | None = None,
        among: list[int] | None = None,
        before: str | None = None,
        after: str | None = None,
    ) -> tuple[list[Run], bool, bool]:
        """The runs before or after a given one, and whether there are newer and older ones."""
        where, values = _matching(among, status=status, agent=agent, chat=chat)

        def numbers(side: str, seq: int, limit: int) -> list[int]:
            order = "DESC" if side == "<" else "ASC"
            sql = f"SELECT seq FROM runs WHERE {where} AND seq {side} ? ORDER BY seq {order}"
            return self.db.column(f"{sql} LIMIT ?", *values, seq, limit)

        edge = self.details(named).seq if (named := before or after) else _LAST
        seqs = numbers(">" if after and not before else "<", edge, size)
        if not seqs or (after and len(seqs) < size):
            seqs = numbers("<", _LAST, size)
        return (
            self._select("seq IN (SELECT value FROM json_each(?))", json.dumps(seqs)),
            bool(seqs and numbers(">", max(seqs), 1)),
            bool(seqs and numbers("<", min(seqs), 1)),
        )

    def count_by_status(
        self, agent: str | None, chat: str | None, among: list[int] | None
    ) -> dict[str, int]:
        where, values = _matching(among, agent=agent, chat=chat)
        sql = f"SELECT status, count(*) FROM runs WHERE {where} GROUP BY 1"
        return {row[0]: row[1] for row in self.db.rows(sql, *values)}

    def saving(self, words: str) -> list[int]:
        """The numbers of the runs with each word in a file's path or in one of their statements."""
        sql = (
            "SELECT seq FROM runs WHERE files LIKE ?1 ESCAPE '!' OR id IN (SELECT run FROM events "
            "WHERE statement IN (SELECT statement FROM events WHERE text LIKE ?1 ESCAPE '!'))"
        )
        patterns = (re.sub("[%_!]", r"!\g<0>", word[:200]) for word in words.split()[:_MAX_WORDS])
        return list(set.intersection(*(set(self.db.column(sql, f"%{p}%")) for p in patterns)))

    def agents(self) -> list[str]:
        return self.db.column("SELECT DISTINCT agent FROM runs ORDER BY 1")

    def newest_children(self, id: str, limit: int) -> tuple[list[Run], int]:
        """Also how many there are in all."""
        where, values = "root = ? AND parent = ?", (self.details(id).root, id)
        total = self.db.value(f"SELECT count(*) FROM runs WHERE {where}", *values)
        return self._select(where, *values, limit=limit), total

    def step_page(
        self, id: str, until: int | None, size: int, *, skip_kind: str
    ) -> tuple[dict[int, Step], int]:
        """The steps up to the number `until`, by their number from 1, and the count of all."""
        sql = "SELECT seq FROM steps WHERE run = ? AND kind != ? ORDER BY 1"
        seqs = self.db.column(sql, id, skip_kind)
        last = len(seqs) if until is None else min(max(until, 1), len(seqs))
        steps = {}
        for number in range(max(last - size, 0), last):
            if row := self.db.row("SELECT kind, time, data FROM steps WHERE seq = ?", seqs[number]):
                kind, time, data = row
                steps[number + 1] = Step(kind, self._time(time), json.loads(data))
        return steps, len(seqs)

    def count_refusals(self, id: str) -> int:
        sql = "SELECT count(*) FROM steps WHERE run = ? AND kind = 'tool'"
        return int(self.db.value(f"{sql} AND json_type(data, '$.refusal') IS NOT NULL", id))

    def unfinished_in_chat(self, chat: str, limit: int) -> list[Run]:
        """Held turns, and the runs started by turns that have not ended."""
        return self._select(
            "status IN ('held', 'queued', 'running') AND (trigger != 'chat' OR status = 'held') "
            "AND root IN (SELECT id FROM runs WHERE chat = ? AND trigger = 'chat')",
            chat,
            limit=limit,
        )

    def ended_since(self, agent: str, start: datetime) -> list[Run]:
        """Those that started then or later, and are neither queued nor running."""
        where = "agent = ? AND started >= ? AND status IN ('done', 'held', 'failed', 'undone')"
        return self._select(where, agent, start.timestamp())

    def last_done(self, agent: str) -> Run | None:
        """Of those whose chat, if any, is neither private nor forgotten."""
        where = (
            "agent = ? AND status = 'done' AND (chat IS NULL OR EXISTS "
            f"(SELECT 1 FROM chats WHERE chats.id = runs.chat) AND {not_private('runs.chat')})"
        )
        return next(iter(self._select(where, agent, limit=1)), None)

    def last_unsaved(self, agent: str, args: dict[str, Any]) -> Run | None:
        """Of those with these arguments that have neither failed nor written a file."""
        where = (
            "agent = ? AND status IN ('queued', 'running', 'done') AND files = '[]' AND args = ?"
        )
        return next(iter(self._select(where, agent, to_json(mask_all(args)), limit=1)), None)

    def of_entry(
        self, key: EntryKey, status: str | None = None, *, started: bool = False, limit: int = -1
    ) -> list[Run]:
        """The runs that a crontab entry started, and manual ones that did the same.

        With `started`, those that have only ever been queued are left out.
        """
        args = None if key.trigger == "changed" else to_json(mask_all(key.args))  # paths differ
        where, values = _matching(agent=key.agent, args=args, status=status)
        if started:
            where += " AND (started NOT NULL OR status != 'queued')"
        return self._select(
            f"{where} AND (trigger = 'manual' OR trigger = ? AND (trigger != 'after' "
            "OR (SELECT agent FROM runs AS p WHERE p.id = runs.parent) = ?))",
            *(*values, key.trigger, key.after),
            limit=limit,
        )

    def waiting_chats(self, agent: str) -> dict[str, float]:
        """The chats that an idle agent could start on, oldest first, and their last activity."""
        rows = self.db.rows(
            "SELECT chat, last_time FROM marks INDEXED BY pending_marks JOIN chats ON id = chat "
            f"WHERE agent = ?1 AND pending IS NOT NULL AND {not_private('marks.chat')} "
            "AND chat NOT IN (SELECT chat FROM runs INDEXED BY runs_by_status WHERE agent = ?1 "
            "AND chat NOT NULL AND status IN ('queued', 'running', 'held', 'failed') "
            "AND (status != 'failed' OR trigger = 'idle')) ORDER BY pending",
            agent,
        )
        return {row["chat"]: row["last_time"] for row in rows}


def _matching(among: list[int] | None = None, **columns: str | None) -> tuple[str, list[str]]:
    """A condition on the columns that have a value, and its parameters."""
    given = {name: value for name, value in columns.items() if value}
    tests, values = [f"{name} = ?" for name in given], list(given.values())
    if among is not None:
        tests.append("seq IN (SELECT value FROM json_each(?))")
        values.append(json.dumps(among))
    return " AND ".join(tests) or "1", values
