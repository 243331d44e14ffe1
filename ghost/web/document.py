"""Rendering a memory file: its Markdown, with resolved links, anchors and links to receipts."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from markupsafe import Markup, escape

from ghost.base import fences
from ghost.memory.blocks import is_item
from ghost.memory.markdown import WIKI_LINK, Link, read_file_link, read_wiki_link
from ghost.memory.words import tokens as words_of
from ghost.search.links import property_texts
from ghost.search.resolve import is_attachment
from ghost.web import links, markdown
from ghost.web.highlight import plain

if TYPE_CHECKING:
    from markdown_it.token import Token

Resolve = Callable[[Sequence[Link]], list[tuple[str | None, str | None]]]
Embed = Callable[[str, str], str | None]  # a path and an anchor, to the HTML of what is there

PART_CHARS = 24_000  # a longer file is shown in parts
PART_LINES = 100  # of text, in the parts of a file with over twice as many: each may have receipts
MAX_EMBEDS = 10  # in a part; the others are only links
MAX_PROPERTIES, MAX_VALUES, MAX_VALUE_CHARS = 60, 40, 1000

_HEADING = re.compile(r"#(?=[^\s#])([^#]*)")
_CALLOUT = re.compile(r"\[!(\w+)\][+-]? *")
_BLOCK_ID = re.compile(r"(?:^| )\^([A-Za-z0-9-]+)$")
# Tags with no attributes, which stored pages and Obsidian use for what Markdown lacks.
_EXTRA = re.compile(
    r"(</?(?:sup|sub|u|kbd|small)>|<br ?/?>)|==(\S[^=]{0,500}(?<! ))=="
    r"|(<!--.{0,500}?-->|%%.{0,500}?%%)|\^\[([^\[\]]{1,500})\]"
)


def parts(body: str) -> list[str]:
    """Cut between paragraphs or a list's items, or where there are none, at any line's end."""
    found: list[list[str]] = [[]]
    size, lines, fence = 0, 0, ""
    has_many = len(re.findall(r"\S.*", body)) > 2 * PART_LINES
    for line in re.findall(rf"[^\n]{{1,{PART_CHARS}}}\n?|\n", body):
        is_full = not fence and (size > PART_CHARS or (has_many and lines >= PART_LINES))
        is_start = is_full and line[0] not in " \t\n" and (is_item(line) or found[-1][-1].isspace())
        if is_start or size > 2 * PART_CHARS:
            found.append([f"{fence}\n"] if fence else [])
            size = lines = 0
        lines += not (fence or line.isspace())
        fence = fences.after(line, fence)
        found[-1].append(line)
        size += len(line)
    return ["".join(lines) for lines in found]


def anchor(heading: str) -> str:
    """The same for `[[Kiln#Safe use]]`, `(Kiln.md#safe-use)` and the heading itself."""
    emoji = "".join(f"~{ord(c):x}" for c in heading if unicodedata.category(c) == "So")
    return f"{'b' if heading.startswith('^') else 'h'}-{'-'.join(words_of(heading))}{emoji}"


def statement_key(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def receipt_mark(number: int) -> str:
    return (
        f'<sup><a class="receipt-mark" id="said-{number}" href="#receipt-{number}"'
        f' aria-label="Receipt {number}">{number}</a></sup>'
    )


def edit_mark(statement: str, number: int) -> str:
    """The page's script makes a button of it."""
    id = f"edit-{statement_key(statement)}-{number}"
    return f'<span class="edit" id="{id}" title="{escape(plain(statement)[:80])}"></span>'


def anchors(text: str) -> set[str]:
    """Those of its headings, blocks and footnotes, without parsing it."""
    headings = re.findall(r"(?m)^ {0,3}#{1,6} +(.*)", text)
    blocks = re.findall(r"(?m)(?:^| )(\^[A-Za-z0-9-]+)$", text)
    footnotes = re.findall(r"(?m)^\[\^([^\]\s]+)\]:", text)
    return {*map(anchor, [*map(plain, headings), *blocks]), *map(_footnote_anchor, footnotes)}


