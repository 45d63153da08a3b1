"""The bundled model, for real."""

import base64
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pasaje.model_server import graph
from pasaje.model_server.models import Encoder
from pasaje.model_server.weights import download
from pasaje.settings import Settings
from tests.support.client import HTTP
from tests.support.program import Program, reachable_folder
from tests.support.waiting import until

TEXTS = [
    "The dog barks at night.",
    "El perro ladra de noche.",
    "狗在夜里叫。",
    "Tax law was reformed.",
]


@pytest.fixture(scope="module")
def post():
    with reachable_folder() as folder, Program(folder).serving("model-server") as server:
        yield lambda route="embeddings", **body: HTTP.post(f"{server.url}/v1/{route}", json=body)


def vectors(post, texts):
    return np.array([item["embedding"] for item in post(input=texts).json()["data"]])


def test_translations_are_close_and_other_texts_are_not(post):
    english, spanish, chinese, other = vectors(post, TEXTS)
    assert np.linalg.norm(english) == pytest.approx(1)
    assert min(english @ spanish, english @ chinese) > english @ other + 0.2


def test_a_vector_does_not_depend_on_its_neighbours_or_its_encoding(post):
    (alone,) = post(input=TEXTS[1], model="any", encoding_format="base64").json()["data"]
    decoded = np.frombuffer(base64.b64decode(alone["embedding"]), "<f4")
    assert decoded.tolist() == vectors(post, TEXTS)[1].tolist()


def test_the_end_of_a_text_too_long_for_the_model_still_counts(post):
    start = "The committee discussed the budget again. " * 80
    dog, tax, question = vectors(post, [start + TEXTS[0] * 60, start + TEXTS[3] * 60, TEXTS[1]])
    assert dog @ question > tax @ question + 0.03


@pytest.mark.parametrize(
    "body",
    [{}, {"input": []}, {"input": [""]}, {"input": [[1, 2]]}, {"input": "a", "dimensions": 8}],
)
def test_a_bad_request_is_400_with_a_message(post, body):
    response = post(**body)
    assert response.status_code == 400
    assert response.json()["error"]["message"]


def test_questions_are_answered_while_a_batch_is_still_being_embedded(post):
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(post, input=[TEXTS[0] * 70] * 32)
        answered = 0
        while not batch.done():
            answered += post(input="Who barks?").is_success
    assert answered > 10  # Behind the batch, it would be one or two.


def test_int8_agrees_with_float32_and_is_not_used_if_it_does_not(monkeypatch, caplog):
    def embedded(*, int8):
        encoder = Encoder(download(Settings().cache_dir), int8=int8)
        return np.array([encoder.embed(encoder.tokenize(text)) for text in TEXTS])

    exact = embedded(int8=False)
    assert (embedded(int8=True) * exact).sum(axis=1).min() > 0.98
    assert "using float32" not in caplog.text

    monkeypatch.setattr(graph, "LARGEST_WEIGHT", 1)
    assert np.array_equal(embedded(int8=True), exact)
    assert "using float32" in caplog.text


def test_the_reranker_is_fetched_when_first_asked_for_and_puts_the_answer_first(post):
    def results():
        response = post("rerank", query="¿Cuándo ladra el perro?", documents=[TEXTS[3], TEXTS[0]])
        assert response.status_code in (200, 503)
        return response.json().get("results")

    best, worst = until(results, seconds=300)
    assert (best["index"], worst["index"]) == (1, 0)
    assert 0 < worst["relevance_score"] < best["relevance_score"] - 0.2 < 0.8


def test_a_reranker_of_another_family_gets_its_own_tokenizer(program):
    request = {"query": "When does the dog bark?", "documents": [TEXTS[3], TEXTS[0]]}
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"  # BERT, with WordPiece.
    with program.serving("model-server", rerank_model=name) as server:
        reply = until(
            lambda: HTTP.post(f"{server.url}/v1/rerank", json=request).json().get("results"), 300
        )
    best, worst = reply
    assert (best["index"], best["relevance_score"] > 0.8, worst["relevance_score"] < 0.1) == (
        1,
        True,
        True,
    )


def test_telemetry_is_off_and_a_mirror_is_sent_no_saved_token(monkeypatch, tmp_path):
    tokens = []
    monkeypatch.setenv("HF_ENDPOINT", "https://mirror.invalid")
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, token, **more: tokens.append(token)
    )
    download(tmp_path)
    assert (set(tokens), os.environ["ORT_DISABLE_TELEMETRY"]) == ({False}, "1")
