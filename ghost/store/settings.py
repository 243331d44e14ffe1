"""The `settings` table: a workspace's flags, counters and other single values."""

from __future__ import annotations

import os
from typing import Any

from ghost.store.table import Table


class Settings(Table):
    def get(self, key: str) -> Any:
        return self.db.value("SELECT value FROM settings WHERE key = ?", key)

    def set(self, key: str, value: str | float | None) -> None:
        self.db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, value)

    def setdefault(self, key: str, value: str) -> str:
        if self.get(key) is None:
            self.db.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", key, value)
        return str(self.get(key))

    def workspace_id(self) -> str:
        """Tells this database from one that has taken its place."""
        return self.setdefault("workspace_id", os.urandom(8).hex())

    def increase(self, counter: str, by: int = 1) -> int:
        """Returns the counter's new value."""
        sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2"
        return int(self.db.value(f"{sql} RETURNING value", counter, by))

    def delete(self, key: str) -> None:
        self.db.execute("DELETE FROM settings WHERE key = ?", key)

    def delete_prefix(self, prefix: str, *, before: str | None = None) -> None:
        """Delete the keys that start so; with `before`, only those that sort before it."""
        sql = "DELETE FROM settings WHERE key >= ? AND key < ?"
        self.db.execute(sql, prefix, before or f"{prefix}\U0010ffff")
