"""Importing into a book that has files already."""

import pytest

from tests.services.importing.support import importing, zipped
from tests.support.client import nested, outcome, refused
from tests.support.words import fresh_word, joined, story

THREE = "One boat.\n\nTwo gulls.\n\nThree nets.\n"

pytestmark = pytest.mark.usefixtures("converting_here")


def conflict(cause, **values):
    return refused("CONFLICT", "import_conflict", causes=[nested(cause, **values)])


def update(user, book, files, **more):
    """Returns the reasons in its report, by source."""
    done = importing(user, None, files, "report { source reasons }", bookToken=book, **more)
    return {line["source"]: line["reasons"] for line in done["report"]}


def chapters(*titles):
    return [f"# {title}\n\n{joined(story(3))}\n\n" for title in titles]


def tokens(user, book):
    return {one["path"]: one["token"] for one in user.listed(book, "files", "path token")}


def edit(user, book, path, old, new):
    user.call("editFile", bookToken=book, path=path, oldString=old, newString=new)


@pytest.fixture
def book(owner, team):
    return owner.new_book(team)


def test_edits_made_in_the_book_are_kept_through_several_imports(owner, member, book):
    writer = member("WRITER")
    update(writer, book, {"a.md": THREE})
    edit(owner, book, "a.md", "Three", "3")
    assert update(writer, book, {"a.md": THREE.replace("One", "1")}) == {"a.md": ["merged"]}
    update(writer, book, {"a.md": THREE.replace("One", "A").replace("Two", "2")})
    assert owner.contents(book) == {"a.md": "A boat.\n\n2 gulls.\n\n3 nets.\n"}
    head = owner.head(book)
    update(writer, book, {"a.md": THREE.replace("One", "A").replace("Two", "2")})
    assert owner.head(book) == head


@pytest.mark.parametrize(("prefer", "word"), [("SOURCE", "Ten"), ("BOOK", "Six")])
def test_a_conflict_stores_nothing_until_a_side_is_preferred(owner, book, prefer, word):
    update(owner, book, {"a.md": THREE})
    edit(owner, book, "a.md", "Two", "Six")
    files, head = {"a.md": THREE.replace("Two", "Ten"), "b.md": "New."}, owner.head(book)
    with conflict("both_edited", path="a.md", paragraph=2):
        update(owner, book, files)
    assert owner.head(book) == head
    update(owner, book, files, prefer=prefer)
    update(owner, book, files)
    assert owner.contents(book) == {"a.md": THREE.replace("Two", word), "b.md": "New."}


def test_a_stale_copy_does_not_take_back_a_colleagues_import(owner, member, book):
    writer, (one, two) = member("WRITER"), chapters("One", "Two")
    update(owner, book, {"n.md": one + two}, splitChapters=True)
    (extra,) = chapters("Extra")
    update(writer, book, {"n.md": f"{one}Theirs.\n\n{extra}{two}"})
    update(owner, book, {"n.md": f"{one}{two}Mine.\n"})
    assert list(owner.contents(book).values()) == [f"{one}Theirs.\n\n", extra, f"{two}Mine.\n"]


def test_two_copies_that_each_add_a_chapter_are_numbered_in_one_order(owner, member, book):
    writer, (one, two, theirs, mine) = member("WRITER"), chapters("One", "Two", "Theirs", "Mine")
    update(owner, book, {"n.md": one + two}, splitChapters=True)
    update(writer, book, {"n.md": one + theirs + two})
    update(owner, book, {"n.md": mine + one + two})
    assert owner.contents(book) == {
        f"n/00{n}.md": text for n, text in enumerate([mine, one, theirs, two], 1)
    }


