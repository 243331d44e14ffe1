"""The index over a workspace's files and chats. It is derived, and repairs itself."""

from __future__ import annotations

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, tzinfo
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, TypeVar

from ghost.base.clock import system_clock
from ghost.base.embedding import Embedder
from ghost.base.errors import InputError, StorageError
from ghost.base.secrets import mask
from ghost.base.workspace import Workspace
from ghost.memory.periods import beside_event, phrases
from ghost.search import file_index, graph_index, typeahead
from ghost.search.chat_index import ChatIndexer, digest
from ghost.search.database import IndexCopy, IndexFile, is_damage
from ghost.search.documents import (
    KINDS,
    TITLE_CHARS,
    ParsedNote,
    Passage,
    kind_of,
    read_message,
    read_note,
)
from ghost.search.embeddings import Embeddings, Indexed
from ghost.search.filters import Filter
from ghost.search.hits import Hit, staged_text, stored_text
from ghost.search.locations import Locator
from ghost.search.parsed_query import Query
from ghost.search.statement_index import StatementIndex, wipe
from ghost.search.words import name_key, query_words
from ghost.store.database import Database, is_unwritable
from ghost.store.searchable_messages import ChatReadError

if TYPE_CHECKING:
    from ghost.search.graph import Graph
    from ghost.search.ranker import Ranker, Ranking

__all__ = ["KINDS", "Hit", "Index"]

# Above this many files and with no watch, a scan of the folders is trusted for a second.
MANY_FILES = 500
SCAN_SECONDS = 1.0
SEARCH_BATCHES = 3  # of messages that a search indexes before it answers
IDLE_SECONDS = 60.0  # then `release_idle` frees the arrays that ranking uses

FILE_KINDS = [kind for kind in KINDS if kind != "chats"]

T = TypeVar("T")
# Keywords alone; with the embeddings that there are; or making some more first.
Effort = Literal["keywords", "stored", "filling"]


