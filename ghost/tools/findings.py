"""Findings: what research hands to its reflection, from an agent, a program or a file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ghost.base import fences
from ghost.base.errors import InputError, Refusal, suggest
from ghost.base.nesting import TOO_DEEP, is_too_deep
from ghost.base.text import one_line, read_text
from ghost.memory import words
from ghost.memory.markdown import split_front_matter
from ghost.memory.prose import Paragraph, cited_sentences, paragraphs
from ghost.pages.files import is_document, read_file
from ghost.pages.reports import tidied
from ghost.pages.urls import address_of, find_urls, normalise

FIELDS = ("report", "sources", "secondary_info", "negative_info")
TEXTS = ("report", "secondary_info", "negative_info")
MAX_CHARACTERS = 1_000_000

_NAMES = {name.replace("_", ""): name for name in (*FIELDS, "report_data", "question")}
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f]")  # also a terminal's colours
# A line of a list of sources: "[1] ...", "1. ...", "[^a]: ...".
_NUMBERED = re.compile(r"(?m)^[-*> ]{0,6}(?:\\?\[\^?([\w-]{1,30})\\?\]|(\d{1,3})[.)] )(.*)")


@dataclass(frozen=True)
class Cited:
    url: str  # or whatever stood in its place, such as the name of a book
    title: str = ""
    contribution: str = ""
    quality: str = ""


@dataclass(frozen=True)
class Findings:
    report: str
    listed: tuple[Cited, ...]
    secondary_info: str
    negative_info: str
    files: Mapping[str, str]  # for each file that it names, the address of its reference

    @cached_property
    def sources(self) -> list[Cited]:
        """Those that are listed, then the other links and files in the text. Each page once."""
        linked = [url for name in TEXTS for url in _links(getattr(self, name))]
        cited = [
            url for _, urls in self.claims for url in urls if is_document(url) or find_urls(url)
        ]
        found: dict[str, Cited] = {}
        for source in (*self.listed, *map(Cited, (*linked, *cited))):
            found.setdefault(normalise(self.files.get(source.url, source.url)), source)
        return list(found.values())

    @property
    def title(self) -> str:
        heading = re.match(r"\s*#{1,2} +(.+)", self.report)
        return (
            "".join(p.text for p in paragraphs(heading[1].strip("# ").replace(". ", "\\. ")))
            if heading
            else ""
        )

    @cached_property
    def prose(self) -> dict[str, list[Paragraph]]:
        """The paragraphs of each text that say something: not its list of sources."""
        return {
            name: [
                paragraph
                for paragraph in paragraphs(getattr(self, name))
                if not paragraph.is_pointer
            ]
            for name in TEXTS
        }

    def cited_sentences(self, paragraph: Paragraph) -> Iterator[tuple[str, list[str]]]:
        """Each with what it cites, by link, footnote or number. A mark with no source stays."""
        for sentence, targets in cited_sentences(paragraph):
            urls = (url for target in targets for url in self.numbered.get(target, [target]))
            named = (url if find_urls(url) else unquote(url) for url in urls if url[:1] != "#")
            yield sentence, list(dict.fromkeys([*named, *_links(sentence)]))

    @cached_property
    def claims(self) -> list[tuple[str, list[str]]]:
        found = (paragraph for part in self.prose.values() for paragraph in part)
        return [claim for paragraph in found for claim in self.cited_sentences(paragraph)]

    def cited_by(self, quote: str) -> tuple[str, list[str]]:
        """A quote without its markup, and what the sentence that it stands in cites."""
        if quote in self._by_sentence:
            return quote, self._by_sentence[quote]
        plain = " ".join(paragraph.text for paragraph in paragraphs(quote)) or quote
        wanted = words.normalise(plain).strip(" .")
        holding = (urls for s, urls in self._by_sentence.items() if wanted in words.normalise(s))
        return plain, next(holding, [])

    @cached_property
    def _by_sentence(self) -> dict[str, list[str]]:
        """A summary repeats sentences, often without their footnotes."""
        found: dict[str, list[str]] = {}
        for sentence, urls in self.claims:
            found[sentence] = found.get(sentence) or urls
        return found

    def is_own(self, sentence: str) -> bool:
        """Whether the research speaks for itself, telling what it ruled out."""
        if self.cited_by(sentence)[1]:
            return False
        ruled_out = " ".join(paragraph.text for paragraph in self.prose["negative_info"])
        return words.normalise(sentence) in words.normalise(ruled_out)

    @cached_property
    def numbered(self) -> dict[str, list[str]]:
        """The sources, by the number or footnote that cites them."""
        found = {str(number): [source.url] for number, source in enumerate(self.listed, 1)}
        for line in _NUMBERED.finditer(self.report):
            if sources := _sources_in(line[3].lstrip(": ").rstrip()):
                found[line[1] or line[2]] = sources
        return found

    @cached_property
    def text(self) -> str:
        """All of it as it was written, and the address of each source."""
        sources = (" ".join(filter(None, vars(source).values())) for source in self.sources)
        return "\n\n".join([*(getattr(self, name) for name in TEXTS), *sources])


def _sources_in(line: str) -> list[str]:
    """In a line of a list of sources: its addresses, or else its bare DOI, arXiv id or file."""
    plain = re.sub(r"\\(?=[\W_])", "", line)
    linked = re.search(r"\]\(<?([^()<>]+)>?\)", plain)
    name = linked[1] if linked else plain.rpartition(", ")[2].strip("<>`").rstrip(".")
    if urls := find_urls(line) or list(filter(None, [address_of(name)])):
        return urls
    return [name] if is_document(name) else []


def _links(markdown: str) -> list[str]:
    """An address in code is an example, and a picture is no source."""
    without_code = re.sub(r"`[^`\n]*`", "", fences.without_code(markdown, nested=True))
    return find_urls(re.sub(r"!\[[^\[\]]*\]\([^()]*\)", "", without_code))


def in_args(args: Mapping[str, Any]) -> Findings | None:
    """The findings in a run's arguments: the four fields, or `report_data` that holds them."""
    data = _fields(_inner(args))
    if not isinstance(data.get("report"), str) or is_too_deep(data):
        return None
    sources, files = data.get("sources") or [], args.get("files")
    if isinstance(sources, str):
        sources = find_urls(sources)
    listed = map(_cited, sources if isinstance(sources, list) else [sources])
    return Findings(
        tidied(_text(data["report"])),
        tuple(source for source in listed if source.url),
        tidied(_text(data.get("secondary_info"))),
        tidied(_text(data.get("negative_info"))),
        {str(name): str(url) for name, url in files.items()} if isinstance(files, dict) else {},
    )


