"""A backlog that runs in parallel ends as it would one chat at a time."""

import re
import threading
import time
from datetime import timedelta

import pytest
from harness import T0, World, call, calls, diary, text_of

from ghost.base.config import Limits
from ghost.base.embedding import Embedded
from ghost.runtime.control import Control
from ghost.runtime.schedule.scheduler import reflect

CITIES = ["Leeds", "York", "Bath", "Hull", "Derby", "Ely", "Ripon", "Truro"]
END = T0 + timedelta(days=60)


def honest(before_answer=lambda said: None):
    """It replaces where the user lives only if it has been shown where that was."""

    def play(request):
        if len(request.turns) > 1:
            return "Done."
        verb, thing = re.search(
            r"user: I (live in|like|keep|love) (\w+)", text_of(request)
        ).groups()
        before_answer(thing)
        evidence = [f"I {verb} {thing}"]
        note = {"title": thing, "body": f"Keeps {thing}.", "evidence": evidence}
        write = call("note_write", action="create", **note)
        if verb == "keep":
            return calls(diary(), write)
        entry = {"file": "OPERATOR.md", "text": f"Likes {thing}.", "evidence": evidence}
        if verb == "live in":
            entry["text"] = f"Lives in {thing}."
            if old := re.findall(rf"Lives in (?:{'|'.join(CITIES)})\d*\.", request.system):
                entry["replaces"] = old[-1]
        return calls(diary(), call("identity_update", **entry), *[write] * (verb == "love"))

    return play


def backlog(world, verb, things):
    for day, thing in enumerate(things):
        world.say(f"I {verb} {thing}.", chat=thing, time=T0 + timedelta(days=day))


def together(count):
    """Each of the first `count` answers waits for the others, and the oldest chat's comes last."""
    barrier, first = threading.Barrier(count, timeout=30), set()

    def wait(thing):
        if thing not in first and len(first) < count:
            first.add(thing)
            barrier.wait()
            time.sleep(0.2 * (thing == "Leeds"))

    return wait


def history(world):
    records = world.runtime.store.statements.of_file("OPERATOR.md")
    return [(r.text, r.since, r.ending and r.ending.time) for r in records]


def attempts(world):
    return sum(len(request.turns) == 1 for request in world.requests)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("verb", ["live in", "like", "love"])
def test_parallel_ends_as_serial_does(make_world, verb, count):
    serial, parallel = (make_world(limits=Limits(parallel_runs=n)) for n in (1, count))
    serial.play, parallel.play = honest(), honest(together(count))
    for world in (serial, parallel):
        backlog(world, verb, CITIES[:count])
        assert [(run.status, run.attempts) for run in world.tick(END)] == [("done", 0)] * count
    assert parallel.read("OPERATOR.md") == serial.read("OPERATOR.md")
    assert history(parallel) == history(serial)
    assert sum(not ended for *_, ended in history(parallel)) == (1 if verb == "live in" else count)


def test_a_run_waits_for_an_earlier_one_of_another_scheduler(make_world):
    world = make_world()
    other = World(world.root)
    world.play = other.play = honest(together(2))
    backlog(world, "live in", CITIES[:2])
    thread = threading.Thread(target=lambda: reflect(other.runtime, ["York"], Control()))
    thread.start()
    reflect(world.runtime, ["Leeds"], Control())
    thread.join()
    other.ghost.close()
    assert re.findall(r"Lives in (\w+)", world.read("OPERATOR.md")) == ["York"]


@pytest.mark.parametrize("verb", ["like", "love"], ids=["alone", "with a note each"])
def test_runs_that_add_entries_repeat_once_and_side_by_side(make_world, verb):
    world = make_world(limits=Limits(parallel_runs=4))
    first, second, seen = together(4), threading.Barrier(3, timeout=30), set()

    def wait(thing):
        if thing in seen:
            second.wait()
        seen.add(thing)
        first(thing)

    world.play = honest(wait)
    backlog(world, verb, CITIES[:4])
    assert [(run.status, run.attempts) for run in world.tick(END)] == [("done", 0)] * 4
    assert attempts(world) == 7


def test_runs_on_different_notes_do_not_repeat(make_world):
    world = make_world(limits=Limits(parallel_runs=4))
    world.play = honest(together(4))
    backlog(world, "keep", CITIES[:4])
    assert [run.status for run in world.tick(END)] == ["done"] * 4
    assert attempts(world) == 4


def test_unrelated_statements_cost_no_repeat(make_world, monkeypatch):
    world = make_world(limits=Limits(parallel_runs=4))

    def embed(texts, **options):
        return [Embedded(bytes(city in text for city in CITIES)) for text in texts]

    monkeypatch.setattr(world.runtime.embedder, "state", lambda: "ready")
    monkeypatch.setattr(world.runtime.embedder, "warm", lambda query=None: None)
    monkeypatch.setattr(world.runtime.embedder, "embed", embed)
    world.play = honest(together(4))
    backlog(world, "like", CITIES[:4])
    assert [run.status for run in world.tick(END)] == ["done"] * 4
    assert attempts(world) == 4


def test_when_most_runs_repeat_the_rest_wait_their_turn_first(make_world):
    world = make_world(limits=Limits(parallel_runs=4))
    world.play = honest(together(4))
    backlog(world, "live in", [f"York{n}" for n in range(16)])
    assert [run.status for run in world.tick(END)] == ["done"] * 16
    assert re.findall(r"Lives in (\w+)", world.read("OPERATOR.md")) == ["York15"]
    asked = [text_of(request) for request in world.requests if len(request.turns) == 1]
    assert [sum(f"I live in York{n}." in text for text in asked) for n in (13, 14, 15)] == [1] * 3


def test_a_run_that_waits_for_its_turn_can_be_stopped(make_world):
    world = make_world(limits=Limits(parallel_runs=2))

    def stop_once_york_waits(thing):
        while thing == "Leeds" and not world.runtime.drafts._changed._waiters:
            time.sleep(0.01)
        if thing == "Leeds":
            world.ghost._stop.set()

    world.play = honest(stop_once_york_waits)
    backlog(world, "live in", CITIES[:2])
    assert [(run.status, run.attempts) for run in world.tick(END)] == [("queued", 0)] * 2
