"""How deep a value from outside may be. Masking, logging and checking it all recurse."""

from __future__ import annotations

from typing import Any

MAX_DEPTH = 100
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH}"


def is_too_deep(value: Any) -> bool:
    """Also true of a value that holds itself."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner = {id(item): item for item in level if isinstance(item, dict | list | tuple)}
        if not inner:
            return False
        level = [x for v in inner.values() for x in (v.values() if isinstance(v, dict) else v)]
    return True
