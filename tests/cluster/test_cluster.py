"""The cluster, on real Temporal and SeaweedFS. Each `machine` has a cache of its own."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import boto3
import httpx
import pytest
from command import ghost
from harness import T0, diary, once
from local_cluster import PATH, Servers
from wire import Loopback, WireServer

from ghost import ConfigError, GhostPool, Request, StorageError, Turn
from ghost.base.config import Cluster, Config, HttpService, Limits, Search
from ghost.cluster.bucket import Bucket
from ghost.pool.users import key_of

pytestmark = pytest.mark.timeout(400)
WAIT = 120  # seconds, for what takes one or two
BELL = 'return { name = "bell", description = "A test.", run = function() return "ding" end }'


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    if not all(shutil.which(name, path=PATH) for name in ("temporal", "weed")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs `make servers`.")
    with Servers(tmp_path_factory.mktemp("servers")) as running:
        yield running


@pytest.fixture
def prefix(servers, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in servers.keys.items():
        monkeypatch.setenv(name, value)
    return os.urandom(4).hex()


@pytest.fixture
def config(servers, prefix):
    cluster = Cluster(**servers.settings(prefix), timeout_seconds=3)
    return Config(timezone="UTC", search=Search(embeddings=False), cluster=cluster)


@pytest.fixture
def machine(config, tmp_path):
    pools = []

    def make(**changes):
        pool = GhostPool(tmp_path / f"machine {len(pools)}", config=replace(config, **changes))
        pool.play, pool.asked = once(diary()), []
        pool.add_model(lambda request: pool.asked.append(request) or pool.play(request))
        pools.append(pool)
        return pool

    yield make
    for pool in pools:
        pool.close()


def say(pool, text="I keep bees in Zanzibar.", chat="bees", time=T0):
    pool.user("ann").record(chat, "user", text, time=time)


def said(pool, chat="bees"):
    return [message.content for message in pool.user("ann").messages(chat)]


def eventually(condition):
    """Other processes and servers say nothing when they are done."""
    deadline = time.monotonic() + WAIT
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def holds(folder, text):
    found = subprocess.run(["grep", "-rlaF", text, folder], capture_output=True, check=False)
    return found.stdout.decode().splitlines()


def stall(pool):
    """The model's first call waits. Returns the events that say it does, and that end that."""
    asked, go, play = threading.Event(), threading.Event(), pool.play
    pool.play = lambda request: asked.set() or (go.wait(WAIT) and play(request))
    return asked, go


def test_what_one_machine_acknowledges_the_next_reads_even_with_its_cache_wiped(machine):
    pools = machine(), machine()

    def talk(number):
        for text in (f"Cone {number}.{n}" for n in range(4)):
            say(pools[number], text)
            assert text in said(pools[1 - number])

    with ThreadPoolExecutor() as threads:
        list(threads.map(talk, range(2)))
    shutil.rmtree(pools[0].folder / ".pool/cache")
    assert sorted(said(pools[0])) == [f"Cone {m}.{n}" for m in range(2) for n in range(4)]
    assert pools[0].user("ann").status().crontab_error is None
    assert [len(pool.user("ann").search("cone")) for pool in pools] == [8, 8]
    assert (pools[0].user("bo").chats(), pools[0].users()) == ([], ["ann"])


@pytest.mark.parametrize("name", ["ghost.db-*", "ghost.db"])
def test_a_cache_that_is_wiped_during_a_write_loses_nothing(machine, name):
    pool, wiped = machine(), []
    say(pool, "One.")

    def write(user):
        user.record("bees", "user", "Two.")
        if not wiped:
            wiped.extend(file.unlink() for file in user.workspace.glob(f".state/{name}"))

    pool._users.write("ann", write)
    assert said(machine()) == ["One.", "Two."]


def wipe_until(file):
    """As a `rm -r` of the cache that stalls once it has come to this file."""
    root = next(folder for folder in file.parents if folder.name == "workspace")
    next(root.parents[1].iterdir()).rmdir()
    file.unlink()


