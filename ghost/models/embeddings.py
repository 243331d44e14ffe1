"""Embeddings from a server that speaks OpenAI's format."""

from __future__ import annotations

import time
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ghost.base.config import ModelConfig, Price
from ghost.base.embedding import Embedded, Embedder, Pulse, Role
from ghost.base.errors import ProviderError
from ghost.models.endpoint import Endpoint, is_loopback
from ghost.models.prices import list_price
from ghost.models.remote import CALL_SECONDS

QUERY_SECONDS = 10.0  # then the search goes on with keywords
MAX_DIMENSIONS = 8192

# Makes a call that is expected to take so many tokens, and counts those that it returns.
Meter = Callable[[int, Price | None, Callable[[], int]], None]


class RemoteEmbedder:
    batch = 32
    bias = 0.0
    larger: Embedder | None = None

    def __init__(self, alias: str, settings: ModelConfig, meter: Meter) -> None:
        url, mark, query = (settings.base_url or "https://api.openai.com").partition("?")
        url = url.strip().rstrip("/").removesuffix("/embeddings")
        url += "/v1" if url.count("/") == 2 else ""
        self._endpoint = Endpoint(alias, url + mark + query, key_env=settings.api_key_env)
        self._settings = settings
        metered = not is_loopback(url) if settings.metered is None else settings.metered
        self._meter = meter if metered else None
        self.name = f"{settings.model} at {self._endpoint.address}"

    @cached_property
    def _price(self) -> Price | None:
        return self._settings.price or list_price(self._settings.model, self._endpoint.address)

    def state(self) -> str:
        return "ready"

    def fetch(self, notify: Callable[[str], None], pulse: Pulse) -> None:
        """The server holds the model."""

    def postpone(self) -> None:
        """The server holds the model."""

    def warm(self, query: str | None = None) -> None:
        """The server holds the model."""

    def embed(
        self, texts: Sequence[str], *, role: Role = "passage", pace: str = "query"
    ) -> list[Embedded]:
        seconds = self._settings.timeout_seconds or CALL_SECONDS
        deadline = time.monotonic() + (min(seconds, QUERY_SECONDS) if pace == "query" else seconds)
        body = {"model": self._settings.model, "input": list(texts)}
        expected = sum(len(text.encode(errors="replace")) // 3 + 1 for text in texts)
        answer: dict[str, Any] = {}

        def call() -> int:
            answer.update(self._endpoint.call("/embeddings", body, deadline))
            usage = answer.get("usage")
            used = usage.get("prompt_tokens") if isinstance(usage, dict) else None
            return used if isinstance(used, int) and 0 < used < 10**9 else expected

        if self._meter:
            self._meter(expected, self._price, call)
        else:
            call()
        try:
            items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
            vectors = [_packed(item["embedding"]) for item in items]
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            vectors = []
        if len(vectors) != len(texts) or len(set(map(len, vectors))) > 1:
            raise ProviderError(
                f"{self._endpoint.subject} did not give a vector for each text. "
                "Check that search.embedding_model names an embedding model."
            )
        return [Embedded(vector) for vector in vectors]

    def release(self, *, idle: bool = False) -> None:
        if not idle:
            self._endpoint.close()


def _packed(numbers: list[float]) -> bytes:
    if len(numbers) > MAX_DIMENSIONS:
        raise ValueError("too long")
    scale = 127 / max(map(abs, numbers))
    return array("b", [round(number * scale) for number in numbers]).tobytes()
