"""The evidence that a passage answers a query: one array for each signal, a value for each row."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ghost.memory.languages import LANGUAGES
from ghost.search.documents import ASKS, SAYS_WHEN
from ghost.search.keywords import WordMatch
from ghost.search.parsed_query import Query
from ghost.search.passage_cache import CHATS, Floats, Mask, PassageTable, Rows
from ghost.search.vector_cache import Similarity

Signals = dict[str, Floats]

# How much of a neighbour's match counts, by where it stands: most for the message replied to.
NEARBY = {-2: 0.5, -1: 0.7, 0: 1.0, 1: 0.5, 2: 0.3}
USUAL_MEANING, USUAL_ECHO = 0.3, 0.15  # of an answer
SAME_WORDS = 0.6  # the similarity of a passage that has the query's words, until it has a vector


class Window:
    """Some rows, with their neighbours in their chats."""

    def __init__(self, table: PassageTable, rows: Rows, before: int, after: int) -> None:
        self.table, self.rows = table, rows
        self.beside = {0: rows}  # the row so many places away, or the furthest that there is
        for step in range(1, before + 1):
            self.beside[-step] = table.before[self.beside[1 - step]].astype(np.intp)
        for step in range(1, after + 1):
            self.beside[step] = table.after[self.beside[step - 1]].astype(np.intp)
        self.all, places = np.unique([*self.beside.values()], return_inverse=True)
        self._places = dict(zip(self.beside, places.reshape(len(self.beside), -1), strict=True))

    def of(self, values: Floats, step: int = 0) -> Floats:
        """From values for `all`, on the last axis, those of the rows so many places away."""
        return values.take(self._places[step], axis=-1)

    def best(self, values: Floats, shares: dict[int, float]) -> Floats:
        found = [share * self.of(values, step) for step, share in shares.items()]
        return np.asarray(np.maximum.reduce(found))


def in_groups(table: PassageTable, matches: Sequence[WordMatch]) -> Floats:
    """For each chat and file, how much of the query stands somewhere in it."""
    found = np.zeros(table.group_limit, np.float32)
    for match in matches:
        holders = np.zeros(table.group_limit, bool)
        holders[table.group[match.rows]] = True
        rarity = math.log((table.groups + 1) / (np.count_nonzero(holders) + 0.5))
        found += holders * np.float32(rarity * match.share)
    return found


def of_words(
    window: Window, matches: Sequence[WordMatch], groups: Floats
) -> tuple[Signals, Floats]:
    """The signals, and the share of the query that each of the window's rows holds."""
    scores = np.array([match.at(window.all) for match in matches])
    own = window.of(scores)
    telling = np.array([match.share == 1 for match in matches])
    found = {
        "words": _share(own.sum(axis=0)),
        "every word": (own[telling] > 0).all(axis=0) * np.float32(telling.any()),
        "nearby words": _share(window.best(scores, NEARBY).sum(axis=0)),
        "words in the whole": _share(groups[window.table.group[window.rows]]),
    }
    return found, cover(matches, scores > 0)


def cover(matches: Sequence[WordMatch], holds: Mask) -> Floats:
    """The share of the query that each row holds, from whether it holds each word."""
    rarity = np.array([match.rarity for match in matches], np.float32)
    return np.asarray(rarity @ holds / rarity.sum())


def of_form(window: Window, query: Query) -> Signals:
    """Each is near 0 for a usual answer in a chat, and 0 in a file, so that neither is favoured."""
    table, rows, before = window.table, window.rows, window.beside[-1]
    cues, in_chat = table.cues[rows], table.kind[rows] == CHATS
    found = {
        "asks": cues & ASKS > 0,
        "answer": (table.cues[before] & ASKS > 0) & (table.source[before] != table.source[rows]),
        "length": np.log(np.clip(table.size[rows], 30, 300) / 150),
        "details": np.log1p(table.details[rows].astype(np.float32)) - 0.5,
    }
    signals = {name: (values * in_chat).astype(np.float32) for name, values in found.items()}
    dated = np.where(in_chat, cues & SAYS_WHEN > 0, np.float32(0.5))  # a file is dated as a whole
    same = table.language[rows] == LANGUAGES.index(query.language)
    return signals | {"says when": dated * query.asks_when, "language": same.astype(np.float32)}


def closeness(window: Window, similarity: Similarity, cover: Floats) -> tuple[Floats, Floats]:
    """Of each of the window's rows: to the query for ranking, and as a plain cosine."""
    plain, centred = similarity.at(window.all)
    # A passage with no vector yet is taken to be as close as its words suggest.
    guessed = cover * max(centred.max(), SAME_WORDS)
    return np.where(similarity.known(window.all), centred, guessed).astype(np.float32), plain


def of_meaning(window: Window, close: Floats) -> Signals:
    close = np.tanh(close / SAME_WORDS) * SAME_WORDS  # beyond that, closer is little better
    groups, in_file = window.table.group[window.all], window.table.kind[window.rows] != CHATS
    whole = np.full(window.table.group_limit, -1, np.float32)
    np.maximum.at(whole, groups, close)
    return {
        "meaning": window.of(close),
        "meaning before": window.of(close, -1),
        "meaning around": (window.of(close, -2) + window.of(close, 1)) / 2,
        "meaning in the whole": window.of(whole[groups]),
        "meaning in a file": (window.of(close) - USUAL_MEANING) * in_file,
    }


def echo(table: PassageTable, rows: Rows, similarity: Similarity) -> Floats:
    """How far a message only repeats the one before it."""
    alike = similarity.between(rows, table.before[rows].astype(np.intp))
    return np.asarray((alike - USUAL_ECHO) * (table.kind[rows] == CHATS))


def _share(values: Floats) -> Floats:
    return values / np.float32(values.max(initial=0) or 1)
