"""A simulated year of use, to see that nothing is lost and nothing grows that should not.

    python bench/soak.py [--days 365] [--seed 0] [--keep FOLDER]

Ten chats a day go through the bundled agents and the default crontab, on a fake clock. One process
lives through the whole run, so that a leak shows. Kills hit forks of it, which take over a tick.

CPU time includes the Lua workers, and is a multiple of a fixed workload that is timed after each
chat, so that a busy machine counts for little. `context` searches all that was ever said, so it is
held only to growing no faster than the history. Disk growth is higher until run logs begin to
expire. Embeddings are off, and the path for small models and the channels are not covered.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import resource
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from threading import Event
from typing import Any

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from soak_life import MARKER, Life
from soak_model import Model
from websites import Website, article

from ghost import Ghost
from ghost.admin.doctor import CHAT_TOKENS
from ghost.base.config import Config, Search
from ghost.base.errors import Conflict, GhostError
from ghost.base.paths import IDENTITY_FILES
from ghost.memory.judge.stand_in import StandIn
from ghost.runtime.schedule import decisions

START = datetime(2025, 1, 1, tzinfo=UTC)
CHATS_A_DAY = 10
LEVEL = 1.3  # the most that a figure may be in the last month, as a multiple of the second
SPARE = 2  # open files or threads that may come and go
Row = dict[str, float]


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def reference() -> None:
    """Fixed work of the kind that a run does. It slows down as runs do on a busy machine."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE t (key TEXT PRIMARY KEY, value)")
        for number in range(1500):
            words = re.findall(r"\w+", f"Line {number} of the same old text, word by word.")
            db.execute("INSERT INTO t VALUES (?, ?)", (str(number), json.dumps(words)))


