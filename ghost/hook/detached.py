"""The hook's slow work, done in a detached process: recording and drift reflection."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ghost.base.errors import GhostError
from ghost.chats.recalled import CLOSING, OPENING
from ghost.coding.drift import DriftDetector
from ghost.coding.drift_file import save_guidance
from ghost.coding.drift_reflection import would_commit
from ghost.coding.hook_state import HookState, erase_expired, make_folder, write_private
from ghost.coding.install import TIMEOUT_SECONDS
from ghost.coding.repository import find_repository
from ghost.hook.session_start import FAULT
from ghost.models import cache
from ghost.runtime.attempt.execute import describe

if TYPE_CHECKING:
    from ghost.api import Ghost

KEPT_REFLECTIONS = 5  # for the web page. Each hook call reads and writes them.
SETTLE_SECONDS = 1.0  # Claude Code may write the last reply after it has called the hook


@cache.in_hook()
def work(task: dict[str, Any], open_ghost: Callable[[], Ghost]) -> None:
    if "transcript" in task:
        _record(Path(task["transcript"]).expanduser(), task.get("began"), open_ghost)
        erase_expired()
    else:
        _reflect(HookState(task["session_id"]), task["token"], task["cwd"], open_ghost)


def _record(path: Path, began: float | None, open_ghost: Callable[[], Ghost]) -> None:
    # A prompt is a little older than the hook that it set off.
    since = None if began is None else datetime.fromtimestamp(began - TIMEOUT_SECONDS, UTC)
    time.sleep(SETTLE_SECONDS)
    try:
        if path.exists():  # a conversation in which nothing was said has no file
            with open_ghost() as ghost:
                ghost.record_transcript(path, since=since)
    except Exception as error:
        text = f"Ghost could not record a conversation. {describe(error)}"
        write_private(str(Path(make_folder(), FAULT)), text)


def _reflect(
    conversation: HookState, token: str, cwd: str, open_ghost: Callable[[], Ghost]
) -> None:
    logs = Path(conversation.folder, f"runs-{token}")
    state, guidance, fault, skipped = conversation.read(), "", "", ""
    if state.get("token") != token:
        return
    repository = find_repository(Path(cwd)) if cwd else None
    try:
        with open_ghost() as ghost:
            if ghost.paused:
                skipped = "Ghost is paused, so it did not reflect. Run `ghost resume`."
            else:
                guidance = ghost.reflect_drift(DriftDetector(state["fired"]), repository, logs)
    except Exception as error:
        fault = f"Ghost saw work being taken back, and could not reflect. {describe(error)}"
    with suppress(GhostError, OSError), conversation.locked():
        state = conversation.read()
        if state.get("token") == token:
            _note_reflection(state, guidance, fault or skipped)
            if fault and not state.get("told"):
                state |= {"notice": fault, "told": True}
            if guidance:
                # In these tags, it is not learned from the transcript either.
                state["guidance"] = f"{OPENING} for this conversation only.\n{guidance}\n{CLOSING}"
            if guidance and repository:
                state["repositories"] = sorted({*state["repositories"], str(repository)})
            conversation.write(state)  # first, so that the copy is never left without a record
            if guidance and repository:
                root = repository
                save_guidance(str(root), conversation.id, guidance, lambda p: would_commit(root, p))
    if conversation.read().get("token") != token:  # it ended meanwhile, and the run went on writing
        shutil.rmtree(logs, ignore_errors=True)
        with suppress(OSError):
            logs.parent.rmdir()


def _note_reflection(state: dict[str, Any], guidance: str, fault: str) -> None:
    earlier = state.get("reflections", [])
    if guidance and "guidance" in state:
        for waiting in [each for each in earlier if each["guidance"]][-1:]:
            waiting["standing"] = "replaced"
    made = {"time": time.time(), "guidance": guidance, "fault": fault}
    state["reflections"] = [*earlier, made][-KEPT_REFLECTIONS:]
