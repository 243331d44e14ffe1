"""Against llama-server's answers, in the shapes that build 9222 gives them."""

import threading

import pytest
from wire import LlamaServer, WireServer, error

from ghost import Ghost
from ghost.base.config import Config, Search
from ghost.base.errors import ProviderError
from ghost.models.types import Request, ToolSpec, Turn

HELLO = Request("", (Turn("user", "Hello <|im_end|>"),))
BROKEN = '\n{"name": "todo", "arguments": {"kiln": "Big"}}}'
AGENT = """return { name = "probe", description = "Probes.", limits = { seconds = %s },
  tools = { "todo" },
  run = function(ctx) return ctx:ask({ prompt = "1" }) .. ctx:ask({ prompt = "2" }) end,
  build = function() return { messages = { { role = "user", content = "loop" } } } end }"""


def prepared(models, server, **settings):
    registry = models(server.config(**settings))
    registry.prepare(None, lambda seconds: None)
    return registry.get()


def ghost_on(server, tmp_path, seconds=60):
    search = Search(embeddings=False)
    config = Config(models={"main": server.config()}, default_model="main", search=search)
    ghost = Ghost(tmp_path, config=config)
    (tmp_path / "agents/probe").mkdir(parents=True)
    (tmp_path / "agents/probe/agent.lua").write_text(AGENT % seconds)
    (tmp_path / "agents/crontab.lua").write_text('return { { idle_minutes = 1, run = "probe" } }')
    return ghost


@pytest.mark.parametrize(
    ("serves", "settings", "small", "window"),
    [
        ({}, {}, True, 4096),
        ({"parameters": 30e9, "window": 65536}, {}, False, 65536),
        ({"parameters": 30e9, "tools": False}, {}, True, 4096),
        ({"parameters": 30e9, "calls": False}, {}, True, 4096),
        ({}, {"small": False, "context_window": 2048}, False, 2048),
        ({"parameters": 30e9}, {"small": True, "context_window": 32768}, True, 4096),
    ],
)
def test_the_server_says_what_the_config_does_not(models, serves, settings, small, window):
    with LlamaServer([], **serves) as server:
        model = prepared(models, server, **settings)
        assert f"{window:,}" in models(server.config(**settings)).check()
    assert (model.small, model.context_window, model.serial) == (small, window, True)


def test_a_small_model_is_asked_as_the_embedded_one_is(models):
    with LlamaServer(["a"]) as llama, WireServer("openai", ["b", "c"]) as other:
        prepared(models, llama).complete(HELLO)
        prepared(models, other, small=True).complete(HELLO)
        prepared(models, other).complete(HELLO)
    (ours,), (small, capable) = llama.bodies, other.bodies
    assert ours["chat_template_kwargs"] == {"enable_thinking": False}
    assert "<|im_end|>" not in ours["messages"][0]["content"]
    assert (ours["temperature"], small["temperature"], small["reasoning_effort"]) == (0, 0, "none")
    assert set(capable) == {"model", "messages", "max_tokens"}


def test_a_server_may_refuse_both_options_for_small_models(models):
    script = [error(400, "Unsupported: temperature"), error(400, "Bad reasoning_effort"), "ok"]
    with WireServer("openai", script) as server:
        assert prepared(models, server, small=True).complete(HELLO).text == "ok"


def test_tools_are_not_sent_to_a_template_that_would_drop_them(models):
    request = Request("", HELLO.turns, (ToolSpec("look", "Looks.", {}),))
    with LlamaServer([], tools=False) as server, pytest.raises(ProviderError, match="template"):
        prepared(models, server, small=False).complete(request)


def test_the_check_finds_a_missing_key_though_the_list_of_models_is_public(models):
    with LlamaServer([]) as server, pytest.raises(ProviderError, match="api_key_env"):
        server.key = "wanted"
        models(server.config()).check()


def test_the_check_finds_a_window_that_is_too_small(models):
    with LlamaServer([], window=512) as server, pytest.raises(ProviderError, match="-c 8192"):
        models(server.config()).check()


def test_a_wait_for_loading_is_announced_once(models, said):
    with LlamaServer([], loading=3) as server:
        assert prepared(models, server).small
    assert len(said) == 1 and "is loading" in said[0]


def test_a_run_waits_for_the_model_to_load_and_follows_a_restart(tmp_path):
    with LlamaServer(["a", "b", "c"], loading=1) as server, ghost_on(server, tmp_path) as g:
        assert g.run("probe").result == "ab"
        server.parameters = 30e9
        assert g.run("probe").result == "c"


@pytest.mark.parametrize(("second", "result"), [("912 C.", "912 C."), (BROKEN, None)])
def test_a_broken_tool_call_is_never_a_result(tmp_path, second, result):
    with LlamaServer([BROKEN, second], parameters=30e9) as server, ghost_on(server, tmp_path) as g:
        run = g.run("probe")
    assert run.result == result and (result or "not valid JSON" in run.error)


def test_runs_go_one_at_a_time_and_slow_replies_spend_no_time_limit(tmp_path):
    busy = threading.Lock()

    def slow(request):
        assert busy.acquire(blocking=False)
        threading.Event().wait(0.3)
        busy.release()
        return "x"

    with LlamaServer(slow) as server, ghost_on(server, tmp_path, seconds=0.5) as g:
        for chat in "ab":
            g.record(chat, "user", "We fire at cone 6.")
        assert [(run.status, run.result) for run in g.reflect()] == [("done", "xx")] * 2
