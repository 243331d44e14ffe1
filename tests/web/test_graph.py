import json

import pytest
from lxml import html
from playwright.sync_api import expect


@pytest.fixture(autouse=True)
def notes(world):
    world.write("references/Manual.md", "")
    world.write("notes/Kiln.md", '---\ncited: "[[Manual]]"\n---\n[[Clay]]')
    world.write("notes/Glaze.md", "[[fired in>Kiln]]")
    world.write("notes/Clay.md", "[[Pit]]")
    world.write("notes/Pit.md", "")


def titles(site, query):
    (data,) = html.fromstring(site.get(f"/memory/graph?{query}").text).xpath("//@data-graph")
    return [node["title"] for node in json.loads(data)["nodes"]]


def test_it_starts_at_the_best_linked_note_and_follows_edits(world, site):
    assert titles(site, "") == ["Kiln", "Manual", "Clay", "Glaze", "Pit"]
    assert titles(site, "at=pit&depth=1") == titles(site, "at=pi&depth=1") == ["Pit", "Clay"]
    world.write("notes/Clay.md", "")
    assert titles(site, "at=pit") == ["Pit"]


def test_it_says_what_was_left_out(site):
    assert "2 of its 3 neighbours are left out" in site.get("/memory/graph?at=Kiln&limit=2").text


def test_bad_input(site):
    assert site.get("/memory/graph?at=notes/Gone.md").status_code == 404
    assert "from 1 to 3" in site.get("/memory/graph?depth=9").text


def test_in_a_browser(page):
    def node(name):
        return page.locator(f"#map .node[aria-label^='{name}'] .shape")

    page.goto("/memory/graph?at=Kiln&depth=1")
    expect(page.locator("#map .node")).to_have_count(4)
    expect(page.locator("#map .edge.cites")).to_have_css("stroke-dasharray", "7px, 4px")

    before, other = node("Clay").bounding_box(), node("Glaze").bounding_box()
    node("Clay").hover()
    page.mouse.down()
    page.mouse.move(before["x"] + 60, before["y"], steps=2)
    page.mouse.up()
    assert node("Clay").bounding_box()["x"] > before["x"] + 40
    assert node("Glaze").bounding_box() == other
    assert "at=Kiln" in page.url  # a drag is no click
    page.locator("#map").press("ArrowLeft")
    assert node("Glaze").bounding_box()["x"] == pytest.approx(other["x"] + 50, abs=1)

    node("Clay").click()
    expect(page.locator("#graph h2")).to_have_text("Clay")
    page.get_by_label("Depth").select_option("2")
    expect(page.locator("#map .node")).to_have_count(5)
    page.go_back()
    expect(page.locator("#map .node")).to_have_count(3)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Clay")
