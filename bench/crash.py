"""Kill Ghost again and again while a person edits its files, then count what went wrong.

    python bench/crash.py [--kills 500] [--seed 0]

Three processes share a workspace. Each chat's run writes the diary, OPERATOR.md and a shared note,
sets state and spawns a child. Half of the processes are killed after a random time. The others
kill themselves at a random line that they execute while they hold the workspace lock.

Half of the kills hit that workspace. The rest hit another, in which statements are reworded,
corrected, edited, moved, undone, removed, made private and forgotten (see crash_stories.py).

Files are checked for tearing after each kill. At the end, one tick must finish all work, and each
entry must stand once, with a record that has its file and block id.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import random
import re
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import FrameType
from typing import Any

import crash_stories

from ghost import Ghost
from ghost.base.config import Config, Limits, Search, Timing
from ghost.base.locks import locked
from ghost.memory import writer
from ghost.memory.blocks import without_ids
from ghost.memory.identity import OVERFLOW
from ghost.memory.judge.stand_in import StandIn
from ghost.models.scripted import FunctionModel

PROCESSES = 3
CHATS_A_DAY = 20  # each day has a diary and a note of its own, so files are also made under fire
BACKLOG = 8
LINES_A_CHAT = 12  # at most, or on a slow machine the files outgrow the runs
LONGEST_LIFE_SECONDS = 0.6
LONGEST_LIFE_LINES = 900  # about three commits
FIRST_DAY = datetime(2020, 1, 1, 9, tzinfo=UTC)
FAULTS = ("lost", "doubled", "torn", "attempts", "unfinished", "wrong_state", "leftovers")
CONFIG = Config(
    timezone="UTC",
    search=Search(embeddings=False),
    timing=Timing(0.05),
    limits=Limits(parallel_runs=4),
)
FORK = multiprocessing.get_context("fork")  # so that a life is spent on runs, not on imports

PARENT = """return {
  name = "chat-reflection", description = "Writes to every kind of file.",
  tools = { "diary_append", "identity_update", "note_write" },
  run = function(ctx)
    local said, chat = ctx:new_messages()[1], ctx.trigger_session_id
    local text, evidence = "Likes the glaze " .. chat .. ".", { said.content }
    ctx:call_tool("diary_append", { summary = text })
    ctx:call_tool("identity_update", { file = "OPERATOR.md", text = text, evidence = evidence })
    ctx:call_tool("note_write", { action = "create", body = "- " .. text, evidence = evidence,
      title = "Glazes " .. said.created_at:sub(1, 10) })
    ctx:set(chat, (ctx:get(chat) or "") .. "x")
    if chat:match("[05]$") then ctx:set("shared", (ctx:get("shared") or "") .. "x") end
    ctx:spawn_agent("child", { chat = chat })
  end,
}"""
CHILD = """return {
  name = "child", description = "Adds to the diary.", tools = { "diary_append" },
  run = function(ctx, args)
    ctx:call_tool("diary_append", { summary = "Child of " .. args.chat .. "." })
  end,
}"""
ENTRY = re.compile(r"(?m)^(?:- )?((?:Likes the glaze|Child of|By hand) [gh]\d{5}\.)$")
MORE = OVERFLOW["OPERATOR.md"]  # the note that takes its entries once it is full
FRAME = re.compile(
    r"(?m)\A---\n(?s:.*?)\n---$|^(?:# [\d-]{10}|## 09:00 g\d{5}|# Operator)$"
    rf"|^- Continued in \[\[{MORE}\]\]\.$"
)

Entries = list[tuple[str, str]]  # a file, and a line that it must hold once
_without_ids = lru_cache(maxsize=1024)(without_ids)  # all files are read after each kill


def open_ghost(root: Path) -> Ghost:
    ghost = Ghost(root, config=CONFIG)
    ghost._runtime.models.add("default", FunctionModel(lambda request: "Done."))
    ghost._runtime.judge.model = judge = StandIn()
    judge.implies(*crash_stories.MERGED)
    return ghost


def prepare(root: Path) -> None:
    with open_ghost(root) as ghost:
        (root / "OPERATOR.md").write_text("# Operator\n")
        for name, source in (("chat-reflection", PARENT), ("child", CHILD)):
            (root / "agents" / name).mkdir()
            (root / "agents" / name / "agent.lua").write_text(source)
        ghost.tick()


def files_of(number: int) -> list[str]:
    day = (FIRST_DAY + timedelta(days=number // CHATS_A_DAY)).date()
    return [f"diary/{day}.md", "OPERATOR.md", f"notes/Glazes {day}.md"]


def say(ghost: Ghost, number: int) -> Entries:
    """Record a chat. Returns what its run and that run's child are to write."""
    chat, files = f"g{number:05}", files_of(number)
    said = FIRST_DAY + timedelta(days=number // CHATS_A_DAY)
    ghost.record(chat, "user", f"I like the glaze {chat}.", time=said)
    entries = [(path, f"Likes the glaze {chat}.") for path in files]
    return [*entries, (files[0], f"Child of {chat}.")]


def type_into(root: Path, path: str, number: int) -> tuple[str, str]:
    """Append a line as `echo >>` does, with no lock."""
    line = f"By hand h{number:05}."
    with (root / path).open("a") as file:
        file.write(line + "\n")
    return path, line


def texts(root: Path) -> dict[str, str]:
    paths = [root / "OPERATOR.md", *root.glob("diary/*.md"), *root.glob("notes/*.md")]
    return {path.relative_to(root).as_posix(): _without_ids(path.read_text()) for path in paths}


def torn(root: Path) -> set[str]:
    """The files that hold anything but whole entries, headings and front matter."""
    return {
        path
        for path, text in texts(root).items()
        if text[-1:] not in "\n" or ENTRY.sub("", FRAME.sub("", text)).strip()
    }


def audit(root: Path, expected: Entries, *, chats: int) -> dict[str, int]:
    """Compare a workspace in which all work has ended with what was asked of it."""
    found = Counter(
        ("OPERATOR.md" if path.startswith(f"notes/{MORE}") else path, line)
        for path, text in texts(root).items()
        for line in ENTRY.findall(text)
    )
    wanted = Counter(expected)
    with closing(sqlite3.connect(root / ".state/ghost.db")) as db:
        runs = db.execute("SELECT status, attempts FROM runs").fetchall()
        state = set(db.execute("SELECT key, value FROM agent_state"))
        intents = db.execute("SELECT count(*) FROM intents").fetchone()[0]
    right = {(f"g{n:05}", "x") for n in range(chats)} | {("shared", "x" * len(range(0, chats, 5)))}
    return {
        "lost": (wanted - found).total(),
        "doubled": (found - wanted).total() + max(len(runs) - 2 * chats, 0),
        "torn": len(torn(root)),
        "attempts": sum(attempts for _, attempts in runs),
        "unfinished": sum(status not in ("done", "undone") for status, _ in runs),
        "wrong_state": len(state ^ right),
        "leftovers": len(list(root.rglob(".ghost-*"))) + intents,
    }


def person(root: Path, seed: int, pipe: Connection) -> None:
    """Keep chats coming, and type into the files that their runs write, until told to stop."""
    chance = random.Random(seed)
    expected: Entries = []
    chats = typed = 0
    with open_ghost(root) as ghost:
        while not pipe.poll(chance.uniform(0, 0.06)):
            done = "SELECT count(*) FROM runs WHERE status = 'done' AND depth = 0"
            while chats < ghost._runtime.store.db.value(done) + BACKLOG:
                expected += say(ghost, chats)
                chats += 1
            if typed < LINES_A_CHAT * chats:
                path = chance.choice(files_of(chats - BACKLOG))
                expected.append(type_into(root, path, typed))
                typed += 1
    pipe.send((expected, chats, typed))


def die_in_commit(lines: int) -> None:
    """SIGKILL this process once it has executed so many lines of commit or recovery."""

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        if not frame.f_code.co_filename.endswith(("memory/writer.py", "runtime/commit/commit.py")):
            return None
        lines -= event == "line"
        if lines <= 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    @contextmanager
    def traced(path: Path) -> Iterator[None]:
        with locked(path):
            sys.settrace(trace)
            try:
                yield
            finally:
                sys.settrace(None)

    writer.locked = traced  # type: ignore[attr-defined, assignment]


def work(root: Path, lines: int | None, serving: bool) -> None:
    if lines:
        die_in_commit(lines)
    ghost = open_ghost(root)
    if serving:
        ghost.serve()
    while True:
        if not ghost.tick():
            time.sleep(0.02)


def work_on_stories(root: Path, lines: int | None, _: bool) -> None:
    if lines:
        die_in_commit(lines)
    crash_stories.work(open_ghost(root))


def bombard(
    root: Path, kills: int, chance: random.Random, work: Callable[[Path, int | None, bool], None]
) -> Iterator[None]:
    """Yields just after each kill."""
    plans = [n % 2 == 0 for n in range(kills)]
    alive: dict[BaseProcess, tuple[bool, float]] = {}
    try:
        while plans or alive:
            while plans and len(alive) < PROCESSES:
                aimed = plans.pop()
                lines = chance.randint(1, LONGEST_LIFE_LINES) if aimed else None
                worker: BaseProcess = FORK.Process(
                    target=work, args=(root, lines, chance.random() < 0.5)
                )
                worker.start()
                life = 60 if aimed else chance.uniform(0, LONGEST_LIFE_SECONDS)
                alive[worker] = aimed, time.monotonic() + life
            time.sleep(0.003)
            for worker, (aimed, end) in list(alive.items()):
                if time.monotonic() > end:
                    if aimed:
                        raise SystemExit("A process made no commit for a minute.")
                    worker.kill()
                    worker.join()
                if worker.exitcode is not None:
                    if worker.exitcode != -signal.SIGKILL:
                        raise SystemExit(f"A process ended by itself, with {worker.exitcode}.")
                    del alive[worker]
                    yield
    finally:
        for worker in alive:
            worker.kill()


def wrong_records(ghost: Ghost) -> list[str]:
    """Nothing has ended here, and only the person's lines count as typed."""
    ghost._runtime.hand_edits.take_in(time.time())
    return [
        f"{record.path}: {record.text} {[event.kind for event in record.events]}"
        for record in ghost._runtime.store.statements.all()
        if ENTRY.match(record.text)
        and [event.kind for event in record.events]
        != ["typed" if record.text.startswith("By hand") else "saved"]
    ]


def measure_stories(root: Path, kills: int, seed: int) -> tuple[int, dict[str, list[str]]]:
    with open_ghost(root.with_name("first-story")) as ghost:  # load what the steps import lazily
        crash_stories.prepare(ghost)
        crash_stories.carry_on(ghost, 0)
    with open_ghost(root) as ghost:
        crash_stories.prepare(ghost)
    for _ in bombard(root, kills, random.Random(seed), work_on_stories):
        pass
    with open_ghost(root) as ghost:
        stories = crash_stories.finish(ghost)
        return stories, crash_stories.audit(ghost, stories)


def measure(root: Path, kills: int, seed: int) -> dict[str, int]:
    prepare(root.with_name("warm-up"))
    with open_ghost(root.with_name("warm-up")) as ghost:  # load what a run imports lazily
        say(ghost, 0)
        ghost.tick()
    prepare(root)
    ours, theirs = FORK.Pipe()
    typist = FORK.Process(target=person, args=(root, seed, theirs), daemon=True)
    typist.start()
    theirs.close()
    deaths = bombard(root, kills - kills // 2, random.Random(seed), work)
    damaged = {path for _ in deaths for path in torn(root)}
    ours.send("stop")
    expected, chats, typed = ours.recv()
    typist.join()
    with open_ghost(root) as ghost:
        ghost.tick()  # one pass must do: nothing waits for a dead process
        faults = {"wrong_records": wrong_records(ghost)}
        faults["wrong_files"] = crash_stories.wrong_files(ghost)
    stories, more = measure_stories(root.with_name("stories"), kills // 2, seed)
    counts = audit(root, expected, chats=chats)
    counts["torn"] = len(damaged | torn(root))
    for name in crash_stories.FAULTS:
        counts[name] = len(found := faults.get(name, []) + more[name])
        for fault in found[:5]:
            print(f"{name}: {fault}", file=sys.stderr)
    sizes = {"chats": chats, "typed": typed, "entries": len(expected), "stories": stories}
    return {"kills": kills, **sizes, **counts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = measure(Path(folder) / "workspace", options.kills, options.seed)
    print(json.dumps(counts))
    sys.exit(any(counts[fault] for fault in FAULTS + crash_stories.FAULTS))


if __name__ == "__main__":
    main()
