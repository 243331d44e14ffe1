"""Open WebUI's export. Edits and regenerations fork a chat: the branch last shown is read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ghost.base.errors import InputError
from ghost.chats.fields import keyword, listed, parse_content, parse_label, parse_time, table
from ghost.chats.readers import exports
from ghost.chats.readers.chat_file import text_of
from ghost.chats.readers.exports import Record
from ghost.chats.readers.source import ChatSource, ParsedChat, ParsedMessage

INTERFACE = "open-webui"
NAME = "Open WebUI"

# The app folds these away. One that was cut short runs to the end.
_WORKING = re.compile(
    r'(?s)<details type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>|\Z)\s*'
    r"|\A\s*<think>.*?(?:</think>|\Z)"
)


def matches(first: Any) -> bool:
    return any(
        "messages" in table(_chat(record).get("history")) or "messages" in table(record.get("chat"))
        for record in exports.records(first)
    )


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    users = set()

    def messages(record: Record, chat: ParsedChat, source: ChatSource) -> Iterator[ParsedMessage]:
        if record.get("user_id"):
            users.add(str(record["user_id"]))
        return _messages(record, chat, source)

    for entry in exports.read(source, messages):
        if len(users) > 1:  # each would pass for the operator
            raise InputError(
                "an administrator's export of several users' chats. Export your own, under "
                "Settings, Data Controls."
            )
        yield entry


def _chat(record: Record) -> Record:
    return table(record.get("chat")) or record


def _messages(
    record: Record, conversation: ParsedChat, source: ChatSource
) -> Iterator[ParsedMessage]:
    chat = _chat(record)
    conversation.title = conversation.title or exports.title(chat.get("title"))
    history = table(chat.get("history"))
    nodes = {id: table(node) for id, node in table(history.get("messages")).items()}
    parents = {id: node.get("parentId") for id, node in nodes.items()}
    path = exports.shown(
        conversation, parents, history.get("currentId"), lambda id: nodes[id].get("timestamp")
    )
    # A chat that was made through the API may have only the flat list.
    said = [{"id": id} | nodes[id] for id in path] or map(table, listed(chat.get("messages")))
    time = parse_time(record.get("created_at") or chat.get("timestamp") or None, source.zone)
    for message in said:
        time = parse_time(message.get("timestamp") or None, source.zone) or time
        role = source.role(message.get("role"))
        if role and (content := parse_content(_text(message, role)).strip()):
            id = parse_label(message.get("id"), "id")
            yield ParsedMessage(conversation, role, content, id, None, time)


def _text(message: Record, role: str) -> str:
    text = text_of(message.get("content"))
    if role == "user":
        return text
    # Newer releases leave the content empty, and keep a reply as the items of a response.
    items = map(table, listed(message.get("output")))
    texts = (
        text_of(item.get("content")) for item in items if keyword(item.get("type")) == "message"
    )
    return _WORKING.sub("", text).strip() or "\n\n".join(texts)
