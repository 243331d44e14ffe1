import os
import re

import pytest
from harness import LATER, World, call, once
from lxml import html
from websites import Website, article

from ghost.base.config import Search
from ghost.web import document, highlight, links


def get(site, address):
    response = site.get(address, follow_redirects=True)
    assert response.status_code == 200, response.text
    return html.fromstring(response.text).find(".//main")


def texts(page, path):
    return [" ".join(element.text_content().split()) for element in page.xpath(path)]


def note(title, body, quote, **more):
    fields = {"title": title, "body": body, "archetype": "topic", "evidence": [quote]}
    return call("note_write", action="create", **fields, **more)


@pytest.mark.parametrize(
    "name", ["", "/notes", "/diary", "/references", "/reports", "/reviews", "/playbook", "/graph"]
)
def test_an_empty_workspace_says_what_to_do(site, name):
    assert get(site, f"/memory{name}").find_class("empty")


def test_a_hit_opens_at_its_passage_and_a_filter_keeps_meaning(world, site):
    filler = " ".join(f"Line {n} of the log." for n in range(2000))
    body = f"A heron flew.\n\n{filler}\n\nThe grey heron nests here."
    world.write("notes/Birds.md", body)
    page = get(site, "/memory?q=heron+nests&by=meaning")
    assert page.xpath("//form[@id='search']//input[@name='by']/@value") == ["meaning"]
    (address,) = page.xpath("//a[@class='hit']/@href")
    (found,) = get(site, address).xpath("//*[@id='found']")
    assert "nests here" in found.getparent().text_content()


def test_search_marks_matches_and_links_to_the_message(world, site, monkeypatch):
    monkeypatch.setattr(world.runtime.index, "embeddings", object())  # any use of it fails
    world.write("notes/Glaze.md", "Words. " * 60 + "Glazing <b>takes</b> a [[Day|day]].")
    world.say("I am glazing today.", id="m 1")
    world.say("Glazing in secret.", chat="diary", remember=False)
    page = get(site, "/memory?q=glazi")
    assert page.xpath("//a[@class='hit']/@href") == [
        f"/memory/file/notes/Glaze.md?find=glazi&passage={'Words.+' * 11}Words.#found",
        "/chat/view?id=kiln&message=m+1&quote=I+am+glazing+today.",
    ]
    assert texts(page, "//mark") == ["Glazing", "glazing"]
    assert "Glazing <b>takes</b> a day." in page.text_content()
    assert len(get(site, "/memory?q=glazi&kind=chats").find_class("hit")) == 1
    assert texts(get(site, "/memory/file/notes/Glaze.md?find=glazi"), "//*[@id='found']") == [
        "Glazing"
    ]
    monkeypatch.undo()
    assert len(get(site, "/memory?q=glazing&by=meaning").find_class("hit")) == 2


def test_links_lead_where_the_graph_says(world, site):
    world.write("notes/Kiln.md", "---\naliases: [Oven]\n---\n## Safe use\nCool it. ^cool")
    world.write("notes/a b/Clay.md", "")
    world.write("notes/Issue.md", '---\ntitle: "A > B"\n---\n')
    world.write(
        "notes/Pot.md",
        "---\nmade of: [[Clay]]\n---\n[[oven|hot]] [[fired in>Kiln#Safe use]] [[Kiln#^cool]] "
        "[c](a%20b/Clay.md) [[A > B]] [[Nothing]] [gone](Gone.md) ![[k.png]] `[[Glaze]]` "
        "[out](../../x.md)",
    )
    page = get(site, "/memory/file/notes/Pot.md")
    found = [
        (a.text, a.get("href").removeprefix("/memory/file/")) for a in page.xpath("//article//a")
    ]
    assert found == [
        ("Clay", "notes/a%20b/Clay.md"),
        ("hot", "notes/Kiln.md"),
        ("Kiln › Safe use", "notes/Kiln.md#h-safe-use"),
        ("Kiln › ^cool", "notes/Kiln.md#b-cool"),
        ("c", "notes/a%20b/Clay.md"),
        ("A > B", "notes/Issue.md"),
    ]
    assert [span.text for span in page.find_class("missing")] == ["Nothing", "gone", "out"]
    kiln = get(site, "/memory/file/notes/Kiln.md")
    assert kiln.xpath("//article//*[not(@class='edit')]/@id") == ["h-safe-use", "b-cool"]
    assert texts(kiln, "//*[@id='backlinks']//li") == ["Pot fired in"]
    assert texts(get(site, "/memory/find?name=Oven"), "//h1") == ["Kiln"]
    assert get(site, "/memory/find?name=Nowhere").xpath("//input[@name='q']/@value") == ["Nowhere"]


