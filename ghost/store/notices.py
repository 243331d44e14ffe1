"""The `notices` table: what agents have told the operator, until it is dismissed."""

from dataclasses import dataclass
from datetime import datetime

from ghost.store.table import Table


@dataclass(frozen=True)
class Notice:
    run: str
    agent: str
    time: datetime
    text: str


class Notices(Table):
    def add(self, run: str, text: str, now: datetime) -> None:
        self.db.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?)", run, now.timestamp(), text)

    def newest(self, limit: int = -1, *, run: str | None = None) -> list[Notice]:
        rows = self.db.rows(
            "SELECT run, agent, time, text FROM notices JOIN runs ON id = run "
            "WHERE ?1 IS NULL OR run = ?1 ORDER BY notices.seq DESC LIMIT ?2",
            *(run, limit),
        )
        return [Notice(run, agent, self._time(time), text) for run, agent, time, text in rows]

    def remove(self, run: str, text: str) -> None:
        self.db.execute("DELETE FROM notices WHERE run = ? AND text = ?", run, text)

    def dismiss(self, run: str) -> bool:
        return bool(self.db.execute("DELETE FROM notices WHERE run = ?", run))
