"""A workspace with the default crontab, and a scripted reviewer and auditor."""

import json
import os
import re
from datetime import timedelta

from harness import T0, call, once

BOOK = "reflection/playbook.md"
ARCHIVE = "reflection/playbook-archive.md"


def day(number, hour=9):
    """Day 0 is 2026-03-10."""
    return T0.replace(hour=hour) + timedelta(days=number)


def lesson(text, section="Do", basis="said"):
    return {"text": text, "section": section, "basis": basis}


class Nights:
    def __init__(self, world):
        self.world, self.ghost = world, world.ghost
        self.lessons = {}  # what the reviewer draws from a chat that holds these words
        self.opposed = []  # pairs of texts that it takes for contradictions
        self.changes = {}  # what the auditor makes of the entry that holds these words
        self.broken = {}  # its reply to any request that holds these words
        self.asked = []
        world.play = self.play

    def play(self, request):
        if not request.schema or "kind" in request.schema["properties"]:
            return once(call("nothing_to_save"))(request) if request.tools else '{"kind":"moment"}'
        kind, prompt = request.schema["required"][0], request.turns[-1].content
        whole = "\n".join(turn.content for turn in request.turns) + kind
        for words, reply in self.broken.items():
            if words in whole:
                return reply
        self.asked.append((kind, prompt))
        return json.dumps(getattr(self, f"_{kind}")(prompt))

    def _outcome(self, prompt):
        found = [x for words, drawn in self.lessons.items() if words in prompt for x in drawn]
        return {"outcome": "Helped", "win": "Quick", "fail": "", "score": 7, "lessons": found}

    def _clash(self, old, new):
        return any(a in old and b in new for x in self.opposed for a, b in (x, x[::-1]))

    def _pairs(self, prompt):
        old, new = (re.findall(r"(?m)^(\d+)\. (.*)", part) for part in prompt.split("Lessons:"))
        clashes = [(int(n), int(e)) for n, b in new for e, a in old if self._clash(a, b)]
        return {"pairs": [{"lesson": n, "entry": e, "relation": "contradicts"} for n, e in clashes]}

    def _new(self, prompt):
        return {"new": "contradicts" if self._clash(*prompt.split("\nNew:")) else "unrelated"}

    def _changes(self, prompt):
        return {
            "changes": [
                {"entry": int(number), "reason": "Stale.", "text": text, "quote": 1}
                for number, line in re.findall(r"(?m)^(\d+)\. \[.*?\] (.*)", prompt)
                for words, text in self.changes.items()
                if words in line
            ]
        }

    def _entry(self, prompt):
        stale = any(words in prompt.split("\n")[0] for words in self.changes)
        return {"entry": "contradicted" if stale else "holds"}

    def _topics(self, prompt):
        return {"topics": []}

    def chat(self, chat, number, text, *drawn, vote=None, reply="Here you are.", hour=9):
        time = day(number, hour)
        self.world.say(text, chat=chat, time=time)
        self.world.say(reply, chat=chat, role="assistant", time=time + timedelta(minutes=1))
        if vote is not None:
            self.ghost.score(chat, vote, at=time + timedelta(minutes=2))
        if drawn:
            self.lessons[text] = list(drawn)

    def night(self, number, hour=3):
        """The runs of the review and the audit, in a tick at that time."""
        runs = self.ghost.tick(day(number, hour))
        return [run for run in runs if run.agent in ("nightly-review", "deep-reflection")]

    def type(self, path, text, number=0):
        self.world.write(path, text)
        os.utime(self.world.root / path, (day(number).timestamp(),) * 2)

    @property
    def reviewed(self):
        return [prompt for kind, prompt in self.asked if kind == "outcome"]

    @property
    def entries(self):
        exists = (self.world.root / BOOK).exists()
        return re.findall(r"(?m)^- (.*?)\r?$", self.world.read(BOOK)) if exists else []