def test_a_wipe_that_stalls_deletes_no_memory_and_cuts_no_read_short(machine):
    pool, wiped = machine(), []
    pool.user("ann").remember("Likes tea.", note="Ann")

    def write(user):
        if not wiped:
            wiped.append(wipe_until(user.workspace / "notes/Ann.md"))
        user.remember("Keeps bees.", note="Ann")

    pool._users.write("ann", write)
    with machine().reading("ann") as ann:
        text = (ann.workspace / "notes/Ann.md").read_text()
    assert "Likes tea." in text and "Keeps bees." in text
    with pytest.raises(StorageError, match="deleted while in use"), pool.reading("ann") as ann:
        wipe_until(ann.workspace / "notes/Ann.md")


def test_a_run_whose_agent_is_wiped_meanwhile_is_repeated(machine, tmp_path):
    pool, wiped = machine(), []
    (tmp_path / "agents/bell").mkdir(parents=True)
    shutil.copy(pool._users.scripts() / "agents/crontab.lua", tmp_path / "agents")
    (tmp_path / "agents/bell/agent.lua").write_text(BELL)
    pool._users.set_scripts(tmp_path)

    def write(user):
        if not wiped:
            wiped.append(shutil.rmtree(pool._users.scripts() / "agents/bell"))
        return user.run("bell")

    assert pool._users.write("ann", write).result == "ding"


def test_a_write_that_is_repeated_keeps_all_that_it_was_given(machine, monkeypatch):
    pool, other = machine(), machine()
    say(pool, "One.")
    upload = pool._users._heads.upload
    races = iter([lambda: say(other, "Two.")])
    monkeypatch.setattr(
        pool._users._heads, "upload", lambda *a: next(races, lambda: None)() or upload(*a)
    )
    pool.user("ann").add("kiln", iter([{"role": "user", "content": "Cone 6."}]))
    assert (said(other), said(other, "kiln")) == (["One.", "Two."], ["Cone 6."])
    with pool.reading("ann") as ann:
        ann.record("kiln", "user", "Celadon.")
    assert said(other, "kiln") == ["Cone 6.", "Celadon."]


def test_a_write_is_not_outrun_by_the_turn_that_it_asks_for(machine, monkeypatch):
    pool, worker, asked = machine(), machine(), []
    pool.user("ann").remember("Likes tea.")
    upload = pool._users._heads.upload

    def slowly(*arguments):
        while asked:
            worker._users._turn(asked.pop())
        return upload(*arguments)

    monkeypatch.setattr(pool._users._temporal, "wake_by", lambda key, _: asked.append(key))
    monkeypatch.setattr(pool._users._heads, "upload", slowly)
    say(pool, "One.")
    assert said(worker) == ["One."] and asked


@pytest.mark.parametrize("replies", [["Hello.", "Hello."], ["Hello.", "Hi."]])
def test_a_chat_is_stored_first_and_its_reader_sees_the_stored_reply_once(machine, replies):
    pool, other, shown, seen = machine(), machine(), [], []
    pool.play = lambda request: replies[bool(seen)]

    def on_text(text):
        if not seen:
            seen.extend([said(other), said(pool)])
            if len(set(replies)) > 1:  # which changes the prompt
                other.user("ann").remember("Likes tea.")
            say(other, "Meanwhile.", "later")
        shown.append(text)

    answer = pool.user("ann").chat("bees", "Tea?", on_text=on_text, on_restart=shown.clear)
    assert seen == [["Tea?"], ["Tea?"]]
    assert said(other) == ["Tea?", replies[1]] == ["Tea?", answer.text] == ["Tea?", "".join(shown)]
    assert pool.user("ann").chat("bees", "/score 8").vote.score == 8