@pytest.mark.parametrize("lacks", ["a paragraph", "a chapter"])
def test_someones_first_import_may_edit_a_colleagues_but_removes_nothing_unasked(
    owner, member, book, lacks
):
    writer, (one, two, three) = member("WRITER"), chapters("One", "Two", "Three")
    update(owner, book, {"n.md": f"{one}{two}{three}The end."}, splitChapters=True)
    shorter = one + two + (three if lacks == "a paragraph" else "")
    assert outcome(update, writer, book, {"n.md": shorter}) == "CONFLICT"
    update(writer, book, {"n.md": f"{one}{two}{three}The very end."})
    update(writer, book, {"n.md": shorter})
    assert "".join(owner.contents(book).values()) == shorter


def test_a_copy_that_builds_on_a_colleagues_import_is_merged_from_that(owner, member, book):
    (text,), added = chapters("One"), story(1)[0]
    update(owner, book, {"a.md": text})
    update(member("WRITER"), book, {"a.md": text + added})
    update(owner, book, {"a.md": f"{text}{added} And more."})
    assert owner.contents(book) == {"a.md": f"{text}{added} And more."}


def test_a_file_that_no_import_gave_is_replaced_only_by_its_writer_or_with_a_base(
    owner, member, book
):
    writer, first = member("WRITER"), owner.write(book, {"a.md": THREE, "b.md": "Old."})
    update(owner, book, {"b.md": "New."})
    edit(owner, book, "a.md", "Three", "3")
    mine = {"a.md": THREE.replace("One", "1")}
    with refused(
        "CONFLICT", "import_conflict", causes=[nested("no_common_base")], commit=owner.head(book)
    ):
        update(writer, book, mine)
    update(writer, book, mine, baseCommit=first)
    assert owner.contents(book) == {"a.md": mine["a.md"].replace("Three", "3"), "b.md": "New."}


@pytest.mark.parametrize("name", ["novel.md", "novel (1).md", "Final draft.md"])
def test_a_newer_copy_is_split_as_before_and_its_chapters_keep_their_tokens(owner, book, name):
    one, two, three, new = chapters("One", "Two", "Three", "New")
    update(owner, book, {"novel.md": one + two + three}, splitChapters=True)
    before, three = tokens(owner, book), three.replace("# Three", "# Renamed")
    update(owner, book, {name: one + new + two + three})
    assert owner.contents(book) == {
        f"novel/00{n}.md": text for n, text in enumerate([one, new, two, three], 1)
    }
    after = tokens(owner, book)
    assert [after[f"novel/00{n}.md"] for n in (1, 3, 4)] == list(before.values())


def test_a_draft_goes_to_its_own_chapter_after_they_are_renumbered(owner, member, book):
    writer, (one, two, new) = member("WRITER"), chapters("One", "Two", "New")
    update(owner, book, {"n.md": one + two}, splitChapters=True)
    writer.save_draft(book, "n/002.md", f"{two}The end.\n", baseCommit=owner.head(book))
    update(owner, book, {"n.md": one + new + two})
    writer.call("commitDraft", bookToken=book, path="n/003.md", merge=True)
    assert list(owner.contents(book).values()) == [one, new, f"{two}The end.\n"]


def test_chapters_stay_in_the_folder_and_under_the_names_that_they_were_given(owner, book):
    one, two, new = chapters("One", "Two", "New")
    update(owner, book, {"n.md": one + two}, splitChapters=True)
    owner.change("moveFolder", book, path="n", newPath="first")
    owner.move(book, "first/002.md", "first/ending.md")
    update(owner, book, {"n.md": new + one + two})
    expected = {"first/001.md": new, "first/002.md": one, "first/ending.md": two}
    assert owner.contents(book) == expected


def test_a_text_that_was_whole_gives_way_to_its_chapters_with_its_edits(owner, book):
    one, two = chapters("One", "Two")
    update(owner, book, {"n.md": one + two})
    edit(owner, book, "n.md", "# Two", "An ending.\n\n# Two\n\nAn opening.")
    update(owner, book, {"n (1).md": one + two}, splitChapters=True)
    expected = [f"{one}An ending.\n\n", two.replace("# Two", "# Two\n\nAn opening.")]
    assert list(owner.contents(book).values()) == expected
    update(owner, book, {"n.md": f"{one}{two}More."})
    assert list(owner.contents(book).values()) == [expected[0], f"{expected[1]}More."]


