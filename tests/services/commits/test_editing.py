"""Appending, editing, moving folders, and find and replace."""

import json

import pytest

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import refused
from tests.support.words import fresh_word

REPLACEMENT = """... on Replacement { count skipped commit { token } baseCommit { token }
    files { path count } changes { nodes { path paragraph line before found after } } }"""


def replace(user, book, find, replacement, selection=REPLACEMENT, **more):
    values = {"bookToken": book, "find": find, "replacement": replacement, **more}
    return user.call("replaceText", selection, **values)


def edit(user, book, old, new, path="a.md", **more):
    user.call("editFile", bookToken=book, path=path, oldString=old, newString=new, **more)


def test_appending_adds_exactly_what_is_sent(owner, team):
    book = owner.new_book(team, {"a.md": "One."})
    owner.call("appendToFile", bookToken=book, path="a.md", content="\n\nTwo.")
    assert owner.contents(book) == {"a.md": "One.\n\nTwo."}
    with refused("NOT_FOUND", "no_file_at_path", path="b.md"):
        owner.call("appendToFile", bookToken=book, path="b.md", content="Two.")


def test_an_edit_replaces_one_or_all_and_keeps_the_files_line_endings(owner, team):
    book = owner.new_book(team, {"a.md": "a a a\r\n\r\nb"})
    edit(owner, book, "a a a", r"\1 a a")
    edit(owner, book, "a\n\nb", "a\n\nc")
    edit(owner, book, "a", "$0", replaceAll=True)
    edit(owner, book, "\nc", "c\nd")
    assert owner.contents(book) == {"a.md": "\\1 $0 $0\r\nc\r\nd"}
    with refused("NOT_FOUND", "old_string_not_found"):
        edit(owner, book, "z", "y")
    with refused("INVALID", "old_string_empty"):
        edit(owner, book, "", "y")


def test_an_edit_that_could_mean_two_places_is_refused_with_their_paragraphs(owner, team):
    text = "He said no.\n\nFog.\n\nShe said\nno, ha ha ha."
    book = owner.new_book(team, {"a.md": text})
    with refused("INVALID", "old_string_ambiguous", paragraphs="§1, §3"):
        edit(owner, book, "said no", "said yes")
    with refused("INVALID", "old_string_twice_in_paragraph", paragraphs="§3"):
        edit(owner, book, "ha ha", "ho", paragraph=3)
    assert owner.contents(book) == {"a.md": text}
    edit(owner, book, "said no", "agreed", paragraph=3)
    edit(owner, book, "ha ha", "ho", replaceAll=True)
    assert owner.contents(book) == {"a.md": "He said no.\n\nFog.\n\nShe agreed, ho ha."}


def test_an_edit_does_not_join_two_items_that_its_string_has_on_one_line(owner, team):
    book = owner.new_book(team, {"a.md": "# Fog\nrolls in"})
    with refused("NOT_FOUND"):
        edit(owner, book, "Fog rolls", "Sun")


def test_replacements_are_limited_over_all_the_edits_of_a_commit(owner, team):
    book = owner.new_book(team, {"a.md": "x" * 60_000, "b.md": "x" * 40_001})
    edits = [
        {"path": path, "oldString": "x", "newString": "y", "replaceAll": True}
        for path in ("a.md", "b.md")
    ]
    with refused("TOO_LARGE", "too_many_replacements", setting="PASAJE_MAX_COMMIT_REPLACEMENTS"):
        owner.call("editFiles", bookToken=book, edits=edits)


def test_an_edit_from_an_outdated_commit_is_a_conflict(owner, team):
    book = owner.new_book(team, {"a.md": "One."})
    base = owner.head(book)
    owner.write(book, {"a.md": "One. Two."})
    with refused("CONFLICT"):
        edit(owner, book, "One", "Uno", baseCommit=base)


