import pytest

from tests.support.client import refused
from tests.support.words import fresh_word

pytestmark = pytest.mark.quick


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": "Tide."})


def drafts(user, book):
    return {one["path"]: one["content"] for one in user.listed(book, "drafts", "path content")}


def commit_draft(user, book, path):
    user.call("commitDraft", bookToken=book, path=path, message="Finish")


def test_a_draft_is_its_authors_alone_and_reaches_no_search(model, owner, member, book):
    writer, word = member("WRITER"), fresh_word()
    writer.save_draft(book, "a.md", "First try.")
    writer.save_draft(book, "a.md", word)
    assert (drafts(writer, book), drafts(owner, book)) == ({"a.md": word}, {})
    assert writer.find(writer.indexed(book), word)["totalCount"] == 0
    assert model.texts_with(word) == []


def test_a_draft_follows_its_file_and_is_committed_there(owner, book):
    base = owner.head(book)
    first = owner.save_draft(book, "a.md", "High tide.")
    owner.move(book, "a.md", "b.md")
    for path, commit in (("a.md", base), ("b.md", base), ("b.md", None)):
        saved = owner.save_draft(book, path, "Low tide.", baseCommit=commit)
        assert saved == {**first, "path": "b.md"}
    commit_draft(owner, book, "b.md")
    assert (owner.contents(book), drafts(owner, book)) == ({"b.md": "Low tide."}, {})


def test_a_conflict_keeps_the_draft_until_it_is_saved_on_a_later_base(owner, book):
    owner.save_draft(book, "a.md", "Mine.")
    theirs = owner.write(book, {"a.md": "Theirs."})
    owner.save_draft(book, "a.md", "Mine, still.")
    with refused("CONFLICT", "draft_outdated"):
        commit_draft(owner, book, "a.md")
    assert drafts(owner, book) == {"a.md": "Mine, still."}
    owner.save_draft(book, "a.md", "Ours.", baseCommit=theirs)
    commit_draft(owner, book, "a.md")
    assert owner.contents(book) == {"a.md": "Ours."}


def test_a_draft_of_a_deleted_file_or_of_a_path_since_taken_is_a_conflict(owner, book):
    owner.save_draft(book, "a.md", "Mine.")
    owner.save_draft(book, "new.md", "Mine.")
    owner.commit(book, {"path": "a.md", "delete": True}, {"path": "new.md", "content": "Theirs."})
    for path, reason in (("a.md", "file_deleted"), ("new.md", "file_changed")):
        with refused("CONFLICT", reason, path=path):
            commit_draft(owner, book, path)
    owner.call("discardDraft", bookToken=book, path="a.md")
    assert drafts(owner, book) == {"new.md": "Mine."}


def test_a_draft_can_be_the_first_file_of_a_book(owner, team):
    book = owner.new_book(team)
    owner.save_draft(book, "a.md", "")
    commit_draft(owner, book, "a.md")
    assert owner.contents(book) == {"a.md": ""}


def test_a_draft_is_withheld_while_its_file_is_confidential(owner, member, book):
    writer = member("WRITER")
    writer.save_draft(book, "a.md", "Tide, and more.")
    owner.mark(book, "a.md")
    assert drafts(writer, book) == {}
    with refused("FORBIDDEN", "confidential_file"):
        writer.save_draft(book, "a.md", "Again.")
    owner.mark(book, "a.md", confidential=False)
    assert drafts(writer, book) == {"a.md": "Tide, and more."}


def test_a_draft_of_a_future_skill_is_hidden_from_its_authors_scoped_token(owner, team, member):
    book = owner.new_book(team, kind="KNOWLEDGE")
    owner.save_draft(book, "skills/s.md", "Fee.")
    assert drafts(owner.with_token(), book) == {}
    with refused("FORBIDDEN", "confidential_file"):
        member("WRITER").save_draft(book, "skills/s.md", "Fee.")


def test_a_draft_at_a_path_that_another_file_has_left_or_taken_overwrites_none(owner, book):
    owner.save_draft(book, "a.md", "Of the old file.")
    owner.save_draft(book, "c.md", "Of a new file.")
    moved = owner.move(book, "a.md", "b.md")
    owner.save_draft(book, "a.md", "A new first chapter.", baseCommit=moved)
    owner.save_draft(book, "c.md", "Still of the old.", baseCommit=owner.move(book, "b.md", "c.md"))
    assert [draft["content"] for draft in owner.listed(book, "drafts", "content")] == [
        "Still of the old.",
        "Of a new file.",
        "A new first chapter.",
    ]


def test_a_confidential_files_text_is_not_saved_to_the_open_file_that_took_its_path(owner, book):
    base = owner.commit(book, {"path": "s.md", "content": "Fee.", "confidential": True})
    owner.save_draft(book, "a.md", "Open.")
    owner.commit(book, {"path": "s.md", "newPath": "t.md"}, {"path": "a.md", "newPath": "s.md"})
    owner.save_draft(book, "s.md", "Higher fee.", baseCommit=base)
    assert drafts(owner, book) == {"s.md": "Open.", "t.md": "Higher fee."}


def test_a_draft_is_withheld_once_a_confidential_file_is_made_at_its_path(owner, book):
    owner.save_draft(book, "deal.md", "Fee.")
    owner.commit(book, {"path": "deal.md", "content": "Fee.", "confidential": True})
    assert (drafts(owner, book), drafts(owner.with_token(), book)) == ({"deal.md": "Fee."}, {})


def test_a_removed_members_drafts_wait_for_their_return_but_not_for_a_deleted_account(
    pasaje, owner, team, member, book
):
    writer, word = member("WRITER"), fresh_word()
    writer.save_draft(book, "a.md", word)
    owner.remove(team, writer)
    assert (pasaje.sql_as(writer, "SELECT 1 FROM drafts"), drafts(owner, book)) == ([], {})
    owner.add(team, writer, "WRITER")
    assert drafts(writer, book) == {"a.md": word}
    owner.remove(team, writer)
    writer.call("deleteAccount", email=writer.email)
    assert pasaje.tables_with(word) == []
