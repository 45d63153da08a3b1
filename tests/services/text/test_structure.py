"""A file is read once, into paragraphs that know their kind, their headings and their lead-in."""

import random
import re

import pytest

from services.text.elements import Prose, from_json, to_json
from services.text.paragraphs import paragraphs
from services.text.paths import Format
from services.text.structure import read
from services.text.words import best_sentences
from tests.support.markdown import random_markdown

pytestmark = pytest.mark.quick

WIDE = "The keeper counted the boats. " * 4


def blocks(content, file_format=Format.MARKDOWN):
    return list(read(content, file_format))


@pytest.mark.parametrize(
    ("content", "kinds"),
    [
        ("# A\n\n- b\n\n> c\n\n* * *", "HEADING LIST_ITEM QUOTE BREAK"),
        ("| a |\n|---|\n| 1 |", "TABLE_ROW HIDDEN TABLE_ROW"),
        ("---\nk: v\n---\n\n%% a %%\n\n[x]: http://a.b", "HIDDEN HIDDEN HIDDEN HIDDEN"),
        ("```\na\n\n# b\n```\n\nc", "CODE CODE TEXT"),
        ("Run:\n~~~sh\nls\n~~~\n\n~~~\nls\n~~~", "TEXT CODE"),
        ("Run:\n\n    ls\n\n    pwd\n\nDone.", "TEXT CODE CODE TEXT"),
        ("- a\n\n  more\n\nb", "LIST_ITEM LIST_ITEM TEXT"),
        ("a\n\n~~~\n\n# b\n\n~~~\n\nc", "TEXT BREAK HEADING BREAK TEXT"),
        ("\tShe rowed.\n\n     He did not.", "TEXT TEXT"),
        ("```\nnever closed\n\n# a", "TEXT HEADING"),
        ("<script>\n\n# a\n\n<!-- open\n\n- b", "TEXT HEADING TEXT LIST_ITEM"),
        ("[Ana]: Hello\n\n[Bo]: Yes/no\n\n[Al]: 10:30\n\n[系统]: 完成:奖励", "TEXT TEXT TEXT TEXT"),
        ("[a]: ../b\n\n[c]: docs/d.md#e\n\n[f]: #g", "HIDDEN HIDDEN HIDDEN"),
        ("- a\n  ```\n  # b\n```\n\n## c\n\n*d*", "LIST_ITEM HEADING TEXT"),
        ("```\na\n    ```\n\n## b\n\n*c*", "TEXT HEADING TEXT"),
        ("##\u00a0a\n\n#\u3000霧\n\n-\u00a0b", "HEADING HEADING LIST_ITEM"),
        ("## a\n~~~\nb\n~~~", "HEADING CODE"),
        ("a\n\n~~~\nb\n\n~~~\nc", "TEXT TEXT TEXT"),
        ("Put this in.\n\n    # cache\n\n    #\n    on", "TEXT TEXT TEXT"),
        ("Part 1: the tenant pays a deposit\n\n# 🎉\n\n#\n", "TEXT HEADING BREAK"),
        ("Two lines\nof prose.\n---", "TEXT"),
        (f"Title\n===\n{WIDE}", "HEADING HIDDEN TEXT"),
        (f"{WIDE}\n---", "TEXT BREAK"),
    ],
    ids=lambda value: repr(value)[:30],
)  # fmt: skip
def test_a_paragraph_is_what_its_writer_meant(content, kinds):
    assert [block.kind for block in blocks(content)] == kinds.split()


def test_a_paragraph_has_the_headings_above_it_outermost_first_and_as_plain_text():
    content = "a\n\n# *Work*\n\n### [Deep](x.md)\n\nb\n\n## Not OK\n\nc\n\nLeave\n=====\n\nd"
    assert [block.headings_above for block in blocks(content)] == [
        *[(), (), ("Work",), ("Work", "Deep"), ("Work",), ("Work", "Not OK"), (), ("Leave",)]
    ]


@pytest.mark.parametrize(
    ("content", "headings"),
    [
        ("-XV-\n\nLos tres\n\nLlovía.", ("-XV- Los tres",)),
        ("第四回\n\n------\n\n薄命女偏逢薄命郎\n\n卻說黛玉。", ("第四回 薄命女偏逢薄命郎",)),
        ("Part II\n\nChapter 3\n\nIt rained.", ("Part II", "Chapter 3")),
        ("IV\n\n--Ven aquí\n\nLlovía.", ("IV",)),
        ("It was page\n\n12\n\nof the book.", ()),
    ],
)
def test_a_chapter_of_a_plain_file_has_its_number_and_its_title(content, headings):
    assert blocks(content, Format.PLAIN)[-1].headings == headings


