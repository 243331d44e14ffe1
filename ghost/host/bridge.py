"""The host program's functions as tools, models and listeners."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import json
import re
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from ghost.base.errors import GhostError, InputError, ProviderError, Refusal, RunError
from ghost.base.fences import unwrap
from ghost.base.secrets import mask
from ghost.host.active_calls import ActiveCalls, ClosedError
from ghost.host.stop import in_thread
from ghost.lua.agent import TOOL_ALIASES
from ghost.models import waiting
from ghost.models.scripted import FunctionModel
from ghost.models.types import Reply, Request
from ghost.runtime.control import Stopped
from ghost.runtime.host_functions import HostTool
from ghost.runtime.runtime import Event, Runtime
from ghost.tools.builtin import BUILTIN
from ghost.tools.tool import Unanswered

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")
AWAIT_SECONDS = 300  # for an async tool or listener


def guarded(cls: type[T]) -> type[T]:
    """Make each public method but `close` a call that `close` waits for, and refuses later."""

    def guard(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(self: Any, *args: Any, **options: Any) -> Any:
            with self._host.entered():
                return method(self, *args, **options)

        return call

    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_") and name != "close":
            setattr(cls, name, guard(method))
    return cls


class ToolOptions(TypedDict, total=False):
    name: str | None
    description: str | None
    changes: bool  # something outside, so dry, held and repeated runs do not call it


class Host:
    def __init__(self, runtime: Runtime, stop: threading.Event) -> None:
        self._runtime = runtime
        self._stop = stop
        self._calls = ActiveCalls(runtime.close)
        self._loop: AbstractEventLoop | None = None  # the event loop that called last
        self._blocked: list[AbstractEventLoop | None] = []  # loops now in a synchronous call

    @contextmanager
    def entered(self) -> Iterator[None]:
        loop = _running_loop()
        with self._calls.entered():
            if loop and not (self._loop and self._loop.is_running()):
                self._loop = loop
            self._blocked.append(loop)
            try:
                yield
            finally:
                self._blocked.remove(loop)

    def close(self, thread: threading.Thread | None) -> None:
        self._stop.set()
        if self._calls.close() and thread:
            thread.join()

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            with suppress(ClosedError):  # closed before the thread began
                work()

        thread = threading.Thread(target=run, name="ghost", daemon=True)
        thread.start()
        return thread

    async def off_loop(self, work: Callable[[], T]) -> T:
        import asyncio

        self._loop = asyncio.get_running_loop()
        return await in_thread(work)

    def subscribe(self, listener: Callable[[Event], Any]) -> Callable[[], None]:
        def notify(event: Event) -> None:
            with suppress(Stopped):
                self._call(lambda: listener(event), AWAIT_SECONDS)

        def stop() -> None:
            with suppress(ValueError):  # stopped already
                self._runtime.listeners.remove(notify)

        self._runtime.listeners.append(notify)
        return stop

    def add_tool(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        changes: bool = False,
    ) -> None:
        from ghost.host.signature import describe

        name = name or getattr(function, "__name__", "")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name or ""):
            raise InputError("A tool's name is 1 to 64 letters, digits, _ or -. Pass name=...")
        assert name
        if name in BUILTIN or name in TOOL_ALIASES:
            raise InputError(f"'{name}' is a built-in tool. Pass another name=...")
        summary, parameters = describe(function, name)
        if not (description or summary):
            raise InputError(f"The tool '{name}' needs a docstring, or description=...")

        def call(_: object, arguments: dict[str, Any]) -> str:
            try:
                text = _as_text(self._call(lambda: function(**arguments), AWAIT_SECONDS))
            except Stopped:
                raise
            except (Exception, SystemExit) as error:
                reason = str(error) if isinstance(error, Refusal) else f"{name}: {_named(error)}"
                fault = Unanswered if isinstance(error, TimeoutError) else Refusal
                raise fault(mask(reason)) from error
            return text

        tool = HostTool(name, description or summary, parameters, call, read_only=not changes)
        self._runtime.tools[name] = tool
        self._runtime.host_functions.add("tool", name)

    def add_model(self, function: Callable[[Request], Any], alias: str, **given: Any) -> None:
        if not callable(function):
            raise InputError('Give the function first: add_model(function, "alias").')

        def answer(request: Request) -> Reply:
            try:
                reply = self._call(lambda: function(request), request.timeout_seconds)
            except (GhostError, Stopped):
                raise
            except (ConnectionError, TimeoutError) as error:
                raise ProviderError(f"The model '{alias}' failed: {_named(error)}") from error
            except (Exception, SystemExit) as error:
                raise RunError(f"The model '{alias}' failed: {_named(error)}") from error
            if isinstance(reply, str):
                return Reply(unwrap(reply) if request.schema else reply)
            if not isinstance(reply, Reply):
                kind = type(reply).__name__
                raise RunError(f"The model '{alias}' must return text or a Reply, not {kind}.")
            return reply

        config = self._runtime.config
        table = config.models.get(config.default_model if alias == "default" else alias)
        if alias == "default" and table and table.provider == "python":
            alias = config.default_model
        options: dict[str, Any] = {"metered": True}  # it may well call a paid service
        for key, value in given.items():
            if value is None and table and table.provider == "python":
                value = getattr(table, key)
            if value is not None:
                options[key] = value
        if table and table.provider == "python":
            options["price"] = table.price
        self._runtime.models.add(alias, FunctionModel(answer, name=alias, **options))
        self._runtime.host_functions.add("model", alias)

    def _call(self, function: Callable[[], Any], seconds: float | None) -> Any:
        with self._calls.entered(callback=True):
            try:
                result = function()
                return self._wait(result, seconds) if inspect.isawaitable(result) else result
            except ClosedError:
                if self._stop.is_set():
                    raise Stopped from None
                raise

    def _wait(self, awaitable: Awaitable[Any], seconds: float | None) -> Any:
        """Await on the host's event loop, which its clients use, or a new one if it is blocked."""
        import asyncio
        from concurrent.futures import wait

        async def limited() -> Any:
            return await asyncio.wait_for(awaitable, seconds)

        loop = self._loop
        if not loop or not loop.is_running() or loop in self._blocked:
            return asyncio.run(limited())
        future = asyncio.run_coroutine_threadsafe(limited(), loop)
        deadline = time.monotonic() + (seconds or AWAIT_SECONDS)
        try:
            while wait([future], 0.05).not_done and not future.done():
                waiting.check()
                if self._stop.is_set():  # `close` may be what holds up the loop
                    raise Stopped
                if time.monotonic() > deadline:
                    raise TimeoutError("it took too long")
        finally:
            future.cancel()
        return future.result()


def _running_loop() -> AbstractEventLoop | None:
    with suppress(KeyError, AttributeError, RuntimeError):  # asyncio is slow to import
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
        return loop
    return None


def _named(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _as_text(result: Any) -> str:
    def plain(value: Any) -> Any:
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
        return dataclasses.asdict(value) if is_record else str(value)

    if not isinstance(result, str):
        result = "" if result is None else json.dumps(result, ensure_ascii=False, default=plain)
    return str(result.encode(errors="replace").decode())
