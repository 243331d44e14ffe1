"""Ghost: Lua agents that turn finished chats and research into plain Markdown memory."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ghost.api import Ghost as Ghost
    from ghost.authoring.replay import Replay as Replay
    from ghost.base.config import Config as Config
    from ghost.base.config import ModelConfig as ModelConfig
    from ghost.base.errors import ConfigError as ConfigError
    from ghost.base.errors import Conflict as Conflict
    from ghost.base.errors import GhostError as GhostError
    from ghost.base.errors import InputError as InputError
    from ghost.base.errors import ProviderError as ProviderError
    from ghost.base.errors import Refusal as Refusal
    from ghost.base.errors import StorageError as StorageError
    from ghost.chats.scores import Vote as Vote
    from ghost.chats.types import Chat as Chat
    from ghost.chats.types import Imported as Imported
    from ghost.chats.types import Message as Message
    from ghost.coding.project.request import Reflected as Reflected
    from ghost.coding.watch import Watched as Watched
    from ghost.host.gate import ClosedError as ClosedError
    from ghost.models.types import Reply as Reply
    from ghost.models.types import Request as Request
    from ghost.models.types import ToolCall as ToolCall
    from ghost.models.types import ToolSpec as ToolSpec
    from ghost.models.types import Turn as Turn
    from ghost.receipts.forget.plan import Plan as Plan
    from ghost.receipts.undo import Undone as Undone
    from ghost.receipts.why import Reason as Reason
    from ghost.runs.journal import Run as Run
    from ghost.runs.journal import Step as Step
    from ghost.runs.recall import Recalled as Recalled
    from ghost.runs.report import Report as Report
    from ghost.runs.runtime import Event as Event
    from ghost.search.index import Hit as Hit
    from ghost.search.meaning import Indexed as Indexed
    from ghost.talk.turn import Answer as Answer
    from ghost.upkeep.backup import Copy as Copy
    from ghost.upkeep.findings import Health as Health
    from ghost.work.backlog import Backlog as Backlog
    from ghost.work.research import Research as Research
    from ghost.work.status import Status as Status

# Imported on first use, so that commands that need none of them start quickly.
_HOMES = {
    "Answer": "ghost.talk.turn",
    "Backlog": "ghost.work.backlog",
    "Chat": "ghost.chats.types",
    "ClosedError": "ghost.host.gate",
    "Config": "ghost.base.config",
    "ConfigError": "ghost.base.errors",
    "Conflict": "ghost.base.errors",
    "Copy": "ghost.upkeep.backup",
    "Event": "ghost.runs.runtime",
    "Ghost": "ghost.api",
    "GhostError": "ghost.base.errors",
    "Health": "ghost.upkeep.findings",
    "Hit": "ghost.search.index",
    "Imported": "ghost.chats.types",
    "Indexed": "ghost.search.meaning",
    "InputError": "ghost.base.errors",
    "Message": "ghost.chats.types",
    "ModelConfig": "ghost.base.config",
    "Plan": "ghost.receipts.forget.plan",
    "ProviderError": "ghost.base.errors",
    "Reason": "ghost.receipts.why",
    "Recalled": "ghost.runs.recall",
    "Reflected": "ghost.coding.project.request",
    "Refusal": "ghost.base.errors",
    "Replay": "ghost.authoring.replay",
    "Reply": "ghost.models.types",
    "Report": "ghost.runs.report",
    "Request": "ghost.models.types",
    "Research": "ghost.work.research",
    "Run": "ghost.runs.journal",
    "Status": "ghost.work.status",
    "Step": "ghost.runs.journal",
    "StorageError": "ghost.base.errors",
    "ToolCall": "ghost.models.types",
    "ToolSpec": "ghost.models.types",
    "Turn": "ghost.models.types",
    "Undone": "ghost.receipts.undo",
    "Vote": "ghost.chats.scores",
    "Watched": "ghost.coding.watch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ghost' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
