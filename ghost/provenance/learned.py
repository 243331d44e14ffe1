"""What runs have saved and still stands in the files, item by item."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from ghost.base.clock import system_clock
from ghost.base.errors import InputError
from ghost.base.paths import section_of
from ghost.memory import blocks, playbook
from ghost.memory.places import MemoryFile, Place
from ghost.memory.revision import Revision
from ghost.provenance.private import Private
from ghost.provenance.why import ended_at, replaced
from ghost.runtime.runtime import Runtime
from ghost.store.learned import LearnedStatements
from ghost.store.statements import Receipt, Record

MAX_ITEMS = 200
MAX_EXAMINED = 400  # statements for one page, so that a long stretch of unlisted ones costs little


@dataclass(frozen=True)
class Item:
    id: str  # the statement's; for a diary entry, that of its first
    kind: str  # note, identity, playbook or diary
    path: str
    label: str  # a playbook entry's section and provenance, or a diary entry's heading
    text: str
    receipts: list[Receipt]  # without those from private chats
    private: bool  # it has receipts from a chat that has become private since
    replaced: list[str]
    run: str
    agent: str
    saved: datetime
    replaced_at: datetime | None  # until when `replaced` held


@dataclass(frozen=True)
class Learned:
    items: list[Item]  # newest first
    older: int | None  # as `before`, it gives the next page


def learned(runtime: Runtime, limit: int, before: int | None) -> Learned:
    if not 1 <= limit <= MAX_ITEMS:
        raise InputError(f"`limit` must be 1 to {MAX_ITEMS}.")
    items = _Items(runtime)
    records = LearnedStatements(runtime.store.db, runtime.config.zone).newest(before, MAX_EXAMINED)
    found: list[Item] = []
    for record in records:
        if item := items.of(record):
            if len(found) == limit:
                return Learned(found, (record.number or 0) + 1)
            found.append(item)
    return Learned(found, records[-1].number if len(records) == MAX_EXAMINED else None)


class _Items:
    """Statements as they stand in their files, each of which is read once."""

    def __init__(self, runtime: Runtime) -> None:
        now = system_clock().timestamp()
        runtime.hand_edits.take_in(now)
        self._runtime = runtime
        self._private = Private(runtime)
        self._revision = Revision(runtime.store, runtime.workspace.root, now)
        self._raw = cache(self._revision.raw)
        self._places: dict[str, dict[str, Place]] = {}

    def of(self, record: Record) -> Item | None:
        saving, kind = record.supports[0], blocks.kind_of(record.path)
        if not (saving.run and kind) or kind == "review" or section_of(record.path) == "research":
            return None
        run = self._runtime.store.runs.lookup(saving.run)
        if not run or not self._stands(record, kind):
            return None
        label, text = "", record.text
        if kind == "diary":
            places, file = self._places_in(record.path), self._revision.file(record.path)
            entry = [p for p in places.values() if p.record and _same_entry(p.record, record)]
            if entry[0] is not places[record.id]:
                return None
            label, text = _diary_entry(file, entry)
        elif kind == "playbook":
            file = self._revision.file(record.path)
            entries = playbook.Playbook.parse(blocks.without_ids(file.text or "")).entries
            label = next((f"{e.section}, {e.provenance}" for e in entries if e.text == text), "")
        shown, older = self._private.receipts(record.receipts), replaced(self._runtime, record)
        return Item(
            *(record.id, kind, record.path, label, text, shown, shown != record.receipts),
            [old.text for old in older],
            run.id,
            run.agent,
            run.ended or run.created,
            ended_at(self._runtime, older),
        )

    def _stands(self, record: Record, kind: str) -> bool:
        """A note may be long, and need not be parsed while it has the line as Ghost wrote it."""
        with suppress(InputError):
            if kind == "note" and f" {record.text} ^{record.block}" in (
                self._raw(record.path) or ""
            ):
                return True
        return record.id in self._places_in(record.path)

    def _places_in(self, path: str) -> dict[str, Place]:
        if path not in self._places:
            try:
                places = self._revision.places(self._revision.file(path))
            except InputError:  # search and `doctor` report such a file
                places = []
            self._places[path] = {place.record.id: place for place in places if place.record}
        return self._places[path]


def _same_entry(one: Record, other: Record) -> bool:
    a, b = one.supports[0], other.supports[0]
    return (a.run, a.receipts) == (b.run, b.receipts)


def _diary_entry(file: MemoryFile, places: list[Place]) -> tuple[str, str]:
    """Its heading and its text."""
    first, last = places[0].block, places[-1].block
    above = [b for b in blocks.parse(file.kind, file.text or "") if b.start < first.start]
    heading = next((b for b in reversed(above) if b.source.startswith("## ")), None)
    lines = (file.text or "").split("\n")[heading.stop if heading else first.start : last.stop]
    label = heading.source.removeprefix("## ") if heading else ""
    return label, blocks.without_ids("\n".join(lines)).strip()
