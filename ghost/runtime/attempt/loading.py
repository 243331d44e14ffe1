"""Loading agents without running them, to list or check them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ghost.base.clock import system_clock
from ghost.base.config import Config
from ghost.base.errors import GhostError, suggest
from ghost.base.grants import installation
from ghost.base.workspace import Workspace
from ghost.lua.agent import Agent, noting, open_agent
from ghost.lua.crontab import Entry
from ghost.lua.library import list_agents
from ghost.models.registry import Absent, Models
from ghost.runtime.attempt.toolbox import listed_tools
from ghost.tools.mcp_client import PREFIX
from ghost.tools.tool import Tool


def load_checked(
    workspace: Workspace,
    name: str,
    config: Config,
    tools: Mapping[str, Tool],
    models: Models | None,
    problems: list[GhostError] | None = None,
) -> Agent:
    """The agent's declaration, once its tools and, if `models` is given, its model are known."""
    opened = open_agent(
        workspace,
        name,
        zone=config.zone,
        clock=system_clock,
        on_print=lambda _: None,
        problems=problems,
    )
    with opened as (agent, _):
        with noting(problems):
            installation(agent.folder)
        for tool in agent.tools:
            if tool.startswith(PREFIX) and tool.split(".")[1] in config.mcp:
                continue  # only the server knows its tools
            with noting(problems), suppress(Absent):  # another program adds it, and runs the agent
                listed_tools(replace(agent, tools=(tool,)), tools)
        if agent.model and models:
            models.get(agent.model)
    return agent


def unknown_agents(workspace: Workspace, entries: list[Entry]) -> list[tuple[str, str]]:
    """The problem and its fix, for each name in the crontab that is no agent's."""
    agents = list_agents(workspace)
    named = {name for entry in entries for name in (entry.run, entry.after) if name}
    return [
        (f"{workspace.crontab} names '{name}', which is no agent.", suggest(name, agents))
        for name in sorted(named - agents.keys())
    ]
