"""What the workspaces of a pool share in one process: models, the judge and the embedder."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from ghost.base.config import Config
from ghost.base.embedding import Embedder
from ghost.base.workspace import Workspace
from ghost.models.local_judge import LocalJudge
from ghost.models.registry import Models
from ghost.models.types import Model, Reply, Request
from ghost.runtime.answers import Answers
from ghost.runtime.embedder import embedder_of
from ghost.runtime.pool_budget import Ledger
from ghost.runtime.usage import TokenBudget


class Shared:
    def __init__(
        self, config: Config, pool: Workspace, notify: Callable[[str], None], ledger: Ledger
    ) -> None:
        self.ledger = ledger
        self.models = Models(config, pool, notify, pool_state=pool.root / ".pool")
        self.local_judge = LocalJudge(notify)
        self.has_scheduler = False
        self._config = config
        self._embedder: Embedder | None = None
        self._choosing = threading.Lock()

    def embedder(self, usage: TokenBudget) -> Embedder | None:
        """A server's embeddings are charged to each user, so only the local model is shared."""
        if self._config.search.embedding_model:
            return embedder_of(self._config, usage)
        with self._choosing:
            self._embedder = self._embedder or embedder_of(self._config, usage)
            return self._embedder

    def owns(self, model: object) -> bool:
        return model is self.local_judge or model is self._embedder

    def release(self, *, idle: bool = False) -> None:
        if idle:
            self.models.release_idle()
        else:
            self.models.close()
        self.local_judge.release(idle=idle)
        if self._embedder:
            self._embedder.release(idle=idle)


class UserModels(Models):
    """One user's models. The embedded one, connections and fallback chains are the pool's."""

    def __init__(
        self,
        shared: Shared,
        answers: Answers,
        config: Config,
        workspace: Workspace,
        notify: Callable[[str], None],
        is_hosted: Callable[[str], bool],
    ) -> None:
        super().__init__(config, workspace, notify, is_hosted)
        self._answers = answers
        self._shared = shared
        self._chains = shared.models._chains

    def get(self, alias: str | None = None) -> Model:
        model = super().get(alias)

        def complete(request: Request) -> Reply:
            # A chatbot has had its reply already, whatever memory would now add to the prompt.
            is_relayed = request.options is not None
            asked = None if is_relayed else replace(request, timeout_seconds=0, max_tokens=0)
            return self._answers.get((alias, asked), lambda: model.complete(request))

        return cast(Model, _Intercepted(model, complete))

    def close(self) -> None:
        """Saved prompts go too: they take hundreds of megabytes for each user."""
        super().close()
        for saved in (self._workspace.state / "model").glob("*.prefix"):
            saved.unlink(missing_ok=True)

    def check(self, alias: str | None = None) -> str:
        alias = self._resolve(alias)
        return self._shared.models.check(alias) if self._is_shared(alias) else super().check(alias)

    def _is_shared(self, alias: str) -> bool:
        settings = self._settings.get(alias)
        return bool(settings and settings.provider != "python" and alias not in self._added)

    def _own(self, alias: str) -> Model:
        if not self._is_shared(alias):
            return super()._own(alias)
        model: Any = self._shared.models._own(alias)
        if model.embedded:
            model = _Intercepted(model, partial(model.complete, user=self._workspace.state))
        return cast(Model, model)


class _Intercepted:
    def __init__(self, model: Model, complete: Callable[[Request], Reply]) -> None:
        self._model = model
        self.complete = complete

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)
