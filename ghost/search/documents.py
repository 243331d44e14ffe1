"""Turning a file or a message into the passages that are searched."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ghost.base.errors import InputError
from ghost.base.paths import IDENTITY_FILES, SCRIPT_FOLDERS, standard_path
from ghost.base.secrets import mask
from ghost.base.text import one_line
from ghost.chats.recalled import unrecalled
from ghost.memory.blocks import without_ids
from ghost.memory.conflicts import original_of, without_unmerged_blocks
from ghost.memory.languages import language_of
from ghost.memory.markdown import read_front_matter, split_front_matter, values_of, without_comments
from ghost.memory.periods import says_when
from ghost.memory.reviews import is_review, without_self_score
from ghost.search.encoded import around_data
from ghost.search.words import name_key, searchable, stems

KINDS = ("notes", "diary", "references", "reports", "chats")
PASSAGE_CHARS = 800  # about the 256 tokens that small embedding models read
TITLE_CHARS = 300
MAX_SALVAGED_KEYS = 1000
REPLACED_BY = "replaced_by"  # in an old version of a reference, which is kept only for its receipts
ASKS, SAYS_WHEN = 1, 2  # the bits of a passage's cues

_BREAKS = ("\n#", "\n\n", "\n", ". ", "。", " ")
_TOP_KEY = re.compile(r"^(?=[^\s#-][^\n:]*:)", re.MULTILINE)
# As `ctx:save_report` names them. A person's own files under research/ stay notes.
_REPORT = re.compile(r"research/\d{4}-\d\d-\d\d-[^/]+")
_DETAIL = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2}|\d+")  # a name, or a number
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Passage:
    position: int  # counts from 0 in the body, and is negative in front matter
    text: str  # what a hit shows
    language: str
    title: str  # a note's names, which go with its first passage
    searched: str  # the text with its speaker, or front matter without its keys

    @property
    def title_terms(self) -> str:
        return self._terms(self.title)

    @property
    def terms(self) -> str:
        return self._terms(self.searched)

    def _terms(self, text: str) -> str:
        return " ".join([searchable(text), *stems(text, self.language).values()])

    @property
    def size(self) -> int:
        return len((self.title + self.searched).encode(errors="replace"))

    @property
    def details(self) -> int:
        return min(len(_DETAIL.findall(self.text)), 255)

    @property
    def cues(self) -> int:
        dated = self.position >= 0 and says_when(self.text, self.language)  # front matter has dates
        return ASKS * any(mark in self.text for mark in "?？؟") + SAYS_WHEN * dated


@dataclass(frozen=True)
class ParsedNote:
    title: str
    passages: list[Passage]
    names: dict[str, int]  # what `find_note` knows it by: 0 file name, 1 title, 2 alias
    problem: str | None
    fields: dict[str, Any]  # front matter and body as they were read, secrets included
    body: str


def kind_of(path: str) -> str | None:
    """The kind of the file at a workspace path, or None if it is not searched."""
    hidden = path.startswith(".") or ("/." in path and path[0] != "/")  # /: a read-only folder
    if hidden or not path.lower().endswith(".md") or original_of(path):
        return None
    if _REPORT.fullmatch(standard_path(path)):
        return "reports"
    folder = standard_path(path).partition("/")[0]
    return folder if folder in ("diary", "references") else "notes"


def embedding_text(label: str | None, text: str) -> str:
    """What is embedded: the passage, after its note's title or its speaker."""
    return f"{label}: {text}" if label else text


