"""The `agent_state` table: what each agent's runs have committed with `ctx:set`."""

import json
from collections.abc import Iterable

from ghost.store.table import Table


class AgentState(Table):
    def get(self, agent: str, key: str) -> str | None:
        sql = "SELECT value FROM agent_state WHERE agent = ? AND key = ?"
        value: str | None = self.db.value(sql, agent, key)
        return value

    def all(self) -> list[tuple[str, str, str]]:
        """Each agent, key and value."""
        rows = self.db.rows("SELECT agent, key, value FROM agent_state")
        return [(agent, key, value) for agent, key, value in rows]

    def set_by_done_runs(self, agent: str, prefix: str) -> frozenset[str]:
        """The keys with this start, less those whose value is the id of a run that was undone."""
        sql = (
            "SELECT key FROM agent_state WHERE agent = ? AND key GLOB ? AND NOT EXISTS "
            "(SELECT 1 FROM runs WHERE id = value AND status != 'done')"
        )
        return frozenset(self.db.column(sql, agent, f"{prefix}*"))

    def delete(self, keys: Iterable[str]) -> None:
        """For every agent."""
        sql = "DELETE FROM agent_state WHERE key IN (SELECT value FROM json_each(?))"
        self.db.execute(sql, json.dumps([*keys]))

    def delete_starting(self, prefix: str) -> None:
        self.db.execute("DELETE FROM agent_state WHERE key GLOB ?", f"{prefix}*")

    def set(self, agent: str, key: str, value: str | None) -> None:
        """None deletes the key."""
        self.db.execute("DELETE FROM agent_state WHERE agent = ? AND key = ?", agent, key)
        if value is not None:
            self.db.execute("INSERT INTO agent_state VALUES (?, ?, ?)", agent, key, value)
