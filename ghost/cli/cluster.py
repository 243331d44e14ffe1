"""The commands of a cluster, apart from `serve` and `worker`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ghost.base.errors import ConfigError, InputError
from ghost.base.text import count
from ghost.cli.common import cli, command, read_config
from ghost.cli.output import say, warn

if TYPE_CHECKING:
    from ghost.pool.pool import GhostPool

keep_option = click.option("--keep", is_flag=True, help="Copy the users, and delete none.")


@contextmanager
def open_cluster(cache: str | None = None) -> Iterator[GhostPool]:
    from ghost.pool.pool import GhostPool

    if not (config := read_config()).cluster:
        raise ConfigError("The config has no [cluster] table. See docs/users.md.")
    # One folder for all, so that the next process removes what a killed one has left.
    folder = cache or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "ghost", "cluster")
    with GhostPool(folder, config=config, notify=warn) as pool:
        pool.check()
        yield pool


@cli.group()
def cluster() -> None:
    """Move users and agents into and out of the config's cluster."""


@command(group=cluster)
@click.argument("folder")
@keep_option
def push(folder: str, keep: bool) -> int:
    """Move a pool's users into the cluster, and make its agents the cluster's."""
    from ghost.base.workspace import Workspace

    if not Workspace.at(folder).crontab.is_file():
        raise InputError(f"{folder} is not a pool: it has no agents/crontab.lua.")
    with open_cluster() as remote, _open_local(folder) as local:
        return _move(local, remote, keep)


@command(group=cluster)
@click.argument("folder")
@keep_option
def pull(folder: str, keep: bool) -> int:
    """Move the cluster's users into a pool, and copy its agents there."""
    with open_cluster() as remote, _open_local(folder) as local:
        return _move(remote, local, keep)


@command(group=cluster)
def wake() -> None:
    """Give each user a turn, after a change to [reflection] or the loss of Temporal's data."""
    with open_cluster() as pool:
        pool.wake_all()
    say("Each user will have a turn.")


def _open_local(folder: str) -> GhostPool:
    from ghost.pool.pool import GhostPool

    return GhostPool(folder, config=replace(read_config(), cluster=None), notify=warn)


def _move(source: GhostPool, target: GhostPool, keep: bool) -> int:
    from ghost.pool.moving import move

    moved = stayed = 0
    for user, has_moved in move(source, target, keep=keep):
        moved, stayed = moved + has_moved, stayed + (not has_moved)
        if not has_moved:
            warn(f"{user!r} is in both, and was left as it is. Delete the one that is out of date.")
    say(f"{'Copied' if keep else 'Moved'} {count(moved, 'user')}. The agents are copied.")
    return int(stayed > 0)
