"""What search asks of the model that reads text for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

Pulse = Callable[[], None]  # called often, and raises to stop the work
# A statement is only compared with others, by its vector.
Role = Literal["passage", "query", "statement"]


class Embedded(NamedTuple):
    vector: bytes  # signed bytes; only its direction counts
    # From a model that shows them: the sign bits of each word's vector.
    words: Mapping[str, bytes] = MappingProxyType({})
    # For an English text, better ones of both, which cannot be compared across languages.
    english_vector: bytes = b""
    english_words: Mapping[str, bytes] = MappingProxyType({})


class Embedder(Protocol):
    """Any number of threads may call it. It raises GhostError when it cannot answer."""

    name: str  # vectors are comparable only under one name
    batch: int  # how many passages to give it at once
    bias: float  # how much closer it puts loosely related texts than the small local model does
    larger: Embedder | None  # a slower one, for a workspace with much that is not in English

    def state(self) -> str:
        """`ready`, `missing` if `fetch` should be tried, `building`, or `unavailable`."""

    def fetch(self, notify: Callable[[str], None], pulse: Pulse) -> None:
        """Make it ready."""

    def postpone(self) -> None:
        """Be `unavailable` for a while, to every process, unless it is ready."""

    def warm(self, query: str | None = None) -> None:
        """Start to load, and on the query that `embed` will get next, without waiting."""

    def embed(
        self, texts: Sequence[str], *, role: Role = "passage", pace: str = "query"
    ) -> list[Embedded]:
        """`pace` is `query`, `bulk`, which may use every core, or `background`."""

    def release(self, *, idle: bool = False) -> None:
        """Free what it holds, or with `idle`, only what is not in use."""
