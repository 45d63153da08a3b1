"""A file's versions, diffs, restoring, and citations that outlive edits."""

import io
import zipfile

import pytest

from tests.support.client import Refused, refused
from tests.support.words import fresh_word

DIFF = """query($b: ID!, $from: ID, $to: ID) { book(token: $b) {
  diff(from: $from, to: $to) { nodes {
    kind path oldPath paragraphChanges { nodes { kind oldNumber newNumber segments { kind text } } }
} } } }"""
CITATION = """query($f: ID!, $c: ID, $n: Int!) {
  citation(fileToken: $f, commit: $c, paragraph: $n) {
    ... on Citation { cited { text } present { paragraph text file { path } } }
    ... on UserError { code message reason values } } }"""


def diff(user, book, **commits):
    return user.query(DIFF, b=book, **commits)["book"]["diff"]["nodes"]


def cite(user, file, commit, paragraph):
    found = user.query(CITATION, f=file, c=commit, n=paragraph)["citation"]
    if "code" in found:
        raise Refused(**found)
    present = found["present"]
    return found["cited"]["text"], present and (present["file"]["path"], present["paragraph"])


def test_a_files_history_crosses_renames_and_shows_its_deletion(owner, team):
    book = owner.new_book(team, {"a.md": "One.", "other.md": "Other."})
    owner.move(book, "a.md", "b.md")
    owner.write(book, {"other.md": "Changed."})
    last = owner.write(book, {"b.md": "Two."})
    owner.delete(book, "b.md")
    selection = "history { nodes { path content commit { number } deletedIn { number } } }"
    assert [
        tuple(version.values())
        for version in owner.file(book, "b.md", last, selection)["history"]["nodes"]
    ] == [
        ("b.md", "Two.", {"number": 4}, {"number": 5}),
        ("b.md", "One.", {"number": 2}, None),
        ("a.md", "One.", {"number": 1}, None),
    ]


def test_a_diff_goes_by_file_paragraph_and_word(owner, team):
    files = {"1.md": "Same.\n\nThe boats slept.\n\nCut.", "2.md": "Moved.", "3.md": "Gone."}
    book = owner.new_book(team, {**files, "4.md": "Untouched."})
    first = owner.head(book)
    owner.write(book, {"1.md": "Fresh start!\n\nSame.\n\nThe ships slept."})
    owner.commit(book, {"path": "2.md", "newPath": "20.md"}, {"path": "3.md", "delete": True})
    edited, removed, moved = diff(owner, book, **{"from": first})
    assert [(one["kind"], one["oldPath"], one["path"]) for one in (edited, removed, moved)] == [
        ("EDITED", "1.md", "1.md"),
        ("REMOVED", "3.md", "3.md"),
        ("MOVED", "2.md", "20.md"),
    ]
    changes = edited["paragraphChanges"]["nodes"]
    assert [(one["kind"], one["oldNumber"], one["newNumber"]) for one in changes] == [
        ("ADDED", None, 1),
        ("EDITED", 2, 3),
        ("REMOVED", 3, None),
    ]
    assert [tuple(segment.values()) for segment in changes[1]["segments"]] == [
        ("SAME", "The "),
        ("REMOVED", "boats"),
        ("ADDED", "ships"),
        ("SAME", " slept."),
    ]
    assert [one["path"] for one in diff(owner, book)] == ["3.md", "20.md"]
    assert {one["kind"] for one in diff(owner, book, to=first)} == {"ADDED"}


def test_a_confidential_file_has_no_diff_and_no_count_even_for_an_owner(owner, team):
    book = owner.new_book(team, {"a.md": "One two.", "b.md": "林澤港。"})
    owner.write(book, {"a.md": "One two three."})
    assert owner.book(book, "counts { words }")["counts"] == {"words": 6}
    owner.mark(book, "a.md")
    assert diff(owner, book)[0]["paragraphChanges"] is None
    assert owner.book(book, "counts { words }")["counts"] == {"words": 3}
    assert owner.listed(book, "files", "counts { words characters }") == [
        {"counts": None},
        {"counts": {"words": 3, "characters": 4}},
    ]


