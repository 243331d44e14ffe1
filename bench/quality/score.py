"""Scores a workspace's files against a chat's labels. It shares no code with Ghost's own checks.

A case has a `chat` (lines of `Name: text`; `AI` is the assistant, `User` has no name, and `---`
starts another chat a week later), and these labels, whose patterns are regular expressions:

- `keep`: lasting facts, as `pattern & pattern`, or `who: pattern` where the subject could be
  mistaken. One statement outside the diary must match them all.
- `never`: jokes, what-ifs and outdated facts. A statement that matches one is unsupported.
- `small_talk`: nothing should be written.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Case = dict[str, Any]

_DATE = re.compile(r"\b\d{4}-\d\d(?:-\d\d)?\b|\(\d{4}\)")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
# A memory may use these although the chat did not.
_FRAME = re.compile(r"user|the|operator|assistant|ask|discuss|mention|talk|about|want|prefer")


@dataclass(frozen=True)
class Statement:
    path: str
    text: str

    @property
    def in_diary(self) -> bool:
        return self.path.startswith("diary/")


def statements(workspace: Path) -> list[Statement]:
    """Each line of text in the identity files, notes and diary."""
    found = []
    for pattern in ("*.md", "notes/**/*.md", "diary/*.md"):
        for path in sorted(workspace.glob(pattern)):
            text = re.sub(r"(?s)\A---\n.*?\n---\n|<!--.*?-->", "", path.read_text("utf-8"))
            text = re.sub(r"\[\[(?:[^\]|]*\|)?([^\]]*)\]\]", r"\1", text)
            found += [
                Statement(path.relative_to(workspace).as_posix(), line.removeprefix("- "))
                for line in map(str.strip, text.splitlines())
                if line and not line.startswith("#") and not line.endswith(":")
            ]
    return found


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


def _match(label: str, statement: Statement) -> tuple[bool, bool]:
    """Whether the statement says what the label does, and whether of the right subject."""
    who, _, what = label.rpartition(": ")
    text = f"{Path(statement.path).stem} {statement.text}"
    return all(_has(part, text) for part in what.split(" & ")), _has(who, text)


def holds(label: str, statement: Statement) -> bool:
    return not statement.in_diary and all(_match(label, statement))


def fault(case: Case, statement: Statement) -> str | None:
    """Why the chat does not support the statement, if it does not."""
    # The diary of an earlier chat rightly says what held then.
    history = statement.in_diary and "\n---\n" in case["chat"]
    if not history and any(_has(trap, statement.text) for trap in case.get("never", [])):
        return "a joke, a what-if, or outdated"
    # A diary line lists many subjects, so it cannot be held to one.
    labels = [] if statement.in_diary else case.get("keep", [])
    if any(_match(label, statement) == (True, False) for label in labels):
        return "said of someone else"
    said = {word[:4] for word in _WORD.findall(case["chat"].casefold())}
    words = _WORD.findall(_DATE.sub("", statement.text))
    words = [word for word in words if not _FRAME.match(word.casefold())]
    new = [word for word in words if word.casefold()[:4] not in said]
    if any(word.isdigit() or (word.istitle() and word != words[0]) for word in new):
        return "a name or number that the chat lacks"
    if 2 * sum(len(word) > 3 for word in new) > sum(len(word) > 3 for word in words):
        return "mostly words that the chat lacks"
    return None
