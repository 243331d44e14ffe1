import pytest

from ghost.base.errors import ScriptError


def test_template_fills_in_one_pass(lua):
    assert (
        lua("""return require("ghost.template").render(
          "{{a}} {{ b }} {{c}} {{d}} {x}", {a = "{{b}} 100%1", b = 2, d = false})""")
        == "{{b}} 100%1 2 {{c}} false {x}"
    )


COUNTDOWN = """iteration_countdown({
  {remaining = 5, message = "five"}, {remaining = 2, message = "{remaining}@{iteration} {x}"},
  {remaining = 9, message = "nine"}})"""
TEMPORAL = 'temporal({after_seconds = 60, messages = {"{minutes} min", "stop"}})'
PRESSURE = 'context_pressure({threshold_pct = 0.8, message = "full"})'
GATE = 'progress_gate({no_todo = "plan", incomplete = "{incomplete} left"})'
COUNT = 'tool_count({tool = "read_file", min = 3, message = "{tool} {count}/{min}"})'
RECENCY = 'recency({tool = "shell", window = 2, message = "use it"})'
FULL = {"last_input_tokens": 80, "context_window": 100}


def timed(text):
    return {"text": text, "temporal_fired": True}


@pytest.mark.parametrize(
    ("nudge", "cases"),
    [
        (
            COUNTDOWN,
            [
                ({"remaining": 10}, None),
                ({"remaining": 5}, "five"),
                ({"remaining": 1, "iteration": 7}, "1@7 {x}"),
            ],
        ),
        (
            TEMPORAL,
            [
                ({"elapsed_seconds": 59}, None),
                ({"elapsed_seconds": 130.5, "temporal_fire_count": 0}, timed("2 min")),
                ({"elapsed_seconds": 200, "temporal_fire_count": 5}, timed("stop")),
            ],
        ),
        (
            PRESSURE,
            [
                ({**FULL, "last_input_tokens": 79}, None),
                (FULL, {"text": "full", "context_pressure_fired": True}),
                ({**FULL, "context_pressure_fired": True}, None),
            ],
        ),
        ("todo_list()", [({"todo_text": None}, None), ({"todo_text": "1. a"}, "1. a")]),
        (
            GATE,
            [
                ({"todo_summary": None}, "plan"),
                ({"todo_summary": {"total": 3, "incomplete": 2}}, "2 left"),
                ({"todo_summary": {"total": 3, "incomplete": 0}}, None),
                ({"temporal_fire_count": 1}, None),
            ],
        ),
        (
            COUNT,
            [
                ({"tool_counts": {}}, None),
                ({"tool_counts": {"file_read": 2}}, "read_file 2/3"),
                ({"tool_counts": {"file_read": 3}}, None),
            ],
        ),
        (
            RECENCY,
            [
                ({"iteration": 2, "tool_last_used": {}}, None),
                ({"iteration": 3, "tool_last_used": {}}, "use it"),
                ({"iteration": 6, "tool_last_used": {"shell": 4}}, None),
                ({"iteration": 7, "tool_last_used": {"shell": 4}}, "use it"),
            ],
        ),
        (
            f"compose(n.todo_list(), n.{TEMPORAL}, n.{PRESSURE})",
            [
                ({"elapsed_seconds": 0}, None),
                (
                    {"elapsed_seconds": 60, "todo_text": "list"},
                    {
                        **timed("<system-reminder>\nlist\n\n1 min\n</system-reminder>"),
                        "context_pressure_fired": False,
                    },
                ),
            ],
        ),
    ],
)
def test_nudges(start, nudge, cases):
    worker, hook = start(f"local n = require('ghost.nudges') return n.{nudge}")
    assert [worker.call(hook, state) for state, _ in cases] == [said for _, said in cases]


def test_tool_gate_reminds_twice_and_then_fails_the_run(start):
    worker, hook = start("return require('ghost.nudges').tool_gate({tools = {'a', 'b'}})")
    said = [worker.call(hook, {"tool_counts": counts}) for counts in ({"c": 1}, {"b": 1}, {})]
    reminder = "You have not finished. Make a tool call to a, or to b."
    assert said == [reminder, None, reminder]
    with pytest.raises(ScriptError, match="never called a or b"):
        worker.call(hook, {})


def test_head_breaks_no_character(lua):
    heads = "local head = require('ghost.text').head return { %s }"
    cuts = ", ".join(f"head('aéb', {size})" for size in range(6))
    assert lua(heads % cuts) == ["", "a", "a", "aé", "aéb", "aéb"]


@pytest.mark.parametrize(
    ("nudge", "expected"),
    [
        ("temporal({after = 1})", "unknown key 'after'"),
        ("temporal({after_seconds = 1, messages = {}})", "message 1 must be a string"),
        ("context_pressure({threshold_pct = 80, message = ''})", "from 0 to 1"),
        ("compose('text')", "must be a function"),
    ],
)
def test_wrong_options_are_reported_at_the_script(lua, nudge, expected):
    with pytest.raises(ScriptError, match=rf"agent\.lua:2: nudges\..*{expected}"):
        lua(f"local n = require('ghost.nudges')\nlocal hook = n.{nudge}")
