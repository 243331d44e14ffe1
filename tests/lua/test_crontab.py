from pathlib import Path

import pytest

from ghost.base.config import Config
from ghost.base.errors import ScriptError
from ghost.lua import crontab
from ghost.lua.crontab import Entry, parse_crontab


def parse(source):
    return parse_crontab(source, Path("/w/crontab.lua"), Config(timezone="UTC"))


def test_each_trigger():
    assert parse("""\ufeffreturn {\r
      { idle_minutes = 0.5, run = "a" },\r
      { cron = "0  " .. config.reflection.hour .. " * * mon", run = "b", args = { n = {1} } },
      { after = "b", run = "c" },
    }""") == [
        Entry("a", idle_minutes=0.5),
        Entry("b", cron="0 3 * * mon", args={"n": [1]}),
        Entry("c", after="b"),
    ]


@pytest.mark.parametrize("source", ["", "\ufeff\r\n", "return {}", "-- off\n--[[\nreturn 1\n]]"])
def test_empty_schedules(source):
    assert parse(source) == []


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('run = "b"', "exactly one"),
        ('run = "b", after = "a", idle_minutes = 1', "exactly one"),
        ("idle_minutes = 1", "'run' is required"),
        ('run = "b", idle_minute = 1', "Did you mean 'idle_minutes'"),
        ('run = "b", idle_minutes = -1', "must be a number"),
        ('run = "b", cron = "61 * * * *"', "bad minute"),
        ('run = "b", cron = "0 0 3 * * *"', "wrong number of fields"),
        ('run = "b", after = "a", args = { f = { print } }', "cannot hold a function"),
    ],
)
def test_a_bad_entry_is_named(entry, expected):
    with pytest.raises(ScriptError, match=f"/w/crontab.lua:4: entry 2: .*{expected}"):
        parse(
            f'return {{\n-- {{ run = "x" }}\n{{ run = "a", idle_minutes = 1 }},\n{{ {entry} }} }}'
        )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("return {\n{ run = }", "crontab.lua:2: "),
        ('local forgotten = { { run = "a", idle_minutes = 1 } }', "must return a list"),
        ('return { run = "a", idle_minutes = 1 }', "must return a list"),
        ('return { "a" }', "entry 1 is a string"),
        ('return { { after = "a", run = "b" }, { after = "b", run = "a" } }', "for ever"),
        ("while true do end", "past its limit"),
    ],
)
def test_a_broken_file_is_never_an_empty_schedule(monkeypatch, source, expected):
    monkeypatch.setattr(crontab, "SECONDS", 0.5)
    with pytest.raises(ScriptError, match=expected):
        parse(source)
