"""The health check. It spends no tokens, and makes no workspace or database that is not there."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, closing

from ghost.admin.health import (
    LISTED,
    Finding,
    Health,
    Level,
    check_channels,
    check_links,
    check_placement,
)
from ghost.base.clock import system_clock
from ghost.base.config import EMBEDDED, Config, load_config
from ghost.base.errors import GhostError, ScriptError, suggest
from ghost.base.paths import IDENTITY_FILES, other_spelling
from ghost.base.secrets import mask
from ghost.base.text import count, read_text
from ghost.base.workspace import Workspace
from ghost.lua.crontab import parse_crontab
from ghost.lua.library import AGENT_FILE, list_agents
from ghost.memory import identity
from ghost.models import cache
from ghost.models.local_judge import JudgeFiles
from ghost.models.registry import DEFAULT, Models
from ghost.runtime.attempt.loading import load_checked, unknown_agents
from ghost.runtime.recall import DEFAULT_TOKENS, recall
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule import status
from ghost.search.index import Index
from ghost.store import loss
from ghost.store.integrity import find_damage
from ghost.store.migrations import MIGRATIONS
from ghost.store.runs import Run, Runs

CHAT_TOKENS = 6000  # what the bundled chat agent gives to memory
_RESTORE = "Stop Ghost, move the workspace aside, and run `ghost restore` on your latest backup."


def diagnose(
    workspace: str | os.PathLike[str] | None, config: str | os.PathLike[str] | Config | None
) -> Health:
    """Check a workspace that is not open, and perhaps cannot be."""
    named = workspace or os.environ.get("GHOST_WORKSPACE")
    try:
        settings = config if isinstance(config, Config) else load_config(config)
    except GhostError as error:
        step = "Correct the file, then run `ghost doctor` again for the checks that depend on it."
        broken = Finding("config", "problem", mask(str(error)), step)
        # Without the config, any workspace but a named one would be a guess.
        rest = _Doctor(None, Workspace.at(named)).run().findings if named else []
        return Health(False, [broken, *rest])
    return _Doctor(settings, Workspace.at(named or settings.workspace)).run()


def examine(runtime: Runtime) -> Health:
    """Check an open workspace, with the models and tools that the host has added."""
    return _Doctor(runtime.config, runtime.workspace, runtime).run()


class _Doctor:
    def __init__(
        self, config: Config | None, workspace: Workspace, runtime: Runtime | None = None
    ) -> None:
        self._has_config = config is not None
        self._config = config or Config()
        self._workspace = workspace
        self._runtime = runtime
        self._models = runtime.models if runtime else Models(self._config, workspace, _ignore)
        self._used = {DEFAULT}  # model aliases
        self._used |= {self._config.memory.judge} - {""}
        self._cleanup = ExitStack()
        if not runtime:
            self._cleanup.callback(self._models.close)

    def run(self) -> Health:
        findings: list[Finding] = []
        with self._cleanup:
            for name, check in self._checks():
                try:
                    findings.extend(check)  # keeps what it yielded before a crash
                except Exception as error:
                    cause = str(error) if isinstance(error, GhostError | OSError) else repr(error)
                    step = "Mend that and the other problems, then run `ghost doctor` again."
                    text = mask(f"The check did not finish: {cause}")
                    findings.append(Finding(name, "problem", text, step))
        return Health(all(finding.level != "problem" for finding in findings), findings)

    def _checks(self) -> Iterator[tuple[str, Iterator[Finding]]]:
        """Each check runs before the next is chosen: some need the database to have passed."""
        if self._has_config:
            yield "config", self._check_config()
        yield "workspace", self._check_workspace()
        yield "database", self._check_database()
        yield "database", check_placement(self._workspace)
        yield "agents", self._check_agents()
        if self._has_config:
            yield "models", self._check_models()
            yield "judge", self._check_judge()
        yield "channels", check_channels(self._config)
        yield "schedule", self._check_crontab()
        if runtime := self._runtime:
            yield "schedule", _check_scheduler(runtime)
            yield "runs", _check_runs(runtime.store.runs)
            yield "files", _check_files(runtime.index)
            yield "files", _check_identity(runtime)
        yield "links", check_links(self._workspace, runtime.index if runtime else None)

    def _check_config(self) -> Iterator[Finding]:
        config = self._config
        source = config.path or "No file, so the defaults hold"
        yield Finding("config", "ok", f"{source}; time zone {config.zone}.")
        agents = list_agents(self._workspace)
        for name in config.review.agents:
            if name not in agents:
                text = f"review.agents names '{name}', which is no agent, so it holds nothing."
                yield Finding("config", "problem", text, suggest(name, agents))

    def _check_workspace(self) -> Iterator[Finding]:
        workspace, root = self._workspace, self._workspace.root
        init = f"Run `ghost init --workspace {shlex.quote(str(root))}`."
        if workspace.state.is_symlink() and not workspace.exists():
            text = f"{workspace.state} is a link to {workspace.state.readlink()}, which is missing."
            yield Finding("workspace", "problem", text, "Mount that disk, or correct the link.")
        elif workspace.is_blank():
            yield Finding("workspace", "warning", f"There is none at {root} yet.", init)
        elif not workspace.exists():
            yield Finding("workspace", "problem", f"{root} is not a Ghost workspace.", init)
        elif lost := loss.find_loss(workspace):
            yield Finding("workspace", "problem", lost, loss.advice(workspace))
        elif not self._workspace.database.exists():
            step = f"If it held chats, use `ghost restore`. Otherwise: {init}"
            yield Finding("workspace", "problem", f"{workspace.database} is missing.", step)
        elif not os.access(root, os.W_OK):
            step = "Check its owner and permissions."
            yield Finding("workspace", "problem", f"You may not write to {root}.", step)
        else:
            yield Finding("workspace", "ok", str(root))

    def _check_database(self) -> Iterator[Finding]:
        if not self._workspace.database.exists() or loss.find_loss(self._workspace):
            return
        path, runtime = self._workspace.database, self._runtime
        self._runtime = None  # later checks use only a database that has passed
        try:
            runtime = runtime or self._cleanup.enter_context(
                closing(Runtime(self._config, self._workspace, _ignore))
            )
            damage = find_damage(runtime.store.db)
        except GhostError as error:
            code = getattr(error.__cause__, "sqlite_errorname", "")
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                step = _RESTORE
            elif error.__cause__:
                step = "Check the permissions of .state, and the free space on its disk."
            else:
                step = "Install the newer Ghost that last used this workspace."
            text = str(error).removesuffix(" Run `ghost doctor`.")
            yield Finding("database", "problem", text, step)
            return
        if damage:
            yield Finding("database", "problem", f"{path} is damaged: {damage}", _RESTORE)
            return
        self._runtime = runtime
        yield Finding("database", "ok", f"Intact, format version {len(MIGRATIONS)}.")

    def _check_agents(self) -> Iterator[Finding]:
        good, tools = [], self._runtime.tools if self._runtime else {}
        models = self._models if self._has_config else None
        for name, folder in list_agents(self._workspace).items():
            try:
                agent = load_checked(self._workspace, name, self._config, tools, models)
                if agent.model and models:
                    self._used.add(agent.model)
                good.append(name)
            except GhostError as error:
                step = f"Correct {folder / AGENT_FILE}."
                yield Finding("agents", "problem", mask(f"{name}: {error}"), step)
        if good:
            yield Finding("agents", "ok", f"Loaded {', '.join(good)}.")

    def _check_models(self) -> Iterator[Finding]:
        default = self._config.default_model
        named = self._config.models.keys()
        if default == EMBEDDED and named and not named & {EMBEDDED, *self._used}:
            text = "The config sets up a model that nothing uses: the embedded one is the default."
            step = f'Add default = "{next(iter(named))}" under [models].'
            yield Finding("models", "warning", text, step)
        for alias in [DEFAULT, *sorted({*self._used, *self._config.models} - {DEFAULT, default})]:
            name = f"{default} (the default)" if alias == DEFAULT else alias
            try:
                yield Finding("models", "ok", f"{name}: {self._models.check(alias)}")
                model = self._models.get(alias)
                if self._config.limits.daily_dollars and model.metered and not model.price:
                    text = f"{name}: its price is not known, so daily_dollars allows it no call."
                    step = "Give its table a price, such as price = { input = 3, output = 15 }."
                    yield Finding("models", "problem", text, step)
            except GhostError as error:
                level: Level = "problem" if alias in self._used else "warning"
                step = f"Mend that, or change [models] in {self._config.path or 'the config'}."
                yield Finding("models", level, mask(f"{name}: {error}"), step)

    def _check_judge(self) -> Iterator[Finding]:
        files = JudgeFiles()
        if alias := self._config.memory.judge:
            yield Finding("judge", "ok", f"The model '{alias}' checks what is saved.")
        elif (state := files.state()) == "ready":
            yield Finding("judge", "ok", f"Its model is in {files.folder}.")
        elif state == "missing":
            yield Finding("judge", "ok", "Its model (1.1 GB) is downloaded when a run needs it.")
        else:
            cause = "HF_HUB_OFFLINE is set" if cache.is_offline() else "its last download failed"
            text = f"Its model is not here, and {cause}. Runs that save memory wait for it."
            step = (
                f"Run `ghost doctor --memory` with a network, or copy {files.folder} from another "
                "machine, or name a model as memory.judge in the config."
            )
            yield Finding("judge", "problem", text, step)

    def _check_crontab(self) -> Iterator[Finding]:
        if not self._workspace.exists():
            return
        path = self._workspace.crontab
        try:
            entries = parse_crontab(read_text(path, ScriptError), path, self._config)
        except GhostError as error:
            step = "Correct the file." if path.exists() else "Run `ghost init` to put it back."
            yield Finding("schedule", "problem", str(error), step)
            return
        unknown = unknown_agents(self._workspace, entries)
        named = {name for entry in entries for name in (entry.run, entry.after) if name}
        for text, step in unknown:
            yield Finding("schedule", "problem", text, step)
        if not entries:
            step = f'Add {{ idle_minutes = 30, run = "chat-reflection" }} to {path}.'
            yield Finding("schedule", "warning", "No agent runs by itself.", step)
        elif not unknown:
            yield Finding("schedule", "ok", f"The crontab runs {count(len(named), 'agent')}.")


def _check_scheduler(runtime: Runtime) -> Iterator[Finding]:
    if status.is_paused(runtime):
        yield Finding("schedule", "warning", "Background work is paused.", "Run `ghost resume`.")
    if status.has_scheduler(runtime, system_clock()):
        yield Finding("schedule", "ok", "A scheduler has been running.")
    else:
        text = "No scheduler has been running."
        yield Finding("schedule", "warning", text, status.START_ADVICE)


def _check_runs(table: Runs) -> Iterator[Finding]:
    failed = table.outstanding("failed")
    # Whoever started a run by hand saw it fail, and no work is stuck behind it.
    kinds: list[tuple[Level, list[Run], str]] = [
        ("problem", [run for run in failed if run.trigger != "manual"], "failed"),
        ("warning", [run for run in failed if run.trigger == "manual"], "failed"),
        ("warning", [r for r in table.newest(status="queued") if r.error is not None], "waiting"),
    ]
    found = [(level, runs, word) for level, runs, word in kinds if runs]
    for level, runs, word in found:
        run = runs[0]
        text = f"{count(len(runs), 'run')} {word}. The latest, of {run.agent}: {run.error}"
        step = f"Mend the cause, then run `ghost retry {run.id}`. `ghost status` lists them."
        yield Finding("runs", level, text, step)
    if held := len(table.newest(status="held")):
        step = "Approve or reject each. `ghost status` lists them."
        yield Finding("runs", "warning", f"{count(held, 'run')} held for review.", step)
    elif not found:
        yield Finding("runs", "ok", "None failed, held or stuck.")


def _check_files(index: Index) -> Iterator[Finding]:
    problems = index.problems()
    step = "Correct the file; the next search reads it again."
    for path, problem in problems[:LISTED]:
        yield Finding("files", "warning", f"{path}: {problem}", step)
    if more := len(problems[LISTED:]):
        step = "Correct those above, then run `ghost doctor` again."
        yield Finding("files", "warning", f"And {count(more, 'more file')}.", step)
    if not problems:
        yield Finding("files", "ok", "Every memory file can be searched.")


def _check_identity(runtime: Runtime) -> Iterator[Finding]:
    for name in IDENTITY_FILES:
        if twin := other_spelling(runtime.workspace.root, name):
            text = f"{twin} is taken for an ordinary note, so it is in no prompt."
            step = f"If it is meant as {name}, rename it so; if not, give it another name."
            yield Finding("files", "warning", text, step)
    cut = {*recall(runtime, None, CHAT_TOKENS).cut} & {*identity.MAX_BYTES}
    cut |= {*recall(runtime, None, DEFAULT_TOKENS).cut} & {"BOOT.md"}
    for name in sorted(cut):
        text = f"{name} is too long for a prompt, so its end is left out."
        step = f"Keep about {identity.MAX_BYTES[name]:,} bytes, and move the rest to a note."
        if name == "BOOT.md":
            text = "The standing rules are too long for a prompt, so the last ones are left out."
            step = "Merge or drop rules in BOOT.md and in the notes that it goes on in."
        yield Finding("files", "warning", text, step)


def _ignore(_: str) -> None:
    """What would be a passing warning is a finding here."""
