"""A `View` as a file system for bashkit.

bashkit's own mounts can neither hide files nor overlay them, so the view is handed over through
its stable C interface, `bashkit.FileSystem.v1` (bashkit::interop::fs).
"""

from __future__ import annotations

import ctypes as c
import errno
import posixpath
from collections.abc import Callable
from typing import Any

from ghost.tools.shells.view import Info, View, os_error

READ_ONLY = (
    "the workspace is read-only in the shell; use note_write, file_write or file_edit, "
    "or /tmp for scratch files"
)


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


class Mount:
    """It must outlive every use of `capsule`."""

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

    def _metadata(self, info: Info) -> Any:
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
        raise os_error(errno.EINVAL)  # the view shows no links
