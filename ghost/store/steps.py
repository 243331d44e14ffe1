"""The `steps` table: the log of each run."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ghost.base.secrets import mask, mask_all
from ghost.store.runs import RefusedStatement, to_json
from ghost.store.table import Table

LEFT_OUT = "left out"  # the kind of step for a call that a dry or held run did not make
SENT = "sent"  # and for one that changes something outside, logged before it is made


@dataclass(frozen=True)
class Step:
    kind: str  # start, model, tool, print, sent, left out or error
    time: datetime
    data: dict[str, Any] = field(default_factory=dict)


class Steps(Table):
    def add(self, id: str, kind: str, now: datetime, data: dict[str, Any]) -> Step:
        data = mask_all(data)
        self.db.execute(
            "INSERT INTO steps VALUES (NULL, ?, ?, ?, ?)", id, kind, now.timestamp(), to_json(data)
        )
        return Step(kind, now, data)

    def of_run(self, id: str) -> list[Step]:
        rows = self.db.rows("SELECT kind, time, data FROM steps WHERE run = ? ORDER BY seq", id)
        return [Step(kind, self._time(time), json.loads(data)) for kind, time, data in rows]

    def refused(self, id: str) -> list[RefusedStatement]:
        """The statements that the run's last attempt did not get saved, each once."""
        rows = self.db.rows(
            "SELECT json_extract(value, '$.text'), json_extract(value, '$.reason') "
            "FROM steps, json_each(data, '$.refused') "
            "WHERE run = ?1 AND kind = 'tool' AND seq > (SELECT coalesce(max(seq), 0) FROM steps "
            "WHERE run = ?1 AND kind = 'start') ORDER BY seq, key",
            id,
        )
        return list(dict.fromkeys(RefusedStatement(*row) for row in rows))

    def left_out(self, id: str) -> list[str]:
        """By the run's last attempt."""
        return self.db.column(
            "SELECT json_extract(data, '$.text') FROM steps WHERE run = ?1 AND kind = ?2 AND seq > "
            "(SELECT max(seq) FROM steps WHERE run = ?1 AND kind = 'start') ORDER BY seq",
            *(id, LEFT_OUT),
        )

    def sent(self, id: str) -> list[dict[str, Any]]:
        sql = "SELECT data FROM steps WHERE run = ? AND kind = ? ORDER BY seq"
        return [*map(json.loads, self.db.column(sql, id, SENT))]

    def complete_sent(self, id: str, field: str, text: str) -> None:
        """Add the result or the refusal to the run's last such step."""
        self.db.execute(
            "UPDATE steps SET data = json_set(data, '$.' || ?, ?) "
            "WHERE seq = (SELECT max(seq) FROM steps WHERE run = ? AND kind = ?)",
            *(field, mask(text), id, SENT),
        )

    def delete_before(self, time: datetime) -> None:
        """Logs of runs that still need a decision are kept, however old."""
        self.db.execute(
            "DELETE FROM steps WHERE time < ? AND run NOT IN "
            "(SELECT id FROM runs WHERE status IN ('held', 'failed', 'running'))",
            time.timestamp(),
        )

    def delete_run(self, id: str) -> None:
        self.db.execute("DELETE FROM steps WHERE run = ?", id)

    def last_row_ids(self) -> dict[str, int]:
        """Where the tables that a replay rewinds end now."""
        tables = ("edits", "runs", "steps")
        return {table: self.db.value(f"SELECT max(rowid) FROM {table}") or 0 for table in tables}
