"""Says how well a passage answers a question. It has the embedding model's vocabulary."""

import math
from pathlib import Path

import numpy as np

from pasaje.model_server.transformer import END, MAX_TOKENS, Transformer

LONGEST_QUESTION = 128

# The model is sure of itself: without this, most scores would be 0 or 1, and tell nothing apart.
TEMPERATURE = 4


class CrossEncoder:
    def __init__(self, folder: Path, sample: list[int]) -> None:
        self._transformer = Transformer(folder)
        self._transformer.use_int8_if_faithful([*sample[:6], END, END, *sample])
        self._dense, self._output = (
            [
                self._transformer.weights.read(f"classifier.{layer}.{part}")
                for part in ("weight", "bias")
            ]
            for layer in ("dense", "out_proj")
        )

    def relevance(self, question: list[int], passage: list[int]) -> float:
        """From 0 to 1."""
        pair = [*question[:LONGEST_QUESTION], END, END, *passage][: MAX_TOKENS - 2]
        hidden = np.tanh(self._dense[0] @ self._transformer.first_state(pair) + self._dense[1])
        (logit,) = self._output[0] @ hidden + self._output[1]
        return 1 / (1 + math.exp(-logit / TEMPERATURE))
