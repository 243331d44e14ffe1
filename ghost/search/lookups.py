"""Looking up files by name, path or filter, and their graph. Nothing is ranked."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ghost.search import graph_index
from ghost.search.database import IndexFile
from ghost.search.filters import Filter
from ghost.search.upkeep import Upkeep
from ghost.search.words import name_key

if TYPE_CHECKING:
    from ghost.search.graph import Graph


T = TypeVar("T")


class Lookups(Upkeep):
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
