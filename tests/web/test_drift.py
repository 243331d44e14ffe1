import json
import os
from contextlib import nullcontext
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ghost import ProviderError
from ghost.coding.hook_state import HookState
from ghost.hook import detached
from ghost.hook import events as hook

KEY = "sk-ant-api03-" + "Ab3dEf9hIj" * 4
ANSWER = {
    "signal": "No, keep the logger.",
    "pattern": "It swaps the logger for print.",
    "verdict": "drift",
    "adjustment": "Use the logger <script>zealously</script>.",
    "confidence": "high",
}


class Claude:
    def __init__(self, world, folder):
        self.open, self.folder, self.tasks = lambda: nullcontext(world.ghost), folder, []
        world.play = lambda request: json.dumps(ANSWER)

    def send(self, name, id="one", **fields):
        event = {"session_id": id, "cwd": str(self.folder), "hook_event_name": name, **fields}
        hook.handle(event, {}, self.open)

    def run(self, *commands, id="one"):
        for command in commands:
            self.send("PostToolUse", id, tool_name="Bash", tool_input={"command": command})

    def drift(self):
        self.send("UserPromptSubmit", prompt="No, keep the logger.")
        self.run("ls", "ls", "ls", "git restore app.py", "git revert HEAD")

    def reflect(self):
        detached.work(self.tasks.pop(), self.open)


@pytest.fixture
def claude(world, tmp_path, monkeypatch):
    (folder := tmp_path / "kiln-app").mkdir()
    claude = Claude(world, folder)
    monkeypatch.setattr(hook, "_detach", lambda task, places: claude.tasks.append(task))
    return claude


def test_signals_and_the_score_show_until_the_conversation_ends(claude, site):
    assert "ghost hooks install" in site.get("/drift").text
    claude.run(f"echo '<b>' {KEY}", "git restore app.py")
    listed, page = site.get("/drift").text, site.get("/drift/one").text
    assert "kiln-app" in listed and 'max="2.4" value="1.0"' in listed
    assert "restore +1.0<" in page and "&lt;b&gt;" in page and KEY not in page
    claude.run(*["ls"] * 10)
    page = site.get("/drift/one").text
    assert "too old to count" in page and 'value="0.0"' in page
    claude.send("SessionEnd")
    assert "not being watched" in site.get("/drift/one").text


def test_guidance_is_shown_on_its_way_and_after_it_was_given(claude, site, world):
    claude.drift()
    page = site.get("/drift/one").text
    assert "A model is reading" in page and "has fired" in page
    claude.reflect()
    page = site.get("/drift/one").text
    assert "Waits for the assistant" in page and "A model is reading" not in page
    claude.run("ls")
    page = site.get("/drift/one").text
    assert "Given to the assistant" in page and "&lt;script&gt;zealously" in page
    assert world.holders("zealously") == []


def test_guidance_that_was_overtaken_is_not_called_given(claude, world):
    claude.drift()
    claude.run("ls")
    claude.drift()
    claude.reflect()
    claude.reflect()
    assert [each.standing for each in world.ghost.drift()[0].reflections] == ["replaced", "waiting"]


def test_a_failed_reflection_says_why(claude, site, world):
    world.play = [ProviderError("The key is wrong.")]
    claude.drift()
    claude.reflect()
    assert "The key is wrong." in site.get("/drift/one").text


def test_a_pause_is_named_as_the_cause(claude, page, world):
    world.ghost.pause()
    claude.drift()
    claude.reflect()
    page.goto("/drift/one")
    expect(page.locator("#drift .notice")).to_contain_text("Ghost is paused")


def test_damaged_and_expired_state_hides_no_other(claude, world):
    for id in ("good", "cut", "odd", "old"):
        claude.run("ls", id=id)
    cut, odd, old = (Path(HookState(id).folder, "state.json") for id in ("cut", "odd", "old"))
    cut.write_text('{"token')
    odd.write_text('{"token": "", "detector": {"calls": "x"}, "repositories": []}')
    os.utime(old, (0, 0))
    assert [drift.id for drift in world.ghost.drift()] == ["good"]
    assert world.ghost.drift("../drift/good") == []
