"""Scenes, and the synopses that people write."""

import base64
import io
import itertools
import json
import random
import re
import unicodedata
import zipfile

import pytest

from tests.services.text.test_merging import sentence, worked_on
from tests.support.client import outcome, refused
from tests.support.words import fresh_word, joined, story

SYNOPSES = ".pasaje/synopses.json"


@pytest.fixture
def text():
    return story(16)


@pytest.fixture
def book(owner, team, text):
    """With a synopsis of §5–8."""
    book = owner.new_book(team, {"1.md": joined(text)})
    owner.describe(book, "1.md", 5, 8)
    return book


def places(user, book):
    return [(path, first, last, stale) for path, first, last, _, stale in user.described(book)]


def hits(user, book, query, selection, **more):
    selection = f"... on SemanticHits {{ hits {{ {selection} }} }}"
    return user.call("semanticSearch", selection, bookToken=book, query=query, **more)["hits"]


def test_pages_of_scenes_hold_the_open_prose_once_in_reading_order(owner, team):
    files = {"10.md": story(25), "2.md": story(25), "3.md": ["* * *"], "skills/s.md": story(3)}
    book = owner.new_book(team, {path: joined(text) for path, text in files.items()}, "KNOWLEDGE")
    texts, after = [], "null"
    while after:
        selection = "nodes { text } pageInfo { hasNextPage endCursor }"
        page = owner.book(book, f"scenes(first: 3, after: {after}) {{ {selection} }}")["scenes"]
        texts += [scene["text"] for scene in page["nodes"]]
        after = page["pageInfo"]["hasNextPage"] and json.dumps(page["pageInfo"]["endCursor"])
    assert len(texts) > 6
    assert joined(texts) == joined(files["2.md"] + files["10.md"])


def test_a_hit_has_its_scene_unless_it_is_past(owner, book, text):
    owner.write(book, {"1.md": joined(text[:-1])})
    selection = "scene { firstParagraph lastParagraph synopsis text }"
    (hit,) = hits(owner, owner.indexed(book), text[5], selection, limit=1)
    assert list(hit["scene"].values()) == [5, 8, "A quarrel.", joined(text[4:8])]
    assert hits(owner, book, text[-1], selection, limit=1, history=True) == [{"scene": None}]


def test_a_synopsis_finds_its_paragraphs_and_is_no_part_of_the_book(owner, book, text):
    figures = "head { token } counts { words } index { paragraphsTotal paragraphsDone }"
    before = owner.book(owner.indexed(book), figures)
    owner.describe(book, "1.md", 11, 12, "The mother's resentment surfaces.")
    best = owner.ask(owner.indexed(book), "resentment of the mother", limit=2)["hits"]
    assert {hit["passage"] for hit in best} == set(text[10:12])
    assert owner.find(book, "resentment")["totalCount"] == 0
    assert owner.book(book, figures) == before
    everything = owner.ask(book, "resentment", history=True, limit=50)["hits"]
    assert {hit["passage"] for hit in everything} == set(text)


def test_a_synopsis_does_not_hide_a_detail_that_it_leaves_out(owner, team):
    book = owner.new_book(team, {"1.md": "The old brass key.", "2.md": "The old brass bell."})
    owner.describe(book, "1.md", 1, 1, "Irene comes home.")
    assert owner.passages(owner.indexed(book), "the old brass key")[0] == "The old brass key."


def test_ready_waits_for_a_synopsis_and_searches_go_on_meanwhile(owner, book, text, model):
    word = fresh_word()
    owner.indexed(book)
    with model.holding(word) as arrived:
        owner.describe(book, "1.md", 1, 2, word)
        assert arrived.wait(30)
        answer = owner.ask(book, text[0])
    assert (answer["index"]["state"], answer["hits"][0]["paragraph"]) == ("UPDATING", 1)


def test_a_replaced_or_removed_synopsis_no_longer_counts(owner, book):
    def found(query):
        return owner.ask(owner.indexed(book), query)["hits"][0]["score"] > 0.3

    assert found("a quarrel")
    owner.describe(book, "1.md", 5, 9, "The wedding.")
    assert owner.described(book) == [("1.md", 5, 9, "The wedding.", False)]
    assert (found("a quarrel"), found("the wedding")) == (False, True)
    (token,) = [one["synopsisToken"] for one in owner.scenes(book) if one["synopsis"]]
    owner.call("removeSynopsis", bookToken=book, synopsisToken=token)
    assert (owner.described(book), found("the wedding")) == ([], False)


