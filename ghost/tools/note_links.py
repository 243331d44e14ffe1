"""Pointing the links to a note at its new path."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from ghost.base import fences
from ghost.memory.markdown import (
    WIKI_LINK,
    Link,
    read_file_link,
    read_wiki_link,
    split_front_matter,
)
from ghost.memory.note import Note

_LINK = re.compile(
    r"(?<!`)(?P<ticks>`++)(?:[^`]|(?!(?P=ticks)(?!`))`++)*+(?P=ticks)|\\."  # code, and escapes
    rf"|(?P<wiki>{WIKI_LINK.pattern})"
    # A destination follows `](`, or the label of a reference's definition.
    r"|(?:(?<=\]\()|(?P<label>^ {0,3}\[(?!\^)[^\[\]]+\]:[ \t]*+)(?=<|\S++\s*+(?:$|[\"'(])))"
    r"(?P<file><[^<>\n]+>|(?:[^\s()]|\([^\s()]*\))++)"
)


def relinked(text: str, path: str, is_meant: Callable[[Link], bool], new: str, name: str) -> str:
    """The file at `path`, with the links that are meant leading to `new`, which `name` finds.

    A link keeps its relation, heading and label. Raises InputError for broken front matter.
    """

    def link(found: re.Match[str]) -> str:
        if written := found["wiki"]:
            old = read_wiki_link(written[2:-2])
            start = written.index(">") + 1 if old.relation else 0
            target = new[:-3] if "/" in old.target else name
            if old.target and is_meant(old):
                return written[:start] + written[start:].replace(old.target, target, 1)
        elif written := found["file"]:
            old, (_, mark, heading) = (
                read_file_link(bare := written.strip("<>")),
                bare.partition("#"),
            )
            if old.target and is_meant(old):
                relative = posixpath.relpath(f"/{new}", f"/{posixpath.dirname(path)}")
                return (found["label"] or "") + quote(relative) + mark + heading.replace(" ", "%20")
        return found[0]

    def value(item: Any) -> Any:
        match item:
            case [[str() as title]] if is_meant(read_wiki_link(title)):  # [[Name]] with no quotes
                return value(f"[[{title}]]")
            case list():
                return [value(each) for each in item]
            case dict():
                return {key: value(each) for key, each in item.items()}
        return _LINK.sub(link, item) if isinstance(item, str) else item

    yaml, old_body = split_front_matter(text)
    lines = old_body.split("\n")
    body = "\n".join(
        line if is_code else _LINK.sub(link, line)
        for line, is_code in zip(lines, fences.in_code(lines, nested=True), strict=True)
    )
    if "[" not in (yaml or ""):
        return text[: len(text) - len(old_body)] + body
    note = Note.parse(text)
    values = {key: value(item) for key, item in note.fields.items() if key != "evidence"}
    return note.rewritten(values, body)
