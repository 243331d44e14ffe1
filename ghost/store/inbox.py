"""What people on channels sent, and in `places` which chat each of them is in."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass

from ghost.store.table import Table

# The people of one surface who are not in a JSON list.
UNLISTED = "person GLOB ? || '-*' AND person NOT IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class InboundMessage:
    id: str  # the same each time that it is delivered
    time: float  # when it was sent
    text: str
    kind: str = "text"  # or edit, or notice: `text` is then what Ghost answers
    target: str | None = None  # the id of the message that it answers or edits
    name: str | None = None  # the sender's display name


@dataclass(frozen=True)
class ConversationState:
    """All that a conversation remembers between two messages."""

    chat: str
    private: bool = False
    picker: tuple[str, ...] = ()  # the chats that a number would pick from


class Inbox(Table):
    def add(self, person: str, new: InboundMessage) -> bool:
        """False if it has come before."""
        sql = (
            "INSERT OR IGNORE INTO inbox (person, id, time, kind, text, target, name) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)"
        )
        values = (new.id, new.time, new.kind, new.text, new.target, new.name)
        return bool(self.db.execute(sql, person, *values))

    def add_bot(self, id: str) -> None:
        """Note for good that the workspace has talked through this Telegram bot."""
        self.db.execute("INSERT OR IGNORE INTO telegram_bots VALUES (?)", id)

    def bots(self) -> list[str]:
        return self.db.column("SELECT id FROM telegram_bots")

    def next(self, person: str) -> InboundMessage | None:
        """The one that was begun, or else the earliest sent."""
        row = self.db.row(
            "SELECT id, time, text, kind, target, name FROM inbox INDEXED BY unhandled "
            "WHERE person = ? AND text IS NOT NULL ORDER BY place IS NULL, time, seq LIMIT 1",
            person,
        )
        return InboundMessage(*row) if row else None

    def begin(self, person: str, id: str, state: ConversationState) -> ConversationState:
        """Note the state in which a message is handled. Returns that of its first try."""
        sql = "UPDATE inbox SET place = coalesce(place, ?) WHERE person = ? AND id = ?"
        return _state(self.db.value(f"{sql} RETURNING place", _json(state), person, id))

    def finish(self, person: str, id: str) -> None:
        """The row stays without its text, so that a repeat is known."""
        sql = "UPDATE inbox SET text = NULL, name = NULL WHERE person = ? AND id = ?"
        self.db.execute(sql, person, id)

    def edits_of(self, person: str, id: str) -> list[str]:
        sql = "SELECT id FROM inbox WHERE person = ? AND kind = 'edit' AND target = ?"
        return self.db.column(sql, person, id)

    def state_after(self, person: str, time: float) -> ConversationState | None:
        """The state in which the first message sent after `time` was handled, if one was."""
        stored = self.db.value(
            "SELECT place FROM inbox WHERE person = ? AND time > ? AND place IS NOT NULL "
            "ORDER BY time, seq LIMIT 1",
            *(person, time),
        )
        return _state(stored) if stored else None

    def state(self, person: str) -> ConversationState | None:
        stored = self.db.value("SELECT place FROM places WHERE person = ?", person)
        return _state(stored) if stored else None

    def set_state(self, person: str, state: ConversationState) -> None:
        self.db.execute("INSERT OR REPLACE INTO places VALUES (?, ?)", person, _json(state))

    def drop_unlisted(self, surface: str, people: Collection[str]) -> None:
        sql = f"UPDATE inbox SET name = NULL, text = NULL WHERE {UNLISTED}"
        self.db.execute(sql, surface, json.dumps(list(people)))

    def delete_handled(self, before: float) -> None:
        self.db.execute("DELETE FROM inbox WHERE text IS NULL AND time < ?", before)


def _json(state: ConversationState) -> str:
    return json.dumps(asdict(state))


def _state(text: str) -> ConversationState:
    fields = json.loads(text)
    return ConversationState(fields["chat"], fields["private"], tuple(fields["picker"]))
