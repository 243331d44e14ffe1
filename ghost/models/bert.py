"""Turning a cross-encoder's BERT checkpoint into a quantised ONNX graph, without torch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_FUSED = "com.microsoft"  # onnxruntime's own operators
_HEAD_SIZE = 32
_IDS, _TYPES = "input_ids", "token_type_ids"


class _Graph:
    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.weights = {name.removeprefix("bert."): value for name, value in weights.items()}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = attributes.pop("output", f"n{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return str(output)

    def dense(self, value: str, layer: str) -> str:
        weight, bias = self.weights[f"{layer}.weight"].T, self.weights[f"{layer}.bias"]
        # Seven bits, because eight overflow on x86 processors without VNNI.
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-9) / 63
        packed = np.round(weight / scale).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", value, packed, scale, "", bias, domain=_FUSED)

    def normalise(self, value: str, residual: str, layer: str) -> str:
        scale, shift = (self.weights[f"{layer}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.add(
            "SkipLayerNormalization", value, residual, scale, shift, epsilon=1e-12, domain=_FUSED
        )


def build(weights: Mapping[str, NDArray[Any]]) -> bytes:
    """A graph that scores one pair of texts, with no padding."""
    graph = _Graph(weights)
    add, weights = graph.add, graph.weights
    words, places, types = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    state = add("Cast", add("Gather", words.astype(np.float16), _IDS), to=TensorProto.FLOAT)
    place = add("Slice", places[None], np.array([0]), add("Shape", _IDS, start=1), np.array([1]))
    state = graph.normalise(add("Add", state, add("Gather", types, _TYPES)), place, "embeddings")
    number = 0
    while f"{(layer := f'encoder.layer.{number}')}.output.dense.bias" in weights:
        parts = [
            graph.dense(state, f"{layer}.attention.self.{n}") for n in ("query", "key", "value")
        ]
        heads = words.shape[1] // _HEAD_SIZE
        seen = add("MultiHeadAttention", *parts, num_heads=heads, domain=_FUSED)
        seen = graph.dense(seen, f"{layer}.attention.output.dense")
        state = graph.normalise(seen, state, f"{layer}.attention.output")
        wide = add("Gelu", graph.dense(state, f"{layer}.intermediate.dense"), domain=_FUSED)
        state = graph.normalise(
            graph.dense(wide, f"{layer}.output.dense"), state, f"{layer}.output"
        )
        number += 1
    first = add("Gather", state, np.array(0), axis=1)
    state = graph.dense(add("Tanh", graph.dense(first, "pooler.dense")), "classifier")
    add("Identity", state, output="out")
    describe = helper.make_tensor_value_info
    inputs = [describe(name, TensorProto.INT64, [1, "tokens"]) for name in (_IDS, _TYPES)]
    outputs = [describe("out", TensorProto.FLOAT, None)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())
