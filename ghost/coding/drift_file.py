""".reflect/session-guidance.md: a copy of the guidance for people. Ghost never reads it back.

The repository may be a stranger's, so no link is followed and no file of theirs is replaced.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

FOLDER = ".reflect"
NAME = "session-guidance.md"
_MARK = "<!-- ghost:drift "
_IGNORE = f"/.gitignore\n/{NAME}\n"


def save_guidance(
    repository: str, conversation: str, text: str, would_commit: Callable[[str], bool]
) -> None:
    """Without the copy, guidance is still given, so a repository that refuses it is no error."""
    with suppress(OSError):
        with suppress(FileExistsError):
            os.mkdir(f"{repository}/{FOLDER}", 0o700)  # noqa: PTH102
        with _opened(repository) as folder:
            with suppress(FileExistsError):
                _create(folder, ".gitignore", _IGNORE)
            if would_commit(f"{FOLDER}/{NAME}"):
                return
            if _start(folder, NAME).startswith(_MARK):
                os.unlink(NAME, dir_fd=folder)
            _create(folder, NAME, f"{_MARK}{conversation} -->\n{text}\n")


def remove_guidance(repository: str, conversation: str) -> None:
    with suppress(OSError), _opened(repository) as folder:
        if _start(folder, NAME).startswith(f"{_MARK}{conversation} "):
            os.unlink(NAME, dir_fd=folder)
        names = os.listdir(folder)  # noqa: PTH208
        if names == [".gitignore"] and _start(folder, ".gitignore") == _IGNORE:
            os.unlink(".gitignore", dir_fd=folder)
            os.rmdir(f"{repository}/{FOLDER}")  # noqa: PTH106


@contextmanager
def _opened(repository: str) -> Iterator[int]:
    folder = os.open(f"{repository}/{FOLDER}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield folder
    finally:
        os.close(folder)


def _create(folder: int, name: str, text: str) -> None:
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode(errors="replace"))


def _start(folder: int, name: str) -> str:
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with os.fdopen(descriptor, "rb") as file:
            return file.read(200).decode(errors="replace")
    except OSError:
        return ""
