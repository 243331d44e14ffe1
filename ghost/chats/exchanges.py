"""Recording a chatbot's request and its reply, which need not say what chat they belong to."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from ghost.base.secrets import mask
from ghost.base.text import one_line
from ghost.chats.fields import digest
from ghost.chats.lists import ListWriter
from ghost.chats.private import asks_privacy
from ghost.chats.store import ChatStore
from ghost.chats.tree import Entry, Tree
from ghost.chats.writer import ChatWriter
from ghost.store.message_tree import Node
from ghost.store.store import Store

PREFIX = "api-"  # of the chats that Ghost names
REGENERATE_SECONDS = 1800  # after that, the same first message opens a new chat
_OPEN_WEBUI_TASK = "### Task:"  # how its prompts for titles, tags and searches begin
_OPEN_WEBUI_TEMPORARY = ("local:", "temporary:")  # how the ids of its Temporary Chats begin
_QUOTED_CHARACTERS = 80  # a front end may quote only the start of a message
_LEAST_QUOTED = 20
_REPLACED = 8
LOOKED_AT = 4  # the last messages by which a chat is looked up
_CANDIDATES = 8  # chats for each of them


def is_side_call(store: Store, prompt: str, *, alone: bool) -> bool:
    """Whether a front end wrote this prompt, say to make a title. It is `alone` with no history."""
    if prompt.lstrip().startswith(_OPEN_WEBUI_TASK):
        return True
    if not alone:
        return False
    prompt = one_line(mask(prompt))
    for exchange in store.message_tree.latest_exchanges(20, _QUOTED_CHARACTERS):
        question, reply = map(one_line, exchange)
        if len(question + reply) >= _LEAST_QUOTED and reply in prompt.partition(question)[2]:
            return True
    return False


@dataclass(frozen=True)
class Exchange:
    entries: Sequence[Entry]  # the request's
    reply: Entry | None
    system: str
    streamed: bool
    time: float


@dataclass(frozen=True)
class _Match:
    chat: str
    tree: Tree
    path: list[Node | None]

    @property
    def served(self) -> list[Node]:
        return [node for node in self.path if node and node.served]

    @property
    def size(self) -> int:
        return sum(map(bool, self.path))

    def awaits_answer(self, reply: Node) -> bool:
        """Whether it was given more often than a list has gone on from it."""
        return reply.served > sum(node.parent == reply.number for node in self.tree.nodes)

    @property
    def rank(self) -> tuple[bool, int, float]:
        """A chat that was waiting for just this message comes before one that has had it."""
        last = self.served[-1]
        is_next = last.role == "assistant" and self.path[-2:] == [last, None]
        return is_next and self.awaits_answer(last), self.size, last.time

    @property
    def is_fork(self) -> bool:
        """Whether it goes on from a turn that the chat has gone on from already, in other words."""
        last, nodes = self.served[-1], self.tree.nodes
        replies = {node.number for node in nodes if node.parent == last.parent}
        is_new = last.role == "assistant" and self.path[-1] is None
        return is_new and any(n.served and n.role == "user" and n.parent in replies for n in nodes)

    def is_same_chat(self, others: Sequence[_Match], now: float) -> bool:
        """Chats often open alike, so one that shares only its opening may be another."""
        asked = [node for node in self.tree.nodes if node.served and node.role == "user"]
        last = self.served[-1]
        if self.is_fork:  # an edit, unless another chat has come the same way
            is_twin = all(node.served > 1 for node in asked if node.number < last.number)
            is_alone = all(other is self or other.size < self.size for other in others)
            return is_alone and not (is_twin and self.awaits_answer(last))
        if asked[0].number not in (last.number, last.parent):
            return last.role == "assistant" or self.size > 1
        if asked[1:]:
            return last.role == "assistant" and not self.awaits_answer(last)
        return self.path[-1] is not asked[0] or now - asked[0].time < REGENERATE_SECONDS


def _same_chat(matches: Sequence[_Match], now: float) -> _Match | None:
    return next((match for match in matches if match.is_same_chat(matches, now)), None)


def record_exchange(store: Store, chats: ChatStore, chat: str | None, exchange: Exchange) -> None:
    """Needs a transaction. `chat` defaults to the one that the messages continue, or a new one."""
    entries = exchange.entries
    asked = max((n for n, entry in enumerate(entries) if entry.role == "user"), default=None)
    if asked is None:
        return
    inherited: list[Node | None] = []
    if not chat:
        matches = _matches(store, entries)
        if same := _same_chat(matches, exchange.time):
            if _is_aside(same.served[-1], exchange):
                return
            chat = same.chat
        else:
            chat = f"{PREFIX}{os.urandom(4).hex()}"
            inherited = matches[0].path[:asked] if matches else []
    # A chat that parts from a private one is not given its messages, and so not the command.
    is_private = inherited and any(e.role == "user" and asks_privacy(e.text) for e in entries)
    if is_private or chat.startswith(_OPEN_WEBUI_TEMPORARY):
        ChatWriter.of(store, chat).make_private()
    writer = ListWriter(store, chats, chat)
    forgotten = (e for e, old in zip(entries, inherited, strict=False) if _is_gone(store, old))
    path = writer.write(entries, forgotten)
    served = [new for new, old in zip(path, inherited, strict=False) if old and old.served]
    served.append(path[asked])
    if reply := exchange.reply:
        served.append(writer.tree.child(path[-1], reply) or writer.append(path[-1], reply))
    under = digest(exchange.system) if exchange.streamed else None
    for node in served:
        store.message_tree.serve(node, exchange.time, under)


def replaced(store: Store, chat: str | None, latest: Sequence[Entry], now: float) -> list[str]:
    """The messages that a request with these last ones takes back, by an edit or a regeneration."""
    if chat:
        tree = Tree(store.message_tree.of_chat(chat))
        match: _Match | None = _Match(chat, tree, tree.match(latest))
    else:
        match = _same_chat(_matches(store, latest), now)
    if not match or not (known := [node.number for node in match.path if node]):
        return []
    later = [node for node in match.tree.nodes if node.number > max(known)][-_REPLACED:]
    return [store.messages.content(node.chat, node.message) or "" for node in later]


def _matches(store: Store, entries: Sequence[Entry]) -> list[_Match]:
    """The chats in which the endpoint has served any of these messages, the likeliest first."""
    chats = {
        chat
        for entry in entries[-LOOKED_AT:]
        for chat in store.message_tree.chats_with(entry.digest, PREFIX, _CANDIDATES)
    }
    trees = {chat: Tree(store.message_tree.of_chat(chat)) for chat in chats}
    matches = (_Match(chat, tree, tree.match(entries)) for chat, tree in trees.items())
    return sorted((m for m in matches if m.served), key=lambda m: m.rank, reverse=True)


def _is_aside(last: Node, exchange: Exchange) -> bool:
    """Some front ends ask for a title by adding a line to the chat, unstreamed and with another
    system prompt. If it was the user's turn after all, the next request's history has it.
    """
    is_unlike = last.streamed_under not in (None, digest(exchange.system))
    return is_unlike and not exchange.streamed and not asks_privacy(exchange.entries[-1].text)


def _is_gone(store: Store, node: Node | None) -> bool:
    """Whether it is forgotten or private, and so must not be copied into another chat."""
    if not node:
        return False
    if (chat := store.chats.get(node.chat)) and chat.private:
        return True
    text = store.messages.content(node.chat, node.message)
    return text is None or Entry(node.role, text).digest != node.digest
