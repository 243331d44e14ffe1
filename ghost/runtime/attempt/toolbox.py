"""The tools that one agent may use, and the one way to call them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ghost.base.errors import InputError, LimitError, Refusal, ScriptError, suggest
from ghost.base.nesting import MAX_DEPTH, TOO_DEEP, is_too_deep
from ghost.base.secrets import mask, mask_all
from ghost.base.text import clip
from ghost.lua.agent import TOOL_ALIASES, Agent, CustomTool
from ghost.lua.library import AGENT_FILE
from ghost.lua.values import LuaFunction, encode
from ghost.models.types import ToolSpec
from ghost.runtime.attempt import permissions
from ghost.runtime.attempt.validation import conformed
from ghost.runtime.tracing import tool_span
from ghost.store.runs import to_json
from ghost.tools.builtin import BUILTIN
from ghost.tools.mcp_client import PREFIX
from ghost.tools.tool import Refused, Scope, Tool

LOGGED_TOKENS = 2000
# What a script sends is held, masked and logged in the host, outside the script's own limits.
MAX_CALLS = 10_000
MAX_VALUE_CHARACTERS = 8 * 2**20
MAX_TRAFFIC_CHARACTERS = 96 * 2**20  # the arguments and results of all calls together


class Finished(Exception):
    """A terminal tool has ended the run."""

    def __init__(self, result: str) -> None:
        self.result = result


def listed_tools(
    agent: Agent, added: Mapping[str, Tool], served: dict[str, Tool] | None = None
) -> dict[str, Tool]:
    """`served` are the tools that reach outside. `mcp.NAME` lists all of a server's."""
    known = {**BUILTIN, **added, **(served or {})}
    listed: dict[str, Tool] = {}
    for name in agent.tools:
        found = {k: tool for k, tool in known.items() if f"{k}.".startswith(f"{name}.")}
        if not found or name == PREFIX[:-1]:
            with suppress(KeyError):
                added[name]  # raises Absent for another program's tool
            name = name[:200]
            server = ".".join(name.split(".")[:2])
            is_unset = name.startswith(PREFIX) and not any(k.startswith(server) for k in known)
            advice = f"Add [{server}] to the config." if is_unset else suggest(name, known)
            raise ScriptError(f"{agent.folder / AGENT_FILE}: there is no tool '{name}'. {advice}")
        listed |= found
    return listed


def _for_model(name: str) -> str:
    """Providers take 64 letters, digits, _ and -."""
    if not name.startswith(PREFIX):
        return name
    return re.sub(r"(?a)[^\w-]", "_", name.removeprefix(PREFIX).replace(".", "__", 1))[:64]


