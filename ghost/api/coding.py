"""Memory for coding agents."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ghost.api.core import Confirm, Core, PathLike
from ghost.base.errors import InputError
from ghost.coding import watch
from ghost.host.bridge import guarded

if TYPE_CHECKING:
    from ghost.coding.drift import DriftDetector
    from ghost.coding.project.request import ProjectRequest, Reflected
    from ghost.coding.watch import Watched


@guarded
class CodingMethods(Core):
    def watch(self, tool: str | None = None, *, on: bool = True) -> list[Watched]:
        """Have each tick read what is said from now on in claude-code, codex or both; or stop."""
        (watch.start if on else watch.stop)(self._runtime, tool)
        return self.watched()

    def watched(self) -> list[Watched]:
        return watch.watched(self._runtime)

    def note_hooks(self, *, installed: bool) -> None:
        """Tell Ghost that Claude Code's hooks came or went: talk without them stays archived."""
        from ghost.coding.transcripts import note_installed, note_removed

        (note_installed if installed else note_removed)(self._runtime)

    def record_transcript(self, path: PathLike, *, since: datetime | None = None) -> list[str]:
        """Store what is new in a live Claude Code transcript. Returns the chats that gained."""
        from ghost.coding.transcripts import record_transcript

        return record_transcript(self._runtime, path, since)

    def reflect_drift(self, detector: DriftDetector, repository: Path | None, logs: Path) -> str:
        """Guidance for a conversation that drifts, or nothing. The run stays in `logs`."""
        from ghost.coding.drift_reflection import reflect

        return reflect(self._runtime, detector, repository, logs)

    def serve_mcp(self) -> None:
        """Answer an MCP client on stdin and stdout, until it leaves."""
        from ghost.coding.mcp_server import serve

        serve(self._runtime, self._control())

    def reflect_project(
        self,
        repository: PathLike | ProjectRequest = ".",
        *,
        project: str | None = None,
        conversation: PathLike | None = None,
        output: str | None = None,
        content: str | None = None,
        now: datetime | None = None,
        confirm: Confirm | None = None,
    ) -> Reflected:
        """Write a reflection in a code repository: from its handoffs, or else this `content`."""
        from ghost.coding.project.reflect import inject, reflect
        from ghost.coding.project.request import ProjectRequest
        from ghost.coding.repository import find_repository

        control = self._control(now, confirm)
        request = repository
        if not isinstance(request, ProjectRequest):
            if not Path(request).is_dir():
                raise InputError(f"{request} is not a folder.")
            request = ProjectRequest(
                find_repository(Path(request)),
                control.clock().astimezone(self.config.zone),
                self._runtime.notify,
                project=project,
                conversation=None if conversation is None else Path(conversation),
                output=output,
            )
        if content is None:
            return reflect(self._runtime, request, control)
        return inject(self._runtime, request, content)
