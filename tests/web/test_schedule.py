import re
import time

from harness import diary, once

JSON = {"accept": "application/json"}


def buttons(site):
    return re.findall(r'action="(/schedule/\w+/run)"', site.get("/schedule").text)


def test_every_kind_of_entry_is_shown_and_a_broken_one_has_no_button(world, site):
    world.agent("echo", "run = function(ctx, args) return args end")
    world.write(
        "agents/crontab.lua",
        """return {
          { idle_minutes = 1440, run = "chat-reflection" },
          { cron = "30 8 * * 1", run = "echo", args = { to = "<b>me" } },
          { after = "chat-reflection", run = "echo" },
          { cron = "0 1 * * *", run = "<i>gone" },
        }""",
    )
    html = site.get("/schedule").text
    for words in (
        "quiet for 1 day",
        "At 08:30 on Monday",
        "T08:30:00+00:00",
        "&lt;b&gt;me",
        "After each finished run of chat-reflection",
        "There is no agent named &#39;&lt;i&gt;gone",
    ):
        assert words in html
    assert len(buttons(site)) == 3


def test_a_broken_or_empty_crontab(world, site):
    world.write("agents/crontab.lua", "return {")
    html = site.get("/schedule").text
    assert "crontab.lua:1" in html and "quiet for 30 minutes" in html
    assert "The crontab has an error" in site.get("/").text
    (stale,) = buttons(site)
    world.write("agents/crontab.lua", "return {}")
    assert "Nothing is scheduled" in site.get("/schedule").text
    assert "nothing was started" in site.post(stale, headers=JSON).json()["error"]


def test_run_now_fills_the_last_run_card_once(world, site):
    world.say("Hello.")
    world.play = once(diary())
    assert "It has not run yet" in site.get("/schedule").text
    (address,) = buttons(site)
    first, second = (site.post(address, headers=JSON).json()["message"] for _ in range(2))
    assert first == "Started chat-reflection on 1 chat." != second
    deadline = time.monotonic() + 20
    while world.ghost.runs()[0].status != "done" and time.monotonic() < deadline:
        time.sleep(0.02)
    (run,) = world.ghost.runs()
    html = site.get("/schedule").text
    assert f"{run.tokens_in:,} in, {run.tokens_out:,} out" in html and "<dt>Took</dt>" in html
    assert f'href="/runs/{run.id}"' in html and 'href="/memory/file/diary/2026-03-10.md"' in html
