"""`Ghost`: one workspace, for a host program and for the command line."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ghost.authoring.annotations import refresh
from ghost.base.clock import system_clock
from ghost.base.config import Config, load_config
from ghost.base.errors import ConfigError, InputError
from ghost.base.workspace import Workspace
from ghost.chats.scores import Vote
from ghost.chats.types import Chat, Imported, Message, Progress
from ghost.coding import watch
from ghost.host.bridge import Host, guarded
from ghost.models.types import Request
from ghost.runs import decisions, resume, scheduler
from ghost.runs.backfill import embed_briefly, embedding_beside
from ghost.runs.control import Control
from ghost.runs.journal import Run
from ghost.runs.recall import DEFAULT_TOKENS, Recalled, recall
from ghost.runs.rehearsal import rehearsal
from ghost.runs.report import Report, report
from ghost.runs.research import Research, research
from ghost.runs.runtime import Event, Runtime
from ghost.runs.status import Status, attending, is_paused, reminder, set_paused, status
from ghost.runs.undo import Undone, undo
from ghost.search.filters import Filter, When
from ghost.search.index import Hit
from ghost.search.meaning import Indexed

if TYPE_CHECKING:
    from ghost.authoring.check import Checked
    from ghost.authoring.listing import Listed
    from ghost.authoring.scaffold import Made
    from ghost.authoring.testing import Tested
    from ghost.coding.project.request import Reflected
    from ghost.coding.project.request import Request as ProjectRequest
    from ghost.coding.watch import Watched
    from ghost.runs.backlog import Backlog
    from ghost.runs.backup import Copy
    from ghost.runs.findings import Health
    from ghost.runs.forget.plan import Plan
    from ghost.runs.night.effects import Rule
    from ghost.runs.replay import Replay
    from ghost.runs.talk.conversation import Conversation
    from ghost.runs.talk.turn import Answer
    from ghost.runs.why import Reason
    from ghost.search.graph import Graph

PathLike = str | os.PathLike[str]
Confirm = Callable[[str], bool]
P = ParamSpec("P")
T = TypeVar("T")


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def locate(workspace: PathLike | None, config: Config) -> Workspace:
    root = workspace or os.environ.get("GHOST_WORKSPACE") or config.workspace
    return Workspace.at(root, config.search.folders)


@guarded
class Ghost:
    """Safe to use from several threads, and beside other processes on the same workspace."""

    def __init__(
        self,
        workspace: PathLike | None = None,
        *,
        config: PathLike | Config | None = None,
        notify: Callable[[str], None] = _to_stderr,
    ) -> None:
        """A missing or empty folder becomes a workspace. `notify` gets warnings and progress."""
        self.config = config if isinstance(config, Config) else load_config(config)
        place = locate(workspace, self.config)
        if not place.database.exists():
            if not place.is_blank() and not place.exists():
                raise ConfigError(
                    f"{place.root} is not a Ghost workspace. To make it one, run "
                    f"`ghost init --workspace '{place.root}'`, which changes no file that is there."
                )
            place.create()
        refresh(place)
        self.workspace = place.root
        self._runtime = Runtime(self.config, place, notify)
        self._runtime.recover()
        self._stop = threading.Event()
        self._host = Host(self._runtime, self._stop)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    def __enter__(self) -> Ghost:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._stop.set()  # runs under way may still use the database, and need no farewell
        else:
            self.close()

    def close(self) -> None:
        """Stop background work after the model calls under way. Unfinished runs stay queued."""
        self._host.close(self._thread)

    async def __aenter__(self) -> Ghost:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._host.off_loop(self.close)

    def aio(
        self, method: Callable[P, T], *args: P.args, **options: P.kwargs
    ) -> Coroutine[Any, Any, T]:
        """Await any method without blocking the event loop: `await g.aio(g.search, "cone")`."""
        return self._host.off_loop(lambda: method(*args, **options))

    def add_tool(
        self, function: Callable[P, T], *, name: str | None = None, description: str | None = None
    ) -> Callable[P, T]:
        """Offer a function to the agents that list it in `tools`. Also a decorator: `@g.tool`."""
        self._host.add_tool(function, name, description)
        return function

    tool = add_tool

    def add_model(
        self,
        function: Callable[[Request], Any],
        alias: str = "default",
        *,
        small: bool | None = None,
        context_window: int | None = None,
        metered: bool | None = None,
    ) -> None:
        """Let a function, which returns text or a Reply, be the model of that alias."""
        self._host.add_model(
            function, alias, small=small, context_window=context_window, metered=metered
        )

    # Chats

    def record(
        self,
        chat: str,
        role: str,
        content: str,
        *,
        time: datetime | str | None = None,
        id: str | None = None,
        name: str | None = None,
        remember: bool = True,
    ) -> Message:
        """Store one message. `remember=False` makes its whole chat private."""
        store = self._runtime.chats
        return store.record(chat, role, content, time=time, id=id, name=name, remember=remember)

    def import_chats(self, path: PathLike, *, progress: Progress | None = None) -> Imported:
        """Store the chats in a file, folder or ZIP. No agent reads them until `reflect`."""
        from ghost.runs.catch_up import bring_in

        return bring_in(self._runtime, path, progress)

    def chats(self) -> list[Chat]:
        return self._runtime.chats.chats()

    def messages(self, chat: str) -> list[Message]:
        return self._runtime.chats.messages(chat)

    def chat(
        self,
        chat: str,
        text: str,
        *,
        surface: str = "app",
        id: str | None = None,
        name: str | None = None,
        at: datetime | None = None,
        private: bool = False,
        on_text: Callable[[str], object] | None = None,
        on_restart: Callable[[], object] | None = None,
        cancel: threading.Event | None = None,
        now: datetime | None = None,
    ) -> Answer:
        """Take one message or score, and reply. The same `id` again gives the same answer."""
        from ghost.runs.talk.turn import Incoming, Listener, Turn

        control = self._control(now)
        incoming = Incoming(chat, text, surface, id, name, at, private)
        listener = Listener(on_text, on_restart, cancel)
        answer = Turn(self._runtime, control, incoming, listener, self._host.entered).take()
        if (run := answer.run) and self._runtime.journal.family_size(run.id) > 1:

            def follow() -> None:
                with self._host.entered():
                    scheduler.follow(self._runtime, [run.id], control)

            self._host.in_background(follow)
        return answer

    def chat_news(self, chat: str) -> list[Message]:
        """Replies, each given once, on research that the chat started and that has ended."""
        from ghost.runs.talk.news import news

        return news(self._runtime, chat, system_clock())

    def conversation(self, prefix: str = "chat") -> Conversation:
        """`chat` with slash commands, for one person. Their chats' ids start with `prefix`."""
        from ghost.runs.talk.conversation import Conversation

        return Conversation(self.chat, self.chats, prefix)

    def score(
        self,
        chat: str,
        n: int,
        *,
        message: str | None = None,
        at: datetime | None = None,
        surface: str = "app",
    ) -> Vote:
        """Score a reply, by default the last, from 0 to 10. Returns the latest vote on it."""
        return self._runtime.scores.vote(chat, message, n, at=at or system_clock(), surface=surface)

    def scores(self, chat: str) -> list[Vote]:
        """The latest vote on each scored reply."""
        return self._runtime.scores.of_chat(chat)

    # Work

    def tick(self, now: datetime | None = None) -> list[Run]:
        """One scheduler pass. Returns its runs and their children, once they have ended."""
        with attending(self._runtime.workspace):
            return scheduler.tick(self._runtime, self._control(now), watch.gather)

    def start(self) -> None:
        """Tick in a background thread until `close`."""
        with self._starting:
            if not self._thread:
                self._thread = self._host.in_background(self.serve)

    def serve(self) -> None:
        """Tick in this thread, for good."""
        with attending(self._runtime.workspace), embedding_beside(self._runtime, self._stop):
            scheduler.serve(self._runtime, self._control(), watch.gather)

    def watch(self, tool: str | None = None, *, on: bool = True) -> list[Watched]:
        """Have each tick read what is said from now on in claude-code, codex or both; or stop."""
        (watch.start if on else watch.stop)(self._runtime, tool)
        return self.watched()

    def watched(self) -> list[Watched]:
        return watch.watched(self._runtime)

    def serve_mcp(self) -> None:
        """Answer an MCP client on stdin and stdout, until it leaves."""
        from ghost.coding.mcp_server import serve

        serve(self._runtime, self._control())

    def reflect(
        self,
        paths: PathLike | Iterable[PathLike] = (),
        *,
        imported: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        dry_run: bool = False,
        confirm: Confirm | None = None,
        proceed: Callable[[Backlog], bool] | None = None,
        progress: Progress | None = None,
        on_import: Callable[[Imported], object] | None = None,
    ) -> list[Run]:
        """Reflect now: on these files, on the `imported` chats, or else on all that is pending.

        `proceed` sees the estimate first. If it says no, nothing is made pending.
        """
        from ghost.runs.catch_up import Wanted, catch_up

        files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        wanted = Wanted(files, imported, since, until, proceed, progress, on_import)
        control = self._control(confirm=confirm)
        return self._perform(lambda runtime: catch_up(runtime, wanted, control), dry_run)

    def backlog(
        self,
        chats: Iterable[str] | None = None,
        *,
        imported: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Backlog:
        """About what `reflect` would cost: on these chats, the `imported`, or the pending."""
        from ghost.runs.backlog import estimate, imported_chats

        chats = [chats] if isinstance(chats, str) else chats
        if imported:
            chats = [*(chats or ()), *imported_chats(self._runtime, since, until)]
        return estimate(self._runtime, chats, since, until, system_clock())

    def run(
        self,
        agent: str,
        args: Mapping[str, Any] | None = None,
        *,
        chat: str | None = None,
        dry_run: bool = False,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Run:
        """Run one agent and its children. A failure is in the run's `status` and `error`."""
        if isinstance(args, str):
            raise InputError('An agent takes its arguments as a dict, such as {"prompt": "..."}.')
        control = self._control(now, confirm)
        first, *others = self._perform(
            lambda runtime: scheduler.request(runtime, agent, dict(args or {}), chat, control),
            dry_run,
        )
        return replace(first, children=others)

    def resume_run(
        self,
        run: str,
        prompt: str,
        *,
        dry_run: bool = False,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Run:
        """Continue a finished run with a new prompt, as a new run whose parent it is."""
        control = self._control(now, confirm)

        def work(runtime: Runtime) -> list[Run]:
            return scheduler.follow(runtime, [resume.queue(runtime, run, prompt, control)], control)

        first, *others = self._perform(work, dry_run)
        return replace(first, children=others)

    def replay(self, run: str, *, live: bool = False, confirm: Confirm | None = None) -> Replay:
        """What the agent, as it is now, would have done in that run. Changes nothing."""
        from ghost.runs.replay import replay

        return replay(self._runtime, run, self._control(confirm=confirm), live=live)

    def replay_since(
        self, agent: str, since: datetime, *, live: bool = False, confirm: Confirm | None = None
    ) -> Iterator[Replay]:
        """Replay the agent's runs from that time on, oldest first, each as it is asked for."""
        from ghost.runs.replay import replay_since

        return replay_since(self._runtime, agent, since, self._control(confirm=confirm), live=live)

    def research(
        self,
        question: str | None = None,
        *,
        findings: Mapping[str, Any] | PathLike | None = None,
        dry_run: bool = False,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Research:
        """Research and reflect; or reflect on `findings`: the object, a file or Markdown text."""
        control = self._control(now, confirm)
        return research(self._runtime, question, findings, control, dry_run=dry_run)

    def reflect_project(
        self,
        repository: PathLike | ProjectRequest = ".",
        *,
        project: str | None = None,
        conversation: PathLike | None = None,
        output: str | None = None,
        content: str | None = None,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Reflected:
        """Write a reflection in a code repository: from its handoffs, or else this `content`."""
        from pathlib import Path

        from ghost.coding.project.reflect import inject, reflect
        from ghost.coding.project.request import Request as ProjectRequest
        from ghost.coding.repository import find_repository

        control = self._control(now, confirm)
        request = repository
        if not isinstance(request, ProjectRequest):
            if not Path(request).is_dir():
                raise InputError(f"{request} is not a folder.")
            request = ProjectRequest(
                find_repository(Path(request)),
                control.clock().astimezone(self.config.zone),
                self._runtime.notify,
                project=project,
                conversation=None if conversation is None else Path(conversation),
                output=output,
            )
        if content is None:
            return reflect(self._runtime, request, control)
        return inject(self._runtime, request, content)

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Call `listener`, on the run's thread, for each event. Returns a function to stop that."""
        return self._host.subscribe(listener)

    def _control(self, now: datetime | None = None, confirm: Confirm | None = None) -> Control:
        if now is None:
            return Control(stop=self._stop, confirm=confirm)
        if not isinstance(now, datetime) or now.tzinfo is None:
            raise InputError(
                "`now` must be a datetime with a time zone, such as datetime.now(UTC)."
            )
        return Control(lambda: now, self._stop, confirm)

    def _perform(self, work: Callable[[Runtime], list[Run]], dry_run: bool) -> list[Run]:
        if not dry_run:
            return work(self._runtime)
        with rehearsal(self._runtime) as dry:
            return [replace(run, diff=report(dry, run.id).diff) for run in work(dry)]

    # The record

    def runs(self, limit: int = 20) -> list[Run]:
        """Newest first."""
        return self._runtime.journal.select(limit=limit)

    def show(self, run: str) -> Report:
        """A run's steps, diff and receipts. The start of its id is enough."""
        return report(self._runtime, run)

    def undo(self, run: str) -> Undone:
        """Take back one run's changes. Raises Conflict, and changes nothing, if it cannot."""
        return undo(self._runtime, run)

    def approve(self, run: str, *, confirm: Confirm | None = None) -> list[Run]:
        """Apply a held run's changes. Returns it, and then its children once they have ended."""
        return decisions.approve(self._runtime, run, self._control(confirm=confirm))

    def reject(self, run: str) -> Run:
        """Drop a held run's changes. Its messages count as covered."""
        return decisions.reject(self._runtime, run)

    def retry(self, run: str | None = None, *, confirm: Confirm | None = None) -> list[Run]:
        """Run again now, with fresh attempts: this run, or all that have failed."""
        return decisions.retry(self._runtime, run, self._control(confirm=confirm))

    # Agents

    def agents(self, now: datetime | None = None) -> list[Listed]:
        """Each agent with its origin, triggers, next fire and last run. Broken ones too."""
        from ghost.authoring.listing import listing

        return listing(self._runtime, self._control(now).clock())

    def new_agent(self, name: str) -> Made:
        """Make a working agent, with a test."""
        from ghost.authoring.scaffold import new

        return new(self._runtime.scripts, name)

    def copy_agent(self, name: str) -> Made:
        """Put a bundled agent in the workspace, where it takes the original's place."""
        from ghost.authoring.scaffold import copy

        return copy(self._runtime.scripts, name)

    def check_agents(self, name: str | None = None) -> Checked:
        """Find mistakes in one agent or all, and in the crontab. Calls no model."""
        from ghost.authoring.check import check

        return check(self._runtime, name)

    def test_agents(self, name: str | None = None, *, match: str | None = None) -> Tested:
        """Run the Lua tests of one agent or all, or those with `match` in their name."""
        from ghost.authoring.testing import run_tests

        return run_tests(self._runtime, name, match)

    # Upkeep

    def status(self, now: datetime | None = None) -> Status:
        """The scheduler, what is pending, the runs that wait, and today's tokens."""
        return status(self._runtime, self._control(now).clock())

    def reminder(self) -> str | None:
        """A line for the user if work is due and no scheduler will do it."""
        return reminder(self._runtime, system_clock())

    @property
    def paused(self) -> bool:
        return is_paused(self._runtime)

    def pause(self) -> bool:
        """Start no more background work, in any process. False if it was paused already."""
        return set_paused(self._runtime, paused=True)

    def resume(self) -> bool:
        """False if it was not paused."""
        return set_paused(self._runtime, paused=False)

    def backup(self, path: PathLike) -> Copy:
        """Copy the workspace to a new folder, .zip or .tar.gz. Commits wait meanwhile."""
        from ghost.runs.backup import backup

        return backup(self._runtime, path)

    @staticmethod
    def restore(
        path: PathLike,
        workspace: PathLike | None = None,
        *,
        config: PathLike | Config | None = None,
    ) -> Copy:
        """Make a workspace, which must be missing or empty, from the backup at `path`."""
        from ghost.runs.backup import restore

        settings = config if isinstance(config, Config) else load_config(config)
        return restore(path, locate(workspace, settings))

    def doctor(self) -> Health:
        """Check this workspace, with the models and tools that were added in Python."""
        from ghost.runs.doctor import examine

        return examine(self._runtime)

    @staticmethod
    def diagnose(
        workspace: PathLike | None = None, *, config: PathLike | Config | None = None
    ) -> Health:
        """As `doctor`, for a workspace whose config or database may not open at all."""
        from ghost.runs.doctor import diagnose

        return diagnose(workspace, config)

    # Memory

    def search(
        self,
        query: str,
        *,
        within: Sequence[str] | None = None,
        limit: int = 10,
        tags: Sequence[str] | None = None,
        archetype: str | None = None,
        since: When = None,
        until: When = None,
    ) -> list[Hit]:
        """`within` takes notes, diary, references and chats. Both dates count, as whole days."""
        only = Filter.of(within, tags, archetype, since, until, self.config.zone)
        return self._runtime.index.search(query, within=only, limit=limit, effort="filling")

    def context(self, query: str | None = None, *, tokens: int = DEFAULT_TOKENS) -> str:
        """Memory for a system prompt, within `tokens`: who is who, then what fits the query."""
        return self.recall(query, tokens=tokens).text

    def recall(self, query: str | None = None, *, tokens: int = DEFAULT_TOKENS) -> Recalled:
        """As `context`, with the part that can be cached, the size, and what was cut."""
        return recall(self._runtime, query, tokens)

    def playbook(self) -> list[Rule]:
        """Each entry, with its evidence and the scores before and since it was added."""
        from ghost.runs.night.effects import rules

        return rules(self._runtime, system_clock())

    def why(self, what: str) -> list[Reason]:
        """Where each statement of a note came from, or each one that holds a phrase."""
        from ghost.runs.why import why

        return why(self._runtime, what)

    def forget(self, text: str | None = None, *, chat: str | None = None) -> Plan:
        """What would go with a fact, a note or a chat. The plan's `apply` removes it for good."""
        from ghost.runs.forget.plan import plan

        return plan(self._runtime, text, chat)

    def graph(self) -> Graph:
        """The files and their links as they are now: a networkx.MultiDiGraph keyed by path."""
        return self._runtime.index.graph()

    def cites(self, source: str) -> list[dict[str, str]]:
        """The links to a source, given by URL, path or title."""
        from ghost.pages.urls import normalise
        from ghost.search.queries import citations

        return citations(self.graph(), source, normalise)

    def sources(self) -> list[dict[str, Any]]:
        """Cited sources, the most relied on first."""
        from ghost.pages.urls import normalise
        from ghost.search.queries import sources

        return sources(self.graph(), normalise)

    def reindex(self) -> Indexed:
        """Read everything again, and embed what has changed. Returns when that is complete."""
        self._runtime.index.rebuild()
        progress = self._runtime.index.embed()
        if progress.problem:
            self._runtime.notify(f"Keywords are indexed, and embeddings not. {progress.problem}")
        return progress

    def embed(self, seconds: float = 5) -> None:
        """Work on embeddings for about that long, in a program that does not call `start`."""
        embed_briefly(self._runtime, seconds)

    def await_download(self, seconds: float) -> None:
        """Wait up to that long if a search has started to download its model."""
        if meaning := self._runtime.index.meaning:
            meaning.await_download(seconds)
