"""What the hook keeps of one conversation: a folder that only its owner can read.

It lies outside the workspace, so that finding it needs no config and no backup takes it along.
"""

# ruff: noqa: PTH103, PTH105, PTH111, PTH117, PTH118, PTH123  (pathlib is slow to import)
from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

EXPIRY_SECONDS = 24 * 3600
LOCK_SECONDS = 1.0  # the hooks of SessionEnd share 1.5
_KEYS = {"token", "detector", "repositories"}


def state_home() -> str:
    home = os.environ.get("XDG_STATE_HOME", "")
    home = home if os.path.isabs(home) else os.path.expanduser("~/.local/state")
    return os.path.join(home, "ghost")


def make_folder(*names: str) -> str:
    path = state_home()
    for name in ("", *names):  # makedirs gives the mode only to the last
        path = os.path.join(path, name)
        os.makedirs(path, 0o700, exist_ok=True)
    return path


def write_private(path: str, text: str) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with open(os.open(f"{path}.part", flags, 0o600), "wb") as file:
        file.write(text.encode(errors="replace"))
    os.replace(f"{path}.part", path)


class HookState:
    def __init__(self, id: str) -> None:
        if not (id.isascii() and id.replace("-", "").isalnum() and len(id) <= 100):
            import hashlib

            id = hashlib.sha256(id.encode(errors="backslashreplace")).hexdigest()
        self.id = id
        self.folder = os.path.join(state_home(), "drift", id)
        self._file = os.path.join(self.folder, "state.json")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hooks of one conversation can run at the same moment."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            deadline = time.monotonic() + LOCK_SECONDS
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"Another process holds {self.folder}.")
                time.sleep(0.002)
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def changing(self) -> Iterator[dict[str, Any]]:
        make_folder("drift", self.id)
        with self.locked():
            # The token tells a resumed conversation from the one, of the same id, that ended.
            token = os.urandom(8).hex()
            state = self.read() or {"token": token, "detector": None, "repositories": []}
            state.setdefault("began", time.time())
            yield state
            self.write(state)

    def read(self) -> dict[str, Any]:
        """Empty if the conversation has ended, or its file is damaged."""
        try:
            with open(self._file, "rb") as file:
                state = json.load(file)
        except (FileNotFoundError, ValueError):
            return {}
        return state if isinstance(state, dict) and state.keys() >= _KEYS else {}

    def write(self, state: dict[str, Any]) -> None:
        write_private(self._file, json.dumps(state))

    def erase(self) -> None:
        import shutil

        from ghost.coding.drift_file import remove_guidance

        with suppress(FileNotFoundError), self.locked():
            for repository in self.read().get("repositories", ()):
                remove_guidance(repository, self.id)
            shutil.rmtree(self.folder, ignore_errors=True)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def erase_expired() -> None:
    """A conversation that is killed never says that it has ended."""
    with suppress(FileNotFoundError):
        for entry in list(os.scandir(os.path.join(state_home(), "drift"))):
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - EXPIRY_SECONDS:
                    HookState(entry.name).erase()
