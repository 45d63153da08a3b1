"""Turns one text into one vector."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pasaje.errors import CommandError
from pasaje.model_server.transformer import MAX_TOKENS, Transformer


class Encoder:
    def __init__(self, folder: Path, *, int8: bool) -> None:
        self._transformer = Transformer(folder)
        self.tokenizer = self._transformer.tokenizer
        self._start, self._end = self.tokenizer.encode("", padding=None).ids
        if int8:
            self._transformer.use_int8_if_faithful()

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, truncation=None).ids)

    def embed(self, tokens: list[int]) -> NDArray[np.float32]:
        """A unit vector. A text too long for the model is averaged over equal parts, not cut."""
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
