"""Reading a reference part by part, and knowing which of its passages an agent has read.

A passage's mark is a key of the agent's state, so it lands with the notes that the run wrote.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ghost.base.text import estimate_tokens
from ghost.memory import prose
from ghost.memory.note import as_list
from ghost.memory.words import sentences
from ghost.models.types import Model
from ghost.runtime.attempt.reading import part_tokens
from ghost.runtime.commit.outcome import Outcome
from ghost.store.runs import Run
from ghost.store.store import Store
from ghost.tools.document_passages import DocumentPassage, marks_of, passages_of
from ghost.tools.web_cache import StoredPage

MAX_PART_TOKENS = 8000  # from a longer part, a model saves no more and so misses more
MAX_PART_PASSAGES = 400


def unread_parts(
    store: Store, agent: str, page: StoredPage, model: Model, staged: Iterable[str] = ()
) -> list[list[DocumentPassage]]:
    read = store.agent_state.set_by_done_runs(agent, marks_of(page.url)).union(staged)
    room = min(part_tokens(model.context_window, small=model.small), MAX_PART_TOKENS)
    parts: list[list[DocumentPassage]] = []
    left = 0
    for passage in (passage for passage in passages_of(page) if passage.mark not in read):
        cost = estimate_tokens(passage.text) + 1
        if cost > left or len(parts[-1]) == MAX_PART_PASSAGES:
            parts.append([])
            left = room
        parts[-1].append(passage)
        left -= cost
    return parts


def next_part(
    store: Store, run: Run, page: StoredPage, model: Model, outcome: Outcome
) -> dict[str, Any] | None:
    """What `ctx:document` gives. The run's commit queues another, if parts are left."""
    parts = unread_parts(store, run.agent, page, model, outcome.state)
    if not parts:
        return None
    outcome.state |= {passage.mark: run.id for passage in parts[0]}
    outcome.more = len(parts) > 1
    return {
        "path": page.path,
        "url": page.url,
        "title": page.title,
        "authors": [str(name) for name in as_list(page.fields.get("authors"))],
        "date": str(page.fields.get("date") or "") or None,
        "parts_left": len(parts) - 1,
        "text": "".join(_laid_out(parts[0])).strip(),
        "passages": [
            {
                "text": passage.text,
                "markdown": prose.as_markdown(passage.text),
                "sentences": sentences(passage.text),
                "heading": re.sub(r"^(?:\d\d?\.)*\d\d?\.? ", "", passage.paragraph.heading),
                "place": passage.paragraph.place,
                "stands_alone": prose.stands_alone(passage.text),
            }
            for passage in parts[0]
        ],
    }


def _laid_out(part: list[DocumentPassage]) -> Iterator[str]:
    last = prose.Paragraph("", "")
    for passage in part:
        own = passage.paragraph
        if own.heading != last.heading:
            yield f"\n\n## {own.heading}"
        yield (" " if own is last else "\n\n") + passage.text
        last = own
