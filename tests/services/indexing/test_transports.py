"""The bare connection to a model server on this machine, against replies of each shape."""

import asyncio

import pytest

from services.model_client import ModelError, ModelServer

OK = b"HTTP/1.1 200 OK\r\n"


def post_twice(reply, *, closes):
    """Return both replies, and how many connections they took."""
    connections = []

    async def serve(reader, writer):
        connections.append(writer)
        while await reader.read(10_000):
            for byte in reply:
                writer.write(bytes([byte]))
                await asyncio.sleep(0)
            if closes:
                break
        writer.close()

    async def scenario():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            model = ModelServer(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", None)
            try:
                first = await model.post("embeddings", {}, 5)
                await asyncio.sleep(0.02)
                return first, await model.post("embeddings", {}, 5), len(connections)
            finally:
                await model.aclose()

    return asyncio.run(scenario())


@pytest.mark.parametrize(
    ("reply", "closes"),
    [
        (OK + b"Content-Length: 3\r\n\r\n[1]", False),
        (OK + b"Content-Length: 3\r\n\r\n[1]", True),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n[\r\n2\r\n1]\r\n0\r\n\r\n", False),
        (b"HTTP/1.0 200 OK\r\n\r\n[1]", True),
        (b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b"content-length: 3\r\n\r\n[1]", False),
    ],
)
def test_a_reply_is_read_whole_and_only_an_open_connection_is_used_again(reply, closes):
    assert post_twice(reply, closes=closes) == ([1], [1], 1 + closes)


@pytest.mark.parametrize("reply", [b"", b"SSH-2.0\r\n", OK + b"Content-Length: 9\r\n\r\n[1]"])
def test_a_reply_that_is_missing_cut_short_or_not_http_is_a_failure_of_the_model(reply):
    with pytest.raises(ModelError, match="cannot be reached"):
        post_twice(reply, closes=True)
