"""The process in which bashkit runs. Each request and answer is followed by the files of /tmp."""

from __future__ import annotations

import marshal
import os
from collections.abc import Iterator
from typing import Any

from ghost.base.in_child import Parent, limit_memory, time_limit
from ghost.tools.shells.command import MAX_MEMORY_BYTES, MAX_SCRATCH_BYTES, MOUNT
from ghost.tools.shells.mount import READ_ONLY, Mount
from ghost.tools.shells.view import View

GRACE_SECONDS = 0.5  # for bashkit to stop by itself, which spares a new worker


def _execute(
    mount: Mount, command: str, folder: str, seconds: float, scratch: dict[str, bytes | None]
) -> tuple[str, str, int, dict[str, bytes | None]]:
    from bashkit import Bash, ExecutionProfile, FileSystem

    bash = Bash(
        profile=ExecutionProfile.Interactive,  # the standard one keeps 1 MB of output
        cwd=folder,
        timeout_seconds=seconds,
        max_memory=MAX_SCRATCH_BYTES,
        max_commands=100_000,
        max_loop_iterations=100_000,
    )
    bash.mount(MOUNT, FileSystem.from_capsule(mount.capsule))
    mount.refused_write = False
    files = bash.fs()
    for path, content in scratch.items():
        if content is None:
            files.mkdir(path)
        else:
            files.write_file(path, content)
    if not files.exists(folder) or files.stat(folder)["file_type"] != "directory":
        return "", f"{folder}: no such directory. The workspace is {MOUNT}.", 1, scratch
    result = bash.execute_sync(command)
    code = result.exit_code
    stderr = result.stderr.replace("set_modified_time not supported", READ_ONLY)  # from `touch`
    if result.error and result.error not in stderr:
        stderr += result.error
    if result.stdout_truncated:
        stderr += "\n[the command printed more than the shell keeps]"
    if mount.refused_write and READ_ONLY not in stderr:  # `rm -f` says nothing
        stderr, code = stderr + READ_ONLY, code or 1
    saved = dict(_saved(files, "/tmp"))
    if sum(len(content or b"") for content in saved.values()) > MAX_SCRATCH_BYTES:
        stderr += f"/tmp keeps {MAX_SCRATCH_BYTES // 2**20} MB at most, and is back as it was."
        return result.stdout, stderr, code or 1, scratch
    return result.stdout, stderr, code, saved


def _saved(files: Any, folder: str) -> Iterator[tuple[str, bytes | None]]:
    for entry in files.read_dir(folder) if files.exists(folder) else ():
        path, kind = f"{folder}/{entry['name']}", entry["metadata"]["file_type"]
        if kind == "directory":
            yield path, None
            yield from _saved(files, path)
        elif kind == "file":
            yield path, files.read_file(path)


def serve(parent: Parent) -> None:
    limit_memory(MAX_MEMORY_BYTES)
    view = View(os.fsdecode(parent.receive()), hides_receipts=bool(parent.receive()))
    mount = Mount(view)
    while True:
        command, folder, seconds, staged = parent.request()
        scratch = marshal.loads(packed) if (packed := parent.receive()) else {}
        view.stage(staged)
        try:
            with time_limit(seconds + GRACE_SECONDS):
                *result, scratch = _execute(mount, command, folder, seconds, scratch)
        except (RuntimeError, ValueError) as error:
            result = ["", str(error), 1]
        parent.answer(result)
        parent.send(marshal.dumps(scratch))
