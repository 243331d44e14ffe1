"""One person on a channel: what they sent is stored, then answered once, in the order it was sent.

Handling a message is safe to repeat. It ends in one transaction that empties its row in the inbox,
saves which chat the person is in, and fills the outbox.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import dropwhile

from ghost.base.clock import system_clock
from ghost.base.config import Config
from ghost.base.errors import InputError
from ghost.base.text import one_line
from ghost.chats.fields import digest, parse_content
from ghost.chats.operator import GUEST
from ghost.chats.scores import check_surface
from ghost.chats.senders import everyone, is_owner
from ghost.runtime.runtime import Runtime
from ghost.runtime.turn.conversation import Conversation
from ghost.runtime.turn.inbound import InboundHandler
from ghost.runtime.turn.run_results import report_runs
from ghost.runtime.turn.splitting import parts
from ghost.runtime.turn.turn import Answer, Incoming, Listener
from ghost.store.inbox import ConversationState, InboundMessage
from ghost.store.spawned_runs import SpawnedRuns
from ghost.store.store import Store

KEEP_DAYS = 30  # WhatsApp delivers again for 7
LATE = "That command arrived after a later one, so it changes nothing."
SPENT = "You have reached today's limit, so nothing more is answered. Write again tomorrow."


def prune(store: Store, config: Config) -> None:
    old = time.time() - KEEP_DAYS * 86400
    people = [f"{surface}-{sender}" for surface, sender in everyone(config)]
    inbox, outbox = store.inbox, store.outbox
    with store.transaction():
        for surface in config.channels.configured():  # one that is turned off loses nothing
            inbox.drop_unlisted(surface, people)
            outbox.drop_unlisted(surface, people)
        inbox.delete_handled(old)
        outbox.delete_sent(old)


class Mailbox:
    """Any thread may `receive`. One at a time may `answer`, and one may work the `outbox`."""

    def __init__(
        self,
        runtime: Runtime,
        surface: str,
        sender: str,
        take: Callable[[Incoming, Listener], Answer],
        config: Callable[[], Config],
        closing: threading.Event,
    ) -> None:
        check_surface(surface)
        self._runtime, self._store = runtime, runtime.store
        self._surface, self._sender, self.person = surface, sender, f"{surface}-{sender}"
        self._take, self._config, self._closing = take, config, closing
        self._inbox, self.outbox = runtime.store.inbox, runtime.store.outbox

    @property
    def is_closing(self) -> bool:
        return self._closing.is_set()

    def receive(self, inbound: InboundMessage) -> bool:
        """On disk once this returns. False if it has come before."""
        name = one_line(parse_content(inbound.name or ""))[:60]
        clean = replace(inbound, text=parse_content(inbound.text), name=name)
        with self._store.transaction(durable=True):
            if is_new := self._inbox.add(self.person, clean):
                self.outbox.unpark(self.person)
            if self._surface == "telegram" and inbound.kind != "notice":
                self._inbox.add_bot(inbound.id.partition("-")[0])
        return is_new

    def next(self) -> InboundMessage | None:
        return self._inbox.next(self.person)

    def answer(self, inbound: InboundMessage, cancel: threading.Event) -> None:
        """If it is cancelled, or the disk fails, the message stays for the next time."""
        before, is_late = self._begin(inbound)
        config, at = self._config(), datetime.fromtimestamp(inbound.time, UTC)
        # A guest's vote would shape the playbook as the owner's does, so guests do not score.
        owner = is_owner(config, self._sender)
        name = None if owner else f"{inbound.name or self._sender}{GUEST}"
        scoring = owner and getattr(config.reflection.scoring, self._surface)
        sender = Incoming("", "", self._surface, inbound.id, name, at, scoring=scoring)

        def take(chat: str, text: str, private: bool) -> Answer:
            # Refused before it is stored, as a stored message is reflected on. One that was
            # stored before a crash may have its reply already.
            if not owner and self._is_spent() and not self._store.messages.get(chat, inbound.id):
                return Answer("notice", chat, SPENT)
            incoming = replace(sender, chat=chat, text=text, private=private)
            return self._take(incoming, Listener(cancel=cancel))

        # After a crash, /new must lead to the same chat as it did before.
        suffix = digest(self.person, inbound.id).hex()[:8]
        conversation = Conversation(take, self._runtime.chats.chats, self.person, lambda: suffix)
        conversation.restore(before)
        handler = InboundHandler(
            self._store, self._runtime.scores, self.person, conversation, inbound, sender
        )
        try:
            answer = handler.answer()
        except InputError as error:
            answer = Answer("notice", before.chat, str(error))
        except Exception:
            if (
                conversation.private and not is_late
            ):  # /private holds, though the words after it failed
                self._inbox.set_state(self.person, conversation.state)
            raise
        if answer.kind == "error" and (cancel.is_set() or self._closing.is_set()):
            return
        if answer.kind == "error" and not owner:  # a cause may name the owner's files or account
            answer = replace(answer, text="Something failed on this side.")
            if self._is_spent():
                answer = Answer("notice", answer.chat, SPENT)
        after, usage = conversation.state, self._runtime.usage
        with self._store.transaction(durable=True):
            is_refused = (answer.kind, answer.text) == ("notice", SPENT)
            if is_refused and not usage.is_first_refusal(self.person, system_clock()):
                answer = replace(answer, text="")
            if is_late and after.private and after.chat != before.chat:
                self._withdraw_since(before.chat, at)
            if not is_late or self._current().chat == before.chat:
                if is_late and after.chat != before.chat and answer.kind == "notice":
                    warning = f"This arrived late: what you sent after it is in {before.chat}."
                    answer = replace(answer, text=f"{answer.text} {warning}")
                self._inbox.set_state(self.person, after)
            elif after != before and answer.kind == "notice":
                answer = replace(answer, text=LATE)
            self._finish(inbound, answer)

    def give_up(self, inbound: InboundMessage, cause: str) -> None:
        """Answer with the cause, so that one message cannot hold up all after it."""
        with self._store.transaction(durable=True):
            self._finish(inbound, Answer("notice", "", f"No reply: {parse_content(cause)}"))

    def queue_run_reports(self) -> None:
        """A report is stored in its chat first, so any that is not in the outbox is due."""
        spawned = SpawnedRuns(self._store.db, self._store.zone)
        for chat in spawned.chats(f"{self.person}-"):
            report_runs(self._runtime, chat, system_clock())
            for message in spawned.unsent_reports(chat):
                with self._store.transaction(durable=True):
                    self._queue_reply(chat, message)

    def _is_spent(self) -> bool:
        return self._runtime.usage.is_spent(self.person, system_clock())

    def _current(self) -> ConversationState:
        if not (state := self._inbox.state(self.person)):
            state = Conversation(self._take, list, self.person).state
            self._inbox.set_state(self.person, state)
        return state

    def _begin(self, inbound: InboundMessage) -> tuple[ConversationState, bool]:
        """The chat that it was sent in, and whether a later message has overtaken it.

        A message that was sent in a private chat goes there, even if /new has arrived before it.
        """
        with self._store.transaction(durable=True):
            later = self._inbox.state_after(self.person, inbound.time)
            return self._inbox.begin(self.person, inbound.id, later or self._current()), bool(later)

    def _withdraw_since(self, chat: str, time: datetime) -> None:
        """What overtook `/private` was meant to leave no memory, and nor do the replies to it."""
        messages = self._store.messages.of_chat(chat).values()
        for message in dropwhile(lambda m: m.role != "user" or m.time <= time, messages):
            self._store.messages.withdraw(chat, message.id)

    def _finish(self, inbound: InboundMessage, answer: Answer) -> None:
        self._inbox.finish(self.person, inbound.id)
        self.outbox.unpark(self.person)
        if answer.kind == "score":
            scoring = inbound.target if inbound.kind == "edit" else inbound.id
            self.outbox.add_reaction(
                self.person, scoring or inbound.id, answer.chat, answer.message
            )
        elif answer.kind == "reply" and answer.message:
            held = answer.run.id if answer.run and answer.run.status == "held" else None
            waits = held and f"What this turn changes or starts waits for `ghost approve {held}`."
            footer = "\n".join(filter(None, (waits, answer.invitation)))
            self._queue_reply(answer.chat, answer.message, footer)
        else:
            failed = answer.kind == "error"
            text = f"No reply: {answer.text} Your message is kept." if failed else answer.text
            for start, stop in parts(text):
                self.outbox.add_notice(self.person, text[start:stop])

    def _queue_reply(self, chat: str, message: str, footer: str = "") -> None:
        spans = parts(self._store.messages.content(chat, message) or "")
        self.outbox.add_reply(self.person, chat, message, spans, footer)
