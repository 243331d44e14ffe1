from __future__ import annotations

from contextlib import closing
from typing import Any

from ghost.tools.tool import TEXT, Scope, Tool, schema


def _run(scope: Scope, args: dict[str, Any]) -> str:
    from ghost.tools.sandbox import Shell

    shell = scope.kept(
        Shell, lambda: scope.cleanup.enter_context(closing(Shell(scope.workspace.root)))
    )
    options = {key: args[key] for key in ("directory", "timeout_ms") if key in args}
    output = shell.run(args["command"], staged=scope.changes.staged, **options)
    scope.evidence.show(output)
    return output


SHELL = Tool(
    "shell",
    "Run a bash command (ls, cat, grep, find, sed, jq...) in the workspace, which is read-only. "
    "/tmp is for scratch. There is no network.",
    schema({"command": TEXT}, timeout_ms={"type": "integer", "minimum": 1}, directory=TEXT),
    _run,
)
