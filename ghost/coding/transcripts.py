"""Live transcripts of coding agents. What is new becomes pending, and history stays archived."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ghost.base.clock import system_clock
from ghost.chats.fields import digest
from ghost.runtime.runtime import Runtime

_INSTALLED = "hooks_installed"
_SINCE = "hooks_since:"  # and a digest of the folder, of which Claude Code has one a project
_JUST_NOW = timedelta(minutes=10)


def record_transcript(
    runtime: Runtime, path: str | os.PathLike[str], since: datetime | None = None
) -> list[str]:
    """Store what is new in a Claude Code transcript as pending. Returns the chats that gained.

    What was said before `since`, or before the hooks were installed, is stored as archived. Safe to
    repeat, and beside the watch. A missing or broken file raises InputError, and stores nothing.
    """
    file = Path(path).expanduser()
    chats = runtime.chats.import_file(file).chats
    if not chats:
        return []
    key = _SINCE + digest(os.fsencode(file.resolve().parent).hex()).hex()
    with runtime.store.transaction():
        if (start := runtime.store.settings.get(key)) is None:
            runtime.store.settings.set(key, start := _first_seen(runtime, chats))
    start = max(start, since.timestamp()) if since else start
    return runtime.chats.release(chats, since=datetime.fromtimestamp(start, UTC))


def _first_seen(runtime: Runtime, chats: Sequence[str]) -> float:
    """A plugin is installed without Ghost's knowing, so the turn that just ended counts too."""
    now = system_clock()
    times = [now.timestamp(), runtime.store.settings.get(_INSTALLED)]
    for chat in chats:
        messages = runtime.chats.messages(chat)
        prompts = [message.time for message in messages if message.role == "user"]
        if prompts and now - messages[-1].time < _JUST_NOW:
            times.append(prompts[-1].timestamp())
    return float(min(time for time in times if time is not None))


def note_installed(runtime: Runtime) -> None:
    runtime.store.settings.set(_INSTALLED, system_clock().timestamp())


def note_removed(runtime: Runtime) -> None:
    """What is said from now until the hooks are back is history too."""
    with runtime.store.transaction():
        runtime.store.settings.delete(_INSTALLED)
        runtime.store.settings.delete_prefix(_SINCE)