def test_an_edit_cannot_tell_a_writer_what_a_confidential_file_holds(owner, team, member):
    book, writer = owner.new_book(team, {"skills/a.md": "Fee."}, "KNOWLEDGE"), member("WRITER")
    for guess in ("Fee", "Nothing"):
        with refused("FORBIDDEN", "confidential_file"):
            edit(writer, book, guess, "", "skills/a.md")


def test_an_edit_that_would_swell_a_file_is_refused_before_it_is_built(owner, team):
    book = owner.new_book(team, {"a.md": "a" * 100_000})
    with refused("TOO_LARGE", "file_too_large", setting="PASAJE_MAX_FILE_BYTES"):
        edit(owner, book, "a", "b" * 100_000, replaceAll=True)


def test_moving_a_folder_embeds_nothing_and_a_writers_move_skips_confidential_files(
    model, owner, team, member
):
    word = fresh_word()
    book = owner.indexed(owner.new_book(team, {"a/1.md": word, "a/b/2.md": "2", "ab/3.md": "3"}))
    owner.mark(book, "a/b/2.md")
    assert member("WRITER").change("moveFolder", book, path="a/", newPath="z")["skipped"] == [
        "a/b/2.md"
    ]
    owner.change("moveFolder", book, path="a", newPath="")
    assert list(owner.contents(owner.indexed(book))) == ["ab/3.md", "b/2.md", "z/1.md"]
    assert model.texts_with(word) == [word]
    with refused("NOT_FOUND", "no_folder_at_path"):
        owner.change("moveFolder", book, path="a", newPath="y")


def test_a_folder_moved_into_skills_becomes_confidential(owner, team, member):
    book = owner.new_book(team, {"a/1.md": "Fee."}, "KNOWLEDGE")
    wanted = {"path": "a", "newPath": "Skills"}
    assert member("WRITER").change("moveFolder", book, **wanted) == {
        "commit": None,
        "skipped": ["a/1.md"],
    }
    owner.change("moveFolder", book, **wanted)
    assert owner.file(book, "Skills/1.md")["confidential"]


def test_a_preview_shows_every_change_and_makes_none(owner, team):
    files = {
        "1.md": "Title\n\nAna y Anabel.",
        "2.md": "ana. Vio a Ana",
        "3.md": "Ana",
        "4.md": "No",
    }
    book = owner.new_book(team, files)
    for path in ("3.md", "4.md"):
        owner.mark(book, path)
    preview = replace(owner, book, "Ana", "Inés", wholeWord=True, preview=True)
    assert (preview["count"], preview["commit"], preview["skipped"]) == (2, None, ["3.md", "4.md"])
    assert [tuple(one.values()) for one in preview["changes"]["nodes"]] == [
        ("1.md", 2, 3, "Title\n\n", "Ana", " y Anabel."),
        ("2.md", 1, 1, "ana. Vio a ", "Ana", ""),
    ]
    assert owner.contents(book) == files


def test_a_preview_pages_across_files(owner, team):
    book = owner.new_book(team, {"1.md": "a1 a2 a3", "2.md": "a4", "3.md": "a5 a6 a7"})
    seen, after = [], "null"
    while after:
        fields = "nodes { after } pageInfo { hasNextPage endCursor }"
        page = f"changes(first: 2, after: {after}) {{ {fields} }}"
        page = replace(
            owner, book, "a", "b", f"... on Replacement {{ {page} }}", preview=True, wholeWord=False
        )["changes"]
        seen += [node["after"][0] for node in page["nodes"]]
        after = page["pageInfo"]["hasNextPage"] and json.dumps(page["pageInfo"]["endCursor"])
    assert seen == list("1234567")


