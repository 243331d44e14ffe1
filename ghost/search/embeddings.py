"""Filling the index with embeddings, and embedding queries. Neither holds up the keywords."""

from __future__ import annotations

import hashlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ghost.base.embedding import Embedded, Embedder
from ghost.base.errors import ConfigError, GhostError, LimitError, ProviderError, RunError
from ghost.base.locks import is_locked, locked
from ghost.search import vectors
from ghost.search.database import IndexCopy, IndexFile

SLICE_SECONDS = 0.2  # what a search gives to passages that wait
SLICE_GAP_SECONDS = 2.0  # between slices, while there is a backlog
REST_SECONDS = 60.0  # after the model has failed
REPORT_SECONDS = 5.0
KEPT_VECTORS = 2000
# With this many passages, and this share of all, in other languages, the larger model takes over.
NOT_ENGLISH, NOT_ENGLISH_SHARE = 20, 0.1

Use = Callable[[Callable[[IndexFile], Any]], Any]
_keywords_only = ContextVar("keywords_only", default=False)


@contextmanager
def keywords_only() -> Iterator[None]:
    """In this block, no search gives the model any text. Other threads are not affected."""
    token = _keywords_only.set(True)
    try:
        yield
    finally:
        _keywords_only.reset(token)


@dataclass(frozen=True)
class Indexed:
    passages: int
    waiting: int  # for an embedding; 0 if embeddings are off
    problem: str | None = None  # why they could not be finished

    def __str__(self) -> str:
        return f"{self.passages - self.waiting:,} of {self.passages:,} passages"


class _Stopped(Exception):
    pass


