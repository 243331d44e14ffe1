"""Commands that store chats and start runs."""

from __future__ import annotations

import json
import os
import signal
from typing import TYPE_CHECKING

import click

from ghost.base.errors import InputError
from ghost.base.text import count
from ghost.cli.common import command, dry_run_option, json_option, open_ghost
from ghost.cli.outcomes import (
    confirm_overspend,
    print_failures,
    print_outcomes,
    print_saved,
    show_progress,
    subject,
)
from ghost.cli.output import print_json, say, warn

if TYPE_CHECKING:
    from ghost.runs.runtime import Event


@command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path())
@json_option
def import_(paths: tuple[str, ...], as_json: bool) -> int:
    """Store chats and make them searchable. Starts no model run."""
    results = []
    with open_ghost() as ghost:
        for path in paths:
            try:
                results.append(found := ghost.import_chats(path))
            except InputError as error:  # one bad file does not hold up the others
                warn(f"Error: {error}")
                continue
            if not as_json:
                known = f", {found.known:,} known already" if found.known else ""
                chats = count(len(found.chats), "chat")
                say(f"{path}: {chats}, {count(found.added, 'new message')}{known}")
    if as_json:
        print_json(results)
    return 0 if len(results) == len(paths) else 1


@command()
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--imported", is_flag=True, help="Reflect on the chats that `import` stored.")
@click.option("--since", metavar="DATE", help="Leave out imported messages from before this date.")
@dry_run_option
@json_option
def reflect(
    paths: tuple[str, ...], imported: bool, since: str | None, dry_run: bool, as_json: bool
) -> int:
    """Import the files and reflect on them now; with no file, on all that is pending."""
    from ghost.chats.fields import parse_time

    if since and not (imported or paths):
        raise click.UsageError("--since goes with --imported or a file.")
    with open_ghost() as ghost:
        try:
            start = parse_time(since, ghost.config.zone)
        except InputError as error:
            raise click.BadParameter(str(error), param_hint="--since") from error
        ghost.subscribe(show_progress)
        runs = ghost.reflect(
            paths,
            imported=imported,
            since=start,
            dry_run=dry_run,
            confirm=confirm_overspend,
        )
        code = print_outcomes(ghost, runs, as_json=as_json)
        if not runs:
            warn("Nothing new to reflect on.")
            for run in ghost.status().runs:
                if run.chat and run.status in ("failed", "held"):
                    warn(f"Chat {run.chat} has a {run.status} run. {run.next_step}")
        elif not as_json and not dry_run and any(r.files and r.status == "done" for r in runs):
            say(f"\nThe files are in {ghost.workspace}")
    return code


@command()
@json_option
def tick(as_json: bool) -> int:
    """Run what is due, once, and wait for it."""
    with open_ghost() as ghost:
        ghost.subscribe(show_progress)
        return print_outcomes(ghost, ghost.tick(), as_json=as_json)


@command()
def serve() -> None:
    """Run the scheduler until it is stopped."""
    with open_ghost() as ghost:

        def report(event: Event) -> None:
            run = event.run
            if event.kind == "ended" and not print_failures([run]) and run.status != "queued":
                warn(f"{subject(run)}: {run.status}, {count(len(run.files), 'file')} ({run.id})")

        ghost.subscribe(report)
        seconds = ghost.config.timing.scheduler_tick_seconds
        warn(f"Watching {ghost.workspace}, every {seconds:g} s. Stop with Ctrl-C.")
        # To a run, being stopped is a crash, which loses nothing.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(0))
        ghost.serve()


@command()
@click.argument("agent")
@click.option("--prompt", help="Becomes args.prompt.")
@click.option("--arg", "pairs", metavar="K=V", multiple=True, help="Becomes args.K, as text.")
@click.option("--chat", metavar="ID", help="The chat whose new messages the agent reads.")
@click.option("--resume", metavar="RUN", help="Continue this finished run with --prompt.")
@dry_run_option
@json_option
def run(
    agent: str,
    prompt: str | None,
    pairs: tuple[str, ...],
    chat: str | None,
    resume: str | None,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Run one agent and its children."""
    args = {} if prompt is None else {"prompt": prompt}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise click.UsageError(f"--arg takes KEY=VALUE, not '{pair}'.")
        args[key] = value
    if resume is not None and (prompt is None or pairs or chat):
        raise click.UsageError("--resume takes --prompt, and neither --arg nor --chat.")
    with open_ghost() as ghost:
        ghost.subscribe(show_progress)
        if resume is None:
            first = ghost.run(agent, args, chat=chat, dry_run=dry_run, confirm=confirm_overspend)
        elif (old := ghost.show(resume).run).agent != agent:
            raise InputError(f"Run {old.id} is a run of {old.agent}, not of {agent}.")
        else:
            text = args["prompt"]
            first = ghost.resume_run(old.id, text, dry_run=dry_run, confirm=confirm_overspend)
        family = [first, *first.children]
        if as_json:
            print_json(first)
            return print_failures(family)
        if (result := first.result) not in (None, ""):
            say(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))
        for member in family:
            if member.files or member.status == "held":
                print_saved(ghost, member)
        return print_failures(family)