@pytest.mark.parametrize("name", ["C#", "Why?", "100%", "%2e%2e", "a b+c&d", "Cerâmica", "a\\b"])
def test_odd_file_names(world, site, name):
    world.write(f"notes/{name}.md", "Here.")
    (address,) = get(site, "/memory/notes").xpath("//a[@class='name']/@href")
    assert texts(get(site, address), "//article") == ["Here."]
    assert texts(get(site, links.graph(f"notes/{name}.md")), "//h2") == [name]


def test_only_memory_is_served(world, site, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "x.md").write_text("Hidden.")
    for path in (".state/x.md", ".obsidian/x.md", "config.toml", "notes/.x.md"):
        world.write(path, "Hidden.")
    (world.root / "notes/link.md").symlink_to(outside / "x.md")
    (world.root / "notes/folder").symlink_to(outside)
    (world.root / "notes/state.md").symlink_to(world.root / ".state/x.md")
    up = os.path.relpath(outside / "x.md", world.root)
    for path in (
        *(".state/x.md", ".state/ghost.db", ".obsidian/x.md", "config.toml", "notes/.x.md"),
        *("notes/link.md", "notes/folder/x.md", "notes/state.md", "notes%2F..%2F.state%2Fx.md"),
        *(up.replace("/", "%2F"), f"{outside}/x.md", "notes", "", "%00", "%FF.md"),
    ):
        assert site.get(f"/memory/file/{path}").status_code == 404, path


def test_a_link_swapped_in_since_the_last_scan_is_not_followed(world, site, monkeypatch):
    world.write("notes/a/x.md", "Mine.")
    world.write(".state/a/x.md", "Hidden.")
    get(site, "/memory/file/notes/a/x.md")
    monkeypatch.setattr(world.runtime.index, "_scan", lambda store: None)
    (world.root / "notes/a").rename(world.root / "notes/b")
    (world.root / "notes/a").symlink_to(world.root / ".state/a")
    assert site.get("/memory/file/notes/a/x.md").status_code == 404


def test_the_self_score_and_secrets_are_left_out(world, site):
    world.write("reflection/2026-03-10.md", "## Kiln\nscore: user=8 self=7\n")
    world.write("notes/Key.md", "---\npassword: hunter2hunter2\n---\nsk-test-" + "EXAMPLE0000" * 3)
    for address in ("/memory/file/reflection/2026-03-10.md", "/memory/reviews", "/memory?q=score"):
        text = get(site, address).text_content()
        assert "user=8" in text and "self=" not in text
    assert not re.search("hunter2|EXAMPLE", site.get("/memory/file/notes/Key.md").text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"---\nsource: see: it\n---\nBody.", "Line 2: invalid front matter"),
        ("Body é".encode("latin-1"), "not UTF-8"),
        (b"x" * (5 * 2**20), "over 4 MB"),
    ],
    ids=["yaml", "encoding", "size"],
)
def test_a_broken_file_says_why(world, site, data, message):
    world.write("notes/Odd.md", "")
    get(site, "/memory")
    (world.root / "notes/Odd.md").write_bytes(data)
    assert message in get(site, "/memory/file/notes/Odd.md").find_class("warn")[0].text_content()


def test_windows_files_look_the_same(world, site):
    text = "---\nkind: pot\n---\n# Pot\n- [x] a\n\n> [!tip] Dry it\n> ==slowly==<br>\n"
    world.write("notes/Pot.md", text)
    clean = html.tostring(get(site, "/memory/file/notes/Pot.md").find(".//article"))
    assert b'class="callout"' in clean and b'class="lit"' in clean and b"<h1" not in clean
    world.write("notes/Pot.md", "\ufeff" + text.replace("\n", "\r\n"))
    assert html.tostring(get(site, "/memory/file/notes/Pot.md").find(".//article")) == clean


