"""A reference's passages. Each has a mark: the key under which an agent notes having read it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from ghost.memory import prose
from ghost.memory.evidence import MAX_QUOTE_CHARACTERS
from ghost.memory.words import strip_bullet
from ghost.search.documents import split
from ghost.tools.pages import key
from ghost.tools.web_cache import StoredPage, digest


@dataclass(frozen=True)
class DocumentPassage:
    text: str
    paragraph: prose.Paragraph
    mark: str


def marks_of(url: str) -> str:
    """How the marks of a document start, in all its versions."""
    return f"read {digest(key(url))[:16]} "


@lru_cache(maxsize=1)  # one run follows another on the same document
def passages_of(page: StoredPage) -> list[DocumentPassage]:
    prefix, found = marks_of(page.url), dict[str, DocumentPassage]()
    for paragraph in page.paragraphs:
        for whole in () if paragraph.is_pointer else map(strip_bullet, prose.passages(paragraph)):
            for text in [whole] if len(whole) <= MAX_QUOTE_CHARACTERS else split(whole):
                found.setdefault(text, DocumentPassage(text, paragraph, prefix + digest(text)[:12]))
    return list(found.values())
