"""Reading text, sizing it and cutting it to size."""

from __future__ import annotations

from pathlib import Path

from ghost.base.errors import GhostError, InputError

# Real tokenizers give about 4 bytes a token for English, and 3 for code, Chinese and Japanese.
BYTES_PER_TOKEN = 3
MAX_FILE_BYTES = 16 * 2**20


def read_text(path: Path, error: type[GhostError] = InputError) -> str:
    """A file that a person saved: UTF-8 with or without a BOM, any line ends."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise error(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as cause:
        raise error(f"{path}: not UTF-8 text. Save it as UTF-8.") from cause
    except OSError as cause:
        raise error(f"{path}: {cause.strerror}.") from cause


def estimate_tokens(text: str) -> int:
    """An upper estimate that needs no tokenizer."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def head(text: str, tokens: int) -> str:
    """The longest start of `text` that `estimate_tokens` puts within `tokens`."""
    size = max(tokens, 0) * BYTES_PER_TOKEN
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


def clip(text: str, tokens: int) -> str:
    """`text`, or its start and a marker that says how much is missing."""
    kept = head(text, tokens)
    if len(kept) == len(text):
        return text
    return f"{kept}\n[cut: {len(text) - len(kept):,} more characters]"


def one_line(text: str) -> str:
    return " ".join(text.split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
