"""The child process behind a worker: starting it, framed messages, and its time and memory."""

from __future__ import annotations

import functools
import importlib.util
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from ghost.base.errors import GhostError, LimitError, ScriptError
from ghost.lua.values import MAX_BYTES

START_SECONDS = 60
_OUT_OF_MEMORY = 77  # the exit status that sandbox/errors.lua uses
_SANDBOX = Path(__file__).parent / "sandbox"


@functools.cache
def _extension() -> str:
    spec = importlib.util.find_spec("lupa.lua54")
    if spec is None or spec.origin is None:
        raise GhostError("This build of lupa has no Lua 5.4. Run: pip install --upgrade lupa")
    return spec.origin


class Process:
    """Once it has been stopped, each use raises the reason again."""

    def __init__(self, seconds: float, memory_mb: int) -> None:
        self.seconds = seconds
        self.memory_mb = memory_mb
        self.spent_seconds = 0.0
        self.place = "Lua"  # what is running, for error messages
        self._stopped: GhostError | None = None
        self._ready = False
        command = [sys.executable, "-I", "-S", "-X", "utf8", str(_SANDBOX / "main.py")]
        command += [str(os.getpid()), _extension(), str(_SANDBOX), str(memory_mb << 20)]
        try:
            self._socket, theirs = socket.socketpair()
            with theirs:
                # Its own session keeps Ctrl-C for the host, which then decides.
                self._child = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    env={},
                    start_new_session=True,
                )
        except OSError as error:
            raise ScriptError(f"Cannot start a Lua worker: {error.strerror}.") from error
        self.pid = self._child.pid

    def exchange(self, message: bytes, *, reply: bool = True) -> bytes:
        """Send a message and wait for the next one, on the script's time."""
        if self._stopped:
            raise self._stopped
        try:
            if not self._ready:
                self._receive(time.monotonic() + START_SECONDS)
                self._ready = True
            start = time.monotonic()
            deadline = start + self.seconds - self.spent_seconds
            self._wait_until(deadline)
            self._socket.sendall(len(message).to_bytes(4, "little") + message)
            answer = self._receive(deadline) if reply else b""
            self.spent_seconds += time.monotonic() - start
            return answer
        except TimeoutError:
            raise self.stop(self._too_slow()) from None
        except (OSError, EOFError):
            raise self.stop(self._cause_of_death()) from None
        except BaseException:
            self.stop()  # the reply would be taken for that of the next request
            raise

    def _wait_until(self, deadline: float) -> None:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(left)

    def _receive(self, deadline: float) -> bytes:
        size = int.from_bytes(self._read(4, deadline), "little")
        if size > 2 * MAX_BYTES:
            raise self.stop(
                ScriptError(f"{self.place}: a value is past the limit of {MAX_BYTES >> 20} MB.")
            )
        return self._read(size, deadline)

    def _read(self, size: int, deadline: float) -> bytes:
        chunks = []
        while size:
            self._wait_until(deadline)
            chunks.append(self._socket.recv(min(size, 2**18)))
            if not chunks[-1]:
                raise EOFError
            size -= len(chunks[-1])
        return b"".join(chunks)

    def _too_slow(self) -> GhostError:
        if not self._ready:
            return ScriptError(f"The Lua worker did not start within {START_SECONDS} seconds.")
        return LimitError(
            "seconds",
            f"{self.place}: the script ran past its limit of {self.seconds:g} seconds. "
            "Look for an endless loop or a slow pattern.",
        )

    def _cause_of_death(self) -> GhostError:
        try:
            output = self._child.communicate(timeout=5)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            output = ""
        if self._child.returncode == _OUT_OF_MEMORY or "LuaMemoryError" in output:
            return LimitError(
                "memory",
                f"{self.place}: the script needed more than its limit of {self.memory_mb} MB.",
            )
        detail = (output.strip().splitlines() or [f"exit status {self._child.returncode}"])[-1]
        return ScriptError(f"{self.place}: the Lua worker ended unexpectedly ({detail}).")

    def stop(self, reason: GhostError | None = None) -> GhostError:
        """Kill the child. Returns the first reason that was given."""
        if self._stopped is None:
            self._stopped = reason or ScriptError("The Lua worker has been stopped.")
            self._child.kill()
            self._child.wait()
            self._socket.close()
            if self._child.stderr:
                self._child.stderr.close()
        return self._stopped
