import json

import pytest
from command import ghost, ghost_json
from harness import call, diary, once

SAID = "I keep bees."


@pytest.fixture
def note(server, tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": SAID}]))
    saved = call("note_write", action="create", title="Hobby", body="Keeps bees.", evidence=[SAID])
    server.play = once(saved, diary())
    ghost("reflect", tmp_path / "chat.json")
    return tmp_path / "w/notes/Hobby.md"


def test_why(note):
    (reason,) = ghost_json("why", "Hobby")
    shown = ghost("why", "keeps", "bees").stdout
    assert f'"{SAID}"' in shown
    assert f"Saved by run {reason['savings'][0]['run']} (chat-reflection)." in shown
    assert "No statement found" in ghost("why", "wasps", code=1).stderr


@pytest.mark.parametrize("answer", ["", "\n", "n\n", "maybe\n"])
def test_forget_shows_and_takes_no_answer_for_no(note, answer):
    shown = ghost("forget", "keeps bees", input=answer, code=1).stdout
    assert "notes/Hobby.md (the whole file)" in shown
    assert SAID in shown
    assert note.exists()


@pytest.mark.parametrize(("flags", "answer"), [([], "y\n"), ([], "YES\r\n"), (["--yes"], "")])
def test_forget_a_chat(note, flags, answer):
    chat = ghost_json("why", "Hobby")[0]["savings"][0]["receipts"][0]["chat"]
    ghost("forget", "--chat", chat, *flags, input=answer)
    assert not note.exists()


def test_dry_run_and_json(note):
    plan = ghost_json("forget", "Hobby", "--dry-run", "--yes")
    assert (plan["applied"], plan["files"][0]["deleted"], note.exists()) == (False, True, True)
    assert ghost_json("forget", "Hobby", "--yes")["applied"]
    assert not note.exists()


def test_nothing_to_forget(note):
    assert "Nothing matches" in ghost("forget", "wasps", "--yes", code=1).stderr
    assert "no chat 'nope'" in ghost("forget", "--chat", "nope", code=1).stderr
    ghost("forget", code=2)
    ghost("forget", "bees", "--chat", "x", code=2)
