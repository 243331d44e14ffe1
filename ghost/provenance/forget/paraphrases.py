"""Sentences that may give a fact in other words. Those that the judge is sure of go."""

from collections.abc import Iterable
from contextlib import suppress

from ghost.base.errors import GhostError
from ghost.base.secrets import mask
from ghost.memory.words import sentences
from ghost.provenance.forget.matching import Test, words
from ghost.runtime.runtime import Runtime
from ghost.runtime.similarity import cosine
from ghost.search.index import Index

PASSAGES = 20  # that search finds, and whose sentences are then compared
SENTENCES = 200
LISTED = 10
MIN_COSINE = 0.5
JUDGED = 30
MIN_WORDS = 3  # fewer name a thing, and state nothing


def saying_the_same(runtime: Runtime, text: str, candidates: Iterable[str]) -> list[str]:
    """Only the local judge is asked, and only if it has been downloaded."""
    is_local = not runtime.config.memory.judge and runtime.local_judge.files.state() == "ready"
    if is_local and len(words(text)) >= MIN_WORDS:
        with suppress(GhostError):  # they are then listed, as the others are
            asked = list(dict.fromkeys(candidates))[:JUDGED]
            return [sentence for sentence in asked if runtime.judge.entails(sentence, text)]
    return []


def similar(index: Index, text: str, is_known: Test) -> list[tuple[str, str]]:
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
