"""Fitting the ranker's weights: a softmax over each question's candidates. Run by recall.py."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from recall import TUNING, read, workspace

from ghost.search import ranker, signals

SET_BY_HAND = ("words", "every word", "date")
PENALTY = 0.05


def cases(folder: Path, root: Path, name: str, embeddings: bool) -> list[dict[str, Any]]:
    chats = folder / f"{name}.chats.jsonl"
    ids = np.array([message["id"] for message in read(chats)])
    found: list[dict[str, Any]] = []
    weigh, compare = ranker.weigh, signals.of_word_vectors
    seen: dict[str, Any] = {}

    def note_signals(given: Any, weights: Any, rows: Any) -> Any:
        seen.update(signals={key: given[key][rows] for key in weights}, rows=rows)
        return weigh(given, weights, rows)

    def note_words(store: Any, table: Any, rows: Any, *rest: Any) -> Any:
        seen["signals"]["word vectors"] = compare(store, table, seen["rows"], *rest)
        return compare(store, table, rows, *rest)

    with (
        workspace(root, chats, embeddings=embeddings) as ghost,
        patch.object(ranker, "weigh", note_signals),
        patch.object(signals, "of_word_vectors", note_words),
    ):
        index = ghost._runtime.index
        seqs = index._use(
            lambda store: store.db.column(
                "SELECT seq FROM passages JOIN sources ON sources.id = source ORDER BY passages.id"
            )
        )
        for question in read(folder / f"{name}.questions.jsonl"):
            ghost.search(question["question"], within=["chats"])
            evidence = list(set(question["evidence"]))
            shares = np.isin(ids[[seqs[row] - 1 for row in seen["rows"]]], evidence) / len(evidence)
            found.append({**seen["signals"], "shares": shares})
    return found


def solve(
    given: list[dict[str, Any]], names: list[str], fixed: dict[str, float]
) -> dict[str, float]:
    """Newton's method, with a small penalty on the weights' squares."""
    weights = np.zeros(len(names))
    for step in range(12):
        gradient, curvature = PENALTY * weights, PENALTY * np.eye(len(names))
        for case in given:
            if total := case["shares"].sum():
                x = np.stack([case[name] for name in names], axis=1)
                scores = x @ weights + sum(w * case[name] for name, w in fixed.items())
                p = np.exp(scores - scores.max())
                p /= p.sum()
                gradient += (total * p - case["shares"]) @ x
                curvature += total * ((x.T * p) @ x - np.outer(p @ x, p @ x))
        weights -= np.linalg.solve(curvature, gradient) * (0.4 if step < 4 else 1)
    return fixed | dict(zip(names, weights.round(1).tolist(), strict=True))


def recall_of(case: dict[str, Any], weights: dict[str, float]) -> float:
    scores = sum(weight * case[name] for name, weight in weights.items())
    return float(case["shares"][np.argsort(-scores)[:10]].sum())


def fit(folder: Path, root: Path) -> None:
    for embeddings, current in ((False, ranker.BY_KEYWORD), (True, ranker.BY_MEANING)):
        by_name = {name: cases(folder, root, name, embeddings) for name in TUNING}
        everything = [case for found in by_name.values() for case in found]
        print(
            f"Evidence among the candidates: {np.mean([c['shares'].sum() for c in everything]):.3f}"
        )
        fixed = {name: current[name] for name in SET_BY_HAND}
        free = [name for name in current if name not in fixed]
        for names in [free, [*free, "word vectors"]][: 1 + embeddings]:
            recalls = []
            for left_out, tests in by_name.items():
                rest = [c for name, found in by_name.items() if name != left_out for c in found]
                weights = solve(rest, names, fixed)
                recalls += [recall_of(case, weights) for case in tests]
            print(f"Cross-validated {np.mean(recalls):.3f}:", solve(everything, names, fixed))
