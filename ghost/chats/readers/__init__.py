"""One reader for each format. To add one, write a module like these and list it below."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Protocol

from ghost.base.errors import InputError
from ghost.base.secrets import mask
from ghost.chats.fields import listed, storable, table
from ghost.chats.files import HEAD_BYTES
from ghost.chats.private import asks_privacy
from ghost.chats.readers import (
    chat_file,
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    cursor,
    discord,
    gemini,
    librechat,
    open_webui,
    openai,
    slack,
    telegram,
    text,
    unread,
    whatsapp,
)
from ghost.chats.readers.json_stream import preview
from ghost.chats.readers.source import ChatSource, NotAChat, OtherExport, ParsedMessage

Messages = Iterator[ParsedMessage]


class Format(Protocol):
    INTERFACE: str
    NAME: str

    def matches(self, first: Any) -> bool:
        """Whether a file that starts with this JSON value is in the format."""


class Reader(Format, Protocol):
    def read(self, values: Iterator[Any], source: ChatSource) -> Messages:
        """The messages in whole values. An InputError raised here is given the file and line."""


class ExportReader(Format, Protocol):
    """For one value of any size. `matches` is shown only the start of it."""

    def read(self, source: ChatSource) -> Messages:
        """The messages in `source.json`."""


READERS: list[Reader] = [cursor, chat_file, openai, claude_code, codex]
EXPORT_READERS: list[ExportReader] = [
    chatgpt,
    claude_ai,
    gemini,
    open_webui,
    librechat,
    telegram,
    slack,
    discord,
]


def read(source: ChatSource) -> tuple[str, Messages]:
    """The format's name, found from the file's shape, and its messages."""
    try:
        interface, entries = _choose(source)
    except claude_ai.Manifest:
        raise
    except OtherExport as error:
        raise OtherExport(f"{source.where}: {error}") from error
    except NotAChat as error:
        raise NotAChat(f"{source.where}: {error} {formats()}") from error
    except InputError as error:
        # Among other files, a broken one is worth naming only if it was meant to be a chat.
        kind = NotAChat if source.is_json and not source.has_chat_keys else InputError
        raise kind(f"{source.where}: {error}") from error
    return interface, _located(_with_privacy(entries), source)


def formats() -> str:
    names = ", ".join(reader.NAME for reader in (*READERS, *EXPORT_READERS))
    return f"Ghost reads {text.NAME}, and these: {names}, WhatsApp."


def _choose(source: ChatSource) -> tuple[str, Messages]:
    if source.head.startswith(cursor.DATABASE_START):
        return cursor.INTERFACE, cursor.read_database(source)
    if gemini.is_html(source.head):
        return gemini.INTERFACE, gemini.read(source)
    start = preview(source.head) if source.is_json else None
    for export in EXPORT_READERS:
        if export.matches(start):
            return export.INTERFACE, export.read(source)
    claude_ai.check_manifest(start, source)
    if what := unread.other_export(source.head):
        raise OtherExport(f"it seems to be {what}")
    if source.file.only_identified:
        raise NotAChat("not a known chat format.")
    try:
        return _json(source, start) if source.is_json else _text(source)
    except InputError as error:
        if what := unread.other_kind(source.head):
            raise NotAChat(f"it seems to be {what}, and not a chat.") from error
        raise


def _text(source: ChatSource) -> tuple[str, Messages]:
    lines = text.lines_of(source.text())
    if heads := whatsapp.heads(lines):
        return whatsapp.INTERFACE, whatsapp.read(lines, heads, source)
    return text.INTERFACE, text.read(lines, source)


def _json(source: ChatSource, start: Any) -> tuple[str, Messages]:
    if not source.file.named and (not source.has_chat_keys or _is_half_a_message(start)):
        raise NotAChat("not a known chat format.")
    may_be_read = source.has_chat_keys or any(reader.matches(start) for reader in READERS)
    if source.file.size > HEAD_BYTES and _record(start) and not may_be_read:
        raise _unknown(start)  # and not only after all of it is in memory
    values = source.values()
    for first in islice(values, 1):
        for reader in READERS:
            if reader.matches(first):
                return reader.INTERFACE, reader.read(chain([first], values), source)
        if table(first).get("type") == "thread.started":
            raise NotAChat(
                "the output of `codex exec --json` lacks the prompts. Import the rollout."
            )
        raise _unknown(first)
    return "", iter(())


def _unknown(first: Any) -> NotAChat:
    keys = ", ".join(f"'{mask(storable(key))[:30]}'" for key in islice(_record(first), 6))
    return NotAChat(f"not a known chat format: it is JSON{keys and f' with the keys {keys}'}.")


def _record(first: Any) -> dict[str, Any]:
    return table(next(iter(listed(first)), first))


def _is_half_a_message(first: Any) -> bool:
    """Such as an item of a to-do list, with `content`, or of a staff list, with `role`."""
    record = _record(first)
    if cursor.matches(first) or not chat_file.matches(record):
        return False
    keys = chat_file.lowered(record).keys()
    return "role" not in keys or not {"content", "text", "tool_calls"} & keys


def _with_privacy(entries: Messages) -> Messages:
    for entry in entries:
        entry.conversation.private |= entry.role == "user" and asks_privacy(entry.content)
        yield entry


def _located(entries: Messages, source: ChatSource) -> Messages:
    try:
        yield from entries
    except (InputError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else "it is nested too deeply."
        raise InputError(f"{source.where}: {cause} Nothing was read from this file.") from error
