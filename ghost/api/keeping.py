"""Keeping the documents that a person names, or that their findings do, as references."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ghost.base.errors import InputError, Refusal
from ghost.memory.changes import ChangeSet
from ghost.memory.landing import land
from ghost.memory.revision import Revision
from ghost.pages.fetch import Page
from ghost.pages.files import is_document, read_file
from ghost.pages.urls import find_urls
from ghost.provenance.editing import as_run
from ghost.runtime.control import Control
from ghost.runtime.runtime import Runtime
from ghost.store.edits import BY_HAND, Edit
from ghost.tools.findings import in_args
from ghost.tools.ingest import Kept, References
from ghost.tools.pages import MAX_PAGES
from ghost.tools.web_cache import WebCache


class Keeper:
    def __init__(self, runtime: Runtime, control: Control) -> None:
        self._runtime, self._control = runtime, control
        self.cache = WebCache(runtime.workspace.root, runtime.store.pages)

    @cached_property
    def _references(self) -> References:
        return References(self.cache)

    def keep(self, page: Page) -> Kept:
        """Store it as a run of its own, which can be undone and needs no model."""
        if known := self._references.holding(page):
            return known
        now, kept = self._control.clock().astimezone(self._runtime.config.zone), []

        def change(revision: Revision, run: str) -> tuple[list[Edit], list[Edit]]:
            changes = ChangeSet(Revision(revision.store, revision.root, revision.now))
            kept.append(self._references.keep(changes, page, now))
            return land(revision, run, list(changes.changes.values()), changes.facts)

        as_run(self._runtime, "ingest", BY_HAND, None, now, change)
        return kept[0]

    def with_files(self, args: dict[str, Any], report: Path | None) -> dict[str, Any]:
        """Findings, with the addresses under which the files that they cite are now kept.

        A report comes from outside, so it reaches only the files under its own folder. The
        `sources` that a program passes in an object are its own word, and may lie anywhere.
        """
        findings, files = in_args(args), {}
        folder = report.resolve().parent if report else Path.cwd()
        names = [source.url for source in findings.sources] if findings else []
        listed = {source["url"] for source in args["sources"] if not report}
        for name in [n for n in names if is_document(n) and not find_urls(n)][:MAX_PAGES]:
            given = unquote(name.removeprefix("file://")) if name.startswith("file:") else name
            path = Path(os.path.realpath(folder / os.path.expanduser(given)))  # noqa: PTH111
            is_inside = report and path.is_relative_to(folder) and path != report.resolve()
            is_inside = is_inside and "/." not in f"/{path.relative_to(folder)}"
            files[name] = path.as_uri()  # one that lies elsewhere may have been ingested
            if (name in listed or is_inside) and os.path.isfile(path):  # noqa: PTH113
                try:
                    files[name] = self.keep(read_file(path)).url
                except (Refusal, InputError) as refusal:
                    self._runtime.notify(str(refusal))
        return args | {"files": files} if files else args
