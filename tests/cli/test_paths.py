from command import ghost, ghost_json


def test_the_main_job_runs_under_odd_paths(server, tmp_path, monkeypatch):
    odd = "Ine\u0302s d'\u00c9vora [1] #%20?"  # an accent stored apart, and one composed
    home = tmp_path / odd
    config = home / ".config/ghost/config.toml"
    config.parent.mkdir(parents=True)
    text = f'\n\ntimezone = "utc"\nworkspace = "~/{odd}"\n{server.toml()}'
    config.write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("HOME", str(home))
    for name in ("GHOST_CONFIG", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    (home / f"{odd}.TXT").write_text("Date: 10 March 2026\nUser: I mix glaze.\nAI: Nice.\n")

    ghost("init")
    ghost("reflect", home / f"{odd}.TXT")
    assert "Talked about glaze." in (home / odd / "diary/2026-03-10.md").read_text()
    assert "Talked about glaze." in ghost("context", "glaze").stdout
    assert ghost_json("doctor")["ok"]
    ghost("agent", "new", "mine")
    ghost("agent", "test", "mine")
    ghost("backup", home / f"{odd}.ZIP")
    ghost("--workspace", home / f"{odd} 2", "restore", home / f"{odd}.ZIP")
    assert "Talked about" in ghost("--workspace", home / f"{odd} 2", "search", "glaze").stdout
