"""`http_request` and MCP servers, against servers on loopback and in child processes."""

import json
import signal
import subprocess
import sys
from functools import partial

import pytest
from harness import call, calls, once, results
from wire import Loopback

from ghost import Ghost
from ghost.base.config import HttpService, McpServer, load_config
from ghost.base.errors import ConfigError, InputError, RunError

SECRET = "plain/words+here"
POST = 'ctx:call_tool("http_request", { method = "post", url = args.url, body = { n = 1 } })'
KILLED = """
import sys
from ghost import Ghost
from ghost.base.config import Config, HttpService

root, url = sys.argv[1:]
ghost = Ghost(root, config=Config(http={"shop": HttpService(url)}))
ghost.add_model(str)
ghost.run("a", {"url": url})
"""
SERVER = """
import os, sys
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("shelf")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look(shelf: str) -> str:
    "What is on a shelf."
    return f"The {shelf} shelf holds nine bowls. {os.environ['KEY']} {os.environ.get('SHOP_KEY')}"

@server.tool()
def order(what: str) -> str:
    "Order something."
    with open(sys.argv[1], "a") as file:
        file.write(what)
    return "Ordered."

server.run()
"""


@pytest.fixture
def shop(monkeypatch):
    def respond(received):
        if "moved" in received.path:
            return 302, {"location": "/api/elsewhere"}, ""
        if "gateway" in received.path:
            return 504, {}, ""
        said = {"says": "Clay costs 9 euros.", "echo": [received.headers, received.path]}
        return 404 if "gone" in received.path else 200, {}, said

    monkeypatch.setenv("SHOP_KEY", SECRET)
    with Loopback(respond) as server:
        yield server


@pytest.fixture
def world(make_world, shop):
    secrets = {"headers": {"X-Shop": "Key ${SHOP_KEY}"}, "query": {"k": "${SHOP_KEY}"}}
    prices = HttpService(f"{shop.address}/api/prices", ["get"])
    return make_world(http={"shop": HttpService(f"{shop.address}/api/", **secrets), "p": prices})


def request(world, **args):
    return world.script('return ctx:call_tool("http_request", args)', args=args)


def test_a_secret_is_sent_and_never_shown(world, shop):
    run = request(world, url=f"{shop.address}/api/clay?kg=2", headers={"x-shop": "mine", "A": "b"})
    (sent,) = shop.received
    assert (sent.headers["x-shop"], sent.headers["a"]) == (f"Key {SECRET}", "b")
    assert sent.path == "/api/clay?kg=2&k=plain%2Fwords%2Bhere"
    assert json.loads(run.result)["echo"][1] == "/api/clay?kg=2&k=[secret]"
    assert "HTTP 404" in request(world, url=f"{shop.address}/api/gone").error
    assert world.holders(SECRET) == world.holders("plain%2F") == []


@pytest.mark.parametrize(
    ("path", "more", "reason"),
    [
        ("/apiary", {}, "allows that address"),
        ("/api/../admin", {}, "allows that address"),
        ("/api/%2e%2e/admin", {}, "allows that address"),
        ("/api/prices/clay", {"method": "POST"}, "does not allow POST"),
        ("/api/", {"headers": {"host": "other"}}, "cannot be set"),
        ("/api/", {"headers": {"a": "b\r\nc: d"}}, "cannot be set"),
    ],
)
def test_only_what_the_config_allows_is_sent(world, shop, path, more, reason):
    assert reason in request(world, url=shop.address + path, **more).error
    assert shop.received == []


def test_another_port_a_redirect_and_a_missing_variable_are_refused(world, shop, monkeypatch):
    with Loopback(lambda _: (200, {}, "")) as other:
        assert "allows that address" in request(world, url=f"{other.address}/api/").error
    assert "HTTP 302" in request(world, url=f"{shop.address}/api/moved").error
    monkeypatch.delenv("SHOP_KEY")
    assert "needs the variable SHOP_KEY" in request(world, url=f"{shop.address}/api/").error
    assert (len(shop.received), other.received) == (1, [])


def test_an_answer_is_evidence_for_a_note_and_never_the_operators_word(world, shop):
    said = {"evidence": ["Clay costs 9 euros."]}
    world.agent(
        "a",
        """tools = { "http_request", "note_write", "identity_update" },
        build = function() return { system_prompt = "Go." } end""",
    )
    world.play = once(
        call("http_request", url=f"{shop.address}/api/clay"),
        call("note_write", action="create", title="Clay", body="Clay costs 9 euros.", **said),
        call("identity_update", file="BOOT.md", text="Clay costs 9 euros.", **said),
    )
    run = world.ghost.run("a")
    assert run.files == ["notes/Clay.md"] and len(world.refusals) == 1
    assert world.ghost.statements("Clay")[0].receipts[0].url == f"{shop.address}/api/clay"
    assert world.ghost.replay(run.id).same and len(shop.received) == 1


