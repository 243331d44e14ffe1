"""Recording the inputs that a run's steps lack (clocks, fetches), for resume and replay."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ghost.base.clock import Clock
from ghost.base.errors import Refusal
from ghost.memory.judge.judge import Judge
from ghost.models.types import Model, Turn
from ghost.runtime.attempt.model_calls import loggable
from ghost.runtime.attempt.reading import Reading, part_tokens
from ghost.runtime.commit.outcome import Outcome, Preconditions
from ghost.runtime.control import Control, Stopped
from ghost.runtime.runtime import Runtime
from ghost.store.runs import Run
from ghost.tools.pages import RunPages
from ghost.tools.todo import TodoList
from ghost.tools.tool import Scope, Tool

if TYPE_CHECKING:
    from ghost.pages.fetch import Page


def digest(text: str | None) -> str | None:
    """Long enough to tell a file's versions apart, and too short to give its text away."""
    return None if text is None else hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


class Recorder:
    """Records. A replay has a subclass that plays back."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._readings: dict[str, list[list[int]]] = {}  # a value, and how many times in a row
        self._outside: list[dict[str, Any]] = []
        self.leads: list[str] = []  # the addresses that searches gave
        self._start: dict[str, Any] = {"system_time": time.time()}
        self._start |= runtime.store.steps.last_row_ids()

    def prepare(self, alias: str | None, control: Control) -> None:
        def wait(seconds: float) -> None:
            if control.stop.wait(seconds):
                raise Stopped

        self._runtime.models.prepare(alias, wait)

    def prepare_judge(self, judge: Judge, control: Control) -> None:
        def pulse() -> None:
            if control.stop.is_set():
                raise Stopped

        judge.model.prepare(pulse)

    def model(self, alias: str | None, purpose: str) -> Model:
        return self._runtime.models.get(alias)

    def part_tokens(self, model: Model) -> int:
        return part_tokens(model.context_window, small=model.small)

    def reading(self, name: str, seconds: int) -> int:
        """One look at a clock."""
        values = self._readings.setdefault(name, [])
        if not values or values[-1][0] != seconds:
            values.append([seconds, 0])
        values[-1][1] += 1
        return seconds

    def clock(self, name: str, clock: Clock) -> Clock:
        def read() -> datetime:
            now = clock()
            return datetime.fromtimestamp(self.reading(name, int(now.timestamp())), now.tzinfo)

        return read

    def outside(self, name: str, arguments: Any, perform: Callable[[], Any]) -> Any:
        """The answer to a call that leaves the workspace."""
        entry = {"name": name, "arguments": arguments}
        try:
            result = perform()
        except Refusal as refusal:
            self._outside.append(entry | {"refusal": str(refusal)})
            raise
        self._outside.append(entry | {"result": result})
        return result

    def attach(
        self,
        run: Run,
        pages: RunPages,
        tools: dict[str, Tool],
        reading: Reading,
        now: datetime,
    ) -> None:
        """Record the run's fetches and searches."""
        fetch = pages.download

        def recorded_fetch(url: str) -> Page:
            from ghost.pages.fetch import Page

            page = self.outside("web_fetch", url, lambda: asdict(fetch(url)))
            return Page(**page | {"requested": tuple(page["requested"])})

        pages.download = recorded_fetch  # type: ignore[method-assign]
        if search := tools.get("web_search"):
            tools["web_search"] = self._recorded(search)
        self._start |= {
            "now": int(now.timestamp()),
            "messages": reading.last_seq,
            "position": reading.last_position,
            "mark": astuple(reading.start),
            "since": self._runtime.store.marks.since(run.agent, run.chat or ""),
            "span": self._runtime.store.runs.details(run.id).span,
            "pages": [page.path for page in pages.held],
        }

    def _recorded(self, tool: Tool) -> Tool:
        def call(scope: Scope, arguments: dict[str, Any]) -> str:
            text: str = self.outside(tool.name, arguments, lambda: tool.call(scope, arguments))
            # What the tool itself notes, for when it was not called.
            self.leads += (urls := re.findall(r"^URL: (.+)", text, re.MULTILINE))
            scope.pages.offer(urls)
            return text

        return replace(tool, call=call)

    def record(
        self,
        run: Run,
        alias: str | None,
        model: Model,
        scope: Scope,
        outcome: Outcome,
        preconditions: Preconditions,
        unsent: Sequence[Turn],
    ) -> dict[str, Any]:
        """Users' text is never a key here, since forgetting leaves a log's keys alone."""
        changes = scope.changes
        state = {key: self._runtime.store.agent_state.get(run.agent, key) for key in outcome.state}
        messages: dict[str, list[str | None]] = {}
        for source in scope.evidence.sources:
            if source.chat:
                messages.setdefault(source.chat, []).append(source.message)
        return {
            "start": self._start,
            "model": {
                "alias": alias,
                "small": model.small,
                "context_window": model.context_window,
            },
            "readings": self._readings,
            "outside": list(self._outside),
            "state": list((state | preconditions.state).items()),
            "read": [(path, digest(text)) for path, text in changes.versions.items()],
            "messages": list(messages.items()),
            "pages": [(page.path, page.url) for page in scope.pages.held],
            "leads": self.leads,
            "todo": scope.kept(TodoList, TodoList).items,
            "last_turns": [loggable(turn) for turn in unsent],
            "span": outcome.span,
            "wrote": [(change.path, digest(change.text)) for change in outcome.changes],
            "set": list(outcome.state.items()),
            "spawned": [{"name": name, "arguments": args} for name, args in outcome.children],
        }
