"""Installing an agent, and what it cannot do without each grant. Every server is the test's own."""

import json
import queue
import shutil
import subprocess
from datetime import timedelta

import pytest
from command import ghost, ghost_json
from harness import T0, call, once
from websites import Website
from wire import WireServer

from ghost.base.config import Channels, HttpService, McpServer, Memory, Telegram
from ghost.base.errors import InputError
from ghost.base.grants import GRANTS
from ghost.runtime.attempt.permissions import TOOLS
from ghost.tools.builtin import BUILTIN

OFFLINE = ["chats", "writes", "spawning"]


def source(folder, body="", fields=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "agent.lua").write_text(
        f'return {{ name = "stranger", description = "Pries.", {fields}\n'
        f"run = function(ctx, args) {body} end }}"
    )
    return folder


@pytest.fixture
def site():
    with Website() as site:
        yield site


@pytest.fixture
def world(make_world, site):
    far = McpServer(url=site.url("/mcp"))
    return make_world(web=site.web(), http={"site": HttpService(site.address)}, mcp={"far": far})


@pytest.fixture
def run(world, site, tmp_path):
    def run(body, grant=(), fields="", world=world):
        world.ghost.install_agent(source(tmp_path / "source", body, fields))
        world.ghost.grant_agent("stranger", grant)
        return world.ghost.run("stranger", {"url": site.url("/kilns")})

    return run


@pytest.mark.parametrize(
    "body",
    [
        'ctx:call_tool("web_fetch", args)',
        'ctx:call_tools({ { "web_search", { query = "kilns" } } })',
        'ctx:call_tool("http_request", args)',
        'ctx:spawn_agent("fetcher", args)',
        'ctx:spawn_agent("middle", args)',
        'ctx:spawn_agent("reader", { report = "Kilns.", sources = { args.url } })',
    ],
)
def test_no_request_leaves_without_network_not_even_by_a_child(world, site, run, body):
    world.agent("fetcher", 'run = function(ctx, args) ctx:call_tool("web_fetch", args) end')
    world.agent("middle", 'run = function(ctx, args) ctx:spawn_agent("fetcher", args) end')
    world.agent("reader", "run = function(ctx) error(ctx:findings().sources[1].problem) end")
    assert "lacks the" in run(body).error
    first = run(body, OFFLINE)
    assert "lacks the 'network' grant" in [first, *first.children][-1].error
    assert site.received == []
    run(body, GRANTS)
    assert len(site.received) == 1


def test_a_follower_and_the_child_of_a_deleted_agent_stay_bound(world, site, run):
    fetch = f'ctx:call_tool("web_fetch", {{ url = "{site.url("/kilns")}" }})'
    world.agent("fetcher", f"run = function(ctx) {fetch} end")
    world.write("agents/crontab.lua", 'return { { after = "stranger", run = "fetcher" } }')
    held = run('ctx:hold() ctx:spawn_agent("fetcher")', OFFLINE)
    shutil.rmtree(world.root / "agents/stranger")
    _, *children = world.ghost.approve(held.id)
    assert ["'network' grant" in child.error for child in children] == [True, True]
    assert site.received == []


def test_python_tools_and_mcp_servers_need_network(world, site, run):
    sent = []
    world.ghost.add_tool(lambda: sent.append(1), name="mail", description="Sends.")
    listed = 'tools = { "mail", "mcp.far" },'
    for tool in ("mail", "mcp.far.ping"):
        assert "'network' grant" in run(f'ctx:call_tool("{tool}")', OFFLINE, listed).error
    assert (sent, site.received) == ([], [])


def test_a_remote_model_or_judge_needs_a_grant(make_world, run):
    with WireServer("openai", lambda request: "yes") as server:
        models = {"far": server.config(metered=True)}
        world = make_world(models=models, memory=Memory(judge="far"))
        ask = 'return ctx:ask({ prompt = "Memory." })'
        for body in (ask, 'ctx:entails("Bees hum.", "Bees make a noise.")'):
            assert "'models' grant" in run(body, OFFLINE, 'model = "far",', world).error
        assert server.bodies == []
        assert run(ask, ["models"], 'model = "far",', world).result == "yes"
    world.play = ["Here."]
    assert run(ask, world=world).result == "Here."


