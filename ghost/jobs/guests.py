"""What a turn may use when it answers a guest. Whatever is not listed here is withheld."""

from __future__ import annotations

import json

from ghost.chats.operator import GUEST
from ghost.chats.senders import everyone, is_owner
from ghost.runs.journal import Run
from ghost.runs.runtime import Runtime

TOOLS = {"web_search", "web_fetch", "todo"}  # an agent's custom tools stay, as they work by `ctx`
METHODS = {
    "ask",
    "call_tool",
    "call_tools",
    "context",  # which is empty, so that an agent that knows nothing of guests still answers
    "find_urls",
    "history",
    "passages",
    "shared_words",
}


def guest_of(runtime: Runtime, run: Run) -> str | None:
    """The name of the guest whom a run answers, or who can read on in its chat."""
    if run.trigger != "chat" or not run.chat:
        return None
    message = json.loads(runtime.journal.columns(run.id, "args")[0]).get("message")
    sql = "SELECT name FROM messages WHERE chat = ? AND id = ?"
    name: str = runtime.db.value(sql, run.chat, message) or ""
    if name.endswith(GUEST):
        return name.removesuffix(GUEST)
    # The owner may write in a guest's chat, and the reply is then part of the guest's next prompt.
    for surface, sender in everyone(runtime.config):
        if run.chat.startswith(f"{surface}-{sender}-") and not is_owner(runtime.config, sender):
            return sender
    return None
