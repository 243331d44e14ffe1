"""Each hosted provider, from a run to the wire, against a mock that enforces its rules."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

import providers
import pytest
from harness import LATER, call, calls
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from providers import ANSWER, KEY, KEY_ENV, PROMPT, SERVERS, THINKING
from wire import Loopback, WireServer, error, events

from ghost import Ghost, GhostError, ProviderError, Reply, Request, ToolCall, ToolSpec, Turn
from ghost.base.config import Config, Limits, ModelConfig, Price
from ghost.models.hosted import HostedModel

each = pytest.mark.parametrize("kind", SERVERS.values(), ids=SERVERS)
each_and_plain = pytest.mark.parametrize("kind", [*SERVERS.values(), providers.Chat])
HELLO = Request("Be brief.", (Turn("user", "Hello"),))
SHAPE = '{ type = "object", required = { "n" }, properties = { n = { type = "integer" } } }'
ASK = f'run = function(ctx) return ctx:ask({{ prompt = "How many?", schema = {SHAPE}, %s }}).n end'
LOOP = """
  custom_tools = { look = { description = "Looks.", parameters = { type = "object" },
    handler = function() return string.rep("clay ", 600) end } },
  on_end_turn = function(state) return state.iteration == 2 and "Look again." or nil end,
  build = function(ctx)
    local messages = ctx:call_tools({ { "look", {} } })
    return { system_prompt = "Look.", messages = messages }
  end"""


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_ENV, KEY)
    monkeypatch.setattr("ghost.models.endpoint.PAUSES_SECONDS", (0.001, 0.001))


@pytest.fixture
def ghost_of(tmp_path):
    """A Ghost on these settings, with one agent, `a`."""
    with ExitStack() as stack:

        def make(settings, agent="", **config):
            config = Config(models={"main": settings}, default_model="main", **config)
            ghost = stack.enter_context(Ghost(tmp_path / "w", config=config))
            (folder := tmp_path / "w/agents/a").mkdir(exist_ok=True)
            source = f'return {{ name = "a", description = "A test.", {agent} }}'
            (folder / "agent.lua").write_text(source)
            return ghost

        yield make


def looking(number):
    return calls(ToolCall(f"signed{number}", "look", {}))


@each
def test_a_tool_loop_returns_reasoning_and_outlives_a_shortened_history(ghost_of, kind):
    script = [looking(0), "Enough?", *map(looking, range(1, 6)), "Done."]
    with kind(script) as server:
        run = ghost_of(server.config(context_window=6000), LOOP).run("a")
    assert (run.error, run.result, server.refusals) == (None, "Done.", [])
    assert (run.tokens_in, run.tokens_out) == (8 * PROMPT, 8 * (THINKING + ANSWER))
    signed = json.dumps(server.requests[1])
    assert "ignature" in signed or "encrypted_content" in signed or "Thinking of" in signed
    assert "[cut: " in json.dumps(server.requests[-1])
    assert run.cost > 0


@each
def test_thinking_does_not_use_up_a_short_answer(ghost_of, kind):
    with kind(['{"n": 2}']) as server:
        run = ghost_of(server.config(), ASK % "max_tokens = 700").run("a")
    assert (run.error, run.result, len(server.requests)) == (None, 2, 1)


@each
def test_a_chat_streams_and_shows_a_reply_that_was_cut_off(ghost_of, kind):
    script = [calls(call("knowledge_search", query="é")), Reply("You sound over", truncated=True)]
    shown = []
    with kind([*script, "You sound overloaded."]) as server:
        ghost = ghost_of(server.config())
        cut = ghost.chat("c", "I have too much on", on_text=shown.append)
        whole = ghost.chat("c", "Sorry?", on_text=len)
    assert "".join(shown) == cut.text == "You sound over\n\n[Cut off at the length limit.]"
    assert len(shown) > 2 and cut.run.tokens_out == 2 * (THINKING + ANSWER)
    assert (whole.text, server.refusals) == ("You sound overloaded.", [])


@each
def test_a_chatbots_tool_loop_image_and_settings_arrive(ghost_of, kind):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgoA"}}
    asked = Turn("user", "What is it?", parts=({"type": "text", "text": "What is it?"}, image))
    tools = (ToolSpec("look", "Looks.", {"type": "object"}),)
    request = Request("Be brief.", (asked,), tools, options={"max_tokens": 2345})
    with kind([looking(0), "A vase.", "Bye."]) as server:
        ghost = ghost_of(server.config())
        ghost.remember("What it is, is a vase.", note="Vase")
        (made,) = ghost.relay(request).tool_calls
        turns = (asked, Turn("assistant", "", (made,)), Turn("tool", "clay", (), made.id))
        assert ghost.relay(replace(request, turns=turns)).text == "A vase."
        turns += (Turn("assistant", "A vase."), Turn("user", "Thanks"))
        assert ghost.relay(replace(request, turns=turns)).text == "Bye."
    assert not server.refusals
    sent = json.dumps(server.requests[1])
    assert all(word in sent for word in ("iVBORw0KGgoA", "2345", "Be brief.", "is a vase"))
    assert "ignature" in sent or "encrypted_content" in sent or "Thinking of" in sent


@each
def test_only_the_named_key_is_sent(models, monkeypatch, kind):
    for prefix in ("OPENAI", "ANTHROPIC", "GOOGLE", "OPENROUTER", "DEEPSEEK", "AZURE_OPENAI"):
        for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "APP_TITLE"):
            monkeypatch.setenv(f"{prefix}_{name}", "unnamed-secret")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "x-token: unnamed-secret")
    with kind(["ok"]) as server:
        assert models(server.config()).get().complete(HELLO).text == "ok"
        with pytest.raises(ProviderError, match=r"Set models\.main\.api_key_env"):
            models(server.config(api_key_env="")).get().complete(HELLO)
    assert "unnamed-secret" not in str(server.received)
    assert server.requests[0].get("store", False) is False


@each
def test_faults_are_tried_again_and_named(models, kind):
    busy, broke = error(503, "Busy", code=503), error(402, "Insufficient credit", code=402)
    with kind([busy, "ok", broke]) as server:
        model = models(server.config()).get()
        assert model.complete(HELLO).text == "ok"
        with pytest.raises(ProviderError, match="no credit"):
            model.complete(HELLO)
    assert len(server.requests) == 3


@each
def test_the_check_knows_the_key_and_the_name_and_spends_nothing(models, monkeypatch, kind):
    with kind([]) as server:
        assert models(server.config()).check("main").startswith(f"{kind.model} at")
        with pytest.raises(ProviderError, match=r"models\.main\.model"):
            models(server.config(model=f"{kind.model}x")).check("main")
        monkeypatch.setenv(KEY_ENV, "wrong")
        with pytest.raises(ProviderError, match="valid API key"):
            models(server.config()).check("main")
    assert not server.requests


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "azure"])
@pytest.mark.parametrize("answer", [(404, {}, "Nothing"), (200, {}, {"ok": 1}), (400, {}, "No")])
def test_a_port_that_is_no_model_server_fails_the_check(models, provider, answer):
    with Loopback(lambda received: answer) as server, pytest.raises(GhostError, match="'main'"):
        models(ModelConfig(provider, "m", server.address)).check("main")


@pytest.mark.parametrize("kind", [providers.Mistral, providers.Bedrock])
def test_a_provider_from_an_extra(ghost_of, monkeypatch, tmp_path, kind):
    with kind([looking(0), "Enough?", "Done."]) as server:
        server.secure(tmp_path / "ca.pem")  # boto3 sends a key over nothing else
        for name in ("AWS_CA_BUNDLE", "SSL_CERT_FILE"):
            monkeypatch.setenv(name, str(tmp_path / "ca.pem"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        run = ghost_of(server.config(), LOOP).run("a")
    assert (run.error, run.result, run.tokens_in) == (None, "Done.", 3 * PROMPT)


def test_a_missing_extra_is_named(models, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai.providers.mistral", None)
    with Loopback(None) as server, pytest.raises(ProviderError, match=r"ghost-memory\[mistral\]"):
        models(ModelConfig("mistral", "m", server.address)).check("main")


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (providers.OpenAI, "/v1"),
        (providers.Azure, "/openai/deployments/gpt-6.2-sol?api-version=2025-04-01-preview"),
        (providers.DeepSeek, "/v1"),
        (providers.OpenRouter, "/api/v1"),
    ],
)
def test_an_older_config_that_says_openai_works_with_each(ghost_of, models, kind, path):
    with kind([looking(0), "Enough?", "Done."]) as server:
        settings = server.config(provider="openai", base_url=server.address + path)
        run = ghost_of(settings, LOOP).run("a")
        assert models(settings).check("main").startswith(kind.model)
    assert (run.error, run.result) == (None, "Done.")


@pytest.mark.parametrize("url", ["", "https://api.openai.com/v1/"])
def test_openai_itself_gets_the_responses_api(models, url):
    assert isinstance(models(ModelConfig("openai", "gpt-6.2-sol", url)).get(), HostedModel)


def test_a_server_that_turns_out_to_think_is_asked_again_with_room(ghost_of):
    with providers.DeepSeek(['{"n": 2}'] * 2) as server:
        ghost = ghost_of(server.config(provider="openai"), ASK % "max_tokens = 700")
        assert [ghost.run("a").result, ghost.run("a").result] == [2, 2]
    assert [body["max_tokens"] > THINKING for body in server.requests] == [False, True, True]


def test_geminis_thinking_counts_on_its_chat_completions_too(models):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 512}
    answer = 200, {}, {"choices": [{"message": {"content": "ok"}}], "usage": usage}
    with WireServer("openai", [answer]) as server:
        reply = models(server.config()).get().complete(HELLO)
    assert (reply.tokens_out, reply.tokens_thinking) == (502, 500)


@pytest.mark.parametrize(("status", "window"), [(200, 4096), (404, 32_768)])
def test_ollama_is_known_on_any_port(models, status, window):
    def respond(received):
        if received.path == "/api/version":
            return status, {}, {"version": "0.12.6"}
        return 200, {}, {"data": [{"id": "qwen3:8b"}]}

    with Loopback(respond) as server:
        registry = models(ModelConfig("openai", "qwen3:8b", server.address))
        registry.prepare("main")
    assert registry.get().context_window == window


def test_vllms_window_is_read(models):
    listed = {"data": [{"id": "m", "owned_by": "vllm", "max_model_len": 6000}]}
    with Loopback(lambda received: (200, {}, listed)) as server:
        registry = models(ModelConfig("openai", "m", server.address))
        registry.prepare("main")
    assert registry.get().context_window == 6000


@each_and_plain
@pytest.mark.parametrize(("sent", "overloaded"), [(1, True), (-4, False)])
def test_a_stream_that_is_overloaded_or_breaks_is_tried_again(ghost_of, kind, sent, overloaded):
    def script(body):
        if len(server.requests) > 1:
            return "All of it."
        begun = list(server.stream(server.write(Reply("Half of what it had to say"), body), body))
        return events(*begun[:sent], *[kind.overload] * overloaded)

    shown = []
    with kind(script) as server:
        ghost = ghost_of(server.config())
        answer = ghost.chat("c", "Hi", on_text=shown.append, on_restart=shown.clear)
    assert answer.text == "".join(shown) == "All of it."


@each_and_plain
def test_a_schema_that_is_ignored_goes_into_the_prompt_for_good(ghost_of, kind):
    def ignoring(body):
        return '{"n": 2}' if "fits this schema" in str(body) else "There are two."

    with kind(ignoring) as server:
        ghost = ghost_of(server.config(), ASK % "")
        assert [ghost.run("a").result, ghost.run("a").result] == [2, 2]
    assert len(server.requests) <= 3


def test_a_schema_that_was_not_enforced_is_asked_for_in_the_prompt(ghost_of):
    def failing(body):
        if "format" not in body.get("output_config", {}):
            return '{"n": 2}'
        whole = server.write(Reply('{"n": 7}'), body) | {"stop_reason": "schema_enforcement_failed"}
        return 200, {}, whole

    with providers.Anthropic(failing) as server:
        run = ghost_of(server.config(), ASK % "").run("a")
    assert (run.result, run.tokens_in) == (2, 2 * PROMPT)


def test_a_call_that_was_cut_off_is_not_made(ghost_of):
    script = [replace(looking(0), truncated=True), "Enough?", "Done."]
    with providers.Anthropic(script) as server:
        assert ghost_of(server.config(), LOOP).run("a").result == "Done."
    assert "cut off" in json.dumps(server.requests[1]["messages"][-1])


def test_stale_thinking_is_dropped_for_a_model_that_the_library_does_not_know(ghost_of):
    class Newer(providers.Anthropic):
        model = "a-gateways-name"

    with Newer([looking(0), "Enough?", *map(looking, range(1, 6)), "Done."]) as server:
        run = ghost_of(server.config(context_window=6000), LOOP).run("a")
    assert (run.result, len(server.refusals)) == ("Done.", 1)


def test_anthropic_caches_the_tools_the_prompt_and_the_history(models):
    turns = (Turn("user", "One"), Turn("assistant", "1"), Turn("user", "Two"))
    with providers.Anthropic(["2"]) as server:
        request = replace(HELLO, turns=turns, tools=(ToolSpec("look", "Looks.", {}),))
        models(server.config()).get().complete(request)
    (body,) = server.requests
    for marked in (body["tools"][-1], body["system"][-1], body["messages"][0]["content"][-1], body):
        assert marked["cache_control"]["type"] == "ephemeral"


def test_any_history_is_valid_for_anthropic(models):
    steps = st.tuples(st.sampled_from(["user", "assistant", 1, 2]), st.text(" \na", max_size=2))

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, max_size=6))
    def send(steps):
        turns = []
        for number, (kind, text) in enumerate(steps):
            if isinstance(kind, str):
                turns.append(Turn(kind, text))
            else:
                made = tuple(ToolCall(f"call:{number}.{n}", "look", "{") for n in range(kind))
                turns.append(Turn("assistant", text, made))
                turns += [Turn("tool", text, (), each.id) for each in made]
        assert model.complete(Request(" ", tuple(turns))).text == "ok"

    with providers.Anthropic(lambda body: "ok") as server:
        model = models(server.config()).get()
        send()


@pytest.mark.parametrize("provider", ["openai", *SERVERS])
def test_headers_that_trickle_do_not_outlast_the_timeout(models, provider):
    def trickle():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not over.wait(0.02):
                connection.sendall(b"a")

    over = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        stack.callback(over.set)
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(ProviderError, match="did not answer"):
            models(ModelConfig(provider, "a/m", url, timeout_seconds=0.3)).get().complete(HELLO)


def test_cost_is_shown_and_limited(ghost_of):
    price = Price(input=10, output=100)
    each_call = (PROMPT * 10 + (THINKING + ANSWER) * 100) / 1e6
    with providers.Anthropic(lambda body: '{"n": 2}') as server:
        settings = server.config(price=price, metered=True)
        ghost = ghost_of(settings, ASK % "", limits=Limits(daily_dollars=0.21))
        runs = [ghost.run("a", now=LATER) for _ in range(3)]
        assert ghost.chat("c", "Hi").run.cost == pytest.approx(each_call)
    assert [run.cost for run in runs] == [pytest.approx(each_call)] * 2 + [None]
    assert (runs[2].status, runs[2].stopped_by) == ("queued", "daily_tokens")
    assert "$0.21" in runs[2].error and "limits.daily_dollars" in runs[2].error
    assert server.requests[0]["max_tokens"] * 100 / 1e6 < 0.21
    assert ghost.status().cost == ghost.spending(1)[0].cost == pytest.approx(each_call)


def test_a_limit_in_dollars_allows_no_call_at_an_unknown_price(ghost_of):
    with providers.Anthropic(['{"n": 2}']) as server:
        settings = replace(server.config(metered=True), model="house-model")
        run = ghost_of(settings, ASK % "", limits=Limits(daily_dollars=1)).run("a")
    assert (run.status, server.requests) == ("queued", []) and "price is not known" in run.error


def test_a_list_price_is_known_before_the_first_call(models):
    for provider, model in (("anthropic", "claude-haiku-4-5"), ("openai", "gpt-4o")):
        assert models(ModelConfig(provider, model)).get().price.output > 0


def test_openrouter_says_what_it_charged(ghost_of):
    with providers.OpenRouter(['{"n": 2}']) as server:
        assert ghost_of(server.config(), ASK % "").run("a").cost == server.cost


def test_a_server_of_ones_own_imports_no_sdk():
    with WireServer("openai", ["ok"]) as server:
        code = f"""
import sys
from ghost import ModelConfig, Request, Turn
from ghost.models.openai import OpenAIModel
import ghost.models.local
OpenAIModel("m", ModelConfig("openai", "scripted", "{server.url}")).complete(
    Request("", (Turn("user", "Hi"),)))
print({{"pydantic_ai", "openai", "genai_prices"}} & set(sys.modules))"""
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
