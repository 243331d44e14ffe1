"""What a new version of a document means for the statements that rest on the old one."""

from __future__ import annotations

import re
from datetime import datetime
from functools import cached_property

from ghost.memory import blocks
from ghost.memory.changes import ChangeSet
from ghost.memory.facts import Fact
from ghost.memory.words import Vocabulary, content_words, normalise
from ghost.store.statements import Event, Receipt, Record
from ghost.tools.pages import key
from ghost.tools.web_cache import StoredPage

MIN_SHARED = 0.1  # of the shorter text's runs of three words


def is_version(old: StoredPage, new: StoredPage) -> bool:
    """Another document may have been saved under the same name."""
    words = (content_words(page.body) for page in (old, new))
    one, other = (set(zip(own, own[1:], own[2:], strict=False)) for own in words)
    return len(one & other) >= MIN_SHARED * min(len(one), len(other))


class _Text:
    def __init__(self, page: StoredPage) -> None:
        self._page = page
        self._places = {place: normalise(text) for place, text in page.places.items()}

    @cached_property
    def _whole(self) -> str:
        """With markup and without, as a run may quote either."""
        return "\n".join([*self._places.values(), normalise(self._page.body)])

    def has(self, quote: str, place: str | None = None) -> bool:
        text = self._places.get(place, "") if place else self._whole
        words = normalise(quote).strip(" .,;:!?…。")
        return bool(re.search(rf"{re.escape(words)}(?![a-z0-9]|[.,]\d)", text))


class NewVersion:
    def __init__(self, changes: ChangeSet, old: StoredPage, new: StoredPage) -> None:
        self._changes, self._page = changes, new
        self._old, self._new, self._url = _Text(old), _Text(new), key(old.url)
        stored = changes.memory.store.statements.all(ended=False)
        self._paths = sorted({r.path for r in stored if any(map(self._cites, r.receipts))})

    def end_outdated(self) -> list[str]:
        """End the statements that rest only on text which has gone. Returns their words."""
        ended = []
        fetched = datetime.fromisoformat(self._page.fetched)
        for path in (path for path in self._paths if blocks.kind_of(path) == "note"):
            outdated = [
                record
                for record in self._changes.standing(path)
                if all(self._is_void(event, record) for event in record.supports)
            ]
            if outdated:
                self._cut(path, {record.text for record in outdated})
            for record in outdated:
                # Just before the new version, so that what it says again is not taken for old news.
                seconds = max(record.said, fetched.timestamp() - 1)
                time = datetime.fromtimestamp(seconds, fetched.tzinfo).isoformat()
                cause = Receipt("", "page", time, url=self._page.url)
                self._changes.add(Fact(path, "", [cause], [record.text]))
                ended.append(record.text)
        return ended

    def keeps_quotes(self) -> bool:
        """Whether each quote of the statements that still stand is where its receipt says."""
        return all(
            self._new.has(receipt.quote, receipt.place)
            for path in self._paths
            for record in self._changes.standing(path)
            for receipt in filter(self._cites, record.receipts)
            if self._old.has(receipt.quote, receipt.place)
        )

    def _cut(self, path: str, statements: set[str]) -> None:
        """The old version's headings go too, once nothing stands under them."""
        text = self._changes.read(path) or ""
        parsed = blocks.parse("note", text)
        going = {b: own for b in parsed if (own := [s for s in b.statements if s in statements])}
        headings = (block.source for block in parsed if block.form == "heading")
        own_headings = {heading for heading in headings if self._old.has(heading.strip("# "))}
        rest = blocks.without_layout("note", blocks.cut("note", text, going), own_headings)
        self._changes.write(path, rest)

    def _cites(self, receipt: Receipt) -> bool:
        return bool(receipt.url) and key(receipt.url or "") == self._url

    def _is_void(self, event: Event, record: Record) -> bool:
        """Whether its quotes have gone, or one that alone gave the statement some of its words."""
        quotes = [receipt.quote for receipt in event.receipts]
        left = [r.quote for r in event.receipts if not self._cites(r) or self._new.has(r.quote)]
        if not left:
            return any(map(self._old.has, quotes))
        return Vocabulary(*left).shared(record.text) < Vocabulary(*quotes).shared(record.text)
