"""Values that cross between Python and Lua, and the limits on them."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ghost.base.errors import Refusal
from ghost.base.nesting import MAX_DEPTH, TOO_DEEP

# None, bool, int, float, str, and lists and dicts of them. From Lua, LuaFunction too.
Json = Any

MAX_ITEMS = 1_000_000
MAX_BYTES = 32 * 2**20
TOO_MANY_ITEMS = f"a value has more than the limit of {MAX_ITEMS:,} items"


@dataclass(frozen=True)
class LuaFunction:
    """A function that lives in one worker."""

    handle: int
    where: str  # "FILE:LINE" of its definition; empty if a standard module made it

    def __repr__(self) -> str:
        return "a function"  # as any message that quotes a script's value should call it


@dataclass(frozen=True)
class LuaObject:
    """A table that lives in one worker, whose methods are host functions."""

    handle: int


@dataclass(frozen=True)
class KeepNulls:
    """A value in which every None becomes json.null. Otherwise only those in lists do."""

    value: Json


_count = struct.Struct("<I").pack


def encode(values: Iterable[Json]) -> bytes:
    """The tagged bytes that sandbox/values.lua reads."""
    out = bytearray()
    items = 0

    def put_text(text: str) -> None:
        data = text.encode(errors="replace")
        if len(out) + len(data) > MAX_BYTES:
            raise Refusal(f"a value is larger than the limit of {MAX_BYTES >> 20} MB")
        out.extend(_count(len(data)))
        out.extend(data)

    def put(value: Json, depth: int, keep_nulls: bool) -> None:
        nonlocal items
        items += 1
        if items > MAX_ITEMS:
            raise Refusal(TOO_MANY_ITEMS)
        if isinstance(value, str):
            out.extend(b"s")
            put_text(value)
        elif value is None:
            out.extend(b"n" if depth or keep_nulls else b"-")
        elif isinstance(value, bool):
            out.extend(b"t" if value else b"f")
        elif isinstance(value, int):
            if not -(2**63) <= value < 2**63:
                raise Refusal("a whole number past Lua's 64 bits would lose digits; use a string")
            out.extend(struct.pack("<cq", b"i", value))
        elif isinstance(value, float):
            if not math.isfinite(value):
                raise Refusal("a number is NaN or infinite")
            out.extend(struct.pack("<cd", b"d", value))
        elif isinstance(value, LuaFunction | LuaObject):
            out.extend(b"h" + _count(value.handle))
        elif isinstance(value, KeepNulls):
            put(value.value, depth, True)
        elif depth >= MAX_DEPTH:
            raise Refusal(f"tables are {TOO_DEEP}")
        elif isinstance(value, list | tuple):
            out.extend(b"[" + _count(len(value)))
            for item in value:
                put(item, depth + 1, keep_nulls)
        elif isinstance(value, Mapping):
            fields = [(k, v) for k, v in value.items() if keep_nulls or v is not None]
            out.extend(b"{" + _count(len(fields)))
            for key, item in fields:
                put_text(str(key))
                put(item, depth + 1, keep_nulls)
        else:
            raise TypeError(f"{type(value).__name__} cannot be passed to Lua")

    for value in values:
        put(value, 0, False)
    return bytes(out)


def decode(message: bytes) -> list[Json]:
    """A message from sandbox/bridge.lua, in which each NaN stands for the next function."""
    # Lua has checked the encoding of all but printed text and error messages.
    header, _, body = message.decode(errors="replace").partition("\n")
    functions = (LuaFunction(*function) for function in json.loads(header))
    items: list[Json] = json.loads(body, parse_constant=lambda _: next(functions))
    return items


def decode_json(text: Json) -> KeepNulls:
    """`json.decode` for scripts."""
    if not isinstance(text, str):
        raise Refusal(f"json.decode takes a string, not {lua_type(text)}")
    # Parsing is outside the worker's memory limit, so its size is bounded first.
    if sum(map(text.count, ",[{")) > 2 * MAX_ITEMS:
        raise Refusal(f"json.decode: {TOO_MANY_ITEMS}")
    try:
        return KeepNulls(json.loads(text))
    except RecursionError:
        raise Refusal(f"json.decode: {TOO_DEEP}") from None
    except ValueError as error:
        raise Refusal(f"json.decode: not valid JSON: {error}") from error


def lua_type(value: Json) -> str:
    """What a script's author would call `value`, for an error message."""
    if value is None or isinstance(value, bool):
        return "nil" if value is None else str(value).lower()
    names = {str: "a string", list: "a list", dict: "a table", LuaFunction: "a function"}
    return names.get(type(value), "a number")
