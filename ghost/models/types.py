"""What passes between a run and a model. Providers' own formats stay in their adapters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ghost.base.config import Price
from ghost.base.nesting import TOO_DEEP, is_too_deep
from ghost.models.schemas import in_prompt


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema
    strict: bool | None = None  # as a chatbot asked


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | str  # text when the model's arguments were not a JSON object

    def __post_init__(self) -> None:
        if is_too_deep(self.arguments):
            object.__setattr__(self, "arguments", f"[{TOO_DEEP}]")


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant", "tool", "system"]  # only a chatbot sends the last
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    # What the provider wants back unchanged, such as signed reasoning. It is never stored.
    opaque: Any = field(default=None, compare=False, repr=False)
    parts: tuple[dict[str, Any], ...] = ()  # a chatbot's content, if it is more than text
    name: str = ""  # of the speaker, as a chatbot gave it


@dataclass(frozen=True)
class Request:
    system: str
    turns: tuple[Turn, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: dict[str, Any] | None = None  # the reply's text is then JSON of this shape
    max_tokens: int = 4096
    reasoning_effort: str | None = None  # low, medium or high; None leaves it to the model
    timeout_seconds: float | None = None  # what the run has left; the model's own may be less
    live: bool = False  # a person is waiting, so it goes first
    # Gets the text as it is written, and "" as a sign of life. What it raises ends the call.
    on_text: Callable[[str], None] | None = field(default=None, compare=False, repr=False)
    choices: tuple[str, ...] = ()  # the reply starts with one, so `first_tokens` are wanted
    # Only in a chatbot's request: its settings, such as temperature, under OpenAI's names.
    options: dict[str, Any] | None = None
    missed_schema: bool = False  # the last reply to this question did not fit its schema

    @property
    def messages(self) -> list[dict[str, str]]:
        """The text as chat libraries take it, with the schema in the system prompt. No tools."""
        system = in_prompt(self.system, self.schema) if self.schema else self.system
        turns = [{"role": turn.role, "content": turn.content} for turn in self.turns]
        return [{"role": "system", "content": system}, *turns] if system else turns


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tokens_in: int = 0  # cached tokens included; 0 when the provider does not say
    tokens_out: int = 0
    tokens_cached: int = 0
    truncated: bool = False  # stopped at max_tokens
    opaque: Any = field(default=None, compare=False, repr=False)
    waited_seconds: float = 0  # queueing for, fetching and loading the embedded model
    first_tokens: tuple[tuple[str, float], ...] = ()  # the likeliest, with their probabilities
    tokens_thinking: int = 0  # part of tokens_out
    cost: float | None = None  # in US dollars; None if the price is not known

    @property
    def finish_reason(self) -> str:
        return "length" if self.truncated else "tool_calls" if self.tool_calls else "stop"


class Model(Protocol):
    name: str
    provider: str  # as OpenTelemetry names it
    small: bool
    context_window: int
    metered: bool  # counts toward daily_tokens
    embedded: bool
    serial: bool  # gets one run at a time, and waiting for it is not the run's time
    thinks: bool  # so a reply needs tokens beyond its answer's

    @property
    def price(self) -> Price | None: ...

    def complete(self, request: Request) -> Reply:
        """Raises ProviderError when trying later may help, RunError when this request is bad."""

    def release(self) -> None:
        """Free memory and connections. The next call takes them again."""
