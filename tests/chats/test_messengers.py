"""Exports of Telegram, Slack and Discord, in which most words are other people's."""

import json
import zipfile
from unittest.mock import patch

import pytest
from exported import T
from harness import call, diary, once
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ghost.base.errors import InputError
from ghost.chats.operator import is_operator
from ghost.chats.readers import ordering

TRANSCRIPT = "User: I am a pilot.\nAssistant: Good.\n"


def said(store, chat):
    return [(m.role, m.name, m.content) for m in store.messages(chat)]


def own(store, chat, *operator):
    mine = (m for m in store.messages(chat) if is_operator(m, store.speakers(chat), operator))
    return [words for message in mine if (words := store.typed(message))]


def post(id, sender, name, text, **more):
    fields = {"id": id, "type": "message", "date": "2026-03-10T10:00:00"}
    fields |= {"date_unixtime": str(T + id), "from": name, "from_id": f"user{sender}"}
    return fields | {"text": text, **more}


def group(*messages, kind="private_group", id=9, name="Studio"):
    return {"name": name, "type": kind, "id": id, "messages": messages}


@pytest.mark.parametrize("sort_keys", [False, True])
def test_telegram_keeps_others_words_apart(store, tmp_path, sort_keys):
    link = {"type": "text_link", "text": "this", "href": "https://a.example"}
    rich = [{"type": "quote", "text": {"type": "plain", "text": "I fly."}}]
    chat = group(
        {"id": 0, "type": "service", "actor": "Ines", "actor_id": "user1", "text": "pinned"},
        post(1, 1, "Ines", ["See ", link, {"type": "blockquote", "text": "I smoke."}, "Odd."]),
        post(2, 1, "Ines", "I have diabetes.", forwarded_from=None),
        post(3, 1, "Ines", "I am a cat.", via_bot="@gif"),
        post(4, 2, None, "I left.", reply_to_message_id=1),
        post(5, 1, "Ines", "", photo="a.jpg"),
        post(6, 1, "Ines", None, rich_message={"blocks": rich}),
    )
    (tmp_path / "result.json").write_text(json.dumps(chat, indent=1, sort_keys=sort_keys))
    [id] = store.import_file(tmp_path / "result.json").chats
    assert said(store, id) == [
        ("user", "Ines", "See this (https://a.example)\n\n> I smoke.\n\nOdd."),
        ("user", "Ines", "> Forwarded:\n> I have diabetes."),
        ("user", "Ines", "> Forwarded:\n> I am a cat."),
        ("user", "2", "I left."),
        ("user", "Ines", "> I fly."),
    ]
    assert own(store, id, "Ines")[0].split() == ["See", "this", "(https://a.example)", "Odd."]
    assert (store.messages(id)[0].time.timestamp(), store.get(id).title) == (T + 1, "Studio")


def test_a_whole_telegram_account(store, write):
    chats = [
        group(post(1, 1, "Ines", "Buy clay"), kind="saved_messages", id=1, name=None),
        group(post(2, 1, "Ines", "Rain?"), post(3, 5, "Sky", "No"), kind="bot_chat", id=5),
        group(post(4, 2, "Ines", "I have diabetes."), kind="personal_chat", id=2, name="Ines"),
        group(post(5, 777000, "Telegram", "Code: 12345"), kind="personal_chat", id=777000),
    ]
    account = {
        "personal_information": {"user_id": 1, "first_name": "Ines"},
        "chats": {"list": chats},
    }
    saved, bot, namesake = store.import_file(write(account)).chats
    assert [own(store, chat) for chat in (saved, bot, namesake)] == [["Buy clay"], ["Rain?"], []]
    assert said(store, bot)[1] == ("assistant", "Sky", "No")
    newer = account | {"left_chats": {"list": [group(post(6, 1, "Ines", "Bye"))]}}
    assert store.import_file(write(newer)).added == 1
    assert [own(store, chat, "Ines") for chat in (namesake, "telegram-export-9")] == [[], ["Bye"]]


def test_namesakes_both_carry_their_id(store, write):
    [id] = store.import_file(write(group(post(1, 2, "Sam", "a"), post(2, 1, "sam", "b")))).chats
    assert (own(store, id, "Sam"), own(store, id, "Sam (1)")) == ([], ["b"])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-30], "cut short"),
        (lambda data: data.replace(b"Bye", b"By\xe9"), "message 2: not UTF-8"),
        (
            lambda data: data.replace(str(T + 2).encode(), b"soon"),
            "message 2: 'soon' is not a time",
        ),
    ],
)
def test_a_broken_export_stores_nothing(store, write, spoil, cause):
    path = write(group(post(1, 1, "Ines", "Hi"), post(2, 1, "Ines", "Bye")))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        store.import_file(path)
    assert not store.chats()


