from datetime import timedelta

from harness import LATER, World, diary, once

from ghost.base.config import Limits
from ghost.base.errors import ProviderError
from ghost.runtime.schedule import decisions


def three_wait(world):
    for chat in "abc":
        world.say("We fire at cone 6.", chat=chat)
    runs = world.tick()
    assert {run.status for run in runs} == {"queued"}
    return runs


def test_retrying_one_ends_the_wait_of_the_others(world):
    world.play = lambda request: ProviderError("The model is down.")
    first, *_ = three_wait(world)
    world.play = once(diary())
    assert world.tick() == []
    world.ghost.retry(first.id)
    assert [run.status for run in world.tick()] == ["done", "done"]


def test_one_that_gets_through_ends_the_wait_of_the_others(world):
    world.play = lambda request: ProviderError("The model is down.")
    _, *others = three_wait(world)
    for run in others:
        world.runtime.store.runs.update(run.id, not_before=LATER + timedelta(hours=4))
    world.play = once(diary())
    assert [run.status for run in world.tick(LATER + timedelta(minutes=1))] == ["done"] * 3


def test_raising_the_daily_limit_ends_the_wait(tmp_path):
    spent = World(tmp_path / "w", metered=True, limits=Limits(daily_tokens=10))
    with spent.ghost:
        three_wait(spent)
    raised = World(tmp_path / "w", metered=True)
    with raised.ghost:
        assert [run.status for run in raised.tick()] == ["done"] * 3


def test_a_retry_on_the_page_starts_no_other_run_while_paused(world):
    world.play = lambda request: ProviderError("The model is down.")
    first, *others = three_wait(world)
    decisions.retry(world.runtime, first.id)
    assert set(decisions.resumed(world.runtime)) == {run.id for run in others}
    world.ghost.pause()
    assert decisions.resumed(world.runtime) == []
