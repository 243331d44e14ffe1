"""Choosing the model that embeds, and counting what a paid one spends."""

from __future__ import annotations

from collections.abc import Callable

from ghost.base.config import Config, Price
from ghost.base.embedding import Embedder
from ghost.models.local_embedder import LocalEmbedder
from ghost.models.types import Reply
from ghost.runtime.usage import TokenBudget, counted


def embedder_of(config: Config, usage: TokenBudget) -> Embedder | None:
    if not config.search.embeddings:
        return None
    if not (alias := config.search.embedding_model):
        larger = LocalEmbedder(is_large=True) if config.search.large_model else None
        return LocalEmbedder(larger=larger)
    from ghost.models.embeddings import RemoteEmbedder

    def meter(expected: int, price: Price | None, call: Callable[[], int]) -> None:
        def embed(_: int) -> Reply:
            return counted(Reply(tokens_in=call()), expected, price)

        usage.spend(embed, prompt=expected, reply=0, price=price)

    return RemoteEmbedder(alias, config.models[alias], meter)
