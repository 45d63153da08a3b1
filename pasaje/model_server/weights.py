"""Downloads the bundled models' files once, and reads their weights from disk on demand."""

import json
import logging
import os
import weakref
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from pasaje.errors import CommandError
from pasaje.settings import BUNDLED_MODEL, Settings

WEIGHTS, TOKENIZER = ("config.json", "model.safetensors"), "tokenizer.json"

LONGEST_HEADER = 10_000_000
NUMBER_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}

log = logging.getLogger(__name__)


class HubModel(NamedTuple):
    """A model on the Hugging Face Hub."""

    name: str
    revision: str | None  # None means whichever revision is the latest at the first download.
    setting: str  # The environment variable that names an external server to use instead.
    # If true, the model shares the embedding model's tokenizer, which saves 300 MB.
    has_embedders_vocabulary: bool = False

    @property
    def files(self) -> tuple[str, ...]:
        return (*WEIGHTS, *([] if self.has_embedders_vocabulary else [TOKENIZER]))


EMBEDDER = HubModel(
    BUNDLED_MODEL,
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    "PASAJE_EMBEDDING_URL",
)
RERANKER = HubModel(
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
    "1427fd652930e4ba29e8149678df786c240d8825",
    "PASAJE_RERANK_URL",
    has_embedders_vocabulary=True,
)


def chosen_reranker(settings: Settings) -> HubModel:
    """Return the reranker to run locally.

    That is the model in PASAJE_RERANK_MODEL if it is set and PASAJE_RERANK_URL is not, and
    otherwise the default.
    """
    name = None if settings.rerank_url else settings.rerank_model
    return HubModel(name, None, RERANKER.setting) if name and name != RERANKER.name else RERANKER


def folder_of(cache_dir: Path, model: HubModel) -> Path:
    return cache_dir / "models" / (model.revision or quote(model.name, safe=""))


def download(cache_dir: Path, model: HubModel = EMBEDDER) -> Path:
    """Download the model's missing files, and return their folder."""
    folder = folder_of(cache_dir, model)
    missing = [name for name in model.files if not (folder / name).exists()]
    if missing:
        from huggingface_hub import hf_hub_download

        log.info("Downloading the model %s, once", model.name)
        # A saved Hugging Face token must not be sent to a mirror.
        token = False if os.environ.get("HF_ENDPOINT") else None
        try:
            for name in missing:
                hf_hub_download(
                    model.name, name, revision=model.revision, local_dir=folder, token=token
                )
        except Exception as error:  # The hub's errors share no base class.
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise CommandError(
                f"Could not download the model {model.name} into {folder}: {cause}\n"
                "Check the network and the disk and run this again, set HF_ENDPOINT to a mirror, "
                f"or set {model.setting} to a server of your own."
            ) from error
    return folder


class Weights:
    """A reader of a safetensors file: the header's length, a JSON header, and then the tensors.

    The safetensors library is not used because it memory-maps the file, which would keep most of
    the word embedding table in RAM.
    """

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        length = int.from_bytes(os.pread(self._file, 8, 0), "little")
        header = json.loads(os.pread(self._file, min(length, LONGEST_HEADER), 8))
        self._start = 8 + length
        self._tensors = {
            name.removeprefix("roberta.").removeprefix("bert."): tensor
            for name, tensor in header.items()
        }

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def read(self, name: str, rows: list[int] | None = None) -> NDArray[np.float32]:
        """Read a tensor, or only some of its rows, as float32."""
        tensor = self._tensors[name]
        (start, stop), shape = tensor["data_offsets"], tensor["shape"]
        size = (stop - start) // (1 if rows is None else shape[0])
        data = b"".join(
            os.pread(self._file, size, self._start + start + row * size) for row in rows or [0]
        )
        values = np.frombuffer(data, NUMBER_TYPES[tensor["dtype"]])
        if tensor["dtype"] == "BF16":  # NumPy lacks bfloat16, which is a float32's upper half.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32).reshape(shape if rows is None else (-1, *shape[1:]))
