"""Claude.ai's export. Where it links each message to its parent, the latest branch is read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ghost.base.errors import InputError
from ghost.chats.fields import (
    keyword,
    listed,
    parse_content,
    parse_label,
    parse_time,
    storable,
    table,
)
from ghost.chats.readers import exports
from ghost.chats.readers.exports import Record
from ghost.chats.readers.source import ChatSource, NotAChat, ParsedChat, ParsedMessage

INTERFACE = "claude-ai"
NAME = "Claude.ai"

_PLACEHOLDER = re.compile(
    r"(?:```\s*+)?This block is not supported on your current device yet\.(?:\s*+```)?\n*"
)


class Manifest(NotAChat):
    """A list of the export's parts, each a ZIP that only a signed-in browser can download."""

    def __init__(self, path: Path, names: list[str]) -> None:
        super().__init__(f"{path}: the manifest of a Claude.ai export.")
        self.parts = [path.parent / Path(storable(name)).name for name in names]


def check_manifest(first: Any, source: ChatSource) -> None:
    parts = map(table, listed(table(first).get("data_files")))
    if names := [str(p.get("filename")) for p in parts if p.get("category") == "conversations"]:
        raise Manifest(source.path, names)


def matches(first: Any) -> bool:
    return exports.has(first, "chat_messages")


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    return exports.read(source, _messages)


def _messages(
    record: Record, conversation: ParsedChat, source: ChatSource
) -> Iterator[ParsedMessage]:
    said = record.get("chat_messages", 0)
    if said is None:
        return
    if not isinstance(said, list) or not all(isinstance(each, dict) for each in said):
        raise InputError("'chat_messages' must be a list of messages.")
    time = parse_time(record.get("created_at"), source.zone)
    for message in _current(conversation, _in_order(said), record.get("current_leaf_message_uuid")):
        time = parse_time(message.get("created_at"), source.zone) or time
        role = source.role(message.get("sender"))
        if role and (content := parse_content(_text(message)).strip()):
            id = parse_label(message.get("uuid"), "uuid")
            yield ParsedMessage(conversation, role, content, id, None, time)


def _in_order(said: list[Record]) -> list[Record]:
    """A reply may have its question's time, so those of one time take turns, the human first."""
    if not any(message.get("created_at") for message in said):
        return said
    turns: Counter[tuple[float, bool]] = Counter()
    places, time = [], 0.0
    for message in said:
        time = exports.seconds(message.get("created_at")) or time
        is_reply = keyword(message.get("sender")) == "assistant"
        turns[time, is_reply] += 1
        places.append((time, turns[time, is_reply], is_reply))
    return [message for _, message in sorted(zip(places, said, strict=True), key=lambda x: x[0])]


def _current(conversation: ParsedChat, said: list[Record], leaf: Any) -> list[Record]:
    messages = {str(message.get("uuid")): message for message in said}
    links = [message.get("parent_message_uuid") for message in said]
    if len(messages) < len(said) or not any(str(link) in messages for link in links):
        return said
    # A message with no link follows the one before it.
    before = [None, *messages]
    parents = {id: links[n] or before[n] for n, id in enumerate(messages)}
    path = exports.shown(conversation, parents, leaf, lambda id: messages[id].get("created_at"))
    return [messages[id] for id in path]


def _text(message: Record) -> str:
    blocks = [table(block) for block in listed(message.get("content"))]
    texts = [str(b["text"]) for b in blocks if keyword(b.get("type")) == "text" and b.get("text")]
    # The flat text may hold the thinking too.
    if texts or any(block.get("type") == "thinking" for block in blocks):
        return "\n\n".join(texts)
    return _PLACEHOLDER.sub("", str(message.get("text") or ""))
