"""OpenAI's chat completions, as Ollama, llama.cpp, vLLM and most gateways speak them."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ghost.base.config import ModelConfig, Price
from ghost.base.errors import GhostError, ProviderError
from ghost.base.text import estimate_tokens
from ghost.models import schemas
from ghost.models.endpoint import (
    Endpoint,
    Loading,
    TransientError,
    Unreachable,
    is_loopback,
)
from ghost.models.hosted import HostedModel
from ghost.models.llama_server import Served, served
from ghost.models.prices import list_price
from ghost.models.remote import RemoteModel, Unenforced, arguments_object, read_calls, tokens
from ghost.models.streams import ChatCollector
from ghost.models.types import Reply, Request, Turn

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
TOP_TOKENS = 20  # the most that OpenAI gives probabilities for
_PATH = "/chat/completions"
_OLLAMA_PORT = 11434
_OLLAMA_WINDOW = 4096  # its smallest default: it cuts a prompt that is too long without a word
_LOAD_SECONDS = 120
_LEAST_WINDOW = 2048
_CONTROL_TOKEN = re.compile(r"<(?=[|｜][\w▁]{1,40}[|｜]>|(?:start|end)_of_turn>|/s>)")
# Some templates open the block in the prompt, so that the reply holds only its end.
_THINKING = re.compile(
    r"\s*<think>.*?(?:</think>\s*|\Z)|(?:(?!<think>).)*?^</think>$\s*", re.DOTALL | re.MULTILINE
)


# Each option, what a refusal of it mentions, and the key that shows that a request has it.
_OPTIONS = [
    ("chat completions", r"/v1/responses|responses api", "model"),
    ("bare replies", r"reasoning_content.*passed back|missing.*reasoning_content", "tools"),
    ("reasoning", r"reasoning_(content|details)", "messages"),
    ("stream_options", r"stream_options|include_usage", "stream_options"),
    ("stream", r"(?<!up)stream", "stream"),
]
# A chatbot's own settings are not Ghost's to drop.
_OWN_OPTIONS = [
    ("logprobs", r"log.?prob", "logprobs"),
    ("max_tokens", r"(use|instead).*max_completion_tokens", "max_tokens"),
    ("effort", r"reasoning.effort|support thinking", "reasoning_effort"),
    ("temperature", r"temperature", "temperature"),
    ("cache_control", r"cache_control", "cache_control"),
    ("schema", r"response.format|schema|grammar|json_validate_failed", "response_format"),
]


class OpenAIModel(RemoteModel):
    def __init__(self, alias: str, settings: ModelConfig) -> None:
        url, mark, query = settings.base_url.partition("?")
        url = url.strip().rstrip("/").removesuffix(_PATH)
        url += "/v1" if url.count("/") == 2 else ""
        endpoint = Endpoint(alias, url + mark + query, key_env=settings.api_key_env)
        self._is_ollama = endpoint.port == _OLLAMA_PORT
        super().__init__(settings, endpoint, _OLLAMA_WINDOW if self._is_ollama else 32_768)
        self._served: Served | None = None
        self._is_own = is_loopback(url) or url.lower().startswith("http:")
        self._is_described = False
        # Until a server of one's own has said what it is, it is not sent a queue of runs.
        self.serial = self._is_own
        # For a model that wants the Responses API. In an older Azure address, the path names it.
        deployment = re.search(r"/openai/deployments/([^/]+)", url)
        self._responses = HostedModel(
            alias,
            replace(settings, model=deployment[1]) if deployment else settings,
            "azure" if deployment else "openai-responses",
        )

    def prepare(self, wait: Callable[[float], None], notify: Callable[[str], None]) -> None:
        """Ask the server what it serves: one's own each time, as it may have been restarted."""
        deadline, told = time.monotonic() + _LOAD_SECONDS, False
        while self._is_own or not self._is_described:
            try:
                self._adopt(self._listed())
            except Loading:
                if time.monotonic() < deadline:
                    if not told:
                        notify(f"{self._endpoint.subject} is loading. Waiting for it.")
                    told = True
                    wait(0.5)
                    continue
            except Unreachable:  # the first call says so, if the run makes one
                pass
            except GhostError:
                if not self._served:
                    self._adopt([])
            return

    def release(self) -> None:
        super().release()
        self._responses.release()

    def _adopt(self, models: list[dict[str, Any]]) -> None:
        self._is_described = True
        found = served(self._endpoint, models, self.name) if self._is_own else None
        self._served = found
        if not (found or self._is_ollama) and self._answers_as_ollama(models):
            self._is_ollama = True
            self.context_window = self._settings.context_window or _OLLAMA_WINDOW
        self.serial = self._is_own and (found is not None or self._is_ollama)
        if found and self._settings.small is None:
            self.small = found.small
        entry = next((model for model in models if model.get("id") == self.name), None)
        if window := found.context_window if found else tokens(entry, "max_model_len"):  # vLLM
            self.context_window = min(self._settings.context_window or window, window)

    def _answers_as_ollama(self, models: list[dict[str, Any]]) -> bool:
        """All of its models' ids have a tag, so most other servers need not be asked."""
        if models and all(":" in str(model.get("id")) for model in models):
            with suppress(GhostError):
                return "version" in self._get("/../api/version")
        return False

    def _list_price(self) -> Price | None:
        return None if self._is_own else list_price(self.name, self._endpoint.address)

    def check(self) -> str:
        described = f"{self.name} at {self._endpoint.address}"
        self._adopt(models := self._listed())
        if self._served and self.context_window < _LEAST_WINDOW:
            raise ProviderError(
                f"{self._endpoint.subject} has a window of {self.context_window:,} tokens, too few "
                "for most agents. Start llama-server with -c 8192, and set no context_window."
            )
        if self._served:
            path = "small, so scripts drive it" if self.small else "in tool loops"
            return f"{described} (llama.cpp; a window of {self.context_window:,}; {path})"
        # Azure lists the models that it could deploy, and not the deployments.
        if not models or self._endpoint.address.endswith(".azure.com/openai/v1"):
            self._probe(_PATH)
        else:
            self._check_listed(models)
        return described

    def _send(self, request: Request, without: frozenset[str], deadline: float) -> Reply:
        if "chat completions" in without:
            left = deadline - time.monotonic()
            try:
                return self._responses.complete(replace(request, timeout_seconds=left))
            except TransientError as error:  # it has had its tries
                wait = error.retry_after_seconds
                raise ProviderError(str(error), retry_after_seconds=wait) from error
        collector = ChatCollector(request.on_text) if request.on_text else None
        answer = self._endpoint.call_once(_PATH, self._body(request, without), deadline, collector)
        try:
            choice = answer["choices"][0]
            reason = str(choice.get("finish_reason"))
            if choice.get("error") or reason == "error":
                raise self._endpoint.failure(200, {"error": choice.get("error") or "cut short"})
            if reason == "content_filter" or choice["message"].get("refusal"):
                raise self._endpoint.declined()
            if reason == "insufficient_system_resource":  # DeepSeek's
                raise self._endpoint.broken_off()
            if "schema" in reason:
                raise Unenforced(self._endpoint.subject, chat_reply(answer))
            return chat_reply(answer)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise self._endpoint.failure(200, answer) from error

    def _body(self, request: Request, without: frozenset[str]) -> dict[str, Any]:
        if "reasoning" in without:
            request = replace(request, turns=tuple(replace(t, opaque=None) for t in request.turns))
        body = {"model": self.name, **chat_body(request)}
        for message in body["messages"] if "bare replies" in without else ():
            if message["role"] == "assistant":
                message.setdefault("reasoning_content", "")
        if self._served:
            body = as_plain_text(body)
            if request.tools and not self._served.shows_tools:
                raise ProviderError(
                    f"{self._endpoint.subject} has a chat template with no place for tools. "
                    "Start llama-server with a --chat-template-file that has one, or use an agent "
                    f"with a `run` function and set {self._endpoint.table}.small = true."
                )
        if request.on_text:
            body["stream"] = True
            if "stream_options" not in without:
                body["stream_options"] = {"include_usage": True}
        own = self._own_options(request, without) if request.options is None else request.options
        return body | own

    def _own_options(self, request: Request, without: frozenset[str]) -> dict[str, Any]:
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older.
        limit = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        body: dict[str, Any] = {limit: request.max_tokens}
        effort = request.reasoning_effort
        if self.small and self._is_own and not effort:
            # As the embedded model runs. Thinking would use up a narrow question's few tokens.
            if "temperature" not in without:
                body["temperature"] = 0
            if self._served:
                body |= NO_THINKING
            else:
                effort = "none"  # Ollama's switch
        if effort and "effort" not in without:
            body["reasoning_effort"] = effort
        if request.schema is not None:
            schema = schemas.closed(request.schema)
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {
                    "name": "reply",
                    "schema": schema,
                    "strict": schemas.is_strict(schema),
                },
            }
        if request.choices and "logprobs" not in without:
            body |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
        if self.name.startswith("anthropic/") and "cache_control" not in without:
            body["cache_control"] = {"type": "ephemeral"}  # OpenRouter caches Claude only if asked
        return body

    def _blamed(self, detail: str, request: Request, without: frozenset[str]) -> str | None:
        body = self._body(request, without)
        options = _OPTIONS + _OWN_OPTIONS * (request.options is None)
        named = (name for name, words, key in options if key in body and re.search(words, detail))
        return next((name for name in named if name not in without), None)