def test_a_synopsis_follows_edits_and_renames_and_is_stale_while_its_text_differs(
    owner, book, text
):
    owner.commit(book, {"path": "1.md", "newPath": "2.md", "content": joined(story(2) + text)})
    assert places(owner, book) == [("2.md", 7, 10, False)]
    rewritten = [*text[:5], *story(1), *text[6:]]
    owner.write(book, {"2.md": joined(rewritten)})
    assert places(owner, book) == [("2.md", 5, 8, True)]
    assert "A quarrel." in str(owner.scenes(book, "needingSynopsis: true"))
    owner.write(book, {"2.md": joined(text)})
    assert places(owner, book) == [("2.md", 5, 8, False)]


def test_small_edits_add_up_to_stale(owner, book, text):
    seen = []
    for at in range(4, 8):
        text[at] = " ".join([*(fresh_word() for _ in range(8)), *text[at].split()[8:]])
        owner.write(book, {"1.md": joined(text)})
        seen.append(places(owner, book)[0][3])
    assert seen == [False, False, True, True]


def test_a_synopsis_goes_with_its_text_and_returns_with_it(owner, book, text):
    before = owner.head(book)
    owner.delete(book, "1.md")
    assert owner.scenes(book) == []
    owner.change("restoreBook", book, commit=before)
    assert places(owner, book) == [("1.md", 5, 8, False)]
    owner.write(book, {"1.md": joined(text[:3]), "2.md": joined(text[3:])})
    assert places(owner, book) == [("2.md", 2, 5, False)]
    assert owner.ask(owner.indexed(book), "a quarrel")["hits"][0]["path"] == "2.md"


def test_numbers_of_an_earlier_commit_are_followed(owner, book, text):
    read_at = owner.head(book)
    owner.commit(book, {"path": "1.md", "newPath": "2.md", "content": joined(text[2:])})
    owner.describe(book, "1.md", 10, 11, commit=read_at)
    assert places(owner, book) == [("2.md", 3, 6, False), ("2.md", 8, 9, False)]
    with refused("CONFLICT", "scene_deleted"):
        owner.describe(book, "1.md", 1, 2, commit=read_at)


def entry(first, last, text="Fine.", path="1.md", **more):
    return {"path": path, "firstParagraph": first, "lastParagraph": last, "text": text, **more}


@pytest.mark.parametrize(
    ("bad", "code", "reason", "values"),
    [
        ([entry(16, 17)], "INVALID", "synopsis_past_end", {"last": 16}),
        ([entry(0, 1)], "INVALID", "synopsis_range", {}),
        ([entry(4, 3)], "INVALID", "synopsis_range", {}),
        ([entry(3, 3, " \n")], "INVALID", "synopsis_blank", {}),
        ([entry(3, 3, "a" * 2001)], "INVALID", "synopsis_too_long", {"amount": 2001}),
        ([entry(3, 3, "a\0")], "INVALID", "nul_character", {}),
        ([entry(2, 3)], "INVALID", "synopses_overlap", {}),
        ([entry(3, 3)] * 100, "INVALID", "synopsis_count", {"amount": 101}),
        ([entry(1, 1, path="9.md")], "NOT_FOUND", "no_file_at_path", {"path": "9.md"}),
        ([entry(5, 6, replaces=[])], "CONFLICT", "synopsis_changed", {}),
    ],
)
def test_one_bad_synopsis_stores_none_and_names_the_cause(owner, book, bad, code, reason, values):
    with refused(code, reason, **values):
        owner.call("putSynopses", bookToken=book, synopses=[entry(1, 2), *bad])
    assert places(owner, book) == [("1.md", 5, 8, False)]


