from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from ghost.tools.tool import TEXT, Scope, Tool, schema


def _run(scope: Scope, args: dict[str, Any]) -> str:
    from ghost.tools.shells.bubblewrap import HostShell
    from ghost.tools.shells.command import Command
    from ghost.tools.shells.interpreter import InterpretedShell

    root, config = scope.workspace.root.resolve(), scope.config.path
    shell: InterpretedShell | HostShell
    hides = not scope.grants.has("chats")
    # Native code may find a way out, and is shown the files as they are.
    if scope.config.shell.host and scope.grants.has("network") and not hides:
        private = [Path.home(), *filter(None, [config])]
        shell = scope.kept(HostShell, lambda: HostShell(scope.workspace, private))
    else:
        made = InterpretedShell(root, hides_receipts=hides)  # which starts nothing yet
        shell = scope.kept(InterpretedShell, lambda: scope.cleanup.enter_context(closing(made)))
    staged = scope.changes.staged
    if config and config.resolve().is_relative_to(root):
        staged[config.resolve().relative_to(root).as_posix()] = None  # shown as deleted
    output = shell.run(Command.of(**args, is_cut=scope.by_model), staged)
    scope.pages.open_shown(f"{args.get('directory', '')} {args['command']}", output)
    return output


SHELL = Tool(
    "shell",
    "Run a bash command (ls, cat, grep, find, sed, jq...) in the workspace, which is read-only. "
    "/tmp is for scratch. There is no network.",
    schema({"command": TEXT}, timeout_ms={"type": "integer", "minimum": 1}, directory=TEXT),
    _run,
)
