"""Ghost's exceptions. Each message is written for the user: the cause, then the fix."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class GhostError(Exception):
    """The root of everything that Ghost raises on purpose."""


class ConfigError(GhostError):
    """The config file, or the workspace that it names, cannot be used."""


class InputError(GhostError):
    """A file or argument from the user cannot be used."""


class StorageError(GhostError):
    """The disk or the database refused a read or a write."""


class ProviderError(GhostError):
    """The model cannot answer for now. The work stays pending and spends no attempt."""

    def __init__(self, message: str, *, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class RunError(GhostError):
    """A fault of the run itself, which spends one of its attempts."""


class ScriptError(RunError):
    """A Lua script failed. The message names the file and line."""


class LimitError(RunError):
    """A limit stopped the run: `limit` is steps, tokens, seconds, memory or context."""

    def __init__(self, limit: str, message: str) -> None:
        super().__init__(message)
        self.limit = limit


class DailyLimitError(GhostError):
    """Today's tokens are spent. The work waits for local midnight and spends no attempt."""


class Refusal(GhostError):
    """A tool or `ctx` method declined. A model reads the reason; a script gets a Lua error."""


class Conflict(GhostError):
    """A file changed in a way that cannot be merged with the change at hand."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the nearest right one, or lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."
