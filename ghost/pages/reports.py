"""Research reports as Perplexity, Gemini and ChatGPT save them, rewritten as ordinary Markdown.

Whatever points at a source becomes a footnote or a link in brackets, and so no part of a sentence.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from ghost.base import fences
from ghost.memory.words import Vocabulary, content_words, sentences
from ghost.pages.urls import ARXIV_ID, DOI, address_of, domain, without_tracking

_URL = r"https?://(?:[^\s<>()\[\]]|\([^\s()]*\))++"
_LINK = rf"\[([^\[\]]{{1,200}})\]\(({_URL})\)"
_VERBATIM = rf"`[^`]*`|{_URL}"
_HIDDEN = re.compile(r"<span [^<>]*display: ?none[^<>]*>[^<>]*</span>")
_DECORATION = re.compile(r"(`[^`]*`)|<img\b[^<>]*>|<div\b[^<>]*>\W{0,9}</div>")
_FOOTNOTE = re.compile(r"\[\^[\w-]{1,30}\]")
# ChatGPT's are U+E200, a kind, each value after U+E202, and U+E201. Copying may drop the three.
_WIDGET = re.compile(r" ?\ue200(\w*)\ue202?([^\ue200\ue201]*)\ue201|[\ue200-\ue206]")
_BARE_CITE = re.compile(r" ?(?:file)?cite(?:turn\d+[a-z]+\d+)+")
_SOURCE_LINE = re.compile(r"[> ]{0,4}(\d{1,3})\\?[.)] .*https?://")
_BRACKETED_SOURCE = re.compile(r"\\?\[(\d{1,3})\\?\] (?=.*https?://)")
_BOLD_LINE = re.compile(r"\*\*([^*]{1,80}?)(?<![.!?]):?\*\*:?\s*")
_IDENTIFIER = rf"(?i:doi: ?|(?<![/.\w])doi\.org/){DOI}|(?i:arxiv: ?){ARXIV_ID}"
_NUMBERS = r"\^?(?P<numbers>\d{1,3}(?:, ?\d{1,3}){0,9})"
# Docs exports a footnote as a bare number. After a digit and a stop it could be a decimal, unless
# the stop is escaped, the digits are a year, or the paragraph would otherwise have no end.
_AFTER_STOP = re.compile(
    rf"{_VERBATIM}|(?:(?<=[^\d\s.][.!?])|(?<=\\\.)|(?<=[.!?][\"”’)*])|(?<=\.\*\*)|(?<=[^\d\s]:)"
    rf"|(?<=\b[12]\d{{3}}\.)|(?<=\d\.)(?=\^)|(?<=\d\.)(?=\d+\s*$)(?P<last>))"
    rf"{_NUMBERS}(?=\s*$|\s+[^\sa-z])"
)
_BEFORE_STOP = re.compile(
    rf"{_VERBATIM}|(?:(?<=[a-z]{{3}})|(?<=[a-z%][)\"”])){_NUMBERS}(?=[.,;:](?!\d))"
)
# Inside a sentence, Docs puts a space before the number. `closed`: no word of the clause follows.
_AFTER_SPACE = re.compile(
    rf"{_VERBATIM}|\[\^(?P<mark>\d+)\]|(?<!\w)(?P<word>\w++)(?P<end>[)\"”*\\.!?]{{0,4}})"
    r"(?P<space> )(?P<number>[1-9]\d{0,2})"
    r"(?=(?P<closed>[,;:)](?! ?\d)|\s*$|\s+\|)|\s+[^\W\d])"
)
_MIN_SHARED = 0.5  # of a clause's words, that the page which it cites must have
_WORKS_CITED = r"^#+ \*\*Works cited\*\*"
_SIGNS = re.compile(
    r"(?m)\A\s*<img [^<>]*perplexity\.ai|^<div[^<>]*>⁂</div>|\ue200\w*cite\ue202"
    rf"|\]\([^\s()]*utm_source=(?:chatgpt\.com|openai)|{_WORKS_CITED}"
)


def is_report(markdown: str) -> bool:
    """Whether it bears the signs of one of those programs."""
    return bool(_SIGNS.search(fences.without_code(markdown, nested=True)))


def tidied(report: str) -> str:
    lines = report.split("\n")
    code = fences.in_code(lines, nested=True)
    prose = {number: line for number, line in enumerate(lines) if not code[number]}
    _drop_hidden_sources(prose)
    prose = {number: _tidied_line(line) for number, line in prose.items()}
    _mark_bare_numbers(prose)
    kept = (line if code[number] else prose[number] for number, line in enumerate(lines))
    return "\n".join(kept).strip()


def _drop_hidden_sources(lines: dict[int, str]) -> None:
    """Perplexity lists in a hidden span the pages that no sentence cites."""
    unused = {
        mark
        for line in lines.values()
        for span in _HIDDEN.findall(line)
        for mark in _FOOTNOTE.findall(span)
    }
    for number, line in lines.items():
        lines[number] = line = _HIDDEN.sub("", line)
        unused -= {
            m[0] for m in _FOOTNOTE.finditer(line) if m.start() or not line.startswith(":", m.end())
        }
    for number, line in lines.items():
        if line.partition(":")[0] in unused:
            lines[number] = ""


def _tidied_line(line: str) -> str:
    line = _DECORATION.sub(lambda found: found[1] or "", line)
    line = _BARE_CITE.sub("[^cite]", _WIDGET.sub(_widget, line))
    line = re.sub(r"(?<!\d)<sup>\[?(\d{1,3})\]?</sup>", r"[^\1]", line)
    line = re.sub(rf"\((?:{_LINK}[,; ]*)+\)|(?P<link>{_LINK})", _link, line)
    line = re.sub(rf"{_VERBATIM}|\[[^\[\]]*\](?=\()|(?P<id>{_IDENTIFIER})", _identifier, line)
    line = re.sub(_VERBATIM, _untracked, line)
    line = re.sub(rf"{_FOOTNOTE.pattern}(?=\((?!http))", r"\g<0> ", line)  # or it would be a link
    if source := _BRACKETED_SOURCE.match(line):
        return f"[^{source[1]}]: {line[source.end() :]}"
    heading = _BOLD_LINE.fullmatch(line)
    return f"#### {heading[1]}" if heading else line


def _widget(found: re.Match[str]) -> str:
    if found[1] == "entity":  # a name in the sentence, as ["people", "Ada Lovelace", "..."]
        with suppress(ValueError, LookupError, TypeError):
            return f"{' ' * (found[0][0] == ' ')}{json.loads(found[2])[1]}"
    return "[^cite]" * (found[1] or "").endswith("cite")


def _link(found: re.Match[str]) -> str:
    """One that stands beside a sentence and names a site is a citation."""
    if not (link := re.fullmatch(_LINK, found["link"] or "")):
        return found[0]
    label, url = link.groups()
    before, after = (
        found.string[max(found.start() - 2, 0) : found.start()],
        found.string[found.end() : found.end() + 2],
    )
    is_host = re.sub(r"^www\.| ?\+\d+$", "", label.lower()) in domain(url)
    is_tracked = "utm_source=" in url or ":~:text=" in url
    is_apart = re.search(r"[\w.!?,;%)”]$", before) or (
        re.search(r"[.!?)] $", before) and not re.match(r" [a-z]", after)
    )
    is_citation = (is_apart and (is_host or is_tracked)) or (
        is_tracked and is_host and "." in label
    )
    return f"({found[0]})" if is_citation else found[0]


def _identifier(found: re.Match[str]) -> str:
    url = address_of(found["id"] or "")
    return f"[{found[0]}]({url})" if url else found[0]


def _untracked(found: re.Match[str]) -> str:
    """A fragment that names a heading may stay."""
    url = found[0]
    bare = without_tracking(url.replace("\\_", "_"))
    is_tracked = ":~:" in url or bare != url.replace("\\_", "_").partition("#")[0]
    return bare if is_tracked and url[0] != "`" else url


def _mark_bare_numbers(lines: dict[int, str]) -> None:
    """Only in a report with a numbered list of addresses, and with no other way of citing them."""
    listed = {
        number: int(found[1])
        for number, line in lines.items()
        if (found := _SOURCE_LINE.match(line))
    }
    body = {n: line for n, line in lines.items() if n not in listed and not line.startswith("#")}
    is_geminis = any(re.match(_WORKS_CITED, line) for line in lines.values())
    # Gemini has a few numbers in escaped brackets beside its bare ones.
    other_way = r"\[\^?\d+\]" if is_geminis else r"\[\^?\d+\\?\]"
    if not listed or any(re.search(other_way, line) for line in body.values()):
        return
    last = max(listed.values())

    def marked(found: re.Match[str]) -> str:
        numbers = re.findall(r"\d+", found["numbers"] or "")
        # A short line, such as "Weight: 2.5", need not end with a stop.
        is_decimal = found.groupdict().get("last") is not None and len(found.string.split()) < 8
        if not numbers or is_decimal or not all(n[0] != "0" and int(n) <= last for n in numbers):
            return found[0]
        return "".join(f"[^{number}]" for number in numbers)

    after, before = (
        {number: style.sub(marked, line) for number, line in body.items()}
        for style in (_AFTER_STOP, _BEFORE_STOP)
    )
    # A report keeps to one style, and cites many of its sources. So "python3." is left alone.
    cited = [len(set(_FOOTNOTE.findall("".join(style.values())))) for style in (after, before)]
    body = before if cited[1] > max(cited[0], min(last // 2, 4), 1) else after
    lines |= body
    for number, found in sorted(_spaced_footnotes(body, last), key=lambda x: -x[1].start()):
        line = lines[number]
        lines[number] = f"{line[: found.start('space')]}[^{found['number']}]{line[found.end() :]}"


def _spaced_footnotes(lines: dict[int, str], last: int) -> list[tuple[int, re.Match[str]]]:
    """The numbers after a space that the other footnotes show to be no figures, with their lines.

    Sources are numbered as they are first cited, so one that the marks skip is among these.
    """
    sure: dict[tuple[int, int], re.Match[str]] = {}
    waiting: defaultdict[int, list[tuple[int, re.Match[str]]]] = defaultdict(list)
    highest = 0
    for number, line in lines.items():
        for found in _AFTER_SPACE.finditer(line):
            source = int(found["mark"] or found["number"] or 0)
            if found["mark"] and source > highest:
                skipped = [waiting[each] for each in range(highest + 1, source)]
                if all(skipped):
                    for places in skipped:
                        places = [
                            place for place in places if place[1]["closed"] is not None
                        ] or places
                        if len(places) == 1:
                            sure[places[0][0], places[0][1].start()] = places[0][1]
                highest = source
                waiting.clear()
            elif found["number"] and source <= last and content_words(found["word"]):
                waiting[source].append((number, found))
    return [(number, found) for (number, _), found in sure.items()]


def with_footnotes_of(report: str, sources: Mapping[int, str]) -> str:
    """Settle the numbers that `tidied` left in Gemini's text, by the pages that they would cite.

    One that ends a clause is a footnote if its page has the clause's words, and no page has that
    number in a sentence on the same matter.
    """
    if not (end := re.search(f"(?m){_WORKS_CITED}", report)):
        return report
    words = cache(lambda source: Vocabulary(sources[source]))
    with_number: defaultdict[str, list[str]] = defaultdict(list)
    for sentence in (sentence for text in sources.values() for sentence in sentences(text)):
        for number in filter(str.isdecimal, set(content_words(sentence))):
            with_number[number].append(sentence)

    def marked(found: re.Match[str]) -> str:
        number = found["number"]
        if found["closed"] is None or int(number) not in sources:
            return found[0]
        clause = re.split(r"[.,;:!?\]] ", found.string[: found.end("word")][-300:])[-1]
        least = min(len(set(content_words(clause))), 2)
        is_figure = not content_words(found["word"]) or any(
            Vocabulary(sentence).shared(clause) >= least for sentence in with_number[number]
        )
        if is_figure or words(int(number)).coverage(clause) < _MIN_SHARED:
            return found[0]
        return f"{found['word']}{found['end']}[^{number}]"

    lines = report[: end.start()].split("\n")
    code = fences.in_code(lines, nested=True)
    body = (
        x if code[n] or x[:1] == "#" else _AFTER_SPACE.sub(marked, x) for n, x in enumerate(lines)
    )
    return "\n".join(body) + report[end.start() :]
