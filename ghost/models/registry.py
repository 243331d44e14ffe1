"""The models that a workspace can use, by alias."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from ghost.base.config import EMBEDDED, Config, ModelConfig
from ghost.base.errors import ConfigError, suggest
from ghost.base.workspace import Workspace
from ghost.models.types import Model

DEFAULT = "default"
# Reading a full window takes several minutes on a small processor.
_EMBEDDED_SETTINGS = ModelConfig(provider="local", timeout_seconds=1800)


@runtime_checkable
class _Checkable(Protocol):
    def check(self) -> str: ...


@runtime_checkable
class _Resident(Protocol):
    def release_if_idle(self) -> None: ...


class Models:
    def __init__(self, config: Config, workspace: Workspace, notify: Callable[[str], None]) -> None:
        self._config = config
        self._workspace = workspace
        self._notify = notify
        self._settings = {EMBEDDED: _EMBEDDED_SETTINGS, **config.models}
        self._added: dict[str, Model] = {}
        self._built: dict[str, Model] = {}
        self._lock = threading.Lock()

    def get(self, alias: str | None = None) -> Model:
        """The model of that alias, or the default. Nothing is loaded until its first call."""
        alias = alias or DEFAULT
        with self._lock:
            if alias == DEFAULT and DEFAULT not in self._added:
                alias = self._config.default_model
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
        model = self.get(alias)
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
        if settings is None:
            nearest = suggest(alias, {*self._settings, *self._added})
            raise ConfigError(f"The config has no model named '{alias}'. {nearest}")
        if settings.provider == "local":
            from ghost.models.local import LocalModel

            folder = self._config.path.parent if self._config.path else self._workspace.root
            return LocalModel(alias, settings, folder, self._workspace.state, self._notify)
        if settings.provider == "anthropic":
            from ghost.models.anthropic import AnthropicModel

            return AnthropicModel(alias, settings)
        from ghost.models.openai import OpenAIModel

        return OpenAIModel(alias, settings)
