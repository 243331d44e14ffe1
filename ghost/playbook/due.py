"""What waits for a review or an audit, and queueing the reviews."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from ghost.base.config import Config
from ghost.base.errors import GhostError
from ghost.base.paths import real_path
from ghost.base.workspace import Workspace
from ghost.memory import identity, playbook, reviews
from ghost.memory.changes import ChangeSet
from ghost.memory.merge import plain
from ghost.memory.playbook import Playbook
from ghost.memory.revision import Revision
from ghost.playbook.editor import Editor
from ghost.store.runs import Run
from ghost.store.store import Store

REVIEW_DAYS = 7
AUDIT_DAYS = 31
MAX_RUNS_AN_AGENT = 24  # a night; an agent that runs every minute must not cost 1,440 reviews

# A chat and the position of the last message to review, or a run and its chat.
Subject = tuple[str | None, int, str | None]


def audit_days(today: date) -> list[date]:
    return [today - timedelta(days=back) for back in range(AUDIT_DAYS, -1, -1)]


@dataclass(frozen=True)
class ReviewQueue:
    store: Store
    workspace: Workspace
    config: Config
    text: Callable[[str], str]  # of a file in the workspace
    skip_reviews: Callable[[str], str | None]  # what an agent declares under that key

    def subjects(self, now: datetime, chat: str | None = None) -> list[Subject]:
        """Oldest first. A chat that is named need be neither quiet nor recent."""
        since = (now - timedelta(days=REVIEW_DAYS)).timestamp()
        until = now.timestamp() - self.config.reflection.quiet_hours * 3600
        found: list[Subject] = [
            (id, position, None)
            for id, last in self.store.reviews.chats(chat, since, until)
            for position in dict.fromkeys([*self.store.reviews.rescored(id), last])
            if self._span(id, position)
        ]
        return found + ([] if chat else list(self._runs(since, until))[::-1])

    def _runs(self, since: float, until: float) -> Iterator[Subject]:
        """Newest first."""
        runs = self.store.reviews.runs(since, until)
        agents = {agent for run in runs for agent in (run.agent, run.root_agent)}
        skips = {agent: self.skip_reviews(agent) for agent in agents}
        taken: Counter[str] = Counter()
        for run in runs:
            # A review sends what the run said to a model, and saves lessons from it.
            is_allowed = all(map(self.store.runs.grants(run.id).has, ("models", "writes")))
            if is_allowed and not skips[run.agent] and skips[run.root_agent] != "family":
                taken[run.agent] += 1
                if not run.reviewed and taken[run.agent] <= MAX_RUNS_AN_AGENT:
                    yield run.chat, 0, run.id

    def _span(self, chat: str, position: int) -> list[tuple[int, int, int]]:
        """The messages that a review covers, after the exchange before. Empty if none is due."""
        done = self.store.reviews.positions(chat)
        if position <= max(done, default=0) and position not in self.store.reviews.rescored(chat):
            return []
        start = max((each for each in done if each < position), default=0)
        messages = self.store.reviews.messages(chat, position)
        new = [m for m in messages if m.position > start]
        old = [m for m in messages if m.position <= start and m.role != "tool"]
        is_talk = any(m.role != "tool" for m in new)
        return [(m.seq, 0, m.size) for m in old[-2:] + new if is_talk]

    def add(self, parent: Run, wanted: list[Subject], now: datetime) -> None:
        """Call it in the commit's transaction, to leave out what another run has queued since."""
        store = self.store
        for chat, position, subject in wanted:
            span = self._span(chat, position) if chat and not subject else []
            if not span and (not subject or store.reviews.is_reviewed(subject)):
                continue
            id = store.runs.add(parent.agent, "spawn", {}, now, parent=parent.id)
            store.runs.update(id, chat=chat, span=json.dumps(span))
            store.reviews.add(id, chat, position, subject)
            store.reviews.cover_votes(chat, position)

    def read(self, path: str) -> str:
        return plain(self.text(real_path(self.workspace.root, path)))

    def editor(self, now: datetime) -> Editor:
        """For reading: its changes go nowhere."""
        changes = ChangeSet(Revision(self.store, self.workspace.root, now.timestamp()))
        return Editor(changes, now.astimezone(self.config.zone))

    def playbook(self, now: datetime) -> Playbook:
        try:
            return self.editor(now).book
        except GhostError:  # the run that needs it will say what is wrong with the file
            return Playbook.parse(self.read(playbook.PATH))

    def needs_review(self, now: datetime) -> bool:
        today, book = now.astimezone(self.config.zone).date(), self.playbook(now)
        try:
            return bool(self.subjects(now) or book.prune(today))
        except GhostError:  # the run will say what is wrong with the file
            return True

    def needs_audit(self, now: datetime, *, reviews_coming: bool) -> bool:
        files = map(self.read, self.workspace.identity_files())
        if not (self.playbook(now).entries or any(map(identity.entries, files))):
            return False
        days = audit_days(now.astimezone(self.config.zone).date())
        texts = (self.read(reviews.path_for(day)) for day in days)
        return reviews_coming or any("\n## " in f"\n{text}" for text in texts)
