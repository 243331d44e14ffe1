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
        self._unanswered: bytes | None = None  # a request that `warm` has sent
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

    def warm(self, text: str | None) -> None:
        """Start the process, and its work on `text`, unless it is busy. Never waits."""
        if self._lock.acquire(blocking=False):
            try:
                child = self.start()
                if text is not None and self._unanswered is None:
                    self._unanswered = _request([text], parallel=False)
                    _send(child, self._unanswered)
            finally:
                self._lock.release()

    def ask(self, texts: Sequence[str], *, parallel: bool) -> list[Any]:
        request = _request(texts, parallel=parallel)
        with self._lock:
            try:
                while True:
                    child = self.start()
                    sent, self._unanswered = self._unanswered, None
                    if sent is None:
                        _send(child, sent := request)
                    if line := _receive(child):
                        if sent != request:  # another thread's, which will ask again
                            continue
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
            self._child = self._unanswered = None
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


def _request(texts: Sequence[str], *, parallel: bool) -> bytes:
    line = json.dumps({"texts": texts, "parallel": parallel}, ensure_ascii=False)
    return f"{line}\n".encode(errors="replace")


def _send(child: subprocess.Popen[bytes], request: bytes) -> None:
    assert child.stdin
    with contextlib.suppress(BrokenPipeError):  # `_receive` finds that it has ended
        child.stdin.write(request)
        child.stdin.flush()


def _receive(child: subprocess.Popen[bytes]) -> bytes:
    assert child.stdout
    poll = select.poll()
    poll.register(child.stdout, select.POLLIN)
    if not poll.poll(ANSWER_SECONDS * 1000):
        raise ProviderError(f"The search model did not answer in {ANSWER_SECONDS:.0f} seconds.")
    line: bytes = child.stdout.readline()
    return line if line.endswith(b"\n") else b""
