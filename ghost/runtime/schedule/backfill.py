"""Embedding as background work: beside the scheduler, or for a moment after a command."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ghost.base.errors import GhostError
from ghost.runtime.runtime import Runtime
from ghost.runtime.schedule.status import is_paused

LOOK_SECONDS = 15.0  # between looks for new passages
_PARTING_SECONDS = 2.0  # a stop does not wait longer for a slow server


@contextmanager
def embedding_beside(runtime: Runtime, stop: threading.Event) -> Iterator[None]:
    left = threading.Event()

    def halted() -> bool:
        return left.is_set() or stop.is_set() or is_paused(runtime)

    def work() -> None:
        while not left.is_set():
            # What is wrong with the disk or the databases, the scheduler reports.
            with suppress(GhostError):
                runtime.index.release_idle()
                if not halted():
                    runtime.index.embed(pace="background", stop=halted)
            left.wait(LOOK_SECONDS)

    thread = threading.Thread(target=work, name="ghost-embedding", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:  # the scheduler matters more, and outlasts this
        runtime.notify(f"Search will not embed in the background: {error}.")
    try:
        yield
    finally:
        left.set()
        if thread.is_alive():
            thread.join(_PARTING_SECONDS)


def embed_briefly(runtime: Runtime, seconds: float) -> None:
    """Give up to `seconds` to the model's download, and about as long to passages that wait."""
    meaning = runtime.index.embeddings
    if meaning and meaning.possible() and not is_paused(runtime):
        meaning.download()
        meaning.await_download(seconds)
        if meaning.usable():
            runtime.index.embed(seconds=seconds)
