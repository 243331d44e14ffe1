"""One open workspace: the services that every run and command uses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ghost.base.config import Config
from ghost.base.embedding import Embedder
from ghost.base.workspace import Workspace
from ghost.chats.scores import Scores
from ghost.chats.store import ChatStore
from ghost.memory.judge.judge import Judge
from ghost.memory.upgrade import upgrade
from ghost.memory.writer import Writer
from ghost.models.local_judge import LocalJudge
from ghost.models.registry import Models
from ghost.playbook.due import ReviewQueue
from ghost.runtime.answers import Answers
from ghost.runtime.claims import Claims
from ghost.runtime.cron import Crontab, Schedule
from ghost.runtime.drafts import Drafts
from ghost.runtime.embedder import embedder_of
from ghost.runtime.hand_edits import HandEdits
from ghost.runtime.host_functions import HostFunctions, HostTools
from ghost.runtime.judge import judge_of
from ghost.runtime.pool_budget import PoolBudget
from ghost.runtime.shared import Shared, UserModels
from ghost.runtime.traits import TraitsCache
from ghost.runtime.usage import TokenBudget
from ghost.search.index import Index
from ghost.store.loss import open_database
from ghost.store.runs import Run
from ghost.store.steps import Step
from ghost.store.store import Store


@dataclass(frozen=True)
class Event:
    kind: str  # started, step, progress, notice or ended
    run: Run
    step: Step | None = None
    share: float = 0  # for progress: how much of the run is done, from 0 to 1


class Runtime:
    def __init__(
        self,
        config: Config,
        workspace: Workspace,
        notify: Callable[[str], None],
        *,
        copy_of: Runtime | None = None,
        shared: Shared | None = None,
    ) -> None:
        """A dry run has files and a database of its own, but the real scripts and models."""
        self.config = config
        self.workspace = workspace
        self.notify = notify
        self.store = Store(open_database(workspace), config.zone)
        upgrade(self.store, workspace.root)
        self.chats = ChatStore(self.store)
        self.scores = Scores(self.store)
        real = copy_of
        self.host_functions = HostFunctions(self.store)
        is_hosted = partial(self.host_functions.knows, "model")
        self._shared = shared
        self.answers = Answers()
        if real:
            self.usage: TokenBudget = real.usage
            self.embedder: Embedder | None = real.embedder
            self.models: Models = real.models
            self.local_judge: LocalJudge = real.local_judge
        elif shared:
            self.usage = PoolBudget(self.store, config, shared.ledger)
            self.embedder = shared.embedder(self.usage)
            self.models = UserModels(shared, self.answers, config, workspace, notify, is_hosted)
            self.local_judge = shared.local_judge
        else:
            self.usage = TokenBudget(self.store, config)
            self.embedder = embedder_of(config, self.usage)
            self.models = Models(config, workspace, notify, is_hosted)
            self.local_judge = LocalJudge(notify)
        self.index = Index(
            workspace, self.store.db, notify, config.zone, self.embedder, config.operator
        )
        self.writer = Writer(workspace, self.store, self.index.touch)
        self.hand_edits = HandEdits(self.store, workspace.root, self.index, self.writer)
        self.claims = Claims(self.store, workspace.state / "claims")
        self.drafts = Drafts()
        self.is_dry_run = real is not None
        self.scripts: Workspace = real.scripts if real else workspace
        self.judge: Judge = (
            real.judge if real else judge_of(config, self.local_judge, self.models, self.usage)
        )
        self.tools: HostTools = real.tools if real else HostTools(self.host_functions)
        self.listeners: list[Callable[[Event], None]] = real.listeners if real else []
        self.schedule = Schedule(self.scripts, self.store, config, notify)
        self.traits = TraitsCache(self.scripts, config.zone)

    @property
    def review_queue(self) -> ReviewQueue:
        return ReviewQueue(
            self.store,
            self.workspace,
            self.config,
            self.index.text,
            lambda agent: self.traits.of(agent).skip_reviews,
        )

    def recover(self) -> None:
        """Finish what a dead process left."""
        self.writer.recover()
        self.claims.release_dead()
        self.host_functions.wake()

    def watch(self, schedule: Schedule | None = None) -> Crontab:
        """The crontab, with chats that have new messages marked as waiting for its idle agents."""
        crontab = (schedule or self.schedule).read()
        self.store.marks.watch({entry.run for entry in crontab.idle}, crontab.saved_at)
        return crontab

    def emit(self, event: Event) -> None:
        for listener in list(self.listeners):
            try:
                listener(event)
            except Exception as error:  # the host's bug must not cost a run
                self.notify(f"A listener for run events failed: {error!r}")

    def close(self) -> None:
        if not self.is_dry_run:
            self.models.close()
            for model in (self.local_judge, self.embedder):
                if model and not (self._shared and self._shared.owns(model)):
                    model.release()
        self.index.close()
        self.store.db.close()
