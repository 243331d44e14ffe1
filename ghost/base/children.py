"""Work that may take any time or memory is done in a child process, which can be killed."""

from __future__ import annotations

import os
import resource
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

OUT_OF_MEMORY = 3  # the exit status


def python_calling(module: str, function: str, *args: str) -> list[str]:
    """The command for a Python that finds this one's modules, and none in the current folder."""
    paths = [str(Path(__file__).parents[2]), *filter(None, sys.path)]
    code = f"import sys; sys.path[:] = {paths!a}; import {module} as m; m.{function}(*{args!a})"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code]


def limit_memory(size: int) -> None:
    """For the child to call."""

    def watch() -> None:
        while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < size:
            time.sleep(0.02)
        os._exit(OUT_OF_MEMORY)

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "darwin":  # which enforces no limit on memory, and counts it in bytes
        threading.Thread(target=watch, daemon=True).start()
    else:
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))