def _footnote_anchor(label: str) -> str:
    return anchor(f"^footnote {label}")


def body_html(
    text: str,
    title: str,
    resolve: Resolve | None,
    marked: Sequence[tuple[str, str]] = (),
    embed: Embed | None = None,
) -> str | None:
    """Not yet sanitised. `marked` has statements, each with the HTML that follows it.

    With no `resolve`, the text is untrusted, and gets no link into the workspace. With no `embed`,
    it is itself embedded: its embeds stay links, and it has no anchors to clash with the page's.
    """
    found = markdown.parse(text)
    if found is None:
        return None
    if len(found) > 2 and found[0].tag == "h1" and found[1].content.casefold() == title.casefold():
        found = found[3:]
    _add_marks(found, text, marked)
    if embed:
        _add_anchors(found)
    _resolve(found, resolve)
    for number, token in enumerate(found):
        if token.children:
            is_quote = number > 1 and found[number - 2].type == "blockquote_open"
            if is_quote and _add_callout(token.children):
                found[number - 2].attrs["class"] = "callout"
            token.children = [new for child in token.children for new in _extras(child)]
    return markdown.to_html(list(_with_embeds(found, embed)) if embed else found)


def _with_embeds(found: Sequence[Token], embed: Embed) -> Iterator[Token]:
    """An embed is a link where it stands, and what it shows follows its paragraph."""
    left = MAX_EMBEDS
    for number, token in enumerate(found):
        yield token
        for child in found[number - 1].children or () if token.type == "paragraph_close" else ():
            if left and markdown.is_embed(child) and "place" in child.meta:
                left -= 1
                if html := embed(*child.meta["place"]):
                    yield markdown.markup(f'<div class="embed prose">{html}</div>')


def properties(fields: dict[str, Any], resolve: Resolve | None) -> dict[str, list[Markup]]:
    """Each value as it was typed, but for its links."""
    from markdown_it.token import Token

    shown: dict[str, list[Token]] = {}
    for key, value in list(fields.items())[:MAX_PROPERTIES]:
        texts = list(_values(value))
        if len(texts) > MAX_VALUES:
            texts[MAX_VALUES:] = [f"and {len(texts) - MAX_VALUES:,} more"]
        for text in texts:
            cut = text[:MAX_VALUE_CHARS] + "…" * (len(text) > MAX_VALUE_CHARS)
            pieces = enumerate(WIKI_LINK.split(cut.replace("![[", "[[")))
            children = [
                Token("wiki_link" if n % 2 else "text", "", 0, content=p) for n, p in pieces
            ]
            shown.setdefault(key, []).append(Token("inline", "", 0, children=children))
    _resolve([token for values in shown.values() for token in values], resolve, short=True)
    return {
        key: [markdown.clean(markdown.to_html([token])) for token in values]
        for key, values in shown.items()
    }


def _values(value: Any) -> Iterator[str]:
    match value:
        case [[_]] | str():
            yield from property_texts(value)
        case list():
            for item in value:
                yield from _values(item)
        case dict():
            for key, item in value.items():
                yield f"{key}: {', '.join(_values(item))}".removesuffix(": ")
        case bool():
            yield "yes" if value else "no"
        case int() | float():
            yield str(value)


