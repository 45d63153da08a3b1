"""Following paragraphs and ranges from one version of a text to another."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.alignment import Alignment, ChangeKind, paragraph_changes, shared_text
from services.text.characters import utf16_length
from services.text.layout import Layout
from services.text.paths import Format
from services.text.tracking import SpanTracker
from services.text.words import count

pytestmark = pytest.mark.quick

sentences = st.lists(st.sampled_from(["sea", "fog", "林", "😀", ",", "año"]), min_size=1).map(
    " ".join
)
texts = st.lists(sentences, max_size=8)


@given(texts, texts)
def test_a_diff_holds_all_that_it_takes_to_make_either_text_from_the_other(old, new):
    changes = paragraph_changes(old, new)
    for change in changes:
        for left_out, text in (
            (ChangeKind.ADDED, change.old_text),
            (ChangeKind.REMOVED, change.new_text),
        ):
            assert (
                "".join(one.text for one in change.segments() if one.kind is not left_out) == text
            )
    was, became = ({getattr(one, side) for one in changes} for side in ("old_number", "new_number"))
    untouched = [text for number, text in enumerate(old, 1) if number not in was]
    assert untouched == [text for number, text in enumerate(new, 1) if number not in became]


def test_paragraphs_are_followed_when_all_are_edited_and_many_are_put_before_them():
    draw = random.Random(1)
    old = [" ".join(f"w{draw.randrange(500)}" for _ in range(20)) for _ in range(300)]
    new = [f"Inserted {number}" for number in range(100)] + [f"Ana {text}" for text in old]
    assert Alignment(old, new).successors == {at: at + 100 for at in range(300)}


def test_a_paragraph_that_grows_a_lot_is_edited_and_not_replaced():
    grown = "Ana opened the door. " + " ".join(f"w{number}" for number in range(20))
    assert [one.kind for one in paragraph_changes(["Ana opened the door."], [grown])] == [
        ChangeKind.EDITED
    ]


def test_texts_too_long_for_a_full_table_are_still_aligned():
    old = [f"Line {number}" for number in range(30_000)]
    changes = paragraph_changes(old, ["First", *old[:-1]])
    assert [change.kind for change in changes] == [ChangeKind.ADDED, ChangeKind.REMOVED]


def followed(old, new):
    """The range is between brackets, in both the argument and the result."""
    start, stop = old.index("["), old.index("]") - 1
    layouts = (
        Layout(text, Format.MARKDOWN) for text in (old.replace("[", "").replace("]", ""), new)
    )
    span = SpanTracker(*layouts).follow((start, stop))
    return span and f"{new[: span[0]]}[{new[slice(*span)]}]{new[span[1] :]}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The [boats slept] here.", "New.\n\nThe [boats slept] here."),
        ("So [the boats slept in fog] all day.", "So [the ships slept in fog] all day."),
        ("Ana came. Then [Ana] left the house.", "Early, Ana came. Then [Ana] left the house."),
        ("One [two three.\n\nFour five] six.", "Zero. One [two three.\n\nFour and five] six."),
        ("A [b c d] e. F g.", "A [b c d] e.\n\nF g."),
        (
            "She saw the gulls and [the nets. Then Ana slept.]",
            "She saw the gulls and [the nets.\n\nThen Ana slept.]",
        ),
        ("Ana saw the old nets. Then [Ana] slept.", "Ana saw the old nets.\n\nThen [Ana] slept."),
        ("It rained on the town.\n\nSo [Ana] slept.", "It rained on the town. So [Ana] slept."),
        ("Then [Ana] left the house.", "Then [Inés María] left the house."),
        ("[Ana Ruiz] left the house.", "[Inés Ruiz] left the house."),
        ("港口的[雾很浓]，船都停了。", "今天港口的[雾真的很浓]，船都停了。"),
    ],
)
def test_a_range_follows_its_text(old, new):
    assert followed(old, new.replace("[", "").replace("]", "")) == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("First.\n\nThe [boats slept] here.", "First."),
        ("Ana came in late.\n\nAnd so [Ana] left.", "Ana came in late."),
        ("The [rain] fell on us.\n\nKept.", "It was all dry.\n\nKept.\n\nA train."),
        ("Then [Ana] left the house.", "Then, left the house."),
    ],
)
def test_a_range_whose_text_is_gone_does_not_land_on_other_text(old, new):
    assert followed(old, new) is None


@given(st.text(st.sampled_from("a😀林")), st.integers(0, 20))
def test_utf16_offsets_convert_both_ways(text, index):
    index, layout = min(index, len(text)), Layout(text, Format.PLAIN)
    units = utf16_length(text[:index])
    assert layout.utf16.index(units) == index
    assert layout.utf16.units(index) == units


@pytest.mark.parametrize(
    ("text", "words", "characters"),
    [
        ("林澤港的霧很濃，船都停了。", 11, 13),
        ("他用iPhone 15打电话", 7, 13),
        ("—¿Quién?—dijo el nin\u0303o.", 4, 20),
        ("# Don't pay 3.50 for a well-known *rule*", 7, 33),
        ("* * *", 0, 3),
    ],
)
def test_words_are_counted_as_writers_count_them(text, words, characters):
    assert count(text) == (words, characters)


@pytest.mark.parametrize("seed", range(5))
def test_a_long_text_is_compared_in_parts_and_only_its_edits_differ(seed):
    draw = random.Random(seed)
    old = [f"w{draw.randrange(500)}" for _ in range(20_000)]
    new = ["Start"] * draw.randrange(9000) + old[1:-1] + ["end"]
    new[draw.randrange(len(new))] = "changed"
    before, after = " ".join(old), " ".join(new)
    runs = shared_text(before, after)
    for old_at, new_at, length in runs:
        assert before[old_at : old_at + length] == after[new_at : new_at + length]
    assert len(before) - sum(run.length for run in runs) < 20
