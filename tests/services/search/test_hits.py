"""A hit stands alone: it has its headings and lead-in in every door, and hits can be grouped."""

import pytest

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import refused
from tests.support.words import fresh_word, lines

POLICY = """---
title: Moonlighting
---
# Side work

## Allowed

- Speak at a conference.

## Not OK

Ask first. These would get you dismissed:

- Consult for a rival. Read [the terms](https://a.example/rival.terms?a=b) first.
- Sell the tide tables.

## Sabbatical

Every third year you may take six paid weeks.
"""


def found(user, book, query, selection, **more):
    selection = f"... on SemanticHits {{ {selection} }}"
    return user.call("semanticSearch", selection, bookToken=book, query=query, **more)


def hits(user, book, query, selection, **more):
    return found(user, book, query, f"hits {{ {selection} }}", **more)["hits"]


@pytest.fixture
def book(owner, team):
    return owner.indexed(owner.new_book(team, {"a.md": POLICY}, title="Handbook"))


def test_a_hit_has_its_headings_its_lead_in_and_its_titles(owner, book):
    selection = "kind headings leadIn fileTitle bookTitle html"
    assert hits(owner, book, "sell the tide tables", selection)[0] == {
        "kind": "LIST_ITEM",
        "headings": ["Side work", "Not OK"],
        "leadIn": "These would get you dismissed:",
        "fileTitle": "Moonlighting",
        "bookTitle": "Handbook",
        "html": "<ul><li>Sell the tide tables.</li></ul>",
    }


def test_the_console_the_command_line_and_an_assistant_are_shown_them_too(owner, team, book, cli):
    with assistant_of(owner) as assistant:
        told = assistant.text("semantic_search", book_token=book, query="sell tide tables")
    printed = cli.output("search", "sell tide tables", "--book", book, "--group-by", "scene")
    page = visitor_of(owner).get(f"/teams/{team}").press("Search", query="sell tide tables")
    whole, title_first = (
        ["Handbook › Moonlighting › Side work › Not OK"],
        ["Moonlighting", "Handbook › Side work › Not OK"],
    )
    for shown, place in ((told, whole), (printed, whole), (page.text(".hits"), title_first)):
        said = *place, "get you dismissed:", "Sell the tide"
        assert sorted(said, key=shown.index) == list(said)


@pytest.mark.parametrize("history", [False, True])
def test_a_heading_finds_its_text_and_is_a_hit_only_when_it_has_none(owner, book, history):
    passages = [
        hit["passage"] for hit in hits(owner, book, "sabbatical", "passage", history=history)
    ]
    assert passages[0].startswith("Every third year")
    assert not any(passage.startswith("#") for passage in passages)
    owner.write(book, {"a.md": POLICY + "\n## Parking\n"})
    assert owner.passages(owner.indexed(book), "parking")[0] == "## Parking"


def test_a_tables_row_comes_before_its_bare_header(owner, team):
    book = owner.indexed(
        owner.new_book(team, {"a.md": "| Days off | Who |\n|---|---|\n| 25 | All |"})
    )
    assert [hit["paragraph"] for hit in hits(owner, book, "days off", "paragraph")] == [3, 1]


def test_a_deleted_files_heading_finds_its_text_in_history(owner, book):
    owner.delete(book, "a.md")
    assert hits(owner, book, "sabbatical", "kind heading", history=True)[0] == {
        "kind": "TEXT",
        "heading": "Sabbatical",
    }


def test_an_outer_heading_tells_two_sections_of_one_name_apart(owner, team):
    content = "".join(f"# {name}\n\n## Who\n\nAll staff may.\n\n" for name in ("Leave", "Bonus"))
    book = owner.indexed(owner.new_book(team, {"a.md": content}))
    for name in ("Leave", "Bonus"):
        assert hits(owner, book, f"{name} who", "headings")[0] == {"headings": [name, "Who"]}


def test_a_new_heading_is_all_that_is_embedded_and_counts_for_its_text_at_once(owner, book, model):
    word, calls = fresh_word(), len(model.texts_with("third year"))
    owner.ask(book, "year")
    owner.write(book, {"a.md": POLICY.replace("Sabbatical", word)})
    assert owner.passages(owner.indexed(book), word)[0].startswith("Every third year")
    assert len(model.texts_with("third year")) == calls


def test_highlights_fall_on_words_and_never_on_an_address(owner, book):
    hit = hits(owner, book, "consult rival", "passage html highlights { start end }")[0]
    assert [hit["passage"][one["start"] : one["end"]] for one in hit["highlights"]] == [
        "Consult for a rival."
    ]
    assert "<mark>Consult for a rival.</mark> Read <a" in hit["html"]


def test_a_hits_id_is_its_own_and_the_same_when_the_question_is_asked_again(owner, book):
    ids = [hit["id"] for hit in hits(owner, book, "rival", "id")]
    assert len(set(ids)) == len(ids) == 5
    assert [hit["id"] for hit in hits(owner, book, "rival", "id")] == ids
    assert not set(ids) & {hit["id"] for hit in hits(owner, book, "tide", "id")}


