"""Receipts as files hold them, so that a copy of the workspace without .state has them too.

A note lists them under `evidence`, each with the blocks that rest on it. Identity files, the
playbook and the diary have no front matter, so theirs lie in .receipts/, one JSON object to a line.
"""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from ghost.base.errors import InputError
from ghost.memory.blocks import OWN_ID, is_own_id, kind_of
from ghost.memory.markdown import split_front_matter
from ghost.memory.note import Note, as_list
from ghost.store.statements import Receipt, Record

FOLDER = ".receipts"
BY_HAND = "hand"
_NAMES = [column.name for column in fields(Receipt)]


def side_file(path: str) -> str | None:
    if kind_of(path) == "diary":
        return f"{FOLDER}/{PurePosixPath(path).with_suffix('.jsonl')}"
    apart = kind_of(path) in ("identity", "playbook")
    return f"{FOLDER}/{PurePosixPath(path).stem}.jsonl" if apart else None


def in_note(text: str) -> list[Any]:
    try:
        return as_list(Note.parse(text).fields.get("evidence"))
    except InputError:  # search and `doctor` report such a file
        return []


def named_ids(text: str) -> set[str]:
    """Ghost's ids in a note's receipts. It reads no YAML, which is slow and may be broken."""
    yaml = split_front_matter(text)[0] or ""
    return set(re.findall(rf"\b{OWN_ID}\b", yaml.partition("evidence:")[2]))


def head_without(text: str) -> str:
    """A note's front matter less the receipts that Ghost wrote, which are slow to parse."""
    yaml = split_front_matter(text)[0] or ""
    return f"---\n{re.sub(r'(?m)^ *- [{]quote: .*[}]$', '', yaml)}---\n"


def in_side_file(text: str) -> list[Any]:
    items = []
    for line in text.splitlines():
        with suppress(ValueError, RecursionError):  # such as the markers of a git merge
            items.append(json.loads(line))
    return items


def side_text(items: Sequence[Any]) -> str | None:
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items) or None


def read(item: Any) -> tuple[Receipt | None, list[str]]:
    """The receipt that an item is, if it is one, and the blocks that rest on it."""
    if not isinstance(item, dict):
        return None, []
    given = {name: str(item[name]) for name in _NAMES if item.get(name) is not None}
    try:
        datetime.fromisoformat(given.get("time", "")).timestamp()
    except (ValueError, OverflowError):
        return None, []
    return Receipt(**{"quote": "", "by": ""} | given), list(map(str, as_list(item.get("blocks"))))


def updated(
    items: Sequence[Any], standing: Iterable[Record], known: Collection[Receipt]
) -> list[Any]:
    """`items` as they should be for these statements. `known` is what others may have left there.

    A statement is listed with its first receipts only, so saying it again changes no file.
    """
    wanted: dict[Receipt, list[str]] = {}
    for record in standing:
        for receipt in _listed(record):
            blocks = wanted.setdefault(receipt, [])
            blocks += [record.block] if record.block and record.block not in blocks else []
    kept = []
    for item in items:
        found, blocks = read(item)
        if found in wanted and set(blocks) == set(wanted[found]):
            del wanted[found]
        elif blocks or found in known or found in wanted:
            continue
        kept.append(item)
    return kept + [
        {key: value for key, value in (asdict(receipt) | {"blocks": blocks}).items() if value}
        for receipt, blocks in wanted.items()
    ]


def _listed(record: Record) -> tuple[Receipt, ...]:
    if not record.is_typed:
        return next((event.receipts for event in record.supports if event.receipts), ())
    if not is_own_id(record.block):
        return ()
    # Without this, a copy would take a person's correction for the statement that it replaced.
    time = datetime.fromtimestamp(record.since, UTC).isoformat(timespec="seconds")
    return (Receipt("", BY_HAND, time),)
