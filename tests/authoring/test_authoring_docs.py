"""The annotations, the reference and the tutorial, held against the product."""

import inspect
import re
import shlex
from dataclasses import fields

import pytest
from command import ghost

from ghost.authoring.fixture import OPTIONS, Fixture
from ghost.base.workspace import BUNDLED
from ghost.lua import agent
from ghost.lua.crontab import Entry
from ghost.runtime.attempt.ctx import ScriptContext

LUALS = BUNDLED / "workspace_template/.luals"
MODULES = BUNDLED / "ghost/lua/modules"


def doc(name):
    return (BUNDLED / "docs" / name).read_text()


def annotated(name):
    text = "".join(path.read_text() for path in LUALS.iterdir())
    block = re.search(rf"---@class ghost\.{name}\n((?:---.*\n)*)", text)[1]
    return set(re.findall(r"@field (\w+)", block))


def tabled(page, heading):
    """The names in the first column of the tables under a heading."""
    section = doc(page).split(f"# {heading}\n")[1].split("\n#")[0]
    return set(re.findall(r"`([\w.]+)", " ".join(re.findall(r"(?m)^\| (.*?) \|", section))))


@pytest.mark.parametrize(
    ("kind", "name", "stub", "page"),
    [
        (ScriptContext, "ctx", "ghost.lua", "lua.md"),
        (Fixture, "t", "test.lua", "testing-agents.md"),
    ],
)
def test_methods_and_their_parameters(kind, name, stub, page):
    real = {
        key: ", ".join(
            "..." if one.kind is one.VAR_POSITIONAL else one.name
            for one in [*inspect.signature(method).parameters.values()][1:]
        )
        for key, method in vars(kind).items()
        if not key.startswith("_")
    }
    assert dict(re.findall(rf"function {name}:(\w+)\((.*)\)", (LUALS / stub).read_text())) == real
    assert dict(re.findall(rf"`{name}:(\w+)\((.*?)\)`", doc(page))) == real


def test_keys():
    assert annotated("Agent") == tabled("lua.md", "The agent table") == set(agent.KEYS)
    assert annotated("Entry") == tabled("schedule.md", "Entries") == {f.name for f in fields(Entry)}
    assert annotated("TestOptions") == tabled("testing-agents.md", "Options") == set(OPTIONS)
    assert annotated("Limits") == {f.name for f in fields(agent.AgentLimits)}
    assert {f"limits.{key}" for key in annotated("Limits")} <= tabled("limits.md", "Agents")


def test_the_fields_that_scripts_really_get(world):
    world.agent(
        "a",
        """tools = { "todo" },
        build = function(ctx)
          ctx:call_tool("todo", { action = "plan", items = { "One" } })
          return { system_prompt = "Go." }
        end,
        pre_turn = function(state) STATE = state end,
        post_completion = function(ctx) return { state = STATE, ctx = ctx } end""",
    )
    world.say("Hello.")
    world.play = ["Done."]
    got = world.ghost.run("a", chat="kiln").result
    assert set(got["state"]) == annotated("State") == tabled("lua.md", "state")
    assert {*got["ctx"], "after", "guest", "system_prompt", "messages"} == annotated("Context")
    assert set(re.findall(r"`ctx\.(\w+)`", doc("lua.md"))) == annotated("Context")


@pytest.mark.parametrize("path", sorted(MODULES.glob("*.lua")), ids=lambda path: path.stem)
def test_standard_modules(path):
    pattern = re.compile(rf"(?m)^(?:function )?{path.stem}\.(\w+)(?:\(| = host_function)")
    real = set(pattern.findall(path.read_text()))
    assert real and set(pattern.findall((LUALS / path.name).read_text())) == real
    assert all(re.search(rf"`{name}[(`]", doc("lua.md")) for name in real)


def test_stale_annotations_are_refreshed_and_the_settings_kept(world):
    world.write(".luals/ghost.lua", "-- old")
    (world.root / ".luals/test.lua").unlink()
    world.write(".luarc.json", "{}")
    world.restart()
    for path in LUALS.iterdir():
        assert world.read(f".luals/{path.name}") == path.read_text()
    assert world.read(".luarc.json") == "{}"


def test_list_files_sees_the_runs_own_notes_and_nothing_hidden(world):
    for path in ("notes/a/B.md", "notes/.trash/C.md", "notes/d.png"):
        world.write(path, "Text.")
    body = """ctx:call_tool("note_write", { action = "create", title = "A", body = "Clay is wet." })
    return { ctx:list_files("notes"), (pcall(ctx.list_files, ctx, ".state")) }"""
    assert world.script(body, "note_write").result == [["notes/A.md", "notes/a/B.md"], False]


def test_the_tutorial_runs_as_written(home, monkeypatch):
    step = r"(?s)(?:(Replace|Add to the list in) `([^`]+)`:\n\n)?```(\w+)\n(.*?)```"
    blocks = re.findall(step, doc("tutorial.md"))
    assert {kind for _, _, kind, _ in blocks} == {"sh", "lua", "text"}
    output = ""
    for action, path, kind, text in blocks:
        if kind == "sh":
            output = ""
            for program, *args in map(shlex.split, text.splitlines()):
                if program == "cd":
                    monkeypatch.chdir(args[0].replace("~", str(home)))
                else:
                    assert program == "ghost"
                    output += ghost(*args).stdout
        elif kind == "text":
            assert set(text.splitlines()) <= set(output.splitlines())
        else:
            old = (home / "ghost" / path).read_text()
            new = text if action == "Replace" else old.replace("return {\n", "return {\n" + text)
            (home / "ghost" / path).write_text(new)
    assert "nightly-review" in (home / "ghost/agents/crontab.lua").read_text()


def test_the_example_in_the_testing_page_passes(world):
    world.ghost.copy_agent("chat-reflection")
    source = re.search(r"(?s)```lua\n(.*?)```", doc("testing-agents.md"))[1]
    world.write("agents/chat-reflection/agent_test.lua", source)
    assert [r.failure for r in world.ghost.test_agents("chat-reflection").results] == [None]
