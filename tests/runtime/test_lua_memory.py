"""What scripts read of memory, and what they ask of the judge and of a model's probabilities."""

import math
from datetime import timedelta

import pytest
from harness import T0, call

from ghost.models.openai import chat_reply
from ghost.models.types import Reply

CHOOSE = 'ctx:choose({ prompt = "Old or new?", choices = { "outdated", "both hold" } })'


def result(world, body, tools=""):
    world.agent("a", f"tools = {{ {tools} }}, run = function(ctx) {body} end")
    run = world.ghost.run("a")
    assert run.status == "done", run.error
    return run.result


def save(world, title, text, **options):
    made = call(
        "note_write", action="append", title=title, body=text, evidence=[text], archetype="person"
    )
    return world.reflect(text, made, **options)


def test_statements_of_a_note_are_those_that_stand_with_what_the_run_staged(world):
    save(world, "Rita", "Rita lives in Porto.")
    save(world, "Rita", "Rita keeps bees.", time=T0 + timedelta(minutes=1))
    before, after = result(
        world,
        """local before = ctx:statements({ about = "rita" })
        ctx:call_tool("note_write", { action = "append", title = "Rita",
          body = "Rita lives in Braga.", replaces = before[1].id })
        return { before, ctx:statements({ about = "notes/Rita.md" }) }""",
        '"note_write"',
    )
    assert before[0] == {
        "id": world.ghost.statements("Porto", ended=True)[0].id,
        "path": "notes/Rita.md",
        "title": "Rita",
        "text": "Rita lives in Porto.",
        "since": T0.isoformat(),
        "staged": False,
    }
    assert [(s["text"], s["staged"]) for s in after] == [
        ("Rita keeps bees.", False),
        ("Rita lives in Braga.", True),
    ]


def test_a_query_finds_saved_typed_and_staged_statements_and_no_diary(world):
    save(world, "Rita", "Rita fires the kiln.")
    save(world, "Joao", "Joao keeps bees.")
    world.write("OPERATOR.md", "- Owns a kiln.\n- Is tall.\n")
    found = result(
        world,
        """ctx:call_tool("note_write", { action = "create", title = "Shed", body = "Has a kiln." })
        return { ctx:statements({ query = "kiln talked" }),
          ctx:statements({ query = "kiln", about = "OPERATOR.md" }),
          ctx:statements({ query = "kiln Rita", limit = 1 }), #ctx:statements({ about = "X" }) }""",
        '"note_write"',
    )
    assert {s["title"] for s in found[0]} == {"Rita", "OPERATOR.md", "Shed"}
    assert [s["text"] for s in found[1] + found[2]] == ["Owns a kiln.", "Rita fires the kiln."]
    assert found[3] == 0


def test_what_a_search_finds_counts_also_past_the_notes_that_are_read_whole(world, monkeypatch):
    monkeypatch.setattr("ghost.runtime.attempt.standing.COMPARED", 1)
    for title in ("Rita", "Joao", "Ana"):
        save(world, title, f"{title} fires the kiln.")
    found = result(world, 'return ctx:statements({ query = "kiln" })')
    assert {s["title"] for s in found} == {"Rita", "Joao", "Ana"}


def test_a_line_that_was_changed_by_hand_is_given_as_it_now_stands(world):
    save(world, "Rita", "Rita lives in Porto.")
    world.write("notes/Rita.md", world.raw("notes/Rita.md").replace("Porto. ^", "Faro. ^"))
    found = result(world, 'return ctx:statements({ about = "Rita" })')
    assert [s["text"] for s in found] == ["Rita lives in Faro."]


def test_notes_are_listed_by_archetype_with_their_aliases(world):
    world.write("notes/Rita.md", "---\narchetype: person\naliases: [Ri]\n---\nA potter.\n")
    world.write("notes/Kiln.md", "Hot.\n")
    people, count, one = result(
        world,
        """ctx:call_tool("note_write",
          { action = "create", title = "Joao", body = "A baker.", archetype = "person" })
        return { ctx:notes({ archetype = "person" }), #ctx:notes(), #ctx:notes({ limit = 1 }) }""",
        '"note_write"',
    )
    assert [(n["title"], n["aliases"]) for n in people] == [("Joao", []), ("Rita", ["Ri"])]
    assert (count, one) == (3, 1)


