"""Starting, finding and ending the llama.cpp server that a workspace's processes share."""

from __future__ import annotations

import hashlib
import json
import os
import time
from pathlib import Path

from ghost.base import locks
from ghost.base.children import Child, ChildEnded
from ghost.base.errors import ProviderError
from ghost.base.text import one_line
from ghost.models import kernels
from ghost.models.endpoint import Endpoint

_LOAD_SECONDS = 600


def check_library() -> None:
    """Import llama.cpp in a process of its own, which a processor that is too old may kill."""
    try:
        with Child.calling("ghost.models.llama_child:check") as child:
            child.receive()
    except ChildEnded as ended:
        cause = str(ended)[:200] if ended.errors else "it crashed"
        fix = (
            "Install OpenMP: `apt install libgomp1` or `dnf install libgomp`."
            if "libgomp" in cause
            else "Reinstall the xllamacpp package, or name another model in the config."
        )
        raise ProviderError(f"llama.cpp does not run here ({cause}). {fix}") from None


class Server:
    """Whoever calls `connect` holds the workspace's model lock."""

    def __init__(
        self,
        alias: str,
        model: Path,
        template: str,
        window: int,
        folder: Path,
        *,
        shared: bool = False,
    ) -> None:
        status = model.stat()
        facts = [str(model), status.st_size, status.st_mtime_ns, template, window]
        self.identity = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        self._alias = alias
        self._model = model
        self._address_file = folder / f"{self.identity}.json"
        self._log = folder / "llama.log"
        self._settings = {
            "model": str(model),
            "template": template,
            "context_window": window,
            "prefixes": str(folder),
            "earlier_prompts_mib": 0 if shared else 256,  # no request can erase them
            "address_file": str(self._address_file),
        }
        self._child: Child | None = None
        self._endpoint: Endpoint | None = None

    def connect(self) -> Endpoint:
        # The file is locked for as long as its server lives, so a stale port is never called.
        if not (locks.is_locked(self._address_file) and self._address_file.stat().st_size):
            self.stop()
            self._start()
        address = json.loads(self._address_file.read_bytes())
        if self._endpoint is None or self._endpoint.key() != address["key"]:
            if self._endpoint:
                self._endpoint.close()
            self._endpoint = Endpoint(self._alias, address["url"], key=address["key"])
        return self._endpoint

    def stop(self) -> None:
        """End the server if this process started it."""
        child, self._child = self._child, None
        if child:
            child.stop()
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            endpoint.close()

    def _start(self) -> None:
        # Threads that spin while they wait crawl when other programs want the cores.
        env = {"OMP_WAIT_POLICY": "passive"}
        env |= {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        with self._log.open("wb", buffering=0) as log:
            try:
                faster, note = str(kernels.checked()), "in use"
            except kernels.Unusable as reason:
                faster, note = "", f"not in use: {one_line(str(reason))}"
            log.write(f"Ghost's kernels are {note}\n".encode(errors="replace"))
            child = self._child = Child.calling("ghost.models.llama_child:main", env, log)
        try:
            settings = self._settings | {"kernels": faster}
            child.ask(settings, deadline=time.monotonic() + _LOAD_SECONDS)
        except (ChildEnded, TimeoutError):
            raise ProviderError(
                f"Cannot load {self._model} ({self._last_error()}). If the file is damaged, "
                f"delete or replace it; otherwise check free memory. The log is {self._log}."
            ) from None

    def _last_error(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines()[1:]  # after the kernels
        causes = [line.partition("error loading model: ")[2] for line in lines]
        cause = next(filter(None, causes), lines[-1] if lines else "llama.cpp ended")
        return one_line(cause)[:200]
