"""Searching a workspace's files and chats."""

from __future__ import annotations

import math
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, tzinfo
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from ghost.base.clock import system_clock
from ghost.base.embedding import Embedder
from ghost.base.errors import InputError
from ghost.base.secrets import mask
from ghost.base.workspace import Workspace
from ghost.memory.periods import beside_event, phrases
from ghost.search import file_index, typeahead
from ghost.search.chat_index import digest
from ghost.search.database import IndexFile
from ghost.search.documents import (
    KINDS,
    TITLE_CHARS,
    ParsedNote,
    Passage,
    kind_of,
    read_message,
    read_note,
)
from ghost.search.embeddings import Embeddings, Indexed
from ghost.search.filters import Filter
from ghost.search.hits import Hit, staged_text, stored_text
from ghost.search.lookups import Lookups
from ghost.search.parsed_query import Query
from ghost.search.statement_index import StatementIndex
from ghost.search.words import query_words
from ghost.store.database import Database

if TYPE_CHECKING:
    from ghost.search.ranker import Ranker, Ranking

__all__ = ["KINDS", "Hit", "Index"]

# Then `release_idle` frees the arrays that ranking uses. Large ones take long to read again.
IDLE_SECONDS, IDLE_SECONDS_A_PASSAGE = 60.0, 0.01

FILE_KINDS = [kind for kind in KINDS if kind != "chats"]

# Keywords alone; with the embeddings that there are; or making some more first.
Effort = Literal["keywords", "stored", "filling"]


