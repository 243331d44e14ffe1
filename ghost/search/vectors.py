"""The index's vectors: which passages wait for one, and what is stored for each."""

from __future__ import annotations

import math
from array import array
from collections.abc import Mapping, Sequence
from itertools import combinations

from ghost.base.embedding import Embedded, Embedder
from ghost.search.database import IndexFile
from ghost.search.documents import embedding_text
from ghost.search.words import STOP_WORDS

# Unrelated texts give a model's baseline similarity: 0.1 for some models, 0.7 for others.
UNRELATED = (
    "The train to the coast leaves at nine.",
    "Whisk two eggs with a little sugar.",
    "Why does the compiler reject this function?",
    "Her grandfather collected old stamps.",
    "interest rates and inflation",
    "A storm knocked down the oak tree.",
)


def adopt(index: IndexFile, model: Embedder, unrelated: Sequence[Embedded]) -> None:
    """Drop the vectors of any other model."""
    name, vectors = model.name, [array("b", item.vector) for item in unrelated]
    cosines = [
        sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))
        for a, b in combinations(vectors, 2)
    ]
    with index.lock(), index.db.transaction():
        if (index.meta("embedder"), index.meta("dimensions")) == (name, len(vectors[0])):
            return
        index.db.execute("DELETE FROM vectors")
        index.db.execute("INSERT OR IGNORE INTO waiting SELECT id FROM passages")
        index.set_meta("embedder", name)
        index.set_meta("dimensions", len(vectors[0]))
        index.set_meta("baseline", min(sum(cosines) / len(cosines) + model.bias, 0.9))


def waiting(index: IndexFile, limit: int) -> dict[int, str]:
    """The text to embed for some keys, newest first."""
    rows = index.db.rows(
        "SELECT key, text, coalesce(title, speaker) FROM waiting"
        " CROSS JOIN passages ON passages.id = passage CROSS JOIN sources ON sources.id = source"
        " ORDER BY passage DESC LIMIT ?",
        limit,
    )
    return {key: embedding_text(label, text) for key, text, label in rows}


def save(index: IndexFile, name: str, made: dict[int, Embedded | None]) -> None:
    """None stands for a passage that the model refuses, which keywords alone will find."""
    with index.lock(), index.db.transaction():
        if index.meta("embedder") != name:
            return
        for key, item in made.items():
            # If the passage was forgotten while the model read it, nothing is stored.
            if index.db.execute(
                "DELETE FROM waiting WHERE passage IN (SELECT id FROM passages WHERE key = ?)", key
            ) and index.db.execute(
                "INSERT OR IGNORE INTO vectors (key, vector) VALUES (?, ?)",
                *(key, item and item.vector),
            ):
                _, words, english, english_words = item or Embedded(b"")
                index.db.execute(
                    "INSERT INTO signs VALUES (last_insert_rowid(), ?, ?)",
                    english + b"".join(telling_words(english_words).values()),
                    b"".join(telling_words(words).values()),
                )


def telling_words(words: Mapping[str, bytes]) -> dict[str, bytes]:
    return {word: signs for word, signs in words.items() if word not in STOP_WORDS}
