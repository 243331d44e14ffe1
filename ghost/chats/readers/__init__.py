"""One reader for each format. To add one, write a module like these and list it in READERS."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, Protocol

from ghost.base.errors import InputError
from ghost.chats.readers import chat_file, claude_code, openai
from ghost.chats.readers.source import Entry, Source


class Reader(Protocol):
    INTERFACE: str
    DESCRIPTION: str

    def matches(self, first: Any) -> bool:
        """Whether a file that starts with this JSON value is in the reader's format."""

    def read(self, values: Iterator[Any], source: Source) -> Iterator[Entry]:
        """The messages. An InputError raised here is given the file and line."""


READERS: list[Reader] = [chat_file, openai, claude_code]


def read(source: Source) -> tuple[str, Iterator[Entry]]:
    """The format's name, found from the file's shape, and its messages."""
    values = source.values()
    try:
        first = next(values)
    except StopIteration:
        return "", iter(())
    except InputError as error:
        raise InputError(f"{source.where}: {error} {_formats()}") from error
    for reader in READERS:
        if reader.matches(first):
            return reader.INTERFACE, _located(reader.read(chain([first], values), source), source)
    raise InputError(f"{source.where}: not a known chat format. {_formats()}")


def _formats() -> str:
    return f"Ghost reads {'; '.join(reader.DESCRIPTION for reader in READERS)}."


def _located(entries: Iterator[Entry], source: Source) -> Iterator[Entry]:
    try:
        yield from entries
    except InputError as error:
        raise InputError(f"{source.where}: {error} Nothing was read from this file.") from error