def line(second, user, text, **more):
    return {"type": "message", "user": user, "ts": f"{T + second}.000200", "text": text, **more}


def slack(channel, *later):
    names = {"U1": "Ines", "U2": "Rui", "U3": "Rui", "U4": "Deploy"}
    users = [{"id": id, "profile": {"real_name": name}} for id, name in names.items()]
    return {
        "users.json": [*users[:3], users[3] | {"is_bot": True}],
        "channels.json": [{"id": "C1", "name": channel}],
        f"{channel}/2026-03-10.json": [
            line(3, "U1", "&gt;&gt;&gt;I smoke.\nA lot.", thread_ts=f"{T}.000200"),
            line(0, "U1", "<@U1> has joined the channel", subtype="channel_join"),
            line(1, "U1", "<!here> R&amp;D: <https://a.example|the plan> for <@U4> &amp;lt;"),
            line(4, "U1", "", attachments=[{"is_share": True, "text": "I fly."}]),
            line(5, "U1", "Posted for her", bot_id="B1"),
            line(6, "U4", "Built"),
        ],
        f"{channel}/2026-03-11.json": [line(86_400, "U2", "Good"), *later],
    }


@pytest.fixture(params=["zip", "folder"])
def unpacked(request, tmp_path):
    def unpacked(files, name="export"):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            for path, value in files.items():
                archive.writestr(path, value if isinstance(value, str) else json.dumps(value))
            archive.extractall(tmp_path / name)
        return tmp_path / (f"{name}.zip" if request.param == "zip" else name)

    return unpacked


def test_a_slack_channel_is_one_chat_with_names(store, unpacked):
    found = store.import_file(unpacked(slack("cerâmica")))
    assert (found.chats, found.errors, found.skipped) == (["slack-C1"], [], 2)
    first = "@here R&D: the plan (https://a.example) for @Deploy &lt;"
    assert said(store, "slack-C1") == [
        ("user", "Ines", first),
        ("user", "Ines", "> I smoke.\n> A lot."),
        ("user", "Ines", "> Forwarded:\n> I fly."),
        ("assistant", "Ines", "Posted for her"),
        ("assistant", "Deploy", "Built"),
        ("user", "Rui (U2)", "Good"),
    ]
    assert (own(store, "slack-C1", "Ines"), store.get("slack-C1").title) == ([first], "cerâmica")
    renamed = slack("pots", line(86_401, "U1", "Thanks"))
    assert store.import_file(unpacked(renamed, "newer")).added == 1


