"""The tables of .state/index.db, and creating, replacing and scrubbing that file."""

from __future__ import annotations

import sqlite3
import time
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from ghost.base.errors import StorageError
from ghost.base.locks import locked
from ghost.memory.languages import LANGUAGES
from ghost.search.documents import KINDS, Passage, embedding_key
from ghost.search.words import TOKENIZER
from ghost.store.database import Database, MemoryDatabase

# Raise the number when the tables, or the splitting, folding or masking of text, change.
FORMAT = f"16, Unicode {unicodedata.unidata_version}"
WORDS_TABLE = f'fts5(title, body, label, tokenize = "{TOKENIZER}")'
# A file's passages have a term for its kind, so that FTS5 can step over a long history of chats.
# No query can spell one, since ø is folded to o.
LABELS = {kind: f"ø{kind}" for kind in KINDS if kind != "chats"}

_SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO meta VALUES ('format', '{FORMAT}'), ('removed', 0), ('not english', 0);

-- A file, which has a path, or a message, which has its seq in ghost.db.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    digest BLOB NOT NULL,
    path TEXT,
    title TEXT,
    stamp TEXT,                        -- see files.stamp; empty while it cannot be trusted
    problem TEXT,
    seq INTEGER,
    chat TEXT,
    speaker TEXT,
    role TEXT,
    time REAL                          -- when it was said, or a file that states no day was saved
);
CREATE UNIQUE INDEX files ON sources (path) WHERE path IS NOT NULL;
CREATE UNIQUE INDEX messages ON sources (seq) WHERE seq IS NOT NULL;
CREATE INDEX problems ON sources (path) WHERE problem IS NOT NULL;

CREATE TABLE names (
    name TEXT NOT NULL,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    rank INTEGER NOT NULL,
    PRIMARY KEY (name, source)
) WITHOUT ROWID;
CREATE INDEX names_by_source ON names (source);

-- What a file can be filtered by: each tag, archetype and day.
CREATE TABLE facets (
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    PRIMARY KEY (key, value, source)
) WITHOUT ROWID;
CREATE INDEX facets_by_source ON facets (source);

-- What the graph shows of a file, as a JSON object.
CREATE TABLE nodes (
    source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    attributes TEXT NOT NULL
);

-- Links are kept unresolved: where one leads changes as other files come and go.
CREATE TABLE links (
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    position INTEGER NOT NULL,
    target TEXT NOT NULL,
    relation TEXT,
    property TEXT,                     -- its key, for a link in front matter
    written TEXT NOT NULL,             -- empty unless it says more than the target
    PRIMARY KEY (source, position)
) WITHOUT ROWID;

-- The graph tables (see graph_index.py): what lists show of each file, and where its links lead.
CREATE TABLE summaries (
    id INTEGER PRIMARY KEY,            -- stays as long as the path does
    path TEXT NOT NULL UNIQUE,
    source INTEGER NOT NULL,
    category TEXT NOT NULL,
    name TEXT NOT NULL,                -- its title, for sorting
    saved REAL NOT NULL,
    day TEXT,                          -- the latest that it states
    url TEXT,
    names TEXT NOT NULL                -- JSON: what a Resolver reads of it
);
CREATE INDEX summaries_by_time ON summaries (category, saved, source);
CREATE INDEX summaries_by_name ON summaries (category, name);
CREATE TABLE link_keys (
    asked INTEGER NOT NULL,            -- 1 if a link in the file spells it, 0 if the file has it
    link_key TEXT NOT NULL,
    file_id INTEGER NOT NULL REFERENCES summaries ON DELETE CASCADE,
    PRIMARY KEY (asked, link_key, file_id)
) WITHOUT ROWID;
CREATE INDEX link_keys_by_file ON link_keys (file_id);
CREATE TABLE edges (
    start INTEGER NOT NULL REFERENCES summaries ON DELETE CASCADE,
    end INTEGER NOT NULL REFERENCES summaries ON DELETE CASCADE,
    type TEXT NOT NULL,
    PRIMARY KEY (start, end, type)
) WITHOUT ROWID;
CREATE INDEX edges_by_end ON edges (end);
-- The files that have changed since the graph tables were updated.
CREATE TABLE graph_pending (path TEXT PRIMARY KEY) WITHOUT ROWID;
-- Those that have changed since their statements were looked at (see runtime/hand_edits.py).
CREATE TABLE edited (number INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE);
CREATE TRIGGER file_added AFTER INSERT ON sources WHEN NEW.path IS NOT NULL BEGIN
    INSERT OR IGNORE INTO graph_pending VALUES (NEW.path);
    INSERT OR REPLACE INTO edited VALUES (NULL, NEW.path);
END;
CREATE TRIGGER file_removed AFTER DELETE ON sources WHEN OLD.path IS NOT NULL BEGIN
    INSERT OR IGNORE INTO graph_pending VALUES (OLD.path);
    INSERT OR REPLACE INTO edited VALUES (NULL, OLD.path);
