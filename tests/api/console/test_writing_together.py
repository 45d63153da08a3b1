"""The console, while others write too."""

import pytest

from tests.services.importing.support import docx, paragraph, run
from tests.support.browsing import visitor_of
from tests.support.words import story

TEXT = "Ana woke.\r\n\r\nThe fog came.\r\n\r\nShe left.\r\n"


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": TEXT})


@pytest.fixture
def files(owner, book):
    """Opens the book's page."""
    return lambda: visitor_of(owner).get(f"/books/{book}")


@pytest.fixture
def editor(files):
    return files().follow("a.md").follow("Edit")


def test_an_edit_is_merged_with_a_colleagues_and_keeps_the_line_endings(owner, book, editor):
    owner.write(book, {"a.md": TEXT.replace("Ana", "Inés")})
    page = editor.press("Save", content=TEXT.replace("fog", "rain").replace("\r", ""))
    assert "together with what others have changed" in page.text(".notice")
    assert owner.contents(book) == {"a.md": TEXT.replace("Ana", "Inés").replace("fog", "rain")}


def test_saving_unchanged_text_makes_no_commit(owner, book, editor):
    head = owner.head(book)
    assert "nothing to change" in editor.press("Save").text(".notice")
    assert owner.head(book) == head


def test_a_second_tabs_draft_conflicts_and_shows_both_texts(owner, book, editor):
    editor.press("Keep as a draft", content="First tab.")
    page = editor.press("Keep as a draft", content="Second tab.")
    assert (page.status, page.text("textarea")) == (409, "First tab. | Second tab.")
    page.press("Keep as a draft")
    assert owner.listed(book, "drafts", "content") == [{"content": "Second tab."}]


def test_a_draft_that_is_older_than_its_file_is_shown_before_it_is_replaced(owner, book, files):
    owner.save_draft(book, "n.md", "Early.")
    owner.write(book, {"n.md": "Theirs."})
    page = files().follow("n.md").follow("Edit").press("Keep as a draft", content="Late.")
    assert page.text("textarea") == "Early. | Late."
    assert page.press("Keep as a draft").status == 200


def test_the_books_page_leads_to_a_draft_with_its_path_and_message_and_to_open_comments(
    owner, book, files, editor
):
    editor.press("Keep as a draft", content="Later.", newPath="b.md", message="Shorter")
    owner.comment(book, "a.md", "fog", "Why fog?")
    draft = visitor_of(owner).get(files().html.select_one(".rows a")["href"])
    assert [*map(draft.value, ("content", "newPath", "message"))] == ["Later.", "b.md", "Shorter"]
    assert "Why fog?" in files().follow("a.md §2").text(".chosen")


def test_text_for_a_file_that_has_been_deleted_brings_it_back(owner, book, editor):
    file = owner.file(book, "a.md")["token"]
    owner.write(book, {"a.md": f"{TEXT}\r\nTheirs."})
    owner.delete(book, "a.md")
    editor.press("Save", content=f"Mine.\r\n\r\n{TEXT}").press("Bring it back")
    assert owner.file(book, "a.md", selection="token content") == {
        "token": file,
        "content": f"Mine.\r\n\r\n{TEXT}\r\nTheirs.",
    }


def test_deleted_files_are_listed_and_restored(owner, book, files):
    owner.delete(book, "a.md")
    files().follow("Deleted files").press("Restore").press("Restore")
    assert owner.contents(book) == {"a.md": TEXT}


def test_an_upload_shows_both_sides_of_a_conflict_and_takes_the_one_chosen(owner, book, files):
    files().follow("Upload").press("Upload", files={"a.md": TEXT.encode()})
    owner.write(book, {"a.md": TEXT.replace("fog", "sun").replace("Ana", "Inés")})
    upload = {"a.md": TEXT.replace("fog", "rain").encode()}
    page = files().follow("Upload").press("Upload", files=upload)
    assert page.text(".clash .prose") == "The sun came. | The rain came."
    page.press("Upload", files=upload, prefer="SOURCE")
    assert owner.contents(book) == {"a.md": TEXT.replace("fog", "rain").replace("Ana", "Inés")}


def test_a_newer_word_file_with_the_form_as_it_opens_leaves_one_copy_of_each_chapter(
    owner, book, files
):
    one, two, three = (
        paragraph(run(title), style="Heading1") + paragraph(run(*story(1)))
        for title in ("One", "Two", "Three")
    )
    files().follow("Upload").press(
        "Upload", files={"novel.docx": docx(one, two, three)}, split="on"
    )
    files().follow("Upload").press("Upload", files={"novel (1).docx": docx(one, three)})
    assert [text.split()[1] for text in owner.contents(book).values()] == ["woke.", "One", "Three"]


def test_a_replacement_that_is_corrected_after_its_preview_is_previewed_again(owner, book, files):
    page = files().follow("Replace").press("Preview", find="Ana", replacement="Ines")
    page = page.press("Replace 1", replacement="Inés")
    assert (page.text("ins"), owner.contents(book)) == ("Inés", {"a.md": TEXT})
    page.press("Replace 1")
    assert owner.contents(book) == {"a.md": TEXT.replace("Ana", "Inés")}


def test_comments_follow_a_name_that_is_replaced(owner, book, files):
    owner.comment(book, "a.md", "Ana")
    files().follow("Replace").press("Preview", find="Ana", replacement="Inés").press("Replace 1")
    assert owner.listed(book, "threads", "anchor { start end }") == [
        {"anchor": {"start": 0, "end": 4}}
    ]


def test_a_link_leads_to_its_paragraph_after_an_edit_and_says_where_it_was(owner, book, files):
    link = files().follow("a.md").follow("§3").url
    owner.write(book, {"a.md": f"A new start.\n\n{TEXT}"})
    page = visitor_of(owner).get(link)
    assert page.text(".chosen .number, .chosen .prose") == "§4 | She left."
    assert "It was §3" in page.text(".chosen")
    owner.write(book, {"a.md": "A new start."})
    assert "She left. This paragraph is no longer" in visitor_of(owner).get(link).text(".chosen")


def test_a_comment_sent_after_the_session_has_ended_is_shown_back(files):
    page = files().follow("a.md").follow("§2")
    page.visitor.http.cookies.clear()
    assert page.press("Add the comment", body="Why fog?").text("textarea") == "Why fog?"


def test_ticking_members_without_restricting_is_refused(owner, member, book, files):
    writer = member("WRITER")
    page = files().follow("Settings").press("Save", userTokens=writer.token)
    assert (page.status, page.text("[role=status]")) == (400, "")


def test_the_history_says_through_which_token_a_commit_came(owner, book, files):
    owner.with_token().write(book, {"b.md": "Sea."})
    assert f"{owner.email} through Test" in files().follow("History").text(".rows li:first-child")
