"""`GhostPool`: a workspace for each user, and one scheduler for all."""

from __future__ import annotations

import hashlib
import hmac
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload

from ghost.api import Ghost
from ghost.api.core import P, PathLike, T, checked_time, to_stderr
from ghost.base.clock import system_clock
from ghost.base.config import Config, load_config
from ghost.base.errors import ConfigError, InputError
from ghost.base.workspace import Workspace
from ghost.host.active_calls import ActiveCalls, ClosedError
from ghost.host.bridge import ToolOptions
from ghost.models.types import Request
from ghost.pool import scripts
from ghost.pool.local import LocalUsers
from ghost.pool.open_workspaces import OpenWorkspaces
from ghost.pool.user import User
from ghost.pool.users import KEY_LENGTH, NOBODY, Users, key_of
from ghost.pool.workspace import UserGhost
from ghost.runtime.runtime import Event
from ghost.runtime.shared import Shared
from ghost.store.runs import Run

if TYPE_CHECKING:
    from ghost.admin.backup import Copy

MAX_TOKENS = 100  # for one user; a new one then pushes out the oldest


class GhostPool:
    """Safe to use from several threads, and beside other processes on the same folder."""

    def __init__(
        self,
        folder: PathLike,
        *,
        config: PathLike | Config | None = None,
        notify: Callable[[str], None] = to_stderr,
    ) -> None:
        """With `[cluster]` in the config, the users are in its bucket and `folder` is a cache."""
        self.config = config = config if isinstance(config, Config) else load_config(config)
        place = _prepared(folder, config)
        self.folder = place.root
        self._searched = place.folders
        self._notify = notify
        self._listeners: list[Callable[[str, Event], object]] = []
        self._stop = threading.Event()
        self._calls = ActiveCalls(self._release)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._workspaces = OpenWorkspaces(config.limits.open_workspaces, self._open)
        self._users = self._open_users()
        self._shared: Shared = Shared(config, place, notify, self._users.ledger)
        self._shared.has_scheduler = bool(config.cluster)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._stop.set()  # as `Ghost` does, it waits for no model
        else:
            self.close()

    def close(self) -> None:
        """Stop background work after the model calls under way. Unfinished runs stay queued."""
        self._stop.set()
        self._workspaces.close()
        self._calls.close()

    def user(self, id: str) -> Ghost:
        """It costs nothing to keep. The user exists from the first call that stores something."""
        key_of(id)
        return cast(Ghost, User(self._users, id, self.subscribe))

    def users(self) -> list[str]:
        return sorted(self._users.ids())

    @contextmanager
    def reading(self, user: str) -> Iterator[Ghost]:
        """Keep a workspace open for several reads, as the results of `dashboard` need."""
        ghost = self.user(user)
        with self._users.reading(user):
            yield ghost

    def tick(self, now: datetime | None = None) -> list[Run]:
        """Give turns to the users that are due, until none is. Returns the runs."""
        with self._calls.entered():
            return self._users.tick(now and checked_time(now), self._stop)

    def start(self) -> None:
        """Do what `serve` does in a background thread, until `close`."""

        def serve() -> None:
            with suppress(ClosedError):  # closed before the thread began
                self.serve()

        with self._starting, self._calls.entered():
            if not self._thread:
                self._thread = threading.Thread(target=serve, name="ghost-pool", daemon=True)
                self._thread.start()

    def serve(self) -> None:
        """Take users' turns as they come due, in this thread, for good."""
        with self._calls.entered():
            self._shared.has_scheduler = True
            self._users.serve(self._stop)

    def wake_all(self) -> None:
        """Give each user a turn, in which their time to wake is worked out again."""
        self._users.wake_all()

    def export(self, user: str, path: PathLike) -> Copy:
        """Copy a user's workspace, with the pool's agents, to a new folder, .zip or .tar.gz."""
        self._require(user)
        with self._users.reading(user) as ghost:
            return ghost.backup(path)

    def adopt(self, user: str, path: PathLike) -> None:
        """Make a new user from a copy of a workspace, a backup or an export."""
        if not self._adopt(user, path):
            raise InputError(f"The user {user!r} exists already. Choose another id, or delete it.")

    def _adopt(self, user: str, path: PathLike) -> bool:
        from ghost.admin.backup import restore

        def fill(root: Path) -> None:
            for line in restore(path, Workspace(root)).left_out:
                self._notify(f"Left out {line}")
            scripts.drop_common(root, self._users.scripts())

        return self._users.adopt(user, fill)

    def delete(self, user: str) -> bool:
        """Remove a user for good, with any run that is under way. False if there was none."""
        return self._users.delete(user)

    def new_token(self, user: str) -> str:
        """A secret that reaches this user's memory and page alone. Only its digest is kept."""
        token = key_of(user) + secrets.token_hex(16)
        self._users.write(user, lambda _: None)
        self._users.change_tokens(user, lambda known: [*known, _digest(token)][-MAX_TOKENS:])
        return token

    def revoke(self, user: str, token: str | None = None) -> None:
        """End one of the user's tokens, or all of them."""
        self._require(user)
        if token is not None and self.user_of(token) != user:
            raise InputError(f"That is not one of the tokens of {user!r}. Nothing was revoked.")
        self._users.change_tokens(
            user, lambda known: [each for each in known if token and each != _digest(token)]
        )

    def user_of(self, token: str) -> str | None:
        """Whose token this is, if it is valid."""
        key = token[:KEY_LENGTH]
        is_key = len(key) == KEY_LENGTH and not key.strip("0123456789abcdef")
        user, known = (self._users.look_up(key) if is_key else None) or (None, [])
        return user if any(hmac.compare_digest(_digest(token), each) for each in known) else None

    def admin_key(self, *, renew: bool = False) -> str:
        """The secret with which a program may act for any user."""
        return self._users.admin_key(renew=renew)

    @overload
    def add_tool(
        self, function: Callable[P, T], **options: Unpack[ToolOptions]
    ) -> Callable[P, T]: ...

    @overload
    def add_tool(
        self, **options: Unpack[ToolOptions]
    ) -> Callable[[Callable[P, T]], Callable[P, T]]: ...

    def add_tool(self, function: Any = None, **options: Unpack[ToolOptions]) -> Any:
        """As `Ghost.add_tool`, for every user."""
        if function is None:
            return partial(self.add_tool, **options)
        self._set_up(lambda ghost: ghost.add_tool(function, **options))
        return function

    tool = add_tool

    def add_model(
        self, function: Callable[[Request], Any], alias: str = "default", **options: Any
    ) -> None:
        """As `Ghost.add_model`, for every user."""
        self._set_up(lambda ghost: ghost.add_model(function, alias, **options))

    def subscribe(self, listener: Callable[[str, Event], object]) -> Callable[[], None]:
        """Call `listener` with the user and each event of this process's runs."""

        def stop() -> None:
            with suppress(ValueError):  # stopped already
                self._listeners.remove(listener)

        self._listeners.append(listener)
        return stop

    def check(self) -> None:
        """Raises GhostError if users cannot be served now."""
        self._users.check()

    def gauges(self) -> dict[str, int]:
        """Figures for monitoring, by name."""
        today = system_clock().astimezone(self.config.zone).date().isoformat()
        return self._users.gauges() | {
            "open_workspaces": len(self._workspaces.roots()),
            "tokens_today": self._users.ledger.spent(today),
            "tokens_limit": self.config.limits.pool_daily_tokens,
        }

    def _open_users(self) -> Users:
        config = self.config
        common = self._workspaces, self._notify, lambda: self._shared.release(idle=True)
        if not config.cluster:
            return LocalUsers(self.folder, config, *common)
        try:
            from ghost.pool.clustered import ClusterUsers
        except ModuleNotFoundError as error:
            raise ConfigError(
                f"[cluster] needs the package {error.name}. In Ghost's checkout, run "
                "`pip install '.[cluster]'`."
            ) from error
        return ClusterUsers(self.folder, config, config.cluster, *common)

    def _require(self, user: str) -> None:
        if not self._users.look_up(key_of(user)):
            raise InputError(f"There is no user {user!r}.")

    def _set_up(self, setup: Callable[[UserGhost], object]) -> None:
        with self._users.reading(NOBODY) as ghost:
            setup(ghost)  # a mistake shows now, and not in some user's call
        self._workspaces.setups.append(setup)

    def _open(self, root: Path, user: str) -> UserGhost:
        def notify(line: str) -> None:
            self._notify(f"{user!r}: {line}" if user else line)

        def tell(event: Event) -> None:
            for listener in list(self._listeners):
                try:
                    listener(user, event)
                except Exception as error:  # the host's bug must not cost the other listeners
                    notify(f"A listener for run events failed: {error!r}")

        def report(event: Event) -> None:
            if event.kind == "ended":  # a cluster may yet undo the run
                ghost.when_stored(lambda: tell(event))
            else:
                tell(event)

        place = Workspace(root, self._searched, self._users.scripts())
        ghost = UserGhost(place, self.config, notify, self._shared)
        ghost.subscribe(report)
        return ghost

    def _release(self) -> None:
        self._shared.release()
        self._users.close()


def _prepared(folder: PathLike, config: Config) -> Workspace:
    place = Workspace.at(folder, config.search.folders)
    if place.exists():
        raise ConfigError(
            f"{place.root} is one workspace, and a pool needs a folder of its own. "
            "`ghost users add` makes a user from a workspace."
        )
    if any(place.root.is_relative_to(searched) for searched in place.folders):
        raise ConfigError(
            f"'search.folders' holds {place.root}, so each user would find the others' memory."
        )
    try:
        (place.root / ".pool").mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot make the pool {place.root}: {error.strerror}.") from error
    return place


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
