"""The assertions of Lua tests. A Refusal becomes an error at the test's own line."""

from __future__ import annotations

import difflib
import json
import re

from ghost.base.errors import Refusal
from ghost.lua.values import Json, LuaFunction, lua_type

SHOWN_CHARACTERS = 2500


def equal(actual: Json, expected: Json) -> None:
    if _same(actual, expected):
        return
    text = f"the values differ\nexpected: {show(expected)}\nactual:   {show(actual)}"
    if isinstance(actual, str) and isinstance(expected, str) and "\n" in expected:
        lines = expected.split("\n"), actual.split("\n")
        diff = difflib.unified_diff(*lines, "expected", "actual", lineterm="")
        text = "the texts differ\n" + "\n".join(diff)
    raise Refusal(text)


def contains(whole: Json, part: Json) -> None:
    if not _holds(whole, part):
        raise Refusal(f"not found\nexpected: {show(part)}\nin:       {show(whole)}")


def lacks(whole: Json, part: Json) -> None:
    if _holds(whole, part):
        raise Refusal(f"found\nunwanted: {show(part)}\nin:       {show(whole)}")


def _holds(whole: Json, part: Json) -> bool:
    # Each of these would give the same verdict whatever the agent did.
    if part in (None, "", {}, []):
        raise Refusal(f"there is nothing to look for in {show(part)}")
    if isinstance(whole, str) and isinstance(part, str):
        return part in whole
    if isinstance(whole, list) or whole == {}:
        if isinstance(part, str):
            return any(part in text for text in _texts(whole))
        return any(_fits(item, part) for item in whole)
    if isinstance(whole, dict) and isinstance(part, dict):
        return _fits(whole, part)
    raise Refusal(f"cannot look for {show(part)} in {lua_type(whole)}")


def _texts(value: Json) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _fits(value: Json, part: Json) -> bool:
    if isinstance(value, dict) and isinstance(part, dict) and part:
        return all(_fits(value.get(key), item) for key, item in part.items())
    return _same(value, part)


def _same(a: Json, b: Json) -> bool:
    """Lua has one empty table, and its true is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return all(_same(a.get(key), b.get(key)) for key in {*a, *b})
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    if a in ({}, []) and b in ({}, []):
        return True
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def show(value: Json) -> str:
    """`value` as it would be written in Lua."""
    text = f"[[\n{value}]]" if isinstance(value, str) and "\n" in value else _lua(value)
    more = len(text) - SHOWN_CHARACTERS
    return text if more <= 0 else f"{text[:SHOWN_CHARACTERS]} [and {more:,} more characters]"


def _lua(value: Json) -> str:
    if isinstance(value, dict):
        items = [
            f"{key if re.fullmatch(r'[A-Za-z_][A-Za-z_0-9]*', key) else f'[{_lua(key)}]'} = "
            + _lua(item)
            for key, item in value.items()
        ]
    elif isinstance(value, list):
        items = [*map(_lua, value)]
    elif value is None or isinstance(value, LuaFunction):
        return lua_type(value)
    else:
        return json.dumps(value, ensure_ascii=False)
    return f"{{ {', '.join(items)} }}" if items else "{}"
