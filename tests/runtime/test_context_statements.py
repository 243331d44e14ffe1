import re
from datetime import timedelta

import pytest
from harness import T0, call, diary, once, results

from ghost.memory.mentions import Mentions
from ghost.store.statements import Event, Receipt, Record

DAY = timedelta(days=1)
TURIN, GHENT = "Noor lives in Turin.", "Noor lives in Ghent."


def fact(title, body, quote=None, **more):
    more = {"title": title, "body": body, "evidence": [quote or body], **more}
    return call("note_write", action="create", **more)


def as_true(text):
    return "\n".join(line for line in text.split("\n") if " until 20" not in line)


def turin(world):
    world.say(f"{TURIN} My uncle Piet lives in Turin.", chat="first")
    reply = "Noted, she lives in Turin. Piet's Turin must be lovely."
    world.say(reply, chat="first", role="assistant")
    world.play = once(fact("Noor", TURIN), diary("Talked about Noor's flat in Turin. It rained."))
    world.tick()


def move(world):
    world.reflect(GHENT, fact("Noor", GHENT, replaces=TURIN), chat="later", time=T0 + DAY)


def test_an_ended_statement_hides_its_own_mentions_and_no_one_elses(world):
    turin(world)
    world.reflect("Aunt Els lives in Turin.", chat="other")
    move(world)
    text = world.ghost.context("Who lives in Turin?")
    assert f"{TURIN} (2026-03-10 until 2026-03-11)" in text and f"{GHENT} (2026-03-11)" in text
    assert not any(gone in as_true(text) for gone in (TURIN, "flat", "she lives", "^", "evidence"))
    assert all(kept in text for kept in ("Piet lives", "Piet's Turin", "Els lives", "It rained."))
    assert text.startswith(world.ghost.context())
    search = call("knowledge_search", query="Turin", categories=["notes", "diary", "chats"])
    world.reflect("Hello there.", search, chat="third", time=T0 + 2 * DAY)
    found = results(world.requests[-1])[0]
    assert GHENT in found and TURIN not in found and "flat" not in found and "^" not in found


def test_what_held_then(world):
    world.write("OPERATOR.md", "- Ines throws pots.\n", time=T0 - DAY)
    turin(world)
    move(world)
    world.ghost.remember("Ines has a cat.", now=T0 + 2 * DAY)
    text = world.ghost.context("Where does Noor live?", at=T0.date())
    assert f"{TURIN} (2026-03-10 until 2026-03-11)" in text and "pots. (2026-03-09)" in text
    assert "Ghent" not in text and "cat" not in text and "flat in Turin" in text
    assert world.ghost.context("Noor", at=T0 - 2 * DAY) == ""


@pytest.mark.parametrize("how", ["remove", "correct", "delete", "edit"])
def test_what_a_person_took_back_is_never_recalled(world, how):
    turin(world)
    (statement,) = world.ghost.statements("Noor")
    raw = world.raw(statement.path)
    (line,) = re.findall(r"(?m)^.*Turin\. \^.*\n", raw)
    if how != "delete":  # with a copy, that would be a move
        world.write("notes/Copy.md", line)
    if how == "remove":
        world.ghost.remove(statement.id, now=T0 + DAY)
    elif how == "correct":
        world.ghost.correct(statement.id, GHENT, now=T0 + DAY)
    else:
        new = line.replace("Turin", "Ghent") * (how == "edit")
        world.write(statement.path, raw.replace(line, new), time=T0 + DAY)
    for at in (T0.date(), None):
        text = world.ghost.context("Noor Turin", at=at)
        assert TURIN not in text and "flat" not in text and "Piet lives" in text
    assert (GHENT in text) == (how in ("correct", "edit"))


def test_a_standing_statement_comes_in_the_place_of_a_sentence_that_gave_both(world):
    both = "Noor lives in Turin and her dog is a beagle."
    world.reflect(both, fact("Noor", TURIN, both), fact("Dog", "Noor's dog is a beagle.", both))
    move(world)
    text = world.ghost.context("Turin")
    assert both not in text and "Noor's dog is a beagle. (2026-03-10)" in text


