"""The workspace folder: where things lie in it, and how it is made."""

from __future__ import annotations

import os
import shutil
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ghost.base.config import Config
from ghost.base.errors import ConfigError

IDENTITY_FILES = ("SOUL.md", "BOOT.md", "OPERATOR.md")
FOLDERS = ("diary", "notes", "references", "reflection", "agents", "skills")
SCRIPT_FOLDERS = ("agents", "skills")
OWN_FOLDER = "Ghost"  # what would go to notes/ goes to Notes/Ghost/ in a vault that has Notes/
_MEMORY_FOLDERS = ("diary", "notes", "references", "reflection", "research")
_EDITED_BY_HAND = ("agents/crontab.lua", "reflection/playbook.md")  # found in any letter case

_PACKAGE = Path(__file__).parent.parent
# A wheel carries agents/, examples/, skills/ and the like; a checkout has them at its top.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def case_twin(folder: Path, name: str) -> str | None:
    """What `folder` holds in the place of `name`, in another letter case or Unicode form."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return None
    if name in names:
        return None
    return min((other for other in names if folded(other) == folded(name)), default=None)


def folded(name: str) -> str:
    """Equal for the names that a Mac's disk takes for one."""
    return unicodedata.normalize("NFD", name).casefold()


def spelled(folder: Path, relative: str) -> Path:
    """That path under `folder`, each part as the disk has it."""
    path = folder / relative
    if os.path.lexists(path):
        return path
    for part in Path(relative).parts:
        if not os.path.lexists(folder := folder / (case_twin(folder, part) or part)):
            return path
    return folder


def placed(root: Path, path: str) -> str:
    """Where one of Ghost's paths lies in this workspace.

    It is the same on every disk: notes/ beside Notes/ would not survive a sync to one that ignores
    letter case, and a file written straight into Notes/ could meet one of theirs.
    """
    top, slash, rest = path.partition("/")
    twin = case_twin(root, top) if top in _MEMORY_FOLDERS + SCRIPT_FOLDERS else None
    if twin:
        top = twin if top in SCRIPT_FOLDERS else f"{twin}/{OWN_FOLDER}"
    if path in _EDITED_BY_HAND:
        rest = case_twin(root / top, rest) or rest
    return top + slash + rest


def usual(path: str) -> str:
    """The reverse of `placed`, which tells what a file is: Diary/Ghost/a.md is diary/a.md."""
    top, _, rest = path.partition("/")
    if _is_twin(top) and rest.startswith(f"{OWN_FOLDER}/"):
        path = top.lower() + rest.removeprefix(OWN_FOLDER)
    return path.lower() if path.lower() in _EDITED_BY_HAND and path[0].islower() else path


def is_theirs(path: str) -> bool:
    """Whether this is a person's file in a folder such as Notes/. No tool changes those."""
    return _is_twin(usual(path).partition("/")[0])


def _is_twin(top: str) -> bool:
    return top not in _MEMORY_FOLDERS and top.lower() in _MEMORY_FOLDERS


def may_lead_out(path: str, target: Path) -> bool:
    """Whether a link at `path` is followed out of the workspace: to a vault, or to dotfiles."""
    if path in IDENTITY_FILES:
        return target.suffix.lower() == ".md"
    return path.lower() in ("diary", "notes", "references")


@dataclass(frozen=True)
class Workspace:
    root: Path  # absolute, with links resolved
    folders: tuple[Path, ...] = ()  # searched too, and never written to

    @classmethod
    def at(cls, path: str | os.PathLike[str], folders: Iterable[str] = ()) -> Workspace:
        root = Path(path).expanduser().resolve()
        named = sorted({Path(folder).expanduser().resolve() for folder in folders})
        for folder in named:
            ours = (root / (case_twin(root, name) or name) for name in FOLDERS)
            linked = [top.resolve() for top in ours if top.is_symlink()]
            if folder.is_relative_to(root) or any(
                folder.is_relative_to(to) or to.is_relative_to(folder) for to in linked
            ):
                raise ConfigError(
                    f"{folder} is part of the workspace, so it is searched already and cannot be "
                    "read-only. Take it out of 'search.folders'."
                )
        return cls(root, tuple(f for f in named if not any(top in f.parents for top in named)))

    def identity_files(self) -> list[str]:
        """Where letter case is ignored, a person's own soul.md would pass for SOUL.md."""
        return [name for name in IDENTITY_FILES if not case_twin(self.root, name)]

    @property
    def state(self) -> Path:
        return self.root / ".state"

    @property
    def database(self) -> Path:
        return self.state / "ghost.db"

    @property
    def crontab(self) -> Path:
        return self.root / placed(self.root, "agents/crontab.lua")

    def folder_of(self, path: str | Path) -> str | None:
        """The read-only folder that holds this absolute path."""
        if not self.folders or Path(path).is_relative_to(self.root):
            return None
        return next((str(top) for top in self.folders if Path(path).is_relative_to(top)), None)

    def exists(self) -> bool:
        return self.state.is_dir()

    def is_blank(self) -> bool:
        return not self.root.exists() or (self.root.is_dir() and not any(self.root.iterdir()))

    def create(self) -> list[str]:
        """Add what is missing and touch nothing else. Returns the files added."""
        template = BUNDLED / "workspace_template"
        added = []
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self.state.mkdir(mode=0o700, exist_ok=True)
            # Chats are private, also when the workspace is kept in git.
            (self.state / ".gitignore").write_text("*\n")
            for folder in FOLDERS:
                if not case_twin(self.root, folder):
                    (self.root / folder).mkdir(exist_ok=True)
            for source in sorted(p for p in template.rglob("*") if p.is_file()):
                relative = Path(placed(self.root, source.relative_to(template).as_posix()))
                target = self.root / relative
                if not os.path.lexists(target) and not case_twin(target.parent, target.name):
                    self._install(source, target)
                    added.append(relative.as_posix())
        except OSError as error:
            raise ConfigError(
                f"Cannot make the workspace {self.root}: {error.strerror}. "
                "Choose another folder with --workspace."
            ) from error
        return added

    def _install(self, source: Path, target: Path) -> None:
        # Another process may be starting on the same folder: it must never see half a file.
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        shutil.copyfile(source, partial)
        partial.replace(target)


def locate(workspace: str | os.PathLike[str] | None, config: Config) -> Workspace:
    root = workspace or os.environ.get("GHOST_WORKSPACE") or config.workspace
    return Workspace.at(root, config.search.folders)
