"""Putting memory right: a statement with its history; adding to, renaming and merging a note."""

from __future__ import annotations

from starlette.responses import Response

from ghost.base.errors import Conflict, InputError
from ghost.base.text import one_line
from ghost.web import links
from ghost.web.document import statement_key
from ghost.web.highlight import plain
from ghost.web.routing import Routes, ViewRequest

routes = Routes()


@routes.get("/memory/statement")
def statement(request: ViewRequest) -> Response:
    """What opens under a statement. It is named by its words, since a typed one has no id yet."""
    path, key = _path(request, request.query.get("path", "")), request.query.get("key")
    history = request.dashboard.past(path).lineage(lambda text: statement_key(text) == key)
    if not history:
        raise Conflict("That statement has been edited or removed meanwhile.")
    return request.render(
        "memory/statement.html", statement=history[0], history=history, plain=plain
    )


@routes.post("/items/{id}/correct")
def correct(request: ViewRequest) -> Response:
    run = request.ghost.correct(request.path["id"], request.form.get("text", ""))
    return request.done(f"Corrected {_subject(request, run.id)}", undo=run.id)


@routes.post("/items/{id}/remove")
def remove(request: ViewRequest) -> Response:
    removed = request.ghost.remove(request.path["id"])
    message, go = f"Removed {_subject(request, removed.run.id)} from {removed.path}.", None
    if removed.deleted:
        message += " The file went too, since nothing was left there."
        go = "/memory" if "on_its_page" in request.form else None
    if removed.replaced:
        message += f" “{one_line(removed.replaced[0])[:120]}”, which it replaced, stays out."
    return request.done(message, go, undo=removed.run.id)


@routes.post("/memory/add")
def add(request: ViewRequest) -> Response:
    path = _path(request, request.form.get("path", ""))
    run = request.ghost.remember(request.form.get("text", ""), note=path)
    return request.done("Added.", undo=run.id)


@routes.post("/memory/rename")
def rename(request: ViewRequest) -> Response:
    path, title = _path(request, request.form.get("path", "")), request.form.get("title", "")
    run = request.ghost.rename_note(path, title)
    move = request.dashboard.move(run.id)
    return request.done("Renamed. Links to it follow.", links.file(move.new if move else path))


@routes.post("/memory/merge")
def merge(request: ViewRequest) -> Response:
    path, into = _path(request, request.form.get("path", "")), request.form.get("into", "")
    run = request.ghost.merge_notes(path, into)
    move = request.dashboard.move(run.id)
    go = links.file(move.new if move else path)
    return request.done(f"Merged {path} into this note. Links to it follow.", go, undo=run.id)


def _subject(request: ViewRequest, run: str) -> str:
    text = request.dashboard.subject(run)
    return f"“{plain(text)[:120]}”" if text else "a statement"


def _path(request: ViewRequest, path: str) -> str:
    """The methods would take a path that is gone for a title or a query."""
    if not request.dashboard.library().summary(path):
        raise InputError("Memory has no file at this path. It may have been moved.")
    return path
