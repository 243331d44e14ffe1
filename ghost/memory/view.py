"""Files and messages as a prompt may show them: dated, and less what does not hold."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial

from ghost.base import fences
from ghost.base.secrets import mask
from ghost.memory import blocks, receipts
from ghost.memory.conflicts import has_unmerged_block, original_of, without_unmerged_blocks
from ghost.memory.layout import is_layout
from ghost.memory.mentions import Mentions
from ghost.memory.merge import plain
from ghost.memory.words import Vocabulary, normalise, sentences, without_all
from ghost.store.statement_lookups import StatementLookups
from ghost.store.statements import Event, Record
from ghost.store.store import Store

NEARBY_MESSAGES = 200  # of a long chat, those that a mention is compared with
ENTRY = re.compile(r"(?m)^(?=## )")  # where a diary entry starts


@dataclass
class Shown:
    text: str
    records: dict[str, Record] = field(default_factory=dict)  # by the sentences that they are
    instead: list[Record] = field(default_factory=list)  # for the sentences that were hidden


def is_private(record: Record, private: Collection[str]) -> bool:
    """Whether it rests on these chats alone."""
    return all(_is_private(event, private) for event in record.supports)


def _is_private(event: Event, private: Collection[str]) -> bool:
    return bool(event.receipts) and all(receipt.chat in private for receipt in event.receipts)


class View:
    """Memory now, or at a past time. It keeps what it reads, so it serves one request."""

    def __init__(self, store: Store, read: Callable[[str], str], at: float | None = None) -> None:
        self.at = at
        self.statements = StatementLookups(store.db, store.zone)
        self._messages = store.messages
        self._zone = store.zone
        self._private = store.chats.private_ids()
        self._raw = cache(lambda path: plain(read(path)))
        self._get = cache(self.statements.get)
        # A `cache` of its own methods would be a cycle, and hold all this until a full collection.
        self._outdated: dict[str, list[tuple[Record, Mentions]]] = {}
        self._wordings: dict[str, list[tuple[str, Record]]] = {}

    def text(self, path: str) -> str:
        """A whole file with its ids, and without unmerged blocks."""
        return without_unmerged_blocks(self._raw(path))

    # Statements

    def may_show(self, record: Record) -> bool:
        """Whether it holds or once held. What a person took back never did."""
        is_known = self.at is None or record.since <= self.at
        if not is_known or is_private(record, self._private) or original_of(record.path):
            return False
        if record.ending:
            return not self._whole(record).is_ended_by_hand
        return not self._is_unmerged(record.path, record.text)

    def holds(self, record: Record) -> bool:
        return self.may_show(record) and not self._has_ended(record)

    def ended_in(self, path: str) -> list[Record]:
        """Those that the file held at the time, and has lost since."""
        found = self.statements.ended_since(path, self.at) if self.at is not None else []
        return [record for record in found if self.holds(record)]

    def current(self, record: Record) -> Record | None:
        """The statement itself if it holds, or else the one that has taken its place."""
        seen = set()
        while self._has_ended(record) or record.is_ended_by_hand:
            seen.add(record.id)
            successor = self._successor(record)
            if not successor or successor.id in seen:
                return None
            record = successor
        return record if self.holds(record) else None

    def dates(self, record: Record) -> str:
        """When it was last said; for an ended one, from when until when it held."""
        if end := self._whole(record).ending:
            return f"{self.day(record.since)} until {self.day(end.time)}"
        times = [e.time for e in record.supports if not _is_private(e, self._private)]
        times = [time for time in times if self.at is None or time <= self.at]
        return self.day(max(times, default=record.since))

    def day(self, time: float) -> str:
        return f"{datetime.fromtimestamp(time, self._zone):%F}"

    def line(self, record: Record) -> str:
        return f"{' '.join(mask(record.text).split())} ({self.dates(record)})"

    def dated(self, text: str, records: dict[str, Record]) -> str:
        """`text` with a date after each run of statements that share one. Code gets none."""
        lines = text.split("\n")
        for number, is_code in enumerate(fences.in_code(lines, nested=True)):
            line, following = lines[number], None
            end = len(line)
            for sentence in reversed(sentences(line)) if records and not is_code else ():
                end = line.rindex(sentence, 0, end)
                dates = self.dates(records[sentence]) if sentence in records else None
                if dates and dates != following:
                    after = end + len(sentence)
                    line = f"{line[:after]} ({dates}){line[after:]}"
                following = dates
            lines[number] = line
        return "\n".join(lines)

    def _has_ended(self, record: Record) -> bool:
        return bool(record.ending and (self.at is None or record.ending.time <= self.at))

    def _successor(self, record: Record) -> Record | None:
        id = record.ending and record.ending.successor
        return self._get(id) if id else None

    def _whole(self, record: Record) -> Record:
        """The longer statement that it became part of, whose end is its own end too."""
        seen = {record.id}
        while record.ending and not record.is_outdated:
            successor = self._successor(record)
            if not successor or successor.id in seen:
                break
            record = successor
            seen.add(record.id)
        return record

    def _is_unmerged(self, path: str, sentence: str) -> bool:
        raw = self._raw(path)
        return "<<<<<<<" in raw and has_unmerged_block(raw) and sentence not in self.text(path)

    # Files

    def of_file(self, path: str, text: str) -> Shown:
        """`text` is a masked part of the file's body, without ids."""
        if original_of(path):
            return Shown("")
        if has_unmerged_block(self._raw(path)):
            text = without(text, {s for s in sentences(text) if s not in self.text(path)})
        kind, text = blocks.kind_of(path), text.strip()
        if kind == "diary":
            entries = [self._of_entry(path, entry) for entry in ENTRY.split(text)]
            instead = [record for entry in entries for record in entry.instead]
            left = "\n\n".join(entry.text for entry in entries if entry.text)
            return Shown(left if left == text or not _is_bare(left) else "", {}, instead)
        if kind is None:
            return Shown(text)
        if kind == "playbook":
            return self._of_playbook(path, text)
        records = self._records(path, sentences(text))
        hidden = {sentence for sentence, record in records.items() if not self.holds(record)}
        ended = (records[s] for s in sentences(text) if s in hidden and records[s].ending)
        return Shown(without(text, hidden), records, list(filter(None, map(self.current, ended))))

    def _of_playbook(self, path: str, text: str) -> Shown:
        """An entry is one statement, and most have a date of their own already."""
        entries = [block for block in blocks.parse("playbook", text) if block.statements]
        records = self._records(path, [block.statements[0] for block in entries])
        changed: dict[blocks.Block, str | None] = {}
        for block in entries:
            record = records.get(block.statements[0])
            if record and not self.holds(record):
                changed[block] = None
            elif record and block.source.rstrip().endswith(block.statements[0]):
                changed[block] = f"{block.source.rstrip()} ({self.dates(record)})"
        return Shown(blocks.with_blocks(text, changed))

    def _records(self, path: str, texts: list[str]) -> dict[str, Record]:
        found = {record.text: record for record in self.statements.standing_among(path, texts)}
        unknown = [text for text in texts if text not in found and not is_layout(text)]
        if unknown:  # it is masked, cut short, or copied from another file along with its id
            if path not in self._wordings:
                self._wordings[path] = self._wordings_in(path)
            worded = self._wordings[path]
            for text in unknown:
                same = [r for wording, r in worded if wording == text]
                if holders := same or [r for wording, r in worded if text in wording]:
                    found[text] = holders[0]
        return {text: found[text] for text in texts if text in found}

    def _wordings_in(self, path: str) -> list[tuple[str, Record]]:
        ids = blocks.own_ids(self._raw(path)) | receipts.named_ids(self._raw(path))
        copied = [record for record in self.statements.of_blocks(ids) if record.path != path]
        known = self.statements.of_file(path, ended=False) + copied
        return [(mask(wording), record) for record in known for wording in record.wordings]

    def _of_entry(self, path: str, text: str) -> Shown:
        # Its heading is no statement, and would be looked for among all those of the day.
        body = text.partition("\n")[2] if ENTRY.match(text) else text
        records = self._records(path, sentences(body))
        # What a person adds to a diary belongs to its day, whenever it was typed.
        written = {s: record for s, record in records.items() if not record.is_typed}
        unknown = {sentence for sentence, record in written.items() if not self.may_show(record)}
        chats = {r.chat for record in written.values() for r in record.receipts if r.chat}
        return self._without_mentions(without(text, unknown), sorted(chats))

    # Chats

    def of_message(self, chat: str, message: str, role: str | None, text: str) -> Shown:
        """`text` is a masked part of the message."""
        if self._messages.is_withdrawn(chat, message):
            return Shown("")
        drawn: dict[Record, list[str]] = {}
        for record in self.statements.of_message(chat, message):
            quotes = [r.quote for r in record.receipts if (r.chat, r.message) == (chat, message)]
            if blocks.kind_of(record.path) not in blocks.LOGS:
                drawn[record] = _sources(record, quotes, text)
        outdated = [record for record in drawn if self._is_outdated(record)]
        hidden = {sentence for record in outdated for sentence in drawn[record]}
        touched = (record for record, sources in drawn.items() if hidden.intersection(sources))
        shown = Shown(without(text, hidden), {}, list(filter(None, map(self.current, touched))))
        for record, sources in drawn.items():
            whole = {_plain(mask(receipt.quote)) for receipt in record.receipts}
            if len(sources) == 1 and _plain(sources[0]) in whole and self.holds(record):
                shown.records[sources[0]] = record
        if role == "assistant":
            rest = self._without_mentions(shown.text, [chat])
            return replace(shown, text=rest.text, instead=shown.instead + rest.instead)
        return shown

    def _is_outdated(self, record: Record) -> bool:
        whole = self._whole(record)
        return whole.is_ended_by_hand or (whole.is_outdated and self._has_ended(whole))

    def _outdated_in(self, chat: str) -> list[tuple[Record, Mentions]]:
        found = []
        for record in self.statements.ended_of_chat(chat):
            is_source = any(receipt.chat == chat for receipt in record.receipts)
            is_log = blocks.kind_of(record.path) in blocks.LOGS
            if is_source and not is_log and self._is_outdated(record):
                successor = self._successor(self._whole(record))
                near = self.statements.user_messages_near
                said = partial(near, chat, record.since, NEARBY_MESSAGES)
                found.append((record, Mentions(record, chat, successor, said)))
        return found

    def _without_mentions(self, text: str, chats: Iterable[str]) -> Shown:
        hidden, instead, parts = set(), [], sentences(text)
        for chat in chats:
            if chat not in self._outdated:
                self._outdated[chat] = self._outdated_in(chat)
            for record, mentions in self._outdated[chat]:
                if found := {sentence for sentence in parts if sentence in mentions}:
                    hidden |= found
                    instead += [self.current(record), *self._told_in(chat, found)]
        return Shown(without(text, hidden), {}, [record for record in instead if record])

    def _told_in(self, chat: str, hidden: Iterable[str]) -> list[Record]:
        """The chat's standing statements that these sentences also told of."""
        words = Vocabulary(*hidden)
        return [
            record
            for record in self.statements.of_chat(chat)
            if blocks.kind_of(record.path) not in blocks.LOGS
            and words.coverage(record.text) > 0.5
            and self.holds(record)
        ]


