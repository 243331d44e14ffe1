"""What a tool is, and what it may reach."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from ghost.base.clock import Clock
from ghost.base.config import Config
from ghost.base.errors import Refusal
from ghost.base.grants import Grants
from ghost.base.workspace import Workspace
from ghost.memory.changes import ChangeSet
from ghost.memory.evidence import Evidence, Source
from ghost.memory.judge.judge import Judge
from ghost.playbook.editor import Editor
from ghost.search.index import Index
from ghost.store.statements import Receipt
from ghost.tools.claims import Claims
from ghost.tools.pages import RunPages

T = TypeVar("T")
TEXT = {"type": "string"}
TEXTS: dict[str, Any] = {"type": "array", "items": TEXT, "maxItems": 200}
EVIDENCE = {**TEXTS, "description": "Exact quotes from the messages or pages."}


class Unanswered(Refusal):
    """A call has left the machine or the process, and may or may not have had its effect."""


@dataclass(frozen=True)
class RunTopic:
    """What a run is about, for its diary entry."""

    title: str
    time: datetime  # in the user's zone
    receipt: Receipt | None = None


@dataclass(frozen=True)
class Refused:
    """A statement that a call left out."""

    text: str
    reason: str


@dataclass
class Scope:
    """One run, as its tools see it."""

    workspace: Workspace
    config: Config
    clock: Clock
    index: Index
    changes: ChangeSet
    evidence: Evidence
    judge: Judge
    pages: RunPages
    claims: Claims
    topic: Callable[[], RunTopic]
    cleanup: ExitStack
    votes_near: Callable[[Source], list[Receipt]]  # on the replies around a user's message
    grants: Grants = field(default_factory=Grants)
    is_private: Callable[[], bool] = bool  # whether the run answers a private chat
    notices: list[str] = field(default_factory=list)
    needs_approval: bool = False  # a tool made a change that only the operator can vouch for
    by_model: bool = False  # the call at hand is the model's, not the script's
    seen: set[str] = field(default_factory=set)  # the files that the run was shown whole
    refused: list[Refused] = field(default_factory=list)  # by the call at hand
    denied: set[str] = field(default_factory=set)  # the statements that the judge has refused
    _kept: dict[type, Any] = field(default_factory=dict)

    def kept(self, kind: type[T], make: Callable[[], T]) -> T:
        """State that a tool keeps between its calls in this run."""
        if kind not in self._kept:
            self._kept[kind] = make()
        state: T = self._kept[kind]
        return state

    def playbook(self) -> Editor:
        return Editor(self.changes, self.clock().astimezone(self.config.zone))


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema; `call` gets arguments that fit it
    call: Callable[[Scope, dict[str, Any]], str]  # raises Refusal to decline
    terminal: bool = False
    also: dict[str, Any] = field(default_factory=dict)  # parameters that a model is not told of

    @property
    def accepted(self) -> dict[str, Any]:
        if not self.also:
            return self.parameters
        return self.parameters | {"properties": self.parameters["properties"] | self.also}


def schema(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }
