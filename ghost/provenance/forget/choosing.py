"""Deciding from the records what rests on a chat or a fact. Nothing here writes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ghost.base.errors import InputError
from ghost.base.paths import ARCHIVE, section_of
from ghost.memory import blocks, receipts
from ghost.memory.facts import statements_of
from ghost.memory.markdown import split_front_matter
from ghost.memory.merge import plain
from ghost.memory.retraction import drop_events
from ghost.memory.revision import Revision
from ghost.memory.words import Vocabulary, content_words, sentences, tokens
from ghost.provenance.forget.listing import Listing
from ghost.provenance.forget.matching import MARK, Phrase, places, within, words
from ghost.provenance.forget.scope import Redaction, Scope
from ghost.provenance.private import Readers
from ghost.runtime.commit.outcome import Outcome
from ghost.runtime.runtime import Runtime
from ghost.store.redaction import MessageText
from ghost.store.statements import SUPPORTS, Event, Receipt, Record
from ghost.store.store import Store


def of_chat(runtime: Runtime, revision: Revision, name: str, *, keeps_messages: bool) -> Scope:
    store, chat = runtime.store, runtime.chats.get(name)
    id = chat.id if chat else name.strip()
    scope = Scope(Listing(runtime), revision, id, keeps_messages)
    scope.own_runs = {run.id for run in store.redactor.runs_of(id)}
    if not chat and not scope.own_runs and not store.statements.of_chat(id):
        titled = [other.id for other in store.chats.titled(id)[:5]]
        advice = f" The id for that title is {' or '.join(titled)}." if titled and id else ""
        raise InputError(f"There is no chat '{name}'.{advice}")
    if chat:
        shared = any(c.title == chat.title and c.id != id for c in store.chats.titled(chat.title))
        scope.title = "" if shared else chat.title
        for text in [chat.title, *(message.content for message in runtime.chats.messages(id))]:
            scope.said[id].update(sentences(text))
    for row in () if keeps_messages else runtime.chats.repeats(id):
        scope.repeats.add((row.chat, row.id))
        scope.messages[row.seq] = Redaction(row.chat, row.id, row.content, [(0, len(row.content))])

    def is_left_bare(record: Record) -> bool:
        return all(_rests_on_chat(scope, event) for event in record.supports)

    _choose(scope, lambda records: list(filter(is_left_bare, records)))
    _add_mentions(scope)
    readers = Readers(store, {id})
    scope.readers |= {run.id for run in store.redactor.runs() if readers.was_read_by(run.id)}
    _add_pages(runtime, scope)
    return scope


def of_text(runtime: Runtime, revision: Revision, text: str) -> Scope:
    scope = Scope(Listing(runtime), revision)
    if note := scope.files.locate(text):
        scope.whole = {note, *_later_parts(runtime, scope.files, note)}
        # An archived note's statements and undo data are under the path that it had.
        scope.whole |= {path.removeprefix(f"{ARCHIVE}/") for path in scope.whole} - {
            *scope.files.texts
        }
    if not note or not scope.files.is_path(text):
        scope.phrase = Phrase(text.strip().removeprefix("[[").removesuffix("]]"))
        if not content_words(text):
            raise InputError(f"'{text}' would match almost any sentence. Give more of the fact.")
    _choose(scope, lambda records: _named(scope, records))
    _redact(runtime.store, scope)
    _add_mentions(scope)
    chats = {redaction.chat for redaction in scope.messages.values()}
    for run in runtime.store.redactor.runs():
        if run.span is None:
            if run.chat in chats:
                scope.readers.add(run.id)
        elif any(seq in scope.messages for seq, _, _ in json.loads(run.span)):
            scope.readers.add(run.id)
    return scope


def revise(scope: Scope) -> list[Record]:
    """Change the records. Returns those that stand again, as the longer one they joined goes."""
    gone, back = {record.id for record in scope.going}, []
    for record in scope.going:
        record.events = []
    for record in scope.staying:
        stood = record.stands
        drop_events(
            record,
            lambda e: _rests_on_chat(scope, e) or (e.kind == "merged" and e.successor in gone),
        )
        record.events = [
            replace(
                event,
                receipts=tuple(cleaned_receipts(scope, event.receipts)),
                successor=None if event.successor in gone else event.successor,
            )
            if event.receipts or event.successor
            else event
            for event in record.events
        ]
        back += [record] * (record.stands and not stood)
    return back


def cleaned_receipts(scope: Scope, cited: tuple[Receipt, ...] | list[Receipt]) -> list[Receipt]:
    kept = (receipt for receipt in cited if not scope.is_own(receipt))
    kept = (replace(r, place=None) if scope.tells(r.place or "") else r for r in kept)
    return [replace(r, quote=r.quote and (scope.quote(r.chat, r.quote) or MARK)) for r in kept]


def _rests_on_chat(scope: Scope, event: Event) -> bool:
    """A saving that cites no chat rests on its run, and so on that run's chat."""
    cited = [scope.is_own(receipt) for receipt in event.receipts if receipt.chat]
    return event.kind in SUPPORTS and (all(cited) if cited else event.run in scope.own_runs)


