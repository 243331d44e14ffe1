"""The tags around recalled text, which is never learned or indexed again."""

from __future__ import annotations

import re

TAG = "ghost-memory"
# A block starts with these words, which also tell one that was cut short from a mere mention.
OPENING = f"<{TAG}>\nRecalled"
CLOSING = f"</{TAG}>"

# A host may have put the text through JSON on its way into a message.
_TAG = re.compile(
    rf"(?:<|\\u003c)(\\?/)?{TAG}(?:\s[^<>]{{0,200}})?(?:>|\\u003e)"
    r"(?P<ours>\s*(?:\\r)?(?:\\n)?Recalled)?",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_GAP = r"(?:[^\w<\uff1c]|_)*+"
_LOOKALIKE = re.compile(
    rf"(?:[<\uff1c]|\\u003c)(?={_GAP}{_GAP.join(TAG.replace('-', ''))})", re.IGNORECASE
)


def defused(text: str) -> str:
    """`text`, without control characters, or anything that could pass for one of the tags."""
    return _LOOKALIKE.sub("&lt;", _CONTROL.sub("", text))


def spans(text: str) -> list[tuple[int, int]]:
    """Where the recalled blocks lie, in order and without overlap."""
    opened: list[re.Match[str]] = []
    found = []
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened.append(tag)
        elif opened:
            found.append((opened.pop().start(), tag.start("ours") if tag["ours"] else tag.end()))
    found += [(tag.start(), len(text)) for tag in opened if tag["ours"]]
    outer: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if not outer or start >= outer[-1][1]:
            outer.append((start, end))
    return outer


def unrecalled(text: str, start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` without recalled text, even if its tags lie outside that piece."""
    end = len(text) if end is None else end
    kept = []
    for first, last in spans(text):
        if first < end and last > start:
            kept.append(text[start:first])
            start = last
    return "\n".join([*kept, text[start:end]])
