"""Talking to the process of a small text encoder, which starts on demand and ends when idle."""

from __future__ import annotations

import contextlib
import json
import select
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ghost.base.errors import ProviderError
from ghost.base.text import one_line

CHILD = Path(__file__).with_name("encoder_child.py")
IDLE_SECONDS = 60.0
ANSWER_SECONDS = 120.0


class Encoder:
    def __init__(self, model: Path, vocabulary: Path, *, background: bool = False) -> None:
        idle_seconds, niceness = (2, 10) if background else (IDLE_SECONDS, 0)
        self._arguments = [str(value) for value in (model, vocabulary, idle_seconds, niceness)]
        self._folder = vocabulary.parent
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            self.stop(idle=True)
            if self._child is None:
                try:
                    # In a session of its own, so that Ctrl-C reaches only the parent.
                    self._child = subprocess.Popen(
                        [sys.executable, "-P", str(CHILD), *self._arguments],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE,
                        start_new_session=True,
                    )
                except OSError as error:
                    raise ProviderError(f"Cannot start the search model: {error}.") from error
            return self._child

    def ask(self, texts: Sequence[str], *, parallel: bool) -> list[Any]:
        request = json.dumps({"texts": texts, "parallel": parallel}, ensure_ascii=False)
        with self._lock:
            try:
                while True:
                    child = self.start()
                    if line := _exchange(child, request.encode(errors="replace")):
                        return list(json.loads(line))
                    if child.wait():  # otherwise it had just ended for being idle
                        raise self._failure(child)
            except BaseException:
                self.stop()  # or its answer would be taken for the next one
                raise

    def stop(self, *, idle: bool = False) -> None:
        """End the process, or with `idle`, only clear up after one that has ended."""
        with self._lock:
            child = self._child
            if child is None or (idle and child.poll() is None):
                return
            self._child = None
            child.kill()
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
                with contextlib.suppress(OSError):
                    pipe.close()

    def _failure(self, child: subprocess.Popen[bytes]) -> ProviderError:
        assert child.stderr
        last = child.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        return ProviderError(
            f"The search model stopped ({one_line(last)[:200] or 'it was killed'}). If its files "
            f"are damaged, delete {self._folder} and run `ghost reindex`."
        )


def _exchange(child: subprocess.Popen[bytes], request: bytes) -> bytes:
    assert child.stdin and child.stdout
    with contextlib.suppress(BrokenPipeError):
        child.stdin.write(request + b"\n")
        child.stdin.flush()
    poll = select.poll()
    poll.register(child.stdout, select.POLLIN)
    if not poll.poll(ANSWER_SECONDS * 1000):
        raise ProviderError(f"The search model did not answer in {ANSWER_SECONDS:.0f} seconds.")
    line: bytes = child.stdout.readline()
    return line if line.endswith(b"\n") else b""
