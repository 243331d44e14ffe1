"""The `ghost` command's entry. `ghost hook` runs for each tool call, and cannot wait for click."""

from __future__ import annotations

import os
import sys


def _hook_arguments(words: list[str]) -> list[str] | None:
    """None for another command. A wrong call of the hook is its own too: click would exit 2."""
    if "hook" not in words or {"-h", "--help"} & set(words):
        return None
    before = words[: words.index("hook")]
    for previous, word in zip(["", *before], before, strict=False):
        is_value = previous.startswith("-") and "=" not in previous
        if not word.startswith("-") and not is_value:
            return None
    after = words[len(before) + 1 :]
    if before[-1:] in (["--workspace"], ["--config"]) and after and after[0][:1] != "-":
        return [*before, "hook", *after[1:]] if after[0] == "hook" else None  # a path named hook
    return before + after


def main() -> None:
    arguments = _hook_arguments(sys.argv[1:])
    if arguments is None:
        from ghost import cli

        return cli.main()
    try:
        from ghost.hook import events

        events.main(arguments)
    finally:
        os._exit(0)  # an ordinary exit fails if stdout is closed or full


if __name__ == "__main__":
    main()
