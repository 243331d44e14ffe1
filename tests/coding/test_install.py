import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from command import ghost, ghost_json
from hypothesis import given
from hypothesis import strategies as st
from transcribing import claude_turn, pending

from ghost.coding import install
from ghost.coding.transcripts import record_transcript

ROOT = Path(__file__).parents[2]
THEIRS = {
    "model": "opus",
    "env": {"GREETING": "olá"},
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "ghost hook && say done"}]}],
        "PostToolUse": [{"matcher": "Edit", "hooks": [{"type": "prompt", "prompt": "Check."}]}],
        "Notification": [],
    },
}


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "my claude"))
    (tmp_path / "my claude").mkdir()
    (tmp_path / "my repo").mkdir()
    monkeypatch.chdir(tmp_path / "my repo")
    return tmp_path / "my claude/settings.json"


def load(path):
    return json.loads(Path(path).read_bytes())


def test_the_plugin_and_the_command_have_the_same_hooks(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"))
    ghost("hooks", "install", "--project")
    (listed,) = load(ROOT / ".claude-plugin/marketplace.json")["plugins"]
    plugin = ROOT / listed["source"]
    assert load(plugin / ".claude-plugin/plugin.json")["name"] == listed["name"]
    assert load(plugin / "hooks/hooks.json") == {
        "hooks": install.definition("GHOST_PLUGIN=1 ghost hook")
    }
    assert load(".claude/settings.json") == {"hooks": install.definition("ghost hook")}
    events = ["SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure"]
    events += ["Stop", "SessionEnd"]
    assert list(load(".claude/settings.json")["hooks"]) == events


@pytest.mark.parametrize(("indent", "end"), [(2, "\n"), (4, "\r\n"), ("\t", "\n")])
def test_install_twice_and_remove_gives_the_same_bytes(settings, indent, end):
    before = (json.dumps(THEIRS, indent=indent, ensure_ascii=False) + "\n").replace("\n", end)
    settings.write_bytes(before.encode())
    settings.chmod(0o640)
    assert ghost_json("hooks", "install")["changed"]
    assert load(settings)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert len(load(settings)["hooks"]["Stop"]) == 2
    inode = settings.stat().st_ino
    assert not ghost_json("hooks", "install")["changed"]
    assert settings.stat().st_ino == inode
    ghost("hooks", "remove")
    assert settings.read_bytes() == before.encode()
    assert settings.stat().st_mode & 0o777 == 0o640


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def test_any_other_setting_and_hook_survives(settings):
    @given(values, st.lists(values, min_size=1, max_size=3))
    def check(other, groups):
        settings.write_text(json.dumps({"other": other, "hooks": {"Stop": groups}}))
        before = load(settings)
        install.install(settings, "ghost hook")
        install.remove(settings)
        assert load(settings) == before

    check()


def test_a_moved_ghost_is_replaced_and_its_neighbour_stays(settings):
    old = {"type": "command", "command": "'/old place/bin/ghost' hook"}
    other = {"type": "command", "command": "poltergeist hook"}
    settings.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [old, other]}]}}))
    command = ghost_json("hooks", "install")["command"]
    ours = install.definition(command)["Stop"]
    assert load(settings)["hooks"]["Stop"] == [{"hooks": [other]}, *ours]


def test_removing_from_no_file_makes_none(settings):
    assert "no hooks" in ghost("hooks", "remove").stdout
    assert not settings.exists()


