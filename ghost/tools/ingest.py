"""Keeping a document as a reference, and the tool that does so for a file in the workspace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ghost.base.errors import Refusal
from ghost.base.paths import real_path, section_of
from ghost.memory.changes import ChangeSet
from ghost.memory.note import Note
from ghost.pages.urls import domain
from ghost.search.documents import REPLACED_BY
from ghost.tools.document_passages import marks_of, passages_of
from ghost.tools.document_versions import NewVersion, is_version
from ghost.tools.files import locate
from ghost.tools.pages import key
from ghost.tools.tool import TEXT, Scope, Tool, schema
from ghost.tools.web_cache import StoredPage, WebCache, free_path, slug

if TYPE_CHECKING:
    from ghost.pages.fetch import Page

FOLDER = "references/documents"


@dataclass(frozen=True)
class Kept:
    path: str
    url: str
    status: str  # new, changed or unchanged
    ended: Sequence[str] = ()  # the statements that rested on what a changed one no longer says


class References:
    """Those that no newer version has replaced, known by their text and by their address."""

    def __init__(self, cache: WebCache) -> None:
        self._by_digest: dict[str, Kept] = {}
        self._paths: dict[str, list[str]] = defaultdict(list)
        for page in cache.references():
            if REPLACED_BY not in page.fields:
                self._add(page)

    def _add(self, page: StoredPage) -> None:
        self._by_digest[page.digest] = Kept(page.path, page.url, "unchanged")
        self._paths[key(page.url)].append(page.path)

    def holding(self, page: Page) -> Kept | None:
        return self._by_digest.get(StoredPage.digest_of(page.markdown))

    def keep(self, changes: ChangeSet, page: Page, now: datetime) -> Kept:
        if kept := self.holding(page):
            return kept
        new = StoredPage.of(page, now, digest=StoredPage.digest_of(page.markdown))
        paths, marks = self._paths[key(page.url)], changes.memory.store.agent_state
        stored = filter(None, (StoredPage.parse(p, changes.read(p) or "", now) for p in paths))
        newest_first = sorted(stored, key=lambda each: each.fetched)[::-1]
        if not newest_first:  # its reference was deleted, and so it is to be read afresh
            marks.delete_starting(marks_of(page.url))
        if not (old := next((each for each in newest_first if is_version(each, new)), None)):
            new = _write_apart(changes, new)
            self._add(new)
            return Kept(new.path, new.url, "new")
        with changes.all_or_nothing():
            version = NewVersion(changes, old, new)
            ended = version.end_outdated()
            new = _succeed(changes, old, new, in_place=version.keeps_quotes())
        # If text that has gone comes back, it is read again.
        marks.delete({p.mark for p in passages_of(old)} - {p.mark for p in passages_of(new)})
        self._by_digest.pop(old.digest, None)
        paths.remove(old.path)
        self._add(new)
        return Kept(new.path, new.url, "changed", ended)


def _write_apart(changes: ChangeSet, page: StoredPage) -> StoredPage:
    name = real_path(changes.root, f"{FOLDER}/{domain(page.url)}/{slug(page.title) or 'page'}")
    path = free_path(changes, name, page.text)
    changes.write(path, page.text)
    return replace(page, path=path)


def _succeed(changes: ChangeSet, old: StoredPage, new: StoredPage, *, in_place: bool) -> StoredPage:
    """A version that a person has written in is left as it is."""
    if old.digest != StoredPage.digest_of(old.body):
        return _write_apart(changes, new)
    note = Note.parse(old.text)
    if in_place:  # the rest of the front matter stays, since a person may have corrected it
        values = {"fetched": new.fetched, "digest": new.digest}
        changes.write(old.path, note.rewritten(values, new.body))
        return replace(new, path=old.path)
    new = _write_apart(changes, new)
    changes.write(old.path, note.rewritten({REPLACED_BY: f"[[{new.path[:-3]}]]"}, note.body))
    return new


def _ingest(scope: Scope, args: dict[str, Any]) -> str:
    from ghost.pages.files import read_file

    path = locate(scope.workspace, scope.config, args["path"])
    if section_of(path) in ("notes", "diary", "references", "reflection", "research", ".web-cache"):
        raise Refusal(f"{path} is in memory already.")
    page = read_file(scope.workspace.root / path)
    references = scope.kept(References, lambda: References(scope.pages.cache))
    return references.keep(scope.changes, page, scope.pages.now()).path


INGEST = Tool(
    "ingest",
    "Keep a document that lies in the workspace as a reference: PDF, DOCX, EPUB, HTML, Markdown, "
    "text or subtitles. Gives the reference's path.",
    schema({"path": TEXT}),
    _ingest,
)
