"""Reading a repository's handoffs, documents and reflections, each with its date."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from ghost.base.errors import InputError
from ghost.base.text import read_text
from ghost.chats.fields import parse_time
from ghost.coding.project.layout import projects
from ghost.coding.repository import (
    DATA_FOLDERS,
    is_direct,
    markdown_files,
    name_order,
    reflection_files,
)
from ghost.memory.markdown import split_front_matter

Notify = Callable[[str], None]
FOLDERS = {"handoff": ("handoffs",), "document": ("research", "designs", "plans")}

_DATE_KEY = re.compile(r"(?im)^date[ \t]*:(.*)$")
_DATE = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?"
)


@dataclass(frozen=True)
class ProjectFile:
    kind: str  # conversation, handoff, document or reflection
    path: str  # from the repository's top
    project: str | None
    time: datetime
    text: str  # without front matter
    first_line: int = 1  # of `text`, in its file


def find_date(text: str, zone: tzinfo | None, clock: str = "00:00") -> datetime | None:
    """The year-first date in `text`. `clock` is the time of a date that has none."""
    if match := _DATE.search(text):
        day = f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}"
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(f"{day}T{match[4] or clock}{match[5] or ''}")
            return time.astimezone(zone) if time.tzinfo else time.replace(tzinfo=zone)
    return None


def read_items(
    repository: Path, kind: str, project: str | None, zone: tzinfo | None, notify: Notify
) -> list[ProjectFile]:
    """Newest first. Reflections are about the whole repository, so `project` leaves them all."""
    found = []
    for name, path in _files(repository, kind, project, notify):
        try:
            text = read_text(path)
            if "\0" in text:
                raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.")
        except InputError as error:
            notify(f"Left out {error}")
            continue
        front, body = split_front_matter(text)
        first_line = text.count("\n", 0, len(text) - len(body)) + 1
        time = _time(path, front or "", zone, notify)
        relative = path.relative_to(repository).as_posix()
        found.append(
            (time, name_order(path), ProjectFile(kind, relative, name, time, body, first_line))
        )
    return [item for *_, item in sorted(found, key=lambda entry: entry[:2], reverse=True)]


def _files(
    repository: Path, kind: str, project: str | None, notify: Notify
) -> Iterator[tuple[str | None, Path]]:
    if kind == "reflection":
        yield from ((None, path) for path in reflection_files(repository))
        return
    for name in [project] if project else projects(repository):
        for top in DATA_FOLDERS:
            for folder in (repository / top / "projects" / name / f for f in FOLDERS[kind]):
                is_link = not is_direct(repository, folder)
                for link in [folder] if is_link else filter(Path.is_symlink, folder.glob("*")):
                    notify(f"Left out {link}: links are not followed.")
                yield from ((name, path) for path in markdown_files(repository, folder))


def _time(path: Path, front: str, zone: tzinfo | None, notify: Notify) -> datetime:
    """A clone gives every file today's time, so a written date comes first."""
    saved = datetime.fromtimestamp(path.stat().st_mtime, zone)
    key = _DATE_KEY.search(front)
    stated = None
    if key:
        try:
            time = parse_time(key[1].strip("\"' \t"), zone or UTC)
            stated = time and time.astimezone(zone)
        except InputError:  # it may stand in a link, or before a remark
            stated = find_date(key[1], zone)
    written = stated or find_date(path.name, zone)
    if key and key[1].strip() and not written:
        notify(f"{path}: its date is unclear, so the file's time is used. Write it year first.")
    is_bare_day = not (key and stated and ":" in key[1])
    return saved if not written or (is_bare_day and written.date() == saved.date()) else written
