import random
import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.folding import Folding
from services.text.matching import Phrase
from services.text.paths import Format
from services.text.sketches import CHUNK, SearchableText, Sketch, SketchedText
from services.text.structure import unseen_runs

pytestmark = pytest.mark.quick


def find(text, query, whole_word=False, **folding):
    searchable = SearchableText(text, [1], unseen_runs(text, Format.MARKDOWN))
    spans = Phrase(query, Folding(**folding), whole_word=whole_word).spans(searchable)
    return list(map(searchable.quote, spans))


def count(text, query, **options):
    return len(find(text, query, **options))


def units(text, start, end):
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")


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
def test_exact_ignores_only_case_composition_and_one_line_break(text, query, expected):
    assert count(text, query, exact=True) == expected


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ("María", "Maria"),
        ("Mari\u0301a Jose\u0301", "María Jose"),
        ("pingüino", "pinguino"),
        ("Wałcz", "Walcz"),
        ("مَرْحَبًا", "مرحبا"),
        ("don’t", "don't"),
        ("«sí»", '"sí"'),
        ("Mr.\u00a0Vane", "Mr. Vane"),
        ("Mr.  Vane", "Mr. Vane"),
        ("1914–18", "1914-18"),
        ("no—yes", "no--yes"),
        ("no--yes", "no-yes"),
        ("—dijo", "-dijo"),
        ("—", "-"),
        ("\u00a0", " "),
        ("oﬃce", "office"),
        ("cœur", "coeur"),
        ("wait…", "wait..."),
        ("１０２号", "102号"),
        ("寶玉來了", "宝玉来了"),
        ("看著", "看着"),
        ("extra\u00adordinary", "extraordinary"),
        ("the *Petrel* sank", "the Petrel sank"),
    ],
)
def test_a_plain_query_finds_its_marked_form_and_not_the_reverse(marked, plain):
    (found,) = find(f"😀({marked})", plain)
    assert units(f"😀({marked})", found.file_start, found.file_end) == marked
    assert (count(marked, marked), count(plain, marked)) == (1, 0)
    assert count(marked, plain, exact=True) == 0


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("año, an\u0303o, AÑO", "ano", 0),
        ("São", "Sao", 1),
        ("がっこう", "かっこう", 0),
        ("한국 하구", "하구", 1),
        ("भारतीय", "भारत", 1),
        ("a ≠ b", "=", 0),
        ("user_id", "userid", 0),
        ("2*3", "23", 0),
        ("one\n* two", "one two", 0),
        ("> one\n>\n> two", "one two", 0),
        ("*note and note, **note**", "*note", 2),
        ("a * b * c", "*", 2),
        ("* * *\n\n***", "* * *", 1),
        ("[the boat](boats/petrel.md) sank", "petrel.md", 1),
        ("[the boat](boats/petrel.md) sank", "boat", 2),
        ("met [[Ana Ruiz|the keeper]] at", "met the keeper at", 1),
    ],
)
def test_what_a_reader_tells_apart_stays_apart_and_what_is_asked_for_is_found(
    text, query, expected
):
    assert count(text, query) == expected


def test_a_query_has_the_sketch_of_every_character_that_it_finds():
    foldings = Folding(), Folding(match_case=True), Folding(loose=True), Folding(match_letters=True)
    known = (chr(code) for code in range(sys.maxunicode + 1) if code < 0xAD00 or code > 0xF900)
    letters = [one for one in known if unicodedata.category(one) not in ("Cn", "Co")]
    letters = letters[:11_000] + letters[11_000::23]
    for folding in foldings:
        for nth in (0, -1):
            forms = [folding.forms(one)[nth] for one in letters]
            assert Sketch(".".join(forms)).data == Sketch(".".join(letters)).data


def naive_pattern(query):
    """The default rule as one regular expression, for the few characters of the test below."""
    forms = {"a": "[aáAÁ]", "á": "[áÁ]", "n": "[nN]", "'": "['’]", "宝": "[宝寶]"}
    forms[" "] = r"[ \xa0][ \xa0~\xad]*"
    return "[~\xad]*".join(forms.get(one, one) for one in query)


def test_the_default_agrees_with_a_naive_matcher():
    draw = random.Random(1)
    for _ in range(3000):
        text = "".join(draw.choices("aaáÁnNñ'’ \xa0~\xad宝寶", k=draw.randrange(30)))
        query = "".join(draw.choices("aaánñ'’ 宝寶", k=draw.randint(1, 4))).strip()
        if query and "  " not in query and not re.search(r"\s~\s", text):
            found = list(Phrase(query, Folding()).spans(SketchedText(text)))
            assert found == [one.span() for one in re.finditer(naive_pattern(query), text)]


