"""Untrusted Markdown as inert HTML: no raw HTML, no images, and only safe links."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from ghost.memory.markdown import read_wiki_link, wiki_link_rule
from ghost.search.resolve import is_attachment
from ghost.web import maths

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token
    from nh3 import Cleaner

MAX_CHARS = 200_000  # longer text is shown as it was typed
MAX_SECONDS = 1.5  # of CPU: some runs of brackets take the parser far longer than their size

_OUTWARD = re.compile(r"(?i)https?://|mailto:")
_URL = re.compile(r"""(?i)\bhttps?://(?:[^\s<>()"`，。]|\([^\s<>()]{0,200}\))+(?<![.,;:!?'*\]])""")
_TAGS = (
    "a blockquote br code del div em h1 h2 h3 h4 h5 h6 hr input kbd li mark ol p pre s small span "
    "strong sub sup table tbody td th thead tr u ul"
)


class _TooSlow(Exception):
    pass


def render(text: str | None) -> Markup:
    """For a chat, a result or a quote. A wiki link is looked up when it is followed."""
    tokens = parse(text or "")
    return as_typed(text or "") if tokens is None else clean(to_html(tokens))


def parse(text: str) -> list[Token] | None:
    """None if the text is too long or too tangled to lay out."""
    if len(text) > MAX_CHARS:
        return None
    storable = text.encode(errors="replace").decode().removeprefix("\ufeff")
    try:
        return _parser().parse(storable, {"deadline": time.thread_time() + MAX_SECONDS})
    except _TooSlow:
        return None


def as_typed(text: str) -> Markup:
    return Markup('<pre class="as-typed">{}</pre>').format(text.encode(errors="replace").decode())


def to_html(tokens: Sequence[Token]) -> str:
    """A link's `meta["to"]` is an address in Ghost that the caller vouches for."""
    for token in tokens:
        if style := token.attrs.pop("style", None):  # the page's policy allows no inline style
            token.attrs["class"] = f"align-{str(style).rpartition(':')[2]}"
        if token.type == "math_block":
            token.type, token.content = "html_block", maths.to_html(token.content, is_block=True)
        elif token.type == "footnote_reference_open":
            id = f' id="{token.attrs["id"]}"' if "id" in token.attrs else ""
            label = f"<sup>{escape(token.meta['label'])}</sup>"
            token.type, token.content = "html_block", f'<div class="footnote"{id}>{label}'
        elif token.type == "footnote_reference_close":
            token.type, token.content = "html_block", "</div>"
        elif token.children:
            token.children = _inert(token.children)
    return str(_parser().renderer.render(tokens, _parser().options, {}))


def clean(html: str) -> Markup:
    return Markup(_cleaner().clean(html))


def markup(html: str) -> Token:
    from markdown_it.token import Token

    return Token("html_inline", "", 0, content=html)


def is_outward(address: str) -> bool:
    return bool(_OUTWARD.match(address))


def is_embed(token: Token) -> bool:
    return token.type == "wiki_link" and token.markup == "!"


def wiki_label(inside: str) -> str:
    """What a wiki link shows: its alias, or else its target and heading."""
    link = read_wiki_link(inside)
    name, _, alias = link.written.partition("|")
    if link.relation:
        name = name.partition(">")[2]
    return alias.strip() or re.sub(r"(?<=\S)#(?=[^\s#])", " › ", name.strip())


def _inert(children: Sequence[Token]) -> list[Token]:
    shown, closers = [], []
    for token in children:
        if token.type == "link_open":
            opening, closer = _opening(token, str(token.attrs["href"]))
            shown.append(markup(opening))
            closers.append(closer)
        elif token.type == "link_close":
            shown.append(markup(closers.pop()))
        elif token.type == "image":
            label = escape(f"Image: {token.content}" if token.content.strip() else "Image")
            opening, closer = ("", "") if closers else _opening(token, str(token.attrs["src"]))
            shown.append(markup(f'<span class="image">{opening}{label}{closer}</span>'))
        elif token.type == "math_inline":
            shown.append(markup(maths.to_html(token.content, is_block=False)))
        elif token.type == "footnote_ref":
            opening, closer = ("", "") if closers else _opening(token, "")
            shown.append(markup(f"<sup>{opening}{escape(token.meta['label'])}{closer}</sup>"))
        elif token.type == "wiki_link":
            shown.append(markup(_wiki_link(token)))
        elif token.type == "text" and not closers and "://" in token.content:
            shown.append(markup(_with_urls(token.content)))
        else:
            shown.append(token)
    return shown


def _opening(token: Token, address: str) -> tuple[str, str]:
    if to := token.meta.get("to"):
        return f'<a class="wiki" href="{escape(to)}">', "</a>"
    if token.meta.get("missing"):
        return '<span class="wiki missing" title="No note has this name">', "</span>"
    if is_outward(address):
        return f'<a class="outward" href="{escape(address)}" title="{escape(address)}">', "</a>"
    return "<span>", "</span>"


def _wiki_link(token: Token) -> str:
    link = read_wiki_link(token.content)
    if is_embed(token) and is_attachment(link.target) and not token.meta.get("to"):
        # What follows its bar is a size.
        return f'<span class="attachment">{escape(wiki_label(link.written.split("|")[0]))}</span>'
    if link.target and not token.meta:
        token.meta["to"] = f"/memory/find?{urlencode({'name': link.written})}"
    opening, closer = _opening(token, "")
    relation = token.meta.get("relation", link.relation)
    before = f'<span class="relation">{escape(relation)}</span> ' if relation else ""
    return (
        f"{before}{opening}{escape(token.meta.get('label') or wiki_label(token.content))}{closer}"
    )


def _with_urls(text: str) -> str:
    parts, end = [], 0
    for url in _URL.finditer(text):
        address = escape(url[0])
        parts += [escape(text[end : url.start()]), f'<a class="outward" href="{address}">']
        parts += [address, "</a>"]
        end = url.end()
    return "".join([*parts, escape(text[end:])])


def _watchdog(state: Any, *_: object) -> bool:
    if time.thread_time() > state.env["deadline"]:
        raise _TooSlow
    return False


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.footnote import footnote_plugin

    parser = MarkdownIt("js-default", {"breaks": True, "tasklists": True, "maxNesting": 40})
    # A footnote stays where it is typed: a long file's may be in another part than its mark.
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    # Prices, as in "$5 or $10", are no maths.
    parser.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False)
    parser.block.ruler.before("table", "watchdog", _watchdog)
    parser.inline.ruler.before("link", "watchdog", _watchdog)
    parser.inline.ruler.before("link", "wiki_link", wiki_link_rule)
    return parser


@cache
def _cleaner() -> Cleaner:
    import nh3

    return nh3.Cleaner(
        tags=set(_TAGS.split()) | maths.TAGS,
        attributes={
            "*": {"class", "id", "title"},
            "a": {"href", "aria-label"},
            "ol": {"start"},
            **maths.ATTRIBUTES,
            "input": {"checked", "disabled"},
        },
        set_tag_attribute_values={"input": {"type": "checkbox"}},
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer",
    )
