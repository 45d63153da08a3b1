import itertools

import pytest
from sqlalchemy import func, literal_column, select

from models.index import Chunk
from services.indexing.chunks import CURRENT_MODEL
from services.indexing.worker import JOBS_AT_ONCE
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.waiting import until
from tests.support.words import fresh_word, lines


@pytest.fixture
def word():
    return fresh_word()


@pytest.fixture
def impatient(monkeypatch):
    """For searches of an index that is held up on purpose."""
    monkeypatch.setattr("services.indexing.status.PATIENCE_SECONDS", 0.1)


def test_each_text_reaches_the_model_once_for_a_team(owner, team, model, word):
    book = owner.indexed(owner.new_book(team, {"a.md": lines(70, word), "b.md": lines(70, word)}))
    owner.write(book, {"a.md": f"New {word}\n\n{lines(70, word)}", "c.md": f"{word}\r\n5"})
    owner.indexed(book)
    owner.indexed(owner.new_book(team, {"copy.txt": lines(70, word)}))
    assert len(model.texts_with(word)) == 71
    assert max(map(len, model.calls)) <= 32


def test_teams_share_no_vector(pasaje, owner, team, model, word):
    for its_team in (team, pasaje.team(owner)):
        owner.indexed(owner.new_book(its_team, {"a.md": word}))
    assert model.texts_with(word) == [word, word]


def test_a_restart_and_renaming_a_folder_of_50_files_embed_nothing_again(postgres, model, word):
    with Installation(postgres, model) as first:
        user = first.user()
        files = {f"old/{n}.md": f"{word} n{n}" for n in range(50)}
        book = user.indexed(user.new_book(first.team(user), files))
    with Installation(postgres, model, first.database_url) as second:
        user.url = second.url
        user.commit(book, *({"path": path, "newPath": f"new/{path[4:]}"} for path in files))
        assert user.index(book)["state"] == "READY"
        assert user.ask(book, "n7")["hits"][0]["path"] == "new/7.md"
    assert len(model.texts_with(word)) == 50


def test_a_paragraph_moved_to_another_file_is_ready_without_the_model(owner, team, model, word):
    book = owner.indexed(owner.new_book(team, {"a.md": word}))
    with model.refusing(503):
        owner.write(book, {"a.md": "", "b.md": word})
        assert owner.index(book)["state"] == "READY"


def test_empty_and_blank_files_are_ready_and_the_model_gets_no_empty_input(owner, team, model):
    book = owner.new_book(team, {"a.md": "", "b.md": "  \n\n\t", "c.beats": '[" "]'})
    answer = owner.ask(book, "sea")
    assert (answer["index"]["state"], answer["hits"], answer["creditsCharged"]) == ("READY", [], 0)
    assert all(text.strip() for call in model.calls for text in call)


@pytest.mark.usefixtures("impatient")
def test_a_first_index_is_building_with_progress_and_free(owner, team, model, word):
    book = owner.new_book(team, {"empty.md": ""})
    with model.holding(word, after=1) as arrived:
        owner.write(book, {"a.md": lines(50, word)})
        assert arrived.wait(30)
        answer = owner.ask(book, "anything")
    index = {"state": "BUILDING", "paragraphsDone": 31, "paragraphsTotal": 50, "deferred": False}
    assert answer == {"hits": [], "creditsCharged": 0, "index": index}


@pytest.mark.usefixtures("impatient")
def test_an_updating_index_gives_what_is_done_at_its_present_number(owner, team, model, word):
    book = owner.indexed(owner.new_book(team, {"a.md": "Duke.\n\nBell."}))
    with model.holding(word):
        owner.write(book, {"a.md": f"{lines(3, word)}\n\nBell."})
        answer = owner.ask(book, "duke")
    assert [(hit["paragraph"], hit["passage"]) for hit in answer["hits"]] == [(4, "Bell.")]
    assert (answer["index"]["state"], answer["creditsCharged"]) == ("UPDATING", 2)


def test_a_commit_that_lands_while_the_model_works_is_indexed_too(owner, team, model, word):
    with model.holding(word) as arrived:
        book = owner.new_book(team, {"a.md": word})
        assert arrived.wait(30)
        owner.write(book, {"b.md": f"Later {word}"})
    assert owner.index(owner.indexed(book))["paragraphsDone"] == 2
    assert model.texts_with(word) == [word, f"Later {word}"]


def test_a_book_that_is_held_up_does_not_hold_up_another(owner, team, model, word):
    with model.holding(word) as arrived:
        slow = owner.new_book(team, {"a.md": word})
        assert arrived.wait(30)
        owner.indexed(owner.new_book(team, {"a.md": fresh_word()}), seconds=20)
        assert owner.index(slow)["state"] == "BUILDING"


