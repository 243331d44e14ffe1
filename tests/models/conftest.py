import json

import pytest

from ghost.base.config import Config
from ghost.base.workspace import Workspace
from ghost.models.registry import Models


@pytest.fixture
def said():
    return []


@pytest.fixture
def models(tmp_path, said, monkeypatch):
    """Makes a registry whose default is the given settings, or the embedded model."""
    for module in ("endpoint", "hub"):
        monkeypatch.setattr(f"ghost.models.{module}.PAUSES_SECONDS", (0.001, 0.001))
    made = []

    def make(settings=None):
        config = Config(models={"main": settings}, default_model="main") if settings else Config()
        made.append(Models(config, Workspace.at(tmp_path), said.append))
        return made[-1]

    yield make
    for registry in made:
        registry.close()


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A SmolLM3 of one small layer with random weights, whose tokens are single bytes."""
    import ml_dtypes
    import numpy as np
    from gguf.vocab import bytes_to_unicode
    from safetensors.numpy import save_file

    folder = tmp_path_factory.mktemp("checkpoint")
    vocab = [*bytes_to_unicode().values(), "ĠĠ"]
    added = ["<|im_start|>", "<|im_end|>"]
    size, width = len(vocab) + len(added), 64
    shapes = {"embed_tokens": (size, width), "norm": (width,)}
    for name, shape in {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        **{f"self_attn.{part}_proj": (width, width) for part in "qo"},
        **{f"self_attn.{part}_proj": (width // 2, width) for part in "kv"},
        **{f"mlp.{part}_proj": (width, width) for part in ("gate", "up", "down")},
    }.items():
        shapes[f"layers.0.{name}"] = shape
    random = np.random.default_rng(0)
    tensors = {
        f"model.{name}.weight": random.normal(size=shape).astype(ml_dtypes.bfloat16)
        for name, shape in shapes.items()
    }
    save_file(tensors, folder / "model-1.safetensors")
    files = {
        "model.safetensors.index.json": {
            "weight_map": dict.fromkeys(tensors, "model-1.safetensors")
        },
        "tokenizer.json": {
            "model": {"vocab": {t: n for n, t in enumerate(vocab)}, "merges": [["Ġ", "Ġ"]]},
            "added_tokens": [
                {"id": len(vocab) + n, "content": t, "special": True} for n, t in enumerate(added)
            ],
        },
        "config.json": {
            "num_hidden_layers": 1,
            "max_position_embeddings": 8192,
            "hidden_size": width,
            "intermediate_size": width,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "rms_norm_eps": 1e-6,
            "rope_theta": 5e6,
            "vocab_size": size,
            "bos_token_id": size - 2,
            "eos_token_id": size - 1,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder
