"""Gemini's activity in Google Takeout: a record for each prompt and its reply, newest first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC
from typing import Any

from ghost.base.errors import InputError
from ghost.chats.fields import listed, parse_content, parse_time, table
from ghost.chats.readers import exports, takeout_html
from ghost.chats.readers.exports import Record
from ghost.chats.readers.ordering import by_time
from ghost.chats.readers.source import ChatSource, ParsedMessage

INTERFACE = "gemini"
NAME = "Gemini (Google Takeout)"

_PRODUCT = re.compile(r"Gemini|\bBard\b")
_CHAT = re.compile(r"gemini\.google\.com/(?:u/\d+/)?(?:app|gem/[\w-]+)/(\w{1,100})")
# A title is a label in the account's language, and then the prompt.
_ENGLISH = re.compile(r"(?:Prompted|Branched|Asked|Said):?(?:\s|\Z)")
_LABEL = re.compile(r"[^\s:：]{1,20}(?:\s[^\s:：]{1,20}){0,2}\s?(?:：|:(?:\s|\Z))")


def matches(first: Any) -> bool:
    return any(_is_geminis(table(record)) for record in listed(first))


def is_html(head: str) -> bool:
    return bool(_PRODUCT.search(takeout_html.header(head)))


def read(source: ChatSource) -> Iterator[ParsedMessage]:
    return by_time(_messages(source), source)


def _is_geminis(record: Record) -> bool:
    product = f"{record.get('header')} {record.get('products')}"
    return {"title", "time"} <= record.keys() and bool(_PRODUCT.search(product))


def _messages(source: ChatSource) -> Iterator[ParsedMessage]:
    from markdownify import MarkdownConverter

    markdown = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=["img"],
        escape_asterisks=False,
        escape_underscores=False,
    )
    records = source.json.records() if source.is_json else takeout_html.records(source)
    for record in filter(_is_geminis, exports.messages(records, source)):
        title = str(record["title"] or "").lstrip()
        link = _CHAT.search(f"{record.get('details')} {record.get('titleUrl')}")
        # Any after the first are other drafts, or the replies in other branches.
        replies = [table(each).get("html") for each in listed(record.get("safeHtmlItem"))]
        english = _ENGLISH.match(title)
        label = english or _LABEL.match(title)
        if not (english or replies or (link and label)):  # feedback, a setting, a canvas
            continue
        if not (time := parse_time(record["time"], source.zone)):
            raise InputError("it has no 'time'.")
        utc = time.astimezone(UTC).replace(microsecond=0)  # as the HTML has it
        conversation = source.conversation(f"{INTERFACE}-{link[1] if link else utc.date()}")
        reply = markdown.convert(f"<div>{replies[0] or ''}</div>") if replies else ""
        for role, text in (("user", title[label.end() if label else 0 :]), ("assistant", reply)):
            if content := parse_content(text).strip():
                id = f"{utc:%Y%m%dT%H%M%S}-{role}"
                yield ParsedMessage(conversation, role, content, id, None, utc)
