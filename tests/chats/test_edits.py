"""A newer file of a chat, in which a message has been edited."""

import json

import pytest
from exported import T, node, tree

LEEDS, YORK = "My kiln stands in Leeds.", "My kiln stands in York."


def lines(*values):
    return "\n".join(map(json.dumps, values))


def with_ids(*texts):
    return lines(
        *({"chat": "c", "id": n, "role": "user", "content": text, "time": T + n}
          for n, text in enumerate(texts))
    )  # fmt: skip


def bare(*texts):
    return lines(*({"role": "user", "content": text} for text in texts))


def whatsapp(*texts):
    return "\n".join(f"25/04/2026, 19:0{n // 2} - Ines: {text}" for n, text in enumerate(texts))


def chatgpt(current, *ids):
    nodes = {id: node("root", "user", id, time=T + n) for n, id in enumerate(ids)}
    return json.dumps([tree("c", current, nodes)])


@pytest.fixture
def load(world, tmp_path):
    def load(text):
        (tmp_path / "export.txt").write_text(text)
        return world.ghost.import_chats(tmp_path / "export.txt")

    return load


def current(world):
    (chat,) = world.ghost.chats()
    return [message.content for message in world.ghost.messages(chat.id) if message.position != 0]


@pytest.mark.parametrize("form", [with_ids, bare, whatsapp])
def test_the_old_text_is_neither_reflected_on_nor_recalled(world, load, form):
    old, new = (form("a", "b", text, "c", "d") for text in (LEEDS, YORK))
    for text in (old, new, old):
        load(text)
    assert current(world) == ["a", "b", "c", "d", YORK]
    world.ghost.reflect(imported=True)
    for shown in (str(world.requests), world.ghost.context("Where does my kiln stand?")):
        assert "York" in shown and "Leeds" not in shown


@pytest.mark.parametrize("form", [with_ids, whatsapp])
def test_an_older_export_takes_nothing_back(world, load, form):
    load(form("a", "b", YORK, "c", "d"))
    load(form("a", "b", LEEDS, "c"))
    assert current(world) == ["a", "b", YORK, "c", "d"]


def test_an_older_export_adds_no_branch_that_was_left(world, load):
    nodes = {"a": node("root", "user", "a", time=T), "old": node("a", "user", LEEDS, time=T + 1)}
    load(json.dumps([tree("c", "new", nodes | {"new": node("a", "user", YORK, time=T + 2)})]))
    load(json.dumps([tree("c", "old", nodes)]))
    assert current(world) == ["a", YORK]


def test_another_message_under_a_taken_id_is_no_edit(world, load):
    load(with_ids(LEEDS))
    load(with_ids(YORK).replace(str(T), str(T + 60)))
    assert current(world) == [LEEDS, YORK]


def test_the_branch_last_shown_counts(world, load):
    load(chatgpt(LEEDS, LEEDS))
    load(chatgpt(YORK, LEEDS, YORK))
    load(chatgpt(LEEDS, LEEDS))
    assert current(world) == [YORK]
    load(chatgpt(LEEDS, LEEDS, YORK))
    assert current(world) == [LEEDS]


def test_an_edit_that_slack_marks_counts_in_any_days_file(world, tmp_path):
    def day(number, text, **more):
        message = {"type": "message", "user": "U1", "text": text, "ts": f"{T + number * 86400}.0"}
        (tmp_path / f"slack/pots/2026-03-1{number}.json").write_text(json.dumps([message | more]))

    (tmp_path / "slack/pots").mkdir(parents=True)
    day(1, "Bye")
    for text, more in ((LEEDS, {}), (YORK, {"edited": {"user": "U1"}})):
        day(0, text, **more)
        world.ghost.import_chats(tmp_path / "slack")
    assert current(world) == ["Bye", YORK]


@pytest.mark.parametrize("form", [with_ids, whatsapp])
def test_an_edit_does_not_bring_back_what_was_forgotten(world, load, form):
    load(form("a", "b", "Rita keeps ferrets.", "c"))
    world.ghost.forget("ferrets").apply()
    assert load(form("a", "b", "Rita keeps two ferrets.", "c", "d")).added == 1
    assert world.holders("ferrets") == []
