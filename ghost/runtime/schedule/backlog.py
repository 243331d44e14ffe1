"""What a reflection would cover, and about what it would cost, before anything is made pending."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from ghost.base.text import BYTES_PER_TOKEN, count, duration
from ghost.models.types import Model
from ghost.runtime.attempt.reading import (
    BREAK_SECONDS,
    LABEL_TOKENS,
    TOOL_MESSAGE_TOKENS,
    part_tokens,
)
from ghost.runtime.cron import default_idle_entries
from ghost.runtime.runtime import Runtime

LARGE_RUNS = 25
LARGE_TOKENS = 250_000
LARGE_SECONDS = 15 * 60

# What the default idle agent takes. The embedded model's times follow from its speed in
# docs/performance.md; the other times are assumed.
_TEXT_BYTES_A_TOKEN = 4
_LOOP_CALLS = 2  # write and end; each sends the prompt and the chat again
_LOOP_PROMPT_TOKENS = 2200  # with the tools, and the statements that bear on the chat
_LOOP_REPLY_TOKENS = 900  # the calls, which are written and then sent back with their results
_LOOP_SECONDS = 20
_BYTES_A_QUESTION = 30  # of typed text, for a small model
_QUESTION_TOKENS = 360
_QUESTIONS_A_RUN = 2
_QUESTION_SECONDS = 1
_EMBEDDED_QUESTION_SECONDS = 1.2
_EMBEDDED_RUN_SECONDS = 15


class Workload:
    """Work for a model, of which a person is asked first if it is large."""

    runs: int
    tokens: int
    seconds: int

    @property
    def large(self) -> bool:
        sizes = (self.runs / LARGE_RUNS, self.tokens / LARGE_TOKENS, self.seconds / LARGE_SECONDS)
        return max(sizes) >= 1


@dataclass(frozen=True)
class Backlog(Workload):
    chats: int
    messages: int
    runs: int
    tokens: int
    seconds: int  # of the model's work
    days: int | None  # if daily_tokens spreads the work over several; 0 if it allows none
    model: str

    def __str__(self) -> str:
        time = duration(self.seconds)
        tokens = int(float(f"{self.tokens:.2g}"))
        text = (
            f"{count(self.chats, 'chat')} with {count(self.messages, 'message')}: about "
            f"{count(self.runs, 'run')}, {count(tokens, 'token')} and {time} on {self.model}."
        )
        if self.days == 0:
            return f"{text} limits.daily_tokens allows none of it."
        if self.days:
            return f"{text} limits.daily_tokens spreads that over {count(self.days, 'day')}."
        return text


def imported_chats(runtime: Runtime, since: datetime | None, until: datetime | None) -> list[str]:
    """Those with archived messages in the period, or with some left by a reflection cut short."""
    runtime.watch()
    return runtime.store.reader.imported_chats(*runtime.chats.period(since, until))


def estimate(
    runtime: Runtime,
    chats: Iterable[str] | None,
    since: datetime | None,
    until: datetime | None,
    now: datetime,
) -> Backlog:
    """For these chats, with their archived messages of the period; or for all that is pending."""
    idle = runtime.watch().idle
    named = None if chats is None else list(dict.fromkeys(chats))
    entries = idle or ([] if named is None else default_idle_entries(runtime.config))
    period = (0.0, 0.0) if named is None else runtime.chats.period(since, until)
    model = runtime.models.get()
    room = part_tokens(model.context_window, small=model.small)
    sizes: dict[str, int] = {}
    runs = text = typed = 0
    for agent in dict.fromkeys(entry.run for entry in entries):
        for chat in runtime.store.marks.pending(agent) if named is None else named:
            if messages := _waiting(runtime, agent, chat, period):
                sizes[chat] = max(sizes.get(chat, 0), len(messages))
                runs += _runs(runtime, messages, room)
                text += sum(size for _, size, _ in messages)
                typed += sum(size for role, size, _ in messages if role == "user")
    tokens, seconds = _cost(model, runs, text, typed)
    limits, days = runtime.config.limits, None
    if model.metered:  # any other model is on this machine, where parallel runs gain nothing
        seconds /= max(min(limits.parallel_runs, len(sizes)), 1)
        over = tokens - max(limits.daily_tokens - runtime.usage.on(now)[2], 0)
        if over > 0:
            days = 1 + math.ceil(over / limits.daily_tokens) if limits.daily_tokens else 0
    name = "the embedded model" if model.embedded else model.name
    return Backlog(len(sizes), sum(sizes.values()), runs, tokens, round(seconds), days, name)


def _waiting(
    runtime: Runtime, agent: str, chat: str, period: tuple[float, float]
) -> list[tuple[str, int, float]]:
    """The role, bytes and time of each message that the agent would be shown."""
    rows = runtime.store.marks.uncovered_sizes(agent, chat, period)
    clipped = TOOL_MESSAGE_TOKENS * BYTES_PER_TOKEN
    return [(role, min(size, clipped) if role == "tool" else size, at) for role, size, at in rows]


def _runs(runtime: Runtime, messages: Sequence[tuple[str, int, float]], room: int) -> int:
    """As `Reading` cuts a chat, but from sizes alone."""
    zone = runtime.config.zone
    runs, left, before = 0, 0, messages[0][2]
    for _, size, time in messages:
        cost = math.ceil(size / BYTES_PER_TOKEN) + LABEL_TOKENS
        new_day = abs(time - before) >= BREAK_SECONDS and (
            datetime.fromtimestamp(time, zone).date() != datetime.fromtimestamp(before, zone).date()
        )
        if cost > left or new_day:
            parts = math.ceil(cost / room)
            runs, left = runs + parts, parts * room
        left, before = left - cost, time
    return runs


def _cost(model: Model, runs: int, text: int, typed: int) -> tuple[int, float]:
    """Tokens, and seconds if the runs go one at a time."""
    if not model.small:
        sent = runs * _LOOP_PROMPT_TOKENS + text // _TEXT_BYTES_A_TOKEN
        return _LOOP_CALLS * sent + runs * _LOOP_REPLY_TOKENS, runs * _LOOP_SECONDS
    questions = typed // _BYTES_A_QUESTION + runs * _QUESTIONS_A_RUN
    seconds: float = questions * _QUESTION_SECONDS
    if model.embedded:
        seconds = questions * _EMBEDDED_QUESTION_SECONDS + runs * _EMBEDDED_RUN_SECONDS
    return questions * _QUESTION_TOKENS, seconds
