"""Workspaces that released versions made (see old_workspaces/make.py) open whole."""

import itertools
import json
import multiprocessing
import os
import signal
import tarfile
from pathlib import Path

import pytest
from harness import World, diary, once
from nights import day

from ghost import Ghost
from ghost.base.config import Config
from ghost.memory import blocks
from ghost.store.database import Database

ARCHIVES = Path(__file__).parents[1] / "old_workspaces"
RITA, TOMAS = "notes/Rita.md", "notes/people/Tomas.md"
TYPED = {"The kiln stands in the garage.", "Spare elements are in the drawer."}
# The text; its file; the days since and until which it held; its successor; the chats that gave it.
STORY = [
    ("Rita lives in Porto.", RITA, 1, 3, "Rita lives in Braga.", {"porto"}),
    ("Rita lives in Braga.", RITA, 3, None, None, {"braga", "again"}),
    ("Rita is a nurse.", RITA, 2, 5, "Rita is a nurse at the harbour clinic.", {"nurse"}),
    ("Rita is a nurse at the harbour clinic.", RITA, 5, None, None, {"nurse", "clinic"}),
    ("Lives in Leeds.", "OPERATOR.md", 2, 4, "Lives in York.", {"leeds"}),
    ("Lives in York.", "OPERATOR.md", 4, None, None, {"york"}),
    ("Always answer in English.", "BOOT.md", 2, None, None, {"leeds"}),
    ("Be brief", "reflection/playbook.md", 0, None, None, {"brief"}),
    ("The kiln fires at cone 6.", "notes/Kiln.md", 6, None, None, {"kiln"}),
    ("Tomas plays the cello.", TOMAS, 7, None, None, {"cello"}),
    ("Tomas keeps bees.", TOMAS, 8, 9, "Tomas keeps goats.", {"bees"}),
    ("Ines teaches chemistry.", "notes/people/Ines Costa.md", 9, None, None, {"ines"}),
    ("Talked about porto.", "diary/2026-03-11.md", 1, None, None, {"porto"}),
]


@pytest.fixture(params=[1, 3])
def unpack(request, tmp_path):
    roots = (tmp_path / f"workspace {n}" for n in itertools.count())

    def unpack():
        with tarfile.open(ARCHIVES / f"format-{request.param}.tar.xz") as archive:
            archive.extractall(root := next(roots), filter="data")
        return root

    return unpack


@pytest.fixture
def world(unpack):
    world = World(unpack())
    world.runs = json.loads(world.raw(".state/runs.json"))
    yield world
    world.ghost.close()


def records(world):
    world.runtime.hand_edits.take_in(day(20).timestamp())
    return world.runtime.store.statements.all()


def assert_whole(world):
    known = records(world)
    texts = {record.id: record.text for record in known}
    for text, path, since, until, successor, chats in STORY:
        (record,) = (record for record in known if record.text == text)
        end = record.ending
        assert (record.path, record.since) == (path, day(since).timestamp()), text
        assert (end and end.time) == (until and day(until).timestamp()), text
        assert (end and texts[end.successor]) == successor, text
        assert {receipt.chat for receipt in record.receipts} == chats, text
    assert {
        record.text for record in known if record.is_typed and record.path != "SOUL.md"
    } == TYPED
    assert not [text for text in texts.values() if "tractor" in text or "Zoltan" in text]
    assert_files_agree(world)


def assert_files_agree(world):
    known = world.runtime.store.statements.all(ended=False)
    for path in {record.path for record in known}:
        written = blocks.statements_in(blocks.kind_of(path), world.raw(path))
        assert sorted(written) == sorted(r.text for r in known if r.path == path), path


def test_statements_have_their_receipts_dates_and_endings(world):
    assert_whole(world)
    standing = {record.text: record for record in records(world) if record.stands}
    assert not {"Rita owns a parrot.", "The kiln stands in the shed."} & standing.keys()
    (source,) = standing["An electric kiln reaches cone 6 in about eight hours."].receipts
    assert source.url.endswith("/kilns")


def test_opening_and_reading_rewrite_no_file(unpack):
    root = unpack()

    def files():
        found = (path for path in root.rglob("*") if path.is_file())
        own = (p for p in found if p.relative_to(root).parts[0] not in (".state", ".luals"))
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in own}

    before = files()
    with Ghost(root, config=Config(timezone="UTC")) as ghost:
        context = ghost.context("Where does Rita live? Does she take insulin?")
        assert "Rita lives in Braga." in context and "insulin" not in context
        assert not [s for s in ghost.statements(ended=True) if "insulin" in s.text]
    assert files() == before


def test_a_death_during_the_upgrade_loses_nothing(unpack):
    def die_at(root, step):
        steps, execute = itertools.count(), Database.execute

        def counted(*args):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return execute(*args)

        Database.execute = counted
        Ghost(root, config=Config(timezone="UTC")).close()

    for deaths in itertools.count():
        root = unpack()
        process = multiprocessing.get_context("fork").Process(target=die_at, args=(root, 3**deaths))
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        world = World(root)
        assert_whole(world)
        world.ghost.close()
        if not process.exitcode:
            break
    assert deaths >= 4


