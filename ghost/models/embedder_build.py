"""The process that builds the search model's encoders from their checkpoints."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  teaches numpy the checkpoints' bfloat16
import numpy as np
from safetensors import safe_open
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from ghost.base.in_child import Parent
from ghost.memory.languages import language_of
from ghost.models.bert import Bert, Roberta
from ghost.models.encoders import Encoder, English, Large, Small
from ghost.models.modernbert import ModernBert
from ghost.models.onnx_graph import save

BLOCK = 128


def small(parent: Parent) -> None:
    folder = Path(parent.request())
    write_graph(Roberta, folder, folder / Small.name)
    write_graph(Bert, folder / "1", folder / English.name)
    _write_centres(Small, folder, _samples())
    _write_centres(English, folder, [text for text in _samples() if language_of(text) == "en"])
    parent.answer(None)


def large(parent: Parent) -> None:
    folder = Path(parent.request())
    write_graph(ModernBert, folder, folder / Large.name)
    (folder / "large.model").write_bytes(sentencepiece_of(folder / "tokenizer.json"))
    _write_centres(Large, folder, _samples())
    parent.answer(None)


def write_graph(kind: type[Bert | Roberta | ModernBert], checkpoint: Path, stem: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    with (
        safe_open(checkpoint / "model.safetensors", "np") as file,
        stem.with_suffix(".weights").open("wb") as weights,
    ):
        save(kind(config, [file], weights, BLOCK).graph(), stem.with_suffix(".onnx"))


def sentencepiece_of(tokenizer: Path) -> bytes:
    """Gemma's tokenizer in its first form, which loads in a tenth of the time and memory."""
    described, model = json.loads(tokenizer.read_bytes()), ModelProto()
    added, kinds = {t["content"]: t for t in described["added_tokens"]}, ModelProto.SentencePiece
    of_bytes = {f"<0x{byte:02X}>" for byte in range(256)}
    for piece, number in sorted(described["model"]["vocab"].items(), key=lambda item: item[1]):
        kind = kinds.BYTE if piece in of_bytes else kinds.NORMAL
        if piece == described["model"]["unk_token"]:
            kind = kinds.UNKNOWN
        elif piece in added:
            kind = kinds.CONTROL if added[piece]["special"] else kinds.USER_DEFINED
        model.pieces.add(piece=piece, score=-number, type=kind)  # earlier pieces are merged first
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = TrainerSpec.BPE, True
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    return bytes(model.SerializeToString())


def _samples() -> list[str]:
    return Path(__file__).with_name("embedder_samples.txt").read_text("utf-8").splitlines()


def _write_centres(kind: type[Encoder], folder: Path, samples: list[str]) -> None:
    encoder = kind(folder)
    texts, _, tokens = zip(*(encoder.read(text, "passage") for text in samples), strict=True)
    np.savez(
        folder / f"{kind.name}.npz",
        text=np.mean(texts, axis=0),
        tokens=np.concatenate(tokens, axis=1).mean(axis=1, keepdims=True),
    )
