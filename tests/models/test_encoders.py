"""The graphs that are built for the search model, against the same sums in numpy."""

import json
import math

import numpy as np
import pytest
from safetensors.numpy import save_file
from sentencepiece import SentencePieceProcessor

from ghost.models.bert import Bert, Roberta
from ghost.models.modernbert import ModernBert

WIDTH, HEADS, LAYERS = 128, 2, 4
IDS = [0, 5, 7, 4, 2]
REACH = 1  # of ModernBERT's local attention, to each side


@pytest.fixture
def build(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    from ghost.models import embedder_build

    return embedder_build


def run(build, kind, folder):
    from ghost.models import onnx_child

    build.write_graph(kind, folder, folder / "graph")
    return onnx_child.session(folder / "graph.onnx").run(None, {"ids": IDS})


def heads(x):
    return x.reshape(len(IDS), HEADS, -1).swapaxes(0, 1)


def attend(q, k, v, seen=True):
    odds = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH / HEADS)) * seen
    return (odds / odds.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(len(IDS), -1)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def standard(x):
    return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)


def bert_checkpoint(folder):
    shapes = {
        f"embeddings.{name}_embeddings": (9, WIDTH) for name in ("word", "position", "token_type")
    }
    shapes["embeddings.LayerNorm"] = (WIDTH,)
    for layer in (f"encoder.layer.{number}." for number in range(LAYERS)):
        dense = ["attention.output.dense", "intermediate.dense", "output.dense"]
        dense += [f"attention.self.{part}" for part in ("query", "key", "value")]
        shapes |= {layer + name: (WIDTH, WIDTH) for name in dense}
        shapes |= {f"{layer}{name}output.LayerNorm": (WIDTH,) for name in ("", "attention.")}
    return checkpoint(folder, shapes, layer_norm_eps=1e-9)


def checkpoint(folder, shapes, **more):
    rng, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = (rng.normal(size=shape) / 10 + (len(shape) == 1)).astype("f")
        tensors[f"{name}.bias"] = (rng.normal(size=WIDTH) / 10).astype("f")
    save_file(tensors, folder / "model.safetensors")
    config = {"num_attention_heads": HEADS, "hidden_size": WIDTH, "num_hidden_layers": LAYERS}
    (folder / "config.json").write_text(json.dumps(config | more | {"vocab_size": 9}))
    return tensors


def bert_states(tensors, first):
    def linear(x, name):
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def norm(x, name):
        return standard(x) * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    rows = {"word": IDS, "position": slice(first, first + len(IDS)), "token_type": 0}
    x = sum(tensors[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items())
    found = [x := norm(x, "embeddings")]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        parts = (f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
        mixed = attend(*(heads(linear(x, part)) for part in parts))
        x = norm(x + linear(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        wide = gelu(linear(x, f"{layer}.intermediate.dense"))
        found.append(x := norm(x + linear(wide, f"{layer}.output.dense"), f"{layer}.output"))
    return found


def test_bert(tmp_path, build):
    states = bert_states(bert_checkpoint(tmp_path), 0)
    text, tokens = run(build, Bert, tmp_path)
    assert np.abs(text - states[-1].mean(0)).max() < 0.15
    assert np.abs(tokens - [states[-1]]).max() < 0.15


def test_roberta(tmp_path, build):
    states = bert_states(bert_checkpoint(tmp_path), 2)
    text, tokens = run(build, Roberta, tmp_path)
    assert np.abs(text - states[-1][0]).max() < 0.15
    assert np.abs(tokens - [states[0], states[-3]]).max() < 0.15


def test_modernbert(tmp_path, build):
    shapes = {"embeddings.tok_embeddings": (9, WIDTH)}
    shapes |= dict.fromkeys(("embeddings.norm", "final_norm"), (WIDTH,))
    for layer in (f"layers.{number}." for number in range(LAYERS)):
        shapes |= {layer + name: (WIDTH,) for name in ("attn_norm", "mlp_norm")}
        sizes = {"attn.Wqkv": 3, "attn.Wo": 1, "mlp.Wi": 2, "mlp.Wo": 1}
        shapes |= {layer + name: (size * WIDTH, WIDTH) for name, size in sizes.items()}
    thetas = {"global_rope_theta": 1000, "local_rope_theta": 10}
    settings = {"global_attn_every_n_layers": 2, "local_attention": 2 * REACH, "norm_eps": 1e-9}
    tensors = checkpoint(tmp_path, shapes, **thetas, **settings)

    def weight(name):
        return tensors[f"{name}.weight"]

    def turned(x, theta):
        half, places = x.shape[2] // 2, np.arange(len(IDS))
        turn = np.exp(1j * np.outer(places, theta ** -(np.arange(half) / half)))
        pairs = (x[..., :half] + 1j * x[..., half:]) * turn
        return np.concatenate([pairs.real, pairs.imag], axis=2)

    near = np.abs(np.subtract.outer(range(len(IDS)), range(len(IDS)))) <= REACH
    states = [x := standard(weight("embeddings.tok_embeddings")[IDS]) * weight("embeddings.norm")]
    for number in range(LAYERS):
        layer, (theta, seen) = f"layers.{number}", (10.0, near) if number % 2 else (1000.0, True)
        normed = standard(x) * weight(f"{layer}.attn_norm") if number else x
        q, k, v = map(heads, np.split(normed @ weight(f"{layer}.attn.Wqkv").T, 3, axis=1))
        x = x + attend(turned(q, theta), turned(k, theta), v, seen) @ weight(f"{layer}.attn.Wo").T
        normed = standard(x) * weight(f"{layer}.mlp_norm")
        wide, gate = np.split(normed @ weight(f"{layer}.mlp.Wi").T, 2, axis=1)
        states.append(x := x + (gelu(wide) * gate) @ weight(f"{layer}.mlp.Wo").T)
    text, tokens = run(build, ModernBert, tmp_path)
    assert np.abs(text - (standard(x) * weight("final_norm"))[0]).max() < 0.15
    assert np.abs(tokens - [states[0], states[2], states[1]]).max() < 0.3


def test_a_tokenizer_keeps_its_numbers_as_a_sentencepiece_model(tmp_path, build):
    pieces = ["<bos>", "<unk>", "\n\n", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += ["ab", "▁a", "▁ab", "bc", "a", "b", "c", "▁"]
    added = [{"content": "<bos>", "special": True}, {"content": "\n\n", "special": False}]
    model = {"unk_token": "<unk>", "vocab": {piece: n for n, piece in enumerate(pieces)}}
    (tmp_path / "t.json").write_text(json.dumps({"added_tokens": added, "model": model}))
    tokenizer = SentencePieceProcessor(model_proto=build.sentencepiece_of(tmp_path / "t.json"))
    found = [pieces[number] for number in tokenizer.encode("abc  ab\n\né")]
    assert found == ["ab", "c", "▁", "▁ab", "\n\n", "<0xC3>", "<0xA9>"]