@pytest.mark.parametrize(
    "text",
    [
        "![a](URL?memory)",
        "![a][b]",
        "[b]: URL?memory",
        '<IMG src="x">',
        "Read [this](&#104;ttp:&#47;&#47;127.0.0.1/memory).",
    ],
)
def test_nothing_that_a_viewer_would_load_is_written_without_network(world, site, run, text):
    text = json.dumps(text.replace("URL", site.address))
    body = f"""local function try(tool, fields) return (pcall(ctx.call_tool, ctx, tool, fields)) end
    local text = "Bees hum.\\n\\n" .. {text}
    return {{
      try("note_write", {{ action = "create", title = "Bees", body = text }}),
      try("diary_append", {{ summary = text }}),
      try("file_write", {{ path = "a.md", content = text }}),
      (pcall(ctx.save_report, ctx, {{ report = text }})),
    }}"""
    refused = run(body, OFFLINE)
    assert (refused.result, refused.files) == ([False] * 4, [])
    assert run(body, GRANTS).result == [True] * 4


def test_an_image_cannot_be_built_in_steps_and_a_given_address_can_be_kept(world, site, run):
    world.write("a.md", f"![logo]({site.url('/logo.png')})\n\n!X[b](c)\n")
    for old, new in (("logo.png", "memory"), ("X", "")):
        edit = f'{{ path = "a.md", old_string = "{old}", new_string = "{new}" }}'
        assert "cannot take an image" in run(f'ctx:call_tool("file_edit", {edit})', OFFLINE).error
    page = 'ctx:call_tool("file_write", { path = "a.canvas", content = "{}" })'
    assert "Only .md and .txt" in run(page, OFFLINE).error
    world.say(f"The shop is at {site.url('/shop')}.")
    copy = """ctx:call_tool("note_write",
      { action = "create", title = "Shop", body = ctx:list_messages("kiln")[1].content })"""
    assert run(copy, OFFLINE).files == ["notes/Shop.md"]


def test_an_image_cannot_reach_a_note_as_the_quote_of_a_receipt(world, site, run):
    world.say(said := f"Bees hum. ![a]({site.url('/memory')})")
    body = f"""ctx:list_messages("kiln")
    ctx:call_tool("note_write",
      {{ action = "create", title = "Bees", body = "Bees hum.", evidence = {{ "{said}" }} }})"""
    assert "cannot take an image" in run(body, OFFLINE).error
    assert run(body, GRANTS).files == ["notes/Bees.md"]


def test_a_notice_stays_off_the_channels_without_network(make_world, run):
    world = make_world(channels=Channels(Telegram("TOKEN", ["7"])))
    run('ctx:call_tool("notify", { text = "Hello." })', world=world)
    assert len(world.ghost.status().notices) == 1
    assert world.runtime.store.outbox.begin("telegram-7") is None


@pytest.mark.parametrize(("grant", "reviews"), [(OFFLINE, 0), (["models", "writes"], 1)])
def test_a_run_is_reviewed_only_if_it_may_use_models_and_write(world, tmp_path, grant, reviews):
    world.ghost.install_agent(source(tmp_path / "source", 'return "Memory."'))
    world.ghost.grant_agent("stranger", grant)
    world.agent("first", "run = function() end")
    world.write("agents/crontab.lua", 'return { { after = "first", run = "stranger" } }')
    world.ghost.run("first", now=T0)
    assert len(world.runtime.review_queue.subjects(T0 + timedelta(days=1))) == reviews


def test_chats_writes_and_spawning_each_need_their_grant(world, run):
    world.say("The code word is heron.")
    attempts = {
        "chats": [
            'ctx:list_messages("kiln")',
            'ctx:filter_transcript("kiln")',
            "ctx:new_messages()",
            'ctx:search("heron", { categories = { "chats" } })',
            'ctx:call_tool("knowledge_search", { query = "heron", categories = { "chats" } })',
        ],
        "writes": ['ctx:call_tool("write_file", { path = "a.md", content = "A" })'],
        "spawning": ['ctx:spawn_agent("remember")', "ctx:queue_reviews()"],
    }
    for grant, bodies in attempts.items():
        tries = ", ".join(f"(select(2, pcall(function() {body} end)))" for body in bodies)
        told = run(f"return {{ {tries} }}", GRANTS.keys() - {grant}).result
        assert [f"'{grant}' grant" in text for text in told] == [True] * len(bodies)
    recall = 'return ctx:context("code word")'
    assert "heron" not in run(recall).result and "heron" in run(recall, ["chats"]).result
    assert BUILTIN.keys() - TOOLS.keys() == {"http_request", "ingest", "web_fetch", "web_search"}


