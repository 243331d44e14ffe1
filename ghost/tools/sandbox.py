"""A bash that can read the workspace and nothing else.

bashkit interprets the commands and starts no programs. It runs in a worker process, because one
builtin can hold a core or ask for any amount of memory. The worker runs this file as a script, so
the top of the file imports only the standard library.
"""

from __future__ import annotations

import ctypes as c
import errno
import marshal
import os
import posixpath
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from subprocess import Popen

MOUNT = "/workspace"
MAX_TIMEOUT_MS = 120_000
GRACE_SECONDS = 0.5  # for bashkit to stop by itself, which spares a new worker
MAX_MEMORY_BYTES = 512 * 2**20
MAX_SCRATCH_BYTES = 32 * 2**20
MAX_READ_BYTES = 64 * 2**20
STDOUT_TOKENS = 8000
STDERR_TOKENS = 1000
READ_ONLY = (
    "the workspace is read-only in the shell; use note_write, file_write or file_edit, "
    "or /tmp for scratch files"
)


def printed(stdout: str, stderr: str, code: int) -> str:
    from ghost.base.secrets import mask
    from ghost.base.text import clip

    parts = [clip(mask(stdout), STDOUT_TOKENS), clip(mask(stderr), STDERR_TOKENS)]
    parts = [part for part in (*parts, f"[exit code {code}]" if code else "") if part]
    return "".join(part.removesuffix("\n") + "\n" for part in parts[:-1]) + "".join(parts[-1:])


class Shell:
    """One run's shell. Each command starts afresh; only /tmp is carried over."""

    def __init__(self, workspace_root: Path) -> None:
        self._root = str(workspace_root.resolve())
        self._scratch: dict[str, bytes | None] = {}  # None: a folder
        self._worker: Popen[bytes] | None = None
        self._lock = threading.Lock()

    def run(
        self,
        command: str,
        *,
        staged: Mapping[str, str | None],
        directory: str | None = None,
        timeout_ms: int = 10_000,
    ) -> str:
        """What the command printed, and why it failed if it did. `staged` overlays the files."""
        seconds = min(max(timeout_ms, 1), MAX_TIMEOUT_MS) / 1000
        folder = posixpath.normpath(posixpath.join(MOUNT, directory or ""))
        with self._lock:
            worker = self._start()
            assert worker.stdin and worker.stdout
            try:
                request = (command, folder, seconds, dict(staged), self._scratch)
                worker.stdin.write(marshal.dumps(request))
                worker.stdin.flush()
                stdout, stderr, code, self._scratch = marshal.load(worker.stdout)
            except (EOFError, BrokenPipeError):
                worker.wait()
                self._stop()
                if worker.returncode == -signal.SIGALRM:
                    return f"Stopped: timeout after {seconds:g} s.\n[exit code 124]"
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

    def _start(self) -> Popen[bytes]:
        import subprocess

        if self._worker is None or self._worker.poll() is not None:
            self._stop()
            self._worker = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", __file__, self._root, *sys.path],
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


class _Info(NamedTuple):
    is_folder: bool
    size: int
    modified: int


