"""Who may ask: the Host and Origin checks, the token and its cookie, and the browser's rules."""

from __future__ import annotations

import hmac
import re
from collections.abc import Iterable
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ghost.web import links
from ghost.web.visit import problem

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
COOKIE_SECONDS = 365 * 24 * 3600
HEADERS = {
    # The second line of defence: whatever slipped into a page could neither run nor load.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "referrer-policy": "same-origin",  # with no-referrer, a form's Origin would be null
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str]) -> None:
        self._app = app
        self._token = token
        self._hosts = {*LOOPBACK_NAMES, *(host.lower() for host in hosts)}
        # Cookies know no ports, so each workspace's has its own name.
        self._cookie = f"ghost-{self._derived('name')[:8]}"
        self._pass = self._derived("pass")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        public = scope["path"].startswith("/static/")

        async def send_with_rules(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers["cache-control"] = "no-cache" if public else "no-store"
            await send(message)

        answer = self._foreign(request) or (None if public else self._unknown(request))
        await (answer or self._app)(scope, receive, send_with_rules)

    def _foreign(self, request: Request) -> Response | None:
        # Any port will do: a tunnel may change it, and DNS rebinding needs another name.
        host = request.headers.get("host", "").lower()
        if re.sub(r":\d+\Z", "", host) not in self._hosts:
            fix = "To reach it through a proxy, add that name to `hosts` under [serve]."
            return problem(request, 403, f"Ghost does not answer to this host name. {fix}")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return problem(request, 403, "Ghost takes no requests from other sites.")
        return None

    def _unknown(self, request: Request) -> Response | None:
        kind, _, bearer = request.headers.get("authorization", "").partition(" ")
        if kind.lower() == "bearer" and _same(bearer.strip(), self._token):
            return None
        is_api = request.scope["path"].startswith("/api/")
        offered = request.query_params.get("token") if request.method == "GET" else None
        if offered and not is_api and _same(offered, self._token):
            return self._let_in(request)
        if _same(request.cookies.get(self._cookie, ""), self._pass):
            return None
        fix = (
            "Send `Authorization: Bearer TOKEN`, with the token that `ghost serve` prints."
            if is_api
            else "Open the address that `ghost serve` prints, with its ?token= part."
        )
        refusal = problem(request, 401, f"The token is missing or wrong. {fix}")
        refusal.headers["www-authenticate"] = "Bearer"
        return refusal

    def _let_in(self, request: Request) -> Response:
        """Go on to the same page, so that the token stays out of the address bar."""
        path = "/" + quote(request.scope["path"].lstrip("/"))  # two slashes would name a host
        query = request.query_params
        rest = {name: query.getlist(name) for name in query if name != "token"}
        response = RedirectResponse(links.address(path, **rest), 303)
        response.set_cookie(
            self._cookie,
            self._pass,
            max_age=COOKIE_SECONDS,
            httponly=True,
            samesite="lax",  # no GET changes anything
            secure=request.headers.get("x-forwarded-proto") == "https",
        )
        return response

    def _derived(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), "sha256").hexdigest()


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), right.encode())
