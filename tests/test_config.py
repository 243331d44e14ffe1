import re
from pathlib import Path

import pytest

from ghost import Ghost
from ghost.base.config import Config, load_config
from ghost.base.errors import ConfigError

EXAMPLE = Path(__file__).parent.parent / "config.toml.example"


def load(tmp_path, text):
    (tmp_path / "config.toml").write_bytes(text.encode())
    return load_config(tmp_path / "config.toml")


def test_no_file_means_the_embedded_model_whatever_keys_are_in_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    with Ghost() as ghost:
        assert ghost._runtime.models.get().embedded


def test_the_example_is_valid_and_shows_the_defaults(tmp_path):
    config = load(tmp_path, re.sub(r"(?m)^# (?=\[|\w+ = )", "", EXAMPLE.read_text()))
    assert config.models["claude"].provider == "anthropic"
    for table in ("timing", "limits", "review", "search", "web", "reflection", "default_model"):
        assert getattr(config, table) == getattr(Config(), table)


def test_a_file_saved_on_windows_is_read(tmp_path):
    config = load(
        tmp_path, '\ufefftimezone = "europe/lisbon"\r\noperator = [42]\r\nworkspace = "w"'
    )
    assert (config.zone.key, config.operator) == ("Europe/Lisbon", ["42"])
    assert config.workspace == str(tmp_path / "w")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n[limits]\nparalel_runs = 2", r":3: 'limits.paralel_runs' .* mean 'parallel_runs'"),
        ("[limits]\nparallel_runs = 0", ":2: .* at least 1"),
        ("[limits]\nparallel_runs = true", "whole number"),
        ("[reflection]\nquiet_hours = 5", "one of: 1, 2, 3"),
        ('timezone = "Lisboa"', ":1: .*Europe/Lisbon"),
        ('[models]\ndefault = "main"', ":2: .*names no model"),
        ('[models.a]\nmodel = "x"', "needs the key 'provider'"),
        ('[models.a]\nprovider = "openai"\nmodel = "x"\nbase_url = "host:1"', ":4: .*http://"),
        ('workspace = ""', ":1: .*is empty"),
        ('workspace = "$HOME/ghost"', "Write ~"),
        ('workspace = "~my-memory"', "mean '~/my-memory'"),
        ("workspace = \u201cw\u201d", "curly quote"),
        ('[limits]\ndaily_tokens = "5"', "without quotes"),
        ("workspace = ~/ghost", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text)


def test_a_named_file_must_exist(monkeypatch, tmp_path):
    monkeypatch.setenv("GHOST_CONFIG", str(tmp_path / "gone.toml"))
    with pytest.raises(ConfigError, match=r"gone\.toml: No such file"):
        load_config()


def test_a_dead_link_is_not_taken_for_no_config(home):
    (home / ".config/ghost").mkdir(parents=True)
    (home / ".config/ghost/config.toml").symlink_to("gone")
    with pytest.raises(ConfigError, match="No such file"):
        load_config()


def test_the_argument_beats_the_environment_which_beats_the_file(monkeypatch, tmp_path):
    config = load(tmp_path, 'workspace = "file"')
    monkeypatch.setenv("GHOST_WORKSPACE", str(tmp_path / "environment"))
    for given, name in ((tmp_path / "argument", "argument"), (None, "environment")):
        with Ghost(given, config=config) as ghost:
            assert ghost.workspace.name == name
    assert not (tmp_path / "file").exists()


def test_the_judge_named_local_is_the_default_one(tmp_path):
    (tmp_path / "c.toml").write_text('[memory]\njudge = "local"\n')
    assert load_config(tmp_path / "c.toml").memory == Config().memory
