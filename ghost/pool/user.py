"""A user of a pool, with the methods of `Ghost`. The workspace is open only during a call."""

from __future__ import annotations

import os
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from ghost.api import Ghost
from ghost.api.dashboard import Dashboard
from ghost.base.errors import InputError
from ghost.chats.fields import parse_label
from ghost.host.stop import in_thread
from ghost.pool.users import T, Users
from ghost.pool.workspace import UserGhost

if TYPE_CHECKING:
    import threading
    from datetime import datetime

    from ghost.provenance.forget.plan import Plan
    from ghost.runtime.runtime import Event
    from ghost.runtime.turn.conversation import Conversation
    from ghost.runtime.turn.turn import Answer

# These neither make a user nor wake one. Any other call is taken to change the workspace.
READS = {
    *("agents", "backlog", "backup", "chats", "cites", "config", "context", "graph", "history"),
    *("messages", "models", "paused", "playbook", "recall", "runs", "scores", "search", "show"),
    *("sources", "statements", "status", "why", "check_budget"),
    *("chat_activity", "chat_page", "chat_window", "ended_by", "learned", "library", "revision"),
    *("message_part", "run_detail", "run_page", "spending", "timetable"),
}
# These would hold only until the workspace is next closed, or for more than one user.
OF_THE_POOL = {
    *("add_model", "add_tool", "tool", "start", "serve", "mailbox"),
    *("save_settings", "install_agent", "update_agent", "grant_agent"),
}


class _Methods:
    def __init__(self, users: Users, id: str, part: Callable[[Ghost], object]) -> None:
        self._users = users
        self._id = id
        self._part = part

    def _call(self, name: str, work: Callable[[Any], T]) -> T:
        if name in OF_THE_POOL:
            raise InputError(f"`{name}` is not for one user of a pool. See docs/users.md.")
        if name not in READS:
            return self._users.write(self._id, lambda ghost: work(self._part(ghost)))
        with self._users.reading(self._id) as ghost:
            return work(self._part(ghost))

    def _member(self, name: str, *classes: type) -> Any:
        found = next((getattr(kind, name) for kind in classes if hasattr(kind, name)), None)
        if name.startswith("_") or (found is None and name != "workspace"):
            raise AttributeError(f"A user has no attribute '{name}'")
        if not callable(found):
            return self._call(name, lambda part: getattr(part, name))

        @wraps(found)
        def method(*args: Any, **options: Any) -> Any:
            # The call may be repeated, and its workspace may be closed afterwards.
            args = tuple(map(_listed, args))
            options = {key: _listed(value) for key, value in options.items()}
            return self._call(name, lambda part: _listed(getattr(part, name)(*args, **options)))

        return method


class _UserDashboard(_Methods):
    def __getattr__(self, name: str) -> Any:
        return self._member(name, Dashboard)


class User(_Methods):
    def __init__(self, users: Users, id: str, subscribe: Callable[..., Callable[[], None]]) -> None:
        super().__init__(users, id, lambda ghost: ghost)
        self.dashboard = _UserDashboard(users, id, lambda ghost: ghost.dashboard)
        self._subscribe = subscribe

    def __getattr__(self, name: str) -> Any:
        return self._member(name, UserGhost, Dashboard)

    def __repr__(self) -> str:
        return f"<user {self._id!r} of a GhostPool>"

    def __enter__(self) -> User:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The pool closes workspaces."""

    def aio(self, method: Callable[..., T], *args: Any, **options: Any) -> Coroutine[Any, Any, T]:
        return in_thread(lambda: method(*args, **options))

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        return self._subscribe(lambda user, event: listener(event) if user == self._id else None)

    def chat(
        self,
        chat: str,
        text: str,
        *,
        on_text: Callable[[str], object] | None = None,
        on_restart: Callable[[], object] | None = None,
        cancel: threading.Event | None = None,
        now: datetime | None = None,
        **details: Any,
    ) -> Answer:
        """The message is stored before its reply begins, and a repeat shows no text twice."""
        from ghost.runtime.turn.turn import Incoming

        details["id"] = parse_label(details.get("id"), "id") or os.urandom(8).hex()
        incoming = Incoming(chat, text, **details)
        if scored := self._users.write(self._id, lambda ghost: ghost.receive(incoming, now)):
            return scored
        shown: list[str] = []  # the reply of the first try

        def reply(ghost: Ghost) -> Answer:
            ask = partial(ghost.chat, chat, text, cancel=cancel, now=now, **details)
            if shown:
                return ask()
            shown.append("")
            shown[0] = (first := ask(on_text=on_text, on_restart=on_restart)).text
            return first

        answer = self._users.write(self._id, reply)
        if on_text and answer.kind == "reply" and answer.text != shown[0]:
            if on_restart:
                on_restart()
            on_text(answer.text)
        return answer

    def conversation(self, prefix: str = "chat") -> Conversation:
        from ghost.runtime.turn.conversation import Conversation

        return Conversation(self.chat, self.chats, prefix)

    def forget(self, text: str | None = None, *, chat: str | None = None) -> Plan:
        """The workspace may be closed, or on another machine, before the plan is applied."""
        make = partial(Ghost.forget, text=text, chat=chat)

        def apply(shown: Plan) -> None:
            if not shown.is_empty:
                self._users.write(self._id, lambda ghost: make(ghost)._apply(shown))

        with self._users.reading(self._id) as ghost:
            return replace(make(ghost), _apply=apply)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value
