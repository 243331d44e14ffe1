"""The small embedding model that search runs on this machine, and how its files get here."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ghost.base import locks
from ghost.base.embedding import Embedded, Pulse
from ghost.base.errors import ProviderError
from ghost.models import weights
from ghost.models.encoder import Encoder

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
RETRY_SECONDS = 3600  # after a failed download, unless the user asks
_VOCABULARY = "tokenizer.json"
_GRAPH = "onnx/model_quantized.onnx"

Notify = Callable[[str], None]


class LocalEmbedder:
    name = EMBEDDER
    english = True
    batch = 16

    def __init__(self) -> None:
        self._folder = weights.folder() / EMBEDDER.rpartition("/")[2]
        self._files = (self._folder / _GRAPH, self._folder / _VOCABULARY)
        self._failed = self._folder / "failed"
        # Two processes, so that a query never waits behind background work.
        self._front, self._back = Encoder(*self._files), Encoder(*self._files, background=True)

    def state(self) -> str:
        if all(map(os.path.isfile, self._files)):
            return "ready"
        with suppress(OSError):
            if abs(time.time() - self._failed.stat().st_mtime) < RETRY_SECONDS:
                return "unavailable"
        return "unavailable" if weights.is_offline() else "missing"

    def fetch(self, notify: Notify, pulse: Pulse) -> None:
        if self.state() == "ready":
            return
        try:
            _fetch(self._folder, notify, pulse)
        except ProviderError:
            if not weights.is_offline():
                self.postpone()
            raise

    def postpone(self) -> None:
        with suppress(OSError):
            self._failed.touch()

    def warm(self, query: str | None = None) -> None:
        self._front.warm(query)

    def embed(self, texts: Sequence[str], *, pace: str = "query") -> list[Embedded]:
        encoder = self._back if pace == "background" else self._front
        return [
            Embedded(bytes.fromhex(vector), tuple(words), tuple(map(bytes.fromhex, signs)), tokens)
            for vector, words, signs, tokens in encoder.ask(texts, parallel=pace == "bulk")
        ]

    def release(self, *, idle: bool = False) -> None:
        self._front.stop(idle=idle)
        self._back.stop(idle=idle)


def _fetch(folder: Path, notify: Notify, pulse: Pulse) -> None:
    from ghost.models import hub

    purpose = hub.Purpose("search model", "or set search.embeddings = false")
    try:
        (folder / _GRAPH).parent.mkdir(parents=True, exist_ok=True)
        with locks.locked(folder / "download.lock"):
            if names := [name for name in (_VOCABULARY, _GRAPH) if not (folder / name).exists()]:
                weights.download(EMBEDDER, names, folder, notify, pulse, purpose=purpose)
    except OSError as error:
        raise ProviderError(
            f"Cannot store the search model in {folder}: {error.strerror}. "
            "Make room there, or set XDG_CACHE_HOME to another folder."
        ) from error
