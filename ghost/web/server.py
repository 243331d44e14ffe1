"""Putting the page on a port."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from ghost.base.errors import ConfigError, GhostError
from ghost.base.listen import LOOPBACK, PortInUse, listen
from ghost.web.app import create_app
from ghost.web.rendering import compile_all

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
        warming = threading.Thread(target=_warm, args=(ghost,), daemon=True)
        warming.start()
        stack.callback(warming.join)
        yield f"http://{LOOPBACK}:{bound}/?token={token}"


def _warm(ghost: Ghost) -> None:
    """Pay now what the first visit would: templates, imports, the link tables and the agents."""
    compile_all()
    for read in (ghost.learned, lambda: ghost.library().sizes(), ghost.timetable):
        with suppress(GhostError):  # the page that needs it says what is wrong
            read()
