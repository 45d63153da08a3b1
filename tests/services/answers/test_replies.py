"""What is sent to the chat model, and what is made of its replies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.questions import Verdict
from services.answers import prompts
from services.answers.prompts import read_reply, reading_request, rephrasings_in, verify_quotes
from services.model_client import ModelError
from services.search.hits import Hit, with_others
from services.text.chunks import weight
from services.text.front_matter import Labels
from services.text.paths import Format
from services.text.structure import read_alone

PARAGRAPHS = [
    "“I don’t care,” said María,\r\nand she shut the door. It was *not* locked.",
    "母親把信藏了起來，誰也不說話。",
    "Yes.",
    "She shut the door.",
]


def hit(number, text, group=0):
    block = read_alone(text, Format.MARKDOWN)
    place = "bk", "fl", "a.md", "cm", 1, number
    return Hit(number, *place, text, 1, None, block, 0.5, (0, len(block.prose)), group)


READ = [hit(number, text) for number, text in enumerate(PARAGRAPHS, 1)]


@pytest.mark.parametrize(
    ("number", "quote", "found"),
    [
        (1, '"I don\'t care," said Maria, and she', [(1, "I don’t care,” said María,\nand she")]),
        (1, "I don’t care… she shut", [(1, "I don’t care,” said María,\nand she shut")]),
        (1, "It was not locked.", [(1, "It was not locked")]),
        (2, "「母亲把信藏了起来。」", [(2, "母親把信藏了起來")]),
        (3, "Yes.", [(3, "Yes")]),
        (99, "said María", [(1, "said María")]),
        (4, "shut the door", [(4, "shut the door")]),
        (2, "shut the door", []),
        (1, "It was locked", []),
        (1, "not locked ... said María", []),
        (1, "aid Marí", [(1, "said María")]),
        (1, "locked", []),
        (1, "he ... a", []),
        (1, "the ... was", []),
        (1, "…", []),
    ],
)
def test_a_quote_counts_only_if_a_paragraph_has_its_words_in_order(number, quote, found):
    sources = verify_quotes([(number, quote)], READ)
    assert [(one.paragraph, one.quote.replace("\r", "")) for one in sources] == found


@given(st.lists(st.tuples(st.integers(0, 6), st.text("She shut te dor.…母親把信*“ ")), max_size=12))
def test_whatever_the_model_quotes_a_source_has_its_own_paragraphs_words(quotes):
    sources = verify_quotes([*quotes, (4, "She shut")], READ)
    assert len({one.id for one in sources}) == len(sources)
    for one in sources:
        assert one.quote.strip()
        assert one.quote in READ[one.paragraph - 1].prose


@pytest.mark.parametrize(
    "reply",
    [
        "SOURCE 2: a b\nVERDICT: PARTLY\nANSWER: Sí.",
        "```\n**Source [2]:** a b\n\n**Verdict:** partly\n\n**Answer:** Sí.\n```",
        "Here it is.\r\nVERDICT：PARTLY.\r\nANSWER：Sí.\r\n- SOURCE <2>：a b\r\n",
    ],
)
def test_a_reply_is_read_through_a_models_habits(reply):
    assert read_reply(reply) == (Verdict.PARTLY, "Sí.", [(2, "a b")])


@given(st.lists(st.sampled_from(["SOURCE", "VERDICT", "ANSWER", ":", " 1", "\n", "COVERED", "a"])))
def test_any_reply_is_read_or_refused(parts):
    try:
        reply = read_reply("".join(parts))
    except ModelError:
        return
    assert (reply.verdict, bool(reply.text)) == (Verdict.COVERED, True)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Yes [[[[§1]]§4@fl_abc:3]].", "Yes."),
        ("Yes[2]. 见 [2, 3]。", "Yes. 见。"),
        ("Set retries to [1, 2, 3].", "Set retries to [1, 2, 3]."),
    ],
)
def test_the_text_keeps_nothing_that_looks_like_a_citation(text, shown):
    assert read_reply(f"SOURCE 2: a\nSOURCE 3: b\nVERDICT: COVERED\nANSWER: {text}").text == shown


def test_a_place_with_a_very_long_title_is_still_read():
    labels = {"fl": Labels("A title", ["tag" * 20] * 100, "draft")}
    assert (
        len(prompts.choose_excerpts([hit(n, "Fog.", n) for n in range(20)], {}, labels, 1000)) > 3
    )


def test_rephrasings_are_the_first_three_numbered_lines():
    reply = "Sure!\n1. One\n**2)** Two\n3、三\n4. Four"
    assert rephrasings_in(reply) == ["One", "Two", "三"]


@given(
    st.lists(
        st.tuples(st.integers(0, 25), st.sampled_from("ab信"), st.integers(1, 3000)), min_size=1
    ),
    st.integers(1000, 16_000),
)
def test_the_best_hit_is_read_and_the_request_stays_within_its_budget(paragraphs, tokens):
    hits = [hit(n, letter * size, group) for n, (group, letter, size) in enumerate(paragraphs, 1)]
    places = prompts.choose_excerpts(with_others(hits), {}, {}, tokens)
    assert 1 in [one.id for place in places for one, _ in place.paragraphs]
    assert weight(reading_request("", places)) < tokens * prompts.WEIGHT_OF_A_TOKEN + 200
