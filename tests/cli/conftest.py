import pytest
from harness import diary, once
from wire import WireServer


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A model on loopback, named in the config. Set `server.play` to change what it does."""
    with WireServer("openai", lambda request: server.play(request)) as server:
        server.play = once(diary("Talked about glaze."))
        (tmp_path / "config.toml").write_text('timezone = "UTC"\nworkspace = "w"\n' + server.toml())
        monkeypatch.setenv("GHOST_CONFIG", str(tmp_path / "config.toml"))
        yield server
