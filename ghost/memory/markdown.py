"""Reading Markdown notes: front matter and wiki links."""

from __future__ import annotations

import marshal
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ghost.base.errors import InputError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

MAX_FRONT_MATTER_CHARS = 2**21
MAX_DEPTH = 32

_OPENING = re.compile(r"\ufeff?(?:[ \t]*+[\r\n])*+---[ \t]*(?:\r\n?|\n)")
_CLOSING = re.compile(r"[\r\n](?:---|\.\.\.)[ \t]*(?:\r\n?|\n|\Z)")
_COMMENT = re.compile(r"(?s)<!--.*?-->")
_WORDS = {"": None, "~": None} | {
    spell(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spell in (str.lower, str.title, str.upper)
}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
# `[[1]](https://...)` is a numbered citation, and no link to a note.
WIKI_LINK = re.compile(
    r"\[\[(?!\[)((?:[^\[\]\r\n`]|\[[^\[\]\r\n]{0,200}\]){1,1000})\]\](?!\(https?:)"
)
_LOCAL_DESTINATION = re.compile(r"\](?:\(|:\s*+)(?!https?:)")
_FOOTNOTE_OR_WIKI_LINK = re.compile(r"^\[\^|\[\[")
_MAYBE_BLOCK_CODE = re.compile(r"\t|~~~|    ")
# Whatever could be a code span, an escape, a link to a file, or brackets inside a URL.
_NEEDS_PARSER = re.compile(r"[`\\\0]|\]\((?!https?:[^\s\[()]*\))|<\w[\w+.-]*:")
# A `#` that ends a word, as in `C#` or `C# basics`, starts no heading.
_HEADING = re.compile(r"^#|#(?=[^\s#])")
_EXTERNAL = re.compile(r"(?i)[a-z][a-z0-9+.-]*:|//|www\.")
_OTHER_FILE = re.compile(r"(?i)(?:/|\.(?!md$)[a-z][a-z0-9]{0,9}|^\.+)$")
_RELATION = re.compile(r"([^\W\d][\w -]*)(?<!-)>(.+)")


@dataclass(frozen=True)
class Link:
    target: str  # a title or a path, without alias, heading or `.md`
    relation: str | None = None
    written: str = field(default="", compare=False)  # a title may itself hold `#`, `>` or `|`


def split_front_matter(text: str) -> tuple[str | None, str]:
    """The YAML between the `---` lines, or None, and the body. Both keep their line ends."""
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end() - 1)
    if not opening or not closing:
        return None, text.removeprefix("\ufeff")
    return text[opening.end() : closing.start() + 1], text[closing.end() :]


def read_front_matter(yaml_text: str) -> dict[str, Any]:
    """Front matter as JSON's types. Line numbers in errors count the opening `---` as line 1.

    A value stays text unless it is null, true, false or a number that prints back the same, so
    dates, `No`, `007` and `1.10` are kept as they were typed.
    """
    fields: dict[str, Any] = marshal.loads(_parsed(yaml_text))
    return fields


