"""The passages' vectors in memory, and how close each is to a query's.

All of a workspace's vectors have much in common, and more so those of one language. Ranking looks
at what is left without that, or a question would prefer any text in its own language.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from ghost.memory.languages import LANGUAGES
from ghost.search.database import IndexFile
from ghost.search.passage_cache import PAGE, Floats, Mask, PassageTable, Rows

COMPARED = 4000  # of more vectors than this, those whose sign bits differ least are compared
# A mean of few vectors is mostly their topics. These many more, of the wider mean, temper it.
PRIOR_OVERALL, _PRIOR_LANGUAGE = 2, 10
_BIT_BLOCK_ROWS = 2**15
_SAMPLE_STEP = 16
KEPT_SIGNS = 10_000  # passages, of about 1 KB each


class VectorCache:
    """A row for each of the table's."""

    def __init__(self, index: IndexFile, table: PassageTable) -> None:
        self._index, self.table = index, table
        self._model: Any = None
        self._reset(0)

    def _reset(self, dimensions: int) -> None:
        self.matrix: NDArray[np.int8] = np.zeros((0, dimensions), np.int8)
        self.scale: Floats = np.zeros(0, np.float32)  # 1 / length; 0 where there is no vector
        self._ids = np.zeros(0, np.int64)  # in the tables `vectors` and `signs`
        self._sums = np.zeros((len(LANGUAGES), dimensions))
        self._counts = np.zeros(len(LANGUAGES))
        self._bits: NDArray[np.uint64] | None = None  # a row for each 64 dimensions
        self._bits_centre = np.zeros(dimensions, np.float32)
        self._bits_count = 0.0  # of the vectors that gave that centre
        self._signs: dict[str, dict[int, bytes]] = {}
        self._revision: str | None = None
        self._last_vector = self._dead = 0

    def update(self) -> None:
        index, table = self._index, self.table
        if (revision := f"{index.db.revision} {table.count} {table.living}") == self._revision:
            return
        if (model := (index.meta("embedder"), index.meta("dimensions") or 0)) != self._model:
            self._model = model
            self._reset(model[1])
        known = len(self.scale)
        self.matrix.resize((table.count, model[1]), refcheck=False)  # in place, with no copy
        self.scale = np.pad(self.scale, (0, table.count - known))
        self._ids = np.pad(self._ids, (0, table.count - known))
        if self._dead != table.count - table.living:
            self._dead = table.count - table.living
            gone = np.flatnonzero(~table.alive & (self.scale > 0))
            self._tally(gone, -1)
            self.scale[gone] = 0
        newest = index.db.value("SELECT coalesce(max(id), 0) FROM vectors")
        # New passages, whose text may have a vector already; and new vectors of older passages.
        for start in range(known, table.count, PAGE):
            self._read("passages", "vectors", table.id[start : start + PAGE].tolist())
        for start in range(self._last_vector, newest, PAGE) if known else ():
            self._read("vectors", "passages", [*range(start + 1, min(start + PAGE, newest) + 1)])
        self._last_vector, self._revision = newest, revision

    def _read(self, own: str, other: str, ids: list[int]) -> None:
        found = self._index.db.rows(
            "SELECT passages.id, vectors.id, vector FROM json_each(?)"
            f" CROSS JOIN {own} ON {own}.id = value"
            f" CROSS JOIN {other} ON {other}.key = {own}.key WHERE length(vector) = ?",
            *(str(ids), self.matrix.shape[1]),
        )
        if not found:
            return
        passages, stored, vectors = zip(*found, strict=True)
        rows, here = self.table.rows_of(np.array(passages))
        self._ids[rows] = np.array(stored)[here]
        block = np.frombuffer(b"".join(vectors), np.int8).reshape(len(found), -1)
        is_new = (self.scale[rows] == 0) & self.table.alive[rows]
        rows, block = rows[is_new], block[here][is_new]
        self.matrix[rows] = block
        floats = block.astype(np.float32)
        self.scale[rows] = np.maximum(np.einsum("ij,ij->i", floats, floats), 1) ** -0.5
        self._tally(rows, 1)
        if self._bits is not None:
            self._set_bits(self._bits, rows)

    def signs(self, column: str, rows: Rows) -> list[bytes]:
        """For each row, a column of the table `signs`. A staged one has none."""
        ids = (self._ids.take(rows, mode="clip") * (rows < len(self._ids))).tolist()
        kept = self._signs.setdefault(column, {})
        if len(kept) > KEPT_SIGNS:
            kept.clear()
        if missing := [id for id in ids if id not in kept]:
            sql = f"SELECT value, {column} FROM json_each(?) CROSS JOIN signs ON signs.id = value"
            kept.update(map(tuple, self._index.db.rows(sql, str(missing))))
        return [kept.get(id, b"") for id in ids]

    def _tally(self, rows: Rows, sign: int) -> None:
        vars(self).pop("centres", None)
        for start in range(0, len(rows), PAGE):
            part = rows[start : start + PAGE]
            languages = self.table.language[part]
            for language in np.unique(languages):
                members = part[languages == language]
                self._sums[language] += sign * self.units(members).sum(axis=0)
                self._counts[language] += sign * len(members)

    def units(self, rows: Rows) -> Floats:
        return np.asarray(self.matrix[rows] * self.scale[rows, None])

    @cached_property
    def centres(self) -> tuple[Floats, Floats, Rows]:
        """The workspace's, one for each language in it, and for each language, which that is."""
        overall = self._sums.sum(axis=0) / (self._counts.sum() + PRIOR_OVERALL)
        present = self._counts > 0
        own = self._sums[present] + _PRIOR_LANGUAGE * overall
        own /= self._counts[present, None] + _PRIOR_LANGUAGE
        return overall.astype(np.float32), own.astype(np.float32), np.cumsum(present) - 1

    def similarity(self, vector: bytes) -> Similarity | None:
        self.update()
        query = np.frombuffer(vector, np.int8).astype(np.float32)
        if len(query) != self.matrix.shape[1] or not self._counts.any() or not query.any():
            return None
        return Similarity(self, query / np.linalg.norm(query), self._index.meta("baseline"))

    def distances(self, query: Floats) -> NDArray[np.uint16]:
        """How many sign bits of each row differ from those of `query`."""
        count = len(self.scale)
        outgrown = self._bits is None or self._bits.shape[1] < count
        if self._bits is None or outgrown or self._counts.sum() > 2 * self._bits_count:
            self._bits_centre, self._bits_count = self.centres[0], self._counts.sum()
            self._bits = np.zeros((-(-len(query) // 64), 2 * count), np.uint64)
            for start in range(0, count, PAGE):
                self._set_bits(self._bits, np.arange(start, min(start + PAGE, count)))
        asked = _packed(query[None] > self._bits_centre)
        found = np.empty(count, np.uint16)
        for start in range(0, count, _BIT_BLOCK_ROWS):
            part = slice(start, min(start + _BIT_BLOCK_ROWS, count))
            np.bitwise_count(self._bits[:, part] ^ asked).sum(0, np.uint16, found[part])
        return found

    def _set_bits(self, bits: NDArray[np.uint64], rows: Rows) -> None:
        rows = rows[rows < bits.shape[1]]
        bits[:, rows] = _packed(self.units(rows) > self._bits_centre)


def _products(vectors: NDArray[np.int8], probes: Floats) -> Floats:
    """In 8 bits. numpy would first make floats, and then start threads that cost more than all."""
    scales = np.maximum(np.abs(probes).max(axis=1, keepdims=True), 1e-12) / 127
    found = np.empty((len(vectors), len(probes)), np.float32)
    if len(vectors):
        numkong.cdist(vectors, np.rint(probes / scales).astype(np.int8), "dot", out=found)
    return np.asarray(found * scales.T)


def _packed(signs: Mask) -> NDArray[np.uint64]:
    padded = np.pad(signs, ((0, 0), (0, -signs.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(np.uint64).T


class Similarity:
    """Of one query. Rows beyond the cache's are staged, and have no vector."""

    def __init__(self, cache: VectorCache, query: Floats, baseline: float) -> None:
        self._cache, self._query, self._baseline = cache, query, baseline
        overall, self._centres, self._centre_of = cache.centres
        centred = query - overall
        centred /= max(float(np.linalg.norm(centred)), 1e-6)
        self._probes = np.vstack([query, centred, self._centres])
        self._squares = 1 + np.vecdot(self._centres, self._centres)
        self._offsets = np.vecdot(self._centres, centred)

    def known(self, rows: Rows) -> Mask:
        scale = self._cache.scale
        return np.asarray((scale.take(rows, mode="clip") > 0) & (rows < len(scale)))

    def at(self, rows: Rows) -> tuple[Floats, Floats]:
        """The cosine as it is, where 0 is unrelated; and with the centres taken off."""
        plain, centred = np.zeros((2, len(rows)), np.float32)
        known = self.known(rows)
        rows, cache = rows[known], self._cache
        products = _products(cache.matrix.take(rows, axis=0), self._probes)
        products *= cache.scale[rows, None]
        own = self._centre_of[cache.table.language[rows]]
        squares = self._squares[own] - 2 * products[np.arange(len(rows)), 2 + own]
        plain[known] = (products[:, 0] - self._baseline) / (1 - self._baseline)
        centred[known] = (products[:, 1] - self._offsets[own]) / np.sqrt(np.maximum(squares, 1e-6))
        return plain, centred

    def between(self, rows: Rows, others: Rows) -> Floats:
        """How alike each two passages are; 0 for one and itself."""
        both = self.known(rows) & self.known(others) & (rows != others)
        centres = self._centres[self._centre_of[self._cache.table.language[rows[both]]]]
        a, b = (self._cache.units(part[both]) - centres for part in (rows, others))
        found = np.zeros(len(rows), np.float32)
        found[both] = (a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1) + 1e-9)
        return found

    def nearest(self, scope: Mask, count: int) -> tuple[Rows, Floats]:
        """The rows of `scope` that are closest, and their plain cosines."""
        scope = scope[: len(self._cache.scale)] & (self._cache.scale > 0)
        wanted = max(COMPARED, 4 * count)
        if np.count_nonzero(scope) > wanted:
            sample = self._distances[::_SAMPLE_STEP][scope[::_SAMPLE_STEP]]
            if len(sample) > (rank := wanted // _SAMPLE_STEP):
                scope &= self._distances <= np.partition(sample, rank)[rank]
        rows = np.flatnonzero(scope)
        plain, centred = self.at(rows)
        kept = highest(centred, count)
        return rows[kept], plain[kept]

    @cached_property
    def _distances(self) -> NDArray[np.uint16]:
        return self._cache.distances(self._query)


def highest(values: Floats, count: int) -> Rows:
    """The places of the `count` highest, in no order. Among equals, the last."""
    if len(values) <= count:
        return np.arange(len(values))
    bar = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > bar)
    return np.concatenate([above, np.flatnonzero(values == bar)[len(above) - count :]])
