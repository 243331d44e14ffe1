"""Exactly once, wherever the process dies and whatever a person types meanwhile."""

import errno
import importlib.util
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from harness import LATER

from ghost.base.config import Limits, Timing
from ghost.runtime.attempt.execute import execute
from ghost.runtime.control import Control
from ghost.store.database import Database
from ghost.store.edits import Edit
from ghost.store.migrations import MIGRATIONS

BENCH = Path(__file__).parents[2] / "bench/crash.py"
sys.path.append(str(BENCH.parent))
_spec = importlib.util.spec_from_file_location("crash", BENCH)
crash = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(crash)

CLEAN = dict.fromkeys(crash.FAULTS, 0)
FILES = crash.files_of(0)


def before_each_step(act):
    """Call `act(name)` before each thing that a commit makes lasting. It is never taken back."""

    def wrap(owner, name, matters):
        real = getattr(owner, name)

        def wrapper(*args, **options):
            if matters(*args):
                act(name)
            return real(*args, **options)

        setattr(owner, name, wrapper)

    def is_memory(path, *_):
        return ".state" not in str(path) and os.path.lexists(path)

    for name in ("replace", "link", "unlink"):
        wrap(os, name, is_memory)
    wrap(Path, "exists", lambda path: sys._getframe(2).f_code.co_name == "_save")  # opened, empty
    wrap(Database, "execute", lambda db, sql, *_: " intents" in sql)


def dies(root, step, action):
    """Whether a process that does `action` got as far as this step, where it is killed."""

    def child():
        steps = itertools.count()
        os.fsync = lambda _: None  # a kill loses nothing that was written
        before_each_step(lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL))
        with crash.open_ghost(root) as ghost:
            action(ghost)

    process = crash.FORK.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def deaths(start, action):
    """A copy of the workspace as each death leaves it."""
    for step in itertools.count():
        root = shutil.copytree(start, start.with_name(f"{start.name}-{step}"))
        if not dies(root, step, action):
            assert step > 8
            return
        assert not crash.torn(root), step
        yield root


def type_everywhere(root, first):
    return [crash.type_into(root, path, first + n) for n, path in enumerate(FILES)]


def statuses(ghost):
    return [run.status for run in ghost.runs() if run.agent != "child"]


@pytest.fixture
def start(tmp_path):
    root = tmp_path / "workspace"
    crash.prepare(root)
    return root


def test_a_death_at_each_step_of_a_commit_leaves_all_or_nothing(start):
    with crash.open_ghost(start) as ghost:
        expected = crash.say(ghost, 0)
    seen = set()
    for root in deaths(start, lambda ghost: ghost.tick()):
        with crash.open_ghost(root) as ghost:
            (status,) = statuses(ghost)
            written = "".join(crash.texts(root).values()).count("Likes the glaze")
            seen.add((status, written, len(ghost.runs())))
            ghost.tick()
        assert crash.audit(root, expected, chats=1) == CLEAN, root
    assert seen == {("queued", 0, 1), ("done", 3, 2)}


def test_a_death_at_each_step_of_an_undo_leaves_all_or_nothing(start):
    with crash.open_ghost(start) as ghost:
        expected = crash.say(ghost, 0)
        run = ghost.tick()[0]
    typed = [crash.type_into(start, "OPERATOR.md", 0)]
    seen = set()
    for root in deaths(start, lambda ghost: ghost.undo(run.id)):
        with crash.open_ghost(root) as ghost:
            (status,) = statuses(ghost)
            assert ghost.tick() == []
        seen.add(status)
        left = expected if status == "done" else expected[-1:]
        assert crash.audit(root, left + typed, chats=1) == CLEAN, root
    assert seen == {"done", "undone"}


def is_committed(root):
    database = Database(root / ".state/ghost.db", MIGRATIONS)
    try:
        return database.value("SELECT max(committed) FROM intents")
    finally:
        database.close()


