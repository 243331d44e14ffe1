"""A chatbot's own model call: memory is added on the way there, and the turn is recorded."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ghost.base.clock import system_clock
from ghost.base.errors import InputError
from ghost.base.text import estimate_tokens, head
from ghost.chats.exchanges import LOOKED_AT, Exchange, is_side_call, record_exchange, replaced
from ghost.chats.fields import digest, parse_label
from ghost.chats.lists import read_list
from ghost.chats.tree import Entry
from ghost.models.fallback import Handover
from ghost.models.openai import without_thinking
from ghost.models.types import Model, Reply, Request, Turn
from ghost.models.waiting import interruptible, pause
from ghost.runtime.attempt.model_calls import request_tokens
from ghost.runtime.control import Stopped
from ghost.runtime.recall import DEFAULT_TOKENS, recall
from ghost.runtime.runtime import Runtime
from ghost.runtime.usage import counted, measured

QUERY_TOKENS = 200
HIT_TOKENS = 800  # each turn pays for these in full, as no cache holds them
SMALL_MEMORY_TOKENS = 700  # a small model reads slowly
SHORT_CHARACTERS = 25  # a follow-up such as "and the glaze?" is searched with the message before
SHOWN_TOKENS = 4000
KEPT_REASONING = 256  # replies
PREPARED_SECONDS = 60


class Relay:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Providers want a reply's reasoning back, and OpenAI's format has no place for it.
        self._reasoning: dict[bytes, object] = {}
        self._revision = runtime.store.settings.get("chats_revision")
        self._prepared: dict[str | None, float] = {}
        self._lock = threading.Lock()

    def admit(self, user: str) -> None:
        """One memory is one person's: the first id that a client names, and the operator's."""
        id = digest(user).hex()
        first = self._runtime.store.settings.setdefault("endpoint_user", id)
        if first != id and user not in self._runtime.config.operator:
            raise InputError(
                f"This server has one memory, and another user than {user[:80]!r} has it. For many "
                "users, start it with `ghost serve --users FOLDER`. If both are you, add this id "
                "to `operator` in the config, and restart."
            )

    def complete(
        self,
        request: Request,
        alias: str | None,
        chat: str | None,
        stops: Sequence[threading.Event],
        *,
        is_task: bool,
    ) -> Reply:
        def check() -> None:
            if any(stop.is_set() for stop in stops):
                raise Stopped

        runtime, chat = self._runtime, parse_label(chat, "chat")
        streamed = request.on_text is not None
        prompt = next((t.content for t in reversed(request.turns) if t.role == "user"), "")
        alone = all(turn.role != "assistant" for turn in request.turns)
        is_side = is_task or is_side_call(runtime.store, prompt, alone=alone)
        # A person reads a streamed answer, whoever wrote its prompt.
        shown = None if is_task or (is_side and not streamed) else self._shown(request.turns, chat)
        reply = None
        try:
            with interruptible(check):
                reply = self._answer(request, alias, shown, check)
            return reply
        finally:
            if not is_side:  # also if the model failed: the message may say /private
                said = self._entries([Turn("assistant", reply.text)]) if reply else []
                entries, now = self._entries(request.turns), system_clock().timestamp()
                exchange = Exchange(entries, next(iter(said), None), request.system, streamed, now)
                with runtime.store.transaction(durable=True):
                    record_exchange(runtime.store, runtime.chats, chat, exchange)
                runtime.chats.clear_private()

    def _entries(self, turns: Sequence[Turn]) -> list[Entry]:
        messages = [{"role": t.role, "content": _text(t), "name": t.name} for t in turns]
        return read_list(messages, self._runtime.config.zone)

    def _shown(self, turns: Sequence[Turn], chat: str | None) -> list[str]:
        """What memory must not repeat: the latest turns, and those that the request takes back."""
        said = [turn for turn in turns if turn.role in ("user", "assistant") and turn.content]
        latest, now = self._entries(said[-LOOKED_AT:]), system_clock().timestamp()
        texts = [*(t.content for t in said), *replaced(self._runtime.store, chat, latest, now)]
        shown, left = [], SHOWN_TOKENS
        while texts and left > 0:
            shown.append(head(texts.pop(), min(left, SHOWN_TOKENS // 4)))
            left -= estimate_tokens(shown[-1])
        return shown

    def _answer(
        self,
        request: Request,
        alias: str | None,
        shown: list[str] | None,
        check: Callable[[], None],
    ) -> Reply:
        """Without `shown`, no memory is added."""
        heard: list[str] = []
        on_text = request.on_text

        def hear(piece: str) -> None:
            check()
            if piece and on_text:
                heard.append(piece)
                on_text(piece)

        turns = self._with_reasoning(request.turns)
        request = replace(request, turns=turns, on_text=on_text and hear, live=True)
        while True:
            model = self._model(alias)
            try:
                sent = request if shown is None else self._with_memory(request, model, shown)
                reply = self._call(model, sent, heard)
                break
            except Handover as handover:
                if heard:  # the client cannot take text back
                    raise handover.error from None
        if reply.opaque:
            with self._lock:
                *_, key = _keys([*turns, Turn("assistant", reply.text, reply.tool_calls)])
                self._reasoning[key] = reply.opaque
                if len(self._reasoning) > KEPT_REASONING:
                    del self._reasoning[next(iter(self._reasoning))]
        return reply

    def _model(self, alias: str | None) -> Model:
        """Asking a server what it serves takes a round trip, so not every call does."""
        now = system_clock().timestamp()
        if now - self._prepared.get(alias, 0) > PREPARED_SECONDS:
            self._runtime.models.prepare(alias, pause)
            self._prepared[alias] = now
        return self._runtime.models.get(alias)

    def _call(self, model: Model, request: Request, heard: list[str]) -> Reply:
        request = replace(request, max_tokens=min(request.max_tokens, model.context_window))
        size, reply = request_tokens(request), None
        try:
            reply = measured(model, request, size)
            return reply
        finally:
            if reply or heard:  # a stream that was broken off is paid for too
                used = reply or counted(Reply("".join(heard)), size, model.price)
                self._runtime.usage.settle("", system_clock(), used, metered=model.metered)

    def _with_memory(self, request: Request, model: Model, shown: list[str]) -> Request:
        """What is always so ends the system prompt, and what fits the question starts the last
        user message. All before that message is then the same in the next request, and cached.
        """
        turns, index = list(request.turns), _last_asked(request.turns)
        tokens = min(
            SMALL_MEMORY_TOKENS if model.small else DEFAULT_TOKENS, model.context_window // 5
        )
        asked = [turn.content for turn in turns if turn.role == "user"][::-1]
        query = " ".join(asked[: 2 if asked and len(asked[0]) < SHORT_CHARACTERS else 1])
        memory = recall(
            self._runtime, head(query, QUERY_TOKENS), tokens, shown, hit_tokens=HIT_TOKENS
        )
        if query and (found := memory.text.removeprefix(memory.stable)):
            turn = turns[index]
            parts = turn.parts and ({"type": "text", "text": found}, *turn.parts)
            turns[index] = replace(turn, content=f"{found}\n{turn.content}", parts=parts)
        system = "\n\n".join(filter(None, (request.system, memory.stable)))
        return replace(request, system=system, turns=tuple(turns))

    def _with_reasoning(self, turns: Sequence[Turn]) -> tuple[Turn, ...]:
        revision = self._runtime.store.settings.get("chats_revision")
        with self._lock:
            if revision != self._revision:  # something was forgotten, which it may repeat
                self._revision, self._reasoning = revision, {}
            kept = dict(self._reasoning)
        keyed = zip(turns, _keys(turns), strict=True) if kept else ()
        return tuple(replace(turn, opaque=kept.get(key)) for turn, key in keyed) or tuple(turns)


def _last_asked(turns: Sequence[Turn]) -> int:
    return max((index for index, turn in enumerate(turns) if turn.role == "user"), default=0)


def _text(turn: Turn) -> str:
    return without_thinking(turn.content) if turn.role == "assistant" else turn.content


def _keys(turns: Sequence[Turn]) -> Iterator[bytes]:
    """Each turn is known by the user's last message too, so two chats share no reasoning."""
    asked = ""
    for turn in turns:
        asked = turn.content if turn.role == "user" else asked
        yield digest(asked, turn.role, [c.id for c in turn.tool_calls] or _text(turn).split())
