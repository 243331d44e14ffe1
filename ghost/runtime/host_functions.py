"""The names of the tools and models that host programs have added in Python.

The workspace remembers them, so that a process without the function can tell it from a typo,
and leaves the run to the program that has it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ghost.models.registry import Absent
from ghost.store.store import Store
from ghost.tools.tool import Tool


class HostFunctions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._here: list[str] = []  # the errors that other processes give for what this one has

    def add(self, kind: str, name: str) -> None:
        self._store.settings.set(f"python {kind} {name}", 1)
        self._here.append(str(Absent(kind, name)))

    def knows(self, kind: str, name: str) -> bool:
        return bool(self._store.settings.get(f"python {kind} {name}"))

    def wake(self) -> None:
        """End the wait of the runs that another process put aside for this one."""
        if not self._here:
            return
        for run in self._store.runs.active():
            if run.status == "queued" and run.not_before is not None and run.error in self._here:
                self._store.runs.update(run.id, not_before=None, outages=0)


@dataclass(frozen=True)
class HostTool(Tool):
    call: Callable[[object, dict[str, Any]], str]  # needs no run, so an approval can make it
    read_only: bool = False


class HostTools(dict[str, HostTool]):
    """This process's Python tools. Looking up another program's raises Absent."""

    def __init__(self, host_functions: HostFunctions) -> None:
        self._host_functions = host_functions

    def __missing__(self, name: str) -> HostTool:
        raise Absent("tool", name) if self._host_functions.knows("tool", name) else KeyError(name)