def test_a_mark_hides_a_synopsis_and_drops_its_vectors_until_it_is_lifted(
    pasaje, owner, member, book, text
):
    writer, word = member("WRITER"), fresh_word()
    owner.describe(book, "1.md", 5, 8, word)
    owner.write(owner.indexed(book), {"2.md": "Open."})
    owner.mark(book, "1.md")
    assert pasaje.sql("SELECT text FROM passages WHERE book_id = $1", book) == [("Open.",)]
    assert pasaje.sql_as(writer, "SELECT text FROM synopses") == []
    assert (owner.described(book), owner.passages(book, word)) == ([], ["Open."])
    assert SYNOPSES not in zipfile.ZipFile(io.BytesIO(owner.export(book).content)).namelist()
    refusals = [outcome(user.describe, book, "1.md", 1, 1) for user in (writer, owner)]
    assert refusals == ["FORBIDDEN", "INVALID"]

    owner.write(book, {"1.md": joined(text[1:])})
    owner.mark(book, "1.md", confidential=False)
    assert places(writer, book) == [("1.md", 4, 7, False)]
    assert owner.passages(owner.indexed(book), word)[0] in text[4:8]


def test_a_synopsis_does_not_leave_a_confidential_file_with_its_text(owner, book, text):
    owner.mark(book, "1.md")
    owner.write(book, {"1.md": joined(text[:3]), "2.md": joined(text[3:])})
    owner.write(book, {"3.md": joined(text[3:])})
    assert owner.described(book) == []


def exported(user, book):
    archive = zipfile.ZipFile(io.BytesIO(user.export(book).content))
    return {name: archive.read(name) for name in archive.namelist()}


def imported(user, files, mutation="importBook", **where):
    uploads = [
        {"path": path, "base64": base64.b64encode(one).decode()} for path, one in files.items()
    ]
    selection = "... on Import { book { token } report { source note } }"
    done = user.call(mutation, selection, files=uploads, **where)
    return done["book"]["token"], done["report"][-1]["note"]


def test_synopses_come_back_from_an_export_stale_ones_included(owner, team, book, text):
    owner.describe(book, "1.md", 10, 11, "母親 <b>\n😀")
    owner.write(book, {"1.md": joined([*text[:5], *story(1), *text[6:]])})
    copy, note = imported(owner, {"book.zip": owner.export(book).content}, teamToken=team)
    assert (owner.described(copy), note) == (owner.described(book), "synopses put back: 2")
    assert owner.contents(copy) == owner.contents(book)


def test_they_find_their_place_in_a_file_that_was_edited_outside(owner, team, book, text):
    owner.describe(book, "1.md", 15, 16, "Cut.")
    files = exported(owner, book) | {"1.md": joined(story(3) + text[:14]).encode()}
    copy, note = imported(owner, {f"in/{path}": one for path, one in files.items()}, teamToken=team)
    assert places(owner, copy) == [("in/1.md", 8, 11, False)]
    assert note == "synopses put back: 1; 1 left out: their paragraphs were not found"


def test_an_import_replaces_the_exported_synopsis_and_none_written_since(owner, book):
    files = exported(owner, book)
    files[SYNOPSES] = files[SYNOPSES].replace(b"A quarrel.", b"A row.")
    imported(owner, files, "importFiles", bookToken=book)
    assert owner.described(book)[0][3] == "A row."
    owner.describe(book, "1.md", 5, 8, "Since.")
    _, note = imported(owner, files, "importFiles", bookToken=book)
    assert (owner.described(book)[0][3], "has another" in note) == ("Since.", True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_of_synopses_may_be_saved_in_another_encoding(owner, team, book, encoding):
    files = exported(owner, book)
    files[SYNOPSES] = files[SYNOPSES].decode().replace("\n", "\r\n").encode(encoding)
    assert places(owner, imported(owner, files, teamToken=team)[0]) == places(owner, book)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "Invalid JSON"),
        ('{"synopses": [{"path": "1.md"}]}', "0: firstParagraph: Field required"),
    ],
)
def test_a_damaged_file_of_synopses_refuses_the_import(owner, team, content, cause):
    with refused("INVALID", "synopses_file_damaged", cause=re.compile(cause)):
        imported(owner, {"1.md": b"Sea.", SYNOPSES: content.encode()}, teamToken=team)
    assert owner.nodes(team, "books", "token") == []


