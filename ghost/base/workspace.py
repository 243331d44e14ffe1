"""The workspace folder: where things lie in it, and how it is made."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ghost.base.errors import ConfigError

IDENTITY_FILES = ("SOUL.md", "BOOT.md", "OPERATOR.md")
FOLDERS = ("diary", "notes", "references", "reflection", "agents", "skills")

_PACKAGE = Path(__file__).parent.parent
# A wheel carries agents/, skills/ and workspace_template/; a checkout has them at its top.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def may_lead_out(path: str, target: Path) -> bool:
    """Whether a link at `path` is followed out of the workspace: to a vault, or to dotfiles."""
    if path in IDENTITY_FILES:
        return target.suffix.lower() == ".md"
    return path in ("diary", "notes", "references")


@dataclass(frozen=True)
class Workspace:
    root: Path  # absolute, with links resolved
    folders: tuple[Path, ...] = ()  # searched too, and never written to

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Workspace:
        return cls(Path(path).expanduser().resolve())

    @property
    def state(self) -> Path:
        return self.root / ".state"

    @property
    def database(self) -> Path:
        return self.state / "ghost.db"

    @property
    def crontab(self) -> Path:
        return self.root / "agents" / "crontab.lua"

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
                (self.root / folder).mkdir(exist_ok=True)
            for source in sorted(p for p in template.rglob("*") if p.is_file()):
                relative = source.relative_to(template)
                if not os.path.lexists(self.root / relative):
                    self._install(source, self.root / relative)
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
