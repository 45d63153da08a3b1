"""The bundled model's files: fetched once, then read in place."""

import json
import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pasaje.errors import CommandError
from pasaje.settings import BUNDLED_MODEL

REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
FILES = ("config.json", "tokenizer.json", "model.safetensors")

log = logging.getLogger(__name__)


def download(cache_dir: Path) -> Path:
    """The folder with the model's files. Uses the network only for those that are missing."""
    folder = cache_dir / "models" / REVISION
    missing = [name for name in FILES if not (folder / name).exists()]
    if missing:
        from huggingface_hub import hf_hub_download

        log.info("Downloading the model %s (220 MB, once)", BUNDLED_MODEL)
        try:
            for name in missing:
                hf_hub_download(BUNDLED_MODEL, name, revision=REVISION, local_dir=folder)
        except Exception as error:  # The hub's errors share no base class.
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise CommandError(
                f"Could not download the model {BUNDLED_MODEL} into {folder}: {cause}\n"
                "Check the network and the disk and run this again, set HF_ENDPOINT to a mirror, "
                "or set PASAJE_EMBEDDING_URL to an embedding server of your own."
            ) from error
    return folder


class Weights:
    """A BF16 safetensors file, mapped so that only the rows in use take memory."""

    def __init__(self, path: Path) -> None:
        data = np.memmap(path, mode="r").view(np.ndarray)
        header_end = 8 + int.from_bytes(data[:8].tobytes(), "little")
        self._tensors = json.loads(data[8:header_end].tobytes())
        self._data = data[header_end:]

    def read(self, name: str, rows: slice | list[int] = slice(None)) -> NDArray[np.float32]:
        tensor = self._tensors[name]
        start, stop = tensor["data_offsets"]
        halves = self._data[start:stop].view("<u2").reshape(tensor["shape"])[rows]
        return (halves.astype(np.uint32) << 16).view(np.float32)  # BF16 is a float's upper half.
