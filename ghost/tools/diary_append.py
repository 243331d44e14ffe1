from __future__ import annotations

import re
from typing import Any

from ghost.base.errors import Refusal
from ghost.base.workspace import placed
from ghost.memory import diary
from ghost.memory.ledger import Fact
from ghost.memory.words import without_all
from ghost.memory.writer import read_raw
from ghost.tools.tool import TEXT, TEXTS, Scope, Tool, schema

MAX_CHARACTERS = 20_000
_JSON = re.compile(r'\s*(?:```\w*|<tool_call>)?\s*\[?\s*\{\s*"')


def _append(scope: Scope, args: dict[str, Any]) -> str:
    summary = args["summary"]
    if not summary.strip() or _JSON.match(summary):
        raise Refusal("`summary` must be a sentence or two of prose.")
    occasion = scope.occasion()
    lists = [args.get("decisions", []), args.get("open_questions", [])]
    made_up = scope.evidence.made_up("\n".join([summary, *lists[0], *lists[1]]))
    left_out = f" Left out, as nobody said it: {' '.join(sorted(made_up))}" if made_up else ""
    if made_up:
        summary = without_all(summary, made_up)
        lists = [[kept for s in items if (kept := without_all(s, made_up))] for items in lists]
        if not summary.strip():
            raise Refusal(f"Sum up only what was said.{left_out}")
    entry = diary.entry(occasion.time, occasion.title, summary, *lists)
    if len(entry) > MAX_CHARACTERS:
        raise Refusal(f"A diary entry may have {MAX_CHARACTERS:,} characters.")
    day = occasion.time.date()
    path = placed(scope.workspace.root, diary.path_for(day))
    read_raw(scope.workspace.root / path)  # no model can mend this file, so its fault ends the run
    fact = Fact(path, entry.strip(), [occasion.receipt] if occasion.receipt else [])
    if fact in scope.changes.facts:
        return f"{fact.path} has this entry already."
    scope.changes.append(fact.path, entry, header=diary.header(day))
    scope.changes.facts.append(fact)
    return f"Added to {fact.path}.{left_out}"


DIARY_APPEND = Tool(
    "diary_append",
    "Add an entry to the diary, under the day of the chat.",
    schema({"summary": TEXT}, decisions=TEXTS, open_questions=TEXTS),
    _append,
)
