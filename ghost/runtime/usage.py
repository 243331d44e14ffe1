"""What is spent each day, and the daily limits. Calls reserve first, so parallel ones hold them."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from ghost.base.clock import system_clock
from ghost.base.config import Config, Price
from ghost.base.errors import DailyLimitError, ProviderError
from ghost.base.text import dollars, estimate_tokens
from ghost.models.types import Model, Reply, Request, Turn
from ghost.runtime.tracing import model_span
from ghost.store.store import Store

MIN_REPLY_TOKENS = 256
HOLD_SECONDS = 300  # of a reservation outside a run
TURN_TOKENS = 6  # what a chat template adds to each turn


class TokenBudget:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config

    def _day(self, now: datetime) -> str:
        return now.astimezone(self._config.zone).date().isoformat()

    def midnight_after(self, now: datetime) -> datetime:
        tomorrow = now.astimezone(self._config.zone).date() + timedelta(days=1)
        return datetime.combine(tomorrow, datetime.min.time(), self._config.zone)

    def on(self, now: datetime) -> tuple[int, int, int]:
        """That day's tokens in, tokens out, and how many of both count toward the limit."""
        return self._store.usage.on(self._day(now))

    def cost_on(self, now: datetime) -> tuple[float, float]:
        """That day's dollars, and how many of them count toward the limit."""
        return self._store.usage.cost_on(self._day(now))

    def _guest_key(self, guest: str, now: datetime) -> str:
        return f"guest_tokens/{self._day(now)}/{guest}"

    def is_spent(self, guest: str, now: datetime) -> bool:
        """Whether a guest, such as telegram-7, has had all of that day's tokens."""
        used = int(self._store.settings.get(self._guest_key(guest, now)) or 0)
        return used >= self._config.limits.guest_daily_tokens

    def charge(self, guest: str, now: datetime, tokens: int) -> None:
        """Counted apart from the runs, so that forgetting a chat gives nothing back."""
        with self._store.transaction():
            self._store.settings.delete_prefix("guest_tokens/", before=self._guest_key("", now))
            self._store.settings.increase(self._guest_key(guest, now), tokens)

    def is_first_refusal(self, guest: str, now: datetime) -> bool:
        """True once a day for each guest."""
        return self._store.settings.increase(f"{self._guest_key(guest, now)}/refusals") == 1

    def reserve(
        self,
        run: str,
        now: datetime,
        *,
        prompt: int,
        reply: int,
        seconds: float,
        price: Price | None = None,
    ) -> int | None:
        """Set tokens aside. Returns how long the reply may be, or None while others hold them."""
        limits, least = self._config.limits, min(reply, MIN_REPLY_TOKENS)
        limit, budget = limits.daily_tokens, limits.daily_dollars
        if budget is not None and not price:
            raise ProviderError(
                "The model's price is not known, so limits.daily_dollars could not hold. Give its "
                "table in the config one, such as price = { input = 3, output = 15 }."
            )
        price = price or Price(0, 0)
        with self._store.transaction():
            used, spent = self.on(now)[2], self.cost_on(now)[1]
            if limit - used - prompt < least:
                raise DailyLimitError(
                    f"Today's limit of {limit:,} tokens does not allow another call "
                    f"({used:,} used; limits.daily_tokens in the config)."
                )
            reply = min(reply, limit - used - prompt)
            held, held_cost = self._store.usage.reserved_by_others(run)
            if budget is not None:
                if spent + price.of(prompt, least) > budget or spent >= budget:
                    raise DailyLimitError(
                        f"Today's limit of {dollars(budget)} does not allow another call "
                        f"({dollars(spent)} spent; limits.daily_dollars in the config)."
                    )
                if price.output:
                    reply = min(reply, int((budget - spent - price.of(prompt, 0)) / price.of(0, 1)))
                if held_cost and spent + held_cost + price.of(prompt, reply) > budget:
                    return None
            if used + held + prompt + reply > limit:
                return None
            self._store.usage.reserve(run, prompt + reply, price.of(prompt, reply), seconds)
        return reply

    def settle(self, run: str, now: datetime, reply: Reply, *, metered: bool) -> None:
        used = reply.tokens_in, reply.tokens_out, reply.cost or 0
        with self._store.transaction():
            self._store.usage.release(run)
            self._store.usage.add(self._day(now), *used, metered=metered)

    def spend(
        self,
        call: Callable[[int], Reply],
        *,
        prompt: int,
        reply: int,
        price: Price | None,
        metered: bool = True,
    ) -> Reply:
        """One call outside a run. It is told how long its reply may be."""
        holder, now, used = f"thread {os.getpid()} {threading.get_ident()}", system_clock(), Reply()
        allowed: int | None = reply
        if metered:
            allowed = self.reserve(
                holder, now, prompt=prompt, reply=reply, seconds=HOLD_SECONDS, price=price
            )
        if allowed is None:
            raise DailyLimitError("Runs under way hold the rest of today's tokens.")
        try:
            used = call(allowed)
        finally:
            self.settle(holder, now, used, metered=metered)
        return used


def turn_tokens(turn: Turn) -> int:
    calls = [[call.name, call.arguments] for call in turn.tool_calls]
    text = turn.content + (json.dumps(calls, ensure_ascii=False) if calls else "")
    return estimate_tokens(text) + TURN_TOKENS * (1 + len(calls))


def measured(model: Model, request: Request, size: int) -> Reply:
    """One call, with its span. `size` is the request's estimated tokens."""
    with model_span(model, request) as describe:
        reply = counted(model.complete(request), size, model.price)
        describe(reply)
        return reply


def counted(reply: Reply, size: int, price: Price | None) -> Reply:
    """Some servers report no usage. The limits must hold for them too."""
    if not (reply.tokens_in or reply.tokens_out):
        written = turn_tokens(Turn("assistant", reply.text, reply.tool_calls))
        reply = replace(reply, tokens_in=size, tokens_out=written + reply.tokens_thinking)
    if price and reply.cost is None:
        return replace(reply, cost=price.of(reply.tokens_in, reply.tokens_out, reply.tokens_cached))
    return reply
