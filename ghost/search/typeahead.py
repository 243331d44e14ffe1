"""Finding words while the last is still being typed, with FTS5 alone and in bounded time."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence

from ghost.memory.words import content_words
from ghost.search.database import LABELS, IndexFile
from ghost.search.graph_index import AMONG, listed
from ghost.search.words import STOP_WORDS, name_key, query_words, searchable

MAX_WORDS = 12
CANDIDATES = 200  # the newest matches of titles, of files and of chats, which are then ranked
MAX_ENDING = 8  # the most letters that the stemmer takes off a word
_SUSPECTS = 1500  # how many passages with a shorter stem are read for the letters typed
MIN_INSIDE = 3  # letters that are looked for in the middle of words
_SCANNED = 20_000  # of the newest passages of chats, for those letters: no index holds them
_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f\u0900-\u0dff])*(?:\+\+|#)?")
_TITLE, _FILE, _EXACT_NAME, _INSIDE = 8.0, 2.0, 1000.0, -100.0

Found = list[tuple[int, int, float]]  # passage, source, score


def typed_words(typed: str) -> tuple[list[str], str]:
    """The finished words, and the start of the last. That is empty after a space or a sign."""
    in_word = typed and unicodedata.category(typed[-1])[0] in "LNM"
    ending = query_words(typed.split()[-1])[-1:] if in_word else []
    partial = ending[0] if ending and searchable(typed).rstrip().endswith(ending[0]) else ""
    words = [word for word in query_words(typed) if word != partial]
    if partial:  # keep the unfinished word, even if so far it is a stop word
        words = [word for word in words if word not in STOP_WORDS]
    return words[:MAX_WORDS], partial


def ranked(
    index: IndexFile, typed: str, kinds: Sequence[str], limit: int
) -> Iterator[tuple[int, float]]:
    """Each source's best passage: those with all the words, or failing that with any."""
    words, partial = typed_words(typed)
    whole = [f'"{word}"' for word in words]
    if len(partial) == 1 and partial.isascii():
        # One letter starts too many words to read them all.
        if not words:
            yield from _by_initial(index, partial, kinds, limit)
            return
        partial = ""
    terms = [*whole, f'"{partial}"*'] if partial else whole
    if not terms:
        return
    found = _search(index, " AND ".join(terms), kinds, limit, words, partial)
    if partial and len(found) < CANDIDATES and (stems := _shorter_stems(partial)):
        match = " AND ".join([*whole, f"({stems})"])
        found += _search(index, match, kinds, limit, words, partial, must_hold=True)
    if len({source for _, source, _ in found}) < limit:
        found += _inside_words(index, _fragments(typed, {*words, partial} - {""}), kinds)
    if not found and len(terms) > 1:
        found = _with_any(index, terms, kinds, limit)
    named = index.db.column("SELECT source FROM names WHERE name = ?", name_key(typed))
    found += [(*row, _EXACT_NAME) for row in _openings(index, named, kinds)]
    seen = set()
    for passage, source, score in sorted(found, key=lambda row: (-row[2], -row[0])):
        if source not in seen:
            seen.add(source)
            yield passage, score


def _search(
    index: IndexFile,
    match: str,
    kinds: Sequence[str],
    limit: int,
    words: list[str],
    partial: str,
    *,
    must_hold: bool = False,
) -> Found:
    """BM25 would count each term in the whole index, and says little when all must be there."""
    labels = " OR ".join(LABELS[kind] for kind in kinds if kind in LABELS)
    groups = [f"title: ({match}) AND ({labels})", f"({match}) AND ({labels})"] if labels else []
    groups += [f"({match}) NOT ({' OR '.join(LABELS.values())})"] if "chats" in kinds else []
    starts = [word[: max(len(word) - 2, 4)] for word in words] + [partial] * bool(partial)
    found: Found = []
    for number, query in enumerate(groups):
        for passage, source, title, body, label in index.db.rows(
            "SELECT n, source, title, body, label FROM (SELECT rowid AS n, * FROM words WHERE words"
            " MATCH ? ORDER BY rowid DESC LIMIT ?) CROSS JOIN passages ON id = n"
            " WHERE instr(title || ' ' || body, ?)",
            *(query, _SUSPECTS if must_hold else max(CANDIDATES, limit), partial * must_hold),
        ):
            often = sum(body.count(start) for start in starts)
            score = often / (often + 1 + len(body) / 200) + _FILE * bool(label)
            if labels and not number:
                score += _TITLE + 10 / (10 + len(title))
            # The prefix is stemmed too, so "used" also finds "user". Those come last.
            found.append((passage, source, score - _TITLE * (partial not in f"{title} {body}")))
        if not number and len({source for _, source, score in found if score > _TITLE}) >= limit:
            break
    return found