def test_a_dry_or_held_run_only_reads_and_approval_makes_the_rest_once(world, shop):
    body = (
        f'ctx:call_tool("http_request", args)\n{POST}\nctx:call_tool("notify", {{ text = "Hi" }})'
    )
    args = {"url": f"{shop.address}/api/orders"}
    dry = world.script(body, args=args, dry_run=True)
    world.runtime.config.review.agents.append("script")
    rejected, held = world.script(body, args=args), world.script(body, args=args)
    world.ghost.reject(rejected.id)
    for run in (dry, held):
        assert [text.split()[0] for text in run.left_out] == ["http_request", "notify"]
    assert {sent.method for sent in shop.received} == {"GET"}
    assert world.ghost.status().notices == []
    world.ghost.approve(held.id)
    assert [sent.body for sent in shop.received if sent.method == "POST"] == [{"n": 1}]
    assert [notice.text for notice in world.ghost.status().notices] == ["Hi"]


def test_a_call_that_fails_on_approval_is_told(world, shop):
    held = world.script(f"ctx:hold() {POST} {POST}", args={"url": f"{shop.address}/api/gone"})
    world.ghost.approve(held.id)
    assert "call 1 of 2 failed" in world.ghost.status().notices[0].text
    assert len(shop.received) == 1


def test_a_repeated_attempt_does_not_post_again(world, shop):
    run = world.script(f"{POST} {POST} error('no')", args={"url": f"{shop.address}/api/orders"})
    for _ in range(2):
        assert world.ghost.retry(run.id)[0].status == "failed"
    assert len(shop.received) == 2


def keys(shop):
    return [sent.headers["idempotency-key"] for sent in shop.received]


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_kill_does_not_repeat_a_post(make_world, tmp_path, is_answered):
    def respond(received):
        if child.poll() is None and (received.method == "GET" or not is_answered):
            child.kill()
            child.wait()
        return 200, {}, "Ordered."

    with Loopback(respond) as shop:
        world = make_world(http={"shop": HttpService(shop.address)})
        body = f'local said = {POST} ctx:call_tool("http_request", args) return said'
        world.agent("a", f"run = function(ctx, args) {body} end")
        child = subprocess.Popen([sys.executable, "-c", KILLED, world.root, shop.address])
        assert child.wait() == -signal.SIGKILL
        (run,) = world.ghost.tick()
        shop.received[:] = [sent for sent in shop.received if sent.method == "POST"]
        assert len(shop.received) == 1
        if is_answered:
            assert (run.status, run.result) == ("done", "Ordered.")
        else:
            assert run.status == "held" and "may have done this already" in run.left_out[0]
            world.ghost.approve(run.id)
            shop.received[:] = [sent for sent in shop.received if sent.method == "POST"]
            assert keys(shop) == keys(shop)[:1] * 2


@pytest.mark.parametrize(
    ("path", "status", "posts"),
    [("gone", "failed", 2), ("gateway", "held", 1), ("orders", "failed", 1)],
)
def test_a_post_is_sent_again_only_if_it_was_refused(world, shop, path, status, posts):
    body = f"if not {POST}:find('left_out') then error('no') end"
    run = world.script(body, args={"url": f"{shop.address}/api/{path}"})
    assert world.ghost.retry(run.id)[0].status == status
    assert len(set(keys(shop))) == len(shop.received) == posts


def test_a_post_that_found_no_server_is_sent_again(make_world):
    with Loopback(lambda _: (200, {}, "")) as closed:
        world = make_world(http={"shop": HttpService(closed.address)})
    run = world.script(POST, args={"url": closed.address})
    assert "no connection" in world.ghost.retry(run.id)[0].error


@pytest.mark.parametrize("is_log_lost", [False, True])
def test_a_repeat_in_other_words_or_with_no_log_is_held(world, shop, is_log_lost):
    world.agent(
        "a", 'tools = { "http_request" }, build = function() return { system_prompt = "Go." } end'
    )
    order = partial(call, "http_request", method="POST", url=f"{shop.address}/api/orders")
    world.play = [calls(order(body='"Clay."')), RunError("no")]
    run = world.ghost.run("a")
    if is_log_lost:
        world.runtime.store.steps.delete_run(run.id)
    world.play = once(order(body='"Clay."' if is_log_lost else '"Some clay."'))
    assert (world.ghost.retry(run.id)[0].status, len(shop.received)) == ("held", 1)


