import json
import threading
from datetime import timedelta

import pytest
from forgetting import FACT, SAID, allergy, bees, note, talk
from harness import LATER, diary, once, text_of
from hypothesis import given
from hypothesis import strategies as st

from ghost import Ghost
from ghost.base.errors import Conflict, InputError, StorageError
from ghost.base.locks import locked
from ghost.provenance.forget.matching import Phrase, blanked, places, shifted


def forget(world, kind):
    plan = world.ghost.forget(chat="doctor") if kind == "chat" else world.ghost.forget(kind)
    plan.apply()
    return plan


KINDS = pytest.mark.parametrize("kind", ["chat", FACT])


@pytest.mark.parametrize("kind", ["chat", FACT, "allergic to PENICILLIN", "penicillin"])
def test_no_byte_is_left_and_later_runs_can_still_be_undone(world, kind):
    start = world.files()
    first = allergy(world)
    later = bees(world, minutes=5)
    assert "penicillin" in text_of(world.requests[-1])  # the later run recalled it
    world.write("OPERATOR.md.bak", world.raw("OPERATOR.md"))
    world.write("reflection/2026-03-10.md", f"## doctor\n\n{FACT}\n\n## bees\n\nWent well.\n")
    world.write(".state/model/a.prefix", FACT)
    world.write(".state/rehearsals/dead/workspace/notes/Ana.md", FACT)
    with Ghost(world.root, config=world.ghost.config) as other:
        assert other.search("penicillin")
        forget(world, kind)
        assert world.holders("penicillin") == []
        assert not other.search("penicillin")
    assert "Ana keeps bees." in world.read("notes/Ana.md")
    assert "I keep bees." in world.read("notes/Ana.md")
    assert "Went well." in world.read("reflection/2026-03-10.md")
    assert ("clinic visit" in world.read("diary/2026-03-10.md")) == (kind != "chat")
    assert world.ghost.show(later.id).steps
    world.ghost.undo(later.id)
    world.ghost.undo(first.id)
    assert world.holders("penicillin") == []
    assert {p: b for p, b in world.files().items() if p in start or "/" in p} == start | {
        "reflection/2026-03-10.md": world.files()["reflection/2026-03-10.md"]
    }


def test_a_fact_takes_only_its_own_sentences(world):
    allergy(world)
    other = "Bob is allergic to penicillin."
    talk(world, "bob", other, note(other, other, "Bob"), minutes=5)
    before = world.files()
    plan = world.ghost.forget(FACT)
    assert world.files() == before
    assert [m.removed for m in plan.messages] == [[SAID], ["Noted, you have a penicillin allergy."]]
    plan.apply()
    assert [m.content for m in world.ghost.messages("doctor")] == [
        "The clinic opens at nine. [forgotten]",
        "[forgotten] Bring your card.",
    ]
    assert world.files()["notes/Bob.md"] == before["notes/Bob.md"]
    assert world.ghost.messages("bob")[0].content == other
    assert "notes/Ana.md" not in world.files()
    assert "penicillin" not in world.read("OPERATOR.md")


@pytest.mark.parametrize(
    ("phrase", "sentence", "matches"),
    [
        ("art", "A party.", False),
        ("sao paulo", "Born in **São Paulo**.", True),
        ("Ana likes tea", "Ana likes coffee and Bob likes tea.", False),
        ("Ana likes tea", "Ana does not like tea.", False),
        ("Ana owes Bob", "Bob owes Ana.", False),
        ("takes vitamin A", "Takes vitamin D.", False),
        ("keeps bees", "I keep bees.", True),
        ("青霉素", "我对青霉素过敏。", True),
        ("555-0100", "Call 555 0100.", True),
        ("Yes. I smoke cigars.", "Yes.", False),
    ],
)
def test_what_a_phrase_matches(phrase, sentence, matches):
    assert Phrase(phrase).matches(sentence) == matches


def test_another_fact_of_the_same_quote_stays_without_it(world):
    said = "I am allergic to penicillin and I keep bees."
    talk(world, "doctor", said, note(f"- {FACT}\n- Ana keeps bees.", said))
    forget(world, FACT)
    assert world.holders("penicillin") == []
    (reason,) = world.ghost.why("Ana")
    assert (reason.text, reason.savings[0].receipts[0].chat) == ("Ana keeps bees.", "doctor")


def test_a_statement_goes_with_the_last_chat_that_holds_it_up(world):
    allergy(world)
    again = "As you know I am allergic to penicillin."
    talk(world, "again", again, note(f"- {FACT}", again), minutes=5)
    forget(world, "chat")
    assert FACT in world.read("notes/Ana.md")
    assert "doctor" not in world.read("notes/Ana.md")
    (reason,) = world.ghost.why("Ana")
    assert [r.chat for s in reason.savings for r in s.receipts] == ["again"]
    world.ghost.forget(chat="again").apply()
    assert world.holders("penicillin") == []


