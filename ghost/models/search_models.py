"""The two small models that search runs on this machine, and how their files get here."""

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
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RETRY_SECONDS = 3600  # after a failed download, unless the user asks
_VOCABULARY = "tokenizer.json"
_GRAPH = "onnx/model_quantized.onnx"
_CHECKPOINT = "model.safetensors"

Notify = Callable[[str], None]


class LocalEmbedder:
    name = EMBEDDER
    english = True
    batch = 16

    def __init__(self) -> None:
        self._folder = _folder(EMBEDDER)
        self._files = (self._folder / _GRAPH, self._folder / _VOCABULARY)
        self._failed = self._folder / "failed"
        # Two processes, so that a query never waits behind background work.
        self._front, self._back = Encoder(*self._files), Encoder(*self._files, niceness=10)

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
            _fetch(EMBEDDER, _GRAPH, "or set search.embeddings = false", notify, pulse)
        except ProviderError:
            if not weights.is_offline():
                with suppress(OSError):
                    self._failed.touch()
            raise

    def warm(self) -> None:
        self._front.start()

    def embed(self, texts: Sequence[str], *, pace: str = "query") -> list[Embedded]:
        encoder = self._back if pace == "background" else self._front
        return [
            Embedded(bytes.fromhex(vector), tuple(words), tuple(map(bytes.fromhex, signs)), tokens)
            for vector, words, signs, tokens in encoder.ask(texts, parallel=pace == "bulk")
        ]

    def release(self, *, idle: bool = False) -> None:
        self._front.stop(idle=idle)
        self._back.stop(idle=idle)


class LocalReranker:
    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._graph = _folder(RERANKER) / "model.onnx"
        self._encoder = Encoder(self._graph, _folder(RERANKER) / _VOCABULARY)

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        if not self._graph.exists():
            other = "or search without --deep"
            _fetch(RERANKER, _CHECKPOINT, other, self._notify, lambda: None, built=self._graph)
        return self._encoder.ask([(query, text) for text in texts], parallel=True)

    def release(self, *, idle: bool = False) -> None:
        self._encoder.stop(idle=idle)


def _folder(repository: str) -> Path:
    return weights.folder() / repository.rpartition("/")[2]


def _fetch(
    repository: str, name: str, other: str, notify: Notify, pulse: Pulse, built: Path | None = None
) -> None:
    from ghost.models import hub

    folder, purpose = _folder(repository), hub.Purpose("search model", other)
    try:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with locks.locked(folder / "download.lock"):
            if built and built.exists():
                return
            if names := [n for n in (_VOCABULARY, name) if not (folder / n).exists()]:
                weights.download(repository, names, folder, notify, pulse, purpose=purpose)
            if built:
                _build(folder / name, built)
    except OSError as error:
        raise ProviderError(
            f"Cannot store the search model in {folder}: {error.strerror}. "
            "Make room there, or set XDG_CACHE_HOME to another folder."
        ) from error


def _build(checkpoint: Path, graph: Path) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from ghost.models.bert import build

    partial = graph.with_suffix(".part")
    try:
        partial.write_bytes(build(load_file(checkpoint)))
    except (SafetensorError, LookupError) as error:
        raise ProviderError(f"{checkpoint} is damaged ({error}). Delete it.") from error
    partial.replace(graph)
    checkpoint.unlink()
