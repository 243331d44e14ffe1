"""Disagreements, questions about sources, and the bibliography."""

import json
import os
import shutil
import subprocess

import pytest
from command import ghost, ghost_json
from documenting import keeping
from harness import call, once
from researching import HOURS, IRON, fields, note

from ghost.base.errors import InputError
from ghost.memory import frontmatter

TWELVE = HOURS.replace("eight", "twelve")
ODD = r"50% & $x_1^2$ {a \input{b} ~ #1 -- <i>it</i> @misc{c, Über"


@pytest.fixture
def ingest(tmp_path):
    def ingest(world, name, *sentences, notes=True, **front):
        file = tmp_path / f"{name}.md"
        yaml = frontmatter.update("", {"title": name} | front)
        file.write_text(frontmatter.join(yaml, "\n\n".join(sentences)))
        return world.ghost.ingest(file, notes=notes)

    return ingest


def test_two_documents_that_disagree_both_stand_and_both_notes_say_so(small, ingest, real_judge):
    small.runtime.judge.model, small.play = real_judge, keeping
    ingest(small, "Kilns. A guide", HOURS)
    ingest(small, "Gas", "A gas kiln reaches cone 6 in about five hours.")
    run = ingest(small, "Firing", TWELVE).runs[0]

    (found,) = small.ghost.disagreements()
    assert [(r.quote, r.url.rpartition("/")[2]) for r in found.receipts] == [
        (HOURS, "Kilns.%20A%20guide.md"),
        (TWELVE, "Firing.md"),
    ]
    for title, own in (("Kilns. A guide", HOURS), ("Firing", TWELVE)):
        assert {s.text for s in small.ghost.statements(title)} == {own, found.text}
        assert len(fields(small, title)["cited"]) == 2
    assert "Sources disagree" in small.ghost.context("How long does an electric kiln take?")
    small.ghost.undo(run.id)
    assert small.ghost.disagreements() == [] and "twelve" not in small.read(
        "notes/Kilns. A guide.md"
    )


@pytest.mark.parametrize(
    "change",
    [
        note(body=TWELVE, replaces=HOURS),
        call("note_write", action="update", title="Electric kilns", body=TWELVE, evidence=[TWELVE]),
    ],
    ids=["replaces", "update"],
)
def test_one_source_cannot_end_another(world, ingest, change):
    world.judge.contradiction(HOURS, TWELVE)
    world.play = once(note())
    ingest(world, "A", HOURS)
    world.play = once(call("file_read", path="notes/Electric kilns.md"), change)
    ingest(world, "B", TWELVE)
    texts = [statement.text for statement in world.ghost.statements()]
    assert texts[:2] == [HOURS, TWELVE] and texts[2].startswith("Sources disagree: ")


def test_a_documents_new_version_may_correct_its_old_one(world, ingest):
    world.judge.contradiction(HOURS, TWELVE)
    world.play = once(note())
    ingest(world, "A", HOURS)
    world.play = once(note(body=TWELVE))
    ingest(world, "A", TWELVE)
    assert [statement.text for statement in world.ghost.statements()] == [TWELVE]


def test_what_rests_on_a_source_and_what_has_only_one(world, ingest, tmp_path):
    world.play = once(note(), note("Celadon", IRON))
    ingest(world, "A", HOURS, IRON, doi="10.1234/a")
    world.play = once(note())
    ingest(world, "B", HOURS)

    for name in (
        "A",
        "doi:10.1234/a",
        "A.md",
        str(tmp_path / "A.md"),
        "references/documents/files/a.md",
    ):
        assert {statement.text for statement in world.ghost.resting_on(name)} == {HOURS, IRON}
    assert [statement.text for statement in world.ghost.resting_on("B")] == [HOURS]
    assert [statement.text for statement in world.ghost.single_source()] == [IRON]
    assert len(fields(world)["cited"]) == 2
    with pytest.raises(InputError, match="No reference"):
        world.ghost.resting_on("C")


def test_a_notes_bibliography_has_the_keys_of_the_whole(small, ingest):
    small.play = keeping
    paper = {"authors": ["Ines van Reis"], "date": "2019-05", "journal": "Clay"}
    ingest(small, "About kilns", HOURS, **paper)
    ingest(small, "Kilns again", IRON, **paper, doi="10.1234/a_b")

    assert [i["id"] for i in json.loads(small.ghost.cite(format="csl"))] == [
        "reis2019kilns",
        "reis2019kilns-2",
    ]
    assert small.ghost.cite("Kilns again") == (
        "@article{reis2019kilns-2,\n  author = {van Reis, Ines},\n  title = {{Kilns again}},\n"
        "  journal = {Clay},\n  year = {2019},\n  date = {2019-05},\n  doi = {10.1234/a_b},\n}\n"
    )


@pytest.mark.parametrize(("form", "suffix"), [("bibtex", "bib"), ("csl", "json")])
def test_pandoc_renders_it_and_text_stays_text(world, ingest, site, tmp_path, form, suffix):
    if not shutil.which("pandoc"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs pandoc.")
    ingest(world, "a", HOURS, notes=False, title=ODD, authors=["Food and Drug Board"], date="2019")
    world.ghost.ingest(site.url("/kilns"), notes=False)
    (tmp_path / f"all.{suffix}").write_text(world.ghost.cite(format=form))
    command = ["pandoc", "--citeproc", f"--bibliography=all.{suffix}", "-tplain", "--wrap=none"]
    paper = "---\nlang: pt\nnocite: '@*'\n---\n"  # in English, a style capitalises titles
    text = subprocess.check_output(command, input=paper, text=True, cwd=tmp_path)

    assert "Food and Drug Board. 2019." in text and site.url("/kilns") in text
    assert ODD in text.replace("\u2060", "")


def test_the_commands(small, ingest):
    small.play = keeping
    small.judge.contradiction(HOURS, TWELVE)
    ingest(small, "A", HOURS)
    ingest(small, "B", TWELVE)
    place = ("--workspace", small.root)
    assert ghost("graph", "rests-on", "A", *place).stdout.startswith(
        f"notes/A.md: {HOURS}\n    file:"
    )
    assert len(ghost_json("graph", "single-source", *place)) == 2
    assert len(ghost_json("graph", "disagreements", *place)[0]["receipts"]) == 2
    assert ghost("cite", "--format", "csl", *place).stdout.count('"title"') == 2
    assert "No note is named" in ghost("cite", "Zanzibar", *place, code=1).stderr