def test_hand_written_text_stays_even_if_the_chat_confirmed_it(world):
    typed = "\ufeff# Me\r\n- Allergic to penicillin.\r\n"
    world.write("OPERATOR.md", typed)
    allergy(world)
    world.write("notes/Ana.md", world.raw("notes/Ana.md") + "\n## My own heading\n")
    world.write("diary/2026-03-10.md", world.raw("diary/2026-03-10.md") + "\nA fine day.\n")
    forget(world, "chat")
    assert world.read("OPERATOR.md") == typed
    assert "My own heading" in world.read("notes/Ana.md")
    assert "penicillin" not in world.read("notes/Ana.md")
    assert world.read("diary/2026-03-10.md") == "# 2026-03-10\n\n## 09:00\n\nA fine day.\n"


@pytest.mark.parametrize("kind", ["chat", FACT, "notes/people/Her.md"])
def test_a_moved_note_is_found(world, kind):
    allergy(world)
    world.write("notes/people/Her.md", world.raw("notes/Ana.md").replace("title: Ana\n", ""))
    (world.root / "notes/Ana.md").unlink()
    forget(world, kind)
    assert world.holders("penicillin") == []


@KINDS
def test_replaced_and_undone_text_goes(world, kind):
    first = allergy(world)
    said = "Tests show I am allergic to latex only."
    saved = note("- Ana is allergic to latex only.", said, replaces=FACT)
    later = talk(world, "tests", said, saved, minutes=5)
    forget(world, kind)
    assert world.holders("penicillin") == []
    world.ghost.undo(later.id)
    world.ghost.undo(first.id)
    assert world.holders("penicillin") == []


@KINDS
def test_an_undone_run_keeps_nothing(world, kind):
    first = allergy(world)
    bees(world, minutes=5)
    world.ghost.undo(first.id)
    forget(world, kind)
    assert world.holders("penicillin") == []


@KINDS
def test_held_changes_lose_it(world, kind):
    world.ghost.config.review.agents.append("chat-reflection")
    held = allergy(world)
    assert held.status == "held"
    plan = forget(world, kind)
    assert world.holders("penicillin") == []
    if kind == "chat":
        assert plan.ended == [held.id]
        with pytest.raises(InputError, match="forgotten"):
            world.ghost.retry(held.id)
    else:
        world.ghost.approve(held.id)
        assert "clinic visit" in world.read("diary/2026-03-10.md")
        assert "notes/Ana.md" not in world.files()
        assert world.holders("penicillin") == []


@KINDS
def test_another_chats_held_changes_can_still_be_approved(world, kind):
    allergy(world)
    world.ghost.config.review.agents.append("chat-reflection")
    held = bees(world, minutes=5)
    forget(world, kind)
    world.ghost.approve(held.id)
    assert "Ana keeps bees." in world.read("notes/Ana.md")
    assert world.holders("penicillin") == []


@KINDS
@pytest.mark.parametrize("chat", ["doctor", "bees"])
def test_a_run_in_flight_leaves_nothing(world, kind, chat):
    allergy(world)
    world.say("I keep bees.", chat=chat)
    reached, go = threading.Event(), threading.Event()

    def play(request):
        if not go.is_set():
            reached.set()
            go.wait(10)
            return once(diary(FACT))(request)
        return once(diary())(request)

    world.play = play
    thread = threading.Thread(target=world.tick)
    thread.start()
    assert reached.wait(10)
    forget(world, kind)
    go.set()
    thread.join()
    world.tick()
    assert world.holders("penicillin") == []
    last = world.ghost.runs()[0]
    ended = kind == "chat" and chat == "doctor"
    assert last.status == ("undone" if ended else "done")
    assert ended or world.ghost.show(last.id).steps


@KINDS
def test_state_arguments_and_results_of_other_runs(world, kind):
    allergy(world)
    body = 'ctx:set("seen", args.text .. " Kiln.") print(args.text) return args.text'
    run = world.script(body, args={"text": f"Recall this. {FACT}"})
    assert run.status == "done", run.error
    assert world.script("error(args.text)", args={"text": FACT}).status == "failed"
    forget(world, kind)
    assert world.holders("penicillin") == []
    assert world.ghost.show(run.id).run.result == "Recall this. [forgotten]"
    assert world.script('return ctx:get("seen")').result == "Recall this. [forgotten] Kiln."


@pytest.mark.parametrize("whole", [True, False])
def test_reading_the_file_again_brings_nothing_back(world, tmp_path, whole):
    file = tmp_path / "chat.json"
    file.write_text(json.dumps([{"role": "user", "content": f"Hello there. {SAID}"}]))
    world.play = once(note(FACT, SAID, "Health"), diary())
    (run,) = world.ghost.reflect(file)
    (world.ghost.forget(chat=run.chat) if whole else world.ghost.forget("penicillin")).apply()
    assert world.ghost.reflect(file) == []
    assert [path for path in world.holders("penicillin") if path != "chat.json"] == []


