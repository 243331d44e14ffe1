"""Writing an ONNX graph with 8-bit weights. A subclass adds the layers of one kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_EMBEDDING_ROWS = 8192  # converted at a time, to bound memory

Array = NDArray[Any]


def save(graph: onnx.GraphProto, path: Path) -> None:
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def _quantised(values: Array) -> tuple[Array, Array]:
    """8-bit values, and a scale for each run along the last axis."""
    scales = np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-12) / np.float32(127)
    return np.rint(values / scales).astype(np.int8), scales


class GraphBuilder:
    """`files` are open safetensors, whose mean is used. Large constants go to `weights`."""

    def __init__(
        self, config: dict[str, Any], files: Sequence[Any], weights: BinaryIO, block: int
    ) -> None:
        """`block` values share a scale: outliers ruin one scale for a whole tensor."""
        self._config, self._files, self._weights, self._block = config, files, weights, block
        self._heads: int = config["num_attention_heads"]
        self._width: int = config["hidden_size"]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def _finish(self, **outputs: tuple[str, int]) -> onnx.GraphProto:
        """The graph that reads one sequence, `ids`. Each output is a value and its rank."""
        named = [helper.make_node("Identity", [v], [name]) for name, (v, _) in outputs.items()]
        return helper.make_graph(
            self._nodes + named,
            "model",
            [helper.make_tensor_value_info("ids", TensorProto.INT64, ["length"])],
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)
                for name, (_, rank) in outputs.items()
            ],
            self._constants,
        )

    def _embed(self, name: str) -> str:
        count = self._config["vocab_size"]
        parts = [
            _quantised(self._read(name, slice(start, min(start + _EMBEDDING_ROWS, count))))
            for start in range(0, count, _EMBEDDING_ROWS)
        ]
        values, scales = (
            self._op("Gather", np.concatenate(part), "ids") for part in zip(*parts, strict=True)
        )
        return self._op("Mul", self._op("Cast", values, to=TensorProto.FLOAT), scales)

    def _attention(self, *inputs: str) -> str:
        heads = self._heads
        return self._op("MultiHeadAttention", *inputs, num_heads=heads, domain="com.microsoft")

    def _after_attention(self, attended: str, states: str, layer: str) -> str:
        states = self._residual(attended, states, f"{layer}.attention.output")
        wide = self._op("Gelu", self._linear(states, f"{layer}.intermediate.dense"))
        return self._residual(wide, states, f"{layer}.output")

    def _residual(self, values: str, states: str, name: str) -> str:
        total = self._op("Add", self._linear(values, f"{name}.dense"), states)
        return self._norm(total, f"{name}.LayerNorm")

    def _norm(self, values: str, name: str) -> str:
        weight, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        epsilon = self._config["layer_norm_eps"]
        return self._op("LayerNormalization", values, weight, bias, epsilon=epsilon)

    def _linear(self, values: str, name: str) -> str:
        product = self._product(values, self._read(f"{name}.weight"))
        return self._op("Add", product, self._read(f"{name}.bias"))

    def _product(self, values: str, weight: Array) -> str:
        outputs, inputs = weight.shape
        blocks, scales = _quantised(weight.reshape(outputs, -1, self._block))
        return self._op(
            "MatMulNBits",
            values,
            (blocks.astype(np.int16) + 128).astype(np.uint8),
            scales.reshape(outputs, -1),
            domain="com.microsoft",
            K=inputs,
            N=outputs,
            bits=8,
            block_size=self._block,
            accuracy_level=4,  # the input is rounded to 8 bits too, block by block
        )

    def _read(self, name: str, rows: slice = slice(None)) -> Array:
        copies = [file.get_slice(name)[rows].astype(np.float32) for file in self._files]
        return np.asarray(sum(copies) / np.float32(len(copies)))

    def _op(self, kind: str, *inputs: object, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, values: Array) -> str:
        name = f"constant{len(self._constants)}"
        if values.nbytes < 1 << 16:
            tensor = numpy_helper.from_array(values, name)
        else:  # in a file of its own, which onnxruntime maps and does not copy
            self._weights.write(bytes(-self._weights.tell() % (1 << 16)))
            kind = helper.np_dtype_to_tensor_dtype(values.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=values.shape)
            tensor.data_location = TensorProto.EXTERNAL
            file = Path(self._weights.name).name
            place = {"location": file, "offset": self._weights.tell(), "length": values.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            self._weights.write(values.data)
        self._constants.append(tensor)
        return name