def test_a_callback_that_reads_does_not_undo_the_write_that_called_it(machine):
    pool = machine()

    def write(user):
        user.record("bees", "user", "Two.")
        return said(pool)

    say(pool, "One.")
    assert (pool._users.write("ann", write), said(machine())) == (["One."], ["One.", "Two."])


def test_a_stalled_turn_overwrites_nothing_and_pays_for_no_answer_twice(machine):
    slow, other = machine(), machine()
    say(other)
    asked, go = stall(slow)
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(slow.tick, datetime.now(UTC))
        assert asked.wait(WAIT)
        say(other, "Newer.", "later", None)
        assert said(slow, "later") == ["Newer."]  # the stalled machine still serves reads
        go.set()
        assert [run.status for run in turn.result()] == ["done"]
    assert (said(other, "later"), len(other.user("ann").runs())) == (["Newer."], 1)
    assert [request.turns[-1].role for request in slow.asked].count("user") == 1
    assert [hit.kind for hit in other.user("ann").search("talked")] == ["diary"]


def test_a_run_that_two_machines_make_lands_once(machine):
    slow, quick = machine(), machine()
    slow.play, quick.play = once(diary("Talked slowly.")), once(diary("Talked quickly."))
    say(quick)
    asked, go = stall(slow)
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(slow.tick)
        assert asked.wait(WAIT)
        (run,) = quick.tick()
        go.set()
        assert turn.result() == []
    assert [each.id for each in slow.user("ann").runs()] == [run.id]
    (hit,) = slow.user("ann").search("talked")
    assert "quickly" in hit.text and "slowly" not in hit.text


def test_a_chatbots_reply_is_recorded_as_it_was_sent(machine):
    server, other = machine(), machine()
    server.play = lambda request: other.user("ann").remember("Likes tea.") and "Hello."
    server.user("ann").relay(Request("", (Turn("user", "Tea?"),), options={}), chat="bees")
    assert (said(other), len(server.asked)) == (["Tea?", "Hello."], 1)
    assert "Likes tea." in server.user("ann").context()


def test_a_repeated_run_orders_nothing_twice(machine):
    other = machine()
    with Loopback(lambda _: say(other, "Meanwhile.", time=None) or (200, {}, "Done.")) as shop:
        pool = machine(http={"shop": HttpService(shop.address)})
        (folder := pool._users.scripts() / "agents/order").mkdir()
        (folder / "agent.lua").write_text(
            'return { name = "order", description = "A test.", tools = { "http_request" },'
            ' run = function(ctx, args) return ctx:call_tool("http_request", args) end }'
        )
        run = pool.user("ann").run("order", {"method": "POST", "url": f"{shop.address}/order"})
    assert (run.result, len(shop.received), said(pool)) == ("Done.", 1, ["Meanwhile."])


def test_a_repeated_run_calls_no_python_tool_twice_and_ends_once(machine):
    pool, other, ended = machine(), machine(), []
    pool.subscribe(lambda _, event: event.kind == "ended" and ended.append(event.run.id))
    pool.add_tool(lambda: say(other, "Meanwhile.", time=None), name="order", description="Orders.")
    (folder := pool._users.scripts() / "agents/order").mkdir()
    (folder / "agent.lua").write_text(
        'return { name = "order", description = "A test.", tools = { "order" },'
        ' run = function(ctx) return ctx:call_tool("order", {}) end }'
    )
    run = pool.user("ann").run("order")
    assert (run.status, ended, said(pool)) == ("done", [run.id], ["Meanwhile."])


