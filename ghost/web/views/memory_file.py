"""One file with its links, backlinks and receipts, and the addresses that lead to one."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from markupsafe import Markup, escape
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from ghost.base.paths import is_users_file
from ghost.memory.blocks import kind_of
from ghost.web import document, embeds, highlight, links, markdown
from ghost.web.routing import Routes, ViewRequest
from ghost.web.views.memory import HELPERS, MAX_PAGE

if TYPE_CHECKING:
    from ghost.provenance.library import File
    from ghost.provenance.why import Reason, Saving

BACKLINKS = 25
_OWN_KEYS = ("title", "tags", "tag", "archetype")  # the heading shows these

routes = Routes()


@dataclass
class StatementGroup:
    """Statements in a row that rest on the same receipts."""

    origin: str
    savings: list[Saving]
    statements: list[str] = field(default_factory=list)
    last: int = 0  # the place of its last statement among the file's


@routes.get("/memory/file/{path:path}")
def file(request: ViewRequest) -> Response:
    library, path = request.dashboard.library(), request.path["path"]
    found = library.file(path)
    if found is None:
        raise HTTPException(404, "Memory has no file at this path. It may have been moved.")
    summary, quote, typed = (
        found.summary,
        request.query.get("quote", ""),
        request.query.get("find", "")[:200],
    )
    parts = document.parts(found.body)
    part = request.number("part", 0, low=1, high=len(parts)) or _part_with(request, found, parts)
    text = parts[part - 1]
    reasons = library.reasons(found, text)
    claims = _claims(reasons)
    resolve = None if summary.fetched else partial(library.resolve, path)
    kind = None if is_users_file(path) or summary.category == "reports" else kind_of(path)
    marked = _marks(reasons, claims, can_edit=kind not in (None, "review"))
    embed = partial(embeds.to_html, library)
    laid_out = document.body_html(found.with_ids(text), summary.title, resolve, marked, embed)
    html = str(markdown.as_typed(text)) if laid_out is None else laid_out
    quoted = highlight.with_quote(html, quote) if quote else None
    passage = request.query.get("passage", "")[:200]
    html = quoted or (highlight.with_matches(html, typed, passage) if typed else html)
    page = request.number("backlinks", 1, low=1, high=MAX_PAGE)
    fields = {key: value for key, value in found.fields.items() if key.lower() not in _OWN_KEYS}
    return request.render(
        "memory/file.html",
        **HELPERS,
        summary=summary,
        kind=kind,
        is_users=is_users_file(path),
        problem=found.problem,
        is_tangled=laid_out is None,
        html=markdown.clean(html) if html.strip() else Markup(),
        properties=document.properties(fields, resolve),
        lost_quote=quote if quote and not quoted else None,
        part=part,
        parts_count=len(parts),
        claims=claims,
        unbacked=sum(not reason.savings for reason in reasons),
        backlinks=library.backlinks(path, offset=(page - 1) * BACKLINKS, limit=BACKLINKS),
        page=page,
        per_page=BACKLINKS,
        days=library.days_beside(summary.day)
        if summary.category == "diary" and summary.day
        else (None, None),
    )


def _part_with(request: ViewRequest, file: File, parts: list[str]) -> int:
    """The number of the first part with the anchor, the quote, the passage or the first word."""
    if len(parts) == 1:
        return 1
    anchor, quote, typed = (request.query.get(name, "") for name in ("anchor", "quote", "find"))
    quote = quote or request.query.get("passage", "")[:200]
    if anchor:
        at = 0
        for name in anchor.split("/"):  # each lies under the one before
            found = ((n, document.anchors(file.with_ids(parts[n]))) for n in range(at, len(parts)))
            at = next((n for n, all in found if any(name in (a, a.split("~")[0]) for a in all)), at)
        return at + 1
    wanted = (quote.strip() or next(iter(typed.split()), "")).casefold()
    for number, text in enumerate(parts, 1):
        if wanted in text.casefold():
            return number
    for number, text in enumerate(parts, 1) if quote else ():
        if highlight.locate(escape(highlight.plain(text)), quote):
            return number
    return 1


def _marks(
    reasons: list[Reason], claims: list[StatementGroup], *, can_edit: bool
) -> list[tuple[str, str]]:
    numbers = {claim.last: number for number, claim in enumerate(claims, 1)}
    marks = []
    for at, reason in enumerate(reasons):
        html = document.receipt_mark(numbers[at]) if at in numbers else ""
        marks.append((reason.text, html + (document.edit_mark(reason.text, at) * can_edit)))
    return [(text, html) for text, html in marks if html]


def _claims(reasons: list[Reason]) -> list[StatementGroup]:
    claims: list[StatementGroup] = []
    last = None
    for at, reason in enumerate(reasons):
        if reason.savings:
            if reason.savings != last:
                claims.append(StatementGroup(reason.origin, reason.savings))
            claims[-1].statements.append(reason.text)
            claims[-1].last = at
        last = reason.savings
    return claims


@routes.get("/memory/find")
def find(request: ViewRequest) -> Response:
    """Where a wiki link in a chat leads: to its note, or else to a search for it."""
    name = request.query.get("name", "")
    path = request.dashboard.library().find(name)
    otherwise = links.address("/memory", q=markdown.wiki_label(name.partition("|")[0]))
    return RedirectResponse(links.file(path) if path else otherwise, 303)


@routes.get("/memory/source")
def source(request: ViewRequest) -> Response:
    url, quote = request.query.get("url", ""), request.query.get("quote", "")
    summary = request.dashboard.library().stored_page(url, request.query.get("fetched"))
    if summary:
        return RedirectResponse(f"{links.file(summary.path, quote=quote)}#{highlight.ANCHOR}", 303)
    outward = markdown.is_outward(url)
    return request.render("memory/source.html", url=url, quote=quote, is_outward=outward)