def test_each_statement_has_its_receipt(world, site):
    world.say("We fire at cone 6. Tomas loads the kiln.", id="u1")
    made = note("Kiln", "The kiln fires at cone 6. Tomas loads it.", "We fire at cone 6.")
    made.arguments["evidence"].append("Tomas loads the kiln.")
    run = world.reflect("Thanks.", made, chat="kiln")
    world.write("notes/Kiln.md", world.raw("notes/Kiln.md") + "\nIt is blue.\n")
    page = get(site, "/memory/file/notes/Kiln.md")
    assert texts(page, "//article//p") == [
        "The kiln fires at cone 6.1 Tomas loads it.2",
        "It is blue.",
    ]
    assert texts(page, "//*[@id='receipt-2']//blockquote") == ["“Tomas loads the kiln.”"]
    assert page.xpath("//*[@id='receipt-2']/div//a/@href") == [
        "/chat/view?id=kiln&message=u1&quote=Tomas+loads+the+kiln.",
        f"/runs/{run.id}",
    ]
    assert "It does not prove the claim" in page.text_content()
    assert "^" not in page.text_content()
    assert f"b-{world.ghost.why('Kiln')[0].id}" in page.xpath("//article//@id")
    day = get(site, "/memory/file/diary/2026-03-10.md")
    assert day.xpath("//*[@class='receipt']//a/@href") == ["/chat/view?id=kiln&message=u1"]

    (world.root / "notes/Kiln.md").rename(world.root / "notes/Oven.md")
    moved = get(site, "/memory/file/notes/Oven.md")
    assert moved.xpath("//a[starts-with(@href, '/chat/view?id=kiln&message=u1')]")


def test_the_playbook_shows_evidence_and_scores(world, site):
    world.say("Use metric units.", id="u1")
    world.say("Yes.", role="assistant", id="a1")
    world.ghost.score("kiln", 8, message="a1")
    build = "return { system_prompt = ctx:filter_transcript() }"
    world.agent("keeper", f'tools = {{ "playbook_update" }}, build = function(ctx) {build} end')
    rule = {"section": "Do", "text": "Use metric units", "provenance": "user-said"}
    world.play = once(call("playbook_update", evidence=["Use metric units."], **rule))
    assert not world.ghost.run("keeper", chat="kiln", now=LATER).error and not world.refusals
    page = get(site, "/memory/playbook")
    assert page.xpath("//a[starts-with(@href, '/chat/view?id=kiln&message=u1&quote=')]")
    assert "Scores: 8.0 (1 turn) before, none since." in page.text_content()


def test_lists_are_paged_ordered_and_filtered(world, site):
    for n in range(45):
        archetype = "person" if n % 2 else "place"
        world.write(f"notes/N{n:02}.md", f"---\narchetype: {archetype}\n---\n#pots/{n % 3}x")
        os.utime(world.root / f"notes/N{n:02}.md", (n, n))
    names = "//a[@class='name']"
    first = get(site, "/memory/notes")
    assert texts(first, names)[:2] == ["N44", "N43"]
    (older,) = first.xpath("//a[@rel='next']/@href")
    assert texts(get(site, older), names) == ["N04", "N03", "N02", "N01", "N00"]
    filtered = get(site, "/memory/notes?order=name&archetype=Person&tag=pots/0x")
    assert texts(filtered, names)[:3] == ["N03", "N09", "N15"]
    assert "pots 45" in texts(first, "//*[@id='filters']//a")
    assert get(site, "/memory/notes?page=9").find_class("empty")
    assert "Did you mean" in site.get("/memory/notes?order=nam").text


def test_the_diary_goes_by_day(world, site):
    for day in ("2026-02-27", "2026-03-10", "2026-03-01"):
        world.write(f"diary/{day}.md", f"# {day}\n\n## 09:00 Kiln\n\nFired.")
    assert texts(get(site, "/memory/diary"), "//h2") == ["March 2026", "February 2026"]
    middle = get(site, "/memory/file/diary/2026-03-01.md")
    assert texts(middle, "//a[@rel]") == ["← 2026-02-27", "2026-03-10 →"]


def test_a_quote_is_found_in_a_later_part_of_the_version_that_was_quoted(world, site):
    head = "---\nurl: https://example.org/a\ntitle: A\nfetched: {}\n---\n"
    long = (
        "Filler text here.\n\n" * 5000 + "Kilns *need*[3] a [flue](https://x.org) & air. [[Kiln]]"
    )
    world.write("references/old.md", head.format("2026-01-01") + long)
    world.write("references/new.md", head.format("2026-02-01") + "Changed.")
    world.write("notes/Kiln.md", "")
    quote = "Kilns need a flue & air."
    page = get(site, links.source("https://EXAMPLE.org/a/#top", quote, "2026-01-01"))
    assert "".join(mark.text for mark in page.iter("mark")) == "Kilns need[3] a flue & air"
    assert not page.find_class("wiki")
    assert (
        "does not hold the quote"
        in get(site, links.source("https://example.org/a", quote)).text_content()
    )
    assert not get(site, links.source("javascript:alert(1)")).find_class("outward")


