"""A note's tags: those in its front matter, and each `#tag` in its text."""

from __future__ import annotations

import re

from ghost.base.secrets import mask
from ghost.search.documents import Document, texts

MAX_TAG_CHARS = 200

FENCED = r"^[ \t>]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*$(?s:.*?)(?:^[ \t>]*(?P=fence)|\Z)"
# Code and links are matched too, so that a `#` inside them is stepped over.
_INLINE = re.compile(
    rf"{FENCED}|`[^`\n]*+`|\[\[[^\[\]\n]*+\]\]"
    r"|(?<!\S)#(?P<tag>(?:[\w/-]|[^\0-\xbf\u2000-\u206f\u3000-\u303f\uff00-\uff20])+)",
    re.MULTILINE,
)
_MAYBE = re.compile(r"#[^\s#]")


def tags_of(note: Document) -> list[str]:
    fields = {key.lower(): value for key, value in note.fields.items()}
    found: list[str] = []
    for value in (fields.get("tags"), fields.get("tag")):
        for text in map(mask, texts(value)):
            found += [text] if isinstance(value, list) else re.split(r"[,\s]+", text)
    # A stranger wrote a fetched page, and has no say in how it is filed.
    if _MAYBE.search(note.body) and not fields.keys() >= {"url", "fetched"}:
        inline = (match["tag"] for match in _INLINE.finditer(mask(note.body)))
        found += [tag for tag in inline if tag and not tag.isdigit()]
    tags = (tag.strip().lstrip("#")[:MAX_TAG_CHARS] for tag in found)
    return list(dict.fromkeys(filter(None, tags)))
