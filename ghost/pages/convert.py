"""Turning a download into Markdown in a process of its own, which can be limited and killed."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass

from ghost.base.children import OUT_OF_MEMORY, python_calling
from ghost.base.text import one_line
from ghost.pages.transfer import Deadline, Failure

MEMORY_MB = 1024
_KINDS = {
    "html": ("text/html", "application/xhtml+xml"),
    "pdf": ("application/pdf", "application/x-pdf"),
    "text": ("application/json", "application/xml", "application/yaml", "application/toml"),
    "unknown": ("", "application/octet-stream", "binary/octet-stream", "application/download"),
}


@dataclass(frozen=True)
class Document:
    title: str = ""
    markdown: str = ""
    redirect: str = ""  # where a page that only forwards its reader points


def kind_of(content_type: str) -> str:
    media = one_line(content_type.partition(";")[0].partition(",")[0]).lower()
    for kind, names in _KINDS.items():
        if media in names:
            return kind
    if media.startswith("text/") or (
        media.startswith("application/") and media.endswith(("+json", "+xml"))
    ):
        return "text"
    raise Failure(f"unsupported type {media[:80]}. Ghost reads HTML, PDF and text")


def convert(body: bytes, content_type: str, url: str, deadline: Deadline) -> Document:
    job = {
        "kind": kind_of(content_type),
        "content_type": content_type,
        "url": url,
        "seconds": deadline.left(),
        "memory_mb": MEMORY_MB,
    }
    try:
        done = subprocess.run(
            python_calling("ghost.pages.worker", "main"),
            input=json.dumps(job).encode() + b"\n" + body,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            timeout=deadline.left(),
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"too slow to read, not done after {deadline.seconds:g} seconds") from None
    except OSError as error:
        raise Failure(f"the page reader did not start ({error.strerror})") from error
    if done.returncode == OUT_OF_MEMORY:
        raise Failure(f"too big, reading it takes over {MEMORY_MB:,} MB of memory")
    if done.returncode:
        raise Failure(f"the page reader stopped with status {done.returncode}")
    answer = json.loads(done.stdout)
    if "problem" in answer:
        raise Failure(answer["problem"])
    return Document(**answer)
