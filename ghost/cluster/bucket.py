"""An S3-compatible bucket, with the conditional write on which all else rests."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from obstore import exceptions
from obstore.store import S3Store

from ghost.base.config import Cluster
from ghost.base.errors import ConfigError, StorageError
from ghost.base.text import one_line

if TYPE_CHECKING:
    from obstore import PutMode

SMALL_SECONDS = 20
LARGE_SECONDS = 600
MAX_TRIES = 30
_NOT_FOUND = FileNotFoundError, exceptions.NotFoundError


class Stored(NamedTuple):
    data: bytes
    etag: str


def back_off(attempt: int) -> None:
    """Let the others that lost a race go at another moment."""
    time.sleep(random.uniform(0, min(0.01 * 2**attempt, 0.5)))


def secret(variable: str, setting: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise ConfigError(f"The variable {variable} is not set (cluster.{setting} in the config).")
    return value


class Bucket:
    def __init__(self, settings: Cluster) -> None:
        self.address = settings.store.rstrip("/")
        endpoint = settings.endpoint or os.environ.get("AWS_ENDPOINT_URL")
        if not endpoint:
            raise ConfigError(
                "The bucket has no address. Set cluster.endpoint in the config, such as "
                '"https://s3.eu-west-1.amazonaws.com", or AWS_ENDPOINT_URL.'
            )
        name, _, prefix = self.address.removeprefix("s3://").partition("/")

        def connect(seconds: float) -> S3Store:
            # With keys given, the client looks for none on the network.
            return S3Store(
                name,
                prefix=prefix or None,
                endpoint=endpoint.rstrip("/"),
                aws_endpoint_url_s3=endpoint.rstrip("/"),  # or that variable would come first
                region=settings.region or os.environ.get("AWS_REGION") or "us-east-1",
                access_key_id=secret(settings.access_key_env, "access_key_env"),
                secret_access_key=secret(settings.secret_key_env, "secret_key_env"),
                client_options={"allow_http": True, "timeout": timedelta(seconds=seconds)},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=SMALL_SECONDS)},
            )

        self._small, self._large = connect(SMALL_SECONDS), connect(LARGE_SECONDS)

    def get(self, name: str, *, large: bool = False) -> Stored | None:
        with self._translated():
            try:
                found = (self._large if large else self._small).get(name)
            except _NOT_FOUND as error:
                if "NoSuchBucket" in str(error):  # or every user would seem to be deleted
                    raise
                return None
            etag = found.meta["e_tag"] or ""
            return Stored(bytes(found.bytes()), etag)

    def etag(self, name: str) -> str | None:
        with self._translated(), suppress(*_NOT_FOUND):
            return self._small.head(name)["e_tag"]
        return None

    def put(self, name: str, data: bytes) -> None:
        with self._translated():
            (self._large if len(data) > 2**20 else self._small).put(name, data)

    def swap(self, name: str, data: bytes, etag: str | None) -> bool:
        """Write only if the object still has that tag, or with None, only if there is none.

        The client repeats requests, so after False or an error the write may yet have been made.
        """
        mode: PutMode = "create" if etag is None else {"e_tag": etag}
        refusals = exceptions.PreconditionError, exceptions.AlreadyExistsError, FileNotFoundError
        with self._translated(), suppress(*refusals):
            self._small.put(name, data, mode=mode, use_multipart=False)
            return True
        return False

    def update(self, name: str, change: Callable[[bytes | None], bytes | None]) -> bytes | None:
        """Swap until it succeeds or `change` gives None, and return what the object then holds.

        A change may be made twice.
        """
        problem = StorageError(f"Too many processes are changing {self.address}/{name} at once.")
        for attempt in range(MAX_TRIES):
            old, etag = self.get(name) or (None, None)
            if (new := change(old)) is None:
                return old
            try:
                if self.swap(name, new, etag):
                    return new
            except StorageError as error:  # some servers answer so to those who lose a race
                problem = error
            back_off(attempt)
        raise problem

    def names(self, folder: str) -> list[str]:
        with self._translated():
            return [found["path"] for page in self._small.list(folder) for found in page]

    def delete(self, names: Sequence[str]) -> None:
        with self._translated():
            for name in names:
                with suppress(*_NOT_FOUND):
                    self._small.delete(name)

    def check(self) -> None:
        """Refuse a bucket that lets a stalled worker overwrite newer work, or keeps old heads."""
        name = f"probes/{os.urandom(8).hex()}"
        if not self.swap(name, b"1", None) or not (first := self.get(name)):
            raise StorageError(f"Cannot write to {self.address}. Check that the bucket exists.")
        try:
            with self._translated():
                version = self._small.head(name)["version"]
            answers = [self.swap(name, b"2", None), self.swap(name, b"3", first.etag)]
            answers.append(self.swap(name, b"4", first.etag))
            self.delete([name])
            answers.append(self.swap(name, b"5", first.etag))
        finally:
            self.delete([name])
        if answers != [False, True, False, False]:
            raise ConfigError(
                f"{self.address} ignores conditional writes (If-Match and If-None-Match), so it "
                "could lose memory. Use a server that honours them."
            )
        if version and self._keeps(name, version):
            raise ConfigError(
                f"{self.address} keeps old versions, and with them what users forget or delete. "
                "Suspend its versioning and delete the old versions, or use another bucket."
            )

    def _keeps(self, name: str, version: str) -> bool:
        """Some servers name versions and keep none."""
        try:
            return bytes(self._small.get(name, options={"version": version}).bytes()) == b"1"
        except exceptions.PermissionDeniedError:
            return version != "null"  # S3's name for the only one
        except (exceptions.BaseError, OSError):
            return False

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, OSError) as error:
            cause = one_line(str(error).partition("\n\nDebug source")[0])[:400]
            raise StorageError(f"Cannot use the bucket {self.address}: {cause}") from error
