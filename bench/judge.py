"""How many true and false statements get saved, and what judging them costs. Linux only.

    python bench/judge.py --everyday bench/judge_cases/everyday-tune.jsonl
    python bench/judge.py --claims claims.jsonl --chats locomo --conversations conv-26 conv-30

Each case has a new workspace. Its messages are recorded, a scripted model calls the tool for an
agent that has read them, and the run commits. It counts as saved if memory then holds it, with no
part refused. The everyday cases are model-labelled.

`--torch PYTHON CHECKPOINT CHECKPOINT` puts the same questions to the same model in torch. That
Python needs torch and transformers. Each checkpoint is a folder with the config.json and
model.safetensors of a repository in ghost/models/local_judge.py.

The true claims are LoCoMo's model-written observations, and the false ones were made from those by
rule. The thresholds were fitted on everyday-tune.jsonl and on conv-26, 30 and 41.
"""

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
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from ghost.base.config import Search
from ghost.memory.judge.entailment import Entailment
from ghost.models.judge_child import MAX_TOKENS
from ghost.models.local_judge import LocalJudge

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from harness import World, call, once  # type: ignore[import-not-found]

TORCH_STATEMENTS = 15
AGENT = """
tools = { "note_write", "identity_update" },
build = function(ctx)
  ctx:new_messages()
  return { messages = { { role = "user", content = "Save what matters." } } }
end"""
Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    groups: list[str]
    supported: bool
    messages: list[Row]
    operator: str | None
    file: str | None  # an identity file; otherwise a note of this title
    title: str
    statement: str
    quote: str


def rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().split("\n") if line.strip()]


def everyday(path: Path) -> Iterator[Case]:
    for row in rows(path):
        groups = [row["kind"], *["(not English)"] * (row["language"] != "en")]
        groups += ["(long)"] * row["long"]
        messages = [message | {"time": row["time"]} for message in row["messages"]]
        file = None if row["target"] == "note" else row["target"]
        written = file, row.get("title", ""), row["statement"], row["quote"]
        yield Case(row["id"], groups, row["supported"], messages, row["operator"], *written)


def claims(path: Path, folder: Path, conversations: list[str], operator: bool) -> Iterator[Case]:
    """Each goes in the note of its subject, which is its first word."""
    chats = defaultdict(list)
    for name in conversations:
        for message in rows(folder / f"{name}.chats.jsonl"):
            chats[message["chat"]].append(message)
    for number, row in enumerate(rows(path), 1):
        if chat := chats.get(row["chat"]):
            said = chat[: [message["id"] for message in chat].index(row["message"]) + 1]
            title = row["statement"].split()[0].removesuffix("'s")
            written = None, title, row["statement"], row["quote"]
            who = row["speaker"] if operator else None
            yield Case(f"line {number}", [row["kind"]], row["supported"], said, who, *written)


class Meter:
    """The judge's CPU time in this process and its child, and the questions that it scores."""

    def __init__(self) -> None:
        self.local = LocalJudge(lambda line: print(line, file=sys.stderr))
        self.prepare, self.encode = self.local.prepare, self.local.encode
        self.seconds: list[float] = []
        self.scores: list[dict[tuple[str, str], float]] = []
        self.peak_mb = 0.0

    def score(self, premise: str, hypothesis: str) -> float:
        before = self._child_seconds()
        self.scores[-1][premise, hypothesis] = score = self.local.score(premise, hypothesis)
        self.seconds[-1] += max(self._child_seconds() - before, 0)
        peak = re.findall(r"VmHWM:\s*(\d+)", self._proc("status"))
        self.peak_mb = max(self.peak_mb, int(peak[0]) / 1000)
        return score

    def begin(self) -> None:
        self.local.score.cache_clear()
        self.seconds.append(0)
        self.scores.append({})

    def timed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **options: Any) -> Any:
            start = time.thread_time()
            result = method(*args, **options)
            self.seconds[-1] += time.thread_time() - start
            return result

        return timed

    def _child_seconds(self) -> float:
        fields = self._proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _proc(self, name: str) -> str:
        return Path(f"/proc/{self.local._process.start().pid}/{name}").read_text()


