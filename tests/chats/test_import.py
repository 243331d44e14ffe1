import json
import os
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ghost.base.errors import InputError

LINE = '{"role": "user", "content": "café"}'
MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"Role": "USER", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
    {"role": "assistant", "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "42"},
    {"role": "ai", "content": "Hello"},
]
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
fresh = count()


@with_fixtures
@given(
    st.lists(st.sampled_from(["yes", "no"]), max_size=6), st.lists(st.integers(1, 7)), st.booleans()
)
def test_any_series_of_copies_gives_the_whole_chat_once(store, write, words, sizes, named):
    words = [f"opening {next(fresh)}", *words]
    lines = [{"role": "user", "content": w, "chat": words[0] if named else None} for w in words]
    reads = [
        store.import_file(write(*lines[:size], name=f"{size % 3}.jsonl"))
        for size in [*sizes[:4], 7]
    ]
    [chat] = {chat for read in reads for chat in read.chats}
    assert [m.content for m in store.messages(chat)] == words
    assert sum(read.added for read in reads) == len(words)


@pytest.mark.parametrize("second", ["a/chat.jsonl", "b/chat.jsonl"])
def test_files_that_share_a_name_and_an_opening_stay_apart(store, write, texts, second):
    store.import_file(write("hi", "bees", "yes", name="a/chat.jsonl"))
    store.import_file(write("hi", "clay", "yes", name=second))
    assert texts() == [["hi", "bees", "yes"], ["hi", "clay", "yes"]]


def test_two_files_of_one_chat_may_both_say_yes(store, write, texts):
    for day in ("monday", "friday", "monday"):
        lines = [{"chat": "kiln", "role": "user", "content": text} for text in (day, "yes")]
        store.import_file(write(*lines, name=day))
    assert texts() == [["monday", "yes", "friday", "yes"]]


def test_a_light_edit_adds_only_the_edited_message(store, write, texts):
    store.import_file(write(*"abcde"))
    assert store.import_file(write(*"abXde")).added == 1
    assert texts() == [[*"abcdeX"]]


def test_without_a_time_the_files_time_counts(store, write):
    path = write("hi")
    os.utime(path, (1e9, 1e9))
    [chat] = store.import_file(path).chats
    assert store.messages(chat)[0].time.timestamp() == 1e9


def test_a_file_can_mark_a_chat_private(store, write):
    [chat] = store.import_file(
        write("hi", {"role": "user", "content": "x", "remember": False})
    ).chats
    assert store.get(chat).private


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(MESSAGES),
        json.dumps(MESSAGES, indent=2),
        json.dumps({"model": "m", "messages": MESSAGES}, indent=2),
        json.dumps([{"messages": MESSAGES}]),
        "\ufeff\r\n" + "\r\n\r\n".join(map(json.dumps, MESSAGES)),
        "\r".join(map(json.dumps, MESSAGES)),
    ],
)
def test_each_layout_gives_the_same_chat(store, tmp_path, text):
    (tmp_path / "export.txt").write_bytes(text.encode())
    [chat] = store.import_file(tmp_path / "export.txt").chats
    assert [(m.role, m.content) for m in store.messages(chat)] == [
        ("system", "Be brief."),
        ("user", "Hi"),
        ("tool", "42"),
        ("assistant", "Hello"),
    ]


def test_each_line_of_message_lists_is_a_chat(store, write, texts):
    store.import_file(write(*({"messages": [MESSAGES[0], MESSAGES[n]]} for n in (1, 4))))
    assert texts() == [["Be brief.", "Hello"], ["Be brief.", "Hi"]]


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-14T00:00:00Z",
        "2026-03-14 09:00",
        1773446400,
        "1773446400.0",
        1773446400000,
        "2026/03/14 09:00",
        "14/03/2026 09:00",
        "3/14/2026 9:00 AM",
        "14 March 2026, 09:00",
        "Sat, 14 Mar 2026 00:00:00 GMT",
        "Sat Mar 14 2026 01:00:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_spellings_of_a_time(store, write, time):
    [chat] = store.import_file(write({"role": "user", "content": "x", "time": time})).chats
    assert store.messages(chat)[0].time == datetime(2026, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"role": "user", "content": "x"', "not valid JSON"),
        (b"[1]", "must be an object"),
        (b'{"content": "x"}', "no 'role'"),
        (b'{"role": "user", "text": "x"}', "no 'content'"),
        (b'{"role": "usr", "content": "x"}', "Did you mean 'user'"),
        (b'{"role": "user", "content": {"a": 1}}', "must be text"),
        (b'{"role": "user", "content": "caf\xe9"}', "Save it as UTF-8"),
        (b'{"role": "user", "content": "x", "time": "01/02/2024"}', "2024-01-02 or 2024-02-01"),
        (b'{"role": "user", "content": "x", "time": "March 2024"}', "not a time"),
        (b'{"role": "user", "content": "x", "time": "1 May 2024 9:00 CST"}', "several offsets"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
@pytest.mark.parametrize("before", [1, 1200])
def test_a_bad_line_is_named_and_nothing_is_stored(store, tmp_path, line, reason, before):
    path = tmp_path / "bad.jsonl"
    path.write_bytes(f"{LINE}\n".encode() * before + line + f"\n{LINE}".encode())
    with pytest.raises(InputError, match=f"bad.jsonl:{before + 1}: .*{reason}"):
        store.import_file(path)
    assert store.chats() == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{LINE[:-1]}\n{LINE}\n", "file:1: not valid JSON"),
        (f"{LINE}\n{LINE[:-1]},}}", "file:2: not valid JSON"),
        (f"[\n{LINE},\n{LINE}\n{LINE}]", "file:4: not valid JSON"),
        (f"[\n{LINE},\n{{}}]", "file, message 2: the message has no 'role'"),
        ('{"a": 1}', "Ghost reads .*OpenAI.*Claude Code"),
        ("Dear diary", "Ghost reads .*OpenAI.*Claude Code"),
    ],
)
def test_a_bad_file_says_where_and_why(store, tmp_path, text, reason):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=reason):
        store.import_file(tmp_path / "file")


def test_paths_that_are_not_files(store, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        store.import_file(tmp_path / "missing")
    (tmp_path / "empty").mkdir()
    assert "holds no chats" in store.import_file(tmp_path / "empty").warnings[0]


def test_a_last_line_cut_at_any_byte_waits(store, tmp_path, texts):
    path = tmp_path / "live.jsonl"
    last = '{"role": "user", "n": -1.5e3, "ok": true, "content": "窯\\ud83d\\ude00"}'.encode()
    for size in range(1, len(last)):
        path.write_bytes(f"{LINE}\n".encode() + last[:size])
        [warning] = store.import_file(path).warnings
        assert "live.jsonl:2: unfinished" in warning
    path.write_bytes(f"{LINE}\n".encode() + last)
    assert store.import_file(path).warnings == []
    assert texts() == [["café", "窯😀"]]


KEYS = ["role", "content", "type", "text", "messages", "message", "time", "id", "sessionId"]
JSON = st.recursive(
    st.sampled_from([None, True, 1e300, -1, "", "user", "assistant", "text", "\ud800", "\0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@with_fixtures
@given(st.sampled_from([json.loads(LINE), MESSAGES, {"type": "mode", "sessionId": "s"}]), JSON)
def test_any_json_is_read_once_or_refused_with_its_line(store, write, first, second):
    path = write(first, second)
    try:
        store.import_file(path)
    except InputError as error:
        assert f"{path}:2" in str(error)
    else:
        assert store.import_file(path).added == 0