class View:
    """The workspace as commands see it. Nothing is read before a command asks for it."""

    def __init__(self, root: str) -> None:
        self._root = Path(root)
        self._staged: dict[str, bytes | None] = {}
        self._made: dict[str, set[str]] = {}  # each folder's staged children

    def stage(self, staged: Mapping[str, str | None]) -> None:
        self._staged, self._made = {}, {}
        for path, text in staged.items():
            if _visible(path):
                self._staged[path] = None if text is None else text.encode(errors="replace")
                while path and text is not None:
                    path, _, name = path.rpartition("/")
                    self._made.setdefault(path, set()).add(name)

    def locate(self, path: str) -> bytes | Path:
        """Staged content or a place on disk. Both the path and where it leads must be visible."""
        if _visible(path) and path not in self._staged:
            real = Path(os.path.realpath(self._root / path))
            path = "/".join(real.parts[len(self._root.parts) :])
            if not real.is_relative_to(self._root) or not _visible(path):
                raise _error(errno.ENOENT)
            if path not in self._staged:
                return real
        if (content := self._staged.get(path)) is None:
            raise _error(errno.ENOENT)
        return content

    def info(self, path: str) -> _Info:
        place = b"" if path in self._made else self.locate(path)
        if isinstance(place, bytes):
            return _Info(path in self._made, len(place), int(time.time()))
        return _info(place.stat())

    def read(self, path: str) -> bytes:
        if path in self._made:
            raise _error(errno.EISDIR)
        if isinstance(place := self.locate(path), bytes):
            return place
        if _info(place.stat()).size > MAX_READ_BYTES:
            raise _error(errno.EFBIG)
        return place.read_bytes()

    def children(self, path: str) -> Iterator[tuple[str, _Info]]:
        if not self.info(path).is_folder:
            raise _error(errno.ENOTDIR)
        entries: dict[str, os.DirEntry[str]] = {}
        with suppress(FileNotFoundError):  # a folder that is only staged
            if isinstance(place := self.locate(path), Path):
                entries = {entry.name: entry for entry in os.scandir(place)}
        for name in sorted(entries.keys() | self._made.get(path, set())):
            child, entry = f"{path}/{name}".lstrip("/"), entries.get(name)
            if not _visible(child):
                continue
            with suppress(OSError):
                if entry is None or child in self._staged:
                    yield name, self.info(child)
                elif not entry.is_symlink():
                    yield name, _info(entry.stat())
                elif not (info := self.info(child)).is_folder:  # a linked folder could be a loop
                    yield name, info


def _visible(path: str) -> bool:
    first, *rest = path.split("/")
    return not any(part.startswith(".") for part in rest + ([first] * (first != ".web-cache")))


def _info(status: os.stat_result) -> _Info:
    if not stat.S_ISDIR(status.st_mode) and not stat.S_ISREG(status.st_mode):
        raise _error(errno.ENOENT)
    return _Info(stat.S_ISDIR(status.st_mode), status.st_size, max(int(status.st_mtime), 0))


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


# bashkit's own mounts can neither hide files nor overlay them, so the view is handed over through
# its stable C interface for file systems, `bashkit.FileSystem.v1` (bashkit::interop::fs).
def _struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


_P = c.c_void_p
_Slice = _struct(start=_P, length=c.c_size_t)
_Failure = _struct(kind=c.c_uint32, message=_Slice)
_Metadata = _struct(
    type=c.c_uint8,
    size=c.c_uint64,
    mode=c.c_uint32,
    modified=c.c_int64,
    modified_nanos=c.c_uint32,
    created=c.c_int64,
    created_nanos=c.c_uint32,
)
_Entry = _struct(name=_Slice, metadata=_Metadata)
_Handle = _struct(version=c.c_uint32, instance=_P, retain=_P, release=_P, functions=_P)
_FAILURE_KINDS = {errno.ENOENT: 1, errno.EACCES: 3, errno.EISDIR: 5, errno.ENOTDIR: 6}
_CAPSULE_NAME = b"bashkit.FileSystem.v1"


