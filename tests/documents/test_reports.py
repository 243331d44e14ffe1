"""Vendors' reports, held against the pages that they cite."""

import json

import pytest
from documenting import docx, keeping
from harness import LATER, once, results
from hypothesis import given
from hypothesis import strategies as st
from researching import HOURS, IRON, fields, note, under
from websites import article, pdf

from ghost.memory.prose import paragraphs
from ghost.pages.reports import tidied
from ghost.tools.findings import in_args

OPENED = "The Brandt pottery opened in 2019."
PERPLEXITY = """<img src="https://r2cdn.perplexity.ai/logo.png" style="height:64px"/>

# Kilns

## Overview

{a}[^1_1] {b}[^1_2] {c}[^1_3]
<span style="display:none">[^1_4]</span>

<div align="center">⁂</div>

[^1_1]: {x}

[^1_2]: {y}

[^1_3]: {z}

[^1_4]: {unused}
"""
GEMINI = """# **Kilns**

## **Overview**

{a}1 {b}2 {escaped}3

#### **Works cited**

1. Electric kilns \\- Pots, accessed May 3, 2026, [{x}]({x})
2. Celadon, accessed May 3, 2026, [{y}]({y})
3. Brandt, accessed May 3, 2026, <{z}>
"""
CHATGPT = (
    "# Kilns\n\n**Overview**\n\n{a} \ue200cite\ue202turn0search1\ue201([pots]({x}?utm_source="
    "chatgpt.com)) {b}[127.0.0.1]({y}#:~:text=Celadon%20(green)) The \ue200entity\ue202"
    '["org","Brandt pottery","studio"]\ue201 opened in 2019. [Brandt]({z}?utm_source=chatgpt.com)'
)


def report(shape, site, a=HOURS, b=IRON, x="/kilns", y="/glazes"):
    urls = {"x": x, "y": y, "z": site.add("/brandt", article("Brandt", OPENED)), "unused": "/clay"}
    texts = {"a": a, "b": b, "c": OPENED, "escaped": OPENED.replace(".", "\\.")}
    return shape.format(**texts, **{name: site.url(url) for name, url in urls.items()})


def cited(world, site):
    return {
        statement.text: [r.url.removeprefix(site.address) for r in statement.receipts if r.url]
        for statement in world.ghost.statements()
    }


each_vendor = pytest.mark.parametrize("shape", [PERPLEXITY, GEMINI, CHATGPT], ids=range(3))


@each_vendor
def test_each_sentence_is_clean_and_tied_to_its_own_source(site, shape):
    findings = in_args({"report": report(shape, site)})
    urls = [site.url(path) for path in ("/kilns", "/glazes", "/brandt")]
    claims = [(text, [url for url in own if "/" in url]) for text, own in findings.claims]
    assert claims == [(HOURS, urls[:1]), (IRON, urls[1:2]), (OPENED, urls[2:])]
    assert (findings.title, [source.url for source in findings.sources]) == ("Kilns", urls)
    assert tidied(findings.report) == findings.report


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("It rose in 2019.2 It fell.", "It rose in 2019. It fell."),
        (
            "Over the next three years its share grew to 40.2",
            "Over the next three years its share grew to 40.",
        ),
        ("Use Python 3.2 Beta.1", "Use Python 3.2 Beta."),
        ("Weight: 2.1", "Weight: 2.1"),
        ("It needs python2.", "It needs python2."),
        ("See Fig.2 for `a.1 B`.1, 2", "See Fig.2 for `a.1 B`."),
        ("It holds 3.9 Million.", "It holds 3.9 Million."),
        ("It spans networks2. It helps users1, too.", "It spans networks. It helps users, too."),
        ("It reads utf2, too.1 It helps.2", "It reads utf2, too. It helps."),
    ],
)
def test_a_bare_footnote_is_told_from_a_figure(written, read):
    sources = "\n\n1. A, https://a.example\n2. B, https://b.example"
    assert paragraphs(tidied(written + sources))[0].text == read


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Kilns 1, wheels 2 and clay cost more.3", "Kilns[^1], wheels[^2] and clay cost more.[^3]"),
        ("A.1 It takes **2 days** 2) or so.3", "A.[^1] It takes **2 days**[^2]) or so.[^3]"),
        ("It opened in 2019\\. 1 It grew.2", "It opened in 2019\\.[^1] It grew.[^2]"),
        ("It rose.1 Use cone 1, or less.2", "It rose.[^1] Use cone 1, or less.[^2]"),
        ("It rose.1 It is so.\\[2\\]", "It rose.[^1] It is so.\\[2\\]"),
        ("It has 2 lids.1 It holds 3 pots.2", "It has 2 lids.[^1] It holds 3 pots.[^2]"),
        ("It rose to 1, then fell.1", "It rose to 1, then fell.[^1]"),
        ("It opened May 1, 2019\\.1", "It opened May 1, 2019\\.[^1]"),
        ("Fire at cone 3, then cool.1", "Fire at cone 3, then cool.[^1]"),
    ],
)
def test_a_footnote_after_a_space_is_told_from_a_figure(written, read):
    sources = "".join(f"\n{n}. A, https://{n}.example" for n in (1, 2, 3))
    clean = tidied(f"{written}\n\n#### **Works cited**\n{sources}")
    assert clean.partition("\n")[0] == read and tidied(clean) == clean


