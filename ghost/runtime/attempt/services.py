"""Calls to HTTP services, MCP servers and the host's Python tools, which no undo can take back.

A dry or held run leaves out those that would change something. Approving the run makes them.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ghost.base.clock import Clock
from ghost.base.errors import InputError, Refusal, RunError
from ghost.base.secrets import mask
from ghost.base.text import clip
from ghost.memory.evidence import Source
from ghost.runtime.attempt.log import RunLog
from ghost.runtime.attempt.recorder import Recorder
from ghost.runtime.attempt.sent import Send, SentCalls
from ghost.runtime.attempt.toolbox import LOGGED_TOKENS
from ghost.runtime.runtime import Runtime
from ghost.store.runs import to_json
from ghost.store.steps import LEFT_OUT
from ghost.tools import http_request
from ghost.tools.http_request import HTTP_REQUEST
from ghost.tools.mcp_client import PREFIX, McpClient
from ghost.tools.tool import Scope, Tool

Call = tuple[str, dict[str, Any]]  # a tool's name, and its arguments
# JSON, so that a script which decodes the answer goes on.
NOT_MADE = json.dumps({"left_out": "This run is dry or held, so the call was not made."})
MAY_REPEAT = "(an earlier attempt may have done this already) "


class Services:
    def __init__(
        self,
        runtime: Runtime,
        scope: Scope,
        recorder: Recorder,
        log: RunLog,
        is_withheld: Callable[[], bool],
    ) -> None:
        self.left_out: list[Call] = []
        self._runtime = runtime
        self._scope = scope
        self._recorder = recorder
        self._log = log
        self._is_withheld = is_withheld

    def tools(self, listed: Sequence[str]) -> dict[str, Tool]:
        """`http_request`, Python tools and those of the listed servers, as scripts name them."""
        config = self._runtime.config
        reads_only = partial(http_request.reads_only, config)
        call = self._guarded(HTTP_REQUEST.name, reads_only, partial(http_request.send, config))
        tools = [replace(HTTP_REQUEST, call=call)]
        for name in config.mcp:
            if any(f"{each}.".startswith(f"{PREFIX}{name}.") for each in listed):
                tools += self._of_server(name)
        tools += [self._of_host(t, t.read_only) for t in list(self._runtime.tools.values())]
        return {tool.name: tool for tool in tools}

    def _of_server(self, server: str) -> list[Tool]:
        client = self._scope.cleanup.enter_context(closing(McpClient(self._runtime.config, server)))
        try:
            described = self._recorder.outside(PREFIX + server, None, client.tools)
        except Refusal as refusal:
            raise RunError(str(refusal)) from refusal

        def tool(name: str, description: str, parameters: Any, reads_only: bool) -> Tool:
            full = f"{PREFIX}{server}.{name}"
            call = self._guarded(full, lambda _: reads_only, lambda a, _: client.call(name, a))
            return Tool(full, description, parameters, call)

        return [tool(**each) for each in described]

    def _of_host(self, tool: Tool, read_only: bool) -> Tool:
        call = self._guarded(tool.name, lambda _: read_only, lambda a, _: tool.call(self._scope, a))
        return replace(tool, call=call)

    def _guarded(
        self, name: str, reads_only: Callable[[dict[str, Any]], bool], send: Send
    ) -> Callable[[Scope, dict[str, Any]], str]:
        def perform(args: dict[str, Any]) -> str | None:
            if reads_only(args):
                return self._runtime.answers.get((name, args), partial(send, args, ""))
            if (answer := self._sent.earlier_answer(name, args)) is not None:
                return answer
            # Only the operator can tell whether it would order the same thing twice.
            may_repeat = self._sent.may_repeat(name)
            self._scope.needs_approval |= may_repeat
            if not self._is_withheld():
                return self._sent.send(name, args, send)
            self._log.add(LEFT_OUT, {"text": f"{MAY_REPEAT * may_repeat}{name} {to_json(args)}"})
            return None

        def call(scope: Scope, args: dict[str, Any]) -> str:
            text: str | None = self._recorder.outside(name, args, partial(perform, args))
            if text is None:
                self.left_out.append((name, args))
                return NOT_MADE
            if name not in self._runtime.tools:  # the answer of a Python tool is no evidence
                url = args["url"] if name == HTTP_REQUEST.name else None
                now = scope.clock().astimezone(scope.config.zone)
                scope.evidence.add(Source(mask(text), "tool", now, url=url))
            return text

        return call

    @cached_property
    def _sent(self) -> SentCalls:
        log = self._log
        return SentCalls(self._runtime, log.run, log.clock, log.is_private)


def sender_of(runtime: Runtime, name: str) -> Send:
    """For a call that was left out. Raises InputError if this process cannot make it."""
    config = runtime.config
    server, _, tool = name.removeprefix(PREFIX).partition(".")

    def call_server(args: dict[str, Any], key: str) -> str:
        if server not in config.mcp:
            raise Refusal(f"The config has no [{PREFIX}{server}] any more.")
        with closing(McpClient(config, server)) as client:
            return client.call(tool, args)

    if name == HTTP_REQUEST.name:
        return partial(http_request.send, config)
    if name.startswith(PREFIX):
        return call_server
    if name not in runtime.tools:
        raise InputError(
            f"The run calls '{name}', a Python function that this process does not have. "
            "Approve it in the program that calls add_tool."
        )
    return lambda args, _: runtime.tools[name].call(None, args)


def make_calls(runtime: Runtime, run: str, calls: Sequence[Call], clock: Clock) -> None:
    """Those that an approved run had left out, in order. After a failure, the rest are not made."""
    sent = SentCalls(runtime, run, clock)
    for number, (name, args) in enumerate(calls):
        entry = {"name": name, "arguments": args, "by": "approval"}
        try:
            text = sent.send(name, args, sender_of(runtime, name))
        except Refusal as refusal:
            runtime.store.steps.add(run, "tool", clock(), entry | {"refusal": str(refusal)})
            told = f"Run {run} is saved, but its call {number + 1} of {len(calls)} failed"
            told = mask(f"{told}, and no later one was made. {refusal}")
            runtime.store.notices.add(run, told, clock())
            return runtime.notify(told)
        runtime.store.steps.add(run, "tool", clock(), entry | {"result": clip(text, LOGGED_TOKENS)})
