import asyncio
import math

import pytest

from services.model_client import EmbeddingClient, InputRefused, ModelError
from tests.support.model import StubModel


@pytest.fixture(scope="module")
def server():
    with StubModel() as server:
        yield server


def embed(url, texts, api_key=None):
    async def call():
        client = EmbeddingClient(url, "some-model", api_key)
        try:
            return [vector.tolist() for vector in (await client.embed(texts, seconds=10)).vectors]
        finally:
            await client.aclose()

    return asyncio.run(call())


def replying(server, *items):
    data = [{"index": index, "embedding": embedding} for index, embedding in items]
    return server.ruled_by(lambda _: (200, {"data": data}, {}))


def test_it_sends_what_every_server_accepts(server):
    embed(server.url, ["a"], api_key="key")
    path, headers, body = server.last_request
    assert (path, headers["Authorization"]) == ("/v1/embeddings", "Bearer key")
    assert body == {"model": "some-model", "input": ["a"]}


def test_vectors_are_placed_by_index_and_scaled_to_length_one(server):
    with replying(server, (1, [0, 5]), (0, [2, 0])):
        assert embed(server.url, ["a", "b"]) == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "items",
    [
        [(0, [1])],
        [(0, [1]), (0, [1])],
        [(0, [1]), (1, [1]), (2, [1])],
        [(0, [1]), (1, [1, 2])],
        [(0, []), (1, [])],
        [(0, "AAA="), (1, "AAA=")],
    ],
)
def test_a_reply_of_the_wrong_shape_is_an_error(server, items):
    with replying(server, *items), pytest.raises(ModelError, match="not one embedding"):
        embed(server.url, ["a", "b"])


@pytest.mark.parametrize("vector", [[0, 0], [math.nan, 1], [None, 1], [math.inf, 1]])
def test_a_vector_with_no_direction_is_a_refusal_of_its_text(server, vector):
    with replying(server, (0, vector)), pytest.raises(InputRefused):
        embed(server.url, ["a"])


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("7", 7, 7), ("Fri, 01 Jan 2100 00:00:00 GMT", 1e8, 1e10), ("soon", 0, 0)],
)
def test_retry_after_is_read_as_seconds_or_a_date(server, header, least, most):
    with server.refusing(429, headers={"Retry-After": header}), pytest.raises(ModelError) as raised:
        embed(server.url, ["a"])
    assert least <= raised.value.retry_after <= most


def test_a_server_that_is_gone_is_an_error():
    with StubModel() as gone:
        pass
    with pytest.raises(ModelError, match="cannot be reached"):
        embed(gone.url, ["a"])


def test_llama_cpps_500_for_a_long_text_is_a_refusal_of_that_text(server):
    error = {"error": {"message": "input (1007 tokens) is too large to process"}}
    with server.ruled_by(lambda _: (500, error, {})), pytest.raises(InputRefused):
        embed(server.url, ["a"])


def test_a_query_in_the_address_stays_at_its_end_and_azure_gets_its_own_header(server):
    embed(f"{server.url}/embeddings?api-version=2024-10-21", ["a"], api_key="key")
    path, headers, _ = server.last_request
    assert (path, headers["api-key"]) == ("/v1/embeddings?api-version=2024-10-21", "key")


def test_a_missing_index_is_0(server):
    data = [{"index": 1, "embedding": [0, 1]}, {"embedding": [1, 0]}]
    with server.ruled_by(lambda _: (200, {"data": data}, {})):
        assert embed(server.url, ["a", "b"]) == [[1, 0], [0, 1]]


def test_a_socks_proxy_is_taken(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    assert EmbeddingClient("https://models.invalid/v1", None).url.host == "models.invalid"
