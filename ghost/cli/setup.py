"""Commands that look after the workspace itself."""

from __future__ import annotations

from ghost.cli.common import command, json_option, open_ghost, place
from ghost.cli.output import print_json, say


@command()
@json_option
def init(as_json: bool) -> None:
    """Make the workspace, or add what it lacks."""
    from ghost.api import locate
    from ghost.base.config import load_config

    workspace = locate(place("workspace"), load_config(place("config")))
    added = workspace.create()
    open_ghost().close()
    if as_json:
        print_json({"workspace": workspace.root, "added": added})
    else:
        say(f"Workspace: {workspace.root}")
        say(f"Added {', '.join(added)}." if added else "It lacks nothing.")
