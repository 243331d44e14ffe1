"""Access to a pool: who is calling, and for which user."""

from __future__ import annotations

import hmac
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ghost.base.errors import GhostError, InputError
from ghost.base.http_server import body_within
from ghost.web.app import explain
from ghost.web.auth import AuthMiddleware, bearer_of
from ghost.web.routing import IN_POOL, MAX_BODY_BYTES

if TYPE_CHECKING:
    from ghost.pool.pool import GhostPool


@dataclass
class Caller:
    valid: set[str] = field(default_factory=set)  # of the tokens that the request holds
    is_admin: bool = False
    named: str | None = None

    @property
    def user(self) -> str:
        if self.named is None:
            raise InputError(
                "The admin key needs a user: name one in the header X-Ghost-User or in the field "
                "`user`. A user's page opens with their own token, from `ghost users token`."
            )
        return self.named


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope[IN_POOL]
    return caller


class PoolAuth(AuthMiddleware):
    """Tokens are looked up once, as the request arrives: that may take a call to the bucket."""

    def __init__(self, app: ASGIApp, pool: GhostPool) -> None:
        super().__init__(self._with_user, lambda: "", pool.config.serve.hosts)
        self._inner = app
        self._pool = pool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[IN_POOL] = Caller()
        if scope["path"] == "/health":  # a load balancer has no key, and calls by address
            return await self._inner(scope, receive, send)
        request = Request(scope)
        try:
            await run_in_threadpool(self._identify, request)
        except GhostError as error:
            return await explain(request, error)(scope, receive, send)
        await super().__call__(scope, receive, send)

    def _is_valid(self, request: Request, given: str) -> bool:
        return given in caller_of(request).valid

    def _identify(self, request: Request) -> None:
        caller, bearer = caller_of(request), bearer_of(request)
        for token in {bearer, request.query_params.get("token", "")} - {""}:
            user = self._pool.user_of(token)
            if user or hmac.compare_digest(
                token.encode(errors="replace"), self._pool.admin_key().encode()
            ):
                caller.valid.add(token)
                if token == bearer:
                    caller.is_admin, caller.named = not user, user

    async def _with_user(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            if not caller_of(request).valid:  # a static file
                return await self._inner(scope, receive, send)
            if (body := await body_within(request, MAX_BODY_BYTES)) is None:
                raise HTTPException(413, f"A request may have {MAX_BODY_BYTES // 2**20} MB.")
            unread = [await run_in_threadpool(_take_user, request, body)]
        except ClientDisconnect:
            return None
        except (GhostError, HTTPException) as error:
            return await explain(request, error)(scope, receive, send)

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        await self._inner(scope, receive_again, send)


def _take_user(request: Request, body: bytes) -> bytes:
    """Note whom the request names, and take the name out of its query and its body."""
    caller, query = caller_of(request), request.query_params
    # Starlette reads a header as Latin-1. Two ids must never be decoded into one.
    headers = request.headers.getlist("x-ghost-user")
    names = {name.encode("latin-1").decode(errors="surrogateescape") for name in headers}
    if any(name.startswith("{{") for name in names):  # all its users would share that id
        raise InputError("X-Ghost-User holds a placeholder that the front end did not fill in.")
    if "user" in query:
        names.update(query.getlist("user"))
        rest = [pair for pair in query.multi_items() if pair[0] != "user"]
        request.scope["query_string"] = urlencode(rest).encode()
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):  # a form; or else the view says what is wrong
        fields = None
    if isinstance(fields, dict) and "user" in fields:
        if type(name := fields.pop("user")) in (str, int):  # ids are numbers in many programs
            names.add(str(name))
        elif name is not None:
            raise InputError("'user' must be a string.")
        body = json.dumps(fields).encode()
    if not caller.is_admin and names - {caller.named}:
        raise HTTPException(403, "This token belongs to another user.")
    if len(names) > 1:
        raise InputError("The request names more than one user.")
    caller.named = next(iter(names), caller.named)
    return body