END;

-- An id is never used twice, so whatever is keyed by it cannot come to describe other text.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    position INTEGER NOT NULL,
    size INTEGER NOT NULL,
    cues INTEGER NOT NULL,
    details INTEGER NOT NULL,
    language INTEGER NOT NULL,         -- its place in LANGUAGES
    key INTEGER NOT NULL,              -- see documents.embedding_key
    text TEXT NOT NULL
);
CREATE INDEX passages_by_source ON passages (source, position);
CREATE INDEX passages_by_key ON passages (key);
CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    UPDATE meta SET value = value + 1 WHERE key = 'removed';
    UPDATE meta SET value = value - 1 WHERE key = 'not english' AND OLD.language;
END;
CREATE TRIGGER passage_added AFTER INSERT ON passages WHEN NEW.language BEGIN
    UPDATE meta SET value = value + 1 WHERE key = 'not english';
END;

-- Made by the model named in meta. The vector is NULL for a text that it cannot read.
CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, key INTEGER UNIQUE, vector BLOB);
-- For each word of the text, the sign bits of its own vector.
CREATE TABLE signs (
    id INTEGER PRIMARY KEY REFERENCES vectors ON DELETE CASCADE,
    english BLOB,                      -- the English vector, and then the words
    words BLOB
);
-- Passages with no row in vectors, and keys whose row may have lost its last passage.
CREATE TABLE waiting (passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE);
CREATE TABLE maybe_unused (key INTEGER PRIMARY KEY);

-- Statements, by their numbers in ghost.db (see statement_index.py).
CREATE TABLE statement_times (number INTEGER PRIMARY KEY, since REAL, until REAL);
CREATE VIRTUAL TABLE statement_words USING {WORDS_TABLE};

CREATE VIRTUAL TABLE words USING {WORDS_TABLE};  -- its rowid is the passage's id
CREATE VIRTUAL TABLE occurrences USING fts5vocab(words, instance);
-- The files' part of that again, since fts5vocab cannot step over a long history of chats.
CREATE VIRTUAL TABLE file_words
    USING fts5(title, body, content = '', columnsize = 0, tokenize = "{TOKENIZER}");
