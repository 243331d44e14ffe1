"""What a run has to say about statements, and what that does to their records at the commit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from ghost.base.errors import Conflict
from ghost.memory import blocks
from ghost.memory.places import MemoryFile
from ghost.memory.revision import Revision
from ghost.memory.words import gist
from ghost.store.statements import Event, Receipt, Record, latest


@dataclass(frozen=True)
class Fact:
    """A sentence of a note, or an entry of an identity file, the playbook or the diary.

    It names older statements by their exact text. The commit holds those against the file.
    """

    path: str
    text: str  # empty if it only removes
    receipts: list[Receipt]  # empty when a script wrote it: the run is then the receipt
    replaced: list[str] = field(default_factory=list)
    run: str = ""
    includes: list[str] = field(default_factory=list)  # it says all that these said
    is_rewording: bool = False  # of the one that it includes
    is_late: bool = False  # what it would replace was said after it, so it has ended already
    replaced_in: str | None = None  # the file that holds `replaced`, if that is another
    replaced_run: str | None = None  # the run that saved `replaced`: a log's lines repeat
    # With no text: the note that is renamed to `path`, or merged into it. `includes` then has
    # that note's statements which `path` says already.
    moved_from: str | None = None
    is_merge: bool = False

    @property
    def said(self) -> float | None:
        return latest(self.receipts)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Fact":
        data["receipts"] = [Receipt(**receipt) for receipt in data["receipts"]]
        return cls(**data)


def statements_of(path: str, text: str) -> list[str]:
    """The statements in a fact's text."""
    kind = blocks.kind_of(path) or "note"
    return blocks.statements_in(kind, text if kind in blocks.LOGS else f"- {text}") if text else []


def same_as(path: str, text: str, records: Iterable[Record]) -> list[Record]:
    """The records that say this, in these words or the same but for endings and articles."""
    known, subject = list(records), PurePosixPath(path).stem
    if exact := [record for record in known if record.text == text]:
        return exact
    wanted = gist(text, subject)
    return [record for record in known if gist(record.text, subject) == wanted]


def apply(revision: Revision, run: str, fact: Fact, *, ending: str = "replaced") -> None:
    """Raises Conflict if something newer stands by now where this was to go."""
    if fact.moved_from:
        return _move(revision, run, fact.moved_from, fact)
    time = fact.said or revision.now
    if fact.is_rewording and not fact.receipts and len(fact.includes) == 1:
        same = [r for r in revision.standing(fact.path) if r.text == fact.includes[0]]
        for record in same:
            record.events.append(Event("reworded", time, fact.text, run))
        if same:
            return
    cited = tuple(dict.fromkeys(fact.receipts))
    texts = statements_of(fact.path, fact.text)
    home = fact.replaced_in or fact.path
    old = [
        r for r in _named(revision, home, fact.replaced) if r.text not in texts or home != fact.path
    ]
    if fact.replaced_run:
        old = [record for record in old if record.supports[0].run == fact.replaced_run]
    if fact.is_late:
        for text in texts:
            _file_as_ended(revision, fact.path, Event("saved", time, text, run, cited), old)
        return
    if fact.said and any(record.said > time for record in old):
        raise Conflict(f"{home}: what it replaces was said again meanwhile")
    included = _named(revision, fact.path, fact.includes)
    if fact.is_rewording and len(included) == len(texts) == 1:
        included[0].events.append(Event("reworded", time, texts[0], run))
        if not cited:
            return
        included = []
    heirs = [save(revision, fact.path, Event("saved", time, text, run, cited)) for text in texts]
    successor = heirs[0].id if heirs else None
    for kind, records in (("merged", included), (ending if heirs else "removed", old)):
        for record in records:
            record.events.append(Event(kind, max(time, record.since), "", run, cited, successor))