@pytest.mark.parametrize("history", [False, True])
def test_groups_fill_the_limit_however_many_better_hits_one_of_them_has(owner, team, history):
    files = {"1.md": lines(300, "gull"), "2.md": "# A\n\nA gull, far.\n\n# B\n\nOne gull, at sea."}
    book = owner.indexed(owner.new_book(team, files | {"3.md": "Rain."}))
    selection = "path score others { path score }"
    groups = hits(owner, book, "gull", selection, groupBy="FILE", limit=3, history=history)
    assert sorted(group["path"] for group in groups) == ["1.md", "2.md", "3.md"]
    for best in groups:
        scores = [best["score"], *(other["score"] for other in best["others"])]
        assert scores == sorted(scores, reverse=True)
        assert {other["path"] for other in best["others"]} <= {best["path"]}
    assert max(len(group["others"]) for group in groups) == 5


def test_hits_grouped_by_scene_are_each_in_another_and_follow_a_commit(owner, book):
    def places():
        groups = hits(owner, book, "sell", "heading others { heading }", groupBy="SCENE")
        return {group["heading"]: len(group["others"]) for group in groups}

    assert places() == {"Allowed": 0, "Not OK": 2, "Sabbatical": 0}
    owner.write(book, {"a.md": POLICY.replace("- Sell", "\n## Theft\n\n- Sell")})
    owner.indexed(book)
    assert places() == {"Allowed": 0, "Not OK": 1, "Theft": 0, "Sabbatical": 0}


def test_a_word_that_the_book_lacks_is_also_tried_as_its_nearest(owner, team, book):
    owner.write(book, {"b.md": lines(30, "the office is shut when it snows on day")})
    selection = "creditsCharged corrections { asked tried } hits { heading }"
    answer = found(owner, owner.indexed(book), "sabatical when", selection)
    assert answer["corrections"] == [{"asked": "sabatical", "tried": "sabbatical"}]
    assert (answer["hits"][0], answer["creditsCharged"]) == ({"heading": "Sabbatical"}, 2)
    page = visitor_of(owner).get(f"/teams/{team}").press("Search", query="sabatical")
    assert "also tried as “sabbatical”" in page.text()


def test_no_word_is_corrected_that_a_book_has_or_to_one_that_is_not_searched(owner, team, book):
    owner.indexed(owner.new_book(team, {"a.md": "Two cables."}))
    selection = "... on SemanticHits { corrections { tried } }"
    asked = {"query": "tables", "teamToken": team}
    assert owner.call("semanticSearch", selection, **asked) == {"corrections": []}
    assert found(owner, book, "confrence", "corrections { tried }")["corrections"]
    owner.write(book, {"b.md": "Open."})
    owner.mark(book, "a.md")
    assert found(owner, book, "confrence", "corrections { tried }") == {"corrections": []}


@pytest.mark.parametrize("key", [None, "k"])
def test_further_hits_of_one_search_are_free_even_with_no_credits_left(pasaje, owner, key):
    team = pasaje.team(owner, credits=2)
    book = owner.indexed(owner.new_book(team, {"a.md": lines(40, "tide")}))
    answers = [owner.ask(book, "tide", limit=limit, idempotencyKey=key) for limit in (10, 20, 30)]
    assert [(len(one["hits"]), one["creditsCharged"]) for one in answers] == [
        (10, 2),
        (20, 0),
        (30, 0),
    ]
    assert answers[1]["hits"][:10] == answers[0]["hits"]
    assert owner.ledger(team) == [2, -2]


def test_with_no_key_anything_but_more_of_ones_own_search_is_charged(
    pasaje, owner, team, member, book
):
    def charged(user, query, limit):
        return user.ask(book, query, limit=limit)["creditsCharged"]

    assert [charged(owner, "rival", limit) for limit in (10, 20, 20, 10)] == [2, 0, 2, 2]
    assert (charged(owner, "tide", 20), charged(member("EDITOR"), "rival", 30)) == (2, 2)
    pasaje.sql(
        "UPDATE idempotency_keys SET created_at = now() - interval '2 days' WHERE team_id = $1",
        team,
    )
    assert charged(owner, "rival", 40) == 2


def test_the_console_shows_more_results_and_one_for_each_file_for_free(owner, team):
    owner.indexed(owner.new_book(team, {"a.md": "".join(f"# {n}\n\nTide.\n\n" for n in range(15))}))
    more = visitor_of(owner).get(f"/teams/{team}").press("Search", query="tide?")
    more = more.follow("More results (free)")
    assert (len(more.html.select(".hits > li")), "More results" in more.text()) == (15, False)
    assert len(more.follow("One result for each file").html.select(".hits > li")) == 1
    assert owner.ledger(team) == [1000, -2]


def test_a_folder_that_no_file_is_in_is_refused_for_free_and_leaves_no_gap(pasaje, owner, team):
    book = owner.indexed(owner.new_book(team, {"rules/a.md": "Coin."}, "KNOWLEDGE"))
    owner.call("keepQuestions", teamToken=team, days=7)
    for search in (owner.ask, owner.find):
        with refused("NOT_FOUND", "no_such_folder", folder="rule"):
            search(book, "coin", folder="rule")
    assert owner.ledger(team) == [1000]
    assert pasaje.sql("SELECT 1 FROM questions WHERE team_id = $1", team) == []
