import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.paragraphs import paragraphs
from services.text.paths import Format, format_of
from services.text.structure import read

pytestmark = pytest.mark.quick

WIDE = "word " * 21


def headings(content, file_format):
    return [(None, *block.headings)[-1] for block in read(content, file_format)]


def texts(content, file_format):
    return [paragraph.text for paragraph in paragraphs(content, file_format)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", []),
        (" \n\t\n\u3000\n", []),
        ("One\nwrapped.\n\n \t\n\nTwo.\n", ["One\nwrapped.", "Two."]),
        ("One.\r\rTwo.", ["One.", "Two."]),
        ("\ufeff\r\nOne\r\nwrapped.\r\n\r\nTwo.", ["One\r\nwrapped.", "Two."]),
        ("\tOne\nwrapped.\n\tTwo.", ["One\nwrapped.", "Two."]),
        ("　　霧很濃\n，船停了。\n　　他走了。", ["霧很濃\n，船停了。", "他走了。"]),
        (f"Short.\n{WIDE}\nShort.\n\nA\nB", ["Short.", WIDE.strip(), "Short.", "A\nB"]),
        ("x" * 100 + "\ny", ["x" * 100 + "\ny"]),
        ("y\r\n" + "x" * 100 + "\rz", ["y\r\n" + "x" * 100 + "\rz"]),
        ("y\r\n" + "x" * 101, ["y", "x" * 101]),
        ("o\u0301" * 100 + "\ny", ["o\u0301" * 100 + "\ny"]),
        ("霧" * 50 + "\n船", ["霧" * 50 + "\n船"]),
        ("霧" * 50 + "。\n船", ["霧" * 50 + "。", "船"]),
        ("# Not a heading\n- nor an item", ["# Not a heading\n- nor an item"]),
    ],
)
def test_plain_text_splits_at_blank_lines_indents_and_unwrapped_lines(content, expected):
    assert texts(content, Format.PLAIN) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Before\n# Title\nAfter\nit", ["Before", "# Title", "After\nit"]),
        ("\ufeff# Title\nText", ["# Title", "Text"]),
        ("Title\n=====\nText", ["Title\n=====", "Text"]),
        ("#hashtag\nand *more*", ["#hashtag\nand *more*"]),
        (
            "Rules:\n- one\n  goes on\n  * two\n+ three",
            ["Rules:", "- one\n  goes on", "* two", "+ three"],
        ),
        ("Steps:\n1. one\n2) two", ["Steps:", "1. one", "2) two"]),
        ("-\xa0one\n-\xa0two", ["-\xa0one", "-\xa0two"]),
        ("~~~\n\n# Next\nText\n01. one", ["~~~", "# Next", "Text", "01. one"]),
        ("7. seven\n8. eight", ["7. seven", "8. eight"]),
        ("It was in\n1605. Nobody knew.", ["It was in\n1605. Nobody knew."]),
        ("| a | b |\n|---|---|\n| 1 | 2 |", ["| a | b |", "|---|---|", "| 1 | 2 |"]),
        ("a | b\n--|--\n1 | 2", ["a | b", "--|--", "1 | 2"]),
        ("```\n# code\n\nx\n- code\n```\n# Title", ["```\n# code", "x\n- code\n```", "# Title"]),
    ],
)
def test_markdown_also_splits_at_headings_items_and_rows(content, expected):
    assert texts(content, Format.MARKDOWN) == expected


def test_a_structured_file_is_its_text_values_without_ids():
    data = {
        "id": "a",
        "title": " La señal ",
        "sceneId": ["b", {"name": "c"}],
        "beats": [{"beat_id": "d", "paid": 'Two\n\n"lines" {['}, "", 7, None, "nul\0 \ud800"],
    }
    expected = ["La señal", 'Two\n\n"lines" {[', "nul\ufffd \ufffd"]
    assert texts(json.dumps(data), Format.STRUCTURED) == expected


@pytest.mark.parametrize("content", ['{"a": "b",', '["a", NaN]', "[" * 100_000])
def test_a_structured_file_that_does_not_parse_is_plain_text(content):
    assert texts(content, Format.STRUCTURED) == [content]


@pytest.mark.parametrize(
    ("path", "in_manuscript", "in_script"),
    [
        ("a.MD", Format.MARKDOWN, Format.MARKDOWN),
        ("a.markdown", Format.MARKDOWN, Format.MARKDOWN),
        ("a.geomap", Format.STRUCTURED, Format.STRUCTURED),
        ("a.scene", Format.PLAIN, Format.STRUCTURED),
        (".script_studio/x/a.json", Format.PLAIN, Format.STRUCTURED),
        ("a.json", Format.PLAIN, Format.PLAIN),
    ],
)
def test_path_and_kind_of_book_decide_the_format(path, in_manuscript, in_script):
    assert format_of(path, in_script_book=False) is in_manuscript
    assert format_of(path, in_script_book=True) is in_script


@given(
    st.text("ab霧 \t\u3000\r\n#-|1.`=", max_size=80),
    st.sampled_from([Format.PLAIN, Format.MARKDOWN]),
)
def test_splitting_keeps_all_text_in_order_and_as_written(content, file_format):
    found = texts(content, file_format)
    assert "".join("".join(found).split()) == "".join(content.split())
    assert all(text and text == text.strip() and text in content for text in found)


@given(
    st.lists(
        st.lists(st.text("abcñé", min_size=1, max_size=9), min_size=1, max_size=40), max_size=5
    )
)
def test_a_byte_order_mark_crlf_and_wrapping_change_no_paragraph(words):
    wrapped = "\n\n".join(textwrap.fill(" ".join(paragraph), 70) for paragraph in words)
    found = texts("\ufeff" + wrapped.replace("\n", "\r\n"), Format.MARKDOWN)
    assert [text.split() for text in found] == words


def test_a_value_has_its_json_pointer():
    data = {"a/b": [{"id": "x", "t": "One"}, [], ["Two", 3, "Three"]], "~": "Four"}
    pointers = [found.pointer for found in paragraphs(json.dumps(data), Format.STRUCTURED)]
    assert pointers == ["/a~1b/0/t", "/a~1b/2/0", "/a~1b/2/2", "/~0"]


@pytest.mark.parametrize(
    ("first", "heading"),
    [
        ("## The port ##", "The port"),
        ("The port\n===", "The port"),
        ("CHAPTER XII.", "CHAPTER XII."),
        ("Capítulo primero. Que trata\ndel hidalgo", "Capítulo primero. Que trata del hidalgo"),
        ("第一回　甄士隱夢幻識通靈", "第一回　甄士隱夢幻識通靈"),
        ("Parte mañana.", None),
        ("Part I never understood was why he left.", None),
        ("Part of him wanted to stay.", None),
        ("第一回見到他的時候", None),
    ],
)
def test_a_paragraph_comes_under_the_last_heading(first, heading):
    found = headings(f"Before.\n\n{first}\n\nAfter.", Format.PLAIN)
    assert found == [None, heading, heading]


def test_a_comment_in_a_code_fence_is_no_heading():
    found = headings("# Setup\n\n```\nls\n\n# install\n```\n\nDone.\n\n# Next", Format.MARKDOWN)
    assert found == ["Setup"] * 4 + ["Next"]
