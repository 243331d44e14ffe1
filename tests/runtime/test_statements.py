"""Statements keep their identity and their order, whatever becomes of their files."""

import shutil
from datetime import timedelta

import pytest
from harness import LATER, T0, call, diary, once, results

from ghost.base.config import Review
from ghost.base.errors import InputError
from ghost.memory import blocks
from ghost.memory.note import Note

RITA, DAY = "notes/Rita.md", timedelta(days=1)
PORTO, BRAGA, FARO = (f"Rita lives in {town}." for town in ("Porto", "Braga", "Faro"))


def note(text, title="Rita", **more):
    given = {"action": "append", "body": f"- {text}", "evidence": [text]} | more
    return call("note_write", title=title, **given)


def says(world, text, day=0, chat=None, **more):
    return world.reflect(text, note(text, **more), chat=chat, time=T0 + day * DAY)


def body(world, path=RITA):
    return Note.parse(world.read(path)).body.strip()


def history(world, about=RITA):
    found = world.ghost.statements(about, ended=True)
    return sorted((s.since, s.text, s.until, s.reason) for s in found)


def test_an_old_chat_does_not_replace_a_typed_line(world):
    world.write("OPERATOR.md", "- Lives in Ghent.\n", time=T0)
    said, then = "I live in Turin.", T0.replace(year=2023)
    entry = {"text": "Lives in Turin.", "evidence": [said], "replaces": "Lives in Ghent."}
    world.reflect(said, call("identity_update", file="OPERATOR.md", **entry), time=then)
    assert world.raw("OPERATOR.md") == "- Lives in Ghent.\n"
    assert history(world, "OPERATOR.md") == [
        (then, "Lives in Turin.", T0, "replaced"),
        (T0, "Lives in Ghent.", None, None),
    ]


def test_an_old_chat_does_not_replace_a_correction_made_by_hand(world):
    says(world, PORTO)
    world.write(RITA, world.raw(RITA).replace(f"- {PORTO}", f"- {FARO}"), time=T0 + 2 * DAY)
    world.say(BRAGA, time=T0 + DAY)
    world.play = once(note(BRAGA, replaces=FARO), diary())
    world.tick(T0 + 3 * DAY)
    assert body(world) == f"- {FARO}"
    assert [(text, until) for _, text, until, _ in history(world)] == [
        (PORTO, T0 + DAY),
        (BRAGA, T0 + 2 * DAY),
        (FARO, None),
    ]


def test_late_news_stays_ended_behind_what_was_said_again_after_it(world):
    says(world, PORTO)
    says(world, PORTO, 2)
    last = says(world, FARO, 3, replaces=PORTO)
    says(world, BRAGA, 1, replaces=FARO)
    world.ghost.undo(last.id)
    assert body(world) == f"- {PORTO}"


def test_undoing_late_news_leaves_still_older_news_ended(world):
    says(world, FARO, 2)
    late = says(world, BRAGA, 1, replaces=FARO)
    says(world, PORTO, replaces=FARO)
    world.ghost.undo(late.id)
    assert body(world) == f"- {FARO}"


def test_undo_brings_back_nothing_that_a_forgotten_statement_outdated(world):
    says(world, PORTO)
    middle = says(world, BRAGA, 1, replaces=PORTO)
    says(world, FARO, 2, chat="last", replaces=BRAGA)
    world.ghost.forget(chat="last").apply()
    world.ghost.undo(middle.id)
    assert world.ghost.statements() == []


@pytest.mark.parametrize("form", ["{}", "^{}", "[{}]"])
def test_replaces_takes_an_id(world, form):
    says(world, PORTO)
    (old,) = world.ghost.statements(RITA)
    says(world, BRAGA, 1, replaces=form.format(old.id))
    assert body(world) == f"- {BRAGA}"
    says(world, FARO, 2, replaces=old.id)
    assert "has ended already" in world.refusals[0]


