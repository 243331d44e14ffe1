"""Notes: their file names, their front matter, and what a new body does to the old one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ghost.memory import frontmatter
from ghost.memory.evidence import Receipt, is_layout
from ghost.memory.markdown import read_front_matter, split_front_matter
from ghost.memory.words import Vocabulary, normalise, sentences, strip_bullet

ARCHETYPES = (
    *("person", "concept", "decision", "event", "place", "project"),
    *("organization", "procedure", "media", "quote", "topic"),
)
MAX_NAME_BYTES = 180


def file_name(title: str) -> str:
    """The title itself, so that [[Title]] resolves in Obsidian, less what links and disks bar."""
    name = re.sub(r"(?<=[^\W\d])#(?!\w)", " sharp", unicodedata.normalize("NFC", title))
    name = " ".join(re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*#^\[\]]', " ", name).split())
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip(". ") or "Untitled"


def as_list(value: Any) -> list[Any]:
    """People also write one tag or source with no list around it."""
    return list(value) if isinstance(value, list) else [] if value in (None, "") else [value]


def clean_tag(tag: str) -> str:
    return re.sub(r"[^\w/+-]+", "-", tag.lower()).strip("-")


@dataclass(frozen=True)
class Note:
    yaml: str
    fields: dict[str, Any]
    body: str

    @classmethod
    def parse(cls, text: str) -> Note:
        yaml, body = split_front_matter(text)
        return cls(yaml or "", read_front_matter(yaml or ""), body)

    def rewritten(self, values: dict[str, Any], body: str) -> str:
        return frontmatter.join(frontmatter.update(self.yaml, values), body)

    def evidence_after(self, body: str, receipts: Sequence[Receipt]) -> list[Any]:
        """The note's quotes once it has this body: the new ones in, the outdated ones out."""
        kept = as_list(self.fields.get("evidence"))
        if gone := missing_from(body, self.body):
            before, after = sentences(self.body), sentences(body)

            def outdated(item: Any) -> bool:
                words = Vocabulary(str(item.get("quote", "")) if isinstance(item, dict) else "")
                lost = max(map(words.shared, gone))
                return lost == max(map(words.shared, before)) > max([0, *map(words.shared, after)])

            kept = [item for item in kept if not outdated(item)]
        for receipt in receipts:
            item = {key: value for key, value in asdict(receipt).items() if value is not None}
            if item not in kept:
                kept.append(item)
        return kept


def missing_from(text: str, other: str) -> list[str]:
    """The sentences of `other` that `text` does not have."""
    present = {_key(sentence) for sentence in sentences(text)}
    return list(dict.fromkeys(s for s in sentences(other) if _key(s) not in present))


def _key(sentence: str) -> str:
    return normalise(sentence).rstrip(".")


def extended(body: str, addition: str) -> str:
    """`body` with `addition` at its end: in the same list, or as a paragraph of its own."""
    if not addition.strip():
        return body
    last, first = body.rstrip().rpartition("\n")[2], addition.strip().partition("\n")[0]
    listed = all(strip_bullet(line) != line.strip() for line in (last, first))
    text = body.removesuffix("\n") + "\n"
    gap = "" if listed or not body.strip() or text.endswith("\n\n") else "\n"
    return f"{text}{gap}{addition.strip()}\n"


def overlooked(old: str, new: str, quotes: str, subject: str, *, has_read: bool) -> list[str]:
    """The sentences that a model's new body drops without correcting or rewording them."""
    added = missing_from(old, new)
    gone = [sentence for sentence in missing_from(new, old) if not is_layout(sentence)]
    ignored = Vocabulary(subject)
    fresh = Vocabulary(*added, quotes)
    # One who read the note and changed one sentence for another meant to.
    if has_read and len(gone) == 1 and added:
        return []

    def addressed(sentence: str) -> bool:
        own = " ".join(word for word in sentence.split() if not ignored.shared(word))
        return fresh.coverage(own or sentence) >= (0.3 if has_read else 0.5)

    return [sentence for sentence in gone if not addressed(sentence)]
