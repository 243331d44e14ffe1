"""Identity files: short lists of entries that ride in every prompt."""

from __future__ import annotations

import re

from ghost.base.errors import Refusal
from ghost.memory.words import content_words, normalise, sentences, strip_bullet, without

MAX_ENTRY_CHARACTERS = 500


def entries(text: str) -> list[str]:
    """Each list item, and each sentence of the prose that a person wrote around them."""
    found = []
    for line in re.sub(r"(?s)<!--.*?-->", "", text).split("\n"):
        if strip_bullet(line) != line.strip():
            found.append(strip_bullet(line))
        elif not line.startswith("#"):
            found += sentences(line)
    return found


def find_same(text: str, entry: str, names: str) -> str | None:
    """The entry that already says this, with or without the operator's name."""
    ignored = set(content_words(names))

    def gist(statement: str) -> list[str]:
        return [word for word in content_words(statement) if word not in ignored]

    wanted = gist(entry)
    for old in entries(text):
        if normalise(old) == normalise(entry) or (wanted and gist(old) == wanted):
            return old
    return None


def find_named(candidates: list[str], replaces: str) -> str:
    """The one statement that `replaces` names, in whole or in part."""
    wanted = normalise(strip_bullet(replaces)).rstrip(".")
    exact = [old for old in candidates if normalise(old).rstrip(".") == wanted]
    # Of an item that holds several sentences, only the one named goes.
    parts = [part for old in candidates for part in sentences(old)]
    found = exact[:1] or [part for part in parts if wanted and wanted in normalise(part)]
    if len(found) != 1:
        problem = "matches several statements" if found else "matches no statement"
        listed = "\n".join(f"- {old}" for old in (found or candidates)[-40:])
        raise Refusal(f"`replaces` {problem}. Copy one of these, or leave it out:\n{listed}")
    return found[0]


def with_entry(text: str, entry: str, replaced: str | None) -> str:
    """`text` with `entry` in the place of `replaced`, or at the end."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if entry and replaced and strip_bullet(line) == replaced:
            lines[number] = line.replace(replaced, entry)
            return "\n".join(lines)
    if replaced:
        text = without(text, replaced)
    if not entry:
        return text
    return f"{text and text.removesuffix(chr(10)) + chr(10)}- {entry}\n"
