import itertools
import random
from statistics import mean

import pytest

from services.text.paths import Format
from services.text.scenes import LONGEST_SCENE, Outline, scene_ranges
from services.text.structure import read
from services.text.tracking import ParagraphTracker, share_changed

pytestmark = pytest.mark.quick


def outlines(rng, count):
    return [Outline(str(rng.random()), rng.randrange(20, 700)) for _ in range(count)]


def test_a_scene_ends_before_a_heading_and_after_a_break():
    content = "# Book\n\n## One\n\nSea.\n\n* * *\n\nLand.\n\n## One\n\nSky."
    paragraphs = [
        Outline(block.text, len(block.prose), block.kind, block.opens_section)
        for block in read(content, Format.MARKDOWN)
    ]
    assert scene_ranges(paragraphs, []) == [range(1, 5), range(5, 6), range(6, 8)]


def test_scenes_come_to_about_1800_characters():
    paragraphs = outlines(random.Random(0), 3000)
    sizes = [sum(paragraphs[n - 1].size for n in scene) for scene in scene_ranges(paragraphs, [])]
    assert 1650 < mean(sizes) < 1950
    assert max(sizes) <= LONGEST_SCENE


@pytest.mark.parametrize("seed", range(20))
def test_scenes_hold_each_paragraph_once_and_keep_the_fixed_ones(seed):
    rng = random.Random(seed)
    ends = sorted(rng.sample(range(1, 82), 8))
    fixed = [range(*pair) for pair in itertools.pairwise(ends) if rng.random() < 0.5]
    scenes = scene_ranges(outlines(rng, 80), fixed)
    assert [number for scene in scenes for number in scene] == list(range(1, 81))
    assert set(fixed) <= set(scenes)


@pytest.mark.parametrize("seed", range(20))
def test_describing_some_scenes_moves_no_other(seed):
    rng = random.Random(seed)
    paragraphs = outlines(rng, 120)
    scenes = scene_ranges(paragraphs, [])
    assert scene_ranges(paragraphs, sorted(rng.sample(scenes, 6), key=min)) == scenes


@pytest.mark.parametrize("seed", range(40))
def test_a_new_paragraph_moves_only_the_cuts_near_it(seed):
    rng = random.Random(seed)
    old, at = outlines(rng, 400), rng.randrange(400)
    new = [*old[:at], *outlines(rng, 1), *old[at:]]
    before, after = (
        {text[scene[0] - 1] for scene in scene_ranges(text, [])} for text in (old, new)
    )
    assert all(abs(new.index(moved) - at) < 25 for moved in before ^ after)


@pytest.mark.parametrize("seed", range(40))
def test_ranges_that_did_not_overlap_do_not_after_any_edit(seed):
    rng = random.Random(seed)
    old = [f"p{number}" for number in range(30)]
    new = [text for text in old if rng.random() < 0.8]
    for number in range(5):
        new.insert(rng.randrange(len(new)), rng.choice([new.pop(), f"new{number}"]))
    followed = [
        ParagraphTracker(old, new).follow(range(start, start + 5)) for start in range(1, 31, 5)
    ]
    numbers = [number for scene in followed for number in scene or ()]
    assert len(numbers) == len(set(numbers)) > 0


def test_a_paragraph_that_moves_away_does_not_stretch_its_scene():
    assert ParagraphTracker([*"abcdef"], [*"bcdefa"]).follow(range(1, 4)) == range(1, 3)


@pytest.mark.parametrize(
    ("new", "share"),
    [(["one two\r\nsix", "ten"], 0), (["one two six", "far"], 0.25), (["one two"], 0.5), ([], 1)],
)
def test_change_is_the_share_of_letters_in_words_that_differ(new, share):
    assert share_changed(["one two six", "ten"], new) == share
