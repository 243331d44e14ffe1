"""A PDF as Markdown: whole words, sentences and paragraphs, with a heading for each page.

PDFium gives lines. Where they stand and how they are set tells how they belong together.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from ctypes import c_double, create_string_buffer
from dataclasses import dataclass, replace
from itertools import pairwise
from math import hypot
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from ghost.base.errors import Refusal
from ghost.base.text import count, one_line
from ghost.pages.converted import MAX_CHARACTERS, TOO_LONG, Converted, as_text, place_heading
from ghost.pages.metadata import described, iso_date

_SPLIT = "\ufffe"  # PDFium's mark for a hyphen at the end of a line
_STOP = r"[.!?。！？][\"'”’)\]]*(?:\[[\d,–-]+\])?"
_ENDED = re.compile(rf"(?:{_STOP}|:)$")
_BULLET = re.compile(r"[•▪◦‣●\uf0b7] ?")
_SHORT_TITLE = re.compile(r"(?:\d+(?:\.\d+)*\.? )?[^\W\d_a-z][\w ,:’'-]{2,60}")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


@dataclass
class _Line:
    """A line, or the paragraph that it opens."""

    text: str
    page: int
    size: float
    font: bytes
    left: float
    top: float  # the baseline of its first character
    bottom: float  # and of its last
    right: float


def read_pdf(body: bytes) -> Converted:
    try:
        document = pdfium.PdfDocument(body)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Refusal("the PDF is encrypted and needs a password") from error
        raise Refusal("it cannot be read (a damaged PDF)") from error
    pages, size = [], 0
    for number in range(len(document)):
        with closing(document[number]) as page:
            pages.append(list(_lines(page.get_textpage(), number + 1)))
        if (size := size + sum(len(line.text) for line in pages[-1])) > MAX_CHARACTERS:
            raise Refusal(TOO_LONG)
    if not size:
        raise Refusal("the PDF holds no text. It is probably a scan, so run OCR on it first")
    opening = " ".join(line.text for line in pages[0]).replace(_SPLIT, "-")
    usual = _commonest((line.size, line.font, len(line.text)) for page in pages for line in page)
    paragraphs = _mended(_paragraphs(_without_running_heads(pages, usual[0])), usual[0])
    _join_words(paragraphs)
    info = defaultdict(str, document.get_metadata_dict())
    doi = re.search(r"(?i)\bdoi\b\S* ?\S+", f"{info['Subject']} {opening}")
    # A file may be made years after its text, so the first page must bear its year out.
    made = iso_date(info["CreationDate"])
    date = made if made[:4] in re.findall(r"\d+", opening) else ""
    blank = sum(not page for page in pages)
    return Converted(
        _title(info["Title"], paragraphs, usual[0]),
        "\n\n".join(_blocks(paragraphs, *usual)),
        described([info["Author"]], date, doi[0] if doi else ""),
        warning=f"no text on {blank:,} of its {count(len(pages), 'page')}" * bool(blank),
    )


def _commonest(weighted: Iterable[tuple[float, bytes, int]]) -> tuple[float, bytes]:
    weights: Counter[tuple[float, bytes]] = Counter()
    for size, font, weight in weighted:
        weights[size, font] += weight
    return weights.most_common(1)[0][0]


class _Characters:
    """How the characters of one line are set, by their position in its text."""

    def __init__(self, page: Any, text: str, start: int) -> None:
        self._page, self._text, self._start = page, text, start

    def _index(self, at: int) -> int:
        units = self._start + _utf16_length(self._text[:at])
        return int(raw.FPDFText_GetCharIndexFromTextIndex(self._page, units))

    def size(self, at: int) -> float:
        index, matrix = self._index(at), raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._page, index, matrix)
        size = raw.FPDFText_GetFontSize(self._page, index) * hypot(matrix.c, matrix.d)
        return round(float(size), 1)

    def font(self, at: int) -> bytes:
        name = create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._page, self._index(at), name, len(name), None)
        return name.value

    def origin(self, at: int) -> tuple[float, float]:
        x, y = c_double(), c_double()
        raw.FPDFText_GetCharOrigin(self._page, self._index(at), x, y)
        return x.value, y.value


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _lines(page: Any, number: int) -> Iterator[_Line]:
    start = 0
    # After a hyphen PDFium gives no line end, even where a footer follows.
    for text in re.split(rf"(?<=[\n{_SPLIT}])", page.get_text_range(errors="replace")):
        characters = _Characters(page, text, start)
        start += _utf16_length(text)
        if words := [word.start() for word in re.finditer(r"\S+", text)]:
            some = {words[len(words) * quarter // 4] for quarter in range(4)}
            size, font = _commonest((characters.size(at), characters.font(at), 1) for at in some)
            left, top = characters.origin(words[0])
            right, bottom = characters.origin(len(text.rstrip()) - 1)
            text = _with_raised_numbers(text, characters, size)
            # Ligatures only: the full normalisation would also turn x² into x2.
            text = re.sub("[\ufb00-\ufb06]", lambda m: unicodedata.normalize("NFKC", m[0]), text)
            yield _Line(one_line(text), number, size, font, left, top, bottom, right)


def _with_raised_numbers(text: str, characters: _Characters, size: float) -> str:
    """A footnote's number becomes [3], and a power ^3, so that neither joins the figure before."""

    def marked(found: re.Match[str]) -> str:
        start = found.end()
        while start > max(found.start(), 1) and characters.size(start - 1) < 0.85 * size:
            start -= 1
        before, raised = text[:start], text[start : found.end()]
        if not raised or characters.origin(start)[1] < characters.origin(start - 1)[1] + size / 5:
            return found[0]
        is_note = re.search(r"(?:[.,;:!?”\"]|[^\W\d]{4}|\b[12]\d{3})$", before[-6:])
        return text[found.start() : start] + (f"[{raised}]" if is_note else f"^{raised}")

    return re.sub(r"\d+(?:[,–-]\d+)*", marked, text)


