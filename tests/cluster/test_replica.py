"""Packs, with a dictionary for a bucket."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from ghost.cluster.heads import Pack
from ghost.cluster.replica import Replica


class Store:
    def __init__(self):
        self.packs, self.contents, self.uploaded = [], {}, []

    def commit(self, replica):
        change = replica.change(whole=False)
        pack = Pack(str(len(self.contents)), "", len(change.content))
        self.contents[pack], self.packs = change.content, [*self.packs[: change.kept], pack]
        self.uploaded.append(pack.size)
        replica.accept(change, pack)

    def pull(self, replica):
        assert replica.pull(self.packs, self.contents.get)


def sql(replica, statement, *values):
    with closing(sqlite3.connect(replica.root / ".state/ghost.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        return db.execute(statement, values).fetchall()


def state(replica):
    files = {file.name: file.read_bytes() for file in (replica.root / "notes").iterdir()}
    return files, sql(replica, "SELECT * FROM t")


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def first(tmp_path, store):
    replica = Replica(tmp_path / "first")
    for folder in (".state", "notes"):
        (replica.root / folder).mkdir(parents=True)
    sql(replica, "PRAGMA journal_mode = WAL")
    sql(replica, "CREATE TABLE t (text)")
    sql(replica, "INSERT INTO t VALUES (?)", bytes(400_000))
    store.commit(replica)
    return replica


@pytest.mark.parametrize("seed", range(3))
def test_each_copy_comes_to_the_last_commit_from_wherever_it_was(tmp_path, store, first, seed):
    chance = random.Random(seed)
    replicas, committed = [first, Replica(tmp_path / "b"), Replica(tmp_path / "c")], state(first)
    for step in range(60):
        store.pull(replica := chance.choices(replicas, [6, 3, 1])[0])
        assert state(replica) == committed
        replica.begin()
        note = replica.root / "notes" / f"{chance.randrange(5)}.md"
        note.unlink(missing_ok=True)
        if chance.random() < 0.6:
            note.write_bytes(chance.randbytes(step))
        if chance.random() < 0.85:
            sql(replica, "INSERT INTO t VALUES (?)", chance.randbytes(chance.choice([9, 9000])))
        else:
            sql(replica, "DELETE FROM t WHERE rowid > 1 AND rowid % 2")
            sql(replica, "VACUUM")
        if chance.random() < 0.8:
            store.commit(replica)
            committed = state(replica)


def test_uploads_are_in_proportion_to_the_changes_and_packs_stay_few(store, first):
    for _ in range(100):
        sql(first, "INSERT INTO t VALUES (?)", bytes(300))
        store.commit(first)
        assert len(store.packs) <= 5
    assert sum(store.uploaded[1:]) / 100 < store.uploaded[0] / 15


def test_a_wipe_is_known_before_it_takes_any_file(first, monkeypatch):
    known, unlink = [], os.unlink
    monkeypatch.setattr(
        os, "unlink", lambda *a, **more: known.append(first.is_wiped) or unlink(*a, **more)
    )
    assert not first.is_wiped
    shutil.rmtree(first.folder)
    assert known and all(known)
