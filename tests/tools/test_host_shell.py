import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

import pytest
from wire import Loopback

from ghost.base.config import Shell
from ghost.base.workspace import Workspace
from ghost.tools.shells import bubblewrap

real = pytest.mark.skipif(
    not shutil.which("bwrap") and not os.environ.get("CI"), reason="bubblewrap is not installed"
)
SCRIPT = """ctx:call_tool("file_write", { path = "lists/new.md", content = "staged\\n" })
local out = {}
for n, command in ipairs(args.commands) do
  out[n] = ctx:call_tool("shell", { command = command, timeout_ms = args.ms })
end
return out"""


def shell(world, *commands, ms=60_000):
    run = world.script(SCRIPT, "shell file_write", args={"commands": commands, "ms": ms})
    assert run.status == "done", run.error
    return run.result


@pytest.fixture
def host(make_world):
    return make_world(shell=Shell(host=True))


def alive(mark):
    def holds(path):
        try:
            return path.read_bytes().startswith(mark.encode())
        except OSError:
            return False

    return any(map(holds, Path("/proc").glob("[0-9]*/cmdline")))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("on_host", [False, pytest.param(True, marks=real)])
def test_both_shells_see_the_same_files(make_world, tmp_path, on_host):
    world = make_world(shell=Shell(host=on_host), path=tmp_path / "workspace 0/config.toml")
    for path in ("config.toml", ".env", "lists/.env", ".git/config", ".state/x", "../outside"):
        world.write(path, "HIDDEN\n")
    for number, target in enumerate(["config.toml", ".state/x", "../outside", "lists/陶 芸.md"]):
        (world.root / f"lists/link{number}").symlink_to(world.root / target)
    world.write("lists/陶 芸.md", "clay\n")
    world.write("lists/new.md", "old\n")
    world.write("big.txt", "a" * 2**21)
    names, text, hidden, size, write = shell(
        world,
        "ls lists",
        "cat /workspace/lists/*",
        f"grep -r HIDDEN . ; cat config.toml .env .state/x {tmp_path}/outside",
        "wc -c < big.txt",
        "echo b >> big.txt",
    )
    assert (names, text) == ("link3\nnew.md\n陶 芸.md\n", "clay\nstaged\nclay\n")
    assert "HIDDEN" not in hidden and size.strip() == str(2**21) and "read-only" in write.lower()
    assert world.read("big.txt") == "a" * 2**21
    assert not [*world.root.glob(".state/rehearsals/*")]


@real
def test_real_programs_run_and_scratch_lasts_for_the_run(host):
    assert shell(
        host,
        "cp /bin/echo /tmp/say; echo a >&2; echo b > /dev/stderr; exit 3",
        "/tmp/say hello",
        "head -c 40M /dev/zero 2>&1 > /tmp/big | grep -c 'No space'",
    ) == ["a\nb\n[exit code 3]", "hello\n", "1\n"]
    assert shell(host, "ls -A /tmp") == [""]


@real
def test_no_environment_home_network_or_privilege(host, home, monkeypatch):
    monkeypatch.setenv("KILN", "HIDDEN")
    with Loopback(lambda received: (200, {}, "")) as server:
        port = server.address.rpartition(":")[2]
        environment, folder, network, powers, writable = shell(
            host,
            "env; cat /proc/*/environ",
            f"ls {home}",
            f"echo > /dev/tcp/127.0.0.1/{port}",
            "grep CapEff /proc/self/status",
            "for d in / /dev /dev/shm /usr/bin /workspace /tmp; do test -w $d && echo $d; done",
        )
    assert "HIDDEN" not in environment and "HOME=/tmp" in environment
    assert "No such file" in folder and "[exit code 1]" in network
    assert (powers.split(), writable) == (["CapEff:", "0" * 16], "/tmp\n")


@real
def test_a_private_place_among_the_system_files_is_covered(host, tmp_path, monkeypatch):
    host.write("../config.toml", "HIDDEN")
    host.write(".state/x", "HIDDEN")
    host.write("../open.txt", "open")
    monkeypatch.setattr(bubblewrap, "_SYSTEM", [*bubblewrap._SYSTEM, str(tmp_path)])
    shell = bubblewrap.HostShell(Workspace.at(host.root), [tmp_path / "config.toml"])
    options = shell._options(host.root / "notes")
    options[options.index("--size") + 3] = "/scratch"  # the test's files lie under /tmp
    command = ["bwrap", *options, "grep", "-rhs", "-e", "HIDDEN", "-e", "open", tmp_path]
    assert subprocess.run(command, capture_output=True).stdout == b"open\n"


@real
@pytest.mark.parametrize(
    ("command", "ms", "message"),
    [
        ("sleep 100", 500, "timeout after 0.5 s"),
        ("yes", 60_000, "printed more than 16 MB"),
        ("for n in {1..30}; do sleep 100 & done; wait", 60_000, "more than 20 processes"),
        (
            "for n in 1 2 3; do dd if=/dev/zero bs=40M count=1 | sleep 100 & done; wait",
            60_000,
            "memory limit of 64 MB",
        ),
        ("dd if=/dev/zero of=/dev/null bs=100M count=1", 60_000, "memory exhausted"),
        ("true", 60_000, ""),
    ],
)
def test_bounds_hold_and_no_process_is_left(host, monkeypatch, command, ms, message):
    monkeypatch.setattr(bubblewrap, "MAX_MEMORY_BYTES", 64 * 2**20)
    monkeypatch.setattr(bubblewrap, "MAX_PROCESSES", 20)
    mark = uuid4().hex
    (output,) = shell(host, f"(exec -a {mark} sleep 100) & {command}", ms=ms)
    assert message in output and len(output) < 30_000
    eventually(lambda: not alive(mark))


@real
def test_a_command_dies_with_its_host(host):
    mark = uuid4().hex
    code = (
        "import sys; from ghost.base.workspace import Workspace;"
        "from ghost.tools.shells.bubblewrap import Command, HostShell;"
        "HostShell(Workspace.at(sys.argv[1]), []).run(Command(sys.argv[2], '/', 100), {})"
    )
    with subprocess.Popen([sys.executable, "-c", code, host.root, f"exec -a {mark} sleep 99"]) as p:
        try:
            eventually(lambda: alive(mark))
        finally:
            p.kill()
    eventually(lambda: not alive(mark))


@pytest.mark.parametrize("problem", ["not installed", "no permission"])
def test_without_a_working_bubblewrap_it_refuses(host, tmp_path, monkeypatch, problem):
    monkeypatch.setenv("PATH", str(tmp_path))
    if problem == "no permission":
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1\n")
        (tmp_path / "bwrap").chmod(0o755)
    error = host.script('ctx:call_tool("shell", { command = "ls" })', "shell").error
    assert problem in error and "apt install bubblewrap" in error
