"""Reading a TOML file into dataclasses, with errors that name the key and its line."""

from __future__ import annotations

import dataclasses
import re
import shlex
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tomli

from ghost.base.errors import ConfigError, suggest
from ghost.base.text import read_text

T = TypeVar("T")


class BadKey(Exception):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"'{key}' {problem}")
        self.key = key


def load(file: Path, build: Callable[[dict[str, Any]], T]) -> T:
    """`build` may raise BadKey."""
    text = read_text(file, ConfigError)
    try:
        return build(tomli.loads(text))
    except tomli.TOMLDecodeError as error:
        raise ConfigError(f"{file}: not valid TOML: {error}{_pasted(text, error)}") from error
    except RecursionError as error:
        raise ConfigError(f"{file}: nested too deeply: {error}.") from error
    except BadKey as error:
        raise ConfigError(f"{file}{_line_of(error.key, text)}: {error}") from error


def _pasted(text: str, error: Exception) -> str:
    """Word processors and web pages put in characters that look right and are not."""
    place = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if re.search("[\u00a0\u2018\u2019\u201c\u201d]", line):
        return ". Retype that line: it holds a curly quote or a no-break space."
    return ""


_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def convert(value: Any, kind: Any, key: str) -> Any:
    """`Annotated` gives a number its least and greatest value, and lets a list be "words"."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return convert(value, args[0], key)
    if origin is Annotated and args[1] == "words":  # a list, or one line as a shell splits it
        try:
            words = shlex.split(value.replace("\u00a0", " ")) if isinstance(value, str) else value
            return convert(words, args[0], key)
        except ValueError:
            raise BadKey(key, "has a quote that is not closed.") from None
    if origin is Annotated:
        number, low, high = convert(value, args[0], key), args[1], args[2]
        if not low <= number <= (high or 1e15):
            raise BadKey(key, f"must be {low} to {high}." if high else f"must be at least {low}.")
        return number
    if origin is Literal:
        choice = value.lower() if isinstance(value, str) else value
        if choice not in args or isinstance(choice, bool):
            raise BadKey(key, f"must be one of: {', '.join(map(str, args))}.")
        return choice
    if origin is list:
        if not isinstance(value, list):
            raise BadKey(key, 'must be a list, such as ["one", "two"].')
        # Sender ids are often typed as bare numbers.
        return [convert(str(v) if type(v) is int else v, args[0], key) for v in value]
    if origin is dict or dataclasses.is_dataclass(kind):
        if not isinstance(value, dict):
            raise BadKey(key, f"must be a table, written [{key}].")
        if origin is dict:
            return {name: convert(v, args[1], f"{key}.{name}") for name, v in value.items()}
        return _convert_table(value, kind, key)
    if type(value) is not kind and (kind, type(value)) != (float, int):
        bare = ", without quotes" if isinstance(value, str) else ""
        raise BadKey(key, f"must be {_KINDS[kind]}{bare}.")
    return value


def _convert_table(table: dict[str, Any], kind: Any, key: str) -> Any:
    prefix = f"{key}." if key else ""
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = {f.name: f for f in dataclasses.fields(kind) if not f.metadata}
    for name in table:
        if name not in fields:
            raise BadKey(prefix + name, f"is not a setting. {suggest(name, fields)}")
    for name, spec in fields.items():
        if name not in table and spec.default is spec.default_factory is dataclasses.MISSING:
            raise BadKey(key, f"needs the key '{name}'.")
    return kind(**{name: convert(v, hints[name], prefix + name) for name, v in table.items()})


def _line_of(key: str, text: str) -> str:
    """':LINE' of a dotted key, found by meeting its parts in order; tomli keeps no positions."""
    position = 0
    for part in key.split("."):
        pattern = re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(part)})\"?\s*[=\].]", re.MULTILINE)
        match = pattern.search(text, text.rfind("\n", 0, position) + 1)
        if not match:
            return ""
        position = match.start(1)
    return f":{text.count(chr(10), 0, position) + 1}"
