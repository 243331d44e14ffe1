"""Ghost: Lua agents that turn finished chats and research into plain Markdown memory."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ghost.api import Ghost as Ghost
    from ghost.base.errors import GhostError as GhostError
    from ghost.chats.types import Chat as Chat
    from ghost.chats.types import Message as Message
    from ghost.runs.journal import Run as Run
    from ghost.runs.research import Research as Research
    from ghost.search.index import Hit as Hit

# Imported on first use, so that commands that need none of them start quickly.
_HOMES = {
    "Chat": "ghost.chats.types",
    "Ghost": "ghost.api",
    "GhostError": "ghost.base.errors",
    "Hit": "ghost.search.index",
    "Message": "ghost.chats.types",
    "Research": "ghost.runs.research",
    "Run": "ghost.runs.journal",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ghost' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
