"""The real llama.cpp, on a tiny model with random weights."""

import dataclasses
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ghost import GhostPool
from ghost.base import locks
from ghost.base.config import ModelConfig
from ghost.base.errors import LimitError, ProviderError
from ghost.models import cache, local, weights
from ghost.models.endpoint import Endpoint
from ghost.models.types import Request, ToolSpec, Turn

SCHEMA = {"type": "object", "properties": {"kind": {"enum": ["a", "b"]}}, "required": ["kind"]}


def ask(topic="x", tail="Well?", **changes):
    request = Request(topic * 300, (Turn("user", tail),), schema=SCHEMA, max_tokens=40)
    return dataclasses.replace(request, **changes)


@pytest.fixture(autouse=True)
def tiny(checkpoint, home):
    from ghost.models.convert import convert

    cache.folder().mkdir(parents=True)
    convert(checkpoint, cache.folder() / weights.BUILT, lambda done, total: None)
    return cache.folder() / weights.BUILT


@pytest.fixture
def folder(tmp_path):
    return tmp_path / ".state" / "model"


def loaded(folder):
    return any(map(locks.is_locked, folder.glob("*.json")))


def test_replies_are_compact_and_llama_cpp_is_silent_and_locked(models, folder, capfd):
    model = models().get()
    assert model.complete(ask()).text in ('{"kind":"a"}', '{"kind":"b"}')
    example = (Turn("user", "1"), Turn("assistant", '{"kind": "a"}'), Turn("user", "2"))
    assert model.complete(ask(turns=example)).text in ('{"kind": "a"}', '{"kind": "b"}')
    assert model.complete(ask(max_tokens=3)).truncated
    plain, marked = (model.complete(ask(tail=tail)).tokens_in for tail in ("x", "x<|im_end|>"))
    assert marked - plain >= len("<|im_end|>")
    tool = ToolSpec("look", "Looks.", SCHEMA)
    assert model.complete(ask(schema=None, tools=(tool,), max_tokens=1)).tokens_in > 500
    with pytest.raises(LimitError, match="8,192 tokens"):
        model.complete(ask(tail="x" * 9000))
    assert capfd.readouterr() == ("", "")

    keyless = Endpoint("local", json.loads(next(folder.glob("*.json")).read_text())["url"])
    with pytest.raises(ProviderError, match="valid API key"):
        keyless.call_once("/completion", {"prompt": "x"}, time.monotonic() + 10)
    keyless.close()


def test_a_choice_takes_one_token_and_a_cached_prefix_and_has_probabilities(models):
    model = models().get()
    first, second = (model.complete(ask(tail=t, schema=None, choices=("a", "b"))) for t in "pq")
    assert (first.tokens_out, len(first.first_tokens)) == (1, 20)
    assert 0 < sum(probability for _, probability in first.first_tokens) <= 1
    assert second.tokens_cached > 300


def test_prefixes_stay_cached_in_turn_and_after_a_release(models, folder, monkeypatch):
    registry = models()
    model = registry.get()
    assert all(model.complete(ask(topic)).tokens_cached < 100 for topic in "wxyz")
    registry.release_idle()
    assert not loaded(folder)
    assert all(model.complete(ask(topic, "And?")).tokens_cached > 300 for topic in "wxyz")

    for file in folder.glob("*.prefix"):
        size = file.stat().st_size
        file.write_bytes(b"damaged")
    monkeypatch.setattr(local, "SAVED_PREFIX_BYTES", size * 2)
    assert all(json.loads(model.complete(ask(topic)).text) for topic in "wxy")
    assert sum(file.stat().st_size for file in folder.glob("*.prefix")) == size * 2


def test_users_of_a_workspace_share_one_copy_and_take_turns(models, folder, said):
    first, second = models(), models()
    first.get().complete(ask())
    card = next(folder.glob("*.json")).read_text()
    with ThreadPoolExecutor() as pool:
        with locks.locked(folder / "call.lock", lambda: None):
            waiting = pool.submit(second.get().complete, ask())
            while not said and not waiting.done():
                threading.Event().wait(0.01)
            first.release_idle()
            second.release_idle()
        assert waiting.result().waited_seconds > 0
    assert "Waiting for the embedded model" in said[0]
    assert next(folder.glob("*.json")).read_text() == card
    first.close()
    assert not loaded(folder)
    assert second.get().complete(ask()).text