def test_a_zip_that_does_not_mark_its_names_as_utf_8(store, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for name, value in slack("窯").items():
            archive.writestr(name.replace("窯", "???"), json.dumps(value))
    path.write_bytes(path.read_bytes().replace(b"???/", "窯/".encode()))
    assert store.import_file(path).chats == ["slack-C1"]


def entry(second, name, content, kind="Default", **more):
    author = {"id": name, "name": name, "nickname": "ines", "isBot": name == "dice"}
    fields = {"id": str(second), "type": kind, "timestamp": f"2026-03-10T10:00:{second:02}+01:00"}
    return fields | {"content": content, "author": author, **more}


def channel(*messages):
    return {"guild": {"id": "1", "name": "Pots"}, "channel": {"id": "2"}, "messages": messages}


@pytest.mark.parametrize("step", [1, -1])
def test_discord_in_either_order(store, write, step):
    messages = [
        entry(0, "ines", "Pinned a message.", "ChannelPinnedMessage"),
        entry(1, "ines", "Look:\n>>> I smoke.\nA lot.", "Reply"),
        entry(2, "ines", "", forwardedMessage={"content": "I fly."}),
        entry(3, "dice", "4", "20"),
        entry(4, "rui", "I have diabetes."),
    ]
    with patch.object(ordering, "_MEMORY_BYTES", 1):
        store.import_file(write(channel(*messages[::step])))
    assert said(store, "discord-2") == [
        ("user", "ines", "Look:\n> I smoke.\n> A lot."),
        ("user", "ines", "> Forwarded:\n> I fly."),
        ("assistant", "dice", "4"),
        ("user", "rui", "I have diabetes."),
    ]
    assert own(store, "discord-2", "ines") == ["Look:"]
    assert store.messages("discord-2")[0].time.timestamp() == T + 1


def test_parts_are_read_in_order_and_uploads_are_not(store, unpacked):
    parts = {"a.json": 1, "a [part 2].json": 2, "a [part 10].json": 10}
    files = {name: channel(entry(n, "rui", str(n))) for name, n in parts.items()}
    files |= {"t/result.json": group(), "a.json_Files/b.txt": TRANSCRIPT}
    files |= {"t/chats/chat_1/files/b.txt": TRANSCRIPT, f"Gemini/b-{'0f' * 8}.txt": TRANSCRIPT}
    [chat] = store.import_file(unpacked(files)).chats
    assert [m.content for m in store.messages(chat)] == ["1", "2", "10"]


@pytest.mark.parametrize(
    ("name", "text", "what"),
    [
        ("a.html", "<!DOCTYPE html><html><title>Exported Data</title>", "Telegram export as HTML"),
        ("a.txt", f"{'=' * 62}\nGuild: Pots\nChannel: a\n", "Discord export as text"),
        ("a.csv", "AuthorID,Author,Date,Content\n", "Discord export as CSV"),
        ("a.json", '{"messages": [{"sender_name": "A", "timestamp_ms": 1}]}', "Messenger"),
    ],
)
def test_an_export_in_another_form_is_named(store, unpacked, tmp_path, name, text, what):
    [warning] = store.import_file(unpacked({name: text, f"2{name}": text})).warnings
    with pytest.raises(InputError, match=what):
        store.import_file(tmp_path / "export" / name)
    assert what in warning


@pytest.mark.parametrize(
    ("data", "what"),
    [
        (b"%PDF-1.7\n\xe2\xe3", "a PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "a picture"),
        (b"when,who,what\n1,2,3\n", "a table"),
        (b'[{"city": "Porto", "rain": 3}]', "JSON with the keys 'city', 'rain'"),
        (b'{"cities": [' + b"1, " * 100_000, "JSON with the keys 'cities'"),
    ],
    ids=range(5),
)
def test_any_other_file_is_named_by_its_kind(store, tmp_path, data, what):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match=what):
        store.import_file(tmp_path / "a")


def test_an_office_document_is_no_zip_of_chats(store, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(InputError, match="office document"):
        store.import_file(tmp_path / "a.docx")


@pytest.mark.parametrize("operator", [[], ["42"], ["Ines"]])
def test_the_user_is_told_how_to_say_who_they_are(make_world, write, operator):
    world, mine, theirs = make_world(operator=operator), "I am vegetarian.", "I have diabetes."
    path = write(group(post(1, 1, "Ines", mine), post(2, 2, "Mum ❤️", theirs)))
    found, is_known = world.ghost.import_chats(path), "Ines" in operator
    assert found.unknown_speakers == ([] if is_known else ["Ines", "Mum ❤️"])
    line = f"operator = {json.dumps([*operator, 'YOUR NAME'])}"
    assert [warning.endswith(line) for warning in found.warnings] == [True] * (not is_known)
    updates = (
        call("identity_update", file="OPERATOR.md", text=text, evidence=[text])
        for text in (mine, theirs)
    )
    world.play = once(*updates, diary("Talked of food."))
    world.ghost.reflect(path)
    assert [text in world.read("OPERATOR.md") for text in (mine, theirs)] == [is_known, False]


KEYS = "id type text from from_id date author content user ts attachments file blocks rich_message"
KEYS += " messages chats list history chat role output children messageId title time safeHtmlItem"
ODD = st.recursive(
    st.sampled_from([None, True, 1e300, -1, "", "message", "user", "<@>", "\ud800", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=6,
)
GEMINI = {"header": "Gemini", "title": "Prompted a", "time": T}
SHAPES = [
    lambda odd: group(post(1, 1, "A", "a") | odd) | odd,
    lambda odd: [line(0, "U1", "a"), line(1, "U1", "b") | odd],
    lambda odd: channel(entry(1, "a", "a") | odd) | odd,
    lambda odd: [GEMINI, GEMINI | odd],
    lambda odd: {"history": {"messages": {"a": {"role": "assistant"} | odd}}} | odd,
    lambda odd: {"messagesTree": [{"messageId": "a"} | odd]} | odd,
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(SHAPES), st.dictionaries(st.sampled_from(KEYS.split()), ODD, max_size=3))
def test_any_export_is_read_once_or_refused(store, write, shape, odd):
    path = write(shape(odd))
    try:
        store.import_file(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert store.import_file(path).added == 0


def test_a_type_is_read_or_reported(store, write):
    kinds = ["Reply.", "Call", "Whisper", "Whisper"]
    discord = channel(*(entry(n, "rui", "Hi", kind) for n, kind in enumerate(kinds)))
    kinds = ["Me_Message.", "channel_join", "Whisper", "Whisper"]
    day = [line(n, "U1", "Hi", subtype=kind) for n, kind in enumerate(kinds)]
    for export in (discord, day):
        found = store.import_file(write(export))
        (warning,) = found.warnings
        assert found.added == 1 and "unknown role or type 'Whisper'" in warning
