"""docs/commands.md is made from the commands. Run this file to write it anew."""

from pathlib import Path

import click

from ghost.cli import cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """\
# Commands

<!-- Made from the commands: run `make docs` after changing one. -->

Find a command here, and add `-h` to it for its options. Those that report take `--json`.
Results go to stdout and warnings to stderr. The exit code is 0 for success, 1 for failure and 2 for
a wrong call. `--workspace FOLDER` and `--config FILE` work with every command.

| `ghost` | Does |
|---|---|
"""


def row(name, command):
    does = command.get_short_help_str(limit=200)
    if isinstance(command, click.Group):
        usage = f"`{name}`"
        does += " Subcommands: " + ", ".join(f"`{each}`" for each in sorted(command.commands)) + "."
    else:
        context = click.Context(command)
        pieces = [piece for each in command.params for piece in each.get_usage_pieces(context)]
        usage = f"`{' '.join([name, *pieces])}`".replace("|", r"\|")
    return f"| {usage} | {does} |\n"


def reference():
    return HEAD + "".join(row(*each) for each in sorted(cli.commands.items()))


def test_the_page_is_current():
    assert PAGE.read_text("utf-8") == reference(), "docs/commands.md is stale. Run: make docs"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