def test_the_cited_page_settles_a_number_after_a_space(small, site):
    cone = "The studio fires its porcelain to cone 3, and then lets it cool."
    kept = f"{IRON[:-1]}, as potters know."
    site.add("/glazes", article("Celadon", kept, "Porcelain is fired to cone three there."))
    text = report(GEMINI, site, a=f"{IRON[:-1]} 2, as potters know. {cone} {HOURS}", b="So it is.")
    site.add("/brandt", article("Brandt", OPENED, "The studio fires its porcelain to a cone."))
    small.play = keeping
    small.ghost.research(findings=text)
    assert cited(small, site)[kept] == ["/glazes"]
    assert any("to cone 3, and" in statement for statement in cited(small, site))


@given(st.text("ab .1[]()^*\n\ue200\ue201\ue202`<>"))
def test_no_citation_character_is_left(text):
    assert not {*"\ue200\ue201\ue202"} & {*tidied(text.replace("```", ""))}


def test_swapped_denied_and_dead_sources(small, site, real_judge):
    small.runtime.judge.model, small.play = real_judge, keeping
    site.add("/wall", article("Just a moment...", "Verify that you are human."))
    said = "Electric kilns reach cone 6 in eight hours."
    denied, dead = "Grog makes large pieces more likely to warp.", "Raku comes from Kyoto."
    text = f"{said}[^1] {IRON}[^2] {denied}[^3] {dead}[^4]\n\n"
    paths = ("/glazes", "/kilns", "/clay", "/wall")
    text += "\n".join(f"[^{n}]: {site.url(path)}" for n, path in enumerate(paths, 1))
    found = small.ghost.research(findings=text)

    assert cited(small, site) == {said: ["/kilns"], IRON: ["/glazes"], f"Unverified: {dead}": []}
    assert [(d.text, d.url) for d in found.denied] == [(denied, site.url("/clay"))]
    assert denied in found.runs[0].result and found.unverified == [dead]
    assert f"Unverified: {dead}" in small.ghost.context("raku")
    assert denied not in small.ghost.context("Does grog make pieces warp?")
    assert len(found.references) == 3 and "robots" in found.unresolved[0].reason


def test_a_model_cannot_miscite_or_save_what_is_denied(world, site):
    wrong = "An electric kiln reaches cone 6 in about two hours."
    world.judge.contradiction(HOURS, wrong)
    glazes = site.url("/glazes")
    world.play = once(
        note(body=f"{HOURS}[^1_1]", evidence=[f"{HOURS}[^1_1]"], sources=[glazes]),
        note("Firing", wrong),
        note("Linked", f"{HOURS[:-1]} ([source]({glazes})).", evidence=[HOURS]),
        note("Overview", OPENED),
    )
    world.ghost.research(findings=report(PERPLEXITY, site, b=wrong, x="/glazes", y="/kilns"))

    assert cited(world, site) == {HOURS: ["/kilns"]}
    assert fields(world)["sources"] == [site.url("/kilns")]
    told = results(world.requests[-1])[1:]
    causes = ["denies it", "does not say this", "only a heading"]
    assert [cause in text for cause, text in zip(causes, told, strict=True)] == [True] * 3


