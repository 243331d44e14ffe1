"""A hosted service's model, through pydantic-ai, which is imported when one is first used."""

from __future__ import annotations

import re
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ghost.base.config import ModelConfig, Price
from ghost.base.errors import GhostError
from ghost.models import services, waiting
from ghost.models.endpoint import Rejected, TransientError
from ghost.models.prices import list_price
from ghost.models.remote import RemoteModel, Unenforced
from ghost.models.types import Reply, Request

if TYPE_CHECKING:
    import httpx2
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models import Model

# Each option, and what a refusal of it mentions.
_OPTIONS = {
    "stale thinking": r"signature.*thinking|thinking.*(signature|modified)",
    "cache": r"cache",
    "effort": r"effort|thinking|reasoning",
    "schema": r"schema|grammar|response.format|output.(config|format)|structured output",
    "stream": r"(?<!up)stream",
}


class HostedModel(RemoteModel):
    def __init__(self, alias: str, settings: ModelConfig, service: str) -> None:
        self._kind, self._service = service, services.SERVICES[service]
        endpoint = services.endpoint_of(alias, settings, service)
        super().__init__(settings, endpoint, self._service.context_window)
        self.provider = self._service.provider
        self._connection: tuple[Model, httpx2.AsyncClient] | None = None
        self._lock = threading.Lock()

    def prepare(self, wait: Callable[[float], None], notify: Callable[[str], None]) -> None:
        with suppress(GhostError):  # the first call says so, if the run makes one
            self._connected()

    def complete(self, request: Request) -> Reply:
        self._endpoint.key()
        self._connected()  # the import is not the call's time
        return super().complete(request)

    def release(self) -> None:
        super().release()
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            waiting.submit(connection[1].aclose()).result()

    def check(self) -> str:
        described, service = f"{self.name} at {self._endpoint.address}", self._service
        self._endpoint.key()
        if ended := self._connected().profile.get("deprecation"):
            when = f" on {ended.retirement_date}" if ended.retirement_date else ""
            instead = f"; it suggests {ended.replacement}" if ended.replacement else ""
            described += f" (its provider retires it{when}{instead})"
        if self._kind == "openrouter":  # which shows its models to anyone
            self._get("/key")
        if not (service.lists or service.chats):
            return f"{described} (no request is free there, so it was not asked)"
        if not (models := self._listed() if service.lists else []):
            if not service.chats:
                raise self._endpoint.foreign()
            self._probe(service.chats)
        elif service.lists == "some":
            self._get(f"/models/{quote(self.name, safe='')}")
        else:
            self._check_listed(models)
        return described

    def _connected(self) -> Model:
        with self._lock:
            if not self._connection:
                client = services.new_client(self._endpoint)
                model = services.connect(self._kind, self.name, self._endpoint, client)
                self._connection = model, client
                self._adopt(model)
            return self._connection[0]

    def _adopt(self, model: Model) -> None:
        profile = model.profile
        self.thinks |= bool(profile.get("supports_thinking"))
        if model.context_window and not self._settings.context_window:
            self.context_window = min(self.context_window, model.context_window)
        if profile.get("anthropic_binds_thinking_blocks"):
            self._unsupported |= {"stale thinking"}

    def _list_price(self) -> Price | None:
        return list_price(self.name, self._endpoint.address, self._connected().system)

    def _blamed(self, detail: str, request: Request, without: frozenset[str]) -> str | None:
        unused = {
            "effort": not request.reasoning_effort,
            "schema": request.schema is None,
            "stream": not request.on_text,
        }
        left = (name for name in _OPTIONS if name not in without and not unused.get(name))
        return next((name for name in left if re.search(_OPTIONS[name], detail)), None)

    def _send(self, request: Request, without: frozenset[str], deadline: float) -> Reply:
        from ghost.models.hosted_messages import reply_of

        source = self._ask(self._connected(), request, without)
        with closing(waiting.iterate(source, deadline, self._endpoint.late(deadline))) as received:
            while isinstance(item := next(received), str):
                if request.on_text:
                    request.on_text(item)
        reply, subject = reply_of(item, request, self.name), self._endpoint.subject
        reason = str((item.provider_details or {}).get("finish_reason") or "")
        if item.finish_reason == "content_filter":
            raise self._endpoint.declined()
        if "schema" in reason or reason == "malformed_model_output":
            raise Unenforced(subject, reply)
        if item.finish_reason == "error":
            raise TransientError(f"{subject} ended its answer with '{reason}'. Try again.")
        if request.on_text and not reason:  # the library would take that for a normal end
            raise self._endpoint.broken_off()
        return reply

    async def _ask(
        self, model: Model, request: Request, without: frozenset[str]
    ) -> AsyncGenerator[str | ModelResponse]:
        """The text as it comes, if it is wanted so, and then the whole response."""
        from pydantic_ai import direct
        from pydantic_ai import messages as ai

        from ghost.models.hosted_messages import messages_of, parameters_of, settings_of

        blank = None
        if self._kind == "deepseek" and request.tools:  # then each reply must have its reasoning
            blank = ai.ThinkingPart("", id="reasoning_content", provider_name=model.system)
        try:
            messages = messages_of(request, self.name, without, blank)
            options: dict[str, Any] = {
                "model_settings": settings_of(request, without),
                "model_request_parameters": parameters_of(request),
                "instrument": False,  # a host's own setting would put users' text into spans
            }
            if self._kind != "bedrock":  # whose SDK has no such setting
                options["model_settings"]["max_retries"] = 0
            if not request.on_text:
                yield await direct.model_request(model, messages, **options)
                return
            async with direct.model_request_stream(model, messages, **options) as stream:
                async for event in stream:
                    if isinstance(event, ai.PartStartEvent) and event.part.part_kind == "text":
                        yield event.part.content
                    elif isinstance(delta := getattr(event, "delta", None), ai.TextPartDelta):
                        yield delta.content_delta
            yield stream.get()
        except Exception as error:
            raise self._translated(error) from None  # the SDK's own words may quote the key

    def _translated(self, error: Exception) -> GhostError:
        from pydantic_ai import exceptions as ai

        endpoint = self._endpoint
        cause: BaseException | None = error
        while cause:  # an SDK wraps what the client raises
            if isinstance(cause, GhostError):
                return cause
            cause = cause.__cause__
        if isinstance(error, ai.ContentFilterError):
            return endpoint.declined()
        if isinstance(error, ai.UserError):
            message = f"{endpoint.subject} cannot take the request ({str(error).rstrip('.')})."
            return Rejected(message, str(error))
        if isinstance(error, ai.ModelHTTPError):
            return endpoint.failure(error.status_code, error.body or "", error.retry_after)
        if isinstance(error, ai.ModelConnectionError):
            return endpoint.unreachable(error.message)
        if isinstance(error, ai.ModelAPIError):
            return endpoint.failure(200, error.body or error.message, error.retry_after)
        return endpoint.failure(200, f"{type(error).__name__}: {error}")
