"""One MCP server of the config, through the official client."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from ghost.base.config import Config
from ghost.base.errors import Refusal
from ghost.base.text import one_line
from ghost.tools.credentials import Credentials
from ghost.tools.tool import Unanswered

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client

T = TypeVar("T")
PREFIX = "mcp."  # agents name a server mcp.NAME, and one of its tools mcp.NAME.TOOL
TIMEOUT_SECONDS = 120  # for each answer; `npx` and `uvx` download a server before its first
MAX_TOOLS = 500


class McpClient:
    """It connects at its first use, and hangs up, or ends the server, with `close`."""

    def __init__(self, config: Config, name: str) -> None:
        self._name = name
        self._settings = config.mcp[name]
        self._folder = config.path.parent if config.path else None
        self._credentials = Credentials(PREFIX + name)
        self._cleanup = ExitStack()
        self._errors = self._cleanup.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._open: tuple[BlockingPortal, Client] | None = None

    def close(self) -> None:
        with suppress(Exception):  # a server that has died has failed its call already
            self._cleanup.close()

    def tools(self) -> list[dict[str, Any]]:
        """Each one's name, description and parameters, and whether it only reads."""

        async def listed(client: Client) -> list[Any]:
            page = await client.list_tools()
            found = list(page.tools)
            while page.next_cursor and page.tools and len(found) < MAX_TOOLS:
                page = await client.list_tools(cursor=page.next_cursor)
                found += page.tools
            return found[:MAX_TOOLS]

        return [
            {
                "name": tool.name,
                "description": self._credentials.masked(tool.description or tool.name),
                "parameters": {"properties": {}, **tool.input_schema},
                "reads_only": tool.name in self._settings.read_only
                or bool(tool.annotations and tool.annotations.read_only_hint),
            }
            for tool in self._use(listed)
        ]

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        result = self._use(lambda client: client.call_tool(tool, arguments))
        parts = (
            getattr(getattr(part, "resource", part), "text", f"[{part.type}, not shown]")
            for part in result.content
        )
        text = "\n".join(parts)
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        text = self._credentials.masked(text.encode(errors="replace").decode())
        if result.is_error:
            raise Refusal(f"{PREFIX}{self._name}.{tool} failed: {text}")
        return text

    def _use(self, action: Callable[[Client], Awaitable[T]]) -> T:
        from anyio.from_thread import start_blocking_portal

        try:
            if not self._open:
                portal = self._cleanup.enter_context(start_blocking_portal())
                connection = portal.wrap_async_context_manager(self._connection())
                self._open = portal, self._cleanup.enter_context(connection)
            return self._open[0].call(action, self._open[1])
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._errors.seek(0)
            last = self._errors.read().strip().rpartition("\n")[2]
            cause = f"{error or type(error).__name__}" + f" Its last words: {last}" * bool(last)
            cause = one_line(self._credentials.masked(cause))[:600]
            fault = Unanswered if self._open else Refusal
            raise fault(f"The MCP server '{self._name}' failed: {cause}") from None

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Client]:
        import httpx2
        from mcp import Client
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        settings, filled = self._settings, self._credentials.filled
        async with AsyncExitStack() as stack:
            if settings.url:
                http = httpx2.AsyncClient(headers=filled(settings.headers), timeout=TIMEOUT_SECONDS)
                await stack.enter_async_context(http)
                transport = streamable_http_client(settings.url, http_client=http)
            else:
                program, *args = map(os.path.expanduser, settings.command)
                server = StdioServerParameters(
                    command=program, args=args, env=filled(settings.env), cwd=self._folder
                )
                transport = stdio_client(server, self._errors)
            async with Client(transport, read_timeout_seconds=TIMEOUT_SECONDS) as client:
                yield client