class Toolbox:
    def __init__(
        self,
        agent: Agent,
        scope: Scope,
        tools: dict[str, Tool],
        offered: Iterable[str],
        call_handler: Callable[[LuaFunction, dict[str, Any]], Any],
        log: Callable[[str, dict[str, Any]], None],
    ) -> None:
        """The script may call all `tools`, and the model those that are `offered`."""
        self.counts: Counter[str] = Counter()  # of calls that were not refused
        custom = {name: self._custom(tool) for name, tool in agent.custom_tools.items()}
        self.tools = {_for_model(name): tools[name] for name in offered} | custom  # the model's
        self._scripts = tools | custom
        self._listed = agent.tools
        self._custom_names = custom.keys()
        self._scope = scope
        self._call_handler = call_handler
        self._log = log
        self._calls = 0
        self._traffic = 0

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(ToolSpec(name, t.description, t.parameters) for name, t in self.tools.items())

    def as_offered(self, name: str) -> str:
        """What the model calls the tool that a script names so."""
        return _for_model(name if name in self._scripts else TOOL_ALIASES.get(name, name))

    def call_for_script(self, name: str, arguments: Any) -> str:
        known = name if name in self._scripts else TOOL_ALIASES.get(name, name)
        return self.call(known, arguments, by_model=False)

    def call_for_model(self, name: str, arguments: Any, tokens: int) -> str:
        """As `call`, with the text cut to `tokens`."""
        seen = set(self._scope.seen)
        text = self.call(name, arguments, by_model=True)
        shown = clip(text, tokens)
        if shown != text:
            self._scope.seen = seen  # a file that was cut has not been read whole
        return shown

    def call(self, name: str, arguments: Any, *, by_model: bool) -> str:
        """The tool's text. Raises Refusal, or Finished after a terminal tool."""
        name, text = name[:200], _as_json(arguments, "A tool's arguments")
        self._spend(1, len(text))
        # JSON can spell half a character, which no file can hold.
        arguments = mask_all(json.loads(text))
        entry = {"name": name, "arguments": arguments, "by": "model" if by_model else "script"}
        scope, refused = self._scope, list[Refused]()
        outer = scope.by_model, scope.refused
        scope.by_model, scope.refused = by_model, refused
        try:
            tools = self.tools if by_model else self._scripts
            if name in tools or name in self._listed or name in BUILTIN or name.startswith(PREFIX):
                scope.grants.require(permissions.of_tool(name, self._custom_names))
            if name not in tools:
                raise Refusal(f"This agent has no tool '{name}'. {suggest(name, tools)}")
            if not isinstance(arguments, dict):
                raise Refusal(
                    f"The arguments must be one complete JSON object, of up to {MAX_DEPTH} levels."
                )
            tool = tools[name]
            with tool_span(name):
                result = mask(tool.call(self._scope, conformed(arguments, tool.accepted)))
        except Refusal as refusal:
            self._spend(0, len(str(refusal)))
            self._log_call(entry | {"refusal": clip(str(refusal), LOGGED_TOKENS)}, refused)
            raise
        finally:
            scope.by_model, scope.refused = outer
        self._spend(0, len(result))
        self.counts[name] += 1
        self._log_call(entry | {"result": clip(result, LOGGED_TOKENS)}, refused)
        if tool.terminal:
            raise Finished(result)
        return result

    def _log_call(self, entry: dict[str, Any], refused: list[Refused]) -> None:
        items = [{"text": item.text, "reason": mask(item.reason)} for item in refused]
        self._spend(0, sum(len(item.reason) for item in refused))
        self._log("tool", entry | ({"refused": items} if items else {}))

    def _spend(self, calls: int, characters: int) -> None:
        self._calls += calls
        self._traffic += characters
        if self._calls > MAX_CALLS:
            raise LimitError("steps", f"Stopped at the limit of {MAX_CALLS:,} tool calls in a run.")
        if self._traffic > MAX_TRAFFIC_CHARACTERS:
            raise LimitError(
                "memory",
                f"Stopped at the limit of {MAX_TRAFFIC_CHARACTERS:,} characters to and from tools "
                "in a run.",
            )

    def _custom(self, tool: CustomTool) -> Tool:
        def call(scope: Scope, arguments: dict[str, Any]) -> str:
            try:
                result = self._call_handler(tool.handler, arguments)
            except ScriptError as error:
                if tool.terminal:
                    raise
                raise Refusal(str(error)) from error
            text = _as_json(result, f"What {tool.name} returns")
            result = result if result is None or isinstance(result, str) else text
            return result or ""

        return Tool(tool.name, tool.description, tool.parameters, call, tool.terminal)


def data(value: Any, what: str) -> Any:
    """`value`, if JSON can hold it."""
    _as_json(value, what)
    return value


def check_arguments(args: dict[str, Any]) -> None:
    """Those of a new run, before it is stored. Raises InputError."""
    try:
        encode([args])
        data(args, "they")
    except (Refusal, TypeError) as error:
        raise InputError(
            f"An agent cannot take these arguments: {str(error).rstrip('.')}."
        ) from None


def _as_json(value: Any, what: str) -> str:
    if is_too_deep(value):
        raise Refusal(f"{what} cannot be {TOO_DEEP}.")
    try:
        text = to_json(value)
    except TypeError:
        raise Refusal(f"{what} cannot hold a function or `ctx`.") from None
    if len(text) > MAX_VALUE_CHARACTERS:
        raise Refusal(f"{what} may hold {MAX_VALUE_CHARACTERS:,} characters.")
    return text
