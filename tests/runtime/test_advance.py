"""`advance` does what is due, and `next_wake` says when there will be more."""

import os
import threading
from datetime import timedelta

from harness import LATER, T0

from ghost.base.errors import ProviderError
from ghost.runtime.control import Control
from ghost.runtime.schedule import scheduler
from ghost.runtime.schedule.dispatch import Dispatcher, Work
from ghost.runtime.schedule.status import next_wake

MINUTE = timedelta(minutes=1)


def advance(world, now):
    return next_wake(world.runtime, scheduler.advance(world.runtime, Control(lambda: now)), now)


def test_it_wakes_when_a_chat_goes_quiet_and_then_never(world):
    assert advance(world, T0) is None
    world.say("We fire at cone 6.")
    wake = advance(world, T0 + MINUTE)
    assert (wake, world.ghost.runs()) == (T0 + 30 * MINUTE, [])
    assert advance(world, wake) is None
    assert [run.status for run in world.ghost.runs()] == ["done"]


def test_it_wakes_for_the_earlier_of_a_fire_and_a_chat(world):
    world.agent("bell", "run = function() end")
    entries = '{ cron = "10 9 * * *", run = "bell" }, { idle_minutes = 30, run = "bell" }'
    world.write("agents/crontab.lua", f"return {{ {entries} }}")
    os.utime(world.runtime.workspace.crontab, (T0.timestamp(),) * 2)
    world.say("We fire at cone 6.")
    wakes = [T0]
    for _ in range(3):
        wakes.append(advance(world, wakes[-1]))
    assert wakes[1:] == [T0 + minutes * MINUTE for minutes in (10, 30, 24 * 60 + 10)]
    assert [run.trigger for run in world.ghost.runs()] == ["idle", "cron"]


def test_it_wakes_when_a_backoff_ends_unless_paused(world):
    world.say("We fire at cone 6.")
    world.play = lambda request: ProviderError("Down.")
    assert advance(world, LATER) == LATER + timedelta(seconds=30)
    world.ghost.pause()
    assert advance(world, LATER) is None


def test_a_failed_attempt_is_tried_again_a_tick_later_and_not_in_a_busy_loop(world):
    world.say("We fire at cone 6.")
    world.agent("chat-reflection", 'run = function() error("no") end')
    tick = timedelta(seconds=world.runtime.config.timing.scheduler_tick_seconds)
    assert advance(world, LATER) == LATER + tick


def test_at_its_deadline_it_leaves_a_long_run_going(world):
    world.say("We fire at cone 6.")
    play, release, control = world.play, threading.Event(), Control(lambda: LATER)
    world.play = lambda request: release.wait(30) and play(request)
    dispatcher = Dispatcher(world.runtime, Work(), control)
    scheduler.advance(world.runtime, control, dispatcher=dispatcher, deadline=0)
    assert [run.status for run in world.ghost.runs()] == ["running"]
    release.set()
    scheduler.advance(world.runtime, control, dispatcher=dispatcher)
    assert [run.status for run in world.ghost.runs()] == ["done"]