def test_of_two_pages_with_the_same_words_the_cited_one_counts(small, site):
    small.play = keeping
    copy = site.add("/copy", article("A copy", HOURS, IRON))
    small.ghost.research(findings=report(PERPLEXITY, site, y=copy))
    assert cited(small, site) == {HOURS: ["/kilns"], IRON: ["/copy"], OPENED: ["/brandt"]}


def test_a_claim_loses_its_mark_only_when_a_page_supports_it(world, site):
    world.play = once(note())
    for _ in range(2):
        world.ghost.research(findings=f"{HOURS} ([a]({site.url('/gone')}))")
        assert cited(world, site) == {f"Unverified: {HOURS}": []}
    world.ghost.research(findings=f"{HOURS} ([a]({site.url('/kilns')}))")
    assert cited(world, site) == {HOURS: ["/kilns"]}
    assert "Unverified" not in world.read("notes/Electric kilns.md")


def test_a_generic_title_names_no_note(small, site):
    small.play = lambda _: json.dumps({"title": "Overview", "kind": "topic", "tags": ["pottery"]})
    found = small.ghost.research(findings=report(PERPLEXITY, site))
    assert found.notes == ["notes/Kilns.md"]


def test_a_doi_and_an_arxiv_id_are_followed(small, site, monkeypatch):
    for module in ("urls", "fetch"):
        monkeypatch.setattr(f"ghost.pages.{module}.DOI_RESOLVER", site.url("/doi/"))
    monkeypatch.setattr("ghost.pages.urls.ARXIV", site.url("/abs/"))
    site.redirect("/doi/10.1234/kiln.6", "/kilns")
    site.redirect("/abs/2301.12345", "/glazes")
    small.play = keeping
    small.ghost.research(
        findings=f"{HOURS}[1] {IRON} (arXiv:2301.12345)\n\n## Sources\n\n1. 10.1234/kiln.6"
    )
    assert cited(small, site) == {HOURS: ["/kilns"], IRON: ["/glazes"]}
    assert "doi = {10.1234/kiln.6}" in small.ghost.cite()


def test_a_report_reaches_only_the_files_under_its_folder(small, tmp_path):
    (tmp_path / "in/my papers").mkdir(parents=True)
    (tmp_path / "in/my papers/a.pdf").write_bytes(pdf("Cover.", HOURS))
    (tmp_path / "private.txt").write_text(IRON)
    text = f"{HOURS}[^1] {IRON}[^2]\n\n[^1]: my papers/a.pdf\n[^2]: ../private.txt"
    (tmp_path / "in/report.md").write_text(text)
    small.play = keeping
    found = small.ghost.research(findings=tmp_path / "in/report.md")

    statements = small.ghost.statements()
    assert [(s.text, s.receipts[0].place) for s in statements] == [
        (HOURS, "Page 2"),
        (f"Unverified: {IRON}", None),
    ]
    assert [source.url for source in found.unresolved] == ["../private.txt"]
    small.ghost.research(findings={"report": IRON, "sources": [str(tmp_path / "private.txt")]})
    assert [s.text for s in small.ghost.resting_on("private.txt")] == [IRON]


def test_a_report_may_be_a_word_file(small, site, tmp_path):
    (tmp_path / "r.docx").write_bytes(docx("Kilns", "Firing", HOURS))
    small.play = keeping
    assert HOURS in small.read(small.ghost.research(findings=tmp_path / "r.docx").notes[0])


@each_vendor
def test_ingest_checks_a_report_once_and_keeps_it_out_of_the_references(
    small, site, tmp_path, shape
):
    (tmp_path / "r.md").write_bytes(report(shape, site).replace("\n", "\r\n").encode("utf-8-sig"))
    small.play = keeping
    assert small.ghost.ingest(tmp_path / "r.md", now=LATER).documents[0].status == "report"
    assert cited(small, site) == {HOURS: ["/kilns"], IRON: ["/glazes"], OPENED: ["/brandt"]}
    assert len(under(small, "references")) == 3
    assert small.ghost.ingest(tmp_path / "r.md").runs == []
