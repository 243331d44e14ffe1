"""The calls with which a run has changed something outside, over all its attempts.

Each is recorded before it is sent, so that not even a kill makes it happen twice.
"""

from __future__ import annotations

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from ghost.base.clock import Clock
from ghost.base.errors import Refusal
from ghost.runtime.runtime import Runtime
from ghost.store.steps import SENT
from ghost.tools.tool import Unanswered

Send = Callable[[dict[str, Any], str], str]  # takes the arguments, and an idempotency key


class SentCalls:
    def __init__(
        self, runtime: Runtime, run: str, clock: Clock, is_private: Callable[[], bool] = bool
    ) -> None:
        self._store, self._answers = runtime.store, runtime.answers
        self._run = run
        self._clock = clock
        self._is_private = is_private
        logged = self._store.steps.sent(run)
        # A private chat has no log, and `forget` drops one. The run's count outlasts both.
        self._is_log_lost = self._store.runs.calls_sent(run) > len(logged)
        self._earlier = [call for call in logged if "refusal" not in call]  # not met again yet
        self._ended = Counter(
            _identity(call["text"], call["arguments"])
            for call in logged
            if call.keys() & {"result", "refusal"}
        )

    def earlier_answer(self, name: str, args: dict[str, Any]) -> str | None:
        """That of the same call in an earlier attempt. Each is given once."""
        for number, call in enumerate(self._earlier):
            if (call["text"], call["arguments"]) == (name, args) and "result" in call:
                return str(self._earlier.pop(number)["result"])
        return None

    def may_repeat(self, name: str) -> bool:
        """Whether an earlier attempt's call of this tool had no answer, or other arguments."""
        return self._is_log_lost or any(call["text"] == name for call in self._earlier)

    def send(self, name: str, args: dict[str, Any], send: Send) -> str:
        store, call = self._store, _identity(name, args)
        with store.transaction(durable=True):
            store.runs.count_sent(self._run)
            if not self._is_private():
                store.steps.add(self._run, SENT, self._clock(), {"text": name, "arguments": args})
        # The same until the call has had an answer, on whatever machine the run is repeated.
        digest = hashlib.sha256(f"{self._run} {self._ended[call]} {call}".encode()).digest()
        key = str(uuid.UUID(bytes=digest[:16], version=4))
        try:
            text = self._answers.get((name, args), partial(send, args, key))
        except Refusal as refusal:
            if not isinstance(refusal, Unanswered):
                self._end(call, "refusal", str(refusal))
            raise
        self._end(call, "result", text)
        return text

    def _end(self, call: str, field: str, text: str) -> None:
        self._ended[call] += 1
        if not self._is_private():
            self._store.steps.complete_sent(self._run, field, text)


def _identity(name: str, args: dict[str, Any]) -> str:
    return json.dumps([name, args], sort_keys=True)
