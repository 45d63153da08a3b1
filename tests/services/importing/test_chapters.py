import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.importing.chapters import split_chapters
from tests.services.importing.support import notes, read, texts

BODY = "It rained on the harbour all day. " * 10


def first_lines(text, is_markdown=False):
    _, chapters = split_chapters(text, is_markdown=is_markdown)
    return [chapter.splitlines()[0] for chapter in chapters]


def book(headings, gap="\n\n"):
    return "".join(f"{heading}{gap}{BODY}{gap}" for heading in headings)


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n", "\r"])
@pytest.mark.parametrize(
    "headings",
    [
        ["Prologue", "CHAPTER I.", "Chapter Two: Rain", "Chapter 3 The Quay"],
        ["Capítulo primero. Que trata del faro", "CAPITULO II", "Epílogo"],
        ["第一回　甄士隱", "第2章 雾", "第三章归来"],
    ],
)
def test_chapters_are_found_in_three_languages(headings, gap):
    assert first_lines("A title." + gap + book(headings, gap)) == headings


def test_bare_numerals_count_only_where_nothing_else_does():
    assert first_lines(book(["-I-", "-II-"])) == ["-I-", "-II-"]
    assert first_lines(book(["Chapter 1", "1", "2", "Chapter 2"])) == ["Chapter 1", "Chapter 2"]


@pytest.mark.parametrize("preface", ["", BODY + "\n\n"])
@pytest.mark.parametrize("entry", ["{}\n", "{} ..... 7\n\n", "{}. A title that\nwraps.\n\n"])
def test_a_table_of_contents_is_front_matter(entry, preface):
    headings = ["Chapter 1", "Chapter 2", "Chapter 3"]
    front = "Contents\n\n" + "".join(map(entry.format, headings)) + "\n" + preface
    assert split_chapters(front + book(headings), is_markdown=False) == (
        front,
        [book([heading]) for heading in headings],
    )


def test_a_table_of_contents_at_the_end_makes_no_chapters():
    headings = ["第一章 雾", "第二章 信"]
    assert first_lines(book(headings) + "\n".join(headings)) == headings


def test_a_part_opens_its_first_chapter_and_numbers_may_start_again():
    part = book(["Chapter 1", "Chapter 2"])
    text = f"Part I\n\n{part}Part II\n\n{part}"
    assert first_lines(text) == ["Part I", "Chapter 2", "Part II", "Chapter 2"]


def test_markdown_is_cut_at_chapters_and_not_at_sections_or_code():
    text = book(["# Title", "## Rain", "### Dawn", "```\n## code\n```", "Fog\n---"])
    assert first_lines(text, is_markdown=True) == ["# Title", "## Rain", "Fog"]


def test_a_wrapped_sentence_is_no_heading():
    assert first_lines("As was said in\nchapter 2. And in\nChapter 3. So.\n") == []


def test_a_file_without_chapters_stays_whole_and_says_so():
    manuscript = read({"a.txt": "One.\r\n"}, split_chapters=True)
    assert texts(manuscript) == {"a.txt": "One.\r\n"}
    assert "not split" in notes(manuscript)["a.txt"]


LINES = ["Chapter 1", "Chapter 2", "Part I", "第一章", "II", "# A", "## B", "```", "---", " ", ""]


@given(
    st.lists(st.tuples(st.sampled_from([*LINES, BODY]), st.sampled_from(["\n", "\r\n", "\n\n"]))),
    st.booleans(),
)
def test_the_chapters_join_to_give_the_text_back(lines, is_markdown):
    text = "".join(line + ending for line, ending in lines)
    front, chapters = split_chapters(text, is_markdown=is_markdown)
    assert front + "".join(chapters) == text
    assert all(chapter.strip() for chapter in chapters)


def test_a_title_that_is_repeated_after_its_own_page_hides_no_chapters():
    text = "# Fog\n\n# Fog\n\n" + book(["-I-", "-II-"])
    assert first_lines(text, is_markdown=True) == ["-I-", "-II-"]


@pytest.mark.parametrize(
    "titles",
    [
        ["1. The Fog", "2. The Harbour", "3. The Light"],
        ["Chapter Twenty-One", "Chapter Twenty-Two", "Chapter Twenty-Three"],
        ["Capítulo treinta y uno", "Capítulo treinta y dos", "Epílogo"],
        ["One", "Two", "Three"],
        ["楔子", "第一章 起雾", "番外 灯塔"],
        ["一、起雾", "二、归港", "三、灯塔"],
    ],
)
def test_titles_with_numbers_in_any_form_open_chapters(titles):
    prose = "Chapter two of her life began that day, she said.\n\n" + "The boats slept. " * 60
    text = "".join(f"{title}\n\n{prose}\n\n" for title in titles)
    chapters = texts(read({"a.txt": text}, split_chapters=True)).values()
    assert [chapter.split("\n")[0] for chapter in chapters] == titles


@pytest.mark.parametrize(
    "inside", ["~~~sh\n# fetch\nChapter 9\n~~~", "%%\n\n# Cut\n\nChapter 9\n\n%%", "> # Quoted"]
)
def test_nothing_is_cut_inside_code_an_aside_or_a_quotation(inside):
    text = f"# Setup\n\n{inside}\n\nText.\n\n# Use\n\nMore.\n"
    assert first_lines(text, is_markdown=True) == ["# Setup", "# Use"]
