"""The models that a workspace can use, by alias."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, runtime_checkable

from ghost.base.config import EMBEDDED, Config, ModelConfig
from ghost.base.errors import ConfigError, ProviderError, suggest
from ghost.base.workspace import Workspace
from ghost.models.fallback import Chain, ChainedModel
from ghost.models.scripted import FunctionModel
from ghost.models.types import Model, Request

DEFAULT = "default"


class Absent(ProviderError):
    """This process lacks a Python function. That is no fault of the run, which waits."""

    def __init__(self, kind: str, name: str) -> None:
        super().__init__(
            f"The {kind} '{name}' is a Python function that this process does not have. "
            f"The run waits for the program that calls add_{kind}."
        )


class _MissingFunctionModel(FunctionModel):
    def __init__(self, alias: str) -> None:
        def refuse(request: Request) -> str:
            raise Absent("model", alias)

        super().__init__(refuse, name=alias)

    def check(self) -> str:
        return "a Python function, which only its own program can call"


@runtime_checkable
class _Checkable(Protocol):
    def check(self) -> str: ...


@runtime_checkable
class _Preparable(Protocol):
    def prepare(self, wait: Callable[[float], None], notify: Callable[[str], None]) -> None: ...


@runtime_checkable
class _Resident(Protocol):
    def release_if_idle(self) -> None: ...


class Models:
    def __init__(
        self,
        config: Config,
        workspace: Workspace,
        notify: Callable[[str], None],
        is_hosted: Callable[[str], bool] = lambda alias: False,
        pool_state: Path | None = None,
    ) -> None:
        """`is_hosted` says whether some program has added a model of that alias in Python.

        With `pool_state`, the embedded model serves all the users of that pool.
        """
        self._pool_state = pool_state
        self._is_hosted = is_hosted
        self._chains = {
            alias: Chain([alias, *settings.fallback])
            for alias, settings in config.models.items()
            if settings.fallback
        }
        self._config = config
        self._workspace = workspace
        self._notify = notify
        self._settings = {EMBEDDED: ModelConfig(provider="local"), **config.models}
        self._added: dict[str, Model] = {}
        self._built: dict[str, Model] = {}
        self._lock = threading.Lock()

    def get(self, alias: str | None = None) -> Model:
        """The model that now serves an alias, or the default. Nothing is loaded until a call."""
        alias = self._resolve(alias)
        if chain := self._chains.get(alias):
            position = chain.position
            return ChainedModel(self._own(chain.aliases[position]), chain, position)
        return self._own(alias)

    def prepare(self, alias: str | None, wait: Callable[[float], None] = time.sleep) -> None:
        """Bring `small` and `context_window` up to date, before work is cut to their measure.

        `wait` passes the time while a server loads its model, and may raise to give up.
        """
        alias = self._resolve(alias)
        chain = self._chains.get(alias)
        model = self._own(chain.aliases[chain.position] if chain else alias)
        if isinstance(model, _Preparable):
            model.prepare(wait, self._notify)

    def names(self) -> dict[str, str]:
        """The alias and name of each model that can chat, the default first."""
        config = self._config
        aliases = (self._resolve(None), *config.models, *self._added)
        chatting = (alias for alias in aliases if alias != config.search.embedding_model)
        return {a: config.models[a].model if a in config.models else "" for a in chatting}

    def _resolve(self, alias: str | None) -> str:
        alias = alias or DEFAULT
        is_default = alias == DEFAULT and DEFAULT not in self._added
        return self._config.default_model if is_default else alias

    def _own(self, alias: str) -> Model:
        with self._lock:
            if alias in self._added:
                return self._added[alias]
            if alias not in self._built:
                self._built[alias] = self._build(alias)
            return self._built[alias]

    def add(self, alias: str, model: Model) -> None:
        """Use a ready model for `alias`, whatever the config says."""
        with self._lock:
            self._added[alias] = model

    def check(self, alias: str | None = None) -> str:
        """Describe the model, or raise ProviderError. Spends no tokens and downloads nothing."""
        model = self._own(self._resolve(alias))
        return model.check() if isinstance(model, _Checkable) else f"{model.name}, set in Python"

    def release_idle(self) -> None:
        """Free the embedded model, unless a call is using it or waiting for it."""
        for model in self._all():
            if isinstance(model, _Resident):
                model.release_if_idle()

    def close(self) -> None:
        for model in self._all():
            model.release()

    def _all(self) -> list[Model]:
        with self._lock:
            return [*self._built.values(), *self._added.values()]

    def _build(self, alias: str) -> Model:
        settings = self._settings.get(alias)
        if settings.provider == "python" if settings else self._is_hosted(alias):
            return _MissingFunctionModel(alias)
        if settings is None:
            nearest = suggest(alias[:200], {*self._settings, *self._added})
            raise ConfigError(f"The config has no model named '{alias}'. {nearest}")
        if settings.provider == "local":
            from ghost.models.local import LocalModel

            folder = self._config.path.parent if self._config.path else self._workspace.root
            state, shared = self._pool_state or self._workspace.state, bool(self._pool_state)
            return LocalModel(alias, settings, folder, state, self._notify, shared=shared)
        from ghost.models.services import service_of

        if service := service_of(settings):
            from ghost.models.hosted import HostedModel

            return HostedModel(alias, settings, service)
        from ghost.models.openai import OpenAIModel

        return OpenAIModel(alias, settings)
