"""How the time to forget grows with the run log: python bench/forget.py [RUNS ...]"""

from __future__ import annotations

import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ghost import Ghost
from ghost.base.config import Config
from ghost.models.scripted import FunctionModel
from ghost.models.types import Reply, Request, ToolCall

START = datetime(2026, 1, 1, tzinfo=UTC)


def measure(runs: int) -> list[float]:
    """Megabytes of log, then seconds to plan and apply for a fact, and for a chat."""
    said = title = ""

    def play(request: Request) -> Reply | str:
        if request.turns[-1].role == "tool":
            return "Done."
        note = {"action": "append", "title": title, "body": said, "evidence": [said]}
        diary = {"summary": said}
        return Reply(
            tool_calls=(ToolCall("a", "note_write", note), ToolCall("b", "diary_append", diary))
        )

    with (
        tempfile.TemporaryDirectory() as folder,
        Ghost(Path(folder, "w"), config=Config(timezone="UTC")) as ghost,
    ):
        ghost._runtime.models.add("default", FunctionModel(play, context_window=128_000))
        for number in range(runs):
            said = f"Glaze batch {number} was fired with cobalt{number} oxide."
            title, now = f"Shelf {number // 5}", START + timedelta(minutes=30 * number)
            ghost.record(f"chat-{number}", "user", said, time=now)
            ghost.tick(now + timedelta(hours=1))
        figures = [ghost._runtime.db.value("SELECT sum(length(data)) FROM steps") / 1e6]
        for text, chat in (("cobalt7 oxide", None), (None, "chat-12")):
            began = time.process_time()
            plan = ghost.forget(text, chat=chat)
            plan.apply()
            figures.append(time.process_time() - began)
            assert len(plan.files) == 2, plan
        return figures


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (100, 1000)):
        log, fact, chat = measure(size)
        print(f"{size} runs, {log:.1f} MB of log: fact {fact:.2f} s, chat {chat:.2f} s", flush=True)
