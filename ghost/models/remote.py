"""What models behind a server share: the time limit, and doing without what the server refuses."""

from __future__ import annotations

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from ghost.base import fences
from ghost.base.config import ModelConfig, Price
from ghost.base.errors import ProviderError, RunError, suggest
from ghost.models import schemas
from ghost.models.endpoint import Endpoint, NotFound, Rejected, is_loopback, retrying
from ghost.models.types import Reply, Request, ToolCall

CHECK_SECONDS = 10
CALL_SECONDS = 300
SERIAL_SECONDS = 1800  # reading a full window takes many minutes on a small processor


class Unenforced(RunError):
    """The server says that its reply does not fit the schema. It charges for it all the same."""

    def __init__(self, subject: str, reply: Reply) -> None:
        super().__init__(f"{subject} failed to keep to a schema. Try again.")
        self.reply = reply


class RemoteModel(ABC):
    provider = "openai"

    def __init__(self, settings: ModelConfig, endpoint: Endpoint, context_window: int) -> None:
        self.name = settings.model
        self.small = bool(settings.small)
        self.context_window = settings.context_window or context_window
        local = is_loopback(endpoint.address)
        self.metered = not local if settings.metered is None else settings.metered
        self.embedded = self.serial = self.thinks = False
        self._endpoint = endpoint
        self._settings = settings
        self._unsupported: frozenset[str] = frozenset()  # options that this server has refused
        self._ignores_schemas = False

    @cached_property
    def price(self) -> Price | None:
        return self._settings.price or self._list_price()

    @abstractmethod
    def _list_price(self) -> Price | None: ...

    def complete(self, request: Request) -> Reply:
        usual = SERIAL_SECONDS if self.serial else CALL_SECONDS
        deadline = deadline_of(request, self._settings.timeout_seconds or usual)
        # A server may take a schema and ignore it, which only a reply that does not fit shows.
        self._ignores_schemas |= request.missed_schema
        without, wasted, spoken = self._unsupported, Reply(), False

        def hear(piece: str) -> None:
            nonlocal spoken
            spoken |= bool(piece)  # from then on, asking again would repeat text
            if request.on_text:
                request.on_text(piece)

        def attempt() -> Reply:
            return self._send(sent, without, deadline)

        while True:
            streamed = request.on_text and "stream" not in without
            sent = replace(self._with_schema(request, without), on_text=hear if streamed else None)
            try:
                reply = retrying(attempt, deadline, lambda: spoken)
                break
            except (Rejected, Unenforced) as error:
                # No server lists the options that it takes, but a refusal is free and names one.
                if isinstance(error, Unenforced):
                    option, wasted = "schema" if sent.schema else None, error.reply
                else:
                    option = self._blamed(error.detail.lower(), sent, without)
                if spoken or not option or option in without:
                    raise
                without |= {option}
        self._unsupported |= without - {"schema"}  # another schema may do
        self.thinks |= bool(reply.tokens_thinking)
        is_json = request.schema is not None and request.options is None
        return replace(
            reply,
            text=fences.unwrap(reply.text) if is_json else reply.text,
            tokens_in=reply.tokens_in + wasted.tokens_in,
            tokens_out=reply.tokens_out + wasted.tokens_out,
            cost=None if self._settings.price else reply.cost and reply.cost + (wasted.cost or 0),
        )

    def release(self) -> None:
        self._endpoint.close()

    def _with_schema(self, request: Request, without: frozenset[str]) -> Request:
        if request.schema is None or not (self._ignores_schemas or "schema" in without):
            return request
        system = schemas.in_prompt(request.system, request.schema)
        return replace(
            request, system=system, schema=None if "schema" in without else request.schema
        )

    def _get(self, path: str) -> dict[str, Any]:
        return self._endpoint.call_once(path, None, time.monotonic() + CHECK_SECONDS)

    def _listed(self) -> list[dict[str, Any]]:
        """Empty if the server has no list of its models."""
        try:
            answer = self._get("/models")
        except NotFound:
            return []
        data = answer.get("data") or answer.get("models")
        return [m for m in data if isinstance(m, dict)] if isinstance(data, list) else []

    def _check_listed(self, models: list[dict[str, Any]]) -> None:
        names = {str(m.get("id")).removeprefix("models/") for m in models}
        if not names & {self.name, f"{self.name}:latest", self.name.rpartition(":")[0]}:
            hint = suggest(self.name, names)
            raise ProviderError(
                f"{self._endpoint.address} has no model '{self.name}'. "
                f"Check {self._endpoint.table}.model. {hint if len(hint) < 300 else ''}".strip()
            )

    def _probe(self, path: str) -> None:
        """Where there is no list of models: a chat with no messages is refused, and is free."""
        body = {"model": self.name, "messages": [], "max_tokens": 1}
        try:
            answer = self._endpoint.call_once(path, body, time.monotonic() + CHECK_SECONDS)
        except Rejected as error:
            answer = {"content": error.detail} if "message" in error.detail.lower() else {}
        if not answer.keys() & {"choices", "content"}:
            raise self._endpoint.foreign()

    @abstractmethod
    def _send(self, request: Request, without: frozenset[str], deadline: float) -> Reply:
        """One try, without the options that are named."""

    @abstractmethod
    def _blamed(self, detail: str, request: Request, without: frozenset[str]) -> str | None:
        """The option that a refusal is about, if the request can do without it."""


def deadline_of(request: Request, timeout_seconds: float) -> float:
    if request.timeout_seconds is not None:
        timeout_seconds = min(timeout_seconds, request.timeout_seconds)
    return time.monotonic() + timeout_seconds


def read_calls(calls: Iterable[tuple[Any, Any, Any]]) -> tuple[ToolCall, ...]:
    """Tool calls from (id, name, arguments) as servers send them, each with an id of its own."""
    read: dict[str, ToolCall] = {}
    for given, name, arguments in calls:
        call_id = str(given) if given and str(given) not in read else os.urandom(5).hex()[:9]
        read[call_id] = ToolCall(call_id, str(name or "unnamed"), read_arguments(arguments))
    return tuple(read.values())


def read_arguments(value: Any) -> dict[str, Any] | str:
    if isinstance(value, dict):
        return value
    text = value if isinstance(value, str) else json.dumps(value)
    if text.strip() in ("", "null"):
        return {}
    try:
        parsed = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
    return parsed if isinstance(parsed, dict) else text


def arguments_object(call: ToolCall) -> dict[str, Any]:
    """Servers refuse a history that holds broken arguments, though their own model wrote them."""
    return call.arguments if isinstance(call.arguments, dict) else {"invalid_json": call.arguments}


def tokens(table: Any, key: str) -> int:
    value = table.get(key) if isinstance(table, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0
