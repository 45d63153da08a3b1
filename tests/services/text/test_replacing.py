"""What find and replace makes of a text, and how a changed paragraph stays one."""

import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.layout import Layout
from services.text.paragraphs import paragraphs
from services.text.paths import Format, format_of
from services.text.replacing import FileReplacement, LinkedText, NearMiss, Replacer, Substitution
from services.text.wrapping import WrappedText

pytestmark = pytest.mark.quick

LINE = "the boats slept in the fog and nobody came down to the old stone quay"


def searched(text, find, replacement, path="a.md", **options):
    file = FileReplacement(text, path, format_of(path, in_script_book=False))
    file.search(LinkedText(file.text), Replacer(Substitution(find, replacement, **options)), 1000)
    return file


def replaced(*given, **options):
    return searched(*given, **options).result()


@pytest.mark.parametrize(
    ("text", "find", "replacement", "result"),
    [
        ("Ana, ANA, Ana's.", "Ana", "Inés", "Inés, INÉS, Inés's."),
        ("Rose picked a rose.", "Rose", "Lily", "Lily picked a rose."),
        ("Grey sky. “Grey, grey!”", "grey", "pale", "Pale sky. “Pale, pale!”"),
        ("# Grey\n\n- Grey\n\n*Grey*", "grey", "pale", "# Pale\n\n- Pale\n\n*Pale*"),
        ("Mr. Grey met\nGrey, Lady Grey.", "grey", "pale", "Mr. Grey met\nGrey, Lady Grey."),
        ("Phones ring.", "phones", "iPhones", "iPhones ring."),
        ("I met J.", "J", "Jo", "I met Jo."),
        ("O’Brien, O'Brien", "O'Brien", "O'Neil", "O’Neil, O'Neil"),
        ("O’Brien, O'Brien", "O’Brien", "Kelly", "Kelly, Kelly"),
        ("“Ho,” he said.", "“", "«", "«Ho,” he said."),
        ("Mr.\u00a0Vane", "Mr. Vane", "Dr. Kane", "Dr.\u00a0Kane"),
        ("Mr. Vane", "Mr. Vane", "Mr.\u00a0Vane", "Mr.\u00a0Vane"),
        ("Mr.\u00a0Vane", "Mr.\u00a0Vane", "Mr. Vane", "Mr. Vane"),
        ("Ce\u00adlia ﬁnds", "Celia finds", "Eva sees", "Eva sees"),
        ("林黛玉笑道", "黛玉", "宝钗", "林宝钗笑道"),
        ("林**黛玉**说", "林黛玉", "薛宝钗", "薛**宝钗**说"),
        ("the *Petrel* sank", "the Petrel", "a Gull", "a *Gull* sank"),
        ("the *Petrel* sank", "the Petrel sank", "the old Gull sank", "the *old Gull* sank"),
        ("*Ana* Ruiz, Ana _Ruiz_", "Ana Ruiz", "Eva", "*Eva*, _Eva_"),
        ("[Ana](a.md) Ruiz", "Ana Ruiz", "Eva Soto", "[Eva](a.md) Soto"),
        ("a *Petrel* b", "*Petrel*", "Petrel", "a Petrel b"),
        ("> Ana\r\n> Ruiz ran", "Ana Ruiz", "Eva Soto", "> Eva\r\n> Soto ran"),
        ("[Ana]\n\n[Ana]: people/Ana.md", "Ana", "Eva", "[Eva]\n\n[Eva]: people/Ana.md"),
        ("[Ana][ana]\n\n[ana]: <Ana.md>", "Ana", "Eva", "[Eva][ana]\n\n[ana]: <Ana.md>"),
        ("[a](http://a.org/x)", "http://a.org", "https://b.org", "[a](https://b.org/x)"),
    ],
)
def test_a_replacement_gives_the_text_that_was_meant(text, find, replacement, result):
    assert replaced(text, find, replacement) == result


