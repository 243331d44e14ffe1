"""Which pages are kept, where, and whose pages are left alone."""

from datetime import timedelta

import pytest
from harness import LATER, T0, call, diary, once
from researching import HOURS, IRON, fields, note, research, under
from websites import article

from ghost.base.errors import RunError

KILNS = "references/pottery/127.0.0.1/electric-kilns"
FETCH = 'for _, url in ipairs(args.urls) do ctx:call_tool("web_fetch", { url = url }) end'


def test_a_source_is_looked_up_by_an_address_that_redirected_to_it(world, site):
    research(world, site, note(), read=["/old-kilns"])
    [edge] = world.ghost.cites(site.url("/old-kilns#top"))
    assert (edge["source"], edge["type"]) == ("notes/Electric kilns.md", "cited")


def fetch(world, site, *paths, **options):
    return world.script(FETCH, "web_fetch", args={"urls": [*map(site.url, paths)]}, **options)


@pytest.mark.parametrize(
    ("read", "cited", "kept"),
    [
        ("/kilns", "/kilns/?utm_source=x#cooling", True),
        ("/old-kilns", "/kilns", True),
        ("/old-kilns", "/old-kilns", True),
        ("/kilns", "/kiln", False),
        ("/kilns", "/kilns/gas", False),
        ("/kilns", "/kilns?page=2", False),
    ],
)
def test_addresses_match_when_equal_and_never_by_prefix(world, site, read, cited, kept):
    found = research(world, site, read=[read], cite=[cited])
    path = "references/how-long-does-an-electric-kiln-take/127.0.0.1/electric-kilns.md"
    assert under(world, "references") == [path] * kept
    assert under(world, ".web-cache") == []
    assert len(found.unresolved) == (not kept)


def test_undo_restores_the_cache_and_a_retry_curates_it_again(world, site):
    child = research(world, site, note(), read=["/kilns", "/clay"], cite=["/kilns"]).runs[1]
    after = world.files()
    world.ghost.undo(child.id)
    assert under(world, "notes") == under(world, "references") == []
    assert len(under(world, ".web-cache")) == 2
    world.ghost.retry(child.id)
    assert world.files().keys() == after.keys()


def test_a_page_cited_twice_is_stored_once(world, site):
    research(world, site, note())
    research(world, site, note("Firing", tags=["heat"]), now=LATER + timedelta(days=1))
    assert under(world, "references") == [f"{KILNS}.md"]
    assert fields(world, "Firing")["cited"] == [f"[[{KILNS}]]"]


def test_a_changed_page_leaves_the_version_that_a_note_quotes(world, site):
    research(world, site, note())
    first = world.read(f"{KILNS}.md")
    newer = "An electric kiln with thick walls cools in twenty hours."
    site.add("/kilns", article("Electric kilns", newer, IRON))
    research(world, site, note(body=newer), report=newer, now=LATER + timedelta(days=1))

    assert world.read(f"{KILNS}.md") == first and newer in world.read(f"{KILNS}-2.md")
    assert fields(world)["cited"] == [f"[[{KILNS}]]", f"[[{KILNS}-2]]"]
    assert fields(world)["sources"] == [site.url("/kilns")]


def test_a_note_may_cite_a_stored_reference_that_this_run_did_not_fetch(world, site):
    research(world, site, note())
    cites = [site.url("/kilns"), site.url("/glazes")]
    research(world, site, note("Celadon", IRON, sources=cites), read=["/glazes"], report=IRON)
    assert fields(world, "Celadon")["cited"][0] == f"[[{KILNS}]]"


@pytest.mark.parametrize(("tag", "topic"), [("../../Gas Kilns", "gas-kilns"), ("陶芸", "陶芸")])
def test_tags_and_titles_make_safe_paths(world, site, tag, topic):
    site.add("/kilns", article("../[[Kilns]] | #1: CON?", HOURS, IRON))
    research(world, site, note(tags=[tag]))
    (path,) = under(world, "references")
    assert path.rpartition("/")[0] == f"references/{topic}/127.0.0.1"
    assert not set(path) & set("[]|#:?")


