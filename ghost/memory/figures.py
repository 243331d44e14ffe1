"""The names and numbers in a statement: the parts that a model must not make up."""

from __future__ import annotations

import calendar
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime

from ghost.memory.words import ENGLISH, NUMBER_WORDS, Vocabulary, content_words, tokens

# Spelled out here because the calendar module's follow the host program's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_DAYS = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_DATE = re.compile(
    r"(?<!\d)(?P<iso>\d{4}-\d\d(?:-\d\d)?)(?!\d)"
    rf"|\b(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?=[A-Z])(?i:(?P<month>{_MONTH}))\b"
    r"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?P<year>\d{4})\b)?"
)
_WEEKDAY = re.compile(rf"\b(?:{_DAYS})s?\b", re.IGNORECASE)
_DAY_CUE = re.compile(
    rf"\b(?:today|tonight|tomorrow|yesterday|last night|{_DAYS}|mon|tues?|wed|thu|thurs|fri|"
    r"this (?:morning|afternoon|evening)|"
    # Short words such as "a" and "in" can make these languages pass for English.
    r"hoje|ontem|anteontem|amanhã|hoy|ayer|anoche|mañana|heute|(?:vor)?gestern|(?:über)?morgen|"
    r"demain)s?\b",
    re.IGNORECASE,
)
_TIME_CUE = re.compile(
    rf"\b(?:ago|(?:next|last)(?! (?:{_DAYS}|night))|since|fortnight|{_MONTH}|"
    r"(?:day|week|weekend|month|year)s?|nights|spring|summer|autumn|fall|winter|christmas|easter|"
    r"passad[oa]|pasad[oa]|próxim[oa]|(?:nächst|letzt)e[ns]?|\d+(?:st|nd|rd|th)|\d+[/.-]\d+)\b",
    re.IGNORECASE,
)
_AFTERNOON = re.compile(r"\b(\d\d?)(?:[:.](\d\d))? ?p\.?m\b", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_CAPITALISED = re.compile(r"(?<![\w'’])[^\W\d_][^\W_]*")
# After a sentence's first word, these show that word to be its subject, and so perhaps a name.
_SUBJECT_OF = re.compile(
    r"(?:['’]s\b| (?:is|was|has|had|will|and|lives|works|likes|loves|prefers|keeps|wants|uses|owns|"
    r"runs|moved|said|says|plans|teaches|studies|[A-Z][a-z]+)\b)"
)
# How far from its message a date may lie, given "yesterday" or "Friday"; and given "last year".
NEAR_DAYS, FAR_DAYS = 15, 400


def numbers(text: str) -> set[str]:
    """Each number, as bare digits: 1,200 and 1.200 are both 1200, and 09:00 is 9."""
    found = set()
    for match in _NUMBER.findall(text):
        number = "".join(str(unicodedata.digit(c, c)) for c in match)
        number = re.sub(r"[.,](?=\d{3}(?!\d))", "", re.sub(r"[:.]00$", "", number))
        found.add(number.replace(",", ".").lstrip("0") or "0")
    return found


def invented(sentence: str, said: str, times: Iterable[datetime], common: Vocabulary) -> list[str]:
    """The names and numbers of `sentence` that `said`, spoken at `times`, does not give.

    `common` holds words that may open the sentence without being taken for a name.
    """
    days = {time.date() for time in times}
    stated = numbers(said) | {word for word in content_words(said) if word.isdigit()}
    stated |= {f"{number}000" for number in re.findall(r"(\d+) ?k\b", said, re.IGNORECASE)}
    for hour, minutes in _AFTERNOON.findall(said):
        stated |= numbers(f"{int(hour) % 12 + 12}:{minutes or '00'}")
    # Few time words are known beyond English, so text in another language may always hold one.
    words = tokens(said)
    far = _TIME_CUE.search(said) or sum(word in ENGLISH for word in words) * 5 < len(words)
    reach = FAR_DAYS if far else NEAR_DAYS if _DAY_CUE.search(said) else 0

    def drop_date(match: re.Match[str]) -> str:
        return "…" if any(_near(match, day, reach) for day in days) else match[0]

    rest = _DATE.sub(drop_date, sentence)
    if reach:
        rest = _WEEKDAY.sub("…", rest)
    offsets = {0, 1, *(int(n) for n in stated if n.isdigit() and len(n) < 3)} if reach else {0}
    years = {str(day.year + sign * n) for day in days for n in offsets for sign in (1, -1)}
    missing = sorted(numbers(rest) - stated - years)
    if not said.isascii() or not any(word in ENGLISH for word in words):
        return missing + _names(rest, said, common)  # its number words are not ours
    # "One" is more often a pronoun than a count, and "both" or "twins" can stand for two.
    spelled = {word: content_words(word)[0] for word in tokens(rest) if word in NUMBER_WORDS}
    missing += [word for word, number in spelled.items() if number not in {*stated, "1", "2"}]
    return missing + _names(rest, said, common)


def _names(rest: str, said: str, common: Vocabulary) -> list[str]:
    known = Vocabulary(said)
    initials = "".join(re.findall(r"\b([A-Z])[a-z]", said))
    missing = []
    for match in _CAPITALISED.finditer(rest):
        word = match[0]
        stems = content_words(word)
        if not word[0].isupper() or all(stem in known for stem in stems):
            continue
        if len(word) > 1 and word in initials:  # UK, for United Kingdom
            continue
        opens = not re.search(r"[\w,…)]\s*$", rest[max(match.start() - 4, 0) : match.start()])
        if not opens or (_SUBJECT_OF.match(rest, match.end()) and stems[0] not in common):
            missing.append(word)
    return missing


def _near(match: re.Match[str], said_on: date, reach_days: int) -> bool:
    """Whether a date is the day of a message, or near enough to be worked out from it."""
    if match["iso"]:
        year, month, day = [*map(int, match["iso"].split("-")), 0][:3]
    else:
        month = [name[:3] for name in _MONTHS].index(match["month"][:3].lower()) + 1
        year, day = int(match["year"] or said_on.year), int(match["before"] or match["after"] or 0)
    if not (year and 1 <= month <= 12 and day <= calendar.monthrange(year, month)[1]):
        return False
    if (year, month, day or said_on.day) == (said_on.year, said_on.month, said_on.day):
        return True
    distance = abs((date(year, month, day or 15) - said_on).days)
    return bool(reach_days) and distance <= reach_days + (0 if day else 16)


def undated(text: str) -> str:
    return _DATE.sub(" ", text)
