from datetime import timedelta

import pytest
from harness import text_of
from transcribing import WEEK, append, claude_turn, idle_tick, pending

from ghost import InputError
from ghost.coding.transcripts import note_installed, note_removed, record_transcript


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my project" / "s1.jsonl"


def test_each_turn_is_reflected_on_once(world, path):
    claude_turn(path, "We use tabs.")
    assert record_transcript(world.runtime, path) == ["s1"]
    assert record_transcript(world.runtime, str(path)) == []
    assert [run.status for run in idle_tick(world)] == ["done"]
    record_transcript(world.runtime, claude_turn(path, "We deploy on Fridays."))
    assert len(idle_tick(world)) == 1
    assert "Fridays" in text_of(world.requests[-1])
    assert "We use tabs" not in text_of(world.requests[-1])


@pytest.mark.parametrize("was_read", [True, False])
def test_the_turns_that_a_fork_copies_are_reflected_on_once(world, path, was_read):
    note_installed(world.runtime)
    claude_turn(path, "We use tabs.")
    (world.ghost.record_transcript if was_read else world.ghost.import_chats)(path)
    (fork := path.with_stem("s2")).write_text(path.read_text().replace('"s1"', '"s2"'))
    record_transcript(world.runtime, claude_turn(fork, "We deploy on Fridays."))
    idle_tick(world)
    world.ghost.reflect(imported=True)
    shown = "".join(map(text_of, world.requests))
    assert shown.count("We use tabs") == shown.count("Fridays") > 0
    assert len(world.ghost.messages("s2")) == 4


@pytest.mark.parametrize("by_command", [True, False])
def test_what_a_resumed_session_held_stays_archived(world, path, by_command):
    claude_turn(path, "Long ago.", WEEK)
    claude_turn(path, "Just before.", timedelta(minutes=1))
    if by_command:
        note_installed(world.runtime)
    record_transcript(world.runtime, claude_turn(path, "After."))
    assert pending(world, "s1") == ["After."]
    assert len(world.ghost.messages("s1")) == 6


def test_an_old_session_that_is_only_opened_stays_archived(world, path):
    assert record_transcript(world.runtime, claude_turn(path, "Long ago.", WEEK)) == []
    assert idle_tick(world) == []


def test_an_interrupted_turn_is_not_lost(world, path):
    note_installed(world.runtime)
    claude_turn(path, "Interrupted.")
    record_transcript(world.runtime, claude_turn(path, "Finished."))
    assert pending(world, "s1") == ["Interrupted.", "Finished."]


def test_hooks_in_one_project_do_not_open_the_history_of_another(world, path, tmp_path):
    record_transcript(world.runtime, claude_turn(path, "Here."))
    other = claude_turn(tmp_path / "other" / "s2.jsonl", "Before its hooks.")
    record_transcript(world.runtime, claude_turn(other, "After."))
    assert pending(world, "s2") == ["After."]


def test_the_time_without_hooks_is_history(world, path):
    record_transcript(world.runtime, claude_turn(path, "First."))
    note_removed(world.runtime)
    claude_turn(path, "Between.")
    note_installed(world.runtime)
    record_transcript(world.runtime, claude_turn(path, "Back."))
    assert pending(world, "s1") == ["First.", "Back."]


def test_a_half_written_line_waits_for_next_time(world, path):
    claude_turn(path, "One.")
    whole = claude_turn(path, "Two.").read_bytes()
    path.write_bytes(whole[: whole.index(b"Two.")])
    record_transcript(world.runtime, path)
    assert pending(world, "s1") == ["One."]
    path.write_bytes(whole)
    record_transcript(world.runtime, path)
    assert pending(world, "s1") == ["One.", "Two."]


def test_a_missing_file_is_named_and_bookkeeping_is_no_chat(world, path):
    with pytest.raises(InputError, match=r"s1\.jsonl"):
        record_transcript(world.runtime, path)
    append(path, {"type": "summary", "leafUuid": "x", "summary": "Tabs"})
    assert record_transcript(world.runtime, path) == []
