"""Checking the tables that scripts declare, with errors that point at the key."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ghost.base.errors import ScriptError, suggest
from ghost.lua.values import Json, LuaFunction, lua_type

_KINDS = {str: "a string", bool: "true or false", LuaFunction: "a function", dict: "a table"}


@dataclass(frozen=True)
class Declared:
    """A table from the script at `path`, known to its author as `label`."""

    fields: dict[str, Json]
    path: Path
    source: str
    label: str = ""
    offset: int = 0  # where in `source` the table probably starts

    def error(self, key: str, problem: str) -> ScriptError:
        # A Lua value does not know its line, so look for where the key is set.
        match = self._find(key)
        offset = match.start() if match else self.offset
        line = f":{self.source.count(chr(10), 0, offset) + 1}" if match or offset else ""
        label = f"{self.label}: " if self.label else ""
        return ScriptError(f"{self.path}{line}: {label}{problem}")

    def _find(self, key: str) -> re.Match[str] | None:
        pattern = re.compile(rf"(?<![\w.])({re.escape(key)})(?:[\"']\])?\s*=(?!=)")
        return pattern.search(self.source, self.offset) if key else None

    def child(self, key: str, value: Json, label: str = "") -> Declared:
        """The table `value`, which was found under `key`."""
        if not isinstance(value, dict):
            problem = f"'{label or key}' must be a table with keys, not {lua_type(value)}."
            raise self.error(key, problem)
        match = self._find(key)
        offset = match.start() if match else self.offset
        return replace(self, fields=value, label=label or key, offset=offset)

    def allow(self, keys: Collection[str]) -> None:
        for key in self.fields:
            if key not in keys:
                raise self.error(key, f"unknown key '{key}'. {suggest(key, keys)}")

    def optional(self, key: str, kind: type, default: Any = None) -> Any:
        value = self.fields.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.error(key, f"'{key}' must be {_KINDS[kind]}, not {lua_type(value)}.")
        return default if value is None else value

    def required(self, key: str, kind: type) -> Any:
        value = self.optional(key, kind)
        if value is None or value == "":
            raise self.error("", f"'{key}' is required.")
        return value

    def number(self, key: str, default: Any, low: float, high: float, *, whole: bool) -> Any:
        value = self.fields.get(key)
        if value is None:
            return default
        if type(value) not in (int, float) or not low <= value <= high or (whole and value % 1):
            kind = "a whole number" if whole else "a number"
            raise self.error(key, f"'{key}' must be {kind} from {low:,} to {high:,}.")
        return int(value) if whole else value

    def names(self, key: str) -> list[str]:
        value = self.fields.get(key)
        if value in (None, {}):
            return []
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise self.error(key, f'\'{key}\' must be a list of names, such as {{ "one", "two" }}.')
        return value
