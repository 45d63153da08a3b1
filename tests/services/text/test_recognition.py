import random

import pytest

from services.text.recognition import SAME_DOCUMENT, Version, builds_on, recognise
from tests.support.words import joined, story

pytestmark = pytest.mark.quick


def known(files):
    return {path: Version(path, text) for path, text in files.items()}


def test_a_renamed_file_is_known_by_most_of_its_words_and_a_stranger_is_not():
    same, edited, dropped, new = story(4)
    gone = known({"a.md": same, "b.md": edited, "c.md": dropped})
    arrived = {"1.md": new, "2.md": f"{edited} And more.", "3.md": same}
    assert recognise(gone, arrived) == {"a.md": "3.md", "b.md": "2.md"}


def test_two_notes_from_one_template_are_not_one_note():
    (template,) = story(1)
    gone = {"monday.md": f"{template} Dentist at nine."}
    arrived, blank = {"tuesday.md": f"{template} Swim."}, {"template.md": template}
    assert recognise(known(gone), arrived)
    assert recognise(known(gone | blank), arrived | blank) == {"template.md": "template.md"}


def test_a_backup_is_not_taken_for_the_file_that_was_edited():
    (text,) = story(1)
    arrived = {"a.md": f"{text} More.", "a copy.md": text}
    assert recognise(known({"a.md": text}), arrived) == {"a.md": "a.md"}


def test_a_chinese_text_is_recognised_and_a_longer_one_too_but_not_its_excerpt():
    text = "".join(map(chr, random.Random(1).sample(range(0x4E00, 0x9000), 900)))
    assert recognise(known({"a": text[:400]}), {"b": text}, SAME_DOCUMENT) == {"a": "b"}
    assert recognise(known({"a": text}), {"b": text[:400]}, SAME_DOCUMENT) == {}


def test_files_are_followed_through_any_shuffle_with_edits_and_new_ones():
    draw = random.Random(1)
    for _ in range(20):
        texts = [story(3) for _ in range(6)]
        order = draw.sample(range(8), 8)
        arrived = {
            f"{place}.md": joined([*texts[at][: draw.choice([2, 3])], *story(draw.randrange(2))])
            if at < 6
            else joined(story(3))
            for place, at in enumerate(order)
        }
        files = known({f"{at}.md": joined(text) for at, text in enumerate(texts)})
        assert recognise(files, arrived) == {f"{at}.md": f"{order.index(at)}.md" for at in range(6)}


def test_a_text_builds_on_a_version_only_if_it_has_all_that_it_added():
    base, first, second = story(3)
    later = joined([base, first, second])
    assert builds_on(f"{later} Edited.", later, base)
    assert not builds_on(joined([base, first]), later, base)
    assert not builds_on(base, base, later)
