"""Builds an ONNX graph with 8-bit weights from a ModernBERT encoder's safetensors.

The graph reads one sequence, `ids`. It gives the first token's last state as the vector of the
`text`, and the states of its `tokens` in an early, a middle and a late layer.
"""

from __future__ import annotations

import numpy as np
import onnx

from ghost.models.onnx_graph import GraphBuilder

MAX_TOKENS = 256


class ModernBert(GraphBuilder):
    def graph(self) -> onnx.GraphProto:
        config = self._config
        embedded = self._op("Unsqueeze", self._embed("embeddings.tok_embeddings.weight"), [0])
        states = [self._norm(embedded, "embeddings.norm")]
        everywhere = self._rotation(config["global_rope_theta"]), ""
        nearby = self._rotation(config["local_rope_theta"]), self._window()
        for number in range(config["num_hidden_layers"]):
            name, before = f"layers.{number}", states[-1]
            reach = nearby if number % config["global_attn_every_n_layers"] else everywhere
            normed = self._norm(before, f"{name}.attn_norm") if number else before
            attended = self._op("Add", before, self._attend(normed, f"{name}.attn", *reach))
            wide, gate = self._parts(self._norm(attended, f"{name}.mlp_norm"), f"{name}.mlp.Wi", 2)
            gated = self._op("Mul", self._op("Gelu", wide), gate)
            states.append(self._op("Add", attended, *self._parts(gated, f"{name}.mlp.Wo")))
        first = self._norm(self._op("Gather", states[-1], [0], axis=1), "final_norm")
        tokens = self._op("Concat", states[0], states[len(states) // 2], states[-4], axis=0)
        return self._finish(text=(self._op("Reshape", first, [-1]), 1), tokens=(tokens, 3))

    def _rotation(self, theta: float) -> list[str]:
        """The cosines and sines by which each place turns a query or a key."""
        size = self._width // self._heads
        angles = np.outer(np.arange(MAX_TOKENS), theta ** -(np.arange(0, size, 2) / size))
        return [self._constant(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)]

    def _window(self) -> str:
        """What to add to attention's scores, so that a token sees only those near it."""
        places = self._op("Range", 0, self._op("Size", "ids"), 1)
        distances = self._op("Abs", self._op("Sub", self._op("Unsqueeze", places, [1]), places))
        is_far = self._op("Greater", distances, self._config["local_attention"] // 2)
        bias = self._op("Where", is_far, np.float32(-1e9), np.float32(0))
        return self._op("Unsqueeze", bias, [0, 1])

    def _attend(self, states: str, name: str, rotation: list[str], bias: str) -> str:
        query, key, value = self._parts(states, f"{name}.Wqkv", 3)
        query, key = (
            self._op("RotaryEmbedding", part, [0], *rotation, domain="com.microsoft")
            for part in (query, key)
        )
        return self._parts(self._attention(query, key, value, "", "", bias), f"{name}.Wo")[0]

    def _parts(self, values: str, name: str, count: int = 1) -> list[str]:
        """The checkpoint stacks the weights of layers that read the same values."""
        weights = np.split(self._read(f"{name}.weight"), count)
        return [self._product(values, weight) for weight in weights]

    def _norm(self, values: str, name: str) -> str:
        weight = self._read(f"{name}.weight")
        return self._op("LayerNormalization", values, weight, epsilon=self._config["norm_eps"])