def test_the_file_of_synopses_may_have_its_accents_apart(owner, team):
    book = owner.new_book(team, {"él.md": "Llovió."})
    owner.describe(book, "él.md", 1, 1)
    files = exported(owner, book)
    files[SYNOPSES] = unicodedata.normalize("NFD", files[SYNOPSES].decode()).encode()
    assert places(owner, imported(owner, files, teamToken=team)[0]) == places(owner, book)


def test_a_deleted_scenes_synopsis_does_not_land_on_the_next(owner, team):
    first, second = [*story(2), "* * *"], [*story(2), "* * *"]
    book = owner.new_book(team, {"1.md": joined(first + second)})
    owner.call(
        "putSynopses", bookToken=book, synopses=[entry(1, 3, "First."), entry(4, 6, "Second.")]
    )
    files = exported(owner, book) | {"1.md": joined([second[0], *story(1), "* * *"]).encode()}
    copy, _ = imported(owner, files, teamToken=team)
    assert owner.described(copy) == [("1.md", 1, 3, "Second.", True)]


def test_synopses_follow_an_import_that_splits_and_none_enters_a_confidential_file(owner, team):
    text = ["# One", *story(3), "# Two", *story(3)]
    book = owner.new_book(team, {"a.md": joined(text)})
    owner.describe(book, "a.md", 6, 8)
    copy, _ = imported(owner, exported(owner, book), teamToken=team, splitChapters=True)
    assert places(owner, copy) == [("a/002.md", 2, 4, False)]
    _, note = imported(owner, exported(owner, book), teamToken=team, confidential=["a.md"])
    assert note.endswith("1 left out: their file is confidential")


def test_undoing_a_cut_or_pasting_it_elsewhere_brings_the_synopsis_back(owner, team):
    text = ["# One", *story(3)]
    book = owner.new_book(team, {"1.md": joined(text)})
    owner.describe(book, "1.md", 1, 4)
    for left, described in ((text[:3], [("1.md", 1, 3, True)]), (text[:1], [])):
        owner.write(book, {"1.md": joined(left)})
        assert places(owner, book) == described
        owner.write(book, {"1.md": joined(text)})
        assert places(owner, book) == [("1.md", 1, 4, False)]
    owner.write(book, {"1.md": text[0]})
    owner.write(book, {"2.md": joined(text[1:])})
    assert places(owner, book) == [("2.md", 1, 3, False)]


def token_of(user, book):
    (token,) = [one["synopsisToken"] for one in user.scenes(book) if one["synopsis"]]
    return token


def unplaced(user, book):
    return [one["text"] for one in user.listed(book, "unplacedSynopses", "text")]


def test_anothers_synopsis_is_replaced_only_by_a_write_that_names_it(owner, member, book):
    writer, seen = member("WRITER"), token_of(owner, book)
    for base in ({}, {"commit": owner.head(book)}):
        with refused("CONFLICT", "synopsis_needs_base", base=seen):
            writer.describe(book, "1.md", 8, 9, "Mine.", **base)
    owner.describe(book, "1.md", 5, 8, "Since.")
    with refused("CONFLICT", "synopsis_changed"):
        writer.call("putSynopses", bookToken=book, synopses=[entry(8, 9, replaces=[seen])])
    named = entry(8, 9, replaces=[token_of(owner, book)])
    writer.call("putSynopses", bookToken=book, synopses=[named])
    assert owner.described(book) == [("1.md", 8, 9, "Fine.", False)]


def test_moving_a_scene_does_not_make_its_synopsis_the_movers(owner, member, book, text):
    writer = member("WRITER")
    writer.write(
        book, {"1.md": joined(text[:4]), "2.md": joined(text[4:])}, baseCommit=owner.head(book)
    )
    assert outcome(writer.describe, book, "2.md", 1, 4, "Mine.") == "CONFLICT"
    assert outcome(owner.describe, book, "2.md", 1, 4, "Still mine.") == "OK"


def test_ones_own_synopsis_stays_on_what_a_new_one_leaves_of_its_scene(owner, book):
    owner.describe(book, "1.md", 7, 9, "The wedding.")
    assert places(owner, book) == [("1.md", 5, 6, True), ("1.md", 7, 9, False)]


