"""A write that names no base replaces only what its own access token wrote last."""

import pytest

from tests.support.assistant import assistant_of
from tests.support.client import outcome, refused
from tests.support.words import joined, story

LONG = joined(story(200))  # Three pages, for an assistant.


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": "Tide."})


@pytest.mark.parametrize("change", [{"content": "Mine."}, {"delete": True}])
@pytest.mark.parametrize("who", ["a colleague", "another token"])
def test_another_tokens_file_takes_a_base_which_the_refusal_names(owner, member, book, change, who):
    other = member("WRITER") if who == "a colleague" else owner.with_token()
    with refused("CONFLICT", "base_needed", path="a.md", commit=owner.head(book)):
        other.commit(book, {"path": "a.md", **change})
    assert owner.contents(book) == {"a.md": "Tide."}
    other.commit(book, {"path": "a.md", **change}, baseCommit=owner.head(book))


def test_what_takes_no_words_away_needs_no_base(owner, member, book):
    writer = member("WRITER")
    writer.write(book, {"a.md": "Tide.", "b.md": "New."})
    writer.write(book, {"b.md": "Newer."})
    writer.move(book, "a.md", "c.md")
    assert outcome(writer.write, book, {"c.md": "Moving it did not make it mine."}) == "CONFLICT"
    writer.call("appendToFile", bookToken=book, path="c.md", content=" Ebb.")
    assert owner.contents(book) == {"b.md": "Newer.", "c.md": "Tide. Ebb."}


@pytest.mark.parametrize("mutation", ["restoreFile", "restoreBook"])
def test_a_restore_sets_a_colleagues_work_aside_only_with_a_base(owner, member, book, mutation):
    values = {"commit": owner.head(book)}
    if mutation == "restoreFile":
        values["fileToken"] = owner.file(book, "a.md")["token"]
    head = member("WRITER").write(book, {"a.md": "Theirs."}, baseCommit=values["commit"])
    assert outcome(owner.change, mutation, book, **values) == "CONFLICT"
    owner.change(mutation, book, **values, baseCommit=head)
    assert owner.contents(book) == {"a.md": "Tide."}


def test_a_draft_from_another_device_is_replaced_or_discarded_only_by_its_version(owner, book):
    owner.save_draft(book, "a.md", "An evening's work.")
    phone, where = owner.with_token(), {"bookToken": book, "path": "a.md"}
    with refused("CONFLICT", "draft_version_needed", version=1):
        phone.save_draft(book, "a.md", "Old.")
    assert outcome(phone.call, "discardDraft", **where) == "CONFLICT"
    phone.save_draft(book, "a.md", "More.", baseVersion=1)
    phone.call("discardDraft", **where)


def test_a_draft_is_no_way_to_replace_a_colleagues_file_without_a_base(owner, member, book):
    writer, where = member("WRITER"), {"bookToken": book, "path": "a.md"}
    writer.save_draft(book, "a.md", "Mine.")
    with refused("CONFLICT", "draft_needs_base", commit=owner.head(book)):
        writer.call("commitDraft", **where)
    writer.save_draft(book, "a.md", "Mine.", baseCommit=owner.head(book))
    writer.call("commitDraft", **where)
    assert owner.contents(book) == {"a.md": "Mine."}


def test_an_assistant_writes_back_a_long_file_only_after_reading_every_page(owner, book):
    owner.write(book, {"a.md": LONG})
    where = {"book_token": book, "path": "a.md"}
    with assistant_of(owner) as assistant:

        def read(*pages):
            return [assistant.data("read_file", **where, page=page) for page in pages]

        for pages in ([1], [3], [2, 1]):
            page = read(*pages)[-1]
            for base in (page["base_commit"], None):
                written = {"content": page["content"], "base_commit": base}
                assert "has 3 pages" in assistant.error("write_file", **where, **written)
        assert owner.contents(book) == {"a.md": LONG}
        assistant.text("write_file", **where, content=read(1, 2, 3)[0]["content"])
    assert len(owner.contents(book)["a.md"]) <= 30_000


def test_an_assistant_that_has_read_no_page_replaces_only_its_own_long_file(owner, book):
    base, where = owner.write(book, {"a.md": LONG}), {"book_token": book, "content": "Short."}
    with assistant_of(owner.with_token()) as assistant:
        assert "read 0" in assistant.error("write_file", **where, path="a.md", base_commit=base)
        assistant.text("create_file", book_token=book, path="b.md", content=LONG)
        assistant.text("write_file", **where, path="b.md")
