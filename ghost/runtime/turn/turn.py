"""One turn of a chat: take what the user sent as a score or a message, and reply once."""

from __future__ import annotations

import os
import queue
import re
import textwrap
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from ghost.base.errors import InputError, StorageError
from ghost.base.locks import locked
from ghost.base.text import one_line
from ghost.base.workspace import Workspace
from ghost.chats.fields import digest, parse_content, parse_label
from ghost.chats.private import asks_privacy
from ghost.chats.scores import awaits_answer, check_surface, parse_score
from ghost.runtime.control import Control, Stopped
from ghost.runtime.runtime import Event, Runtime
from ghost.runtime.stream import Stream
from ghost.runtime.turn.reply import answer, give_up
from ghost.store.messages import Message
from ghost.store.runs import Run
from ghost.store.votes import Vote

AGENT = "chat"
TITLE_CHARACTERS = 60
POLL_SECONDS = 0.05
FORGOTTEN = "The chat was forgotten meanwhile."
INVITATION = "Score this reply with a number from 0 to 10."
INVITATION_BY_COMMAND = "Score this reply with /score and a number from 0 to 10."
SCORE_COMMAND = re.compile(r"\s*/score(?:@\w+)?(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Answer:
    kind: str  # reply, score, notice, or error: the message is kept and has no reply
    chat: str
    text: str = ""  # what to show; empty for a score
    message: str | None = None  # the id of the reply, or of the reply that was scored
    run: Run | None = None
    vote: Vote | None = None
    invitation: str | None = None  # a line that asks for a score
    repeated: bool = False  # this id had been handled, and nothing was done again


@dataclass(frozen=True)
class Incoming:
    chat: str
    text: str
    surface: str = "app"
    id: str | None = None
    name: str | None = None
    at: datetime | None = None  # when it was sent
    private: bool = False
    scoring: bool | None = None  # whether a bare number may be a score; None: as configured


@dataclass(frozen=True)
class Listener:
    """Called on the thread that takes the turn."""

    on_text: Callable[[str], object] | None = None
    on_restart: Callable[[], object] | None = None
    cancel: threading.Event | None = None


def lock_of(workspace: Workspace, chat: str) -> Path:
    folder = workspace.state / "turns"
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot make {folder}: {error.strerror}.") from error
    return folder / digest(chat).hex()


class ChatTurn:
    def __init__(
        self,
        runtime: Runtime,
        control: Control,
        incoming: Incoming,
        listener: Listener,
        keep_open: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """`keep_open` holds the workspace open for the thread that runs the agent."""
        check_surface(incoming.surface)
        if not (chat := parse_label(incoming.chat, "chat")):
            raise InputError("A message needs a chat: pass a name for it, such as 'kiln'.")
        if not parse_content(incoming.text).strip():
            raise InputError("The message is empty.")
        at = control.clock() if incoming.at is None else incoming.at
        if not isinstance(at, datetime) or at.tzinfo is None:
            raise InputError("`at` must be a datetime with a time zone.")
        self._runtime, self._store, self._control = runtime, runtime.store, control
        self._incoming, self._listener, self._keep_open = incoming, listener, keep_open
        self._chat, self._at = chat, at
        self._id = parse_label(incoming.id, "id") or os.urandom(8).hex()
        configured: bool = getattr(runtime.config.reflection.scoring, incoming.surface)
        self._scoring = configured if incoming.scoring is None else incoming.scoring

    def take(self) -> Answer:
        # One turn of a chat at a time, so a redelivery waits for the first and finds its reply.
        with locked(lock_of(self._runtime.workspace, self._chat)):
            self._runtime.recover()
            if scored := self._as_score():
                return scored
            message = self._record()
            if not self._stored(message.id):
                return Answer("notice", self._chat, "That message was forgotten.", repeated=True)
            id = f"reply-{digest(message.id).hex()}"
            if (text := self._stored(id)) is not None:
                return replace(self._reply(id, text, None), repeated=True)
            return self._respond(message, id)

    def receive(self) -> Answer | None:
        """Only store the message, for a later `take` with its id. A score is answered at once."""
        with locked(lock_of(self._runtime.workspace, self._chat)):
            if not (scored := self._as_score()):
                self._record()
            return scored

    def _stored(self, id: str) -> str | None:
        return self._store.messages.content(self._chat, id)

    def _as_score(self) -> Answer | None:
        command = SCORE_COMMAND.fullmatch(self._incoming.text)
        score = parse_score(command[1] or "" if command else self._incoming.text)
        if score is None:
            if command:
                raise InputError("Give /score a whole number from 0 to 10, such as /score 8.")
            return None
        scores, chat = self._runtime.scores, self._chat
        if vote := self._store.votes.of_incoming(chat, self._id):
            return Answer("score", chat, message=vote.message, vote=vote, repeated=True)
        # A score that comes late is for what the user saw. Channels give whole seconds.
        roles = ("assistant",) if command else ("assistant", "user")
        last = self._store.messages.last(chat, *roles, before=int(self._at.timestamp()) + 1)
        if command and not last:
            raise InputError("There is no reply to score yet.")
        is_open = last and last.role == "assistant" and not awaits_answer(last.content)
        if not last or not (command or (self._scoring and is_open and not self._stored(self._id))):
            return None
        with self._store.transaction(durable=True):
            vote = scores.vote(chat, last.id, score, at=self._at, surface=self._incoming.surface)
            self._store.votes.note_incoming(self._id, vote)
        return Answer("score", chat, message=vote.message, vote=vote)

    def _record(self) -> Message:
        incoming, store = self._incoming, self._runtime.chats
        with self._store.transaction(durable=True):
            before = store.get(self._chat)
            message = store.record(
                *(self._chat, "user", incoming.text),
                time=self._at,
                id=self._id,
                name=incoming.name,
                remember=not incoming.private,
            )
            if not before:
                title = textwrap.shorten(message.content[:500], TITLE_CHARACTERS, placeholder="…")
                self._store.chats.set_interface(self._chat, incoming.surface)
                if title.strip("…") and (new := store.get(self._chat)) and not new.private:
                    self._store.chats.set_title(self._chat, title)
        if incoming.private or asks_privacy(incoming.text):
            store.clear_private()
        return message

    def _respond(self, message: Message, id: str) -> Answer:
        runtime, listener, now = self._runtime, self._listener, self._control.clock()
        # The run's thread only queues, so a slow reader cannot hold up the model.
        events: queue.SimpleQueue[str | Exception | bool] = queue.SimpleQueue()
        stream = Stream(events.put, lambda: events.put(False))
        control = Control(self._control.clock, live=True, stream=listener.on_text and stream)

        def keep(text: str) -> None:
            if not self._stored(message.id):
                raise InputError(FORGOTTEN)
            runtime.chats.record(self._chat, "assistant", text, time=control.clock(), id=id)

        def work() -> None:
            try:
                with self._keep_open():
                    answer(runtime, run, control, keep)
                events.put(True)
            except Exception as error:
                events.put(error)

        error: Exception | None = Stopped()
        with ExitStack() as claim:
            with self._store.transaction():
                args = {"message": message.id, "surface": self._incoming.surface}
                added = runtime.store.runs.add(AGENT, "chat", args, now, chat=self._chat)
                claim.enter_context(runtime.claims.take(added, now))
            run = runtime.store.runs.get(added)
            try:
                runtime.emit(Event("started", run))
                threading.Thread(target=work, daemon=True).start()
                error = self._relay(events, message)
            finally:  # also on Ctrl-C, and if the listener raises
                control.stop.set()
                cause = give_up(self._store, run, error, control) if error else ""
                run = runtime.store.runs.get(run.id)
                runtime.emit(Event("ended", run))
        if (text := self._stored(id)) is None:
            return Answer("error", self._chat, one_line(cause), run=run)
        stream.finish(text)
        while not events.empty():
            self._tell(events.get())
        return self._reply(id, text, run)

    def _relay(
        self, events: queue.SimpleQueue[str | Exception | bool], message: Message
    ) -> Exception | None:
        """Pass on text until the run ends. An event is text, False to restart, or its end."""
        cancel, is_shown = self._listener.cancel, False
        while not (self._control.stop.is_set() or (cancel and cancel.is_set())):
            try:
                event = events.get(timeout=POLL_SECONDS)
            except queue.Empty:
                event = None
            if self._stored(message.id) is None:  # any process may forget the chat
                if is_shown:
                    self._tell(False)
                return InputError(FORGOTTEN)
            if event is True or isinstance(event, Exception):
                return None if event is True else event
            if event is not None:
                self._tell(event)
                is_shown = bool(event)
        return Stopped()

    def _tell(self, event: object) -> None:
        listener = self._listener
        if isinstance(event, str) and listener.on_text:
            listener.on_text(event)
        elif event is False and listener.on_restart:
            listener.on_restart()

    def _reply(self, id: str, text: str, run: Run | None) -> Answer:
        line = INVITATION_BY_COMMAND if awaits_answer(text) else INVITATION
        return Answer("reply", self._chat, text, id, run, None, line if self._scoring else None)
