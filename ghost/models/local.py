"""The embedded model: a GGUF file that llama.cpp runs on this machine."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ghost.base import locks
from ghost.base.config import ModelConfig
from ghost.base.errors import LimitError, ProviderError
from ghost.models import cache, schemas, weights
from ghost.models.endpoint import Endpoint, Rejected, TimedOut, TransientError, Unreachable
from ghost.models.hub_model import HubModel
from ghost.models.llama import Server, check_library
from ghost.models.openai import (
    NO_THINKING,
    TOP_TOKENS,
    as_plain_text,
    chat_body,
    chat_reply,
    first_tokens,
    without_thinking,
)
from ghost.models.remote import SERIAL_SECONDS, deadline_of, tokens
from ghost.models.streams import ChatCollector, CompletionCollector
from ghost.models.types import Reply, Request, Turn

SAVED_PREFIX_BYTES = 512 * 2**20  # about 7,000 tokens of the embedded model
WARM_SECONDS = 900  # after a live call, the model stays loaded for the next message
_SHORTEST_PREFIX = 200  # characters; a shorter one is read again in about a second
# Progress while it reads lets a caller cancel before the first word.
_STREAMED: dict[str, Any] = {"stream": True, "return_progress": True}


class LocalModel:
    def __init__(
        self,
        alias: str,
        settings: ModelConfig,
        relative_to: Path,
        state: Path,
        notify: Callable[[str], None],
        *,
        shared: bool,
    ) -> None:
        self._named = settings.model
        self._hub = HubModel.named(settings.model, relative_to)
        self._file = None
        self.name = settings.model if self._hub else weights.NAME
        if settings.model and not self._hub:
            self._file = relative_to / Path(settings.model).expanduser()
            self.name = self._file.stem
        self.small = settings.small is not False
        self.context_window = settings.context_window or 8192
        self.metered = bool(settings.metered)
        self.embedded = self.serial = True
        self.provider, self.thinks, self.price = "llama.cpp", False, settings.price
        self._alias = alias
        self._timeout_seconds = settings.timeout_seconds or SERIAL_SECONDS
        self._folder = self._saved = state / "model"  # a pool saves prefixes with their user
        self._is_shared = shared
        self._notify = notify
        self._server: Server | None = None
        self._prefix = ""  # the saved prefix that the server's memory starts with
        self._turn = threading.Lock()
        self._count = threading.Lock()
        self._callers = 0
        self._releases = 0
        self._told_of_wait = False
        self._warm_until = 0.0

    def complete(self, request: Request, user: Path | None = None) -> Reply:
        """In a pool, `user` is the .state of the workspace that asks."""
        arrived, releases = time.monotonic(), self._releases
        with self._count:
            self._callers += 1
        try:
            with self._taken(request.live, releases) as server:
                try:
                    return self._call(server, request, user, arrived, releases)
                except Unreachable:
                    # The process that had loaded the model may have ended during the call. Text
                    # may have been shown, so this time the reply comes whole.
                    time.sleep(0.2)
                    whole = dataclasses.replace(request, on_text=None)
                    return self._call(server, whole, user, arrived, releases)
        except Unreachable as error:
            raise ProviderError(
                "The embedded model stopped during a call. Check that 3 GB of memory is free; "
                f"its log is in {self._folder}."
            ) from error
        except OSError as error:
            raise ProviderError(f"Cannot run the embedded model: {error}.") from error
        finally:
            with self._count:
                self._callers -= 1
                if request.live:
                    self._warm_until = time.monotonic() + WARM_SECONDS

    @contextlib.contextmanager
    def _taken(self, live: bool, releases: int) -> Iterator[Server]:
        """The model, for one call. All others, in any process, step back for a live call."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        flag = self._folder / "live.lock"
        with locks.locked(flag) if live else contextlib.nullcontext():
            while True:
                with self._turn:
                    self._check_wanted(releases)
                    server = self._server = self._server or self._new_server(releases)
                    with locks.locked(self._folder / "call.lock", self._tell_of_wait):
                        if live or not locks.is_locked(flag):
                            yield server
                            return
                while locks.is_locked(flag) and releases == self._releases:
                    time.sleep(0.05)

    def release(self) -> None:
        """Calls that are running or waiting end with a ProviderError."""
        self._releases += 1
        server, self._server, self._prefix = self._server, None, ""
        if server:
            server.stop()

    def release_if_idle(self) -> None:
        with self._count:
            if (
                self._server
                and not self._callers
                and time.monotonic() >= self._warm_until
                and not locks.is_locked(self._folder / "call.lock")
            ):
                self.release()

    def check(self) -> str:
        check_library()
        file = self._file or (self._hub or weights).installed()
        if file is None:
            size = "it" if self._hub else "6.2 GB"
            return f"{self.name}, embedded; its first use downloads {size} to {cache.folder()}"
        self._check_file(file)
        return f"{self.name}, embedded: {file} ({cache.size(file.stat().st_size)})"

    def _check_file(self, file: Path) -> None:
        fix = f"Check models.{self._alias}.model." if self._file else "Delete it to fetch it again."
        try:
            with file.open("rb") as stream:
                if stream.read(4) != b"GGUF":
                    raise ProviderError(f"{file} is not a GGUF file. {fix}")
        except OSError as error:
            raise ProviderError(f"Cannot read the model {file}: {error.strerror}. {fix}") from error

    def _check_wanted(self, releases: int) -> None:
        if releases != self._releases:
            raise ProviderError("The embedded model was closed before it answered.")

    def _tell_of_wait(self) -> None:
        if not self._told_of_wait:
            self._told_of_wait = True
            self._notify("Waiting for the embedded model, which another Ghost process is using.")

    def _new_server(self, releases: int) -> Server:
        check_library()  # before gigabytes are fetched for it
        source = self._hub or weights
        file = self._file or source.fetch(self._notify, lambda: self._check_wanted(releases))
        self._check_file(file)
        template = "" if self._named else Path(__file__).with_name("smollm3.jinja").read_text()
        window, shared = self.context_window, self._is_shared
        return Server(self._alias, file, template, window, self._folder, shared=shared)

    def _call(
        self, server: Server, request: Request, user: Path | None, arrived: float, releases: int
    ) -> Reply:
        self._check_wanted(releases)
        endpoint = server.connect()
        if releases != self._releases:  # closed while it loaded
            server.stop()
            self._check_wanted(releases)
        waited = time.monotonic() - arrived
        deadline = deadline_of(request, self._timeout_seconds)
        body = {**as_plain_text(chat_body(request)), **NO_THINKING}
        try:
            if user:
                self._change_user(endpoint, server.identity, user / "model", deadline)
            if request.tools or request.options is not None:
                self._prefix = ""
                body |= {"temperature": 0, "max_tokens": request.max_tokens}
                body |= request.options or {}
                collector = ChatCollector(request.on_text) if request.on_text else None
                if collector:
                    body |= _STREAMED | {"stream_options": {"include_usage": True}}
                answer = endpoint.call_once("/v1/chat/completions", body, deadline, collector)
                reply = chat_reply(answer)
            else:
                reply = self._answer(endpoint, server.identity, request, body, deadline)
        except TimedOut as error:
            # Not the provider's fault: the same request would take as long again.
            seconds = deadline - arrived - waited
            raise LimitError(
                "seconds",
                f"The embedded model did not finish within {seconds:.0f} seconds. "
                "Shorten the prompt, or raise the time limit.",
            ) from error
        except LimitError as error:
            raise LimitError(
                "context",
                f"The prompt is longer than the embedded model's {self.context_window:,} tokens. "
                f"Shorten it, or raise models.{self._alias}.context_window.",
            ) from error
        return dataclasses.replace(reply, waited_seconds=waited)

    def _change_user(self, endpoint: Endpoint, identity: str, saved: Path, deadline: float) -> None:
        """Erase what the server has read for another user, who may be another process's."""
        if saved != self._saved:
            for file in self._saved.glob("*.prefix"):  # too large to keep for each user
                file.unlink(missing_ok=True)
            self._saved = saved
        last, name = self._folder / f"{identity}.user", hashlib.sha256(bytes(saved)).digest()
        if not last.exists() or last.read_bytes() != name:
            self._prefix = ""
            endpoint.call_once("/slots/0?action=erase", {}, deadline)
            last.write_bytes(name)

    def _answer(
        self, endpoint: Endpoint, identity: str, request: Request, body: Any, deadline: float
    ) -> Reply:
        prompt: str = endpoint.call_once("/apply-template", body, deadline)["prompt"]
        options: dict[str, Any] = {"temperature": 0, "n_predict": request.max_tokens}
        primed = 0
        if request.schema is not None:
            options["grammar"] = _grammar(request.schema, request.turns)
        if request.choices:
            options |= {"n_predict": 1, "n_probs": TOP_TOKENS}
        # A chat may be private, so it is not saved.
        if (request.schema is None and not request.choices) or request.live:
            self._prefix = ""
        else:
            tail = body["messages"][-1]["content"].strip()
            prefix = prompt[: max(prompt.rfind(tail), 0)]
            primed = self._recall(endpoint, identity, prefix, deadline)
        collector = CompletionCollector(request.on_text) if request.on_text else None
        if collector:
            options |= _STREAMED
        answer = endpoint.call_once(
            "/completion", {"prompt": prompt, **options}, deadline, collector
        )
        return Reply(
            text=without_thinking(answer["content"]),
            tokens_in=tokens(answer, "tokens_evaluated"),
            tokens_out=tokens(answer, "tokens_predicted"),
            tokens_cached=max(tokens(answer.get("timings"), "cache_n") - primed, 0),
            truncated=answer.get("stop_type") == "limit" and not request.choices,
            first_tokens=first_tokens(answer.get("completion_probabilities")),
        )

    def _recall(self, endpoint: Endpoint, identity: str, prefix: str, deadline: float) -> int:
        """Put the model in its state after reading `prefix`. Returns the tokens read to do so.

        Reading is the slow part, and scripts ask the same few questions again and again. The
        state is kept on disk, so that it outlives the process and the freeing of the model.
        """
        name = hashlib.sha256(f"{identity}{prefix}".encode(errors="replace")).hexdigest()[:24]
        if name == self._prefix or len(prefix) < _SHORTEST_PREFIX:
            return 0
        self._prefix, file = name, self._saved / f"{name}.prefix"
        partial = self._folder / "prefix.part"  # the server reads and writes only in its folder
        partial.unlink(missing_ok=True)
        if file.exists():
            try:
                partial.symlink_to(file)
                endpoint.call_once("/slots/0?action=restore", {"filename": partial.name}, deadline)
                file.touch()
                return 0
            except Rejected:  # damaged, or from another version of llama.cpp
                file.unlink(missing_ok=True)
            finally:
                partial.unlink(missing_ok=True)
        answer = endpoint.call_once("/completion", {"prompt": prefix, "n_predict": 0}, deadline)
        with contextlib.suppress(Rejected, TransientError, OSError):  # a full disk only costs speed
            self._saved.mkdir(mode=0o700, exist_ok=True)
            endpoint.call_once("/slots/0?action=save", {"filename": partial.name}, deadline)
            partial.replace(file)
        partial.unlink(missing_ok=True)
        kept = 0
        for saved in sorted(self._saved.glob("*.prefix"), key=lambda p: -p.stat().st_mtime_ns):
            kept += saved.stat().st_size
            if kept > SAVED_PREFIX_BYTES:
                saved.unlink()
        return tokens(answer.get("timings"), "prompt_n")


def _grammar(schema: dict[str, Any], turns: tuple[Turn, ...]) -> str:
    """JSON on one line, as each token costs time; spaced only if the examples are."""
    space = " " * any('": ' in turn.content for turn in turns if turn.role == "assistant")
    layout = {
        "whitespace_flexible": False,
        "item_separator": f",{space}",
        "key_separator": f":{space}",
        "lenient": True,  # keywords that it cannot enforce are left to the caller's validation
    }
    guided = {**schemas.closed(schema), "x-guidance": layout}
    return f"%llguidance {{}}\nstart: %json {json.dumps(guided)}"
