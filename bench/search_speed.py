"""Time search as a workspace grows: the keyword build, a cold command, and warm queries.

    python bench/search_speed.py FOLDER [--notes 10000] [--messages 1000000]

FOLDER is as for recall.py. Its first conversation is hidden among the messages, and its questions
are the queries. All other text is sentences of the other conversations, drawn at random. Embedding
that would take hours, so each sentence is embedded once by the real model: a passage gets the sum
of its sentences' vectors, and their word vectors. The hidden conversation and the queries are
embedded as usual.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from recall_sets import Question, corpora

from ghost import Ghost
from ghost.base.config import Config
from ghost.base.embedding import Embedded
from ghost.search import ranker, vectors
from ghost.search.file_index import SETTLE_SECONDS

SENTENCES = 6000
IMPORTED = 100_000  # messages in one file
EXACT_STEP = 2  # ranking every passage is slow, so only some questions are compared
GHOST = [sys.executable, "-m", "ghost"]


def open_ghost(root: Path) -> Ghost:
    return Ghost(root, config=Config(timezone="UTC"), notify=lambda line: None)


def clocked(action: Callable[[], object], repeats: int = 1) -> str:
    """Median seconds on the clock and on the CPU, child processes included."""
    wall, cpu = [], []
    for _ in range(repeats):
        before, start = sum(os.times()[:4]), time.perf_counter()
        action()
        wall.append(time.perf_counter() - start)
        cpu.append(sum(os.times()[:4]) - before)
    return f"{statistics.median(wall):.2f} s ({statistics.median(cpu):.2f} s of CPU)"


def command(*words: object) -> str:
    line = [str(word) for word in words]
    return clocked(lambda: subprocess.run(line, check=True, capture_output=True))


def split(text: str) -> list[str]:
    return re.split(r"(?<=[.!?]) ", text)


def summed(vectors: Sequence[bytes]) -> bytes:
    if not any(vectors):
        return b""
    units = np.array([np.frombuffer(vector, np.int8) for vector in vectors if vector], np.float32)
    total = (units / np.linalg.norm(units, axis=1, keepdims=True)).sum(axis=0)
    return np.round(total * 127 / np.abs(total).max()).astype(np.int8).tobytes()


def joined(words: Sequence[Mapping[str, bytes]]) -> dict[str, bytes]:
    return {word: signs for part in words for word, signs in part.items()}


def synthesise(ghost: Ghost, known: dict[str, Embedded]) -> None:
    index, embedder = ghost._runtime.index, ghost._runtime.embedder

    def made_up(text: str) -> Embedded:
        parts = [known[part] for part in split(text.partition(": ")[2]) if part in known]
        if text in known or not parts:
            return known.get(text) or Embedded(known[""].vector)
        whole, words, english, english_words = zip(*parts, strict=True)
        return Embedded(summed(whole), joined(words), summed(english), joined(english_words))

    def fill(store: Any) -> None:
        vectors.adopt(store, embedder, embedder.embed(vectors.UNRELATED))
        while texts := vectors.waiting(store, 5000):
            vectors.save(store, embedder.name, {key: made_up(text) for key, text in texts.items()})

    index._use(fill)


def timed(actions: list[Callable[[], object]]) -> str:
    wall, cpu = [], []
    for action in actions:
        before, start = time.process_time(), time.perf_counter()
        action()
        wall.append(1000 * (time.perf_counter() - start))
        cpu.append(1000 * (time.process_time() - before))
    cuts, own = (statistics.quantiles(took, n=20) for took in (wall, cpu))
    return (
        f"median {cuts[9]:.1f} ms, 95th percentile {cuts[18]:.1f} ms; "
        f"CPU without the model's process {own[9]:.1f} ms, {own[18]:.1f} ms"
    )


def peak_megabytes() -> str:
    """Of this process, and of the model's. Linux only."""
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    if not children.exists():
        return "not measured"
    found = [Path(f"/proc/{p}/status").read_text() for p in ["self", *children.read_text().split()]]
    return " + ".join(f"{int(s.split('VmHWM:')[1].split()[0]) // 1024} MB" for s in found)


def warm(root: Path, questions: list[Question]) -> None:
    with open_ghost(root) as ghost:

        def add(query: str) -> None:
            ghost.record("new", "user", f"I saw a heron at {time.time()}.")
            ghost.search(query)

        print("  First search:", clocked(partial(ghost.search, "kiln")))
        print("  Warm search:", timed([partial(ghost.search, q.text) for q in questions]))
        print("  Adding a message, and finding it:", timed([partial(add, "heron")] * 20))
        print("  Peak memory:", peak_megabytes(), flush=True)


