"""Where the embedded model's file is kept, and how it gets there."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ghost.base import locks
from ghost.base.errors import ProviderError

if TYPE_CHECKING:
    from ghost.models.hub import Purpose

NAME = "SmolLM3-3B"
PUBLISHED = ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf")
ORIGINAL = "HuggingFaceTB/SmolLM3-3B"
BUILT = "SmolLM3-Q4_0.gguf"
_INDEX = "model.safetensors.index.json"
_BUILT_SHARE = 0.32  # of the checkpoint's size
_SPARE_BYTES = 200 * 10**6

Notify = Callable[[str], None]
Pulse = Callable[[], None]  # called often, and raises to stop the work


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def folder() -> Path:
    return _cache_home() / "ghost" / "models"


def is_offline() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")


def installed() -> Path | None:
    return next((p for p in (folder() / PUBLISHED[1], folder() / BUILT) if p.is_file()), None)


def fetch(notify: Notify, pulse: Pulse = lambda: None) -> Path:
    """The model's file. Only the first call on a machine uses the network."""
    if path := installed():
        return path
    from ghost.models import hub

    try:
        folder().mkdir(parents=True, exist_ok=True)
        waiting = "Waiting for another Ghost process, which is downloading the embedded model."
        with locks.locked(folder() / "download.lock", lambda: notify(waiting)):
            if path := installed():
                return path
            try:
                download(PUBLISHED[0], [PUBLISHED[1]], folder(), notify, pulse)
            except hub.Withheld:
                _build(notify, pulse)
                return folder() / BUILT
            return folder() / PUBLISHED[1]
    except OSError as error:
        raise ProviderError(
            f"Cannot store the embedded model in {folder()}: {error.strerror}. "
            "Make room there, or set XDG_CACHE_HOME to another folder."
        ) from error


def download(
    repository: str,
    names: list[str],
    target: Path,
    notify: Notify,
    pulse: Pulse,
    *,
    builds: bool = False,
    purpose: Purpose | None = None,
) -> None:
    from ghost.models import hub

    purpose = purpose or hub.LANGUAGE_MODEL
    files = [hub.look_up(repository, name, purpose) for name in names]
    total = sum(file.size for file in files)
    missing = sum(file.missing_bytes(target) for file in files)
    _need_room(missing + builds * total * _BUILT_SHARE, purpose.name)
    resuming = f" Resuming, with {size(missing)} to go." if missing < total else ""
    notify(
        f"Downloading the {purpose.name}, once: {repository} ({size(total)}, Apache-2.0) "
        f"from {hub.host()} to {folder()}.{resuming}"
    )
    # The search model is small, and arrives while other output is being read.
    shown = notify if purpose is hub.LANGUAGE_MODEL else lambda line: None
    report, done = _progress("Downloading", shown, pulse), total - missing

    def advance(count: int) -> None:
        nonlocal done
        done += count
        report(done, total)

    for file in files:
        hub.download(file, target, advance)


def _build(notify: Notify, pulse: Pulse) -> None:
    from safetensors import SafetensorError

    from ghost.models import hub
    from ghost.models.convert import convert

    notify(f"{hub.host()} does not serve {PUBLISHED[0]}, so Ghost builds it from {ORIGINAL}.")
    own, partial = folder() / "checkpoint", folder() / f"{BUILT}.part"
    partial.unlink(missing_ok=True)
    source = _in_hub_cache()
    try:
        if source:
            notify(f"Using the copy in {source}.")
            _need_room(sum((source / n).stat().st_size for n in _parts(source)) * _BUILT_SHARE)
        else:
            own.mkdir(exist_ok=True)
            hub.download(hub.look_up(ORIGINAL, _INDEX), own, lambda count: None)
            download(ORIGINAL, _parts(own), own, notify, pulse, builds=True)
        convert(source or own, partial, _progress("Building", notify, pulse))
        with partial.open("rb") as stream:
            os.fsync(stream.fileno())
        partial.replace(folder() / BUILT)
    except (ValueError, LookupError, SafetensorError) as error:
        raise ProviderError(
            f"Cannot build the embedded model: the files in {source or own} are damaged "
            f"({error}). Delete that folder and run again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
    shutil.rmtree(own, ignore_errors=True)


def _parts(source: Path) -> list[str]:
    shards = json.loads((source / _INDEX).read_bytes())["weight_map"].values()
    return ["config.json", "tokenizer.json", *sorted({Path(name).name for name in shards})]


def _in_hub_cache() -> Path | None:
    """A whole copy of the checkpoint that Hugging Face's own tools have downloaded."""
    home = Path(os.environ.get("HF_HOME") or _cache_home() / "huggingface")
    cache = Path(os.environ.get("HF_HUB_CACHE") or home / "hub")
    for index in cache.glob(f"models--{ORIGINAL.replace('/', '--')}/snapshots/*/{_INDEX}"):
        try:
            if all((index.parent / name).is_file() for name in _parts(index.parent)):
                return index.parent
        except (OSError, ValueError, KeyError):
            continue
    return None


def _need_room(needed: float, name: str = "embedded model") -> None:
    free = shutil.disk_usage(folder()).free
    if free < needed + _SPARE_BYTES:
        raise ProviderError(
            f"The {name} needs {size(needed + _SPARE_BYTES)} in {folder()}, and "
            f"{size(free)} is free. Make room there, or set XDG_CACHE_HOME to another disk."
        )


def _progress(verb: str, notify: Notify, pulse: Pulse) -> Callable[[int, int], None]:
    """A line for each tenth, and on a slow link at least one every half minute."""
    shown, shown_at = 0, time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal shown, shown_at
        pulse()
        percent = 100 * done // total
        if percent // 10 > shown or time.monotonic() > shown_at + 30:
            shown, shown_at = percent // 10, time.monotonic()
            notify(f"{verb}: {percent}% of {size(total)}")

    return report


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