CREATE VIRTUAL TABLE file_occurrences USING fts5vocab(file_words, instance)
"""
_FILE_WORDS = "rowid, title, body FROM words WHERE label IS NOT NULL"
_ADD_FILE_WORDS = f"INSERT INTO file_words (rowid, title, body) SELECT {_FILE_WORDS}"
_UNUSED = "NOT EXISTS (SELECT 1 FROM passages WHERE passages.key = vectors.key)"
_MODEL_KEYS = "('embedder', 'dimensions', 'baseline')"
MAX_COPIED_BYTES, COPY_SECONDS = 256 * 2**20, 60.0
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def is_damage(error: StorageError) -> bool:
    """Whether a new index would help. It would not with a full, locked or read-only disk."""
    cause = error.__cause__
    code = getattr(cause, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)  # none: undecodable text
    return isinstance(cause, sqlite3.DatabaseError) and (code & 0xFF) in _DAMAGE


class IndexFile:
    """An open index.db. Whoever writes to it holds `lock()`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.lock():
            db = self._open_existing()
            if db is None:
                _delete(path)
                db = Database(path, [_SCHEMA])
            self.db = db
            self._inode = path.stat().st_ino

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.path.with_suffix(".writing"))

    def _open_existing(self) -> Database | None:
        if not self.path.exists():
            return None
        db = None
        try:
            db = Database(self.path, [_SCHEMA])
            if db.value("SELECT value FROM meta WHERE key = 'format'") == FORMAT:
                return db
        except StorageError as error:
            if error.__cause__ and not is_damage(error):  # no cause: a later version
                raise
        if db:
            db.close()
        return None

    def is_current(self) -> bool:
        """False once the file was deleted or replaced, by hand or by another process."""
        try:
            return self.path.stat().st_ino == self._inode
        except FileNotFoundError:
            return False

    def discard(self) -> None:
        with self.lock():
            if self.is_current():
                _delete(self.path)
            self.db.close()

    def meta(self, key: str) -> Any:
        return self.db.value("SELECT value FROM meta WHERE key = ?", key)

    def set_meta(self, key: str, value: Any) -> None:
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def passage_counts(self) -> tuple[int, int]:
        """The highest id ever, and how many there are. Counting a million would take 10 ms."""
        ((last, removed),) = self.db.rows(
            "SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'passages'), 0), value"
            " FROM meta WHERE key = 'removed'"
        )
        return last, last - removed

    def add(self, sources: Sequence[tuple[dict[str, Any], list[Passage]]]) -> range:
        """Store sources, each given as its columns and passages. Returns their ids."""
        first = (self.db.value("SELECT max(id) FROM sources") or 0) + 1
        ids = range(first, first + len(sources))
        if not sources:
            return ids
        columns = list(sources[0][0])
        self.db.execute_many(
            f"INSERT INTO sources (id, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})",
            [(source, *row.values()) for source, (row, _) in enumerate(sources, first)],
        )
        last, _ = self.passage_counts()
        owned = [(source, p) for source, (_, parts) in enumerate(sources, first) for p in parts]
        labels = {n: r.get("title", r.get("speaker")) for n, (r, _) in enumerate(sources, first)}
        self.db.execute_many(
            "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    *(n, source, p.position, p.size, p.cues, p.details),
                    *(LANGUAGES.index(p.language), embedding_key(labels[source], p.text), p.text),
                )
                for n, (source, p) in enumerate(owned, last + 1)
            ],
        )
        self.db.execute(
            "INSERT INTO waiting SELECT id FROM passages WHERE id > ?"
            " AND NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.key = passages.key)",
            last,
        )
        self.db.execute_many(
            "INSERT INTO words (rowid, title, body, label) VALUES (?, ?, ?, ?)",
            [
                (n, p.title_terms, p.terms, LABELS.get(sources[source - first][0]["kind"]))
                for n, (source, p) in enumerate(owned, last + 1)
            ],
        )
        self.db.execute(f"{_ADD_FILE_WORDS} AND rowid > ?", last)
        return ids

    def remove(self, sources: Iterable[int]) -> None:
        rows = [(source,) for source in sources]
        owned = "rowid IN (SELECT id FROM passages WHERE source = ?)"
        self.db.execute_many(
            "INSERT INTO file_words (file_words, rowid, title, body)"
            f" SELECT 'delete', {_FILE_WORDS} AND {owned}",
            rows,
        )
        self.db.execute_many(f"DELETE FROM words WHERE {owned}", rows)
        self.db.execute_many(
            "INSERT OR IGNORE INTO maybe_unused SELECT key FROM passages JOIN vectors USING (key)"
            " WHERE source = ?",
            rows,
        )
        self.db.execute_many("DELETE FROM sources WHERE id = ?", rows)

    def prune(self, *, everywhere: bool = False) -> None:
        """Drop the vectors of removed text. Not done on removal: most of an edited file returns."""
        if everywhere or self.db.value("SELECT 1 FROM maybe_unused LIMIT 1"):
            scope = "" if everywhere else "key IN maybe_unused AND"
            with self.lock(), self.db.transaction():
                self.db.execute(f"DELETE FROM vectors WHERE {scope} {_UNUSED}")
                self.db.execute("DELETE FROM maybe_unused")

    def renewed(self) -> IndexFile:
        """An empty index in this one's place, with as many of its vectors as can be read."""
        with closing(self.db):
            with self.lock():
                if self.is_current():
                    _delete(self.path)  # it stays readable for as long as it is open
            new = IndexFile(self.path)
            with new.lock(), suppress(StorageError):
                if new.meta("embedder") is None:
                    self._copy_vectors(new)
        return new

    def _copy_vectors(self, new: IndexFile) -> None:
        with new.db.transaction():
            for key, value in self.db.rows(f"SELECT * FROM meta WHERE key IN {_MODEL_KEYS}"):
                new.set_meta(key, value)
        last = 0
        sql = "SELECT * FROM vectors JOIN signs USING (id) WHERE id > ? ORDER BY id LIMIT 2000"
        while rows := self.db.rows(sql, last):
            with new.db.transaction():
                new.db.execute_many("INSERT INTO vectors VALUES (?, ?, ?)", [r[:3] for r in rows])
                signs = [(row[0], *row[3:]) for row in rows]
                new.db.execute_many("INSERT INTO signs VALUES (?, ?, ?)", signs)
            last = rows[-1]["id"]

    def scrub(self) -> None:
        """Leave no byte of removed text: FTS5 keeps deleted words, and the log keeps old pages."""
        self.prune(everywhere=True)
        with self.lock():
            self.db.execute("INSERT INTO words (words) VALUES ('rebuild')")
            with self.db.transaction():
                self.db.execute("INSERT INTO file_words (file_words) VALUES ('delete-all')")
                self.db.execute(_ADD_FILE_WORDS)
            self.db.execute("VACUUM")
            if self.db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StorageError(
                    f"Another program is reading {self.path}, so removed text is still in its "
                    "log. Close that program and try again."
                )


class IndexCopy(IndexFile):
    """Stands in, in memory, where index.db cannot be written. It starts empty if that is large."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._expires = time.monotonic() + COPY_SECONDS
        with suppress(OSError, StorageError):
            if path.stat().st_size <= MAX_COPIED_BYTES:
                self.db = MemoryDatabase(path, path)
                if self.meta("format") == FORMAT:
                    return
        self.db = empty = MemoryDatabase(path, None)
        empty.create(_SCHEMA)

    def lock(self) -> AbstractContextManager[None]:
        return nullcontext()

    def is_current(self) -> bool:
        return time.monotonic() < self._expires

    def discard(self) -> None:
        self.db.close()


def _delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
