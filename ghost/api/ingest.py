"""`ghost ingest`: keeping documents as references, and having their notes written."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ghost.api.keeping import Keeper
from ghost.api.research import REFLECTION
from ghost.base.errors import InputError, Refusal
from ghost.base.secrets import mask
from ghost.base.text import count, duration, estimate_tokens, read_text
from ghost.pages import files
from ghost.pages.fetch import fetch
from ghost.pages.reports import is_report
from ghost.pages.urls import address_of
from ghost.runtime.attempt.document import unread_parts
from ghost.runtime.control import Control
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule import scheduler
from ghost.runtime.schedule.backlog import Workload
from ghost.store.runs import Run
from ghost.tools.findings import load

AGENT = "document-reflection"

# What that agent takes. The embedded model's pace was timed on one core; the rest is assumed.
_EMBEDDED_TOKENS_A_SECOND = 65
_SMALL_RUN = (9000, 30)  # tokens beyond the part's own, and seconds
_LOOP_RUN = (12_000, 40)
_LOOP_CALLS = 3  # search, write and end; each sends the part again


@dataclass(frozen=True)
class Document:
    source: str  # the file or address
    status: str  # new, changed, unchanged, report, refused, or skipped for its type
    path: str | None = None  # of its reference, in the workspace
    title: str | None = None
    problem: str | None = None  # why it was refused, or what is missing from it
    ended: Sequence[str] = ()  # statements that rested on what a changed one no longer says


@dataclass(frozen=True)
class Estimate(Workload):
    """About what it takes to write the notes."""

    documents: int
    runs: int
    tokens: int
    seconds: int
    model: str

    def __str__(self) -> str:
        tokens = count(int(float(f"{self.tokens:.2g}")), "token")
        return (
            f"Notes from {count(self.documents, 'document')}: {count(self.runs, 'part')}, about "
            f"{tokens} and {duration(self.seconds)} on {self.model}."
        )


@dataclass(frozen=True)
class Ingested:
    documents: list[Document]
    runs: list[Run]  # those that wrote notes


class Ingestion:
    def __init__(self, runtime: Runtime, control: Control) -> None:
        self._runtime, self._control = runtime, control
        self._keeper = Keeper(runtime, control)
        self._reports: list[tuple[Path, dict[str, Any]]] = []

    def perform(
        self,
        sources: Sequence[str | os.PathLike[str]],
        *,
        notes: bool,
        proceed: Callable[[Estimate], bool] | None,
        on_document: Callable[[Document], object] | None,
    ) -> Ingested:
        documents = []
        for document in (each for source in sources for each in self._kept(source)):
            documents.append(document)
            if on_document:
                on_document(document)
        if not notes:
            return Ingested(documents, [])
        reports = self._new_reports()
        unread = self._unread(dict.fromkeys(each.path for each in documents if each.path))
        sizes = [*unread.values(), *([estimate_tokens(args["report"]) // 4] for _, args in reports)]
        if not sizes or (proceed and not proceed(self._estimate(sizes))):
            return Ingested(documents, [])
        self._runtime.recover()
        ids = self._queue(AGENT, [{"reference": path} for path in unread])
        ids += self._queue(REFLECTION, [self._keeper.with_files(args, at) for at, args in reports])
        return Ingested(documents, scheduler.follow(self._runtime, ids, self._control))

    def _kept(self, source: str | os.PathLike[str]) -> Iterator[Document]:
        given = os.fspath(source)
        path = Path(os.path.expanduser(given))  # noqa: PTH111
        if not given.strip() or "\0" in given:
            raise InputError("Name a file, a folder or an address to ingest.")
        if not os.path.exists(path) and (url := address_of(given)):  # noqa: PTH110
            yield self._document(given, url)
        elif not os.path.isdir(path):  # noqa: PTH112
            yield self._document(given, path)
        else:
            found = list(files.files_in(path, self._runtime.workspace.root.resolve()))
            for file in found:
                is_read = files.is_document(file.name)
                yield self._document(str(file), file) if is_read else Document(str(file), "skipped")
            if not any(files.is_document(file.name) for file in found):
                problem = f"{given} holds no document. Ghost reads {files.FORMATS}."
                yield Document(given, "refused", problem=problem)

    def _document(self, source: str, where: str | Path) -> Document:
        source = mask(source.encode(errors="replace").decode())
        try:
            if isinstance(where, str):
                page = fetch(where, self._runtime.config.web)
            elif _is_report(where):
                self._reports.append((where, load(where)))
                return Document(source, "report")
            else:
                page = files.read_file(where)
            kept = self._keeper.keep(page)
        except (Refusal, InputError) as refusal:
            return Document(source, "refused", problem=str(refusal))
        return Document(
            source, kept.status, kept.path, page.title, page.warning or None, kept.ended
        )

    def _unread(self, paths: Iterable[str]) -> dict[str, list[int]]:
        """For each reference that has any, the tokens of each unread part."""
        store, model, found = self._runtime.store, self._runtime.models.get(), {}
        for page in filter(None, map(self._keeper.cache.read, paths)):
            if parts := unread_parts(store, AGENT, page, model):
                found[page.path] = [sum(estimate_tokens(p.text) for p in part) for part in parts]
        return found

    def _estimate(self, sizes: list[list[int]]) -> Estimate:
        model, runs, text = self._runtime.models.get(), sum(map(len, sizes)), sum(map(sum, sizes))
        tokens, seconds = (runs * cost for cost in (_SMALL_RUN if model.small else _LOOP_RUN))
        tokens += text if model.small else text * _LOOP_CALLS
        if model.embedded:
            return Estimate(
                len(sizes), runs, tokens, text // _EMBEDDED_TOKENS_A_SECOND, "the embedded model"
            )
        return Estimate(len(sizes), runs, tokens, seconds, model.name)

    def _new_reports(self) -> list[tuple[Path, dict[str, Any]]]:
        runs = self._runtime.store.runs
        earlier = runs.newest(agent=REFLECTION, trigger="manual") if self._reports else []
        done = {runs.args(r.id).get("report") for r in earlier if r.status in ("done", "held")}
        new = {mask(args["report"]): (path, args) for path, args in self._reports}
        return [report for text, report in new.items() if text not in done]

    def _queue(self, agent: str, wanted: list[dict[str, Any]]) -> list[str]:
        """A run that an interruption left in the queue is taken up again."""
        runs, now = self._runtime.store.runs, self._control.clock()
        waiting = [(runs.args(run.id), run.id) for run in runs.newest(agent=agent, status="queued")]
        found = ((next((id for own, id in waiting if own == args), None), args) for args in wanted)
        return [id or runs.add(agent, "manual", args, now) for id, args in found]


def _is_report(path: Path) -> bool:
    """Another program's research is no source: its claims are held against those that it cites."""
    with suppress(InputError):
        return files.KINDS.get(path.suffix.lower()) in ("markdown", "plain") and is_report(
            read_text(path)
        )
    return False
