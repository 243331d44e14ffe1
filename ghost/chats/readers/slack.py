"""A Slack export: a folder for each channel, with a file for each day.

People and channels are named in files beside those folders.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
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
from ghost.chats.operator import forwarded, with_long_quote
from ghost.chats.readers import exports
from ghost.chats.readers.exports import Record
from ghost.chats.readers.ordering import by_time
from ghost.chats.readers.source import ChatSource, ParsedMessage
from ghost.chats.readers.speakers import Speakers
from ghost.chats.types import SLACK

INTERFACE = SLACK
NAME = "Slack"

_USERS = ("users.json", "org_users.json")
_CHANNELS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_SAID = ("message", "thread_broadcast", "me_message", "file_share", "bot_message")
_EVENTS = ("join", "leave", "topic", "purpose", "name", "archive", "unarchive")
_NOTICES = {
    *(f"{place}_{event}" for place in ("channel", "group") for event in _EVENTS),
    *("bot_add", "bot_remove", "pinned_item", "unpinned_item", "reminder_add", "tombstone"),
    *("huddle_thread", "message_changed", "message_deleted"),
}
_LINK = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")


@dataclass
class _Directory:
    names: dict[str, str] = field(default_factory=dict)  # of people and channels, by id
    bots: set[str] = field(default_factory=lambda: {"USLACKBOT"})
    members: Speakers = field(default_factory=Speakers)
    channels: dict[str, str] = field(default_factory=dict)  # ids, by the folder's name


def matches(first: Any) -> bool:
    return any(
        keyword(each.get("type")) == "message" and "ts" in each
        for each in map(table, listed(first))
    )


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    return by_time(_messages(source), source)


def _messages(source: ChatSource) -> Iterator[ParsedMessage]:
    folder = Path(os.path.abspath(source.path)).parent  # noqa: PTH100  (links are not followed)
    if folder.parent not in source.cache:
        source.cache[folder.parent] = _directory(folder.parent, source)
    directory: _Directory = source.cache[folder.parent]
    source.speakers.members = directory.members
    name = _folder_name(folder.name)
    id = directory.channels.get(name, name)  # which outlasts a change of name
    conversation = source.conversation(parse_label(f"{INTERFACE}-{id}", "id"))
    conversation.title = exports.title(directory.names.get(id, name))
    for message in exports.messages(source.json.records(), source):
        kind = message.get("subtype") or message.get("type")
        if not source.is_read(kind, _SAID, _NOTICES):
            continue
        if not (content := parse_content(_text(message, directory.names)).strip()):
            continue
        user = str(message.get("user") or message.get("bot_id") or "")
        is_bot = message.get("bot_id") or keyword(kind) == "bot_message"
        profile = table(message.get("user_profile") or message.get("bot_profile"))
        called = directory.names.get(user) or _name(profile)
        called = str(message.get("username") or called) if is_bot else called
        yield ParsedMessage(
            conversation,
            "assistant" if is_bot or user in directory.bots else "user",
            content,
            parse_label(message.get("ts"), "ts"),
            source.speakers.label(user, called),
            parse_time(message.get("ts"), source.zone),
            edited="edited" in message,
        )


def _text(message: Record, names: dict[str, str]) -> str:
    text = message.get("text")
    if "file" in message:  # in older exports, the text is then Slack's own
        text = table(table(message["file"]).get("initial_comment")).get("comment")
    shared = (
        forwarded(_plain(each["text"], names))
        for each in map(table, listed(message.get("attachments")))
        if each.get("text") and (each.get("is_share") or each.get("is_msg_unfurl"))
    )
    return "\n\n".join([with_long_quote(_plain(text or "", names)), *shared])


def _plain(text: object, names: dict[str, str]) -> str:
    def shown(link: re.Match[str]) -> str:
        sign, target, label = link.groups()
        if sign:
            return sign.replace("!", "@") + (names.get(target) or label or target).lstrip("@")
        return f"{label} ({target})" if label and label not in target else label or target

    linked = _LINK.sub(shown, str(text))
    return linked.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _directory(root: Path, source: ChatSource) -> _Directory:
    found = _Directory()
    for user in _records(root, _USERS, source):
        id = str(user.get("id"))
        profile = table(user.get("profile"))
        found.names[id] = str(profile.get("real_name") or _name(user) or _name(profile) or id)
        found.members.label(id, found.names[id])
        if user.get("is_bot"):
            found.bots.add(id)
    for channel in _records(root, _CHANNELS, source):
        id = str(channel.get("id"))
        members = (found.names.get(str(each), each) for each in listed(channel.get("members")))
        found.names[id] = str(channel.get("name") or ", ".join(map(str, members)))
        found.channels[_folder_name(str(channel.get("name") or id))] = id
    return found


def _records(root: Path, names: tuple[str, ...], source: ChatSource) -> Iterator[Record]:
    for file in filter(None, (source.file.find(root / name) for name in names)):
        try:
            with file.open(lambda share: None) as stream:
                yield from map(table, ChatSource(file, stream, source.zone).json.records())
        except InputError as error:
            raise InputError(f"{file.path}: {error}") from error


def _name(profile: Record) -> str:
    return str(profile.get("real_name") or profile.get("display_name") or profile.get("name") or "")


def _folder_name(name: str) -> str:
    return unicodedata.normalize("NFC", storable(name))
