import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghost.base.errors import ScriptError

SCALARS = (
    st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)


def nested(leaves):
    return st.recursive(
        leaves, lambda inner: st.lists(inner | st.none()) | st.dictionaries(st.text(), inner)
    )


def exact(value):
    """Tells 1 from 1.0 and True, which == does not."""
    return json.dumps(value, sort_keys=True)


def test_values_survive_a_round_trip(start):
    worker, echo = start("return function(value) return value end")

    @given(nested(SCALARS))
    def check(value):
        assert exact(worker.call(echo, value)) == exact(value)

    check()


def test_json_survives_a_round_trip(start):
    worker, recode = start("return function(text) return json.encode(json.decode(text)) end")

    @given(nested(SCALARS | st.none()))
    def check(value):
        assert exact(json.loads(worker.call(recode, json.dumps(value)))) == exact(value)

    check()


def test_nulls_and_empty_tables(lua):
    source = """return {
      given.field == nil, given.list[1] == json.null, {}, json.array(), {a = json.null},
      json.encode({b = 1, a = 0.1}),
    }"""
    assert lua(source, globals={"given": {"field": None, "list": [None]}}) == [
        *(True, True, {}, [], {"a": None}),
        '{"a":0.1,"b":1}',
    ]


def test_functions_become_handles(start, script):
    worker, value = start("local function f() return 1 end\nreturn {f, {g = function() end}, f}")
    assert value[0] == value[2]
    assert value[1]["g"].where == f"{script}:2"
    assert worker.call(value[0]) == 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("return {m = {{c = ('é'):sub(1, 1)}}}", r"not valid UTF-8 .*\(at m\[1\]\.c\)"),
        ("return {['\\xff'] = 1}", "not valid UTF-8"),
        ("return '\\u{D800}'", "not valid UTF-8"),
        ("local t = {} t.me = t return t", "contains itself"),
        ("local t = {} for i = 1, 1e4 do t = {t} end return t", "nested deeper"),
        ("local t = 1 for i = 1, 60 do t = {t, t} end return t", "limit of 1,000,000 items"),
        ("return ('x'):rep(33 << 20)", "limit of 32 MB"),
        ("return {0/0}", "NaN"),
        ("return math.huge", "infinite"),
        ("return {1, a = 2}", "mixes list items with the key 'a'"),
        ("return {[1] = 1, [1e9] = 2}", "has a gap"),
        ("return {[true] = 1}", "keys must be"),
        ("return coroutine.create(print)", "a thread cannot"),
        ("json.encode(print)", "a function cannot"),
        ("json.decode('NaN')", "NaN"),
        ("json.decode(('9'):rep(400))", "past Lua's 64 bits"),
        ("json.decode('9223372036854775808')", "would lose digits"),
        ("json.decode(('['):rep(1e5))", "nested deeper"),
        ("json.decode(('['):rep(200) .. (']'):rep(200))", "nested deeper"),
        ("json.decode(nil)", "takes a string"),
    ],
)
def test_what_cannot_cross_is_a_clear_error(lua, script, source, expected):
    with pytest.raises(ScriptError, match=expected) as error:
        lua(source)
    assert str(error.value).startswith(str(script))


def test_a_bad_argument_from_the_host_leaves_the_worker_usable(start):
    worker, echo = start("return function(value) return value end")
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ScriptError, match="nested deeper"):
        worker.call(echo, cycle)
    with pytest.raises(ScriptError, match="64 bits"):
        worker.call(echo, 2**70)
    assert worker.call(echo, ("half a pair \ud83d", 2.0**70)) == ["half a pair ?", 2.0**70]
