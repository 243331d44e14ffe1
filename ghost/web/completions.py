"""The drop-in endpoint: an OpenAI client's calls, answered by a configured model with memory."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from starlette.exceptions import HTTPException
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from ghost.base import errors
from ghost.base.http_server import body_within
from ghost.models.endpoint import RateLimited, TimedOut, TransientError
from ghost.models.types import Reply, Request
from ghost.runtime.control import Stopped
from ghost.web.chat_format import Completion, read_request
from ghost.web.routing import BUG, IN_POOL, MAX_BODY_BYTES, Routes, ViewRequest, openai_error

if TYPE_CHECKING:
    from ghost.api import Ghost

Event = str | Reply | Exception
_log = logging.getLogger(__name__)
# The first that fits. A provider's 401 is a 502 here: the client's own key was right.
_STATUSES: dict[type[Exception], int] = {
    RateLimited: 429,
    TimedOut: 504,
    TransientError: 503,
    errors.ProviderError: 502,
    errors.StorageError: 503,
    errors.GhostError: 400,
    Exception: 500,
}
routes = Routes()


@routes.get("/v1/models")
def models(request: ViewRequest) -> Response:
    return JSONResponse({"object": "list", "data": list(map(_listed, request.ghost.models()))})


@routes.get("/v1/models/{name:path}")
def model(request: ViewRequest) -> Response:
    return JSONResponse(_listed(_alias(request.ghost, request.path["name"])))


async def complete(ghost: Ghost, http: HttpRequest) -> Response:
    """Answer POST /v1/chat/completions from this workspace."""
    if (sent := await body_within(http, MAX_BODY_BYTES)) is None:
        raise HTTPException(413, f"A request may have {MAX_BODY_BYTES // 2**20} MB.")
    body, request = read_request(sent)
    chat, task = _header(http, "x-ghost-chat"), bool(_header(http, "x-ghost-task"))
    # A pool has chosen the workspace by its user already.
    user = None if IN_POOL in http.scope else _header(http, "x-openwebui-user-id") or _user(request)

    def ask(on_text: Callable[[str], None], cancel: threading.Event) -> Reply:
        wanted: Request = replace(request, on_text=on_text) if body.stream else request
        alias = _alias(ghost, body.model)
        return ghost.relay(wanted, alias, chat=chat, task=task, user=user, cancel=cancel)

    call = _Call(ask, http)
    # Until the model's first word, a failure can still have its own status.
    first = await call.next()
    completion = Completion(body.model or "default")
    if isinstance(first, Exception):
        status, error = _failure(first)
        wait = getattr(first, "retry_after_seconds", None)
        return _json(error, status, {"retry-after": str(math.ceil(wait))} if wait else None)
    if isinstance(first, Reply) and not body.stream:
        return _json(completion.whole(first))
    with_usage = bool(body.stream_options and body.stream_options.include_usage)
    chunks = _chunks(call, first, completion, with_usage)
    return StreamingResponse(
        chunks, media_type="text/event-stream", headers={"x-accel-buffering": "no"}
    )


async def _complete(http: HttpRequest) -> Response:
    with http.app.state.ghost_for(http) as ghost:
        return await complete(ghost, http)


routes.append(Route("/v1/chat/completions", _complete, methods=["POST"]))


class _Call:
    """A model call on a thread of its own, since a pool's few would cap the open streams."""

    def __init__(
        self, ask: Callable[[Callable[[str], None], threading.Event], Reply], http: HttpRequest
    ) -> None:
        self.cancel = threading.Event()
        self._http = http
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event] = asyncio.Queue()

        def work() -> None:
            try:
                self._put(ask(self._put, self.cancel))
            except Exception as error:
                self._put(error)

        threading.Thread(target=work, name="ghost-relay", daemon=True).start()

    def _put(self, event: Event) -> None:
        if event != "":
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    async def next(self) -> Event:
        """If the client leaves meanwhile, the call is stopped and ends in an error."""
        left = asyncio.ensure_future(self._http.receive())  # after the body, only a disconnect
        left.add_done_callback(lambda done: None if done.cancelled() else self.cancel.set())
        try:
            return await self._events.get()
        finally:
            left.cancel()


async def _chunks(
    call: _Call, event: Event, completion: Completion, with_usage: bool
) -> AsyncIterator[str]:
    try:
        yield _sent(completion.chunk(role="assistant", content=""))
        has_spoken = isinstance(event, str)
        while isinstance(event, str):
            yield _sent(completion.chunk(content=event))
            event = await call.next()
        if isinstance(event, Exception):
            yield _sent(_failure(event)[1])
            return
        if event.text and not has_spoken:  # the model does not stream
            yield _sent(completion.chunk(content=event.text))
        for chunk in completion.last_chunks(event, with_usage=with_usage):
            yield _sent(chunk)
        yield "data: [DONE]\n\n"
    finally:
        call.cancel.set()


def _header(http: HttpRequest, name: str) -> str:
    """Empty also for a placeholder such as {{TASK}}, which an older front end leaves unfilled."""
    value = http.headers.get(name, "").encode("latin-1").decode(errors="replace").strip()
    return "" if value.startswith("{{") else value


def _user(request: Request) -> str:
    options = request.options or {}
    return str(options.get("user", options.get("safety_identifier", "")))


def _alias(ghost: Ghost, name: str | None) -> str:
    """A model's own name will do too, so that a client need change only its address."""
    known = ghost.models()
    if name in (None, "", "default"):
        return next(iter(known))
    if found := name if name in known else next((a for a in known if known[a] == name), None):
        return found
    hint = errors.suggest(str(name)[:200], known)
    raise HTTPException(404, f"The config has no model named '{str(name)[:200]}'. {hint}")


def _listed(alias: str) -> dict[str, Any]:
    return {"id": alias, "object": "model", "created": 0, "owned_by": "ghost"}


def _failure(error: Exception) -> tuple[int, dict[str, Any]]:
    if isinstance(error, HTTPException):
        return 404, openai_error(404, error.detail, "model_not_found")
    if isinstance(error, Stopped):
        return 503, openai_error(503, "Ghost stopped before the reply was complete.")
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    if status == 500:
        _log.error("A chat completion failed", exc_info=error)
        return status, openai_error(status, BUG)
    is_long = isinstance(error, errors.LimitError) and error.limit == "context"
    return status, openai_error(status, str(error), "context_length_exceeded" if is_long else None)


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(value), status, headers, "application/json")


def _sent(value: Any) -> str:
    return f"data: {json.dumps(value)}\n\n"