def test_a_chapter_that_a_copy_lacks_is_deleted_unless_it_has_been_edited(owner, book):
    one, two, three, four = chapters("One", "Two", "Three", "Four")
    update(owner, book, {"n.md": one + two + three + four}, splitChapters=True)
    assert update(owner, book, {"n.md": one + three + four})["n/002.md"] == ["pruned"]
    edit(owner, book, "n/003.md", "# Four", "# Last")
    with conflict("deleted_in_source", path="n/003.md"):
        update(owner, book, {"n.md": one + three})
    update(owner, book, {"n.md": one + two + three + four})
    assert list(owner.contents(book).values()) == [one, two, three, four.replace("Four", "Last")]


def test_an_excerpt_is_no_newer_copy_of_the_whole(owner, book):
    texts = chapters("One", "Two", "Three")
    update(owner, book, {"n.md": "".join(texts)}, splitChapters=True)
    with conflict("already_in_book", path="sample.md"):
        update(owner, book, {"sample.md": texts[0]})
    update(owner, book, {"sample.md": texts[0]}, separate=True)
    assert list(owner.contents(book).values()) == [*texts, texts[0]]


def test_a_document_that_was_taken_for_a_newer_copy_can_be_added_apart(owner, book):
    form = joined(story(3))
    files = {"leave.md": f"{form}\n\nNine days.", "holidays.md": f"{form}\n\nTen days."}
    first, second = ({path: text} for path, text in files.items())
    update(owner, book, first)
    assert update(owner, book, second) == {"holidays.md": ["newer_copy"]}
    owner.change("undoCommit", book, commit=owner.head(book))
    update(owner, book, second, separate=True)
    assert owner.contents(book) == files


def test_another_document_of_the_same_name_replaces_nothing(owner, book):
    first, second = story(2)
    update(owner, book, {"Untitled.md": first})
    assert outcome(update, owner, book, {"Untitled.md": second}) == "CONFLICT"


@pytest.mark.parametrize("as_zips", [False, True])
def test_two_folders_with_the_same_names_are_both_kept_and_each_is_updated(owner, book, as_zips):
    def send(folder, files):
        sent = {f"{folder}.zip": zipped(files)} if as_zips else files
        update(owner, book, sent, folder=None if as_zips else folder)

    send("Part One", {"01.md": "Fog."})
    send("Part Two", {"01.md": "Rain.", "02.md": "Sun."})
    send("Part One", {"01.md": "Mist."})
    send("Part Two", {"01.md": "Hail.", "02.md": "Sun."})
    expected = {"01.md": "Mist.", "Part Two/01.md": "Hail.", "Part Two/02.md": "Sun."}
    assert owner.contents(book) == expected


def test_files_that_are_renumbered_in_a_folder_keep_their_tokens(owner, book):
    one, two, three = story(3)
    update(owner, book, {"1.md": one, "2.md": two, "3.md": three})
    before = tokens(owner, book)
    update(owner, book, {"1.md": one, "2.md": f"{three} More."})
    assert tokens(owner, book) == {"1.md": before["1.md"], "2.md": before["3.md"]}


def test_a_file_that_was_deleted_in_the_book_stays_so_unless_its_deleter_sends_it_alone(
    owner, member, book
):
    files, writer = {"a.md": THREE, "b.md": "Bees."}, member("WRITER")
    update(writer, book, files)
    owner.delete(book, "a.md", baseCommit=owner.head(book))
    assert update(writer, book, files)["a.md"] == ["stays_deleted"]
    with conflict("deleted_in_book"):
        update(writer, book, {"a.md": f"{THREE}\nFour oars."})
    update(owner, book, {"a.md": THREE})
    assert owner.contents(book) == files


