import pytest

from tests.support.client import refused

TEXT = "😀 Dawn.\n\nThe boats slept\nin the fog. Ana saw Ana."
THREAD = "path quote isResolved anchor { start end paragraph } comments { nodes { body } }"


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": TEXT})


def anchored(user, book):
    """For each thread: its path, its § and what its offsets cut out, as JavaScript would."""
    found = []
    for thread in user.listed(book, "threads", THREAD):
        if anchor := thread["anchor"]:
            units = user.file(book, thread["path"])["content"].encode("utf-16-le")
            text = units[2 * anchor["start"] : 2 * anchor["end"]].decode("utf-16-le")
        found.append(anchor and (thread["path"], anchor["paragraph"], text))
    return found


def test_an_editor_comments_and_a_thread_is_resolved_and_reopened(owner, member, book):
    thread, _ = member("EDITOR").comment(book, "a.md", "slept in the fog", "Too sleepy?")
    owner.call("addComment", threadToken=thread, body="No.")
    assert anchored(owner, book) == [("a.md", 2, "slept\nin the fog")]
    for resolved in (True, False):
        owner.call("setThreadResolved", threadToken=thread, resolved=resolved)
        assert len(owner.listed(book, "threads(resolved: true)", "token")) == resolved
    (found,) = owner.listed(book, "threads", THREAD)
    assert found["comments"]["nodes"] == [{"body": "Too sleepy?"}, {"body": "No."}]


def test_an_anchor_follows_edits_and_renames_says_when_it_is_gone_and_comes_back(owner, book):
    owner.comment(book, "a.md", "The boats slept")
    edited = "New 😀.\n\n" + TEXT.replace("boats", "old boats")
    kept = owner.commit(book, {"path": "a.md", "newPath": "b.md", "content": edited})
    assert anchored(owner, book) == [("b.md", 3, "The old boats slept")]
    owner.write(book, {"b.md": "Nothing is left."})
    assert anchored(owner, book) == [None]
    assert owner.listed(book, "threads", "quote") == [{"quote": "The boats slept"}]
    owner.delete(book, "b.md")
    owner.change("restoreBook", book, commit=kept)
    assert anchored(owner, book) == [("b.md", 3, "The old boats slept")]


def test_a_quote_that_occurs_twice_needs_its_place(owner, book):
    with refused("INVALID", "quote_ambiguous", count=2):
        owner.comment(book, "a.md", "Ana")
    with refused("NOT_FOUND", "quote_not_in_paragraph", paragraph=1):
        owner.comment(book, "a.md", "Ana", paragraph=1)
    with refused("INVALID", "quote_not_at_start"):
        owner.comment(book, "a.md", "Ana", start=0)
    start = TEXT.rindex("Ana") + 1
    owner.comment(book, "a.md", "Ana", start=start)
    owner.write(book, {"a.md": f"Ana. {TEXT}"})
    assert owner.listed(book, "threads", "anchor { start }") == [{"anchor": {"start": start + 5}}]


def test_a_comment_on_an_earlier_commit_lands_on_the_present_text(owner, book):
    read = owner.head(book)
    owner.commit(book, {"path": "a.md", "newPath": "b.md", "content": "The boats slept here."})
    owner.comment(book, "a.md", "boats slept", commit=read)
    assert anchored(owner, book) == [("b.md", 1, "boats slept")]
    with refused("CONFLICT", "quote_removed"):
        owner.comment(book, "a.md", "Dawn", commit=read)


def test_comments_on_a_confidential_file_are_withheld_and_reading_them_is_audited(
    owner, team, member, book
):
    writer = member("WRITER")
    thread, _ = writer.comment(book, "a.md", "Dawn")
    owner.mark(book, "a.md")
    assert writer.listed(book, "threads", "quote") == []
    with refused("NOT_FOUND"):
        writer.call("addComment", threadToken=thread, body="Hello?")
    for guess in ("Dawn", "Dusk"):
        with refused("FORBIDDEN", "confidential_file"):
            writer.comment(book, "a.md", guess)
    assert owner.listed(book, "threads", "quote") == [{"quote": "Dawn"}]
    assert owner.nodes(team, "auditLog(first: 1)", "action") == [{"action": "file.read"}]


def test_a_thread_goes_with_its_last_comment(owner, book):
    _, comment = owner.comment(book, "a.md", "Dawn")
    owner.call("deleteComment", commentToken=comment)
    assert owner.listed(book, "threads", "token") == []


def test_notes_keep_their_author_after_they_leave(owner, team, member, book):
    editor = member("EDITOR")
    editor.call("updateNote", noteToken=editor.note(book), body="Ana is left-handed.")
    with refused("INVALID", "blank"):
        editor.note(book, " ")
    owner.remove(team, editor)
    assert member("WRITER").listed(book, "notes", "body author { email }") == [
        {"body": "Ana is left-handed.", "author": {"email": editor.email}}
    ]


def test_a_value_of_a_structured_file_is_quoted_as_it_reads(owner, team):
    book = owner.new_book(team, {"a.beats": '["Start", "She said \\"no\\" to \\u96e8"]'})
    owner.comment(book, "a.beats", 'said "no" to 雨')
    assert owner.listed(book, "threads", "anchor { paragraph }") == [{"anchor": {"paragraph": 2}}]


def test_words_are_quoted_as_a_page_shows_them_without_the_marks_of_emphasis(owner, team):
    book = owner.new_book(team, {"a.md": "**She** saw the *old*\nhouse, _alone_."})
    owner.comment(book, "a.md", "the old house, alone")
    assert owner.listed(book, "threads", "quote") == [{"quote": "the *old*\nhouse, _alone"}]
