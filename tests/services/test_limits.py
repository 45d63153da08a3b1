from concurrent.futures import ThreadPoolExecutor

import pytest
from graphql import get_introspection_query

from tests.services.importing.support import importing
from tests.support.client import HTTP, User, outcome, refused
from tests.support.installation import Installation

SEARCH = 'semanticSearch(input: {bookToken: $book, query: "sea"}) { __typename }'
PAGES = """teams(first: %s) { nodes { books(first: 100) { nodes {
    commits(first: 100) { nodes { id } } } } } }"""
DOUBLING = " ".join(f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }}" for n in range(40))


def repeated(field, times):
    return " ".join(f"a{n}: {field}" for n in range(times))


@pytest.mark.parametrize(
    ("limit", "selection", "fragments"),
    [
        ("QUERY_CHARACTERS", " " * 200_000, ""),
        ("QUERY_TOKENS", "__typename " * 5000, ""),
        ("QUERY_FIELDS", "__typename " * 500, ""),
        ("QUERY_FIELDS", "...f0", f"{DOUBLING} fragment f40 on Query {{ __typename }}"),
        ("QUERY_ALIASES", repeated("__typename", 51), ""),
        ("QUERY_ALIASES", "viewer { id } " * 60, ""),
        ("QUERY_POINTS", repeated("__schema { types { name } }", 6), ""),
        ("QUERY_LEVELS", "book(token: $book) { " + "head { book { " * 6 + "id" + "}" * 13, ""),
        ("QUERY_LEVELS", "a { " * 1000, ""),
        ("QUERY_LEVELS", "a(b: " + "[" * 1000, ""),
        ("QUERY_POINTS", PAGES % 100, ""),
        ("PAGE_ITEMS", "teams(first: 101) { __typename }", ""),
        ("PAID_SEARCHES", "...more", f"fragment more on Query {{ {repeated(SEARCH, 5)} }}"),
    ],
    ids=range(13),
)
def test_a_request_past_a_limit_is_refused_whole_and_for_free(
    owner, team, limit, selection, fragments
):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    reply = owner.post(
        f"query($book: ID!) {{ {SEARCH} {selection} }} {fragments}", book=book
    ).json()
    assert list(reply) == ["errors"]
    assert reply["errors"][0]["extensions"]["code"] == "TOO_LARGE"
    assert reply["errors"][0]["extensions"]["values"]["setting"] == f"PASAJE_MAX_{limit}"
    assert owner.balance(team) == 1000


def test_cost_follows_a_page_size_that_comes_in_a_variable_or_its_default(owner):
    text = f"query($size: Int = 100) {{ {PAGES % '$size'} }}"
    assert outcome(owner.query, text, size=1) == "OK"
    assert {
        outcome(owner.query, text, **given) for given in ({}, {"size": 50}, {"size": 50.0})
    } == {"TOO_LARGE"}


def test_the_introspection_that_tools_send_is_within_the_limits(pasaje):
    text = get_introspection_query(specified_by_url=True, input_value_deprecation=True)
    assert pasaje.nobody.query(text)["__schema"]["subscriptionType"]["name"] == "Subscription"


@pytest.fixture(scope="module")
def tight(postgres, model):
    limits = {
        "max_body_bytes": 300_000,
        "max_body_values": 100,
        "max_user_teams": 2,
        "max_team_bytes": 1000,
        "max_commit_paragraphs": 3,
        "max_answer_characters": 1000,
        "max_statement_seconds": 1,
    }
    with Installation(postgres, model, **limits) as installation:
        yield installation


def test_a_body_is_small_until_the_caller_is_known(tight):
    def answer(user, size):
        response = user.post("{ __typename }", padding="," * size)
        return response.status_code, "PASAJE_MAX_ANONYMOUS_BODY_BYTES" in response.text

    assert answer(tight.nobody, 100_000) == (413, True)
    assert answer(tight.operator, 100_000) == (200, False)
    assert answer(tight.operator, 400_000) == (413, False)


def test_a_body_that_declares_no_length_or_has_too_many_values_is_refused_too(tight):
    chunks = (b" " * 10_000 for _ in range(20))
    response = HTTP.post(
        f"{tight.url}/graphql", content=chunks, headers={"content-type": "application/json"}
    )
    assert response.status_code == 413
    with refused("TOO_LARGE", "too_many_body_values", setting="PASAJE_MAX_BODY_VALUES"):
        tight.operator.query("{ __typename }", padding=[[]] * 100)


def test_a_user_is_in_only_so_many_teams_even_in_a_race(tight):
    user, other = tight.user(), tight.user()
    with ThreadPoolExecutor(6) as pool:
        assert (
            sorted(pool.map(lambda _: outcome(user.new_team), range(6)))
            == ["OK"] * 2 + ["TOO_LARGE"] * 4
        )
    with refused("TOO_LARGE", "too_many_teams", setting="PASAJE_MAX_USER_TEAMS"):
        other.add(other.new_team(), user, "EDITOR")


