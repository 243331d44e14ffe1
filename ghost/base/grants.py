"""What an installed agent may do, and the file in its folder that records it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

from ghost.base.errors import Refusal, ScriptError
from ghost.base.paths import on_disk
from ghost.base.text import read_text

# In the agent's folder, so that a copy or clone of the workspace keeps the limits.
INSTALL_FILE = "ghost-install.json"
GRANTS = {
    "network": "reach the network, and so send out all that it reads",
    "models": "send what it reads to the remote models in your config",
    "chats": "read your chats",
    "writes": "change your memory and files, which other agents and their models then read",
    "spawning": "start other agents, which get no more than it has",
}


@dataclass(frozen=True)
class Grants:
    """An agent that was not installed has them all."""

    given: frozenset[str] = frozenset(GRANTS)

    def has(self, grant: str | None) -> bool:
        return grant in (None, *self.given) or (grant == "models" and "network" in self.given)

    def require(self, grant: str | None) -> None:
        if grant and not self.has(grant):
            raise Refusal(self.lacking(grant))

    def lacking(self, grant: str) -> str:
        return (
            f"This agent, or one that started it, lacks the '{grant}' grant, so it may not "
            f"{GRANTS[grant].partition(',')[0]}. `ghost agent grant` changes that."
        )

    def within(self, other: Grants) -> Grants:
        return Grants(frozenset(name for name in GRANTS if self.has(name) and other.has(name)))


@dataclass(frozen=True)
class Installation:
    source: str  # a folder or a git address
    digest: str  # of its files as they were installed
    asked: list[str]
    granted: list[str]


def installation(folder: Path) -> Installation | None:
    """Raises ScriptError for a damaged record, which must not pass for no limits."""
    if not os.path.lexists(path := on_disk(folder, INSTALL_FILE)):
        return None
    try:
        data = json.loads(read_text(path, ScriptError))
        asked, granted = ([name.strip().lower() for name in data[k]] for k in ("asked", "granted"))
        if unknown := {*asked, *granted} - GRANTS.keys():
            raise ValueError(f"'{min(unknown)}' is no grant")
        return Installation(str(data["source"]), str(data["digest"]), asked, granted)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ScriptError(
            f"{path} is damaged ({error}). Delete {folder}, and install the agent again."
        ) from error


def grants_of(folder: Path) -> Grants:
    installed = installation(folder)
    return Grants(frozenset(installed.granted)) if installed else Grants()
