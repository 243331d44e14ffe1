"""Starting, finding and ending the llama.cpp server that a workspace's processes share."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import select
import subprocess
import sys
from pathlib import Path

from ghost.base import locks
from ghost.base.errors import ProviderError
from ghost.base.text import one_line
from ghost.models.endpoint import Endpoint

CHILD = Path(__file__).with_name("llama_child.py")
_LOAD_SECONDS = 600


def check_library() -> None:
    """Import llama.cpp in a process of its own, which a processor that is too old may kill."""
    command = [sys.executable, "-P", "-c", "import xllamacpp"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        fix = (
            "Install OpenMP: `apt install libgomp1` or `dnf install libgomp`."
            if "libgomp" in cause
            else "Reinstall the xllamacpp package, or name another model in the config."
        )
        raise ProviderError(f"llama.cpp does not run here ({cause or 'it crashed'}). {fix}")


class Server:
    """Whoever calls `connect` holds the workspace's model lock."""

    def __init__(self, alias: str, model: Path, template: str, window: int, folder: Path) -> None:
        status = model.stat()
        facts = [str(model), status.st_size, status.st_mtime_ns, template, window]
        self.identity = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        self._alias = alias
        self._model = model
        self._card = folder / f"{self.identity}.json"
        self._log = folder / "llama.log"
        self._settings = {
            "model": str(model),
            "template": template,
            "context_window": window,
            "prefixes": str(folder),
            "card": str(self._card),
        }
        self._child: subprocess.Popen[bytes] | None = None
        self._endpoint: Endpoint | None = None

    def connect(self) -> Endpoint:
        # The card is locked for as long as its server lives, so a stale port is never called.
        if not (locks.is_locked(self._card) and self._card.stat().st_size):
            self.stop()
            self._start()
        card = json.loads(self._card.read_bytes())
        if self._endpoint is None or self._endpoint.key() != card["key"]:
            if self._endpoint:
                self._endpoint.close()
            self._endpoint = Endpoint(self._alias, card["url"], key=card["key"])
        return self._endpoint

    def stop(self) -> None:
        """End the server if this process started it."""
        child, self._child = self._child, None
        if child:
            child.kill()
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout)):
                with contextlib.suppress(OSError):
                    pipe.close()
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            endpoint.close()

    def _start(self) -> None:
        with self._log.open("wb") as log:
            # In a session of its own, so that Ctrl-C reaches only the parent.
            child = self._child = subprocess.Popen(
                [sys.executable, "-P", str(CHILD)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
                # Threads that spin while they wait crawl when other programs want the cores.
                env={"OMP_WAIT_POLICY": "passive"}
                | {k: v for k, v in os.environ.items() if not k.startswith("LLAMA_")},
            )
        assert child.stdin and child.stdout
        try:
            ready = False
            with contextlib.suppress(BrokenPipeError, ValueError):  # it died, or was stopped
                child.stdin.write(json.dumps({**self._settings, "parent": os.getpid()}).encode())
                child.stdin.write(b"\n")
                poll = select.poll()
                poll.register(child.stdout, select.POLLIN)
                ready = bool(poll.poll(_LOAD_SECONDS * 1000) and child.stdout.read(1))
            if not ready:
                raise ProviderError(
                    f"Cannot load {self._model} ({self._last_words()}). If the file is damaged, "
                    f"delete or replace it; otherwise check free memory. The log is {self._log}."
                )
        except BaseException:
            self.stop()
            raise

    def _last_words(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines()
        causes = [line.partition("error loading model: ")[2] for line in lines]
        cause = next(filter(None, causes), lines[-1] if lines else "llama.cpp ended")
        return one_line(cause)[:200]
