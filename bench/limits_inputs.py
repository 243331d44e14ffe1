"""The inputs of limits.py. Each maker prepares one, and returns the call that hands it to Ghost."""

# ruff: noqa: E501 - the tables keep one row to a line

import gzip
import hmac
import io
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

from ghost import Ghost
from ghost.base.config import Config, ModelConfig, Web
from ghost.base.http_server import listen
from ghost.channels.service import ServiceClient
from ghost.channels.webhook import webhook
from ghost.models.types import Request, Turn
from ghost.pages.fetch import fetch
from ghost.web.app import create_app

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from harness import World as World
from harness import call, once

MB = 2**20
MESSAGE = '{"role": "user", "content": "Hello.", "pad": "@"}'
HELLO = '{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"pad": "@"}}'
REPLY = '{"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "pad": "@"}'
DELTA = (
    'data: {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "pad": "@"}\n\n'
)
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
DEEP = "[" * 10**6 + "]" * 10**6
NOTE = "workspace/notes/Kiln.md"
ADD = 'ctx:call_tool("note_write", { action = "append", title = "Kiln", body = "It is hot." })'


class Refused(Exception):
    """A refusal that came as an exit code, an HTTP status or a failed run."""


def words(size):
    return ("the kiln fires at cone six. " * (size // 28 + 1))[: size - 1] + "x"


def padded(frame, size):
    return frame.replace("@", words(size - len(frame) + 1))


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"a": value}
    return value


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def special(name, kind):
    """A FIFO that nothing writes to, or endless zeros, in the place of a file."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).unlink(missing_ok=True)
    os.mkfifo(name) if kind == "FIFO" else Path(name).symlink_to(kind)
    return name


def zipped(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, size in members:
            with archive.open(member, "w", force_zip64=size > 0) as file:
                file.writelines([b" " * MB] * size)
    return name


def tarred(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("a")
    member.size, member.type = size * MB, kind
    return saved("a.tar.gz", gzip.compress(member.tobuf()) + gzip.compress(bytes(MB)) * size)


def zstd(size):
    try:
        from compression.zstd import compress
    except ImportError:
        from backports.zstd import compress
    return compress(b" " * 64 * MB) * (size // 64)


def command(*args, stdin=os.devnull, workspace="workspace"):
    def act():
        with Path(stdin).open("rb") as source:
            line = [sys.executable, "-P", "-m", "ghost", "--workspace", workspace, *args]
            done = subprocess.run(line, stdin=source, capture_output=True, text=True)
        if done.returncode or (args[0] == "hook" and done.stderr):
            raise Refused(done.stderr + done.stdout)

    return act


restore = partial(command, "restore", workspace="restored")


def running(ghost, agent, args=None):
    def act():
        if (run := ghost.run(agent, args)).status != "done":
            raise Refused(run.error)

    return act


def lua(body, fields="", args=None):
    """`N` is the size."""

    def make(world, size=0):
        tools = 'tools = { "note_write", "file_write", "file_read", "diary_append", "todo" }'
        run = f"run = function(ctx, args) local N = {size}\n{body}\nend"
        world.agent("a", f"{tools}, {fields.replace('N', str(size))} {run}")
        return running(world.ghost, "a", args and args(size))

    return make


def tool(name, args):
    return lua(f'ctx:call_tool("{name}", {{ {args} }})')


def crontab(world, size):
    entries = f'for n = 1, {size} do t[n] = {{ cron = "0 3 * * *", run = "remember" }} end'
    saved("workspace/agents/crontab.lua", f"local t = {{}} {entries} return t")
    return command("agent", "check")


def served(body, kind="application/json", encoding="identity"):
    """The address of a server on loopback. A `body` that is a function gives endless bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            head = (
                f"HTTP/1.0 200 OK\r\ncontent-type: {kind}\r\ncontent-encoding: {encoding}\r\n\r\n"
            )
            self.wfile.write(head.encode())
            self.wfile.writelines(iter(body, None) if callable(body) else [body])

        do_POST = do_GET

    body = body.encode() if isinstance(body, str) else body
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # Ghost hangs up
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def page(*answer):
    url = served(*answer)
    return partial(fetch, url, Web(allow_hosts=[url.removeprefix("http://")]))


def model(world, *answer):
    config = Config(models={"m": ModelConfig("openai", "m", served(*answer))})
    remote = Ghost(world.root, config=config)._runtime.models.get("m")
    on_text = len if EVENTS in answer else None
    return partial(remote.complete, Request("", (Turn("user", "Hi"),), on_text=on_text))


def model_calls(world, arguments):
    world.play = once(call("todo", **arguments))
    build = 'build = function() return { messages = { { role = "user", content = "Go." } } } end'
    world.agent("a", f'tools = {{ "todo" }}, {build}, post_completion = function() error("") end')

    def act():
        world.ghost.run("a")
        raise Refused("".join(world.refusals))

    return act


def post(app, path, body, headers):
    def act():
        with listen(app, 0) as port:
            url = f"http://127.0.0.1:{port}{path}"
            # In pieces: httpx copies the rest of a body after each write, and that would be timed.
            pieces = (body[at : at + MB].encode() for at in range(0, len(body), MB))
            reply = httpx.post(url, content=pieces, headers=headers, timeout=60, trust_env=False)
        if reply.is_error:
            raise Refused(f"{reply.status_code} {reply.text}")

    return act


def api(world, body):
    headers = {"authorization": f"Bearer {'t' * 24}"}
    return post(create_app(world.ghost, "t" * 24), "/api/record", body, headers)


def delivery(body):
    headers = {
        "x-hub-signature-256": "sha256=" + hmac.new(b"s", body.encode(), "sha256").hexdigest()
    }
    return post(webhook("s", "v", len, len), "/whatsapp", body, headers)


def pdf(size):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    writer, stream, out = PdfWriter(), StreamObject(), io.BytesIO()
    stream.set_data(b" " * size * MB)
    sheet = writer.add_blank_page(99, 99)
    sheet[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject()})
    sheet[NameObject("/Contents")] = writer._add_object(stream.flate_encode())
    writer.write(out)
    return out.getvalue()