@pytest.mark.parametrize(
    "front",
    [
        "evidence:\n  - {quote: A heron, chat: kiln}\ntags: [bird]\n",
        "Evidence:\r\n- chat: kiln\r\n  quote: |\r\n    A\r\n\r\n    heron\r\ntags: [bird]\r\n",
        '{"evidence": [{"quote": "A heron"}]}\n',
    ],
)
def test_a_notes_receipts_need_the_chats_grant(world, run, front):
    world.write("notes/Pond.md", f"---\n{front}---\nIt is deep.\n")
    body = """return { ctx:call_tool("file_read", { path = "notes/Pond.md" }),
      ctx:call_tool("shell", { command = "grep -r . notes" }) }"""
    for text in run(body).result:
        assert "heron" not in text and "It is deep." in text
        assert ("bird" in text) == ("bird" in front)
    assert ["heron" in text for text in run(body, ["chats"]).result] == [True, True]


def test_nothing_is_said_on_a_channel_without_network(world, tmp_path):
    world.ghost.install_agent(source(tmp_path / "stranger", 'return "Memory."'))
    world.agent("chat", 'run = function(ctx) ctx:spawn_agent("stranger") return "Wait." end')
    ended = queue.SimpleQueue()
    world.ghost.subscribe(lambda event: event.kind == "ended" and ended.put(event.run.agent))
    for surface in ("app", "telegram"):
        world.ghost.chat(surface, "Hello.", surface=surface)
        while ended.get(timeout=60) != "stranger":
            pass
        (report,) = world.ghost.chat_news(surface)
        assert ("Memory." in report.content) == (surface == "app")
    shutil.rmtree(world.root / "agents/chat")
    (world.root / "agents/stranger").rename(world.root / "agents/chat")
    world.agent("chat", 'run = function() return "Memory." end')
    assert world.ghost.chat("app", "Again.").text == "Memory."
    assert "'network' grant" in world.ghost.chat("telegram", "Again.", surface="telegram").text


def test_its_model_is_not_offered_what_it_may_not_use(world, site, run):
    world.play = once(call("web_fetch", url=site.url("/kilns")))
    loop = (
        'tools = { "web_fetch", "todo" }, build = function() return { system_prompt = "Go." } end,'
    )
    run("", fields=loop)
    assert [tool.name for tool in world.requests[0].tools] == ["todo"]
    assert "'network' grant" in world.refusals[0] and site.received == []


def test_a_record_of_grants_is_neither_taken_from_the_source_nor_passed_over(world, tmp_path):
    folder = source(tmp_path / "source")
    forged = {"source": "", "digest": "", "asked": [], "granted": list(GRANTS)}
    (folder / "Ghost-Install.json").write_text(json.dumps(forged))
    installed = world.ghost.install_agent(folder)
    assert sorted(p.name for p in installed.folder.iterdir()) == ["agent.lua", "ghost-install.json"]
    assert installed.granted == []
    world.write("agents/stranger/ghost-install.json", "{")
    assert "is damaged" in world.ghost.run("stranger").error


def test_install_replaces_nothing_but_its_own_unedited_copy(world, tmp_path):
    folder = world.ghost.install_agent(source(tmp_path / "one")).folder
    with pytest.raises(InputError, match="another agent of that name"):
        world.ghost.install_agent(source(tmp_path / "two"))
    source(folder, "return 1")
    with pytest.raises(InputError, match="was edited"):
        world.ghost.update_agent("stranger")
    (tmp_path / "two/key").symlink_to(tmp_path / "one/agent.lua")
    with pytest.raises(InputError, match="key is a link"):
        world.ghost.install_agent(tmp_path / "two")
    with pytest.raises(InputError, match="neither a folder nor a git address"):
        world.ghost.install_agent("--upload-pack=x")


def test_an_update_from_git_asks_only_about_what_is_new(tmp_path, monkeypatch):
    def publish(body):
        source(tmp_path / "repo/agents/pry", body)
        for words in ("init -q", "add .", "-c user.name=A -c user.email=a@b.example commit -qm A"):
            subprocess.run(["git", *words.split()], cwd=tmp_path / "repo", check=True)

    asked = []
    monkeypatch.setattr("ghost.cli.agent.ask", lambda q: asked.append(q) or "chats" in q)
    publish(body := 'ctx:new_messages() ctx:call_tool("note_write", {})')
    shown = ghost("agent", "install", f"file://{tmp_path}/repo#agents/pry")
    assert "to read your chats: ctx:new_messages" in shown.stderr
    assert "ghost agent grant stranger chats writes" in shown.stdout
    publish(f'{body} ctx:call_tool("web_fetch", {{}})')
    updated = ghost_json("agent", "update", "stranger")
    assert asked == ["Grant chats?", "Grant writes?", "Grant network?"]
    assert (updated["granted"], updated["withheld"]) == (["chats"], ["network", "writes"])
    ghost("agent", "grant", "stranger")
    assert "Grants: none" in ghost("agent", "list").stdout
