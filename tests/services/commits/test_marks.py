"""Which files start confidential, and what unmarking one opens."""

import random
import unicodedata

import pytest

from tests.support.browsing import visitor_of
from tests.support.client import outcome, refused
from tests.support.words import fresh_word, joined, story

SECRET = story(4)
HAN = "".join(map(chr, random.Random(1).sample(range(0x4E00, 0x9000), 300)))


@pytest.fixture
def book(owner, team):
    files = {"deal.md": joined(SECRET), "合同.md": HAN}
    secrets = [
        {"path": path, "content": text, "confidential": True} for path, text in files.items()
    ]
    book = owner.new_book(team, {"open.md": "Open."})
    owner.commit(book, *secrets)
    return book


@pytest.mark.parametrize(
    "text",
    [
        joined(SECRET).upper().replace(" ", "\n"),
        SECRET[1],
        joined([*story(20), *SECRET[1:]]),
        " ".join(word if at % 9 else "other" for at, word in enumerate(joined(SECRET).split())),
        f"{HAN[:110]}，{HAN[110:220]}。",
    ],
    ids=["retyped", "a part", "within a longer text", "lightly edited", "chinese"],
)
def test_a_copy_starts_confidential_and_a_writer_is_told_why(owner, member, book, text):
    writer = member("WRITER")
    for said in (None, False):
        with refused("FORBIDDEN", "confidential_copy"):
            writer.commit(book, {"path": "copy.md", "content": text, "confidential": said})
    owner.write(book, {"copy.md": text})
    assert writer.file(book, "copy.md")["content"] is None


@pytest.mark.parametrize("text", [SECRET[0][:190], joined([SECRET[0], *story(3)])], ids=len)
def test_a_short_or_small_quotation_is_no_copy(member, book, text):
    writer = member("WRITER")
    writer.write(book, {"notes.md": text})
    assert writer.file(book, "notes.md")["content"] == text


def test_a_copy_is_caught_when_it_is_pasted_drafted_or_sent_with_its_original(owner, member, book):
    writer, where = member("WRITER"), {"bookToken": book, "path": "open.md"}
    assert outcome(writer.call, "appendToFile", **where, content=SECRET[0]) == "FORBIDDEN"
    writer.save_draft(book, "new.md", SECRET[0])
    assert outcome(writer.call, "commitDraft", bookToken=book, path="new.md") == "FORBIDDEN"
    (text,) = story(1)
    original = {"path": "x.md", "content": text, "confidential": True}
    owner.commit(book, original, {"path": "y.md", "content": text})
    assert writer.file(book, "y.md")["content"] is None


def test_an_earlier_or_deleted_confidential_text_still_counts_but_another_books_does_not(
    owner, team, member, book
):
    writer, copy = member("WRITER"), {"copy.md": SECRET[0]}
    owner.write(book, {"deal.md": "Rewritten."})
    owner.delete(book, "deal.md")
    assert outcome(writer.write, book, copy) == "FORBIDDEN"
    assert writer.contents(owner.new_book(team, copy)) == copy


def test_an_admin_may_open_a_copy_and_anyone_may_then_edit_it(owner, member, book):
    owner.commit(book, {"path": "copy.md", "content": joined(SECRET), "confidential": False})
    edit = {"oldString": SECRET[0][:13], "newString": "Other"}
    member("WRITER").call("editFile", bookToken=book, path="copy.md", **edit)


@pytest.mark.parametrize(("kind", "result"), [("MANUSCRIPT", "OK"), ("KNOWLEDGE", "FORBIDDEN")])
def test_a_writer_may_call_a_skill_open_only_outside_a_knowledge_book(
    owner, team, member, kind, result
):
    book, writer = owner.new_book(team, kind=kind), member("WRITER")
    assert outcome(writer.write, book, {"skills/a.md": "Aim."}) == "FORBIDDEN"
    skill = {"path": "skills/a.md", "content": "Aim.", "confidential": False}
    assert outcome(writer.commit, book, skill) == result