def embedding_key(label: str | None, text: str) -> int:
    """Vectors are stored under this, so text that only moved is not embedded again."""
    digest = hashlib.sha256(embedding_text(label, text).encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def speaker_of(name: str | None) -> str:
    return mask(name or "")[:TITLE_CHARS]


def read_message(name: str | None, content: str) -> list[Passage]:
    speaker = speaker_of(name)
    return [
        Passage(position, text, language_of(text), "", f"{speaker} {text}")
        for position, text in enumerate(split(mask(_clean(unrecalled(content)))))
    ]


def read_parts(path: str, text: str) -> tuple[dict[str, Any], str, str | None]:
    """Front matter, body, and what is wrong with the front matter."""
    front, body = split_front_matter(without_ids(without_unmerged_blocks(_clean(text))))
    fields, problem = _fields(front) if front else ({}, None)
    if path in IDENTITY_FILES:  # their comments are the template's hints, not memories
        body = without_comments(body)
    if is_review(path):  # a chat must never learn how its own replies were marked
        body = without_self_score(body)
    return fields, body, problem


def read_note(path: str, text: str) -> ParsedNote:
    fields, body, problem = read_parts(path, text)
    stem = mask(path.rpartition("/")[2][:-3])
    # A template's {{title}} reads as a mapping.
    titles = [value for value in values_of(fields, "title") if not isinstance(value, dict)]
    title = mask(one_line(" ".join(texts(titles[-1:])))) or stem
    aliases = [mask(alias) for alias in texts(values_of(fields, "aliases", "alias"))]
    names: dict[str, int] = {}
    for rank, name in [(0, stem), (1, title), *((2, alias) for alias in aliases)]:
        names.setdefault(name_key(name), rank)

    parts = split(mask(body)) or [""]
    language = language_of(f"{title} {parts[0]}")
    passages = [Passage(0, parts[0], language, " ".join(names), parts[0])]
    passages += [
        Passage(n, part, language_of(part), "", part) for n, part in enumerate(parts[1:], 1)
    ]
    if path in IDENTITY_FILES and re.fullmatch(r"#.*", body.strip()):
        passages = []  # a title alone is a little like any query
    for number, part in enumerate(split(mask("\n".join(_properties(fields)))), 1):
        # Keys are shown but not searched: every note has `tags` and `created`.
        values = re.sub(r"(?m)^[\w -]+: ", "", part)
        passages.append(Passage(-number, part, language, "", values))
    if REPLACED_BY in fields and kind_of(path) == "references":
        passages = []
    is_note = kind_of(path) == "notes" and path not in IDENTITY_FILES
    findable = is_note and standard_path(path).split("/")[0] not in (
        "",
        "reflection",
        *SCRIPT_FOLDERS,
    )
    return ParsedNote(
        title[:TITLE_CHARS], passages, names if findable else {}, problem, fields, body
    )


def split(text: str) -> list[str]:
    """Parts of at most PASSAGE_CHARS, without encoded data."""
    return [part for piece in around_data(text) for part in _split(piece)]


def _split(text: str) -> list[str]:
    """Each part is cut at the strongest break in its last two thirds."""
    parts = []
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            for mark in _BREAKS:
                if (found := text.rfind(mark, start + PASSAGE_CHARS // 3, end)) >= 0:
                    end = found + 1
                    break
        if part := text[start:end].strip():
            parts.append(part)
        start = end
    return parts


def _clean(text: str) -> str:
    return _UNSTORABLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _fields(front: str) -> tuple[dict[str, Any], str | None]:
    try:
        return read_front_matter(front), None
    except InputError as error:
        problem = str(error)
    # Key by key, so that one bad line costs neither the title nor the exclusion of `evidence`.
    fields: dict[str, Any] = {}
    for block in _TOP_KEY.split(front)[:MAX_SALVAGED_KEYS]:
        try:
            # An alias is never expanded here, or each block could be a bomb of its own.
            found = read_front_matter(block) if "*" not in block else None
        except InputError:
            found = None
        if found is None:
            key, colon, value = block.partition(":")
            found = {key.strip(" \t\"'"): value} if colon else {"text": block}
        for key, value in found.items():
            fields.setdefault(key, []).append(value)
    return {key: found[0] if len(found) == 1 else found for key, found in fields.items()}, problem


def _properties(fields: dict[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if key.lower() not in ("evidence", "title") and (text := ", ".join(texts(value))):
            yield f"{_clean(key)}: {one_line(text)}"


def texts(value: Any) -> Iterator[str]:
    """Each piece of text in a front matter value."""
    if isinstance(value, dict):
        # With its key, so that masking can tell a password from a word.
        yield from (f"{_clean(key)}: {text}" for key in value for text in texts(value[key]))
    elif isinstance(value, list):
        for item in value:
            yield from texts(item)
    elif value is not None and (text := _clean(str(value)).strip()):
        yield text
