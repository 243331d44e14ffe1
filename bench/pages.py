"""Time every page of a real `ghost serve` as a workspace grows. Exits 1 on a miss.

    python bench/pages.py [--notes 1000 10000]

The notes and stored pages are those of graph.py, and half the notes also link to one hub. Each note
comes with ten messages and one run that saved a statement. A tenth of the messages are one chat,
and one long note has 1,100 statements, each from a run of its own.
Embeddings are off, because the model is a process of its own and no page waits for it.

A page is timed warm, and right after a note was edited; each figure is a median. "First" is its
first request after a start, with the index already on disk, and is not held to the limit.
"""

from __future__ import annotations

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from graph import write

from ghost import Ghost
from ghost.memory import blocks, receipts
from ghost.memory.note import Note
from ghost.search.file_index import SETTLE_SECONDS
from ghost.store.statements import Event, Receipt, Record
from ghost.web import links
from ghost.web.document import statement_key

LIMIT_MS, LIMIT_MB = 100, 100
REPEATS = 7
HUB, NOTE, LONG = "notes/Hub.md", "notes/folder-7/Note 7.md", "notes/Long.md"
LONG_STATEMENTS = 1100
FIRING = "Firing {} reached cone 6.".format
PAGES = {
    "Home": "/",
    "Memory": "/memory",
    "Search, one letter": "/memory/results?q=n",
    "Search, a start found everywhere": "/memory/results?q=th",
    "Search, a word in every note": "/memory/results?q=note",
    "Search, a word in every chat": "/memory/results?q=kiln",
    "Search, the same in notes": "/memory/results?q=kiln&kind=notes",
    "Search, the middle of a word": "/memory/results?q=newar",
    "Search, letters found nowhere": "/memory/results?q=zqxj",
    "Search, a question": "/memory?q=when+is+the+kiln+of+the+hub+glazi",
    "Notes": "/memory/notes",
    "Notes, filtered": "/memory/notes?archetype=concept&order=name&page=20",
    "A note": links.file(NOTE),
    "The long note": links.file(LONG),
    "A statement of it": links.address(
        "/memory/statement", path=LONG, key=statement_key(FIRING(7))
    ),
    "The hub": links.file(HUB),
    "Diary": "/memory/diary",
    "Timeline": "/memory/timeline",
    "Timeline, on a day": f"/memory/timeline?at={datetime.now(UTC) - timedelta(days=3):%F}",
    "References": "/memory/references?order=cited",
    "A page's receipt": links.source("https://example.org/7", "a quote"),
    "Playbook": "/memory/playbook",
    "Graph": "/memory/graph",
    "Graph, the hub, widest": links.graph(HUB, depth=3, limit=150),
    "Runs": "/runs",
    "Runs, failed": "/runs?status=failed",
    "Runs, by what they saved": "/runs?saved=firing+77",
    "A run": links.run(f"{7:010x}"),
    "Drift": "/drift",
    "Chats": "/chat",
    "The long chat": links.chat("chat-0"),
    "The same, at a message": links.chat("chat-0", "m500"),
    "Schedule": "/schedule",
    "Settings": "/settings",
    "API, runs": "/api/runs",
    "API, status": "/api/status",
    "API, search": "/api/search?q=kiln+hub",
    "Pulse": "/pulse",
}


@dataclass(frozen=True)
class Timing:
    first: float
    warm: float
    edited: float


