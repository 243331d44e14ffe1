"""Weighing the signals: which passages are hits, and in what order.

Only candidates are weighed: the best by keyword and the nearest by meaning, overall and among
those that the query favours, with their neighbours. The best of them are compared word by word.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from ghost.base.embedding import Embedded
from ghost.search import scopes, signals
from ghost.search.database import IndexFile
from ghost.search.documents import ParsedNote, Passage
from ghost.search.filters import Filter
from ghost.search.keywords import WordMatcher
from ghost.search.parsed_query import Query
from ghost.search.passage_cache import (
    CHATS,
    STAGED,
    Floats,
    Mask,
    PassageCache,
    PassageTable,
    Rows,
    numbers,
)
from ghost.search.signals import Signals, Window
from ghost.search.vector_cache import Similarity, VectorCache, highest
from ghost.search.weights import BY_KEYWORD, BY_MEANING, BY_SENSES
from ghost.search.word_vectors import USUAL_SENSES, WIDE, in_english, of_word_vectors
from ghost.search.words import name_key

SEEDS = 400  # of each kind of candidate; more are taken if more hits are asked for
SHORTLIST = 60
# With no word in common, a passage must be this close to count as a hit; the very closest, less.
MIN_SIMILARITY, MIN_FOR_CLOSEST, CLOSEST = 0.25, 0.12, 5
SHORT_CHARS = 50
ONLY_TIME = 3.0  # how much more a date counts in a query that is little else
MAX_DEAD_ROWS = 10_000  # and as many as there are living ones, before the arrays are read anew

Found = tuple[int | tuple[str, Passage], float]  # a stored passage's id or a staged one, and score


class _Loaded(NamedTuple):
    cache: PassageCache
    matcher: WordMatcher
    vectors: VectorCache


class Ranker:
    """Not safe between threads: the index lends it out under its lock."""

    def __init__(self, index: IndexFile, zone: tzinfo, operator: Collection[str]) -> None:
        self.index, self.zone, self.operator = index, zone, operator
        self._loaded: dict[bool, _Loaded] = {}

    def load(self, only: Filter) -> _Loaded:
        chats = "chats" in only.kinds
        if loaded := self._loaded.get(chats):
            table = loaded.cache.table
            if table.count <= 2 * table.living + MAX_DEAD_ROWS:
                loaded.cache.update()
                return loaded
            self._loaded.pop(chats).matcher.close()
        cache = PassageCache(self.index, chats=chats)
        cache.update()
        loaded = _Loaded(cache, WordMatcher(cache), VectorCache(self.index, cache.table))
        self._loaded[chats] = loaded
        return loaded

    @property
    def passages(self) -> int:
        return sum(loaded.cache.table.living for loaded in self._loaded.values())

    def wording(self, query: Query, only: Filter) -> str:
        """The query for the model. People speak of themselves as I, and a name drowns the topic."""
        name, text = scopes.named_speaker(query, self.load(only).cache), query.text
        if not name or query.language != "en" or len(text.split()) < 3:
            return text
        return re.sub(rf"\b{re.escape(name)}\b(['’]s\b)?", lambda m: "my" if m[1] else "I", text)

    def close(self) -> None:
        for loaded in self._loaded.values():
            loaded.matcher.close()


class Ranking:
    """One query's. Making it does all that needs no embedding, while the model reads the query."""

    def __init__(
        self, ranker: Ranker, query: Query, only: Filter, staged: Mapping[str, ParsedNote]
    ) -> None:
        self._query, self._only = query, only
        index = ranker.index
        cache, matcher, self._vectors = ranker.load(only)
        self._state = (cache, cache.table.count, cache.table.living)
        self._extra = [(path, passage) for path, n in staged.items() for passage in n.passages]
        self._table = table = cache.with_staged(self._extra)
        self._matches = matcher.match(table, query, [passage for _, passage in self._extra])
        self._groups = signals.in_groups(table, self._matches)
        self._allowed = scopes.allowed(index, table, only)
        self._named = numbers(index, "source", "names WHERE name = ?", name_key(query.text))
        dated, told = scopes.by_date(index, table, query, ranker.zone)
        self._favoured = {
            "speaker": scopes.by_speaker(cache, table, query, self._matches, ranker.operator),
            "date": dated,
            "told after": told,
        }

    def is_current(self, ranker: Ranker) -> bool:
        cache = ranker.load(self._only).cache
        return self._state == (cache, cache.table.count, cache.table.living)

    def best(self, embedded: Embedded | None) -> Iterator[Found]:
        """The best passage of each source, best first."""
        similarity = self._vectors.similarity(embedded.vector) if embedded else None
        table, seen, ceiling, count = self._table, set(), np.inf, SEEDS
        while True:
            rows, is_all = self._candidates(similarity, count)
            rows, scores = self._ordered(rows, embedded, similarity)
            for row, score in zip(rows[: None if is_all else count], scores, strict=False):
                if (source := table.source[row]) not in seen:
                    seen.add(source)
                    number, ceiling = int(table.id[row]), min(float(score), ceiling)
                    yield self._extra[number - STAGED] if number >= STAGED else number, ceiling
            if is_all:
                return
            count *= 8

    def _candidates(self, similarity: Similarity | None, count: int) -> tuple[Rows, bool]:
        """Some rows, and whether every hit is among them."""
        table, allowed = self._table, self._allowed
        if np.count_nonzero(allowed) <= 5 * count:
            return np.flatnonzero(allowed), True
        words = np.zeros(table.count, np.float32)
        for match in self._matches:
            words[match.rows] += match.scores
        matched = np.flatnonzero(words > 0)
        # A word is worth more in a chat or file that has the others too.
        scores = np.asarray(words[matched] + self._groups[table.group[matched]] / 2, np.float32)
        favoured = [rows for name in ("speaker", "date") for rows, _ in self._favoured[name]]
        seeds, is_all = [np.flatnonzero(scopes.of_files(table, self._named))], True
        for scope in [allowed, *(allowed & rows for rows in favoured)]:
            inside = np.flatnonzero(scope[matched])
            seeds.append(matched[inside[highest(scores[inside], count)]])
            is_all &= len(inside) <= count
            if similarity:
                nearest, cosines = similarity.nearest(scope, count)
                seeds.append(nearest)
                is_close = _discounted(table, nearest, cosines) >= MIN_SIMILARITY
                is_all &= len(nearest) < count or 2 * int(is_close.sum()) < count
        for rows, _ in self._favoured["date"] if self._query.is_only_time else ():
            dated = np.flatnonzero(rows & allowed)
            seeds.append(dated[-count:])
            is_all &= len(dated) <= count
        near = Window(table, np.concatenate(seeds), 1, 2).all
        return near[allowed[near]], is_all

    def _ordered(
        self, rows: Rows, embedded: Embedded | None, similarity: Similarity | None
    ) -> tuple[Rows, Floats]:
        """The hits among `rows`, best first, and among equals the newest."""
        if not len(rows):
            return rows, np.zeros(0, np.float32)
        table = self._table
        found, is_hit = self._signals(Window(table, rows, 2, 2), similarity)
        rows, found = rows[is_hit], {name: values[is_hit] for name, values in found.items()}
        scores = weigh(found, BY_MEANING if similarity else BY_KEYWORD, table.id[rows])
        order = np.argsort(scores, kind="stable")[::-1]
        if similarity and embedded and embedded.words and len(order):
            top = order[:SHORTLIST]
            found = {name: values[top] for name, values in found.items()}
            found |= self._refined(rows[top], embedded, similarity)
            found["senses asked"] = found["answer"] * (found["senses before"] - USUAL_SENSES)
            refined = weigh(found, BY_SENSES, table.id[rows[top]])
            scores[top] = refined + (scores[top].min() - refined.min())  # still ahead of the rest
            order[:SHORTLIST] = top[np.argsort(-scores[top], kind="stable")]
        return rows[order], scores[order]

    def _refined(self, rows: Rows, embedded: Embedded, similarity: Similarity) -> Signals:
        """The signals that cost too much for every candidate."""
        window, matches = Window(self._table, rows, -min(WIDE), max(WIDE)), self._matches
        holds = np.array([match.at(window.all) > 0 for match in matches])
        close, _ = signals.closeness(window, similarity, signals.cover(matches, holds))
        english = signals.of_meaning(window, in_english(self._vectors, window, embedded, close))
        return {
            "echo": signals.echo(self._table, rows, similarity),
            **{f"English {name}": values for name, values in english.items()},
            **of_word_vectors(self._vectors, window, self._query, embedded, matches, holds),
        }

    def _signals(self, window: Window, similarity: Similarity | None) -> tuple[Signals, Mask]:
        """And which rows are hits."""
        query, rows = self._query, window.rows
        found, cover = signals.of_words(window, self._matches, self._groups)
        found |= signals.of_form(window, query)
        found["name"] = np.isin(self._table.source[rows], self._named).astype(np.float32)
        for name, shares in self._favoured.items():
            favour = [mask[rows] * np.float32(share) for mask, share in shares]
            found[name] = np.maximum.reduce([np.zeros(len(rows), np.float32), *favour])
        is_hit = found["words"] > 0
        if query.is_only_time:
            is_hit |= found["date"] == 1
            found["date"] = found["date"] * np.where(found["date"] == 1, np.float32(ONLY_TIME), 1)
        if len(self._matches) > 1:  # an answer need not repeat the words of its question
            is_hit |= found["answer"] * window.of(cover, -1) > 0
        if similarity:
            close, cosines = signals.closeness(window, similarity, cover)
            found |= signals.of_meaning(window, close)
            is_hit |= _is_close(window, cosines, found["meaning"])
        return found, is_hit


def _discounted(table: PassageTable, rows: Rows, cosines: Floats) -> Floats:
    """To the model, a message of a word or two is somewhat like any query."""
    length = np.minimum(table.size[rows] / SHORT_CHARS, 1)
    return np.asarray(cosines * np.where(table.kind[rows] == CHATS, np.sqrt(length), 1))


def _is_close(window: Window, cosines: Floats, meaning: Floats) -> Mask:
    """Which rows are hits for their meaning, or as short replies to one."""
    table, rows = window.table, window.rows
    weighed = _discounted(table, window.all, cosines)
    found = window.of(weighed) >= MIN_SIMILARITY
    closest = highest(meaning, CLOSEST)
    found[closest] |= window.of(cosines)[closest] >= MIN_FOR_CLOSEST
    replies = (table.speaker[rows] != table.speaker[window.beside[-1]]) & (
        table.size[rows] < SHORT_CHARS
    )
    return np.asarray(found | replies & (window.of(weighed, -1) >= MIN_SIMILARITY))


def weigh(found: Signals, weights: Mapping[str, float], ids: Rows) -> Floats:
    scores = np.zeros(len(ids), np.float32)
    for name, weight in weights.items():
        scores += weight * found[name]
    return scores
