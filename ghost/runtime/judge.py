"""Choosing the judge's model, and counting what a paid one spends outside a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from ghost.base.config import Config
from ghost.base.text import estimate_tokens
from ghost.memory.judge.entailment import Entailment
from ghost.memory.judge.judge import Judge
from ghost.memory.judge.prompted import Prompted
from ghost.models.local_judge import LocalJudge
from ghost.models.registry import Models
from ghost.models.types import Reply, Request, Turn
from ghost.runtime.usage import TokenBudget, measured

JUDGING = "judge"  # the purpose of a model call, in a run's log
_REPLY_TOKENS = 2048  # one word, after any reasoning


def judge_of(config: Config, local: LocalJudge, models: Models, usage: TokenBudget) -> Judge:
    """The process's judge. A run asks a configured model through its own `ModelCalls`."""
    if not (alias := config.memory.judge):
        return Judge(Entailment(local))

    def complete(request: Request) -> Reply:
        model = models.get(alias)
        size = estimate_tokens(request.system + request.turns[0].content)
        return usage.spend(
            lambda allowed: measured(model, replace(request, max_tokens=allowed), size),
            prompt=size,
            reply=request.max_tokens,
            price=model.price,
            metered=model.metered,
        )

    return prompted(complete, lambda: models.prepare(alias))


def prompted(complete: Callable[[Request], Reply], prepare: Callable[[], None]) -> Judge:
    @lru_cache(256)  # the statements of one message put many of the same questions
    def answer(system: str, message: str) -> str:
        return complete(Request(system, (Turn("user", message),), max_tokens=_REPLY_TOKENS)).text

    return Judge(Prompted(answer, prepare))
