"""What the runtime itself costs, in time and memory, with a scripted model.

    python bench/runtime.py [reflection] [parallel] [tick] [serve]

It exits with 1 if a figure misses its target. CPU time includes the Lua workers.

- reflection: the median of 21 ticks, each of which runs the bundled chat-reflection on a
  six-message chat against an instant model. The usual workspace has 300 notes, diary days and
  finished chats. The judge is a stand-in, and the search model's process is not in the CPU time.
- parallel: one tick over 64 such chats, 16 at once, with a model that takes 1 s a call.
- tick: the median of 201 ticks with nothing due, alternating between two workspaces that are filled
  with copies of one real reflection's rows.
- serve: the resident memory of `ghost serve` and its children in the usual workspace, after a
  reflection, once the search model's processes have ended.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from ghost import Ghost
from ghost.base.config import Config, Limits
from ghost.memory.judge.stand_in import StandIn
from ghost.models.scripted import FunctionModel
from ghost.models.types import Reply, Request, ToolCall

START = datetime(2020, 1, 1, 9, tzinfo=UTC)
USUAL = 300  # notes, diary days and finished chats, each
CALLS = 3
SMALL_TALK = "The shelves came out of the second firing with hardly a mark on them this time. " * 3

Times = tuple[float, float]  # wall and CPU, in seconds


def timed(action: Callable[[], object]) -> Times:
    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall, used = time.perf_counter(), cpu()
    action()
    return time.perf_counter() - wall, cpu() - used


def medians(times: list[Times]) -> Times:
    return median(wall for wall, _ in times), median(cpu for _, cpu in times)


def show(times: Times) -> str:
    return f"{times[0] * 1000:.2f} ms ({times[1] * 1000:.2f} CPU)"


def ratio(times: Times, base: Times) -> str:
    return f"{times[0] / base[0]:.2f}x ({times[1] / base[1]:.2f}x CPU)"


def answer(request: Request) -> Reply | str:
    """Three calls: search; write a note, an identity line and the diary; end."""
    glaze = re.findall(r"I like the glaze (\w+)", request.turns[0].content)[0]
    text, evidence = f"Likes the glaze {glaze}.", [f"I like the glaze {glaze}"]
    note = {"action": "create", "title": f"Glaze {glaze}", "body": text, "evidence": evidence}
    turns: list[dict[str, dict[str, Any]]] = [
        {"knowledge_search": {"query": f"glaze {glaze}"}},
        {
            "note_write": note,
            "identity_update": {"file": "OPERATOR.md", "text": text, "evidence": evidence},
            "diary_append": {"summary": text},
        },
        {},
    ]
    calls = turns[sum(turn.role == "assistant" for turn in request.turns)]
    made = tuple(ToolCall(f"call_{name}", name, args) for name, args in calls.items())
    return Reply(tool_calls=made) if made else "Done."


def open_ghost(root: Path, *, seconds: float = 0, parallel: int = 8) -> Ghost:
    def model(request: Request) -> Reply | str:
        time.sleep(seconds)
        return answer(request)

    ghost = Ghost(root, config=Config(timezone="UTC", limits=Limits(parallel_runs=parallel)))
    ghost._runtime.models.add("default", FunctionModel(model))
    ghost._runtime.judge.model = StandIn()
    return ghost


def say(ghost: Ghost, number: int) -> None:
    """A chat of six messages, long since quiet."""
    for turn, text in enumerate([f"I like the glaze g{number}.", *[SMALL_TALK] * 5]):
        said = START + timedelta(minutes=number, seconds=turn)
        ghost.record(f"chat-{number}", ("user", "assistant")[turn % 2], text, time=said)


def reflect(ghost: Ghost, chats: int = 1) -> None:
    runs = ghost.tick()
    if [(run.status, len(run.files)) for run in runs] != [("done", 3)] * chats:
        raise SystemExit(f"The runs did not do their work: {runs}")


def fill_chats(root: Path, count: int) -> None:
    """Reflect on one chat, then copy its rows in every table until `count` chats are finished.

    Long texts in steps are cut to 200 characters, to keep the database near a gigabyte.
    """
    with open_ghost(root) as ghost:
        say(ghost, 0)
        reflect(ghost)
    chat, run = "chat || '-' || n", "run || '-' || n"
    changes = {
        "chats": {"id": "id || '-' || n", "last_position": "last_position + 6 * n"},
        "messages": {"seq": "NULL", "chat": chat, "position": "position + 6 * n"},
        "marks": {"chat": chat, "position": "position + 6 * n"},
        "runs": {"seq": "NULL", "id": "id || '-' || n", "root": "root || '-' || n", "chat": chat},
        "steps": {"seq": "NULL", "run": run, "data": "json_object('text', substr(data, 1, 200))"},
        "edits": {"run": run},
        "statements": {
            "number": "number + 9 * n",
            "id": "id || '-' || n",
            "path": "'notes/' || n || '.md'",
            "block": "block || '-' || n",
        },
        "events": {"number": "number + 9 * n", "statement": "statement + 9 * n", "run": run},
        "receipts": {"event": "event + 9 * n", "chat": chat},
    }
    with closing(sqlite3.connect(root / ".state/ghost.db")) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY)")
        db.executemany("INSERT INTO copies VALUES (?)", ((n,) for n in range(1, count)))
        for table, changed in changes.items():
            names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(changed.get(name, f'"{name}"') for name in names)
            db.execute(f"CREATE TEMP TABLE one AS SELECT * FROM {table}")
            db.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN one")
            db.execute("DROP TABLE one")
        db.execute("UPDATE settings SET value = ? WHERE key = 'position'", (6 * count,))
        db.execute("UPDATE watches SET seen = ?", (6 * count,))


def fill_files(root: Path, count: int) -> None:
    chance = random.Random(0)
    words = ["glaze", *("".join(chance.choices("abcdefghiklmnoprstu", k=6)) for _ in range(5000))]
    for number in range(count):
        day = (START - timedelta(days=number + 1)).date()
        for path in (f"notes/Topic {number}.md", f"diary/{day}.md"):
            lines = (" ".join(chance.choices(words, k=12)).capitalize() + "." for _ in range(10))
            (root / path).write_text("\n".join([f"# {Path(path).stem}", "", *lines, ""]))


def reflection(folder: Path) -> bool:
    met = True
    for size in (USUAL, 10 * USUAL):
        root = folder / f"reflection-{size}"
        fill_chats(root, size)
        fill_files(root, size)
        time.sleep(2)  # the index reads a file again until it is this old
        runs, starts = [], []
        with open_ghost(root) as ghost:
            ghost._runtime.index.refresh()
            for number in range(1, 22):
                say(ghost, number)
                ghost._runtime.index._next_scan = 0  # real runs are too far apart to share a scan
                runs.append(timed(lambda: reflect(ghost)))
                starts.append(timed(lambda: subprocess.run([sys.executable, "-c", ""], check=True)))
        cost, bare = medians(runs), medians(starts)
        print(f"reflection, {size:,} notes, days and chats each: {show(cost)}")
        print(f"  bare Python start: {show(bare)}; ratio {ratio(cost, bare)}")
        met &= cost[0] <= 0.1
    return met


def parallel(folder: Path) -> bool:
    chats, slots = 64, 16
    with open_ghost(folder / "parallel", seconds=1, parallel=slots) as ghost:
        for number in range(chats):
            say(ghost, number)
        wall, cpu = timed(lambda: reflect(ghost, chats))
    ideal = chats / slots * CALLS
    print(f"parallel: {wall:.2f} s ({cpu:.2f} CPU), {wall / ideal:.2f}x the ideal {ideal:g} s")
    return wall <= 1.3 * ideal


def tick(folder: Path) -> bool:
    def idle(ghost: Ghost) -> None:
        if ghost.tick():
            raise SystemExit("Something was due.")

    for size in (1000, 100_000):
        fill_chats(folder / f"tick-{size}", size)
    with open_ghost(folder / "tick-1000") as few, open_ghost(folder / "tick-100000") as many:
        pairs = [(timed(lambda: idle(few)), timed(lambda: idle(many))) for _ in range(201)]
    small, large = (medians(list(times)) for times in zip(*pairs, strict=True))
    print(f"tick: 1,000 chats {show(small)}; 100,000 chats {show(large)}; {ratio(large, small)}")
    return large[0] <= 2 * small[0]


def serve(folder: Path) -> bool:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from wire import WireServer  # type: ignore[import-not-found]

    root, config = folder / "serve", folder / "config.toml"
    fill_chats(root, USUAL)
    fill_files(root, USUAL)
    with WireServer("openai", answer) as server, open_ghost(root) as ghost:
        config.write_text(server.toml(judge=True) + "[timing]\nscheduler_tick_seconds = 1\n")
        say(ghost, 1)
        command = [sys.executable, "-m", "ghost", "--workspace", str(root), "serve"]
        environment = {**os.environ, "GHOST_CONFIG": str(config)}
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                deadline = time.monotonic() + 60
                while (run := ghost.runs(1)[0]).chat != "chat-1" or run.status != "done":
                    if time.monotonic() > deadline or process.poll() is not None:
                        raise SystemExit(f"`serve` did not finish its run: {run}")
                    time.sleep(0.1)
                # It is idle once it has embedded what waits, and its model processes have ended.
                samples: list[list[int]] = []
                while len(samples) < 300 and [len(s) for s in samples[-5:]] != [1] * 5:
                    time.sleep(1)
                    samples.append(resident_bytes(process.pid))
                megabytes, peak = sum(samples[-1]) / 1e6, max(map(sum, samples)) / 1e6
            finally:
                process.terminate()
    print(f"serve: {megabytes:.1f} MB when idle, after {len(samples)} s; {peak:.1f} MB before that")
    return megabytes < 100


def resident_bytes(pid: int) -> list[int]:
    """Of a process and each of its children."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [[int(field) for field in line.split()] for line in table.splitlines()]
    return [1024 * row[2] for row in rows if pid in row[:2]]


def main() -> None:
    benches = {bench.__name__: bench for bench in (reflection, parallel, tick, serve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(benches))
    names = parser.parse_args().names or list(benches)
    if unknown := set(names) - benches.keys():
        parser.error(f"there is no bench called {unknown.pop()}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        missed = [name for name in names if not benches[name](Path(folder))]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
