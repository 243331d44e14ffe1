"""`ghost hook`: one Claude Code event on stdin. It runs at each tool call, so imports are few."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ghost.chats.private import asks_privacy
from ghost.coding.drift import DriftDetector
from ghost.coding.hook_state import HookState

if TYPE_CHECKING:
    from ghost.api import Ghost

MAX_EVENT_BYTES = 64 * 2**20
DETACHED = "--detached"  # how the hook starts its own second process
_WATCHED = ("UserPromptSubmit", "PostToolUse", "PostToolUseFailure")

Options = dict[str, str]  # `workspace` and `config`, where given
Event = dict[str, Any]
Opener = Callable[..., "Ghost"]


def _open(**options: Any) -> Ghost:
    from ghost.api import Ghost

    return Ghost(**options)


def main(arguments: list[str]) -> None:
    """Never raises: exit code 2 would erase the user's prompt, and any other shows an error."""
    try:
        options = _parse_options([word for word in arguments if word != DETACHED])
        event = _read_event()
        if DETACHED in arguments:
            from ghost.hook.detached import work

            work(event, lambda: _open(**options))
        elif answer := handle(event, options, _open):
            print(json.dumps(answer), flush=True)
    except BaseException as error:
        report_error(error)


def report_error(error: BaseException) -> None:
    with suppress(Exception):
        os.write(2, f"ghost hook: {str(error) or repr(error)}\n".encode(errors="replace"))


def _parse_options(arguments: list[str]) -> Options:
    options, words = {}, iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name not in ("--workspace", "--config"):
            # A mistyped --workspace must not send the conversation to the default one.
            raise ValueError(f"'{word}' is not an option. It takes --workspace and --config.")
        options[name[2:]] = value if equals else next(words, "")
        if not options[name[2:]]:
            raise ValueError(f"{name} needs a path.")
    return options


def _read_event() -> Event:
    if sys.stdin.isatty():
        raise ValueError("it reads a Claude Code event on stdin. See `ghost hook --help`.")
    sent = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
    if len(sent) > MAX_EVENT_BYTES:
        raise ValueError(f"the event is past the limit of {MAX_EVENT_BYTES >> 20} MB.")
    try:
        event = json.loads(sent.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise ValueError(f"stdin is not JSON: {error}.") from error
    except RecursionError:
        raise ValueError("the event is nested too deeply.") from None
    if not isinstance(event, dict) or not field(event, "session_id"):
        raise ValueError("the event must be a JSON object with a session_id.")
    return event


def field(event: Event, key: str) -> str:
    value = event.get(key)
    return value if isinstance(value, str) else ""


def handle(event: Event, options: Options, open_ghost: Opener) -> dict[str, Any]:
    """What to print, if anything."""
    name, answer, context = field(event, "hook_event_name"), dict[str, Any](), ""
    is_plugin = "GHOST_PLUGIN" in os.environ
    if is_plugin and _is_installed(name, field(event, "cwd")):
        return {}
    if name == "SessionStart":
        from ghost.hook.session_start import start_context

        context, notice = start_context(field(event, "cwd"), options, open_ghost)
    elif name in _WATCHED and not event.get("agent_id"):
        # A subagent shares the session's id, but the user neither sees nor steers its work.
        context, notice = _watch(event, options)
    elif name in ("Stop", "SessionEnd"):
        conversation = HookState(event["session_id"])
        task = {"session_id": event["session_id"], "transcript": field(event, "transcript_path")}
        try:
            if is_plugin:  # it is disabled unseen, so only what it has watched counts
                task["began"] = conversation.read().get("began", time.time())
            if name == "SessionEnd":
                conversation.erase()
        finally:
            if task["transcript"]:
                _detach(task, options)
        return {}
    else:
        return {}
    if context:
        answer["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": context}
    if notice:
        answer["systemMessage"] = notice
    return answer


def _is_installed(name: str, cwd: str) -> bool:
    """The plugin leaves an event to the installed hook, which knows the chosen workspace."""
    from pathlib import Path

    from ghost.coding.install import is_installed

    return is_installed(name, Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd))


def _watch(event: Event, options: Options) -> tuple[str, str]:
    """Feed the detector, and take the guidance and the notice that wait."""
    cwd, task = field(event, "cwd").rstrip("/"), None
    with HookState(event["session_id"]).changing() as state:
        if state.get("private") or asks_privacy(field(event, "prompt")):
            # A reflection would log the prompts, and write guidance into the repository.
            state |= {"private": True, "detector": DriftDetector(None).state, "cwd": cwd}
            return "", ""
        detector = DriftDetector(state["detector"])
        if event["hook_event_name"] == "UserPromptSubmit":
            fired = detector.prompt(field(event, "prompt"))
        else:
            given = event.get("tool_input")
            arguments = given if isinstance(given, dict) else {"input": given}
            name, result = field(event, "tool_name"), event.get("tool_response")
            failed = event["hook_event_name"] == "PostToolUseFailure"
            result = field(event, "error") if failed else result
            fired = detector.tool_call(name, arguments, result, cwd=cwd, failed=failed)
        state["detector"], state["cwd"] = detector.state, cwd
        if fired:
            state["fired_at"] = time.time()
            state["fired"] = detector.state  # as it is now: more calls may come before it is read
            task = {"session_id": event["session_id"], "token": state["token"], "cwd": cwd}
        waiting = state.pop("guidance", ""), state.pop("notice", "")
    if task:
        try:
            _detach(task, options)
        except OSError as error:
            report_error(error)
    return waiting


def _detach(task: Event, options: Options) -> None:
    import subprocess

    flags = [f"--{name}={path}" for name, path in options.items()]
    child = subprocess.Popen(
        # Without -P, a folder named ghost in the user's repository would be run.
        [sys.executable, "-P", "-m", "ghost", "hook", DETACHED, *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin
    with child.stdin:
        child.stdin.write(json.dumps(task).encode())
