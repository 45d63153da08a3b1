import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from services.text.folding import Folding
from services.text.front_matter import Labels
from services.text.sketches import SketchedText
from services.text.spellings import Spellings

pytestmark = pytest.mark.quick


def found(text, *asked, fuzzy=False, whole_word=False):
    spans = Spellings(asked, Folding(), whole_word=whole_word, fuzzy=fuzzy).spans(
        SketchedText(text)
    )
    return [text[start:stop] for start, stop, _ in spans]


@given(st.text("abc", min_size=3, max_size=6), st.text("abc ,", max_size=80))
def test_fuzzy_finds_just_the_words_within_one_slip(word, text):
    near = [one for one in re.findall(r"\w+", text) if OSA.distance(one, word) <= 1]
    assert found(text, word, fuzzy=True, whole_word=True) == near


def test_a_slip_in_chinese_is_inside_the_name():
    assert found("见黛玉，林代玉和林黛玉", "林黛玉", fuzzy=True) == ["林代玉", "林黛玉"]


def test_a_slip_is_found_in_a_phrase():
    assert found("don quixote y don quijote", "don quijote", fuzzy=True) == [
        "don quixote",
        "don quijote",
    ]


def test_overlapping_spellings_count_once_as_the_longest():
    assert found("celipillo y celipe", "celip", "celipillo", "pillo") == ["celipillo", "celip"]


@pytest.mark.parametrize(
    ("head", "labels"),
    [
        (
            "Title: No\ntags: [sea, '#fog']\nstatus: deprecated",
            Labels("No", ["sea", "fog"], "deprecated"),
        ),
        ("tags: sea, old town", Labels(None, ["sea", "old town"], None)),
        ('title: "a\\0b\\nc"', Labels("ab c", [], None)),
        ("author: Marta", None),
        ("title: [unclosed", None),
    ],
)
def test_labels_are_read_from_front_matter(head, labels):
    assert Labels.of(f"---\n{head}\n---\nTide.") == labels
