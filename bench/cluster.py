"""The cluster on real Temporal and SeaweedFS (`make servers`), with a scripted model and judge.

    python bench/cluster.py faults [--users 1000] [--kills 200] [--no-fence]
    python bench/cluster.py scaling
    python bench/cluster.py costs

`faults` sends each user two chats through two servers, while three workers reflect on them.
Meanwhile it kills and freezes those processes, wipes their caches, and restarts Temporal and
SeaweedFS. With --no-fence, heads are written unconditionally, and it must find faults.

`scaling` has a model that takes 1 s, and one turn at a time in each worker. The estimate for a
million users multiplies the figures of `costs` by 100,000 users a day, each with 40 messages, 20
contexts, 4 turns that wait 20 s for a model, and 2 new machines, averaged over the day.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx

import ghost.runtime.judge
from ghost import Config, GhostPool, Reply, Request, ToolCall
from ghost.base.config import Cluster, Limits, Search
from ghost.base.http_server import listen
from ghost.cluster.bucket import Bucket
from ghost.memory.judge.stand_in import StandIn
from ghost.pool.users import key_of
from ghost.web.pool_app import create_pool_app

sys.path.append(str(Path(__file__).parents[1] / "examples/cluster"))
from local_cluster import Servers

MARK = re.compile(r"zq\d+x\d")  # the user's number, and the chat's
CHATS = 2
TIMEOUT_SECONDS = 3
RACE_SECONDS = 5
BACKLOG = 24  # clients wait for the workers, so that faults hit runs from first to last
QUIET = datetime.now(UTC) - timedelta(days=30)  # due at once, and too old for the night's review
ghost.runtime.judge.Entailment = lambda *_: StandIn()
processes = multiprocessing.get_context("forkserver")
# So that a restart costs little.
processes.set_forkserver_preload(
    [
        "ghost.pool.pool",
        "ghost.pool.clustered",
        "ghost.web.pool_app",
        "httpx",
        "uvicorn",
        "ghost.search.ranker",
        "ghost.web.markdown",
        "jsonschema",
        "ruamel.yaml",
        "yaml",
    ]
)


def await_file(file: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.05)


def model(request: Request, seconds: float = 0, signs: Path | None = None) -> Reply | str:
    """With `signs`, the run on a user's first chat lasts until their second is acknowledged."""
    time.sleep(seconds)
    if request.turns[-1].role == "tool":
        return "Done."
    mark = MARK.findall(request.turns[-1].content)[-1]
    if signs and mark.endswith("x0"):
        (signs / f"asked {mark}").touch()
        await_file(signs / f"acknowledged {mark[:-1]}1", RACE_SECONDS)
    return Reply(tool_calls=(ToolCall("a", "diary_append", {"summary": f"Fired {mark}."}),))


