"""Anthropic's messages."""

from __future__ import annotations

import hashlib
import re
import time
from typing import Any
from urllib.parse import quote

from ghost.base.config import ModelConfig
from ghost.base.errors import RunError
from ghost.models import schemas
from ghost.models.endpoint import Endpoint, NotFound
from ghost.models.remote import CHECK_SECONDS, RemoteModel, arguments_object, read_calls, tokens
from ghost.models.streams import MessageCollector
from ghost.models.types import Reply, Request, Turn

_THINKING = ("thinking", "redacted_thinking")
Block = dict[str, Any]


class _Endpoint(Endpoint):
    def headers(self) -> dict[str, str]:
        key = self.key()
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}


class AnthropicModel(RemoteModel):
    path = "/messages"
    collector = MessageCollector

    def __init__(self, alias: str, settings: ModelConfig) -> None:
        url, mark, query = (settings.base_url or "https://api.anthropic.com").partition("?")
        url = url.strip().rstrip("/").removesuffix(self.path).removesuffix("/v1") + "/v1"
        endpoint = _Endpoint(alias, url + mark + query, key_env=settings.api_key_env)
        super().__init__(settings, endpoint, 200_000)

    def check(self) -> str:
        deadline = time.monotonic() + CHECK_SECONDS
        described = f"{self.name} at {self._endpoint.address}"
        try:
            self._endpoint.call_once("/models", None, deadline)
        except NotFound:
            return f"{described} (the server lists no models, so name and path are unchecked)"
        # The list is paged and leaves out aliases, so ask for the one name.
        self._endpoint.call_once(f"/models/{quote(self.name, safe='')}", None, deadline)
        return described

    def _body(self, request: Request, without: frozenset[str]) -> dict[str, Any]:
        messages = _messages(request.turns)
        body: dict[str, Any] = {
            "model": self.name,
            "max_tokens": request.max_tokens,
            "messages": messages,
        }
        if request.system.strip():
            body["system"] = [{"type": "text", "text": request.system}]
        if request.tools:
            body["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": {"type": "object", **tool.parameters},
                }
                for tool in request.tools
            ]
        # At most four marks. The one before the last turn serves fixed examples with a new tail.
        lasts = [message["content"] for message in messages[-2:]]
        for blocks in (body.get("tools"), body.get("system"), *lasts):
            if blocks and blocks[-1].get("type") not in _THINKING:
                blocks[-1] = {**blocks[-1], "cache_control": {"type": "ephemeral"}}
        output: dict[str, Any] = {}
        if request.reasoning_effort and "effort" not in without:
            output["effort"] = request.reasoning_effort
        if request.schema is not None:
            output["format"] = {"type": "json_schema", "schema": schemas.portable(request.schema)}
        return {**body, "output_config": output} if output else body

    def _blamed(self, detail: str, body: dict[str, Any]) -> str | None:
        output = body.get("output_config", {})
        if "effort" in output and "effort" in detail:
            return "effort"
        if "format" in output and re.search("output.(config|format)|schema|grammar", detail):
            return "schema"
        return "effort" if "effort" in output and "output_config" in detail else None

    def _reply(self, answer: dict[str, Any]) -> Reply:
        blocks, usage, stop = answer["content"], answer.get("usage"), answer.get("stop_reason")
        if stop == "refusal":
            raise RunError(f"{self._endpoint.subject} declined to answer. Try another model.")
        cached = tokens(usage, "cache_read_input_tokens")
        fresh = tokens(usage, "input_tokens") + tokens(usage, "cache_creation_input_tokens")
        return Reply(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            tool_calls=read_calls(
                (block.get("id"), block.get("name"), block.get("input"))
                for block in blocks
                if block["type"] == "tool_use"
            ),
            tokens_in=fresh + cached,
            tokens_out=tokens(usage, "output_tokens"),
            tokens_cached=cached,
            truncated=stop in ("max_tokens", "model_context_window_exceeded"),
            opaque=blocks if any(block["type"] in _THINKING for block in blocks) else None,
        )


def _messages(turns: tuple[Turn, ...]) -> list[dict[str, Any]]:
    """Roles alternate from the user to the user, no text is blank, and tool results come first."""
    messages: list[dict[str, Any]] = []
    for turn in turns:
        role = "assistant" if turn.role == "assistant" else "user"
        if blocks := _blocks(turn):
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += blocks
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": _text("(start)")})
    if messages[-1]["role"] != "user":
        messages.append({"role": "user", "content": _text("(continue)")})
    for message in messages:
        message["content"].sort(key=lambda block: block["type"] != "tool_result")
    return messages


def _blocks(turn: Turn) -> list[Block]:
    if turn.role == "tool":
        result = {"type": "tool_result", "tool_use_id": _call_id(turn.tool_call_id)}
        return [{**result, "content": turn.content} if turn.content.strip() else result]
    blocks = _text(turn.content) + [
        {
            "type": "tool_use",
            "id": _call_id(call.id),
            "name": call.name,
            "input": arguments_object(call),
        }
        for call in turn.tool_calls
    ]
    if not blocks or not isinstance(turn.opaque, list):
        return blocks
    # Signed thinking must come back unchanged and in its place, unless the calls were changed.
    original = [b for b in turn.opaque if b["type"] != "text" or b["text"].strip()]
    ids = [block.get("id") for block in original if block["type"] == "tool_use"]
    if ids and ids == [call.id for call in turn.tool_calls]:
        return original
    return [block for block in original if block["type"] in _THINKING] + blocks


def _text(text: str) -> list[Block]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _call_id(given: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", given):
        return given
    return hashlib.sha256(given.encode(errors="replace")).hexdigest()[:24]
