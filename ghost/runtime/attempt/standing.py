"""`ctx:statements` and `ctx:notes`: memory as tables, with what the run has staged."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from ghost.base.errors import GhostError, Refusal
from ghost.base.paths import IDENTITY_FILES, section_of
from ghost.base.secrets import mask, mask_all
from ghost.memory import blocks, identity, receipts
from ghost.memory.conflicts import original_of
from ghost.memory.markdown import wiki_links
from ghost.memory.merge import plain
from ghost.memory.view import is_private
from ghost.memory.words import Vocabulary, sentences
from ghost.runtime.attempt.validation import conformed
from ghost.runtime.similarity import cosine
from ghost.search import graph_index
from ghost.search.documents import ParsedNote, read_note, texts
from ghost.search.filters import Filter
from ghost.store.statement_lookups import StatementLookups
from ghost.store.statements import Record
from ghost.tools.note_lookup import bare
from ghost.tools.note_parts import Parts, find, lookup_of
from ghost.tools.tool import TEXT, Scope, schema

MAX_LIMIT = 1000
FOUND, LISTED = 10, 200  # the default limits: with a query, and without
SEARCHED = 12  # passages, and as many statements
COMPARED = 200  # statements that are compared with a query by meaning
_LIMIT = {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT}
_STATEMENTS = schema({}, about=TEXT, query=TEXT, limit=_LIMIT)
_NOTES = schema({}, archetype=TEXT, limit=_LIMIT)


class Standing:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._store = scope.changes.memory.store
        self._lookups = StatementLookups(self._store.db, self._store.zone)
        self._titles: dict[str, str] = {}
        self._mask = cache(mask)  # each query meets the identity files again

    def statements(self, options: Any) -> list[dict[str, Any]]:
        options = conformed(options, _STATEMENTS)
        about, query = options.get("about"), options.get("query")
        if about is None and query is None:
            raise Refusal("give `about`, `query` or both")
        if about is None:
            records = self._found(query or "", max(options.get("limit", 0), COMPARED))
        else:
            records = self._in_order(r for path in self._paths(about) for r in self._in_file(path))
        if query is None:
            records = records[-options.get("limit", LISTED) :]
        else:
            records = self._ranked(query, records)[: options.get("limit", FOUND)]
        return [self._shown(record) for record in records]

    def notes(self, options: Any) -> list[dict[str, Any]]:
        options, scope = conformed(options, _NOTES), self._scope
        only = Filter.of(["notes"], archetype=options.get("archetype"))
        staged = scope.changes.staged
        own = [path for path, text in staged.items() if text and only.admits(path, text)]
        stored = [path for path in scope.index.paths_within(only) if path not in staged]
        found: list[dict[str, Any]] = []
        for path in filter(_is_note, [*own, *stored]):
            note = self._head(path)
            if "continues" not in note.fields:
                found.append(_summary(path, note))
            if len(found) == options.get("limit", LISTED):
                break
        return sorted(found, key=lambda note: note["path"])

    def note(self, title: str) -> dict[str, Any] | None:
        """With all its parts."""
        scope, lookup = self._scope, lookup_of(self._scope)
        found = next(iter(lookup.meant(bare(title))), None)
        if not (paths := self._paths(found) if found else []):
            return None
        parts = [read_note(path, scope.changes.read(path) or "") for path in paths]
        body = mask("\n".join(part.body.strip("\n") for part in parts))
        fields = {key: value for key, value in parts[0].fields.items() if key != "evidence"}
        linking = scope.index.read_graph(lambda index: graph_index.linking_to(index, paths))
        return _summary(paths[0], parts[0]) | {
            "body": body,
            "fields": mask_all(fields),
            "links": list(dict.fromkeys(link.target for link in wiki_links(body))),
            "backlinks": [path for path in linking if path not in paths],
        }

    def _paths(self, about: str) -> list[str]:
        """A note with all its parts, or an identity file with the note that it goes on in."""
        scope = self._scope
        if about in IDENTITY_FILES:
            more = identity.continuation(scope.changes.read(about) or "")
            return [about, *(Parts.of(scope, more).bodies if more else ())]
        path = about if about in scope.changes.changes else find(scope, about)
        if not (path and _is_note(path)):
            return []
        parts = list(Parts.of(scope, path).bodies)
        return parts if path in parts else [path]

    def _found(self, query: str, wanted: int) -> list[Record]:
        """Those of the identity files, the run's own notes and the notes that a search finds.

        The best notes count whole, until they hold `wanted`. The others give only what was found.
        """
        whole = [*IDENTITY_FILES, *filter(_is_note, self._scope.changes.staged)]
        records = [record for path in whole for record in self._in_file(path)]
        enough = len(records) + wanted
        for path, found in self._searched(query).items():
            if path not in whole:
                records += self._in_file(path, found if len(records) >= enough else None)
        return self._in_order(records)

    def _searched(self, query: str) -> dict[str, set[str]]:
        """The sentences that a search finds, by their notes. Best first."""
        index, found = self._scope.index, defaultdict[str, set[str]](set)
        if self._has_notes:  # a first run need not wait for the search model
            for hit in index.search(query, within=["notes"], limit=SEARCHED, effort="filling"):
                found[hit.path or ""].update(sentences(blocks.without_ids(hit.text)))
            for record in index.statements.search(self._store, query, limit=SEARCHED):
                found[record.path].update([record.text] if record.stands else [])
        return {path: own for path, own in found.items() if _is_note(path)}

    @cached_property
    def _has_notes(self) -> bool:
        latest = self._scope.index.paths_within(Filter.of(["notes"]), SEARCHED)
        return len(latest) == SEARCHED or any(map(_is_note, latest))

    def _in_order(self, records: Iterable[Record]) -> list[Record]:
        """Oldest first, less those of private chats."""
        found = (record for record in records if not is_private(record, self._private))
        return sorted(found, key=lambda record: (record.since, record.number or math.inf))

    def _in_file(self, path: str, only: set[str] | None = None) -> list[Record]:
        """Matching a long note with its records is slow, and is left out if they still fit it."""
        changes = self._scope.changes
        with suppress(GhostError):  # a write to that very file says what is wrong with it
            if only == set() or not (text := changes.read(path)):
                return []
            if only:
                stored = changes.memory.track(self._lookups.standing_among(path, only))
                known = [record for record in stored if record.stands and record.path == path]
            else:
                known = changes.memory.standing(path) if _is_note(path) else []
            fits = known and all(record.text in text for record in known)
            return known if fits else changes.standing(path)
        return []

    @cached_property
    def _private(self) -> set[str]:
        return set(self._store.chats.private_ids())

    def _ranked(self, query: str, records: list[Record]) -> list[Record]:
        """By meaning and words together. With no embeddings, those that share a word."""
        words = Vocabulary(query)
        titled = {
            r: self._mask(f"{self._title(r.path) * _is_note(r.path)} {r.text}") for r in records
        }
        scores = {record: words.coverage(text) for record, text in titled.items()}
        records = sorted(records, key=lambda record: (-scores[record], -record.since))
        close = records[:COMPARED]
        if alike := self._likeness(mask(query), [titled[record].strip() for record in close]):
            both = {r: likeness + scores[r] / 3 for r, likeness in zip(close, alike, strict=True)}
            records[:COMPARED] = sorted(close, key=lambda record: -both[record])
            return records
        return [record for record in records if words.shared(titled[record])]

    def _likeness(self, query: str, others: list[str]) -> list[float]:
        meaning = self._scope.index.embeddings
        if others and query.strip() and meaning and meaning.usable():
            with suppress(GhostError):  # as a search does, it goes on by words
                wanted, *vectors = meaning.vectors_of([query, *others])
                return [cosine(wanted, vector) for vector in vectors]
        return []

    def _head(self, path: str) -> ParsedNote:
        text = self._scope.changes.staged.get(path) or plain(self._scope.index.text(path))
        return read_note(path, receipts.head_without(text))

    def _title(self, path: str) -> str:
        if path not in self._titles:
            self._titles[path] = path if path in IDENTITY_FILES else self._head(path).title
        return self._titles[path]

    def _shown(self, record: Record) -> dict[str, Any]:
        since = datetime.fromtimestamp(record.since, self._scope.config.zone)
        return {
            "id": record.id,
            "path": record.path,
            "title": self._title(record.path),
            "text": self._mask(record.text),
            "since": since.isoformat(timespec="seconds"),
            "staged": record.number is None,
        }


def _summary(path: str, note: ParsedNote) -> dict[str, Any]:
    aliases, tags, archetypes = (
        [*map(mask, texts(note.fields.get(key)))] for key in ("aliases", "tags", "archetype")
    )
    names = {"path": path, "title": note.title, "aliases": aliases, "tags": tags}
    return names | {"archetype": next(iter(archetypes), None)}


def _is_note(path: str) -> bool:
    is_own = not (path.startswith("/") or original_of(path) or section_of(path) == "reflection")
    return is_own and blocks.kind_of(path) == "note"
