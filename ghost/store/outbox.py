"""The `outbox` table: what is still to be sent to each person on a channel, part by part."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from sqlite3 import Row

from ghost.store.inbox import UNLISTED
from ghost.store.messages import Messages
from ghost.store.table import Table

AGAIN = "(Sent again, in case it did not arrive.)"
# Lets SQLite use the index of unsent rows.
_UNSENT = "person = ? AND state != 'done'"


@dataclass(frozen=True)
class OutboxPart:
    seq: int
    tries: int  # this one included
    text: str = ""  # empty for a reaction
    reaction: str | None = None  # the service's id of the message to react to
    doubts: int = 0  # earlier tries that may have arrived


class Outbox(Table):
    def _add(self, person: str, **values: object) -> None:
        values |= {"person": person, "created": time.time()}
        marks = ", ".join("?" * len(values))
        sql = f"INSERT INTO outbox ({', '.join(values)}) VALUES ({marks})"
        self.db.execute(sql, *values.values())

    def add_reply(
        self, person: str, chat: str, message: str, spans: list[tuple[int, int]], footer: str
    ) -> None:
        """Only each part's start and stop is kept, so what is forgotten meanwhile is never sent."""
        for span in spans:
            text = footer if span == spans[-1] else None
            self._add(person, chat=chat, message=message, start=span[0], stop=span[1], text=text)

    def add_notice(self, person: str, text: str) -> None:
        self._add(person, text=text)

    def add_reaction(self, person: str, to: str, chat: str, scored: str | None) -> None:
        self._add(person, reaction=to, chat=chat, message=scored)

    def reply_at(self, person: str, remote: str | None) -> tuple[str, str] | None:
        """The chat and id of the reply that the service knows a part of by this id."""
        return self._reply(person, "remote = ? AND start IS NOT NULL", remote)

    def scored_by(self, person: str, id: str | None) -> tuple[str, str] | None:
        return self._reply(person, "reaction = ?", id)

    def _reply(self, person: str, where: str, value: str | None) -> tuple[str, str] | None:
        sql = f"SELECT chat, message FROM outbox WHERE {where} AND person = ?"
        row = self.db.row(sql, value, person) if value else None
        return (row["chat"], row["message"]) if row else None

    def recover(self, person: str, wait_seconds: float) -> None:
        """A part that was under way when the process died may or may not have arrived."""
        self.db.execute(
            "UPDATE outbox SET state = 'waiting', doubted = doubted + 1, not_before = ? "
            f"WHERE {_UNSENT} AND state = 'sending'",
            *(time.time() + wait_seconds, person),
        )

    def unpark(self, person: str) -> None:
        sql = f"UPDATE outbox SET state = 'waiting' WHERE {_UNSENT} AND state = 'parked'"
        self.db.execute(sql, person)

    def _next(self, person: str) -> Row | None:
        """Nothing overtakes an earlier part, even one that is parked."""
        sql = f"SELECT * FROM outbox WHERE {_UNSENT} ORDER BY seq LIMIT 1"
        row = self.db.row(sql, person)
        return row if row and row["state"] == "waiting" else None

    def due_in(self, person: str) -> float | None:
        """Seconds until the next part may go, or None if there is none."""
        row = self._next(person)
        return max(float(row["not_before"]) - time.time(), 0) if row else None

    def begin(self, person: str) -> OutboxPart | None:
        """The next part that is due, noted as under way before anything leaves."""
        with self.db.transaction(durable=True):
            if not (row := self._next(person)) or row["not_before"] > time.time():
                return None
            sql = "UPDATE outbox SET state = 'sending', tries = tries + 1 WHERE seq = ?"
            self.db.execute(sql, row["seq"])
            body = ""
            if row["start"] is not None:
                reply = Messages(self.db, self.zone).content(row["chat"], row["message"])
                body = (reply or "")[row["start"] : row["stop"]]
                if not body.strip():  # forgotten
                    self.sent(OutboxPart(row["seq"], row["tries"] + 1), None)
                    return None
            pieces = (AGAIN if row["doubted"] else "", body, row["text"])
            text = "" if row["reaction"] else "\n\n".join(filter(None, pieces))
            return OutboxPart(row["seq"], row["tries"] + 1, text, row["reaction"], row["doubted"])

    def sent(self, part: OutboxPart, remote: str | None, *, may_fail: bool = False) -> None:
        """If the service may yet report a failure, a notice's text stays until it is delivered."""
        changes = "state = 'done', text = iif(? AND start IS NULL, text, NULL), remote = ?"
        self._end(part, changes, may_fail, remote)

    def postpone(self, part: OutboxPart, seconds: float, *, doubted: bool = False) -> None:
        changes = "state = 'waiting', not_before = ?, doubted = doubted + ?"
        self._end(part, changes, time.time() + seconds, doubted)

    def park(self, part: OutboxPart) -> None:
        self._end(part, "state = 'parked'")

    def refused(self, person: str, part: OutboxPart) -> None:
        """Give the part up, and tell the person if it was of a reply."""
        with self.db.transaction(durable=True):
            self.sent(part, None)
            sql = "SELECT chat FROM outbox WHERE seq = ? AND start IS NOT NULL"
            if chat := self.db.value(sql, part.seq):
                self.add_notice(
                    person, f"A part of a reply could not be sent. It is in the chat {chat}."
                )

    def _end(self, part: OutboxPart, changes: str, *values: object) -> None:
        # The service's own report on this try may have come first, and then it stands.
        with self.db.transaction(durable=True):
            sql = f"UPDATE outbox SET {changes} WHERE seq = ? AND tries = ? AND state = 'sending'"
            self.db.execute(sql, *values, part.seq, part.tries)

    def confirm(self, person: str, part: OutboxPart, remote: str, *, delivered: bool) -> None:
        """The service reports that it has taken this try, or even `delivered` it.

        Reports come in any order. A failure outweighs the first kind, and the second outweighs it.
        """
        with self.db.transaction(durable=True):
            self.db.execute(
                "UPDATE outbox SET state = 'done', remote = ?1, tries = tries + ?2, "
                "text = iif(NOT ?2 AND start IS NULL, text, NULL) WHERE seq = ?3 AND person = ?4 "
                "AND (?2 OR state != 'done' AND (doubted OR state = 'sending' AND tries = ?5))",
                *(remote, delivered, part.seq, person, part.tries),
            )

    def reopen(self, person: str, part: OutboxPart, settle: Callable[[OutboxPart], None]) -> None:
        """The service reports that this try failed after all, and `settle` says what follows."""
        with self.db.transaction(durable=True):
            # It counts as a try, so that the same report again finds nothing.
            if self.db.execute(
                "UPDATE outbox SET state = 'sending', doubted = 0, tries = tries + 1 "
                "WHERE seq = ? AND person = ? AND tries = ? "
                "AND coalesce(start, text, reaction) IS NOT NULL",
                *(part.seq, person, part.tries),
            ):
                settle(replace(part, tries=part.tries + 1))

    def drop_unlisted(self, surface: str, people: Collection[str]) -> None:
        sql = f"UPDATE outbox SET state = 'done', text = NULL WHERE {UNLISTED}"
        self.db.execute(sql, surface, json.dumps(list(people)))

    def delete_sent(self, before: float) -> None:
        """The parts of replies stay, since people can still answer and score those."""
        sql = "DELETE FROM outbox WHERE state = 'done' AND start IS NULL AND created < ?"
        self.db.execute(sql, before)