@lru_cache(maxsize=8)  # the tool, the commit and the index each read a note's receipts
def _parsed(yaml_text: str) -> bytes:
    """As bytes, from which each caller makes a copy of its own."""
    import yaml

    if len(yaml_text) > MAX_FRONT_MATTER_CHARS:
        raise _invalid(0, f"longer than {MAX_FRONT_MATTER_CHARS:,} characters")
    # libyaml's events, and not a loader: limits must apply before anything is built.
    events = yaml.parse(yaml_text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        value = _Builder(events).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        raise _invalid(mark.line if mark else 0, str(error.problem)) from error
    except (yaml.YAMLError, UnicodeError) as error:
        found = yaml.reader.Reader.NON_PRINTABLE.search(yaml_text)
        line = yaml_text.count("\n", 0, found.start() if found else 0)
        raise _invalid(line, "a character that YAML does not allow") from error
    if value is not None and not isinstance(value, dict):
        raise _invalid(0, "expected lines of `key: value`")
    return marshal.dumps(value or {})


def values_of(fields: Mapping[str, Any], *names: str) -> list[Any]:
    """The value of each key that is one of `names` in any letter case."""
    return [value for name in names for key, value in fields.items() if key.lower() == name]


def _invalid(line: int, reason: str) -> InputError:
    return InputError(f"line {line + 2}: invalid front matter: {reason}.")


class _Builder:
    """Turns YAML events into values, counting each alias at its expanded size and depth."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = 0

    def document(self) -> Any:
        value = None
        for number, event in enumerate(self._until("StreamEndEvent", "DocumentStartEvent")):
            if number:
                raise _invalid(event.start_mark.line, "a second YAML document")
            value, _ = self._node(next(self._events), 0)
        return value

    def _until(self, end: str, only: str | None = None) -> Iterator[Any]:
        for event in self._events:
            kind = type(event).__name__
            if kind == end:
                return
            if only in (None, kind):
                yield event

    def _node(self, event: Any, depth: int) -> tuple[Any, int]:
        """The value that starts at `event`, and how many levels it has."""
        kind, line, before = type(event).__name__, event.start_mark.line, self._size
        value: Any
        height = 0
        self._size += 1
        if kind == "ScalarEvent":
            value = event.value if event.style or event.tag else _plain(event.value)
            self._size += len(event.value)
        elif kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise _invalid(line, "an undefined alias; quote a value that starts with *")
            value, size, height = self._anchors[event.anchor]
            self._size += size
        elif depth < MAX_DEPTH:
            value, height = self._collection(kind, depth + 1)
        else:
            height = 1
        if depth + height > MAX_DEPTH:
            raise _invalid(line, f"nested more than {MAX_DEPTH} levels deep")
        if self._size > 2 * MAX_FRONT_MATTER_CHARS:
            raise _invalid(line, "its aliases expand too far")
        if event.anchor and kind != "AliasEvent":
            self._anchors[event.anchor] = value, self._size - before, height
        return value, height

    def _collection(self, kind: str, depth: int) -> tuple[Any, int]:
        if kind == "SequenceStartEvent":
            items = [self._node(event, depth) for event in self._until("SequenceEndEvent")]
            return [item for item, _ in items], 1 + max((h for _, h in items), default=0)
        mapping: dict[str, Any] = {}
        tallest = 0
        for event in self._until("MappingEndEvent"):
            key, _ = self._node(event, depth)
            # A template's `{{date}}` is a mapping whose key is a mapping.
            name = getattr(event, "value", None) or (
                ", ".join(key) if isinstance(key, dict) else str(key)
            )
            if name in mapping:
                raise _invalid(event.start_mark.line, "this key appears twice")
            mapping[name], height = self._node(next(self._events), depth)
            tallest = max(tallest, height)
        return mapping, 1 + tallest


def _plain(text: str) -> Any:
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return _WORDS.get(text, text)


def without_comments(text: str, instead: Callable[[str], str] = lambda comment: "") -> str:
    """An HTML comment may have any length. One that is never closed is text."""
    # Past the last end mark, each opening would be followed to the end of the text in vain.
    head, mark, rest = text.rpartition("-->")
    return _COMMENT.sub(lambda comment: instead(comment[0]), head + mark) + rest


def visible_lines(text: str) -> list[str]:
    """Each line, with spaces in the place of comments and front matter."""

    def blank(hidden: str) -> str:
        return "\n".join(" " * len(line) for line in hidden.split("\n"))

    body = split_front_matter(text)[1]
    return (blank(text[: len(text) - len(body)]) + without_comments(body, blank)).split("\n")


def wiki_links(body: str) -> list[Link]:
    """Each `[[link]]` and link to a file outside code, in order, once for each spelling."""
    if "[[" not in body and not _LOCAL_DESTINATION.search(body):
        return []
    # The parser is slow, so it gets only the text that a pattern alone could misread.
    prose, env = [body], dict[str, Any]()
    if "]:" in body or _MAYBE_BLOCK_CODE.search(body) or _NEEDS_PARSER.search(body):
        prose = [token.content for token in _parser().parse(body, env) if token.type == "inline"]
    links = (link for text in prose if "[" in text for link in _inline_links(text, env))
    return list({(link, link.written): link for link in links if link.target}.values())


def _inline_links(text: str, env: dict[str, Any]) -> Iterator[Link]:
    if not (env.get("references") or _NEEDS_PARSER.search(text)):
        yield from (read_wiki_link(match[1]) for match in WIKI_LINK.finditer(text))
        return
    for token in _parser().inline.parse(text, _parser(), env, []):
        if token.type == "wiki_link":
            yield read_wiki_link(token.content)
        elif token.type in ("link_open", "image"):
            yield read_file_link(str(token.attrs.get("href") or token.attrs.get("src") or ""))


def read_wiki_link(inside: str) -> Link:
    # In a table the bar before an alias is written `\|`.
    written = " ".join(inside.split()).replace("\\|", "|")
    target = written.partition("|")[0].partition("#^")[0].strip()
    relation = None
    if typed := _RELATION.fullmatch(target):
        relation, target = typed[1].strip(), typed[2].strip()
    target = _HEADING.split(target, maxsplit=1)[0].strip()
    return Link(without_md(target), relation, written)


def read_file_link(destination: str) -> Link:
    """The target is empty for a URL, a folder, or a file that is not Markdown."""
    path = unquote(destination.partition("#")[0]).strip()
    if _EXTERNAL.match(destination) or _OTHER_FILE.search(path):
        return Link("")
    return Link(without_md(path))


def without_md(name: str) -> str:
    return name[:-3] if name[-3:].lower() == ".md" else name


def wiki_link_rule(state: StateInline, silent: bool) -> bool:
    # Silent calls look for the end of a Markdown link's text, which a wiki link must not cut short.
    start = state.pos + state.src.startswith("![[", state.pos)  # an embed is a link too
    match = None if silent else WIKI_LINK.match(state.src, start, state.posMax)
    if not match:
        return False
    token = state.push("wiki_link", "", 0)
    token.content, token.markup = match[1], state.src[state.pos : start]
    state.pos = match.end()
    return True


def _embed_rule(state: StateInline, silent: bool) -> bool:
    """Step over the `!` of `![[Note]]`, which starts no image."""
    found = state.src.startswith("![[", state.pos)
    state.pos += found
    return found


def _reference_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The footnote `[^1]: Kiln` defines no reference, and neither does `[a]: [[Kiln]]`."""
    from markdown_it.rules_block import reference

    text = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]
    return not _FOOTNOTE_OR_WIKI_LINK.search(text) and reference(state, line, end, silent)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Without HTML, a link inside a <div> or <details> still counts.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    # The inline pass is run by hand, on the paragraphs that need it.
    parser.disable(["inline", "emphasis", "entity"])
    parser.block.ruler.at("reference", _reference_rule)
    parser.inline.ruler.before("link", "wiki_link", wiki_link_rule)
    parser.inline.ruler.before("image", "embed", _embed_rule)
    return parser
