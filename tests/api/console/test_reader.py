"""A handbook reads like one, in the console and through the API."""

import pytest

from tests.support.browsing import visitor_of
from tests.support.words import lines

HANDBOOK = """---
owner: People team
tags: [leave, pay]
---
# Leave

See [the *pay* rules](pay.md#over-time) and ~~ten~~ [days](https://a.example/b_(c)).[^1]

| Years | Days |
|---|---|
| 1 | 20 |

- [x] Ask
    - Early

%% Do not say why. %%

---

## Notes

[^1]: Working days.
"""
PAY = f"# Pay\n\n{lines(120, 'coin')}\n\n## Over time\n\nDouble."


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"leave.md": HANDBOOK, "pay.md": PAY})


def reader(user, book, query="", path="leave.md"):
    return visitor_of(user).get(f"/books/{book}/files/{user.file(book, path)['token']}{query}")


def test_the_reader_shows_what_a_markdown_reader_shows(owner, book):
    page = reader(owner, book)
    assert page.text(".front-matter dd") == "People team | leave, pay"
    assert page.text(".text table :is(th, td[data-label])") == "Years | Days | 1 | 20"
    assert len(page.html.select(".text table")) == len(page.html.select(".text hr")) == 1
    assert (page.text(".text ul ul"), page.text(".text del")) == ("Early", "ten")
    assert (page.text("#p8 li"), page.text(".note p")) == ("☑ Ask", "Working days.")
    assert "say why" not in page.text()


def test_every_paragraph_can_be_cited_and_commented_on_even_one_that_shows_nothing(owner, book):
    numbers = range(
        1, owner.file(book, "leave.md", selection="paragraphCount")["paragraphCount"] + 1
    )
    assert reader(owner, book).text(".text .number") == " | ".join(f"§{n}" for n in numbers)
    for number in numbers:
        page = reader(owner, book, f"?at={number}")
        assert f"[[§{number}@" in page.text(".chosen")
        page.press("Add the comment", body="Why?")
    anchors = owner.listed(book, "threads(first: 50)", "anchor { paragraph }")
    assert [one["anchor"]["paragraph"] for one in anchors] == list(numbers)


def test_a_link_leads_to_a_section_of_another_file_and_a_call_to_its_note(owner, book):
    page, visitor = reader(owner, book), visitor_of(owner)
    to_file, to_web, to_note = (link["href"] for link in page.html.select("#p4 .prose a"))
    assert visitor.get(to_file).text(".chosen .prose") == "Over time"
    assert to_web == "https://a.example/b_(c)"
    assert visitor.get(to_note).text(".chosen .note p") == "Working days."


def test_the_contents_lead_to_each_heading_on_whichever_page_it_is(owner, book):
    page = reader(owner, book, path="pay.md")
    assert page.text(".contents a") == "Pay | Over time"
    assert page.follow("Over time").text("#p122 .prose") == "Over time"


def test_a_page_that_starts_inside_a_table_repeats_its_header(owner, team):
    book = owner.new_book(team, {"a.md": "| Fee |\n|---|\n" + "| 5 |\n" * 120})
    assert reader(owner, book, "?page=2", "a.md").text(".text th") == "Fee"


@pytest.mark.parametrize(
    ("selected", "quote"),
    [
        ("See the pay rules and", "See [the *pay* rules](pay.md#over-time) and"),
        ("rules and ten days", "rules](pay.md#over-time) and ~~ten~~ [days"),
    ],
)
def test_words_selected_across_a_link_take_a_comment(owner, book, selected, quote):
    reader(owner, book, "?at=4").press("Add the comment", quote=selected, body="Which?")
    assert owner.listed(book, "threads", "quote") == [{"quote": quote}]


def test_a_frontend_gets_the_same_from_the_index_and_from_an_earlier_or_confidential_version(
    owner, book
):
    selection = "outline { paragraph level title } paragraphs { kind headings leadIn text html }"
    first, indexed = owner.head(book), owner.file(book, "pay.md", selection=selection)
    assert indexed["outline"] == [
        {"paragraph": 1, "level": 1, "title": "Pay"},
        {"paragraph": 122, "level": 2, "title": "Over time"},
    ]
    marked = owner.file(book, "leave.md", selection=selection)
    assert marked["paragraphs"][8]["leadIn"] == "☑ Ask"
    owner.write(book, {"pay.md": "Gone."})
    owner.mark(book, "leave.md")
    assert owner.file(book, "pay.md", first, selection) == indexed
    assert owner.file(book, "leave.md", selection=selection) == marked


def test_paragraphs_that_a_commit_leaves_alone_follow_the_structure_around_them(owner, team):
    book = owner.new_book(team, {"a.md": "# A\n\nDo:\n\n- Row[^n]\n\n[^n]: Slowly."})
    owner.write(book, {"a.md": "# B\n\nFirst.\n\nNever:\n\n- Row[^n]\n\n[^n]: Slowly."})
    item = owner.file(book, "a.md", selection="paragraphs { headings leadIn html }")["paragraphs"][
        3
    ]
    assert (item["headings"], item["leadIn"]) == (["B"], "Never:")
    assert 'data-paragraph="5"' in item["html"]


def test_a_split_novels_chapters_are_listed_with_their_numbers_and_titles(owner, team):
    book = owner.new_book(team, {"015.txt": "-XV-\r\n\r\nLos tres\r\n\r\nEstaba la señorita."})
    assert owner.file(book, "015.txt", selection="title") == {"title": "-XV- Los tres"}
    assert "-XV- Los tres" in visitor_of(owner).get(f"/books/{book}").text()
