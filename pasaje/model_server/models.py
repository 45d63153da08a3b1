"""Runs the embedding and reranking models, of the BERT or RoBERTa family, on ONNX Runtime."""

import ctypes
import json
import logging
import math
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from pasaje.errors import CommandError
from pasaje.model_server.graph import EncoderGraph
from pasaje.model_server.weights import TOKENIZER, Weights

MAX_TOKENS = 512
SAMPLE = "The keeper lit the lamp. El faro se encendió al anochecer. 灯塔在黄昏时亮了。"
LEAST_AGREEMENT = 0.98

# The reranker's logits are divided by this. Otherwise most of its scores would be 0 or 1.
TEMPERATURE = 4
ROBERTA_HEAD = "classifier.dense", "classifier.out_proj"
BERT_HEAD = "pooler.dense", "classifier"

log = logging.getLogger(__name__)


class Transformer:
    """A model and its tokenizer.

    Several threads may call the model at once, and each call runs on the calling thread alone.
    """

    def __init__(self, folder: Path, tokenizer: CompiledTokenizer | None = None) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self.weights = Weights(folder / "model.safetensors")
        self.tokenizer = tokenizer or Tokenizer.from_file(folder / TOKENIZER).compile()
        # RoBERTa's positions start after its padding token.
        first = 0 if self._config["model_type"] == "bert" else self._config["pad_token_id"] + 1
        self._positions = self.weights.read("embeddings.position_embeddings.weight")[first:]
        self._types = self.weights.read("embeddings.token_type_embeddings.weight")
        self._session = self._open(int8=False)

    def first_state(self, ids: list[int], type_ids: list[int] | None = None) -> NDArray[np.float32]:
        """Return the first token's final state. `ids` must include the special tokens."""
        words = self.weights.read("embeddings.word_embeddings.weight", ids)
        summed = words + (self._positions[: len(ids)] + self._types[type_ids or 0])
        (state,) = self._session.run(None, {"embeddings": summed[None]})
        return np.asarray(state[0, 0])

    def use_int8_if_faithful(self) -> None:
        """Switch to int8 weights if they give nearly the same output as float32 on a sample text.

        On some processors, int8 silently gives wrong results.
        """
        sample = list(self.tokenizer.encode(SAMPLE, padding=None).ids)
        float_session, expected = self._session, self.first_state(sample)
        self._session = self._open(int8=True)
        found = self.first_state(sample)
        agreement = float(found @ expected / np.linalg.norm(found) / np.linalg.norm(expected))
        if not agreement >= LEAST_AGREEMENT:
            log.warning("int8 is off on this processor (cosine %.2f): using float32", agreement)
            self._session = float_session
        del float_session
        _return_freed_memory()

    def _open(self, *, int8: bool) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Higher optimization levels fuse Add and LayerNormalization into one kernel, which is
        # slower than running them separately.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        graph = EncoderGraph(self.weights, self._config, int8=int8).serialize()
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _return_freed_memory() -> None:
    """Make glibc release the hundreds of megabytes that building the graphs took."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Encoder:
    """A model that turns one text into one vector."""

    def __init__(self, folder: Path, *, int8: bool) -> None:
        self._transformer = Transformer(folder)
        self.tokenizer = self._transformer.tokenizer
        self._start, self._end = self.tokenizer.encode("", padding=None).ids
        if int8:
            self._transformer.use_int8_if_faithful()

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, truncation=None).ids)

    def embed(self, tokens: list[int]) -> NDArray[np.float32]:
        """Return the text's embedding as a unit vector.

        A text too long for the model is split into equal parts, whose embeddings are averaged.
        """
        parts = np.array_split(tokens, max(1, math.ceil(len(tokens) / (MAX_TOKENS - 2))))
        total = np.sum(
            [
                self._transformer.first_state([self._start, *part.tolist(), self._end])
                for part in parts
            ],
            axis=0,
        )
        return np.asarray(total / np.linalg.norm(total), np.float32)


def load_encoder(folder: Path) -> Encoder:
    try:
        return Encoder(folder, int8=True)
    except (ValueError, LookupError) as error:
        raise CommandError(
            f"The model's files are damaged ({error}). Delete {folder} to download them again."
        ) from None


class CrossEncoder:
    """A model that scores how well a passage answers a question."""

    def __init__(self, folder: Path, tokenizer: CompiledTokenizer | None) -> None:
        self._transformer = Transformer(folder, tokenizer)
        self._transformer.use_int8_if_faithful()
        weights = self._transformer.weights
        self._dense, self._output = (
            [weights.read(f"{layer}.{part}") for part in ("weight", "bias")]
            for layer in (ROBERTA_HEAD if "classifier.dense.bias" in weights else BERT_HEAD)
        )

    def relevance(self, question: str, passage: str) -> float:
        """Return a score from 0 to 1."""
        pair = self._transformer.tokenizer.encode(
            (question, passage), padding=None, truncation=Truncation(MAX_TOKENS)
        )
        state = self._transformer.first_state(list(pair.ids), list(pair.type_ids))
        hidden = np.tanh(self._dense[0] @ state + self._dense[1])
        (logit,) = self._output[0] @ hidden + self._output[1]
        return 1 / (1 + math.exp(-logit / TEMPERATURE))
