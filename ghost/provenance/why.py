"""Where a memory came from: the quote, the speaker, the chat or page, and the run."""

from __future__ import annotations

import os
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from ghost.base.clock import system_clock
from ghost.base.errors import InputError
from ghost.base.paths import real_path, section_of
from ghost.base.secrets import mask
from ghost.memory import blocks
from ghost.memory.merge import plain
from ghost.memory.revision import Revision
from ghost.memory.writer import read_raw
from ghost.provenance.forget.matching import MAX_PHRASE_CHARACTERS, Phrase, Test
from ghost.provenance.private import Private
from ghost.runtime.runtime import Runtime
from ghost.search.documents import kind_of as searched_as
from ghost.search.documents import read_parts
from ghost.store.statements import Event, Receipt, Record

MAX_PASSAGES = 1000  # that are looked at for a phrase in files that Ghost has never written
_WITHOUT_IDS = {"references": "reference", "reports": "report", "review": "script"}  # their origins


@dataclass(frozen=True)
class Saving:
    """One run that saved a statement, or found it said again."""

    run: str | None  # None if only the files tell of it
    agent: str | None
    receipts: list[Receipt]
    replaced: list[str] = field(default_factory=list)
    private: bool = False  # receipts from a chat that has become private are left out
    replaced_at: datetime | None = None  # until when `replaced` held


@dataclass(frozen=True)
class Reason:
    path: str
    text: str
    # chat, page, findings, direct, reference, report, script, hand, front matter or forgotten
    origin: str
    savings: list[Saving]
    status: str = "standing"  # or replaced, or removed
    replaced_by: Reason | None = None  # with no text, if a run removed the statement
    id: str | None = None  # None in a file that Ghost keeps no statements of
    until: datetime | None = None


def why(runtime: Runtime, what: str) -> list[Reason]:
    """The statements of a note or file, or else those that hold a phrase."""
    explainer = Explainer(runtime)
    if path := _locate(runtime, what):
        return explainer.of_file(path)
    phrase = Phrase(what)
    return explainer.matching(what, phrase.matches) or explainer.matching(what, phrase.resembles)


def _locate(runtime: Runtime, name: str) -> str | None:
    """The file with this path, or the note with this title."""
    name, root = name.strip().encode(errors="replace").decode(), runtime.workspace.root
    if not name or len(name) > MAX_PHRASE_CHARACTERS or "\0" in name:
        return None
    typed = name.replace("\\", "/")
    full = Path(os.path.normpath(Path.home() / typed[2:] if typed[:2] == "~/" else root / typed))
    if not full.is_relative_to(root):
        full = Path(os.path.realpath(full.parent), full.name)
    if full.is_relative_to(root) and ("/" in name or "." in name):
        given = full.relative_to(root).as_posix()
        for option in (given, f"{given}.md"):
            with suppress(OSError):  # too long for a file's name
                path = real_path(root, option)
                if searched_as(path) and (root / path).is_file() and _is_inside(runtime, path):
                    return path
    return runtime.index.find_note(name.removeprefix("[[").removesuffix("]]").removesuffix(".md"))


def _is_inside(runtime: Runtime, path: str) -> bool:
    """Only the top folder, or a file beside it, may be a link."""
    top, _, rest = path.partition("/")
    root = runtime.workspace.root
    if not rest:
        return blocks.kind_of(path) == "identity" or not (root / path).is_symlink()
    return (root / path).resolve() == (root / top).resolve() / rest


