"""LibreChat's JSON export of a conversation, flat or nested. The newest branch is read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ghost.base.errors import InputError
from ghost.chats.fields import keyword, listed, parse_content, parse_label, parse_time, table
from ghost.chats.readers import exports
from ghost.chats.readers.exports import Record
from ghost.chats.readers.source import ChatSource, ParsedChat, ParsedMessage

INTERFACE = "librechat"
NAME = "LibreChat"

# Marks of web citations, as private characters or spelled out.
_CITATION = re.compile(r"(?:\\ue20[0-6]|[\ue200-\ue206])(?:turn\d+[a-z]+\d+)?")


def matches(first: Any) -> bool:
    return any(
        "messagesTree" in record
        or any("isCreatedByUser" in table(each) for each in listed(record.get("messages")))
        for record in exports.records(first)
    )


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    return exports.read(source, _messages)


def _messages(
    record: Record, conversation: ParsedChat, source: ChatSource
) -> Iterator[ParsedMessage]:
    messages: dict[str, Record] = {}
    parents: dict[str, Any] = {}
    waiting = listed(record.get("messagesTree") or record.get("messages"))[::-1]
    id = None
    while waiting:
        message, before = table(waiting.pop()), id
        if not (id := parse_label(message.get("messageId"), "messageId")):
            raise InputError("a message has no 'messageId'.")
        messages[id], parents[id] = message, message.get("parentMessageId") or before
        waiting += listed(message.get("children"))[::-1]
    time = None
    for id in exports.shown(conversation, parents, None, lambda id: messages[id].get("createdAt")):
        message = messages[id]
        time = parse_time(message.get("createdAt"), source.zone) or time
        role = "user" if message.get("isCreatedByUser") else "assistant"
        text = _text(message) if role == "user" else _CITATION.sub("", _text(message))
        if not message.get("error") and (content := parse_content(text).strip()):
            yield ParsedMessage(conversation, role, content, id, None, time)


def _text(message: Record) -> str:
    """Beside text, its parts are thinking, tool calls, images and errors."""
    parts = [table(part) for part in listed(message.get("content"))]
    texts = (part.get("text") for part in parts if keyword(part.get("type")) == "text")
    said = "\n\n".join(str(table(text).get("value", text)) for text in texts if text)
    return said or re.sub(r"(?s)\A:::thinking.*?:::", "", str(message.get("text") or ""))
