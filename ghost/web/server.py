"""Putting the page on a port."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ghost.base.errors import ConfigError
from ghost.base.listen import LOOPBACK, PortInUse, listen
from ghost.web.app import create_app

if TYPE_CHECKING:
    from ghost.api import Ghost

USUAL_PORT = 44678


@contextmanager
def serving(
    ghost: Ghost, token: str, port: int | None, notify: Callable[[str], None]
) -> Iterator[str]:
    """Yields the address to open. With no port named, a second workspace takes a free one."""
    app = create_app(ghost, token)
    with ExitStack() as stack:
        try:
            bound = stack.enter_context(listen(app, USUAL_PORT if port is None else port))
        except PortInUse as error:
            if port is not None:
                raise ConfigError(f"{error} Choose another with --port.") from error
            bound = stack.enter_context(listen(app, 0))
            notify(f"Port {USUAL_PORT} is taken, so the page is on port {bound}.")
        yield f"http://{LOOPBACK}:{bound}/?token={token}"