def test_an_erased_text_does_not_come_back_with_its_folder(pasaje, owner, book):
    files = {"key.md": (word := fresh_word()), "b.md": "Bees."}
    update(owner, book, files)
    owner.call("purgeFile", bookToken=book, path="key.md")
    assert outcome(update, owner, book, files) == "CONFLICT"
    update(owner, book, files, prefer="BOOK")
    assert pasaje.tables_with(word) == []


def test_pruning_deletes_no_file_that_a_colleague_added(owner, member, book):
    update(owner, book, {"a.md": THREE, "b.md": "Dropped."})
    update(member("WRITER"), book, {"c.md": "Theirs."})
    with conflict("deleted_in_source", path="c.md"):
        update(owner, book, {"a.md": THREE}, prune=True)
    report = update(owner, book, {"a.md": THREE}, prune=True, prefer="BOOK")
    assert (report["c.md"], list(owner.contents(book))) == (
        ["kept_though_lacking"],
        ["a.md", "c.md"],
    )


def test_a_renamed_and_edited_file_keeps_its_token_and_comments(owner, team):
    text = joined(story(3))
    book = owner.new_book(team, {"a.md": text, "b.md": "Dropped."})
    file = owner.file(book, "a.md")["token"]
    owner.comment(book, "a.md", text[:13])
    report = update(owner, book, {"z.md": f"{text}\n\nMore."}, prune=True)
    assert report == {"z.md": ["renamed"], "b.md": ["pruned"]}
    assert owner.file(book, "z.md")["token"] == file
    assert owner.listed(book, "threads", "path anchor { start }") == [
        {"path": "z.md", "anchor": {"start": 0}}
    ]


@pytest.mark.parametrize(
    ("arrived", "prune"),
    [
        ({"new.md": "{secret}"}, True),
        ({"new.md": "{secret}"}, False),
        ({"new.md": "{secret}", "copy.md": "{secret} And more."}, True),
        ({"new.md": "All rewritten but {word}."}, True),
        ({"open.md": "{secret}"}, True),
        ({"deal.md": "{secret}", "copy.md": "{secret}"}, True),
        ({"deal.md": "A prologue.", "open.md": "# Two {secret}"}, False),
    ],
)
def test_a_confidential_file_under_another_name_stays_confidential(
    model, owner, team, arrived, prune
):
    word = fresh_word()
    secret, book = f"{word} {story(1)[0]}", owner.new_book(team, {"open.md": "Open."})
    owner.commit(book, {"path": "deal.md", "content": secret, "confidential": True})
    files = {path: text.format(secret=secret, word=word) for path, text in arrived.items()}
    update(owner, book, {"open.md": "Open.", **files}, prune=prune)
    assert all(owner.file(book, path)["confidential"] for path in arrived)
    assert owner.find(owner.indexed(book), word)["totalCount"] == 0
    assert model.texts_with(word) == []


def test_a_writers_prune_leaves_a_confidential_file_and_what_may_be_it(owner, team, member):
    book = owner.new_book(team, {"deal.md": "The fee."})
    owner.mark(book, "deal.md")
    report = update(member("WRITER"), book, {"new.md": "The fee."}, prune=True)
    assert report == {"new.md": ["withheld"], "deal.md": ["not_pruned"]}
    assert list(owner.contents(book)) == ["deal.md"]


def test_a_mark_follows_its_chapter_and_covers_the_new_ones(owner, member, book):
    one, two, new, newer = chapters("One", "Two", "New", "Newer")
    update(owner, book, {"n.md": one + two}, splitChapters=True)
    owner.mark(book, "n/002.md")
    update(owner, book, {"n.md": new + one + two})
    writer = member("WRITER")
    assert list(writer.contents(book).values()) == [None, one, None]
    assert "withheld" in update(writer, book, {"n.md": f"{new}{one}More.\n\n{two}{newer}"})["n.md"]
    assert list(owner.contents(book).values()) == [new, f"{one}More.\n\n", two]