def test_a_team_stores_only_so_much_even_in_a_race_and_deleting_a_book_frees_it(tight):
    user = tight.user()
    team = user.new_team()
    books = [user.new_book(team) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda book: outcome(user.write, book, {"a.md": "ñ" * 200}), books))
    assert sorted(results) == ["OK"] * 2 + ["TOO_LARGE"] * 4
    full = books[results.index("OK")]
    user.delete(full, "a.md")
    with refused("TOO_LARGE", "team_storage_full", amount=1200, setting="PASAJE_MAX_TEAM_BYTES"):
        user.new_book(team, {"a.md": "ñ" * 200})
    user.call("deleteBook", bookToken=full)
    user.new_book(team, {"a.md": "ñ" * 200})


def test_a_commit_has_only_so_many_paragraphs_and_an_answer_so_much_text(tight):
    user = tight.user()
    book = user.new_book(user.new_team(), {"a.md": "x" * 600})
    with refused("TOO_LARGE", "too_many_commit_paragraphs", setting="PASAJE_MAX_COMMIT_PARAGRAPHS"):
        user.write(book, {"b.md": "a\n\n" * 4})
    with refused("TOO_LARGE", "answer_too_large", setting="PASAJE_MAX_ANSWER_CHARACTERS"):
        user.file(book, "a.md", selection=repeated("content", 2))


@pytest.mark.parametrize(
    ("path", "text"),
    [("b.md", "- a\n" * 4), ("b.txt", "a\r\r" * 4), ("b.map", '["a","b","c","d"]')],
)
def test_paragraphs_are_limited_in_confidential_files_drafts_and_imports_too(tight, path, text):
    user = tight.user()
    book = user.new_book(user.new_team())
    for send in (
        lambda: user.commit(book, {"path": path, "content": text, "confidential": True}),
        lambda: user.save_draft(book, path, text),
        lambda: importing(user, None, {path: text}, bookToken=book, confidential=[path]),
    ):
        with refused(
            "TOO_LARGE", "too_many_commit_paragraphs", setting="PASAJE_MAX_COMMIT_PARAGRAPHS"
        ):
            send()


def test_a_body_has_room_for_as_many_uploads_as_an_import_may_have(owner, team):
    with refused(
        "TOO_LARGE", "too_many_import_files", amount=20_001, setting="PASAJE_MAX_IMPORT_FILES"
    ):
        importing(owner, team, {f"{number}.md": "a" for number in range(20_001)})


def test_a_statement_that_takes_too_long_is_refused_and_undone(tight):
    user = tight.user()
    book = user.new_book(user.new_team(), {"a.md": "Before."})
    tight.sql(
        "CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM pg_sleep(5); RETURN NEW; END'"
    )
    tight.sql(
        "CREATE TRIGGER nap BEFORE INSERT ON contents FOR EACH ROW "
        "WHEN (NEW.text = 'Slow.') EXECUTE FUNCTION nap()"
    )
    with refused("TOO_LARGE", "statement_too_slow"):
        user.write(book, {"a.md": "Slow."})
    assert user.contents(book) == {"a.md": "Before."}


def test_the_rate_limit_is_for_each_user_holds_across_servers_and_says_when_to_retry(
    postgres, model
):
    with (
        Installation(postgres, model, rate_limit=5) as first,
        Installation(postgres, model, first.database_url, rate_limit=5) as second,
    ):
        user = first.user()
        callers = [user, User(second.url, user.with_token().secret)] * 4
        with ThreadPoolExecutor(8) as pool:
            responses = list(pool.map(lambda caller: caller.post("{ __typename }"), callers))
        assert sorted(response.status_code for response in responses) == [200] * 4 + [429] * 4

        refusal = user.post("{ __typename }")
        wait = int(refusal.headers["retry-after"])
        assert 0 < wait <= 60
        assert refusal.json()["errors"][0]["extensions"] == {
            "code": "RATE_LIMITED",
            "reason": "too_many_requests",
            "values": {"seconds": wait},
            "retryAfter": wait,
        }
        assert first.user().post("{ __typename }").status_code == 200
        first.sql(f"UPDATE rate_counters SET ends_at = ends_at - interval '{wait} s'")
        assert user.post("{ __typename }").status_code == 200


def test_callers_without_a_valid_token_are_limited_by_address(postgres, model):
    with Installation(postgres, model, rate_limit=2) as pasaje:
        callers = [pasaje.nobody, User(pasaje.url, "unknown")] * 2
        assert [user.post("{ __typename }").status_code for user in callers] == [200, 401, 429, 429]
