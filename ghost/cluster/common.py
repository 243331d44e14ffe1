"""What the bucket holds for all users: tokens spent, news of erasures, and the agents."""

from __future__ import annotations

import base64
import json
import threading
import time
from contextlib import suppress
from pathlib import Path

from ghost.base.paths import SCRIPT_FOLDERS, real_path
from ghost.cluster.bucket import Bucket
from ghost.cluster.replica import put_file, within

SHARES = 1000  # a process draws this part of the day's limit at a time
KEPT_ERASURES = 1000
HINT_LENGTH = 4  # of a key: enough to find a cache, too little to name a user


class BucketLedger:
    """Processes draw tokens in shares, so that few model calls wait for the bucket."""

    def __init__(self, bucket: Bucket, limit: int) -> None:
        self._bucket = bucket
        self._share = limit // SHARES
        self._unspent: dict[str, int] = {}
        self._lock = threading.Lock()

    def spend(self, day: str, tokens: int, limit: int | None = None) -> bool:
        with self._lock:
            lacking, drawn = tokens - self._unspent.get(day, 0), 0

            def draw(old: bytes | None) -> bytes | None:
                nonlocal drawn
                total, drawn = int(old or 0), max(lacking, self._share)
                if limit is not None and total + drawn > limit:
                    drawn = lacking if total + lacking <= limit else 0
                return str(total + drawn).encode() if drawn else None

            if lacking > 0:
                self._bucket.update(f"spent/{day}", draw)
            if drawn >= lacking:
                self._unspent[day] = drawn - lacking
            return drawn >= lacking

    def spent(self, day: str) -> int:
        stored = self._bucket.get(f"spent/{day}")
        return int(stored.data) - self._unspent.get(day, 0) if stored else 0


class Erasures:
    """Tells every process whose cached workspace may hold text that is forgotten or deleted."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._seen = 0

    def announce(self, key: str) -> None:
        def add(old: bytes | None) -> bytes:
            count, hints = json.loads(old or "[0, []]")
            return json.dumps([count + 1, [*hints, key[:HINT_LENGTH]][-KEPT_ERASURES:]]).encode()

        self._bucket.update("erasures", add)

    def news(self) -> tuple[int, tuple[str, ...]]:
        """The starts of the keys concerned, and the number to give to `dealt_with`."""
        stored = self._bucket.get("erasures")
        count, hints = json.loads(stored.data if stored else "[0, []]")
        new = count - self._seen
        return count, tuple(hints[len(hints) - new :]) if 0 <= new <= len(hints) else ("",)

    def dealt_with(self, count: int) -> None:
        self._seen = count


class Scripts:
    """The pool's agents, skills and crontab, as one object."""

    def __init__(self, bucket: Bucket, folder: Path) -> None:
        self.folder = folder
        self._bucket = bucket
        self._etag = ""
        self._files: list[Path] = []
        self._lock = threading.Lock()

    @property
    def are_there(self) -> bool:
        return self.stamps() is not None

    def stamps(self) -> list[int] | None:
        """They differ once a file has been written again. None while one is missing."""
        with suppress(FileNotFoundError):
            return [file.stat().st_ctime_ns for file in self._files]
        return None

    def publish(self, source: Path, *, only_first: bool = False) -> None:
        files = {
            f"{top}/{file.relative_to(folder)}": base64.b64encode(file.read_bytes()).decode()
            for top in SCRIPT_FOLDERS
            for folder in [source / real_path(source, top)]
            for file in folder.rglob("*")
            if file.is_file()
        }
        new = json.dumps({"saved": time.time_ns(), "files": files}).encode()
        self._bucket.update("scripts", lambda old: None if old and only_first else new)
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            if self.are_there and self._bucket.etag("scripts") == self._etag:
                return
            if not (stored := self._bucket.get("scripts")):
                return
            found = json.loads(stored.data)
            texts = {within(self.folder, path): text for path, text in found["files"].items()}
            for file, text in texts.items():
                put_file(file, base64.b64decode(text), found["saved"])
            for file in list(self.folder.rglob("*")):
                if file.is_file() and file not in texts:
                    file.unlink()
            self._etag, self._files = stored.etag, list(texts)