def test_a_version_is_counted_as_it_was(owner, team):
    book = owner.new_book(team, {"a.md": "One.\n\nTwo three.", "b.map": '{"id": "x", "n": "Port"}'})
    first = owner.head(book)
    owner.write(book, {"a.md": "One."})
    assert owner.file(book, "a.md", first, "counts { words }") == {"counts": {"words": 3}}
    assert owner.book(book, "counts { words }")["counts"] == {"words": 2}


def test_restoring_a_book_brings_back_texts_paths_and_tokens_and_stores_and_embeds_nothing(
    pasaje, model, owner, team
):
    word = fresh_word()
    files = {"a.md": f"A {word}.", "b.md": "B.", "c.md": "C."}
    book = owner.indexed(owner.new_book(team, files))
    first, tokens = owner.head(book), owner.listed(book, "files", "token")
    owner.commit(book, {"path": "a.md", "delete": True}, {"path": "b.md", "newPath": "a.md"})
    owner.write(book, {"c.md": "Changed.", "d.md": "Added."})
    stored = pasaje.sql("SELECT count(*) FROM contents WHERE book_id = $1", book)
    assert owner.change("restoreBook", book, commit=first)["commit"] == {"token": owner.head(book)}
    assert (owner.contents(book), owner.listed(book, "files", "token")) == (files, tokens)
    assert pasaje.sql("SELECT count(*) FROM contents WHERE book_id = $1", book) == stored
    assert sorted(owner.passages(owner.indexed(book), word)) == sorted(files.values())
    assert len(model.texts_with(word)) == 2  # The paragraph, and the question.
    assert owner.change("restoreBook", book, commit=first) == {"commit": None, "skipped": []}


def test_restoring_a_file_keeps_its_present_path_and_needs_its_old_one_free_if_deleted(owner, team):
    book = owner.new_book(team, {"a.md": "Old."})
    wanted = {"fileToken": owner.file(book, "a.md")["token"], "commit": owner.head(book)}
    owner.commit(book, {"path": "a.md", "newPath": "b.md", "content": "New."})
    owner.change("restoreFile", book, **wanted)
    assert owner.contents(book) == {"b.md": "Old."}
    owner.commit(book, {"path": "b.md", "delete": True}, {"path": "a.md", "content": "Another."})
    with refused("CONFLICT", "path_taken", path="a.md"):
        owner.change("restoreFile", book, **wanted)


def test_a_writers_restore_skips_and_names_confidential_files_and_what_they_block(
    owner, team, member
):
    book = owner.new_book(team, {"a.md": "A.", "deal.md": "Old fee.", "x.md": "X."})
    first = owner.head(book)
    owner.write(book, {"a.md": "B.", "deal.md": "New fee."})
    owner.delete(book, "x.md")
    owner.commit(book, {"path": "x.md", "content": "Secret.", "confidential": True})
    owner.mark(book, "deal.md")
    assert member("WRITER").change("restoreBook", book, commit=first, baseCommit=owner.head(book))[
        "skipped"
    ] == [
        "deal.md",
        "x.md",
    ]
    assert owner.contents(book) == {"a.md": "A.", "deal.md": "New fee.", "x.md": "Secret."}


def test_a_restored_confidential_file_stays_so_and_is_indexed_with_its_gap_once_unmarked(
    owner, team
):
    word = fresh_word()
    book = owner.new_book(team, {"skills/s.md": word}, "KNOWLEDGE")
    first = owner.head(book)
    owner.delete(book, "skills/s.md")
    owner.change("restoreBook", book, commit=first)
    assert owner.find(book, word)["totalCount"] == 0
    owner.mark(book, "skills/s.md", confidential=False)
    assert owner.passages(owner.indexed(book), word) == [word]
    assert owner.index(book)["paragraphsTotal"] == 1