def test_a_death_at_each_step_of_recovery_keeps_hand_edits_once(start):
    with crash.open_ghost(start) as ghost:
        expected = crash.say(ghost, 0)[:-1]
    cut_short = next(filter(is_committed, deaths(start, lambda ghost: ghost.tick())))
    expected += type_everywhere(cut_short, 0)
    for root in deaths(cut_short, lambda ghost: None):
        typed = type_everywhere(root, 10)
        crash.open_ghost(root).close()
        counts = crash.audit(root, expected + typed, chats=1)
        assert counts == {**CLEAN, "unfinished": 1}, root  # the child waits for a tick


def write(ghost, *edits):
    with ghost._runtime.writer.locked():
        ghost._runtime.writer.write(edits, lambda: None)


def test_a_line_typed_as_its_file_is_replaced_outlasts_a_death_at_each_step(start):
    path, ours = "OPERATOR.md", "Likes the glaze g00000."

    def action(ghost):
        replace = os.replace

        def typed_just_before(*args):
            os.replace = replace
            crash.type_into(ghost.workspace, path, 0)
            (ghost.workspace / "typed").touch()
            replace(*args)

        os.replace = typed_just_before
        write(ghost, Edit(path, "# Operator\n", f"# Operator\n{ours}\n"))

    checked = 0
    for root in deaths(start, action):
        crash.open_ghost(root).close()
        if (root / "typed").exists():
            assert sorted(crash.ENTRY.findall(crash.texts(root)[path])) == [
                "By hand h00000.",
                ours,
            ]
            assert not list(root.glob(".ghost-*"))
            checked += 1
    assert checked > 5


def test_a_line_typed_as_its_file_is_deleted_outlasts_a_death_at_each_step(start):
    (start / "a.md").write_text("One.\n")

    def action(ghost):
        replace = os.replace

        def typed_just_before(*args):
            os.replace = replace
            (ghost.workspace / "a.md").write_text("One.\nTyped.\n")
            (ghost.workspace / "typed").touch()
            replace(*args)

        os.replace = typed_just_before
        others = (Edit(name, None, "New.\n") for name in ("b.md", "c.md"))
        write(ghost, Edit("a.md", "One.\n", None), *others)

    checked = 0
    for root in deaths(start, action):
        crash.open_ghost(root).close()
        if (root / "typed").exists():
            assert (root / "a.md").read_text() == "One.\nTyped.\n"
            assert not list(root.glob(".ghost-*"))
            checked += 1
    assert checked > 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_a_slow_write_to_a_file_that_was_replaced_is_kept(world):
    world.write("a.md", "One.\n")
    with (world.root / "a.md").open("a") as file:
        commit = threading.Thread(
            target=write, args=(world.ghost, Edit("a.md", "One.\n", "One.\nOurs.\n"))
        )
        commit.start()
        while "Ours" not in world.read("a.md"):
            time.sleep(0.005)
        time.sleep(0.1)
        file.write("Theirs.\n")
    commit.join()
    assert world.read("a.md") == "One.\nTheirs.\nOurs.\n"


