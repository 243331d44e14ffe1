"""Comparing a query with a few passages word by word, which finds "beagle" for "dog"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ghost.base.embedding import Embedded
from ghost.memory.languages import LANGUAGES, stop_words_of
from ghost.search.keywords import MUTED, WordMatch
from ghost.search.parsed_query import Query
from ghost.search.passage_cache import CHATS, Floats, Mask, Rows
from ghost.search.signals import Signals, Window
from ghost.search.vector_cache import PRIOR_OVERALL, VectorCache
from ghost.search.vectors import telling_words
from ghost.search.words import searchable

CLOSE = {-2: 0.8, -1: 0.9, 0: 1.0, 1: 0.8}  # how much a neighbour's words count
WIDE = dict.fromkeys(range(-5, 4), 1.0)
# What an unrelated word and the same word give. They stand in where a passage has no vectors.
UNLIKE, ALIKE = 0.1, 0.55
USUAL_SENSES = 0.25  # of a question that has nothing to do with the query


def of_word_vectors(
    vectors: VectorCache,
    window: Window,
    query: Query,
    embedded: Embedded,
    matches: Sequence[WordMatch],
    holds: Mask,
) -> Signals:
    """For each row: how close a word in or beside it comes to each word of the query."""
    table = window.table
    by_keyword = np.where(holds, np.float32(ALIKE), np.float32(UNLIKE))
    rarity = np.array([match.rarity for match in matches], np.float32)
    is_english = table.language[window.rows] == LANGUAGES.index("en")
    is_english &= bool(embedded.english_words)

    close = by_keyword.copy()
    asked = telling_words(embedded.english_words)
    known = {n: asked[m.words[0]] for n, m in enumerate(matches) if m.words[0] in asked}
    if known and is_english.any():
        start = len(embedded.english_vector)
        signs = [stored[start:] for stored in vectors.signs("english", window.all)]
        columns, values = _closest(signs, [*known.values()])
        close[np.ix_(np.array(list(known)), columns)] = values
    found = _signals(window, close, rarity)

    asked = telling_words(embedded.words)
    if asked and not is_english.all():
        columns, values = _closest(vectors.signs("words", window.all), [*asked.values()])
        close = np.tile(rarity @ by_keyword / rarity.sum(), (len(asked), 1))
        close[:, columns] = values
        others = _signals(window, close, _weights(asked, query, matches))
        found = {name: np.where(is_english, found[name], others[name]) for name in found}
    return found


def in_english(vectors: VectorCache, window: Window, embedded: Embedded, close: Floats) -> Floats:
    """`close`, with the English passages in the order that the English encoder gives them.

    Their mean and spread stay, so that they can still be ranked beside those in other languages.
    """
    size = len(embedded.english_vector)
    stored = vectors.signs("english", window.all) if size else []
    places = [place for place, blob in enumerate(stored) if len(blob) >= size]
    if len(places) < 2:
        return close
    blobs = [embedded.english_vector, *(stored[place][:size] for place in places)]
    units = np.frombuffer(b"".join(blobs), np.int8).reshape(-1, size).astype(np.float32)
    units /= np.sqrt(np.vecdot(units, units))[:, None]
    units -= units[1:].sum(axis=0) / (len(places) + PRIOR_OVERALL)
    cosines = np.vecdot(units[1:], units[0]) / np.sqrt(np.vecdot(units[1:], units[1:]))
    found, known = close.copy(), close[places]
    found[places] = known.mean() + (cosines - cosines.mean()) * known.std() / (cosines.std() or 1)
    return found


def _signals(window: Window, close: Floats, weights: Floats) -> Signals:
    shares = weights / weights.sum()
    near, in_chat = window.best(close, CLOSE), window.table.kind[window.rows] == CHATS
    return {
        "close senses": shares / np.maximum(close.max(axis=1), 2 * UNLIKE) @ near,
        "own senses": shares @ (window.of(close) - USUAL_SENSES) * in_chat,
        "senses around": shares @ window.best(close, WIDE),
        "senses before": shares @ window.of(close, -1),
    }


def _weights(words: Mapping[str, bytes], query: Query, matches: Sequence[WordMatch]) -> Floats:
    """The model cuts unspaced text into other words than the index does."""
    rarity = {word: match.rarity for match in matches for word in match.words}
    usual, stop_words = max(rarity.values()), stop_words_of(query.language)
    return np.array(
        [rarity.get(searchable(w), usual * (MUTED if w in stop_words else 1)) for w in words],
        np.float32,
    )


def _closest(passages: list[bytes], asked: list[bytes]) -> tuple[Rows, Floats]:
    """Which of the passages have signs, and for each word asked, their closest word."""
    width = len(asked[0])
    stored = {n: signs for n, signs in enumerate(passages) if signs and not len(signs) % width}
    found = np.zeros((len(asked), len(stored)), np.float32)
    if stored:
        words = np.frombuffer(b"".join(stored.values()), np.uint64)
        words = np.ascontiguousarray(words.reshape(-1, width // 8).T)
        starts = np.cumsum([0, *map(len, stored.values())][:-1]) // width
        for number, signs in enumerate(asked):
            differing = np.bitwise_count(words ^ np.frombuffer(signs, np.uint64)[:, None])
            least = np.minimum.reduceat(differing.sum(axis=0, dtype=np.uint16), starts)
            found[number] = 1 - least / (width * 4)
    return np.array([*stored], np.intp), found
