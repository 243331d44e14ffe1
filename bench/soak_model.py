"""The model in the soak: eager, repetitive, and at times down or talking nonsense."""

from __future__ import annotations

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from soak_life import STYLES, Life, Sitting, Statement, body

from ghost.base.errors import ProviderError
from ghost.models.types import Reply, Request, ToolCall

JUNK = ["", "Sure! Here is the JSON: {", "<|im_end|>" * 40]
Call = tuple[str, dict[str, Any]]


class Model:
    def __init__(self, life: Life, seed: int, now: datetime) -> None:
        self.life, self.now, self.down_until = life, now, now
        self.chance = random.Random(seed)
        self.sizes: dict[str, list[int]] = defaultdict(list)  # bytes of each request, by agent
        self.meanwhile: Callable[[], None] = lambda: None
        self.page = ("", "", "")  # the address, subject and claim that research will find

    def __call__(self, request: Request) -> Reply | str:
        tools = {tool.name for tool in request.tools}
        if request.schema:
            agent = "deep-reflection" if "changes" in request.schema["required"] else "nightly"
        elif request.live:
            agent = "chat"
        elif "diary_append" in tools:
            agent = "reflection"
        else:
            agent = "research" if "report_findings" in tools else "research notes"
        texts = [request.system, *(turn.content for turn in request.turns)]
        self.sizes[agent].append(sum(len(text.encode()) for text in texts))
        self.meanwhile()
        draw, tally = self.chance.random(), self.life.tally
        if self.now < self.down_until:
            tally["calls in an outage"] += 1
            raise ProviderError("The service is unavailable (503).")
        if draw < 0.01:
            tally["429s"] += 1
            raise ProviderError("Too many requests (429).", retry_after_seconds=120)
        if draw < 0.02:
            tally["junk replies"] += 1
            return self.chance.choice(JUNK)
        if request.schema:
            return json.dumps(self._answer(request.schema["required"][0], "\n".join(texts)))
        if agent == "chat":
            return "Tell me more."
        calls = self._reflect(request) if agent == "reflection" else self._research(request, agent)
        made = (ToolCall(f"c{len(texts)}-{n}", *call) for n, call in enumerate(calls))
        return Reply(text="" if calls else "Done.", tool_calls=tuple(made))

    def _reflect(self, request: Request) -> list[Call]:
        number = max(map(int, re.findall(r"ticket (\d+)", request.turns[0].content)))
        sitting = self.life.sittings[number]
        results = {turn.tool_call_id: turn.content for turn in request.turns}
        done: dict[str, list[tuple[Any, str]]] = defaultdict(list)
        for call in (call for turn in request.turns for call in turn.tool_calls):
            done[call.name].append((call.arguments, results[call.id]))
        titles = sorted({s.home for s in sitting.statements if not s.home.endswith(".md")})
        if titles and not done["knowledge_search"]:
            return [("knowledge_search", {"query": t, "categories": ["notes"]}) for t in titles]
        paths = {}  # it reads each note that it is about to change, as the search names it
        for arguments, result in done["knowledge_search"]:
            heading = rf"(?m)^## ({re.escape(arguments['query'])}(?: \(\d+\))?) \((.*\.md)\)$"
            if found := re.search(heading, result):
                paths[arguments["query"]] = found[1], found[2]
        if paths and not done["file_read"]:
            return [("file_read", {"path": path}) for _, path in paths.values()]
        if not done["diary_append"]:
            read = {arguments["path"]: result for arguments, result in done["file_read"]}
            notes = {home: (title, read.get(path, "")) for home, (title, path) in paths.items()}
            summary = f"Went through ticket {number}. " + " ".join(
                statement.saved for statement in sitting.statements
            )
            writes = [self._save(sitting, each, notes) for each in sitting.statements]
            return [*writes, ("diary_append", {"summary": summary})]
        writes = done["note_write"]
        asked = [given for given, result in writes if "make this call again" in result]
        # The title is only like another note's.
        if again := [given for given in asked if [own for own, _ in writes].count(given) == 1]:
            return [("note_write", given) for given in again]
        for _, result in writes + done["identity_update"]:
            if result.startswith("Refused"):
                self.life.tally[f"refused: {result[9:50]}"] += 1
        return []

    def _save(self, sitting: Sitting, fact: Statement, notes: dict[str, tuple[str, str]]) -> Call:
        more: dict[str, Any] = {"evidence": [fact.said]}
        if fact.replaces:
            more["replaces"] = fact.replaces.saved
        if fact.home.endswith(".md"):
            return "identity_update", {"file": fact.home, "text": fact.saved, **more}
        more |= {
            "action": "append",
            "title": fact.home,
            "body": f"- {fact.saved}",
            "tags": ["life"],
        }
        title, text = notes.get(fact.home, ("", ""))
        alone = sum(other.home == fact.home for other in sitting.statements) == 1
        if sitting.rewrites and alone and text.startswith("---") and not fact.replaces:
            new = "" if fact.marker in body(text) else f"- {fact.saved}\n"
            more |= {"action": "update", "title": title, "body": body(text) + new}
        return "note_write", more

    def _research(self, request: Request, agent: str) -> list[Call]:
        url, subject, claim = self.page
        if agent == "research":
            steps: list[Call] = [
                ("web_search", {"query": subject}),
                ("web_fetch", {"url": url}),
                ("report_findings", {"report": claim, "sources": [{"url": url}]}),
            ]
        else:
            note = {"action": "create", "title": subject, "body": claim, "evidence": [claim]}
            steps = [
                ("knowledge_search", {"query": subject}),
                ("note_write", {**note, "sources": [url], "tags": ["pottery"]}),
            ]
        return steps[sum(bool(turn.tool_calls) for turn in request.turns) :][:1]

    def _answer(self, kind: str, prompt: str) -> dict[str, Any]:
        if kind == "outcome":
            wishes = re.findall(r"I prefer ([\w ]+)\.", prompt)[-2:]
            lessons = [{"text": f"Use {w}", "section": "Do", "basis": "said"} for w in wishes]
            verdict = {"outcome": "Helped with errands", "win": "Kept to the point", "fail": ""}
            return {**verdict, "score": 7, "lessons": lessons}
        if kind == "pairs":  # another style for the same task is a contradiction, if it notices
            line = rf"(?m)^(\d+)\. Do: Use ({'|'.join(STYLES)}) for (\w+)"
            old, new = (re.findall(line, part) for part in prompt.split("\nLessons:"))
            pairs = [
                {"lesson": int(n), "entry": int(e), "relation": ("contradicts", "repeats")[a == b]}
                for n, a, task in new
                for e, b, other in old
                if task == other and self.chance.random() < 0.6
            ]
            return {"pairs": pairs}
        numbers = re.findall(r"(?m)^(\d+)\. \[", prompt)
        stale = self.chance.sample(numbers, min(4, len(numbers)))
        change = {"reason": "It seems stale.", "text": "", "quote": 0}
        return {"changes": [{"entry": int(number), **change} for number in stale]}