def _with_any(index: IndexFile, terms: list[str], kinds: Sequence[str], limit: int) -> Found:
    """For a question. Its commonest words would cost the most and tell the least."""
    sql = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
    counts = {term: index.db.value(sql, term, _SUSPECTS) for term in terms}
    rare = [term for term, count in counts.items() if 0 < count < _SUSPECTS]
    if not rare:
        common = " AND ".join(term for term in terms if counts[term])
        return _search(index, common, kinds, limit, [], "") if common else []
    rows = index.db.rows(
        "SELECT passages.id, source, -bm25(words, 4.0) FROM words CROSS JOIN passages"
        " ON passages.id = words.rowid CROSS JOIN sources ON sources.id = source"
        f" WHERE words MATCH ? AND kind {AMONG}",
        *(" OR ".join(rare), listed(kinds)),
    )
    return [(passage, source, score) for passage, source, score in rows]


def _fragments(typed: str, wanted: set[str]) -> list[str]:
    """These words as they were typed, to look for inside others. Empty unless that can be done."""
    found = {searchable(word).strip(): word.lower() for word in _WORD.findall(typed)}
    is_usable = wanted <= found.keys() and any(len(word) >= MIN_INSIDE for word in wanted)
    return sorted((found[word] for word in wanted if is_usable), key=len, reverse=True)


def _inside_words(index: IndexFile, fragments: list[str], kinds: Sequence[str]) -> Found:
    """They come after all that begins with the words: titles first, then files, then chats."""
    if not fragments:
        return []
    patterns = [f"%{fragment}%" for fragment in fragments]

    def holds(*columns: str) -> str:
        numbers = range(3, len(patterns) + 3)
        return " AND ".join(f"({' OR '.join(f'{c} LIKE ?{n}' for c in columns)})" for n in numbers)

    select = f"SELECT passages.id, source, {_INSIDE} + {_FILE} * (path NOT NULL) + {_TITLE} * "
    select += f"coalesce({holds('title')}, 0) AS score FROM"
    where = f"kind IN (SELECT value FROM json_each(?1)) AND {holds('text', 'title')}"
    files = "sources CROSS JOIN passages ON source = sources.id WHERE path NOT NULL"
    chats = "passages CROSS JOIN sources ON sources.id = source WHERE path IS NULL"
    newest = f"passages.id > (SELECT max(id) FROM passages) - {_SCANNED} AND {holds('text')}"
    queries = [f"{select} {files} AND {where} ORDER BY score DESC, 1 DESC LIMIT ?2"]
    if "chats" in kinds:
        queries += [f"{select} {chats} AND {newest} AND {where} ORDER BY 1 DESC LIMIT ?2"]
    rows = (index.db.rows(sql, listed(kinds), CANDIDATES, *patterns) for sql in queries)
    return [(passage, source, score) for found in rows for passage, source, score in found]


def _shorter_stems(partial: str) -> str:
    """The index holds "glaze" for "glazing", so "glazi" is the start of none of its terms."""
    if not (partial.isascii() and partial.isalpha()):
        return ""
    starts = [partial[:size] for size in range(max(len(partial) - MAX_ENDING, 2), len(partial))]
    stems = {start + end for start in starts for end in ("", "e", "i", "le")} - STOP_WORDS
    # The stemmer would read "analy" as "anali". It drops a final e, and then changes no more.
    return " OR ".join([f'"{partial}e"*', *(f'"{stem}"' for stem in sorted(stems))])


def _by_initial(
    index: IndexFile, letter: str, kinds: Sequence[str], limit: int
) -> list[tuple[int, float]]:
    sql = "SELECT source FROM names WHERE name >= ? AND name < ? GROUP BY name, source LIMIT ?"
    sources = index.db.column(sql, letter, chr(ord(letter) + 1), limit)
    return [(passage, 0.0) for passage, _ in _openings(index, sources, kinds)]


def _openings(index: IndexFile, sources: list[int], kinds: Sequence[str]) -> list[tuple[int, int]]:
    """Only notes have names."""
    sql = "SELECT id FROM passages WHERE source = ? AND position = 0"
    return [(index.db.value(sql, n), n) for n in dict.fromkeys(sources) if "notes" in kinds]


def marks(text: str, typed: str) -> list[tuple[int, int]]:
    """Where the words of a query stand in `text`, in any of their forms."""
    words, partial = typed_words(typed)
    wanted = {*words, partial} - {""}
    stems = {stem for word in wanted for stem in content_words(word)}
    unspaced = [word for word in wanted if searchable(word) != word]
    found = [m.span() for word in unspaced for m in re.finditer(re.escape(word), text)]
    for match in _WORD.finditer(text):
        word = searchable(match[0]).strip()
        begun = partial and partial not in unspaced and word.startswith(partial)
        alike = any(word[:2] == stem[:2] for stem in stems) and stems & set(content_words(word))
        if begun or alike or word in wanted:
            found.append(match.span())
    marked = " ".join(text[start:end] for start, end in found).lower()
    for fragment in _fragments(typed, wanted):
        if len(fragment) >= MIN_INSIDE and fragment not in marked:
            found += [m.span() for m in re.finditer(re.escape(fragment), text, re.IGNORECASE)]
    joined: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if joined and start <= joined[-1][1]:
            start, last = joined.pop()
            end = max(end, last)
        joined.append((start, end))
    return joined
