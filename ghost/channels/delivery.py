"""The threads of a channel. Each person has two, so that nobody waits for another's reply."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from ghost.base.errors import GhostError, StorageError
from ghost.channels.service import SendError, Service
from ghost.chats.senders import listed
from ghost.store.inbox import InboundMessage
from ghost.store.outbox import OutboxPart

if TYPE_CHECKING:
    from ghost.api import Ghost
    from ghost.runtime.runtime import Event

FIRST_PAUSE_SECONDS: float = 1
LONGEST_PAUSE_SECONDS: float = 300
REPORT_POLL_SECONDS = 15  # for research that another process finishes
TYPING_AFTER_SECONDS: float = 1  # a score or a command is handled before that
STOP_SECONDS = 5
MAX_STRANGERS = 100
MAX_DOUBTS = 20  # then a part is given up: it may arrive each time, and holds up all after it
REPEAT_SECONDS = 3600
PRUNE_SECONDS: float = 86400
IN_GROUPS = "I do not read or answer in groups, where others would see your memory. Write here."


def pause(tries: int) -> float:
    return float(min(FIRST_PAUSE_SECONDS * 2 ** min(tries - 1, 20), LONGEST_PAUSE_SECONDS))


class Channel:
    """The workers for the listed senders of one channel."""

    def __init__(self, ghost: Ghost, service: Service, notify: Callable[[str], None]) -> None:
        self.ghost, self.service, self._notify = ghost, service, notify
        self.stop = threading.Event()
        senders = listed(ghost.config, service.surface)
        self.workers = {sender: SenderWorker(self, sender) for sender in senders}
        self._strangers: set[str] = set()
        self._pruned_at = time.time()  # whoever starts the channels has just done it
        self._said: dict[str, float] = {}

    def say(self, line: str) -> None:
        """A fault that lasts is told once an hour."""
        now = time.monotonic()
        self._said = {old: at for old, at in list(self._said.items()) if now - at < REPEAT_SECONDS}
        if line not in self._said and not self.stop.is_set():
            self._said[line] = now
            with suppress(OSError):  # a closed terminal must not end the thread that speaks
                self._notify(f"{self.service.title}: {line}")

    def prune_daily(self) -> None:
        if abs(time.time() - self._pruned_at) >= PRUNE_SECONDS:
            self._pruned_at = time.time()
            self.ghost.prune_mailboxes()

    def worker(self, *ids: str) -> SenderWorker | None:
        """For the sender with any of these ids, if they are listed."""
        for id in ids:
            if id in self.workers:
                return self.workers[id]
        if ids[0] not in self._strangers and len(self._strangers) < MAX_STRANGERS:
            self._strangers.add(ids[0])
            self.say(
                f"{ids[0]} wrote, and is not listed. If that is you, add the id to "
                f"channels.{self.service.surface}.senders and to `operator`, and restart."
            )
        return None

    @contextmanager
    def working(self) -> Iterator[None]:
        def on_event(event: Event) -> None:
            if event.kind == "ended" and event.run.trigger == "spawn":
                for worker in self.workers.values():
                    worker.wake_answerer.set()

        threads = [thread for worker in self.workers.values() for thread in worker.start()]
        unsubscribe = self.ghost.subscribe(on_event)
        try:
            yield
        finally:
            self.stop.set()
            unsubscribe()
            for worker in self.workers.values():
                worker.wake_answerer.set()
                worker.wake_sender.set()
            deadline = time.monotonic() + STOP_SECONDS
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))


class SenderWorker:
    """Answers one sender on one thread, and sends to them on another."""

    def __init__(self, channel: Channel, sender: str) -> None:
        self._channel, self._service, self._sender = channel, channel.service, sender
        self._box = channel.ghost.mailbox(channel.service.surface, sender)
        self._outbox, self._person = self._box.outbox, self._box.person
        self.wake_answerer, self.wake_sender = threading.Event(), threading.Event()
        self._answering: InboundMessage | None = None
        self._typing_at = 0.0

    def start(self) -> list[threading.Thread]:
        threads = [
            threading.Thread(target=self._repeat, args=work, name="channel", daemon=True)
            for work in ((self._answer, self.wake_answerer), (self._send, self.wake_sender))
        ]
        for thread in threads:
            thread.start()
        return threads

    def receive(self, inbound: InboundMessage) -> None:
        if self._box.receive(inbound):
            self.wake_answerer.set()
            self.wake_sender.set()

    def confirm(self, part: OutboxPart, remote: str, *, delivered: bool) -> None:
        self._outbox.confirm(self._person, part, remote, delivered=delivered)
        self.wake_sender.set()

    def reopen(self, part: OutboxPart, failure: SendError) -> None:
        self._outbox.reopen(self._person, part, lambda reopened: self._failed(reopened, failure))
        self.wake_sender.set()

    def _repeat(self, step: Callable[[], float | None], wake: threading.Event) -> None:
        """`step` says how long it may rest. No fault ends the thread: its work is on disk."""
        faults = 0
        while True:
            wake.clear()
            if self._channel.stop.is_set():
                return
            try:
                rest, faults = step(), 0
            except Exception as error:
                self._channel.say(f"{cause_of(error)} Trying again.")
                faults += 1
                rest = pause(faults)
            wake.wait(rest)

    def _answer(self) -> float:
        box, stop = self._box, self._channel.stop
        if not (inbound := box.next()):
            self._channel.prune_daily()
            box.queue_run_reports()
            self.wake_sender.set()
            return REPORT_POLL_SECONDS
        settle = self._service.settle_seconds
        if time.time() - inbound.time < 60 and stop.wait(settle):
            return 0
        inbound = box.next() or inbound
        self._typing_at = time.monotonic() + TYPING_AFTER_SECONDS
        self._answering = inbound
        self.wake_sender.set()
        try:
            box.answer(inbound, stop)
        except StorageError:
            raise
        except Exception as error:
            if box.is_closing or stop.is_set():
                raise
            box.give_up(inbound, cause_of(error))
        finally:
            self._answering = None
            self.wake_sender.set()
        return FIRST_PAUSE_SECONDS if box.is_closing else 0

    def _send(self) -> float | None:
        outbox = self._outbox
        # Only this thread sends, so a part that is marked as under way was cut short.
        outbox.recover(self._person, self._service.report_seconds)
        due = outbox.due_in(self._person)
        if due is None and (inbound := self._answering):
            if time.monotonic() >= self._typing_at:
                self._typing_at = time.monotonic() + self._service.typing_seconds
                with suppress(SendError):
                    self._service.typing(self._sender, inbound)
            return max(self._typing_at - time.monotonic(), 0)
        if due == 0 and (part := outbox.begin(self._person)):
            try:
                remote = self._service.send(self._sender, part)
            except SendError as failure:
                self._failed(part, failure)
            else:
                outbox.sent(part, remote, may_fail=self._service.report_seconds > 0)
        return due

    def _failed(self, part: OutboxPart, failure: SendError) -> None:
        outbox, what = self._outbox, f"A message to {self._sender}"
        doubted = failure.outcome == "unsure"
        if failure.outcome == "refused" or (doubted and part.doubts + 1 >= MAX_DOUBTS):
            outbox.refused(self._person, part)
            self._channel.say(f"{what} was refused. {failure}")
        elif failure.outcome == "closed":
            outbox.park(part)
            self._channel.say(f"{what} waits until they write again. {failure}")
        else:
            wait = failure.wait_seconds or pause(part.tries)
            outbox.postpone(
                part, max(wait, doubted * self._service.report_seconds), doubted=doubted
            )
            self._channel.say(f"{what} is delayed. {failure}")


def cause_of(error: Exception) -> str:
    """Only Ghost's own errors are known to hold no token and no text of a chat."""
    return str(error) if isinstance(error, GhostError) else f"Ghost failed: {type(error).__name__}."
