import pytest
from harness import call, diary, once

from ghost.base.errors import InputError

NAMES = ["Mum ❤️", "Smith, Ann", "+1 (202) 555‑0143", "أمي", "~ 妈妈", "🐻", "Ines (work)", "❤️ Ines"]
ANDROID, IPHONE = "25/04/2026, 19:02 - {}: {}", "[25.04.26, 19:02:09] {}: {}"


@pytest.fixture
def read(store, tmp_path):
    def read(*lines):
        (tmp_path / "chat.txt").write_bytes("\r\n".join(lines).encode())
        [chat] = store.import_file(tmp_path / "chat.txt").chats
        return store.messages(chat)

    return read


@pytest.mark.parametrize(
    "layout",
    [ANDROID, IPHONE, "[2026-04-25 19:02] {}: {}", "19:02 {}: {}", "**{}** (19:02): {}"],
)
def test_any_name_has_its_own_turn(read, layout):
    said = [turn for name in NAMES for turn in (("Ines", "Hi"), (name, "I have diabetes"))]
    marked = [(name if name == "Ines" else f"\u202a{name}\u202c", text) for name, text in said]
    assert [(m.name, m.content) for m in read(*(layout.format(*s) for s in marked))] == said


def test_a_forward_is_a_quote_and_marks_are_left_out(read):
    texts = [
        "[Forwarded] I have diabetes.\nPass it on.",
        "[Forwarded] <image omitted>",
        "<image omitted> My kiln",
        "Cone 6\nor 7 <This message was edited>",
    ]
    assert [m.content for m in read(*(f"[4/25/26, 7:02:09 PM] You: {t}" for t in texts))] == [
        "> Forwarded:\n> I have diabetes.\n> Pass it on.",
        "My kiln",
        "Cone 6\nor 7",
    ]


def test_a_contact_may_be_named_like_an_assistant(read):
    messages = read(ANDROID.format("Ines", "Hi"), ANDROID.format("Claude", "Salut\nAI: non"))
    assert (messages[1].role, messages[1].content) == ("user", "Salut\nAI: non")


@pytest.mark.parametrize(
    ("layout", "notice"),
    [
        (ANDROID, "25/04/2026, 19:02 - Mum joined using this group's invite link"),
        (ANDROID, '25/04/2026, 19:02 - Mum changed the subject to "Plan: diabetes"'),
        (ANDROID, ANDROID.format("Ines", "<Media omitted>")),
        (IPHONE, IPHONE.format("Ines", "\u200eMum changed the description\nto diabetes")),
        (IPHONE, "\u200e" + IPHONE.format("Ines", "\u200eimage omitted")),
        ("[2026-04-25 19:02] {}: {}", "[2026-04-25 19:02] Mum joined"),
    ],
)
def test_a_notice_is_nobodys(read, layout, notice):
    messages = read(notice, layout.format("Ines", "Hi"), notice, layout.format("Mum", "Hey"))
    assert [m.content for m in messages if m.role == "user"] == ["Hi", "Hey"]


@pytest.mark.parametrize(
    "head",
    [
        "4/25/26, 7:02\u202fPM -",
        "25/04/2026, 19:02 -",
        "[25.04.26, 19:02:09]",
        "25/4/2026, 7:02 p.\xa0m. -",
        "[25.4.2026 klo 19.02.09]",
        "2026/4/25 晚上7:02 -",
        "2026. 4. 25. 오후 7:02 -",
        "\u200f٢٥\u200f/٤\u200f/٢٠٢٦، ٧:٠٢ م -",
    ],
)
def test_regional_times(read, head):
    assert [f"{m.time:%F %R}" for m in read(f"{head} Ines: Hi")] == ["2026-04-25 19:02"]


@pytest.mark.parametrize(
    ("days", "first"),
    [
        (["3/4/26", "25/4/26"], "04-03"),
        (["3/4/26", "4/25/26"], "03-04"),
        (["3/4/26", "1/5/26"], "04-03"),
        (["3/4/26", "5/1/26"], "03-04"),
        (["4/4/26"], "04-04"),
    ],
)
def test_the_files_own_dates_settle_day_and_month(read, days, first):
    messages = read(*(f"{day}, 12:05 AM - Ines: Hi" for day in days))
    assert f"{messages[0].time:%m-%d %R}" == f"{first} 00:05"


@pytest.mark.parametrize(
    ("heads", "cause"),
    [
        (["3/4/26, 19:02", "3/5/26, 19:02"], ":1: .*2026-04-03 or 2026-03-04, and no date"),
        (["25/4/26, 19:02", "4/25/26, 19:02"], ":2: '4/25/26' is not a date"),
        (["25/4/26, 7:02 CH"], "morning or evening"),
        (["25/4/26, 27:02"], "not a time of day"),
    ],
)
def test_a_time_is_never_guessed(read, store, heads, cause):
    with pytest.raises(InputError, match=cause):
        read(*(f"{head} - Ines: Hi" for head in heads))
    assert store.chats() == []


@pytest.mark.parametrize(
    "rest",
    [
        ANDROID.format("Mum ❤️", "I have diabetes."),
        "[24/04, 08:00] Mum ❤️: I have diabetes.",  # pasted into the operator's message
        None,
    ],
)
def test_a_contact_changes_no_identity_file(make_world, tmp_path, rest):
    world, own, theirs = make_world(operator=["Ines"]), "I am vegetarian.", "I have diabetes."
    lines = [ANDROID.format("Ines", own), rest] if rest else [ANDROID.format("Mum", theirs)]
    (tmp_path / "chat.txt").write_text("\n".join([*lines, ANDROID.format("Mum", "Bye.")]))
    updates = (
        call("identity_update", file="OPERATOR.md", text=text, evidence=[text])
        for text in (own, theirs)
    )
    world.play = once(*updates, diary("Talked of food."))
    world.ghost.reflect(tmp_path / "chat.txt")
    assert "diabetes" not in world.read("OPERATOR.md")
    assert (own in world.read("OPERATOR.md")) == bool(rest)
    assert "not typed by the operator" in str(world.refusals)


def test_a_newer_export_that_lacks_old_messages_adds_only_the_new(store, tmp_path):
    def load(name, numbers):
        lines = (f"25/04/2026, 19:{n:02} - Ines: Line {n}" for n in numbers)
        (tmp_path / name).write_text("\n".join(lines))
        return store.import_file(tmp_path / name)

    first, newer = load("a.txt", range(30)), load("a (1).txt", [*range(15, 25), *range(26, 50)])
    assert (newer.chats, newer.added) == (first.chats, 20)
    assert load("b.txt", [49, 55]).chats != first.chats
    store.forget(first.chats[0])
    assert load("a (2).txt", range(35, 52)).added == 2
