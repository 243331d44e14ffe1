"""The page and the API as one ASGI app."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ghost.base import errors
from ghost.web import api, completions, views
from ghost.web.auth import AuthMiddleware
from ghost.web.routing import BUG, Routes, ViewRequest, problem
from ghost.web.token import current_token

if TYPE_CHECKING:
    from ghost.api import Ghost

_STATUSES: dict[type[errors.GhostError], int] = {
    errors.Conflict: 409,
    errors.DailyLimitError: 429,
    errors.StorageError: 503,
    errors.ProviderError: 503,
}
_REASONS = {
    "Not Found": "There is nothing at this address.",
    "Method Not Allowed": "This address does not take that method.",
}
routes = Routes()


@routes.get("/pulse")
def pulse(request: ViewRequest) -> Response:
    """Open tabs poll this. A stream for each would use up a browser's six connections."""
    return JSONResponse({"revision": request.http.state.revision})


def create_app(ghost: Ghost, token: str | None = None) -> ASGIApp:
    """With no `token`, each request is checked against the workspace's, which may be renewed."""
    found: list[BaseRoute] = [*routes, *api.routes, *completions.routes]
    for module in pkgutil.iter_modules(views.__path__, f"{views.__name__}."):
        found += getattr(importlib.import_module(module.name), "routes", ())

    def only_workspace(request: Request) -> AbstractContextManager[Ghost]:
        if "x-ghost-user" in request.headers:  # whoever sends it expects users to be kept apart
            raise errors.InputError(
                "This server has one memory, so it takes no X-Ghost-User. "
                "For many users, start it with `ghost serve --users FOLDER`."
            )
        return nullcontext(ghost)

    app = application(found, only_workspace)
    return AuthMiddleware(
        app, lambda: token or current_token(ghost.workspace), ghost.config.serve.hosts
    )


def application(
    routes: list[BaseRoute], ghost_for: Callable[[Request], AbstractContextManager[Ghost]]
) -> Starlette:
    app = Starlette(
        routes=[*routes, Mount("/static", StaticFiles(packages=[("ghost.web", "static")]))],
        exception_handlers=dict.fromkeys((errors.GhostError, HTTPException, Exception), explain),
    )
    app.state.ghost_for = ghost_for
    return app


def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(request, error.status_code, _REASONS.get(error.detail, error.detail))
    if isinstance(error, errors.GhostError):
        status = next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 400)
        return problem(request, status, str(error))
    return problem(request, 500, BUG)
