import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ghost.search import chat_index, file_index, upkeep


@pytest.fixture
def big(monkeypatch):
    """As in a large workspace, in the second after a scan."""
    monkeypatch.setattr(upkeep, "MANY_FILES", 0)
    monkeypatch.setattr(upkeep, "SCAN_SECONDS", 1000)
    monkeypatch.setattr(file_index, "SETTLE_SECONDS", 0)


def test_hand_edits_show_in_the_next_search(memory):
    for name in "abc":
        memory.write(f"notes/{name}.md", "clay")
    assert len(memory.find("clay")) == 3
    memory.write("notes/new.md", "clay")
    (memory.root / "notes/a.md").rename(memory.root / "notes/moved.md")
    (memory.root / "notes/b.md").unlink()
    memory.write("notes/c.md", "sand")
    assert sorted(memory.find("clay")) == ["notes/moved.md", "notes/new.md"]


def test_an_edit_that_keeps_the_stamp_is_seen(memory, monkeypatch):
    monkeypatch.setattr(file_index, "stamp", lambda status: "coarse clock")
    for word in ("clay", "sand"):
        memory.write("a.md", word)
        assert memory.find(word) == ["a.md"]


def test_between_scans_hits_exist_and_touched_files_are_fresh(memory, big):
    memory.write("notes/a.md", "clay")
    other = memory.open()
    other.refresh()
    memory.index.refresh()
    memory.write("notes/b.md", "sand")
    assert memory.find("sand") == []
    other.touch(["notes/b.md", "agents/crontab.lua"])
    assert memory.find("sand") == ["notes/b.md"]
    (memory.root / "notes/a.md").rename(memory.root / "notes/c.md")
    assert memory.find("clay") == ["notes/c.md"]
    (memory.root / "notes/c.md").unlink()
    assert memory.index.find_note("c") is None
    other.close()


