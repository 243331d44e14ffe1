"""Finding agents and skills. The workspace's own come before the bundled ones."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ghost.base.errors import InputError, suggest
from ghost.base.text import one_line, read_text
from ghost.base.workspace import BUNDLED, Workspace, placed

AGENT_FILE = "agent.lua"
SKILL_FILES = ("skill.md", "SKILL.md")
MAX_SKILL_DEPTH = 4  # how many folders down from skills/ a skill or an agent may lie

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str  # without front matter
    path: Path  # its skill.md


def list_agents(workspace: Workspace) -> dict[str, Path]:
    """Each agent's folder, by name."""
    found: dict[str, Path] = {}
    for top, file in _agent_files(workspace):
        if _is_inside(top, file):
            found.setdefault(file.parent.name, file.parent)
    return dict(sorted(found.items()))


def find_agent(workspace: Workspace, name: str) -> Path:
    """The folder that holds the agent's agent.lua."""
    return _find("agent", name, _agent_files(workspace)).parent


def find_skill(workspace: Workspace, name: str) -> Skill:
    path = skill_path(workspace, name)
    front_matter, body = _split(read_text(path))
    return Skill(name, _description(front_matter, path), body, path)


def skill_path(workspace: Workspace, name: str) -> Path:
    tops = (workspace.root / placed(workspace.root, "skills"), BUNDLED / "skills")
    files = ((top, file) for top in tops for file in _walk(top, SKILL_FILES, MAX_SKILL_DEPTH))
    return _find("skill", name, files)


def skill_body(workspace: Workspace, name: str) -> str:
    """As `find_skill(...).body`, without the cost of a YAML parser."""
    return _split(read_text(skill_path(workspace, name)))[1]


def read_inside(folder: Path, relative: str) -> str:
    """The text of a file in `folder`. Neither `..` nor a link leads out of it."""
    path = folder / relative
    if "\0" in relative or not _is_inside(folder, path):
        raise InputError(f"{relative!r} is outside {folder}. Put the file in that folder.")
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        names = (file.name for file in folder.iterdir())
        raise InputError(f"{path}: no such file. {suggest(relative[:200], names)}")
    return read_text(path)


def _is_inside(folder: Path, path: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _agent_files(workspace: Workspace) -> Iterator[tuple[Path, Path]]:
    for root in (workspace.root, BUNDLED):
        for name, depth in (("agents", 1), ("skills", MAX_SKILL_DEPTH)):
            top = root / placed(root, name)
            for file in _walk(top, (AGENT_FILE,), depth):
                yield top, file


def _walk(top: Path, names: tuple[str, ...], depth: int) -> Iterator[Path]:
    """The first of `names` in each folder under `top`, nearest first."""
    level = [top]
    for _ in range(depth):
        level = [child for folder in level for child in _folders(top, folder)]
        for folder in level:
            for name in names:
                if os.path.isfile(folder / name):  # noqa: PTH113 - false if it may not be read
                    yield folder / name
                    break


def _folders(top: Path, folder: Path) -> list[Path]:
    if folder != top and folder.is_symlink():
        return []
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(e) for e in entries if e.name[0] != "." and os.path.isdir(e))  # noqa: PTH112
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from error


def _find(kind: str, name: str, files: Iterator[tuple[Path, Path]]) -> Path:
    # The name is only compared with those of folders, and is never made into a path.
    known = set()
    for top, file in files:
        if file.parent.name == name:
            if not _is_inside(top, file):
                raise InputError(f"{file} is a link that leaves {top}. Copy the {kind} there.")
            return file
        known.add(file.parent.name)
    raise InputError(f"There is no {kind} named '{name}'. {suggest(name[:200], known)}")


def _split(text: str) -> tuple[str, str]:
    match = _FRONT_MATTER.match(text)
    return (match[1], text[match.end() :].strip()) if match else ("", text.strip())


def _description(front_matter: str, path: Path) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        fields = YAML(typ="base").load(front_matter)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}:{mark.line + 2 if mark else 1}: the front matter is not valid YAML "
            f"({getattr(error, 'problem', 'unreadable')}). Put text that holds a colon in quotes."
        ) from error
    description = fields.get("description") if isinstance(fields, dict) else None
    return one_line(description) if isinstance(description, str) else ""
