"""Where things lie in a repository's .ghost/ folder, and which names and paths may be used."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ghost.base.errors import InputError, StorageError, suggest
from ghost.coding.repository import DATA_FOLDERS, is_direct
from ghost.search.words import name_key

META = ".reflect-meta"
MAX_NAME_BYTES = 100


def slug(name: str) -> str:
    """A folder's name as part of a file's name."""
    short = name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    return re.sub(r"[^\w.-]+", "-", short).strip(".-") or "project"


def projects(repository: Path) -> list[str]:
    names: set[str] = set()
    for top in DATA_FOLDERS:
        folder = repository / top / "projects"
        if is_direct(repository, folder):
            found = (path for path in folder.glob("[!.]*") if not path.is_symlink())
            names.update(path.name for path in found if path.is_dir())
    return sorted(names)


def project_named(repository: Path, name: str, *, may_be_new: bool = False) -> str:
    """The project's name as its folder spells it: many disks ignore letter case."""
    known = projects(repository)
    if name in known:
        return name
    if twin := next((other for other in known if name_key(other) == name_key(name)), None):
        return twin
    if not may_be_new:
        raise InputError(f"{repository} has no project {name[:200]!r}. {suggest(name, known)}")
    if name != slug(name):
        raise InputError(
            f"{name[:200]!r} cannot name a project. Use letters, digits, '.', '-' and '_', in at "
            f"most {MAX_NAME_BYTES} bytes, such as '{slug(name)}'."
        )
    return name


def own_path(repository: Path, relative: str) -> Path:
    """A path under .ghost/ that may be written to."""
    path = repository / ".ghost" / relative
    for part in reversed([path, *path.parents[: len(path.relative_to(repository).parts) - 1]]):
        if part.is_symlink():
            raise InputError(f"{part} is a link, and Ghost writes through none. Remove it.")
        if part != path and part.exists() and not part.is_dir():
            raise InputError(f"{part} is not a folder. Move it away.")
    return path


def free_path(repository: Path, stem: str, taken: Collection[Path] = ()) -> Path:
    """`stem`.md under .ghost/, or else the first of -2, -3 and so on that is not there."""
    folder, _, name = stem.rpartition("/")
    parent = own_path(repository, f"{folder}/.any").parent
    paths = (parent / f"{name}{f'-{n}' * (n > 1)}.md" for n in count(1))
    return next(path for path in paths if not os.path.lexists(path) and path not in taken)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
