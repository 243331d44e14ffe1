"""The larger model takes over where much is not in English. Both models are stand-ins."""

import pytest

from ghost.base.embedding import Embedded
from ghost.base.errors import ProviderError
from ghost.search.index import Index


class Model:
    """It knows one pair of words, and gives each other text a direction by its length."""

    batch, bias = 16, 0

    def __init__(self, name, size, pair, larger=None):
        self.name, self.larger, self._size, self._pair = name, larger, size, pair
        self.is_here, self.is_served, self.read = larger is not None, True, []

    def state(self):
        return "ready" if self.is_here else "missing"

    def fetch(self, notify, pulse):
        if not self.is_served:
            raise ProviderError("HTTP 503")
        self.is_here = True

    def embed(self, texts, **options):
        self.read += texts
        places = [0 if any(w in t for w in self._pair) else 1 + len(t) % 40 for t in texts]
        return [Embedded(bytes(100 * (n == at) for n in range(self._size))) for at in places]

    def warm(self, query=None):
        pass


@pytest.fixture
def large():
    return Model("large", 128, ("beagle", "Hund"))


@pytest.fixture
def memory(memory, large):
    small = Model("small", 64, ("beagle", "puppy"), large)
    memory.open = lambda: Index(memory.workspace, memory.db, memory.warnings.append, embedder=small)
    memory.index = memory.open()
    memory.write("notes/Rex.md", "Our beagle.")
    return memory


def say_in_german(memory, count):
    for number in range(count):
        memory.say(f"Der Zug nach Bonn ist {number} Minuten zu spät.")


@pytest.mark.parametrize(("german", "english"), [(19, 0), (25, 250)])
def test_a_few_passages_in_another_language_download_nothing(memory, large, german, english):
    say_in_german(memory, german)
    for number in range(english):
        memory.say(f"The train is {number} minutes late.")
    assert memory.index.embed().waiting == 0
    assert not large.is_here and memory.find("puppy") == ["notes/Rex.md"]


def test_it_takes_over_for_good_and_in_every_process(memory, large):
    memory.index.embed()
    other = memory.open()
    assert [hit.path for hit in other.search("puppy", effort="filling")] == ["notes/Rex.md"]
    say_in_german(memory, 20)
    assert memory.find("puppy", effort="filling") == ["notes/Rex.md"]
    assert not large.is_here  # a search waits for no download

    assert memory.index.embed().waiting == 0
    assert memory.find("Hund") == ["notes/Rex.md"]
    memory.revise("DELETE FROM messages")
    large.read.clear()
    assert [hit.path for hit in other.search("Hund", effort="filling")] == ["notes/Rex.md"]
    assert large.read == ["Hund"]
    assert memory.warnings == ["The search model is now large: embedding everything."]
    other.close()


def test_it_arrives_in_the_background(memory, large):
    say_in_german(memory, 20)
    memory.index.embed(pace="background")
    memory.index.embeddings.await_download(30)
    memory.index.embed(pace="background")
    assert memory.find("Hund") == ["notes/Rex.md"]


def test_without_it_the_small_one_goes_on(memory, large):
    large.is_served = False
    say_in_german(memory, 20)
    assert memory.index.embed().problem is None
    assert memory.find("puppy") == ["notes/Rex.md"]
    assert memory.warnings == ["Search goes on with its small model. HTTP 503"]


def test_statements_are_compared_by_one_model_throughout(memory):
    before = memory.index.embeddings.vectors_of(["A beagle."])
    say_in_german(memory, 20)
    memory.index.embed()
    assert memory.index.embeddings.vectors_of(["A puppy."]) == before
