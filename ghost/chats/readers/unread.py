"""Saying what a file that Ghost does not read seems to be, and what to import in its place."""

from __future__ import annotations

import re

_HTML = r"(?i:\s*<(?:!doctype|html|\?xml)).*"
_JSON = r'(?!.*"role"\s*:)\s*[\[{].*'
_AS_JSON = "Export it again, and choose JSON."
# Each pattern is matched at the start of the file.
_EXPORTS = {
    rf"{_HTML}<title>Exported Data<": f"a Telegram export as HTML. {_AS_JSON}",
    rf"{_HTML}chatlog__": f"a Discord export as HTML. {_AS_JSON}",
    r"={20,}\s+Guild: ": f"a Discord export as text. {_AS_JSON}",
    r"AuthorID[,;]Author[,;]": f"a Discord export as CSV. {_AS_JSON}",
    r"Conversation\s+#+\s+conversationId: ": f"a LibreChat export as text. {_AS_JSON}",
    rf"{_HTML}var jsonData": "ChatGPT's chat.html. Import the conversations.json beside it.",
    rf'{_JSON}"Timestamp"\s*:.{{0,99}}"Contents"\s*:': "from Discord's data package, "
    "which has one side of each chat. Export the chats with DiscordChatExporter, as JSON.",
    rf'{_JSON}"sender_name"\s*:.{{0,200}}"timestamp_ms"\s*:': "a Messenger or "
    "Instagram export, which Ghost does not read.",
    rf'{_JSON}"inserted_at"\s*:.{{0,200}}"mapping"\s*:': "a DeepSeek export, "
    "which Ghost does not read.",
}
_KINDS = {
    r"%PDF-": "a PDF",
    r"\ufffdPNG|GIF8|\ufffd{3,4}\0.(?:JFIF|Exif)|RIFF.{1,4}WEBP": "a picture",
    r"\{\\rtf": "rich text (RTF)",
    _HTML: "a web page or XML",
    r"From \S+ .*\nSubject: ": "a mailbox",
    r"(?:[\w \"]{1,40}[,;\t]){2,}[\w \"]{1,40}\r?\n[^\n]*[,;\t]": "a table (CSV)",
}


def other_export(head: str) -> str | None:
    """Of a file that surely holds chats, in a form that is not read."""
    return _first(_EXPORTS, head)


def other_kind(head: str) -> str | None:
    return _first(_KINDS, head)


def _first(patterns: dict[str, str], head: str) -> str | None:
    return next((what for sign, what in patterns.items() if re.match(sign, head, re.DOTALL)), None)
