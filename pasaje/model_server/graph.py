"""Builds the ONNX graph of a BERT-style encoder from its weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from pasaje.model_server.weights import Weights

FUSED = "com.microsoft"  # The domain of ONNX Runtime's fused operators.

# Weights are quantized to seven bits. An x86 processor without VNNI adds pairs of products in 16
# bits, which eight-bit weights could saturate.
LARGEST_WEIGHT = 63


class EncoderGraph:
    """Builds the ONNX graph that computes the final state of a text's first token.

    The graph's input is the text's summed embeddings, of shape [1, tokens, width].
    """

    def __init__(self, weights: Weights, config: dict[str, Any], *, int8: bool) -> None:
        self._weights, self._config, self._int8 = weights, config, int8
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialize(self) -> bytes:
        state = self._normalize("embeddings", "embeddings.LayerNorm")
        layers, width = self._config["num_hidden_layers"], self._config["hidden_size"]
        for number in range(layers):
            # Only the first token is read out, so the last layer need not compute the others.
            wanted = self._first_token(state) if number == layers - 1 else state
            state = self._layer(f"encoder.layer.{number}", wanted, state)
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [1, "tokens", width])],
            [helper.make_tensor_value_info(state, TensorProto.FLOAT, [1, 1, width])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        )

    def _layer(self, name: str, wanted: str, context: str) -> str:
        attended = self._node(
            "MultiHeadAttention",
            self._linear(wanted, f"{name}.attention.self.query"),
            self._linear(context, f"{name}.attention.self.key"),
            self._linear(context, f"{name}.attention.self.value"),
            num_heads=self._config["num_attention_heads"],
            domain=FUSED,
        )
        state = self._residual(attended, wanted, f"{name}.attention.output")
        widened = self._node(
            "Gelu", self._linear(state, f"{name}.intermediate.dense"), domain=FUSED
        )
        return self._residual(widened, state, f"{name}.output")

    def _residual(self, value: str, skipped: str, name: str) -> str:
        total = self._node("Add", self._linear(value, f"{name}.dense"), skipped)
        return self._normalize(total, f"{name}.LayerNorm")

    def _linear(self, value: str, name: str) -> str:
        matrix, bias = self._weights.read(f"{name}.weight").T, self._weight(f"{name}.bias")
        if not self._int8:
            return self._node("Add", self._node("MatMul", value, self._constant(matrix)), bias)
        scales = np.abs(matrix).max(axis=0) / LARGEST_WEIGHT
        rounded = self._constant(np.round(matrix / scales).astype(np.int8))
        return self._node(
            "DynamicQuantizeMatMul", value, rounded, self._constant(scales), "", bias, domain=FUSED
        )

    def _normalize(self, value: str, name: str) -> str:
        scale, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        epsilon = self._config["layer_norm_eps"]
        return self._node("LayerNormalization", value, scale, bias, epsilon=epsilon)

    def _first_token(self, value: str) -> str:
        return self._node("Gather", value, self._constant(np.array([0])), axis=1)

    def _weight(self, name: str) -> str:
        return self._constant(self._weights.read(name))

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