class Index(Lookups):
    """Safe to share between threads. Other processes may use the same workspace."""

    def __init__(
        self,
        workspace: Workspace,
        db: Database,
        warn: Callable[[str], None],
        zone: tzinfo = UTC,
        embedder: Embedder | None = None,
        operator: Collection[str] = (),
    ) -> None:
        super().__init__(workspace, db, warn, zone)
        self._zone, self._operator = zone, operator
        self._ranker: Ranker | None = None
        self._last_search = 0.0
        self.statements = StatementIndex(self._use)
        self.embeddings = Embeddings(embedder, self._use, warn) if embedder else None

    def search(
        self,
        query: str,
        *,
        within: Sequence[str] | Filter | None = None,
        limit: int = 10,
        staged: Mapping[str, str | None] = MappingProxyType({}),
        effort: Effort = "stored",
    ) -> list[Hit]:
        """The best passage of each matching file and message, best first.

        `staged` maps paths to text that stands in for the file, or to None for a deleted one.
        """
        only = within if isinstance(within, Filter) else Filter.of(within)
        kinds = list(only.kinds)
        staged = {p: text if text and only.admits(p, text) else None for p, text in staged.items()}
        if limit < 0:
            raise InputError(f"The limit of a search cannot be negative, and is {limit}.")
        parsed = Query.parse(query, self._today())
        if not parsed.words or not limit:
            return []
        beside = beside_event(parsed.text)
        if beside and (day := self._day_of(beside.event, only, effort)):
            parsed = parsed.beside(beside, day)

        embeddings = None if effort == "keywords" else self.embeddings
        if embeddings and effort == "filling":
            embeddings.begin()
        self._use(lambda index: self._catch_up(index, kinds, parsed.words))
        if embeddings and effort == "filling":
            embeddings.slice()
        notes = {path: read_note(path, text) for path, text in staged.items() if text is not None}

        def gather(index: IndexFile) -> Ranking:
            from ghost.search.ranker import Ranking

            if index is not self._caught_up:  # it was replaced a moment ago
                self._catch_up(index, kinds, parsed.words)
            return Ranking(self._ranker_of(index), parsed, only, notes)

        early, embedded = None, None
        if embeddings and embeddings.usable() and self._use(embeddings.owns):
            embeddings.begin()  # the model loads while the passage cache does
            wording = self._use(lambda index: self._ranker_of(index).wording(parsed, only))
            embeddings.begin(wording)
            early = self._use(gather)
            embedded = embeddings.query(wording)  # with no lock held: a server may be slow

        def find(index: IndexFile) -> list[Hit]:
            ranking = early if early and early.is_current(self._ranker_of(index)) else gather(index)
            hits, outdated = self._hits(index, ranking.best(embedded), limit, staged, notes)
            if outdated:
                self._scan(index, now=True)
                self._chats.update(index, reconcile="chats" in outdated)
                hits, _ = self._hits(index, gather(index).best(embedded), limit, staged, notes)
            return [self._locator.add(hit, staged) for hit in hits]

        return self._use(find)

    def _today(self) -> date:
        return system_clock().astimezone(self._zone).date()

    def _day_of(self, event: str, only: Filter, effort: Effort) -> date | None:
        """When something happened, by its own words or by those of the best hit for it."""
        text, day = event, self._today()
        if not phrases(event, day):
            within = Filter(only.kinds)
            hits = (
                []
                if beside_event(event)
                else self.search(event, within=within, limit=1, effort=effort)
            )
            if not hits:
                return None
            text, day = hits[0].text, self._locator.day(hits[0])
        for phrase in phrases(text, day):
            if phrase.period and phrase.period.unit == "day":
                period = (
                    phrase.period.in_year(day.year) if phrase.kind == "yearly" else phrase.period
                )
                return period.first if period else day
        return None if text is event else day

    def matching(self, typed: str, kinds: Sequence[str], limit: int) -> list[Hit]:
        """Hits for words that are still being typed. No model and no array is loaded."""

        def find(index: IndexFile) -> list[Hit]:
            self._catch_up(index, kinds, query_words(typed))
            return self._hits(index, typeahead.ranked(index, typed, kinds, limit), limit, {}, {})[0]

        return [hit if hit.path else self._locator.add(hit, {}) for hit in self._use(find)]

    def embed(
        self, *, seconds: float = math.inf, pace: str = "bulk", stop: Callable[[], bool] = bool
    ) -> Indexed:
        """Catch up, and embed what waits. A failure of the model is in the result."""
        deadline = time.monotonic() + seconds
        # A batch at a time, so that searches are answered in between.
        while not self._use(lambda index: self._chats.update(index, batches=1)):
            if stop() or time.monotonic() > deadline:
                break
        self._use(lambda index: self._catch_up(index, FILE_KINDS))
        if self.embeddings and (pace != "background" or self.embeddings.possible()):
            return self.embeddings.fill(seconds=seconds, pace=pace, stop=stop)
        return Indexed(self._use(lambda index: index.passage_counts()[1]), 0)

    def before(self, hit: Hit) -> Hit | None:
        """The end of the message that a message follows."""
        with self._lock:
            message = self._chats.before(hit.chat, hit.message)
            passages = message and read_message(message["name"], message["content"])
            if not message or not passages:
                return None
            return self._locator.add(
                replace(hit, message=message["id"], text=passages[-1].text), {}
            )

    def release_idle(self) -> None:
        if self.embeddings:
            self.embeddings.release_idle()
        with self._lock:
            passages = self._ranker.passages if self._ranker else 0
            kept = max(IDLE_SECONDS, IDLE_SECONDS_A_PASSAGE * passages)
            if time.monotonic() > self._last_search + kept:
                self._drop_ranker()

    def purge(self) -> None:
        with self._lock:
            self._drop_ranker()
            super().purge()

    def close(self) -> None:
        if self.embeddings:
            self.embeddings.close()
        with self._lock:
            self._drop_ranker()
            super().close()

    def _ranker_of(self, index: IndexFile) -> Ranker:
        from ghost.search.ranker import Ranker

        if self._ranker is None or self._ranker.index is not index:
            self._drop_ranker()
            self._ranker = Ranker(index, self._zone, self._operator)
        self._last_search = time.monotonic()
        return self._ranker

    def _drop_ranker(self) -> None:
        if self._ranker:
            self._ranker.close()
            self._ranker = None

    def _hits(
        self,
        index: IndexFile,
        ranked: Iterable[tuple[int | tuple[str, Passage], float]],
        limit: int,
        staged: Mapping[str, str | None],
        notes: Mapping[str, ParsedNote],
    ) -> tuple[list[Hit], set[str]]:
        """Hits that were checked against their sources, and the kinds found to be out of date."""
        hits: list[Hit] = []
        outdated = set()
        ranked = iter(ranked)
        while len(hits) < limit and (best := next(ranked, None)):
            found, score = best
            if not isinstance(found, int):
                path, note = found[0], notes[found[0]]
                text = staged_text(found[1], note.passages)
                hits.append(Hit(str(kind_of(path)), path, None, None, note.title, text, score))
                continue
            source = index.db.row(
                "SELECT sources.*, position, text FROM passages"
                " JOIN sources ON sources.id = source WHERE passages.id = ?",
                found,
            )
            if source is None or source["path"] in staged:
                continue
            kind, path, text = source["kind"], source["path"], stored_text(index, source)
            if path is None:
                message = self._chats.message(source["seq"])
                if not message or digest(message) != source["digest"]:
                    outdated.add(kind)
                elif not message["is_withdrawn"]:
                    title = mask(message["title"])[:TITLE_CHARS]
                    hits.append(Hit(kind, None, message["chat"], message["id"], title, text, score))
            else:
                exists, same = self._compare(source)
                if exists:
                    hits.append(Hit(kind, path, None, None, source["title"], text, score))
                if not same:
                    outdated.add(kind)
        return hits, outdated

    def _compare(self, source: sqlite3.Row) -> tuple[bool, bool]:
        """Whether an indexed file exists, and whether it looks unchanged."""
        try:
            status = file_index.status_of(self._root, source["path"])
        except OSError:
            return False, False
        return True, source["stamp"] in ("", file_index.stamp(status))
