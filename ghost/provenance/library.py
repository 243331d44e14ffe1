"""Memory for a person to leaf through: lists, single files with their receipts, and links."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ghost.base.errors import InputError
from ghost.base.paths import IDENTITY_FILES, section_of
from ghost.base.secrets import mask, mask_all
from ghost.memory import blocks
from ghost.memory.markdown import Link, read_wiki_link
from ghost.memory.merge import plain
from ghost.pages.urls import domain, normalise
from ghost.provenance.private import Private
from ghost.provenance.why import Explainer, Reason
from ghost.runtime.runtime import Runtime
from ghost.search import file_lists, graph_index, neighbourhood
from ghost.search.database import IndexFile
from ghost.search.documents import read_parts
from ghost.search.file_lists import FileList, FileSummary
from ghost.search.filters import Filter
from ghost.search.hits import Hit
from ghost.search.neighbourhood import MAX_DEPTH, MAX_NODES, Neighbourhood

MAX_SHOWN_BYTES = 4 * 2**20
MAX_STATEMENTS = 1000
MAX_TYPED_CHARS = 500


@dataclass(frozen=True)
class File:
    """As search reads it: with secrets masked, and without a review's self score."""

    summary: FileSummary
    fields: dict[str, Any]
    body: str
    problem: str | None  # why some or all of it could not be read
    ids: dict[str, str] = field(default_factory=dict)  # `body` has none: each by its block's text

    def with_ids(self, part: str) -> str:
        """A part of the body with each block id at its block's end, for links to lead to."""
        found = (block for block in blocks.parse("note", part) if block.source in self.ids)
        return blocks.with_blocks(part, {b: blocks.marked(b, self.ids[b.source]) for b in found})


class Library:
    """Only files that search knows are read, so no path leads to .state or out of the workspace."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._read = runtime.index.read_graph

    def private(self) -> Private:
        return Private(self._runtime)

    def matching(self, typed: str, within: Sequence[str] | None, limit: int) -> list[Hit]:
        """Hits for all the words, of which the last may be unfinished. It waits for no model."""
        text = typed[:MAX_TYPED_CHARS].encode(errors="replace").decode()
        return self._runtime.index.matching(text, Filter.of(within).kinds, limit)

    def list_files(
        self,
        name: str,
        order: str = "recent",
        *,
        tag: str | None = None,
        archetype: str | None = None,
        offset: int = 0,
        limit: int = 50,
    ) -> FileList:
        only = Filter.of(tags=[tag] if tag else None, archetype=archetype)
        return self._read(
            lambda store: file_lists.list_files(store, name, order, only, offset, limit)
        )

    def sizes(self) -> dict[str, int]:
        return self._read(file_lists.sizes)

    def facets(self, name: str) -> dict[str, dict[str, int]]:
        return self._read(lambda store: file_lists.facets(store, name))

    def summary(self, path: str) -> FileSummary | None:
        def find(store: IndexFile) -> FileSummary | None:
            number = file_lists.id_of(store, path)
            return file_lists.summaries(store, [number]).get(number) if number else None

        return self._read(find)

    def file(self, path: str) -> File | None:
        summary = self.summary(path)
        if summary is None:
            return None
        try:
            data = self._bytes(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            return File(summary, {}, "", f"This file cannot be read: {error.strerror}.")
        if len(data) > MAX_SHOWN_BYTES:
            limit = f"{MAX_SHOWN_BYTES // 2**20} MB"
            return File(summary, {}, "", f"This file is over {limit}. Open it in an editor.")
        text = data.decode(errors="replace")
        fields, body, problem = read_parts(path, text)
        if text.encode() != data:
            problem = "This file is not UTF-8 text, so some letters are wrong. Save it as UTF-8."
        fields = {key: value for key, value in fields.items() if key.lower() != "evidence"}
        marked = blocks.parse("note", plain(text)) if "^" in text else ()
        ids = {block.source: block.id for block in marked if block.id}
        return File(summary, mask_all(fields), mask(body), problem and mask(problem), ids)

    def _bytes(self, path: str) -> bytes:
        root = self._runtime.workspace.root
        top, _, rest = path.partition("/")
        # A link may have taken the file's place, or its folder's, since the last scan.
        expected = (root / top).resolve() / rest if top and rest else root / path
        if path not in IDENTITY_FILES and os.path.realpath(root / path) != str(expected):
            raise FileNotFoundError(path)
        with (root / path).open("rb") as stream:
            return stream.read(MAX_SHOWN_BYTES + 1)

    def reasons(self, file: File, part: str) -> list[Reason]:
        """Where each statement in this part of its body came from."""
        path = file.summary.path
        if file.summary.fetched or path.startswith("/"):
            return []
        shown = set(blocks.statements_in(blocks.kind_of(path) or "note", part))
        try:
            return Explainer(self._runtime).of_file(path, shown)[:MAX_STATEMENTS]
        except InputError:  # the page shows what is wrong with the file
            return []

    def resolve(self, path: str, links: Sequence[Link]) -> list[tuple[str | None, str | None]]:
        """Where each link in the file at `path` leads, and its relation, as in the graph."""
        folders = self._runtime.workspace.folders
        return self._read(lambda store: graph_index.resolve(store, folders, path, links))

    def find(self, name: str) -> str | None:
        """The file that a path, a title, an alias or the inside of a wiki link means."""
        name = name[: 2 * MAX_TYPED_CHARS].encode(errors="replace").decode()
        return name if self.summary(name) else self.resolve("", [read_wiki_link(name)])[0][0]

    def backlinks(self, path: str, *, offset: int = 0, limit: int = 50) -> FileList:
        def find(store: IndexFile) -> FileList:
            return file_lists.backlinks(store, file_lists.id_of(store, path) or 0, offset, limit)

        return self._read(find)

    def days_beside(self, day: str) -> tuple[FileSummary | None, FileSummary | None]:
        return self._read(lambda store: file_lists.days_beside(store, day))

    def stored_page(self, url: str, fetched: str | None = None) -> FileSummary | None:
        """The copy of a page that was fetched at that time, or else the latest."""
        if section_of(url) == "references":  # a file that names no address is cited by its path
            return self.summary(url)
        site, wanted = domain(url), normalise(url)

        def is_alike(other: str) -> bool:
            return site in other.lower() and normalise(other) == wanted

        found = self._read(
            lambda store: (
                file_lists.versions(store, url.__eq__) or file_lists.versions(store, is_alike)
            )
        )
        return next(
            (summary for summary in found if summary.fetched == fetched), next(iter(found), None)
        )

    def around(self, path: str | None, depth: int = 1, limit: int = 40) -> Neighbourhood | None:
        """With no path, around a well linked note that changed lately. None if there is none."""
        if not (1 <= depth <= MAX_DEPTH and 2 <= limit <= MAX_NODES):
            raise InputError(f"Choose a depth of 1 to {MAX_DEPTH}, and 2 to {MAX_NODES} files.")

        def find(store: IndexFile) -> Neighbourhood | None:
            centre = file_lists.id_of(store, path) if path else neighbourhood.start(store)
            return neighbourhood.around(store, centre, depth, limit) if centre else None

        return self._read(find)