def test_with_the_previews_commit_nothing_changes_that_it_did_not_show(owner, team):
    book = owner.new_book(team, {"1.md": "Ana", "2.md": "Nadie", "3.md": "Ana"})
    owner.mark(book, "3.md")
    base = replace(owner, book, "Ana", "Inés", preview=True)["baseCommit"]["token"]
    owner.mark(book, "3.md", confidential=False)
    owner.write(book, {"2.md": "Ana", "4.md": "Ana"})
    assert replace(owner, book, "Ana", "Inés", baseCommit=base)["count"] == 1
    assert list(owner.contents(book).values()) == ["Inés", "Ana", "Ana", "Ana"]

    base = replace(owner, book, "Ana", "Eva", preview=True)["baseCommit"]["token"]
    owner.write(book, {"2.md": "Ana y Ana"})
    with refused("CONFLICT", "file_changed", path="2.md"):
        replace(owner, book, "Ana", "Eva", baseCommit=base)
    assert replace(owner, book, "Ana", "Eva")["count"] == 4


def test_in_a_structured_file_only_text_values_change(owner, team):
    source = '{ "Ana":  "An\\u0061 \\u0000", "id": "Ana", "n": [1.50, "\\u00e9"] }'
    book = owner.new_book(team, {"a.beats": source})
    assert replace(owner, book, "Ana", 'I"\\')["count"] == 1
    assert owner.contents(book)["a.beats"] == source.replace("An\\u0061", 'I\\"\\\\')


@pytest.mark.parametrize(
    ("text", "find", "result"),
    [
        ("CANCIO\u0301N, canción", "canción", "X, X"),
        ("horno\r\nde letras", "horno de", "X letras"),
        ("Straße, s", "s", "Xtraße, X"),
        ("a.  b. c", "  ", "a.Xb. c"),
        ("风\n雪，风\n\u3000\u3000雪", "风雪", "X，风\n\u3000\u3000雪"),
        ("😀林澤港", "林澤", "😀X港"),
    ],
)
def test_replacing_matches_as_literal_search_does(owner, team, text, find, result):
    book = owner.new_book(team, {"a.md": text})
    replace(owner, book, find, "X", matchCase=False, wholeWord=False)
    assert owner.contents(book) == {"a.md": result}


def test_every_door_renames_whole_words_and_counts_what_it_left(owner, team):
    text = "Ana met Anabel, ana and Aná. [ANA](people/Ana.md)"
    book = owner.new_book(team, {"a.md": text})
    with assistant_of(owner) as assistant:
        told = assistant.text("find_and_replace", book_token=book, find="Ana", replacement="Inés")
    assert "1 inside a longer word, 1 in another letter case, 1 with other accents" in told
    page = (
        visitor_of(owner)
        .get(f"/books/{book}/replace")
        .press("Preview", find="Ana", replacement="Inés")
    )
    assert "in a link's address (1)" in page.text()
    assert "INÉS" in page.text("ins")
    selection = """... on Replacement { commit { message } changes { nodes { replacement } }
        nearMisses { total inAWord otherCase otherAccents inAnAddress formatting } }"""
    done = replace(owner, book, "Ana", "Inés", selection)
    assert list(done["nearMisses"].values()) == [4, 1, 1, 1, 1, 0]
    assert [one["replacement"] for one in done["changes"]["nodes"]] == ["Inés", "INÉS"]
    assert done["commit"]["message"] == "Find and replace in a.md"
    assert owner.contents(book)["a.md"] == "Inés met Anabel, ana and Aná. [INÉS](people/Ana.md)"


def test_nothing_found_makes_no_commit_and_too_much_is_refused(owner, team):
    book = owner.new_book(team, {"a.md": "a " * 40_000})
    assert replace(owner, book, "z", "y")["commit"] is None
    assert replace(owner, owner.new_book(team), "z", "y")["count"] == 0
    with refused("TOO_LARGE", "commit_too_large", setting="PASAJE_MAX_COMMIT_BYTES"):
        replace(owner, book, "a", "b" * 10_000)
    with refused("INVALID", "nul_character"):
        replace(owner, book, "a", "\0")
