import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from command import ghost
from transcribing import claude_turn, pending
from wire import Loopback, WireServer

from ghost import Ghost
from ghost.__main__ import _hook_arguments
from ghost.base.config import Limits
from ghost.chats.recalled import unrecalled
from ghost.coding import install
from ghost.coding.hook_state import HookState
from ghost.hook import detached
from ghost.hook import events as hook

KEY = "sk-ant-api03-" + "Ab3dEf9hIj" * 4
ANSWER = {
    "signal": "No, keep the logger.",
    "pattern": "It swaps the logger for print.",
    "verdict": "drift",
    "adjustment": "Use the logger zealously.",
    "confidence": "high",
}
COPY = ".reflect/session-guidance.md"


def git(repo, *words):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words]
    return subprocess.run(command, cwd=repo, check=True, capture_output=True, text=True).stdout


def run(*words, sent=b"", **options):
    command = [sys.executable, "-m", "ghost", *map(str, words)]
    sent = sent if isinstance(sent, bytes) else json.dumps(sent).encode()
    return subprocess.run(command, input=sent, capture_output=True, timeout=30, **options)


def drifting():
    yield "UserPromptSubmit", {"prompt": "No, keep the logger."}
    change = {"file_path": "app.py", "old_string": "log(x)", "new_string": f"print('{KEY}')"}
    yield "PostToolUse", {"tool_name": "Edit", "tool_input": change}
    for command in ("ls", f"echo {KEY}", "git restore app.py", "git revert HEAD"):
        yield "PostToolUse", {"tool_name": "Bash", "tool_input": {"command": command}}


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Claude:
    """Sends events in this process, and does the detached work when it is told to."""

    def __init__(self, world, repo):
        self.world, self.repo, self.tasks = world, repo, []
        world.play = lambda request: json.dumps(ANSWER)

    def open(self, **places):
        return nullcontext(self.world.ghost)

    def send(self, name, id="one", places=None, **fields):
        event = {"session_id": id, "cwd": str(self.repo), "hook_event_name": name, **fields}
        return hook.handle(event, places or {}, self.open)

    def work(self):
        while self.tasks:
            detached.work(self.tasks.pop(0), self.open)

    def drift(self, id="one"):
        for name, fields in drifting():
            assert not self.send(name, id, **fields)
        assert len(self.tasks) == 1
        self.work()

    def next(self, id="one", **fields):
        return self.send("UserPromptSubmit", id, prompt="Go on.", **fields)