def test_bad_files_are_named_once_and_hide_nothing(memory, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(file_index, "MAX_FILE_BYTES", 100)
    notes = {
        "good.md": b"clay",
        "huge.md": b"clay " * 100,
        "latin.md": "café clay".encode("latin-1"),
        "yaml.md": b"---\nsource: see: chapter 2\n---\nclay",
    }
    for path, data in notes.items():
        memory.write(path, data)
    outside = tmp_path_factory.mktemp("outside")
    (outside / "a.md").write_text("clay")
    (memory.root / "link").symlink_to(outside)
    os.mkfifo(memory.root / "pipe.md")
    assert sorted(memory.find("clay")) == list(notes)
    assert memory.find("chapter") == ["yaml.md"]
    reasons = dict(memory.index.problems())
    assert list(reasons) == ["huge.md", "latin.md", "link", "yaml.md"]
    assert "line 2" in reasons["yaml.md"] and "UTF-8" in reasons["latin.md"]
    assert memory.warnings == [f"{path}: {reason}" for path, reason in reasons.items()]
    assert all((memory.root / path).read_bytes() == data for path, data in notes.items())
    memory.write("yaml.md", "mended")
    assert "yaml.md" not in dict(memory.index.problems())


@pytest.mark.parametrize("batch", [1, 2, 100])
def test_messages_follow_the_database(memory, monkeypatch, batch):
    monkeypatch.setattr(chat_index, "BATCH_MESSAGES", batch)
    for chat in "abcd":
        memory.say("clay", chat)
        assert len(memory.find("clay")) == "abcd".index(chat) + 1
    memory.revise("DELETE FROM chats WHERE id = 'a'")
    memory.revise("UPDATE messages SET content = 'sand' WHERE chat = 'b'")
    memory.revise("UPDATE chats SET private = 1 WHERE id = 'c'")
    memory.say("clay", "c")
    assert memory.find("sand") == ["m2"]
    assert memory.find("clay") == ["m4"]
    memory.revise("UPDATE chats SET private = 0")
    assert sorted(memory.find("clay")) == ["m3", "m4", "m5"]


def test_a_restored_database_is_noticed(memory):
    memory.say("clay")
    memory.index.refresh()
    memory.db.execute("DELETE FROM messages")
    memory.db.execute("DELETE FROM sqlite_sequence")
    memory.say("sand")
    memory.say("sand")
    assert sorted(memory.find("sand")) == ["m2", "m3"]


def test_a_search_does_not_wait_for_or_see_an_open_transaction(memory):
    with ThreadPoolExecutor() as pool, memory.db.transaction():
        memory.say("clay")
        assert pool.submit(memory.find, "clay").result(5) == []
    assert memory.find("clay") == ["m1"]


def test_purge_leaves_no_trace(memory):
    for number in range(200):
        memory.say(f"plain words {number}")
    memory.write("notes/Zanzibar.md", "quokka")
    memory.say("xylophon", "gone")
    other = memory.open()
    other.refresh()
    words = (b"zanzibar", b"quokka", b"xylophon")
    assert all(word in memory.stored_bytes() for word in words)
    (memory.root / "notes/Zanzibar.md").unlink()
    memory.revise("DELETE FROM chats WHERE id = 'gone'")
    memory.index.purge()
    assert not any(word[2:] in memory.stored_bytes() for word in words)
    assert len(other.search("plain")) == 10
    other.close()


@pytest.mark.parametrize(
    "harm",
    [
        "delete",
        "garbage",
        "truncate",
        "pages",
        "UPDATE meta SET value = 'older' WHERE key = 'format'; DELETE FROM words",
        "PRAGMA user_version = 99",
        "PRAGMA user_version = 0",
        "DROP TABLE words",
    ],
)
def test_a_damaged_index_is_rebuilt(memory, harm):
    path = memory.workspace.state / "index.db"
    memory.write("a.md", "clay")
    memory.say("clay")
    assert not path.exists()
    memory.index.refresh()
    memory.index.close()
    data = path.read_bytes()
    spoiled = {"garbage": b"x" * 9999, "truncate": data[:9000]}
    spoiled["pages"] = data[:-20480] + b"x" * 20480
    if harm == "delete":
        path.unlink()
    elif harm in spoiled:
        path.write_bytes(spoiled[harm])
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(harm)
    assert sorted(memory.find("clay")) == ["a.md", "m1"]
    assert all(file.stat().st_mode & 0o077 == 0 for file in path.parent.glob("index.*"))


def test_the_index_may_be_replaced_while_it_is_open(memory):
    other = memory.open()
    for number, replace in enumerate([other.rebuild, (memory.root / ".state/index.db").unlink], 1):
        memory.index.refresh()
        replace()
        memory.say("clay")
        assert len(other.search("clay")) == len(memory.find("clay")) == number
    other.close()


SEARCHER = """
import sys
from ghost.store.database import Database
from ghost.store.migrations import MIGRATIONS
from ghost.base.workspace import Workspace
from ghost.search.index import Index
workspace = Workspace.at(sys.argv[1])
index = Index(workspace, Database(workspace.database, MIGRATIONS), print)
print(len(index.search("clay", limit=1000)))
"""


def test_threads_and_processes_build_together(memory):
    for number in range(100):
        memory.write(f"notes/{number}.md", "clay")
        memory.say("clay")
    command = [sys.executable, "-c", SEARCHER, memory.root]
    with ThreadPoolExecutor(6) as pool:
        outputs = [pool.submit(subprocess.check_output, command) for _ in range(3)]
        found = [pool.submit(memory.find, "clay", limit=1000) for _ in range(3)]
    assert [int(o.result()) for o in outputs] + [len(f.result()) for f in found] == [200] * 6


def test_the_words_of_files_follow_edits_and_hold_no_chat(memory):
    def terms():
        memory.index.refresh()
        with closing(sqlite3.connect(memory.workspace.state / "index.db")) as connection:
            return {term for (term,) in connection.execute("SELECT term FROM file_occurrences")}

    memory.write("pot.md", "quartz")
    memory.say("wheel")
    assert terms() == {"pot", "quartz"}
    memory.write("pot.md", "salt slip")
    assert terms() == {"pot", "salt", "slip"}
    memory.index.purge()
    assert terms() == {"pot", "salt", "slip"}
    assert b"quartz" not in (memory.workspace.state / "index.db").read_bytes()


def test_keywords_answer_while_a_long_history_is_indexed(memory, monkeypatch):
    monkeypatch.setattr(chat_index, "BATCH_MESSAGES", 2)
    for number in range(40):
        memory.say("Herons nest here." if number in (1, 30) else "clay")
    assert sorted(memory.find("heron")) == ["m2", "m31"]
    assert memory.index._use(lambda file: file.passage_counts()[1]) == 7
    assert "still indexing" in memory.warnings[0]
    assert memory.index.embed().passages == 40
    assert len(memory.find("heron clay", limit=99)) == 40


def test_a_large_ranker_is_kept_for_longer_when_idle(memory, monkeypatch):
    monkeypatch.setattr("ghost.search.index.IDLE_SECONDS", 0)
    memory.say("clay")
    for seconds, is_kept in ((1000, True), (0, False)):
        monkeypatch.setattr("ghost.search.index.IDLE_SECONDS_A_PASSAGE", seconds)
        memory.find("clay")
        memory.index.release_idle()
        assert bool(memory.index._ranker) == is_kept
