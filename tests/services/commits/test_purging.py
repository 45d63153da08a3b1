import pytest

from tests.support.browsing import visitor_of
from tests.support.client import outcome, refused
from tests.support.installation import Installation
from tests.support.waiting import until
from tests.support.words import fresh_word, joined, story

STORED = "SELECT sum(bytes) FROM contents WHERE book_id = $1"


@pytest.mark.parametrize("state", ["present", "confidential", "deleted"])
def test_nothing_of_a_purged_file_stays_in_any_table(pasaje, owner, team, member, state):
    word, long = fresh_word(), joined(story(10))
    book = owner.new_book(team, {"old.md": f"{word} one\n\n{long}", "b.md": "An owl."})
    first, file = owner.head(book), owner.file(book, "old.md")["token"]
    owner.commit(book, {"path": "old.md", "newPath": "a.md", "content": f"{word} two\n\n{long}"})
    owner.comment(book, "a.md", word, word)
    owner.describe(book, "a.md", 1, 1, word)
    member("WRITER").save_draft(book, "a.md", word)
    assert owner.find(owner.indexed(book), word)["totalCount"] == 1
    if state == "confidential":
        owner.mark(book, "a.md")
    elif state != "present":
        owner.delete(book, "a.md")

    owner.call("purgeFile", bookToken=book, path="a.md")
    assert (pasaje.tables_with(word), pasaje.sql(STORED, book)) == ([], [(7,)])
    assert [
        hit["passage"] for hit in owner.ask(owner.indexed(book), word, history=True)["hits"]
    ] == ["An owl."]
    assert owner.index(book)["paragraphsTotal"] == 1
    assert {"action": "file.purged", "detail": "a.md"} in owner.nodes(
        team, "auditLog", "action detail"
    )
    with refused("NOT_FOUND", "file_erased"):
        owner.change("restoreFile", book, fileToken=file, commit=first)
    assert owner.change("restoreBook", book, commit=first)["commit"] is None
    assert owner.file(book, "old.md", first, "content erased") == {"content": "", "erased": True}


@pytest.mark.parametrize("first_was", ["deleted", "moved"])
def test_a_path_that_two_files_have_had_is_refused_with_both(owner, team, first_was):
    book = owner.new_book(team, {"1.md": "A password.", "draft.md": "A year of work."})
    first, second = (owner.file(book, path)["token"] for path in ("1.md", "draft.md"))
    last_path = "1.md" if first_was == "deleted" else "2.md"
    owner.delete(book, "1.md") if first_was == "deleted" else owner.move(book, "1.md", "2.md")
    owner.move(book, "draft.md", "1.md")
    with refused(
        "CONFLICT",
        "several_files_had_path",
        files=[{"values": {"token": one}} for one in (first, second)],
    ):
        owner.call("purgeFile", bookToken=book, path="1.md")
    assert owner.file(book, "1.md", selection="namesakes { token }") == {
        "namesakes": [{"token": first}]
    }
    owner.call("purgeFile", bookToken=book, path=last_path, fileToken=first)
    assert owner.contents(book) == {"1.md": "A year of work."}


@pytest.mark.parametrize("action", ["mark", "erase"])
def test_the_console_shows_an_earlier_file_of_that_path_and_offers_to_take_it_too(
    owner, team, member, action
):
    book = owner.new_book(team, {"wifi.md": "The key is one."})
    owner.delete(book, "wifi.md")
    owner.write(book, {"wifi.md": "The key is two."})
    page = visitor_of(owner).get(f"/books/{book}")
    page = page.press("Make conf") if action == "mark" else page.follow("wifi.md").follow("Erase")
    assert "wifi.md, deleted in revision 2" in page.text("fieldset")
    also = page.html.select_one("[name=also]")["value"]
    page.press("Make it" if action == "mark" else "Erase", also=also, path="wifi.md")
    assert member("WRITER").ask(owner.indexed(book), "the key", history=True)["hits"] == []


def test_an_erased_file_is_shown_as_erased_and_not_offered_for_restoring(owner, team):
    book = owner.new_book(team, {"a.md": "Key."})
    file, first = owner.file(book, "a.md")["token"], owner.head(book)
    owner.call("purgeFile", bookToken=book, path="a.md")
    for url in ("deleted", f"files/{file}?commit={first}"):
        text = visitor_of(owner).get(f"/books/{book}/{url}").text()
        assert ("rased" in text, "Restore" in text) == (True, False)


def test_the_console_purges_only_once_the_path_is_typed(owner, team):
    book = owner.new_book(team, {"a.md": "Key.", "b.md": "Owl."})
    page = visitor_of(owner).get(f"/books/{book}").follow("a.md").follow("Erase for good")
    assert (page.press("Erase", path="b.md").status, len(owner.contents(book))) == (404, 2)
    page.press("Erase", path="a.md")
    assert owner.contents(book) == {"b.md": "Owl."}
    assert outcome(owner.call, "purgeFile", bookToken=book, path="\0") == "INVALID"


@pytest.mark.parametrize("memory", [2**20, 1], ids=["in memory", "on disk"])
def test_another_process_empties_its_cache_of_the_book(
    postgres, model, pasaje, owner, team, monkeypatch, memory
):
    monkeypatch.setattr("services.search.cache.PURGE_POLL_SECONDS", 0.1)
    book = owner.indexed(owner.new_book(team, {"a.md": "Key."}))
    with Installation(
        postgres, model, pasaje.database_url, with_worker=False, max_cache_bytes=memory
    ) as other:
        there, cache = type(owner)(other.url, owner.secret), other.services.cache_invalidator.cache
        there.find(book, "key")
        there.ask(book, "key")
        assert len(cache.held()) == 2
        owner.call("purgeFile", bookToken=book, path="a.md")
        until(lambda: not cache.held())


def test_a_later_draft_at_the_same_path_is_no_part_of_a_purged_file(owner, team):
    book = owner.new_book(team, {"a.md": "Key."})
    owner.delete(book, "a.md")
    owner.save_draft(book, "a.md", "Anew.")
    owner.call("purgeFile", bookToken=book, path="a.md")
    assert owner.listed(book, "drafts", "content") == [{"content": "Anew."}]
