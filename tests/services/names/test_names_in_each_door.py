import re

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of


def test_a_writer_confirms_suggestions_and_joins_a_nickname_to_its_name(owner, team):
    book = owner.new_book(team, {"a.md": "So Irene and Nena left for the Virgen Nena. " * 3})
    page = visitor_of(owner).get(f"/books/{book}/names").follow("See the names")
    page = page.press("Add the ticked", chosen="1").follow("Suggested names")
    assert page.text(".rows .check") == "Nena | Virgen Nena"
    page = page.press("Add the ticked", chosen="1", of="Irene")
    assert page.text("tbody th, tbody td") == "Irene | 6 | 6"


def test_each_cell_opens_its_mentions(owner, book):
    page = visitor_of(owner).get(f"/books/{book}/names")
    cell = page.html.select("tbody tr")[0].select("td")[-1].a
    found = page.visitor.get(cell["href"])
    assert (cell.get_text(), found.text(".hits mark")) == ("3", "NELA | Canela | Nela")


def test_a_names_page_has_its_ends_and_its_arc(owner, team, book):
    page = visitor_of(owner).get(f"/books/{book}/names").follow("María")
    assert "First appears in La Nela §1" in page.text()
    arc = page.press("Show the arc", query="el pozo")
    assert arc.text(".hits > li > .source a") == "La Nela 1.md §2 | 3.md §2"
    assert owner.ledger(team) == [1000, -2]


def test_a_rename_keeps_its_ticks_from_page_to_page(owner, team):
    book = owner.new_book(team, {"a.md": "Ana. " * 60 + "Anita."})
    owner.put_names(book, {"name": "Ana", "aliases": ["Anita"]})
    page = visitor_of(owner).get(f"/books/{book}/name?name=Ana").follow("Rename")
    forms = {"old": ["Ana", "Anita"], "new": ["Eva", "Evita"]}
    page = page.press("Preview", **forms)
    first, turn = page.html.select_one("[name=skip]")["value"], page.html.select_one("[name=turn]")
    page = page.press("Next page", **forms, skip=first, turn=turn["value"])
    assert len(page.html.select(".hits li")) == 11
    page.press("Replace 61", **forms)
    assert owner.contents(book) == {"a.md": "Ana. " + "Eva. " * 59 + "Evita."}


def test_an_assistant_confirms_lists_and_renames(owner, team, book):
    with assistant_of(owner) as assistant:
        assistant.text("put_synopses", book_token=book, names=[{"name": "pozo", "kind": "PLACE"}])
        table = assistant.text("get_writing_stats", book_token=book, show="names")
        assert "María (CHARACTER; also: Nela, Canela; not: Virgen María)" in table
        assert "By chapter: 1:2 3:3" in table
        assert "pozo (PLACE)" in table
        mentions = assistant.text("search_content", book_token=book, query="Nela", mentions=True)
        assert "§2 Canela miró el pozo. Nela calló." in mentions
        found = assistant.data("semantic_search", book_token=book, query="pozo", with_name="Pablo")
        assert {hit["path"] for hit in found["hits"]} == {"2.md", "3.md"}
        change = {"book_token": book, "name": "Nela", "find": "María", "replacement": "Inés"}
        change["pairs"] = [{"find": "Nela", "replacement": "Nina"}]
        key = re.findall(r"#\w{10}", assistant.text("find_and_replace", **change))[-1]
        assistant.text("find_and_replace", **change, skip=[key], preview=False)
        assert "either synopses or names" in assistant.error("put_synopses", book_token=book)
        assert "none" in assistant.text(
            "get_writing_stats", book_token=book, show="suggested_names"
        )
    assert owner.contents(book)["3.md"].startswith("—¡NINA!")
    assert owner.contents(book)["3.md"].endswith("Nela calló.")
