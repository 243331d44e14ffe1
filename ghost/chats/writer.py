"""Storing each message of a chat once, and never a forgotten one. Needs a transaction."""

from typing import Self

from ghost.base.clock import system_clock
from ghost.chats.fields import digest
from ghost.chats.types import CLAUDE_CODE, WHATSAPP_EXPORT
from ghost.store.chats import Chat
from ghost.store.messages import Message
from ghost.store.store import Store


class ChatWriter:
    def __init__(self, store: Store, chat: str, origin: str | None = None) -> None:
        """`origin` is the id of the chat's fingerprint, if its file gave it no id."""
        self._store, self._chat, self._origin = store, chat, origin
        # Such a chat is named after its file, and forgetting must outlast a new file name.
        self._scope = origin or chat

    @classmethod
    def of(cls, store: Store, chat: str) -> Self:
        return cls(store, chat, store.chats.origin(chat))

    def locate(self, id: str, content: str, interface: str = "") -> tuple[str, bool]:
        """The id that this text has or would get, and whether it is stored or forgotten.

        Other text under a taken id gets an id of its own, so neither text is lost.
        """
        stored = self._store.messages.content(self._chat, id)
        is_repeat = interface == CLAUDE_CODE and self._in_any_session(id, content)
        if stored == content or is_repeat or self._has_tombstone(id, content):
            return id, True
        other = f"{id}~{digest(content).hex()}"
        if self._has_tombstone(other, content):
            return other, True
        if stored is None:
            return id, False
        return other, self._store.messages.seq(self._chat, other) is not None

    def add(
        self, message: Message, interface: str, *, title: str = "", source: str | None = None
    ) -> None:
        """Store an archived message, and its chat if that is new."""
        if interface == CLAUDE_CODE and self._in_any_session("private", message.id):
            self.make_private()
        if not self._store.chats.touch(self._chat, message.time):
            chat = Chat(self._chat, title, interface, self._has_tombstone("private"), message.time)
            self._store.chats.add(chat, source, self._origin)
        self._store.messages.add(message)
        if interface == CLAUDE_CODE and self._has_tombstone("private"):
            self._add_for_all_sessions("private", message.id)

    def make_private(self) -> None:
        self._add_tombstone("private")  # so it holds even if the chat is forgotten and starts again
        chat = self._store.chats.get(self._chat)
        if chat and not chat.private:
            self._store.chats.make_private(self._chat)
            self.make_resumed_private()

    def make_resumed_private(self) -> None:
        """The sessions that resume this one, now or later."""
        if self._interface() == CLAUDE_CODE:
            for message in self._store.messages.of_chat(self._chat).values():
                self._add_for_all_sessions("private", message.id)
            for chat in {row.chat for row in self._store.redactor.repeats(self._chat, CLAUDE_CODE)}:
                self.of(self._store, chat).make_private()

    def without_released_copies(self, seqs: list[int]) -> list[int]:
        """Of messages about to become pending, those that have not done so in another session."""
        if self._interface() != CLAUDE_CODE:
            return seqs
        messages, first = self._store.messages, []
        for seq in seqs:
            if message := messages.at(seq):
                key = "released", message.id, message.content, str(message.time.timestamp())
                if self._in_any_session(*key):
                    messages.skip_copy(seq, system_clock())
                else:
                    self._add_for_all_sessions(*key)
                    first.append(seq)
        return first

    def forget(self, message: Message) -> None:
        """Keep a digest of its id and text, so that it is never stored again."""
        self._add_tombstone(message.id, message.content)
        self._add_tombstone(*_identity(message, self._interface()))
        if self._interface() == CLAUDE_CODE:
            self._add_for_all_sessions(message.id, message.content)

    def is_edit_of_forgotten(self, message: Message, interface: str) -> bool:
        """An edit most often still says what was to be forgotten."""
        return self._has_tombstone(*_identity(message, interface))

    def _interface(self) -> str:
        chat = self._store.chats.get(self._chat)
        return chat.interface if chat else ""

    def _add_tombstone(self, *parts: str) -> None:
        self._store.fingerprints.add_forgotten(digest(self._scope, *parts))

    def _has_tombstone(self, *parts: str) -> bool:
        return self._store.fingerprints.is_forgotten(digest(self._scope, *parts))

    def _add_for_all_sessions(self, *parts: str) -> None:
        self._store.fingerprints.add_forgotten(digest("", *parts))  # no chat has an empty id

    def _in_any_session(self, *parts: str) -> bool:
        return self._store.fingerprints.is_forgotten(digest("", *parts))


def _identity(message: Message, interface: str) -> tuple[str, ...]:
    """What an edit leaves as it was. WhatsApp's export has no ids."""
    known_by = message.name if interface == WHATSAPP_EXPORT else message.id.partition("~")[0]
    return known_by or "", message.role, str(message.time.timestamp())
