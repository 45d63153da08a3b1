import json
import random
from collections import Counter

import pytest

from services.text.conflicts import Clash, Resolution
from services.text.merging import merge
from services.text.paths import Format
from tests.support.words import joined

pytestmark = pytest.mark.quick

SEEDS = range(400)


def merged(base, theirs, mine, *resolutions, file_format=Format.MARKDOWN):
    return merge(base, theirs, mine, file_format, resolutions)


def sentence(draw, words=8):
    return " ".join(f"w{draw.getrandbits(40):x}" for _ in range(words)) + "."


def worked_on(draw, paragraphs):
    paragraphs = list(paragraphs)
    for _ in range(draw.randrange(5)):
        at = draw.randrange(len(paragraphs) + 1)
        taken = paragraphs[at : at + 1]
        match draw.choice(["insert", "edit", "rewrite", "delete", "move", "join", "split"]):
            case "insert":
                paragraphs.insert(at, sentence(draw))
            case "edit":
                paragraphs[at : at + 1] = [f"{one} {sentence(draw, 2)}" for one in taken]
            case "rewrite":
                paragraphs[at : at + 1] = [sentence(draw)]
            case "delete":
                del paragraphs[at : at + 1]
            case "move":
                del paragraphs[at : at + 1]
                to = draw.randrange(len(paragraphs) + 1)
                paragraphs[to:to] = taken
            case "join":
                paragraphs[at : at + 2] = filter(None, [" ".join(paragraphs[at : at + 2])])
            case "split" if taken and ". " in taken[0]:
                paragraphs[at : at + 1] = taken[0].replace(". ", ".\0", 1).split("\0")
    return paragraphs


def words(*texts):
    return Counter(word for text in texts if text for word in text.split())


def test_no_words_are_lost_doubled_or_brought_back_whichever_side_is_chosen():
    conflicts = 0
    for seed in SEEDS:
        draw = random.Random(seed)
        base = [f"{sentence(draw)} {sentence(draw)}" for _ in range(draw.randrange(10))]
        versions = [joined(one) for one in (base, worked_on(draw, base), worked_on(draw, base))]
        was, theirs, mine = (set(words(one)) for one in versions)
        clashes = merged(*versions).clashes
        chosen = [draw.choice([one.theirs, one.mine]) for one in clashes]
        choices = [
            Resolution(one.paragraph, one.theirs, text)
            for one, text in zip(clashes, chosen, strict=True)
        ]
        text, left = merged(*versions, *choices)
        disputed = words(*(text for one in clashes for text in (one.theirs, one.mine)))
        agreed = ((theirs | mine) - was | was & theirs & mine) - set(disputed)
        assert (words(text), left) == (words(*agreed, *chosen), []), seed
        assert set(words(text).values()) <= {1}, seed
        assert was & theirs & mine <= set(words(text)), seed
        conflicts += bool(clashes)
    assert 0 < conflicts < len(SEEDS) / 2


FIRST, SECOND = "Ana came down to the quay at dawn.", "The boats had all gone out in the night."
LATER = SECOND.replace("night", "fog")


@pytest.mark.parametrize("is_mine", [False, True])
@pytest.mark.parametrize(
    ("base", "recut", "edited"),
    [
        (f"{FIRST} {SECOND}", f"{FIRST}\n\n{SECOND}", f"{FIRST} {LATER}"),
        (f"{FIRST}\n\n{SECOND}", f"{FIRST} {SECOND}", f"{FIRST}\n\n{LATER}"),
        (f"{SECOND}\n\n{FIRST}", f"{SECOND} {FIRST}", f"{LATER}\n\n{FIRST}"),
        (f"{FIRST} No.\n\n{SECOND}", f"{FIRST}\n\nNo. {SECOND}", f"{FIRST} No.\n\n{LATER}"),
        (f"{FIRST} {SECOND}", f"{FIRST}\n\nRain.\n\n{SECOND}", f"{FIRST} {LATER}"),
        ("Yes. No. Go.", "Yes.\n\nNo.\n\nGo.", "Yes. No. Stay."),
        (
            "港口的雾很浓。船都停在岸边。",
            "港口的雾很浓。\n\n船都停在岸边。",
            "港口的雾很浓。船都停在海上。",
        ),
    ],
    ids=["split", "join", "join-first", "moved-break", "parted", "short", "han"],
)
def test_a_split_or_a_join_clashes_whole_with_an_edit(base, recut, edited, is_mine):
    theirs, mine = (edited, recut) if is_mine else (recut, edited)
    versions = [f"Dusk.\n\n{one}\n\nEnd." for one in (base, theirs, mine)]
    assert merged(*versions) == (versions[2], [Clash(2, base, theirs, mine)])
    assert merged(*versions, Resolution(2, theirs, theirs)) == (versions[1], [])


