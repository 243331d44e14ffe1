"""Passing an alias's work to the next model on its `fallback` list.

A run keeps one model from start to end, because the model decides how much of a chat is read and
whether `build` or `run` is used. So a fault hands over the whole run, which starts again.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence

from ghost.base.config import Price
from ghost.base.errors import Conflict, ProviderError
from ghost.models.types import Model, Reply, Request

REST_SECONDS = 60  # before the first model is tried again
MAX_REST_SECONDS = 3600


class Handover(Conflict):
    """As after any conflict, the run repeats at once and spends no attempt."""

    def __init__(self, error: ProviderError, following: str) -> None:
        super().__init__(f"{error} The run starts again on '{following}'.")
        self.error = error


class Chain:
    def __init__(self, aliases: Sequence[str]) -> None:
        self.aliases = aliases
        self._position = 0
        self._until = 0.0
        self._lock = threading.Lock()

    @property
    def position(self) -> int:
        """Of the model that serves the next run."""
        with self._lock:
            return self._position if time.monotonic() < self._until else 0

    def fail(self, position: int, error: ProviderError) -> str | None:
        """The alias that takes over, or None at the end of the list."""
        following = max(position + 1, self.position)
        with self._lock:
            if following == len(self.aliases):
                self._position = 0
                return None
            rest = min(max(error.retry_after_seconds or 0, REST_SECONDS), MAX_REST_SECONDS)
            self._position, self._until = following, time.monotonic() + rest
            return self.aliases[following]


class ChainedModel:
    """One model of a chain, under its own name, size and metering."""

    def __init__(self, model: Model, chain: Chain, position: int) -> None:
        self._model, self._chain, self._position = model, chain, position
        self.name = model.name
        self.provider = model.provider
        self.small = model.small
        self.context_window = model.context_window
        self.metered = model.metered
        self.embedded = model.embedded
        self.serial = model.serial
        self.thinks = model.thinks

    @property
    def price(self) -> Price | None:
        return self._model.price

    def complete(self, request: Request) -> Reply:
        try:
            return self._model.complete(request)
        except ProviderError as error:
            if following := self._chain.fail(self._position, error):
                raise Handover(error, following) from error
            raise

    def release(self) -> None:
        self._model.release()
