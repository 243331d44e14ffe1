"""One attempt at a run: load the agent, let it work, and collect what it wants to change."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from ghost.base.errors import InputError, Refusal, RunError, ScriptError, StorageError
from ghost.base.secrets import mask_all
from ghost.lua.agent import open_agent
from ghost.lua.library import find_skill
from ghost.lua.values import LuaFunction
from ghost.memory.changes import ChangeSet
from ghost.memory.evidence import Evidence
from ghost.memory.judge.judge import Judge
from ghost.memory.revision import Revision
from ghost.models.types import Model, Request, Turn
from ghost.playbook.review import votes_near
from ghost.runtime.attempt import guests, permissions, resume
from ghost.runtime.attempt.ctx import ScriptContext, methods
from ghost.runtime.attempt.log import RunLog
from ghost.runtime.attempt.loop import Loop
from ghost.runtime.attempt.messages import as_messages, from_script
from ghost.runtime.attempt.model_calls import MAX_REPLY_TOKENS, ModelCalls
from ghost.runtime.attempt.reading import Reading
from ghost.runtime.attempt.recorder import Recorder
from ghost.runtime.attempt.services import Services
from ghost.runtime.attempt.toolbox import Finished, Toolbox, data, listed_tools
from ghost.runtime.attempt.web import Web
from ghost.runtime.commit.outcome import Outcome, Preconditions
from ghost.runtime.control import Control
from ghost.runtime.judge import JUDGING, prompted
from ghost.runtime.runtime import Event, Runtime
from ghost.runtime.transcript import RECORD, transcript_of
from ghost.search.embeddings import keywords_only
from ghost.store.runs import Run, to_json
from ghost.store.steps import LEFT_OUT
from ghost.tools.builtin import BUILTIN
from ghost.tools.findings import TEXTS, in_args
from ghost.tools.todo import TodoList
from ghost.tools.tool import Scope
from ghost.tools.web_cache import WebCache

MAX_RESULT_TOKENS = 10_000  # of one tool result, as the model sees it
JUDGED_TOOLS = frozenset(
    {"note_write", "identity_update", "identity_propose", "playbook_update", "diary_append"}
)


class Attempt:
    def __init__(
        self,
        runtime: Runtime,
        run: Run,
        control: Control,
        cleanup: ExitStack,
        recorder: Recorder | None = None,
    ) -> None:
        self.runtime = runtime
        self.run = run
        self.recorder = recorder = recorder or Recorder(runtime)
        self.now = control.clock
        # Each look at the clock that can shape the outcome is recorded.
        self.control = replace(control, clock=recorder.clock("tools", control.clock))
        self.loop: Loop | None = None
        self._log = RunLog(
            runtime.store.steps,
            run.id,
            control.clock,
            lambda: self.is_private,
            lambda step: runtime.emit(Event("step", run, step)),
        )
        self.log = self._log.add
        self.outcome = Outcome()
        self.preconditions = Preconditions(runtime.store.settings.get("chats_revision"))
        self.log("start", {"attempt": run.attempts + 1})
        config = runtime.config
        self.agent, self._worker = cleanup.enter_context(
            open_agent(
                runtime.scripts,
                run.agent,
                zone=config.zone,
                clock=recorder.clock("script", control.clock),
                on_print=lambda text: self.log("print", {"text": text}),
            )
        )
        self.guest = guests.guest_of(runtime.store, config, run)
        if self.guest is not None:
            tools = tuple(name for name in self.agent.tools if name in guests.TOOLS)
            self.agent = replace(self.agent, tools=tools)
        self.grants = grants = permissions.grants_for(runtime.store.runs, run, self.agent)
        runtime.store.runs.set_grants(run.id, grants)
        surface = runtime.store.runs.args(run.id).get("surface") if run.trigger == "chat" else None
        if surface and not permissions.may_answer(grants, surface):
            raise RunError(grants.lacking("network"))
        if (self.is_private or not grants.has("models")) and permissions.has_remote_embedder(
            config
        ):
            cleanup.enter_context(keywords_only())
        recorder.prepare(self.agent.model, control)
        self.calls = ModelCalls(runtime, run.id, self.agent, control, self.log, self._model)
        judge = self._judge(control)
        model = self.calls.model
        self.result_tokens = min(model.context_window // 8, MAX_RESULT_TOKENS)
        evidence = Evidence(config.operator)
        tokens = recorder.part_tokens(model)
        self.reading = Reading(runtime.store, runtime.chats, config, run, evidence, tokens)
        changes = ChangeSet(Revision(runtime.store, runtime.workspace.root, self.now().timestamp()))
        changes.check = partial(permissions.check_write, grants, evidence)
        self.web = Web(
            runtime.store,
            run,
            WebCache(runtime.workspace.root, runtime.store.pages, keeps=not self.is_private),
            config.web if self.guest is None else replace(config.web, allow_hosts=[]),
            evidence=evidence,
            changes=changes,
            judge=judge,
            reading=self.reading,
            log=self._log,
            now=lambda: self.control.clock().astimezone(config.zone),
            check=self.calls.check,
            part_tokens=self.result_tokens,
        )
        self.scope = Scope(
            workspace=runtime.workspace,
            config=config,
            clock=self.control.clock,
            index=runtime.index,
            changes=changes,
            evidence=evidence,
            judge=judge,
            pages=self.web.pages,
            claims=self.web.claims,
            topic=lambda: self.reading.topic(self.control.clock()),
            cleanup=cleanup,
            votes_near=lambda source: votes_near(runtime.chats, runtime.scores, source),
            grants=grants,
            is_private=lambda: self.is_private,
            notices=self.outcome.notices,
        )
        self.toolbox = self._toolbox()
        self.todo = self.scope.kept(TodoList, TodoList)
        fields: dict[str, Any] = {
            "session_id": run.id,
            "agent_slug": run.agent,
            "trigger_session_id": run.chat,
            "is_private": self.is_private,
            "guest": self.guest,
            "workspace": str(runtime.scripts.root),
            "model": {"small": model.small, "context_window": model.context_window},
        }
        if run.trigger == "after" and run.parent:
            followed = vars(runtime.store.runs.get(run.parent))
            fields["after"] = {key: followed[key] for key in ("id", "agent", "result", "files")}
        context = ScriptContext(
            runtime=runtime,
            run=run,
            agent=self.agent,
            guest=self.guest,
            scope=self.scope,
            calls=self.calls,
            toolbox=self.toolbox,
            reading=self.reading,
            web=self.web,
            log=self._log,
            outcome=self.outcome,
            preconditions=self.preconditions,
            result_tokens=self.result_tokens,
            conversation=self.conversation,
        )
        self._ctx = self._worker.make_object(fields, methods(context, self.calls.check))

    def _model(self, alias: str | None, purpose: str) -> Model:
        model = self.recorder.model(alias, purpose)
        return permissions.permitted_model(self.grants, self.runtime.config, alias, model)

    def _toolbox(self) -> Toolbox:
        runtime, agent, grants, pages = self.runtime, self.agent, self.grants, self.web.pages
        names = tuple(name for name in agent.tools if grants.has(permissions.of_tool(name, ())))
        services = Services(
            runtime,
            self.scope,
            self.recorder,
            self._log,
            lambda: runtime.is_dry_run or self._is_reviewed,
        )
        self.outcome.calls = services.left_out
        served = services.tools(names)
        listed = listed_tools(replace(agent, tools=names), runtime.tools, served)
        everything = BUILTIN | served
        built_in = BUILTIN if self.guest is None else guests.TOOLS
        tools = {name: everything[name] for name in (*built_in, *listed)}
        if not grants.has("network"):

            def refuse(url: str) -> NoReturn:
                raise Refusal(grants.lacking("network"))

            pages.download = refuse  # type: ignore[method-assign]
        self.recorder.attach(self.run, pages, tools, self.reading, self.now())
        return Toolbox(agent, self.scope, tools, listed, self._hook, self.log)

    @property
    def _is_reviewed(self) -> bool:
        """Whether what it changes waits for approval."""
        review = self.runtime.config.review
        is_listed = review.all or self.run.agent in review.agents
        return self.agent.review or is_listed or self.scope.needs_approval

    @property
    def is_held(self) -> bool:
        """With nothing to change there is nothing to approve."""
        changes = self.outcome.changes or self.outcome.children or self.outcome.calls
        return bool(self._is_reviewed and changes and not self.runtime.is_dry_run)

    def _judge(self, control: Control) -> Judge:
        """A run that may write makes sure of it before its first model call, which may cost."""
        runtime, alias = self.runtime, self.runtime.config.memory.judge

        def prepare() -> None:
            self.recorder.prepare(alias, control)
            has_fallback = alias in runtime.config.models and runtime.config.models[alias].fallback
            if runtime.store.runs.details(self.run.id).outages and not has_fallback:
                runtime.models.check(alias)

        judge = runtime.judge
        if alias:
            judge = prompted(lambda request: self.calls.complete(request, JUDGING), prepare)
        if JUDGED_TOOLS.intersection(self.agent.tools) and not control.live:
            self.calls.before_first = lambda: self.recorder.prepare_judge(judge, control)
        return judge

    @property
    def is_private(self) -> bool:
        """Whether it answers a private chat, and so may leave nothing behind but its reply."""
        chat = self.runtime.chats.get(self.run.chat or "") if self.run.trigger == "chat" else None
        return bool(chat and chat.private)

    def perform(self) -> Outcome:
        try:
            return self._perform()
        finally:
            with suppress(StorageError):  # it must not hide the run's own error
                if not self.is_private:
                    record = self.recorder.record(
                        self.run,
                        self.agent.model,
                        self.calls.model,
                        self.scope,
                        self.outcome,
                        self.preconditions,
                        self.loop.unsent if self.loop else (),
                    )
                    self.runtime.store.steps.add(self.run.id, RECORD, self.now(), record)

    def conversation(self, id: str) -> list[dict[str, Any]] | None:
        """The messages of this run's tool loop, or its parent's. None for any other id."""
        if id == self.run.id:
            run, turns = self.run, list(self.loop.turns if self.loop else ())
        elif id == self.run.parent:
            run, turns = self.runtime.store.runs.get(id), []
            with suppress(InputError):  # its log is gone
                _, turns = transcript_of(self.runtime, run, "read").conversation() or ("", [])
        else:
            return None
        time = (run.started or run.created).isoformat(timespec="seconds")
        return [message | {"created_at": time} for message in as_messages(turns)]

    def _perform(self) -> Outcome:
        outcome = self.outcome
        # Another run may have covered the messages since this one was queued.
        if not (self.run.trigger == "idle" and self.reading.is_empty()):
            outcome.result = mask_all(self._work())
            if self.agent.post_completion:
                last = data(self._finishing(self.agent.post_completion), "the result")
                outcome.result = outcome.result if last is None else mask_all(last)
            self.web.link_references()
            self.calls.check()
        is_followed = any(e.after == self.run.agent for e in self.runtime.schedule.read().entries)
        part = self.reading.covered(is_handed_on=is_followed or bool(outcome.children))
        outcome.span, outcome.mark, outcome.set_aside = part.span, part.mark, part.set_aside
        outcome.more |= part.more
        outcome.changes = list(self.scope.changes.changes.values())
        outcome.facts = self.scope.changes.facts
        for fact in outcome.facts:  # the commit writes their quotes into the files
            self.scope.changes.check(fact.path, "\n".join(r.quote for r in fact.receipts), "")
        self.preconditions.mark = self.reading.start if part.mark else None
        if self.is_held or self.runtime.is_dry_run:
            for text in outcome.notices:
                self.log(LEFT_OUT, {"text": f"notify {to_json(text)}"})
        return outcome

    def _hook(self, function: LuaFunction, *args: Any) -> Any:
        return self._worker.call(function, self._ctx, *args)

    def _finishing(self, function: LuaFunction, *args: Any) -> Any:
        """A hook's result, or that of the terminal tool that it called."""
        try:
            return self._hook(function, *args)
        except Finished as finished:
            return finished.result

    def _work(self) -> Any:
        agent = self.agent
        args = self._args()
        function = agent.run if self.calls.model.small else agent.build
        function = function or agent.run or agent.build
        assert function  # loading refuses an agent with neither
        try:
            if resume.is_resumed(self.run):
                function = agent.on_resume or function
                return self._resume(args["prompt"])
            if function is agent.run:
                return data(self._finishing(function, args), "the result")
            system, turns = self._built(self._hook(function, args))
            return self._converse("\n\n".join(filter(None, [system, self._skills(system)])), turns)
        except Finished as finished:
            return finished.result
        except Refusal as refusal:
            raise ScriptError(f"{function.where}: {refusal}") from refusal

    def _args(self) -> dict[str, Any]:
        """Findings come in both shapes: the four fields, and GHOST's `report_data`."""
        args = self.runtime.store.runs.args(self.run.id)
        if not ({"sources", "report_data"} & args.keys() and (findings := in_args(args))):
            return args
        fields: dict[str, Any] = {name: getattr(findings, name) for name in TEXTS}
        fields["sources"] = [vars(source) for source in findings.listed]
        session = self.run.parent or self.run.id
        return fields | {"report_data": to_json(fields), "session_id": session} | args

    def _built(self, built: Any) -> tuple[str, list[Turn]]:
        if not isinstance(built, dict) or not built.keys() & {"system_prompt", "messages"}:
            raise Refusal("build must return { system_prompt = ..., messages = { ... } }")
        return from_script(built.get("system_prompt"), built.get("messages"))

    def _resume(self, prompt: str) -> str:
        system, turns = resume.restore(
            self.runtime, self.run, self.scope, self.reading, self.recorder.leads
        )
        fields = {"system_prompt": system, "messages": as_messages([*turns, Turn("user", prompt)])}
        if self.agent.on_resume:
            for key, value in fields.items():
                self._worker.set(self._ctx, key, value)
            self._hook(self.agent.on_resume)
            fields = {key: self._worker.get(self._ctx, key) for key in fields}
        system, turns = from_script(*fields.values())
        # What follows the first request may be shortened, or a long run could never be continued.
        cut = next((n for n, turn in enumerate(turns) if turn.role != "user"), len(turns))
        return self._converse(system, turns[:cut], turns[cut:])

    def _converse(self, system: str, turns: list[Turn], earlier: Sequence[Turn] = ()) -> str:
        opening = Request(
            system,
            tuple(turns),
            self.toolbox.specs,
            max_tokens=MAX_REPLY_TOKENS,
            reasoning_effort=self.agent.reasoning_effort,
        )
        self.loop = Loop(
            self.agent,
            self._worker,
            self.calls,
            self.toolbox,
            self.todo,
            self.result_tokens,
            lambda: self.recorder.reading("elapsed", int(self.calls.elapsed_seconds)),
        )
        return self.loop.run(opening, earlier)

    def _skills(self, system: str) -> str:
        """Where to read each listed skill that the prompt does not hold already."""
        lines = []
        for name in self.agent.skills:
            skill = find_skill(self.runtime.scripts, name)
            if skill.body not in system:
                parts = skill.path.parts
                path = "/".join(parts[len(parts) - 1 - parts[::-1].index("skills") :])
                lines.append(f"- {path}: {skill.description}")
        return "\n".join(["Skills to read with file_read, if needed:", *lines]) if lines else ""
