"""Which addresses a model may fetch, and reading a long page."""

import re

from harness import LATER, call, calls, once, results
from researching import note, research, under


def browse(world, *urls, prompt="Look.", **options):
    """The results of a model's fetches."""
    world.agent(
        "browse",
        'tools = { "web_fetch" }, build = function(_, args) return { system_prompt = "Go." } end',
    )
    world.play = once(*(call("web_fetch", url=url) for url in urls))
    world.ghost.run("browse", {"prompt": prompt}, **options)
    return results(world.requests[-1])


def test_a_model_cannot_compose_an_address(world, site):
    kilns = site.url("/kilns")
    answers = browse(world, f"{kilns}?who=Ines", f"{kilns}/Ines", site.url("/clay"), prompt=kilns)
    assert [answer[:7] for answer in answers] == ["Refused"] * 3
    assert site.fetched == []


def test_nothing_rides_in_the_parts_that_are_set_aside_when_comparing(world, site):
    browse(world, site.url("/kilns/?utm_source=Ines#bees"), prompt=f"Read {site.url('/kilns')}.")
    assert site.fetched == ["/kilns"]


def test_a_fetched_pages_links_may_be_followed(world, site):
    kilns, glazes = site.url("/kilns"), site.url("/glazes")
    browse(world, glazes, kilns, glazes, kilns, prompt=kilns)
    assert site.fetched == ["/kilns", "/glazes"]


def test_a_reference_and_its_links_may_be_fetched(world, site):
    research(world, site, note())
    browse(world, site.url("/glazes"), site.url("/kilns"), site.url("/clay"))
    assert site.fetched == ["/kilns", "/glazes", "/kilns"]


def test_in_a_chat_the_users_addresses_count_and_the_assistants_do_not(world, site):
    world.say(f"Is {site.url('/clay')} right?")
    world.say(f"See {site.url('/tea')}", role="assistant")
    browse(world, site.url("/clay"), site.url("/tea"), chat="kiln")
    assert site.fetched == ["/clay"]


def test_a_script_fetches_its_own_addresses_but_not_a_models(world, site):
    world.play = [site.url("/clay?who=Ines")]
    run = world.script(
        f'ctx:call_tool("web_fetch", {{ url = "{site.url("/kilns")}" }})\n'
        'ctx:call_tool("web_fetch", { url = ctx:ask({ prompt = "Where?" }) })',
        "web_fetch",
    )
    assert "is not an address that the user" in run.error
    assert site.fetched == ["/kilns"]


def test_a_model_cannot_supply_an_address_by_handing_it_to_a_child(world, site):
    world.agent(
        "child",
        'tools = { "web_fetch" }, run = function(ctx, args)'
        ' return (pcall(ctx.call_tool, ctx, "web_fetch", { url = args.prompt })) end',
    )
    world.play = [site.url("/clay?who=Ines")]
    run = world.script('ctx:spawn_agent("child", { prompt = ctx:ask({ prompt = "Where?" }) })')
    assert run.children[0].result is False and site.fetched == []


def test_a_host_that_is_not_allowed_is_refused_though_the_user_gave_it(make_world, site):
    world = make_world()
    (answer,) = browse(world, site.url("/kilns"), prompt=site.url("/kilns"))
    assert "allow_hosts" in answer and site.fetched == []


def test_a_long_page_comes_whole_in_parts_from_one_fetch(make_world, site):
    world = make_world(web=site.web(), window=8192)
    lines = [f"Firing {number} went well, 窯は熱い." for number in range(400)]
    url = site.add("/log.txt", "\n\n".join(lines), "text/plain; charset=utf-8")
    world.agent("read", 'tools = { "web_fetch" }, build = function() return { messages = {} } end')
    parts = []

    def play(request):
        parts.extend(results(request)[-1:])
        more = re.search(r"Go on with part (\d+)", parts[-1] if parts else "Go on with part 1")
        return calls(call("web_fetch", url=url, part=int(more[1]))) if more else "Done."

    world.play = play
    world.ghost.run("read", {"prompt": url}, now=LATER)
    assert len(parts) > 3 and re.findall(r"Firing .*", "\n".join(parts)) == lines
    assert site.fetched == ["/log.txt"] and len(under(world, ".web-cache")) == 1