class Explainer:
    """Reads only, once hand edits have been taken in."""

    def __init__(self, runtime: Runtime) -> None:
        now = system_clock().timestamp()
        runtime.hand_edits.take_in(now)
        self._runtime = runtime
        self._store = runtime.store
        self._private = Private(runtime)
        self._revision = Revision(runtime.store, runtime.workspace.root, now)

    def of_file(self, path: str, only: Container[str] | None = None) -> list[Reason]:
        """Its statements, or `only` those. Raises InputError for a file that cannot be read."""
        return self._standing(path, None, only)

    def matching(self, words: str, test: Test) -> list[Reason]:
        """Those that stand, and then those that have ended."""
        records = [record for record in self._store.statements.all() if self._tells(record, test)]
        typed = words.encode(errors="replace").decode()
        kinds = ("notes", "diary", "references", "reports")
        hits = self._runtime.index.matching(typed, kinds, MAX_PASSAGES)
        paths = {r.path for r in records if r.stands} | {hit.path for hit in hits if hit.path}
        found = []
        for path in sorted(path for path in paths if not path.startswith("/")):
            if blocks.kind_of(path) or section_of(path) == "references":
                with suppress(InputError):  # search and `doctor` report such a file
                    found += self._standing(path, test)
        ended = (r for r in records if r.ending and blocks.kind_of(r.path) not in blocks.LOGS)
        return found + [self._ended(record) for record in sorted(ended, key=lambda r: r.path)]

    def _tells(self, record: Record, test: Test) -> bool:
        """People also remember the words that they said, rather than those that were saved."""
        quotes = (receipt.quote for receipt in self._private.receipts(record.receipts))
        return any(text and test(text) for text in (*record.wordings, *quotes))

    def _standing(
        self, path: str, test: Test | None, only: Container[str] | None = None
    ) -> list[Reason]:
        kind = blocks.kind_of(path)
        places: list[tuple[str, Record | None]]
        if kind:
            file = self._revision.file(path)
            places = [(place.text, place.record) for place in self._revision.places(file)]
        else:
            raw = read_raw(self._runtime.workspace.root / path)
            places = [(text, None) for text in blocks.statements_in("note", plain(raw or ""))]
        if only is not None:
            places = [(text, record) for text, record in places if text in only]
        if test:
            places = [(t, r) for t, r in places if (self._tells(r, test) if r else test(t))]
        # These files carry no ids, so it may be that only a run's edits tell who wrote a line.
        origin = _WITHOUT_IDS.get("review" if kind == "review" else searched_as(path) or "")
        writers = self._writers(path) if origin or not self._store.statements.has_file(path) else {}
        if origin == "reference" and not writers:
            fields = read_parts(path, self._runtime.index.text(path))[0]
            origin = origin if "fetched" in fields else None  # a person may file their own there
        found = []
        for text, record in places:
            if (run := writers.get(text)) and (not record or record.is_typed):
                saving = self._saving(Event("saved", 0, text, run))
                found.append(Reason(path, mask(text), origin or "script", [saving]))
            elif record and not (origin and record.is_typed):
                found.append(replace(self._reason(record), path=path))
            else:  # in a clone, no edit tells of a file that is Ghost's by its name
                found.append(
                    Reason(path, mask(text), origin if origin and not writers else "hand", [])
                )
        return found

    def _writers(self, path: str) -> dict[str, str]:
        """Each sentence that a run added to a file, and the last run that did."""
        found: dict[str, str] = {}
        for run, edit in self._store.edits.of_file(path, done=True):
            old, new = (
                blocks.statements_in("note", plain(t or "")) for t in (edit.before, edit.after)
            )
            found |= dict.fromkeys(set(new) - set(old), run)
        return found

    def _reason(self, record: Record) -> Reason:
        savings = [self._saving(e, record) for e in record.supports if e.kind != "typed"]
        reason = Reason(record.path, mask(record.text), self._origin(record.supports[0]), savings)
        reason = replace(reason, id=record.id if record.number else None)
        if end := record.ending:
            status = "removed" if end.kind == "removed" else "replaced"
            return replace(reason, status=status, until=self._date(end.time))
        return reason

    def _ended(self, record: Record) -> Reason:
        end, by = record.ending, None
        if end and end.successor and (heir := self._store.statements.get(end.successor)):
            by = self._reason(heir)
        elif end and end.run:
            by = Reason(record.path, "", self._origin(end), [self._saving(end)])
        return replace(self._reason(record), replaced_by=by)

    def _origin(self, event: Event) -> str:
        if event.kind == "typed":
            return "hand"
        if not event.run:
            return "front matter"
        if not event.receipts:
            run = self._store.runs.lookup(event.run)
            is_gone = run and run.chat and not self._store.chats.get(run.chat)
            return "forgotten" if is_gone else "script"
        if any(receipt.chat for receipt in event.receipts):
            return "chat"
        if any(receipt.url for receipt in event.receipts):
            return "page"
        return "findings" if event.receipts[0].by == "findings" else "direct"

    def _saving(self, event: Event, record: Record | None = None) -> Saving:
        run = self._store.runs.lookup(event.run) if event.run else None
        shown = self._private.receipts(event.receipts)
        older = replaced(self._runtime, record) if record and event.kind == "saved" else []
        return Saving(
            event.run,
            run.agent if run else None,
            shown,
            [mask(old.text) for old in older],
            len(shown) < len(event.receipts),
            ended_at(self._runtime, older),
        )

    def _date(self, time: float) -> datetime:
        return datetime.fromtimestamp(time, self._runtime.config.zone)


def replaced(runtime: Runtime, record: Record) -> list[Record]:
    """What a statement took the place of, other than by saying all of it and more."""
    return [
        old
        for old in runtime.store.statements.predecessors(record.id)
        if (end := old.ending) and end.successor == record.id and end.kind != "merged"
    ]


def ended_at(runtime: Runtime, records: list[Record]) -> datetime | None:
    times = [record.ending.time for record in records if record.ending]
    return datetime.fromtimestamp(max(times), runtime.config.zone) if times else None
