"""Withdrawing the earlier text of an edited message, whichever file of its chat came first."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from ghost.store.messages import Message, Messages


class _New(NamedTuple):
    id: str
    role: str
    place: datetime | str  # its time or, if it has none, the id of the message before it
    is_marked: bool  # as edited, by the file


@dataclass
class ChatEdits:
    """For one file's reading of a chat that was stored before."""

    messages: Messages
    chat: str
    last_seq: int  # of the messages that were stored before
    last_time: float  # at which the stored chat ended
    has_ids: bool  # in the file
    other_branches: Collection[str] | None
    _listed: list[str] = field(default_factory=list)  # the file's messages, by their stored ids
    _new: list[_New] = field(default_factory=list)
    _end: float = float("-inf")

    def see(self, message: Message, *, is_new: bool, is_timed: bool, is_marked: bool) -> None:
        """Each of the file's messages, in order."""
        self._end = max(self._end, message.time.timestamp())
        if is_new and (self.other_branches is not None or not self.has_ids or "~" in message.id):
            place = message.time if is_timed else next(reversed(self._listed), "")
            self._new.append(_New(message.id, message.role, place, is_marked))
        if self.other_branches is not None or not self.has_ids:
            self._listed.append(message.id)

    def apply(self) -> None:
        """Needs a transaction."""
        # An export that ends before the stored chat does holds the older wording.
        is_older = self._end < self.last_time
        for new, old in self._with_same_id() if self.has_ids else self._in_same_place():
            self.messages.withdraw(self.chat, new.id if is_older and not new.is_marked else old.id)
        # With no message in common, the stored chat came from elsewhere.
        if is_older and self.other_branches is not None and len(self._new) < len(self._listed):
            for new in self._new:  # the later export had them on no branch that it showed
                self.messages.withdraw(self.chat, new.id)
        left = [old for id in self.other_branches or () for old in self._versions(id)]
        if sum(self.messages.withdraw(self.chat, old.id) for old in left):
            self.messages.archive_withdrawn(self.chat, self._listed)  # it may have gone back

    def _versions(self, id: str) -> list[Message]:
        found = self.messages.versions(self.chat, id)
        return [message for seq, message in found.items() if seq <= self.last_seq]

    def _with_same_id(self) -> list[tuple[_New, Message]]:
        """Two files may each number their messages from 1, so the time must agree too."""
        return [
            (new, old)
            for new in self._new
            for old in self._versions(new.id.rpartition("~")[0])
            if (old.role, old.time) == (new.role, new.place)
        ]

    def _in_same_place(self) -> list[tuple[_New, Message]]:
        """Those that the file lacks, each with the new one that it has in its place."""
        places = {(new.role, new.place): new for new in self._new}
        stored = self.messages.of_chat(self.chat).values() if places else ()
        listed = set(self._listed)
        return [
            (new, old)
            for before, old in pairwise([None, *stored])
            if old and old.id not in listed
            for place in (old.time, before.id if before else "")
            if (new := places.get((old.role, place)))
        ]
