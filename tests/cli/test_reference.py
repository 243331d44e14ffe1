"""docs/commands.md is made from the commands. Run this file to write it anew."""

import inspect
from pathlib import Path

import click

from ghost.cli import cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
SHARED = {"--workspace", "--config", "--json"}
HEAD = """\
# Commands

<!-- Made from the commands: run `make docs` after changing one. -->

Results go to stdout, progress and warnings to stderr. The exit code is 0 for success, 1 for failure
and 2 for a wrong call. `ghost --version` gives the version, and `-h` any command's help.

`--workspace FOLDER` and `--config FILE` may stand before the command or after it. A command that
needs the workspace makes it if the folder is missing or empty, and says so on stderr.

| Command | Does | Options |
|---|---|---|
"""


def rows(group, parent):
    for name, command in sorted(group.commands.items()):
        context = click.Context(command, parent, name)
        is_group = isinstance(command, click.Group)
        if not is_group or command.invoke_without_command:
            yield row(command, context)
        if is_group:
            yield from rows(command, context)


def row(command, context):
    usage = [word for parameter in command.params for word in parameter.get_usage_pieces(context)]
    options = [
        option(parameter, context)
        for parameter in command.params
        if isinstance(parameter, click.Option) and not SHARED & set(parameter.opts)
    ]
    if any("--json" in parameter.opts for parameter in command.params):
        usage.append("[--json]")
    does = " ".join(inspect.cleandoc(command.help).split())
    cells = (f"`{' '.join([context.command_path, *usage])}`", does, "<br>".join(options))
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def option(parameter, context):
    names, _ = parameter.get_help_record(context)
    return f"`{names.replace('INTEGER RANGE', 'N')}` {parameter.help}"


def reference():
    return HEAD + "".join(rows(cli, click.Context(cli, info_name="ghost")))


def test_the_page_is_current():
    assert PAGE.read_text("utf-8") == reference(), "docs/commands.md is stale. Run: make docs"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
