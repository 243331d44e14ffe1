"""Holding a run to its grants: which tool, `ctx` method, model and written text needs which."""

from __future__ import annotations

import html
import re
from collections.abc import Container

from ghost.base.config import Config
from ghost.base.errors import Refusal, RunError
from ghost.base.grants import Grants, grants_of
from ghost.chats.scores import SURFACES
from ghost.lua.agent import Agent
from ghost.memory.evidence import Evidence
from ghost.models.scripted import FunctionModel
from ghost.models.types import Model, Request
from ghost.pages.urls import find_urls
from ghost.store.runs import Run, Runs

# Any other tool needs the network: it makes requests, may do anything, or like `ingest` copies
# images and links.
TOOLS: dict[str, str | None] = {
    **dict.fromkeys(["file_read", "knowledge_search", "notify", "shell", "todo"]),
    **dict.fromkeys(["diary_append", "file_edit", "file_write", "playbook_update"], "writes"),
    **dict.fromkeys(["identity_propose", "identity_update", "note_manage", "note_write"], "writes"),
}
METHODS = {
    **dict.fromkeys(["new_messages", "history", "list_interface_sessions"], "chats"),
    **dict.fromkeys(["audit_material", "review_subject"], "chats"),
    **dict.fromkeys(["curate_web_cache", "save_report", "save_review", "tidy_playbook"], "writes"),
    **dict.fromkeys(["queue_reviews", "spawn_agent"], "spawning"),
}

# Viewers differ in what they take for code, so this reads no Markdown: an image, an HTML tag, an
# address with or without its scheme, and an escape that could spell one.
_LOADS = re.compile(r"(?i)!\[|<[a-z]|[/\\]{2}|\b(?:https?|ftp|wss?):|\bwww\.|\\[xu][\da-f]{2}")


def grants_for(runs: Runs, run: Run, agent: Agent) -> Grants:
    """No more than the run that started it had, whatever has become of that agent since."""
    own = grants_of(agent.folder)
    is_started = run.parent and run.trigger != "manual"
    return own.within(runs.grants(run.parent)) if run.parent and is_started else own


def may_answer(grants: Grants, surface: str) -> bool:
    """What is said on a channel has left the machine."""
    return surface not in {*SURFACES} - {"app"} or grants.has("network")


def of_tool(name: str, custom: Container[str]) -> str | None:
    return None if name in custom else TOOLS.get(name, "network")


def permitted_model(grants: Grants, config: Config, alias: str | None, model: Model) -> Model:
    """The model, or one of its measure that refuses. A script that asks nothing still runs."""
    if grants.has("models") or not (model.metered or _is_remote(config, alias)):
        return model

    def refuse(request: Request) -> str:
        raise RunError(grants.lacking("models"))

    return FunctionModel(refuse, small=model.small, context_window=model.context_window)


def has_remote_embedder(config: Config) -> bool:
    alias = config.search.embedding_model
    return bool(alias and (config.models[alias].metered or _is_remote(config, alias)))


def _is_remote(config: Config, alias: str | None) -> bool:
    from ghost.models.endpoint import is_loopback

    first = config.models.get(config.default_model if alias in (None, "default") else alias)
    tables = [first, *map(config.models.get, first.fallback)] if first else []
    return any(t and t.provider != "local" and not is_loopback(t.base_url) for t in tables)


def check_write(grants: Grants, evidence: Evidence, path: str, text: str, old: str) -> None:
    """With no network, a run writes nothing that a viewer would load, or a click would send."""
    grants.require("writes")
    if grants.has("network") or not text:
        return
    if not path.lower().endswith((".md", ".txt")):
        raise Refusal(f"Only .md and .txt files can be written. {grants.lacking('network')}")
    kept = set(old.split("\n"))
    added = "\n".join(line for line in text.split("\n") if line not in kept)
    if _LOADS.search(html.unescape(added)):
        # An address that others wrote holds nothing of the run's. Findings may be its parent's.
        others = [old, *(s.text for s in evidence.sources if s.role != "findings")]
        known = {url for each in others for url in find_urls(each)}
        rest = " ".join(w for w in added.split() if w.strip('".,;:!?()') not in known)
        if found := _LOADS.search(html.unescape(rest)):
            raise Refusal(
                f"{path} cannot take an image, HTML or a new address, as at {found[0]!r}. "
                f"{grants.lacking('network')}"
            )
