"""An agent as it is now, on the input of an earlier run."""

import itertools
from datetime import timedelta

import pytest
from harness import LATER, T0, call, calls, diary, once, text_of
from researching import note, research
from websites import Website

from ghost.base.errors import InputError
from ghost.runtime.control import Control
from ghost.runtime.schedule import scheduler

CONE = "We fire the kiln at cone 6."
LOOP = """tools = { "diary_append", "knowledge_search" }, build = function(ctx)
  return { system_prompt = "%s",
    messages = { { role = "user", content = ctx:load_diary_today() or "Empty." } } } end"""


def kinds(replay):
    return {(d.kind, d.name) for d in replay.differences}


def assert_same(world, run):
    replay = world.ghost.replay(run.id)
    assert (replay.differences, replay.caveats, replay.same) == ([], [], True)


def test_unedited_runs_show_no_difference_after_later_runs_and_nothing_changes(world):
    search = call("knowledge_search", query="kiln", categories=["notes", "diary", "chats"])
    made = call("note_write", action="create", title="Kiln", body=CONE, evidence=[CONE])
    runs = [world.reflect(CONE, search, made, chat="kiln")]
    shed = "The kiln stands in the shed."
    more = call("note_write", action="update", title="Kiln", body=f"{CONE} {shed}", evidence=[shed])
    runs.append(world.reflect(shed, search, more, chat="kiln", time=T0 + timedelta(hours=2)))
    runs.append(world.reflect("The kiln is hot.", search, time=T0 + timedelta(hours=4)))
    assert ["notes/Kiln.md" in run.files for run in runs] == [True, True, False]
    world.ghost.undo(runs[2].id)

    def everything():
        return (
            world.files(),
            list(world.runtime.store.db._connection.iterdump()),
            len(world.requests),
        )

    before, events = everything(), []
    world.ghost.subscribe(events.append)
    for run in runs:
        assert_same(world, run)
    assert (everything(), events) == (before, [])


def test_runs_that_went_side_by_side_show_no_difference(world):
    for chat in "abc":
        world.say(f"Hello from {chat}.", chat=chat)
    assert len(world.tick()) == 3
    assert [r.differences for r in world.ghost.replay_since("chat-reflection", T0)] == [[]] * 3


def test_a_changed_prompt_is_shown_once_and_live_shows_what_it_would_have_done(world):
    world.agent("a", LOOP % "Be brief.")
    run = world.ghost.run("a", now=LATER)
    world.agent("a", LOOP % "Be warm.")
    replay = world.ghost.replay(run.id)
    (difference,) = replay.differences
    assert difference.kind == "request" and "-Be brief.\n+Be warm." in difference.diff
    assert "2 requests of 2 changed" in replay.caveats[0] and not replay.same

    files, world.play = world.files(), once(diary("Talked warmly."))
    live = world.ghost.replay(run.id, live=True)
    (file,) = (d for d in live.differences if d.kind == "file")
    assert file.name == "diary/2026-03-10.md" and "-Talked.\n+Talked warmly." in file.diff
    assert "Empty." in text_of(world.requests[-1])
    assert (live.caveats, world.files()) == ([], files)
    assert live.tokens == world.ghost.status().tokens_in + world.ghost.status().tokens_out > 0


def test_a_changed_script_shows_its_result_files_spawns_and_state(world):
    world.agent("child", "run = function() end")
    run = world.script(
        'ctx:call_tool("file_write", { path = "a.md", content = "A" })', "file_write"
    )
    body = """ctx:call_tool("file_write", { path = "b.md", content = "B" })
        ctx:spawn_agent("child", { n = 1 }) ctx:set("k", "v") return 5"""
    world.agent("script", f'tools = {{ "file_write" }}, run = function(ctx) {body} end')
    replay = world.ghost.replay(run.id)
    values = {(kind, "") for kind in ("result", "spawns", "state")}
    assert kinds(replay) == {("file", "a.md"), ("file", "b.md"), *values}
    assert (replay.result, len(world.ghost.runs())) == (5, 1)


def test_state_and_a_moving_clock_are_as_they_were(world):
    body = 'ctx:set("n", (ctx:get("n") or 0) + 1) return { ctx:get("n"), os.time(), os.time() }'
    world.agent("script", f"run = function(ctx) {body} end")
    ticks = itertools.count()
    control = Control(lambda: T0 + timedelta(seconds=next(ticks)))
    (first,) = scheduler.request(world.runtime, "script", {}, None, control)
    assert first.result[1] < first.result[2]
    world.ghost.run("script")
    assert_same(world, first)
    world.script('ctx:set("late", "x")')
    world.agent("script", 'run = function(ctx) return ctx:get("late") or "unset" end')
    assert world.ghost.replay(first.id).result == "unset"