def test_two_held_runs_that_create_one_note_can_both_be_approved(make_world):
    world, runs = make_world(review=Review(all=True)), []
    for chat, text in (("a", PORTO), ("b", "Rita teaches piano.")):
        world.say(text, chat=chat)
        world.play = once(note(text, action="create", tags=[chat]), diary())
        runs += world.tick()
    for run in runs:
        assert [each.status for each in world.ghost.approve(run.id)] == ["done"]
    assert body(world) == f"- {PORTO}\n- Rita teaches piano."
    assert [s.receipts[0].chat for s in world.ghost.statements(RITA)] == ["a", "b"]
    world.ghost.undo(runs[0].id)
    assert body(world) == "- Rita teaches piano."


@pytest.mark.parametrize("name", ["notes/office/Sam.md", "[[office/Sam]]", "notes/office/sam"])
def test_a_write_reaches_the_file_that_it_names(world, name):
    for folder in ("family", "office"):
        world.write(f"notes/{folder}/Sam.md", "- Likes tea.\n")
    says(world, "Sam keeps bees.", title=name)
    says(world, "Sam plays chess.", title="notes/family/Sam.md")
    assert body(world, "notes/office/Sam.md") == "- Likes tea.\n- Sam keeps bees."
    assert body(world, "notes/family/Sam.md") == "- Likes tea.\n- Sam plays chess."
    assert world.ghost.remember("Sam is tall.", note=name).files == ["notes/office/Sam.md"]


def test_a_path_that_is_not_there_does_not_lead_to_a_namesake(world):
    world.write("notes/office/Sam.md", "- Likes tea.\n")
    says(world, "Sam keeps bees.", title="notes/family/Sam.md")
    assert "There is no notes/family/Sam.md" in world.refusals[0]
    with pytest.raises(InputError, match="no note at"):
        world.ghost.remember("Sam keeps bees.", note="notes/family/Sam.md")
    assert world.raw("notes/office/Sam.md") == "- Likes tea.\n"


@pytest.mark.parametrize("new", ["notes/people/Rita.md", "notes/Aunt.md", "Family/Aunt.md"])
def test_a_moved_note_keeps_its_receipts_runs_and_history(world, new):
    says(world, PORTO)
    run = says(world, BRAGA, 1, replaces=PORTO)
    before = history(world)
    (world.root / new).parent.mkdir(exist_ok=True)
    (world.root / RITA).rename(world.root / new)
    assert history(world, new) == before
    (reason,) = world.ghost.why(new)
    assert (reason.origin, reason.savings[0].run) == ("chat", run.id)
    world.ghost.undo(run.id)
    assert body(world, new) == f"- {PORTO}"


def test_a_note_that_is_copied_and_deleted_later_has_moved(world):
    says(world, PORTO)
    before = history(world)
    world.write("notes/people/Rita.md", world.raw(RITA))
    assert [s.path for s in world.ghost.statements()] == [RITA]
    (world.root / RITA).unlink()
    assert [s.path for s in world.ghost.statements()] == ["notes/people/Rita.md"]
    assert history(world, "notes/people/Rita.md") == before


def test_a_correction_leaves_a_sentence_that_ends_in_the_same_words(world):
    world.write(RITA, f"Aunt {PORTO} {PORTO}\n")
    world.ghost.correct(world.ghost.statements(RITA)[1].id, BRAGA)
    assert body(world) == f"Aunt {PORTO} {BRAGA}"


@pytest.mark.parametrize("typed", ["{}She keeps 8 hens |", "She keeps 8 hens |"])
@pytest.mark.parametrize(
    ("head", "marker"), [("| Who |\n|---|\n", "| "), ("", "> "), ("", "> > "), ("", "## ")]
)
def test_a_corrected_row_quote_or_heading_keeps_its_form(world, head, marker, typed):
    world.write(RITA, f"{head}{marker}She keeps 9 bees |\n")
    world.ghost.correct(world.ghost.statements(RITA)[0].id, typed.format(marker))
    assert body(world) == f"{head}{marker}She keeps 8 hens |"


