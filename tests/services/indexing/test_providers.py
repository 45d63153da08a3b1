"""Model servers, each in its own way."""

import itertools
import re
import time

import pytest

from services.model_client import ModelServer
from services.search.reranker import Reranker
from tests.support.client import refused
from tests.support.model import StubModel
from tests.support.words import fresh_word, lines


def test_a_rate_limit_makes_no_batch_smaller(owner, team, model):
    word, calls = fresh_word(), itertools.count()
    with model.refusing(429, when=lambda texts: word in texts[0] and next(calls) < 2):
        owner.indexed(owner.new_book(team, {"a.md": lines(31, word)}))
    assert [len(call) for call in model.calls if word in call[0]] == [32] * 3


def test_a_424_for_one_text_leaves_only_that_one_out(owner, team, model):
    word = fresh_word()
    with model.refusing(424, when=lambda texts: word in texts):
        book = owner.indexed(owner.new_book(team, {"a.md": f"Sea.\n\n{word}\n\nFog."}))
    assert owner.passages(book, "sea") == ["Sea.", "Fog."]


def test_a_model_that_may_have_been_unloaded_is_given_time(pasaje, owner, team, model, monkeypatch):
    book, word = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word()
    monkeypatch.setattr(pasaje.services.semantic.model, "question_seconds", 0.1)
    with model.ruled_by(lambda texts: word in texts and time.sleep(1)):
        with refused("MODEL_UNAVAILABLE"):
            owner.ask(book, word)
        monkeypatch.setattr("services.indexing.model.COLD_AFTER_SECONDS", 0)
        assert owner.passages(book, word) == ["Sea."]


@pytest.mark.parametrize(
    ("path", "more", "reply"),
    [
        ("/v1", set(), {"results": [{"index": 0, "relevance_score": 0.5}]}),
        ("/v1/rerank", set(), {"data": [{"index": 0, "relevance_score": 0.5}]}),
        ("", {"texts", "truncate"}, [{"index": 0, "score": 0.5}]),
    ],
)
def test_each_kind_of_reranker_is_asked_and_read(postgres, path, more, reply):
    with StubModel() as stub, stub.ruled_by(lambda texts: texts == ["Fog."] and (200, reply, {})):
        reranker = Reranker(server := ModelServer(stub.url.replace("/v1", path), None))
        assert postgres.portal.call(reranker._relevance, "sea", ["Fog."]) == [0.5]
        postgres.portal.call(server.aclose)
    assert stub.last_request[2].keys() == {"query", "documents", *more}


@pytest.mark.parametrize(
    ("probed", "scores", "relevance"),
    [
        ([0.7, -0.1], [0.8, 0.1, -0.05], [0.8, 0.1, 0]),
        ([8.0, -9.0], [0.8, 0.1, 0.0], [0.69, 0.52, 0.5]),
    ],
)
def test_a_reranker_has_one_scale_whatever_a_reply_holds(postgres, probed, scores, relevance):
    def reply(documents):
        given = scores if len(documents) == len(scores) else probed
        return 200, [{"index": n, "score": score} for n, score in enumerate(given)], {}

    with StubModel() as stub, stub.ruled_by(reply):
        reranker = Reranker(server := ModelServer(stub.url, None))
        found = postgres.portal.call(reranker._relevance, "sea", ["A.", "B.", "C."])
        postgres.portal.call(server.aclose)
    assert found == pytest.approx(relevance, abs=0.01)


@pytest.mark.parametrize("vector", [[float("nan")] * 256, [None] * 256, [0] * 256, [1] * 20_000])
def test_a_vector_that_is_of_no_use_is_the_models_fault(owner, team, model, vector):
    book, word = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word()

    def reply(texts):
        data = [{"index": n, "embedding": vector} for n in range(len(texts))]
        return word in texts and (200, {"data": data}, {})

    with (
        model.ruled_by(reply),
        refused("MODEL_UNAVAILABLE", "model_unavailable", cause=re.compile("vector")),
    ):
        owner.ask(book, word)
