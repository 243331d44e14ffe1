"""Time as people say it: the days that "last weekend" or "3. Mai" stands for.

The words are dateparser's. Its own search is not used: that takes "we" for Wednesday, gives no
periods, and misses "letzten Dienstag".
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

from ghost.memory.date_words import MONTHS, SHIFT, UNITS, WEEKDAYS, YEAR, DateWords, date_words
from ghost.memory.languages import language_of, languages_with

MAX_COUNT = 999
_LEAP_YEAR = 2000  # stands in where a date gives no year
_LENGTHS = {"day": 1, "week": 7, "month": 31, "year": 366}
_COUNT = r"\d{1,3}|a couple of|(?:twenty|thirty)[ -]\w+|[^\W\d]{1,20}"
_UNSPACED_COUNT = r"(?<!\d)\d{1,3}|[一二两三四五六七八九十]{1,3}"
_DAY = r"(?<!\d)[0-3]?\d"
_NTH = "st|nd|rd|th|er|º"
_IN_DIGITS = re.compile(rf"(?<![A-Za-z])(?:{YEAR}(?:[-/]\d\d?){{1,2}}(?!\d)|{_DAY}\.\d\d?\.{YEAR})")
# The weeks in which "last", "this" and "next Friday" may lie. 0 is the seven days from today on.
_WEEKS = {-1: (-2, -1), 0: (-1, 0), 1: (0, 1)}
_ARTICLES = ("a", "an")

# Counted from today, a guess that is not to be written down, a calendar date, or one with no year.
Kind = Literal["relative", "vague", "calendar", "yearly"]


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    unit: str  # day, days, weekend, week, month or year

    def in_year(self, year: int) -> Period | None:
        """The same day or month."""
        return _on_calendar(year, self.first.month, *[self.first.day] * (self.unit == "day"))

    def __str__(self) -> str:
        size = {"day": 10, "month": 7, "year": 4}.get(self.unit)
        return str(self.first)[:size] if size else f"{self.first}/{self.last}"


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    period: Period | None = None  # None for an idiom, which only keeps its words from the others
    kind: Kind = "relative"
    leeway_days: int = 0  # "two weeks ago" is not meant to the day
    others: tuple[Period, ...] = ()  # what some people would mean by it


@dataclass(frozen=True)
class Beside:
    """As in "the week before the move"."""

    start: int
    end: int
    event: str
    days: int  # negative before it


def phrases(text: str, today: date) -> list[Phrase]:
    """In their order. Of two that overlap, the longer counts."""
    found = [phrase for reader in _readers(text, today) for phrase in reader.phrases()]
    return _longest([*found, *_in_digits(text)], text)


def possible_phrases(text: str, today: date) -> list[Phrase]:
    """As `phrases`, with all that may point to a date: "June", "the 14th", "for three years"."""
    readers = _readers(text, today)
    found = [phrase for reader in readers for phrase in reader.possible_phrases()]
    found += [*_in_digits(text), *_with_slashes(text), *_days_of_a_month(text, today)]
    return _longest([*found, *(phrase for reader in readers for phrase in reader.lengths())], text)


def _readers(text: str, today: date) -> list[_Reader]:
    spoken = (words for words in date_words().values() if words.of_dates.search(text))
    return [_Reader(words, text, today) for words in spoken]


def _longest(found: list[Phrase], text: str) -> list[Phrase]:
    taken, kept = bytearray(len(text)), []
    for phrase in sorted(found, key=lambda phrase: phrase.start - phrase.end):
        if not any(taken[phrase.start : phrase.end]):
            taken[phrase.start : phrase.end] = b"\1" * (phrase.end - phrase.start)
            kept += [phrase] if phrase.period else []
    return sorted(kept, key=lambda phrase: phrase.start)


def beside_event(text: str) -> Beside | None:
    for words in date_words().values():
        for key, sign in (("before", -1), ("after", 1)) if words.of_dates.search(text) else ():
            form = words.forms.get(key, "").replace("@", f"({words.names([*UNITS, 'weekend'])})")
            if form and (match := words.compiled(rf"(?:{form}) ([\w'’ -]{{1,80}})").search(text)):
                unit = words.key_of(match[1], [*UNITS, "weekend"])
                return Beside(*match.span(), match[2], sign * _LENGTHS.get(unit, 7))
    return None


def says_when(text: str, language: str) -> bool:
    return bool(_words_of(language).of_time.search(text))


def asks_when(query: str, language: str) -> bool:
    return bool(re.search(_words_of(language).forms["when"], query, re.IGNORECASE))


def _words_of(language: str) -> DateWords:
    return date_words().get(language) or date_words()["en"]


class _Reader:
    """Finds the phrases of one language."""

    def __init__(self, words: DateWords, text: str, today: date) -> None:
        self._words, self._text, self._today = words, text, today
        self._space = " " if words.is_spaced else " ?"

    def phrases(self) -> Iterator[Phrase]:
        is_future = re.search(self._form("future"), self._text, re.IGNORECASE)
        yield from self._recent()
        yield from self._plain(is_future=bool(is_future))
        yield from (self._dated(match, match.span()) for match in self._in_months())

    def possible_phrases(self) -> Iterator[Phrase]:
        yield from self._plain(is_future=True)
        yield from (self._dated(match, match.span(1)) for match in self._in_months())
        for match in self._find(f"({self._words.names(MONTHS)})"):
            if len(match[0]) > 3 and match[0].lower() != "march":  # more often other words
                yield self._dated(match, match.span())

    def lengths(self) -> Iterator[Phrase]:
        """A length of time may reach back from today, or ahead."""
        for match, count, unit in self._amounts("#"):
            if match[1].lower() not in _ARTICLES:  # "twice a day"
                yield _either(match, (self._away(unit, way * count) for way in (-1, 1)))

    def _plain(self, *, is_future: bool) -> Iterator[Phrase]:
        yield from (Phrase(*match.span()) for match in self._forms(self._form("idioms")))
        named = [*self._fixed(), *self._modified()]
        yield from self._in_named_weeks(named)
        yield from named
        yield from self._counted(is_future=is_future)
        yield from self._bare_days()
        yield from self._calendar()

    def _find(self, pattern: str) -> Iterator[re.Match[str]]:
        return self._words.compiled(pattern).finditer(self._text)

    def _form(self, key: str) -> str:
        return str(self._words.forms.get(key, ""))

    def _forms(self, form: str, name: str = "", counted: str = "") -> Iterator[re.Match[str]]:
        if form:
            yield from self._find(form.replace("@", name).replace("#", counted))

    def _fixed(self) -> Iterator[Phrase]:
        words = self._words
        for match in self._find(words.names(words.shifts)):
            # French "hier" is yesterday, and German "hier" is here.
            others = set(languages_with(match[0].lower())) - {words.language}
            if not others or self._language not in (*others, "en"):
                shift = SHIFT.fullmatch(words.key_of(match[0], words.shifts))
                assert shift
                count = int(shift[2]) * (1 if shift[1] else -1)
                period, away = _shifted(self._today, shift[3], count), self._away(shift[3], count)
                yield Phrase(*match.span(), period, others=(away,))

    @cached_property
    def _language(self) -> str:
        return language_of(self._text)

    def _modified(self) -> Iterator[Phrase]:
        words, today = self._words, self._today
        for key, step in (("last", -1), ("this", 0), ("next", 1)):
            keys = [*WEEKDAYS, "weekend", *UNITS[1:], *(MONTHS if step else ())]  # "this may be"
            for match in self._forms(self._form(key), f"({words.names(keys, short=True)})"):
                name = words.key_of(next(filter(None, match.groups())), keys)
                others: tuple[Period, ...] = (self._away(name, step),) if name in UNITS else ()
                if name in MONTHS:
                    months = (step * (MONTHS.index(name) + 1 - today.month) - 1) % 12 + 1
                    period = _shifted(today, "month", step * months)
                elif name in WEEKDAYS:
                    days = WEEKDAYS.index(name) - today.weekday()
                    if words.language == "zh":  # 下周五 is the Friday of next week
                        days += 7 * step
                    else:
                        days = step * ((step * days - 1) % 7 + 1) if step else days % 7
                        others = self._weekdays(name, _WEEKS[step])
                    period = _shifted(today, "day", days)
                else:
                    period = _shifted(today, name, step)
                # People differ on "next weekend", and on a Monday "this weekend" may be over.
                kind: Kind = "vague" if name == "weekend" and step >= 0 else "relative"
                yield Phrase(*match.span(), period, kind, others=others)

    def _weekdays(self, name: str, weeks: Iterable[int]) -> tuple[Period, ...]:
        ahead = (WEEKDAYS.index(name) - self._today.weekday()) % 7
        return tuple(_shifted(self._today, "day", ahead + 7 * week) for week in weeks)

    def _away(self, unit: str, count: int) -> Period:
        """Weeks are counted from day to day."""
        return _shifted(self._today, *(("day", 7 * count) if unit == "week" else (unit, count)))

    def _in_named_weeks(self, named: list[Phrase]) -> Iterator[Phrase]:
        """As in "Friday next week"."""
        weeks = [(p, p.period.first) for p in named if p.period and p.period.unit == "week"]
        starts = {phrase.start: (phrase, monday) for phrase, monday in weeks}
        ends = {phrase.end: (phrase, monday) for phrase, monday in weeks}
        for match in self._find(self._words.names(WEEKDAYS, short=True)) if weeks else ():
            start, end = match.span()
            weekday = WEEKDAYS.index(self._words.key_of(match[0], WEEKDAYS))
            for gap in ("", " ", " on ", " of ", " am ", " de ", " da ", "の", "的"):
                before = self._text.endswith(gap, 0, start) and ends.get(start - len(gap))
                after = self._text.startswith(gap, end) and starts.get(end + len(gap))
                if found := before or after:
                    week, monday = found
                    day = _shifted(monday, "day", weekday)
                    yield Phrase(min(start, week.start), max(end, week.end), day)

    def _amounts(self, form: str) -> Iterator[tuple[re.Match[str], int, str]]:
        """Each match of a form, with its number and its unit."""
        words = self._words
        unit = f"({words.names(UNITS)})"
        count = f"({_COUNT if words.is_spaced else _UNSPACED_COUNT}){self._space}"
        for match in self._forms(form, unit, count + unit):
            *spelled, name = filter(None, match.groups())
            if number := _number(spelled[0]) if spelled else 1:
                yield match, number, words.key_of(name, UNITS)

    def _counted(self, *, is_future: bool) -> Iterator[Phrase]:
        for key, sign in (("ago", -1), ("ahead", 1))[: 2 if is_future else 1]:
            for match, count, unit in self._amounts(self._form(key)):
                period = self._away(unit, sign * count)
                yield Phrase(*match.span(), period, leeway_days=3 * (unit == "week"))

    def _recent(self) -> Iterator[Phrase]:
        for match, count, unit in self._amounts(self._form("recent")):
            first = self._today - timedelta(count * _LENGTHS[unit])
            yield Phrase(*match.span(), Period(first, self._today, "days"), "vague")

    def _bare_days(self) -> Iterator[Phrase]:
        """The latest such day that is over."""
        keys = [*WEEKDAYS, "weekend"]
        for match in self._find(self._words.names(keys)):
            name = self._words.key_of(match[0], keys)
            if name == "weekend":
                latest = -(self._today.weekday() < 5)
                yield _either(match, (_shifted(self._today, name, n) for n in (latest, latest + 1)))
            else:
                yield _either(match, self._weekdays(name, (-1, 0, 1)))

    def _calendar(self) -> Iterator[Phrase]:
        words = self._words
        month, day = f"({words.names(MONTHS)})", rf"{_DAY}(?:{_NTH})?"
        of_year = rf"(?:\.?,? ?(?:de |of )?{YEAR})"
        forms = [rf"(?:{YEAR} ?年 ?)?(?<!\d){month}(?: ?[0-3]?\d ?[日号])?", rf"{YEAR}年"]
        if words.is_spaced:
            forms = [
                rf"{day}\.? (?:of |de )?{month}{of_year}?",
                rf"{month}(?:(?:(?<!\w{{5}})\.)? (?:the )?{day}{of_year}?|{of_year})",
                *([YEAR] if words.language == "en" else []),
            ]
        for form in forms:
            yield from (self._dated(match, match.span()) for match in self._find(form))

    def _in_months(self) -> Iterator[re.Match[str]]:
        if before := self._form("in"):
            yield from self._find(f"(?:{before}) ({self._words.names(MONTHS)})")

    def _dated(self, match: re.Match[str], span: tuple[int, int]) -> Phrase:
        """Its one group, if it has any, is a month's name."""
        name = match[1] if match.groups() else None
        parts = re.findall(r"\d+", match[0].replace(name, " ") if name else match[0])
        year = next((int(part) for part in parts if len(part) == 4), None)
        month = [MONTHS.index(self._words.key_of(name, MONTHS)) + 1] if name else []
        period = _on_calendar(year or _LEAP_YEAR, *month, *(int(p) for p in parts if len(p) < 4))
        return Phrase(*span, period, "calendar" if year else "yearly")


