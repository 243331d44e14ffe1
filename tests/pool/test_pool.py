"""Many users on one machine."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from command import ghost, ghost_json
from harness import LATER, T0, diary, once

from ghost import ConfigError, Ghost, GhostPool, InputError, Reply
from ghost.api.dashboard import Dashboard
from ghost.base.config import Config, Search, Timing
from ghost.pool.user import READS
from ghost.pool.workspace import UserGhost

DAY = timedelta(days=1)
BELL = 'return { name = "bell", description = "A test.", run = function() return "%s" end }'


def say(pool, user, text="We fire at cone 6.", chat="kiln", time=T0):
    return pool.user(user).record(chat, "user", text, time=time)


def holders(folder, text):
    found = list(folder.rglob("*"))
    named = [path for path in found if text in path.name]
    return named + [path for path in found if path.is_file() and text.encode() in path.read_bytes()]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def turns(monkeypatch):
    """The workspace of each turn that is taken."""
    taken, real = [], UserGhost.take_turn
    monkeypatch.setattr(
        UserGhost, "take_turn", lambda self, now: taken.append(self.workspace) or real(self, now)
    )
    return taken


def test_any_string_is_a_user_of_their_own_inside_the_folder(make_pool, tmp_path):
    pool = make_pool(open_workspaces=2)
    ids = ["../x", "Ann", "ann", "/etc", ".", "é", "e\u0301", "a\0b", "\ud800", "x" * 5000]
    for number, id in enumerate(ids):
        say(pool, id, f"Secret number {number}.")
    assert pool.users() == sorted(ids)
    for number, id in enumerate(ids):
        assert [hit.text for hit in pool.user(id).search("secret")] == [f"Secret number {number}."]
    assert list(tmp_path.iterdir()) == [pool.folder]
    for wrong in ("", None, 7):
        with pytest.raises(InputError, match="must be a string that is not empty"):
            pool.user(wrong)


def test_reading_makes_no_user(pool):
    assert (pool.user("ann").chats(), pool.user("ann").search("cone")) == ([], [])
    assert pool.user("ann").forget("cone six").is_empty
    assert pool.users() == []
    assert all(hasattr(UserGhost, name) or hasattr(Dashboard, name) for name in READS)
    with pytest.raises(InputError, match="not for one user"):
        pool.user("ann").add_tool(len)


def test_what_is_written_while_reading_an_unknown_user_is_theirs_alone(pool):
    with pool.reading("ann") as ann:
        ann.record("kiln", "user", "We fire at cone 6.")
    assert (len(pool.user("ann").chats()), pool.user("bo").chats()) == (1, [])


def test_few_workspaces_are_open_however_many_threads_call(make_pool):
    pool = make_pool(open_workspaces=3)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: say(pool, f"user {n % 8}", f"Message {n}."), range(32)))
    files = [str(path.resolve()) for path in Path("/proc/self/fd").iterdir()]
    assert len({f for f in files if f.startswith(str(pool.folder)) and f.endswith("ghost.db")}) <= 3
    assert [len(pool.user(user).messages("kiln")) for user in pool.users()] == [4] * 8


def test_a_backlog_starves_nobody(make_pool):
    pool, order = make_pool(parallel_runs=1), []
    pool.subscribe(lambda user, event: event.kind == "ended" and order.append(user))
    for number in range(4):
        say(pool, "ann", chat=f"chat {number}")
    say(pool, "bo")
    say(pool, "cy")
    assert [run.status for run in pool.tick(LATER)] == ["done"] * 6
    assert (sorted(order[:3]), order[3:]) == (["ann", "bo", "cy"], ["ann"] * 3)


def test_a_user_is_woken_for_a_chat_and_its_review_and_then_no_more(pool, turns):
    now = datetime.now(UTC)
    say(pool, "ann", time=now)
    assert (pool.tick(now), len(turns)) == ([], 1)
    assert (pool.tick(now + timedelta(minutes=29)), len(turns)) == ([], 1)
    assert [run.agent for run in pool.tick(now + timedelta(minutes=31))] == ["chat-reflection"]
    pool.play = lambda request: '{"went_well": [], "went_wrong": [], "lessons": []}'
    nights = [run.agent for day in range(1, 10) for run in pool.tick(now + day * DAY)]
    assert "nightly-review" in nights
    turns.clear()
    assert [pool.tick(now + day * DAY) for day in (11, 12, 40, 400)] == [[]] * 4
    assert turns == []


def test_a_sleeping_user_is_woken_on_the_night_that_a_rule_lapses(pool, turns):
    now, user = datetime.now(UTC).replace(hour=12), pool.user("ann")
    book = user.workspace / "reflection/playbook.md"
    book.write_text(f"# Playbook\n\n## Do\n\n- Be brief. (inferred, {now:%F})\n")
    pool.tick(now)
    assert (pool.tick(now + 30 * DAY), len(turns)) == ([], 1)
    assert pool.tick(now + 31 * DAY)[0].agent == "nightly-review"
    assert "Be brief" not in book.read_text()


def test_agents_and_the_crontab_are_set_once_and_a_users_own_come_first(pool):
    now = datetime.now(UTC)
    for user in ("ann", "bo"):
        pool.user(user).remember("Likes tea.")
    pool.tick(now)
    write(pool.folder / "agents/bell/agent.lua", BELL % "ding")
    write(pool.user("bo").workspace / "agents/bell/agent.lua", BELL % "dong")
    pool.tick(now)
    write(pool.folder / "agents/crontab.lua", 'return { { cron = "0 * * * *", run = "bell" } }')
    assert sorted(run.result for run in pool.tick(now + DAY)) == ["ding", "dong"]


@pytest.mark.parametrize("limit", ["daily_tokens", "pool_daily_tokens"])
def test_budgets_hold_for_each_user_and_for_the_pool(make_pool, limit):
    pool = make_pool(parallel_runs=1, **{limit: 30_000})
    pool.play = lambda request: Reply("6", tokens_in=29_900, tokens_out=90)
    asks = BELL.replace('() return "%s"', '(ctx) return ctx:ask({ prompt = "Cone?" })')
    write(pool.folder / "agents/bell/agent.lua", asks)
    stops = [pool.user(user).run("bell", now=T0).stopped_by for user in ("ann", "ann", "bo")]
    assert stops == [None, "daily_tokens", "daily_tokens" if "pool" in limit else None]
    assert [run.status for run in pool.tick(T0 + DAY)][:1] == ["done"]


def test_a_broken_workspace_holds_up_nobody(make_pool):
    pool = make_pool()
    say(pool, "ann"), say(pool, "bo")
    database = pool.user("ann").workspace / ".state/ghost.db"
    pool.close()
    database.write_bytes(b"damaged" * 1000)
    pool = make_pool()
    assert [run.status for run in pool.tick(LATER)] == ["done"]
    assert pool.tick(LATER) == []
    assert [line.split(":")[0] for line in pool.warnings] == ["'ann'"]


def test_a_lost_table_of_users_is_made_again(make_pool):
    pool = make_pool()
    say(pool, "ann")
    pool.close()
    (pool.folder / ".pool/pool.db").unlink()
    assert [run.status for run in make_pool().tick(LATER)] == ["done"]


def test_in_the_background_it_runs_what_another_process_recorded(make_pool):
    pool, done = make_pool(config={"timing": Timing(0.05)}), threading.Event()
    pool.subscribe(lambda user, event: event.kind == "ended" and done.set())
    pool.start()
    say(make_pool(), "ann")
    assert done.wait(60)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_delete_wins_against_a_run_and_leaves_no_byte(make_pool, elsewhere):
    pool, asked, deleted = make_pool(), threading.Event(), threading.Event()
    say(pool, "ann@zanzibar", "I keep bees in Zanzibar.")
    token = pool.new_token("ann@zanzibar")
    play = once(diary("Bees in Zanzibar."))
    pool.play = lambda request: asked.set() or (deleted.wait(60) and play(request))
    with ThreadPoolExecutor() as threads:
        ticking = threads.submit(pool.tick, LATER)
        assert asked.wait(60)
        assert (make_pool() if elsewhere else pool).delete("ann@zanzibar")
        assert holders(pool.folder, "anzibar") == []
        pool.user("ann@zanzibar").remember("Starts afresh.")
        deleted.set()
        assert ticking.result() == []
    assert holders(pool.folder, "Zanzibar") == []
    assert (pool.user("ann@zanzibar").chats(), pool.user_of(token)) == ([], None)
    assert (pool.delete("ann@zanzibar"), pool.delete("ann@zanzibar")) == (True, False)
    assert (pool.users(), holders(pool.folder, "anzibar")) == ([], [])


def test_a_tick_closes_a_workspace_that_another_process_has_deleted(make_pool):
    pool = make_pool()
    say(pool, "ann")
    make_pool().delete("ann")
    before = pool.gauges()["open_workspaces"]
    assert (pool.tick(LATER), pool.gauges()["open_workspaces"]) == ([], before - 1)


def test_a_plan_to_forget_outlives_its_open_workspace(make_pool):
    pool = make_pool(open_workspaces=2)
    say(pool, "ann", "I keep bees in Zanzibar.")
    plan = pool.user("ann").forget(chat="kiln")
    say(pool, "bo"), say(pool, "cy")
    plan.apply()
    assert holders(pool.folder, "Zanzibar") == []


def test_a_workspace_moves_into_a_pool_and_back(world, pool, tmp_path):
    world.reflect("We fire at cone 6.")
    world.say("The glaze is celadon.")
    write(pool.folder / "agents/bell/agent.lua", BELL % "ding")
    ghost("users", "add", pool.folder, "ann", world.root)
    assert "exists already" in ghost("users", "add", pool.folder, "ann", world.root, code=1).stderr
    assert ghost_json("users", "list", pool.folder) == ["ann"]
    assert [run.chat for run in pool.tick(LATER)] == ["kiln"]
    ghost("users", "export", pool.folder, "ann", tmp_path / "out")
    assert "--yes" in ghost("users", "delete", pool.folder, "ann", code=1).stderr
    ghost("users", "delete", pool.folder, "ann", "--yes")
    with Ghost(tmp_path / "out", config=pool.config) as alone:
        assert (len(alone.chats()), alone.run("bell").result) == (2, "ding")
        assert alone.status().crontab_error is None
    pool.adopt("bo", tmp_path / "out")
    assert not (pool.user("bo").workspace / "agents/bell").exists()  # it follows the pool's again


def test_a_pool_is_neither_a_workspace_nor_searched_by_its_users(world, tmp_path):
    with pytest.raises(ConfigError, match="ghost users add"):
        GhostPool(world.root)
    for searched in (tmp_path, tmp_path / "pool", tmp_path / "pool/users"):
        with pytest.raises(ConfigError, match=r"search\.folders"):
            GhostPool(tmp_path / "pool", config=Config(search=Search(folders=[str(searched)])))


def test_the_embedder_and_the_judge_are_shared(tmp_path):
    with GhostPool(tmp_path / "pool") as pool:
        say(pool, "ann"), say(pool, "bo")
        with pool._users.reading("ann") as ann, pool._users.reading("bo") as bo:
            assert ann._runtime.embedder is bo._runtime.embedder is not None
            assert ann._runtime.local_judge is bo._runtime.local_judge
