"""A note that runs keep adding to goes on in numbered parts: `Rita`, `Rita (2)`, `Rita (3)`.

No text ever moves, so receipts and undo data stay true, and no part is too long to read or update.
"""

from __future__ import annotations

import re
from array import array
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import count
from pathlib import PurePosixPath

from ghost.base.errors import InputError, Refusal
from ghost.base.paths import is_users_file
from ghost.memory import identity, receipts
from ghost.memory.judge.types import Target
from ghost.memory.layout import statements
from ghost.memory.markdown import split_front_matter
from ghost.memory.note import Note, as_list, file_name
from ghost.memory.words import gist, normalise, sentences, strip_bullet
from ghost.search.words import name_key
from ghost.tools.note_lookup import NoteLookup, unqualified
from ghost.tools.tool import Scope

# Counted in receipts, not characters, so that a long note of a person's own is never split.
MAX_RECEIPTS = 100
_NUMBERED = re.compile(r"(.*) \((\d+)\)")
_IS_PART = re.compile(r"(?m)^continues:(?:.*?\[\[([^\]|]+))?")


def lookup_of(scope: Scope) -> NoteLookup:
    return scope.kept(NoteLookup, lambda: NoteLookup(scope.index, scope.changes))


def find(scope: Scope, title: str) -> str | None:
    return lookup_of(scope).find(title)


def link_to(path: str) -> str:
    return f"[[{PurePosixPath(path).stem}]]"


@lru_cache(maxsize=256)  # full parts seldom change, and each addition is held against them all
def _gists(body: str, subject: str) -> array[int]:
    return array("q", (hash(gist(statement, subject)) for statement in statements(body)))


@dataclass(frozen=True)
class Parts:
    scope: Scope
    title: str  # of the first
    first: str | None  # its path; a person may have deleted it
    bodies: dict[str, str]  # by path, in order
    number: int  # of the last

    @classmethod
    def of(cls, scope: Scope, title: str) -> Parts:
        """All the parts of the note that this title names, or of which it names a part."""
        path = find(scope, title)
        fields = _fields(scope, path)
        title = str(fields.get("title") or (PurePosixPath(path).stem if path else title))
        if "continues" in fields and (numbered := _NUMBERED.fullmatch(title)):
            title = numbered[1]
            path = find(scope, title) or find(scope, str(fields["continues"]).strip("[]"))
            fields = _fields(scope, path)
        if path and is_users_file(path):
            path = None
        # By their titles, which outlast a deleted first part; by links, which outlast a new title.
        start = name_key(f"{title} (")
        made = {k: v for k, v in lookup_of(scope).made.items() if k.startswith(start)}
        named = scope.index.notes_starting(start) | made
        for link in as_list(fields.get("continued")):
            name = name_key(str(link).strip("[]"))
            if name not in named and (found := find(scope, name)):
                named[name] = found
        numbers = {p: int(n[2]) for name, p in named.items() if (n := _NUMBERED.fullmatch(name))}
        bodies = {}
        for each in filter(None, [path, *sorted(numbers, key=numbers.__getitem__)]):
            text = _text(scope, each)
            yaml, body = split_front_matter(text)
            if text and (
                each == path or (_continues(scope, yaml, path) and not is_users_file(each))
            ):
                bodies[each] = body
        last = max([1, *(numbers.get(each, 1) for each in bodies)])
        return cls(scope, title, path if path in bodies else None, bodies, last)

    def saying(self, statement: str) -> str | None:
        """The part that says this already."""
        wanted = hash(gist(statement, self.title))
        return next((p for p, b in self.bodies.items() if wanted in _gists(b, self.title)), None)

    def holding(self, replaces: str) -> str | None:
        """The part with the sentence that `replaces` names."""
        wanted = normalise(strip_bullet(replaces)).rstrip(".")
        homes = {
            sentence: path
            for path, body in self.bodies.items()
            if wanted in normalise(body)
            for sentence in sentences(body)
        }
        return homes.get(identity.find_named(list(homes), replaces)) if homes else None

    @cached_property
    def continues_identity(self) -> bool:
        """Whether an identity file goes on here, or would once it is full, or it looks so."""
        paths = [f"{file_name(self.title)}.md", *self.bodies]
        return identity.is_continuation(paths, self.scope.index.text, partial(find, self.scope))

    @cached_property
    def continues(self) -> str | None:
        """The identity file that goes on here. A note that only looks so is held to BOOT.md."""
        if not self.continues_identity:
            return None
        titles = {
            name_key(identity.continuation(_text(self.scope, path)) or title): path
            for path, title in identity.OVERFLOW.items()
        }
        return titles.get(name_key(self.title), "BOOT.md")

    @property
    def target(self) -> Target:
        return (
            "operator" if self.continues == "OPERATOR.md" else "rule" if self.continues else "note"
        )

    @property
    def subject(self) -> str:
        return "" if self.continues_identity else unqualified(self.title)

    def is_full(self, path: str) -> bool:
        yaml = split_front_matter(_text(self.scope, path))[0] or ""
        return yaml.count("quote:") >= MAX_RECEIPTS

    def next_title(self) -> str:
        titles = (f"{self.title} ({number})" for number in count(self.number + 1))
        return next(title for title in titles if not find(self.scope, title))

    def inherited(self) -> dict[str, object]:
        """The front matter that a new part takes over."""
        fields = _fields(self.scope, self.first or next(iter(self.bodies)))
        kept = {key: fields[key] for key in ("archetype", "tags") if key in fields}
        link = link_to(self.first or f"{self.title}.md")
        if self.first and find(self.scope, link.strip("[]")) != self.first:
            link = f"[[{self.first.removesuffix('.md')}]]"  # another note has its name
        return kept | {"continues": link}

    def list_in_first(self, path: str) -> None:
        if self.first:
            first = Note.parse(_text(self.scope, self.first))
            links = [x for x in as_list(first.fields.get("continued")) if x != link_to(path)]
            links.append(link_to(path))
            self.scope.changes.write(self.first, first.rewritten({"continued": links}, first.body))


def _continues(scope: Scope, yaml: str | None, first: str | None) -> bool:
    """Whether a note is a part, and not of a namesake in another folder."""
    found = _IS_PART.search(yaml or "")
    return bool(found and (not (first and found[1]) or find(scope, found[1]) in (None, first)))


def _text(scope: Scope, path: str) -> str:
    try:
        return scope.changes.read(path) or ""
    except Refusal:  # a write to that very file says what is wrong with it
        return ""


def _fields(scope: Scope, path: str | None) -> dict[str, object]:
    try:
        return Note.parse(receipts.head_without(_text(scope, path) if path else "")).fields
    except InputError:
        return {}
