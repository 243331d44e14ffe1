"""A file's text without what is forgotten.

One function cleans a file, its copies in undo data and its held changes, so that these still fit
one another afterwards.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from ghost.base.errors import InputError
from ghost.base.paths import IDENTITY_FILES, is_playbook, section_of
from ghost.memory import blocks, frontmatter, playbook, receipts, reviews
from ghost.memory.conflicts import original_of
from ghost.memory.markdown import split_front_matter
from ghost.memory.merge import plain, restyle
from ghost.memory.note import Note, as_list
from ghost.memory.words import sentences, without_all
from ghost.provenance.forget.extras import LISTS, Extras, extras
from ghost.provenance.forget.listing import PAGE_CACHE
from ghost.provenance.forget.matching import Traces, words
from ghost.provenance.forget.scope import Scope, sets
from ghost.provenance.leftovers import untitled
from ghost.store.statements import Receipt

_GHOSTS_KEYS = {"title", "archetype", "tags", "trust", "created", "aliases"}
_GHOSTS_KEYS |= {"sources", "evidence", "cited", "continues", "continued"}
_ID = re.compile(r"\^([A-Za-z\d-]+)")
_GIT_MARKER = re.compile(r"(?m)(^(?:[<|>]{7}(?: .*)?|={7})$\n?)")
_ENTRY = re.compile(r"(?=\n## )")
_LABELS = re.compile(r"\n\n(?:Decisions|Open questions):(?=\n\n|\n?\Z)")
_HEADING = re.compile(r"(#{1,6}) +(?:\d\d:\d\d +)?(.*)")


class Cleaner:
    """Make it before the records are changed."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.extras = extras(scope)
        self.traces = Traces(())  # for files that only repeat what others say
        self.emptied: set[str] = set()  # notes that go because nothing is left in them
        self._homes: dict[str, str] = {}  # by block id: the file of a statement that goes
        self._spared = sets()  # by block id: the wordings of the statements that stay
        self._unmarked = sets()  # by path: the wordings that go, for text that has no ids
        for record in scope.going:
            self._unmarked[record.path] |= record.wordings
            if record.block and blocks.is_own_id(record.block):
                self._homes[record.block] = record.path
        self._copied = sets()  # by path: the files whose statements its receipts name
        self._known = {path: set(texts) for path, texts in self._unmarked.items()}
        self._written = sets()  # by path: the wordings that runs saved, and that stay
        for record in scope.staying:
            self._written[record.path] |= set() if record.is_typed else record.wordings
            self._spared[record.block or ""] |= record.wordings
            if record.id and record.stands and record.path in self._unmarked:
                self._unmarked[record.path].discard(record.text)
        # Reviews of different chats often have the same line.
        self._others = {(r.path, r.text) for r in scope.staying if scope.chat and r.id}
        self._quotes = {(r.chat, r.quote) for record in scope.going for r in record.receipts}
        self._quotes -= {(r.chat, r.quote) for record in scope.staying for r in record.receipts}
        # Versions of a file share most of their lines and entries.
        self._line = lru_cache(maxsize=50_000)(self._clean_line)
        self._entry = lru_cache(maxsize=20_000)(self._clean_entry)
        self._item = lru_cache(maxsize=50_000)(self._clean_quote)

    def clean(self, path: str, raw: str | None) -> str | None:
        """None if the file goes."""
        path = _original(path)
        if raw is None or path in self._scope.whole:
            return None
        text = plain(raw)
        if section_of(path) == receipts.FOLDER:
            new = "".join(map(self._side_line, text.splitlines(keepends=True)))
        elif section_of(path) == "diary":
            new = self.entries(path, text)
        else:
            new = self._page(path, text)
        if path in self.emptied and not blocks.statements_in("note", new):
            return None
        if new == text:
            return raw
        if section_of(path) == PAGE_CACHE:  # once changed, it would never be curated or swept
            return None
        is_daily = blocks.kind_of(path) in blocks.LOGS or section_of(path) == receipts.FOLDER
        if is_daily and new.strip() in ("", f"# {PurePosixPath(path).stem}"):
            return None
        return restyle(new, raw)

    def is_spent(self, path: str, raw: str) -> bool:
        """Whether a cleaned file holds no statement, and nothing that a person typed."""
        path = _original(path)
        if path in IDENTITY_FILES or blocks.statements_in("note", plain(raw)):
            return False
        try:
            note = Note.parse(plain(raw))
        except InputError:
            return False
        if note.fields.keys() - _GHOSTS_KEYS or "\n#" in f"\n{note.yaml}":
            return False
        left = set(body_sentences(raw))
        for _, edit in self._scope.revision.store.edits.by_agents(path) if left else ():
            left -= set(body_sentences(edit.after)) - set(body_sentences(edit.before))
        return not left

    def statement(self, path: str, text: str) -> str:
        """What is left of a held fact's text."""
        if section_of(path) == "diary":
            return self.entries(path, f"\n{text}\n").strip()
        going = self._known.get(path, set())
        if path in self._scope.whole or text in going:
            return ""
        return without_all(text, {s for s in sentences(text) if s in going or self._scope.tells(s)})

    def _body(self, path: str, text: str) -> str:
        """Each side of a git conflict is cleaned by itself."""
        pieces = _GIT_MARKER.split(text)
        pieces[::2] = [self._lines(path, self._cut(path, piece)) for piece in pieces[::2]]
        return "".join(pieces)

    def _of(self, path: str) -> Extras:
        return self.extras.get(path) or Extras()

    def _origins(self, path: str, text: str) -> set[str]:
        """The files from which this text may have what goes."""
        found = {self._homes[id] for id in _ID.findall(text) if id in self._homes}
        found |= self._copied[path]
        return found | ({path} if path in self._known or path in self.extras else set())

    def _cut(self, path: str, text: str) -> str:
        kind, origins = blocks.kind_of(path) or "note", self._origins(path, text)
        if not origins:
            return text
        going = defaultdict(list)
        for block in blocks.parse(kind, text):
            # A short line that became a heading or a label is no statement, and still says it.
            for statement in block.statements or _bare(block):
                if block.id in self._homes:  # a copy may have the line in any words
                    goes = statement not in self._spared.get(block.id, ())
                elif blocks.is_own_id(block.id) and block.id in self._spared:
                    goes = False
                else:
                    goes = any(statement in self._unmarked.get(home, ()) for home in origins)
                if goes:
                    going[block].append(statement)
        text = blocks.cut(kind, text, going) if going else text
        text = self._without_hidden(kind, text)
        layout = {source for home in origins for source in self._of(home).layout}
        is_framed = kind in ("playbook", "diary")
        return text if is_framed or not layout else blocks.without_layout(kind, text, layout)

    def _without_hidden(self, kind: str, text: str) -> str:
        """A line that was commented out is no statement any more, and still has its id."""
        stray = self._homes.keys() & set(_ID.findall(text))
        for id in stray - {block.id for block in blocks.parse(kind, text)} if stray else ():
            going = sorted(self._known[self._homes[id]], key=len, reverse=True)
            unwanted = re.compile("|".join(map(re.escape, [*going, f"^{id}"])))
            lines = (unwanted.sub("", x) if f"^{id}" in x else x for x in text.split("\n"))
            text = "\n".join(lines)
        return text

    def _lines(self, path: str, text: str) -> str:
        """What has no record: headings, comments, a person's files, and copies without ids."""
        return _tidy([self._line(path, line) for line in text.split("\n")])

    def _clean_line(self, path: str, line: str) -> str | None:
        scope, is_copy = self._scope, section_of(path) == "reflection" and not is_playbook(path)
        if (scope.chat and not is_copy) or (is_playbook(path) and playbook.is_frame(line)):
            return line
        bare = blocks.without_ids(line)
        going = {
            s
            for s in sentences(bare)
            if scope.tells(s)
            or (is_copy and (path, s) not in self._others and self.traces.matches(s))
        }
        if not going:
            return line
        left = without_all(bare, going)
        return left + line[len(bare) :] * line.startswith(bare) if left else None

    def _page(self, path: str, text: str) -> str:
        yaml, old = split_front_matter(text)
        self._copied[path] = {
            self._homes[id] for id in receipts.named_ids(text) & self._homes.keys()
        }
        body = self._body(path, self._without_blocks(old) if reviews.is_review(path) else old)
        origins, scope = self._origins(path, text), self._scope
        if yaml is None or not (origins or not scope.chat or self._may_cite(yaml)):
            return text[: len(text) - len(old)] + body
        unwanted = {value for home in origins for value in self._of(home).values}
        try:
            note = Note.parse(text)
            values = {key: self._field(key, value, unwanted) for key, value in note.fields.items()}
            if values == note.fields:
                return text[: len(text) - len(old)] + body
            return note.rewritten(values, body)
        except InputError:  # front matter that a person or a merge broke is cleaned as lines
            kept = [line for line in yaml.split("\n") if not self._cites(line, unwanted)]
            return frontmatter.join("\n".join(kept), body, like=text)

    def _may_cite(self, yaml: str) -> bool:
        chats = {self._scope.chat or "", *(chat for chat, _ in self._scope.repeats)}
        return any(text in yaml for text in (*chats, "\\", "''"))

    def _cites(self, line: str, unwanted: set[str]) -> bool:
        scope = self._scope
        if any(text and text in line for text in (*unwanted, *(q for _, q in self._quotes))):
            return True
        if scope.chat:
            return bool(re.search(rf"""chat: ["']?{re.escape(scope.chat)}["']?(?:[,}}]|$)""", line))
        return scope.tells(line) or any(s in line for said in scope.said.values() for s in said)

    def _field(self, key: str, value: Any, unwanted: set[str]) -> Any:
        if key in ("title", "archetype", "created", "trust"):
            return value
        if key == "evidence":
            kept = [item for item in map(self._evidence, as_list(value)) if item is not None]
        else:
            kept = [
                item
                for item in as_list(value)
                if not (self._scope.tells(str(item)) or (key in LISTS and str(item) in unwanted))
            ]
        return value if kept == as_list(value) else kept or None

    def _evidence(self, item: Any) -> Any:
        if not isinstance(item, dict):
            return None if self._scope.tells(str(item)) else item
        chat, message, quote = (str(item.get(key) or "") for key in ("chat", "message", "quote"))
        if (left := self._item(chat or None, message, quote)) is None:
            return None
        if self._scope.tells(str(item.get("place") or "")):
            item = {key: value for key, value in item.items() if key != "place"}
        return item if left == quote else item | {"quote": left}

    def _clean_quote(self, chat: str | None, message: str, quote: str) -> str | None:
        is_spent = quote and (chat, quote) in self._quotes
        if is_spent or self._scope.is_own(Receipt(quote, "", "", chat, message)):
            return None
        return self._scope.quote(chat, quote)

    def _side_line(self, line: str) -> str:
        for item in receipts.in_side_file(line):
            if (left := self._evidence(item)) != item:
                return receipts.side_text([left] if left else []) or ""
        return line

    def _without_blocks(self, text: str) -> str:
        """A review file less the blocks that name the chat, or that its title or id heads."""
        scope = self._scope
        if not scope.chat:
            return text
        return "".join(
            block.text if block.marked else self._without_titled(block.text)
            for block in reviews.blocks(text)
            if block.chat != scope.chat
        )

    def _without_titled(self, text: str) -> str:
        scope = self._scope
        names = {
            words(name) for name in (scope.title, scope.chat or "", f"{scope.title} {scope.chat}")
        }
        kept, depth = [], 0
        for line in text.split("\n"):
            if (heading := _HEADING.match(line)) and (not depth or len(heading[1]) <= depth):
                depth = len(heading[1]) if words(heading[2]) in names - {()} else 0
            if not depth:
                kept.append(line)
        return "\n".join(kept)

    def entries(self, path: str, text: str) -> str:
        """A diary file, or entries that stand alone."""
        return "".join(self._entry(path, entry) for entry in _ENTRY.split(text))

    def _clean_entry(self, path: str, entry: str) -> str:
        if not entry.startswith("\n## "):
            return self._body(path, entry)
        heading, _, old = entry[1:].partition("\n")
        body = self._body(path, old)
        is_theirs = heading in self._of(path).layout and (
            body != old or not any(text in body for text in self._written[path])
        )
        headed = is_theirs or self._scope.tells(heading)
        if body == old and not headed:
            return entry
        body = _LABELS.sub("", f"\n{body}")[1:]
        if not body.strip():
            return ""
        if headed:
            heading = untitled(heading)
        return f"\n{heading}\n{body}"


