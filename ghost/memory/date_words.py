"""Each language's words for time, as patterns: dateparser's data, and date_words.toml."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import util
from pathlib import Path
from typing import Any

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
UNITS = ("day", "week", "month", "year")
SHIFT = re.compile(r"(in )?(\d+) (day|week|month|year)(?: ago)?")  # how dateparser names a phrase
YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"

_UNSPACED = ("zh", "ja")
_SHORT_WEEKDAYS = ("mon", "tue", "tues", "wed", "thu", "fri")  # the others are also words
_NO_MONTHS = ("ago", "gen", "mag", "out", "set")  # abbreviations that are English words


@cache
def date_words() -> dict[str, DateWords]:
    added = tomllib.loads(Path(__file__).with_name("date_words.toml").read_text(encoding="utf-8"))
    return {language: DateWords(language, forms) for language, forms in added.items()}


class DateWords:
    def __init__(self, language: str, forms: dict[str, Any]) -> None:
        self.language = language
        self.is_spaced = language not in _UNSPACED
        self.forms = forms
        self.compiled = cache(self._compiled)
        self._pattern_for = cache(self._any_name)

    @cached_property
    def _data(self) -> dict[str, Any]:
        """Read without importing dateparser, which would double the time that a command takes."""
        package = util.find_spec("dateparser")
        assert package and package.origin
        path = Path(package.origin).parent / "data/date_translation_data" / f"{self.language}.py"
        spec = util.spec_from_file_location(self.language, path)
        assert spec and spec.loader
        spec.loader.exec_module(module := util.module_from_spec(spec))
        return {**module.info, **module.info["relative-type"]}

    @cached_property
    def shifts(self) -> list[str]:
        """The keys of phrases such as "yesterday"."""
        return [key for key in {*self._data, *self.forms["more"]} if SHIFT.fullmatch(key)]

    def names(self, keys: Sequence[str], *, short: bool = False) -> str:
        """A pattern for the names under these keys. Most abbreviations are also other words."""
        return self._pattern_for(tuple(keys), short)

    def _any_name(self, keys: tuple[str, ...], short: bool) -> str:
        names = [re.escape(n) for key in keys for n in self._names(key, short)]
        names += [self.forms["more"][key] for key in keys if key in self.forms["more"]]
        return f"(?:{'|'.join(sorted(names, key=len, reverse=True))})"

    def _names(self, key: str, short: bool) -> list[str]:
        names: list[str] = self._data.get(key, [])
        if key in WEEKDAYS:
            fewest = 5 if self.is_spaced else 2
            return [n for n in names if len(n) >= fewest or (short and n in _SHORT_WEEKDAYS)]
        fewest = 1 if not self.is_spaced else 2 if key == "year" else 3  # French "an"
        return [n for n in names if len(n) >= fewest and n not in _NO_MONTHS]

    def key_of(self, name: str, keys: Sequence[str]) -> str:
        return next(k for k in keys if self.compiled(self.names([k], short=True)).fullmatch(name))

    def _compiled(self, pattern: str) -> re.Pattern[str]:
        edges = r"(?<!\w)(?:{})(?!\w)" if self.is_spaced else "{}"
        return re.compile(edges.format(pattern), re.IGNORECASE)

    @cached_property
    def of_time(self) -> re.Pattern[str]:
        """Words that tell when something happened."""
        units = ("week", "month", "year") if self.is_spaced else ()  # 月 is also the moon
        names = self.names([*self.shifts, *WEEKDAYS, "weekend", *units])
        return self.compiled("|".join(filter(None, [names, self.forms.get("vague"), YEAR])))

    @cached_property
    def of_dates(self) -> re.Pattern[str]:
        """Every date has one of these, so that most texts need no other pattern."""
        names = self.names([*self.shifts, *WEEKDAYS, "weekend", *UNITS, *MONTHS], short=True)
        return self.compiled(f"{names}|{YEAR}")