class Redacted:
    """A file that was open, then marked, had its secret taken out, and was unmarked."""

    def __init__(self, owner, team):
        self.word, self.book = fresh_word(), owner.new_book(team, {"a.md": "Open."})
        self.first = owner.write(self.book, {"d.md": f"The sale closes.\n\nAt {self.word}."})
        self.file = owner.file(self.book, "d.md")["token"]
        owner.comment(self.book, "d.md", "sale", f"Is {self.word} enough?")
        owner.describe(self.book, "d.md", 1, 2, f"They sell at {self.word}.")
        owner.mark(self.book, "d.md")
        self.second = owner.write(self.book, {"d.md": "The sale closes.\n\nAt a price."})
        owner.mark(self.book, "d.md", False)

    def seen_by(self, user):
        versions = "history { nodes { content paragraphs { text } } } threads { nodes { quote } }"
        changes = "nodes { paragraphChanges { nodes { segments { text } } } }"
        return [
            user.file(self.book, "d.md", selection=versions),
            user.listed(self.book, "threads", "comments { nodes { body } }"),
            user.book(self.book, f'diff(from: "{self.first}") {{ {changes} }}'),
            user.scenes(self.book),
            user.ask(user.indexed(self.book), "the sale", history=True, limit=50),
            user.export(self.book, commit=self.first).content,
        ]


@pytest.fixture
def redacted(owner, team):
    return Redacted(owner, team)


def test_unmarking_opens_the_present_text_and_nothing_from_before(
    pasaje, owner, team, member, redacted
):
    writer, book = member("WRITER"), redacted.book
    assert writer.contents(book)["d.md"] == "The sale closes.\n\nAt a price."
    writer.write(book, {"d.md": "Now.\n\nThe sale closes."}, baseCommit=redacted.second)
    assert redacted.word not in str(redacted.seen_by(writer))
    for table in pasaje.tables_with(redacted.word):
        rows = str(pasaje.sql_as(writer, f"SELECT * FROM {table}"))
        assert redacted.word not in rows, table
    assert redacted.word in owner.file(book, "d.md", redacted.first)["content"]
    assert owner.nodes(team, "auditLog", "action")[0] == {"action": "file.read"}


def test_a_writer_cannot_merge_restore_undo_or_cite_their_way_to_a_sealed_text(member, redacted):
    writer, book, first = member("WRITER"), redacted.book, redacted.first
    guess = {"d.md": "The sale closes.\n\nAt nine."}
    with refused("CONFLICT", "file_changed"):
        writer.write(book, guess, baseCommit=first, merge=True)
    restored = writer.change("restoreFile", book, fileToken=redacted.file, commit=first)
    assert restored == {"commit": None, "skipped": ["d.md"]}
    assert outcome(writer.change, "undoCommit", book, commit=redacted.second) == "FORBIDDEN"
    page = visitor_of(writer).get(f"/books/{book}/files/{redacted.file}?commit={first}")
    assert (page.status, "earlier version" in page.text()) == (403, True)


@pytest.mark.parametrize("mutation", ["restoreBook", "undoCommit"])
def test_a_sealed_text_that_an_admin_brings_back_marks_the_file(owner, redacted, mutation):
    commit = redacted.first if mutation == "restoreBook" else redacted.second
    owner.change(mutation, redacted.book, commit=commit)
    file = owner.file(redacted.book, "d.md")
    assert (file["confidential"], redacted.word in file["content"]) == (True, True)


def test_the_history_can_be_opened_later_and_its_comments_find_their_text(owner, member, redacted):
    writer, book = member("WRITER"), redacted.book
    writer.write(book, {"d.md": "Now.\n\nThe sale closes."}, baseCommit=redacted.second)
    page = visitor_of(owner).get(f"/books/{book}/files/{redacted.file}/history")
    page.press("Open the earlier versions").press("Open the earlier versions")
    assert redacted.word in writer.file(book, "d.md", redacted.first)["content"]
    assert redacted.word in str(writer.ask(owner.indexed(book), redacted.word, history=True))
    assert writer.listed(book, "threads", "anchor { start }") == [{"anchor": {"start": 10}}]
    assert owner.index(book)["paragraphsTotal"] == 3


