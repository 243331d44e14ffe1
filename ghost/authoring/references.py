"""What a Lua file names by a literal: files, modules, skills, agents, tools and `ctx` methods."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

GLOBALS = ("read_file", "require", "load_skill")
METHODS = ("spawn_agent", "call_tool")

_TOKEN = re.compile(
    r"""(?P<comment>--\[(?P<a>=*)\[.*?(?:\](?P=a)\]|\Z)|--[^\n]*)
    |(?P<long>\[(?P<b>=*)\[.*?(?:\](?P=b)\]|\Z))
    |(?P<string>"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?)
    |\w+|\.\.|\S""",
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Reference:
    kind: str  # one of GLOBALS or METHODS, or "ctx" for a method's own name
    name: str
    line: int


def references(source: str) -> Iterator[Reference]:
    """Names that are worked out at run time are left to tests."""
    tokens, lines, line, end = [""] * 3, [0] * 3, 1, 0
    for match in _TOKEN.finditer(source):
        line, end = line + source.count("\n", end, match.start()), match.start()
        if not match["comment"]:
            tokens.append(match[0])
            lines.append(line)
    tokens += [""] * 3
    # A script may give one of these names to a function of its own.
    own = {
        word
        for n, word in enumerate(tokens[:-1])
        if tokens[n - 1] in ("local", "function")
        or (tokens[n - 2] == "ctx" and (tokens[n - 3] == "function" or tokens[n + 1] == "="))
    }
    for n in range(3, len(tokens) - 3):
        word, before = tokens[n], tokens[n - 1]
        if word in own:
            continue
        on_ctx = before == ":" and tokens[n - 2] == "ctx"
        if on_ctx:
            yield Reference("ctx", word, lines[n])
        if (word in GLOBALS and before not in (".", ":")) or (word in METHODS and on_ctx):
            first, second, third = tokens[n + 1 : n + 4]
            literal = second if first == "(" and third in (")", ",") else first
            if re.fullmatch(r"""(["'])[^\\]*\1""", literal):
                yield Reference(word, literal[1:-1], lines[n])