def _in_digits(text: str) -> Iterator[Phrase]:
    for match in _IN_DIGITS.finditer(text):
        parts = [*map(int, re.split("[-/.]", match[0]))]
        period = _on_calendar(*(reversed(parts) if "." in match[0] else parts))
        yield Phrase(*match.span(), period, "calendar")


def _with_slashes(text: str) -> Iterator[Phrase]:
    """Either number may be the month."""
    for match in re.finditer(rf"({_DAY})/({_DAY})/({YEAR})", text):
        one, other, year = map(int, match.groups())
        days = (_on_calendar(year, other, one), _on_calendar(year, one, other))
        yield _either(match, days, "calendar")


def _days_of_a_month(text: str, today: date) -> Iterator[Phrase]:
    for match in re.finditer(rf"({_DAY})(?:{_NTH}|[日号])", text):
        months = (_shifted(today, "month", step).first for step in (0, -1, 1))
        yield _either(match, (_on_calendar(m.year, m.month, int(match[1])) for m in months))


def _either(match: re.Match[str], periods: Iterable[Period | None], kind: Kind = "vague") -> Phrase:
    real = tuple(filter(None, periods))
    return Phrase(*match.span(), next(iter(real), None), kind, others=real[1:])


def _on_calendar(*parts: int) -> Period | None:
    """A year, a month of it, or a day of that. None if there is no such day."""
    try:
        day = date(*[*parts, 1, 1][:3])
    except ValueError:
        return None
    return _shifted(day, ("year", "month", "day")[len(parts) - 1], 0)


def _number(spelled: str) -> int | None:
    if spelled.isdecimal():
        return int(spelled)
    if spelled.lower() in _ARTICLES:
        return 1
    from ghost.memory.judge.numerals import numbers

    values = [int(max(number.values)) for number in numbers(spelled)]
    return values[0] if len(values) == 1 and values[0] <= MAX_COUNT else None


def _shifted(day: date, unit: str, count: int) -> Period:
    """The whole unit that lies `count` of them from `day`."""
    if unit in ("month", "year"):
        size = 12 if unit == "year" else 1
        start = ((day.year * 12 + day.month - 1) // size + count) * size
        first, following = (date(n // 12, n % 12 + 1, 1) for n in (start, start + size))
        return Period(first, following - timedelta(1), unit)
    if unit == "day":
        return Period(day + timedelta(count), day + timedelta(count), unit)
    sunday = day + timedelta(6 - day.weekday(), weeks=count)
    return Period(sunday - timedelta(6 if unit == "week" else 1), sunday, unit)
