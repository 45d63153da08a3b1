"""Turns one text into one vector, on ONNX Runtime."""

import json
import logging
import math
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pasaje.model_server.graph import EncoderGraph
from pasaje.model_server.weights import Weights

MAX_TOKENS = 512
FIRST_POSITION = 2  # RoBERTa keeps the positions below it for padding.
CHECK_TEXT = "The keeper lit the lamp. El faro se encendió al anochecer. 灯塔在黄昏时亮了。"
LEAST_AGREEMENT = 0.98

log = logging.getLogger(__name__)


class Encoder:
    """Safe to call from several threads; each call uses one."""

    def __init__(self, folder: Path, *, int8: bool) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self._weights = Weights(folder / "model.safetensors")
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        positions = self._weights.read("embeddings.position_embeddings.weight")[FIRST_POSITION:]
        self._positions = (
            positions + self._weights.read("embeddings.token_type_embeddings.weight")[0]
        )
        self._session = self._open(int8=False)
        if int8:
            self._use_int8_if_faithful()

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, truncation=None).ids)

    def embed(self, tokens: list[int]) -> NDArray[np.float32]:
        """A unit vector. A text too long for the model is averaged over equal parts, not cut."""
        parts = max(1, math.ceil(len(tokens) / (MAX_TOKENS - 2)))
        total = np.sum([self._run(part.tolist()) for part in np.array_split(tokens, parts)], axis=0)
        return np.asarray(total / np.linalg.norm(total), np.float32)

    def _run(self, tokens: list[int]) -> NDArray[np.float32]:
        ids = [self._config["bos_token_id"], *tokens, self._config["eos_token_id"]]
        words = self._weights.read("embeddings.word_embeddings.weight", ids)
        (state,) = self._session.run(
            None, {"embeddings": (words + self._positions[: len(ids)])[None]}
        )
        return np.asarray(state[0, 0])

    def _open(self, *, int8: bool) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Higher levels fuse Add with LayerNormalization into a kernel that is slower than the two.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        graph = EncoderGraph(self._weights, self._config, int8=int8).serialize()
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def _use_int8_if_faithful(self) -> None:
        """Integer kernels differ by processor and go wrong silently, so compare on this one."""
        tokens, float_session = self.tokenize(CHECK_TEXT), self._session
        expected = self.embed(tokens)
        self._session = self._open(int8=True)
        agreement = float(self.embed(tokens) @ expected)
        if not agreement >= LEAST_AGREEMENT:
            log.warning("int8 is off on this processor (cosine %.2f): using float32", agreement)
            self._session = float_session
