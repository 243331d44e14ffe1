"""What a user meets before the first run: examples, completion, and a workspace made unasked."""

import plistlib
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from command import ghost, ghost_json

from ghost.cli import cli

EXAMPLES = Path(__file__).parents[2] / "examples"


def offers(line):
    words = f"ghost {line}".split(" ")
    asked = {"_GHOST_COMPLETE": "bash_complete", "COMP_WORDS": " ".join(words)}
    asked["COMP_CWORD"] = str(len(words) - 1)
    result = CliRunner().invoke(cli, prog_name="ghost", env=asked, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return [offer.removeprefix("plain,") for offer in result.stdout.split()]


def test_a_workspace_made_unasked_is_named_once(tmp_path):
    first, second = (ghost("--workspace", tmp_path / "typo", "runs", "--json") for _ in range(2))
    assert first.stderr == f"Made a new workspace at {tmp_path / 'typo'}\n"
    assert (first.stdout, second.stderr) == ("[]\n", "")
    assert "Made a new" in ghost("--workspace", tmp_path / "other", "chat", input="").stderr


@pytest.mark.parametrize("option", ["--workspace", "--config"])
def test_an_empty_place_is_not_the_default(option, home):
    assert "empty" in ghost(option, "", "runs", code=2).stderr
    assert list(home.iterdir()) == []


def test_the_examples_run_and_replace_nothing(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    added = ghost_json("examples")["added"]
    assert {"kiln.jsonl", "config.toml.example", "service/ghost.service"} <= set(added)
    assert not (tmp_path / "w").exists()
    assert ghost_json("reflect", "examples/kiln.jsonl")[0]["status"] == "done"
    Path("examples/kiln.jsonl").write_text("mine")
    assert ghost_json("examples")["added"] == []
    assert Path("examples/kiln.jsonl").read_text() == "mine"
    assert "Name another" in ghost("examples", "examples/kiln.jsonl/below", code=1).stderr


def test_completion_offers_agents_runs_chats_and_paths(server, tmp_path):
    (run,) = ghost_json("reflect", EXAMPLES / "kiln.jsonl")
    ghost("agent", "new", "mine")
    (tmp_path / "odd.jsonl").write_text('{"chat": "k;ls", "role": "user", "content": "Hi"}')
    ghost("import", tmp_path / "odd.jsonl")
    assert offers("refl") == ["reflect"]
    assert offers("run mi") == offers("agent test mi") == offers("agent replay mi") == ["mine"]
    assert offers("show ") == offers(f"undo {run['id'][:2]}") == [run["id"]]
    assert offers("forget --chat k") == ["kiln"]
    assert offers("reflect ex") == ["file,ex"] and offers("--workspace w") == ["dir,w"]
    assert offers(f"--workspace {tmp_path}/new show ") == []
    assert offers(f"show --workspace {tmp_path}/new ") == []


def test_completion_makes_nothing_and_is_silent_on_faults(home, tmp_path):
    assert offers("show ") == [] and "chat-reflection" in offers("run ")
    assert list(home.iterdir()) == []
    (tmp_path / ".state").mkdir()
    (tmp_path / ".state/ghost.db").write_text("not a database")
    (tmp_path / "bad.toml").write_text("[")
    assert offers(f"--workspace {tmp_path} show ") == []
    assert offers(f"--config {tmp_path}/bad.toml run ") == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_its_script(shell):
    assert f"_GHOST_COMPLETE={shell}_complete" in ghost("completion", shell).stdout


def test_the_launchd_agent_passes_keys_and_logs_no_address(home):
    agent = plistlib.loads((EXAMPLES / "service/local.ghost.plist").read_bytes())
    for folder in ("Library/Logs", ".local/bin", ".config/ghost"):
        (home / folder).mkdir(parents=True)
    (home / ".config/ghost/env").write_text("MY_KEY=abc\n")
    (program := home / ".local/bin/ghost").write_text('#!/bin/sh\necho url; echo "$1 $MY_KEY" >&2')
    program.chmod(0o700)
    assert subprocess.check_output(agent["ProgramArguments"]) == b""
    assert (home / "Library/Logs/ghost.log").read_text() == "serve abc\n"
