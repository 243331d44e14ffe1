from harness import call
from playwright.sync_api import expect

HOSTILE = """---
title: "<img src=x onerror=document.body.remove()>"
cover: "</dd><script>document.body.remove()</script> [[<b>x|<i>]]"
tags: ['"><b>']
---
<script>document.body.remove()</script><iframe src="https://example.org"></iframe>
<form action="/runs"><button>Win</button></form><sup onclick="x">a</sup>

![pixel](https://example.org/p.png) [run](javascript:document.body.remove()) [in](/settings)

| a |
|:-:|
| [[Other]] |
"""


def test_search_as_you_type(world, page):
    world.write("notes/Glaze.md", "Thin it.")
    world.write("notes/Glass.md", "Brittle, unlike a glaze.")
    late = []
    page.context.route(lambda url: url.endswith("results?q=br"), lambda route: late.append(route))
    page.goto("/memory")
    box = page.get_by_role("searchbox")
    with page.context.expect_event("request", lambda request: request.url.endswith("q=br")):
        box.fill("br")
    box.fill("glaz")
    expect(page.locator(".hit .name")).to_have_text(["Glaze", "Glass"])
    late[0].fulfill(body="Late.")
    assert page.url.endswith("/memory?q=glaz")

    box.press("ArrowDown")
    expect(page.locator(".hit").first).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("mark#found")).to_have_text("glaze")
    page.go_back()
    expect(page.locator(".hit")).to_have_count(2)
    page.locator("label", has_text="Chats").click()
    expect(page.locator("#results")).to_contain_text("Nothing found")


def test_a_receipt_opens_the_exact_message(world, page):
    for n in range(60):
        world.say("We fire at cone 6." if n == 25 else f"Small talk {n}.", id=f"m{n}")
    fields = {"title": "Kiln", "body": "It fires at cone 6.", "archetype": "topic"}
    made = call("note_write", action="create", evidence=["We fire at cone 6."], **fields)
    world.reflect("Thanks.", made, chat="kiln")
    page.goto("/memory/file/notes/Kiln.md")
    page.get_by_role("link", name="Receipt 1").click()
    page.get_by_role("link", name="Open the message").click()
    page.wait_for_url("**/chat/view?id=kiln&message=m25*")
    expect(page.locator("mark", has_text="We fire at cone 6")).to_be_in_viewport()


def test_a_quote_is_scrolled_to(world, page):
    filler = "Filler.\n\n" * 200
    world.write(
        "references/a.md", f"---\nurl: https://example.org\n---\n{filler}Cone six.\n\n{filler}"
    )
    page.goto("/memory/source?url=https://example.org&quote=Cone+six.")
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_link_and_a_hit_reach_a_later_part(world, page):
    filler = ("A word. " + "x" * 500 + "\n\n") * 80
    world.write("notes/Long.md", f"[[#Cône 6]]\n\n{filler}## Cône 6\n\nIn a word, it crazes.")
    page.goto("/memory/file/notes/Long.md")
    page.locator("article a").click()
    expect(page.get_by_role("heading", name="Cône 6")).to_be_in_viewport()
    page.goto("/memory?q=word+crazes")
    page.locator(".hit").click()
    expect(page.locator("mark", has_text="crazes")).to_be_in_viewport()


def test_hostile_markdown_stays_inert(world, page):
    world.write("notes/Bad.md", HOSTILE)
    world.write("notes/Other.md", "")
    for address in (
        "/memory/notes",
        "/memory?q=remove",
        "/memory/graph",
        "/memory/file/notes/Bad.md",
    ):
        page.goto(address)
        expect(page.locator("main")).to_contain_text("<img src=x")
        expect(page.locator("main :is(img, script, iframe, i, [onclick])")).to_have_count(0)
    expect(page.locator("article a")).to_have_text(["https://example.org", "Image: pixel", "Other"])
    expect(page.locator("article form")).to_have_count(0)


