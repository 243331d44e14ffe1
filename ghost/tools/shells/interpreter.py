"""A bash that can read the workspace and nothing else.

bashkit interprets the commands and starts no programs. It runs in a worker process, because one
builtin can hold a core or ask for any amount of memory.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from pathlib import Path

from ghost.base.children import Child, ChildEnded
from ghost.tools.shells.command import MAX_MEMORY_BYTES, Command


class InterpretedShell:
    """One run's shell. Each command starts afresh; only /tmp is carried over."""

    def __init__(self, workspace_root: Path, *, hides_receipts: bool = False) -> None:
        self._hides_receipts = hides_receipts
        self._root = str(workspace_root.resolve())
        self._scratch = b""  # /tmp, in a form that only the worker reads
        self._worker: Child | None = None
        self._lock = threading.Lock()

    def run(self, command: Command, staged: Mapping[str, str | None]) -> str:
        """What the command printed, and why it failed if it did. `staged` overlays the files."""
        with self._lock:
            try:
                worker = self._start()
                stdout, stderr, code = worker.ask([*command[:3], dict(staged)], self._scratch)
                self._scratch = worker.receive()
            except TimeoutError:
                return f"Stopped: timeout after {command.seconds:g} s.\n[exit code 124]"
            except ChildEnded:
                return (
                    f"Stopped: the shell crashed or passed its memory limit of "
                    f"{MAX_MEMORY_BYTES // 2**20} MB.\n[exit code 137]"
                )
            except BaseException:
                self._stop()  # or its late answer would be taken for the next command's
                raise
        return command.printed(stdout, stderr, code)

    def close(self) -> None:
        self._stop()
        self._scratch = b""

    def _start(self) -> Child:
        if self._worker is None or not self._worker.is_running():
            self._stop()
            # Python itself may need a library path to start. Commands see neither variable.
            env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
            env["TOKIO_WORKER_THREADS"] = "1"
            self._worker = Child.calling("ghost.tools.shells.worker:serve", env)
            self._worker.send(os.fsencode(self._root))
            self._worker.send(b"1" * self._hides_receipts)
        return self._worker

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()