@dataclass
class Node:
    """A worker, or with a port a server."""

    folder: Path
    config: Config
    port: int | None = None
    seconds: float = 0.05  # for each answer of the model
    has_fence: bool = True
    signs: Path | None = None

    def start(self) -> None:
        self.process = processes.Process(target=Node.main, args=(replace(self),), daemon=True)
        self.process.start()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()

    def main(self) -> None:
        os.dup2(os.open(f"{self.folder}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
        pool = GhostPool(self.folder, config=self.config)
        pool.add_model(lambda request: model(request, self.seconds, self.signs), metered=False)
        if not self.has_fence:
            Bucket.swap = lambda bucket, name, data, _: bucket.put(name, data) or True
        if self.port:
            with listen(create_pool_app(pool), self.port):
                threading.Event().wait()
        pool.serve()


def configured(servers: Servers, prefix: str, slots: int, timeout: float = 30) -> Config:
    os.environ.update(servers.keys)
    cluster = Cluster(**servers.settings(prefix), timeout_seconds=timeout)
    search, limits = Search(embeddings=False), Limits(parallel_runs=slots)
    return Config(timezone="UTC", search=search, limits=limits, cluster=cluster)


def free_port() -> int:
    while True:
        with socket.socket() as trial, suppress(OSError):
            trial.bind(("127.0.0.1", port := random.randrange(10_000, 12_000)))
            return port


def is_waiting(pool: GhostPool, user: str) -> bool:
    head = pool._users._heads.get(key_of(user))
    return bool(head and head.wake is not None and head.wake < time.time() + 100)


def await_turns(pool: GhostPool, users: list[str], patience: float = 300) -> None:
    for user in users:
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with suppress(ghost.StorageError):  # the bucket is restarting
                if not is_waiting(pool, user):
                    break
            time.sleep(0.2)


class Clients:
    def __init__(self, ports: list[int], key: str, signs: Path) -> None:
        self.acknowledged = 0
        self.unseen: list[str] = []
        self.errors: Counter[int] = Counter()
        self._ports = ports
        self._signs = signs
        self._http = httpx.Client(headers={"authorization": f"Bearer {key}"}, trust_env=False)

    def talk(self, number: int) -> None:
        """The second chat arrives while the first is reflected on."""
        for chat in range(CHATS):
            mark, (here, there) = f"zq{number}x{chat}", random.sample(self._ports, 2)
            user = {"user": f"user {number}"}
            said = {
                "chat": f"chat {chat}",
                "id": "m",
                "role": "user",
                "content": f"I fired {mark}.",
            }
            self._call(here, "POST", "record", json=said | user | {"time": QUIET.isoformat()})
            self.acknowledged += 1
            (self._signs / f"acknowledged {mark}").touch()
            hits = self._call(there, "GET", "search", params=user | {"q": mark, "in": "chats"})
            if not any(mark in hit["text"] for hit in hits):
                self.unseen.append(mark)
            await_file(self._signs / f"asked zq{number}x0", RACE_SECONDS)

    def _call(self, port: int, method: str, name: str, **options: Any) -> Any:
        while True:
            with suppress(httpx.TransportError):
                address = f"http://127.0.0.1:{port}/api/{name}"
                answer = self._http.request(method, address, timeout=60, **options)
                if answer.status_code < 500:
                    return answer.raise_for_status().json()
                self.errors[answer.status_code] += 1
            time.sleep(0.3)


def check(pool: GhostPool, number: int) -> Counter[str]:
    own, faults = [f"zq{number}x{chat}" for chat in range(CHATS)], Counter()
    with pool.reading(f"user {number}") as user:
        said = " ".join(m.content for chat in user.chats() for m in user.messages(chat.id))
        diary = " ".join(file.read_text() for file in user.workspace.glob("diary/*.md"))
        done = " ".join(f"zq{number}x{r.chat[-1]}" for r in user.runs() if r.status == "done")
        files = [file for file in user.workspace.rglob("*") if file.is_file()]
        everything = b" ".join(file.read_bytes() for file in files).decode(errors="replace")
    for what, text in (("message", said), ("diary entry", diary), ("run", done)):
        for mark in own:
            if (times := text.count(mark)) != 1:
                faults[f"{what} {'doubled' if times else 'lost'}"] += 1
    if set(MARK.findall(everything)) - set(own):
        faults["another user's text"] += 1
    return faults


def resume(pid: int) -> None:
    with suppress(ProcessLookupError):  # it was killed meanwhile
        os.kill(pid, signal.SIGCONT)


def faults(servers: Servers, folder: Path, options: argparse.Namespace) -> int:
    config, made = configured(servers, "faults", 2, TIMEOUT_SECONDS), Counter()
    (signs := folder / "signs").mkdir()
    ports = [None, None, None, free_port(), free_port()]
    nodes = [
        Node(folder / f"node-{number}", config, port, has_fence=not options.no_fence, signs=signs)
        for number, port in enumerate(ports)
    ]
    planned = ["kill"] * options.kills + ["freeze", "wipe"] * (options.kills // 5)
    planned += ["temporal", "weed"] * math.ceil(options.kills / 100)
    random.shuffle(planned)
    users = [f"user {number}" for number in range(options.users)]

    def upset(fault: str) -> None:
        node = random.choice(nodes)
        if fault == "kill":
            node = random.choice([node, *nodes[:3]])
            node.kill()
            node.start()
        elif fault == "freeze":
            process = random.choice(nodes[:3]).process
            os.kill(process.pid, signal.SIGSTOP)
            threading.Timer(2.5 * TIMEOUT_SECONDS, resume, [process.pid]).start()
        elif fault == "wipe":
            shutil.rmtree(node.folder / ".pool/cache", ignore_errors=True)
        else:
            servers.kill(fault)
            servers.start(fault)
        made[fault] += 1
        if not made.total() % 20:
            print(f"{made.total()} of {len(planned)} faults made", file=sys.stderr)

    with GhostPool(folder / "checker", config=config) as pool, ExitStack() as running:
        for node in nodes:
            node.start()
            running.callback(node.kill)
        clients = Clients(ports[3:], pool.admin_key(), signs)

        def talk(number: int) -> None:
            await_turns(pool, users[max(number - BACKLOG, 0) : max(number - BACKLOG + 1, 0)])
            clients.talk(number)

        with ThreadPoolExecutor(8) as threads:
            talks = [threads.submit(talk, number) for number in range(options.users)]
            while not all(talk.done() for talk in talks) or made.total() < len(planned):
                if made.total() < len(planned) * clients.acknowledged / (CHATS * options.users):
                    upset(planned[made.total()])
                for node in nodes:
                    if not node.process.is_alive():  # it started while a server was down
                        node.start()
                time.sleep(random.uniform(0, 0.2))
                if any(talk.done() and talk.exception() for talk in talks):
                    break
        for talk in talks:
            talk.result()
        await_turns(pool, users, 20 if options.no_fence else 300)
        found = sum((check(pool, number) for number in range(options.users)), Counter())
    found["write unseen by the next read"] = len(clients.unseen)
    history = b"".join(file.read_bytes() for file in servers.folder.glob("temporal.db*"))
    found["text in Temporal"] = history.count(b"I fired") + history.count(b"Fired zq")
    print(f"{options.users:,} users, {clients.acknowledged:,} messages; {dict(made)}")
    print(f"Errors that clients got and retried, by status: {dict(clients.errors)}")
    print(f"Faults found: {dict(+found) or 'none'}")
    return int(bool(+found) != options.no_fence)


def scaling(servers: Servers, folder: Path, options: argparse.Namespace) -> int:
    """Each worker takes one turn at a time, and a run asks the model twice."""
    rates = {}
    for count in (1, 4):
        config = configured(servers, f"scaling-{count}", 1)
        nodes = [Node(folder / f"{count}-{n}", config, seconds=1) for n in range(count)]
        users = [f"user {number}" for number in range(count * (options.runs + 1))]
        with GhostPool(folder / "client", config=config) as pool, ExitStack() as running:
            for user in users:
                pool.user(user).record("chat", "user", "I fired zq0x0.", time=QUIET)
            for node in nodes:
                node.start()
                running.callback(node.kill)
            await_turns(pool, users)
            runs = [run for user in users for run in pool.user(user).runs()]
        assert [run.status for run in runs] == ["done"] * len(users)
        ends = sorted(run.ended for run in runs)[count - 1 :]  # a first run loads Python modules
        rates[count] = (len(ends) - 1) / (ends[-1] - ends[0]).total_seconds()
        print(f"Workers: {count}. Runs a second: {rates[count]:.2f}")
    print(f"Four do {rates[4] / rates[1]:.1f} times the work of one")
    return int(rates[4] < 3 * rates[1])


def costs(servers: Servers, folder: Path, options: argparse.Namespace) -> int:
    """For one user who has 2,000 messages."""
    config, counts = configured(servers, "costs", 1), Counter()

    def count(name: str) -> None:
        real = getattr(Bucket, name)

        def counted(bucket: Bucket, *arguments: Any, **more: Any) -> Any:
            result = real(bucket, *arguments, **more)
            if threading.current_thread().name != "ghost-cache":
                counts[name] += len(arguments[0]) if name == "delete" else 1
                counts["KB up"] += len(arguments[1]) / 1024 if name in ("put", "swap") else 0
                counts["KB down"] += len(result.data) / 1024 if name == "get" and result else 0
            return result

        setattr(Bucket, name, counted)

    def cpu() -> float:
        kinds = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        return sum(sum(resource.getrusage(kind)[:2]) for kind in kinds)

    def measure(what: str, work: Callable[[int], object], times: int) -> None:
        counts.clear()
        began, walls = cpu(), []
        for number in range(times):
            walls.append(time.perf_counter())
            work(number)
            walls[-1] = time.perf_counter() - walls[-1]
        each = ", ".join(f"{total / times:.1f} {name}" for name, total in counts.items() if total)
        spent, wall = (cpu() - began) * 1000 / times, statistics.median(walls) * 1000
        print(f"{what}: {wall:.0f} ms, {spent:.0f} ms of CPU; {each}")

    def sentence() -> str:
        return " ".join(random.choices(words, k=40))

    for name in ("get", "put", "swap", "names", "delete"):
        count(name)
    words = re.findall(r"[a-z]+", (Path(__file__).parents[1] / "docs/memory.md").read_text())
    with GhostPool(folder / "one", config=config) as pool:
        pool.add_model(model, metered=False)
        user = pool.user("ann")
        past = folder / "past.jsonl"
        line = '{"chat": "old %d", "role": "user", "content": "%s"}\n'
        past.write_text("".join(line % (number // 20, sentence()) for number in range(2000)))
        user.import_chats(past)
        user.context("memory")
        measure("record", lambda _: user.record("today", "user", sentence()), 100)
        measure("context", lambda _: user.context(sentence()[:60]), 50)
        for number in range(10):
            user.record(f"quiet {number}", "user", f"I fired zq0x{number}.", time=QUIET)
        measure("a turn with one run", lambda _: pool._users._turn(key_of("ann")), 10)
        assert [run.status for run in user.runs()] == ["done"] * 10
        with GhostPool(folder / "two", config=config) as other:
            measure("context on a new machine", lambda _: other.user("ann").context("memory"), 1)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", choices=("faults", "scaling", "costs"))
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--no-fence", action="store_true")
    parser.add_argument("--runs", type=int, default=8, help="for each worker, in `scaling`")
    parser.add_argument("--folder", type=Path, help="a new one, in which to keep the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        with Servers(folder / "servers") as servers:
            return globals()[options.bench](servers, folder, options)


if __name__ == "__main__":
    sys.exit(main())