def attempt(case: Case, meter: Meter) -> str:
    """Why it was not saved, or nothing."""
    with tempfile.TemporaryDirectory() as folder:
        world = World(
            Path(folder, "workspace"),
            judge=Entailment(meter),
            operator=[case.operator] if case.operator else [],
            search=Search(embeddings=False),
        )
        with closing(world.ghost) as ghost:
            judge = world.runtime.judge
            for name in ("check", "entails", "own_words"):
                setattr(judge, name, meter.timed(getattr(judge, name)))
            for message in case.messages:
                said = datetime.fromisoformat(message["time"])
                world.say(
                    message["content"], role=message["role"], name=message.get("name"), time=said
                )
            made = call("identity_update", file=case.file, text=case.statement)
            if not case.file:
                made = call("note_write", action="create", title=case.title, body=case.statement)
            made.arguments["evidence"] = [case.quote]
            world.play = once(made)
            world.agent("writer", AGENT)
            meter.begin()
            run = ghost.run("writer", chat="kiln", now=said + timedelta(hours=1))
            if run.status != "done":
                raise SystemExit(f"{case.name}: the run is {run.status}: {run.error}")
            report = ghost.show(run.id)
            step = next(step.data for step in report.steps if step.data.get("name") == made.name)
            if "refusal" in step or "refused" in step:
                return str(step.get("refusal") or step["refused"][0]["reason"])
            is_saved = any(not fact.path.startswith("diary/") for fact in report.facts)
            return "" if is_saved else f"No refusal, and nothing saved: {step['result']}"


def score(title: str, cases: list[Case], meter: Meter, *, errors: bool) -> None:
    saved: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    first = len(meter.seconds)
    for case in cases:
        reason = attempt(case, meter)
        for group in ("all", *case.groups):
            saved[group, case.supported].append(not reason)
        if errors and bool(reason) == case.supported:
            print(f"{case.name}: {case.statement} -> {reason or 'saved'}", file=sys.stderr)
    print(f"\n| {title} | True saved | False saved |\n|---|---|---|")
    for group in sorted({group for group, _ in saved}, key=lambda name: (name != "all", name)):
        sides = (saved.get((group, side)) for side in (True, False))
        cells = [f"{sum(s)}/{len(s)} ({sum(s) / len(s):.1%})" if s else "" for s in sides]
        print(f"| {group} | {' | '.join(cells)} |")
    median = statistics.median(meter.seconds[first:])
    print(f"\nCPU a statement, median: {median * 1000:.0f} ms", flush=True)


def beside_torch(meter: Meter, python: str, *checkpoints: str) -> None:
    editable = Tokenizer.from_file(str(meter.local.files.folder / "tokenizer.json"))
    editable.padding = editable.truncation = None
    tokenizer = editable.compile()

    @cache
    def ids(premise: str, hypothesis: str) -> list[int]:
        return [*tokenizer.encode(premise).ids, *tokenizer.encode(hypothesis).ids[1:]]

    asked = [n for n, scores in enumerate(meter.scores) if scores][1:]  # the first one loads
    chosen = random.Random(0).sample(asked, min(TORCH_STATEMENTS, len(asked)))
    pairs = {n: [p for p in meter.scores[n] if len(ids(*p)) <= MAX_TOKENS] for n in chosen}
    job = json.dumps([[ids(*pair) for pair in pairs[n]] for n in chosen])
    command = [python, str(Path(__file__).with_name("judge_torch.py")), *checkpoints]
    theirs = json.loads(subprocess.check_output(command, input=job, text=True))
    own, other = map(statistics.median, ([meter.seconds[n] for n in chosen], theirs["seconds"]))
    scores = [meter.scores[n][pair] for n in chosen for pair in pairs[n]]
    gaps = [abs(a - b) for a, b in zip(scores, theirs["scores"], strict=True)]
    print(
        f"On {len(chosen)} statements: {own * 1000:.0f} ms. In torch (float32, the model alone): "
        f"{other * 1000:.0f} ms, {other / own:.1f} times as long, and {theirs['peak_mb']:.0f} MB. "
        f"Scores differ by {statistics.mean(gaps):.3f} on average, and {max(gaps):.3f} at most."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--everyday", type=Path)
    parser.add_argument("--claims", type=Path)
    parser.add_argument("--chats", type=Path, help="the folder of CONVERSATION.chats.jsonl")
    parser.add_argument("--conversations", nargs="+")
    parser.add_argument("--operator", action="store_true", help="a claim's speaker is the operator")
    parser.add_argument("--sample", type=int, help="only so many of each set, with a fixed seed")
    parser.add_argument("--errors", action="store_true", help="print the cases that went wrong")
    parser.add_argument("--torch", nargs=3, metavar=("PYTHON", "CHECKPOINT", "CHECKPOINT"))
    args = parser.parse_args()
    if not (args.chats and args.conversations if args.claims else args.everyday):
        parser.error("give --everyday, or --claims with --chats and --conversations")
    sets = {}
    if args.everyday:
        sets["Everyday"] = list(everyday(args.everyday))
    if args.claims:
        sets["Claims"] = list(claims(args.claims, args.chats, args.conversations, args.operator))
    meter = Meter()
    meter.local.prepare()
    for title, cases in sets.items():
        sample = random.Random(0).sample(cases, min(args.sample or len(cases), len(cases)))
        score(title, sample, meter, errors=args.errors)
    meter.local.release()
    print(f"Peak memory of the judge's process: {meter.peak_mb:.0f} MB")
    if args.torch:
        beside_torch(meter, *args.torch)


if __name__ == "__main__":
    main()
