"""The `messages` table. A message's `seq` is its number in the order of storing."""

from dataclasses import dataclass
from datetime import datetime

from ghost.store.settings import Settings
from ghost.store.table import Table, not_private

Period = tuple[float, float]  # in epoch seconds, without its end
_ARCHIVED = "FROM messages WHERE chat = ? AND position IS NULL AND time >= ? AND time < ?"
_WITHDRAWN = "chat = ? AND position = 0 AND pending_since IS NULL"
# The user's and the assistant's messages up to a seq, with or without archived ones.
_DIALOGUE = "chat = ? AND role IN ('user', 'assistant') AND seq <= ? AND (? OR position NOT NULL)"


@dataclass(frozen=True)
class Message:
    chat: str
    id: str
    role: str  # user, assistant, system or tool
    name: str | None
    content: str
    time: datetime  # in the user's zone
    position: int | None = None  # None while archived or private


@dataclass(frozen=True)
class MessagePart:
    message: Message  # its content may be only a part
    length: int  # of the whole content
    score: int | None


class Messages(Table):
    def get(self, chat: str | None, id: str | None) -> Message | None:
        return self._first("chat = ? AND id = ?", chat, id)

    def content(self, chat: str | None, id: str | None) -> str | None:
        sql = "SELECT content FROM messages WHERE chat = ? AND id = ?"
        text: str | None = self.db.value(sql, chat, id)
        return text

    def seq(self, chat: str | None, id: str | None) -> int | None:
        sql = "SELECT seq FROM messages WHERE chat = ? AND id = ?"
        seq: int | None = self.db.value(sql, chat, id)
        return seq

    def at(self, seq: int) -> Message | None:
        """None also if its chat is private."""
        return self._first(f"seq = ? AND {not_private('messages.chat')}", seq)

    def of_chat(self, chat: str) -> dict[int, Message]:
        """By seq, in order."""
        return self._select("chat = ? ORDER BY seq", chat)

    def last(self, chat: str, *roles: str, before: float = float("inf")) -> Message | None:
        """The one stored last, of those said before that time in one of the roles, or in any."""
        among = f"AND role IN ({', '.join('?' * len(roles))})" if roles else ""
        where = f"chat = ? AND time < ? {among} ORDER BY seq DESC LIMIT 1"
        return self._first(where, chat, before, *roles)

    def last_seq(self) -> int:
        return int(self.db.value("SELECT max(seq) FROM messages") or 0)

    def dialogue(self, chat: str, last_seq: int, limit: int, *, archived: bool) -> list[Message]:
        """The user's and the assistant's messages up to `last_seq`, newest first."""
        where = f"{_DIALOGUE} ORDER BY seq DESC LIMIT ?"
        return list(self._select(where, chat, last_seq, archived, limit).values())

    def count(self, chat: str) -> int:
        return int(self.db.value("SELECT count(*) FROM messages WHERE chat = ?", chat))

    def speakers(self, chat: str) -> set[str | None]:
        sql = "SELECT DISTINCT name FROM messages WHERE chat = ? AND role = 'user'"
        return set(self.db.column(sql, chat))

    def user_texts_with_urls(self, chat: str | None) -> list[str]:
        sql = "SELECT content FROM messages WHERE chat = ? AND role = 'user' AND content LIKE ?"
        return self.db.column(sql, chat, "%://%")

    def opening(self, chat: str, characters: int) -> str:
        """The start of the user's first message, or else of the chat's first."""
        sql = (
            "SELECT substr(content, 1, ?) FROM messages WHERE seq IN "
            "(SELECT seq FROM messages WHERE chat = ? ORDER BY +seq LIMIT 5) "
            "ORDER BY role != 'user', seq LIMIT 1"
        )
        return self.db.value(sql, characters, chat) or ""

    def seqs_beside(self, chat: str, seq: int, limit: int, *, earlier: bool) -> list[int]:
        """Those before `seq`, or else those from it on. The nearest comes first."""
        # The plus keeps SQLite on the chat's own index: by seq, it could walk all other chats.
        side = "< ? ORDER BY +seq DESC" if earlier else ">= ? ORDER BY +seq"
        sql = f"SELECT seq FROM messages WHERE chat = ? AND +seq {side} LIMIT ?"
        return self.db.column(sql, chat, seq, limit)

    def excerpt(self, seq: int | None, start: int, characters: int) -> MessagePart | None:
        row = self.db.row(
            "SELECT m.chat, id, role, name, substr(content, ?, ?), m.time, position, "
            "length(content), score FROM messages m "
            "LEFT JOIN votes v ON v.chat = m.chat AND message = id WHERE seq = ?",
            *(start + 1, characters, seq),
        )
        if not row:
            return None
        chat, id, role, name, content, time, position, length, score = row
        message = Message(chat, id, role, name, content, self._time(time), position)
        return MessagePart(message, length, score)

    def first_archived(self, chat: str, period: Period) -> float | None:
        """When the earliest archived message of the period was said."""
        time: float | None = self.db.value(f"SELECT min(time) {_ARCHIVED}", chat, *period)
        return time

    def archived_seqs(self, chat: str, period: Period) -> list[int]:
        return self.db.column(f"SELECT seq {_ARCHIVED} ORDER BY seq", chat, *period)

    def add(self, message: Message) -> None:
        """It starts as archived."""
        self.db.execute(
            "INSERT INTO messages (chat, id, role, name, content, time) VALUES (?, ?, ?, ?, ?, ?)",
            *(message.chat, message.id, message.role, message.name, message.content),
            message.time.timestamp(),
        )

    def make_pending(self, chat: str, seqs: list[int], now: datetime) -> bool:
        """Give the messages the next positions. False if there are none, or the chat is private."""
        if not seqs or not self.db.value(f"SELECT {not_private('?')}", chat):
            return False
        last = Settings(self.db, self.zone).increase("position", len(seqs))
        self.db.execute_many(
            "UPDATE messages SET position = ?, pending_since = ? WHERE seq = ?",
            [(at, now.timestamp(), seq) for at, seq in enumerate(seqs, last - len(seqs) + 1)],
        )
        self.db.execute("UPDATE chats SET last_position = ? WHERE id = ?", last, chat)
        return True

    def skip_reflection(self, chat: str) -> None:
        """Make the chat's messages neither archived nor waiting for any agent."""
        self.db.execute("UPDATE messages SET position = 0 WHERE chat = ?", chat)

    def skip_copy(self, seq: int, now: datetime) -> None:
        """Likewise for one message. With a `pending_since`, it does not count as withdrawn."""
        sql = "UPDATE messages SET position = 0, pending_since = ? WHERE seq = ?"
        self.db.execute(sql, now.timestamp(), seq)

    def versions(self, chat: str, id: str) -> dict[int, Message]:
        """The message, and the other texts that came under its id as `ID~digest`."""
        others = self._select("chat = ? AND id BETWEEN ? AND ?", chat, f"{id}~", f"{id}~g")
        return self._select("chat = ? AND id = ?", chat, id) | others

    def withdraw(self, chat: str, id: str) -> bool:
        """Keep a message that an edit has replaced from agents and prompts. False if it was so."""
        sql = "UPDATE messages SET position = 0, pending_since = NULL WHERE chat = ?1 AND id = ?2"
        return bool(
            self.db.execute(f"{sql} AND position IS NOT 0 AND {not_private('?1')}", chat, id)
        )

    def is_withdrawn(self, chat: str, id: str) -> bool:
        return bool(
            self.db.value(f"SELECT 1 FROM messages WHERE {_WITHDRAWN} AND id = ?", chat, id)
        )

    def withdrawn(self, chat: str) -> dict[str, int]:
        """Each one's seq, by its id."""
        return dict(
            map(tuple, self.db.rows(f"SELECT id, seq FROM messages WHERE {_WITHDRAWN}", chat))
        )

    def archive_withdrawn(self, chat: str, ids: list[str]) -> None:
        sql = f"UPDATE messages SET position = NULL WHERE {_WITHDRAWN} AND id = ?"
        self.db.execute_many(sql, [(chat, id) for id in ids])

    def replace_content(self, chat: str, id: str, content: str) -> None:
        sql = "UPDATE messages SET content = ? WHERE chat = ? AND id = ?"
        self.db.execute(sql, content, chat, id)
        Settings(self.db, self.zone).increase("chats_revision")

    def _first(self, where: str, *values: object) -> Message | None:
        return next(iter(self._select(where, *values).values()), None)

    def _select(self, where: str, *values: object) -> dict[int, Message]:
        columns = "seq, chat, id, role, name, content, time, position"
        rows = self.db.rows(f"SELECT {columns} FROM messages WHERE {where}", *values)
        return {
            seq: Message(chat, id, role, name, content, self._time(time), position)
            for seq, chat, id, role, name, content, time, position in rows
        }
