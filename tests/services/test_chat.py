"""The chat client against each provider's own ways."""

import pytest

from services.chat import ChatClient, WindowTooSmall
from services.model_client import InputRefused, ModelError
from tests.support.model import StubModel, completion


def error(message, **more):
    return 400, {"error": {"message": message, **more}}, {}


@pytest.fixture(scope="module")
def server():
    with StubModel() as server:
        yield server


@pytest.fixture
def ask(postgres, server):
    client = ChatClient(server.url, "a-model", "a-key")
    yield lambda request="Hello": postgres.portal.call(client.reply, "Rules", request, 10)
    postgres.portal.call(client.aclose)


def test_the_request_has_only_what_every_provider_takes(server, ask):
    ask()
    _, headers, request = server.last_request
    assert (request.keys(), headers["Authorization"]) == (
        {"model", "messages", "max_tokens"},
        "Bearer a-key",
    )
    assert request["max_tokens"] > 4000


@pytest.mark.parametrize(
    ("refused", "message", "limits"),
    [
        (
            {"max_tokens"},
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            {"max_completion_tokens"},
        ),
        ({"max_tokens", "max_completion_tokens"}, "'max_tokens' is too large: 8192.", set()),
    ],
)
def test_a_server_that_refuses_a_limit_gets_another_from_then_on(
    server, ask, refused, message, limits
):
    with server.ruled_by(lambda _: refused & server.last_request[2].keys() and error(message)):
        assert ask() == server.synopsis
        calls = len(server.prompts)
        ask()
    assert server.last_request[2].keys() - {"model", "messages"} == limits
    assert len(server.prompts) == calls + 1


@pytest.mark.parametrize(
    "content",
    ["<think>Hm.\nSo.</think>\nYes.", "Hm, so.</think> Yes.", "<thought>Hm</thought>Yes."],
)
def test_reasoning_is_left_out(server, ask, content):
    with server.ruled_by(lambda _: completion(content)):
        assert ask() == "Yes."


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, {"choices": [{"message": {"content": None, "refusal": "No."}}]}, {}), "declined"),
        ((200, {"choices": [{"finish_reason": "content_filter: RECITATION"}]}, {}), "declined"),
        (completion("Some of it", "content_filter"), "declined"),
        (error("The response was filtered", code="content_filter"), "declined"),
        (completion("", "length"), "too long"),
        (completion("<think>And on, and on"), "no text"),
        (completion("Only thoughts.</think>"), "no text"),
    ],
)
def test_a_reply_that_is_declined_or_unfinished_is_refused(server, ask, reply, cause):
    with server.ruled_by(lambda _: reply), pytest.raises(InputRefused, match=cause):
        ask()


@pytest.mark.parametrize(
    "reply",
    [
        error("request (9000 tokens) exceeds the available context size (4096 tokens)"),
        error("Too many.", code="context_length_exceeded"),
        error("prompt is too long: 9000 tokens > 4096 maximum"),
        completion("Yes.", usage={"prompt_tokens": 4096}),
        completion("Yes.", usage={"prompt_tokens": 8191}),
    ],
)
def test_a_window_that_is_too_small_is_named_even_if_the_server_cuts_in_silence(server, ask, reply):
    with server.ruled_by(lambda _: reply), pytest.raises(WindowTooSmall):
        ask("word " * 9000)


def test_a_long_request_that_was_read_whole_is_taken(server, ask):
    with server.ruled_by(lambda _: completion("Yes.", usage={"prompt_tokens": 9010})):
        assert ask("word " * 9000) == "Yes."


def test_a_failure_never_quotes_the_servers_reply(server, ask):
    with server.ruled_by(lambda _: error("A secret.")), pytest.raises(ModelError) as raised:
        ask()
    assert "secret" not in repr(raised.value)