class _Mount:
    """A `View` behind that interface. It must outlive every use of `capsule`."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.refused_write = False
        self._lent: dict[int, Any] = {}  # memory that bashkit has yet to hand back
        free = c.CFUNCTYPE(None, _P, _Slice)(lambda _, lent: self._lent.pop(lent.start, None))
        keep = c.CFUNCTYPE(None, _P)(lambda _: None)
        self._functions = [
            self._reader(_Slice, lambda path: self._lend_bytes(view.read(path))),
            *[self._writer(_Slice)] * 2,  # write, append
            *[self._writer(c.c_bool)] * 2,  # mkdir, remove
            self._reader(_Metadata, lambda path: self._metadata(view.info(path))),
            self._reader(_Slice, self._list),
            self._reader(c.c_bool, self._exists),
            *[self._writer(_Slice)] * 3,  # rename, copy, symlink
            self._reader(_Slice, self._read_link),
            self._writer(c.c_uint32),  # chmod
            free,
            free,
            keep,
        ]
        *table, retain = (c.cast(function, _P) for function in self._functions)
        self._table = (_P * len(table))(*table)
        self._handle = _Handle(1, id(self), retain, retain, c.addressof(self._table))
        make = c.PYFUNCTYPE(c.py_object, _P, c.c_char_p, _P)(("PyCapsule_New", c.pythonapi))
        self.capsule = make(c.addressof(self._handle), _CAPSULE_NAME, None)

    def _reader(self, result: Any, read: Callable[[str], Any]) -> Any:
        def call(_: int, path: Any, out: Any, failure: Any) -> int:
            try:
                name = c.string_at(path.start, path.length).decode()
                out[0] = read(posixpath.normpath(f"/{name}").lstrip("/"))
            except Exception as error:  # none may cross into C
                kind = _FAILURE_KINDS.get(getattr(error, "errno", 0), 0)
                return self._fail(failure, kind, getattr(error, "strerror", type(error).__name__))
            return 0

        return c.CFUNCTYPE(c.c_uint32, _P, _Slice, c.POINTER(result), c.POINTER(_Failure))(call)

    def _writer(self, argument: Any) -> Any:
        def call(*arguments: Any) -> int:
            self.refused_write = True
            return self._fail(arguments[-1], 0, READ_ONLY)

        return c.CFUNCTYPE(c.c_uint32, _P, _Slice, argument, c.POINTER(_Failure))(call)

    def _fail(self, failure: Any, kind: int, message: str) -> int:
        failure[0] = _Failure(kind, self._lend_bytes(message.encode()))
        return 1

    def _lend_bytes(self, data: bytes) -> Any:
        buffer = c.create_string_buffer(data)
        self._lent[c.addressof(buffer)] = buffer
        return _Slice(c.addressof(buffer), len(data))

    def _metadata(self, info: _Info) -> Any:
        mode = 0o755 if info.is_folder else 0o644
        return _Metadata(info.is_folder, info.size, mode, info.modified, 0, info.modified, 0)

    def _list(self, path: str) -> Any:
        found = [(n.encode(errors="replace"), info) for n, info in self._view.children(path)]
        entries = (_Entry * (len(found) + 1))()
        for entry, (name, info) in zip(entries, found, strict=False):
            entry.name = _Slice(c.cast(c.c_char_p(name), _P), len(name))
            entry.metadata = self._metadata(info)
        self._lent[c.addressof(entries)] = entries, found
        return _Slice(c.addressof(entries), len(found))

    def _exists(self, path: str) -> bool:
        try:
            self._view.info(path)
        except OSError:
            return False
        return True

    def _read_link(self, path: str) -> None:
        raise _error(errno.EINVAL)  # the view shows no links


def _execute(
    mount: _Mount, command: str, folder: str, seconds: float, scratch: dict[str, bytes | None]
) -> tuple[str, str, int, dict[str, bytes | None]]:
    from bashkit import Bash, FileSystem

    bash = Bash(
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


def limit_memory() -> None:
    import resource

    def watch() -> None:
        while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < MAX_MEMORY_BYTES:
            time.sleep(0.02)
        os._exit(1)

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "darwin":  # which enforces no limit on memory
        threading.Thread(target=watch, daemon=True).start()
    else:
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _serve(root: str) -> None:
    limit_memory()
    # The alarm kills this process whatever it is doing, even if the host has gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    view = View(root)
    mount = _Mount(view)
    while True:
        try:
            command, folder, seconds, staged, scratch = marshal.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        view.stage(staged)
        signal.setitimer(signal.ITIMER_REAL, seconds + GRACE_SECONDS)
        try:
            reply = _execute(mount, command, folder, seconds, scratch)
        except (RuntimeError, ValueError) as error:
            reply = "", str(error), 1, scratch
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(marshal.dumps(reply))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    sys.path[:] = [path for path in sys.argv[2:] if path]
    _serve(sys.argv[1])
