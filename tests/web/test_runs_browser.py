import subprocess
import sys

from harness import LATER
from playwright.sync_api import expect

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
