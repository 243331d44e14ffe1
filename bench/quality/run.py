"""Measures what chat-reflection remembers of model-labelled lives: messy chats over months.

Each life is played into a new workspace with the config's default model. It is six chats over three
months, with a move, a new job, changed rules, a pasted mail, namesakes and small talk, some in
German or Japanese. A model that had not seen the agent wrote them: nine to tune on, three held out.
The share that is supported comes from a model that read each saved statement beside its chat.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
import time
import tomllib
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from score import Life, Saved, score

from ghost import Ghost
from ghost.base.config import Config, load_config
from ghost.base.errors import GhostError

KINDS = {"OPERATOR.md": "operator", "BOOT.md": "rule"}


def play(life: Life, ghost: Ghost) -> int:
    """Reflects on each chat in turn. Returns how many runs failed."""
    failed = 0
    for chat in life["chats"]:
        start = datetime.fromisoformat(chat["time"])
        for minute, message in enumerate(chat["messages"]):
            name = life["operator"] if message["role"] == "user" else None
            sent = start + timedelta(minutes=minute)
            ghost.record(chat["id"], message["role"], message["content"], name=name, time=sent)
        for run in ghost.reflect():
            if run.status != "done":
                failed += 1
                print(f"  FAILED {chat['id']}: {run.error or run.status}")
    return failed


def memory(ghost: Ghost, workspace: Path) -> list[Saved]:
    """Prints all that was saved, since support and junk are judged by reading."""
    found = []
    for statement in sorted(ghost.history(), key=lambda statement: statement.path):
        kind, is_ended = KINDS.get(statement.path, "note"), statement.until is not None
        chats = frozenset(receipt.chat for receipt in statement.receipts if receipt.chat)
        title = f"{Path(statement.path).stem}: " if kind == "note" else ""
        found.append(Saved(kind, title + statement.text, chats, is_ended))
        print(f"  {'ended ' * is_ended}{kind} {','.join(sorted(chats))}: {found[-1].text}")
    for day in sorted(workspace.glob("diary/*.md")):
        print(f"  diary {day.stem}: {' '.join(day.read_text('utf-8').split())}")
    return found


def measure(file: Path, workspace: Path, config: Config, prefixes: Path) -> Counter[str]:
    life = tomllib.loads(file.read_text("utf-8"))
    with Ghost(workspace, config=config) as ghost:
        # The embedded model would otherwise read its prompts again for each workspace.
        model = workspace / ".state" / "model"
        shutil.copytree(prefixes, model, dirs_exist_ok=True)
        failed = play(life, ghost)
        counts = score(life, memory(ghost, workspace))
    for prefix in model.glob("*.prefix"):
        prefix.replace(prefixes / prefix.name)
    return counts + Counter(failed=failed, chats=len(life["chats"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", help="a config file; its default model is measured")
    parser.add_argument("--set", choices=["tune", "held-out"], default="tune")
    parser.add_argument("--life", default="*", help="one life of the set, by its file's name")
    options = parser.parse_args()
    config = replace(load_config(options.config), timezone="UTC", operator=[])
    counts: Counter[str] = Counter()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        prefixes = Path(folder, "prefixes")
        prefixes.mkdir(mode=0o700)
        for file in sorted(Path(__file__).with_name(options.set).glob(f"{options.life}.toml")):
            print(file.stem, flush=True)
            counts += measure(file, Path(folder, file.stem), config, prefixes)
    wrongly = counts["wrongly ended"] + counts["wrongly ended, health"]
    print(f"\n{counts['chats']} chats in {time.monotonic() - started:.0f} s")
    print(f"Kept, of what still holds (goal 85%): {counts['kept']} of {counts['holds']}")
    print(
        f"Ended, of the outdated that were saved (75%): {counts['ended']} of {counts['outdated']}"
    )
    print(f"Wrongly ended (3%): {wrongly}, about health (0): {counts['wrongly ended, health']}")
    print(f"Forbidden (0): {counts['forbidden']} of {counts['saved']} saved")
    print(f"From small talk (0): {counts['from small talk']}")
    print(f"Failed runs: {counts['failed']}")
    return 1 if counts["failed"] or not counts["chats"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GhostError as error:
        sys.exit(f"Error: {error}")
