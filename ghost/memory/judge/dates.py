"""The dates of a text as the judge compares them: each with all the days that it may mean."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date

from ghost.memory.judge.numerals import unit_at
from ghost.memory.periods import Period, Phrase, possible_phrases

Day = tuple[int | None, int | None, int | None]  # year, month and day, as far as they are given

_ANNOTATED_CHARACTERS = 40  # before a date in brackets, in which the words for it stand
_WRITTEN = ("calendar", "yearly")
_LONG = ("month", "year")


@dataclass(frozen=True)
class Date:
    start: int
    end: int
    days: frozenset[Day]  # a week or a weekend is given by its first and its last
    unit: str
    is_written: bool  # it names a month or a year

    def follows_from(self, other: Date) -> bool:
        if other.unit in ("week", "weekend") and not self.is_written and self.unit != other.unit:
            return False  # "next week" does not say "Monday"
        return any(
            all(part in (None, given) for part, given in zip(mine, theirs, strict=True))
            for mine in self.days
            for theirs in other.days
        )


def meant(text: str, today: date) -> list[Date]:
    """Every date that `text`, written on `today`, gives or points to."""
    return [
        Date(p.start, p.end, _days(p, p.period, today), p.period.unit, p.kind in _WRITTEN)
        for p in possible_phrases(text, today)
        if p.period and not (text[p.start : p.end].isdecimal() and unit_at(text, p.end))
    ]


def unannotated(text: str, today: date) -> str:
    """`text` less each date in brackets that rightly spells out the one before it."""

    def kept(note: re.Match[str]) -> str:
        before = meant(text[max(note.start() - _ANNOTATED_CHARACTERS, 0) : note.start()], today)
        is_right = before and any(d.follows_from(before[-1]) for d in meant(note[0], today))
        return "" if is_right else note[0]

    return re.sub(r" \(\d{4}(?:-\d\d){0,2}(?:/[\d-]{10})?\)", kept, text)


def _days(phrase: Phrase, period: Period, today: date) -> frozenset[Day]:
    days = {_day(end, p.unit) for p in (period, *phrase.others) for end in (p.first, p.last)}
    if phrase.kind != "yearly":
        return frozenset(days)
    ((_, month, day),) = days
    ahead = period.first.month - today.month
    # The one before, or the one after.
    years = (today.year + step for step in (-1, 0, 1) if abs(12 * step + ahead) <= 12)
    return frozenset((year, month, day) for year in (None, *years))


def _day(day: date, unit: str) -> Day:
    return day.year, None if unit == "year" else day.month, None if unit in _LONG else day.day