def test_a_disk_without_hard_links_is_written_all_the_same(world, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    world.write("a.md", "One.\n")
    write(world.ghost, Edit("a.md", "One.\n", "Two.\n"), Edit("b.md", None, "New.\n"))
    assert (world.read("a.md"), world.read("b.md")) == ("Two.\n", "New.\n")


def test_random_kills_with_three_processes_and_a_person():
    command = [sys.executable, BENCH, "--kills", "10", "--seed", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout)
    assert counts["chats"] and counts["typed"] and counts.items() >= CLEAN.items()


def test_the_audit_finds_each_kind_of_damage(start):
    with crash.open_ghost(start) as ghost:
        expected = crash.say(ghost, 0)
        ghost.tick()
        ghost._runtime.store.db.execute(
            "UPDATE runs SET attempts = 1, status = 'failed' WHERE depth"
        )
        ghost._runtime.store.db.execute("UPDATE agent_state SET value = 'xx'")
    (start / "OPERATOR.md").write_text("# Operator\n- Likes the gl")
    (start / FILES[0]).write_text((start / FILES[0]).read_text() * 2)
    (start / "notes/.ghost-0.tmp").touch()
    assert all(crash.audit(start, expected, chats=1).values())


def test_a_story_passes_its_audit_and_planted_faults_do_not(tmp_path):
    stories = crash.crash_stories
    with crash.open_ghost(tmp_path / "workspace") as ghost:
        stories.prepare(ghost)
        stories.carry_on(ghost, 0)
        assert not any(stories.audit(ghost, 1).values())
        ghost._runtime.store.db.execute(
            "UPDATE events SET kind = 'removed' WHERE kind = 'replaced'"
        )
        ghost._runtime.store.db.execute("UPDATE statements SET block = NULL")
        (ghost.workspace / "copy.txt").write_text(stories.TAKEN_BACK["private"])
        assert stories.wrong_files(ghost)
        faults = stories.audit(ghost, 1)
    assert faults["wrong_records"] and faults["traces"]


def test_a_full_disk_costs_no_attempt(world, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    world.say("Hello.")
    now = LATER
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for _ in range(4):
            (run,) = world.tick(now)
            assert (run.status, run.attempts, run.stopped_by) == ("queued", 0, "disk")
            now = run.retry_at
    assert now > LATER and world.tick(now)[0].status == "done"


def test_a_run_cancelled_just_after_its_claim_does_nothing(world):
    runtime = world.runtime
    world.agent("count", 'run = function(ctx) ctx:set("n", "1") end')
    id = runtime.store.runs.add("count", "spawn", {}, LATER)
    with runtime.claims.take(id, LATER):
        runtime.store.runs.update(id, status="undone")
        assert execute(runtime, id, Control()).status == "undone"
    assert not runtime.store.db.rows("SELECT * FROM agent_state")


def test_serve_outlasts_an_unexpected_error(make_world, monkeypatch):
    world = make_world(timing=Timing(0.02))
    world.say("Hello.")
    ended = threading.Event()
    world.ghost.subscribe(lambda event: event.kind == "ended" and ended.set())
    start, refusals = threading.Thread.start, [RuntimeError("can't start new thread")]

    def start_or_refuse(thread):
        if (
            threading.current_thread().name == "ghost"
            and thread.name != "ghost-embedding"
            and refusals
        ):
            raise refusals.pop()
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_refuse)
    world.ghost.start()
    assert ended.wait(30) and world.ghost.runs()[0].status == "done"
    assert "can't start new thread" in world.warnings[0]


def test_a_short_reply_is_not_taken_for_the_daily_limit(make_world):
    usage = make_world(limits=Limits(daily_tokens=10_000)).runtime.usage
    assert usage.reserve("run", LATER, prompt=100, reply=50, seconds=1) == 50


def test_a_run_that_keeps_losing_races_waits_for_its_agent_in_other_processes(world):
    runtime = world.runtime
    for name in ("count", "other"):
        world.agent(name, "run = function() end")
    parent = world.ghost.run("other").id
    elsewhere, loser, other = (
        runtime.store.runs.add(name, "spawn", {}, LATER, parent=parent)
        for name in ("count", "count", "other")
    )
    runtime.store.runs.update(loser, conflicts=2)
    ended = threading.Event()
    world.ghost.subscribe(lambda e: e.kind == "ended" and e.run.id == other and ended.set())
    tick = threading.Thread(target=world.tick)
    with runtime.claims.take(elsewhere, LATER):
        tick.start()
        assert ended.wait(30) and runtime.store.runs.get(loser).started is None
    tick.join()
    assert {run.status for run in world.ghost.runs()} == {"done"}


def test_a_long_list_of_chats_still_leaves_the_others_out(world):
    for minute, chat in enumerate(["first", "second"]):
        world.say("Hello.", chat=chat, time=LATER.replace(minute=minute))
        world.runtime.store.marks.expect("reader", chat, 0)
    many = {f"chat-{n}" for n in range(1000)}
    for chat in ("first", "second"):
        assert world.runtime.store.marks.due("reader", float("inf"), {*many, chat})[1] == chat
    assert world.runtime.store.marks.due("reader", float("inf"), many) is None
