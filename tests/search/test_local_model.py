"""The local model. The tests of meaning skip unless an earlier search has downloaded it."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from wire import Loopback

from ghost.models import cache, local_embedder, onnx_process
from ghost.search import embeddings

CACHE = cache.home()  # read before a test moves the home folder
IS_CACHED = local_embedder.LocalEmbedder().state() == "ready"
IS_LARGE_CACHED = local_embedder.LocalEmbedder(is_large=True).state() == "ready"


def find(world, query, **options):
    return [hit.path or hit.message for hit in world.ghost.search(query, **options)]


@pytest.fixture
def serve(monkeypatch):
    def start(respond):
        servers.append(Loopback(respond).__enter__())
        monkeypatch.setenv("HF_ENDPOINT", servers[0].address)
        monkeypatch.delenv("HF_HUB_OFFLINE")
        return servers[0]

    servers = []
    yield start
    servers[0].__exit__()


def test_a_failed_download_is_said_once_and_tried_again_on_request(world, serve):
    hub = serve(lambda received: (503, {}, ""))
    world.write("notes/a.md", "clay")
    for _ in range(3):
        assert find(world, "clay") == ["notes/a.md"]
        world.ghost.await_download(30)
        world.restart()
    (warning,) = world.warnings
    assert "goes on with keywords. Cannot download the search model" in warning
    assert len(hub.received) == 1
    assert "HTTP 503" in world.ghost.reindex().problem and len(hub.received) == 2


def test_a_silent_hub_holds_up_one_command_and_no_search(world, serve):
    answer = threading.Event()
    serve(lambda received: answer.wait(30) and (503, {}, ""))
    world.write("notes/a.md", "clay")
    assert find(world, "clay") == ["notes/a.md"]
    world.ghost.await_download(0.01)
    assert "has not begun to arrive" in world.warnings[0]
    assert world.runtime.embedder.state() == "unavailable"
    answer.set()
    world.ghost.await_download(30)
    assert len(world.warnings) == 1


def test_a_download_is_announced_and_damaged_files_are_named(world, serve, monkeypatch):
    serve(lambda received: (200, {}, "no model"))
    pins = {"a/b": ("f00d", {"config.json": hashlib.sha256(b"no model").hexdigest()})}
    monkeypatch.setattr(local_embedder, "CHECKPOINTS", pins)
    world.restart()
    world.write("notes/a.md", "clay")
    assert "Cannot build the search model" in world.ghost.reindex().problem
    assert "Downloading the search model, once" in world.warnings[0]
    folder = world.runtime.embedder.folder
    for name in local_embedder._FILES:
        (folder / name).write_text("no model")
    assert find(world, "clay") == ["notes/a.md"]
    assert f"delete {folder}" in world.warnings[-1]


@pytest.mark.skipif(not IS_CACHED, reason="needs the search model, which `ghost reindex` fetches")
@pytest.mark.parametrize("size", ["small", "large"])
def test_the_real_model(make_world, monkeypatch, home, size):
    if size == "large":
        if not IS_LARGE_CACHED:
            pytest.skip("needs the large search model, which `make models` fetches")
        monkeypatch.setattr(embeddings, "NOT_ENGLISH", 4)
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    monkeypatch.setattr(onnx_process, "IDLE_SECONDS", 1)
    world = make_world()
    notes = {
        "Rex": "We adopted a beagle from the shelter.",
        "Ines": "She cannot eat peanuts, and carries an EpiPen.",
        "Outage": "The deploy failed with E4711 after the certificate expired.",
        "还书": "明天去图书馆还书",
        "陶芸": "週末は陶芸教室に行く",
        "Umzug": "Meine Schwester zieht nächsten Monat nach Hamburg.",
        "Termine": "Die Schwiegermutter hat am dritten Mai Geburtstag.",
    }
    for title, text in notes.items():
        world.write(f"notes/{title}.md", text)
    assert world.ghost.reindex().problem is None
    expected = {
        "Do we have a dog?": ["Rex"],
        "food allergies": ["Ines"],
        "E4711": ["Outage"],
        "图书馆": ["还书"],
        "When is my mother-in-law's birthday?": ["Termine"],
        "When is the pottery class?": ["陶芸"],
        "Haben wir einen Hund?": ["Rex"],
        "姉はどこに引っ越す？": ["Umzug"],
        "quarterly tax return": [],
    }
    for query, titles in expected.items():
        assert find(world, query)[:1] == [f"notes/{title}.md" for title in titles], query

    embedder = world.runtime.index.embeddings.embedder
    assert size in embedder.name
    alone = embedder.embed(["A cat."])
    embedder.warm("Another thread's query.")
    assert embedder.embed(["A cat."]) == alone
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda query: find(world, query), list(expected) * 4))
    assert together == [find(world, query) for query in expected] * 4
    embedder.warm("A query that is never asked for.")
    assert embedder._front.start().wait(30) == 0  # it ends when idle
    assert embedder.embed(["A cat.", "", "\ud800 x" * 9000], pace="bulk")[:1] == alone
    assert not list(home.iterdir())  # with its telemetry on, onnxruntime keeps a device id there