def _resolve(found: Sequence[Token], resolve: Resolve | None, *, short: bool = False) -> None:
    wanted: list[tuple[Token, Link, str]] = []
    for token in (child for block in found for child in block.children or ()):
        if token.type == "wiki_link" and not resolve:
            token.type, token.content = "text", f"[[{token.content}]]"
            continue
        if token.type == "wiki_link":
            link = read_wiki_link(token.content)
            headings = _HEADING.findall(link.written.partition("|")[0])
            if short and "|" not in link.written:
                token.meta["label"] = markdown.wiki_label(token.content).rpartition("/")[2]
        elif token.type in ("link_open", "image"):
            address = str(token.attrs.get("href") or token.attrs.get("src") or "")
            link, headings = read_file_link(address), _HEADING.findall(unquote(address))
            if not link.target and not address.startswith("#"):
                continue
        else:
            continue
        heading = "/".join(map(anchor, headings))
        if link.target:
            wanted.append((token, link, heading))
        else:
            token.meta["to"] = f"#{heading}"
    places = resolve([link for _, link, _ in wanted]) if resolve and wanted else ()
    for (token, link, heading), (path, relation) in zip(wanted, places, strict=False):
        token.meta["relation"] = relation
        if link.relation and not relation:  # the whole of `A > B` is a title
            token.meta["label"] = link.written.rpartition("|")[2]
        if path:
            token.meta["to"] = links.file(path) + (heading and f"#{heading}")
            token.meta["place"] = path, heading
        else:
            token.meta["missing"] = not is_attachment(link.target)


def _add_anchors(found: Sequence[Token]) -> None:
    seen: Counter[str] = Counter()
    for before, token in pairwise(found):
        if before.type == "heading_open":
            name = anchor(plain(token.content).lstrip("^"))
            before.attrs["id"] = f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1
        if before.type == "footnote_reference_open":
            before.attrs["id"] = _footnote_anchor(before.meta["label"])
        for child in token.children or ():
            if child.type == "footnote_ref":
                child.meta["to"] = f"#{_footnote_anchor(child.meta['label'])}"
        last = token.children[-1] if token.children else None
        if (
            last
            and last.type == "text"
            and token.children
            and (m := _BLOCK_ID.search(last.content))
        ):
            last.content = last.content[: m.start()]
            token.children.insert(0, markdown.markup(f'<span id="{anchor("^" + m[1])}"></span>'))


def _add_callout(children: list[Token]) -> bool:
    match = _CALLOUT.match(children[0].content) if children[0].type == "text" else None
    if match:
        title = children[0].content[match.end() :] or match[1].capitalize()
        children[0] = markdown.markup(f"<strong>{escape(title)}</strong>")
    return bool(match)


def _extras(token: Token) -> Iterator[Token]:
    done = 0
    for match in _EXTRA.finditer(token.content) if token.type == "text" else ():
        yield token.copy(content=token.content[done : match.start()])
        # A comment is dimmed and not hidden, since a model reads it.
        words = match[2] or match[3] or f" ({match[4]})"  # the last is a footnote in its line
        inside = f'<span class="{"lit" if match[2] else "muted"}">{escape(words)}'
        yield markdown.markup(match[1] or f"{inside}</span>")
        done = match.end()
    yield token.copy(content=token.content[done:]) if done else token


def _add_marks(found: Sequence[Token], text: str, marked: Sequence[tuple[str, str]]) -> None:
    by_line = {n: t for t in found if t.children and t.map for n in range(*t.map)} if marked else {}
    start = 0
    for statement, html in marked:
        at = text.find(statement, start)
        block = by_line.get(text.count("\n", 0, at)) if at >= 0 else None
        start = max(start, at + 1)
        if not block or not block.children:
            continue
        mark, statement = markdown.markup(html), statement.lstrip("> ")
        if block.content.endswith(statement) or not _insert_after(block.children, statement, mark):
            block.children.append(mark)


def _insert_after(children: list[Token], statement: str, mark: Token) -> bool:
    """Behind a sentence in the middle of a paragraph, if its last words can be found."""
    ending = re.split(r"[\]*_`)~]", statement)[-1]
    marks = [n for n, child in enumerate(children) if child.type == "html_inline"]
    for number in range(marks[-1] if marks else 0, len(children)) if ending else ():
        child = children[number]
        whole = len(ending) == len(statement)
        at = child.content.find(ending) if child.type == "text" and not child.level else -1
        if at == 0 or (whole and at > 0):
            cut = at + len(ending)
            halves = [
                child.copy(content=part) for part in (child.content[:cut], child.content[cut:])
            ]
            children[number : number + 1] = [halves[0], mark, halves[1]]
            return True
    return False
