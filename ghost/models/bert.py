"""Builds ONNX graphs with 8-bit weights from the safetensors of BERT and XLM-RoBERTa encoders.

A graph reads one sequence, `ids`. It gives the vector of the `text`, and the states of its
`tokens` in some layers.
"""

from __future__ import annotations

import numpy as np
import onnx

from ghost.models.onnx_graph import Array, GraphBuilder


class _Encoder(GraphBuilder):
    _first_position = 0

    def _input(self) -> str:
        positions = self._read("embeddings.position_embeddings.weight")[self._first_position :]
        positions += self._read("embeddings.token_type_embeddings.weight")[0]
        places = self._op("Gather", positions, self._op("Range", 0, self._op("Size", "ids"), 1))
        states = self._op("Add", self._embed("embeddings.word_embeddings.weight"), places)
        return self._norm(self._op("Unsqueeze", states, [0]), "embeddings.LayerNorm")

    def _layer(self, number: int, states: str, wanted: str) -> str:
        """The next states of the `wanted` tokens, which attend to all `states`."""
        name = f"encoder.layer.{number}"
        query = self._linear(wanted, f"{name}.attention.self.query")
        key, value = (self._linear(states, f"{name}.attention.self.{p}") for p in ("key", "value"))
        return self._after_attention(self._attention(query, key, value), wanted, name)


class Bert(_Encoder):
    """A text's vector is the mean of its tokens' last states."""

    def graph(self) -> onnx.GraphProto:
        states = self._input()
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(number, states, states)
        mean = self._op("ReduceMean", states, np.array([0, 1]), keepdims=0)
        return self._finish(text=(mean, 1), tokens=(states, 3))

    def _product(self, values: str, weight: Array) -> str:
        """One scale for all `values`, which is coarser than blocks and nearly twice as fast."""
        scales = np.abs(weight).max(axis=1) / np.float32(63)  # an eighth bit overflows on AVX2
        rounded = np.ascontiguousarray(np.rint(weight.T / scales), np.int8)
        return self._op("DynamicQuantizeMatMul", values, rounded, scales, domain="com.microsoft")


class Roberta(_Encoder):
    """A text's vector is its first token's last state. By then all tokens resemble the first."""

    _first_position = 2

    def graph(self) -> onnx.GraphProto:
        states, last = [self._input()], self._config["num_hidden_layers"] - 1
        for number in range(last):
            states.append(self._layer(number, states[-1], states[-1]))
        first = self._layer(last, states[-1], self._op("Gather", states[-1], [0], axis=1))
        tokens = self._op("Concat", states[0], states[-2], axis=0)
        return self._finish(text=(self._op("Reshape", first, [-1]), 1), tokens=(tokens, 3))