def _sources(record: Record, quotes: list[str], text: str) -> list[str]:
    """The sentences of `text` that it was drawn from. A long quote may take in others too."""
    parts = [part for quote in quotes for part in sentences(mask(quote))]
    words = Vocabulary(*record.wordings)
    scores = {part: words.shared(part) for part in parts}
    best = max(scores, key=scores.__getitem__, default="")
    # Another sentence counts if it gave the statement a word that the closest one did not.
    wanted = [
        _plain(part)
        for part in parts
        if part == best or not scores[best] or words.shared(f"{best} {part}") > scores[best]
    ]
    found = []
    for part in filter(None, wanted):
        own = {sentence: _plain(sentence) for sentence in sentences(text)}
        same = [sentence for sentence in own if own[sentence] == part]
        # A passage may start or end within the quote.
        found += same or [s for s in own if own[s] and (part in own[s] or own[s] in part)]
    return list(dict.fromkeys(found))


def _plain(sentence: str) -> str:
    return normalise(sentence).rstrip(".!?。")


def without(text: str, unwanted: set[str]) -> str:
    """Empty if only headings and labels would be left."""
    if not unwanted:
        return text.strip()
    rest = without_all(text, unwanted)
    return "" if _is_bare(rest) else rest.strip()


def _is_bare(text: str) -> bool:
    return all(s.startswith("#") or s.endswith(":") for s in sentences(text))
