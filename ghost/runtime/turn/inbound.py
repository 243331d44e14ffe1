"""Handling replies to, and edits of, earlier messages on a channel."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from ghost.base.errors import InputError
from ghost.base.text import head
from ghost.chats.operator import quoted
from ghost.chats.scores import Scores, awaits_answer, parse_score
from ghost.runtime.turn.conversation import Conversation, is_command
from ghost.runtime.turn.turn import SCORE_COMMAND, Answer, Incoming
from ghost.store.inbox import InboundMessage
from ghost.store.store import Store

QUOTE_TOKENS = 100
EDITED = "(Edited)"


@dataclass(frozen=True)
class InboundHandler:
    store: Store
    scores: Scores
    person: str
    conversation: Conversation
    inbound: InboundMessage
    sender: Incoming  # what is known of the sender; only a guest has a name in it

    def answer(self) -> Answer:
        inbound, conversation = self.inbound, self.conversation
        if inbound.kind == "notice":
            return Answer("notice", conversation.chat, inbound.text)
        # Stored before a crash. Other words under the same id would be a second message.
        if (
            stored := self.store.messages.content(conversation.chat, inbound.id)
        ) and not is_command(stored):
            return conversation.send(stored)
        command = SCORE_COMMAND.fullmatch(inbound.text)
        if command and self.sender.name:
            raise InputError("Only the owner of this memory scores its replies.")
        score = parse_score(command[1] or "" if command else inbound.text)
        if not command and (conversation.state.picker or not self.sender.scoring):
            score = None
        if inbound.kind == "edit":
            return self._edit(score)
        reply = self.store.outbox.reply_at(self.person, inbound.target)
        if score is not None and inbound.target:
            if not reply:
                raise InputError("That is no reply that I know, so nothing was scored.")
            if command or not self._is_asking(*reply):
                return self._vote(*reply, score)
        is_pick = conversation.state.picker and inbound.text.strip().rstrip(".)").isdecimal()
        if not inbound.target or is_pick or is_command(inbound.text):
            return conversation.send(inbound.text)
        return conversation.send(
            self._quote(*(reply or (conversation.chat, inbound.target))) + inbound.text
        )

    def _edit(self, score: int | None) -> Answer:
        inbound, conversation = self.inbound, self.conversation
        if score is not None and (
            scored := self.store.outbox.scored_by(self.person, inbound.target)
        ):
            return self._vote(*scored, score)
        # An edit must not carry the words of a private or forgotten chat into this one.
        if (old := self.store.messages.content(conversation.chat, inbound.target)) is None:
            raise InputError("That is no message of this chat, so the edit was not taken.")
        if f"\n\n{old}".endswith(f"\n\n{inbound.text}"):  # Telegram reports other changes as edits
            return Answer("notice", conversation.chat)
        first = inbound.target or ""
        for id in [first, *self.store.inbox.edits_of(self.person, first)]:
            self.store.messages.withdraw(conversation.chat, id)
        return conversation.send(f"{EDITED}\n{inbound.text}")

    def _is_asking(self, chat: str, reply: str) -> bool:
        """Whether it is the last word of this chat, and a number could be the answer to it."""
        last = self.store.messages.last(chat) if chat == self.conversation.chat else None
        return bool(last and last.id == reply and awaits_answer(last.content))

    def _vote(self, chat: str, reply: str, score: int) -> Answer:
        if self.store.messages.content(chat, reply) is None:
            raise InputError("That reply was forgotten, so nothing was scored.")
        at = datetime.fromtimestamp(self.inbound.time, UTC)
        vote = self.scores.vote(chat, reply, score, at=at, surface=self.sender.surface)
        return Answer("score", chat, message=reply, vote=vote)

    def _quote(self, chat: str, message: str) -> str:
        """From Ghost's copy, as the service's may hold what is private or has been forgotten."""
        found, text = self.store.chats.get(chat), self.store.messages.content(chat, message)
        if not found or not text or (found.private and chat != self.conversation.chat):
            return ""
        start = head(text, QUOTE_TOKENS)
        return quoted(start + "…" * (start != text)) + "\n\n"
