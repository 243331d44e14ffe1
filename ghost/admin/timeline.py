"""What changed in memory, and what held on a day, a page at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from ghost.base.clock import system_clock
from ghost.memory.conflicts import original_of
from ghost.memory.statement import Statement
from ghost.memory.view import is_private
from ghost.runtime.runtime import Runtime
from ghost.search.filters import end_of
from ghost.store.statements import Record
from ghost.store.timeline import Timeline

PAGE = 50


@dataclass(frozen=True)
class Change:
    kind: str  # added, replaced, corrected or removed
    time: datetime
    statement: Statement
    successor: Statement | None
    run: str | None  # None for a hand edit


class Past:
    """Of one file, or of all. Each list comes with whether a page follows."""

    def __init__(self, runtime: Runtime, path: str | None) -> None:
        also = {path} if path and runtime.index.paths(path) and not original_of(path) else set()
        runtime.hand_edits.take_in(system_clock().timestamp(), also=also)
        self._path, self._zone = path, runtime.config.zone
        self._table = Timeline(runtime.store.db, self._zone)
        self._private = runtime.store.chats.private_ids()

    def changes(self, page: int) -> tuple[list[Change], bool]:
        rows = self._table.changes(self._path, (page - 1) * PAGE, PAGE + 1)
        found = []
        for record, has_ended in dict.fromkeys(rows[:PAGE]):
            if not (statement := self._shown(record)):
                continue
            if has_ended and (end := record.ending):
                heir = self._shown(self._table.get(end.successor)) if end.successor else None
                time = datetime.fromtimestamp(end.time, self._zone)
                found.append(Change(statement.reason or "", time, statement, heir, end.run))
            else:
                run = record.supports[0].run
                found.append(Change("added", statement.since, statement, None, run))
        return found, len(rows) > PAGE

    def held(self, day: str, page: int) -> tuple[list[Statement], bool]:
        """At the end of that day."""
        time, offset = end_of(day, self._zone) or 0, (page - 1) * PAGE
        records = self._table.held(self._path, time, offset, PAGE + 1)
        return list(filter(None, map(self._shown, records[:PAGE]))), len(records) > PAGE

    def lineage(self, is_wanted: Callable[[str], bool]) -> list[Statement]:
        """The file's first standing statement with such a text, and all that it replaced."""
        standing = self._table.of_file(self._path or "", ended=False)
        records = list(islice((record for record in standing if is_wanted(record.text)), 1))
        for later in records:
            known = {record.id for record in records}
            older = (old for old in self._table.predecessors(later.id) if old.id not in known)
            records += [old for old in older if old.ending and old.ending.successor == later.id]
        found = [self._shown(record) for record in records]
        return list(filter(None, found)) if found and found[0] else []

    def _shown(self, record: Record | None) -> Statement | None:
        if not record or is_private(record, self._private) or original_of(record.path):
            return None
        return Statement.of(record, self._zone)