def _choose(scope: Scope, pick: Callable[[list[Record]], list[Record]]) -> None:
    revision = scope.revision
    records = revision.track(revision.store.statements.all())
    records += _unrecorded(scope, records)
    for path in {record.path for record in pick(records) if record.id}:
        with suppress(InputError):
            revision.file(path)  # takes in an edit made a moment ago
    records = list(dict.fromkeys([*records, *revision.changed]))
    going = pick(records)
    chosen = set(going)
    for record in going:  # which grows
        for event in record.events:
            carries_on = event.kind == "merged" or (event.kind == "corrected" and not event.run)
            heir = revision.get(event.successor) if carries_on else None
            if not heir or heir in chosen:
                continue
            # One that another chat has given since, in full, has a support of its own.
            others = [e for n, e in enumerate(heir.supports) if n or e.run != event.run]
            if not scope.chat or all(_rests_on_chat(scope, e) for e in others):
                chosen.add(heir)
                going.append(heir)
    scope.going, scope.staying = going, [record for record in records if record not in chosen]
    for record in scope.staying:
        for basis in () if _is_log(record) else _bases(scope, record):
            scope.others[basis.chat].add(record.text)
            scope.resting[basis.sentence].add(record.text)
    for record in going:
        runs = {event.run for event in record.events if event.run and not event.successor}
        scope.readers |= runs
        chats = {revision.store.runs.get(run).chat or "" for run in runs}
        for basis in () if _is_log(record) else _bases(scope, record):
            if not scope.chat:
                scope.said[basis.chat].add(basis.sentence)
            if len(basis.core) > 1 or (basis.core and len(content_words(record.text)) <= 2):
                for chat in {basis.chat, *chats} - {""}:
                    scope.cores[chat].add(" ".join(sorted(basis.core)))


def _is_log(record: Record) -> bool:
    return blocks.kind_of(record.path) in blocks.LOGS


def _unrecorded(scope: Scope, records: list[Record]) -> Iterator[Record]:
    """Records without an id for what has none: held and undone work, and plain files."""
    store = scope.revision.store
    known = {(record.path, text) for record in records for text in record.wordings}
    for run in store.redactor.runs():
        for fact in Outcome.loads(run.held).facts if run.held else ():
            for text in statements_of(fact.path, fact.text):
                event = Event("saved", 0, text, run.id, tuple(fact.receipts))
                yield Record("", fact.path, None, [event])
        if run.status != "undone" and run.id not in scope.own_runs:
            continue
        edits = [
            (e, plain(e.before or ""), plain(e.after or "")) for e in store.edits.of_run(run.id)
        ]
        cited = [Receipt("", "chat", "", run.chat)]
        for _, before, after in edits:
            old = receipts.in_note(before)
            items = (item for item in receipts.in_note(after) if item not in old)
            cited += [receipt for receipt, _ in map(receipts.read, items) if receipt]
        for edit, before, after in edits:
            kind = blocks.kind_of(edit.path)
            is_copy = section_of(edit.path) in ("reflection", "references", ".web-cache")
            is_copy = is_copy or section_of(edit.path) == ARCHIVE
            if not kind and (is_copy or edit.path.endswith(".bak")):
                continue
            had = set(blocks.statements_in(kind or "note", before))
            for block in blocks.parse(kind or "note", after):
                for text in block.statements:
                    if text not in had and (edit.path, text) not in known:
                        event = Event("saved", 0, text, run.id, tuple(cited))
                        yield Record("", edit.path, block.id, [event])


@dataclass(frozen=True)
class _Basis:
    """The sentence of a quote that a statement rests on, and the words that the two share."""

    chat: str
    message: str | None
    sentence: str
    core: frozenset[str]