def _without_running_heads(pages: list[list[_Line]], usual: float) -> list[_Line]:
    """Those are a page's top and bottom lines, where other pages have the same words."""
    edges: dict[tuple[str, bool], list[_Line]] = defaultdict(list)
    for page in pages:
        ordered = sorted(page, key=lambda line: line.top)
        for line, neighbour in (ordered[:2], ordered[:-3:-1]) if len(page) > 2 else ():
            if line.size <= 1.1 * usual and abs(line.top - neighbour.top) > 1.6 * usual:
                words = re.sub(r"\d+" if len(line.text) < 20 else r"^\d+|\d+$", "", line.text)
                edges[words.strip(), line.top > neighbour.top].append(line)
    least = min(max(len(pages), 2), 3)
    heads = {id(line) for lines in edges.values() if len(lines) >= least for line in lines}
    return [line for page in pages for line in page if id(line) not in heads]


def _paragraphs(lines: list[_Line]) -> list[_Line]:
    gaps: dict[float, Counter[float]] = defaultdict(Counter)
    for above, line in pairwise(lines):
        if line.size <= (gap := round(above.bottom - line.top, 1)) < 2.5 * line.size:
            gaps[line.size][gap] += 1
    spacing = {size: seen.most_common(1)[0][0] for size, seen in gaps.items()}
    found = [replace(line) for line in lines[:1]]
    for above, line in pairwise(lines):
        paragraph, gap = found[-1], above.bottom - line.top
        is_beside = abs(gap) < 0.7 * paragraph.size and line.left > above.right
        step = spacing.get(line.size, 1.3 * line.size)
        is_alike = abs(line.size - paragraph.size) < 0.07 * line.size
        is_short = max(paragraph.right, line.right) - above.right > 8 * line.size
        is_indented = line.left - min(above.left, paragraph.left) > line.size
        is_new = _BULLET.match(line.text) or (
            (is_short or is_indented or re.match(r"\d\d?[.)] ", line.text))
            and _ENDED.search(above.text)
            and not line.text[0].islower()
        )
        # Code or a formula in a line changes its size and spacing.
        goes_on = line.text[0].islower() and not _ENDED.search(above.text)
        goes_on = goes_on and 0 < gap < 1.5 * step and abs(line.size - paragraph.size) < 2
        if line.page == above.page and (
            is_beside or goes_on or (is_alike and 0 < gap < 1.15 * step and not is_new)
        ):
            paragraph.text = _joined(paragraph.text, line.text)
            paragraph.left = min(paragraph.left, line.left)
            paragraph.right, paragraph.bottom = max(paragraph.right, line.right), line.bottom
        else:
            found.append(replace(line))
    return found