@pytest.mark.parametrize("order", [list, reversed])
def test_every_run_can_be_undone(world, order):
    for run in order(world.ghost.runs(100)):
        if world.ghost.show(run.id).run.status == "done":
            world.ghost.undo(run.id)
            assert_files_agree(world)
    assert {r.text for r in records(world) if r.stands and r.path != "SOUL.md"} == TYPED
    assert not [path for path in world.files() if path.startswith("diary/")]


@pytest.mark.parametrize(
    ("run", "path", "back", "gone"),
    [
        ("york", "OPERATOR.md", "- Lives in Leeds.", "York"),
        ("clinic", RITA, "- Rita is a nurse.", "harbour"),
        ("goats", TOMAS, "- Tomas keeps bees.", "goats"),
        ("cello", TOMAS, "- Tomas rows on Sundays.", "cello"),
        ("braga", RITA, "- Rita lives in Braga.", "Porto"),  # a later chat said it too
    ],
)
def test_one_run_is_undone_alone(world, run, path, back, gone):
    world.ghost.undo(world.runs[run])
    assert world.read(path).count(back) == 1 and gone not in world.read(path)
    assert_files_agree(world)


def test_removals_are_undone_once(world):
    (left,) = (r for r in records(world) if r.text == "Made small talk." and r.stands)
    assert left.supports[0].run == world.runs["first"]
    world.ghost.undo(world.runs["removal"])
    world.ghost.undo(world.runs["diary removal"])
    assert world.read(RITA).count("- Rita owns a parrot.") == 1
    assert world.read("diary/2026-03-17.md").count("Made small talk.") == 2
    assert_files_agree(world)


def test_the_held_run_can_be_approved(world):
    world.ghost.approve(world.runs["held"])
    known = {record.text: record for record in records(world)}
    faro = known["Rita lives in Faro."]
    assert faro.stands and known["Rita lives in Braga."].ending.successor == faro.id
    assert f"- Rita lives in Faro. ^{faro.block}\n" in world.raw(RITA)
    assert "Braga" not in world.read(RITA) and world.read(RITA).count("chat: faro") == 1
    assert_files_agree(world)


def test_a_held_script_lands_with_its_files_and_its_child(world):
    run, child = world.ghost.approve(world.runs["held script"])
    assert (run.status, child.result) == ("done", "2")
    assert "Hull" in world.read("OPERATOR.md") and "York" not in world.read("OPERATOR.md")
    assert world.read("moves.txt") == "Hull" and "Hull" in world.read("diary/2026-03-25.md")
    assert_files_agree(world)


def test_the_schedule_goes_on_where_it_was(world):
    world.play = once(diary())
    runs = world.tick(day(20))  # a Monday
    assert {(run.agent, run.chat, run.status) for run in runs} == {
        ("chat-reflection", "waiting", "done"),
        ("chat-reflection", "unread", "done"),
        ("counter", None, "done"),
    }
    assert world.runs["queued"] in [run.id for run in runs]
    assert [run.result for run in runs if run.agent == "counter"] == ["2"]
    assert "insulin" not in world.read(RITA)  # its chat had turned private


def test_a_failed_run_can_be_retried(world):
    assert world.ghost.show(world.runs["failed"]).run.error.endswith("Not written yet.")
    world.agent("broken", 'run = function() return "Mended." end')
    assert [run.result for run in world.ghost.retry(world.runs["failed"])] == ["Mended."]


def test_chats_keep_their_scores_and_their_privacy(world):
    assert [part.score for part in world.ghost.chat_window("porto").messages] == [None, 9]
    assert {hit.chat for hit in world.ghost.search("Rita", within=["chats"], limit=50)} & {
        "porto",
        "private",
        "forgotten",
    } == {"porto"}


def test_a_plan_to_forget_lists_only_what_goes(world):
    plan = world.ghost.forget("keeps goats")
    (loss,) = (loss for loss in plan.files if loss.path == TOMAS)
    assert loss.removed == ["Tomas keeps goats.", "quote: Tomas keeps goats."]
    plan.apply()
    assert not world.holders("keeps goats") and "quote: Tomas plays the cello." in world.raw(TOMAS)
    assert_files_agree(world)


def test_an_old_log_replays(world):
    replay = world.ghost.replay(world.runs["braga"])
    assert replay.error is None
    assert [d for d in replay.differences if d.kind != "request"] == []


def test_a_backup_is_restored_whole_and_in_good_health(world, tmp_path):
    world.ghost.backup(tmp_path / "copy.zip")
    Ghost.restore(tmp_path / "copy.zip", tmp_path / "restored", config=Config(timezone="UTC"))
    restored = World(tmp_path / "restored")
    assert_whole(restored)
    assert [f.text for f in restored.ghost.doctor().findings if f.level == "problem"] == []
    restored.ghost.close()
