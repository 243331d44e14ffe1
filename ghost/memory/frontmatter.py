"""Changing keys of a note's front matter while every other byte of it stays."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from typing import Any

from ghost.base.errors import InputError
from ghost.memory.markdown import read_front_matter

_KEY = re.compile(r"""^["']?([^\s#"'-][^\n]*?)["']?[ \t]*:(?:[ \t]|$)""", re.MULTILINE)
# What older YAML readers, too, take for plain text. Anything else is quoted.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d_][\w ./+-]*(?<! )")


def update(yaml_text: str, values: Mapping[str, Any]) -> str:
    """Set each key, or remove it where the value is None."""
    expected = read_front_matter(yaml_text)
    text = yaml_text.removesuffix("\n") + "\n" if yaml_text.strip() else ""
    for key, value in values.items():
        if expected.get(key) == value:
            continue
        starts = [(match.start(), match[1]) for match in _KEY.finditer(text)]
        start = next((at for at, name in starts if name == key), len(text))
        end = next((at for at, _ in starts if at > start), len(text))
        block = _rewrite(text[start:end], key, expected.get(key), value)
        text = text[:start] + block + text[end:]
        expected[key] = value
    if _filled(read_front_matter(text)) != _filled(expected):
        raise InputError("its front matter is not laid out as one key to a line")
    return text


def _filled(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}


def _rewrite(block: str, key: str, old: Any, new: Any) -> str:
    from ruamel.yaml import YAML

    # Comment lines that close a block speak of the next key, so they are kept apart.
    lines = block.splitlines(keepends=True)
    tail = ""
    while lines and (not lines[-1].strip() or lines[-1].startswith("#")):
        tail = lines.pop() + tail
    if new is None:
        return tail
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)

    def dump(table: Any) -> str:
        stream = io.StringIO()
        yaml.dump(table, stream)
        return stream.getvalue()

    both_lists = isinstance(old, list) and isinstance(new, list)
    if both_lists and new[: len(old)] == old and len(lines) > 1 and lines[-1].startswith("  - "):
        # The usual change, and one whose cost should not grow with the list.
        added = dump({key: _styled(new[len(old) :])}).partition("\n")[2]
        return "".join(lines) + added + tail
    table = yaml.load("".join(lines)) or {}
    if both_lists and old:
        for index in reversed([i for i, item in enumerate(old) if item not in new]):
            del table[key][index]
        table[key].extend(_styled([item for item in new if item not in old]))
        if [item for item in old if item in new] + [i for i in new if i not in old] == new:
            return dump(table) + tail
    table[key] = _styled(new)
    return dump(table) + tail


def _styled(value: Any) -> Any:
    from ruamel.yaml.comments import CommentedMap
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString

    if isinstance(value, list):
        return [_styled(item) for item in value]
    if isinstance(value, dict):
        table = CommentedMap({key: _styled(item) for key, item in value.items()})
        table.fa.set_flow_style()  # one receipt to a line
        return table
    if isinstance(value, str) and not _PLAIN.fullmatch(value):
        return DoubleQuotedScalarString(value)
    return value


def join(yaml_text: str | None, body: str) -> str:
    if not yaml_text:
        return body
    return f"---\n{yaml_text.removesuffix(chr(10))}\n---\n{body}"