class Soak:
    def __init__(self, root: Path, seed: int, site: Website) -> None:
        self.root, self.site, self.chance = root, site, random.Random(seed)
        self.life = Life(root, random.Random(seed + 1))
        self.model = Model(self.life, seed + 2, START)
        self.model.meanwhile = self._type_meanwhile
        self.samples: dict[str, list[float]] = defaultdict(list)
        self.misses: list[str] = []
        self._counted = (0, 0.0)  # runs and disk space at the end of the month before
        self._open()
        os.utime(root / "agents/crontab.lua", (START.timestamp(),) * 2)

    def _open(self) -> None:
        config = Config(timezone="UTC", search=Search(embeddings=False), web=self.site.web())
        self.ghost = Ghost(self.root, config=config, notify=lambda _: None)
        self.ghost.add_model(self.model, small=False, context_window=128_000, metered=False)
        self.ghost._runtime.judge.model = StandIn()
        self.db = self.ghost._runtime.store.db

    def _type_meanwhile(self) -> None:
        if self.model.chance.random() < 0.005:
            self.life.append(self.model.now)

    @contextmanager
    def _timed(self, what: str) -> Iterator[None]:
        start = cpu_seconds()
        try:
            yield
        finally:
            self.samples[what].append(cpu_seconds() - start)

    def tick(self, now: datetime) -> None:
        self.model.now = now
        with self._timed("runs"):
            self.ghost.tick(now)

    def day(self, number: int) -> None:
        chance, midnight = self.chance, START + timedelta(days=number)
        for hours in (3, 4, 6):
            self.tick(midnight + timedelta(hours=hours))
        if not self.waiting():
            self._morning(midnight + timedelta(hours=7), researches=number % 4 == 1)
        for slot in range(CHATS_A_DAY):
            now = midnight + timedelta(hours=8 + slot * 1.4)
            self._chat(now, live=slot == 0)
            if (draw := chance.random()) < 0.006:
                self.model.down_until = now + timedelta(hours=chance.uniform(2, 14))
                self.life.tally["outages"] += 1
            elif draw < 0.025:
                self.restart(now + timedelta(minutes=39), kill=draw < 0.02)
            self.tick(now + timedelta(minutes=40))
            with self._timed("reference"):
                reference()

    def waiting(self) -> bool:
        runs = "SELECT 1 FROM runs WHERE status IN ('queued', 'running', 'failed') AND trigger"
        marks = "SELECT 1 FROM marks WHERE pending"
        if self.db.value(f"{runs} != 'chat' AND status = 'failed'"):  # as `doctor` advises
            self.life.tally["retries by hand"] += len(decisions.retry(self.ghost._runtime, None))
        return bool(self.db.value(f"{runs} != 'chat'") or self.db.value(marks))

    def _decide(self) -> None:
        for id in self.db.column("SELECT id FROM runs WHERE status = 'held'"):
            proposal = self.db.value("SELECT args ->> '$.proposal' FROM runs WHERE id = ?", id)
            with suppress(Conflict):
                if self.chance.random() < 0.5:
                    self.ghost.approve(id)
                    self.life.drop(proposal)
                    self.life.tally["proposals approved"] += 1
                    continue
            self.ghost.reject(id)

    def _morning(self, now: datetime, *, researches: bool) -> None:
        self.life.settle()
        self._decide()
        if self.chance.random() < 0.3:
            self.life.edit(now)
        if researches and self.model.down_until < now:
            self._research(now)

    def _research(self, now: datetime) -> None:
        marker, subject = self.life.marker(), self.chance.choice(["Glazes", "Clays", "Kilns"])
        claim = f"Potters in {marker} fire their {subject.lower()} for nine hours."
        filler = "Each workshop keeps a log of its firings, and compares it with the last. " * 30
        self.site.results = [f"/{marker}"]
        url = self.site.add(f"/{marker}", article(f"{subject} {now:%F}", claim, filler))
        self.model.page, self.model.now = (url, subject, claim), now
        with self._timed("runs"), suppress(GhostError):
            self.ghost.research(f"How are {subject.lower()} fired?", now=now)
        self.life.tally["research"] += 1
        self.site.received.clear()

    def _chat(self, now: datetime, *, live: bool) -> None:
        sitting, ghost = self.life.sitting(), self.ghost
        lines = [("Correction. " if s.replaces else "") + s.said for s in sitting.statements]
        opening = f"Help me plan the errands for {self.chance.choice(self.life.titles[:3])}."
        with self._timed("context"):
            text = ghost.context(" ".join(lines) or opening)
        self.samples["context bytes"].append(len(text.encode()))
        self.model.now = now
        if live:
            with self._timed("runs"), suppress(GhostError):
                ghost.chat(sitting.chat, opening, at=now, now=now)
        for minute, line in enumerate(filter(None, [opening * (not live), *lines, sitting.wish])):
            said = now + timedelta(minutes=minute + 1)
            ghost.record(sitting.chat, "user", line, time=said)
            for marker in MARKER.findall(line):
                self.life.first_said.setdefault(marker, said.timestamp())
            reply = "Noted. Start with what is closest, and leave the rest for later. " * 3
            ghost.record(sitting.chat, "assistant", reply, time=said + timedelta(seconds=20))
        end = now + timedelta(minutes=8)
        ghost.record(sitting.chat, "assistant", f"That is ticket {sitting.number}.", time=end)
        if self.chance.random() < 0.2:
            ghost.score(sitting.chat, self.chance.randrange(11), at=end)
            self.life.tally["scores"] += 1

    def restart(self, now: datetime, *, kill: bool) -> None:
        self.ghost.close()
        self.life.tally["restarts"] += 1
        steps = self.chance.randrange(1, 12)
        if kill and (pid := os.fork()):
            self.life.tally["kills"] += os.WIFSIGNALED(os.waitpid(pid, 0)[1])
        elif kill:
            try:
                self._die(now, steps)
            finally:
                os._exit(0)
        self._open()

    def _die(self, now: datetime, steps: int) -> None:
        """Tick, and die at one of the model calls or disk syncs."""
        left, sync = iter(range(steps, -(10**6), -1)), os.fsync

        def step() -> None:
            if not next(left):
                os.kill(os.getpid(), signal.SIGKILL)

        def fsync(descriptor: Any) -> None:
            step()
            sync(descriptor)

        self.model.meanwhile, os.fsync = step, fsync  # type: ignore[assignment]
        self._open()
        self.tick(now)

    def month(self, days: int) -> Row:
        """The figures since the last call."""
        samples, unit = self.samples, mean(self.samples["reference"])
        runs = self.db.value("SELECT count(*) FROM runs")
        self.db.value("PRAGMA wal_checkpoint(TRUNCATE)")
        files = (p for p in self.root.rglob("*") if p.is_file() and not p.name.endswith("-wal"))
        disk = sum(path.stat().st_size for path in files) / 1024
        status = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/self/status").read_text()))
        row = {
            "CPU/run": sum(samples["runs"]) / (runs - self._counted[0]) / unit,
            "CPU/context": mean(samples["context"]) / unit,
            "context KB": mean(samples["context bytes"]) / 1024,
            **{f"{agent} KB": mean(sizes) / 1024 for agent, sizes in self.model.sizes.items()},
            "largest KB": max(map(max, self.model.sizes.values())) / 1024,
            "identity KB": sum((self.root / n).stat().st_size for n in IDENTITY_FILES) / 1024,
            "RSS MB": int(status["VmRSS"]) / 1024,
            "files": len(list(Path("/proc/self/fd").iterdir())),
            "threads": int(status["Threads"]),
            "disk KB/day": (disk - self._counted[1]) / days,
        }
        self._counted = (runs, disk)
        samples.clear()
        self.model.sizes.clear()
        if cut := set(self.ghost.recall(tokens=CHAT_TOKENS).cut) & set(IDENTITY_FILES):
            self.misses.append(f"{self.model.now:%F}: too long for a prompt: {sorted(cut)}")
        return row

    def finish(self) -> None:
        """Let the last chats be reflected on and reviewed."""
        now = self.model.now
        for hours in range(2, 200, 2):
            self.tick(now + timedelta(hours=hours))
            if not self.waiting() and hours > 36:
                break
        self._decide()  # on what the new year's audit proposes

    def check(self) -> list[str]:
        sql = "SELECT span FROM runs WHERE agent = 'chat-reflection' AND status = 'done'"
        read = Counter(seq for span in self.db.column(sql) for seq, *_ in json.loads(span))
        misses = self.misses + self.life.misses()
        misses += self.life.misses_in(self.ghost.statements(ended=True))
        if odd := [seq for seq in self.db.column("SELECT seq FROM messages") if read[seq] != 1]:
            misses.append(f"{len(odd)} messages were not covered exactly once, such as {odd[:3]}")
        sql = "SELECT count(*) FROM chats WHERE id NOT IN (SELECT chat FROM reviews JOIN "
        sql += "(SELECT id FROM runs WHERE status = 'done') ON id = run WHERE chat NOT NULL)"
        if unreviewed := self.db.value(sql):
            misses.append(f"{unreviewed} chats were never reviewed")
        for finding in self.ghost.doctor().findings:
            if finding.level != "ok":
                print(f"doctor, {finding.level}: {finding.text}")
                # It goes by the real clock, the person deletes notes that others link to, and they
                # set more rules than a prompt holds. `doctor` is right to say these.
                true = re.search("No scheduler|names no note|dangling|md is full", finding.text)
                misses += [] if true else [f"doctor: {finding.text}"]
        return misses


