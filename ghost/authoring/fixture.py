"""`t`: one test's scratch workspace, model and clock. A public method here is one in Lua."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ghost.authoring import assertions
from ghost.authoring.comparable import comparable
from ghost.authoring.mocks import MockWeb, OneModel, ScriptedReplies
from ghost.base.config import Config, Limits, Search
from ghost.base.errors import Refusal, suggest
from ghost.base.paths import SCRIPT_FOLDERS, real_path
from ghost.base.text import count, read_text
from ghost.base.workspace import Workspace
from ghost.chats.fields import parse_time
from ghost.lua.crontab import parse_crontab
from ghost.lua.library import AGENT_FILE, find_agent
from ghost.lua.values import Json, LuaFunction, lua_type
from ghost.memory.blocks import kind_of
from ghost.memory.judge.labels import CLASSIFIERS
from ghost.memory.judge.stand_in import StandIn
from ghost.memory.merge import unified_diff
from ghost.models.registry import DEFAULT
from ghost.models.scripted import FunctionModel
from ghost.pages.engines import Result
from ghost.runtime.attempt.toolbox import data
from ghost.runtime.commit.report import report
from ghost.runtime.control import Control
from ghost.runtime.host_functions import HostTool
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule import scheduler
from ghost.store.runs import Run
from ghost.tools.builtin import BUILTIN
from ghost.tools.tool import Tool

START = "2026-03-10T09:00:00"  # a Tuesday
WRITTEN = datetime(2000, 1, 1, tzinfo=UTC)
OPTIONS = {"small": bool, "context_window": int, "now": str, "timezone": str, "operator": list}
_KINDS = {bool: "true or false", int: "a whole number", str: "a string", list: "a list"}


@dataclass(frozen=True)
class Subject:
    """The agent under test."""

    name: str
    workspace: Workspace  # the real one, which is only read
    entries: list[Json]  # those of the real crontab that run it


def _typed(value: Json, kind: type, what: str) -> Json:
    if kind in (list, dict) and value in ({}, []):
        return kind()
    if type(value) is not kind:
        raise Refusal(f"{what} must be {_KINDS.get(kind, 'a table')}, not {lua_type(value)}")
    return value


def _fields(table: Json, *required: str, **kinds: type) -> dict[str, Json]:
    table = _typed({} if table is None else data(table, "This table"), dict, "this")
    for key in table.keys() - kinds.keys():
        raise Refusal(f"unknown key '{key}'. {suggest(key, kinds)}")
    return {key: _typed(table.get(key), kinds[key], f"'{key}'") for key in {*table, *required}}


class Fixture:
    def __init__(
        self,
        subject: Subject,
        options: Json,
        call: Callable[[LuaFunction, Json], Json],
        printed: list[str],
        cleanup: ExitStack,
    ) -> None:
        options = _fields(options, **OPTIONS)
        zone = options.get("timezone", "UTC")
        try:
            self._zone = ZoneInfo(zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Refusal(f"'{zone}' is not a time zone, such as Europe/Lisbon") from None
        if (window := options.get("context_window", 128_000)) < 1024:
            raise Refusal("'context_window' must be 1,024 or more")
        if not (start := parse_time(options.get("now", START), self._zone)):
            raise Refusal(f"'now' must be a time, such as {START}")
        self._now = start.astimezone(UTC)  # where an hour is always an hour
        self._subject = subject
        self._printed = printed
        self._script = ScriptedReplies(call)
        self._internet = MockWeb()
        self._running = self._scheduled = False
        self._messages = 0

        place = Workspace.at(cleanup.enter_context(TemporaryDirectory(prefix="ghost-test-")))
        self._root = place.root
        for top in SCRIPT_FOLDERS:
            if (source := subject.workspace.root / real_path(subject.workspace.root, top)).is_dir():
                _copy_scripts(source, place.root / top)
        place.crontab.unlink(missing_ok=True)  # it may be a link to the real one
        place.create()
        place.crontab.write_text("return {}")
        config = Config(
            timezone=zone,
            operator=[_typed(name, str, "a name") for name in options.get("operator", [])],
            limits=Limits(parallel_runs=1),  # so that queued replies go out in a known order
            search=Search(embeddings=False),
        )
        self._runtime = runtime = Runtime(config, place, printed.append)
        cleanup.callback(runtime.close)
        small = options.get("small", False)
        model = FunctionModel(
            self._script.answer, name="scripted", small=small, context_window=window
        )
        runtime.models = OneModel(config, place, printed.append)
        runtime.models.add(DEFAULT, model)
        runtime.judge.model = self._judge = StandIn()

    # The starting point

    def write(self, path: str, text: str) -> None:
        file = self._path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_typed(text, str, "the text").encode())
        name = file.relative_to(self._root).as_posix()
        if kind_of(name):  # a typed line outranks the chats from before its file's time
            os.utime(file, (WRITTEN.timestamp(),) * 2)
        self._runtime.index.touch([name])

    def chat(self, id: str, messages: Json) -> None:
        for message in _typed(messages, list, "the messages"):
            given = {"content": message} if isinstance(message, str) else message
            fields = _fields(given, "content", content=str, role=str, name=str, time=str, id=str)
            self._messages += 1
            fields = {"role": "user", "time": self._now, "id": f"m{self._messages}", **fields}
            self._runtime.chats.record(_typed(id, str, "the chat's id"), **fields)

    def page(self, page: Json) -> None:
        page = _fields(page, "url", "text", url=str, title=str, text=str)
        self._internet.add_page(page["url"], page.get("title", page["url"]), page["text"])

    def search_results(self, results: Json, query: str = "") -> None:
        found = []
        for result in _typed(results, list, "the results"):
            result = _fields(result, "url", url=str, title=str, snippet=str, text=str)
            url, title = result["url"], result.get("title") or result["url"]
            found.append(Result(title, url, result.get("snippet", "")))
            if "text" in result:
                self._internet.add_page(url, title, result["text"])
        self._internet.results[_typed(query, str, "the query")] = found

    def stub_agent(self, name: str) -> None:
        if not _typed(name, str, "the name") or "/" in name or name == self._subject.name:
            raise Refusal("give the name of another agent")
        source = 'return { name = "stub", description = "Does nothing.", run = function() end }'
        self.write(f"agents/{name}/{AGENT_FILE}", source)

    def stub_tool(self, name: str, result: Json) -> None:
        if not isinstance(result, str | LuaFunction):
            raise Refusal(f"the result must be a string or a function, not {lua_type(result)}")

        def call(_: object, arguments: dict[str, Json]) -> str:
            if isinstance(result, str):
                return result
            what = f"what the stub of {name} returns"
            missing = f"{what} must be a string, not nil"
            return str(
                self._script.call(result, arguments, missing, lambda v: _typed(v, str, what))
            )

        unknown = Tool(name, name, {"type": "object", "properties": {}}, call)
        real = BUILTIN.get(_typed(name, str, "the name"), unknown)
        self._runtime.tools[name] = HostTool(
            name, real.description, real.parameters, call, also=real.also, read_only=True
        )

    def reply(self, *replies: Json) -> None:
        for reply in replies:
            self._script.add(reply)

    def deny(self, text: str) -> None:
        if not _typed(text, str, "the text").strip(" .:"):
            raise Refusal("give a part of the statement that the judge is to refuse")
        self._judge.denies(text)

    def label(self, name: str, label: str, *parts: str) -> None:
        known = CLASSIFIERS.get(_typed(name, str, "the classifier"))
        if not known or _typed(label, str, "the label") not in known.labels:
            raise Refusal(f"no classifier `{name}` has the label `{label}`")
        self._judge.labels(name, label, *(_typed(part, str, "a text") for part in parts))

    def same(self, one: str, other: str) -> None:
        self._judge.same(_typed(one, str, "a statement"), _typed(other, str, "a statement"))

    # Time

    def now(self) -> str:
        return self._now.astimezone(self._zone).isoformat(timespec="seconds")

    def advance(self, by: Json) -> None:
        units = _fields(by, days=int, hours=int, minutes=int, seconds=int)
        if not 0 <= min(units.values(), default=-1) <= max(units.values(), default=0) <= 10**9:
            raise Refusal("give a time that lies ahead, such as { minutes = 30 }")
        self._now += timedelta(**units)

    def crontab(self, entries: Json = None) -> None:
        runtime, path = self._runtime, self._runtime.workspace.crontab
        if entries is None and not self._subject.entries:
            raise Refusal(f"{self._subject.workspace.crontab} does not run {self._subject.name}")
        entries = self._subject.entries if entries is None else data(entries, "The crontab")
        # JSON in ASCII, quoted once more, is a Lua string too.
        source = f"return json.decode({json.dumps(json.dumps(entries))})"
        for entry in parse_crontab(source, Path("the crontab"), runtime.config):
            find_agent(runtime.scripts, entry.run)
        path.write_text(source)
        os.utime(path, (self._now.timestamp(),) * 2)
        crontab = runtime.schedule.read()
        runtime.store.marks.watch({entry.run for entry in crontab.idle}, 0)
        self._scheduled = True

    # Running

    def run(self, options: Json = None) -> Json:
        options = _fields(options, agent=str, args=dict, prompt=str, chat=str, fails=str)
        args = options.get("args", {}) | {k: v for k, v in options.items() if k == "prompt"}
        agent, chat = options.get("agent", self._subject.name), options.get("chat")
        return self._perform(
            lambda control: scheduler.request(self._runtime, agent, args, chat, control),
            options.get("fails"),
        )[0]

    def tick(self, options: Json = None) -> Json:
        fails = _fields(options, fails=str).get("fails")
        if not self._scheduled:
            raise Refusal("nothing is scheduled. Call t:crontab first.")
        return self._perform(lambda control: scheduler.tick(self._runtime, control), fails)

    def _perform(self, work: Callable[[Control], list[Run]], fails: str | None) -> list[Json]:
        if self._running:
            raise Refusal("a run is under way")
        self._running = True
        first = len(self._script.requests)
        owners: dict[str, list[Json]] = {}

        def note(event: Json) -> None:
            nonlocal first
            if event.kind == "ended":
                owners.setdefault(event.run.id, []).extend(self._script.requests[first:])
                first = len(self._script.requests)
            elif event.step and event.step.kind == "print":
                self._printed.append(event.step.data["text"])
            elif event.step and "refusal" in event.step.data:
                self._printed.append("{name} refused: {refusal}".format(**event.step.data))

        self._runtime.listeners[:] = [note]
        try:
            runs = work(Control(lambda: self._now))
        finally:
            self._running = False
        problem, self._script.problem = self._script.problem, None
        if problem:
            raise problem
        errors = [f"{run.agent} failed: {run.error}" for run in runs if run.error]
        if fails is None and errors:
            raise Refusal(errors[0])
        if fails is not None and not any(fails in (run.error or "") for run in runs if run.error):
            actual = errors[0] if errors else "no run failed"
            raise Refusal(f"expected an error with {assertions.show(fails)}\nactual: {actual}")
        return [self._described(run.id, owners) for run in runs]

    def _described(self, id: str, requests: dict[str, list[Json]]) -> dict[str, Json]:
        told = report(self._runtime, id)
        run = told.run
        calls = [step.data for step in told.steps if step.kind == "tool"]
        children = [self._described(child, requests) for child in told.children]
        diff = "".join(
            unified_diff(e.path, comparable(e.path, e.before), comparable(e.path, e.after))
            for e in self._runtime.store.edits.of_run(id)
            if e.path in run.files
        )
        names = ("agent", "status", "trigger", "chat", "result", "error", "stopped_by", "files")
        return {key: value for key, value in asdict(run).items() if key in names} | {
            "args": told.args,
            "diff": diff or told.diff,
            "requests": requests.get(id, []),
            "calls": calls,
            "refusals": [call["refusal"] for call in calls if "refusal" in call],
            "refused": [asdict(each) for each in told.refused],
            "notices": [n.text for n in self._runtime.store.notices.newest(run=id)][::-1],
            "printed": [step.data["text"] for step in told.steps if step.kind == "print"],
            "spawns": [child for child in children if child["trigger"] == "spawn"],
        }

    # Looking

    def read(self, path: str) -> str | None:
        file = self._path(path)
        name = file.relative_to(self._root).as_posix()
        return comparable(name, read_text(file)) if file.is_file() else None

    def files(self, folder: str = ".") -> list[str]:
        found = (path.relative_to(self._root) for path in self._path(folder).rglob("*"))
        return sorted(
            path.as_posix()
            for path in found
            if (self._root / path).is_file()
            and (folder != "." or path.parts[0] not in SCRIPT_FOLDERS)
            and (folder != "." or not path.parts[0].startswith("."))
        )

    def state(self, key: str) -> Json:
        return self._runtime.store.agent_state.get(self._subject.name, _typed(key, str, "the key"))

    def equal(self, actual: Json, expected: Json) -> None:
        assertions.equal(actual, expected)

    def contains(self, whole: Json, part: Json) -> None:
        assertions.contains(whole, part)

    def lacks(self, whole: Json, part: Json) -> None:
        assertions.lacks(whole, part)

    def _path(self, path: str) -> Path:
        if "\0" not in _typed(path, str, "the path"):
            real = Path(os.path.realpath(self._root / path))
            inside = real.is_relative_to(self._root)
            if inside and not real.relative_to(self._root).as_posix().lower().startswith(".state"):
                return real
        raise Refusal(f"{path!r} is outside the scratch workspace")

    def _finish(self) -> None:
        if left := len(self._script.queue):
            raise Refusal(
                f"{left} of the replies that the test queued went unused, after "
                f"{count(len(self._script.requests), 'request')}"
            )


def _copy_scripts(source: Path, target: Path) -> None:
    """Links stay links, so that one which a run would refuse is refused here too."""
    ignore = shutil.ignore_patterns(".git", ".venv", "node_modules")
    shutil.copytree(source, target, symlinks=True, ignore=ignore, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(target):
        Path(folder).chmod(0o700)  # the originals may be read-only