def test_a_long_book_is_finished_over_several_turns(pasaje, owner, team, model, word, monkeypatch):
    monkeypatch.setattr("services.indexing.worker.TURN_SECONDS", 0)
    book = owner.indexed(owner.new_book(team, {"a.md": lines(100, word)}))
    assert pasaje.sql("SELECT turn FROM book_indexes WHERE book_id = $1", book) == [(4,)]
    assert len(model.texts_with(word)) == 100


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_batch_above_some_total_size_is_split_until_it_fits(owner, team, model, word, status):
    with model.refusing(status, when=lambda texts: len(texts) > 1 and len("".join(texts)) > 100):
        book = owner.indexed(owner.new_book(team, {"a.md": lines(45, word)}))
    assert len(owner.passages(book, "any")) == 45


def test_one_refused_text_does_not_block_its_book_or_reach_the_log(
    owner, team, model, word, caplog
):
    content = f"{lines(20, fresh_word())}\n\n{word}\n\n{lines(20, fresh_word())}"
    with model.refusing(400, when=lambda texts: word in texts):
        book = owner.indexed(owner.new_book(team, {"a.md": content}))
    assert len(owner.passages(book, "any")) == 40
    assert "left out of the index" in caplog.text
    assert word not in caplog.text


@pytest.mark.parametrize("status", [400, 401, 424, 429, 503])
def test_no_text_is_given_up_on_while_the_model_refuses_everything(
    owner, team, model, word, status
):
    with model.refusing(status):
        calls = len(model.calls)
        book = owner.new_book(team, {"a.md": word})
        until(lambda: len(model.calls) > calls)
    assert owner.passages(owner.indexed(book), "any") == [word]


def test_a_job_waits_as_long_as_retry_after_says(postgres, word):
    with StubModel() as model, Installation(postgres, model) as pasaje:
        user = pasaje.user()
        with model.refusing(429, when=lambda texts: word in texts, headers={"Retry-After": 300}):
            user.new_book(user.new_team(), {"a.md": word})
            put_off = "SELECT payload FROM pgqueuer WHERE execute_after > now() + interval '4 min'"
            ((payload,),) = until(lambda: pasaje.sql(put_off))
    assert word.encode() not in payload


def test_a_job_that_is_cut_off_by_a_stop_goes_on_after_the_restart(postgres, model, word):
    with model.holding(word, after=1) as arrived, Installation(postgres, model) as first:
        user = first.user()
        book = user.new_book(first.team(user), {"a.md": lines(50, word)})
        assert arrived.wait(30)
    with Installation(postgres, model, first.database_url) as second:
        user.url = second.url
        user.indexed(book, seconds=15)
    assert len(model.texts_with(word)) == 50 + 19  # Only the batch that was cut off is repeated.


def test_with_index_on_search_a_book_waits_for_its_first_search(postgres, model, word):
    with Installation(postgres, model, index_on="search") as pasaje:
        owner = pasaje.user()
        team = pasaje.team(owner)
        book = owner.new_book(team, {"a.md": word})
        owner.find(book, word)
        assert owner.index(book)["deferred"]
        assert pasaje.sql("SELECT * FROM pgqueuer_log") == model.texts_with(word) == []

        assert owner.add(team, pasaje.user(), "EDITOR").passages(book, "any") == [word]
        owner.write(book, {"b.md": fresh_word()})
        assert owner.index(owner.indexed(book))["paragraphsDone"] == 2


@pytest.mark.parametrize("dimensions", [256, 64])
def test_another_model_under_the_same_name_indexes_the_book_again(
    postgres, model, word, dimensions
):
    with Installation(postgres, model) as first:
        user = first.user()
        book = user.indexed(user.new_book(first.team(user), {"a.md": f"Rain.\n\n{word}"}))
    with (
        StubModel(dimensions, flavour="other") as other,
        Installation(postgres, other, first.database_url) as second,
    ):
        user.url = second.url
        until(lambda: other.texts_with(word))
        best = user.ask(user.indexed(book), word)["hits"][0]
    assert (best["passage"], best["score"]) == (word, pytest.approx(0.9, abs=0.1))


@pytest.mark.parametrize("status", [413, 500])
def test_a_paragraph_that_is_too_long_for_this_server_is_embedded_in_parts(
    owner, team, model, word, status
):
    long = f"{'filler ' * 100}{f'{word} ' * 40}end"
    with model.refusing(status, when=lambda texts: max(map(len, texts)) > 400):
        book = owner.indexed(owner.new_book(team, {"a.md": f"First.\n\n{long}\n\nLast."}))
    hits = owner.ask(book, word)["hits"]
    assert (hits[0]["passage"], len(hits)) == (long, 3)