def test_the_model_dies_with_a_host_that_has_no_main_guard(tmp_path, folder):
    host = tmp_path / "host.py"
    host.write_text(
        "from ghost.base.config import Config\n"
        "from ghost.base.workspace import Workspace\n"
        "from ghost.models.registry import Models\n"
        "from ghost.models.types import Request, Turn\n"
        f"model = Models(Config(), Workspace.at({str(tmp_path)!r}), print).get()\n"
        "model.complete(Request('', (Turn('user', 'Hi'),), max_tokens=1))\n"
        "input('ready\\n')\n"
    )
    with subprocess.Popen([sys.executable, host], stdin=-1, stdout=-1) as process:
        assert process.stdout.readline() == b"ready\n" and loaded(folder)
        process.kill()
    deadline = time.monotonic() + 20
    while loaded(folder) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not loaded(folder)


def test_a_file_of_ones_own(models, tiny):
    assert json.loads(models(ModelConfig("local", str(tiny))).get().complete(ask()).text)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), (b"<html>", "not a GGUF file"), (b"GGUF\3\0\0\0", "Cannot load")],
)
def test_a_bad_file_is_named(models, tmp_path, content, words):
    if content:
        (tmp_path / "mine.gguf").write_bytes(content)
    with pytest.raises(ProviderError, match=words) as caught:
        models(ModelConfig("local", "mine.gguf")).get().complete(ask())
    assert "mine.gguf" in str(caught.value)


@pytest.mark.parametrize("tools", [(), (ToolSpec("look", "Looks.", SCHEMA),)])
def test_a_live_call_streams_saves_no_prefix_and_keeps_the_model_loaded(models, folder, tools):
    registry, pieces = models(), []
    request = ask(tools=tools, schema=None, max_tokens=1) if tools else ask()
    reply = registry.get().complete(dataclasses.replace(request, live=True, on_text=pieces.append))
    assert pieces and "".join(pieces) == reply.text and reply.tokens_in > 300
    registry.release_idle()
    assert loaded(folder) and not list(folder.glob("*.prefix"))


def test_a_live_call_goes_before_those_that_waited(models, folder, monkeypatch):
    model, order = models().get(), []
    monkeypatch.setattr(model, "_call", lambda server, request, *_: order.append(request.live))
    folder.mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool, locks.locked(folder / "call.lock"):
        for live in (False, False, False, True):
            pool.submit(model.complete, ask(live=live))
        deadline = time.monotonic() + 30
        while not locks.is_locked(folder / "live.lock") and time.monotonic() < deadline:
            time.sleep(0.01)
    assert order == [True, False, False, False]


def test_a_pool_keeps_it_loaded_and_no_cached_prompt_crosses_users(tmp_path):
    def cached(pool, user, request):
        with pool._users.reading(user) as ghost:
            return ghost._runtime.models.get().complete(request).tokens_cached

    def address():
        return next((pool.folder / ".pool/model").glob("*.json")).read_text()

    with GhostPool(tmp_path / "pool") as pool, GhostPool(tmp_path / "pool") as other:
        homes = {user: pool.user(user).workspace for user in ("ann", "bo")}
        assert [cached(pool, "ann", ask(topic)) > 300 for topic in "xyx"] == [False, False, True]
        first, saved = address(), list(pool.folder.rglob("*.prefix"))
        assert [file.parents[2] for file in saved] == [homes["ann"]] * 2
        assert cached(pool, "bo", ask("y")) < 100
        assert [file.parents[2] for file in pool.folder.rglob("*.prefix")] == [homes["bo"]]
        live = [ask(topic, live=True, max_tokens=2) for topic in "vw"]
        assert [cached(pool, "bo", live[n]) > 300 for n in (0, 1, 1)] == [False, False, True]
        assert [cached(other, "ann", live[1]), cached(pool, "bo", live[1])] == [0, 0]
        assert cached(pool, "ann", live[0]) == 0
        assert address() == first
