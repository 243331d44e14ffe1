"""file_read, file_write and file_edit, and the paths that they may reach."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ghost.base.config import Config
from ghost.base.errors import InputError, Refusal
from ghost.base.paths import (
    FOLDERS,
    IDENTITY_FILES,
    may_lead_out,
    other_spelling,
    real_path,
    standard_path,
)
from ghost.base.secrets import mask
from ghost.base.text import read_text
from ghost.base.workspace import BUNDLED, Workspace
from ghost.memory.blocks import kind_of, without_ids
from ghost.memory.changes import ChangeSet, read_plain
from ghost.memory.conflicts import without_unmerged_blocks
from ghost.memory.merge import plain
from ghost.memory.reviews import is_review, without_self_score
from ghost.tools.tool import TEXT, Scope, Tool, schema
from ghost.tools.without_receipts import without_receipts

_OWNERS = {
    "diary": "Use diary_append.",
    "notes": "Use note_write.",
    "references": "References are made from the pages that notes cite: use note_write.",
    ".web-cache": "Use web_fetch.",
    "reflection/playbook.md": "Use playbook_update.",
    "agents": "No tool writes there.",
    "skills": "No tool writes there.",
    **dict.fromkeys(IDENTITY_FILES, "Use identity_update."),
}


@dataclass(frozen=True)
class FileExcerpt:
    path: str
    text: str
    more: str  # how to read on, if lines are left
    is_exact: bool  # the whole file, with nothing masked


def _within(path: Path, place: Path) -> bool:
    """Letter case aside, since the workspace may lie on, or sync to, a disk that ignores it."""
    return Path(str(path).casefold()).is_relative_to(str(place.resolve()).casefold())


def _named(root: Path, real: Path) -> Path:
    """A file's path in the workspace. Raises ValueError if it has none."""
    if not real.is_relative_to(root) and real.suffix.lower() == ".md":
        for name in (*IDENTITY_FILES, *(other_spelling(root, top) or top for top in FOLDERS)):
            target = (root / name).resolve()
            if real.is_relative_to(target) and may_lead_out(name, target):
                return name / real.relative_to(target)
    return real.relative_to(root)


def locate(workspace: Workspace, config: Config, given: str) -> str:
    """The path within the workspace, with links followed."""
    root = workspace.root
    try:
        # The shell shows the workspace under this name.
        local = given if Path(given).is_relative_to(root) else given.removeprefix("/workspace/")
        real = (root / real_path(root, local)).resolve()
        closed = workspace.folder_of(real)
        relative = real.relative_to(closed) if closed else _named(root, real)
    except (ValueError, OSError, RuntimeError):
        raise Refusal(f"{given!r} is outside the workspace.") from None
    hidden = any(part.startswith(".") and part != ".web-cache" for part in relative.parts)
    private = [workspace.state, *filter(None, [config.path])]
    if hidden or any(_within(real, place) for place in private):
        raise Refusal(f"{given} is closed to tools, like .state, the config and all hidden files.")
    if any(len(part.encode()) > 255 for part in relative.parts):
        raise Refusal("That file name is too long.")
    if closed and real.suffix.lower() != ".md":
        raise Refusal(f"Only the Markdown files of {closed} can be read.")
    return str(real) if closed else relative.as_posix()


def _writable(scope: Scope, given: str) -> str:
    path = locate(scope.workspace, scope.config, given)
    root = scope.workspace.root
    if closed := scope.workspace.folder_of(path):
        raise Refusal(f"{closed} is read-only.")
    if twin := other_spelling((root / path).parent, Path(path).name):
        raise Refusal(f"{path} differs from {twin} only by letter case. Use that name or another.")
    for place, advice in _OWNERS.items():
        if _within((root / path).resolve(), root / place) or _within(
            root / standard_path(path), root / place
        ):
            raise Refusal(f"The file tools cannot write {place}. {advice}")
    # Staged paths have had their links followed, so comparing the text is enough.
    above = {str(place).casefold() for place in (path, *Path(path).parents)}
    for other in scope.changes.changes:
        if other != path and (other.casefold() in above or other.startswith(f"{path}/")):
            raise Refusal(f"{path} clashes with {other}, which this run wrote.")
    return path


def read_file(
    workspace: Workspace,
    config: Config,
    given: str,
    offset: int = 1,
    limit: int | None = None,
    changes: ChangeSet | None = None,
    hides_receipts: bool = False,
) -> FileExcerpt:
    """Masked lines of a file that tools may reach: as saved, or as a run's `changes` have it."""
    path = locate(workspace, config, given)
    text = changes.read(path) if changes else read_plain(workspace.root / path)
    text = text and (without_ids(without_unmerged_blocks(text)) if kind_of(path) else text)
    if text is None and path.startswith("skills/") and (BUNDLED / path).is_file():
        try:
            text = read_text(BUNDLED / path)
        except InputError as error:
            raise Refusal(str(error)) from error
    if text is None:
        raise Refusal(f"There is no file {path}.")
    shown = without_receipts(text) if hides_receipts else text
    masked = mask(without_self_score(shown) if is_review(path) else shown)
    lines = re.findall(r".*\n|.+", masked)
    start = max(offset, 1) - 1
    end = start + (len(lines) if limit is None else limit)
    if start and start >= len(lines):
        raise Refusal(f"{path} ends at line {len(lines)}.")
    left = len(lines) - end
    more = f"[{left} more lines: go on with offset {end + 1}]" if left > 0 else ""
    is_exact = start == 0 and left <= 0 and masked == text
    return FileExcerpt(path, "".join(lines[start:end]), more, is_exact)


def _read(scope: Scope, args: dict[str, Any]) -> str:
    offset, limit = args.get("offset", 1), args.get("limit")
    path, hides = args["path"], not scope.grants.has("chats")
    found = read_file(scope.workspace, scope.config, path, offset, limit, scope.changes, hides)
    # Written back from a masked copy, a file would lose the secrets that a person keeps in it.
    if found.is_exact:
        scope.seen.add(found.path)
    scope.pages.open_reference(found.path, scope.changes.staged.get(found.path))
    return found.text + found.more


def _write(scope: Scope, args: dict[str, Any]) -> str:
    path = _writable(scope, args["path"])
    if scope.by_model and path not in scope.seen and scope.changes.read(path):
        raise Refusal(f"{path} exists, and you have not seen all of it. Read it, or use file_edit.")
    scope.changes.write(path, args["content"])
    scope.seen.add(path)
    return f"Wrote {path}."


def _edit(scope: Scope, args: dict[str, Any]) -> str:
    path = _writable(scope, args["path"])
    text, old = scope.changes.read(path), plain(args["old_string"])
    if text is None:
        raise Refusal(f"There is no file {path}.")
    if text.count(old) != 1:
        raise Refusal(f"`old_string` must occur once in {path}, not {text.count(old)} times.")
    scope.changes.write(path, text.replace(old, args["new_string"]))
    return f"Edited {path}."


FILE_READ = Tool(
    "file_read",
    "Read a workspace file; optionally `limit` lines from line `offset`.",
    schema(
        {"path": TEXT},
        offset={"type": "integer", "minimum": 0},
        limit={"type": "integer", "minimum": 1},
    ),
    _read,
)
FILE_WRITE = Tool(
    "file_write",
    "Write a workspace file. Not for notes, the diary or identity files.",
    schema({"path": TEXT, "content": TEXT}),
    _write,
)
FILE_EDIT = Tool(
    "file_edit",
    "Replace text that occurs once in a workspace file.",
    schema({"path": TEXT, "old_string": {**TEXT, "minLength": 1}, "new_string": TEXT}),
    _edit,
)
