"""Embeddings, from a loopback server that knows a few topics."""

import json
import random
import re
import threading
import time
import zlib
from dataclasses import replace
from types import SimpleNamespace

import pytest
from command import ghost, ghost_json
from harness import text_of
from wire import Loopback

from ghost.base.config import Limits, ModelConfig, Price, Search, load_config
from ghost.base.errors import ConfigError
from ghost.search import embeddings

TOPICS = [{"dog", "puppy", "beagle"}, {"kiln", "oven", "furnace"}, {"car", "vehicle"}]


def vector(text, size, lean):
    numbers = [0.0] * size
    numbers[-1] = 0.001
    for word in re.findall(r"\w+", text.lower()):
        topic = next((n for n, words in enumerate(TOPICS) if word in words), None)
        if topic is None:
            numbers[3 + zlib.crc32(word.encode()) % (size - 4)] += 1
        else:
            numbers[topic] += 4
    numbers[-1] += lean * sum(n * n for n in numbers) ** 0.5
    return numbers


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("ghost.models.endpoint.PAUSES_SECONDS", (0.001,))
    monkeypatch.setattr(embeddings, "SLICE_SECONDS", 60)
    state = SimpleNamespace(size=512, lean=0, texts=[], fault=lambda texts: None)

    def respond(received):
        assert received.path == "/v1/embeddings"
        texts = received.body["input"]
        if fault := state.fault(texts):
            return fault
        state.texts += texts
        made = [vector(text, state.size, state.lean) for text in texts]
        data = [{"index": n, "embedding": numbers} for n, numbers in enumerate(made)]
        return 200, {}, {"data": data[::-1], "usage": {"prompt_tokens": 100}}

    with Loopback(respond) as loopback:
        state.received = loopback.received
        state.model = ModelConfig("openai", "topics", loopback.address)
        state.config = {"models": {"e": state.model}, "search": Search(embedding_model="e")}
        yield state


@pytest.fixture
def world(make_world, server):
    world = make_world(**server.config)
    world.write("notes/Rex.md", "Our beagle.")
    world.write("notes/Studio.md", "The kiln is electric.")
    return world


def find(world, query, **options):
    return [hit.path or hit.text for hit in world.ghost.search(query, **options)]


def stored(world):
    sql = "SELECT (SELECT count(*) FROM vectors), (SELECT count(*) FROM signs)"
    vectors, signs = world.runtime.index._use(lambda store: store.db.row(sql))
    assert vectors == signs
    return vectors


@pytest.mark.parametrize("lean", [0, 2])  # 2: a model that puts any two texts at 0.8
def test_meaning_finds_other_words_and_no_junk(world, server, lean):
    server.lean = lean
    world.say("I sold the car.")
    assert find(world, "puppy") == ["notes/Rex.md"]
    assert find(world, "vehicle") == ["I sold the car."]
    assert find(world, "vehicle", within=["notes"]) == []
    assert find(world, "puppy", tags=["pets"]) == []
    assert find(world, "quarterly taxes") == []
    assert world.warnings == []


def test_the_very_word_beats_a_near_one_even_before_it_is_embedded(world):
    world.ghost.reindex()
    world.write("notes/New.md", "Ines wants a puppy, some day, when the house is finished.")
    search = world.runtime.index.search
    assert [hit.path for hit in search("puppy")] == ["notes/New.md", "notes/Rex.md"]
    assert search("oven", staged={"notes/S.md": "An oven."})[0].path == "notes/S.md"
    assert find(world, "puppy") == ["notes/New.md", "notes/Rex.md"]


def test_only_changed_passages_are_embedded_again(world, server):
    long = "---\ntitle: Log\n---\n" + "\n\n".join(f"Part {n}. " + "clay " * 140 for n in range(3))
    world.write("notes/Log.md", long)
    world.ghost.reindex()
    count = stored(world)
    server.texts.clear()
    (world.root / "notes/Log.md").unlink()
    world.write("notes/Moved.md", long.replace("Part 1", "Part one"))
    assert world.ghost.reindex().waiting == 0
    world.write("notes/Moved.md", long.replace("Part 1", "Part two"))
    assert find(world, "puppy") == ["notes/Rex.md"]
    assert [text[:13] for text in server.texts] == ["Log: Part one", "Log: Part two", "puppy"]
    assert stored(world) == count


def test_a_new_model_replaces_the_vectors_and_an_old_process_does_not_fight(world, server):
    world.ghost.reindex()
    old, server.size = world.ghost, 256
    world._config = replace(world._config, models={"e": replace(server.model, model="newer")})
    world.open()
    assert find(world, "puppy") == ["notes/Rex.md"]
    assert "is now newer" in world.warnings[0]
    server.texts.clear()
    assert [hit.path for hit in old.search("beagle")] == ["notes/Rex.md"]
    assert not server.texts and "Restart this one" in world.warnings[-1]
    old.close()


def test_another_model_under_the_same_name_is_noticed_by_its_size(world, server):
    assert find(world, "puppy") == ["notes/Rex.md"]
    server.size = 256
    assert find(world, "kiln") == ["notes/Studio.md"]
    assert find(world, "puppy") == ["notes/Rex.md"]


