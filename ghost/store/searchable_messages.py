"""The messages that search may index."""

import sqlite3
from pathlib import Path
from typing import Any, TypedDict, cast

from ghost.base.errors import StorageError
from ghost.store.database import Connection
from ghost.store.table import not_private

_NEAR_MESSAGES = 200  # of any chat, among which the one before a message is looked for


class ChatReadError(StorageError):
    """ghost.db could not be read, which is no reason to rebuild the index."""


class SearchableMessage(TypedDict):
    seq: int
    chat: str
    id: str
    name: str | None
    content: str
    title: str  # of its chat
    role: str
    time: float
    is_withdrawn: bool  # it stays in the index, since dropping it would compare every message


class SearchableMessages:
    """Reads ghost.db on a connection of its own.

    On the shared one, a thread that asks the index something from inside a transaction would
    deadlock with a search, and rows that are later rolled back could be indexed.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = Connection(path)

    def message(self, seq: int) -> SearchableMessage | None:
        return next(iter(self._select("seq = ?", seq)), None)

    def named(self, chat: str | None, id: str | None) -> SearchableMessage | None:
        return next(iter(self._select("chat = ? AND messages.id = ?", chat, id)), None)

    def between(self, after: int, last: int, limit: int) -> list[SearchableMessage]:
        return self._select("seq > ? AND seq <= ? ORDER BY seq LIMIT ?", after, last, limit)

    def holding(self, letters: str, after: int, limit: int) -> list[SearchableMessage]:
        """The newest with these small letters, the first of which may be a capital."""
        where = "seq > ? AND (content LIKE ? OR instr(content, ?)) ORDER BY seq DESC LIMIT ?"
        return self._select(where, after, f"%{letters}%", letters.capitalize(), limit)

    def before(self, chat: str | None, id: str | None) -> SearchableMessage | None:
        own = "(SELECT seq FROM messages WHERE chat = ?1 AND id = ?2)"
        near = f"+chat = ?1 AND seq BETWEEN {own} - {_NEAR_MESSAGES} AND {own} - 1"
        found = self._select(f"{near} ORDER BY seq DESC LIMIT 1", chat, id)
        return next(iter(found), None)

    def state(self) -> tuple[int | None, int]:
        """A counter that rises when stored messages change or go, and the highest seq ever."""
        ((revision, last),) = self._rows(
            "SELECT (SELECT value FROM settings WHERE key = 'chats_revision'),"
            " (SELECT seq FROM sqlite_sequence WHERE name = 'messages')"
        )
        return revision, last or 0

    def _select(self, where: str, *params: object) -> list[SearchableMessage]:
        rows = self._rows(
            "SELECT seq, chat, messages.id, name, content, title, role, time, "
            "position IS 0 AND pending_since IS NULL AS is_withdrawn "
            "FROM messages CROSS JOIN chats ON chats.id = chat "
            f"WHERE role IN ('user', 'assistant') AND {not_private('messages.chat')} AND {where}",
            *params,
        )
        return [cast(SearchableMessage, dict(row)) for row in rows]

    def _rows(self, sql: str, *params: Any) -> list[sqlite3.Row]:
        try:
            return self._connection.get().execute(sql, params).fetchall()
        except sqlite3.DatabaseError as error:
            raise ChatReadError(f"{self._path}: {error}. Run `ghost doctor`.") from error

    def close(self) -> None:
        self._connection.close()
