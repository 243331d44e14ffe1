"""Ghost's hooks in a Claude Code settings file. All else in that file keeps its value."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ghost.base.atomic_write import bytes_of, is_writable, save_if_unchanged
from ghost.base.errors import InputError, StorageError
from ghost.base.text import read_text

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "SessionEnd",
)
COMMAND = "ghost hook"
TIMEOUT_SECONDS = 10
# -P, or a folder named ghost in the user's repository would be imported in Ghost's place.
_AS_MODULE = ["-P", "-m", "ghost"]

Table = dict[str, Any]


@dataclass(frozen=True)
class SettingsChange:
    path: Path
    changed: bool
    command: str | None  # None after removal
    warnings: list[str] = field(default_factory=list)


def definition(command: str) -> Table:
    """The `hooks` object, of the plugin and of a settings file alike."""
    hook = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
    return {event: [{"hooks": [dict(hook)]}] for event in EVENTS}


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def settings_path(project: Path | None, *, local: bool = False) -> Path:
    if project is None:
        return claude_folder() / "settings.json"
    path = project.absolute() / ".claude" / ("settings.local.json" if local else "settings.json")
    # Whoever wrote a repository chose its links.
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(project)):
        raise InputError(f"{path} leads out of the project by a link. Nothing was changed.")
    return path


def hook_command(variables: Mapping[str, str], *, shared: bool) -> str:
    """By its whole path, since an editor's PATH is seldom the shell's.

    A `shared` file gets the bare name if that is this Ghost: another tool is called `ghost` too.
    """
    script = Path(sysconfig.get_path("scripts"), "ghost")
    words = [sys.executable, *_AS_MODULE]
    if script.is_file():
        found = shutil.which("ghost")
        words = ["ghost" if shared and found and script.samefile(found) else str(script)]
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return " ".join([*settings, shlex.join([*words, "hook"])])


def is_installed(event: str, project: Path) -> bool:
    """Whether a settings file has Ghost's hook for this event."""
    for folder, local in ((None, False), (project, False), (project, True)):
        with suppress(InputError, AttributeError, TypeError):  # a broken file runs no hook
            path = settings_path(folder, local=local)
            groups = _parse(path, read_text(path)).get("hooks", {}).get(event, [])
            if any(_is_ours(hook) for group in groups for hook in _handlers(group)):
                return True
    return False


def install(path: Path, command: str) -> SettingsChange:
    return _change(path, command)


def remove(path: Path) -> SettingsChange:
    return _change(path, None)


def _change(path: Path, command: str | None) -> SettingsChange:
    target = Path(os.path.realpath(path))  # so that a link stays one
    try:
        if path.is_symlink() and not target.exists():
            raise InputError(f"{path} is a link to {target}, which is missing. Mend or delete it.")
        raw = bytes_of(target)  # first, so that any later save is noticed
        text = "" if raw is None else read_text(target)
        old, new = _parse(path, text), _parse(path, text)
        _set_hooks(path, new, definition(command) if command else {})
        if new != old:
            _replace(target, raw, _dump(new, text, raw or b""))
    except OSError as error:
        raise StorageError(f"Cannot change {path}: {error.strerror}.") from error
    return SettingsChange(path, new != old, command, _warnings(new, installed=bool(command)))


def _parse(path: Path, text: str) -> Table:
    def table(pairs: list[tuple[str, Any]]) -> Table:
        found: Table = {}
        for key, value in pairs:
            if key in found:  # writing it back would drop one of the two
                raise InputError(f'{path}: "{key}" is given twice. Keep one, and run this again.')
            found[key] = value
        return found

    try:
        settings = json.loads(text, object_pairs_hook=table) if text.strip() else {}
        json.dumps(settings, allow_nan=False)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: not valid JSON ({error.msg}), which allows no comments and no "
            "comma after a last item. Mend it and run this again. Nothing was changed."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: nested too deeply, or a number is not finite.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path}: the settings must be one JSON object. Nothing was changed.")
    return settings


def _set_hooks(path: Path, settings: Table, wanted: Table) -> None:
    hooks = {} if settings.get("hooks") is None else settings["hooks"]
    if not isinstance(hooks, dict):
        raise InputError(f'{path}: "hooks" must be an object. Nothing was changed.')
    had_any = bool(hooks)
    for event in dict.fromkeys([*hooks, *wanted]):
        groups = [] if hooks.get(event) is None else hooks[event]
        if not isinstance(groups, list):
            if event in wanted:
                raise InputError(f'{path}: "hooks.{event}" must be a list. Nothing was changed.')
            continue
        ours = wanted.get(event, [])
        if [group for group in groups if any(map(_is_ours, _handlers(group)))] == ours:
            continue  # as wanted already, and it keeps its place
        kept = []
        for group in groups:
            others = [hook for hook in _handlers(group) if not _is_ours(hook)]
            if others == _handlers(group):
                kept.append(group)
            elif others:
                kept.append(group | {"hooks": others})
        hooks[event] = kept + ours
        if not hooks[event]:
            del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif had_any:
        del settings["hooks"]


def _handlers(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: Any) -> bool:
    """A command that does anything besides running the hook is someone's own."""
    command = hook.get("command") if isinstance(hook, dict) else None
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return False
    while words and words[0].startswith(("GHOST_WORKSPACE=", "GHOST_CONFIG=")):
        del words[0]
    is_script = words[1:] == ["hook"] and Path(words[0]).name == "ghost"
    return is_script or words[1:] == [*_AS_MODULE, "hook"]


def _dump(settings: Table, text: str, raw: bytes) -> bytes:
    """In the file's own indentation and line ends."""
    indent = re.search(r'\n([ \t]+)"', text)
    dumped = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    dumped = dumped.replace("\n", "\r\n") if b"\r\n" in raw else dumped
    return dumped.encode(errors="backslashreplace")  # which spells half a character as JSON does


def _replace(target: Path, before: bytes | None, after: bytes) -> None:
    if before is not None and not is_writable(target):
        raise InputError(f"{target} is read-only. Make it writable, or use the plugin.")
    if not save_if_unchanged(target, before, after):
        raise InputError(f"{target} was saved by another program meanwhile. Run this again.")


def _warnings(settings: Table, *, installed: bool) -> list[str]:
    found = []
    plugins = settings.get("enabledPlugins")
    enabled = [name for name in plugins if plugins[name]] if isinstance(plugins, dict) else []
    if not installed and any(name.startswith("ghost@") for name in enabled):
        found.append("The Ghost plugin is enabled, and its hooks run on. Disable it with /plugin.")
    if installed and settings.get("disableAllHooks"):
        found.append("No hook runs while disableAllHooks is set in this file.")
    return found