@pytest.mark.parametrize(
    ("text", "find", "replacement", "kind"),
    [
        ("Anabel", "Ana", "Eva", NearMiss.IN_A_WORD),
        ("Ana\u00adbel", "Ana", "Eva", NearMiss.IN_A_WORD),
        ("Don’t", "Don", "Tom", NearMiss.IN_A_WORD),
        ("O'Brien", "Brien", "Kay", NearMiss.IN_A_WORD),
        ("a rose", "Rose", "Lily", NearMiss.OTHER_CASE),
        ("for Rose", "rose", "lily", NearMiss.OTHER_CASE),
        ("María", "Maria", "Eva", NearMiss.OTHER_ACCENTS),
        ("Maria", "María", "Eva", NearMiss.OTHER_ACCENTS),
        ("寶玉", "宝玉", "黛玉", NearMiss.OTHER_ACCENTS),
        ("![](img/Ana_(1)/x.png)", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("[1]: Ana.md 'A'", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("<mailto:Ana>", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("见https://a.org/Ana。", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("www.Ana.org", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("Ana@example.org", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("[[Ana|her]]", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ('<a href="Ana.md">', "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("[Ana]\n\n[ana]: a.md", "Ana", "Eva", NearMiss.IN_AN_ADDRESS),
        ("*Ana* de *Ruiz*", "Ana de Ruiz", "Eva", NearMiss.FORMATTING),
        ("*very good*", "very", "", NearMiss.FORMATTING),
    ],
)
def test_a_near_miss_is_left_and_counted(text, find, replacement, kind):
    file = searched(text, find, replacement)
    assert (file.result(), file.near_misses[kind]) == (text, 1)


def test_in_any_case_the_capitals_are_kept_too():
    assert replaced("fog, Fog, FOG", "fog", "sun", match_case=False) == "sun, Sun, SUN"


def test_exact_takes_these_very_characters_wherever_they_are():
    text = "[O'Neil](O'Neil.md), O’Neil, O'NEIL"
    assert replaced(text, "O'Neil", "Kay", exact=True) == "[Kay](Kay.md), O’Neil, O'NEIL"


@given(st.text(st.sampled_from("ab \n😀林"), max_size=60), st.text("xy林", min_size=1, max_size=3))
def test_replacing_a_plain_word_agrees_with_pythons_own(text, replacement):
    file = searched(text, "ab", replacement, "a.txt", whole_word=False)
    assert (file.count, file.result()) == (text.count("ab"), text.replace("ab", replacement))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("margin", ["", "> ", "  "])
def test_no_change_of_words_shifts_the_number_of_a_wrapped_paragraph(ending, margin):
    draw, words = random.Random(1), [*LINE.split(), "a - b", "c 1. d", "e # f", "雾很浓" * 4]
    for _ in range(150):
        wrapped = textwrap.wrap(f"{LINE} " * draw.randint(2, 4), draw.randint(40, 95))
        body = ending.join(margin + line for line in wrapped)
        text = f"# Fog{ending}{body}{ending * 2}End."
        starts = [
            at + 1 for at in range(8, len(text) - 8) if text[at] in " \n" and text[at + 1].isalpha()
        ]
        start, stop = sorted(draw.sample(starts, 2))
        stop = len(text[:stop].rstrip(" \r\n>"))
        new = " ".join(draw.choices(words, k=draw.choice([0, 1, 5, 40])))
        layout = Layout(text, Format.MARKDOWN)
        result = WrappedText(layout, "a.md", Format.MARKDOWN).with_splices([((start, stop), new)])
        assert len(paragraphs(result, Format.MARKDOWN)) == 3
        meant = text[:start] + new + text[stop:]
        assert "".join(result.replace(">", "").split()) == "".join(meant.replace(">", "").split())


def test_a_longer_name_leaves_a_wrapped_paragraph_whole_and_its_other_lines_alone():
    text = f"{LINE}\n{LINE} with Al\n{LINE}\n"
    result = replaced(text, "Al", "Alexandra Maximiliana von Hohenzollern")
    assert result == f"{LINE}\n{LINE} with\nAlexandra Maximiliana von Hohenzollern\n{LINE}\n"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.csv", f"{LINE},Al\n{LINE},Bo"),
        ("a.md", f"```\n{LINE} Al\n```"),
        ("a.md", f"---\ntitle: {LINE} Al\n---"),
        ("a.md", f"| a |\n|---|\n| {LINE} Al |"),
        ("a.md", f"{LINE} Al\n\n{LINE}"),
    ],
    ids=["data", "code", "front-matter", "table", "one-line"],
)
def test_a_line_that_is_not_wrapped_prose_is_never_broken(path, text):
    assert replaced(text, "Al", LINE, path) == text.replace("Al", LINE)