def test_every_chapter_of_a_confidential_texts_copy_is_confidential(owner, book):
    text = f"A short preface.\n\n{''.join(chapters('One', 'Two'))}"
    owner.commit(book, {"path": "deal.md", "content": text, "confidential": True})
    update(owner, book, {"final.md": text}, splitChapters=True)
    assert [one["confidential"] for one in owner.listed(book, "files", "confidential")] == [
        True
    ] * 4


@pytest.mark.parametrize("name", ["deal.md", "deal (1).md"])
def test_an_unredacted_copy_does_not_bring_back_what_was_taken_out(owner, member, book, name):
    word, writer, text = fresh_word(), member("WRITER"), joined(story(2))
    update(writer, book, {"deal.md": f"{text}\n\nThe price is {word}."})
    owner.mark(book, "deal.md")
    edit(owner, book, "deal.md", word, "secret")
    owner.mark(book, "deal.md", False)
    newer = {name: f"Title.\n\n{text}\n\nThe price is {word}."}
    assert outcome(update, writer, book, newer) == "CONFLICT"
    update(owner, book, newer)
    assert writer.contents(book) == {"deal.md": f"Title.\n\n{text}\n\nThe price is secret."}


def test_a_writer_imports_a_manuscripts_skills_only_by_calling_them_open(owner, member, book):
    writer, files = member("WRITER"), {"skills/archery.md": "Aim.", "a.md": "A."}
    assert update(writer, book, files)["skills/archery.md"] == ["withheld"]
    update(writer, book, files, open=["skills"])
    assert writer.contents(book) == files


def titles(user, book):
    return [text.split("\n")[0].removeprefix("# ") for text in user.contents(book).values()]


def test_two_documents_from_one_template_are_both_kept(owner, book):
    form = joined(story(3))
    files = {f"offer-{name.lower()}.md": f"# To {name}\n\n{form}" for name in ("Ana", "Luis")}
    for path, text in files.items():
        update(owner, book, {path: text})
    assert owner.contents(book) == files


@pytest.mark.parametrize(
    ("answer", "kept"),
    [({"separate": True}, ["A", "B"]), ({"prefer": "SOURCE"}, ["B"]), ({"prefer": "BOOK"}, ["A"])],
)
def test_the_next_of_a_series_is_in_doubt_until_the_caller_says(owner, book, answer, kept):
    form = joined(story(3))
    update(owner, book, {"2026-01.md": f"# A\n\n{form}"})
    with conflict("may_be_another", old="2026-01.md"):
        update(owner, book, {"2026-02.md": f"# B\n\n{form}"})
    update(owner, book, {"2026-02.md": f"# B\n\n{form}"}, **answer)
    assert titles(owner, book) == kept


def test_a_sample_of_a_novel_deletes_no_chapter_and_a_copy_that_has_grown_doubles_none(owner, book):
    texts = chapters(*"ABCDEFGHIJKLMNOP")
    update(owner, book, {"novel.md": "".join(texts[:4])}, splitChapters=True)
    assert outcome(update, owner, book, {"for the agent.md": "".join(texts[:2])}) == "CONFLICT"
    update(owner, book, {"Novel v2 (1).md": "".join(texts)})
    assert list(owner.contents(book).values()) == texts


def test_chapters_that_come_again_as_one_document_are_not_doubled(owner, book):
    texts = chapters(*"ABC")
    update(owner, book, {f"{at}.md": text for at, text in enumerate(texts)}, folder="n")
    with conflict("already_in_book", path="all.md"):
        update(owner, book, {"all.md": "".join(texts)}, splitChapters=True)
    update(owner, book, {"all.md": "".join(texts)}, splitChapters=True, prune=True)
    assert titles(owner, book) == [*"ABC"]


