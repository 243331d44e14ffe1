"""Exports of Open WebUI, LibreChat, Gemini and Cursor, and Claude.ai's order and manifest."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
from exported import T, claude

from ghost.base.errors import InputError

SESSION = "0a1b2c3d-0000-4000-8000-00000000abcd"


def said(store, chat):
    return [(m.role, m.content) for m in store.messages(chat)]


def seconds(store, chat):
    return [m.time.timestamp() - T for m in store.messages(chat)]


def at(second):
    return f"2026-03-10T09:00:{second:02}Z"


def webui(id, current, *nodes, user="u1"):
    history = {"messages": {node["id"]: node for node in nodes}, "currentId": current}
    chat = {"id": "", "title": "Kiln", "history": history, "messages": []}
    return {"id": id, "user_id": user, "title": "Kiln", "chat": chat, "created_at": T}


def turn(id, parent, role, content, **more):
    return {"id": id, "parentId": parent, "role": role, "content": content, **more}


def test_open_webui_gives_the_shown_branch_without_its_working(store, write):
    thought = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> hm\n</details>'
    output = [
        {"type": kind, "content": [{"type": "output_text", "text": text}]}
        for kind, text in (("reasoning", "hm"), ("message", "Cone 6."))
    ]
    nodes = [
        turn("a", "q", "assistant", f"{thought}\nSlowly.", timestamp=T + 1),
        turn("q", None, "user", "How?", timestamp=T),
        turn("b", "q", "assistant", "Dropped", timestamp=T + 9),
        turn("r", "a", "user", "How hot?", timestamp=T + 2),
        turn("c", "r", "assistant", "", output=output),
    ]
    assert store.import_file(write([webui("w", "a", *nodes[:3])])).added == 2
    assert store.import_file(write([webui("w", "c", *nodes)])).added == 2
    assert [text for _, text in said(store, "w")] == ["How?", "Slowly.", "How hot?", "Cone 6."]
    assert (seconds(store, "w"), store.get("w").title) == ([0, 1, 2, 2], "Kiln")


def test_open_webui_refuses_the_chats_of_several_users(store, write):
    chats = [webui(user, "q", turn("q", None, "user", "Hi"), user=user) for user in "ab"]
    with pytest.raises(InputError, match="several users"):
        store.import_file(write(chats))
    assert not store.chats()


@pytest.mark.parametrize("nested", [False, True])
def test_librechat_gives_the_newest_branch(store, write, nested):
    def message(id, parent, second, text, **more):
        fields = {"messageId": id, "parentMessageId": parent, "createdAt": at(second)}
        return fields | {"isCreatedByUser": id[0] == "q", "text": text, **more}

    parts = [{"type": "think", "think": "hm"}, {"type": "text", "text": "Yes.\\ue202turn0search1"}]
    flat = [
        message("q1", "00000000", 0, "Glaze it?"),
        message("a1", "q1", 2, "", content=parts),
        message("q2", "a1", 3, "Why?"),
        message("a2", "q2", 4, "Quota is used up", error=True),
        message("old", "q1", 1, "Dropped"),
    ]
    for each in flat if nested else ():
        each["children"] = [m for m in flat if m["parentMessageId"] == each["messageId"]]
    body = {"messagesTree": flat[:1]} if nested else {"messages": flat}
    store.import_file(write({"conversationId": "l", "title": "Glaze"} | body))
    assert said(store, "l") == [("user", "Glaze it?"), ("assistant", "Yes."), ("user", "Why?")]
    assert seconds(store, "l") == [0, 2, 3]


def activity(title, second, reply=None, chat="ab12", header="Gemini Apps"):
    record = {"header": header, "title": title, "time": at(second)}
    record |= {"details": [{"url": f"https://gemini.google.com/app/{chat}"}]} if chat else {}
    return record | ({"safeHtmlItem": [{"html": reply}]} if reply else {})


def test_gemini_is_put_in_order_and_into_chats(store, write):
    records = [
        activity("Prompted And tin?", 5),
        activity("Gave feedback: Good response", 4, chat=None),
        activity("Searched for clay", 3, chat=None, header="Search"),
        activity("Prompted Hello", 2, "<p>Hi</p>", chat=None),
        activity("Prompted\xa0Note: is lead safe?", 1, "<p>No &amp; <b>never</b>.</p>"),
    ]
    assert store.import_file(write(records[1:])).added == 4
    assert store.import_file(write(records)).added == 1
    assert said(store, "gemini-ab12") == [
        ("user", "Note: is lead safe?"),
        ("assistant", "No & **never**."),
        ("user", "And tin?"),
    ]
    assert seconds(store, "gemini-2026-03-10") == [2, 2]


@pytest.mark.parametrize(
    "label", ["Eingegebener Prompt: ", "送信したメッセージ: ", "Requête\xa0: "]
)
def test_gemini_in_other_languages(store, write, label):
    records = [activity(f"{label}b: 2", 2, "Gut"), activity(f"{label}a", 1, "Ja")]
    store.import_file(write([record | {"header": "Gemini-Apps"} for record in records]))
    assert [text for _, text in said(store, "gemini-ab12")] == ["a", "Ja", "b: 2", "Gut"]


def takeout(folder, *bodies):
    cells = (
        '<div class="outer-cell mdl-cell"><div class="mdl-grid"><div class="header-cell">'
        '<p class="mdl-typography--title">Gemini Apps<br></p></div>'
        f'<div class="content-cell mdl-typography--body-1">{body}</div>'
        '<div class="content-cell mdl-typography--caption"><b>Details:</b><br>'
        '<a href="https://gemini.google.com/app/ab12">link</a></div></div></div>'
        for body in bodies
    )
    path = folder / "Takeout/MyActivity.html"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"<html><body>{''.join(cells)}</body></html>")
    return path


def test_geminis_html_gives_what_its_json_does(store, write, tmp_path):
    pasted, long = "Mar 1, 2026, 1:00:00 PM EST", "word " * 60_000 + "end"
    path = takeout(
        tmp_path,
        f"Prompted&nbsp;Draw<br>1 generated image.<br>Mar 10, 2026, 5:00:09\u202fAM EDT<br>{long}",
        "Cleared previous feedback<br>Mar 10, 2026, 5:00:05\u202fAM EDT<br>",
        f"Prompted&nbsp;Is a &lt;b&gt; safe?<br>{pasted}<br>Attached 1 file.<br>"
        '- <a href="a.png">a.png</a><br>Mar 10, 2026, 5:00:01\u202fAM EDT<br><p><b>No</b></p>\n',
    )
    assert store.import_file(path.parent).chats == ["gemini-ab12"]
    texts = [f"Is a <b> safe?\n{pasted}", "**No**", "Draw", long]
    assert [text for _, text in said(store, "gemini-ab12")] == texts
    same = activity(f"Prompted {texts[0]}", 1, "<p><b>No</b></p>")
    assert store.import_file(write([same | {"time": "2026-03-10T09:00:01.250Z"}])).added == 0
    path.write_text(path.read_text()[:1000])
    with pytest.raises(InputError, match="cut short"):
        store.import_file(path)


@pytest.mark.parametrize(
    "time",
    [
        "10 Mar 2026, 09:00:07 GMT",
        "10.03.2026, 10:00:07 MEZ",
        "10 mars 2026, 10:00:07 UTC+01:00",
        "2026年3月10日 下午6:00:07 JST",
        "2026. 3. 10. 오후 6:00:07 KST",
    ],
)
def test_the_times_in_geminis_html(store, tmp_path, time):
    store.import_file(takeout(tmp_path, f"Prompted Hi<br>{time}<br>"))
    assert seconds(store, "gemini-ab12") == [7]


def cursor_line(role, text):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}


@pytest.fixture
def transcript(write):
    context = "<timestamp>Tuesday, Mar 10, 2026, 2:30 PM (UTC+5:30)</timestamp>\n<rules>x</rules>"
    return write(
        cursor_line("user", f"{context}\n<user_query>\nUse tabs.\n</user_query>"),
        cursor_line("assistant", "[REDACTED]"),
        cursor_line("assistant", "Done.\n\n[REDACTED]"),
        {"type": "turn_ended", "status": "success"},
        cursor_line("user", "<system_reminder>Go on</system_reminder>"),
        name=f"agent-transcripts/{SESSION}.jsonl",
    )


@pytest.fixture
def database(tmp_path):
    bubbles = {
        "z": {"type": 1, "text": "Use tabs.", "createdAt": at(0)},
        "y": {"type": 2, "text": "", "toolFormerData": {}},
        "x": {"type": 2, "text": "Done.", "createdAt": at(7)},
        "w": {"type": 1, "text": "The task has ended.", "isSimulatedMsg": True},
    }
    headers = [{"bubbleId": id} for id in (*bubbles, "gone")]
    inline = {"createdAt": T * 1000, "conversation": [{"type": 1, "text": "Hi"}]}
    rows = {f"bubbleId:{SESSION}:{id}": bubble for id, bubble in bubbles.items()} | {
        f"composerData:{SESSION}": {"name": "Tabs", "fullConversationHeadersOnly": headers},
        "composerData:old": inline,
        "composerData:sub": inline | {"subagentInfo": {"parentComposerId": SESSION}},
    }
    (folder := tmp_path / "Cursor #1?").mkdir()
    with closing(sqlite3.connect(folder / "state.vscdb")) as db, db:
        db.execute("CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)")
        values = [(key, json.dumps(value)) for key, value in rows.items()]
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [*values, ("composerData:", None)])
    return folder / "state.vscdb"


def test_cursors_transcript_gives_what_was_typed(store, transcript):
    store.import_file(transcript.parent)
    assert said(store, SESSION) == [("user", "Use tabs."), ("assistant", "Done.")]
    assert seconds(store, SESSION) == [0, 0]


def test_cursors_database_is_only_read_and_agrees_with_the_transcript(store, database, transcript):
    before = database.read_bytes()
    assert sorted(store.import_file(database.parent).chats) == [SESSION, "old"]
    assert said(store, SESSION) == [("user", "Use tabs."), ("assistant", "Done.")]
    assert seconds(store, SESSION) + seconds(store, "old") == [0, 7, 0]
    assert store.import_file(transcript).added == 0 and database.read_bytes() == before


def test_another_database_is_named_as_one(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute("CREATE TABLE a (b)")
    with pytest.raises(InputError, match="SQLite database, and not Cursor's"):
        store.import_file(tmp_path / "a.db")


def test_claude_is_put_in_order(store, write):
    shuffled = [("a3", 2), ("a1", 1), ("q2", 2), ("q1", 1), ("q3", 2), ("a4", 2)]
    messages = [
        {"uuid": id, "sender": "human" if "q" in id else "assistant", "text": id}
        | {"created_at": at(second)}
        for id, second in shuffled
    ]
    store.import_file(write([claude("c", *messages)]))
    assert [text for _, text in said(store, "c")] == ["q1", "a1", "q2", "a3", "q3", "a4"]


def test_claudes_manifest_leads_to_its_parts(store, write, tmp_path):
    parts = [
        {"category": name[:-4], "filename": f"{name}.zip", "export_url": "https://a.example/once"}
        for name in ("projects-000", "conversations-000", "conversations-001")
    ]
    manifest = write({"data_files": parts}, name="export/manifest-1.json")
    with pytest.raises(InputError, match=r"in conversations-000.zip, conversations-001") as error:
        store.import_file(manifest)
    assert "example" not in str(error.value)
    with zipfile.ZipFile(tmp_path / "export/conversations-000.zip", "w") as archive:
        chat = claude("c", {"sender": "human", "text": "Hi"})
        archive.writestr("conversations.json", json.dumps([chat]))
    named, found = store.import_file(manifest), store.import_file(manifest.parent)
    assert (named.added, found.known, found.errors) == (1, 1, [])
    assert "in conversations-001.zip." in named.errors[0] and found.warnings == named.errors


@pytest.mark.parametrize(
    "export",
    [
        lambda role: [[webui("w", "a", turn("a", None, role, "Hi"))]],
        lambda role: [{"role": role, "message": {"content": [{"type": "text", "text": "Hi"}]}}],
        lambda role: [[{"uuid": "c", "chat_messages": [{"sender": role, "text": "Hi"}]}]],
        lambda role: [
            [
                {
                    "mapping": {
                        "a": {"message": {"author": {"role": role}, "content": {"parts": ["Hi"]}}}
                    }
                }
            ]
        ],
    ],
)
@pytest.mark.parametrize("role", ["User.", "\uff55\uff53\uff45\uff52", "human", "system", "owner"])
def test_a_role_is_read_or_reported(store, write, export, role):
    found = store.import_file(write(*export(role)).parent)
    is_read = role not in ("system", "owner")
    assert [said(store, chat) for chat in found.chats] == [[("user", "Hi")]] * is_read
    assert any(f"type '{role}'" in line for line in found.warnings) == (role == "owner")