class Embeddings:
    """`use` runs a function on the index, under its lock. The model is never called inside one."""

    def __init__(self, embedder: Embedder, use: Use, notify: Callable[[str], None]) -> None:
        self.embedder = self._default = embedder  # the first is the one in use for the index
        self._use = use
        self._notify = notify
        self._said: set[str] = set()
        self._closed = threading.Event()
        self._download: threading.Thread | None = None
        self._downloading = embedder
        self._starting = threading.Lock()
        self._adopted = self._arriving = False
        self._rest_until = self._next_slice = 0.0
        self._kept: dict[bytes, bytes] = {}  # by the text's digest, the least recently used first
        self._keeping = threading.Lock()

    def usable(self) -> bool:
        is_off = _keywords_only.get() or time.monotonic() < self._rest_until
        return not is_off and self.embedder.state() == "ready"

    def begin(self, query: str | None = None) -> None:
        """Start to download the model, to load it or to read `query`, and wait for none."""
        if query is None:
            self._use(self._choose)
        if self.usable():
            with suppress(ProviderError):  # the first call will say so
                self.embedder.warm(query)
        else:
            self._start_download(self._default)

    def download(self) -> None:
        """Start to download what is missing, the larger model too if the workspace calls for it."""
        larger = self._default.state() == "ready" and self._use(self._wanted_larger)
        self._start_download(larger or self._default)

    def _start_download(self, model: Embedder) -> None:
        if model.state() == "missing" and time.monotonic() >= self._rest_until:
            with self._starting:
                if not (self._download and self._download.is_alive()):
                    self._downloading, self._arriving = model, False
                    self._download = threading.Thread(target=self._fetch, args=[model], daemon=True)
                    self._download.start()

    def await_download(self, seconds: float) -> None:
        if not self._download:
            return
        self._download.join(seconds)
        if self._downloading.state() == "building":  # unlike a download, that would start anew
            self._download.join()
        if self._download.is_alive() and self._arriving:
            self._once(
                "arriving", "The search model is still arriving. `ghost reindex` waits for it."
            )
        elif self._download.is_alive():
            # A network that drops packets gives no error in time, and must not slow every command.
            self._downloading.postpone()
            silent = ProviderError("Its model has not begun to arrive. Try `ghost reindex`.")
            self._fail(silent, self._downloading)

    def query(self, text: str) -> Embedded | None:
        """None if this query has to do with keywords."""
        if not self.usable():
            return None
        try:
            (item,) = (model := self.embedder).embed([text], role="query")
            self._check_size(model, item, "query")
        except GhostError as error:
            self._fail(error)
            return None
        return item

    def vectors_of(self, texts: Sequence[str]) -> list[bytes]:
        """For texts outside the index that one run after another compares, such as statements."""
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        with self._keeping:  # so that runs side by side do not each embed the same
            kept = self._kept
            if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in kept}:
                made = self._default.embed(list(new.values()), role="statement")
                kept |= {key: item.vector for key, item in zip(new, made, strict=True)}
            for key in keys:
                kept[key] = kept.pop(key)
            found = [kept[key] for key in keys]
            for key in list(kept)[:-KEPT_VECTORS]:
                del kept[key]
        return found

    def slice(self) -> None:
        """Embed for a moment, and say so if that was far from enough."""
        if time.monotonic() < self._next_slice or not self.usable():
            return
        if self._use(self._is_complete):
            return
        progress = self.fill(seconds=SLICE_SECONDS, pace="query")
        if progress.problem or not progress.waiting:
            return
        self._next_slice = time.monotonic() + SLICE_GAP_SECONDS
        if progress.waiting >= self.embedder.batch:
            self._once(
                "behind",
                f"Search knows the meaning of {progress} so far, and finds the rest by keyword. "
                "`ghost reindex` finishes that now, and `ghost serve` in the background.",
            )

    def fill(
        self, *, seconds: float = math.inf, pace: str, stop: Callable[[], bool] = lambda: False
    ) -> Indexed:
        """Embed what waits. Only the `bulk` pace with no time limit waits for another process."""
        whole = pace == "bulk" and seconds == math.inf
        lock = self._use(lambda index: index.path.with_suffix(".embedding"))
        try:
            if whole and (larger := self._use(self._wanted_larger)):
                self._default.fetch(self._notify, self._pulse)
                self._fetch(larger)
            elif pace == "background" and self.usable():
                self.download()
            self._use(self._choose)
            if not self._use(self._is_complete) and (whole or not is_locked(lock)):
                self.embedder.fetch(self._notify, self._pulse)
                self._fill(lock, seconds, pace, stop)
        except _Stopped:
            pass
        except GhostError as error:
            if not whole:
                self._fail(error)
            return self.progress(str(error))
        if whole:
            self._rest_until = 0
        return self.progress()

    def progress(self, problem: str | None = None) -> Indexed:
        def count(index: IndexFile) -> Indexed:
            total = index.passage_counts()[1]
            waiting = index.db.value("SELECT count(*) FROM waiting")
            return Indexed(total, waiting if self.owns(index) else total, problem)

        found: Indexed = self._use(count)
        return found

    def owns(self, index: IndexFile) -> bool:
        return bool(index.meta("embedder") == self.embedder.name)

    def release_idle(self) -> None:
        self._default.release(idle=True)

    def close(self) -> None:
        self._closed.set()

    def possible(self) -> bool:
        """False while there is no point in trying to embed."""
        return time.monotonic() >= self._rest_until and self.embedder.state() != "unavailable"

    def _wanted_larger(self, index: IndexFile) -> Embedder | None:
        """Once it has begun, it stays: each change of model embeds everything again."""
        if (larger := self._default.larger) and index.meta("embedder") != larger.name:
            others = index.meta("not english")
            if others < NOT_ENGLISH or others < NOT_ENGLISH_SHARE * index.passage_counts()[1]:
                return None
        return larger

    def _choose(self, index: IndexFile) -> Embedder:
        larger = self._wanted_larger(index)
        is_ready = larger and larger.state() == self._default.state() == "ready"
        self.embedder = larger if larger and is_ready else self._default
        return self.embedder

    def _is_complete(self, index: IndexFile) -> bool:
        if isinstance(index, IndexCopy):  # its vectors would be thrown away
            return True
        table = "waiting" if self.owns(index) else "passages"
        return index.db.value(f"SELECT 1 FROM {table} LIMIT 1") is None

    def _fill(self, lock: Path, seconds: float, pace: str, stop: Callable[[], bool]) -> None:
        next_report, reported = time.monotonic() + 1, False
        batch = self.embedder.batch // (4 if pace == "query" else 1)
        deadline = math.inf
        while not (stop() or self._closed.is_set()):
            # Batch by batch, so that two processes share the work and nothing is paid for twice.
            with locked(lock):
                model = self._use(self._choose)  # the larger one may have arrived meanwhile
                if not self._use(self.owns):
                    self._adopt(model, pace)
                self._adopted = True
                texts = self._use(lambda index: vectors.waiting(index, batch))
                if not texts:
                    if reported:
                        self._notify(f"Embedded {self.progress()}.")
                    return
                made = self._embed(model, texts, pace)
                self._use(partial(vectors.save, name=model.name, made=made))
            # From the first answer on, or loading the model would use up a short slice.
            deadline = min(deadline, time.monotonic() + seconds)
            if time.monotonic() >= deadline:
                return
            if pace != "query" and time.monotonic() >= next_report and self.progress().waiting:
                gap = REPORT_SECONDS * (6 if pace == "background" else 1)
                next_report, reported = time.monotonic() + gap, True
                self._notify(f"Embedding for search: {self.progress()}.")

    def _embed(
        self, model: Embedder, texts: dict[int, str], pace: str
    ) -> dict[int, Embedded | None]:
        made: dict[int, Embedded | None] = dict.fromkeys(texts)
        try:
            items = model.embed([*texts.values()], pace=pace)
        except RunError as error:  # refused, perhaps for one text, which must not block the rest
            if len(texts) > 1:
                for key in texts:
                    made |= self._embed(model, {key: texts[key]}, pace)
            elif not isinstance(error, LimitError):
                model.embed(vectors.UNRELATED[:1], pace=pace)  # raises if all are refused
            return made
        self._check_size(model, items[0], pace)
        return made | dict(zip(texts, items, strict=True))

    def _check_size(self, model: Embedder, item: Embedded, pace: str) -> None:
        """A server may put another model behind the same name."""
        size = self._use(lambda index: index.meta("dimensions"))
        if size != len(item.vector) and model is self._use(self._choose):
            self._adopt(model, pace)

    def _adopt(self, model: Embedder, pace: str) -> None:
        other = self._use(lambda index: index.meta("embedder"))
        # Two processes with different configs must not undo each other's work for ever.
        if self._adopted and other not in (None, model.name, self._default.name):
            raise ConfigError(
                f"Another Ghost process now embeds this workspace with {other}. "
                "Restart this one with the same config."
            )
        unrelated = model.embed(vectors.UNRELATED, pace=pace)
        if other:
            self._notify(f"The search model is now {model.name}: embedding everything.")
        self._use(lambda index: vectors.adopt(index, model, unrelated))

    def _fetch(self, model: Embedder) -> None:
        try:
            model.fetch(self._notify, self._pulse)
        except _Stopped:
            pass
        except GhostError as error:
            self._fail(error, model)

    def _pulse(self) -> None:
        self._arriving = True
        if self._closed.is_set():
            raise _Stopped

    def _fail(self, error: GhostError, model: Embedder | None = None) -> None:
        if model and model is self._default.larger:
            return self._once("larger", f"Search goes on with its small model. {error}")
        wait = getattr(error, "retry_after_seconds", None) or 0
        self._rest_until = time.monotonic() + max(REST_SECONDS, wait)
        self._once(type(error).__name__, f"Search goes on with keywords. {error}")

    def _once(self, key: str, line: str) -> None:
        if key not in self._said and not self._closed.is_set():
            self._said.add(key)
            self._notify(line)
