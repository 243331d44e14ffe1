"""What a llama.cpp server says of itself, so that a config need not repeat it."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from ghost.base.errors import GhostError
from ghost.models.endpoint import Endpoint, NeedsKey
from ghost.models.remote import CHECK_SECONDS, tokens

# A model below this size goes round a tool loop for minutes, and saves little or nothing.
CAPABLE_PARAMETERS = 7e9


@dataclass(frozen=True)
class Served:
    """A figure that the server does not give is 0."""

    parameters: int
    context_window: int
    shows_tools: bool  # a template without them drops a request's tools, and reports nothing
    shows_calls: bool  # without its earlier calls in the prompt, a model makes them again

    @property
    def small(self) -> bool:
        can_loop = self.shows_tools and self.shows_calls
        return not can_loop or 0 < self.parameters < CAPABLE_PARAMETERS


def served(endpoint: Endpoint, models: list[dict[str, Any]], name: str) -> Served | None:
    """None unless `models`, the server's list, is llama.cpp's. With one model, any name will do."""
    own = [model for model in models if model.get("owned_by") == "llamacpp"]
    named = own if len(own) == 1 else [model for model in own if model.get("id") == name]
    if not named:
        return None
    try:
        props = endpoint.call_once("/../props", None, time.monotonic() + CHECK_SECONDS)
    except NeedsKey:  # it lists its models to anyone
        raise
    except GhostError:  # a proxy may pass on nothing but /v1
        props = {}
    given = props.get("chat_template_caps")
    abilities = given if isinstance(given, dict) else {}
    return Served(
        tokens(named[0].get("meta"), "n_params"),
        tokens(props.get("default_generation_settings"), "n_ctx")
        or tokens(named[0].get("meta"), "n_ctx"),
        abilities.get("supports_tools") is not False,
        abilities.get("supports_tool_calls") is not False,
    )
