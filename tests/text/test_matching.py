import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.folding import FoldedText, fold
from services.text.matching import Occurrence, Phrase


def count(text, query):
    return Phrase(query).find(text, 0)[0]


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("ÉL y él", "Él", 2),
        ("ΟΔΥΣΣΕΥΣ", "οδυσσευς", 1),
        ("МОРЕ", "море", 1),
        ("Straße", "STRASSE", 1),
        ("İstanbul", "istanbul", 1),
        ("an\u0303o año", "ano", 0),
        ("an\u0303o", "an", 0),
        ("don’t", "don't", 0),
        ("two  spaces", "two spaces", 0),
        ("a.c abc (a.c)*", "a.c", 2),
        ("aaa", "aa", 1),
        ("el horno  \r\n  de\nletras", "horno de letras", 1),
        ("el horno de letras", "horno\nde", 1),
        ("horno\n \nde", "horno de", 0),
        ("horno\r\n\r\nde", "horno de", 0),
        ("horno\n\nde", "horno\n\nde", 0),
        ("hor\nno", "horno", 0),
        ("林\r\n澤港\n，霧", "林澤港，霧", 1),
        ("林\n\n澤", "林澤", 0),
        ("他说……\n“好”", "他说……“好”", 1),
        ("е\u0301 ọ\u0301", "е", 0),
        ("林 澤", "林澤", 0),
        ("de donde de", " de", 1),
    ],
)
def test_only_case_composition_and_one_line_break_are_ignored(text, query, expected):
    assert count(text, query) == expected


def test_an_occurrence_has_its_line_and_two_lines_either_side():
    _, found = Phrase("c d").find("a\r\n\r\nb\rC\nd\ne\nf\n", 5)
    assert found == [Occurrence(line=4, text="C", before=["", "b"], after=["d", "e"])]
    assert Phrase("a").find("a\n", 5)[1] == [Occurrence(line=1, text="a", before=[], after=[])]


@pytest.mark.parametrize("filler", ["x", "ß", "o\u0301", "😀"])
@pytest.mark.parametrize(("left", "right"), [(0, 3000), (3000, 3000), (3000, 0)])
def test_a_long_line_is_cut_around_the_match(filler, left, right):
    line = f"{filler * left}NEEDLE{filler * right}"
    (found,) = Phrase("needle").find(f"{filler * 900}\n{line}\n{filler * 900}", 5)[1]
    assert "NEEDLE" in found.text
    for shown in (found.text, *found.before, *found.after):
        assert 490 <= len(shown.encode("utf-16-le")) // 2 <= 500


TRICKY = st.text("aAnNñÑóßİΣς한霧 \n\u0301\u0303😀", max_size=30)


@given(TRICKY, st.integers(0, 100))
def test_folding_ignores_composition_wherever_a_chunk_ends(text, repeats):
    text *= repeats
    decomposed = unicodedata.normalize(
        "NFD", f"x{text}".replace("\u0301", "").replace("\u0303", "")
    )
    assert FoldedText(decomposed).text == fold(unicodedata.normalize("NFC", decomposed))


@given(TRICKY, st.integers(0, 100), TRICKY)
def test_an_offset_in_folded_text_leads_back_to_the_source(before, repeats, after):
    prefix = f"x{before}" * repeats
    folded = FoldedText(f"{prefix}#{after}")
    assert folded.source_offset(folded.text.index("#")) == len(prefix)
