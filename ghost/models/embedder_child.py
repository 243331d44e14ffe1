"""The process that turns texts into the search model's vectors."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ghost.base.in_child import Parent
from ghost.models import onnx_child
from ghost.models.encoders import Encoder, English, Large, Small, unit, words_of
from ghost.models.local_embedder import NAME

Signs = dict[str, str]


def small(parent: Parent) -> None:
    onnx_child.serve(parent, partial(_load, Small))


def large(parent: Parent) -> None:
    onnx_child.serve(parent, partial(_load, Large))


def _load(kind: type[Encoder], folder: Path) -> Callable[[Any], object]:
    multilingual = _Centred(kind, folder)
    english = cache(lambda: _Centred(English, folder.with_name(NAME)))
    beside = ThreadPoolExecutor(onnx_child.MAX_THREADS)

    def embed(item: tuple[str, str, bool]) -> object:
        text, role, is_english = item
        if not is_english:
            return *multilingual.embed(text, role), "", {}
        other = beside.submit(multilingual.embed, text, role)
        in_english = english().embed(text, role)
        return *other.result(), *in_english

    return embed


class _Centred:
    """An encoder's vectors all lean one way. That centre was found when it was built."""

    def __init__(self, kind: type[Encoder], folder: Path) -> None:
        self._encoder = kind(folder)
        with np.load(folder / f"{kind.name}.npz") as centres:
            self._text, self._tokens = centres["text"], centres["tokens"]

    def embed(self, text: str, role: str) -> tuple[str, Signs]:
        """The text's vector in signed bytes, and the sign bits of each word's, in hexadecimal."""
        vector, pieces, states = self._encoder.read(text, role)
        vector -= self._text
        packed = np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes().hex()
        if role == "statement" or not (words := words_of(pieces)):
            return packed, {}
        summed = np.add.reduceat(unit(states - self._tokens).sum(axis=0), list(words))
        pairs = zip(words.values(), np.packbits(summed > 0, axis=1), strict=True)
        return packed, {word: row.tobytes().hex() for word, row in pairs if word[:1].isalnum()}
