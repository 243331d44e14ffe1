"""What exports share. An account's is a list of conversations, each a tree of messages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC
from typing import Any

from ghost.base.errors import InputError
from ghost.base.secrets import mask
from ghost.chats.fields import digest, listed, parse_label, parse_time, storable, table
from ghost.chats.readers.source import ChatSource, ParsedChat, ParsedMessage

Record = dict[str, Any]
Messages = Callable[[Record, ParsedChat, ChatSource], Iterator[ParsedMessage]]

_TITLE_CHARACTERS = 200
_ID_KEYS = ("id", "conversation_id", "conversationId", "uuid")
_NOT_UTF_8 = "not UTF-8 text. Save it as UTF-8."


def records(value: Any) -> list[Record]:
    """What may be a conversation: the value or its items, less those that are messages."""
    return [record for record in map(table, listed(value) or [value]) if "role" not in record]


def has(value: Any, key: str) -> bool:
    """Whether this is a conversation with that key, or a list with one. The first may be bad."""
    return any(key in record and "messages" not in record for record in records(value))


def title(value: object) -> str:
    return mask(storable(str(value or ""))).strip()[:_TITLE_CHARACTERS]


def read(source: ChatSource, messages: Messages) -> Iterator[ParsedMessage]:
    """A conversation is read whole or named as bad. Those before a break in the file are kept."""
    number = 0
    try:
        for number, record in enumerate(source.json.records(), 1):
            name = title(table(record).get("title") or table(record).get("name"))
            try:
                entries = _conversation(record, name, source, messages)
            except InputError as error:
                named = f" ('{name}')" if name else ""
                source.errors.append(
                    f"{source.path}, conversation {number}{named}: {error} It was left out."
                )
            else:
                yield from entries
    except InputError as error:
        source.errors.append(
            f"{source.where}, conversation {number + 1}: {error} Only those before it were read."
        )


def _conversation(
    record: Any, name: str, source: ChatSource, messages: Messages
) -> list[ParsedMessage]:
    if not isinstance(record, dict):
        raise InputError("a conversation must be a JSON object.")
    id = parse_label(next(filter(None, map(record.get, _ID_KEYS)), None), "id")
    conversation = source.conversation(id) if id else ParsedChat()
    conversation.title = name
    # First, so that it holds for what an earlier export gave even if the rest is unreadable.
    conversation.private |= str(record.get("is_do_not_remember")).lower() in ("true", "1")
    if source.json.garbled:
        raise InputError(_NOT_UTF_8)
    return list(messages(record, conversation, source))


def messages(values: Iterable[Any], source: ChatSource) -> Iterator[Record]:
    """The items of a list of messages, counted so that an error can say where it is."""
    for value in values:
        source.item += 1
        if source.json.garbled:
            raise InputError(_NOT_UTF_8)
        if not isinstance(value, dict):
            raise InputError("a message must be a JSON object.")
        yield value


def with_ids(entries: Iterable[ParsedMessage]) -> Iterator[ParsedMessage]:
    """Give the messages of one chat ids that are made from their words."""
    seen: Counter[bytes] = Counter()
    for entry in entries:
        key = digest(entry.role, entry.content)
        seen[key] += 1
        yield replace(entry, id=digest(key.hex(), seen[key]).hex())


def shown(
    chat: ParsedChat, parents: Mapping[str, Any], leaf: Any, time: Callable[[str], Any]
) -> list[str]:
    """The ids of the branch that ends in `leaf`, or else of the one that was written last."""
    if not (path := _branch(parents, leaf)):
        answered = {parent for parent in parents.values() if isinstance(parent, str)}
        leaves = [id for id in parents if id not in answered] or list(parents)
        # Of equals, the last in the file.
        newest = max(reversed(leaves), key=lambda id: seconds(time(id)), default=None)
        path = _branch(parents, newest)
    chat.other_branches = [storable(id) for id in parents.keys() - set(path)]
    return path


def seconds(time: Any) -> float:
    """For comparing a file's times. A missing one is the earliest."""
    parsed = parse_time(time or None, UTC)
    return parsed.timestamp() if parsed else 0


def _branch(parents: Mapping[str, Any], leaf: Any) -> list[str]:
    """The ids from the root down to `leaf`."""
    path: dict[str, None] = {}
    while isinstance(leaf, str) and leaf in parents:
        if leaf in path:
            raise InputError("its messages answer each other in a circle.")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))
