"""What `![[Note]]`, `![[Note#Heading]]` and `![[Note#^block]]` show of another file."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ghost.memory import blocks
from ghost.web import document
from ghost.web.highlight import plain

if TYPE_CHECKING:
    from ghost.provenance.library import File, Library

MAX_CHARS = 2000


def to_html(library: Library, path: str, anchor: str) -> str | None:
    """Not yet sanitised. None if there is nothing at that place."""
    file = library.file(path)
    if not file or not (text := _section(file, anchor).strip()):
        return None
    if len(text) > MAX_CHARS:
        text = f"{text[:MAX_CHARS].rsplit(maxsplit=1)[0]} …"
    resolve = None if file.summary.fetched else partial(library.resolve, path)
    return document.body_html(text, file.summary.title, resolve)


def _section(file: File, anchor: str) -> str:
    text = file.body
    for name in filter(None, anchor.split("/")):  # each lies under the one before
        named = (source for source, id in file.ids.items() if document.anchor(f"^{id}") == name)
        # `ids` has each block as it is on disk, so one that holds a secret is not in the text.
        text = next((source for source in named if source in text), None) or _under(text, name)
    return text


def _under(text: str, anchor: str) -> str:
    """From that heading to the next of its level or a higher one."""
    lines, start, level = text.split("\n"), None, 0
    for block in blocks.parse("note", text):
        marks, _, title = block.source.strip().partition(" ")
        if block.form != "heading" or not marks.startswith("#"):
            continue
        if start is not None and len(marks) <= level:
            return "\n".join(lines[start : block.start])
        own = document.anchor(plain(title))
        if start is None and anchor in (own, own.split("~")[0]):
            start, level = block.start, len(marks)
    return "" if start is None else "\n".join(lines[start:])