def test_a_split_does_not_clash_with_a_neighbours_edit_and_its_halves_stay_together():
    base = ["Dusk fell on the town.", f"{FIRST} {SECOND}", "End."]
    theirs, mine = [base[0], FIRST, SECOND, "End."], ["Dusk fell on the bay.", "New.", *base[1:]]
    expected = joined([*mine[:2], FIRST, SECOND, "End."])
    assert merged(*map(joined, (base, theirs, mine))) == (expected, [])


def test_edits_to_different_paragraphs_leave_every_other_byte_as_it_was():
    for seed in SEEDS:
        draw = random.Random(seed)
        ending = draw.choice(["\n", "\r\n"])
        gaps = [ending * 2, ending * 4, f"  {ending} {ending}"]
        base, theirs, mine, both = map(list, [[draw.choice(["", "\ufeff", ending])]] * 4)
        for _ in range(draw.randrange(1, 8)):
            text, gap = draw.choice(["", "  "]) + sentence(draw), draw.choice(gaps)
            editor = draw.choice([None, theirs, mine])
            for version in (base, theirs, mine, both):
                is_edited = version is editor or (version is both and editor is not None)
                version += [text.replace(".", " more.") if is_edited else text, gap]
        assert merged(*map("".join, (base, theirs, mine))) == ("".join(both), []), seed


def test_a_merge_that_is_sent_again_changes_nothing_more():
    for seed in SEEDS:
        draw = random.Random(seed)
        base = [sentence(draw) for _ in range(6)]
        theirs, mine = list(base), list(base)
        theirs[draw.randrange(3)] += " Theirs."
        mine[draw.randrange(3, 6)] += " Mine."
        mine.insert(draw.randrange(7), sentence(draw))
        once = merged(joined(base), joined(theirs), joined(mine))
        assert merged(joined(base), once.text, joined(mine)) == once, seed


@pytest.mark.parametrize(
    ("theirs", "mine"),
    [("The fog fell.", "The fog rose."), (None, "The fog rose."), ("Sun.", None)],
)
def test_two_fates_of_one_paragraph_clash_until_one_is_chosen(theirs, mine):
    base, their_text, my_text = (
        joined(filter(None, ["Ana woke.", middle, "She left."]))
        for middle in ("The fog came.", theirs, mine)
    )
    assert merged(base, their_text, my_text).clashes == [Clash(2, "The fog came.", theirs, mine)]
    chosen = merged(base, their_text, my_text, Resolution(2, theirs, "Both."))
    assert chosen == ("Ana woke.\n\nBoth.\n\nShe left.", [])
    assert merged(base, their_text, my_text, Resolution(2, "What was seen before.", "X")).clashes


@pytest.mark.parametrize("is_mine", [False, True])
@pytest.mark.parametrize("at", range(1, 7))
def test_a_paragraph_that_is_added_to_a_section_moves_with_it(at, is_mine):
    base = ["# One", "Ana woke.", "She rose.", "# Two", "Fog came.", "It stayed."]
    added, moved = [*base[:at], "New.", *base[at:]], base[3:] + base[:3]
    sides = (moved, added) if is_mine else (added, moved)
    text, clashes = merged(*map(joined, (base, *sides)))
    assert (text, clashes) == (joined(moved).replace(base[at - 1], f"{base[at - 1]}\n\nNew."), [])


def test_a_line_that_two_different_additions_share_is_in_both():
    theirs, mine = ["Will you come?", "No."], ["Did you kill him?", "No.", "She left."]
    text, _ = merged("Dusk.", joined(["Dusk.", *theirs]), joined(["Dusk.", *mine]))
    assert text == joined(["Dusk.", *theirs, *mine])


def test_another_kind_of_line_ending_is_no_edit():
    base = "One, which is\nwrapped.\n\nTwo.\n"
    text, clashes = merged(
        base, base.replace("One", "Uno"), base.replace("\n", "\r\n") + "\r\nEnd."
    )
    assert (text.split(), clashes) == (["Uno,", "which", "is", "wrapped.", "Two.", "End."], [])


def test_a_structured_file_is_merged_by_lines_so_that_numbers_count():
    versions = [{"x": 1, "y": 1}, {"x": 2, "y": 1}, {"x": 1, "y": 3}]
    texts = [json.dumps(one, indent=2) for one in versions]
    assert json.loads(merged(*texts, file_format=Format.STRUCTURED).text) == {"x": 2, "y": 3}