def test_a_model_swapped_under_a_running_server_is_never_compared_with_the_last(postgres, word):
    with StubModel() as model, Installation(postgres, model) as pasaje:
        user = pasaje.user()
        book = user.indexed(user.new_book(pasaje.team(user), {"a.md": f"Rain.\n\n{word}"}))
        before = user.ask(book, word)["hits"][0]
        model.flavour = "other"
        assert user.ask(book, word)["hits"][0] == {
            **before,
            "score": pytest.approx(before["score"], abs=0.05),
        }
        assert pasaje.sql("SELECT 1 FROM pieces WHERE earlier_embedding IS NOT NULL") == []


def test_vectors_from_a_model_swapped_during_a_batch_are_not_stored_as_the_old_ones(postgres, word):
    with StubModel() as model, Installation(postgres, model) as pasaje:
        user = pasaje.user()
        with model.holding(word) as arrived:
            book = user.new_book(user.new_team(), {"a.md": word})
            assert arrived.wait(30)
            model.flavour = "other"
        user.indexed(book)
        assert pasaje.sql("SELECT model_id, earlier_model_id FROM pieces") == [(2, 0)]


def test_a_rebuild_that_fails_half_way_says_why_and_loses_neither_models_vectors(postgres, word):
    with StubModel() as model, Installation(postgres, model) as pasaje:
        user = pasaje.user()
        book = user.indexed(user.new_book(pasaje.team(user), {"a.md": lines(40, word)}))
        model.flavour, calls = "other", itertools.count()
        with model.refusing(503, when=lambda texts: word in texts[0] and next(calls) > 0):
            user.ask(book, "anything")
            failure = until(lambda: user.book(book, "index { failure }")["index"]["failure"])
            assert ("503" in failure, user.index(book)["paragraphsDone"]) == (True, 31)
            assert len(user.passages(book, "anything")) == 31
            model.flavour = ""
            user.call("retryIndex", bookToken=book)
            until(lambda: len(user.passages(book, "anything")) == 40)  # The model still refuses.
        assert user.book(user.indexed(book), "index { failure }")["index"] == {"failure": None}


def test_a_refused_paragraph_is_counted_on_the_book_and_can_be_retried(owner, team, model, word):
    def refused():
        return owner.book(owner.indexed(book), "index { paragraphsRefused }")["index"][
            "paragraphsRefused"
        ]

    with model.refusing(400, when=lambda texts: word in texts):
        book = owner.new_book(team, {"a.md": f"Rain.\n\n{word}"})
        assert refused() == 1
    owner.call("retryIndex", bookToken=book)
    assert (refused(), owner.passages(book, word)[0]) == (0, word)


def test_prefixes_go_before_questions_and_passages_and_a_new_one_embeds_again(
    postgres, model, word
):
    with Installation(postgres, model) as first:
        user = first.user()
        book = user.indexed(user.new_book(first.team(user), {"a.md": word}))
    prefixes = {"embedding_query_prefix": "query: ", "embedding_passage_prefix": "passage: "}
    with Installation(postgres, model, first.database_url, **prefixes) as second:
        user.url = second.url
        user.ask(user.indexed(book), word)
    assert model.texts_with(word) == [word, f"passage: {word}", f"query: {word}"]


def test_a_teams_small_edit_goes_ahead_of_anothers_many_books(pasaje, owner, team, model, word):
    small_team = pasaje.team(owner)
    with model.holding(word):
        many = [owner.new_book(team, {"a.md": f"{word} {n}"}) for n in range(16)]
        small = owner.new_book(small_team, {"a.md": f"{word} small"})
    for book in [*many, small]:
        owner.indexed(book)
    assert model.texts_with(word).index(f"{word} small") < 2 * JOBS_AT_ONCE


def test_a_twin_is_looked_up_by_its_model_too_however_many_chunks_say_the_same(pasaje, owner, team):
    owner.new_book(team, {"a.md": "Sea."})
    twin = select(Chunk.start).where(
        Chunk.digest == func.sha256(literal_column("'a'")), Chunk.model_id == CURRENT_MODEL
    )
    plan = pasaje.sql_as(owner, f"EXPLAIN {twin.compile(compile_kwargs={'literal_binds': True})}")
    assert any("Index Cond" in line and "model_id" in line for (line,) in plan)