def test_curation_touches_only_what_ghost_made(world, site):
    world.write(".web-cache/mine.md", f"---\nurl: {site.url('/clay')}\n---\nMy copy.\n")
    world.write(f"{KILNS}.md", "My own notes on kilns.\n")
    fetch(world, site, "/tea")
    (edited,) = [path for path in under(world, ".web-cache") if "tea" in path]
    world.write(edited, world.read(edited) + "My remark.\n")
    before = world.files()

    research(world, site, note())
    world.tick(LATER + timedelta(days=30))
    assert before.items() <= world.files().items()
    assert fields(world)["cited"] == [f"[[{KILNS}-2]]"]


def test_pages_of_a_failed_reflection_wait_for_its_retry(world, site):
    failed = research(world, site, read=["/glazes"], reflecting=[RunError("broken")])
    world.tick(), world.tick()  # its other attempts
    assert world.ghost.runs()[0].status == "failed" and HOURS in world.read(failed.path)
    waiting = under(world, ".web-cache")

    research(world, site, note())
    world.script(f'return ctx:curate_web_cache("{failed.runs[0].id}")')
    world.tick(LATER + timedelta(days=30))
    assert under(world, ".web-cache") == waiting != []

    world.play = once(note("Celadon", IRON))
    world.ghost.retry(failed.runs[1].id)
    assert fields(world, "Celadon")["cited"] and under(world, ".web-cache") == []


def test_two_children_both_get_their_parents_pages(world, site):
    body = 'local found = #ctx:passages("kiln"); ctx:curate_web_cache(); return found'
    world.agent("count", f"run = function(ctx) {body} end")
    spawning = FETCH + '\nctx:spawn_agent("count"); ctx:spawn_agent("count")'
    run = world.script(spawning, "web_fetch", args={"urls": [site.url("/kilns")]})
    assert [child.result for child in run.children] == [2, 2]


def test_pages_with_no_owner_go_after_seven_days(world, site):
    fetch(world, site, "/kilns")
    world.tick(LATER + timedelta(days=6, hours=23))
    assert len(under(world, ".web-cache")) == 1
    world.tick(LATER + timedelta(days=7, hours=1))
    assert under(world, ".web-cache") == []


def test_a_finished_runs_pages_are_curated_by_its_id(world, site):
    id = fetch(world, site, "/kilns").id
    assert world.script("return ctx:curate_web_cache().deleted").result == 0
    assert world.script(f'return ctx:curate_web_cache("{id}").deleted').result == 1


def test_a_chats_reflection_keeps_the_pages_that_replies_and_notes_cite(world, site):
    world.say("What should I know about firing?")
    fetch(world, site, "/kilns", "/glazes", "/clay", chat="kiln")
    world.say(f"See {site.url('/glazes')}. And {site.url('/made-up')}.", role="assistant")
    world.say("Other matters.", chat="other", time=T0 + timedelta(hours=3))
    fetch(world, site, "/tea", chat="other")

    research(world, site, read=["/firing.txt"], cite=[])
    assert len(under(world, ".web-cache")) == 4

    world.play = once(note(sources=[site.url("/kilns")]), diary())
    (run,) = world.tick()
    assert run.status == "done"
    assert under(world, "references") == [
        "references/general/127.0.0.1/celadon-glazes.md",
        f"{KILNS}.md",
    ]
    assert [path[:20] for path in under(world, ".web-cache")] == [".web-cache/tea-bowls"]


def test_a_chats_pages_stay_while_a_reply_may_still_cite_them(world, site):
    world.say("What should I know about firing?")
    fetch(world, site, "/kilns", chat="kiln")

    def play(request):
        if len(world.ghost.messages("kiln")) == 1:
            world.say(f"See {site.url('/kilns')}", role="assistant", time=LATER)
        return once(call("nothing_to_save"))(request)

    world.play = play
    world.tick()
    assert len(under(world, ".web-cache")) == 1
    world.tick(LATER + timedelta(days=30))
    assert len(under(world, "references")) == 1 and under(world, ".web-cache") == []


def test_a_forgotten_chats_pages_go_at_the_next_tick(world, site):
    world.say("What should I know about firing?")
    fetch(world, site, "/kilns", chat="kiln")
    world.ghost.forget(chat="kiln").apply()
    world.tick()
    assert under(world, ".web-cache") == []