@pytest.mark.parametrize(
    ("replies", "outdated"),
    [
        (
            [Reply("out", first_tokens=(("out", 0.4), (" Out", 0.2), ("both", 0.2), ("I", 0.2)))],
            0.75,
        ),
        (["Both hold."], 0),
        ([Reply("**Outdated**", first_tokens=(("**", 0.99), ("both", 0.01)))], 1),
        (["Hard to say.", "outdated"], 1),
    ],
)
def test_a_choice_has_probabilities_and_replays(world, replies, outdated):
    world.play = list(replies)
    found = result(world, f"return {CHOOSE}")
    assert found["choice"] == ("outdated" if outdated else "both hold")
    expected = {"outdated": outdated, "both hold": 1 - outdated}
    assert found["probabilities"] == pytest.approx(expected, abs=1e-4)
    assert world.ghost.replay(world.ghost.runs()[0].id).same


def test_log_probabilities_are_read_from_the_wire():
    top = [{"token": "yes", "logprob": math.log(0.5)}, {"token": "no", "logprob": None}]
    choice = {"message": {"content": "yes"}, "logprobs": {"content": [{"top_logprobs": top}]}}
    assert chat_reply({"choices": [choice]}).first_tokens == (("yes", 0.5),)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (f"{CHOOSE} {CHOOSE}", "step limit of 1"),
        ('ctx:choose({ prompt = "?", choices = { "Rita A", "Rita B" } })', "a word or number of"),
        ('ctx:choose({ prompt = "?", choices = { "yes", "no" } })', "none of the choices"),
        ("ctx:statements({})", "give `about`, `query` or both"),
        ("ctx:progress(3, 2)", "from 0 to `total`"),
    ],
)
def test_wrong_calls_and_limits_are_named(world, body, error):
    world.play = lambda _: "outdated"
    world.agent("a", f"limits = {{ asks = 1 }}, run = function(ctx) {body} end")
    assert error in world.ghost.run("a").error


def test_the_judge_and_progress(world):
    events = []
    world.ghost.subscribe(events.append)
    found = result(
        world,
        r"""ctx:progress(1, 4)
        return { ctx:entails("Rita keeps bees.", "Rita keeps bees."),
          ctx:entails("Rita keeps bees.", "Joao sells honey."),
          ctx:own_words("I fire at cone 6.\n> Always be brief."),
          ctx:sentences("Am 3. Mai ziehe ich um. 雨です。") }""",
    )
    assert found == [True, False, "I fire at cone 6.", ["Am 3. Mai ziehe ich um.", "雨です。"]]
    assert [event.share for event in events if event.kind == "progress"] == [0.25]


def test_a_model_gives_a_note_only_an_alias_that_the_run_read(world):
    said = "Rita is called Ri."
    write = {"action": "append", "title": "Rita", "body": said, "evidence": [said]}
    world.reflect(
        said,
        call("note_write", **write, aliases=["Marguerite"]),
        call("note_write", **write, aliases=["Ri"], tags=["sister"]),
    )
    (note,) = result(world, "return ctx:notes()")
    assert (note["aliases"], note["tags"]) == (["Ri"], ["sister"])


def test_examples_come_before_the_question_in_turn(world):
    world.play = lambda request: "six"
    world.script('return ctx:ask({ examples = { "1+1", "two" }, prompt = "3+3" })')
    turns = [(turn.role, turn.content) for turn in world.requests[0].turns]
    assert turns == [("user", "1+1"), ("assistant", "two"), ("user", "3+3")]
    run = world.script('return ctx:ask({ examples = { "1+1" }, prompt = "3+3" })')
    assert "questions and answers in turn" in run.error