def _joined(text: str, more: str) -> str:
    if re.fullmatch(rf"[^\W\d][-\xad{_SPLIT}]", text[-2:]):
        return f"{text[:-1]}{_SPLIT}{more}"
    is_tight = more[0] in ",.;:)" or (_UNSPACED.match(text[-1]) and _UNSPACED.match(more))
    return text + more if is_tight else f"{text} {more}"


def _mended(paragraphs: list[_Line], usual: float) -> list[_Line]:
    """A sentence that runs on into the next column or page is given whole where it starts."""
    found: list[_Line] = []
    for paragraph in paragraphs:
        # Footnotes and captions may stand between its halves.
        start = next((p for p in reversed(found[-6:]) if p.size == paragraph.size), None)
        if (
            start
            and paragraph.size <= usual
            and (start.page != paragraph.page or start.bottom < paragraph.top)
            and not _ENDED.search(start.text)
            and (paragraph.text[0].islower() or len(start.text) > 100)
        ):
            end = re.search(rf"{_STOP} (?=[^a-z])", paragraph.text)
            cut = end.end() if end else len(paragraph.text)
            if cut < 600:  # a text with no stops would otherwise all move to its first page
                start.text = _joined(start.text, paragraph.text[:cut].rstrip())
                paragraph.text = paragraph.text[cut:]
        found += [paragraph] * bool(paragraph.text)
    return found


def _join_words(paragraphs: list[_Line]) -> None:
    """The document's other words tell "soft-ware" from "cross-section"."""
    split = re.compile(rf"\b(\w*){_SPLIT}(\w*)")
    known: set[str] = set()
    for paragraph in paragraphs:
        text = split.sub(" ", paragraph.text).lower()
        known.update(re.findall(r"\w+", text), re.findall(r"\b(?=(\w+-\w+))", text))

    def joined(found: re.Match[str]) -> str:
        head, tail = found[1].lower(), found[2].lower()
        is_compound = f"{head}-{tail}" in known or (len(head) > 3 and {head, tail} <= known)
        is_compound = is_compound or (found[1][-1:].islower() and not found[2][:1].islower())
        return found[1] + "-" * (is_compound and head + tail not in known) + found[2]

    for paragraph in paragraphs:
        if _SPLIT in paragraph.text:
            paragraph.text = split.sub(joined, paragraph.text).replace(_SPLIT, "")


def _title(stated: str, paragraphs: list[_Line], usual: float) -> str:
    """Programs often state a file's name there. The first page's largest words are then better."""
    if stated.strip() and not re.search(r"(?i)\.[a-z]{3,4}$|^untitled", stated.strip()):
        return stated
    first = [p for p in paragraphs if p.page == 1 and p.size > usual and _is_worded(p)]
    # arXiv stamps its id in the margin, in large letters.
    first = [p for p in first if not p.text.startswith("arXiv:")]
    return max(first, key=lambda paragraph: paragraph.size).text if first else ""


def _is_worded(paragraph: _Line) -> bool:
    return len(paragraph.text) < 200 and bool(re.search(r"[^\W\d]{3}", paragraph.text))


def _blocks(paragraphs: list[_Line], usual: float, font: bytes) -> Iterator[str]:
    page = 0
    for paragraph in paragraphs:
        if paragraph.page != page:
            page = paragraph.page
            yield place_heading(f"Page {page}")
        text = paragraph.text
        is_large = paragraph.size > 1.08 * usual and _is_worded(paragraph) and text[-1] != "."
        is_set_off = paragraph.size >= 0.9 * usual and paragraph.font != font
        if is_large or (is_set_off and _SHORT_TITLE.fullmatch(text) and text[-1] != ":"):
            yield f"{'##' if paragraph.size > 1.2 * usual else '###'} {as_text(text)}"
        elif bullet := _BULLET.match(text):
            yield f"- {as_text(text[bullet.end() :])}"
        else:
            yield as_text(text)