def _move(revision: Revision, run: str, old: str, fact: Fact) -> None:
    new = fact.path
    for record in (r for r in revision.standing(old) if r.text in fact.includes):
        if not (twins := same_as(new, record.text, revision.standing(new))):
            raise Conflict(f"{new}: it was changed meanwhile")
        twins[0].events += [event for event in as_repeats(record) if event not in twins[0].events]
        time = max(revision.now, record.said)
        record.events.append(Event("merged", time, "", run, (), twins[0].id))
    revision.carry(run, old, new, is_merge=fact.is_merge)


def as_repeats(record: Record) -> list[Event]:
    """A statement's supports, for another that says the same."""
    return [replace(event, kind="repeated", text="") for event in record.supports]


def _named(revision: Revision, path: str, texts: Sequence[str]) -> list[Record]:
    wanted = {statement for text in texts for statement in statements_of(path, text)}
    return [record for record in revision.standing(path) if record.text in wanted] if wanted else []


def save(revision: Revision, path: str, event: Event) -> Record:
    standing = [] if blocks.kind_of(path) in blocks.LOGS else revision.standing(path)
    known = next((record for record in standing if record.text == event.text), None)
    if not known:
        return revision.add(path, event)
    repeat(known, event)
    return known


def repeat(record: Record, event: Event) -> None:
    """Add a saving of the same thing. Its own words do not become the statement's."""
    fresh = tuple(receipt for receipt in event.receipts if receipt not in record.receipts)
    if fresh or not any(other.run == event.run for other in record.supports):
        record.events.append(Event("repeated", event.time, "", event.run, fresh or event.receipts))


def _file_as_ended(revision: Revision, path: str, event: Event, newer: list[Record]) -> None:
    """Put old news in its place among the statements that followed one another."""
    for record in same_as(path, event.text, revision.ended(path, after=event.time)):
        repeat(record, event)
        return
    if not newer:
        raise Conflict(f"{path}: what outdated it has changed meanwhile")
    successor = newer[0]
    while True:
        earlier = [r for r in revision.predecessors(successor) if r.supports]
        between = [r for r in earlier if event.time < r.said and r.since < successor.since]
        if not between:
            break
        successor = between[0]
    record = revision.add(path, event)
    until = successor.since if successor.since > event.time else successor.said
    record.events.append(Event("replaced", until, "", event.run, (), successor.id))
    for other in earlier:
        if other.said <= event.time and other.ending and other.ending.time > event.time:
            other.events.append(
                Event("replaced", event.time, "", event.run, event.receipts, record.id)
            )


def account_for(revision: Revision, run: str, file: MemoryFile) -> None:
    """Make the records agree with a file's new text, where the run's facts left that open."""
    places = revision.places(file)
    present = {place.record for place in places}
    for record in revision.standing(file.path):
        if record in present:
            continue
        if record.number or record.is_typed:  # such as a playbook entry that has lapsed
            record.events.append(Event("removed", max(revision.now, record.since), run=run))
        else:  # another run has saved the same in other words, or another file holds it
            twins = same_as(file.path, record.text, filter(None, present))
            for twin in twins[:1]:
                repeat(twin, record.events[0])
            for older in revision.predecessors(record):
                older.events = [handed_on(event, record, twins) for event in older.events]
            record.events = []
    for place in places:
        if not place.record:
            # Writing the playbook gives a person's own lines a section and a date.
            kind, by = ("typed", None) if file.kind == "playbook" else ("saved", run)
            same = [p.record for p in places if p.record and p.text == place.text]
            cited = tuple(same[0].receipts) if same else ()
            revision.add(
                file.path, Event(kind, latest(cited) or revision.now, place.text, by, cited)
            )


def handed_on(event: Event, gone: Record, heirs: Sequence[Record]) -> Event:
    """An ending that names a statement which no longer exists names its heir, or nothing."""
    if event.successor != gone.id:
        return event
    return Event(
        event.kind, event.time, "", event.run, event.receipts, heirs[0].id if heirs else None
    )
