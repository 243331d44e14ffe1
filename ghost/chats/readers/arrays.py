"""A JSON array of any size, one item at a time.

The standard decoder does the parsing, so that an export is read as leniently as any other file.
Streaming parsers in C give up on the half emoji that real chats hold.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ghost.base.errors import InputError

CHUNK_CHARACTERS = 2**20
_GAP = re.compile(r"[\s,]*")
_TOKEN_CHARACTERS = 16  # an error this near the end may be a number, word or escape that was cut


def items(stream: TextIO, limit: int) -> Iterator[tuple[Any, str]]:
    """Each item and its text, which has at most `limit` characters."""
    decode = json.JSONDecoder(strict=False).raw_decode
    text, at = stream.read(CHUNK_CHARACTERS).lstrip().removeprefix("["), 0
    while True:
        at = gap.end() if (gap := _GAP.match(text, at)) else at
        if text.startswith("]", at):
            if (text[at + 1 :] + stream.read(CHUNK_CHARACTERS)).strip():
                raise InputError("not valid JSON: there is more after the list's end.")
            return
        try:
            value, end = decode(text, at)
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or error.pos > len(text) - _TOKEN_CHARACTERS
            if not cut:
                raise InputError(f"not valid JSON: {error.msg.removesuffix(' at')}.") from error
            held = len(text) - at
            if held >= limit:
                raise InputError(f"over the limit of {limit:,} characters.") from None
            # Doubling keeps the cost of starting a long item again in proportion to its length.
            more = stream.read(min(max(held, CHUNK_CHARACTERS), limit - held))
            if not more:
                raise InputError("the file is cut short. Download or copy it again.") from None
            text, at = text[at:] + more, 0
        except (RecursionError, ValueError) as error:
            raise InputError("JSON that is nested too deeply, or has an endless number.") from error
        else:
            yield value, text[at:end]
            at = end