def test_parts_lose_no_text_and_keep_code_as_code():
    body = "```\n" + "[[x]]\n" * 30_000 + "```\n" + "y" * 100_000
    parts = document.parts(body)
    assert max(map(len, parts)) <= 3 * document.PART_CHARS + 10
    assert "".join(parts).replace("```\n", "") == body.replace("```\n", "")
    assert parts[1].startswith("```\n")


def test_a_long_list_is_cut_between_its_items():
    item = "- It is loud.\n  - Very.\n"
    assert len(document.parts(item * 100)) == 1
    assert document.parts(item * 101) == [item * 50, item * 50, item]


@pytest.mark.parametrize(
    ("embed", "shown"),
    [
        ("Clay", "Soft. Clay Use Wedge it. Well Very. Price Low."),
        ("Clay#Use", "Use Wedge it. Well Very."),
        ("Clay#Use#Well|how", "Well Very."),
        ("Clay#^low", "Low."),
        ("Clay#Nothing", None),
        ("Nothing", None),
        ("Long", "word " * 399 + "…"),
    ],
)
def test_an_embed_shows_what_it_names_one_level_deep(world, site, embed, shown):
    clay = "Soft. ![[Clay]]\n\n## Use\nWedge it.\n### Well\nVery.\n## Price\n\nLow. ^low\n"
    world.write("notes/Clay.md", clay)
    world.write("notes/Long.md", "word " * 1000)
    world.write("notes/Kiln.md", f"Before ![[{embed}]] after, and `![[Clay]]`.\n")
    page = get(site, links.file("notes/Kiln.md"))
    assert texts(page, "//*[@class='embed prose']") == ([shown] if shown else [])
    assert not page.xpath("//*[@class='embed prose']//*[@id]")


def test_a_quote_in_an_unspaced_script_is_marked():
    assert highlight.with_quote("<p>明天去图书馆还书</p>", "图书馆") == (
        '<p>明天去<mark id="found">图书馆</mark>还书</p>'
    )


def test_a_quoted_table_row_is_marked():
    row = "<tr><td>Shino</td><td>1260</td></tr>"
    assert highlight.with_quote(row, "Glaze name: Shino; Top heat: 1260").count("</mark>") == 2


class TestWithAVaultAndTheWeb:
    @pytest.fixture
    def web(self):
        with Website() as web:
            yield web

    @pytest.fixture
    def world(self, tmp_path, web):
        (tmp_path / "vault/.trash").mkdir(parents=True)
        search = Search(embeddings=False, folders=(str(tmp_path / "vault"),))
        world = World(tmp_path / "ghost", search=search, web=web.web())
        yield world
        world.ghost.close()

    def test_a_read_only_folder(self, world, site):
        for path, text in {"Pot": "Stoneware [[Clay]]", "Clay": "Wet.", ".trash/Old": ""}.items():
            world.write(f"../vault/{path}.md", text)
        (hit,) = get(site, "/memory?q=stonew").xpath("//a[@class='hit']/@href")
        (link,) = get(site, hit).xpath("//article//a/@href")
        assert texts(get(site, link), "//article") == ["Wet."]
        assert site.get(link.replace("Clay", ".trash/Old")).status_code == 404

    def test_a_receipt_opens_the_stored_page_at_its_quote(self, world, site, web):
        fact = "An electric kiln reaches cone 6 in about eight hours."
        web.add("/k", article("Kilns", "Electric kilns suit small studios well. " * 9, fact))
        source = {"url": web.url("/k"), "title": "Kilns", "contribution": "Times", "quality": "Ok"}
        world.play = once(note("Kiln", fact, fact, sources=[source["url"]]))
        findings = {"question": "Which kiln?", "report": fact, "sources": [source]}
        world.ghost.research(findings=findings | {"secondary_info": "", "negative_info": ""})
        page = get(site, "/memory/file/notes/Kiln.md")
        (receipt,) = page.xpath("//*[@class='receipt']//a/@href")
        assert texts(get(site, receipt), "//mark[@id='found']") == [fact[:-1]]
        (run,) = [run for run in world.ghost.runs() if "notes/Kiln.md" in run.files]
        for address in ("/", f"/runs/{run.id}"):
            links = get(site, address).xpath("//a/@href")
            assert receipt in links and source["url"] not in links
        assert "Cited by Kiln" in texts(get(site, "/memory/references?order=cited"), "//li/p")