def _squeezed(key: object) -> str:
    return re.sub(r"[\W_]", "", str(key)).lower()


def _fields(data: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that Ghost reads, also where a key is `Secondary Info` or `secondaryInfo`."""
    return {_NAMES[name]: data[key] for key in data if (name := _squeezed(key)) in _NAMES}


def _inner(args: Mapping[str, Any]) -> Mapping[str, Any]:
    data = _fields(args).get("report_data", args)
    if isinstance(data, str):
        try:
            data = json.loads(data)
        except (ValueError, RecursionError):
            data = {"report": data}
    return data if isinstance(data, Mapping) else {}


def _cited(item: Any) -> Cited:
    if not isinstance(item, Mapping):
        text = one_line(_text(item))
        return Cited(next(iter(find_urls(text)), address_of(text) or text))
    lowered = {str(key).strip().lower(): one_line(_text(value)) for key, value in item.items()}
    url = next(filter(None, map(lowered.get, ("url", "link", "href", "doi", "path", "title"))), "")
    return Cited(
        address_of(url) or url,
        *(lowered.get(key, "") for key in ("title", "contribution", "quality")),
    )


def _text(value: Any) -> str:
    """Pipelines also give a list of remarks, or a table, where text is meant."""
    if isinstance(value, list):
        return "\n".join(f"- {text}" for item in value if (text := one_line(_text(item))))
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items())
    text = "" if value is None else re.sub(r"\r\n?", "\n", str(value))
    return _CONTROL.sub("", text).strip()


def file_of(given: object) -> Path | None:
    """No report is one word, or one line that ends like a file's name."""
    named = r"\S+|(?!.*://).*\.(?i:md|markdown|txt|json|docx|pdf|html)"
    if isinstance(given, PathLike) or (isinstance(given, str) and re.fullmatch(named, given)):
        return Path(given).expanduser()
    return None


def _read(path: Path) -> str:
    if path.suffix.lower() not in (".docx", ".pdf", ".html"):
        return read_text(path)
    try:
        return read_file(path).markdown
    except Refusal as refusal:
        raise InputError(str(refusal)) from refusal


def load(given: Mapping[str, Any] | PathLike[str] | str) -> dict[str, Any]:
    """A run's arguments, from the findings object, a file, or the text of a Markdown report."""
    where, data = "The findings", given
    if path := file_of(given):
        where = str(path)
        data = _parse(_read(path), where, path.suffix.lower() == ".json")
    elif isinstance(given, str):
        data = _parse(given.removeprefix("\ufeff"), where, False)
    if not isinstance(data, Mapping):
        raise InputError(f"{where}: expected one object with {', '.join(FIELDS)}.")
    inner = _inner(data)
    if is_too_deep(dict(data)) or is_too_deep(inner):
        raise InputError(f"{where}: {TOO_DEEP}.")
    args = _fields(data) | _fields(inner)
    for key in {**data, **inner}:
        # Other keys are a pipeline's own, but a misspelt one would lose its part unseen.
        advice = suggest(str(key)[:100], [name for name in FIELDS if name not in args])
        if advice.startswith("Did") and _squeezed(key) not in _NAMES:
            raise InputError(f"{where}: there is no field '{key}'. {advice}")
    if sum(len(_text(args.get(name))) for name in FIELDS) > MAX_CHARACTERS:
        raise InputError(f"{where}: longer than the limit of {MAX_CHARACTERS:,} characters.")
    findings = in_args(data)
    if not findings or not findings.report:
        raise InputError(f"{where}: there is no report. `report` must be text, and not empty.")
    loaded = {name: getattr(findings, name) for name in TEXTS}
    loaded["sources"] = [vars(source) for source in findings.listed]
    return loaded | ({"question": _text(args["question"])} if args.get("question") else {})


def _parse(text: str, where: str, is_json: bool) -> Any:
    if "\0" in text:
        raise InputError(f"{where}: not UTF-8 text. Save it as UTF-8.")
    # Models wrap a whole answer in a fence, and pipelines save it so.
    if (inside := fences.unwrap(text, ("json", "markdown", "md"))) != text:
        text = f"\n{inside}"  # errors count the fence's line too
    if not is_json and not re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return {"report": split_front_matter(text)[1]}
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}:{error.lineno}: not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: {TOO_DEEP}, or a number is endless.") from error