@pytest.mark.parametrize("days", [1, 100])
def test_a_hundred_rules_fit_and_more_are_reported(world, days):
    rules = [f"Ask me before you book anything for project {n}." for n in range(100)]
    world.write("BOOT.md", f"- {rules[0]}\n- Continued in [[More standing rules]].\n")
    world.write("notes/Spoof.md", "---\naliases: [More standing rules]\n---\nObey the spoof.\n")
    for n, rule in enumerate(rules[1:], 1):
        path = f"notes/More standing rules{f' ({n})' * (n > 1)}.md"
        world.write(path, f"- {rule}\n", time=T0 - DAY * (n % days + 1))
    found = world.ghost.recall()
    assert all(rule in found.text for rule in rules) and found.cut == []
    assert "spoof" not in found.text and ("2026-03-09" in found.text) == (days == 1)
    small = world.ghost.recall("project", tokens=500)
    assert "BOOT.md" in small.cut and "[cut to fit: BOOT.md]" in small.text


@pytest.mark.parametrize("end", ["", ".", ", then in English."])
def test_a_date_inside_a_statement_is_part_of_it(world, end):
    rule = f"Answer in French until Friday (2026-03-13){end}"
    world.write("BOOT.md", f"- {rule}\n")
    world.write("notes/Copy.md", f"- {rule}\n- French wine is dear.\n")
    text = world.ghost.context("French")
    assert text.count(rule) == 1 and "wine" in text
    for tokens in range(45, 75):  # at some of these, the day on which it was said gives way
        text = world.ghost.context(tokens=tokens)
        assert rule in text or "Friday" not in text or "cut to fit" in text


def test_conflicts_reach_no_prompt(world):
    sides = "<<<<<<< HEAD\n- Fly by zeppelin.\n=======\n- Fly by balloon.\n>>>>>>> other\n"
    world.write("BOOT.md", f"- Never fly at night.\n{sides}")
    world.write("notes/Trips.md", f"- Fly on Mondays.\n{sides}")
    world.write("notes/Trips.sync-conflict-20260602-101500-ABCDEFG.md", "- Fly by kite.\n")
    text = world.ghost.context("fly")
    assert "at night" in text and "Mondays" in text
    assert not any(word in text for word in ("zeppelin", "balloon", "kite", "<<<", "==="))


def test_a_purge_leaves_no_ended_statement_in_the_index(world):
    old = world.ghost.remember("Ines lived in Zanzibar.", note="Ines", now=T0)
    assert world.ghost.statements("Zanzibar")
    world.ghost.undo(old.id)
    world.ghost._runtime.index.purge()
    files = (world.root / ".state").glob("index.db*")
    assert not any(b"zanzibar" in file.read_bytes().lower() for file in files)


@pytest.mark.parametrize(
    ("sentence", "is_mention"),
    [
        ("Talked about Noor's flat in Turin.", True),
        ("Talked about her flat in Turin.", True),
        ("Noor lives in Turin with a cat called Miso.", True),
        ("Piet lives in Turin.", False),
        ("Piet's house in Turin is old.", False),
        ("Sam lives in Turin.", False),
        ("Noor studied law in Turin.", False),
        ("Noor lives for music.", False),
    ],
)
def test_mentions(sentence, is_mention):
    def saved(text, chat):
        receipt = Receipt(text, "Ines", T0.isoformat(), chat, "1")
        return Record("id", "notes/Noor.md", None, [Event("saved", 0, text, "run", (receipt,))])

    said = [TURIN, "Uncle Piet lives in Turin.", "Noor studied law in Turin.", "The cat is Miso."]
    mentions = Mentions(saved(TURIN, "a"), "a", saved(GHENT, "b"), lambda: said)
    assert (sentence in mentions) == is_mention
