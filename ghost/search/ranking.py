"""BM25 over the stored passages, and over a run's staged files on the same scale."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

from ghost.search.documents import Passage, kind_of, read_note
from ghost.search.filters import Filter
from ghost.search.store import WORDS_TABLE, Store

TITLE_WEIGHT = 4.0
_K1, _B, _LEAST_IDF = 1.2, 0.75, 1e-6  # fixed in FTS5's bm25()


@dataclass(frozen=True)
class Hit:
    kind: str  # notes, diary, references or chats
    path: str | None  # None in a chat
    chat: str | None
    message: str | None
    title: str
    text: str
    score: float  # higher is better; comparable within one search
    line: int | None = None  # in a file: where the passage starts, and the heading above it
    heading: str | None = None
    time: str | None = None  # in a chat: when it was said, and by whom
    speaker: str | None = None
    role: str | None = None
    folder: str | None = None  # the read-only folder that holds it; its path is then absolute


def best_stored(
    store: Store, words: list[str], only: Filter, limit: int
) -> Iterator[tuple[sqlite3.Row, str, float]]:
    """Each matching source with its best passage and score, best first. `limit` is a hint."""
    query = " OR ".join(f'"{word}"' for word in words)
    join = ""
    condition, values = only.sql()
    if condition:
        join = (
            "CROSS JOIN passages ON passages.id = words.rowid CROSS JOIN sources"
            f" ON sources.id = passages.source AND {condition}"
        )
    seen: set[int] = set()
    offset, page = 0, min(limit, 10_000) * 4 + 20
    while True:
        ranked = store.db.rows(
            f"SELECT words.rowid, -bm25(words, {TITLE_WEIGHT}, 1) AS score FROM words {join}"
            " WHERE words MATCH ? ORDER BY score DESC, words.rowid DESC LIMIT ? OFFSET ?",
            *(*values, query, page, offset),
        )
        for passage, score in ranked:
            row = store.db.row(
                "SELECT sources.*, position, text FROM passages"
                " JOIN sources ON sources.id = source WHERE passages.id = ?",
                passage,
            )
            if row and row["id"] not in seen:
                seen.add(row["id"])
                yield row, _stored_text(store, row), score
        if len(ranked) < page:
            return
        offset, page = offset + page, page * 8


def _stored_text(store: Store, row: sqlite3.Row) -> str:
    if row["position"] >= 0 and row["text"]:
        return str(row["text"])
    other = store.db.value(
        "SELECT text FROM passages WHERE source = ? AND position = ?",
        *(row["id"], 0 if row["position"] else -1),
    )
    return f"{row['text']}\n\n{other or ''}".strip()


def _staged_text(best: Passage, passages: list[Passage]) -> str:
    # Front matter alone says little, so the opening follows it; an empty body shows front matter.
    if best.position >= 0 and best.text:
        return best.text
    other = next((p.text for p in passages if p.position == (0 if best.position else -1)), "")
    return f"{best.text}\n\n{other}".strip()


def best_staged(
    store: Store, words: list[str], kinds: Collection[str], staged: Mapping[str, str | None]
) -> list[Hit]:
    """Hits in files that exist only in memory, scored with the stored index's statistics."""
    notes = {
        path: read_note(path, text)
        for path, text in staged.items()
        if text is not None and kind_of(path) in kinds
    }
    if not notes:
        return []
    owned = [(path, passage) for path, note in notes.items() for passage in note.passages]
    scores = _scores(store, words, [passage for _, passage in owned])
    hits: dict[str, Hit] = {}
    for number, score in sorted(scores.items(), key=lambda item: -item[1]):
        path, passage = owned[number]
        if path not in hits:
            text = _staged_text(passage, notes[path].passages)
            hits[path] = Hit(str(kind_of(path)), path, None, None, notes[path].title, text, score)
    return list(hits.values())


def _scores(store: Store, words: list[str], passages: list[Passage]) -> dict[int, float]:
    ((total, total_size),) = store.db.rows("SELECT count(*), total(size) FROM passages")
    mean_size = (total_size + sum(p.size for p in passages)) / (total + len(passages)) or 1
    scores: dict[int, float] = {}
    with closing(sqlite3.connect(":memory:")) as memory:
        memory.execute(f"CREATE VIRTUAL TABLE words USING {WORDS_TABLE}")
        memory.executemany(
            "INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)",
            [(number, p.title_words, p.words) for number, p in enumerate(passages)],
        )
        for word in words:
            # highlight() adds one character for each occurrence, which counts them.
            found = memory.execute(
                "SELECT rowid, length(highlight(words, 0, '*', '')) - length(title),"
                " length(highlight(words, 1, '*', '')) - length(body)"
                " FROM words WHERE words MATCH ?",
                (f'"{word}"',),
            ).fetchall()
            if not found:
                continue
            holders = store.db.value("SELECT count(*) FROM words WHERE words MATCH ?", f'"{word}"')
            holders = min(holders or 1, total)
            idf = max(math.log((total - holders + 0.5) / (holders + 0.5)), _LEAST_IDF)
            for number, in_title, in_body in found:
                frequency = TITLE_WEIGHT * in_title + in_body
                damping = _K1 * (1 - _B + _B * passages[number].size / mean_size)
                gain = idf * frequency * (_K1 + 1) / (frequency + damping)
                scores[number] = scores.get(number, 0) + gain
    return scores
