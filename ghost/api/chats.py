"""Storing chats, talking, and scoring replies."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ghost.api.core import Core, PathLike
from ghost.base.clock import system_clock
from ghost.base.errors import GhostError
from ghost.chats.private import asks_privacy
from ghost.chats.types import Imported, Progress
from ghost.host.bridge import guarded
from ghost.models.types import Reply, Request
from ghost.runtime.schedule import scheduler
from ghost.runtime.schedule.backfill import embed_briefly
from ghost.store.chats import Chat
from ghost.store.messages import Message
from ghost.store.votes import Vote

if TYPE_CHECKING:
    from ghost.runtime.turn.conversation import Conversation
    from ghost.runtime.turn.mailbox import Mailbox
    from ghost.runtime.turn.relay import Relay
    from ghost.runtime.turn.turn import Answer, Incoming, Listener


@guarded
class ChatMethods(Core):
    def record(
        self,
        chat: str,
        role: str,
        content: str,
        *,
        time: datetime | str | None = None,
        id: str | None = None,
        name: str | None = None,
        remember: bool = True,
    ) -> Message:
        """Store one message. `remember=False` makes its whole chat private."""
        store = self._runtime.chats
        said = store.record(chat, role, content, time=time, id=id, name=name, remember=remember)
        if not remember or asks_privacy(said.content):
            store.clear_private()
        return said

    def add(self, chat: str, messages: Iterable[Any], *, remember: bool = True) -> list[Message]:
        """Record what is new in an OpenAI- or Anthropic-style message list, and return that."""
        from ghost.chats.lists import add_list

        return add_list(self._runtime.store, self._runtime.chats, chat, messages, remember=remember)

    def models(self) -> dict[str, str]:
        """The alias and name of each model that can chat, the default first."""
        return self._runtime.models.names()

    def relay(
        self,
        request: Request,
        model: str | None = None,
        *,
        chat: str | None = None,
        task: bool = False,
        user: str | None = None,
        cancel: threading.Event | None = None,
    ) -> Reply:
        """Pass a chatbot's request to a model, with memory, and record the turn. A `task` is not
        a turn: it gets no memory and leaves none. A second `user` is refused.
        """
        if user:
            self._relay.admit(user)
        stops = [self._control().stop, *filter(None, [cancel])]
        reply = self._relay.complete(request, model, chat, stops, is_task=task)

        def index() -> None:
            """While the reply is read, so that the next one does not wait for it."""
            with suppress(GhostError), self._host.entered():
                embed_briefly(self._runtime, 1)

        self._host.in_background(index)
        return reply

    @cached_property
    def _relay(self) -> Relay:
        from ghost.runtime.turn.relay import Relay

        return Relay(self._runtime)

    def import_chats(self, path: PathLike, *, progress: Progress | None = None) -> Imported:
        """Store the chats in a file, folder or ZIP. No agent reads them until `reflect`."""
        from ghost.runtime.schedule.catch_up import import_chats

        return import_chats(self._runtime, path, progress)

    def chats(self) -> list[Chat]:
        return self._runtime.chats.chats()

    def messages(self, chat: str) -> list[Message]:
        return self._runtime.chats.messages(chat)

    def chat(
        self,
        chat: str,
        text: str,
        *,
        surface: str = "app",
        id: str | None = None,
        name: str | None = None,
        at: datetime | None = None,
        private: bool = False,
        on_text: Callable[[str], object] | None = None,
        on_restart: Callable[[], object] | None = None,
        cancel: threading.Event | None = None,
        now: datetime | None = None,
    ) -> Answer:
        """Take one message or score, and reply. The same `id` again gives the same answer."""
        from ghost.runtime.turn.turn import Incoming, Listener

        incoming = Incoming(chat, text, surface, id, name, at, private)
        return self._take(incoming, Listener(on_text, on_restart, cancel), now)

    def _take(self, incoming: Incoming, listener: Listener, now: datetime | None = None) -> Answer:
        from ghost.runtime.turn.turn import ChatTurn

        control = self._control(now)
        answer = ChatTurn(self._runtime, control, incoming, listener, self._host.entered).take()
        if (run := answer.run) and self._runtime.store.runs.family_size(run.id) > 1:

            def follow() -> None:
                with self._host.entered():
                    scheduler.follow(self._runtime, [run.id], control)

            self._host.in_background(follow)
        return answer

    def chat_news(self, chat: str) -> list[Message]:
        """Replies, each given once, on research that the chat started and that has ended."""
        from ghost.runtime.turn.run_results import report_runs

        return report_runs(self._runtime, chat, system_clock())

    def conversation(self, prefix: str = "chat") -> Conversation:
        """`chat` with slash commands, for one person. Their chats' ids start with `prefix`."""
        from ghost.runtime.turn.conversation import Conversation

        return Conversation(self.chat, self.chats, prefix)

    def mailbox(self, surface: str, sender: str) -> Mailbox:
        """One person's messages on a channel, in and out, kept across restarts."""
        from ghost.runtime.turn.mailbox import Mailbox

        def take(incoming: Incoming, listener: Listener) -> Answer:
            with self._host.entered():
                return self._take(incoming, listener)

        return Mailbox(self._runtime, surface, sender, take, lambda: self.config, self._stop)

    def prune_mailboxes(self) -> None:
        """Drop what waits for people who are no longer listed, and ids too old to come again."""
        from ghost.runtime.turn.mailbox import prune

        prune(self._runtime.store, self.config)

    def score(
        self,
        chat: str,
        n: int,
        *,
        message: str | None = None,
        at: datetime | None = None,
        surface: str = "app",
    ) -> Vote:
        """Score a reply, by default the last, from 0 to 10. Returns the latest vote on it."""
        return self._runtime.scores.vote(chat, message, n, at=at or system_clock(), surface=surface)

    def scores(self, chat: str) -> list[Vote]:
        """The latest vote on each scored reply."""
        return self._runtime.scores.of_chat(chat)
