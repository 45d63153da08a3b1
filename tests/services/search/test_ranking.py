"""What makes a hit good, and the copies in memory that propose hits."""

import json
import random

import numpy as np
import pytest

from services.search.memory_index import MemoryIndex
from services.search.postings import Postings, bm25, hashed
from tests.support.client import User, outcome, refused
from tests.support.installation import Installation
from tests.support.words import fresh_word, lines


def best(user, book, query, selection):
    found = user.call(
        "semanticSearch",
        f"... on SemanticHits {{ hits {{ {selection} }} }}",
        bookToken=book,
        query=query,
    )
    return found["hits"][0]


@pytest.mark.parametrize(
    ("query", "passage"),
    [
        ("barking", "Dogs barked loudly."),
        ("canciones", "Una canción vieja."),
        ("林澤港", "船進了林澤港就停了"),
    ],
)
def test_words_count_in_any_form_where_the_model_sees_no_likeness(owner, team, query, passage):
    book = owner.new_book(team, {"a.md": f"{lines(30, 'filler text')}\n\n{passage}"})
    assert best(owner, book, query, "passage") == {"passage": passage}


def test_a_hit_marks_its_best_sentence_in_utf16_units(owner, team):
    sentences = [f"Nothing 😀 happens in sentence number {n} at all." for n in range(20)]
    sentences[13] = "The galleon sank\r\nat dawn."
    book = owner.new_book(team, {"a.md": " ".join(sentences).replace(". ", ".\r\n")})
    hit = best(owner, book, "galleon sinking", "passage highlights { start end }")
    encoded = hit["passage"].encode("utf-16-le")
    marked = [
        encoded[2 * one["start"] : 2 * one["end"]].decode("utf-16-le") for one in hit["highlights"]
    ]
    assert marked == [sentences[13]]


def test_a_hits_heading_and_pointer_follow_edits(owner, team):
    book = owner.new_book(team, {"a.md": "# Port\n\nGalleon.", "b.beats": '{"beats": ["Storm"]}'})
    assert best(owner, book, "galleon", "heading pointer") == {"heading": "Port", "pointer": None}
    owner.write(book, {"a.md": "# Harbour\n\nGalleon.", "b.beats": '{"beats": [1, "Storm"]}'})
    assert best(owner, book, "galleon", "heading") == {"heading": "Harbour"}
    assert best(owner, book, "storm", "heading pointer") == {"heading": None, "pointer": "/beats/1"}


@pytest.mark.parametrize("seed", range(5))
def test_postings_that_were_updated_score_like_ones_built_afresh(seed):
    rng = random.Random(seed)
    old, new = (
        [hashed(rng.choices("abcdef", k=rng.randrange(6))) for _ in range(rng.randrange(1, 9))]
        for _ in "12"
    )
    kept = np.array([rng.random() < 0.7 for _ in old])
    texts = [text for text, stays in zip(old, kept, strict=True) if stays] + new
    updated, fresh = Postings.of(old).updated(kept, Postings.of(new)), Postings.of(texts)
    everything = np.ones(len(texts), bool)
    scores = [
        bm25([postings.look_up(hashed("abz"), everything)])[0] for postings in (updated, fresh)
    ]
    assert scores[0].tolist() == pytest.approx(scores[1].tolist())
    assert (scores[1] > 0).tolist() == [bool(np.isin(text, hashed("ab")).any()) for text in texts]


def test_two_servers_with_copies_of_their_own_agree_after_every_change(postgres, model):
    with (
        Installation(postgres, model) as first,
        Installation(postgres, model, first.database_url, max_cache_bytes=1) as uncached,
        Installation(postgres, model, first.database_url) as second,
    ):
        user = first.user()
        book = user.new_book(first.team(user), {"a.md": "Old sea.\n\nLand.", "b.md": "Sea fee."})
        changes = [
            (lambda: None, 2),
            (lambda: user.write(book, {"a.md": "Sky.\n\nNew sea sea.\n\nLand."}), 3),
            (lambda: user.mark(book, "b.md"), 2),
            (lambda: user.move(book, "a.md", "c.md"), 2),
            (lambda: user.mark(book, "b.md", confidential=False), 3),
            (lambda: user.delete(book, "c.md"), 1),
        ]
        for change, occurrences in changes:
            change()
            user.indexed(book)
            answers = [
                (
                    other.ask(book, "sea"),
                    other.ask(book, "sea", history=True),
                    other.find(book, "sea"),
                )
                for other in (User(server.url, user.secret) for server in (uncached, first, second))
            ]
            # A sum's last bits depend on where its row is in the matrix.
            plain = [
                json.loads(json.dumps(one), parse_float=lambda at: round(float(at), 2))
                for one in answers
            ]
            assert plain[1:] == [plain[0]] * 2
            assert answers[0][2]["totalCount"] == occurrences


