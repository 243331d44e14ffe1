"""The command that keeps running: the scheduler, the page and the channels."""

from __future__ import annotations

import os
import signal
import stat
import sys
import threading
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from ghost.base.text import count
from ghost.cli.cluster import open_cluster
from ghost.cli.common import command, open_ghost
from ghost.cli.output import say, warn
from ghost.cli.run_output import print_failures, subject
from ghost.cli.users import open_pool

if TYPE_CHECKING:
    from ghost.runtime.runtime import Event


@command()
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port; 0 for any [44678].")
@click.option("--new-token", is_flag=True, help="Lock out all who have the old address.")
@click.option("--users", metavar="FOLDER", help="Serve the pool of users in that folder.")
@click.option("--host", metavar="ADDRESS", help="With --users: where to listen [127.0.0.1].")
def serve(port: int | None, new_token: bool, users: str | None, host: str | None) -> None:
    """Run the scheduler, the web page and the channels until stopped."""
    from ghost import channels
    from ghost.web.server import address, running_ports, serving
    from ghost.web.token import token_of

    if host and users is None:
        raise click.UsageError("--host goes with --users. One workspace is served on loopback.")
    _exit_on_signals()
    if users is not None:
        return _serve_pool(users, port, host, new_token)
    with open_ghost() as ghost:
        if new_token and (ports := running_ports(ghost.workspace)):
            token = token_of(ghost.workspace, renew=True)
            warn("The old token no longer works. Ghost is running already, and goes on at:")
            for running in ports:
                _say_address(address(running, token))
            return
        ghost.subscribe(_report)
        port = ghost.config.serve.port if port is None else port
        with serving(ghost, port, warn, renew=new_token) as page, channels.start(ghost, warn):
            seconds = ghost.config.timing.scheduler_tick_seconds
            warn(f"Watching {ghost.workspace}, every {seconds:g} s. Stop with Ctrl-C.")
            _say_address(page)
            ghost.serve()


def _serve_pool(folder: str, port: int | None, host: str | None, new_token: bool) -> None:
    from ghost.base.http_server import LOOPBACK
    from ghost.web.server import serving_pool

    with open_pool(folder, may_be_new=True) as pool:
        if new_token:
            warn(f"The old admin key no longer works. The new one: {pool.admin_key(renew=True)}")
        pool.check()
        pool.subscribe(_report_for)
        port = pool.config.serve.port if port is None else port
        with serving_pool(pool, port, host or LOOPBACK) as address:
            warn(f"Serving the users of {pool.folder}. The token is the admin key.")
            _say_address(address)
            if pool.config.cluster:
                warn("Background work is left to `ghost worker`.")
                threading.Event().wait()
            pool.serve()


@command()
@click.option("--users", metavar="FOLDER", help="The cache [~/.cache/ghost/cluster].")
@click.option("--port", type=click.IntRange(0, 65535), help="Serve /health and /metrics there.")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="With --port [127.0.0.1].")
def worker(users: str | None, port: int | None, host: str) -> None:
    """Do the background work of a cluster's users until stopped."""
    from ghost.base.http_server import listen

    _exit_on_signals()
    with open_cluster(users) as pool, ExitStack() as stack:
        pool.subscribe(_report_for)
        if port is not None:
            from ghost.web.pool_app import create_pool_app

            app = create_pool_app(pool, with_users=False)
            say(f"http://{host}:{stack.enter_context(listen(app, port, host))}/health")
        warn("Taking users' turns. Stop with Ctrl-C.")
        pool.serve()


def _say_address(address: str) -> None:
    """Its token stays out of systemd's journal, and a file that gets it becomes private."""
    with suppress(OSError):  # output that is captured in memory has no descriptor
        output = os.fstat(sys.stdout.fileno())
        if os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}":
            address = address.partition("?")[0]
        elif stat.S_ISREG(output.st_mode):
            try:
                os.fchmod(sys.stdout.fileno(), output.st_mode & stat.S_IRWXU)
            except OSError:  # it is another user's
                address = address.partition("?")[0]
    say(address)


def _exit_on_signals() -> None:
    """To a run, being stopped is a crash, which loses nothing."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))


def _report(event: Event) -> None:
    run = event.run
    if event.kind == "ended" and not print_failures([run]) and run.status != "queued":
        warn(f"{subject(run)}: {run.status}, {count(len(run.files), 'file')} ({run.id})")


def _report_for(user: str, event: Event) -> None:
    """No chat's name and no error's text, since `delete` cannot reach this log."""
    if event.kind == "ended" and (run := event.run).error:
        warn(f"{user!r}: {run.agent} was stopped by {run.stopped_by or 'an error'} ({run.id})")