def test_asks_are_matched_by_request_and_may_run_out(world):
    def asking(*prompts):
        asks = ", ".join(f'ctx:ask({{ prompt = "{prompt}" }})' for prompt in prompts)
        world.agent("a", f"run = function(ctx) return {{ {asks} }} end")

    asking("Name a clay", "Name a glaze", "Name a kiln")
    world.play = ["Stoneware", "Celadon", "Anagama"]
    run = world.ghost.run("a")
    asking("Name a kiln", "Now name a glaze", "Name a clay")
    assert world.ghost.replay(run.id).result == ["Anagama", "Celadon", "Stoneware"]
    asking("Name a clay", "Name a glaze", "Name a kiln", "Name a wheel")
    assert "ran out: the run made 3 model calls" in world.ghost.replay(run.id).error


def test_research_replays_with_the_web_gone(make_world):
    with Website() as site:
        world = make_world(web=site.web())
        read = ["/kilns", "/clay", "/missing"]
        found = research(world, site, note(sources=[site.url("/kilns")]), read=read, cite=read[:1])
    assert found.notes and found.references
    for run in found.runs:
        assert_same(world, run)


def test_a_tool_of_the_host_is_never_called_again(world):
    sent = []
    world.ghost.add_tool(lambda to: sent.append({"to": to}), name="mail", description="Sends.")
    run = world.script('return ctx:call_tool("mail", { to = "a" })', "mail")
    assert_same(world, run)
    body = 'return ctx:call_tool("mail", { to = "b" })'
    world.agent("script", f'tools = {{ "mail" }}, run = function(ctx) {body} end')
    assert "did not call mail" in world.ghost.replay(run.id, live=True).caveats[0]
    assert sent == [{"to": "a"}]


def test_a_hand_edit_that_cannot_be_taken_back_is_named(world):
    world.write("plan.md", "Old.\n")
    run = world.script('return ctx:call_tool("file_read", { path = "plan.md" })', "file_read")
    world.write("plan.md", "New.\n")
    replay = world.ghost.replay(run.id)
    assert replay.result == "New.\n" and "plan.md" in replay.caveats[0]


def test_held_and_failed_runs_replay(world):
    world.agent("a", "review = true, " + LOOP % "Work.")
    held = world.ghost.run("a", now=LATER)
    assert held.status == "held"
    assert_same(world, held)
    failed = world.script('error("no")')
    assert_same(world, failed)
    world.agent("script", 'run = function() return "Mended." end')
    assert kinds(world.ghost.replay(failed.id)) == {("error", ""), ("result", "")}


def test_a_part_of_a_long_chat_and_a_compacted_loop_replay(make_world):
    world = make_world(window=4000)
    world.say(" ".join(f"Item {n} is a rather plain grey bowl." for n in range(200)))
    assert_same(world, world.tick()[1])
    world.write("big.txt", "A line of text.\n" * 1000)
    world.agent(
        "a",
        """tools = { "file_read" }, compaction = { keep_window = 2, instructions = "Sum up." },
        build = function() return { system_prompt = "Work." } end""",
    )
    left = [calls(call("file_read", path="big.txt")) for _ in range(9)]
    world.play = lambda r: left.pop() if r.tools and left else "Text."
    run = world.ghost.run("a")
    assert any(request.system == "Sum up." for request in world.requests)
    assert_same(world, run)


def test_an_expired_or_forgotten_log_says_so(world):
    old, forgotten = world.reflect("Hello."), world.reflect(CONE, chat="kiln")
    world.ghost.forget(chat="kiln").apply()
    with pytest.raises(InputError, match="was forgotten"):
        world.ghost.replay(forgotten.id)
    world.tick(LATER + timedelta(days=31))
    with pytest.raises(InputError, match=r"log is gone.*30 days"):
        world.ghost.replay(old.id)
    assert "log is gone" in next(world.ghost.replay_since("chat-reflection", T0)).skipped


def test_a_correction_replays_after_its_statement_was_corrected_again_and_edited(world):
    def moved(town, days, **more):
        said = f"Rita lives in {town}."
        write = call(
            "note_write", action="append", title="Rita", body=f"- {said}", evidence=[said], **more
        )
        read = call("file_read", path="notes/Rita.md")
        return world.reflect(said, read, write, time=T0 + timedelta(days=days))

    runs = [
        moved("Porto", 0),
        moved("Braga", 1, replaces="Rita lives in Porto."),
        moved("Faro", 2, replaces="Rita lives in Braga."),
    ]
    edited = world.raw("notes/Rita.md").replace("- Rita lives in Faro", "- Rita lives in Tavira")
    world.write("notes/Rita.md", edited, time=T0 + timedelta(days=3))
    world.tick(T0 + timedelta(days=4))
    for run in runs:
        assert "notes/Rita.md" in run.files
        assert_same(world, run)
