"""A file as the JSON values in it, and what readers make of those."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, TextIO

from ghost.base.errors import InputError
from ghost.chats.fields import ROLE_ALIASES, keyword, shown, storable
from ghost.chats.files import HEAD_BYTES, InputFile
from ghost.chats.readers.json_stream import JsonStream, is_cut, is_garbled
from ghost.chats.readers.speakers import Speakers

MAX_VALUE_CHARACTERS = 128_000_000  # one line of JSON Lines, or a whole JSON document
MAX_TEXT_CHARACTERS = 32_000_000
MAX_WARNINGS = 20  # of one file

_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|$))')
_CHAT_KEY = re.compile(
    r'(?i)"(?:role|messages|messagesTree|mapping|chat_messages|sessionId|leafUuid|snapshot|payload)"\s*:'
)


class NotAChat(InputError):
    """The file is something else. In a folder or ZIP that is no fault."""


class OtherExport(NotAChat):
    """The file holds chats, in a form that is not read."""


@dataclass(eq=False)
class ParsedChat:
    """One chat in one file. A reader may fill in title and privacy until the file ends."""

    id: str | None = None
    title: str = ""
    private: bool = False
    # If the file has the chat's whole tree: the ids of messages that an edit has left behind.
    other_branches: Collection[str] | None = None


@dataclass(frozen=True)
class ParsedMessage:
    """A message as its file gives it, with each field passed through `ghost.chats.fields`."""

    conversation: ParsedChat
    role: str
    content: str
    id: str | None = None
    name: str | None = None
    time: datetime | None = None
    rough_time: bool = False  # it may differ in the next export, so it is no part of the identity
    edited: bool = False  # only formats that may hold part of a chat in a file need to say so


class ChatSource:
    def __init__(
        self,
        file: InputFile,
        stream: io.BufferedReader,
        zone: tzinfo,
        scratch: Path | None = None,
        cache: dict[Path, Any] | None = None,
    ) -> None:
        self.file = file
        self.scratch = scratch  # the folder for temporary files
        self.cache = {} if cache is None else cache  # by folder: what the files of one import share
        self.path = file.path
        self.address = storable(str(file.path.resolve()))
        self.zone = zone
        self.modified = file.modified
        self.head = stream.peek(HEAD_BYTES).decode("utf-8-sig", "replace")
        # A bad byte is judged with its line: a live file can end in half a character.
        self._stream = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        self.json = JsonStream(self._stream, MAX_VALUE_CHARACTERS)
        self.speakers = Speakers()
        self.own_bots: list[str] = []  # the ids of the workspace's own, on Telegram
        self.warnings: list[str] = []
        self.errors: list[str] = []  # parts of the file that were left out
        self.garbled = False  # whether its text has bytes that are not UTF-8
        self.line = 0  # of the value being read; 0 in a document that spans lines
        self.item = 0  # of the message being read, where a value holds a list of them
        self._conversations: dict[str | None, ParsedChat] = {}

    @property
    def where(self) -> str:
        line = f":{self.line}" if self.line else ""
        return f"{self.path}{line}" + (f", message {self.item}" if self.item else "")

    def conversation(self, id: str | None) -> ParsedChat:
        if id not in self._conversations:
            self._conversations[id] = ParsedChat(id)
        return self._conversations[id]

    def is_read(self, value: object, read: Container[str], left_out: Container[str] = ()) -> bool:
        """Whether messages of this role or type are read. One that is in neither is reported."""
        word = keyword(value)
        if word not in read and word not in left_out and len(self.warnings) < MAX_WARNINGS:
            warning = f"{self.path}: left out messages of the unknown role or type {shown(value)}."
            if warning not in self.warnings:
                self.warnings.append(warning)
        return word in read

    def role(self, value: object) -> str | None:
        """`user` or `assistant`, by any of their names. None for a message that is left out."""
        role = ROLE_ALIASES.get(keyword(value), value)
        is_read = self.is_read(role, ("user", "assistant"), ("system", "tool"))
        return keyword(role) if is_read else None

    @property
    def private(self) -> list[str]:
        """The ids of the private conversations, even of those that gave no message."""
        return [id for id, each in self._conversations.items() if id and each.private]

    @property
    def is_json(self) -> bool:
        meant = self.path.suffix.lower() in (".json", ".jsonl") and self.has_chat_keys
        return meant or bool(_JSON.match(self.head)) or not self.head.strip()

    @property
    def has_chat_keys(self) -> bool:
        return bool(_CHAT_KEY.search(self.head.replace("\0", "")))  # also in UTF-16

    def text(self) -> str:
        """The whole of a file that is not JSON."""
        if self.head.count("\0") > len(self.head) // 20:
            raise NotAChat("not UTF-8 text. Save it as UTF-8.")
        text = self._stream.read(MAX_TEXT_CHARACTERS + 1)
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(f"over the limit of {MAX_TEXT_CHARACTERS:,} characters. Split it.")
        self.garbled = is_garbled(text)
        return text

    def pieces(self, start: str) -> Iterator[str]:
        """The parts of a text of any size that each begin with `start`."""
        waiting, is_first = "", True
        while chunk := self._stream.read(max(HEAD_BYTES, len(waiting))):
            if is_garbled(chunk):
                raise InputError("not UTF-8 text. Save it as UTF-8.")
            *whole, waiting = (waiting + chunk).split(start)
            if len(waiting) > MAX_TEXT_CHARACTERS:
                raise InputError(f"a part is over {MAX_TEXT_CHARACTERS:,} characters long.")
            yield from (start + piece for piece in whole[is_first:])
            is_first &= not whole
        if not is_first:
            yield start + waiting

    def values(self) -> Iterator[Any]:
        """Each line's value, or else the one JSON document."""
        stream = self._stream
        started = False
        while text := stream.readline(MAX_VALUE_CHARACTERS + 1):
            self.line, self.item = self.line + 1, 0
            if text.isspace():
                continue
            if not started and not re.match(r"\s*[\[{]", text):
                _check(text)
                raise InputError("not a known chat format: this line is not JSON.")
            try:
                value = _decode(text, cut_ok=not text.endswith("\n"))
            except json.JSONDecodeError as error:
                if not started:
                    yield self._document(text, stream, error)
                elif _is_half_written(text, error):
                    self.warnings.append(f"{self.where}: unfinished line, left for next time.")
                else:
                    raise _not_json(error) from error
                return
            started = True
            yield value

    def _document(self, first: str, stream: TextIO, problem: json.JSONDecodeError) -> Any:
        rest = stream.read(MAX_VALUE_CHARACTERS + 1 - len(first))
        try:
            value = _decode(first + rest)
        except json.JSONDecodeError as error:
            # JSON Lines whose first line lacks its end: the parser only notices on the second.
            if first.lstrip()[0] == "{" and re.match(r"\s*(?:\{|$)", rest):
                raise _not_json(problem) from error
            self.line += error.lineno - 1
            raise _not_json(error) from error
        self.line = 0
        return value


def _decode(text: str, *, cut_ok: bool = False) -> Any:
    _check(text, cut_ok=cut_ok)
    try:
        # Not strict: a tab typed inside a string is plain enough. A BOM marks joined files.
        return json.loads(text.removeprefix("\ufeff").rstrip(), strict=False)
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError("JSON that is nested too deeply, or has an endless number.") from error


def _check(text: str, *, cut_ok: bool = False) -> None:
    if len(text) > MAX_VALUE_CHARACTERS:
        raise InputError(
            f"one JSON value is over the limit of {MAX_VALUE_CHARACTERS:,} characters. "
            "Save it as JSON Lines."
        )
    if "\0" in text[:4] or is_garbled(text[:-3] if cut_ok else text):
        raise InputError("not UTF-8 text. Save it as UTF-8.")


def _is_half_written(text: str, error: json.JSONDecodeError) -> bool:
    """Whether more characters could still make this last line whole."""
    return not text.endswith("\n") and text.lstrip()[:1] in "{[" and is_cut(error)


def _not_json(error: json.JSONDecodeError) -> InputError:
    return InputError(f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}.")
