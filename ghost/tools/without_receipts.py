"""A note as a run without the `chats` grant sees it. Its receipts would quote the chats."""

import re

from ghost.memory.markdown import split_front_matter

_RECEIPTS = re.compile(r"""(?im)^["']?evidence["']? *:.*\n(?:(?:[ \t#-].*|\r)?\n)*""")
_QUOTE = re.compile(r"""(?i)\bquote["']? *:""")


def without_receipts(text: str) -> str:
    """It parses no YAML, as `grep -r` reads every note. Front matter in an odd form goes whole."""
    yaml, body = split_front_matter(text)
    if yaml is None or not _QUOTE.search(yaml):
        return text
    kept = _RECEIPTS.sub("", yaml)
    return body if _QUOTE.search(kept) else text.replace(yaml, kept, 1)
