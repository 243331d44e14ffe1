"""Commands that look after the workspace itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ghost.base.errors import InputError
from ghost.base.text import count
from ghost.cli.common import command, json_option, open_ghost, place
from ghost.cli.output import print_json, say, warn

if TYPE_CHECKING:
    from ghost.upkeep.backup import Copy


@command()
@json_option
def init(as_json: bool) -> None:
    """Make the workspace, or add what it lacks."""
    from ghost.api.core import locate
    from ghost.base.config import load_config

    workspace = locate(place("workspace"), load_config(place("config")))
    added = workspace.create()
    open_ghost().close()
    if as_json:
        print_json({"workspace": workspace.root, "added": added})
    else:
        say(f"Workspace: {workspace.root}")
        say(f"Added {', '.join(added)}." if added else "It lacks nothing.")


@command()
@click.argument("path", type=click.Path(readable=False))
@json_option
def backup(path: str, as_json: bool) -> None:
    """Copy the workspace to a new folder, .zip or .tar.gz, even while runs go on."""
    from ghost.api.core import locate
    from ghost.base.config import load_config

    # A mistyped workspace would otherwise be made, and its empty backup called a success.
    workspace = locate(place("workspace"), load_config(place("config")))
    if not workspace.database.exists():
        raise InputError(f"There is no workspace at {workspace.root} to back up.")
    with open_ghost() as ghost:
        _print_copy("Backed up", ghost.backup(path), as_json=as_json)


@command()
@click.argument("path", type=click.Path(readable=False))
@json_option
def restore(path: str, as_json: bool) -> None:
    """Make the workspace, which must be missing or empty, from a backup."""
    from ghost.api import Ghost

    copy = Ghost.restore(path, place("workspace"), config=place("config"))
    _print_copy("Restored", copy, as_json=as_json)


def _print_copy(verb: str, copy: Copy, *, as_json: bool) -> None:
    for line in copy.left_out:
        warn(f"Left out {line}")
    if as_json:
        return print_json(copy)
    held = f"{count(copy.files, 'file')}, {count(copy.chats, 'chat')} and {count(copy.runs, 'run')}"
    say(f"{verb} {held} to {copy.path}")
