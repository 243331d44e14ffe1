"""Which sentences tell a phrase, and taking them out of a text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from ghost.base.errors import InputError
from ghost.memory.words import content_words, gist, sentences, tokens

MARK = "[forgotten]"
MAX_PHRASE_CHARACTERS = 2000
Words = tuple[str, ...]
Test = Callable[[str], bool]

_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0e7f]")
_PIECE = re.compile(rf"{_UNSPACED.pattern}|(?:(?!{_UNSPACED.pattern})\S)+")
_ESCAPE = re.compile(r"\\[nrt]")  # in logs, JSON stands inside other text
_ELLIPSIS = re.compile(r"…|\.\.\.")


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def words(text: str) -> Words:
    """Case, accents and punctuation set aside. In unspaced scripts, each character is a word."""
    return tuple(tokens(_spaced(text)))


def within(part: Words, whole: Words) -> bool:
    return bool(part) and f" {' '.join(part)} " in f" {' '.join(whole)} "


class Phrase:
    """What a person typed. It matches its own words, next to each other and in their order."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PHRASE_CHARACTERS:
            raise InputError(f"The text is over the limit of {MAX_PHRASE_CHARACTERS:,} characters.")
        if not words(text):
            raise InputError("Give a note's title or path, or some words of a statement.")
        self.text = text
        self._parts = [(words(part), _loosely(part)) for part in sentences(text) if words(part)]
        # In "Yes. I smoke.", the first sentence alone tells nothing.
        telling = [part for part in self._parts if len(part[0]) > 1]
        self._parts = telling or [(words(text), ())]
        self._content = set(content_words(text))
        self.matches: Test = lru_cache(maxsize=100_000)(self._matches)

    def _matches(self, sentence: str) -> bool:
        readings = {sentence, _ESCAPE.sub(" ", sentence)}
        return any(
            within(exact, words(text)) or (bool(loose) and within(loose, gist(_spaced(text))))
            for exact, loose in self._parts
            for text in readings
        )

    def resembles(self, sentence: str) -> bool:
        """Whether the telling words are all there, in any order."""
        return bool(self._content) and self._content <= set(content_words(sentence))


def _loosely(text: str) -> Words:
    """Without endings, articles and forms of "be", if enough is left to tell it from others."""
    loose = gist(_spaced(text))
    ends_in_a_letter = len(words(text)[-1]) == 1  # vitamin A
    return loose if len(loose) > 1 and not ends_in_a_letter else ()


class Traces:
    """Finds any of many removed sentences in a text, in one pass over that text."""

    def __init__(self, removed: Iterable[str]) -> None:
        self._all = {found for text in removed if (found := words(text))}
        self._lengths: dict[Words, set[int]] = {}
        for found in self._all:
            self._lengths.setdefault(found[:2], set()).add(len(found))
        self._joined = "\n".join(f" {' '.join(found)} " for found in self._all)

    def _found(self, sentence: str) -> Iterator[Words]:
        for own in map(words, {sentence, _ESCAPE.sub(" ", sentence)}):
            if own in self._all:
                yield own
            for start in range(len(own) - 1):
                for length in self._lengths.get(own[start : start + 2], ()):
                    if own[start : start + length] in self._all:
                        yield own[start : start + length]

    def spare(self, staying: Iterable[str]) -> None:
        """Stop looking for what these sentences hold too: it does not rest on the removed alone."""
        for sentence in staying:
            self._all.difference_update(list(self._found(sentence)))
        self._joined = "\n".join(f" {' '.join(found)} " for found in self._all)

    def matches(self, sentence: str) -> bool:
        if any(self._found(sentence)):
            return True
        pieces = _ELLIPSIS.split(sentence)  # an excerpt may hold a part of a sentence
        return len(pieces) > 1 and any(
            len(own) > 3 and f" {' '.join(own)} " in self._joined for own in map(words, pieces)
        )


def places(text: str, goes: Test) -> list[tuple[int, int]]:
    """The start and end of each sentence that goes."""
    found, position = [], 0
    for sentence in sentences(text):
        start = text.index(sentence, position)
        position = start + len(sentence)
        if goes(sentence):
            found.append((start, position))
    return found


def blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], MARK]
        position = end
    return "".join(pieces) + text[position:]


def remnant(sentence: str, staying: Iterable[str]) -> str:
    """A quoted sentence less each word that tells more than the `staying` statements do."""
    known = {word for text in staying for word in content_words(_spaced(text))}
    spans: list[tuple[int, int]] = []
    kept_to, in_gap = 0, False
    for piece in _PIECE.finditer(sentence):
        own = set(content_words(piece[0]))
        if own - known and not in_gap:
            # Small words go with the gap: "Rita is not [forgotten]" would hint at what went.
            spans.append((len(sentence) - len(sentence[kept_to:].lstrip()), len(sentence)))
            in_gap = True
        elif own and own <= known:
            if in_gap:
                spans[-1] = (spans[-1][0], len(sentence[: piece.start()].rstrip()))
            kept_to, in_gap = piece.end(), False
    return blanked(sentence, spans)


def shifted(offset: int, spans: list[tuple[int, int]]) -> int:
    """Where an offset into a text lies once the text is blanked."""
    return offset + sum(len(MARK) - (min(b, offset) - a) for a, b in spans if a < offset)
