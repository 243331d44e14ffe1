import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from ghost.base.errors import ConfigError
from ghost.web import server
from ghost.web.rendering import duration, near
from ghost.web.token import token_of


def command(root, *options):
    return [sys.executable, "-m", "ghost", "serve", "--workspace", root, *options]


@contextmanager
def serve(root, *options):
    line = command(root, "--port=0", *options)
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield httpx.URL(process.stdout.readline().strip())
        finally:
            process.terminate()
    assert process.returncode == 0


def renew(root, port):
    line = command(root, f"--port={port}", "--new-token")
    return subprocess.run(line, capture_output=True, text=True, timeout=60, check=False)


def ask(url, token):
    headers = {"authorization": f"Bearer {token}"}
    return httpx.get(url.join("/api/runs"), headers=headers, trust_env=False, timeout=30)


def test_the_printed_token_opens_the_api_until_it_is_renewed(tmp_path):
    with serve(tmp_path / "w") as url:
        assert url.host == "127.0.0.1" and ask(url, url.params["token"]).json() == []
    with serve(tmp_path / "w", "--new-token") as renewed:
        assert ask(renewed, url.params["token"]).status_code == 401
        assert ask(renewed, renewed.params["token"]).json() == []


def test_a_new_token_locks_the_old_one_and_its_tabs_out_of_a_running_server(tmp_path, browser):
    with serve(tmp_path / "w") as url, browser.new_context() as context:
        tab = context.new_page()
        tab.goto(str(url), wait_until="commit")
        expect(tab).to_have_title("Home · Ghost")
        done = renew(tmp_path / "w", url.port)
        assert ask(url, url.params["token"]).status_code == 401
        renewed = httpx.URL(done.stdout.strip())
        assert (done.returncode, renewed.port) == (0, url.port)
        assert ask(url, renewed.params["token"]).json() == []
        expect(tab).to_have_title("Locked · Ghost")
        tab = context.new_page()  # the locked one may still reload itself
        tab.goto(str(renewed), wait_until="commit")
        expect(tab).to_have_title("Home · Ghost")
        (tmp_path / "w/.state/token").unlink()
        assert ask(url, "x").status_code == ask(url, renewed.params["token"]).status_code == 401


def test_a_taken_port_leaves_the_token_as_it_was(world):
    token = token_of(world.root)
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = renew(world.root, other.getsockname()[1])
    assert token_of(world.root) == token
    assert done.returncode and "The token was not changed" in done.stderr


def test_requests_under_way_end_with_their_token(world, monkeypatch):
    def slowly():
        yield b'{"chat": "kiln", "role": "user", '
        time.sleep(0.2)  # so that the server has let the request in
        token_of(world.root, renew=True)
        yield b'"content": "Too late."}'

    with server.serving(world.ghost, 0, print) as address:
        url = httpx.URL(address)
        headers = {"authorization": f"Bearer {url.params['token']}"}
        late = httpx.post(
            url.join("/api/record"), content=slowly(), headers=headers, trust_env=False
        )
        assert late.status_code == 401 and world.ghost.chats() == []
        monkeypatch.setattr(world.ghost, "runs", lambda _: [token_of(world.root, renew=True)][:0])
        assert ask(url, token_of(world.root)).status_code == 401


def test_a_taken_port_is_an_error_only_if_it_was_named(world, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port, notes = other.getsockname()[1], []
        with (
            pytest.raises(ConfigError, match=f"port {port}.*--port"),
            server.serving(world.ghost, port, notes.append),
        ):
            pass
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.serving(world.ghost, None, notes.append) as address:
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


@pytest.mark.parametrize("is_journal", [False, True])
def test_no_log_that_others_read_gets_the_token(tmp_path, is_journal):
    (log := tmp_path / "log").touch()
    log.chmod(0o644)
    stream = {"JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino * is_journal}"}
    with serve(tmp_path / "w") as url, log.open("w") as output:
        line = command(tmp_path / "w", "--new-token")
        subprocess.run(line, stdout=output, env=os.environ | stream, timeout=60, check=True)
    assert log.read_text().startswith(f"http://127.0.0.1:{url.port}/")
    assert (token_of(tmp_path / "w") in log.read_text()) != is_journal
    assert is_journal or log.stat().st_mode & 0o777 == 0o600
