"""OpenAI's embeddings protocol, served from the bundled model."""

import asyncio
import base64
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from pasaje.model_server.encoder import Encoder
from pasaje.settings import BUNDLED_MODEL


class EmbeddingRequest(BaseModel):
    input: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=100_000)]],
        Field(min_length=1, max_length=2048),
    ]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: None = None

    @field_validator("input", mode="before")
    @classmethod
    def one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class Lanes:
    """A lone text, as a question is, has threads of its own, so it never waits behind a book."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._width = max(1, (cores or 1) - 1)  # One is left for searches.
        self._questions = ThreadPoolExecutor(self._width + 1)
        self._batches = ThreadPoolExecutor(self._width)

    async def embed(self, texts: list[list[int]]) -> list[NDArray[np.float32]]:
        lane = self._questions if len(texts) == 1 else self._batches
        share = asyncio.Semaphore(self._width + 1)  # So that batches take turns, text by text.

        async def one(tokens: list[int]) -> NDArray[np.float32]:
            async with share:
                return await asyncio.wrap_future(lane.submit(self._encoder.embed, tokens))

        return await asyncio.gather(*map(one, texts))


def create_app(encoder: Encoder) -> Starlette:
    lanes = Lanes(encoder)

    async def embeddings(request: Request) -> Response:
        try:
            asked = EmbeddingRequest.model_validate_json(await request.body())
        except ValidationError as error:
            fault = error.errors()[0]
            message = f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}"
            return _json({"error": {"message": message, "type": "invalid_request_error"}}, 400)
        texts = [encoder.tokenize(text) for text in asked.input]
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": _encode(vector, asked.encoding_format),
            }
            for index, vector in enumerate(await lanes.embed(texts))
        ]
        usage = dict.fromkeys(["prompt_tokens", "total_tokens"], sum(map(len, texts)))
        return _json({"object": "list", "model": BUNDLED_MODEL, "data": data, "usage": usage})

    async def readyz(_: Request) -> Response:
        return PlainTextResponse("ready\n")

    return Starlette(
        routes=[Route("/v1/embeddings", embeddings, methods=["POST"]), Route("/readyz", readyz)]
    )


def _encode(vector: NDArray[np.float32], encoding: str) -> object:
    if encoding == "base64":
        return base64.b64encode(vector.astype("<f4").tobytes()).decode()
    return vector.tolist()


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")
