"""A bash that can read the workspace and nothing else.

bashkit interprets the commands and starts no programs. It runs in a worker process, because one
builtin can hold a core or ask for any amount of memory.
"""

from __future__ import annotations

import marshal
import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ghost.base.children import python_calling
from ghost.tools.shells.command import MAX_MEMORY_BYTES, Command, printed


class Shell:
    """One run's shell. Each command starts afresh; only /tmp is carried over."""

    def __init__(self, workspace_root: Path) -> None:
        self._root = str(workspace_root.resolve())
        self._scratch: dict[str, bytes | None] = {}  # None: a folder
        self._worker: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def run(self, command: Command, staged: Mapping[str, str | None]) -> str:
        """What the command printed, and why it failed if it did. `staged` overlays the files."""
        with self._lock:
            worker = self._start()
            assert worker.stdin and worker.stdout
            try:
                request = (*command, dict(staged), self._scratch)
                worker.stdin.write(marshal.dumps(request))
                worker.stdin.flush()
                stdout, stderr, code, self._scratch = marshal.load(worker.stdout)
            except (EOFError, BrokenPipeError):
                worker.wait()
                self._stop()
                if worker.returncode == -signal.SIGALRM:
                    return f"Stopped: timeout after {command.seconds:g} s.\n[exit code 124]"
                return (
                    f"Stopped: the shell crashed or passed its memory limit of "
                    f"{MAX_MEMORY_BYTES // 2**20} MB.\n[exit code 137]"
                )
            except BaseException:
                self._stop()  # or its late answer would be taken for the next command's
                raise
        return printed(stdout, stderr, code)

    def close(self) -> None:
        self._stop()
        self._scratch = {}

    def _start(self) -> subprocess.Popen[bytes]:
        if self._worker is None or self._worker.poll() is not None:
            self._stop()
            self._worker = subprocess.Popen(
                python_calling("ghost.tools.shells.worker", "serve", self._root),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # Python itself may need a library path to start. Commands see neither.
                env={"TOKIO_WORKER_THREADS": "1"}
                | {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            )
        return self._worker

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            with suppress(BrokenPipeError), worker:  # leaving closes the pipes and waits
                worker.kill()
