"""JSON Schemas that were written as Lua tables."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator

from ghost.base.errors import Refusal
from ghost.lua.values import Json, LuaFunction, lua_type

# The host checks a schema, and compiles its patterns, where nothing can stop it.
MAX_ITEMS = 2_000
MAX_CHARACTERS = 200_000
MAX_PATTERN_CHARACTERS = 2_000

_LISTS = {"required", "enum", "examples", "allOf", "anyOf", "oneOf", "prefixItems"}
_SCHEMA_MAPS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "prefixItems", "items", "contains"),
    *("additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"),
}


def clean_schema(schema: Json) -> dict[str, Json]:
    """`schema` with each empty table made the list or object that belongs there, and checked.

    Raises Refusal. The first call imports jsonschema.
    """
    if not isinstance(schema, dict):
        raise Refusal(f"a schema must be a table with keys, not {lua_type(schema)}")
    patterns = 0
    for number, part in enumerate(_parts(schema)):
        if number >= MAX_ITEMS:
            raise Refusal(f"a schema may have {MAX_ITEMS:,} items")
        _check_self_contained(part)
        if isinstance(part, dict):
            found = part.get("pattern"), part.get("patternProperties")
            patterns += sum(len("".join(item)) for item in found if isinstance(item, str | dict))
    if patterns > MAX_PATTERN_CHARACTERS:
        raise Refusal(f"a schema's patterns may hold {MAX_PATTERN_CHARACTERS:,} characters")
    repaired: dict[str, Json] = _repair(schema)
    if len(text := json.dumps(repaired)) > MAX_CHARACTERS:
        raise Refusal(f"a schema may hold {MAX_CHARACTERS:,} characters")
    if problem := _problem(text):
        raise Refusal(problem)
    return repaired


def _repair(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_repair(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    repaired = dict(schema)
    for key, value in schema.items():
        is_list = key in _LISTS or (key in ("default", "const") and schema.get("type") == "array")
        if is_list and value == {}:
            repaired[key] = []
        elif key in _SCHEMA_MAPS and (isinstance(value, dict) or value == []):
            repaired[key] = {name: _repair(item) for name, item in dict(value).items()}
        elif key in _SCHEMAS:
            repaired[key] = _repair(value)
    # Lua forgets the order of keys, yet a model writes fields in the schema's order, and a small
    # one answers better when it can give its reason first. `required` is a list, so it decides.
    properties, required = repaired.get("properties"), repaired.get("required")
    if isinstance(properties, dict) and isinstance(required, list):
        first = [name for name in required if isinstance(name, str) and name in properties]
        repaired["properties"] = {**dict.fromkeys(first), **properties}
    return repaired


def _check_self_contained(value: Json) -> None:
    if isinstance(value, LuaFunction):
        raise Refusal("a schema cannot hold a function")
    if isinstance(value, dict):
        for key in ("$ref", "$dynamicRef", "$recursiveRef"):
            # A validator would fetch any other address, from the host's side of the sandbox.
            if isinstance(value.get(key), str) and not value[key].startswith("#"):
                raise Refusal(f"a schema's {key} must point inside it, starting with '#'")


def _parts(value: Json) -> Iterator[Json]:
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)


@functools.lru_cache(maxsize=128)
def _problem(text: str) -> str:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(json.loads(text))
    except RecursionError:
        return "the schema is nested too deeply"
    except OverflowError:
        return "a pattern's count of repeats is too large"
    except SchemaError as error:
        place = ".".join(map(str, error.absolute_path))
        return f"not a valid JSON Schema at '{place}': {error.message}"
    return ""