@pytest.mark.parametrize("raw", [b"", b"\r\n", b"\xef\xbb\xbf{}", b'{"hooks": null}'])
def test_a_blank_file_is_filled(settings, raw):
    settings.write_bytes(raw)
    command = ghost_json("hooks", "install")["command"]
    assert load(settings) == {"hooks": install.definition(command)}


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{\n// mine\n"a": 1}', "settings.json:2: not valid JSON"),
        (b'{"a": 1,}', "not valid JSON"),
        (b'{"a": 1, "a": 2}', "given twice"),
        (b'{"a": 1e999}', "not finite"),
        (b"[]", "one JSON object"),
        (b'{"hooks": []}', "must be an object"),
        (b'{"hooks": {"Stop": {}}}', "must be a list"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_malformed_file_is_left_as_it_is(settings, raw, cause):
    settings.write_bytes(raw)
    assert cause in ghost("hooks", "install", code=1).stderr
    assert settings.read_bytes() == raw


def test_a_link_stays_one_and_a_broken_or_read_only_one_is_refused(settings, tmp_path):
    real = tmp_path / "dotfiles.json"
    settings.symlink_to(real)
    assert "missing" in ghost("hooks", "install", code=1).stderr
    real.write_text("{}")
    real.chmod(0o444)
    assert "read-only" in ghost("hooks", "install", code=1).stderr
    real.chmod(0o644)
    ghost("hooks", "install")
    assert settings.is_symlink() and "Stop" in load(real)["hooks"]


def test_a_project_link_to_elsewhere_is_refused(settings):
    Path(".claude").symlink_to(settings.parent)
    assert "out of the project" in ghost("hooks", "install", "--project", code=1).stderr
    assert not settings.exists()


@pytest.mark.parametrize("fault", ["full disk", "other writer"])
def test_a_failed_write_loses_nothing(settings, monkeypatch, fault):
    def sync(_):
        if fault == "full disk":
            raise OSError(28, "No space left on device")
        settings.write_text('{"a": 2}')

    ghost("init")
    settings.write_text('{"a": 1}')
    monkeypatch.setattr(os, "fsync", sync)
    ghost("hooks", "install", code=1)
    assert load(settings) == {"a": 1 if fault == "full disk" else 2}
    assert list(settings.parent.iterdir()) == [settings]


@pytest.mark.parametrize("name", ["ghost", "python"])
def test_the_command_runs_off_the_path_and_with_spaces(tmp_path, monkeypatch, name):
    program = tmp_path / "Ana's tools" / name
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho "$GHOST_WORKSPACE|$*"\n')
    program.chmod(0o755)
    real = sysconfig.get_path
    fake = {"scripts": str(program.parent)}
    monkeypatch.setattr(sysconfig, "get_path", lambda key, *a: fake.get(key) or real(key, *a))
    monkeypatch.setattr(sys, "executable", str(program))
    workspace = tmp_path / "my $memory"
    result = ghost("hooks", "install", "--project", "--workspace", workspace)
    assert "others may not have" in result.stderr
    command = load(".claude/settings.json")["hooks"]["Stop"][0]["hooks"][0]["command"]
    said = subprocess.check_output(command, shell=True, text=True, env={"PATH": ""})
    assert said == f"{workspace}|{'-P -m ghost ' * (name == 'python')}hook\n"
    ghost("hooks", "remove", "--project")
    assert load(".claude/settings.json") == {}


def test_local_leaves_the_shared_and_the_user_file_alone(settings):
    ghost("hooks", "install", "--local")
    assert [path.name for path in Path(".claude").iterdir()] == ["settings.local.json"]
    assert not settings.exists()


def test_it_warns_of_the_plugin_and_of_disabled_hooks(settings):
    settings.write_text('{"enabledPlugins": {"ghost@ghost-memory": true}, "disableAllHooks": true}')
    warnings = ghost("hooks", "install").stderr
    assert "plugin" not in warnings and "disableAllHooks" in warnings
    assert "plugin" in ghost("hooks", "remove").stderr


def test_installing_is_where_history_ends(world, tmp_path):
    path = claude_turn(tmp_path / "s1.jsonl", "Before.")
    ghost("hooks", "install", "--workspace", world.root)
    claude_turn(path, "Interrupted.")
    record_transcript(world.runtime, claude_turn(path, "Finished."))
    assert pending(world, "s1") == ["Interrupted.", "Finished."]