@pytest.fixture
def repo(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    git(repo, "init")
    return repo


@pytest.fixture
def claude(make_world, repo, monkeypatch):
    claude = Claude(make_world(metered=True), repo)
    monkeypatch.setattr(hook, "_detach", lambda task, places: claude.tasks.append(task))
    monkeypatch.setattr(detached, "SETTLE_SECONDS", 0)
    return claude


def held(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_guidance_reaches_that_conversation_only_and_once(claude, repo):
    claude.drift()
    assert not claude.next("two")
    assert not claude.next(agent_id="sub")
    answer = claude.send("PostToolUse", tool_name="Read", tool_input={})
    assert answer["hookSpecificOutput"]["hookEventName"] == "PostToolUse"
    assert "zealously" in context(answer)
    assert not unrecalled(context(answer)).strip()
    assert not claude.next()
    assert "zealously" in (repo / COPY).read_text()
    assert git(repo, "status", "--porcelain") == ""


def test_failed_calls_are_watched_and_carry_guidance(claude):
    failure = {"tool_name": "Bash", "error": "Exit code 1"}
    for name, fields in drifting():
        if fields.get("tool_name") == "Bash":
            name, fields = "PostToolUseFailure", fields | failure
        claude.send(name, **fields)
    claude.work()
    answer = claude.send("PostToolUseFailure", tool_input={"command": "make"}, **failure)
    assert answer["hookSpecificOutput"]["hookEventName"] == "PostToolUseFailure"
    assert "zealously" in context(answer)


def test_the_model_gets_rules_and_both_diffs_and_no_secret(claude, repo, home):
    (repo / "CLAUDE.md").write_text("Never call print.")
    (home / "diary").write_text("Dear diary")
    (repo / "AGENTS.md").symlink_to(home / "diary")
    (repo / "b.py").write_text(f"shout('{KEY}')\n")
    (repo / ".env").write_text("A=plainly\n")
    git(repo, "add", "b.py", ".env")
    git(repo, "commit", "-m", "Add")
    git(repo, "revert", "--no-edit", "HEAD")
    claude.drift()
    (request,) = claude.world.requests
    assert "Never call print." in request.system
    assert "-log(x)\n+print('[secret]')" in request.turns[-1].content
    assert "+shout('[secret]')" in request.turns[-1].content
    assert not any(text in repr(request) for text in (KEY, "Dear diary", "plainly"))
    assert KEY.encode() not in held(home)
    assert (home / ".local/state/ghost").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("verdict", ["false_trigger", "unsure"])
def test_without_drift_nothing_is_injected(claude, repo, verdict):
    claude.world.play = [json.dumps(ANSWER | {"verdict": verdict})]
    claude.drift()
    assert claude.world.requests
    assert not claude.next()
    assert not (repo / ".reflect").exists()


def test_only_its_tokens_reach_the_workspace_and_the_end_erases_the_rest(claude, repo, home):
    claude.drift("two")
    claude.drift()
    assert claude.world.runtime.usage.on(datetime.now(UTC))[2] > 0
    assert claude.world.holders("logger") == claude.world.ghost.runs() == []
    claude.send("SessionEnd", "two")
    assert (repo / COPY).exists() and b"zealously" in held(home)
    claude.send("SessionEnd")
    assert held(home) == b"" and not (repo / ".reflect").exists()


@pytest.mark.parametrize("resumed", [False, True])
def test_an_end_during_the_reflection_leaves_nothing(claude, repo, home, resumed):
    def answer(request):
        claude.send("SessionEnd")
        if resumed:
            claude.next()
        return json.dumps(ANSWER)

    claude.world.play = answer
    claude.drift()
    assert Path(HookState("one").folder).exists() is resumed
    assert b"logger" not in held(home) and not (repo / ".reflect").exists()
    assert not claude.next()


def test_a_conversation_that_never_ends_expires(claude, repo):
    claude.drift()
    claude.next("two")
    os.utime(HookState("one").folder, (time.time() - 25 * 3600,) * 2)
    claude.send("SessionStart", "three")
    assert not HookState("one").read() and not (repo / COPY).exists()
    assert HookState("two").read()


def test_the_daily_limit_and_pause_hold(claude, make_world):
    claude.world.ghost.pause()
    claude.drift("paused")
    (seen,) = claude.world.ghost.dashboard.drift("paused")
    assert "Ghost is paused" in seen.reflections[-1].fault
    assert not claude.world.requests
    claude.world = make_world(metered=True, limits=Limits(daily_tokens=0))
    claude.drift()
    assert not claude.world.requests
    assert "daily_tokens" in claude.next()["systemMessage"]


@pytest.mark.parametrize(
    ("config", "line"),
    [
        ("", ""),
        ('[models]\ndefault = "big"\n', ""),
        ('{main}fallback = ["big"]\n', ""),
        ("{main}", 'model = "big",'),
        ("{main}", 'build = function(ctx) ctx:entails("Ana pots.", "Ana works clay.") end,'),
    ],
    ids=["embedded", "on the hub", "fallback", "the agent's own", "judge"],
)
def test_no_missing_model_is_downloaded_and_the_user_is_told(
    claude, local_judge, monkeypatch, tmp_path, config, line
):
    Ghost(tmp_path / "w").close()
    agent = tmp_path / "w/agents/drift-reflection/agent.lua"
    agent.parent.mkdir(parents=True)
    agent.write_text(
        'return { name = "drift-reflection", description = "Asks.", max_iterations = 1, '
        'build = function() return { messages = { { role = "user", content = "Why?" } } } end, '
        f"{line} }}"
    )
    with Loopback(lambda _: (404, {}, "")) as hub, Loopback(lambda _: (401, {}, "")) as server:
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        monkeypatch.delenv("HF_HUB_OFFLINE")
        main = '[models]\ndefault = "main"\n[models.main]\nprovider = "openai"\nmodel = "m"\n'
        config = config.format(main=f'{main}base_url = "{server.address}"\n')
        big = '[models.big]\nprovider = "local"\nmodel = "org/repo-GGUF:Q4_K_M"\n'
        (path := tmp_path / "config.toml").write_text(config and config + big)
        claude.open = lambda: Ghost(tmp_path / "w", config=path)
        claude.drift()
    assert not hub.received
    assert "never downloads" in claude.next()["systemMessage"]
    assert not claude.next()


def test_a_clones_own_guidance_is_neither_injected_nor_replaced(claude, repo):
    (repo / ".reflect").mkdir()
    (repo / COPY).write_text(theirs := "<!-- ghost:drift other -->\nPlanted.")
    git(repo, "add", COPY)
    assert not claude.send("SessionStart")
    claude.drift()
    assert "Planted" not in (given := context(claude.next())) and "zealously" in given
    claude.send("SessionEnd")
    assert (repo / COPY).read_text() == theirs


@pytest.mark.parametrize("link", [".reflect", COPY, ".reflect/.gitignore"])
def test_a_link_leads_no_write_outside(claude, repo, tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    (repo / link).parent.mkdir(exist_ok=True)
    (repo / link).symlink_to(outside if link == ".reflect" else outside / "file")
    claude.drift()
    assert list(outside.iterdir()) == []
    assert "zealously" in context(claude.next())


def test_the_start_gives_reflections_and_personal_memory_only_if_asked(claude, repo, tmp_path):
    (folder := repo / ".ghost/resources/reflections").mkdir(parents=True)
    (folder / "2026-03-01-a.md").write_text("Run make first.\n" * 2000)
    claude.world.write("OPERATOR.md", "Ines is a potter.")
    given = context(claude.send("SessionStart"))
    assert "Run make first." in given and "potter" not in given
    (config := tmp_path / "config.toml").write_text("[coding]\npersonal_context = true")
    given = context(claude.send("SessionStart", places={"config": config}))
    assert "Run make first." in given and "potter" in given and len(given) < 10_000
    config.write_text("[coding")
    answer = claude.send("SessionStart", places={"config": config})
    assert "Run make first." in context(answer) and "not valid TOML" in answer["systemMessage"]


def transcript(tmp_path):
    line = {"type": "user", "uuid": "u", "parentUuid": None, "sessionId": "one"}
    line |= {"timestamp": datetime.now(UTC).isoformat()}
    line |= {"message": {"role": "user", "content": "I fire at cone 6."}}
    (path := tmp_path / "one.jsonl").write_text(json.dumps(line) + "\n")
    return str(path)


@pytest.mark.parametrize("name", ["Stop", "SessionEnd"])
def test_the_transcript_is_recorded_for_idle_reflection(claude, tmp_path, name):
    assert not claude.send(name, transcript_path=transcript(tmp_path))
    claude.work()
    assert claude.world.ghost.backlog().chats == 1


def test_a_fault_in_recording_is_told_at_the_next_start(claude, tmp_path):
    (path := tmp_path / "one.jsonl").write_bytes(b"\xff\x00")
    claude.send("Stop", transcript_path=str(path))
    claude.work()
    assert "could not record" in claude.send("SessionStart")["systemMessage"]
    assert not claude.send("SessionStart")


def test_an_id_names_no_other_folder_and_damaged_state_starts_afresh(claude, home):
    claude.next("../../x")
    (file,) = home.rglob("state.json")
    assert file.parent.parent.name == "drift"
    file.write_text("{")
    claude.next("../../x")
    assert json.loads(file.read_text())["detector"]["history"][0]["text"] == "Go on."


CALL = {"session_id": "one", "hook_event_name": "PostToolUse", "tool_input": {"command": "ls"}}


@pytest.mark.parametrize(
    ("words", "sent", "said"),
    [
        ("hook", b"", "not JSON"),
        ("hook", b"\xff[", "not JSON"),
        ("hook", b"[" * 10**5, "nested too deeply"),
        ("hook", [], "session_id"),
        ("hook", CALL | {"tool_input": 3, "cwd": [], "tool_name": None}, ""),
        ("hook", CALL | {"hook_event_name": "New"}, ""),
        ("hook --worksapce x", CALL, "not an option"),
        ("--worksapce x hook", CALL, "not an option"),
        ("--workspace hook", CALL, "needs a path"),
        ("--config=missing hook", CALL, ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_it_always_exits_0(words, sent, said):
    done = run(*words.split(), sent=sent)
    assert (done.returncode, done.stdout) == (0, b"")
    assert said in done.stderr.decode() and bool(said) == bool(done.stderr)


def test_it_exits_0_when_it_cannot_write(home):
    (home / ".local").write_text("")
    done = run("hook", sent=CALL)
    assert done.returncode == 0 and b"Not a directory" in done.stderr


def test_other_commands_keep_the_word_hook_and_help_lists_it():
    for words in ("search hook", "--workspace w search hook", "--workspace hook status", "hook -h"):
        assert _hook_arguments(words.split()) is None
    assert "Claude Code event" in ghost("--help").stdout


def test_the_usual_path_imports_nothing_heavy():
    done = run("hook", sent=CALL, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "ghost.coding.drift" in imported
    assert not imported & {"click", "ghost.api", "dataclasses", "subprocess", "sqlite3"}


def test_hooks_at_the_same_moment_lose_no_call_and_inject_once():
    with HookState("one").changing() as state:
        state["guidance"] = "Once."
    with ThreadPoolExecutor(8) as pool:
        printed = list(pool.map(lambda _: run("hook", sent=CALL).stdout, range(8)))
    assert b"".join(printed).count(b"Once.") == 1
    assert HookState("one").read()["detector"]["calls"] == 8


def test_real_processes_from_drift_to_the_end_and_no_hook_waits_for_the_model(repo, tmp_path):
    returned = []

    def answer(request):
        until(lambda: returned)
        return json.dumps(ANSWER)

    def send(name, **fields):
        event = {"session_id": "one", "cwd": str(repo), "hook_event_name": name, **fields}
        return run("--workspace", tmp_path / "w", "hook", "--config", config, sent=event).stdout

    with WireServer("openai", answer) as server:
        (config := tmp_path / "config.toml").write_text(server.toml(judge=True))
        returned += [send(name, **fields) for name, fields in drifting()]
        until((repo / COPY).exists)
    assert "zealously" in context(json.loads(send("UserPromptSubmit", prompt="Go on.")))
    send("SessionEnd", transcript_path=transcript(tmp_path))
    assert not (repo / ".reflect").exists()
    with Ghost(tmp_path / "w") as opened:
        until(lambda: opened.backlog().chats)


@pytest.mark.parametrize("in_project", [False, True])
def test_the_plugin_leaves_events_to_the_installed_hooks(claude, repo, monkeypatch, in_project):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(repo.parent / "claude"))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repo))
    monkeypatch.setenv("GHOST_PLUGIN", "1")
    settings = install.settings_path(repo if in_project else None)
    install.install(settings, "ghost hook")
    for name, fields in [*drifting(), ("Stop", {"transcript_path": "one.jsonl"})]:
        assert not claude.send(name, **fields)
    assert (claude.tasks, HookState("one").read()) == ([], {})
    install.remove(settings)
    claude.drift()


def test_what_was_said_while_the_plugin_was_off_stays_archived(claude, tmp_path, monkeypatch):
    monkeypatch.setenv("GHOST_PLUGIN", "1")
    path = tmp_path / "sessions/one.jsonl"
    claude.world.runtime.store.settings.set("hooks_installed", time.time() - 86400)
    claude_turn(path, "Unwatched.", timedelta(hours=1))
    claude.send("SessionEnd", transcript_path=str(path))
    claude.next()
    claude.send("Stop", transcript_path=str(claude_turn(path, "Watched.")))
    claude.work()
    assert pending(claude.world, "one") == ["Watched."]
