import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.search import typeahead
from ghost.search.documents import KINDS
from ghost.search.typeahead import marks, typed_words

WORDS = """glazing running happiness university relational sensibility playing agreed organizations
theories Cerâmica stoneware hopefulness electricity dying conditionally monkeys analogously
analyses effectiveness 2026"""


def find(memory, typed, kinds=KINDS):
    return [hit.path or hit.message for hit in memory.index.matching(typed, kinds, 10)]


def test_every_start_of_a_word_finds_it(memory):
    memory.write("notes/A.md", WORDS)
    starts = [word[:size] for word in WORDS.split() for size in range(2, len(word) + 1)]
    assert [start for start in starts if find(memory, start) != ["notes/A.md"]] == []


def test_a_shared_stem_is_not_a_start(memory):
    memory.write("notes/A.md", "Look at the car.")
    assert find(memory, "carpe") == []


def test_the_middle_of_a_word_comes_after_its_start(memory, monkeypatch):
    memory.write("notes/Clay.md", "Stoneware shrinks. Обжигание")
    memory.write("notes/Hardware.md", "Screws.")
    memory.write("notes/Stock.md", "In the warehouse.")
    for text in ("Old software.", "Hello.", "New tableware."):
        memory.say(text)
    found = ["notes/Stock.md", "notes/Hardware.md", "notes/Clay.md", "m3", "m1"]
    assert find(memory, "ware") == found
    monkeypatch.setattr(typeahead, "_SCANNED", 2)
    assert find(memory, "ware") == found[:-1]
    for typed in ("NEWAR ", "newar hrink", "the clay newar", "ЖИГА"):
        assert find(memory, typed) == ["notes/Clay.md"]
    assert marks("Stoneware shrinks.", "newar shr") == [(3, 8), (10, 17)]


def test_the_name_comes_first_then_titles_then_text(memory):
    memory.write("notes/Kiln.md", "Hot.")
    memory.write("notes/Kiln shelf.md", "Flat.")
    memory.write("notes/Studio.md", "A kiln, a kiln.")
    memory.say("My kiln.")
    assert find(memory, "kiln") == ["notes/Kiln.md", "notes/Kiln shelf.md", "notes/Studio.md", "m1"]
    assert find(memory, "k") == ["notes/Kiln.md", "notes/Kiln shelf.md"]
    assert find(memory, "kil", ["chats"]) == ["m1"]
    assert find(memory, "the kiln sh") == ["notes/Kiln shelf.md"]
    assert find(memory, "when is my studio open?") == ["notes/Studio.md"]


@pytest.mark.parametrize("typed", ["图书馆", "还书", "图", "C#", "c++", "ceramica", "हिन्"])
def test_other_scripts_and_signs_are_found_and_marked(memory, typed):
    text = "明天去图书馆还书 in C# or C++, CERÂMICA हिन्दी"
    memory.write("notes/A.md", text)
    assert find(memory, typed) == ["notes/A.md"]
    assert len(marks(text, typed)) == 1


def test_a_chat_that_turned_private_is_not_found(memory):
    memory.say("My kiln.")
    assert find(memory, "kil") == ["m1"]
    memory.revise("UPDATE chats SET private = 1")
    assert find(memory, "kil") == []


def test_operators_are_only_text(memory):
    memory.write("notes/A.md", "kiln")
    for typed in ['"kiln', "kiln*", "title:kiln", "NEAR(kiln", "kiln OR", "-kiln\0", "^kiln"]:
        assert find(memory, typed) == ["notes/A.md"]
    assert find(memory, "***") == find(memory, " ") == []


@given(st.text(max_size=12))
def test_no_word_can_leave_its_quotes(typed):
    words, partial = typed_words(typed)
    assert '"' not in "".join([*words, partial])
