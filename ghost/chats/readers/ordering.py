"""Putting the messages of a file of any size in the order in which they were said."""

from __future__ import annotations

import pickle
import tempfile
from array import array
from collections.abc import Iterable, Iterator

from ghost.chats.readers.source import ChatSource, ParsedChat, ParsedMessage

_MEMORY_BYTES = 2**23  # past this, they wait on disk


def by_time(entries: Iterable[ParsedMessage], source: ChatSource) -> Iterator[ParsedMessage]:
    """Those of one time keep their order."""
    import numpy

    chats: dict[ParsedChat, int] = {}
    times, places = array("d"), array("q")
    folder = str(source.scratch) if source.scratch else None
    with tempfile.SpooledTemporaryFile(_MEMORY_BYTES, dir=folder) as spool:
        for each in entries:
            times.append(each.time.timestamp() if each.time else source.modified)
            places.append(spool.tell())
            number = chats.setdefault(each.conversation, len(chats))
            pickle.dump(vars(each) | {"conversation": number}, spool)
        numbered = list(chats)
        for index in numpy.argsort(times, kind="stable"):
            spool.seek(places[index])
            fields = pickle.load(spool)
            yield ParsedMessage(**fields | {"conversation": numbered[fields["conversation"]]})
