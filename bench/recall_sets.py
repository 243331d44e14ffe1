"""The sets of questions that recall.py scores, and a workspace for each.

recall_data/ is invented and model-labelled. A model that had not seen the code wrote it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ghost import Ghost
from ghost.base.config import Config, Search

TUNING = ("conv-26", "conv-30", "conv-41")
DATA = Path(__file__).with_name("recall_data")
_AGREEING = {"does": "do", "is": "am", "has": "have"}


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]  # messages' ids, or notes' paths
    group: str
    asked: datetime = datetime(2026, 1, 1, tzinfo=UTC)
    operator: str | None = None


@dataclass(frozen=True)
class Corpus:
    name: str
    is_held_out: bool
    questions: list[Question]
    messages: list[dict[str, Any]] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def limit(self) -> int:
        return 3 if self.notes else 10


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def corpora(folder: Path) -> list[Corpus]:
    names = sorted(path.name.split(".")[0] for path in folder.glob("*.chats.jsonl"))
    own = [load(part) for load in (_loose, _languages) for part in ("tune-1", "tune-2", "held-out")]
    return [*(_locomo(folder, name) for name in names), *own]


def _locomo(folder: Path, name: str) -> Corpus:
    messages = read(folder / f"{name}.chats.jsonl")
    questions = [
        Question(q["question"], frozenset(q["evidence"]), "LoCoMo")
        for q in read(folder / f"{name}.questions.jsonl")
    ]
    speakers = "|".join({message["name"] for message in messages})
    own = [found for question in questions for found in _in_first_person(question, speakers)]
    return Corpus(name, name not in TUNING, questions + own, messages)


def _in_first_person(question: Question, speakers: str) -> Iterator[Question]:
    """As the first speaker named would ask it, with and without `operator` in the config."""
    if named := re.search(rf"\b({speakers})\b", question.text):
        text = re.sub(rf"\b{named[0]}\b('s\b)?", lambda m: "my" if m[1] else "I", question.text)
        text = re.sub(r"(?i)\b(does|is|has)(?= I\b)", lambda m: _AGREEING[m[0].lower()], text)
        yield replace(question, text=text, group="First person", operator=named[0])
        yield replace(question, text=text, group="First person, unknown")


def _loose(part: str) -> Corpus:
    data = json.loads((DATA / f"loose-{part}.json").read_text())
    messages = [
        {"role": "user", "name": m["speaker"], "content": m["text"]}
        | {key: m[key] for key in ("id", "chat", "time")}
        for m in data["messages"]
    ]
    questions = [
        Question(
            q["question"], frozenset(q["evidence"]), "Loose", datetime.fromisoformat(q["asked"])
        )
        for q in data["questions"]
    ]
    return Corpus(f"loose-{part}", part == "held-out", questions, messages)


def _languages(part: str) -> Corpus:
    data = json.loads((DATA / f"languages-{part}.json").read_text())
    paths = {n["id"]: f"notes/{n['title'].replace('/', ' ')}.md" for n in data["notes"]}
    for id, path in paths.items():
        if [*paths.values()].count(path) > 1:
            paths[id] = path.replace("/", f"/{id}/")
    questions = [
        Question(q["question"], frozenset([paths[q["answer"]]]), f"Languages: {q['kind']}")
        for q in data["questions"]
    ]
    notes = {paths[note["id"]]: note["text"] for note in data["notes"]}
    return Corpus(f"languages-{part}", part == "held-out", questions, notes=notes)


def workspace(root: Path, corpus: Corpus, *, embeddings: bool = True) -> Ghost:
    folder = root / f"{corpus.name}-{embeddings}"
    config = Config(timezone="UTC", search=Search(embeddings=embeddings), operator=[])
    ghost = Ghost(folder, config=config, notify=lambda line: None)
    for path, text in corpus.notes.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    if corpus.messages:
        chats = root / f"{corpus.name}.jsonl"
        chats.write_text("\n".join(map(json.dumps, corpus.messages)))
        ghost.import_chats(chats)
    if problem := ghost.reindex().problem:
        raise SystemExit(problem)
    return ghost


@contextmanager
def asking(ghost: Ghost, question: Question) -> Iterator[None]:
    """On the question's day, and as its asker."""
    ghost.config.operator[:] = filter(None, [question.operator])
    with patch("ghost.search.index.system_clock", lambda: question.asked):
        yield


def search(ghost: Ghost, corpus: Corpus, query: str) -> list[Any]:
    hits = ghost.search(query, within=None if corpus.notes else ["chats"], limit=corpus.limit)
    return [hit.path or hit.message for hit in hits]
