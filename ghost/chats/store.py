"""The chats of one workspace."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from ghost.base import passwords
from ghost.base.clock import system_clock
from ghost.base.errors import InputError
from ghost.base.secrets import MARKER, mask, mask_answer
from ghost.chats.fields import parse_content, parse_label, parse_role, parse_time
from ghost.chats.operator import own_words
from ghost.chats.private import asks_privacy
from ghost.chats.recalled import unrecalled
from ghost.chats.types import CLAUDE_CODE, MESSENGER_EXPORTS, Imported, Progress
from ghost.chats.writer import ChatWriter
from ghost.store.chats import Chat
from ghost.store.messages import Message
from ghost.store.redaction import MessageText
from ghost.store.store import Store


class ChatStore:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._zone = store.zone
        # Takes out of memory what rests on chats that have turned private. Not in a transaction.
        self.clear_private: Callable[[], None] = lambda: None

    def record(
        self,
        chat: str,
        role: str,
        content: str,
        *,
        time: datetime | str | float | None = None,
        id: str | None = None,
        name: str | None = None,
        remember: bool = True,
    ) -> Message:
        """Store a pending message. A repeat of one that is stored or forgotten adds nothing."""
        chat = _id(chat)
        if not chat:
            raise InputError("A message needs a chat: pass a name for it, such as 'kiln'.")
        role, content = parse_role(role), parse_content(content)
        name = mask(parse_label(name, "name") or "") or None
        id = parse_label(id, "id") or os.urandom(8).hex()
        said = (parse_time(time, self._zone) or system_clock()).astimezone(self._zone)
        with self._store.transaction(durable=True):
            writer = ChatWriter.of(self._store, chat)
            if not remember or (role == "user" and asks_privacy(content)):
                writer.make_private()
            if passwords.stands_alone(content):
                if writer.locate(id, MARKER)[1]:  # a repeat, which no longer follows its question
                    content = MARKER
                elif not writer.locate(id, content)[1] and (
                    last := self._store.messages.last(chat)
                ):
                    content = mask_answer(content, last.content)
            id, known = writer.locate(id, content)
            message = Message(chat, id, role, name, content, said)
            if not known:
                writer.add(message, "record")
                seq = self._store.messages.seq(chat, id)
                self._store.messages.make_pending(chat, [seq] if seq else [], system_clock())
            return self._store.messages.get(chat, id) or message

    def import_file(
        self, path: str | os.PathLike[str], progress: Progress | None = None
    ) -> Imported:
        """Archive the new messages of a file, folder or ZIP. A bad file stores nothing."""
        from ghost.chats.intake import import_path

        try:
            return import_path(self._store, Path(path).expanduser(), progress)
        finally:
            self.clear_private()

    def period(self, since: datetime | None, until: datetime | None) -> tuple[float, float]:
        """As epoch seconds: from `since`, and up to but not including `until`."""
        start = float("-inf") if since is None else self._epoch(since)
        end = float("inf") if until is None else self._epoch(until)
        if end <= start:
            raise InputError("The date range is empty: `until` must be later than `since`.")
        return start, end

    def release(
        self,
        chats: Iterable[str] | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[str]:
        """Make the archived messages of that period pending. Returns their chats."""
        period, messages = self.period(since, until), self._store.messages
        names = self._store.chats.ids() if chats is None else map(_id, chats)
        first = {chat: messages.first_archived(chat, period) for chat in names}
        began = {chat: time for chat, time in first.items() if time is not None}
        touched = []
        for chat in sorted(began, key=began.__getitem__):
            # One transaction a chat, so that a large backlog lets other writers in.
            with self._store.transaction():
                writer = ChatWriter.of(self._store, chat)
                archived = writer.without_released_copies(messages.archived_seqs(chat, period))
                if messages.make_pending(chat, archived, system_clock()):
                    touched.append(chat)
        return touched

    def chats(self) -> list[Chat]:
        """All chats, the one that ended first at the start."""
        return self._store.chats.all()

    def get(self, chat: str) -> Chat | None:
        return self._store.chats.get(_id(chat))

    def messages(self, chat: str) -> list[Message]:
        """In the order in which they were stored, which a wrong clock cannot upset."""
        return list(self._store.messages.of_chat(_id(chat)).values())

    def speakers(self, chat: str) -> set[str | None]:
        names = self._store.messages.speakers(_id(chat))
        # Such a chat has another side, so the only one who wrote may be the contact.
        return names | {None} if self._interface(_id(chat)) in MESSENGER_EXPORTS else names

    def typed(self, message: Message) -> str:
        """The part of a user's message that is surely its speaker's own words."""
        from ghost.chats.readers import labels, text

        content = unrecalled(message.content)
        is_text = self._interface(message.chat) in (text.INTERFACE, *MESSENGER_EXPORTS)
        return own_words(labels.before_guest(content) if is_text else content)

    def repeats(self, chat: str) -> list[MessageText]:
        """The copies of its messages in the sessions that resumed it."""
        return self._store.redactor.repeats(chat, CLAUDE_CODE)

    def mark_cleared(self, chat: str) -> None:
        """Note that nothing rests on this private chat any more."""
        self._store.chats.mark_cleared(chat)
        ChatWriter.of(self._store, chat).make_resumed_private()  # older versions did not

    def forget(self, chat: str) -> None:
        """Delete a chat, so that reading its file again does not bring it back."""
        chat = _id(chat)
        with self._store.transaction(durable=True):
            if not self.get(chat):
                raise InputError(f"There is no chat '{chat}'.")
            writer = ChatWriter.of(self._store, chat)
            for message in self.messages(chat):
                writer.forget(message)
            self._store.chats.delete(chat)

    def redact(self, chat: str, message_id: str, content: str) -> None:
        """Replace a message's text for good."""
        chat, content = _id(chat), parse_content(content)
        with self._store.transaction(durable=True):
            old = self._store.messages.get(chat, parse_label(message_id, "id"))
            if not old:
                raise InputError(f"The chat '{chat}' has no message '{message_id}'.")
            ChatWriter.of(self._store, chat).forget(old)
            self._store.messages.replace_content(chat, old.id, content)
            # A title sums up the chat, so it may repeat what was just taken out.
            self._store.chats.set_title(chat, "")

    def _interface(self, chat: str) -> str | None:
        found = self._store.chats.get(chat)
        return found.interface if found else None

    def _epoch(self, time: datetime | str) -> float:
        parsed = parse_time(time, self._zone)
        return parsed.timestamp() if parsed else float("-inf")


def _id(chat: object) -> str:
    return parse_label(chat, "chat") or ""