def with_note(world, front):
    saved(NOTE, f"---\n{front}\n---\nIt is new.\n")
    return lua(ADD)(world)


def findings(world, given):
    world.agent("deep-research-reflection", "run = function() end")
    return partial(world.ghost.research, findings=given)


EVENTS = "text/event-stream"
EVENT = '{"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "@"}'
BIG = "limits = { memory_mb = 512 },"
# fmt: off
# The name, the maker, the limit, a size far past it, and what the refusal must say.
SIZED = [
    ("message", lambda w, n: partial(w.say, words(n)), 16_000_000, 300 * MB, "16,000,000"),
    ("label", lambda w, n: partial(w.say, "Hi", chat=words(n)), 1000, 300 * MB, "1,000"),
    ("text transcript", lambda w, n: partial(w.ghost.import_chats, saved("a.txt", (f"User: {words(9993)}\nAI: {words(9995)}\n" * (n // 20_000 + 1))[:n])), 32_000_000, 300 * MB, "32,000,000"),
    ("JSON line", lambda w, n: partial(w.ghost.import_chats, saved("a.jsonl", padded(MESSAGE, n))), 128_000_000, 300 * MB, "128,000,000"),
    ("config", lambda w, n: command("--config", saved("a.toml", padded("# @", n)), "runs"), 16 * MB, 300 * MB, "16 MB"),
    ("agent.lua", lambda w, n: saved("workspace/agents/a/agent.lua", padded('return { name = "a", description = "A.", run = function() end } -- @', n)) and running(w.ghost, "a"), 16 * MB, 300 * MB, "16 MB"),
    ("crontab entries", crontab, 1000, 20_000, "1,000"),
    ("front matter depth", lambda w, n: with_note(w, "a: " + "[" * (n - 1) + "]" * (n - 1)), 32, 10**6, "32|nesting depth"),
    ("front matter size", lambda w, n: with_note(w, padded("a: @", n - 1)), 2 * MB, 15 * MB, "2,097,152"),
    ("question", lambda w, n: w.agent("deep-research", "run = function() end") or partial(w.ghost.research, words(n)), 10_000, 300 * MB, "10,000"),
    ("findings", lambda w, n: findings(w, {"report": words(n)}), 1_000_000, 300 * MB, "1,000,000"),
    ("phrase to forget", lambda w, n: partial(w.ghost.forget, words(n)), 2000, 300 * MB, "2,000"),
    ("phrase to explain", lambda w, n: partial(w.ghost.why, words(n)), 2000, 300 * MB, "2,000"),
    ("agent arguments", lua("", args=lambda n: {"a": words(n - 9)}), 8 * MB, 300 * MB, "8,388,608|32 MB"),
    ("agent arguments depth", lua("", args=nested), 100, 10**4, "100"),
    ("Lua value size", lua('json.encode(("x"):rep(N - 2))', BIG), 32 * MB, 200 * MB, "32 MB"),
    ("Lua value items", lua("local t = {} for n = 2, N do t[n - 1] = n end json.encode(t)", BIG), 10**6, 5 * 10**6, "1,000,000"),
    ("Lua value depth", lua("local t = 1 for _ = 1, N do t = { t } end return t"), 100, 10**6, "100"),
    ("json.decode depth", lua('json.decode(("["):rep(N) .. ("]"):rep(N))'), 100, 10**6, "100"),
    ("run result", lua('return ("x "):rep(N):sub(1, N - 2)'), 8 * MB, 16 * MB, "8,388,608"),
    ("state value", lua('ctx:set("k", ("x"):rep(N - 1))'), MB, 30 * MB, "1,048,576"),
    ("state keys", lua('for n = 1, N do ctx:set("k" .. n, "v") end'), 10_000, 10**9, "10,000"),
    ("ctx calls", lua('for _ = 1, N do ctx:get("k") end'), 200_000, 10**9, "200,000"),
    ("tool calls", lua('for _ = 1, N do ctx:call_tool("t") end', 'custom_tools = { t = { description = "T.", handler = function() end } },'), 10_000, 10**9, "10,000"),
    ("children", lua('for _ = 1, args.child and 0 or N do ctx:spawn_agent("a", { child = true }) end'), 25, 10**9, "25"),
    ("child arguments", lua('if not args.a then ctx:spawn_agent("a", { a = ("x"):rep(N - 9) }) end'), 4 * MB, 8 * MB - 9, "4,194,304"),
    ("schema items", lua("", 'custom_tools = { t = { description = "T.", handler = print, parameters = { type = "object", examples = { ("x"):rep(N - 4):byte(1, -1) } } } },'), 2000, 500_000, "2,000"),
    ("written file", tool("file_write", 'path = "lists/a.md", content = ("x\\n"):rep(N):sub(1, N)'), 4 * MB, 5 * MB, "4,194,304"),
    ("written files", lua('for n = 1, N do ctx:call_tool("file_write", { path = "lists/" .. n .. ".md", content = "x" }) end'), 2000, 10**9, "2,000"),
    ("note body", tool("note_write", 'action = "create", title = "Kiln", body = ("It is hot. "):rep(N):sub(1, N)'), 200_000, 700_000, "200,000"),
    ("note title", tool("note_write", 'action = "create", title = ("x"):rep(N), body = "It is hot."'), 300, 7 * MB, "300"),
    ("search tags", lambda w, n: partial(w.ghost.search, "kiln", tags=[f"t{i}" for i in range(n)]), 50, 10**5, "50"),
    ("nested tools", lua('ctx:call_tool("t", { n = N - 1 })', 'custom_tools = { t = { description = "T.", handler = function(ctx, a) if a.n > 1 then ctx:call_tool("t", { n = a.n - 1 }) end end } },'), 16, 10**9, "16"),
    ("state total", lua('for n = 0, N - 1, 1 << 20 do ctx:set("k", ("x"):rep(math.min(N - n, 1 << 20) - 1)) end'), 16 * MB, 10**12, "16,777,216"),
    ("address", lambda w, n: partial((f := page("Hello.", "text/plain")).func, f"{f.args[0]}/".ljust(n, "a"), f.args[1]), 8000, 30 * MB, "8,000"),
    ("model reply", lambda w, n: model(w, padded(REPLY, n)), 32 * MB, 300 * MB, "32 MB"),
    ("model stream", lambda w, n: model(w, padded(DELTA, n), EVENTS), 32 * MB, 300 * MB, "32 MB"),
    ("page download", lambda w, n: page(padded("<main><p>Hello.</p></main><script>@</script>", n), "text/html"), 32 * MB, 300 * MB, "32 MB"),
    ("page text", lambda w, n: page(words(n), "text/plain"), 3_000_000, 30 * MB, "3,000,000"),
    ("page depth", lambda w, n: page("<main>" + "<div>" * (n - 3) + "Hello." + "</div>" * (n - 3), "text/html"), 1000, 10**6, "1,000"),
    ("hook event", lambda w, n: command("hook", stdin=saved("a.json", padded(EVENT, n))), 64 * MB, 300 * MB, "64 MB"),
    ("MCP message", lambda w, n: command("mcp", stdin=saved("a.json", padded(HELLO, n) + "\n")), 16 * MB, 300 * MB, "16 MB"),
    ("HTTP body", lambda w, n: api(w, '{"chat": 1, "role": "user", "content": "Hi"}'.ljust(n)), 16 * MB, 300 * MB, "16 MB"),
    ("webhook body", lambda w, n: delivery(padded(HELLO, n)), 4 * MB, 300 * MB, "4 MB"),
    ("channel reply", lambda w, n: partial(ServiceClient(served(padded(HELLO, n)), "token").post, "a", {}), 32 * MB, 300 * MB, "32 MB"),
]
# A place where a file is read, and the command that reads it.
READERS = [
    ("config", "a.toml", ("--config", "a.toml", "runs")),
    ("transcript", "a.jsonl", ("import", "a.jsonl")),
    ("findings", "a.json", ("research", "--findings", "a.json")),
    ("crontab", "workspace/agents/crontab.lua", ("agent", "check")),
    ("hook settings", ".claude/settings.json", ("hooks", "install")),
]
HOSTILE = [
    *((f"{name}: {kind}", lambda w, p=path, a=args, k=kind: special(p, k) and command(*a), "limit|pipe|not UTF-8") for name, path, args in READERS for kind in ("FIFO", "/dev/zero")),
    *((f"{name}: deep", lambda w, p=path, a=args, t=text: saved(p, t + DEEP) and command(*a), "nested|levels|overflow") for (name, path, args), text in zip(READERS, ("a = ", '{"role": ', '{"report": ', "return " + "{" * 999, ""), strict=True)),
    *((f"backup: {kind}", lambda w, k=kind: restore(special("a.zip", k)), "not a Ghost backup") for kind in ("FIFO", "/dev/zero")),
    *((f"note: {kind}", lambda w, k=kind: special(NOTE, k) and tool("file_read", 'path = "notes/Kiln.md"')(w), "not a file|no file|outside") for kind in ("FIFO", "/dev/zero")),
    *((f"{name}: endless line", lambda w, n=name: command(n, stdin="/dev/zero"), "limit") for name in ("chat", "hook", "mcp")),
    ("transcript: ZIP bomb", lambda w: command("import", zipped("a.zip", [("a.json", 400)])), "limit"),
    ("transcript: ZIP of many files", lambda w: command("import", zipped("a.zip", ((str(n), 0) for n in range(200_001)))), "200,000"),
    ("transcript: zstd bomb", lambda w: command("import", saved("a.jsonl.zst", zstd(20_000))), "limit"),
    ("backup: ZIP bomb", lambda w: restore(zipped("a.zip", [("a", 400)])), "limit"),
    ("backup: tar bomb", lambda w: restore(tarred(4000)), "limit"),
    ("backup: tar header bomb", lambda w: restore(tarred(4000, tarfile.XHDTYPE)), "limit"),
    ("backup: deep", lambda w: restore(zipped("a.zip", [("a/" * 1500 + "a", 0)])), "limit"),
    ("front matter: alias bomb", lambda w: with_note(w, ALIASES), "alias|longer"),
    ("findings: deep object", lambda w: findings(w, {"report": "A b.", "sources": [nested(10**4)]}), "limit"),
    ("Lua: endless loop", lua("while true do end", "limits = { seconds = 1 },"), "limit of 1 second"),
    ("Lua: endless memory", lua('local t = {} for n = 1, 1e9 do t[n] = ("x"):rep(9999) .. n end'), "128 MB"),
    ("Lua: endless recursion", lua("local function f() return 1 + f() end f()"), "stack overflow"),
    ("Lua: table that doubles", lua("local t = {} for _ = 1, 60 do t = { t, t } end return t"), "1,000,000|128 MB"),
    ("schema: slow pattern", lua('ctx:call_tool("t", { a = ("a"):rep(99) .. "!" })', 'custom_tools = { t = { description = "T.", handler = print, parameters = { properties = { a = { pattern = "^(a+)+$" } } } } },'), "5 seconds"),
    ("model: deep arguments", lambda w: model_calls(w, nested(600)), "100"),
    ("model: deep reply", lambda w: model(w, DEEP), "HTTP 200"),
    ("model: endless stream", lambda w: model(w, lambda: b": " + b"x" * 999 + b"\n", EVENTS), "32 MB"),
    ("model: gzip bomb", lambda w: model(w, gzip.compress(bytes(300 * MB)), "application/json", "gzip"), "32 MB"),
    ("model: double gzip bomb", lambda w: model(w, gzip.compress(gzip.compress(bytes(1000 * MB), 1)), "application/json", "gzip, gzip"), "compress"),
    ("page: endless", lambda w: page(lambda: bytes(MB), "text/html"), "32 MB"),
    ("page: gzip bomb", lambda w: page(gzip.compress(bytes(300 * MB)), "text/html", "gzip"), "32 MB"),
    ("page: PDF bomb", lambda w: page(pdf(300), "application/pdf"), "no text|memory"),
    ("hook event: deep", lambda w: command("hook", stdin=saved("a.json", DEEP)), "nested"),
    ("HTTP body: deep", lambda w: api(w, DEEP), "nested"),
    ("webhook body: deep", lambda w: delivery(DEEP), "400"),
]
# fmt: on
