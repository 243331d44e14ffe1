"""Holding arguments and answers to a JSON Schema."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from ghost.base.errors import Refusal, suggest


def conformed(value: Any, schema: dict[str, Any]) -> Any:
    """`value`, with harmless slips mended, if it fits the schema. Else a Refusal says why not."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    value = _mended(value, schema)
    try:
        # The empty registry keeps a $ref from ever being fetched.
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError) as cause:
        raise Refusal(f"The schema cannot be applied: {cause}") from cause
    if error is None:
        return value
    where = ".".join(map(str, error.absolute_path))
    problem = error.message if len(error.message) < 300 else f"…{error.message[-300:]}"
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        known = error.schema.get("properties", {})
        name = next(key for key in error.instance if key not in known)
        problem = f"There is no `{name}`. {suggest(name, known)}"
    raise Refusal(f"`{where}`: {problem}" if where else problem)


def _mended(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    kind = schema.get("type")
    if isinstance(value, str) and kind in ("array", "object", "integer", "number", "boolean"):
        with suppress(ValueError, RecursionError):  # small models send JSON inside a string
            value = json.loads(value) if kind != "array" or value.startswith("[") else value
    if kind == "array":
        # Lua has one empty table for both kinds, and one item often comes without its list.
        value = [] if value in ({}, "") else [value] if isinstance(value, str) else value
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_mended(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        known, required = schema.get("properties", {}), schema.get("required", [])
        return {
            key: _mended(item, known.get(key))
            for key, item in value.items()
            if item is not None or key in required
        }
    if isinstance(value, str) and value not in schema.get("enum", ()):
        return next((x for x in schema.get("enum", ()) if str(x).lower() == value.lower()), value)
    return value