def growth(second: Row, last: Row, history: float = 1) -> list[str]:
    """`history` is how many times as much was stored in the last month as in the second."""

    def most(name: str) -> float:
        if name == "CPU/context":  # it searches all that was ever said, so it cannot be level
            return second[name] * max(history, LEVEL)
        return second[name] + SPARE if name in ("files", "threads") else second[name] * LEVEL

    return [
        f"{name} grew from {second[name]:.1f} to {last[name]:.1f}"
        for name in second
        if last.get(name, 0) > most(name)
    ]


def soak(root: Path, days: int, seed: int, stop: Event | None = None) -> list[str]:
    rows: list[Row] = []
    with Website({}) as site:
        run, since = Soak(root, seed, site), 0
        for number in range(1, days + 1):
            if stop and stop.is_set():
                run.misses.append(f"It was stopped after {number - 1} of {days} days.")
                break
            run.day(number - 1)
            if (START + timedelta(days=number)).day == 1:
                rows.append(run.month(number - since))
                since = number
                print(f"month {len(rows)}:", {k: round(v, 1) for k, v in rows[-1].items()})
        run.finish()
        misses = run.check()
        run.life.tally["runs"] = run.db.value("SELECT count(*) FROM runs")
        run.life.tally["messages"] = run.db.value("SELECT count(*) FROM messages")
        run.ghost.close()
    print(", ".join(f"{count:,} {what}" for what, count in sorted(run.life.tally.items())))
    if len(rows) < 3:
        print("Growth is judged from three months on.")
        return misses
    print(f"\n{'month':<20}" + "".join(f"{n:>7}" for n in range(1, len(rows) + 1)))
    for name in rows[1]:
        print(f"{name:<20}" + "".join(f"{row.get(name, 0):7.1f}" for row in rows))
    return misses + growth(rows[1], rows[-1], len(rows) / 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder, in which the workspace stays")
    options = parser.parse_args()
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())  # the days so far are still judged
    with tempfile.TemporaryDirectory() as scratch:
        misses = soak(options.keep or Path(scratch, "workspace"), options.days, options.seed, stop)
    print("\n".join(f"MISS: {miss}" for miss in misses) or "Every check passed.")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
