"""Turning a SmolLM3 checkpoint into a 4-bit GGUF file, a few rows at a time."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import numpy as np
from gguf import GGMLQuantizationType as Kind
from safetensors import safe_open

_ROWS = 64  # few enough to stay in the processor's cache
_ARCHITECTURE = gguf.MODEL_ARCH.SMOLLM3
# Rounding hurts these most, and they are a small share of the work for each token.
_EIGHT_BITS = ("token_embd.weight", "output.weight", "attn_k.weight", "attn_v.weight")


def convert(source: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Write the checkpoint in the folder `source` to `target`. `progress` gets (done, total)."""
    config = json.loads((source / "config.json").read_bytes())
    names = gguf.get_tensor_name_map(_ARCHITECTURE, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    _describe(writer, config)
    _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()), config)

    plan = []
    for shard in sorted(source.glob("*.safetensors")):
        with safe_open(shard, "numpy") as tensors:
            for key in tensors.keys():  # noqa: SIM118
                name = str(names.get_name(key, try_suffixes=(".weight",)))
                shape = tensors.get_slice(key).get_shape()
                kind = Kind.Q8_0 if name.endswith(_EIGHT_BITS) else Kind.Q4_0
                kind = Kind.F32 if len(shape) == 1 else kind
                stored = gguf.quant_shape_to_byte_shape(shape, kind)
                size = int(np.prod(stored))
                writer.add_tensor_info(name, stored, np.dtype(np.uint8), size, raw_dtype=kind)
                plan.append((shard, key, name, kind, stored, size))

    done, total = 0, sum(entry[-1] for entry in plan)
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for shard, key, name, kind, stored, size in plan:
            # Opened anew each time, so that the pages already read leave memory.
            with safe_open(shard, "numpy") as tensors:
                rows = _quantise(tensors.get_slice(key), kind, stored)
            if count := heads.get(name.split(".")[-2]):
                # llama.cpp rotates neighbouring rows; the checkpoint pairs a head's two halves.
                rows = rows.reshape(count, 2, -1, stored[1]).swapaxes(1, 2).reshape(stored)
            writer.write_tensor_data(rows)
            done += size
            progress(done, total)
    finally:
        writer.close()


def _quantise(tensor: Any, kind: Kind, stored: tuple[int, ...]) -> Any:
    if kind == Kind.F32:
        return tensor[:].astype(np.float32).view(np.uint8)
    rows = np.empty(stored, np.uint8)
    for start in range(0, stored[0], _ROWS):
        end = min(start + _ROWS, stored[0])
        rows[start:end] = gguf.quantize(tensor[start:end].astype(np.float32), kind)
    return rows


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM3")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
