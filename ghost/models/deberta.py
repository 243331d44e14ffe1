"""Builds an ONNX graph with 8-bit weights from DeBERTa-v3 classifiers' safetensors.

Given several checkpoints that were tuned from one base model, it averages their encoders (a "model
soup"), and their classifiers' outputs. That runs as fast as one of them.
The graph reads one sequence, `ids`, and gives the `probabilities` of the checkpoint's labels. Its
`states` are each token's values after two inner layers, side by side.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from safetensors import safe_open

from ghost.models.onnx_graph import GraphBuilder, save

BLOCK = 256
STATE_DEPTHS = (1 / 2, 5 / 6)  # the layers whose states are given, as shares of all


def build(checkpoints: Sequence[Path], target: Path) -> None:
    """Write the graph and its weights to the folder `target`."""
    config = json.loads((checkpoints[0] / "config.json").read_bytes())
    with ExitStack() as stack, (target / "model.weights").open("wb") as weights:
        files = [stack.enter_context(safe_open(c / "model.safetensors", "np")) for c in checkpoints]
        graph = _Builder(config, files, weights, BLOCK).graph()
    save(graph, target / "model.onnx")


class _Builder(GraphBuilder):
    def graph(self) -> onnx.GraphProto:
        states = self._embed("deberta.embeddings.word_embeddings.weight")
        states = self._norm(states, "deberta.embeddings.LayerNorm")
        rows, places = self._distances()
        positions = self._constant(self._read("deberta.encoder.rel_embeddings.weight"))
        positions = self._norm(positions, "deberta.encoder.LayerNorm")
        layers = self._config["num_hidden_layers"]
        inputs = []
        for number in range(layers):
            inputs.append(states)
            name = f"deberta.encoder.layer.{number}"
            attended = self._attend(states, f"{name}.attention.self", positions, rows, places)
            if number == layers - 1:  # the classifier reads only the first token
                states, attended = (self._op("Gather", x, [0]) for x in (states, attended))
            states = self._after_attention(attended, states, name)
        logits = self._op("Mean", *(self._classify(states, file) for file in self._files))
        inner = self._op("Concat", *(inputs[int(share * layers)] for share in STATE_DEPTHS), axis=1)
        return self._finish(probabilities=(self._op("Softmax", logits), 2), states=(inner, 2))

    def _classify(self, states: str, file: Any) -> str:
        def linear(values: str, name: str) -> str:
            parts = (file.get_tensor(f"{name}.{part}") for part in ("weight", "bias"))
            return self._op("Gemm", values, *(p.astype(np.float32) for p in parts), transB=1)

        return linear(self._op("Gelu", linear(states, "pooler.dense")), "classifier")

    def _distances(self) -> tuple[str, str]:
        """The position rows that this length needs, and for each two tokens, which of those."""
        span, longest = self._config["position_buckets"], self._config["max_position_embeddings"]
        near = span // 2  # distances beyond this share rows, on a logarithmic scale
        far = [
            near + math.ceil(math.log(d / near) / math.log((longest - 1) / near) * (near - 1))
            for d in range(near, longest)
        ]
        ahead = np.array([*range(near), *far])
        table = np.clip(np.concatenate([-ahead[:0:-1], ahead]) + span, 0, 2 * span - 1)
        tokens = self._op("Range", 0, self._op("Size", "ids"), 1)
        distances = self._op("Sub", self._op("Unsqueeze", tokens, [1]), tokens)
        places = self._op("Gather", table, self._op("Add", distances, longest - 1))
        first, last = (self._op(op, places, keepdims=0) for op in ("ReduceMin", "ReduceMax"))
        rows = self._op("Range", first, self._op("Add", last, 1), 1)
        return rows, self._op("Expand", self._op("Sub", places, first), [self._heads, 1, 1])

    def _attend(self, states: str, name: str, positions: str, rows: str, places: str) -> str:
        def split(values: str) -> str:
            heads = self._op("Reshape", values, [0, self._heads, -1])
            return self._op("Transpose", heads, perm=[1, 0, 2])

        def flip(values: str) -> str:
            return self._op("Transpose", values, perm=[0, 2, 1])

        def by_distance(content: str, projection: str, indices: str) -> str:
            # onnxruntime works this table out once, as it loads the graph.
            table = split(self._exact_linear(positions, f"{name}.{projection}_proj"))
            scores = self._op("MatMul", content, flip(self._op("Gather", table, rows, axis=1)))
            return self._op("GatherElements", scores, indices, axis=2)

        query, key, value = (
            split(self._linear(states, f"{name}.{part}_proj")) for part in ("query", "key", "value")
        )
        scores = self._op(
            "Sum",
            self._op("MatMul", query, flip(key)),
            by_distance(query, "key", places),
            flip(by_distance(key, "query", flip(places))),
        )
        scale = np.float32(1 / math.sqrt(3 * self._width / self._heads))
        mixed = self._op("MatMul", self._op("Softmax", self._op("Mul", scores, scale)), value)
        return self._op("Reshape", self._op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])

    def _exact_linear(self, values: str, name: str) -> str:
        weight, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return self._op("Gemm", values, weight, bias, transB=1)
