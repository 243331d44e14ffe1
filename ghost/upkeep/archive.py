"""A folder as one .zip or .tar.gz file, with its links, modes and times."""

from __future__ import annotations

import os
import stat
import tarfile
import time
import zipfile
import zlib
from pathlib import Path

from ghost.base.errors import InputError

_LEVEL = 6  # tarfile's own 9 takes far longer for a few percent


def archive_kind(path: Path) -> str | None:
    name = path.name.lower()
    return "zip" if name.endswith(".zip") else "tar" if name.endswith((".tar.gz", ".tgz")) else None


def pack(folder: Path, file: Path, kind: str) -> None:
    file.touch(mode=0o600)
    if kind == "tar":
        with tarfile.open(file, "w:gz", compresslevel=_LEVEL) as tar:
            for path in sorted(folder.iterdir()):
                tar.add(path, path.name)
        return
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for top, folders, files in os.walk(folder):
            for path in sorted(Path(top, name) for name in folders + files):
                _add(archive, path, path.relative_to(folder).as_posix())


def _add(archive: zipfile.ZipFile, path: Path, name: str) -> None:
    try:
        if path.is_symlink():
            link = zipfile.ZipInfo(name)
            link.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(link, str(path.readlink()))
        else:
            archive.write(path, name)
    except UnicodeEncodeError:
        raise InputError(
            f"A zip file cannot hold the name {name!a}, which is not UTF-8. Use .tar.gz."
        ) from None


def unpack(file: Path, folder: Path) -> None:
    """Nothing is written outside `folder`, and no link leads out of it."""
    try:
        if archive_kind(file) == "zip":
            _unzip(file, folder)
            return
        if not hasattr(tarfile, "data_filter"):
            raise InputError(f"Unpack {file} with tar and restore the folder, or upgrade Python.")
        with tarfile.open(file) as tar:
            tar.extractall(folder, filter="data")
            # tarfile stops short of the end of the stream, which is where gzip checks its sum.
            while tar.fileobj and tar.fileobj.read(2**20):
                pass
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{file} is damaged, or is not a Ghost backup: {error}") from error


def _unzip(file: Path, folder: Path) -> None:
    links = {}
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            path, mode = Path(archive.extract(member, folder)), member.external_attr >> 16
            if stat.S_ISLNK(mode):
                links[path] = os.fsdecode(path.read_bytes())
            elif not member.is_dir():
                path.chmod(mode & 0o755 or 0o600)
                os.utime(path, (time.mktime((*member.date_time, 0, 0, -1)),) * 2)
    # Links come last, so that no file is written through one.
    for path, target in links.items():
        path.unlink()
        path.symlink_to(target)
    for path in links:
        if not path.resolve().is_relative_to(folder):
            raise zipfile.BadZipFile(f"the link {path.relative_to(folder)} leads out of it")
