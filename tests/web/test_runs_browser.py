import subprocess
import sys

import pytest
from harness import LATER, diary, once
from playwright.sync_api import expect

from ghost.base.clock import system_clock
from ghost.base.errors import ProviderError

DIARY = "diary/2026-03-10.md"
OTHER = """
import sys
from ghost import Config, Ghost
with Ghost(sys.argv[1], config=Config()) as g:
    g.add_tool(lambda: print(flush=True) or input(), name="wait", description="Waits.")
    g.run("slow")
"""


def test_approve_and_undo(world, page):
    body = 'ctx:call_tool("diary_append", { summary = "Fired the kiln." })'
    world.agent(
        "writer", f'review = true, tools = {{"diary_append"}}, run = function(ctx) {body} end'
    )
    world.ghost.run("writer", now=LATER)
    page.goto("/runs")
    page.get_by_role("link", name="writer").click()
    expect(page.locator("ins").last).to_have_text("Fired the kiln.")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#summary .badge")).to_have_text("done")
    assert "Fired the kiln." in world.read(DIARY)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#summary .badge")).to_have_text("undone")
    assert DIARY not in world.files()
    # The second half of a double click does not press what has taken the button's place.
    again = page.get_by_role("button", name="Run again")
    again.dispatch_event("click", {"detail": 2})
    assert page.locator("form[aria-busy=true]").count() == 0
    assert world.ghost.runs()[0].status == "undone"


def test_the_steps_of_another_process_appear_live(world, page):
    body = 'print("warming") ctx:call_tool("wait", {}) print("cooling")'
    world.agent("slow", f'tools = {{ "wait" }}, run = function(ctx) {body} end')
    command = [sys.executable, "-c", OTHER, world.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        page.goto(f"/runs/{world.ghost.runs()[0].id}")
        expect(page.locator("#steps")).to_contain_text("Working")
        page.locator("summary", has_text="warming").click()
        other.communicate(b"go\n", timeout=30)
    expect(page.locator("#steps")).to_contain_text("cooling")
    expect(page.locator("#summary .badge")).to_have_text("done")
    expect(page.locator("details[open]")).to_contain_text("warming")


@pytest.mark.parametrize("button", ["Retry", "Retry all"])
def test_reflect_now_and_one_click_resumes_all_that_wait(world, page, button):
    world.play = lambda request: ProviderError("The model is down.")
    for chat in ("kiln", "glaze"):
        world.say("We fire at cone 6.", chat=chat, time=system_clock())
    page.goto("/")
    expect(page.locator("#work")).to_contain_text("The first will be remembered in 29 min")
    page.get_by_role("button", name="Reflect now").click()
    expect(page.locator("#work")).to_contain_text("2 runs in the queue")
    page.goto("/schedule")
    expect(page.locator(".last .other")).to_contain_text("The model is down.")
    expect(page.locator(".last .notice")).to_contain_text("The model is down.")
    world.play = once(diary())
    page.goto("/")
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#work")).to_contain_text("Nothing is pending.")
    assert [run.status for run in world.ghost.runs()] == ["done", "done"]


def test_run_now_shows_its_result_in_words_and_what_failed_after_it(world, page):
    world.agent("child", "run = function() error('The clay cracked.') end")
    body = 'ctx:spawn_agent("child") return { fired = 2, sure = true }'
    world.agent("parent", f"run = function(ctx) {body} end")
    world.write("agents/crontab.lua", 'return { { cron = "0 3 1 1 *", run = "parent" } }')
    page.goto("/schedule")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator(".last .other")).to_contain_text("The clay cracked.")
    expect(page.locator(".last")).to_contain_text("fired: 2 · sure: yes")


def test_runs_say_what_they_did(world, page):
    body = 'ctx:call_tool("diary_append", { summary = "Fired." })'
    world.agent(
        "asker", f'review = true, tools = {{"diary_append"}}, run = function(ctx) {body} end'
    )
    world.ghost.reject(world.ghost.run("asker").id)
    world.agent("finder", "run = function() return { found = { 'clay' }, sure = true } end")
    page.goto(f"/runs/{world.ghost.run('finder').id}")
    expect(page.locator("#outcome .card")).to_have_text("found: • clay sure: yes")
    world.ghost.remember("It is loud.", note="Kiln")
    world.ghost.remember("It is blue.", note="Kiln")
    world.ghost.remove(world.ghost.statements("Kiln")[0].id)
    page.goto("/runs")
    expect(page.locator(".run", has_text="asker").locator(".badge")).to_have_text("rejected")
    page.get_by_label("What it saved").fill("LOUD")
    page.keyboard.press("Enter")
    expect(page.locator(".run a")).to_have_text(["remove-item", "remember"])
    page.get_by_role("link", name="remove-item").click()
    expect(page.locator("#summary")).to_contain_text("You removed “It is loud.”")
    expect(page.locator("main")).not_to_contain_text("script")
    page.goto("/")
    page.locator(".removal", has_text="“It is loud.”").get_by_role("button").click()
    expect(page.locator(".toast")).to_contain_text("“It is loud.” is back")
