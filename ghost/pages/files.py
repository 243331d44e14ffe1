"""Documents on this machine: finding them in a folder, and reading one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ghost.base.errors import Refusal
from ghost.base.secrets import mask
from ghost.base.text import one_line, open_bytes
from ghost.pages.fetch import Page

MAX_BYTES = 200 * 2**20
TIMEOUT_SECONDS = 180
FORMATS = "PDF, DOCX, EPUB, HTML, Markdown, text and subtitles"
KINDS = {
    **{f".{kind}": kind for kind in ("pdf", "docx", "epub")},
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".txt", ".text"), "plain"),
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa"), "subtitles"),
}


def is_document(name: str) -> bool:
    return Path(name).suffix.lower() in KINDS


def files_in(folder: Path, skipped: Path) -> Iterator[Path]:
    """In order. Not hidden files, Word's locks, a saved page's parts, or those in `skipped`."""
    for parent, folders, names in os.walk(folder):
        pages = {f"{Path(name).stem}_files" for name in names}
        folders[:] = sorted(
            name
            for name in folders
            if not (name[0] == "." or name in pages or Path(parent, name).resolve() == skipped)
        )
        yield from (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$")))


def read_file(path: Path, url: str = "") -> Page:
    """As `fetch` reads a page. Its address is `url`, or else that of the file."""
    from ghost.pages.convert import convert
    from ghost.pages.transfer import Deadline, FetchError

    name = one_line(mask(str(path).encode(errors="replace").decode()))
    try:
        with open_bytes(path) as stream:
            if not (kind := KINDS.get(path.suffix.lower())):
                raise FetchError(f"unsupported type. Ghost reads {FORMATS}")
            if (size := path.stat().st_size) > MAX_BYTES:
                raise FetchError(f"too big, over the limit of {MAX_BYTES // 2**20} MB")
            body = stream.read(size)
        url = mask(url or path.resolve().as_uri())
        found = convert(body, "", url, Deadline(TIMEOUT_SECONDS), kind=kind)
        if found.redirect:
            raise FetchError("it only forwards to another page")
    except (OSError, FetchError) as error:
        cause = error.strerror if isinstance(error, OSError) else mask(str(error))
        raise Refusal(f"Cannot read {name}: {cause}.") from error
    title = found.title or Path(name).stem.replace("_", " ")
    return Page(url, (url,), title, found.markdown, found.metadata, found.warning)