def chat_body(request: Request) -> dict[str, Any]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: dict[str, Any] = {"messages": [*system, *map(_message, request.turns)]}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": {"type": "object", "properties": {}, **tool.parameters},
                    **({} if tool.strict is None else {"strict": tool.strict}),
                },
            }
            for tool in request.tools
        ]
    return body


def as_plain_text(body: dict[str, Any]) -> dict[str, Any]:
    """Break up text such as <|im_end|>, which llama.cpp would read as the end of a turn."""
    return dict(json.loads(_CONTROL_TOKEN.sub("<\u200b", json.dumps(body, ensure_ascii=False))))


def _message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": list(turn.parts) or turn.content}
    if turn.name:
        message["name"] = turn.name
    if turn.role == "tool":
        message["tool_call_id"] = turn.tool_call_id
    opaque = turn.opaque if isinstance(turn.opaque, dict) else {}
    if turn.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(arguments_object(call), ensure_ascii=False),
                },
                **opaque.get("calls", {}).get(call.id, {}),
            }
            for call in turn.tool_calls
        ]
    return {**opaque.get("message", {}), **message}


def chat_reply(answer: dict[str, Any]) -> Reply:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    message = choice["message"]
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    raw_calls = message.get("tool_calls") or []
    calls = read_calls(
        (call.get("id"), call["function"].get("name"), call["function"].get("arguments"))
        for call in raw_calls
    )
    # OpenRouter, DeepSeek and Gemini want their reasoning back with the reply that it led to.
    reasoning = {
        k: message[k] for k in ("reasoning_details", "reasoning_content") if message.get(k)
    }
    signed = {
        call.id: {"extra_content": raw["extra_content"]}
        for call, raw in zip(calls, raw_calls, strict=True)
        if raw.get("extra_content")
    }
    said, tokens_in = without_thinking(text), tokens(usage, "prompt_tokens")
    # Gemini leaves its thinking out of completion_tokens, and has it in the total.
    written = tokens(usage, "completion_tokens")
    tokens_out = max(written, tokens(usage, "total_tokens") - tokens_in)
    thought = str(message.get("reasoning_content") or message.get("reasoning") or "")
    thought += re.sub(r"</?think>", "", text.removesuffix(said)).strip()
    cost = usage.get("cost")  # OpenRouter's
    return Reply(
        text=said,
        tool_calls=calls,
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        tokens_thinking=tokens(usage.get("completion_tokens_details"), "reasoning_tokens")
        or tokens_out - written
        or estimate_tokens(thought),
        cost=cost if isinstance(cost, float) and 0 < cost < 10**6 else None,
        tokens_cached=tokens(usage.get("prompt_tokens_details"), "cached_tokens"),
        truncated=choice.get("finish_reason") == "length",
        opaque={"message": reasoning, "calls": signed} if reasoning or signed else None,
        first_tokens=first_tokens((choice.get("logprobs") or {}).get("content")),
    )


def first_tokens(positions: Any) -> tuple[tuple[str, float], ...]:
    """The likeliest tokens at a reply's start, from the log probabilities of each position."""
    listed = (positions[0].get("top_logprobs") or ()) if positions else ()
    known = (each for each in listed if each.get("logprob") is not None)
    return tuple((str(each["token"]), math.exp(min(each["logprob"], 0))) for each in known)


def without_thinking(text: str) -> str:
    """Only a block at the start is the model's thinking: a later one is something it quotes."""
    match = _THINKING.match(text) if "think>" in text else None
    return text[match.end() :] if match else text
