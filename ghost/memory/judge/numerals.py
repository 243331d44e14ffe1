"""Finds the numbers in a text, in digits or in words. The words come from Unicode's CLDR."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import groupby
from operator import itemgetter

from unicode_rbnf import FormatPurpose, RbnfEngine

LANGUAGES = ("en", "de", "es", "fr", "pt", "ru", "zh", "ja")
# Han, hiragana and katakana, which put no space between words.
UNSPACED = (
    r"\u3005\u3007\u3041-\u309f\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9d"
    r"\U00020000-\U000323af"
)
_LETTER = rf"[^\W\d{UNSPACED}]"
EDGE = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"  # where a word may start or end

_DIGITS = r"\d{1,3}(?:[ ,.'\u00a0\u202f]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)?"
_CLOCK = r"(?P<hour>\d\d?)(?:[:h時点](?P<minute>\d\d)(?!\d)分?| ?(?=[ap]\.?m\b))"
_UNIT = re.compile(rf" ?(mcg|[mµμk]?g|[mc]?l|iu|[kcm]m|[kmgt]b|lb|oz)s?{EDGE}", re.IGNORECASE)
_SAME_UNIT = {"µg": "mcg", "μg": "mcg"}
_COUNTS = {"twice": 2, "both": 2, "couple": 2, "dozen": 12, "grand": 1000, "k": 1000, "cien": 100}
# Also articles, or everyday words of another of the languages.
_HOMOGRAPHS = frozenset({"once", "dos", "cent", "cents", "sept", "elf", "seize", "doze", "neuf"})


@dataclass(frozen=True)
class Number:
    start: int
    end: int
    values: frozenset[Decimal]  # 19:30 is also 7:30
    certain: bool  # false for "one", "second" and other words that need not be numbers
    unit: str = ""

    def equals(self, other: Number) -> bool:
        same_unit = self.unit == other.unit or not (self.unit and other.unit)
        return same_unit and not self.values.isdisjoint(other.values)


def numbers(text: str) -> list[Number]:
    found: list[Number] = []
    for number in _parts(text):
        joined = _joined(found[-1], number, text) if found else None
        found[len(found) - bool(joined) :] = [joined or number]
    return found


def _parts(text: str) -> Iterator[Number]:
    for match in _pattern().finditer(text):
        certain, written = True, match[0].lower()
        if match["hour"]:
            hour = int(match["hour"]) + Decimal(match["minute"] or 0) / 100
            half = re.match(r" ?([ap])\.?m\b", text[match.end() :], re.IGNORECASE)
            values = {hour, hour % 12}
            if half:
                values = {hour, hour % 12 + 12 * (half[1].lower() == "p")}
        elif match["digits"]:
            values = {_value(written)}
        else:
            value, cardinal = _words()[_key(written)]
            values = {Decimal(value)}
            certain = cardinal and value > 1 and written not in _HOMOGRAPHS
        yield Number(*match.span(), frozenset(values), certain, unit_at(text, match.end()))


def unit_at(text: str, place: int) -> str:
    """The unit of measure after a number that ends there, if it has one."""
    unit = symbol[1].lower() if (symbol := _UNIT.match(text, place)) else ""
    return _SAME_UNIT.get(unit, unit)


def _value(digits: str) -> Decimal:
    digits = re.sub(r"[^\d.,]", "", digits)
    *groups, last = re.split("[.,]", digits)
    whole, fraction = Decimal("".join([*groups, last])), Decimal(f"{''.join(groups)}.{last}")
    return fraction if groups and (len(last) != 3 or int(groups[0]) == 0) else whole


def _joined(left: Number, right: Number, text: str) -> Number | None:
    """One number, if the two are parts of it: "two" "hundred", or "two hundred" "and" "six"."""
    gap = text[left.end : right.start].strip(" -").lower()
    if gap not in ("", "and", "und", "e", "y"):
        return None
    first, second = max(left.values), max(right.values)
    spelled = not text[right.start].isdigit()
    if spelled and not gap and second in (100, 1000, 10**4, 10**6, 10**8) and first % second:
        value = first - first % second + first % second * second
    elif not text[left.end - 1].isdigit() and first and first % 100 == 0 and second < first:
        value = first + second
    else:
        return None
    return Number(left.start, right.end, frozenset({value}), True, right.unit)


def _key(word: str) -> str:
    return word.lower().replace("\u00ad", "").replace("-", " ").replace("ё", "е")


@cache
def _words() -> dict[str, tuple[int, bool]]:
    """Each spelling's value, and whether it is a cardinal."""
    words = {word: (value, False) for word, value in _COUNTS.items()}
    ranges = {
        FormatPurpose.ORDINAL: [*range(1, 32)],
        FormatPurpose.CARDINAL: [*range(100), *range(100, 1000, 100), 1000, 2000, 5000, 10**4],
    }
    for engine in map(RbnfEngine.for_language, LANGUAGES):
        for purpose, values in ranges.items():
            for value in values:
                for word in engine.format_number(value, purpose).text_by_ruleset.values():
                    words[_key(word)] = value, purpose is FormatPurpose.CARDINAL
        # What "two hundred" has after "two" is the word for a hundred.
        for scale in (100, 1000, 10**4, 10**6, 10**8):
            for count in (1, 2, 5):
                for word in engine.format_number(count * scale).text_by_ruleset.values():
                    for prefix in engine.format_number(count).text_by_ruleset.values():
                        rest = _key(word).removeprefix(_key(prefix)).strip()
                        if rest != _key(word) and " " not in rest:
                            words.setdefault(rest, (scale, True))
    return {word: meaning for word, meaning in words.items() if word.strip()}


@cache
def _pattern() -> re.Pattern[str]:
    # By their first letters, so that few are tried at each place. The longest comes first.
    words = groupby(sorted(_words(), key=lambda word: (word[0], -len(word))), key=itemgetter(0))
    word = "|".join(f"{first}(?:{'|'.join(re.escape(w[1:]) for w in own)})" for first, own in words)
    word = word.replace(r"\ ", "[ -]").replace("е", "[её]")
    # German writes a number as one word, so a part may also begin or end at another part.
    start = rf"(?:{EDGE}|(?<=hundert)|(?<=tausend)|(?=hundert|tausend))"
    end = rf"(?:{EDGE}|(?=hundert|tausend)|(?<=hundert)|(?<=tausend))"
    return re.compile(rf"{_CLOCK}|(?P<digits>{_DIGITS})|{start}(?:{word}){end}", re.IGNORECASE)
