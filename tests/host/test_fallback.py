from datetime import timedelta

import pytest
from harness import LATER
from wire import WireServer, error

from ghost import Config, ConfigError, Ghost, ModelConfig, ProviderError, Reply
from ghost.base.config import load_config
from ghost.models import fallback

AGENT = """run = function(ctx)
  return { ctx:ask({ prompt = "Cone?" }), ctx.model.context_window, ctx.model.small }
end"""


@pytest.fixture
def chain(world):
    """`main` falls back to `spare`, whose own list names `other`."""
    world.agent("chat-reflection", AGENT)
    models = {
        "main": ModelConfig("python", fallback=["spare"]),
        "spare": ModelConfig("python", context_window=4096, small=True, fallback=["other", "main"]),
        "other": ModelConfig("python"),
    }
    config = Config(timezone="UTC", models=models, default_model="main")
    with Ghost(world.root, config=config) as g:
        g.asked, g.faults = [], {}
        for alias in models:

            def model(request, alias=alias):
                g.asked.append(alias)
                if alias in g.faults:
                    raise g.faults[alias]
                return alias

            g.add_model(model, alias)
        yield g


def test_the_next_model_serves_at_its_own_size_until_the_first_has_rested(chain, monkeypatch):
    chain.faults["main"] = ProviderError("down")
    for _ in range(2):
        run = chain.run("chat-reflection")
        assert (run.status, run.attempts, run.result) == ("done", 0, ["spare", 4096, True])
    assert chain.asked == ["main", "spare", "spare"]
    chain.faults.clear()
    clock = fallback.time.monotonic
    later = type("Later", (), {"monotonic": lambda: clock() + fallback.REST_SECONDS})
    monkeypatch.setattr(fallback, "time", later)
    assert chain.run("chat-reflection").result[0] == "main"


def test_other_faults_do_not_fall_back(chain):
    chain.faults["main"] = ValueError("bug")
    assert chain.run("chat-reflection").status == "failed" and chain.asked == ["main"]


def test_a_long_outage_spends_no_attempt_and_reaches_no_unlisted_model(chain, world):
    chain.faults = dict.fromkeys(["main", "spare"], ProviderError("down"))
    world.say("We fire at cone 6.")
    for days in range(10):
        (run,) = chain.tick(LATER + timedelta(days=days))
        assert (run.status, run.attempts, run.stopped_by) == ("queued", 0, "provider")
    assert chain.asked == ["main", "spare"] * 10


@pytest.mark.parametrize(("daily", "status", "metered"), [(100_000, "done", 12), (0, "queued", 0)])
def test_a_paid_fallback_is_metered_and_logged_as_itself(world, tmp_path, daily, status, metered):
    world.agent("a", AGENT)
    with (
        WireServer("openai", [error(401, "No.")]) as free,
        WireServer("anthropic", [Reply("Six.", tokens_in=10, tokens_out=2)], model="paid") as paid,
    ):
        (path := tmp_path / "config.toml").write_text(
            f'{free.toml()}fallback = ["paid"]\n[models.paid]\nprovider = "anthropic"\n'
            f'model = "paid"\nbase_url = "{paid.url}"\nmetered = true\n'
            f"[limits]\ndaily_tokens = {daily}\n"
        )
        with Ghost(world.root, config=path) as g:
            run = g.run("a")
            assert (run.status, g.status().tokens_metered) == (status, metered)
            steps = g.show(run.id).steps
    assert [s.data["model"] for s in steps if s.kind == "model"] == ["paid"] * len(paid.requests)
    assert len(paid.requests) == (status == "done")
    assert any("starts again on 'paid'" in step.data.get("text", "") for step in steps)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('["locl"]', "Did you mean 'local'"),
        ('["main"]', "each named once"),
        ('["local", "local"]', "each named once"),
        ('"local"', "must be a list"),
    ],
)
def test_a_bad_list_names_its_line(tmp_path, value, message):
    path = tmp_path / "config.toml"
    path.write_text(f'[models.main]\nprovider = "python"\nfallback = {value}\n')
    with pytest.raises(ConfigError, match=f":3: .*{message}"):
        load_config(path)
