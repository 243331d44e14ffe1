"""The search model's encoders: each reads a text into its vector, and a vector for each word."""

from __future__ import annotations

import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from ghost.models import onnx_child

MAX_TOKENS = 256
_THAI_AND_LAO, _FIRST_CJK = range(0xE00, 0xF00), 0x2E80

Floats = NDArray[np.float32]


class Reading(NamedTuple):
    vector: Floats
    pieces: list[str]  # one that starts a word starts with ▁
    states: Floats  # for each of some layers, and each piece


class Encoder:
    name: str  # of its files

    def __init__(self, folder: Path) -> None:
        self._session = onnx_child.session(folder / f"{self.name}.onnx")

    def read(self, text: str, role: str) -> Reading:
        raise NotImplementedError

    def _run(self, ids: list[int], pieces: list[str], start: int = 1) -> Reading:
        vector, states = self._session.run(None, {"ids": ids})
        return Reading(unit(vector), pieces, states[:, start : start + len(pieces)])


class Small(Encoder):
    """For any language."""

    name = "small"
    _START, _END, _UNKNOWN = 0, 2, 3  # the model numbers every other piece one higher than its file

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))

    def read(self, text: str, role: str) -> Reading:
        numbers = self._tokenizer.encode(text)[: MAX_TOKENS - 2]
        ids = [self._START, *(n + 1 if n else self._UNKNOWN for n in numbers), self._END]
        return self._run(ids, [*map(self._tokenizer.id_to_piece, numbers)])


class Large(Encoder):
    """For any language. It is trained so that the start of its vector serves alone."""

    name = "large"
    _START, _DIMENSIONS = 2, 512

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / "large.model"))

    def read(self, text: str, role: str) -> Reading:
        ids = self._tokenizer.encode(text)[: MAX_TOKENS - 1]
        whole = self._run([self._START, *ids], [*map(self._tokenizer.id_to_piece, ids)])
        return whole._replace(vector=unit(whole.vector[: self._DIMENSIONS]))


class English(Encoder):
    """It tells the senses of English words apart much better than the others."""

    name = "english"
    _OPENING = 3  # tokens: the start, the role and its colon

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tokenizer = onnx_child.tokenizer(folder / "tokenizer.json", MAX_TOKENS)

    def read(self, text: str, role: str) -> Reading:
        ids = self._tokenizer.encode(f"{role}: {text}").ids
        pieces = [self._tokenizer.id_to_token(token) or "" for token in ids[self._OPENING : -1]]
        marked = [p[2:] if p.startswith("##") else f"▁{p}" for p in pieces]
        return self._run(ids, marked, self._OPENING)


def words_of(pieces: list[str]) -> dict[int, str]:
    """Each word by its first piece. Where a script has no spaces, a piece counts as a word."""
    words: dict[int, str] = {}
    start, goes_on = 0, False
    for place, piece in enumerate(pieces):
        if not (goes_on and _joins(piece[0])):
            start = place
        words[start] = words.get(start, "") + piece.removeprefix("▁").lower()
        goes_on = piece == "▁" or _joins(piece[-1])
    return words


def _joins(character: str) -> bool:
    is_spaced = ord(character) < _FIRST_CJK and ord(character) not in _THAI_AND_LAO
    return is_spaced and unicodedata.category(character)[0] in "LNM"


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