def test_a_run_that_is_lost_with_its_worker_sends_the_same_idempotency_key(machine, monkeypatch):
    with Loopback(lambda _: (200, {}, "Done.")) as shop:
        doomed, survivor = (machine(http={"shop": HttpService(shop.address)}) for _ in range(2))
        (folder := doomed.folder / "agents/order").mkdir(parents=True)
        (folder.parent / "crontab.lua").write_text('return { { idle_minutes = 1, run = "order" } }')
        (folder / "agent.lua").write_text(
            'return { name = "order", description = "A test.", tools = { "http_request" }, run ='
            f' function(ctx) ctx:call_tool("http_request", {{ url = "{shop.address}/order",'
            ' method = "POST" }) end }'
        )
        doomed._users.set_scripts(doomed.folder)
        say(doomed, time=datetime.now(UTC) - timedelta(minutes=2))
        monkeypatch.setattr(doomed._users._heads, "upload", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            doomed._users._turn(key_of("ann"))
        say(survivor, "Meanwhile.", "later", None)
        survivor._users._turn(key_of("ann"))
        say(survivor, "Again.", time=datetime.now(UTC) - timedelta(minutes=2))
        survivor._users._turn(key_of("ann"))
    lost, repeated, later = (each.headers["idempotency-key"] for each in shop.received)
    assert lost == repeated != later


def test_a_swap_whose_answer_is_lost_counts_once(machine, monkeypatch):
    pool, swap = machine(), Bucket.swap
    say(pool, "One.")

    def unanswered(*arguments):
        swap(*arguments)
        raise StorageError("Timed out.")

    monkeypatch.setattr(Bucket, "swap", unanswered)
    say(pool, "Two.")
    assert said(pool) == ["One.", "Two."]


def test_forget_and_delete_reach_the_bucket_and_every_cache(machine, config):
    here, there, bucket = machine(), machine(), Bucket(config.cluster)
    say(here), say(here, "We fire at cone 6.", "kiln")
    assert there.user("ann").search("bees") and holds(there.folder, "Zanzibar")
    before = set(bucket.names("packs"))
    here.user("ann").forget(chat="bees").apply()
    assert not holds(here.folder, "Zanzibar") and not before & set(bucket.names("packs"))
    eventually(lambda: not holds(there.folder, "Zanzibar"))
    fresh = machine()
    assert said(fresh, "kiln") and not holds(fresh.folder, "Zanzibar")

    asked, go = stall(there)
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(there.tick)
        assert asked.wait(WAIT)
        assert here.delete("ann")
        eventually(lambda: not any(holds(p.folder, "cone 6") for p in (here, there, fresh)))
        go.set()
        assert turn.result() == []
    assert bucket.names("packs") == bucket.names("heads") == holds(there.folder, "cone 6") == []


def test_tokens_keys_and_the_pools_budget_hold_on_every_machine(machine):
    first, second = (machine(limits=Limits(pool_daily_tokens=10_000)) for _ in range(2))
    token = first.new_token("ann")
    assert (second.user_of(token), second.admin_key()) == ("ann", first.admin_key())
    second.revoke("ann")
    assert first.user_of(token) is None
    ledgers = [pool._users.ledger for pool in (first, second, second)]
    spent = [
        each.spend("day", n, 10_000) for each, n in zip(ledgers, (6000, 6000, 4000), strict=True)
    ]
    assert spent == [True, False, True]


def test_temporal_gives_a_killed_workers_turn_to_another_and_learns_no_text(
    machine, servers, prefix, tmp_path
):
    pool, asked, go = machine(), threading.Event(), threading.Event()
    with WireServer("openai", lambda request: asked.set() or (go.wait(WAIT) and "No.")) as model:
        settings = f"{model.toml(judge=True)}[search]\nembeddings = false\n{servers.toml(prefix)}"
        (tmp_path / "config.toml").write_text(settings)
        command = ["worker", "--config", tmp_path / "config.toml", "--users", tmp_path / "doomed"]
        with subprocess.Popen([sys.executable, "-m", "ghost", *command]) as worker:
            try:
                say(pool)
                assert asked.wait(WAIT)
            finally:
                worker.kill()
                go.set()
    survivor, turns = machine(), []
    real = survivor._users._transact

    def failing_once(*arguments, **options):
        turns.append(None)
        if len(turns) == 1:
            raise StorageError("About Zanzibar.")
        return real(*arguments, **options)

    survivor._users._transact = failing_once
    survivor.start()
    (run,) = eventually(pool.user("ann").runs)
    assert (run.agent, run.status) == ("chat-reflection", "done")

    workflow = f"{pool._users._temporal._queue}-{pool._users._heads.keys()[0]}"
    address = f"http://127.0.0.1:{servers.ports['http']}/api/v1/namespaces/default/workflows"
    history = httpx.get(f"{address}/{workflow}/history", trust_env=False, timeout=WAIT).json()
    assert "ghost-turn" in json.dumps(history)
    files = list(servers.folder.glob("temporal.db*"))
    assert any(holds(file, workflow) for file in files)
    assert not any(holds(file, "Zanzibar") for file in files)


def test_a_turn_that_comes_during_the_first_upload_waits_for_it(machine, world, monkeypatch):
    pool, worker, wakes = machine(), machine(), []
    world.say("We fire at cone 6.")
    early = lambda key, _: wakes.append(worker._users._turn(key))  # noqa: E731
    monkeypatch.setattr(pool._users._temporal, "wake_by", early)
    pool.adopt("ann", world.root)
    assert wakes[0] and said(worker, "kiln") == ["We fire at cone 6."]


def test_a_pool_moves_into_the_cluster_and_back(machine, config, servers, prefix, tmp_path):
    local, folder = replace(config, cluster=None), tmp_path / "pool"
    (file := tmp_path / "config.toml").write_text(servers.toml(prefix))
    with GhostPool(folder, config=local) as pool:
        say(pool)
        token = pool.new_token("ann")
    (folder / "agents/bell").mkdir()
    (folder / "agents/bell/agent.lua").write_text(BELL)
    with pytest.raises(ConfigError, match="ghost cluster push"):
        GhostPool(folder, config=config)
    assert "Moved 1 user" in ghost("cluster", "push", folder, "--config", file).stdout
    remote = machine()
    assert not holds(folder, "Zanzibar") and remote.user("ann").run("bell").result == "ding"
    assert [run.agent for run in remote.tick()] == ["chat-reflection"]
    ghost("cluster", "pull", tmp_path / "back", "--keep", "--config", file)
    again = ghost("cluster", "pull", tmp_path / "back", "--config", file, code=1)
    assert ("is in both" in again.stderr, remote.users()) == (True, ["ann"])
    with GhostPool(tmp_path / "back", config=local) as pool:
        assert (pool.user_of(token), len(pool.user("ann").runs())) == ("ann", 2)
        assert pool.user("ann").run("bell").result == "ding"


def test_a_bucket_that_cannot_keep_the_promises_is_refused_at_start(machine, config, monkeypatch):
    with pytest.raises(ConfigError, match="NO_SUCH_KEY is not set"):
        machine(cluster=replace(config.cluster, secret_key_env="NO_SUCH_KEY"))
    monkeypatch.setattr(Bucket, "swap", lambda self, name, data, _: self.put(name, data) or True)
    with pytest.raises(ConfigError, match="ignores conditional writes"):
        machine()


def test_a_bucket_that_keeps_old_versions_is_refused_and_a_missing_one_is_not_empty(
    machine, config, prefix
):
    cluster = replace(config.cluster, store=f"s3://old-{prefix}")
    with pytest.raises(StorageError, match="Cannot use the bucket"):
        Bucket(cluster).get("heads/ann")
    s3, name = boto3.client("s3", "us-east-1", endpoint_url=cluster.endpoint), f"old-{prefix}"
    s3.create_bucket(Bucket=name)
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    with pytest.raises(ConfigError, match="keeps old versions"):
        machine(cluster=cluster)
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Suspended"})
    pool = machine(cluster=cluster)
    say(pool), say(pool, "Two.")
    assert pool.delete("ann")
    kept = [each["Key"] for each in s3.list_object_versions(Bucket=name)["Versions"]]
    assert [key for key in kept if key.startswith(("heads", "packs"))] == []
