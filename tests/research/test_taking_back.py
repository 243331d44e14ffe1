"""`why`, `forget` and `undo`, where pages are involved."""

from researching import HOURS, note, research, under


def browse_in_a_chat(world, site):
    world.say("What about firing?")
    fetch = 'for _, url in ipairs(args.urls) do ctx:call_tool("web_fetch", { url = url }) end'
    urls = [site.url(path) for path in ("/kilns", "/glazes", "/clay")]
    world.script(fetch, "web_fetch", args={"urls": urls}, chat="kiln")
    world.say(f"See {urls[0]} and {urls[1]}.", role="assistant")


def test_why_tells_a_page_from_a_report(world, site):
    claim = "Gas kilns are cheaper to run."
    research(world, site, note(), note("Gas", claim), report=f"{HOURS} {claim}")
    assert [reason.origin for reason in world.ghost.why("Gas")] == ["findings"]
    origins = [reason.origin for reason in world.ghost.why("about eight hours")]
    assert origins == ["page", "reference", "report"]


def test_a_note_with_nothing_left_but_its_citation_goes(world, site):
    research(world, site, note(), read=["/kilns"])
    world.ghost.forget("in about eight hours").apply()
    assert under(world, "notes") == [] and world.holders("eight hours") == []


def test_forgetting_a_chat_keeps_only_the_references_that_other_notes_cite(world, site):
    browse_in_a_chat(world, site)
    world.tick()
    (path,) = research(world, site, note()).references
    text = world.read(path)
    world.ghost.forget(chat="kiln").apply()
    assert under(world, "references") == [path] and world.read(path) == text
    assert world.holders("Grog") == world.holders("Crazing") == world.holders("/clay") == []


def test_forgetting_a_chat_takes_its_uncurated_pages(world, site):
    browse_in_a_chat(world, site)
    world.ghost.forget(chat="kiln").apply()
    assert world.holders("Grog") == []


def test_undo_leaves_a_reference_that_a_later_note_cites(world, site):
    first = research(world, site, note())
    research(world, site, note("Firing"))
    world.ghost.undo(first.runs[1].id)
    assert under(world, "notes") == ["notes/Firing.md"]
    assert under(world, "references") == first.references
