import base64
import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.folding import Script, script_of, written_in
from services.text.paragraphs import paragraphs
from services.text.paths import Format
from services.text.structure import read
from services.text.words import units

pytestmark = pytest.mark.quick

PICTURE = base64.b64encode(random.Random(1).randbytes(3001)).decode()


def prose_of(content, file_format=Format.MARKDOWN):
    return [block.prose for block in read(content, file_format)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("| Level | Wait |\n|---|:-:|\n| One | 15 |", ["Level; Wait", "", "Level: One; Wait: 15"]),
        ("a | b\r\n--- | ---\r\n1 \\| 2 | \r\n | 3 | 4", ["a; b", "", "a: 1 | 2", "a: 3; b: 4"]),
        ("| a |\n|---|\n| 1 |\n\nEither | or.", ["a", "", "a: 1", "Either | or."]),
        ("* * *\n\n---\n\n…\n\nSea.", ["", "", "", "Sea."]),
        ("---\ntags: [sea]\nstatus: draft\n---\nSea.", ["", "", "Sea."]),
        ("\ufeff---\r\ntitle: Sea\r\n\r\nlist:\r\n- a\r\n...\r\n\r\nSea.", [""] * 4 + ["Sea."]),
        ("---\n\nShe left.\n\n---\n\nHe stayed.", ["", "She left.", "", "He stayed."]),
        ("---\nnote: never closed\n\nSea.", ["", "note: never closed", "Sea."]),
        ("---\n# A comment\n'tag': a\n---\n\nSea.", ["", "", "", "Sea."]),
        ('[m]: data:image/png;base64,AA\n\n"No," she said.', ["", '"No," she said.']),
        ("She %%check this%%left<!-- or he -->.", ["She left."]),
        ("%%\nTo do.\n\nAnd more.\n%%\n\nSea.", ["", "", "Sea."]),
        ("Up 5%% here.\n\nDown 3%% there.", ["Up 5%% here.", "Down 3%% there."]),
        ("%% never closed\n\nSea.", ["%% never closed", "Sea."]),
        ("Type `%%` or `%%`.", ["Type %% or %%."]),
        ("```\n%% a %%\n```", ["%% a %%"]),
        (f"The ![old map](data:image/png;base64,{PICTURE}) tore.", ["The old map tore."]),
        (f"[image1]: <data:image/png;base64,{PICTURE}>", [""]),
        (f'<img src="data:image/svg+xml;base64,{PICTURE}" alt="">', [""]),
        (f"![](data:image/png;base64,{textwrap.fill(PICTURE, 76)})\n\nA", [""] * 53 + ["A"]),
    ],
    ids=lambda value: repr(value)[:30],
)  # fmt: skip
def test_prose_is_what_a_reader_would_read(content, expected):
    assert prose_of(content) == expected


def test_plain_text_has_no_asides_and_no_tables():
    content = "100%% sure, 50%% not.\n\n| a |\n\n* * *"
    assert prose_of(content, Format.PLAIN) == ["100%% sure, 50%% not.", "| a |", ""]


@given(
    st.lists(st.sampled_from(["%%", "<!--", "-->", "---", "|", "a: b", "`", "\n", "\n\n", "```"]))
)
def test_any_markup_gives_one_prose_for_each_paragraph(parts):
    content = "".join(parts)
    assert len(prose_of(content)) == len(paragraphs(content, Format.MARKDOWN))


def test_both_chinese_scripts_have_the_same_units():
    assert units("母親藏著信 Letters") == units("母亲藏著信 letter") == [*"母亲藏著信", "letter"]


@pytest.mark.parametrize(
    ("script", "question", "expected"),
    [
        (Script.TRADITIONAL, "母亲的头发", "母親的頭髮"),
        (Script.SIMPLIFIED, "母親的頭髮", "母亲的头发"),
        (Script.TRADITIONAL, "皇后的頭髮", "皇后的頭髮"),
        (Script.NEITHER, "母親", "母親"),
        (Script.TRADITIONAL, "国の学校", "国の学校"),
    ],
)
def test_a_question_is_put_in_the_books_script(script, question, expected):
    assert written_in(script, question) == expected
    assert script_of("The sea") is Script.NEITHER