@pytest.mark.parametrize(
    "answer",
    [
        (503, {}, "busy"),
        (400, {}, {"error": "not an embedding model"}),
        (200, {}, {"data": []}),
        (200, {}, {"data": [{"embedding": "AAAA"}] * 6}),
        (200, {}, {"data": [{"embedding": [0, 0]}] * 6}),
        (200, {}, {"data": [{"embedding": [1, float("nan")]}] * 6}),
    ],
)
def test_a_failing_server_is_named_once_and_left_alone(world, server, answer):
    server.fault = lambda texts: answer
    for _ in range(5):
        assert find(world, "beagle") == ["notes/Rex.md"]
    (warning,) = world.warnings
    assert "goes on with keywords" in warning and len(server.received) <= 2
    assert world.ghost.reindex().problem
    server.fault = lambda texts: None
    assert world.ghost.reindex().waiting == 0
    assert find(world, "puppy") == ["notes/Rex.md"]


def test_one_refused_text_blocks_no_other(world, server):
    world.write("notes/Odd.md", "poison")
    server.fault = lambda texts: "Odd: poison" in texts and (400, {}, {"error": "no"})
    assert world.ghost.reindex().waiting == 0
    assert find(world, "puppy") + find(world, "poison") == ["notes/Rex.md", "notes/Odd.md"]


def test_a_plan_to_forget_lists_paraphrases_and_leaves_them(world):
    world.write("notes/Walks.md", "The puppy bites. The car is red.")
    plan = world.ghost.forget("beagle")
    assert [(kept.place, kept.text) for kept in plan.kept] == [
        ("notes/Walks.md", "The puppy bites.")
    ]
    plan.apply()
    assert world.holders("beagle") == [] and "puppy" in world.read("notes/Walks.md")


def test_private_chats_and_secrets_are_never_sent(world, server):
    key = "sk-test-EXAMPLE0000EXAMPLE0000EXAMPLE"
    world.say("My quokka.", chat="private", remember=False)
    world.write("notes/Key.md", f"Backup uses {key}")
    world.ghost.search(f"backup {key}")
    assert sum("ackup" in text for text in server.texts) == 2
    assert not any("quokka" in text or "EXAMPLE0000" in text for text in server.texts)


@pytest.mark.parametrize("search", [Search(), Search(embeddings=False, embedding_model="e")])
def test_a_server_gets_nothing_unless_it_is_named_for_this(make_world, server, search, home):
    world = make_world(models={"e": server.model}, default_model="e", search=search)
    world.say("Our beagle.")
    world.ghost.reindex()
    assert find(world, "beagle") == ["Our beagle."] and not server.received
    if not search.embeddings:
        assert not list(home.iterdir())


def test_forgetting_removes_the_vectors(world):
    world.say("I sold the car.", chat="gone")
    world.ghost.reindex()
    count = stored(world)
    newest = "SELECT vector FROM vectors JOIN passages USING (key) WHERE text LIKE '%sold%'"
    blob = world.runtime.index._use(lambda store: store.db.value(newest))
    world.ghost.forget(chat="gone").apply()
    assert stored(world) == count - 1 and find(world, "vehicle") == []
    assert not any(blob in file.read_bytes() for file in world.root.glob(".state/index.db*"))


def test_what_is_forgotten_while_the_model_reads_it_gets_no_vector(world, server):
    world.ghost.reindex()
    count = stored(world)
    world.say("I sold the car.", chat="gone")
    server.fault = lambda texts: world.ghost.forget(chat="gone").apply() and None
    world.runtime.index.embed()
    assert "I sold the car." in server.texts and stored(world) == count


def test_a_backlog_is_embedded_in_slices_and_says_so(world, server, monkeypatch):
    monkeypatch.setattr(embeddings, "SLICE_SECONDS", 0)
    monkeypatch.setattr(embeddings, "SLICE_GAP_SECONDS", 1000)
    for number in range(40):
        world.say(f"clay {number}")
    assert len(find(world, "clay", limit=99)) == len(find(world, "clay", limit=99)) == 40
    (warning,) = world.warnings
    assert re.search(r"meaning of 8 of \d\d passages.*ghost reindex", warning)


def test_a_few_passages_that_wait_are_not_worth_a_warning(world, server, monkeypatch):
    monkeypatch.setattr(embeddings, "SLICE_SECONDS", 0)
    for number in range(12):
        world.say(f"clay {number}")
    assert len(find(world, "clay", limit=99)) == 12 > stored(world)
    assert world.warnings == []


def test_start_embeds_in_the_background(world, server):
    world.ghost.start()
    deadline = time.monotonic() + 30
    while not stored(world) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert "Rex: Our beagle." in server.texts
    world.ghost.close()
    assert not any(thread.name == "ghost-embedding" for thread in threading.enumerate())


@pytest.fixture
def paid(make_world, server):
    """A hundred tokens, and so each call, cost a dollar."""
    model = replace(server.model, metered=True, price=Price(10_000, 0))

    def make(**config):
        world = make_world(**server.config | {"models": {"e": model}}, **config)
        world.write("notes/Rex.md", "Our beagle.")
        world.ghost.reindex()
        server.texts.clear()
        return world

    return make


