"""`ghost serve --users`."""

import io
import re
import subprocess
import sys
import zipfile

import httpx
import pytest
from command import ghost
from harness import LATER, T0, text_of

from ghost import Reply
from ghost.base.http_server import listen
from ghost.web.pool_app import create_pool_app

MESSAGE = {"chat": "kiln", "role": "user", "content": "We fire at cone 6.", "time": T0.isoformat()}
QUESTION = {"model": "default", "messages": [{"role": "user", "content": "Which tea do I like?"}]}


@pytest.fixture
def pool(make_pool):
    return make_pool(daily_tokens=50_000)


@pytest.fixture
def admin(pool):
    with (
        listen(create_pool_app(pool), 0) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        client.headers.update(bearer(pool.admin_key()))
        yield client


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def found(answer):
    return [hit["text"] for hit in answer.raise_for_status().json()]


def test_the_admin_names_the_user_by_field_header_or_query(admin):
    admin.post("/api/record", json=MESSAGE | {"user": "inês"}).raise_for_status()
    header = {"x-ghost-user": "inês".encode()}
    assert found(admin.get("/api/search?q=cone", headers=header)) == [MESSAGE["content"]]
    assert found(admin.get("/api/search?q=cone&user=inês")) == [MESSAGE["content"]]
    assert found(admin.get("/api/search?q=cone&user=bo")) == []
    unfilled = admin.post("/api/record", json=MESSAGE, headers={"x-ghost-user": "{{USER_ID}}"})
    assert unfilled.status_code == 400
    assert admin.get("/api/users").json() == ["inês"]
    assert admin.get("/v1/models").json()["data"]
    for named, problem in (
        ({}, "needs a user"),
        ({"json": MESSAGE | {"user": ""}}, "not empty"),
        ({"json": MESSAGE | {"user": ["bo"]}}, "must be a string"),
        ({"json": MESSAGE | {"user": "bo"}, "headers": header}, "more than one"),
    ):
        answer = admin.post("/api/record", **{"json": MESSAGE} | named)
        assert (answer.status_code, problem in answer.json()["error"]) == (400, True)


@pytest.mark.parametrize("stream", [False, True])
def test_the_drop_in_endpoint_gives_each_user_their_own_memory(pool, admin, stream):
    pool.user("ann").remember("Likes oolong tea.")
    pool.play = lambda request: "Oolong." if "oolong" in text_of(request) else "No idea."
    for user, reply in (("ann", "Oolong."), ("bo", "No idea.")):
        body = QUESTION | {"user": user, "stream": stream}
        assert reply in admin.post("/v1/chat/completions", json=body).text
        (chat,) = pool.user(user).chats()
        assert pool.user(user).messages(chat.id)[-1].content == reply
    assert admin.post("/v1/chat/completions", json=QUESTION).status_code == 400


def test_a_token_reaches_its_own_memory_and_page_until_it_is_revoked(pool, admin):
    admin.post("/api/record", json=MESSAGE | {"user": "bo"})
    first, second = (
        admin.post("/api/users/token", json={"user": "ann"}).json()["token"] for _ in range(2)
    )
    own = bearer(first)
    assert found(admin.get("/api/search?q=cone", headers=own)) == []
    assert admin.get("/api/search?q=cone&user=bo", headers=own).status_code == 403
    for path in ("/api/users", "/metrics", "/api/users/export"):
        assert admin.get(path, headers=own).status_code == 403
    for path in ("/api/users/token", "/api/users/revoke", "/api/users/delete"):
        assert admin.post(path, headers=own).status_code == 403
    for path in ("/", "/memory", "/memory/graph", "/chat", "/runs", "/schedule"):
        page = admin.get(path, headers=own).raise_for_status().text
        assert "kiln" not in page and 'href="/settings"' not in page
    for path in ("/settings", "/drift"):
        assert admin.get(path, headers=own).status_code == 404
    assert admin.post("/settings", headers=own, data={"hour": "5"}).status_code == 404
    assert admin.get(f"/?token={first}").status_code == 200

    admin.post("/api/users/revoke", json={"user": "ann", "token": first}).raise_for_status()
    assert [admin.get("/", headers=bearer(t)).status_code for t in (first, second)] == [401, 200]
    ghost("users", "revoke", pool.folder, "ann")
    for wrong in (second, second[:32], "x"):
        assert admin.get("/api/status", headers=bearer(wrong)).status_code == 401


def test_a_user_chats_on_their_page_within_their_budget(pool, admin):
    own = bearer(pool.new_token("ann")) | {"accept": "application/json"}
    pool.play = lambda request: Reply("Hello.", tokens_in=50_000, tokens_out=5)
    state = admin.post("/chat/send", data={"text": "Hi.", "id": "m1"}, headers=own).json()
    while not state["kind"]:
        state = admin.get(f"/chat/reply?id=m1&version={state['version']}", headers=own).json()
    assert [m.content for m in pool.user("ann").messages(state["chat"])] == ["Hi.", "Hello."]
    assert admin.post("/chat/send", data={"text": "More."}, headers=own).status_code == 429
    assert admin.post("/v1/chat/completions", json=QUESTION, headers=own).status_code == 429


def test_export_delete_health_and_metrics(pool, admin):
    admin.post("/api/record", json=MESSAGE | {"user": "ann"})
    pool.tick(LATER)
    metrics = admin.get("/metrics").text
    assert 'ghost_runs_total{agent="chat-reflection",status="done"} 1.0' in metrics
    assert 'ghost_request_seconds_count{route="/api/record",status="200"} 1.0' in metrics
    assert "ghost_users 1.0" in metrics and "ann" not in metrics
    names = zipfile.ZipFile(io.BytesIO(admin.get("/api/users/export?user=ann").content)).namelist()
    assert {".state/ghost.db", "agents/crontab.lua", "diary/2026-03-10.md"} <= set(names)
    assert admin.post("/api/users/delete", json={"user": "ann", "chat": "kiln"}).status_code == 400
    assert admin.post("/api/users/delete", json={"user": "ann"}).json() == {"deleted": True}
    del admin.headers["authorization"]
    assert admin.get("/health", headers={"host": "node-7"}).json() == {"status": "ok"}
    assert admin.get("/metrics").status_code == 401
    assert admin.get("/static/ghost.css").status_code == 200


def test_the_command_prints_its_address_with_the_admin_key(tmp_path):
    command = [sys.executable, "-m", "ghost", "serve", "--users", tmp_path / "pool", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, key = re.match(r"(.*)/\?token=(\w+)", server.stdout.readline()).groups()
            with httpx.Client(headers=bearer(key), trust_env=False, timeout=60) as client:
                assert client.get(f"{address}/api/users").json() == []
        finally:
            server.terminate()
    assert server.returncode == 0