def write_files(root: Path, notes: int, now: datetime) -> list[str]:
    """Returns the words that the notes are made of."""
    write(root, notes)
    (root / HUB).write_text("What half of all notes link to, on stoneware. ![[Note 7]]\n")
    for n in range(0, notes, 2):
        with (root / f"notes/folder-{n % 50}/Note {n}.md").open("a") as file:
            file.write("\nSee [[Hub]].\n")
    for n in range(notes // 10):
        day = (now - timedelta(days=n)).date()
        (root / f"diary/{day}.md").write_text(f"# {day}\n\n## 09:00 Kiln\n\nOn [[Note {n}]].\n")
    rules = "".join(f"- Rule {n} (user-said, {now.date()})\n" for n in range(60))
    (root / "reflection/playbook.md").write_text(f"# Playbook\n\n## Do\n{rules}")
    return [word for page in root.glob("references/*/*/*.md") for word in page.read_text().split()]


def write_rows(ghost: Ghost, notes: int, words: list[str], now: datetime) -> None:
    """As rows, since ten thousand real runs would take an hour. Nothing is left pending."""
    rng, db = random.Random(0), ghost._runtime.store.db
    with db.transaction():
        for n in range(notes):
            at = now - timedelta(minutes=30 * (notes - n))
            chat, then = f"chat-{0 if n < notes // 10 else n // 2}", at.timestamp()
            db.execute(
                "INSERT INTO chats (id, title, interface, last_time) VALUES (?1, ?1, 'record', ?2)"
                " ON CONFLICT DO UPDATE SET last_time = ?2",
                *(chat, then),
            )
            said = [f"The kiln {' '.join(rng.choices(words, k=20))}." for _ in range(10)]
            db.execute_many(
                "INSERT INTO messages (chat, id, role, content, time) VALUES (?, ?, ?, ?, ?)",
                [
                    (chat, f"m{n * 10 + k}", ("user", "assistant")[k % 2], text, then)
                    for k, text in enumerate(said)
                ],
            )
            vote = (chat, f"m{n * 10 + 1}", n % 11, then)
            db.execute("INSERT INTO votes VALUES (?1, ?2, ?3, ?4, 'web', ?3)", *vote)
            run, path = f"{n:010x}", f"notes/folder-{n % 50}/Note {n}.md"
            db.execute(
                "INSERT INTO runs (id, agent, status, trigger, root, depth, chat, args, files,"
                " created, started, ended) VALUES (?1, 'chat-reflection', ?2, 'idle', ?1, 0, ?3,"
                " '{}', ?4, ?5, ?5, ?5 + 9)",
                *(run, "failed" if n % 100 == 99 else "done", chat, json.dumps([path]), then),
            )
            step = "INSERT INTO steps (run, kind, time, data) VALUES (?, 'print', ?, ?)"
            db.execute_many(step, [(run, then, json.dumps({"text": text})) for text in said[:5]])
            text = (ghost.workspace / path).read_text()
            db.execute("INSERT INTO edits VALUES (?, ?, NULL, ?, NULL)", run, path, text)
            receipt = Receipt(said[0], "user", at.isoformat(), chat, f"m{n * 10}")
            first = blocks.statements_in("note", text)[0]
            saved = Record(f"s{n}", path, None, [Event("saved", then, first, run, (receipt,))])
            ghost._runtime.store.statements.save([saved])


def write_long_note(ghost: Ghost, notes: int, now: datetime) -> None:
    records = []
    for n in range(LONG_STATEMENTS):
        id, at = f"k1{n:04x}", now - timedelta(hours=LONG_STATEMENTS - n)
        receipt = Receipt(f"We took {FIRING(n)}", "user", at.isoformat(), "chat-0", f"m{n % notes}")
        saved = Event("saved", at.timestamp(), FIRING(n), f"{n % notes:010x}", (receipt,))
        records.append(Record(id, LONG, id, [saved]))
    ghost._runtime.store.statements.save(records)
    body = "".join(f"- {record.text} ^{record.id}\n" for record in records)
    evidence = receipts.updated([], records, set())
    (ghost.workspace / LONG).write_text(Note.parse("").rewritten({"evidence": evidence}, body))


def build(folder: Path, notes: int) -> None:
    now = datetime.now(UTC)
    (folder / "config.toml").write_text('timezone = "UTC"\n[search]\nembeddings = false\n')
    with Ghost(folder / "ghost", config=folder / "config.toml") as ghost:
        write_rows(ghost, notes, write_files(ghost.workspace, notes, now), now)
        write_long_note(ghost, notes, now)
        time.sleep(SETTLE_SECONDS)
        ghost.reindex()
        ghost.dashboard.library().sizes()
        ghost.dashboard.learned()  # takes in the notes, as the runs that wrote them would have


@contextmanager
def served(folder: Path) -> Iterator[tuple[httpx.Client, int]]:
    command = [sys.executable, "-m", "ghost", "serve", "--port", "0"]
    command += ["--workspace", str(folder / "ghost"), "--config", str(folder / "config.toml")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address, _, token = server.stdout.readline().strip().partition("/?token=")
            if not token:
                sys.exit("`ghost serve` did not start.")
            headers = {"authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=address, headers=headers, trust_env=False, timeout=120
            ) as client:
                yield client, server.pid
        finally:
            server.terminate()


def megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status")
    if status.exists():
        return int(status.read_text().split("VmRSS:")[1].split()[0]) / 1024
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)])) / 1024


def timed(client: httpx.Client, address: str, before: Callable[[], object] = bool) -> float:
    before()
    start = time.perf_counter()
    response = client.get(address, follow_redirects=True)
    took = (time.perf_counter() - start) * 1000
    if response.status_code != 200:
        sys.exit(f"{address} answered {response.status_code}.")
    return took


def measure(folder: Path) -> tuple[dict[str, Timing], dict[str, float]]:
    def edit() -> None:
        with (folder / "ghost" / NOTE).open("a") as file:
            file.write(f"Also [[Note {random.randrange(1000)}]].\n")

    timings, memory = {}, {}
    with served(folder) as (client, process):
        time.sleep(2)
        memory["idle"] = megabytes(process)
        for name, address in PAGES.items():
            if address.startswith("/api/"):
                memory.setdefault("after every page", megabytes(process))
            timings[name] = Timing(
                timed(client, address),
                statistics.median(timed(client, address) for _ in range(REPEATS)),
                statistics.median(timed(client, address, edit) for _ in range(REPEATS)),
            )
        memory["after the API's search"] = megabytes(process)
    return timings, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, nargs=2, default=[1000, 10_000])
    few, many = parser.parse_args().notes
    if not 1000 <= few <= many:
        parser.error("--notes takes two sizes of 1,000 or more, the smaller first.")
    results = []
    for notes in (few, many):
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder), notes)
            results.append(measure(Path(folder)))
    (small, _), (large, memory) = results
    print(f"| Page (ms) | {few:,} notes | {many:,} notes | Ratio | After an edit | First |")
    print("|---|---|---|---|---|---|")
    for name, took in large.items():
        base = small[name].warm
        figures = f"{base:.0f} | {took.warm:.0f} | {took.warm / base:.1f} | {took.edited:.0f}"
        print(f"| {name} | {figures} | {took.first:.0f} |")
    print("\nMemory:", ", ".join(f"{size:.0f} MB {when}" for when, size in memory.items()))
    misses = [name for name, took in large.items() if max(took.warm, took.edited) > LIMIT_MS]
    misses += [f"memory {when}" for when in list(memory)[:2] if memory[when] > LIMIT_MB]
    if misses:
        sys.exit(f"Over {LIMIT_MS} ms or {LIMIT_MB} MB: {'; '.join(misses)}.")


if __name__ == "__main__":
    main()
