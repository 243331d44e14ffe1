"""Recall and warm search time, beside plain FTS5 and mem0.

    python bench/recall.py FOLDER [--tuning] [--mem0 PYTHON] [--keep FOLDER]
    python bench/recall.py FOLDER --fit

FOLDER holds LoCoMo: NAME.chats.jsonl, in Ghost's chat format, and NAME.questions.jsonl, with
`question` and `evidence` (message ids). recall_sets.py adds the other sets. PYTHON is the
interpreter of an environment with mem0ai, onnxruntime and tokenizers. `--fit` prints the ranker's
weights, fitted on the tuning sets alone.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from recall_sets import Corpus, Question, asking, corpora, search, workspace

from ghost import Ghost
from ghost.search.words import query_words, searchable

CONTEXT_TOKENS = 1500
Find = Callable[[str], list[Any]]
Results = list[tuple[list[Any], float]]  # for each question, what was found and in how long


def texts_of(corpus: Corpus) -> dict[str, str]:
    """Each message after its speaker's name, and each note after its own."""
    notes = {path: f"{Path(path).stem}: {text}" for path, text in corpus.notes.items()}
    return notes | {m["id"]: f"{m['name']}: {m['content']}" for m in corpus.messages}


def plain_fts5(texts: dict[str, str], limit: int) -> Find:
    """English stemming and stop words, and pairs of characters in unspaced scripts."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, body, tokenize = porter)")
    db.executemany("INSERT INTO t VALUES (?, ?)", ((id, searchable(t)) for id, t in texts.items()))

    def find(query: str) -> list[Any]:
        words = " OR ".join(f'"{word}"' for word in query_words(query))
        sql = "SELECT id FROM t WHERE t MATCH ? ORDER BY rank LIMIT ?"
        return [row[0] for row in db.execute(sql, (words, limit))]

    return find


def in_context(ghost: Ghost, corpus: Corpus, query: str) -> list[Any]:
    """The messages that stand whole in `context`, each after its speaker."""
    text = ghost.context(query, tokens=CONTEXT_TOKENS)
    lines = " ".join(line.removeprefix(">") for line in text.split("\n"))
    shown = " ".join(lines.split())
    return [id for id, said in texts_of(corpus).items() if " ".join(said.split()) in shown]


def exact_queries(messages: list[dict[str, Any]]) -> list[Question]:
    """One to three words from a message, the first of which is in no other."""
    rng = random.Random(0)
    words = {m["id"]: query_words(re.sub(r"\b\w{1,4}\b", "", m["content"])) for m in messages}
    counts = Counter(word[:4] for found in words.values() for word in found)
    made = []
    for message, found in words.items():
        if rare := [word for word in found if counts[word[:4]] == 1]:
            others = rng.sample(found, min(rng.randrange(3), len(found)))
            query = " ".join([rng.choice(rare), *others])
            made.append(Question(query, frozenset([message]), "Exact match first"))
    return made[:60]


def timed(find: Find, questions: list[Question], ghost: Ghost) -> Results:
    find(questions[0].text)
    results = []
    for question in questions:
        with asking(ghost, question):
            start = time.perf_counter()
            results.append((find(question.text), time.perf_counter() - start))
    return results


def with_mem0(python: str, corpus: Corpus, questions: list[Question]) -> Results:
    command = [python, Path(__file__).with_name("recall_mem0.py")]
    task = [texts_of(corpus), [question.text for question in questions], corpus.limit]
    return list(
        json.loads(
            subprocess.check_output(command, input=json.dumps(task).encode()).splitlines()[-1]
        )
    )


def measure(options: argparse.Namespace, chosen: list[Corpus], root: Path) -> None:
    recall, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for corpus in chosen:
        questions = corpus.questions
        if questions[0].group == "LoCoMo":
            questions = questions + exact_queries(corpus.messages)
        with workspace(root, corpus) as ghost, workspace(root, corpus, embeddings=False) as plain:
            results = {
                "Ghost": timed(partial(search, ghost, corpus), questions, ghost),
                "No embeddings": timed(partial(search, plain, corpus), questions, plain),
                "Plain FTS5": timed(plain_fts5(texts_of(corpus), corpus.limit), questions, plain),
            }
            if options.mem0:
                results["mem0"] = with_mem0(options.mem0, corpus, questions)
            if corpus.messages:
                own = [q for q in questions if q.group == questions[0].group]
                results["`context`"] = timed(partial(in_context, ghost, corpus), own, ghost)
        half = "held out" if corpus.is_held_out else "tuning"
        for system, found in results.items():
            for question, (ids, took) in zip(questions, found, strict=False):
                ids = ids[:1] if question.group == "Exact match first" else ids
                share = len(question.evidence & set(ids)) / len(question.evidence)
                for group in {question.group, question.group.partition(":")[0]}:
                    recall[f"{group}, {half}"][system].append(share)
                seconds[system] += [took] * (question.group == "LoCoMo")
    print(f"| Set | Questions | {' | '.join(seconds)} |\n{'|---' * (len(seconds) + 2)}|")
    for group, shares in sorted(recall.items()):
        cells = [f"{statistics.mean(shares[s]):.3f}" if shares[s] else "" for s in seconds]
        print(f"| {group} | {len(shares['Ghost'])} | {' | '.join(cells)} |")
    for label, cut in (("Median", 9), ("95th percentile", 18)):
        cells = [
            f"{statistics.quantiles(took, n=20)[cut] * 1e3:.1f} ms" for took in seconds.values()
        ]
        print(f"| {label} on LoCoMo | | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out sets")
    parser.add_argument("--mem0", metavar="PYTHON")
    parser.add_argument("--keep", type=Path, help="keep the workspaces, and their embeddings, here")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    chosen = corpora(options.folder)
    if options.tuning or options.fit:
        chosen = [corpus for corpus in chosen if not corpus.is_held_out]
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        if options.fit:
            from recall_fit import fit

            fit(root, chosen)
        else:
            measure(options, chosen, root)


if __name__ == "__main__":
    main()
