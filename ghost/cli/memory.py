"""Commands that read memory."""

from __future__ import annotations

import click

from ghost.cli.common import command, json_option, open_ghost
from ghost.cli.output import indented, print_json, say, warn

KINDS = click.Choice(["notes", "diary", "references", "chats"], case_sensitive=False)


@command()
@click.argument("query", nargs=-1, required=True)
@click.option("--in", "within", type=KINDS, multiple=True, help="Search this kind alone.")
@click.option("--limit", default=10, type=click.IntRange(0), help="How many hits to list.")
@json_option
def search(query: tuple[str, ...], within: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search notes, diary, references and chats."""
    with open_ghost() as ghost:
        hits = ghost.search(" ".join(query), within=within, limit=limit)
    if as_json:
        return print_json(hits)
    for hit in hits:
        say(hit.path or f"chat {hit.chat}, message {hit.message}", fg="cyan")
        say(indented(hit.text))
    if not hits:
        warn("Nothing found.")