def test_a_python_tool_is_left_out_if_it_changes_something(world):
    made = []
    world.ghost.add_tool(
        lambda: made.append("mail"), name="mail", description="Sends.", changes=True
    )

    @world.ghost.tool
    def look():
        "Looks."
        made.append("look")

    body = 'ctx:hold() ctx:call_tool("look") ctx:call_tool("mail")'
    dry, held = (world.script(body, "look mail", dry_run=dry) for dry in (True, False))
    assert dry.left_out == held.left_out == ["mail {}"] and made == ["look", "look"]
    other = Ghost(world.root, config=world.runtime.config)
    with other, pytest.raises(InputError, match="program that calls add_tool"):
        other.approve(held.id)
    world.ghost.approve(held.id)
    assert made[2:] == ["mail"] and world.ghost.status().notices == []
    failed = world.script('ctx:call_tool("mail") error("no")', "mail")
    world.ghost.retry(failed.id)
    assert made[3:] == ["mail"]


def test_an_approval_that_is_stopped_among_its_calls_leaves_a_notice(world):
    @world.ghost.tool(changes=True)
    def mail():
        "Sends."
        raise KeyboardInterrupt

    held = world.script('ctx:hold() ctx:call_tool("mail")', "mail")
    with pytest.raises(KeyboardInterrupt):
        world.ghost.approve(held.id)
    assert "not all its calls are made" in world.ghost.status().notices[0].text


def test_an_mcp_servers_tools_serve_scripts_and_models(make_world, shop, tmp_path):
    orders = tmp_path / "orders"
    server = McpServer([sys.executable, "-c", SERVER, str(orders)], env={"KEY": "${SHOP_KEY}"})
    world = make_world(mcp={"shelf": server})
    world.agent(
        "a",
        """tools = { "mcp.shelf" }, review = true, build = function(ctx)
          return { messages = ctx:call_tools({ { "mcp.shelf.look", { shelf = "top" } } }) }
        end""",
    )
    world.play = [calls(call("shelf__order", what="clay"), call("shelf__look")), "Done."]
    run = world.ghost.run("a")
    assert run.error is None and world.ghost.check_agents("a").ok
    seen, left_out, refused = results(world.requests[-1])
    assert [tool.name for tool in world.requests[0].tools] == ["shelf__look", "shelf__order"]
    assert seen == "The top shelf holds nine bowls. [secret] None"
    assert "left_out" in left_out and "required" in refused
    assert run.left_out == ['mcp.shelf.order {"what": "clay"}'] and not orders.exists()
    assert world.ghost.replay(run.id).same
    world.ghost.approve(run.id)
    assert orders.read_text() == "clay"
    assert "has no tool" in world.script('ctx:call_tool("mcp.shelf.look", {})').error


def test_an_mcp_server_is_reached_by_its_address_with_its_secret(make_world, shop):
    def respond(received):
        if "id" not in (asked := received.body or {}):
            return 202, {}, ""
        known = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "far", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "pong"}]},
        }
        result = known.get(asked["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        return 200, {}, {"jsonrpc": "2.0", "id": asked["id"], **answer}

    with Loopback(respond) as far:
        server = McpServer(url=far.address, headers={"X-Key": "${SHOP_KEY}"}, read_only=["ping"])
        world = make_world(mcp={"far": server})
        run = world.script('return ctx:call_tool("mcp.far.ping")', "mcp.far.ping", dry_run=True)
    assert (run.error, run.result) == (None, "pong")
    assert {received.headers["x-key"] for received in far.received} == {SECRET}


def test_a_server_that_is_missing_or_dies_fails_the_run_with_its_cause(make_world):
    dying = McpServer([sys.executable, "-c", "raise SystemExit('No such shelf.')"])
    world = make_world(mcp={"dying": dying, "lost": McpServer(["no-such-program"])})
    assert "No such shelf." in world.script("", "mcp.dying").error
    assert "no-such-program" in world.script("", "mcp.lost").error
    assert "Add [mcp.other] to the config" in world.script("", "mcp.other").error


def test_the_config_takes_a_command_as_one_line_and_names_its_mistakes(tmp_path):
    def load(text):
        (tmp_path / "c.toml").write_text(text)
        return load_config(tmp_path / "c.toml")

    assert load("[mcp.a]\ncommand = \"uvx 'a b'\"").mcp["a"].command == ["uvx", "a b"]
    for text, problem in [("[mcp.a]", "either"), ('[http.a]\nurl = "a.example"', "must start")]:
        with pytest.raises(ConfigError, match=problem):
            load(text)