def against_exact(root: Path, questions: list[Question]) -> None:
    """Beside a ranking in which every passage is a candidate, and every vector is compared."""
    with open_ghost(root) as ghost:

        def best() -> list[set[Any]]:
            return [{hit.message for hit in ghost.search(q.text)} for q in questions]

        found = best()
        with patch.object(ranker, "SEEDS", 10**9):
            exact = best()
    for name, sets in (("Ghost", found), ("exact search", exact)):
        shares = [
            len(q.evidence & s) / len(q.evidence) for q, s in zip(questions, sets, strict=True)
        ]
        print(f"  Recall@10 of {name}: {statistics.mean(shares):.3f} ({len(shares)} questions)")
    same = statistics.mean(len(a & b) / len(b) for a, b in zip(found, exact, strict=True))
    print(f"  Of exact search's first ten, {same:.3f} are among Ghost's.")


def measure(root: Path, folder: Path, known: dict[str, Embedded]) -> None:
    with open_ghost(root) as ghost:
        print("  Keyword build:", clocked(ghost._runtime.index.refresh), flush=True)
        synthesise(ghost, known)
        passages = ghost._runtime.index.embed().passages
    size = (root / ".state/index.db").stat().st_size // 2**20
    print(f"  {passages:,} passages, {size} MB on disk")
    cold = command(*GHOST, "search", "kiln", "--workspace", root)
    print("  Cold `ghost search`:", cold, flush=True)
    subprocess.run([sys.executable, __file__, folder, "--warm", root], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="make the workspaces here, and leave them")
    parser.add_argument("--warm", type=Path, help="only time the queries, in a kept workspace")
    parser.add_argument("--exact", type=Path, help="only compare with exact search, in a kept one")
    options = parser.parse_args()
    hidden, *others = (c for c in corpora(options.folder) if c.name.startswith("conv"))
    questions = [question for question in hidden.questions if question.group == "LoCoMo"]
    if options.warm:  # in a process of its own, so that its memory is search's alone
        return warm(options.warm, questions)
    if options.exact:
        return against_exact(options.exact, questions[::EXACT_STEP])
    rng = random.Random(0)
    said = [message for corpus in others for message in corpus.messages]
    sentences = sorted({part for m in said for part in split(m["content"]) if part[-1:] in ".!?"})
    sentences = rng.sample(sentences, min(SENTENCES, len(sentences)))
    names = sorted({message["name"] for message in [*said, *hidden.messages]})

    def text(count: int) -> str:
        return " ".join(rng.choices(sentences, k=count))

    def message(n: int) -> dict[str, str]:
        moment = datetime(2021, 1, 1, tzinfo=UTC) + timedelta(days=1800 * n / options.messages)
        said = {"name": rng.choice(names), "content": text(3), "time": moment.isoformat()}
        return {"chat": f"c{n // 25}", "id": str(n), "role": "user"} | said

    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        with open_ghost(home / "notes") as ghost:
            embedder = ghost._runtime.embedder
            embedder.fetch(print, lambda: None)
            texts = ["", *sentences, *(f"{m['name']}: {m['content']}" for m in hidden.messages)]
            known = {t: embedder.embed([t])[0] for t in texts}
        print(f"{options.notes:,} notes")
        for n in range(options.notes):
            front = f"title: Note {n}\narchetype: concept\ntags: [t{n % 50}]\ncreated: 2026-03-10"
            (home / f"notes/notes/Note {n}.md").write_text(f"---\n{front}\n---\n{text(22)}\n")
        time.sleep(SETTLE_SECONDS)
        measure(home / "notes", options.folder, known)

        print(f"{options.messages:,} messages")
        starts = range(0, options.messages, IMPORTED)
        parts = (map(message, range(n, min(n + IMPORTED, options.messages))) for n in starts)
        with open_ghost(home / "chats") as ghost:
            for part in chain([hidden.messages], parts):
                (home / "chats.jsonl").write_text("\n".join(map(json.dumps, part)))
                ghost.import_chats(home / "chats.jsonl")
        measure(home / "chats", options.folder, known)
        against_exact(home / "chats", questions[::EXACT_STEP])


if __name__ == "__main__":
    main()
