"""WhatsApp's "Export chat". A line that starts with a date and time begins a message.

Android writes `25/04/2026, 19:02 - NAME: TEXT` and an iPhone `[25.04.26, 19:02:09] NAME: TEXT`,
with the date and time in the phone's own style. A name can be anything.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from itertools import pairwise

from ghost.base.errors import InputError
from ghost.base.secrets import mask
from ghost.chats.fields import parse_content, parse_label
from ghost.chats.operator import forwarded
from ghost.chats.readers.labels import role_of
from ghost.chats.readers.source import ChatSource, ParsedMessage
from ghost.chats.types import WHATSAPP_EXPORT

INTERFACE = WHATSAPP_EXPORT

_MARKS = "\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069\ufeff"  # of writing direction
_MARK = re.compile(f"[{_MARKS}]")
_GAP = rf"[\s{_MARKS}]{{0,4}}"
_WORD = r"[^\d\[\]:,،–-]{0,14}?"
_HEAD = re.compile(
    rf"{_GAP}(?P<bracket>\[)?{_GAP}(?P<date>(?P<a>\d{{1,4}}){_GAP}(?P<separator>[./-]){_GAP}"
    rf"(?P<b>\d\d?){_GAP}[./-]{_GAP}(?P<c>\d{{1,4}}+))\.?[,،]?(?P<before>{_WORD})"
    rf"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?P<after>{_WORD})"
    rf"(?(bracket)\]|\s[–-])\s(?P<rest>.*)"
)
_SPEAKER = re.compile(r"(.{1,200}?):(?:\s|$)(.*)")
_QUOTATION_MARK = re.compile('["“”„«»]')
# "<Media omitted>" in place of the text, "<image omitted>" before it, or "<attached: 1.jpg>" after.
_PLACEHOLDER = re.compile(
    r"\A<(?:[^<>\n]*>$|[\w ]+ omitted>)|\u200e<[^<>\n]*>$|<This message was edited>$", re.MULTILINE
)
_FORWARDED = "[Forwarded]"  # only newer exports have it
_HALVES = {
    0: "am|vorm|ص|上午|凌晨|清晨|早上|午前|오전|öö|πμ",
    12: "pm|nachm|م|下午|中午|傍晚|晚上|午後|오후|ös|μμ",
}
_HALF = {word: hours for hours, words in _HALVES.items() for word in words.split("|")}

Heads = dict[int, re.Match[str]]  # by line, from 0


def heads(lines: list[str]) -> Heads:
    """The lines that begin a message. Empty if the file is not an export."""
    first = _HEAD.match(next((line for line in lines if line.strip()), ""))
    if not first:
        return {}
    found = {
        number: head
        for number, head in enumerate(map(_HEAD.match, lines))
        if head and head["bracket"] == first["bracket"]
    }
    # Other programs' transcripts start their lines so too. Only an iPhone adds direction marks.
    if first["bracket"] and len(first["a"]) == 4 and not any(map(_MARK.search, lines)):
        return {}
    roles = {role_of(head["rest"].partition(":")[0]) for head in found.values()}
    return {} if {"user", "assistant"} <= roles else found


def messages(lines: list[str], found: Heads) -> Iterator[tuple[int, str, str]]:
    """The line, speaker and text of each, without what WhatsApp itself wrote."""
    for start, end in pairwise([*found, len(lines)]):
        said = _SPEAKER.match(found[start]["rest"])
        # Android's notices have no speaker, though a group's quoted name may hold a colon.
        if not said or len(_QUOTATION_MARK.findall(said[1])) % 2:
            continue
        # An iPhone's notices stand under someone's name, after a left-to-right mark.
        if found[start]["bracket"] and said[2].startswith("\u200e"):
            continue
        body = "\n".join(line.rstrip() for line in [said[2], *lines[start + 1 : end]])
        if text := _PLACEHOLDER.sub("", body.removeprefix(_FORWARDED).lstrip()).strip():
            text = forwarded(text) if body.startswith(_FORWARDED) else text
            yield start, " ".join(_MARK.sub("", said[1]).split()), text


def read(lines: list[str], found: Heads, source: ChatSource) -> Iterator[ParsedMessage]:
    if source.garbled:
        raise InputError("not UTF-8 text. Save it as UTF-8.")
    days, conversation = _days(found, source), source.conversation(None)
    has_24_hours = any(not 1 <= int(head["hour"]) <= 12 for head in found.values())
    for number, name, text in messages(lines, found):
        source.line = number + 1
        said = datetime.combine(days[number], _time(found[number], has_24_hours), source.zone)
        speaker = mask(parse_label(name, "name") or "") or None
        yield ParsedMessage(conversation, "user", parse_content(text), None, speaker, said)


def _days(found: Heads, source: ChatSource) -> dict[int, date]:
    """Day or month first: whichever makes every date real, and then keeps them best in order."""
    orders = [True] if next(iter(found.values()))["separator"] == "." else [True, False]
    readings: dict[bool, dict[int, date]] = {day_first: {} for day_first in orders}
    for number, head in found.items():
        for day_first in list(readings):
            if day := _day(head, day_first):
                readings[day_first][number] = day
            else:
                del readings[day_first]
        if not readings:
            source.line = number + 1
            raise InputError(f"'{head['date']}' is not a date in the order that this file uses.")
    best, *others = sorted(readings.values(), key=_steps_back)
    for other in others:
        if other != best and _steps_back(other) == _steps_back(best):
            number = next(number for number in best if best[number] != other[number])
            source.line = number + 1
            raise InputError(
                f"'{found[number]['date']}' could be {best[number]} or {other[number]}, and no "
                "date in the file settles it. Export the chat again once it has a message from "
                "after the 12th of a month, or write its dates year first."
            )
    return best


def _steps_back(days: dict[int, date]) -> int:
    return sum(later < earlier for earlier, later in pairwise(days.values()))


def _day(head: re.Match[str], day_first: bool) -> date | None:
    a, b, c = (int(head[part]) for part in "abc")
    year, month, day = (a, b, c) if len(head["a"]) == 4 else (c, b, a) if day_first else (c, a, b)
    with suppress(ValueError):
        if year < 100 or 2000 <= year < 3000:
            return date(2000 + year % 1000, month, day)
    return None


def _time(head: re.Match[str], has_24_hours: bool) -> time:
    hour = int(head["hour"])
    word = re.sub(r"\W", "", head["before"] + head["after"]).lower()
    if word in _HALF:
        hour = hour % 12 + _HALF[word]
    elif word and not has_24_hours:  # else it is a word for "at"
        raise InputError(f"'{word}' may mean morning or evening. Export with a 24-hour clock.")
    try:
        return time(hour, int(head["minute"]), int(head["second"] or 0))
    except ValueError as error:
        raise InputError(f"not a time of day: {error}.") from error
