"""Many users on one machine: open files, memory, an idle tick, and `context` for a closed user.

    python bench/pool.py [--users 10000] [--active 500] [--only-ticks]

The language model is scripted; the embedder and the judge are real. An active user starts as a copy
of one with 20 chats behind them, and the others of one with a single chat. Each is opened once. The
active ones then talk, and are reflected on.
"""

from __future__ import annotations

import argparse
import resource
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from ghost import Config, GhostPool, Reply, Request, ToolCall
from ghost.pool.users import key_of

FILES = 1024
PAST = datetime(2026, 1, 5, 9, tzinfo=UTC)
FACT = "Rita lives in Porto."  # the same for all, so the judge loads and then has little to do


def model(request: Request) -> Reply | str:
    if request.turns[-1].role == "tool":
        return "Done."
    note = {"action": "create", "title": "Rita", "body": f"- {FACT}", "evidence": [FACT]}
    calls = [ToolCall("a", "diary_append", {"summary": "Talked."})]
    calls += [ToolCall("b", "note_write", note)] * (FACT in request.turns[-1].content)
    return Reply(tool_calls=tuple(calls))


class Peaks(threading.Thread):
    """Of this process's open files, and of the memory of it and all its children."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.files = self.megabytes = 0

    def run(self) -> None:
        while True:
            self.files = max(self.files, len(list(Path("/proc/self/fd").iterdir())))
            self.megabytes = max(self.megabytes, self.kilobytes("self") // 1024)
            time.sleep(0.5)

    def kilobytes(self, process: str) -> int:
        with suppress(OSError, IndexError):  # it has ended
            text = Path(f"/proc/{process}/smaps_rollup").read_text()
            lists = Path(f"/proc/{process}/task").glob("*/children")
            children = [child for file in lists for child in file.read_text().split()]
            return int(text.split("Pss:")[1].split()[0]) + sum(map(self.kilobytes, children))
        return 0


def cpu() -> float:
    kinds = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(sum(resource.getrusage(kind)[:2]) for kind in kinds)


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return (clock() - began) * 1000


def talk(pool: GhostPool, user: str, days: int) -> Path:
    """The workspace of a user whose chats have all been reflected on."""
    ghost = pool.user(user)
    for day in range(days):
        said = PAST + timedelta(days=day)
        for turn in range(10):
            text = f"On day {day}, firing {turn} reached cone {turn}, and the glaze held."
            ghost.record(f"day {day}", ("user", "assistant")[turn % 2], text, time=said)
        ghost.remember(f"Firing {day} used a celadon glaze.", note=f"Firing {day}", now=said)
    ghost.reindex()
    root = ghost.workspace
    pool.tick(PAST + timedelta(days=days))
    pool.tick()
    assert pool._users._store.get(key_of(user)).wake is None
    return root


def fill(pool: GhostPool, sources: list[Path]) -> None:
    """Quicker than `adopt`, after which each user would have a turn to find nothing due."""
    pool.tick()
    for number, source in enumerate(sources):
        user, store = f"user {number}", pool._users._store
        pool._users.adopt(user, partial(shutil.copytree, source, dirs_exist_ok=True))
        store.wake_at(key_of(user), None, store.get(key_of(user)))


def idle_ticks(users: int, config: Config) -> None:
    """A tick reads only the table, so all but the open users are mere rows of it."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        pools = []
        for size in (100, users):
            pool = stack.enter_context(GhostPool(Path(folder, str(size)), config=config))
            pool.tick()
            with (store := pool._users._store).db.transaction():
                for user in map(str, range(size)):
                    store.wake_at(key := key_of(user), 2**40, store.add(key, user, f"{key}-0"))
            for user in pool.users()[: config.limits.open_workspaces]:
                pool.user(user).chats()
            pools.append(pool)
        ticks = [[timed(pool.tick, time.thread_time) for pool in pools] for _ in range(200)]
    few, many = map(statistics.median, zip(*ticks, strict=True))
    print(f"A tick with nothing due: {few:.2f} ms at 100 users, {many:.2f} ms at {users:,}")


def main() -> int:
    sys.stdout.reconfigure(line_buffering=True)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--active", type=int, default=500)
    parser.add_argument("--only-ticks", action="store_true")
    sizes, config, peaks = parser.parse_args(), Config(timezone="UTC"), Peaks()
    resource.setrlimit(resource.RLIMIT_NOFILE, (FILES, FILES))
    idle_ticks(sizes.users, config)
    if sizes.only_ticks:
        return 0
    with (
        tempfile.TemporaryDirectory() as folder,
        GhostPool(Path(folder, "large"), config=config) as pool,
    ):
        with GhostPool(Path(folder, "first"), config=config, notify=lambda _: None) as first:
            first.add_model(model, metered=False)
            busy, quiet = talk(first, "busy", 20), talk(first, "quiet", 1)
        peaks.start()
        pool.add_model(model, metered=False)
        fill(pool, [busy] * sizes.active + [quiet] * (sizes.users - sizes.active))
        began = cpu()
        assert all(pool.user(user).chats() for user in pool.users())
        print(
            f"{sizes.users:,} users: {(cpu() - began) * 1000 / sizes.users:.1f} ms of CPU to open"
        )

        active = [pool.user(f"user {number}") for number in range(sizes.active)]
        began = cpu()
        for user in active:
            user.record("today", "user", FACT, time=datetime.now(UTC) - timedelta(hours=1))
        print(f"`record` for a closed user: {(cpu() - began) * 1000 / len(active):.0f} ms of CPU")
        began, runs = cpu(), pool.tick()
        ended = Counter(f"{run.agent} {run.status}: {run.error or run.files[-1:]}" for run in runs)
        print(f"{(cpu() - began) * 1000 / len(runs):.0f} ms of CPU for each run: {dict(ended)}")

        asked = active[: 2 * config.limits.open_workspaces]
        for user in asked:
            user.embed()  # as `pool.start()` would have
        times = sorted(timed(lambda u=user: u.context("Where does Rita live?")) for user in asked)
        assert FACT in asked[0].context("Where does Rita live?")
        middle, high = statistics.median(times), times[int(0.95 * len(times))]
        print(f"`context` for a closed user: median {middle:.0f} ms, 95th percentile {high:.0f} ms")
        files = [file for file in asked[0].workspace.rglob("*") if file.is_file()]
        kept = [file for file in files if not file.name.endswith(("-wal", "-shm"))]
        print(f"On disk: {sum(file.stat().st_size for file in kept) // 1024} KB for a user")
        print(f"At most {peaks.files} open files and {peaks.megabytes} MB, with child processes")
    return int(sum("notes/Rita.md" in run.files for run in runs) != len(active))


if __name__ == "__main__":
    sys.exit(main())
