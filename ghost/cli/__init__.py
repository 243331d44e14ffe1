"""The `ghost` command. Each command parses, calls the Ghost object and prints."""

from __future__ import annotations

import io
import sys

from ghost.cli import (
    agent,
    chat,
    chats,
    coding,
    decide,
    graph,
    health,
    hook,
    inspect,
    memory,
    playbook,
    project,
    receipts,
    replay,
    research,
    serve,
    setup,
    work,
)
from ghost.cli.common import cli

__all__ = [
    "agent",
    "chat",
    "chats",
    "cli",
    "coding",
    "decide",
    "graph",
    "health",
    "hook",
    "inspect",
    "main",
    "memory",
    "playbook",
    "project",
    "receipts",
    "replay",
    "research",
    "serve",
    "setup",
    "work",
]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a narrow locale must not end a command
    cli(prog_name="ghost")
