import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from ghost.base.errors import ConfigError
from ghost.web import server
from ghost.web.rendering import duration, near


@contextmanager
def serve(root, *options):
    command = [sys.executable, "-m", "ghost", "serve", "--workspace", root, "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield httpx.URL(process.stdout.readline().strip())
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_printed_address_opens_the_page_and_the_api(tmp_path):
    with httpx.Client(trust_env=False, timeout=30, follow_redirects=True) as client:
        with serve(tmp_path / "w") as url:
            assert url.host == "127.0.0.1"
            assert "<title>Home" in client.get(url).text
            bearer = {"authorization": f"Bearer {url.params['token']}"}
            assert httpx.get(url.join("/api/runs"), headers=bearer, trust_env=False).json() == []
        with serve(tmp_path / "w", "--new-token") as renewed:
            assert client.get(renewed.join("/")).status_code == 401
            assert client.get(renewed.join("/api/runs"), headers=bearer).status_code == 401


def test_a_taken_port_is_an_error_only_if_it_was_named(world, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port, notes = other.getsockname()[1], []
        with (
            pytest.raises(ConfigError, match=f"port {port}.*--port"),
            server.serving(world.ghost, "t" * 32, port, notes.append),
        ):
            pass
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.serving(world.ghost, "t" * 32, None, notes.append) as address:
            assert notes == [
                f"Port {port} is taken, so the page is on port {httpx.URL(address).port}."
            ]


@pytest.mark.parametrize(
    ("minutes", "text"),
    [
        (0, "just now"),
        (-5, "5 min ago"),
        (59, "in 59 min"),
        (-120, "today 07:00"),
        (-600, "yesterday 23:00"),
        (1080, "tomorrow 03:00"),
        (-3 * 1440, "7 Mar, 09:00"),
        (-365 * 1440, "10 Mar 2025, 09:00"),
    ],
)
def test_times_are_relative_while_they_are_near(minutes, text):
    now = datetime(2026, 3, 10, 9, tzinfo=UTC)
    assert near(now + timedelta(minutes=minutes), now) == text


def test_durations():
    lengths = [0.094, 0.9999, 59.99, 80, 3700]
    assert [*map(duration, lengths)] == ["94 ms", "1.0 s", "1 min 0 s", "1 min 20 s", "1 h 1 min"]