def test_a_note_is_put_right_in_place(world, page):
    world.write("notes/Kiln.md", "It fires at cone 6. It is blue.\n\n- It is loud.\n")
    world.write("notes/Studio.md", "It has a [[Kiln]].\n")
    page.goto("/memory/file/notes/Kiln.md")
    text = page.locator("article .text")
    page.get_by_role("button", name="Edit: It fires at cone 6.").click()
    page.get_by_label("The statement").fill("It fires at cone 10.")
    page.get_by_role("button", name="Correct", exact=True).click()
    page.get_by_role("button", name="Edit: It fires at cone 10.").click()
    expect(page.locator(".history del")).to_have_text("It fires at cone 6.")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Edit: It is loud.").click()
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(text).not_to_contain_text("loud")
    page.locator(".toast", has_text="Removed “It is loud.”").get_by_role(
        "button", name="Undo"
    ).click()
    expect(text).to_contain_text("loud")
    page.get_by_text("Add a statement").click()
    page.get_by_label("New statement").fill("It is <b>new</b>.")
    page.get_by_role("button", name="Add").click()
    expect(text).to_contain_text("It is <b>new</b>.")
    world.write("notes/Kiln.md", world.raw("notes/Kiln.md") + "\nTyped meanwhile.\n")
    expect(text).to_contain_text("Typed meanwhile.")

    page.locator("summary", has_text="Rename").click()
    page.get_by_label("New title").fill("Oven")
    page.get_by_role("button", name="Rename").click()
    page.wait_for_url("**/notes/Oven.md")
    page.get_by_text("Merge into another note").click()
    page.get_by_label("The other note").fill("Studio")
    page.get_by_role("button", name="Merge").click()
    page.wait_for_url("**/notes/Studio.md")
    expect(text).to_contain_text("cone 10")
    page.locator(".toast", has_text="Merged").get_by_role("button", name="Undo").click()
    expect(text).not_to_contain_text("cone 10")

    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("#timeline li", has_text="corrected")).to_contain_text("cone 10")
    page.get_by_label("As it stood on").fill("2021-01-01")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#timeline")).not_to_contain_text("cone 10")
    expect(page.locator("#timeline")).to_contain_text("cone 6")


def test_links_reach_nested_and_emoji_headings(world, page):
    links = "[[#B#Use|nested]] [[#🧊 Notes|cold]] [bare](#-tips)"
    headings = "## A\n### Use\n## B\n### Use\nMine.\n## 🔥 Notes\n## 🧊 Notes\n## 💡 Tips\n"
    world.write("notes/Kiln.md", f"{links}\n\n{headings}")
    page.goto("/memory/file/notes/Kiln.md")
    for name, target, text in (
        ("nested", ":target + p", "Mine."),
        ("cold", ":target", "🧊 Notes"),
        ("bare", ":target", "💡 Tips"),
    ):
        page.get_by_role("link", name=name).click()
        expect(page.locator(target)).to_have_text(text)


def test_a_quote_far_into_a_long_message_is_marked(world, page):
    for id, lines in (("shown", 150), ("cut", 2000)):
        world.say("Small talk.\n" * lines + "We fire at <cone> 6.", id=id)
        page.goto(f"/chat/view?id=kiln&message={id}&quote=We+fire+at+<cone>+6.")
        expect(page.locator("mark")).to_have_text("We fire at <cone> 6")
        expect(page.locator("mark")).to_be_in_viewport()


def test_lists_the_middle_of_a_word_footnotes_and_maths(world, page):
    body = "---\ntitle: Kiln\n---\nStoneware[^a] shrinks^[A bit.] by $x^2$. ![[Clay]]\n\n"
    body += "See ![[Kiln 2]] and ![[tile.png|300]] here.\n\n[^a]: A clay.\n"
    world.write("notes/Kiln.md", body)
    world.write("notes/Kiln 2.md", "---\ntitle: Kiln\n---\nAnother.\n")
    world.write("diary/2026-03-10.md", "---\nupdated: 2026-05-01\n---\nFired.\n")
    page.goto("/memory/diary")
    expect(page.locator("#days h2")).to_have_text("March 2026")
    page.goto("/memory/notes")
    expect(page.locator("#notes")).to_contain_text("notes/Kiln 2.md")
    page.goto("/memory?q=newar")
    page.locator(".hit").click()
    expect(page.locator("mark")).to_have_text("newar")
    expect(page.locator("article math msup")).to_be_visible()
    expect(page.locator("article .wiki.missing")).to_have_text("Clay")
    expect(page.locator("article .embed")).to_have_text("Another.")
    expect(page.locator("article .attachment")).to_have_text("tile.png")
    expect(page.locator("article")).not_to_contain_text("[")
    page.locator("article sup a").click()
    expect(page.locator(".footnote:target")).to_contain_text("A clay.")