@pytest.mark.parametrize(
    ("text", "query", "option", "expected"),
    [
        ("Ana, Anabel, mañana, Anaís, _Ana_, 是Ana的", "ana", "whole_word", 3),
        ("林澤港", "林澤", "whole_word", 1),
        ("¿Ana?¿Anabel?", "¿ana", "whole_word", 1),
        ("Ana\u00adbel, **Ana**bel, Jose\u0301ana", "ana", "whole_word", 0),
        ("Rosa rosa ROSA", "Rosa", "match_case", 1),
        ("don’t", "don't", "loose", 1),
        ("canción cancio\u0301n", "cancion", "loose", 2),
        ("año ano", "año", "loose", 2),
        ("宝玉", "寶玉", "loose", 1),
        ("«sí» “si”", '"sí"', "loose", 2),
        ("--dijo —dijo –dijo", "-dijo", "loose", 3),
        ("a", "\u0301", "loose", 0),
    ],
)
def test_each_option_changes_what_matches(text, query, option, expected):
    assert count(text, query, **{option: True}) == expected


def test_the_count_is_right_past_many_false_starts():
    assert count("de otro de aquí\n" * 1000, "de aquí") == 1000


def test_an_occurrence_has_its_line_and_two_lines_either_side():
    (found,) = find("a\r\n\r\nb\rC\nd\ne\nf\n", "c d")
    assert (found.line, found.text, found.before, found.after) == (4, "C", ["", "b"], ["d", "e"])
    assert (found.start, found.end, found.file_start, found.file_end) == (0, 1, 7, 10)
    (alone,) = find("a\n", "a")
    assert (alone.before, alone.after) == ([], [])


@pytest.mark.parametrize("filler", ["x", "ß", "o\u0301", "😀"])
@pytest.mark.parametrize(("left", "right"), [(0, 3000), (3000, 3000), (3000, 0)])
def test_a_long_line_is_cut_around_the_match(filler, left, right):
    line = f"{filler * left}NEEDLE{filler * right}"
    (found,) = find(f"{filler * 900}\n{line}\n{filler * 900}", "needle")
    assert units(found.text, found.start, found.end) == "NEEDLE"
    for shown in (found.text, *found.before, *found.after):
        assert 490 <= len(shown.encode("utf-16-le")) // 2 <= 500


TRICKY = st.text("aAnNñÑóßİΣς한霧 \n\u0301\u0303😀", max_size=30)


@given(TRICKY)
def test_composition_changes_neither_a_folded_text_nor_its_sketch(text):
    decomposed, composed = (unicodedata.normalize(form, text) for form in ("NFD", "NFC"))
    assert Folding().fold(decomposed) == Folding().fold(composed)
    assert Sketch(decomposed).data == Sketch(composed).data


@given(TRICKY, st.sampled_from([0, CHUNK - 10]), TRICKY)
def test_a_place_in_a_sketch_leads_back_to_the_source(before, padding, after):
    prefix = "ß" * padding + before
    sketch = Sketch(f"{prefix}#{after}")
    assert sketch.offsets([sketch.data.index(b"#")]).tolist() == [len(prefix)]


@given(
    st.lists(st.text("aßÉ😀霧 \r\n-—’\ufeff", max_size=12), max_size=6),
    st.booleans(),
    st.booleans(),
)
def test_offsets_cut_each_match_out_of_the_file_and_its_line(between, match_case, loose):
    text = "Qo\u0301z".join(between)
    found = find(text, "Qóz", match_case=match_case, loose=loose)
    assert len(found) == max(0, len(between) - 1)
    for one in found:
        assert units(text, one.file_start, one.file_end) == "Qo\u0301z"
        assert units(one.text, one.start, one.end) == "Qo\u0301z"


@pytest.mark.parametrize("before", [10, 990])
def test_a_long_rule_of_dashes_shifts_no_offset(before):
    (found,) = find(f"{'x' * before}\n{'-' * 60} faro del mar\n", "faro", loose=True)
    assert found.text[found.start : found.end] == "faro"


@pytest.mark.parametrize(
    ("written", "query"),
    [
        ("the *Petrel* at", "the Petrel at"),
        ("the **_Pe_trel**[^1]  \n> at", "the Petrel at"),
        ("the [Petrel](boats/petrel.md) at", "the Petrel at"),
        ("Mr.\u00a0\u2009Vane", "Mr. Vane"),
        ("Mr. Vane", "Mr.\u202fVa\u00adne"),
        ("har\u00adbo\u200bur", "harbour"),
        ("H₂O", "h2o"),
        ("林**黛玉**\u3000说", "林黛玉说"),
        ("a *b* c_d", "a *b* c_d"),
    ],
)
def test_loose_finds_words_as_a_reader_sees_them_and_says_just_where(written, query):
    text = f"😀 Así, {written}."
    (match,) = find(text, query, loose=True)
    assert units(text, match.file_start, match.file_end) == written
    assert count(text, query, exact=True) == (written == query)


@pytest.mark.parametrize("text", ["the\n\nPetrel", "thePetrel", "the*Petrel", "the x Petrel"])
def test_loose_neither_joins_paragraphs_nor_invents_a_space(text):
    assert count(text, "the Petrel", loose=True) == 0


@given(st.text("ab *_\\[]\n林", max_size=30), st.text("ab *_\\[]林", min_size=1, max_size=4))
def test_a_wider_search_finds_something_wherever_a_narrower_one_does(text, query):
    exact, default, loose = (
        bool(count(text, query, **options)) for options in ({"exact": True}, {}, {"loose": True})
    )
    assert (query in text) <= exact <= default <= loose or not query.strip()