def test_text_that_is_marked_while_the_model_works_is_not_in_the_answer(owner, team, model):
    book, word = owner.new_book(team, {"a.md": "Fee.", "b.md": "Open."}), fresh_word()
    assert len(owner.passages(book, "fee")) == 2
    with model.ruled_by(lambda texts: word in texts and owner.mark(book, "a.md") and None):
        assert owner.passages(book, word) == ["Open."]


@pytest.fixture(scope="module")
def reranking(postgres, model):
    with Installation(postgres, model, rerank_url=model.url) as pasaje:
        yield pasaje


@pytest.mark.parametrize("relevance", [{True: 1, False: 0}, {True: 9.5, False: -9.5}])
def test_precise_reorders_the_best_at_its_own_price(reranking, model, relevance, monkeypatch):
    monkeypatch.setattr(model, "relevance", relevance)
    user = reranking.user()
    book = user.new_book(
        reranking.team(user), {"a.md": "Grey sea.\n\nMy favourite grey sea of all."}
    )
    assert user.ask(book, "grey sea")["hits"][0]["paragraph"] == 1
    answer = user.ask(book, "grey sea", precise=True, limit=1)
    assert ([hit["paragraph"] for hit in answer["hits"]], answer["creditsCharged"]) == ([2], 6)
    assert 0 < answer["hits"][0]["score"] <= 1


def test_the_reranker_reads_a_paragraph_after_its_synopsis_or_the_lines_before(reranking, model):
    user, word = reranking.user(), fresh_word()
    book = user.new_book(reranking.team(user), {"a.md": f"Ana came.\n\n{word}\n\nShe left."})
    user.describe(book, "a.md", 3, 3, "A parting.")
    user.ask(user.indexed(book), word, precise=True)
    expected = {"Ana came.", f"Ana came. {word}", "A parting. She left."}
    assert expected in map(set, model.calls)


def test_a_reranker_that_is_loading_is_waited_for_and_one_that_is_down_is_free(reranking, model):
    user, word = reranking.user(), fresh_word()
    team = reranking.team(user)
    book = user.indexed(user.new_book(team, {"a.md": word}))
    with (
        model.refusing(500, when=lambda texts: word in texts),
        refused("MODEL_UNAVAILABLE", "reranker_unavailable"),
    ):
        user.ask(book, "sea", precise=True)
    assert user.ledger(team) == [1000]
    loading = iter([True])
    with model.refusing(
        503, when=lambda texts: word in texts and next(loading, False), headers={"Retry-After": 1}
    ):
        assert user.ask(book, "sea", precise=True)["hits"]


def test_with_no_reranker_precise_is_invalid_and_free(owner, team):
    assert (
        outcome(owner.ask, owner.new_book(team, {"a.md": "Sea."}), "sea", precise=True) == "INVALID"
    )
    assert owner.ledger(team) == [1000]


def rows_with(vectors):
    return [
        {
            "id": at,
            "revision": at,
            "text": "Sea.",
            "spans": [(0, 4)],
            "file_id": "a",
            "kind": "TEXT",
        }
        | {"headings": None, "present": True, "is_synopsis": False, "names_columns": False}
        | {"vectors": [bytes(4) + vector.astype(">f2").tobytes()]}
        for at, vector in enumerate(vectors)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_cosines_in_8_bits_are_within_a_thousandth_also_after_an_update(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=384) ** 3 / 3 + rng.normal(size=(41, 384))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    rows = rows_with(vectors[1:])
    first = MemoryIndex.of([]).updated(rows[:10], [])
    for index in (MemoryIndex.of(rows), first.updated(rows[10:], []).updated([], [])):
        assert index.cosines(vectors[0]).best == pytest.approx(vectors[1:] @ vectors[0], abs=1e-3)


def test_a_books_typical_cosine_does_not_depend_on_the_order_in_which_it_was_indexed():
    rng = np.random.default_rng(1)
    vectors = 1 + rng.normal(size=(1200, 16))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = rows_with(vectors)
    for order in (rows, random.Random(1).sample(rows, len(rows))):
        index = MemoryIndex.of(order[:10]).updated(order[10:], [])
        assert index.typical_cosine == pytest.approx((vectors @ vectors.T).mean(), abs=2e-4)
