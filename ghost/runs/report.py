"""What one run did, for a person to read."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ghost.memory.ledger import Fact
from ghost.memory.merge import unified_diff
from ghost.runs.journal import Run, Step
from ghost.runs.outcome import Outcome
from ghost.runs.runtime import Runtime
from ghost.runs.transcript import RECORD


@dataclass(frozen=True)
class Report:
    run: Run
    args: dict[str, Any]
    steps: list[Step]
    diff: str
    facts: list[Fact]
    children: list[str]


def report(runtime: Runtime, id: str) -> Report:
    run = runtime.journal.find(id)
    args, held = runtime.journal.columns(run.id, "args, held")
    if held:
        outcome = Outcome.loads(held)
        texts = sorted((change.path, change.base, change.text) for change in outcome.changes)
        facts = outcome.facts
    else:
        texts = [(edit.path, edit.before, edit.after) for edit in runtime.journal.edits(run.id)]
        facts = runtime.ledger.of_run(run.id)
    diff = "".join(unified_diff(*text) for text in texts)
    children = [child.id for child in runtime.journal.descendants(run.id) if child.parent == run.id]
    steps = [step for step in runtime.journal.steps(run.id) if step.kind != RECORD]
    return Report(run, json.loads(args), steps, diff, facts, children)
