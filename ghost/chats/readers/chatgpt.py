"""ChatGPT's export. Edits and regenerations fork a chat: the branch last shown is read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ghost.base.errors import InputError
from ghost.chats.fields import keyword, parse_content, parse_label, parse_time, table
from ghost.chats.readers import exports
from ghost.chats.readers.exports import Record
from ghost.chats.readers.source import ChatSource, ParsedChat, ParsedMessage

INTERFACE = "chatgpt"
NAME = "ChatGPT"

_HIDDEN = ("is_visually_hidden_from_conversation", "is_user_system_message")
# The app draws these as links and cards. An entity's card stands in the place of its name.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_MARKER = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[\\d:]+†[^【】]*】")


def matches(first: Any) -> bool:
    return exports.has(first, "mapping") and not exports.has(first, "inserted_at")  # DeepSeek's


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    return exports.read(source, _messages)


def _messages(
    record: Record, conversation: ParsedChat, source: ChatSource
) -> Iterator[ParsedMessage]:
    nodes = record.get("mapping")
    if not isinstance(nodes, dict):
        raise InputError("it has no 'mapping' of messages.")
    parents = {id: table(node).get("parent") for id, node in nodes.items()}
    messages = {id: table(table(node).get("message")) for id, node in nodes.items()}

    def written(id: str) -> Any:
        own, parent = messages[id], messages.get(str(parents[id]), {})
        return own.get("create_time") or parent.get("create_time")

    time = parse_time(record.get("create_time") or None, source.zone)
    for id in exports.shown(conversation, parents, record.get("current_node"), written):
        message = messages[id]
        if not message or not _is_shown(message):
            continue
        if not (role := source.role(table(message.get("author")).get("role"))):
            continue
        time = parse_time(message.get("create_time") or None, source.zone) or time
        text = _text(table(message.get("content")))
        if role == "assistant":
            text = _MARKER.sub("", _ENTITY.sub(r"\1", text))
        if content := parse_content(text).strip():
            yield ParsedMessage(conversation, role, content, parse_label(id, "id"), None, time)


def _is_shown(message: Record) -> bool:
    return (
        message.get("recipient") in (None, "all")
        and message.get("channel") != "analysis"
        and not any(table(message.get("metadata")).get(flag) for flag in _HIDDEN)
    )


def _text(content: Record) -> str:
    if keyword(content.get("content_type", "text")) not in ("text", "multimodal_text"):
        return ""
    parts = content.get("parts") or []
    if not isinstance(parts, list):
        raise InputError("a message's 'parts' must be a list.")
    texts = (
        part.get("text") if table(part).get("content_type") == "audio_transcription" else part
        for part in parts
    )
    return "\n".join(text for text in texts if isinstance(text, str))
