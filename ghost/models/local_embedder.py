"""The search model that runs on this machine: one encoder for any language, one for English."""

from __future__ import annotations

from collections.abc import Sequence

from ghost.base.embedding import Embedded, Embedder, Role
from ghost.memory.languages import language_of
from ghost.models.cache import Purpose
from ghost.models.model_files import Checkpoints, ModelFiles
from ghost.models.onnx_process import OnnxProcess

NAME = "search-small-3"  # other checkpoints or another build need another name
LARGE_NAME = "search-large-2"
CHECKPOINTS: Checkpoints = {
    "ibm-granite/granite-embedding-107m-multilingual": (
        "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
        {
            "config.json": "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf",
            "model.safetensors": "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
            "sentencepiece.bpe.model": (
                "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"
            ),
        },
    ),
    "intfloat/e5-small-v2": (
        "ffb93f3bd4047442299a41ebb6fa998a38507c52",
        {
            "config.json": "5dfb0363cd0243be179c03bcaafd1542d0fbb95e8cbcf575fff3e229342adc2f",
            "model.safetensors": "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1",
            "tokenizer.json": "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
        },
    ),
}
LARGE_CHECKPOINTS: Checkpoints = {
    "ibm-granite/granite-embedding-311m-multilingual-r2": (
        "44399559930365213510b1ee2eb15ded83374f0e",
        {
            "config.json": "e1e3fc842a8e0537e25d6e4c93879698b92ae96722e8c162bef334b57978a3b0",
            "model.safetensors": "dcb6431bfa6e817fe100a2b0521360cec3383963b03fa966b685de18ca310d31",
            "tokenizer.json": "0087c868b33bad550a78a08d19798cfd7f713cde4f020803b8f51f405503e15f",
        },
    ),
}
_PURPOSE = Purpose("search model", "or set search.embeddings = false", "Apache-2.0 and MIT")
_LARGE_PURPOSE = Purpose(
    "search model for other languages than English",
    "or set search.large_model = false",
    "Apache-2.0, with Gemma's terms for its tokenizer",
)
_LARGE_BIAS = 0.06  # at the 97th to 99th percentile of the notes that answer no question
_PARTS = ("npz", "weights", "onnx")
_FILES = (
    *("tokenizer.json", "sentencepiece.bpe.model"),
    *(f"{encoder}.{part}" for encoder in ("english", "small") for part in _PARTS),
)
_LARGE_FILES = tuple(f"large.{part}" for part in ("model", *_PARTS))


class LocalEmbedder(ModelFiles):
    batch = 16

    def __init__(self, *, is_large: bool = False, larger: Embedder | None = None) -> None:
        """The large one takes the English encoder from the small one's files."""
        size = "large" if is_large else "small"
        self.name, purpose, checkpoints, files = (
            (LARGE_NAME, _LARGE_PURPOSE, LARGE_CHECKPOINTS, _LARGE_FILES)
            if is_large
            else (NAME, _PURPOSE, CHECKPOINTS, _FILES)
        )
        builder, child = (f"ghost.models.embedder_{job}:{size}" for job in ("build", "child"))
        super().__init__(self.name, purpose, checkpoints, builder, files)
        self.larger, self.bias = larger, _LARGE_BIAS * is_large
        # Two processes, so that a query never waits behind background work.
        self._front = OnnxProcess(child, self, "ghost reindex")
        self._back = OnnxProcess(child, self, "ghost reindex", background=True)

    def warm(self, query: str | None = None) -> None:
        self._front.warm(None if query is None else _item(query, "query"))

    def embed(
        self, texts: Sequence[str], *, role: Role = "passage", pace: str = "query"
    ) -> list[Embedded]:
        process = self._back if pace == "background" else self._front
        answers = process.ask([_item(text, role) for text in texts], parallel=pace == "bulk")
        return [
            Embedded(bytes.fromhex(vector), _decoded(words), bytes.fromhex(english), _decoded(more))
            for vector, words, english, more in answers
        ]

    def release(self, *, idle: bool = False) -> None:
        self._front.stop(idle=idle)
        self._back.stop(idle=idle)
        if self.larger:
            self.larger.release(idle=idle)


def _item(text: str, role: Role) -> tuple[str, Role, bool]:
    return text, role, role != "statement" and language_of(text) == "en"


def _decoded(signs: dict[str, str]) -> dict[str, bytes]:
    return {word: bytes.fromhex(digits) for word, digits in signs.items()}
