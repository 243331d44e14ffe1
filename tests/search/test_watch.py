import os
import random
import sys
import threading

import pytest

from ghost.search import file_index, watch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


@pytest.fixture
def scans(memory, monkeypatch):
    """The scans made once the workspace is watched."""
    monkeypatch.setattr(file_index, "WATCH_FILES", -1)
    monkeypatch.setattr(watch, "_file_system", lambda place: "ext4")
    memory.write("notes/a.md", "clay")
    memory.index.refresh()
    made, scan = [], file_index.scan
    monkeypatch.setattr(file_index, "scan", lambda *args: made.append(1) or scan(*args))
    return made


def test_edits_show_at_once_with_no_scan_and_no_thread(memory, scans):
    threads = threading.active_count()
    memory.write("notes/b.md", "clay")
    (memory.root / "notes/a.md").rename(memory.root / "notes/A.md")
    assert sorted(memory.find("clay")) == ["notes/A.md", "notes/b.md"]
    memory.write("notes/.saving", "sand")
    (memory.root / "notes/.saving").replace(memory.root / "notes/b.md")
    (memory.root / "notes/A.md").unlink()
    assert (memory.find("clay"), memory.find("sand")) == ([], ["notes/b.md"])
    assert (scans, threading.active_count()) == ([], threads)


def test_a_name_that_ends_in_a_number_needs_a_scan_only_if_it_is_a_copy(memory, scans):
    memory.write("notes/a 2.md", "sand")
    assert (memory.find("sand"), scans) == (["notes/a 2.md"], [])
    for name in ("a", "a 3"):
        memory.write(f"notes/{name}.md", "- Slip. ^k3f9a2")
    assert memory.find("slip") == ["notes/a.md"]


def test_a_disk_that_raises_no_events_is_scanned(memory, scans, monkeypatch):
    monkeypatch.setattr(watch, "_file_system", lambda place: "nfs")
    memory.index.refresh()
    memory.find("clay")
    assert len(scans) == 2


def test_files_edited_under_another_name(memory, scans, tmp_path_factory):
    outside = tmp_path_factory.mktemp("dotfiles") / "soul.md"
    outside.write_text("calm")
    (memory.root / "SOUL.md").symlink_to(outside)
    os.link(outside, memory.root / "hard.md")
    assert len(memory.find("calm")) == 2
    outside.write_text("lively")
    assert len(memory.find("lively")) == 2


def test_any_series_of_changes_leaves_the_index_equal_to_the_disk(memory, scans):
    chance = random.Random(0)
    for step in range(150):
        held = sorted(memory.root.glob("[!.]*/**/*.md"))
        name = f"{chance.choice(['notes', 'notes/x', 'skills', 'y'])}/{chance.randrange(5)}.md"
        action = chance.randrange(8) if held else 0
        if action < 4:
            memory.write(name, "clay")
        elif action < 6:
            chance.choice(held).unlink()
        elif action == 6:
            chance.choice(held).rename(held[0].with_name("moved.md"))
        else:
            chance.choice(held).parent.rename(memory.root / f"folder{step}")
        if chance.random() < 0.5:
            expected = {str(p.relative_to(memory.root)) for p in memory.root.rglob("*.md")}
            assert set(memory.find("clay", limit=999)) == expected