def _bare(block: blocks.Block) -> list[str]:
    return [sentence.strip("#*_ ") for sentence in sentences(block.source)]


def _original(path: str) -> str:
    """The file that a backup or a conflict copy copies."""
    name = re.sub(r"(?:\.[\d-]+)?\.(?:bak|orig)$", "", path)
    name = name if name == path or name.lower().endswith(".md") else f"{name}.md"
    return original_of(name) or name


def body_sentences(raw: str | None) -> list[str]:
    return sentences(split_front_matter(blocks.without_ids(plain(raw or "")))[1])


def _tidy(lines: list[str | None]) -> str:
    """Join what is left. A paragraph that has gone takes one blank line with it."""
    kept: list[str] = []
    gap = False
    for line in lines:
        if line is not None and not (gap and not line and kept and not kept[-1]):
            kept.append(line)
        gap = line is None
    return "\n".join(kept)


def removed(before: str, after: str | None) -> list[str]:
    """The sentences, quotes and lines of front matter that cleaning took, to be shown."""
    left = {*body_sentences(after), *_front_lines(after or "")}
    lines = [line for line in _front_lines(before) if after is not None or "quote" in line]
    gone = [text for text in [*body_sentences(before), *lines] if text not in left]
    return list(dict.fromkeys(text.strip().removeprefix("- ") for text in gone if text.strip()))


def _front_lines(text: str) -> list[str]:
    """A receipt counts by its quote, since one that stays may be written anew."""
    yaml = split_front_matter(plain(text))[0] or ""
    if items := receipts.in_note(text):
        yaml = re.sub(r"(?ms)^evidence:.*?(?=^[^\s-]|\Z)", "", yaml)
    quotes = (item.get("quote") if isinstance(item, dict) else item for item in items)
    return [*yaml.split("\n"), *(f"quote: {quote}" for quote in quotes if quote)]