def test_a_sentence_that_starts_like_a_chapter_is_still_text():
    (block,) = blocks("Chapter 3: it was the best thing that she had read.", Format.PLAIN)
    assert (block.kind, block.opens_section) == ("TEXT", True)


def test_an_item_or_a_row_has_the_sentence_or_the_parent_item_that_introduces_it():
    content = (
        "Read this. Mrs. Vane forbids these:\n\n- Boats\n    - Rowing ones\n- Oars\n\n"
        "  Even short.\n\nFees are low.\n\n| a |\n|---|\n| 1 |\n\n# Next\n\n- Alone"
    )
    forbidden, fees = "Mrs. Vane forbids these:", "Fees are low."
    assert [block.lead_in for block in blocks(content)] == [
        *(None, forbidden, "Boats", forbidden, "Oars", None, fees, None, fees, None, None)
    ]


@pytest.mark.parametrize(
    ("content", "prose"),
    [
        ("See *the* [rules](https://a.b/c_(d)) &amp; `x`", ["See the rules & x"]),
        ("1. a\n1. b\n\n1605. c", ["1. a", "2. b", "1605. c"]),
        ("**注意：**他说**“好”**就走", ["注意：他说“好”就走"]),
        ("- [x] paid\n- [ ] due", ["☑ paid", "☐ due"]),
        ("It is ~~ten~~ nine, ~5~", ["It is ~~ten~~ nine, ~5~"]),
        ("[[Ana Ruiz|She]] met [[Leo]][^a]\n\n[^a]: Twice.", ["She met Leo", "Twice."]),
    ],
)
def test_prose_keeps_what_markup_means_and_drops_how_it_is_spelled(content, prose):
    assert [block.prose for block in blocks(content)] == prose


@pytest.mark.parametrize(
    "content",
    [
        "- a\n  <!--\n  - secret\n\n  -->\n- b",
        "- %% secret\n\n- secret %%",
        "a %% secret:\n- secret\n%%",
        "<!-- secret --> <!-- secret\n\nsecret -->",
        f"{WIDE} <!-- secret\nsecret -->",
        "Use ``a ` b`` <!-- secret --> `c`",
    ],
)
def test_an_aside_is_hidden_wherever_the_paragraph_rule_cuts_it(content):
    assert not any("secret" in block.prose for block in blocks(content))


def test_markup_is_read_across_the_lines_that_a_long_address_makes_paragraphs():
    content = f"Read the [travel\npolicy](https://a.example/{'x' * 90}) **with\ncare**"
    assert [block.prose for block in blocks(content)] == [
        "Read the travel",
        "policy with",
        "care",
    ]


def test_a_table_of_short_rows_is_stored_no_larger_than_a_multiple_of_its_text():
    content = "|a" * 500 + "|\n" + "|-" * 500 + "|\n" + "|x\n" * 500
    assert sum(len(to_json(block.elements)) for block in blocks(content)) < 30 * len(content)


@pytest.mark.parametrize("seed", range(8))
def test_any_markup_keeps_each_paragraph_and_each_word_in_it(seed):
    rng = random.Random(seed)
    for _ in range(150):
        content = random_markdown(rng, hiding=False)
        found = blocks(content)
        assert [one.text for one in found] == [
            one.text for one in paragraphs(content, Format.MARKDOWN)
        ]
        for block in found:
            assert from_json(to_json(block.elements)) == block.elements
            prose = Prose(block.text, block.elements, explained=False)
            words = list(re.finditer(r"w\d+w", prose.text))
            assert [word[0] for word in words] == re.findall(r"w\d+w", block.text), content
            assert all(one[0] in block.text[slice(*prose.written(one.span()))] for one in words)


@pytest.mark.parametrize("mark", ["> ", "- ", "*a _", "[", "[^a]", "<b>", "|a", "%% a ", "`` `"])
def test_markup_of_any_depth_is_read_and_can_be_stored(mark):
    found = blocks(f"{mark * 5000} word\n\nEnd.")
    assert found[-1].prose == "End."
    assert from_json(to_json(found[0].elements)) == found[0].elements


@pytest.mark.parametrize(
    ("prose", "question", "marked"),
    [
        ("It rained. Mrs. Vane sold it. He wept.", "who sold it", ["Mrs. Vane sold it."]),
        ("“Go!” said J. Vane. Nobody went.", "what Vane said", ["“Go!” said J. Vane."]),
        ("Mrs. Vane sold the boat.", "who sold the boat", []),
        ("It rained. He wept.", "sorrow", []),
        ("下雨了。她賣了船。", "誰賣了船", ["她賣了船。"]),
    ],
)  # fmt: skip
def test_a_highlight_is_the_sentence_that_answers_or_none(prose, question, marked):
    spans = best_sentences(prose, (0, len(prose)), question)
    assert [prose[start:stop] for start, stop in spans] == marked
