"""Review files: reflection/YYYY-MM-DD.md, with a block for each chat or run that was reviewed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote, unquote

from ghost.base.paths import standard_path
from ghost.base.text import one_line

KINDS = ("win", "fail", "pref", "note")
_PATH = re.compile(r"reflection/\d{4}-\d\d-\d\d\.md")
_SELF = re.compile(r"(?i) ?\bself ?= ?\d+(?:\.\d+)?")
_MARKER = re.compile(r"(?m)^<!-- (chat|run): (\S+) -->$")
_BLOCK = re.compile(r"(?=\n## )")


@dataclass(frozen=True)
class Block:
    text: str
    chat: str | None
    marked: bool  # a review wrote it, and named its subject

    @property
    def lines(self) -> list[str]:
        """What it says, without the heading and the self score."""
        shown = without_self_score(_MARKER.sub("", self.text))
        return [line.strip() for line in shown.split("\n") if line.strip() and line[0] != "#"]


def path_for(day: date) -> str:
    return f"reflection/{day}.md"


def is_review(path: str) -> bool:
    return bool(_PATH.fullmatch(standard_path(path)))


def without_self_score(text: str) -> str:
    return _SELF.sub("", text)


def _inline(text: str) -> str:
    return re.sub("<!-+", "<!-", one_line(text))


def lines_of(
    outcome: str, votes: Sequence[int], own: int, remarks: Mapping[str, Sequence[str]]
) -> list[str]:
    user = f"{round(sum(votes) / len(votes), 1):g}" if votes else "none"
    said = [f"{kind}: {_inline(text)}" for kind in KINDS for text in remarks.get(kind, ())]
    said = [line for line in dict.fromkeys(said) if not line.endswith(": ")]
    return [f"outcome: {_inline(outcome)}", f"score: user={user} self={own}", *said]


def block(title: str, lines: Sequence[str], kind: str, id: str) -> str:
    """Titles repeat and change, so a comment names the chat or run."""
    marker = f"<!-- {kind}: {quote(id, safe=':/@')} -->"
    return "\n".join(["", f"## {_inline(title)}", *lines, marker, ""])


def blocks(text: str) -> list[Block]:
    """Their texts add up to `text`."""
    found = []
    for part in _BLOCK.split(text):
        marker = _MARKER.search(part)
        chat = unquote(marker[2]) if marker and marker[1] == "chat" else None
        found.append(Block(part, chat, bool(marker)))
    return found


def added(before: str, after: str) -> list[Block]:
    return list((Counter(blocks(after)) - Counter(blocks(before))).elements())


def without(text: str, block: Block) -> str:
    return text.replace(block.text, "", 1)


def undone(text: str, before: str, after: str) -> str:
    """`text` less the blocks that an edit added, and with those that it removed."""
    for block in added(before, after):
        text = without(text, block) if block.marked else text
    return text + "".join(block.text for block in added(after, before) if block.marked)
