"""Writing at the same time as someone else."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import refused
from tests.support.words import joined, story

pytestmark = pytest.mark.quick

TEXT = "Ana woke.\n\nThe fog came.\n\nShe left.\n"
CONFLICT = "conflict { lastCommit paragraphs { path paragraph base theirs mine } }"


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": TEXT})


@pytest.fixture
def base(owner, book):
    return owner.head(book)


def conflict_of(user, mutation, **values):
    text = f"""mutation($input: {mutation[0].upper()}{mutation[1:]}Input!) {{
        result: {mutation}(input: $input) {{ ... on UserError {{ reason {CONFLICT} }} }} }}"""
    result = user.query(text, input=values)["result"]
    assert result["reason"] == "merge_conflict"
    return result["conflict"]


def test_a_merge_keeps_both_edits_and_follows_a_rename(owner, book, base):
    owner.commit(book, {"path": "a.md", "newPath": "b.md", "content": TEXT.replace("Ana", "Inés")})
    mine = {"a.md": TEXT.replace("fog", "rain")}
    with refused("CONFLICT"):
        owner.write(book, mine, baseCommit=base)
    owner.write(book, mine, baseCommit=base, merge=True)
    assert owner.contents(book) == {"b.md": "Inés woke.\n\nThe rain came.\n\nShe left.\n"}


def test_a_conflict_is_data_and_is_settled_against_what_was_seen(owner, book, base):
    theirs = owner.write(book, {"a.md": TEXT.replace("fog", "sun")})
    change = {"path": "a.md", "content": TEXT.replace("fog", "rain").replace("left", "ran")}
    values = {"baseCommit": base, "merge": True}
    found = conflict_of(
        owner, "commitFiles", bookToken=book, message="a", changes=[change], **values
    )
    texts = {"base": "The fog came.", "theirs": "The sun came.", "mine": "The rain came."}
    assert found == {
        "lastCommit": theirs,
        "paragraphs": [{"path": "a.md", "paragraph": 2, **texts}],
    }

    change["resolutions"] = [{"paragraph": 2, "theirs": "The sun came.", "text": "Sun and rain."}]
    owner.write(book, {"a.md": TEXT.replace("fog", "snow")})
    with refused("CONFLICT"):
        owner.commit(book, change, **values)
    owner.write(book, {"a.md": TEXT.replace("fog", "sun").replace("Ana", "Inés")})
    owner.commit(book, change, **values)
    assert owner.contents(book) == {"a.md": "Inés woke.\n\nSun and rain.\n\nShe ran.\n"}


def test_an_edit_and_a_deletion_of_one_file_conflict_in_either_order(owner, book, base):
    edited = owner.write(book, {"a.md": "Theirs."})
    with refused("CONFLICT"):
        owner.delete(book, "a.md", baseCommit=base, merge=True)
    owner.delete(book, "a.md")
    with refused("CONFLICT", "file_deleted"):
        owner.write(book, {"a.md": "Mine."}, baseCommit=edited, merge=True)


def test_a_merge_needs_a_base_that_is_this_books(owner, team, book, base):
    elsewhere = owner.head(owner.new_book(team, {"a.md": TEXT}))
    with refused("INVALID", "merge_needs_base"):
        owner.write(book, {"a.md": "Mine."}, merge=True)
    with refused("NOT_FOUND", "no_such_commit"):
        owner.write(book, {"a.md": "Mine."}, baseCommit=elsewhere, merge=True)
    assert owner.head(book) == base


def test_a_conflict_tells_a_writer_nothing_of_a_file_that_has_been_marked(
    owner, member, book, base
):
    owner.commit(book, {"path": "a.md", "newPath": "b.md", "content": TEXT.replace("fog", "fee")})
    owner.mark(book, "b.md")
    with refused("FORBIDDEN") as refusal:
        member("WRITER").write(
            book, {"a.md": TEXT.replace("fog", "x")}, baseCommit=base, merge=True
        )
    assert "fee" not in str(refusal.value)


def test_eight_writers_from_one_base_all_keep_their_edits(owner, team):
    paragraphs = story(8)
    book = owner.new_book(team, {"a.md": joined(paragraphs)})
    base = owner.head(book)

    def edit(paragraph):
        text = joined(paragraphs).replace(paragraph, f"{paragraph} More.")
        owner.write(book, {"a.md": text}, baseCommit=base, merge=True)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(edit, paragraphs))
    assert owner.contents(book) == {"a.md": joined(f"{one} More." for one in paragraphs)}


def test_a_draft_is_merged_to_its_own_path_with_its_own_message(owner, book):
    owner.save_draft(book, "a.md", "Later.", newPath="b.md", message="Rain")
    owner.save_draft(book, "a.md", TEXT.replace("fog", "rain"))
    owner.write(book, {"a.md": TEXT.replace("fog", "sun").replace("Ana", "Inés")})
    values = {"bookToken": book, "path": "a.md", "merge": True}
    assert conflict_of(owner, "commitDraft", **values)["paragraphs"][0]["mine"] == "The rain came."
    choice = {"paragraph": 2, "theirs": "The sun came.", "text": "The rain came."}
    made = owner.call("commitDraft", "... on Commit { message }", resolutions=[choice], **values)
    assert made == {"message": "Rain"}
    assert owner.contents(book) == {"b.md": "Inés woke.\n\nThe rain came.\n\nShe left.\n"}


def test_a_stale_tab_neither_replaces_commits_nor_discards_a_newer_draft(owner, book):
    def save(text, seen):
        values = {"bookToken": book, "path": "a.md", "content": text, "baseVersion": seen}
        return owner.call("saveDraft", "... on Draft { version }", **values)["version"]

    stale = save("First.", 0)
    with refused("CONFLICT", "draft_changed"):
        save("Other tab.", 0)
    owner.call("discardDraft", bookToken=book, path="a.md", baseVersion=stale)
    assert save("A new draft.", 0) > stale
    with refused("CONFLICT", "draft_changed"):
        save("Old tab.", stale)
    for mutation in ("commitDraft", "discardDraft"):
        with refused("CONFLICT", "draft_changed"):
            owner.call(mutation, bookToken=book, path="a.md", baseVersion=stale)
    assert owner.listed(book, "drafts", "content") == [{"content": "A new draft."}]


def test_a_tab_does_not_replace_the_draft_of_a_file_that_has_taken_its_path(owner, book):
    owner.write(book, {"b.md": "Bees."})
    for path in ("a.md", "b.md"):
        owner.save_draft(book, path, f"Draft of {path}")
    seen = owner.listed(book, "drafts", "version")[1]["version"]
    owner.commit(book, {"path": "b.md", "newPath": "c.md"}, {"path": "a.md", "newPath": "b.md"})
    with refused("CONFLICT", "draft_changed"):
        owner.save_draft(book, "b.md", "More bees.", baseVersion=seen)


def test_undo_takes_back_one_commit_of_every_kind_of_change_and_keeps_later_work(owner, book):
    owner.write(book, {"gone.md": "Gone.", "old.md": "Moved."})
    gone = owner.file(book, "gone.md")["token"]
    mistake = owner.commit(
        book,
        {"path": "a.md", "content": TEXT.replace("fog", "rain")},
        {"path": "gone.md", "delete": True},
        {"path": "old.md", "newPath": "new.md"},
        {"path": "added.md", "content": "Added."},
    )
    later = TEXT.replace("Ana", "Inés")
    owner.write(book, {"a.md": later.replace("fog", "rain")})
    owner.change("undoCommit", book, commit=mistake)
    assert owner.contents(book) == {"a.md": later, "gone.md": "Gone.", "old.md": "Moved."}
    assert owner.file(book, "gone.md")["token"] == gone
    assert owner.listed(book, "deletedFiles", "path") == [{"path": "added.md"}]


@pytest.mark.parametrize("path", ["a.md", "added.md"])
def test_undo_refuses_to_take_later_words_with_it(owner, book, path):
    mistake = owner.write(book, {"a.md": TEXT.replace("fog", "rain"), "added.md": "Added."})
    head = owner.write(book, {path: TEXT.replace("fog", "cold rain")})
    with refused("CONFLICT"):
        owner.change("undoCommit", book, commit=mistake)
    assert owner.head(book) == head


def test_a_restore_that_names_the_last_commit_seen_sets_no_later_work_aside(owner, book, base):
    seen = owner.write(book, {"a.md": "Seen."})
    owner.write(book, {"a.md": "Not seen."})
    file = owner.file(book, "a.md")["token"]
    for mutation, more in (("restoreBook", {}), ("restoreFile", {"fileToken": file})):
        with refused("CONFLICT"):
            owner.change(mutation, book, commit=base, baseCommit=seen, **more)
    assert owner.contents(book) == {"a.md": "Not seen."}


def test_commits_notes_and_comments_name_their_token_even_after_it_is_revoked(owner, book):
    assistant = owner.with_token()
    assistant.write(book, {"a.md": "Sea."}, baseCommit=owner.head(book))
    assistant.note(book)
    assistant.comment(book, "a.md", "Sea")
    owner.call("revokeAccessToken", token=assistant.access_token)
    made = "accessToken through"
    (thread,) = owner.listed(book, "threads", f"comments {{ nodes {{ {made} }} }}")
    found = [owner.book(book, f"head {{ {made} }}")["head"], *owner.listed(book, "notes", made)]
    expected = {"accessToken": assistant.access_token, "through": "Test"}
    assert found + thread["comments"]["nodes"] == [expected] * 3


def test_undo_keeps_a_later_edit_elsewhere_in_the_same_paragraph(owner, team):
    book = owner.new_book(team, {"a.md": "Ana rowed out at six.", "b.md": "宝玉笑了。"})
    renamed = owner.write(book, {"a.md": "Eva Luz rowed out at six.", "b.md": "黛玉笑了。"})
    owner.write(book, {"a.md": "Eva Luz rowed out at half past five.", "b.md": "黛玉笑了，走了。"})
    owner.change("undoCommit", book, commit=renamed)
    assert owner.contents(book) == {
        "a.md": "Ana rowed out at half past five.",
        "b.md": "宝玉笑了，走了。",
    }


@pytest.mark.parametrize(
    ("was", "became", "now"), [("1,500", "2,500", "2,750"), ("一百五十", "二百五十", "二百八十")]
)
def test_undo_makes_up_no_number_and_can_leave_a_true_conflict_as_it_is(
    owner, team, was, became, now
):
    book = owner.new_book(team, {"a.md": f"Ana paid.\n\nIt cost {was} in all."})
    mistake = owner.write(book, {"a.md": f"Eva paid.\n\nIt cost {became} in all."})
    owner.write(book, {"a.md": f"Eva paid.\n\nIt cost {now} in all."})
    with refused("CONFLICT", "undo_conflict", paragraph=2):
        owner.change("undoCommit", book, commit=mistake)
    owner.change("undoCommit", book, commit=mistake, skipConflicts=True)
    assert owner.contents(book) == {"a.md": f"Ana paid.\n\nIt cost {now} in all."}
