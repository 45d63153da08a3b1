"""The bundled models' files: fetched once, then read in place."""

import json
import logging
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


def download(cache_dir: Path, model: Published = EMBEDDER) -> Path:
    """The folder with the model's files. Uses the network only for those that are missing."""
    folder = cache_dir / "models" / model.revision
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
    """A safetensors file, mapped so that only the rows in use take memory."""

    def __init__(self, path: Path) -> None:
        data = np.memmap(path, mode="r").view(np.ndarray)
        header_end = 8 + int.from_bytes(data[:8].tobytes(), "little")
        self._tensors = json.loads(data[8:header_end].tobytes())
        self._data = data[header_end:]

    def read(self, name: str, rows: slice | list[int] = slice(None)) -> NDArray[np.float32]:
        tensor = self._tensors.get(name) or self._tensors[f"roberta.{name}"]
        data = self._data[slice(*tensor["data_offsets"])]
        if tensor["dtype"] == "F32":
            return data.view("<f4").reshape(tensor["shape"])[rows]
        halves = data.view("<u2").reshape(tensor["shape"])[rows]
        return (halves.astype(np.uint32) << 16).view(np.float32)  # BF16 is a float's upper half.
