"""Keeping the workspace's LuaLS annotations the same as this Ghost's."""

from __future__ import annotations

import os
from contextlib import suppress

from ghost.base.workspace import BUNDLED, Workspace

FOLDER = ".luals"


def refresh(workspace: Workspace) -> None:
    """A folder that was removed stays so until `init`, and one that is a link is not Ghost's."""
    folder = workspace.root / FOLDER
    with suppress(OSError):  # a read-only workspace works as well with old annotations
        if folder.is_symlink() or not folder.is_dir():
            return
        for source in (BUNDLED / "workspace_template" / FOLDER).iterdir():
            target, data = folder / source.name, source.read_bytes()
            if not target.is_file() or target.read_bytes() != data:
                partial = folder / f".{source.name}.{os.urandom(4).hex()}"
                partial.write_bytes(data)
                partial.replace(target)