def test_a_citation_opens_its_paragraph_and_says_where_that_is_now(owner, team):
    kept, edited = "The fog came in.", "The boats slept by the wall."
    book = owner.new_book(team, {"a.md": f"{kept}\n\n{edited}\n\nCut.\n\nIt goes elsewhere."})
    file, commit = owner.file(book, "a.md")["token"], owner.head(book)
    assert cite(owner, file, commit, 3) == ("Cut.", ("a.md", 3))
    owner.commit(
        book,
        {
            "path": "a.md",
            "newPath": "b.md",
            "content": f"New.\n\n{edited[:-1]} all night.\n\n{kept}",
        },
        {"path": "c.md", "content": "It goes elsewhere."},
    )
    assert [cite(owner, file, commit, number) for number in (1, 2, 3, 4)] == [
        (kept, ("b.md", 3)),
        (edited, ("b.md", 2)),
        ("Cut.", None),
        ("It goes elsewhere.", ("c.md", 1)),
    ]
    with refused("NOT_FOUND", "no_such_paragraph", last=4):
        cite(owner, file, commit, 5)


def test_a_citation_follows_a_paragraph_that_was_rewritten_little_by_little(owner, team):
    words = [f"w{number}" for number in range(12)]
    book = owner.new_book(team, {"a.md": " ".join(words[:6])})
    file, commit = owner.file(book, "a.md")["token"], owner.head(book)
    for start in (2, 4, 6):
        owner.write(book, {"a.md": "Title\n\n" + " ".join(words[start : start + 6])})
    assert cite(owner, file, commit, 1)[1] == ("a.md", 2)


def exported(response):
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    return {name: archive.read(name) for name in archive.namelist()}, archive.comment.decode()


def test_an_export_is_byte_for_byte_at_any_commit_and_names_what_is_withheld(owner, team, member):
    files = {"capítulos/林.md": "\ufeffcancio\u0301n\r\n😀", "empty.md": "", "deal.md": "Fee."}
    book = owner.new_book(team, files, title='A "title"\r\nX: y/z')
    first = owner.head(book)
    owner.mark(book, "deal.md")
    owner.delete(book, "empty.md")
    response = owner.export(book, commit=first)
    assert exported(response) == ({path: text.encode() for path, text in files.items()}, "")
    assert response.headers["content-disposition"].endswith("A%20%22title%22%0D%0AX%3A%20y%2Fz.zip")
    assert owner.nodes(team, "auditLog(first: 1)", "action") == [{"action": "file.read"}]
    got, comment = exported(member("EDITOR").export(book))
    assert (list(got), comment.splitlines()[1:]) == (["capítulos/林.md"], ["deal.md"])


@pytest.mark.parametrize(("who", "status"), [("nobody", 401), ("operator", 404)])
def test_an_export_is_refused_to_others(pasaje, owner, team, who, status):
    assert getattr(pasaje, who).export(owner.new_book(team, {"a.md": "A."})).status_code == status


def test_a_citation_of_a_deleted_line_is_not_taken_for_its_twin_in_another_chapter(owner, team):
    book = owner.new_book(team, {"1.md": "—Sí."})
    file, commit = owner.file(book, "1.md")["token"], owner.head(book)
    owner.write(book, {"9.md": "—Sí."})
    owner.write(book, {"1.md": "Nada."})
    assert cite(owner, file, commit, 1) == ("—Sí.", None)


CITED = "The keeper counted the boats from the north tower at dawn."
BEFORE = (
    "Fog lay on the harbour all that week, and no one in the town went out to sea or spoke of it."
)


@pytest.mark.parametrize(
    ("files", "present"),
    [
        ({"a.md": f"{BEFORE} {BEFORE} {CITED}\n\nEnd."}, ("a.md", 1)),
        ({"a.md": "End.", "b.md": f"Dusk.\n\n{CITED.replace('boats', 'ships')}"}, ("b.md", 2)),
        ({"a.md": "End.", "b.md": "The keeper slept in the tower until dawn."}, None),
        ({"a.md": "End.", "b.md": f"So. {CITED}", "c.md": f"Again. {CITED}"}, None),
    ],
    ids=["joined", "moved-and-changed", "only-alike", "in-two-places"],
)
def test_a_citation_leads_to_where_its_words_now_stand(owner, team, files, present):
    book = owner.new_book(team, {"a.md": f"{BEFORE} {BEFORE}\n\n{CITED}\n\nEnd."})
    file, commit = owner.file(book, "a.md")["token"], owner.head(book)
    owner.write(book, files)
    assert cite(owner, file, commit, 2) == (CITED, present)
