"""Holds a statement's numbers and dates against its source's, exactly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from ghost.memory.judge.dates import Date, meant
from ghost.memory.judge.numerals import Number, numbers

Edit = tuple[int, int, str]


@dataclass
class Figures:
    """`sources` write each shared figure as the statement does, since the model cannot count."""

    sources: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # what no source gives
    rivals: list[str] = field(default_factory=list)  # the statement, with another figure in place
    dated: str = ""  # the statement's words for the day on which it was said


def compare(statement: str, sources: Sequence[tuple[str, date]]) -> Figures:
    """`sources` are texts with the days on which they were written, the quoted one last."""
    comparison = _Comparison(statement, sources)
    comparison.numbers(comparison.dates())
    texts = (text for text, _ in sources)
    return replace(comparison.figures, sources=list(map(_edited, texts, comparison.edits)))


class _Comparison:
    def __init__(self, statement: str, sources: Sequence[tuple[str, date]]) -> None:
        self._statement, self._sources = statement, sources
        self._quoted, self._day = sources[-1]
        self.figures = Figures()
        self.edits: list[list[Edit]] = [[] for _ in sources]

    @cached_property
    def _given_dates(self) -> list[list[Date]]:
        return [meant(text, day) for text, day in self._sources]

    def dates(self) -> str:
        """Returns the statement with the dates that it has checked blanked out."""
        day, blanks = self._day, []
        today = Date(0, 0, frozenset({(day.year, day.month, day.day)}), "day", is_written=True)
        worded: dict[tuple[int, Date], list[str]] = defaultdict(list)
        counted = set()  # the sources' dates whose words must stay, for the number in them
        for claimed in meant(self._statement, day):
            words, given = self._statement[claimed.start : claimed.end], self._given_dates
            same = [(n, d) for n, own in enumerate(given) for d in own if claimed.follows_from(d)]
            others = [d for d in given[-1] if not claimed.follows_from(d)]
            if not claimed.is_written and numbers(words):
                counted.update(same)
                continue  # "3 weeks" is checked as a number
            if same:
                for match in [m for m in same if m[1].is_written == claimed.is_written] or same:
                    worded[match].append(words)
                self._add_rivals(claimed, others if claimed.is_written else ())
            elif not numbers(words) or words.isdecimal():
                continue  # a weekday or a month alone is left to the model, and 2000 may be a sum
            elif claimed.follows_from(today) and not others:
                self.figures.dated = words
            else:
                self.figures.missing.append(words)
            blanks.append((claimed.start, claimed.end, " " * len(words)))
        for (place, found), wordings in worded.items():
            words = ", ".join(dict.fromkeys(wordings))
            if (place, found) in counted and not found.is_written:
                self.edits[place].append((found.end, found.end, f", {words}"))
            else:
                self.edits[place].append((found.start, found.end, words))
        return _edited(self._statement, blanks)

    def numbers(self, rest: str) -> None:
        certain = [claimed for claimed in numbers(rest) if claimed.certain]
        if not certain:
            return
        given = [numbers(text) for text, _ in self._sources]
        rewritten = [[(start, end) for start, end, _ in edits] for edits in self.edits]
        in_dates = rewritten[-1] + [(d.start, d.end) for d in self._given_dates[-1] if d.is_written]
        others = [other for other in given[-1] if other.certain and not _is_in(other, in_dates)]
        for claimed in certain:
            words = self._statement[claimed.start : claimed.end]
            same = [(n, m) for n, own in enumerate(given) for m in own if claimed.equals(m)]
            if not same:
                self.figures.missing.append(f"{words} {claimed.unit}".strip())
            for place, match in same:
                if match.certain and not _is_in(match, rewritten[place]):
                    self.edits[place].append((match.start, match.end, words))
            self._add_rivals(claimed, (o for o in others if claimed.values.isdisjoint(o.values)))

    def _add_rivals(self, claimed: Date | Number, others: Iterable[Date | Number]) -> None:
        for other in others:
            edit = claimed.start, claimed.end, self._quoted[other.start : other.end]
            self.figures.rivals.append(_edited(self._statement, [edit]))


def _is_in(number: Number, spans: Iterable[tuple[int, int]]) -> bool:
    return any(start < number.end and number.start < end for start, end in spans)


def _edited(text: str, edits: Iterable[Edit]) -> str:
    for (start, end), words in sorted({(s, e): w for s, e, w in edits}.items(), reverse=True):
        text = text[:start] + words + text[end:]
    return text
