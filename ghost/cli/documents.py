"""`ghost ingest` and `ghost cite`."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

import click

from ghost.base.text import count, duration
from ghost.cli.common import ask, command, dry_run_option, json_option, open_ghost
from ghost.cli.output import print_json, say, warn
from ghost.cli.progress import RunProgress
from ghost.cli.run_output import confirm_overspend, print_failures, print_outcomes

if TYPE_CHECKING:
    from ghost.api.ingest import Document, Estimate
    from ghost.runtime.runtime import Event

_KEPT = {"new": "kept as", "changed": "changed, and kept as", "unchanged": "already kept as"}


class _TimeLeft:
    """A listener. The estimate counts as one part, so the measured pace soon outweighs it."""

    def __init__(self, estimate: Estimate) -> None:
        self._estimate, self._began, self._done = estimate, time.monotonic(), 0

    def __call__(self, event: Event) -> None:
        total = self._estimate.runs
        if event.kind == "ended" and event.run.status == "done" and self._done + 1 < total:
            self._done += 1
            spent = time.monotonic() - self._began + self._estimate.seconds / total
            left = duration(spent / (self._done + 1) * (total - self._done))
            warn(f"{self._done:,} of {count(total, 'part')} done, about {left} left.")


@command()
@click.argument(
    "sources", metavar="PATH_OR_URL...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option("--no-notes", is_flag=True, help="Only keep them as references. Needs no model.")
@click.option("--yes", "-y", is_flag=True, help="Start on a long job without asking.")
@dry_run_option
@json_option
def ingest(
    sources: tuple[str, ...], no_notes: bool, yes: bool, dry_run: bool, as_json: bool
) -> int:
    """Keep documents, folders of them and web pages as references, and write notes from them."""

    def show(document: Document) -> None:
        if document.status == "refused":
            warn(f"Error: {document.problem}")
        elif document.problem:
            warn(f"{document.source}: {document.problem}.")
        elif document.status == "report":
            fate = (
                "left out, as only its notes are kept"
                if no_notes
                else "checked against its sources"
            )
            warn(f"{document.source}: a research report, which is {fate}.")
        if document.status in _KEPT and not as_json:
            say(f"{document.source}: {_KEPT[document.status]} {document.path}")
            for statement in document.ended:
                say(f"  No longer said, and ended: {statement}")

    def proceed(estimate: Estimate) -> bool:
        warn(str(estimate))
        if estimate.large and not yes and sys.stdin.isatty() and not ask("Go ahead?"):
            warn("No notes were written. Ingest the same again to have them.")
            return False
        ghost.subscribe(_TimeLeft(estimate))
        return True

    with open_ghost() as ghost:
        ghost.subscribe(RunProgress())
        found = ghost.ingest(
            sources,
            notes=not no_notes,
            dry_run=dry_run,
            confirm=confirm_overspend,
            proceed=proceed,
            on_document=show,
        )
        if skipped := [each.source for each in found.documents if each.status == "skipped"]:
            warn(f"Skipped {count(len(skipped), 'file')} of other types, such as {skipped[0]}.")
        if as_json:
            print_json(found)
        code = (
            print_failures(found.runs)
            if as_json
            else print_outcomes(ghost, found.runs, as_json=False)
        )
        if dry_run:
            warn("That was a dry run: nothing was kept.")
    return code or any(document.status == "refused" for document in found.documents)


@command()
@click.argument("notes", metavar="[NOTE]...", nargs=-1)
@click.option(
    "--format",
    "form",
    type=click.Choice(["bibtex", "csl"], case_sensitive=False),
    default="bibtex",
    help="BibTeX, which is the default, or CSL-JSON.",
)
@json_option
def cite(notes: tuple[str, ...], form: str, as_json: bool) -> None:
    """Print a bibliography of what these notes cite, or of all references."""
    with open_ghost() as ghost:
        text = ghost.cite(*notes, format="csl" if as_json else form)
    click.echo(text.encode(), nl=False)  # UTF-8 whatever the locale
    if text in ("", "[]\n"):
        warn("No reference is cited there." if notes else "There are no references yet.")
