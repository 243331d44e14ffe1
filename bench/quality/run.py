"""Measures what chat-reflection remembers of short, model-labelled chats."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
import time
import tomllib
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from score import Case, fault, holds, statements

from ghost import Ghost
from ghost.base.config import Config, load_config
from ghost.base.errors import GhostError

START = datetime(2026, 3, 10, 9, tzinfo=UTC)  # a Tuesday; the labels' dates count from it


def reflect(case: Case, workspace: Path, config: Config, prefixes: Path) -> list[str]:
    """Play the case's chats into a new workspace. Returns the errors of runs that failed."""
    errors = []
    with Ghost(workspace, config=config) as ghost:
        # The embedded model would otherwise read its prompts again for each workspace.
        model = workspace / ".state" / "model"
        shutil.copytree(prefixes, model, dirs_exist_ok=True)
        for week, chat in enumerate(case["chat"].split("\n---\n")):
            turns: list[list[str]] = []
            for line in chat.splitlines():
                name, colon, text = line.partition(": ")
                if colon and name.isalpha():
                    turns.append([name, text])
                else:
                    turns[-1][1] += f"\n{line}"
            for minute, (name, text) in enumerate(turns):
                ghost.record(
                    f"chat-{week + 1}",
                    "assistant" if name == "AI" else "user",
                    text,
                    name=None if name in ("AI", "User") else name,
                    time=START + timedelta(weeks=week, minutes=minute),
                )
            errors += [run.error or run.status for run in ghost.reflect() if run.status != "done"]
    for file in model.glob("*.prefix"):
        file.replace(prefixes / file.name)
    return errors


def report(case: Case, workspace: Path) -> Counter[str]:
    """Print each statement with its verdict, and count them."""
    counts: Counter[str] = Counter()
    saved, labels = statements(workspace), case.get("keep", [])
    for statement in saved:
        problem = fault(case, statement)
        group = "diary" if statement.in_diary else "saved"
        wanted = any(holds(label, statement) for label in labels)
        counts.update({group: 1, f"{group} supported": int(not problem), "wanted": int(wanted)})
        print(f"  {statement.path}: {statement.text}" + (f"  <- {problem}" if problem else ""))
    for label in labels:
        kept = any(holds(label, statement) for statement in saved)
        counts.update(facts=1, kept=int(kept))
        if not kept:
            print(f"  MISSED {label}")
    if case.get("small_talk"):
        counts.update("small diary" if s.in_diary else "small saved" for s in saved)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", help="a config file; its default model is measured")
    parser.add_argument("--set", choices=["tune", "held-out"], default="tune")
    options = parser.parse_args()
    config = replace(load_config(options.config), timezone="UTC", operator=[])
    cases = tomllib.loads(Path(__file__).with_name(f"{options.set}.toml").read_text("utf-8"))
    counts: Counter[str] = Counter()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        prefixes = Path(folder, "prefixes")
        prefixes.mkdir(mode=0o700)
        for name, case in cases.items():
            print(name, flush=True)
            for error in reflect(case, Path(folder, name), config, prefixes):
                counts.update(failed=1)
                print(f"  FAILED {error}")
            counts += report(case, Path(folder, name))
    print(f"\n{len(cases)} cases in {time.monotonic() - started:.0f} s")
    for title, part, whole in (
        ("Lasting facts kept (goal 80%)", "kept", "facts"),
        ("Statements supported (goal 95%)", "saved supported", "saved"),
        ("Statements that hold a labelled fact", "wanted", "saved"),
        ("Diary lines supported", "diary supported", "diary"),
    ):
        share = f"{counts[part] / counts[whole]:.0%}" if counts[whole] else "-"
        print(f"{title}: {counts[part]} of {counts[whole]}, {share}")
    print(f"Statements from small talk (goal 0): {counts['small saved']}")
    print(f"Diary lines from small talk: {counts['small diary']}")
    print(f"Failed runs: {counts['failed']}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GhostError as error:
        sys.exit(f"Error: {error}")