def test_a_removal_leaves_only_the_comment_beside_it(world):
    world.ghost.remember("Keeps bees", note="Rita")
    world.write(RITA, world.raw(RITA).replace("- Keeps bees", "- Keeps bees <!-- ask -->"))
    world.ghost.remove(world.ghost.statements(RITA)[0].id)
    assert body(world).split() == ["-", "<!--", "ask", "-->"]


def test_a_clone_is_explained_keeps_its_order_and_doubles_no_diary_entry(world, make_world):
    def talk(where):
        where.say(BRAGA, chat="a", time=T0 + DAY, id="m1")
        entry = call("identity_update", file="OPERATOR.md", text=BRAGA, evidence=[BRAGA])
        where.play = once(note(BRAGA), entry, diary())
        assert [run.status for run in where.tick(LATER + DAY)] == ["done"]

    talk(world)
    clone = make_world()
    ignored = shutil.ignore_patterns(".state")
    shutil.copytree(world.root, clone.root, ignore=ignored, dirs_exist_ok=True)
    for path in (RITA, "OPERATOR.md"):
        assert clone.ghost.statements(path) == world.ghost.statements(path)
        (reason,) = clone.ghost.why(path)
        assert (reason.origin, reason.savings[0].receipts[0].quote) == ("front matter", BRAGA)
    talk(clone)
    assert clone.files() == world.files()
    says(clone, PORTO, replaces=BRAGA)
    assert "was said later" in results(clone.requests[-1])[0]
    assert body(clone) == f"- {BRAGA}"


def test_a_file_saved_with_a_bom_and_crlf_keeps_them_and_its_statements(world):
    says(world, PORTO)
    before = world.ghost.statements(RITA)
    world.write(RITA, styled := "\ufeff" + world.raw(RITA).replace("\n", "\r\n"))
    assert world.ghost.statements(RITA, ended=True) == before
    run = says(world, BRAGA, 1, replaces=PORTO)
    (new,) = world.ghost.statements(RITA)
    raw = world.raw(RITA)
    assert raw.startswith("\ufeff---\r\n") and raw.endswith(f"- {BRAGA} ^{new.id}\r\n")
    assert raw.count("\n") == raw.count("\r\n")
    world.ghost.undo(run.id)
    assert world.raw(RITA) == styled


def test_text_that_looks_like_an_id_takes_over_no_statement(world):
    says(world, PORTO)
    (old,) = world.ghost.statements(RITA)
    world.ghost.remember(f"Noor lives in Ghent. ^{old.id}", note="Noor")
    world.ghost.remember("The area is r ^2", note="Noor")
    assert world.ghost.statements(RITA, ended=True) == [old]
    assert body(world, "notes/Noor.md") == "- Noor lives in Ghent.\n- The area is r \\^2"


def test_a_persons_own_block_id_stays(world):
    world.write(RITA, "- Rita teaches piano. ^job\n")
    says(world, PORTO)
    assert "- Rita teaches piano. ^job\n" in world.raw(RITA)


@pytest.mark.parametrize(
    "text", ["> Rita fires tin.", "| Who | What |\n|---|---|\n| Rita | tin |", "```\nrita tin\n```"]
)
def test_a_quote_a_table_and_code_have_their_id_on_a_line_of_its_own(world, text):
    says(world, PORTO)
    before = world.files()
    run = says(world, "Rita fires tin.", body=text)
    last = blocks.parse("note", world.raw(RITA))[-1]
    assert world.raw(RITA).endswith(f"\n\n{text}\n\n^{last.id}\n")
    says(world, "Rita teaches piano.")
    assert body(world) == f"- {PORTO}\n\n{text}\n\n- Rita teaches piano."
    for each in (world.ghost.runs()[0], run):
        world.ghost.undo(each.id)
    assert world.files() == before
