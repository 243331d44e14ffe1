"""DiscordChatExporter's JSON: one channel, thread or direct chat a file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ghost.chats.fields import listed, parse_content, parse_label, parse_time, table
from ghost.chats.operator import forwarded, with_long_quote
from ghost.chats.readers import exports
from ghost.chats.readers.exports import Record
from ghost.chats.readers.ordering import by_time
from ghost.chats.readers.source import ChatSource, ParsedChat, ParsedMessage
from ghost.chats.types import DISCORD

INTERFACE = DISCORD
NAME = "DiscordChatExporter"

# Kinds that the exporter has no name for are numbers: a reply, and bots' answers to commands.
_SAID = ("default", "reply", "19", "20", "23", "chatinputcommand", "contextmenucommand")
_NOTICES = {
    *("recipientadd", "recipientremove", "call", "channelnamechange", "channeliconchange"),
    *("channelpinnedmessage", "guildmemberjoin", "threadcreated", "pollresult"),
    *map(str, range(1, 100)),
}


def matches(first: Any) -> bool:
    return all("id" in table(table(first).get(key)) for key in ("guild", "channel"))


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    return by_time(_channels(source), source)  # an export can be made newest first


def _channels(source: ChatSource) -> Iterator[ParsedMessage]:
    stream = source.json
    while stream.peek():
        fields = Record()
        for key in stream.keys():  # noqa: SIM118
            if key == "messages" and {"guild", "channel"} <= fields.keys():
                yield from _messages(fields, stream.values(), source)
            else:
                fields[key] = stream.value()
        yield from _messages(fields, listed(fields.get("messages")), source)


def _messages(fields: Record, values: Iterable[Any], source: ChatSource) -> Iterator[ParsedMessage]:
    guild, channel = table(fields.get("guild")), table(fields.get("channel"))
    id = parse_label(channel.get("id"), "id")
    conversation = source.conversation(f"{INTERFACE}-{id}") if id else ParsedChat()
    conversation.title = exports.title(f"{guild.get('name')}: {channel.get('name')}")
    for message in exports.messages(values, source):
        if not source.is_read(message.get("type", "default"), _SAID, _NOTICES):
            continue
        text = with_long_quote(str(message.get("content") or ""))
        if original := table(message.get("forwardedMessage")).get("content"):
            text += "\n\n" + forwarded(str(original))
        if content := parse_content(text).strip():
            author = table(message.get("author"))
            yield ParsedMessage(
                conversation,
                "assistant" if author.get("isBot") else "user",
                content,
                parse_label(message.get("id"), "id"),
                # The user name: anyone can take any nickname, and it differs between servers.
                source.speakers.label(author.get("id"), author.get("name")),
                parse_time(message.get("timestamp"), source.zone),
                edited=bool(message.get("timestampEdited")),
            )
