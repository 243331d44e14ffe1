"""What both blocks of recalled text share. Sizes are in bytes, which add up where tokens do not."""

import re

from ghost.base.fences import in_code
from ghost.base.secrets import mask
from ghost.base.text import BYTES_PER_TOKEN, head
from ghost.chats.recalled import defused
from ghost.memory.view import without
from ghost.memory.words import sentences, strip_bullet
from ghost.search.words import name_key
from ghost.store.statements import Record

_SHORT_CHARS = 12
# What follows a statement. A date inside one, as in "next Friday (2026-03-13).", is part of it.
_DATES = re.compile(
    r"(?m)(?:(?<=[^\w,])|(?= \([^()]*\) *$)) \(\d{4}-\d\d-\d\d( until \d{4}-\d\d-\d\d)?\)"
)


class Said:
    """The sentences that a prompt holds, so that none comes twice."""

    def __init__(self) -> None:
        self._keys: set[tuple[str, bool]] = set()  # with whether it was given as ended

    def add(self, text: str) -> None:
        for line in re.sub(r"(?m)^> ", "", text).split("\n"):
            is_ended = any(found[1] for found in _DATES.finditer(line))
            self._keys |= {(_key(s), is_ended) for s in sentences(_DATES.sub("", line))}

    def has(self, record: Record) -> bool:
        parts = sentences(mask(record.text))
        return all((_key(part), record.is_outdated) in self._keys for part in parts)

    def rest_of(self, text: str) -> str:
        known = {s: (_key(s), False) in self._keys for s in sentences(text)}
        if all(known.values()):
            return ""
        # "Yes." and "Decisions:" mean something else each time.
        return without(
            text, {s for s in known if known[s] and len(_key(s)) > _SHORT_CHARS and s[-1] != ":"}
        )


def _key(sentence: str) -> str:
    return name_key(strip_bullet(sentence)).rstrip(".!。")


def once(text: str) -> str:
    """Without the lines that repeat an earlier one. Those of code, and short ones, may."""
    lines, seen = text.split("\n"), set()
    kept = []
    for line, is_code in zip(lines, in_code(lines, nested=True), strict=True):
        if is_code or len(key := _key(line)) <= _SHORT_CHARS or key not in seen:
            kept.append(line)
        seen.add(_key(line))
    return "\n".join(kept)


def quoted(text: str) -> str:
    """Each line is marked, so that none can pose as a heading or a source."""
    return "".join(f"> {line}\n" for line in defused(text).splitlines() if line.strip())


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def start(text: str, room: int) -> str:
    """The whole lines that fit, or else the start of the first line."""
    if size(text) <= room:
        return text
    kept = head(text, (room - size("…\n")) // BYTES_PER_TOKEN)
    lines = kept[: kept.rfind("\n") + 1]
    broken = text[len(lines) :].partition("\n")[0]
    # Without its end, an ended statement would pass for a standing one.
    if len(lines) * 2 > len(kept) or any(found[1] for found in _DATES.finditer(broken)):
        return lines
    return f"{kept}…\n" if len(kept) > 20 else ""


def cut_note(names: list[str]) -> str:
    return f"\n[cut to fit: {', '.join(names)}]\n" if names else ""


def dates_as_headings(text: str) -> str:
    """Shorter where lines share a date: it stands once, above them."""
    lines, last = [], None
    for line in text.split("\n"):
        found = list(_DATES.finditer(line))
        if len(found) == 1 and not found[0][1]:
            day, line = found[0][0].strip(" ()"), _DATES.sub("", line)
            lines += [f"{day}:"] * (day != last)
            last = day
        lines.append(line)
    return "\n".join(lines)


def undated(text: str) -> str:
    """Only an ended statement keeps its dates."""
    return _DATES.sub(lambda found: found[0] if found[1] else "", text)
