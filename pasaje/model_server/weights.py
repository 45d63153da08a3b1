"""The bundled models' files: fetched once, then read in place."""

import json
import logging
import os
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pasaje.errors import CommandError
from pasaje.settings import BUNDLED_MODEL


class Published(NamedTuple):
    name: str
    revision: str
    files: tuple[str, ...]
    megabytes: int
    setting: str  # For a server that can take its place.


WEIGHTS = ("config.json", "model.safetensors")
EMBEDDER = Published(
    BUNDLED_MODEL,
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    ("tokenizer.json", *WEIGHTS),
    220,
    "PASAJE_EMBEDDING_URL",
)
RERANKER = Published(
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
    "1427fd652930e4ba29e8149678df786c240d8825",
    WEIGHTS,
    470,
    "PASAJE_RERANK_URL",
)

log = logging.getLogger(__name__)


def folder_of(cache_dir: Path, model: Published) -> Path:
    return cache_dir / "models" / model.revision


def download(cache_dir: Path, model: Published = EMBEDDER) -> Path:
    """The folder with the model's files. Uses the network only for those that are missing."""
    folder = folder_of(cache_dir, model)
    missing = [name for name in model.files if not (folder / name).exists()]
    if missing:
        from huggingface_hub import hf_hub_download

        log.info("Downloading the model %s (%d MB, once)", model.name, model.megabytes)
        try:
            for name in missing:
                hf_hub_download(model.name, name, revision=model.revision, local_dir=folder)
        except Exception as error:  # The hub's errors share no base class.
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise CommandError(
                f"Could not download the model {model.name} into {folder}: {cause}\n"
                "Check the network and the disk and run this again, set HF_ENDPOINT to a mirror, "
                f"or set {model.setting} to a server of your own."
            ) from error
    return folder


class Weights:
    """A safetensors file, read as it is needed. Mapped, most of its word table became resident."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        header_size = int.from_bytes(os.pread(self._descriptor, 8, 0), "little")
        self._tensors = json.loads(os.pread(self._descriptor, min(header_size, 2**24), 8))
        self._data_start = 8 + header_size
        ends = (tensor["data_offsets"][1] for tensor in self._tensors.values() if "shape" in tensor)
        if path.stat().st_size < self._data_start + max(ends):
            raise ValueError(f"{path.name} is cut short")

    def read(self, name: str, rows: list[int] | None = None) -> NDArray[np.float32]:
        tensor = self._tensors.get(name) or self._tensors[f"roberta.{name}"]
        (start, stop), (count, *shape) = tensor["data_offsets"], tensor["shape"]
        size = stop - start if rows is None else (stop - start) // count
        offsets = (self._data_start + start + row * size for row in rows or [0])
        data = b"".join(os.pread(self._descriptor, size, offset) for offset in offsets)
        if tensor["dtype"] == "F32":
            return np.frombuffer(data, "<f4").reshape(-1, *shape)
        halves = np.frombuffer(data, "<u2").reshape(-1, *shape)
        return (halves.astype(np.uint32) << 16).view(np.float32)  # BF16 is a float's upper half.
