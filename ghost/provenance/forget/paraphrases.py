"""Sentences that may give a fact in other words. They are listed, and never removed.

Forgetting cannot be undone, and the judge takes "has a flat in Porto" for "lives in Porto".
"""

from contextlib import suppress

from ghost.base.errors import GhostError
from ghost.base.secrets import mask
from ghost.memory.words import sentences
from ghost.provenance.forget.matching import Test
from ghost.runtime.similarity import cosine
from ghost.search.index import Index

PASSAGES = 20  # that search finds, and whose sentences are then compared
SENTENCES = 200
LISTED = 10
MIN_COSINE = 0.5


def paraphrases(index: Index, text: str, is_known: Test) -> list[tuple[str, str]]:
    """Each with its place, the closest first. None without an embedder."""
    if not index.embeddings or not index.embeddings.usable():
        return []
    found = [
        (f"chat {hit.chat}, message {hit.message}" if hit.chat else hit.path or "", sentence)
        for hit in index.search(text, limit=PASSAGES, effort="filling")
        for sentence in sentences(hit.text)
        if not is_known(sentence)
    ][:SENTENCES]
    if not found:
        return []
    with suppress(GhostError):
        wanted, *vectors = index.embeddings.vectors_of([mask(text), *(said for _, said in found)])
        ranked = sorted(zip([cosine(wanted, v) for v in vectors], found, strict=True), reverse=True)
        return [item for likeness, item in ranked[:LISTED] if likeness >= MIN_COSINE]
    return []
