"""Finding a code repository and its reflections. Hooks import this, so it stays light."""

from __future__ import annotations

import os
import re
from pathlib import Path

DATA_FOLDERS = (".ghost", ".wai")
REFLECTIONS = "resources/reflections"

_NAME = re.compile(r"(\d{4}-\d\d-\d\d)?(.*?)(?:-(\d{1,4}))?", re.DOTALL)
_CUT = "\n[cut]"


def find_repository(start: Path) -> Path:
    """The nearest folder, from `start` upwards, with .git, .ghost/ or .wai/; else `start`."""
    start = start.resolve()
    home = Path(os.path.realpath(Path("~").expanduser()))
    for folder in (start, *start.parents):
        if folder == home:  # dotfiles kept in git do not make every folder one project
            break
        if any(os.path.lexists(folder / name) for name in (".git", *DATA_FOLDERS)):
            return folder
    return start


def is_direct(repository: Path, path: Path) -> bool:
    """Whether `path` is reached with no link. One in a clone could lead to any file of yours."""
    root = os.path.realpath(repository)
    return Path(os.path.realpath(path)) == Path(root, path.relative_to(repository))


def markdown_files(repository: Path, folder: Path) -> list[Path]:
    """The Markdown files under a folder of the repository. No link is followed."""
    if not is_direct(repository, folder):
        return []
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "."]
        for path in (Path(parent, name) for name in names if name[0] != "."):
            is_markdown = path.suffix.lower() in (".md", ".markdown")
            if is_markdown and not path.is_symlink() and path.is_file():
                found.append(path)
    return sorted(found)


def name_order(path: Path) -> tuple[str, int, str]:
    """Sorts YYYY-MM-DD-name.md by its date, and -10 after -2 after no number."""
    match = _NAME.fullmatch(path.stem)
    assert match
    return match[1] or "", int(match[3] or 1), match[2]


def reflection_files(repository: Path) -> list[Path]:
    """Newest first."""
    folders = (repository / top / REFLECTIONS for top in DATA_FOLDERS)
    found = [path for folder in folders for path in markdown_files(repository, folder)]
    return sorted(found, key=name_order, reverse=True)


def recent_reflections(repository: Path, characters: int) -> str:
    """The reflections, newest first and each under its path, in at most that many characters."""
    from ghost.base.secrets import mask
    from ghost.memory.markdown import split_front_matter

    whole = ""
    for path in reflection_files(repository):
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(max(characters, 0) + 10_000)  # a secret at the cut is seen whole
        except OSError:
            continue
        text = split_front_matter(text)[1].strip()
        if not text:
            continue
        start = len(whole)
        whole += "\n\n" * bool(whole) + mask(f"From {path.relative_to(repository)}:\n{text}")
        if len(whole) > characters:
            kept = whole[: max(characters - len(_CUT), 0)].rpartition("\n")[0]
            return kept + _CUT if "\n" in kept[start:].strip() else whole[:start]
    return whole