def _bases(scope: Scope, record: Record) -> Iterator[_Basis]:
    own, subject = Vocabulary(*record.wordings), Vocabulary(PurePosixPath(record.path).stem)
    for event in record.supports:
        for receipt in event.receipts:
            parts = sentences(receipt.quote)
            best = max(map(own.shared, parts), default=0)
            # A quote in another language than its statement shares no word with it.
            for part in parts if best or len(event.receipts) == 1 else ():
                if own.shared(part) == best or (scope.tells(part) and own.shared(part)):
                    core = frozenset(word for word in tokens(part) if own.shared(word))
                    telling = frozenset(word for word in core if not subject.shared(word))
                    core = telling if len(telling) > 1 else core
                    yield _Basis(receipt.chat or "", receipt.message, part, core)


def _named(scope: Scope, records: list[Record]) -> list[Record]:
    bases = {r: set() if _is_log(r) else set(_bases(scope, r)) for r in records}

    def is_named(record: Record) -> bool:
        if record.path in scope.whole or any(map(scope.tells, record.wordings)):
            return True
        # A quote may hold two facts, so its statement goes only if it has the phrase's words.
        return any(
            scope.tells(basis.sentence)
            and Vocabulary(record.text).coverage(scope.phrase.text) > 0.5
            for basis in bases[record]
            if scope.phrase
        )

    named = set(filter(is_named, records))
    # Two statements that take the same words from the same quote are one fact.
    shared = {basis for record in named for basis in bases[record] if basis.core}
    return [record for record in records if record in named or bases[record] & shared]


def _add_mentions(scope: Scope) -> None:
    """The sentences of the diary and the reviews that give a statement which goes."""
    mentions = {
        record
        for record in scope.staying
        if _is_log(record) and any(scope.echoes(r.chat, record.text) for r in record.receipts)
    }
    scope.going += mentions
    scope.staying = [record for record in scope.staying if record not in mentions]
    scope.readers |= {event.run for record in mentions for event in record.supports if event.run}


def _redact(store: Store, scope: Scope) -> None:
    quoted: dict[str | None, set[tuple[str, str]]] = {}  # by message
    for record in scope.going:
        for basis in () if _is_log(record) else _bases(scope, record):
            quoted.setdefault(basis.message, set()).add((basis.chat, basis.sentence))

    def note(row: MessageText, *, echoes: bool) -> None:
        cited = [
            words(sentence)
            for chat, sentence in quoted.get(row.id, ())
            # A resumed session repeats a message, with its id, in another chat.
            if chat == row.chat or store.messages.content(chat, row.id) == row.content
        ]

        def goes(sentence: str) -> bool:
            if scope.tells(sentence) or any(within(quote, words(sentence)) for quote in cited):
                return sentence != MARK
            return echoes and scope.echoes(row.chat, sentence)

        if spans := places(row.content, goes):
            scope.messages[row.seq] = Redaction(row.chat, row.id, row.content, spans)
            scope.said[row.chat].update(scope.messages[row.seq].removed)

    for row in store.redactor.messages():
        note(row, echoes=False)
    if scope.phrase and len(content_words(scope.phrase.text)) > 1:
        for redaction in scope.messages.values():
            scope.cores[redaction.chat].add(scope.phrase.text)
    for chat in list(scope.cores):
        for row in store.redactor.replies(chat):
            note(row, echoes=True)


def _add_pages(runtime: Runtime, scope: Scope) -> None:
    """The pages that the chat's runs fetched or stored, unless a note that stays cites them."""
    spent = {r.path for r in scope.going} - {r.path for r in scope.staying if r.stands}
    citing = (raw for path, raw in scope.files.texts.items() if path not in spent)
    staying = "\n".join(raw for raw in citing if "references/" in raw.lower())
    scope.whole.update(runtime.store.pages.of_runs(scope.own_runs, scope.chat))
    for run in scope.own_runs:
        for path in runtime.store.edits.paths(run):
            if section_of(path) == "references" and f"[[{path[:-3]}]]" not in staying:
                scope.whole.add(path)


def _later_parts(runtime: Runtime, files: Listing, note: str) -> Iterator[str]:
    listed = split_front_matter(plain(files.texts.get(note, "")))[0] or ""
    for path, raw in files.texts.items():
        yaml = split_front_matter(plain(raw))[0] or ""
        if link := re.search(r"(?m)^continues:.*?\[\[([^\]|]+)", yaml):
            name = link[1].rpartition("/")[2]
            first = runtime.index.find_note(name)
            # A first part that was renamed by hand still lists the others.
            is_listed = not first and f"[[{PurePosixPath(path).stem}]]" in listed
            if name == PurePosixPath(note).stem or first == note or is_listed:
                yield path