def test_a_synopsis_of_words_that_were_taken_out_before_the_mark_is_sealed_too(owner, team, member):
    word, text = fresh_word(), joined(story(2))
    book = owner.new_book(team, {"a.md": f"{text} At {word}."})
    owner.describe(book, "a.md", 1, 2, f"They sell at {word}.")
    owner.write(book, {"a.md": text})
    owner.mark(book, "a.md")
    owner.mark(book, "a.md", False)
    writer = member("WRITER")
    assert [writer.described(book), writer.listed(book, "unplacedSynopses", "text")] == [[], []]


def test_a_mark_made_by_mistake_leaves_the_comments_on_the_present_text_open(owner, team, member):
    book = owner.new_book(team, {"a.md": "The boats slept."})
    owner.comment(book, "a.md", "boats")
    owner.mark(book, "a.md")
    owner.comment(book, "a.md", "slept", "Said among admins.")
    owner.mark(book, "a.md", False)
    assert member("EDITOR").listed(book, "threads", "quote") == [{"quote": "boats"}]


def test_the_console_says_what_unmarking_opens_and_offers_the_history(owner, member, book):
    first = owner.head(book)
    owner.write(book, {"deal.md": "Redacted."})
    question = visitor_of(owner).get(f"/books/{book}").press("Unmark")
    assert "earlier versions stay confidential" in question.text()
    assert owner.file(book, "deal.md")["confidential"]
    question.press("Open it", withHistory="on")
    assert member("EDITOR").file(book, "deal.md", first)["content"] == joined(SECRET)


def test_a_draft_of_a_sealed_version_is_shown_beside_the_present_text(owner, team, member):
    book, writer = owner.new_book(team, {"a.md": "At nine."}), member("WRITER")
    writer.save_draft(book, "a.md", "At nine. Mine.", baseCommit=owner.head(book))
    owner.mark(book, "a.md")
    owner.commit(book, {"path": "a.md", "content": "At a price.", "confidential": False})
    editor = visitor_of(writer).get(f"/books/{book}").follow("a.md").follow("Edit")
    assert (editor.value("content"), "Mine." in editor.text()) == ("At a price.", True)


def test_a_copy_is_known_however_its_accents_are_stored(owner, member, book):
    text = joined(story(4)).replace(" ", "ón ")
    owner.commit(book, {"path": "acta.md", "content": text, "confidential": True})
    decomposed = unicodedata.normalize("NFD", text)
    assert outcome(member("WRITER").write, book, {"copy.md": decomposed}) == "FORBIDDEN"


def test_a_copy_of_a_version_from_before_the_mark_is_a_copy(owner, member, book):
    old = joined(story(3))
    owner.write(book, {"memo.md": old})
    owner.write(book, {"memo.md": "Withdrawn."})
    owner.mark(book, "memo.md")
    assert outcome(member("WRITER").write, book, {"copy.md": old}) == "FORBIDDEN"


def test_a_short_part_of_a_long_confidential_file_is_a_copy(owner, member, book):
    long = story(60)
    owner.commit(book, {"path": "long.md", "content": joined(long), "confidential": True})
    assert outcome(member("WRITER").write, book, {"copy.md": long[31]}) == "FORBIDDEN"


def test_open_text_that_a_confidential_file_quotes_stays_open(owner, member, book):
    writer, template = member("WRITER"), story(3)
    writer.write(book, {"template.md": joined(template)})
    filled = joined([*template, "A million."])
    owner.commit(book, {"path": "chief.md", "content": filled, "confidential": True})
    writer.write(book, {"intern.md": joined([*template, "Unpaid."])})
    writer.delete(book, "intern.md")
    writer.change("undoCommit", book, commit=writer.write(book, {"template.md": template[0]}))
    assert writer.contents(book)["template.md"] == joined(template)


@pytest.mark.parametrize("path", ["memo.md", "backup.md"])
def test_an_admins_unredacted_copy_of_an_unmarked_file_is_confidential(owner, member, book, path):
    redacted = joined(story(4))
    whole = f"The price is nine.\n\n{redacted}"
    owner.commit(book, {"path": "memo.md", "content": whole, "confidential": True})
    owner.write(book, {"memo.md": redacted})
    owner.mark(book, "memo.md", False)
    owner.write(book, {path: f"{redacted}\n\nA note."})
    assert owner.file(book, path)["confidential"] is False
    owner.write(book, {"second.md" if path == "backup.md" else path: whole})
    assert "nine" not in str(member("WRITER").contents(book))
