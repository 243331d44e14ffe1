"""A tool's description and JSON Schema, from a function's docstring and signature."""

from __future__ import annotations

import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from ghost.base.errors import InputError
from ghost.base.text import one_line
from ghost.tools.tool import schema

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters):\s*$|:param )", re.MULTILINE)


def describe(function: Callable[..., Any], name: str) -> tuple[str, dict[str, Any]]:
    documented = function.func if isinstance(function, functools.partial) else function
    text = inspect.getdoc(documented) or ""
    summary = _SECTION.split(text)[0]
    try:
        parameters = inspect.signature(function, eval_str=True).parameters
    except (NameError, TypeError, ValueError) as error:
        raise InputError(f"The tool '{name}': its signature cannot be read: {error}.") from error
    # What a partial has bound is the host's choice, which a model must not replace.
    bound = function.keywords if isinstance(function, functools.partial) else {}
    required: dict[str, Any] = {}
    optional: dict[str, Any] = {}
    for key, parameter in parameters.items():
        if key in bound:
            continue
        place = f"The tool '{name}', parameter '{key}'"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InputError(f"{place}: a tool takes named arguments, so no *, ** or /.")
        shape = _shape(parameter.annotation, place)
        if note := _note(key, text[len(summary) :]):
            shape.setdefault("description", note)
        (required if parameter.default is parameter.empty else optional)[key] = shape
    return summary.strip(), schema(required) | {"properties": required | optional}


def _note(key: str, text: str) -> str:
    """From `key: text` under Args, or `:param key: text`, with its indented further lines."""
    entry = rf"^( *)(?::param (?:\S+ )?)?{key}(?: \(.*?\))?:(.*(?:\n\1 +\S.*)*)"
    found = re.search(entry, text, re.MULTILINE)
    return one_line(found[2]) if found else ""


def _shape(kind: Any, place: str) -> dict[str, Any]:
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if kind in (Any, inspect.Parameter.empty):
        return {}
    if origin is Annotated:
        notes = [note for note in args[1:] if isinstance(note, str)]
        return _shape(args[0], place) | ({"description": notes[0]} if notes else {})
    if origin in _PLAIN:
        return {"type": _PLAIN[origin]}
    if origin is Literal and all(type(choice) in _PLAIN for choice in args):
        return {"enum": list(args)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_shape(choice, place) for choice in args]}
    if origin in (list, Sequence):
        return {"type": "array", "items": _shape(args[0], place) if args else {}}
    if origin in (dict, Mapping) and args[:1] in ((), (str,)):
        return {"type": "object", "additionalProperties": _shape(args[1], place) if args else {}}
    raise InputError(
        f"{place}: JSON cannot hold a {inspect.formatannotation(kind)}. "
        "Use str, int, float, bool, list, dict, Literal, or a union of them."
    )
