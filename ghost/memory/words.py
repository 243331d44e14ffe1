"""Comparing statements by their words, in any language, with no model."""

from __future__ import annotations

import re
import threading
import unicodedata
from functools import lru_cache

import snowballstemmer

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0e7f"
# Vowel signs of Indic scripts are not \w, yet belong to their word.
_WORD = re.compile(rf"[{_CJK}]+|(?:[^\W_{_CJK}]|[\u0900-\u0963\u0970-\u0dff])+(?:\+\+|#)?")
_UNSPACED = re.compile(f"[{_CJK}]")
_QUOTE_MARKS = dict.fromkeys(map(ord, "\"'`´‘’‚‛“”„‟«»‹›「」『』*"))
_BULLET = re.compile(r"^\s*(?:>\s*)*(?:[-*+]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs|No|Sr|al)\.)(?<!\b(?:Mrs|e\.g|i\.e|Dra)\.)"
    r"(?<!\d\.(?= [A-Z][a-zä]{2,8} \d))\s+(?=[^\sa-z])|(?<=[。！？])"
)

ENGLISH = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by
    can could d did do does doing each for from had has have having he her here hers herself him
    himself his how i if in into is it its itself just ll m me more most my myself of on once only
    or other our ours out own re really s same she should so some such t than that the their theirs
    them then there these they this those through to too until up us ve very was we were what when
    where which while who whom why will with would you your yours""".split()  # noqa: SIM905
)
_OTHER = frozenset(
    """o os um uma de da das dos e em na nos nas que para por com se eu ela ele meu minha seu sua
    el la los las un una del y en con es mi su yo le les des du et est une je il elle mon ma au der
    die den dem und ist ich ein eine mein meine mit zu im von sie er di che""".split()  # noqa: SIM905
)
# Words that a memory uses for whoever spoke, and so never tie it to a quote.
_ROLES = frozenset({"user", "operator", "assistant"})
_STOP = ENGLISH | _OTHER | _ROLES
_NUMBERS = {
    word: str(value)
    for value, word in enumerate(
        """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
        fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
    )
}
_STEMMER = snowballstemmer.stemmer("english")
_STEMMER_LOCK = threading.Lock()


def normalise(text: str) -> str:
    """Text with spacing, case, quote marks and emphasis set aside."""
    plain = unicodedata.normalize("NFKC", text.translate(_QUOTE_MARKS))
    return " ".join(plain.casefold().split())


def tokens(text: str) -> list[str]:
    """The words of `text` in lower case and without accents."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))
    return _WORD.findall(re.sub(r"(?:\b(?:ca|wo|\w{2,6}))?n['’]t\b", " not", plain))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    with _STEMMER_LOCK:  # the stemmer keeps the word that it is working on
        return _NUMBERS.get(word) or str(_STEMMER.stemWord(word[:40]))


def content_words(text: str) -> list[str]:
    """The stems that carry meaning, in order. Unspaced scripts give pairs of characters."""
    found: list[str] = []
    for word in tokens(text):
        if _UNSPACED.match(word):
            found += [word[i : i + 2] for i in range(max(len(word) - 1, 1))]
        elif word not in _STOP:
            found.append(_stem(word))
    return found


class Vocabulary:
    """The content words of some texts. Long words match by their start, as inflections do."""

    def __init__(self, *texts: str) -> None:
        self._words = {_start(word) for text in texts for word in content_words(text)}

    def __contains__(self, word: str) -> bool:
        return _start(word) in self._words

    def shared(self, text: str) -> int:
        return len({_start(word) for word in content_words(text)} & self._words)

    def coverage(self, text: str) -> float:
        """The share of `text`'s content words that are here; 1 if it has none."""
        words = {_start(word) for word in content_words(text)}
        return len(words & self._words) / len(words) if words else 1.0


def _start(word: str) -> str:
    return word[:5] if word.isalpha() else word


def strip_bullet(line: str) -> str:
    return _BULLET.sub("", line).strip()


def sentences(text: str) -> list[str]:
    """Each sentence as it is written, without list markers. None spans two lines."""
    parts = (part for line in text.split("\n") for part in _SENTENCE_END.split(strip_bullet(line)))
    return [part.strip() for part in parts if part.strip()]


def without(text: str, sentence: str) -> str:
    """`text` less one of its sentences, and less that line if it holds nothing else."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if strip_bullet(line) == sentence:
            del lines[number]
            break
        if sentence in sentences(line):
            lines[number] = re.sub(rf"{re.escape(sentence)} *", "", line, count=1).rstrip(" ")
            break
    return "\n".join(lines)