class Index:
    """Safe to share between threads. Other processes may use the same workspace."""

    def __init__(
        self,
        workspace: Workspace,
        db: Database,
        warn: Callable[[str], None],
        zone: tzinfo = UTC,
        embedder: Embedder | None = None,
        operator: Collection[str] = (),
    ) -> None:
        self._root = workspace.root
        self._path = workspace.state / "index.db"
        self._chats = ChatIndexer(db.path)
        self._locator = Locator(workspace, self._chats, zone)
        self._warn = warn
        self._lock = threading.RLock()
        self._file: IndexFile | None = None
        self._next_scan = 0.0
        self._files = file_index.FileIndexer(workspace)
        self._warned: set[str] = set()
        self._zone, self._operator = zone, operator
        self._ranker: Ranker | None = None
        self._last_search = 0.0
        self._caught_up: IndexFile | None = None
        self.statements = StatementIndex(self._use)
        self.embeddings = Embeddings(embedder, self._use, warn) if embedder else None

    def search(
        self,
        query: str,
        *,
        within: Sequence[str] | Filter | None = None,
        limit: int = 10,
        staged: Mapping[str, str | None] = MappingProxyType({}),
        effort: Effort = "stored",
    ) -> list[Hit]:
        """The best passage of each matching file and message, best first.

        `staged` maps paths to text that stands in for the file, or to None for a deleted one.
        """
        only = within if isinstance(within, Filter) else Filter.of(within)
        kinds = list(only.kinds)
        staged = {p: text if text and only.admits(p, text) else None for p, text in staged.items()}
        if limit < 0:
            raise InputError(f"The limit of a search cannot be negative, and is {limit}.")
        parsed = Query.parse(query, self._today())
        if not parsed.words or not limit:
            return []
        beside = beside_event(parsed.text)
        if beside and (day := self._day_of(beside.event, only, effort)):
            parsed = parsed.beside(beside, day)

        embeddings = None if effort == "keywords" else self.embeddings
        if embeddings and effort == "filling":
            embeddings.begin()
        self._use(lambda index: self._catch_up(index, kinds, parsed.words))
        if embeddings and effort == "filling":
            embeddings.slice()
        notes = {path: read_note(path, text) for path, text in staged.items() if text is not None}

        def gather(index: IndexFile) -> Ranking:
            from ghost.search.ranker import Ranking

            if index is not self._caught_up:  # it was replaced a moment ago
                self._catch_up(index, kinds, parsed.words)
            return Ranking(self._ranker_of(index), parsed, only, notes)

        early, embedded = None, None
        if embeddings and embeddings.usable() and self._use(embeddings.owns):
            embeddings.begin()  # the model loads while the passage cache does
            wording = self._use(lambda index: self._ranker_of(index).wording(parsed, only))
            embeddings.begin(wording)
            early = self._use(gather)
            embedded = embeddings.query(wording)  # with no lock held: a server may be slow

        def find(index: IndexFile) -> list[Hit]:
            ranking = early if early and early.is_current(self._ranker_of(index)) else gather(index)
            hits, outdated = self._hits(index, ranking.best(embedded), limit, staged, notes)
            if outdated:
                self._scan(index, now=True)
                self._chats.update(index, reconcile="chats" in outdated)
                hits, _ = self._hits(index, gather(index).best(embedded), limit, staged, notes)
            return [self._locator.add(hit, staged) for hit in hits]

        return self._use(find)

    def _today(self) -> date:
        return system_clock().astimezone(self._zone).date()

    def _day_of(self, event: str, only: Filter, effort: Effort) -> date | None:
        """When something happened, by its own words or by those of the best hit for it."""
        text, day = event, self._today()
        if not phrases(event, day):
            within = Filter(only.kinds)
            hits = (
                []
                if beside_event(event)
                else self.search(event, within=within, limit=1, effort=effort)
            )
            if not hits:
                return None
            text, day = hits[0].text, self._locator.day(hits[0])
        for phrase in phrases(text, day):
            if phrase.period and phrase.period.unit == "day":
                period = (
                    phrase.period.in_year(day.year) if phrase.kind == "yearly" else phrase.period
                )
                return period.first if period else day
        return None if text is event else day

    def embed(
        self, *, seconds: float = math.inf, pace: str = "bulk", stop: Callable[[], bool] = bool
    ) -> Indexed:
        """Catch up, and embed what waits. A failure of the model is in the result."""
        deadline = time.monotonic() + seconds
        # A batch at a time, so that searches are answered in between.
        while not self._use(lambda index: self._chats.update(index, batches=1)):
            if stop() or time.monotonic() > deadline:
                break
        self._use(lambda index: self._catch_up(index, FILE_KINDS))
        if self.embeddings and (pace != "background" or self.embeddings.possible()):
            return self.embeddings.fill(seconds=seconds, pace=pace, stop=stop)
        return Indexed(self._use(lambda index: index.passage_counts()[1]), 0)

    def before(self, hit: Hit) -> Hit | None:
        """The end of the message that a message follows."""
        with self._lock:
            message = self._chats.before(hit.chat, hit.message)
            passages = message and read_message(message["name"], message["content"])
            if not message or not passages:
                return None
            return self._locator.add(
                replace(hit, message=message["id"], text=passages[-1].text), {}
            )

    def release_idle(self) -> None:
        if self.embeddings:
            self.embeddings.release_idle()
        with self._lock:
            if time.monotonic() > self._last_search + IDLE_SECONDS:
                self._drop_ranker()

    def notes_starting(self, start: str) -> dict[str, str]:
        """Each name, as `name_key` gives it, that starts so, and the path of its note."""

        def find(index: IndexFile) -> dict[str, str]:
            self._scan(index)
            sql = "SELECT name, path FROM names JOIN sources ON id = source "
            sql += "WHERE name BETWEEN ? AND ?"
            return dict(map(tuple, index.db.rows(sql, start, start + "\U0010ffff")))

        return self._use(find)

    def paths(self, only: str | None = None) -> list[str]:
        """Of every indexed file, or of that one if it is indexed."""
        if only is None:
            return self._column("SELECT path FROM sources WHERE path IS NOT NULL")
        return self._column("SELECT path FROM sources WHERE path = ?", only)

    def paths_starting(self, start: str) -> list[str]:
        """The notes with a name that starts so, namesakes included."""
        sql = "SELECT path FROM names JOIN sources ON id = source WHERE name BETWEEN ? AND ?"
        return self._column(sql, start, start + "\U0010ffff")

    def paths_within(self, only: Filter, limit: int = -1) -> list[str]:
        """Of the files that pass a filter, the last indexed first."""
        condition, values = only.sql()
        sql = f"SELECT path FROM sources WHERE path IS NOT NULL AND {condition or 1}"
        return self._column(f"{sql} ORDER BY id DESC LIMIT {limit}", *values)

    def _column(self, sql: str, *values: str) -> list[str]:
        def find(index: IndexFile) -> list[str]:
            self._scan(index)
            return index.db.column(sql, *values)

        return self._use(find)

    def find_note(self, title: str) -> str | None:
        """The path of the note with this file name, title or alias, or with this path."""
        ending = f"/{name_key(title).removesuffix('.md')}.md"

        def look_up(index: IndexFile) -> list[str]:
            if paths := named(index, title):
                return paths
            namesakes = named(index, ending.rpartition("/")[2].removesuffix(".md"))
            return sorted((p for p in namesakes if f"/{name_key(p)}".endswith(ending)), key=len)

        def named(index: IndexFile, name: str) -> list[str]:
            return index.db.column(
                "SELECT path FROM names JOIN sources ON id = source WHERE name = ?"
                " ORDER BY path NOT GLOB 'notes/*', path NOT LIKE 'notes/Ghost/%',"
                " rank, length(path), path",
                name_key(name),
            )

        def find(index: IndexFile) -> str | None:
            self._scan(index)
            paths = look_up(index)
            if paths and not (self._root / paths[0]).exists():
                self._scan(index, now=True)
                paths = look_up(index)
            return next(iter(paths), None)

        return self._use(find)

    def text(self, path: str) -> str:
        """A file as the index reads it, secrets included. Empty if it cannot be read."""
        return self._locator.text(path)

    def graph(self) -> Graph:
        """The files and their links as they are now. The caller may change it freely."""
        from ghost.search.graph import load

        def read(index: IndexFile) -> Graph:
            self._scan(index, now=True)
            return load(index, self._locator.workspace.folders)

        return self._use(read)

    def read_graph(self, action: Callable[[IndexFile], T]) -> T:
        """Call `action`, which only reads, once the graph tables are up to date."""

        def read(index: IndexFile) -> T:
            self._scan(index)
            graph_index.update(index, self._locator.workspace)
            return action(index)

        return self._use(read)

    def matching(self, typed: str, kinds: Sequence[str], limit: int) -> list[Hit]:
        """Hits for words that are still being typed. No model and no array is loaded."""

        def find(index: IndexFile) -> list[Hit]:
            self._catch_up(index, kinds, query_words(typed))
            return self._hits(index, typeahead.ranked(index, typed, kinds, limit), limit, {}, {})[0]

        return [hit if hit.path else self._locator.add(hit, {}) for hit in self._use(find)]

    def touch(self, paths: Iterable[str]) -> None:
        """Index these written or deleted files now. A failure only warns: they are safe on disk."""
        searched = [path for path in paths if kind_of(path)]

        def update(index: IndexFile) -> None:
            # Where letter case is ignored, notes/ may really be Notes/: a scan finds its name.
            folders = {entry.name for entry in self._root.iterdir() if not entry.is_symlink()}
            exact = [path for path in searched if path.partition("/")[0] in folders]
            exact = [path for path in exact if not file_index.is_among_scripts(path)]
            if len(exact) < len(searched):
                self._next_scan = 0.0
            with index.lock():
                file_index.update(index, self._root, exact)

        try:
            if searched:
                self._use_file(update)
        except StorageError as error:
            self._next_scan = 0.0
            self._warn(f"The search index is behind the files. {error}")

    def changed_files(self, reader: str) -> tuple[list[str], bool, Callable[[], None]]:
        """The files that have changed or gone, and a function to call once they are dealt with.

        A `reader` that is new to this index gets every file, which the second value says.
        """

        def find(index: IndexFile) -> tuple[list[str], bool, Callable[[], None]]:
            self._scan(index)
            rows = index.db.rows("SELECT number, path FROM edited ORDER BY number")
            paths = [path for _, path in rows]
            if is_new := index.meta("reader") != reader:
                paths += index.db.column("SELECT path FROM sources WHERE path IS NOT NULL")

            def done(current: IndexFile) -> None:
                if current is index and (rows or is_new):
                    with index.lock():
                        last = rows[-1][0] if rows else 0
                        index.db.execute("DELETE FROM edited WHERE number <= ?", last)
                        index.set_meta("reader", reader)

            return paths, is_new, lambda: self._use(done)

        return self._use(find)

    def problems(self) -> list[tuple[str, str]]:
        """Each path that is not fully searched, and why."""

        def find(index: IndexFile) -> list[tuple[str, str]]:
            self._scan(index, now=True)
            return self._problems(index)

        return self._use_file(find)

    def refresh(self) -> None:
        """Catch up with the files and chats now."""
        self._use_file(self._refresh)

    def rebuild(self) -> None:
        """Read everything again. Only the vectors of unchanged text are kept."""
        with self._lock:
            self._file = self._use_file(IndexFile.renewed)
            self.refresh()
            self._use(lambda index: index.prune(everywhere=True))

    def purge(self) -> None:
        """Catch up, then wipe every trace of removed text from the index's files."""

        def scrub(index: IndexFile) -> None:
            self._scan(index, now=True)
            self._chats.update(index, reconcile=True)
            graph_index.update(index, self._locator.workspace)
            with index.lock(), index.db.transaction():
                # A deleted file's name goes too. With no reader, the next one looks at every file.
                gone = "path NOT IN (SELECT path FROM sources WHERE path IS NOT NULL)"
                if index.db.execute(f"DELETE FROM edited WHERE {gone}"):
                    index.set_meta("reader", None)
            wipe(index)
            index.scrub()
            self._drop_ranker()

        self._use_file(scrub)

    def close(self) -> None:
        if self.embeddings:
            self.embeddings.close()
        with self._lock:
            self._drop_ranker()
            self._chats.close()
            self._files.close()
            if self._file:
                self._file.db.close()
                self._file = None

    def _use(self, action: Callable[[IndexFile], T]) -> T:
        """Do `action`, on a copy in memory while the disk takes no writes."""
        with self._lock:
            if not (isinstance(self._file, IndexCopy) and self._file.is_current()):
                try:
                    return self._use_file(action)
                except StorageError as error:
                    if isinstance(error, ChatReadError) or not is_unwritable(error):
                        raise
                    self._warn_once(f"The search index is kept in memory for now. {error}")
                if self._file:
                    self._file.db.close()
                self._file, self._next_scan = IndexCopy(self._path), 0.0
            return action(self._file)

    def _use_file(self, action: Callable[[IndexFile], T]) -> T:
        """Do `action`; if the index turns out to be damaged, do it again on a new one."""
        with self._lock:
            try:
                try:
                    return action(self._open())
                except StorageError as error:
                    if isinstance(error, ChatReadError) or not is_damage(error) or not self._file:
                        raise
                    self._file.discard()
                    self._file = None
                    return action(self._open())
            except OSError as error:
                raise StorageError(
                    f"Cannot update {self._path}: {error.strerror}. Check the folder's permissions "
                    "and free space."
                ) from error

    def _open(self) -> IndexFile:
        if self._file and (isinstance(self._file, IndexCopy) or not self._file.is_current()):
            self._file.db.close()
            self._file = None
        if self._file is None:
            self._file = IndexFile(self._path)
            self._next_scan = 0.0
        return self._file

    def _refresh(self, index: IndexFile) -> None:
        self._scan(index, now=True)
        self._chats.update(index)
        index.prune()

    def _catch_up(self, index: IndexFile, kinds: Sequence[str], words: Sequence[str] = ()) -> None:
        """Of a long backlog of messages it takes a part, and those that have `words`."""
        if list(kinds) != ["chats"]:
            self._scan(index)
        if "chats" in kinds and not self._chats.update(index, batches=SEARCH_BATCHES):
            self._chats.add_early(index, words)
            self._warn_once(
                "Search is still indexing the chats, and finds the rest by keyword. "
                "`ghost reindex` finishes that now, and `ghost serve` in the background."
            )
        index.prune()
        self._caught_up = index

    def _warn_once(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._warn(line)

    def _ranker_of(self, index: IndexFile) -> Ranker:
        from ghost.search.ranker import Ranker

        if self._ranker is None or self._ranker.index is not index:
            self._drop_ranker()
            self._ranker = Ranker(index, self._zone, self._operator)
        self._last_search = time.monotonic()
        return self._ranker

    def _drop_ranker(self) -> None:
        if self._ranker:
            self._ranker.close()
            self._ranker = None

    def _scan(self, index: IndexFile, *, now: bool = False) -> None:
        started = time.monotonic()
        if now or not self._files.follow(index):
            if not now and started < self._next_scan:
                return
            self._files.scan(index)
            many = len(self._files.listing.stamps) > MANY_FILES
            self._next_scan = started + SCAN_SECONDS if many else 0.0
        for problem in self._problems(index):
            self._warn_once(": ".join(problem))

    def _problems(self, index: IndexFile) -> list[tuple[str, str]]:
        rows = index.db.rows("SELECT path, problem FROM sources WHERE problem IS NOT NULL")
        return sorted([*((row[0], row[1]) for row in rows), *self._files.listing.skipped.items()])

    def _hits(
        self,
        index: IndexFile,
        ranked: Iterable[tuple[int | tuple[str, Passage], float]],
        limit: int,
        staged: Mapping[str, str | None],
        notes: Mapping[str, ParsedNote],
    ) -> tuple[list[Hit], set[str]]:
        """Hits that were checked against their sources, and the kinds found to be out of date."""
        hits: list[Hit] = []
        outdated = set()
        ranked = iter(ranked)
        while len(hits) < limit and (best := next(ranked, None)):
            found, score = best
            if not isinstance(found, int):
                path, note = found[0], notes[found[0]]
                text = staged_text(found[1], note.passages)
                hits.append(Hit(str(kind_of(path)), path, None, None, note.title, text, score))
                continue
            source = index.db.row(
                "SELECT sources.*, position, text FROM passages"
                " JOIN sources ON sources.id = source WHERE passages.id = ?",
                found,
            )
            if source is None or source["path"] in staged:
                continue
            kind, path, text = source["kind"], source["path"], stored_text(index, source)
            if path is None:
                message = self._chats.message(source["seq"])
                if not message or digest(message) != source["digest"]:
                    outdated.add(kind)
                elif not message["is_withdrawn"]:
                    title = mask(message["title"])[:TITLE_CHARS]
                    hits.append(Hit(kind, None, message["chat"], message["id"], title, text, score))
            else:
                exists, same = self._compare(source)
                if exists:
                    hits.append(Hit(kind, path, None, None, source["title"], text, score))
                if not same:
                    outdated.add(kind)
        return hits, outdated

    def _compare(self, source: sqlite3.Row) -> tuple[bool, bool]:
        """Whether an indexed file exists, and whether it looks unchanged."""
        try:
            status = file_index.status_of(self._root, source["path"])
        except OSError:
            return False, False
        return True, source["stamp"] in ("", file_index.stamp(status))
