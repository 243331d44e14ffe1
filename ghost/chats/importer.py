"""Importing a file: check and mask all of it into a spool, then store that in short batches.

So a bad line stores nothing, a file that grows meanwhile is read once, and other writers wait for
one batch at most. An import that is cut short is finished by running it again.
"""

from __future__ import annotations

import pickle
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from ghost.base.errors import InputError, StorageError
from ghost.base.passwords import QUESTION
from ghost.base.secrets import mask, mask_answer
from ghost.chats import readers
from ghost.chats.edits import ChatEdits
from ghost.chats.fields import digest, storable
from ghost.chats.files import InputFile
from ghost.chats.fingerprints import origin_of
from ghost.chats.readers.source import ChatSource, ParsedChat
from ghost.chats.types import WHATSAPP_EXPORT, Imported
from ghost.chats.writer import ChatWriter
from ghost.store.messages import Message
from ghost.store.store import Store

_BATCH_MESSAGES = 1000
_BATCH_CHARACTERS = 4_000_000
_READING_SHARE = 0.7  # of the time that a file takes; the rest is storing


class _Spooled(NamedTuple):
    chat: int  # its number in the file
    id: str
    weak_id: bool  # made from words alone, which another file may say again in the same chat
    role: str
    name: str | None
    content: str
    time: float | None
    is_timed: bool  # exactly
    edited: bool


@dataclass
class _FileChat:
    number: int
    conversation: ParsedChat
    digests: bytearray
    has_ids: bool = False
    has_weak_ids: bool = False
    previous: str = ""  # the end of the message read last
    # Known once the first of its messages is stored:
    id: str = ""
    origin: str = ""
    title: str = ""
    edits: ChatEdits | None = None  # if the chat was stored before


@dataclass
class _Import:
    store: Store
    source: ChatSource
    interface: str = ""
    chats: list[_FileChat] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # to store, by a speaker's label

    def read(self) -> Iterator[list[_Spooled]]:
        self.source.own_bots = self.store.inbox.bots()
        self.interface, entries = readers.read(self.source)
        chats: dict[ParsedChat, _FileChat] = {}
        repeats: Counter[bytes] = Counter()
        batch: list[_Spooled] = []
        size = 0
        for entry in entries:
            conversation = entry.conversation
            if conversation not in chats:
                head = bytearray(digest(conversation.id or ""))
                chats[conversation] = _FileChat(len(chats), conversation, head)
            chat = chats[conversation]
            content = mask_answer(entry.content, chat.previous)
            chat.previous = content[-QUESTION:]
            time = entry.time.timestamp() if entry.time else None
            exact = None if entry.rough_time else time
            key = digest(entry.id, entry.role, entry.name, content, exact)
            chat.digests += key
            id = entry.id
            if id is None:
                said = digest(chat.number, key.hex())
                repeats[said] += 1
                id = digest(key.hex(), repeats[said]).hex()
            weak = entry.id is None and exact is None
            chat.has_weak_ids |= weak
            chat.has_ids |= entry.id is not None
            said_by = entry.role, entry.name
            marks = exact is not None, entry.edited
            batch.append(_Spooled(chat.number, id, weak, *said_by, content, time, *marks))
            size += len(content)
            if len(batch) >= _BATCH_MESSAGES or size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        yield batch
        self.chats, self.names = list(chats.values()), self.source.speakers.names()

    def save(self, batch: list[_Spooled]) -> int:
        """Returns how many messages were new."""
        added = 0
        writers: dict[int, ChatWriter] = {}
        for item in batch:
            chat = self.chats[item.chat]
            writer = writers.get(item.chat) or writers.setdefault(item.chat, self._writer(chat))
            id = digest(chat.origin, item.id).hex() if item.weak_id else item.id
            id, known = writer.locate(id, item.content, self.interface)
            seconds = self.source.modified if item.time is None else item.time
            time = datetime.fromtimestamp(seconds, self.store.zone)
            name = item.name and self.names.get(item.name, item.name)
            message = Message(chat.id, id, item.role, name, item.content, time)
            is_new = not (known or writer.is_edit_of_forgotten(message, self.interface))
            if is_new:
                writer.add(message, self.interface, title=chat.title, source=self.source.address)
                added += 1
            if chat.edits:
                chat.edits.see(
                    message, is_new=is_new, is_timed=item.is_timed, is_marked=item.edited
                )
        return added

    def _writer(self, chat: _FileChat) -> ChatWriter:
        named = chat.conversation.id
        first = not chat.id
        if first:
            if chat.has_weak_ids or not named:
                place = digest(self.source.address, named or chat.number)
                known, is_timed = self.store.fingerprints, self.interface == WHATSAPP_EXPORT
                chat.origin = origin_of(known, bytes(chat.digests), place, is_timed=is_timed)
            chat.id = named or self._chat_for(chat.origin)
            chat.title = mask(chat.conversation.title)
        writer = (
            ChatWriter.of(self.store, named)
            if named
            else ChatWriter(self.store, chat.id, chat.origin)
        )
        if first and (stored := self.store.chats.get(chat.id)) and (chat.has_ids or not named):
            messages, branches = self.store.messages, chat.conversation.other_branches
            stored_until = messages.last_seq(), stored.last_time.timestamp()
            chat.edits = ChatEdits(messages, chat.id, *stored_until, chat.has_ids, branches)
        if first and chat.conversation.private:
            writer.make_private()
        return writer

    def _chat_for(self, origin: str) -> str:
        if chat := self.store.chats.with_origin(origin):
            return chat.id
        name = unicodedata.normalize("NFC", storable(self.source.path.stem))
        stem = re.sub(r"\W+", "-", mask(name))[:40].strip("-") or "chat"
        short = f"{stem}-{origin[:6]}"
        return f"{stem}-{origin}" if self.store.chats.get(short) else short


def import_file(
    store: Store, file: InputFile, advance: Callable[[float], None], cache: dict[Path, Any]
) -> Imported:
    path, folder = file.path, store.db.path.parent
    added = total = 0
    try:
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(file.open(lambda read: advance(read * _READING_SHARE)))
                job = _Import(store, ChatSource(file, stream, store.zone, folder, cache))
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            spool = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            batches = _spool(spool, job.read())
            if private := job.source.private:
                with store.transaction(durable=True):
                    for chat in private:
                        ChatWriter.of(store, chat).make_private()
            for number in range(1, batches + 1):
                batch = pickle.load(spool)
                with store.transaction():
                    added += job.save(batch)
                total += len(batch)
                advance(_READING_SHARE + (1 - _READING_SHARE) * number / batches)
            for edits in filter(None, (chat.edits for chat in job.chats)):
                with store.transaction():
                    edits.apply()
    except OSError as error:
        raise StorageError(f"Cannot import {path}: {folder}: {error.strerror}.") from error
    warnings, errors = job.source.warnings, job.source.errors
    if file.named and not (total or errors or warnings):
        warnings.append(f"{path}: holds no messages.")
    chats = [chat for chat in dict.fromkeys(each.id for each in job.chats) if store.chats.get(chat)]
    return Imported(path, chats, added, total - added, warnings, errors)


def _spool(spool: IO[bytes], batches: Iterator[list[_Spooled]]) -> int:
    """Write the batches, go back to the first, and return how many there are."""
    written = 0
    for batch in batches:
        pickle.dump(batch, spool)
        written += 1
    spool.seek(0)
    return written