def test_an_export_is_merged_from_its_own_commit_and_is_no_base_for_the_source(owner, book):
    update(owner, book, {"a.md": THREE})
    edit(owner, book, "a.md", "Two", "2")
    export, head = owner.contents(book)["a.md"], owner.head(book)
    update(owner, book, {"a.md": THREE + "\nFour oars.\n"})
    update(owner, book, {"a.md": export.replace("2", "Some")}, baseCommit=head)
    assert owner.contents(book) == {"a.md": THREE.replace("Two", "Some") + "\nFour oars.\n"}


def test_someones_first_copy_takes_no_sentence_out_of_a_colleagues_paragraph(owner, member, book):
    text = joined(story(3))
    update(owner, book, {"a.md": f"{text} This sentence took a whole day."})
    assert outcome(update, member("WRITER"), book, {"a.md": text}) == "CONFLICT"


def test_a_stale_copy_does_not_bring_back_a_chapter_that_a_colleague_cut(owner, member, book):
    writer, (a, b, c) = member("WRITER"), chapters(*"ABC")
    for user in (owner, writer):
        update(user, book, {"n.md": a + b + c}, splitChapters=True)
    update(owner, book, {"n.md": a + c})
    update(writer, book, {"n.md": a + b + c + "The end.\n"})
    assert list(owner.contents(book).values()) == [a, c + "The end.\n"]
    update(owner, book, {"n.md": a + b + c})
    assert titles(owner, book) == [*"ABC"]


def test_chapters_made_or_named_in_the_book_keep_their_order_and_their_names(owner, book):
    a, b, c, x, e = chapters(*"ABCXE")
    update(owner, book, {"n.md": a + b + c}, splitChapters=True)
    owner.write(book, {"n/004.md": e})
    owner.move(book, "n/002.md", "n/002 The storm.md")
    update(owner, book, {"n.md": x + a + b + c})
    paths = ["n/001.md", "n/002.md", "n/003 The storm.md", "n/004.md", "n/005.md"]
    assert owner.contents(book) == dict(zip(paths, [x, a, b, c, e], strict=True))


def test_an_erased_chapter_does_not_come_back_unasked(owner, book):
    a, b, c, x = chapters(*"ABCX")
    update(owner, book, {"n.md": a + b + c}, splitChapters=True)
    owner.call("purgeFile", bookToken=book, path="n/002.md")
    with conflict("may_be_erased"):
        update(owner, book, {"n.md": x + a + b + c})
    update(owner, book, {"n.md": a + c})
    update(owner, book, {"n.md": x + a + c})
    assert titles(owner, book) == [*"XAC"]


def test_words_that_a_merge_kept_out_of_the_book_reach_nobody_else(pasaje, owner, member, book):
    writer, secret, (text,) = member("WRITER"), fresh_word(), chapters("A")
    source = f"The price is {secret}.\n\n{text}"
    update(owner, book, {"n.md": source}, confidential=["n.md"])
    owner.write(book, {"n.md": text})
    owner.mark(book, "n.md", False)
    update(owner, book, {"n.md": source + "The end.\n"})
    assert writer.contents(book) == {"n.md": text + "The end.\n"}
    assert secret not in str(pasaje.sql_as(writer, "SELECT text FROM contents"))


def test_a_file_that_two_earlier_sources_gave_goes_to_only_one_newer_copy(owner, book):
    a, b = chapters(*"AB")
    update(owner, book, {"n.md": a + b}, splitChapters=True)
    update(owner, book, {"n/001.md": a + "Exported.\n"}, baseCommit=owner.head(book))
    update(owner, book, {"n.md": b + "From the novel.\n", "n/001.md": a + "Exported again.\n"})
    assert sorted(owner.contents(book).values()) == [
        a + "Exported again.\n",
        b + "From the novel.\n",
    ]