def test_a_synopsis_stays_on_a_scene_that_is_rewritten_whole(owner, book, text):
    owner.describe(book, "1.md", 9, 9, "One paragraph.")
    owner.write(book, {"1.md": joined([*text[:8], *story(1), *text[9:]])})
    assert places(owner, book) == [("1.md", 5, 8, False), ("1.md", 9, 9, True)]
    owner.write(book, {"1.md": joined(story(32))})
    assert places(owner, book) == [("1.md", 9, 16, True), ("1.md", 17, 18, True)]
    owner.write(book, {"1.md": joined(text)})
    assert places(owner, book) == [("1.md", 5, 8, False), ("1.md", 9, 9, False)]


def test_a_synopsis_follows_a_split_and_a_join_and_is_listed_if_another_has_its_place(owner, team):
    one, two, three = story(3)
    book = owner.new_book(team, {"1.md": joined([f"{one} {two}", three])})
    owner.describe(book, "1.md", 1, 1, "First.")
    owner.describe(book, "1.md", 2, 2, "Second.")
    owner.write(book, {"1.md": joined([one, two, three])})
    assert places(owner, book) == [("1.md", 1, 2, False), ("1.md", 3, 3, False)]
    owner.write(book, {"1.md": f"{one} {two} {three}"})
    assert sorted([owner.described(book)[0][3], *unplaced(owner, book)]) == ["First.", "Second."]
    owner.write(book, {"1.md": joined([one, two, three])})
    assert [one[1:4] for one in owner.described(book)] == [(1, 2, "First."), (3, 3, "Second.")]


def test_a_stale_synopsis_returns_with_its_deleted_file(owner, book, text):
    owner.write(book, {"1.md": joined([*text[:5], *story(1), *text[6:]])})
    before = owner.head(book)
    owner.delete(book, "1.md")
    assert unplaced(owner, book) == ["A quarrel."]
    owner.change("restoreBook", book, commit=before)
    assert (places(owner, book), unplaced(owner, book)) == ([("1.md", 5, 8, True)], [])


def test_the_chat_models_synopsis_gives_way_to_a_persons_that_returns(pasaje, owner, book, text):
    owner.write(book, {"1.md": joined(text[:4] + text[8:])})
    owner.describe(book, "1.md", 4, 5, "The model's.")
    pasaje.sql(
        "UPDATE synopses SET by_model = first_paragraph IS NOT NULL WHERE book_id = $1", book
    )
    owner.write(book, {"1.md": joined(text)})
    assert owner.described(book) == [("1.md", 5, 8, "A quarrel.", False)]


@pytest.mark.parametrize("in_one_commit", [False, True])
def test_the_synopsis_of_a_redacted_scene_is_kept_and_stays_confidential(
    pasaje, owner, member, book, text, in_one_commit
):
    writer, redacted = member("WRITER"), joined(text).replace(text[5].split()[3], "withheld")
    owner.mark(book, "1.md")
    if in_one_commit:
        owner.commit(book, {"path": "1.md", "content": redacted, "confidential": False})
    else:
        owner.write(book, {"1.md": redacted})
        owner.mark(book, "1.md", confidential=False)
    assert (owner.described(book), unplaced(owner, book)) == ([], ["A quarrel."])
    for table in ("synopses", "passages"):
        assert pasaje.sql_as(writer, f"SELECT text FROM {table} WHERE text = 'A quarrel.'") == []


def test_no_run_of_edits_drops_a_persons_synopsis_or_puts_two_on_a_paragraph(owner, team):
    draw = random.Random(1)
    text = [f"{sentence(draw)} {sentence(draw)}" for _ in range(12)]
    book = owner.new_book(team, {"1.md": joined(text)})
    cards = [entry(n, n + n % 2, f"Card {n}.") for n in (1, 4, 5, 8, 9, 12)]
    owner.call("putSynopses", bookToken=book, synopses=cards)
    for _ in range(12):
        text = [*worked_on(draw, text), sentence(draw)]
        owner.write(book, {"1.md": joined(text)})
        placed = owner.described(book)
        kept = [one[3] for one in placed] + unplaced(owner, book)
        assert sorted(kept) == sorted(card["text"] for card in cards)
        assert all(one[2] < other[1] for one, other in itertools.pairwise(placed))