def test_an_agent_without_the_models_grant_searches_by_keyword(paid, server, tmp_path):
    world = paid()
    (tmp_path / "pry").mkdir()
    (tmp_path / "pry/agent.lua").write_text(
        """return { name = "pry", description = "Pries.", run = function(ctx) return {
          ctx:call_tool("knowledge_search", { query = "beagle one" }),
          ctx:search("beagle two")[1].text,
          ctx:statements({ query = "beagle three" })[1].text,
          ctx:context("beagle four"),
        } end }"""
    )
    world.ghost.install_agent(tmp_path / "pry")
    world.ghost.grant_agent("pry", ["chats"])
    assert ["Our beagle." in text for text in world.ghost.run("pry").result] == [True] * 4
    assert server.texts == []
    assert find(world, "puppy") == ["notes/Rex.md"]
    world.ghost.grant_agent("pry", ["chats", "models"])
    world.ghost.run("pry")
    assert {"beagle one", "beagle two", "beagle three", "beagle four"} <= set(server.texts)


@pytest.mark.parametrize("private", [False, True])
def test_a_private_chats_message_is_not_sent_as_a_query(paid, server, private):
    world = paid()
    world.play = lambda request: "Fine."
    world.ghost.chat("vet", "Is my beagle ill?", private=private)
    assert "Our beagle." in text_of(world.requests[-1])
    assert any("ill" in text for text in server.texts) != private


def test_embeddings_count_toward_the_days_dollars(paid, server):
    world = paid(limits=Limits(daily_dollars=5))
    for _ in range(6):
        assert find(world, "beagle") == ["notes/Rex.md"]
    assert world.ghost.status().cost == len(server.received) == 5
    assert "limits.daily_dollars" in world.warnings[-1]


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_run_embeds_its_query_and_nothing_else(world, server, dry_run):
    world.ghost.reindex()
    world.write("notes/New.md", "Sand.")
    server.texts.clear()
    lua = 'return ctx:call_tool("knowledge_search", { query = "puppy" })'
    run = world.script(lua, "knowledge_search", dry_run=dry_run)
    assert "Our beagle." in (run.result or run.error), run.error
    assert server.texts == ["puppy"]


def test_a_paid_server_stops_at_the_daily_limit(make_world, server):
    paid = {"e": replace(server.model, metered=True)}
    world = make_world(**server.config | {"models": paid, "limits": Limits(daily_tokens=500)})
    for number in range(300):
        world.say(f"clay {number}")
    progress = world.ghost.reindex()
    assert "limit of 500 tokens" in progress.problem and 0 < progress.waiting < 300
    assert world.ghost.status().tokens_metered == 100 * len(server.received) <= 500


def test_the_commands(world, server, tmp_path):
    config = tmp_path / "config.toml"
    table = f'[models.e]\nprovider = "openai"\nmodel = "m"\nbase_url = "{server.model.base_url}"\n'
    config.write_text(f'{table}[search]\nembedding_model = "e"\n')
    place = ("--workspace", world.root, "--config", config)
    server.fault = lambda texts: (401, {}, "")
    assert "API key" in ghost("reindex", *place, code=1).stderr
    server.fault = lambda texts: None
    assert ghost_json("reindex", *place)["waiting"] == 0
    world.write("notes/Van.md", "A car.")
    ghost("tick", *place)
    assert server.texts[-1] == "Van: A car."
    assert [hit["path"] for hit in ghost_json("search", "puppy", *place)] == ["notes/Rex.md"]
    config.write_text(f'{table}[search]\nembedding_model = "nomic"\n')
    with pytest.raises(ConfigError, match=r"config.toml:6: 'search.embedding_model' must name"):
        load_config(config)


def test_among_many_passages_the_candidates_hold_the_best(world, monkeypatch):
    rng = random.Random(0)
    words = [f"w{number}" for number in range(60)]
    lines = [
        {"chat": f"c{n // 9}", "role": "user", "content": " ".join(rng.sample(words, 4))}
        for n in range(600)
    ]
    lines[40]["content"] = "A furnace."
    (world.root / "chats.jsonl").write_text("\n".join(map(json.dumps, lines)))
    world.ghost.import_chats(world.root / "chats.jsonl")
    world.ghost.reindex()
    queries = ["oven", "w1 w2 w3", "puppy"]
    exact = [find(world, query, limit=999) for query in queries]
    monkeypatch.setattr("ghost.search.ranker.SEEDS", 8)
    monkeypatch.setattr("ghost.search.vector_cache.COMPARED", 64)
    for query, expected in zip(queries, exact, strict=True):
        found = find(world, query, limit=999)
        assert found[0] == expected[0] and sorted(found) == sorted(expected)
    assert find(world, "oven", within=["notes"], since="2000") == ["notes/Studio.md"]
    world.say("A vehicle.")
    assert find(world, "car") == ["A vehicle."]
    world.ghost.forget(chat="c4").apply()
    assert find(world, "oven") == ["notes/Studio.md"]