def test_a_partly_read_message_goes_on_where_it_stopped(make_world):
    world = make_world(window=16_000)
    world.say(f"{SAID} " + " ".join(f"Tile number {n} is blue." for n in range(1500)))
    world.ghost.config.review.agents.append("chat-reflection")
    (first,) = world.tick()
    world.ghost.approve(first.id)
    world.tick()

    def unread():
        content = world.ghost.messages("kiln")[0].content
        held = json.loads(
            world.runtime.store.db.value("SELECT held FROM runs WHERE held IS NOT NULL")
        )
        mark = world.runtime.store.marks.get("chat-reflection", "kiln")
        return content[mark.split_at :], content[held["mark"]["split_at"] :]

    before = unread()
    assert before[0].startswith("Tile number")
    forget(world, "penicillin")
    assert unread() == before


@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_offsets_follow_their_text(going):
    text = " ".join(f"{'Drop' if goes else 'Keep'} item {n}x." for n, goes in enumerate(going))
    spans = places(text, lambda sentence: sentence.startswith("Drop"))
    new = blanked(text, spans)
    assert shifted(len(text), spans) == len(new)
    for start, end in places(text, lambda sentence: sentence.startswith("Keep")):
        assert new[shifted(start, spans) : shifted(end, spans)] == text[start:end]


def test_a_plan_never_takes_more_than_it_showed(world):
    allergy(world)
    plan = world.ghost.forget("penicillin")
    world.write("notes/Mould.md", "Fleming found penicillin.\n")
    with pytest.raises(Conflict, match="More would go"):
        plan.apply()
    assert FACT in world.read("notes/Ana.md")


def test_asking_again_finishes_a_forgetting_that_was_cut_short(world, monkeypatch):
    world.say(SAID, chat="doctor")
    assert world.ghost.search("penicillin")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(world.runtime.index, "purge", lambda: 1 / 0)
        forget(world, "chat")
    assert world.holders("penicillin")
    with pytest.raises(InputError, match="no chat"):
        forget(world, "chat")
    assert world.holders("penicillin") == []


def test_a_read_only_file_stops_all_of_it(world):
    allergy(world)
    before = world.files()
    (world.root / "OPERATOR.md").chmod(0o444)
    with pytest.raises(StorageError, match="read-only"):
        forget(world, "chat")
    assert world.files() == before
    assert len(world.ghost.messages("doctor")) == 2


@pytest.mark.parametrize("text", ["", " ", "?", "the", "OPERATOR.md", "x " * 2000])
def test_text_that_names_no_fact_is_refused(world, text):
    with pytest.raises(InputError):
        world.ghost.forget(text)


def test_a_chat_that_turns_private_is_left_alone_and_can_be_forgotten(world):
    allergy(world)
    assert world.ghost.search("card", within=["chats"])
    world.say("My code word is xylophone.", chat="doctor", remember=False)
    world.say("Another word is zither.", chat="doctor")
    assert world.tick(LATER + timedelta(days=1)) == world.ghost.reflect(imported=True) == []
    assert not world.ghost.search("card xylophone zither", within=["chats"])
    assert "notes/Ana.md" not in world.files()
    forget(world, "chat")
    assert world.holders("penicillin") == world.holders("xylophone") == []


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("my sister Rita is allergic to walnuts", "my sister Rita [forgotten]"),
        ("Rita, allergic to walnuts, is my sister.", "Rita, [forgotten] sister."),
    ],
)
def test_a_statement_that_shared_the_quote_keeps_its_part_of_it(world, said, left):
    start = world.files()
    body = "- Rita is Ana's sister.\n- Rita is allergic to walnuts."
    run = talk(world, "family", said, note(body, said, title="Rita"))
    forget(world, "allergic to walnuts")
    text = world.read("notes/Rita.md")
    assert left in text
    assert "walnut" not in text
    assert "allergic" not in text
    (reason,) = world.ghost.why("Rita")
    assert [(r.quote, r.chat) for r in reason.savings[0].receipts] == [(left, "family")]
    assert world.ghost.forget("allergic to walnuts").is_empty
    world.ghost.undo(run.id)
    assert world.files() == start


def test_a_note_that_stays_takes_the_quote_of_the_other_chat(world):
    bees(world)
    talk(world, "again", "I keep bees.", note("- Ana keeps bees.", "I keep bees."), minutes=5)
    world.ghost.forget(chat="bees").apply()
    text = world.read("notes/Ana.md")
    assert "Ana keeps bees." in text and text.count("I keep bees.") == 1
    assert "chat: again" in text and "chat: bees" not in text
    world.ghost.forget(chat="again").apply()
    assert not (world.root / "notes/Ana.md").exists()


def test_the_copy_of_a_dry_run_that_is_killed_later_goes_at_the_next_tick(world):
    allergy(world)
    world.write(".state/rehearsals/live/workspace/notes/Ana.md", FACT)
    with locked(world.root / ".state/rehearsals/live/lock"):
        forget(world, FACT)
    assert world.holders("penicillin")
    world.tick()
    assert world.holders("penicillin") == []
