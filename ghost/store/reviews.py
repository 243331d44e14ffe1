"""The `reviews` table: which run reviews which chat or run, and what has yet to be reviewed.

A review of a chat covers its messages up to `position`, from the highest lower position that a
review has. Reviews with one position cover the same messages, with other scores.
"""

from dataclasses import dataclass

from ghost.store.table import Table, not_private

# The position of the reviews that cover the message m.
_COVERING = "(SELECT min(position) FROM reviews WHERE chat = m.chat AND position >= m.position)"
_VOTES = "FROM votes v CROSS JOIN messages m ON m.chat = v.chat AND m.id = message"


@dataclass(frozen=True)
class Review:
    position: int
    subject: str | None  # the run that is reviewed; None if it is a chat


@dataclass(frozen=True)
class ReviewableRun:
    id: str
    agent: str
    root_agent: str
    chat: str | None
    reviewed: bool


@dataclass(frozen=True)
class ReviewableMessage:
    seq: int
    size: int  # in bytes
    position: int
    role: str


class Reviews(Table):
    def add(self, run: str, chat: str | None, position: int, subject: str | None) -> None:
        """Adds nothing for a chat that has been forgotten."""
        self.db.execute(
            "INSERT INTO reviews SELECT ?1, ?2, ?3, ?4, 0 "
            "WHERE ?2 IS NULL OR ?2 IN (SELECT id FROM chats)",
            *(run, chat, position, subject),
        )

    def get(self, run: str) -> Review | None:
        row = self.db.row("SELECT position, subject FROM reviews WHERE run = ?", run)
        return Review(*row) if row else None

    def is_reviewed(self, run: str) -> bool:
        return bool(self.db.value("SELECT 1 FROM reviews WHERE subject = ?", run))

    def positions(self, chat: str) -> list[int]:
        return self.db.column("SELECT position FROM reviews WHERE chat = ?", chat)

    def runs_at(self, chat: str, position: int) -> list[str]:
        sql = "SELECT run FROM reviews WHERE chat = ? AND position = ?"
        return self.db.column(sql, chat, position)

    def rescored(self, chat: str) -> list[int]:
        """The positions of its reviews whose scores have been given, changed or cleared since."""
        sql = (
            f"SELECT {_COVERING} {_VOTES} WHERE v.chat = ?1 AND reviewed IS NOT score "
            "UNION SELECT position FROM reviews WHERE chat = ?1 AND cleared ORDER BY 1"
        )
        return list(filter(None, self.db.column(sql, chat)))

    def scores(self, chat: str, position: int) -> list[int]:
        """Of the replies that the reviews at this position cover."""
        sql = f"SELECT score {_VOTES} WHERE v.chat = ? AND {_COVERING} = ?"
        return self.db.column(sql, chat, position)

    def chats(self, chat: str | None, since: float, until: float) -> list[tuple[str, int]]:
        """Chats with new messages or votes, and their last positions. A named one at any time."""
        rows = self.db.rows(
            f"SELECT id, last_position FROM chats WHERE {not_private('chats.id')} "
            "AND (id = ?1 OR (?1 IS NULL AND last_time <= ?3)) "
            "AND ((?1 NOT NULL OR last_time >= ?2) AND last_position > "
            "(SELECT coalesce(max(position), 0) FROM reviews WHERE chat = chats.id) "
            "OR id IN (SELECT chat FROM reviews WHERE cleared) "
            "OR id IN (SELECT chat FROM votes WHERE reviewed IS NOT score "
            "AND (?1 NOT NULL OR time >= ?2) AND chat IN (SELECT chat FROM reviews))) "
            "ORDER BY last_time, id",
            *(chat, since, until),
        )
        return [(id, position) for id, position in rows]

    def runs(self, since: float, until: float) -> list[ReviewableRun]:
        """Scheduled runs that did something, outside the families of reviews. Newest first."""
        rows = self.db.rows(
            "SELECT id, agent, (SELECT agent FROM runs WHERE id = r.root), chat, "
            "EXISTS (SELECT 1 FROM reviews WHERE subject = r.id) FROM runs r "
            "WHERE trigger IN ('cron', 'idle', 'after') AND status IN ('done', 'failed') "
            "AND ended BETWEEN ? AND ? "
            "AND (tokens_in OR files != '[]' OR result != 'null' OR error IS NOT NULL) "
            "AND NOT EXISTS (SELECT 1 FROM reviews JOIN runs ON id = run WHERE root = r.root) "
            f"AND (chat IS NULL OR chat IN (SELECT id FROM chats) AND {not_private('r.chat')}) "
            "ORDER BY seq DESC",
            *(since, until),
        )
        return [ReviewableRun(*row) for row in rows]

    def messages(self, chat: str, position: int) -> list[ReviewableMessage]:
        """Oldest first, up to `position`."""
        rows = self.db.rows(
            "SELECT seq, length(CAST(content AS BLOB)), position, role FROM messages "
            "WHERE chat = ? AND role != 'system' AND position <= ? ORDER BY time, seq",
            *(chat, position),
        )
        return [ReviewableMessage(*row) for row in rows]

    def cover_votes(self, chat: str | None, position: int) -> None:
        self.db.execute(
            "UPDATE votes SET reviewed = score WHERE chat = ?1 "
            f"AND message IN (SELECT message {_VOTES} WHERE v.chat = ?1 AND {_COVERING} = ?2)",
            *(chat, position),
        )
        sql = "UPDATE reviews SET cleared = 0 WHERE chat = ? AND position = ?"
        self.db.execute(sql, chat, position)

    def note_cleared(self, chat: str, message: str) -> None:
        """Call it before the vote on this reply is deleted."""
        self.db.execute(
            f"UPDATE reviews SET cleared = 1 WHERE chat = ?1 AND position = (SELECT {_COVERING} "
            f"{_VOTES} WHERE v.chat = ?1 AND message = ?2 AND reviewed NOT NULL)",
            *(chat, message),
        )

    def scored_replies(self) -> list[tuple[float, int]]:
        """When each was written, and its score. Oldest first."""
        rows = self.db.rows(
            f"SELECT m.time, score {_VOTES} WHERE {not_private('v.chat')} ORDER BY m.time"
        )
        return [(time, score) for time, score in rows]
