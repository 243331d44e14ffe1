"""Marking words in rendered HTML: a receipt's quote, or the matches of a search."""

from __future__ import annotations

import re
from collections import defaultdict
from difflib import SequenceMatcher
from html import unescape
from itertools import pairwise

from markupsafe import Markup, escape

from ghost.search.typeahead import marks

ANCHOR = "found"  # the id of the first mark
ENOUGH = 0.6  # of a quote's words: footnote marks and links may have been left out of it
MAX_QUOTE_WORDS = 300
SNIPPET_CHARS = 220
_OPENING_WORDS, _PASSAGE_HTML_CHARS = 12, 1000

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"<[^>]*>|&#?\w+;|([{_UNSPACED}]|[^\W_{_UNSPACED}]+)")
_COLUMN = re.compile(r"(?:^|; )[^:;]{1,60}: ")
_TAG = re.compile(r"(<[^>]*>)")
_WIKI = re.compile(  # an embed's name, or a link's label
    r"!\[\[([^\[\]|]{0,300})[^\[\]]{0,300}\]\]"
    r"|\[\[(?:[^\[\]|]{0,300}\||[\w -]{1,40}>)?([^\[\]]{0,300})\]\]"
)
_MARKUP = re.compile(
    r"(?m)^ {0,8}(?:#{1,6} |> ?|[-*+] (?:\[.\] )?|[-|: ]{3,}$|```\w*)|\*\*|`|!?\[(?=[^\[\]]*\]\()"
    r"|\]\([^()\s]*(?:\)|$)|<!--.*?-->|\[\^[^\[\]\s]{1,60}\]:?"
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*|_|==)(?=\S)([^*_=\n]{1,300})(?<=\S)\1(?!\w)")


def plain(markdown: str) -> str:
    """A passage on one line, less the commonest markup."""
    text = _MARKUP.sub("", _WIKI.sub(r"\1\2", markdown))
    return " ".join(_EMPHASIS.sub(r"\2", text).split())


def snippet(text: str, typed: str = "") -> Markup:
    """The piece of `text` that starts just before its first match, with the matches marked."""
    found = marks(text, typed) if typed else []
    start = 0
    if found and found[0][1] > SNIPPET_CHARS // 2:
        start = max(found[0][0] - 40, 0)
        start = text.find(" ", start, found[0][0]) + 1 or start
    end = start + SNIPPET_CHARS
    if end < len(text) and (space := text.rfind(" ", end - 30, end)) > 0:
        end = space
    inside = [(a - start, min(b, end) - start) for a, b in found if start <= a < end]
    return Markup("…" * bool(start) + _marked(text[start:end], inside) + "…" * (end < len(text)))


def opening(passage: str, typed: str) -> str:
    """Words by which a hit's place in its file is found: from its best line on."""
    matched: dict[int, set[str]] = defaultdict(set)  # by the line's start
    for first, end in marks(passage, typed):
        matched[passage.rfind("\n", 0, first) + 1].add(passage[first:end].casefold())
    start = max(matched, key=lambda start: len(matched[start]), default=0)
    return " ".join(plain(passage[start:]).split()[:_OPENING_WORDS])[:200]


def _marked(text: str, spans: list[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in spans:
        parts += [escape(text[done:start]), "<mark>", escape(text[start:end]), "</mark>"]
        done = end
    return "".join([*parts, escape(text[done:])])


def _anchored(html: str) -> str:
    return html.replace("<mark>", f'<mark id="{ANCHOR}">', 1)


def with_matches(html: str, typed: str, passage: str = "") -> str:
    """`html` is the renderer's, in which < and > stand only in tags. It opens at `passage`."""
    span = locate(html, passage)
    if span is None:
        return _anchored(_matches(html, typed))
    before, rest = _matches(html[: span[0]], typed), _matches(html[span[0] :], typed)
    is_marked = "<mark>" in rest[:_PASSAGE_HTML_CHARS]  # a hit by meaning may have no such word
    return before + _anchored(rest if is_marked else f"<mark></mark>{rest}")


def _matches(html: str, typed: str) -> str:
    parts = _TAG.split(html)
    parts[::2] = [_marked(text, marks(text, typed)) for text in map(unescape, parts[::2])]
    return "".join(parts)


def with_quote(html: str, quote: str) -> str | None:
    """None if the quote is not there."""
    span = locate(html, quote)
    if span is None:
        return None
    parts = _TAG.split(html[span[0] : span[1]])
    parts[::2] = [f"<mark>{text}</mark>" if text.strip() else text for text in parts[::2]]
    return html[: span[0]] + _anchored("".join(parts)) + html[span[1] :]


def locate(html: str, quote: str) -> tuple[int, int] | None:
    # A table's row is quoted with each cell after its column's name.
    cells = _COLUMN.sub(" ", quote)
    return _locate(html, quote) or (_locate(html, cells) if cells != quote else None)


def _locate(html: str, quote: str) -> tuple[int, int] | None:
    found = [match for match in _WORD.finditer(html) if match[1]]
    words = [match[1].casefold() for match in found]
    wanted = [word.casefold() for word in _WORD.findall(escape(plain(quote))) if word]
    wanted = wanted[:MAX_QUOTE_WORDS]
    if not wanted:
        return None
    whole = f" {' '.join(words)} "
    if (at := whole.find(f" {' '.join(wanted)} ")) >= 0:
        first = whole.count(" ", 0, at)
        return found[first].start(), found[first + len(wanted) - 1].end()
    # Where the quote's pairs of words lie thickest, and then word by word around there.
    pairs = set(pairwise(wanted))
    places = [n for n in range(len(words) - 1) if (words[n], words[n + 1]) in pairs]
    best, start, end = 0, 0, 0
    for number, place in enumerate(places):
        while end < len(places) and places[end] < place + 1.5 * len(wanted):
            end += 1
        if end - number > best:
            best, start = end - number, max(place - 3, 0)
    near = words[start : start + 2 * len(wanted) + 3]
    blocks = SequenceMatcher(None, near, wanted, autojunk=False).get_matching_blocks()[:-1]
    if not best or sum(block.size for block in blocks) < ENOUGH * len(wanted):
        return None
    return found[start + blocks[0].a].start(), found[
        start + blocks[-1].a + blocks[-1].size - 1
    ].end()
