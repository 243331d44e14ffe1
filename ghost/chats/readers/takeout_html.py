"""Google Takeout's "My Activity" as HTML, turned into the records that its JSON would hold.

A record is a cell with a heading, a body and a caption. The body has the title, what was attached
and the time, each on lines of their own, and then any reply.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from ghost.base.errors import InputError
from ghost.chats.fields import shown
from ghost.chats.readers.exports import Record
from ghost.chats.readers.source import ChatSource

_HEADER = re.compile(r'class="mdl-typography--title">([^<]*)')
_BODY = re.compile(r'(?s)typography--body-1">(.*?)</div>\s*<div class="content-cell(.*)')
_REPLY = re.compile(r"<(?!br\b|/?a\b)|\Z")  # a title has no other tags
_BREAK = re.compile(r"<br ?/?>")
_FILE = re.compile(r'<a href="(?!\w+:)')
_IMAGES = re.compile(r"\d+ generated images?\.")
# In the account's language, such as "Jul 11, 2026, 2:00:47 PM MDT" or "2026年7月11日 14:00:47 CST".
_TIME = re.compile(
    r"(?P<hour>.{8,40}?\d)[:.](?P<minute>[0-5]\d)[:.](?P<second>[0-5]\d)(?P<half>\D{0,8}) "
    r"(?P<zone>[A-Z]{2,5}(?:[+-][\d:]+)?)"
)


def header(text: str) -> str:
    """The product of the first record in a file's start, or in a cell."""
    found = _HEADER.search(text) if text.lstrip().startswith("<") else None
    return found[1] if found else ""


def records(source: ChatSource) -> Iterator[Record]:
    for cell in source.pieces('<div class="outer-cell'):
        if not (body := _BODY.search(cell)):
            raise InputError("the file is cut short.")
        title = _REPLY.split(body[1], maxsplit=1)[0]
        lines = _BREAK.split(title)
        times = [_TIME.fullmatch(" ".join(_text(line).split())) for line in lines]
        at = max((number for number, time in enumerate(times) if time), default=0)
        reply = "<br>".join(lines[at + 1 :]) + body[1].removeprefix(title)
        yield {
            "header": header(cell),
            "title": "\n".join(map(_text, _typed(lines[:at]))),
            "time": _time(times[at], source.zone),
            "details": body[2],
            "safeHtmlItem": [{"html": reply}] if _BREAK.sub("", reply).strip() else [],
        }


def _text(line: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", line))


def _typed(lines: list[str]) -> list[str]:
    """Links to uploaded files follow a line that counts them."""
    first_file = next((n for n, line in enumerate(lines) if _FILE.search(line)), len(lines) + 1)
    return [line for line in lines[: max(first_file - 1, 1)] if not _IMAGES.fullmatch(line.strip())]


def _time(found: re.Match[str] | None, zone: tzinfo) -> datetime | None:
    if not found:
        return None
    hour = _hour(f"{found['hour']}:00{found['half']}", found["zone"], zone)
    if not hour:
        raise InputError(
            f"{shown(found[0])} is not a time that Ghost reads. Export 'My Activity' again, and "
            "under 'Multiple formats' choose JSON."
        )
    return hour + timedelta(minutes=int(found["minute"]), seconds=int(found["second"]))


@lru_cache(maxsize=8)  # dateparser is slow, and records come in runs
def _hour(text: str, zone_name: str, zone: tzinfo) -> datetime | None:
    import dateparser

    text = re.sub(r"^(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)[.日]?", r"\1-\2-\3", text)
    # Where Google writes a month as a number, the year or the day comes first.
    is_year_first = re.match(r"\d{4}", text)
    time = dateparser.parse(text, settings={"DATE_ORDER": "YMD" if is_year_first else "DMY"})
    if not time:
        return None
    # A name such as CST has several meanings, and the user's own zone comes first.
    named = [datetime(time.year, month, 1, tzinfo=zone) for month in (1, 7)]
    meant = next((each for each in named if each.tzname() == zone_name), None)
    meant = meant or dateparser.parse(f"2020-01-01 00:00 {zone_name}", languages=["en"])
    offset = meant.utcoffset() if meant else None
    return time.replace(tzinfo=zone if offset is None else timezone(offset))
