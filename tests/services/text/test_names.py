import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.names import Forms, plain, suggest, with_other_names

pytestmark = pytest.mark.quick


def suggested(*sentences):
    return {one.name: one for one in suggest([" ".join(sentences)] * 3)}


def test_a_word_that_only_opens_sentences_is_no_name():
    found = suggested("Then Rose came on Monday.", "The rose fell.", "Soon it hid, said Rose.")
    assert list(found) == ["Rose"]


def test_a_first_name_gathers_its_full_name_and_its_title():
    (one,) = suggested(
        "Vino don Pablo.", "Don Pablo calló.", "Y Pablo, Pablo, Pablo, Pablo Ruiz."
    ).values()
    assert (one.name, set(one.aliases)) == ("Pablo", {"don Pablo", "Pablo Ruiz"})


def test_a_familys_members_stay_apart():
    found = suggested("So Mr. Ward met Mrs. Ward and Miss Ward, and Ward left.")
    assert {name: one.aliases for name, one in found.items()} == {
        name: [] for name in ("Mr. Ward", "Mrs. Ward", "Miss Ward", "Ward")
    }


def test_a_saint_is_excluded_from_her_namesake():
    found = suggested("Y María rezó a la Virgen María en Socartes.")
    assert (found["María"].aliases, found["María"].excluding) == ([], ["Virgen María"])
    assert (found["Socartes"].is_place, found["María"].is_place) == (True, False)


def test_chinese_names_are_those_who_speak_and_places_are_where_they_go():
    found = suggested("黛玉笑道：好。", "眾人道：是。", "只見林黛玉到瀟湘館去了。", "他說不去。")
    assert {name: (one.aliases, one.is_place) for name, one in found.items()} == {
        "黛玉": (["林黛玉"], False),
        "瀟湘館": ([], True),
    }


@given(
    st.lists(
        st.sampled_from(
            ["Ana", "de", "la", "Don", "don", "Mr.", "Luz", ".", ",", "y", "宝玉", "道"]
        )
    )
)
def test_no_suggestion_excludes_itself_or_shares_a_form_with_another(words):
    found = suggest([" ".join(words)] * 3)
    forms = [plain(form) for one in found for form in (one.name, *one.aliases)]
    assert len(forms) == len(set(forms))
    for one in found:
        assert not set(map(plain, one.excluding)) & set(map(plain, [one.name, *one.aliases]))


NAMES = (
    Forms(("María", "la Nela", "Nela", "Mariquilla"), ("Virgen María",)),
    Forms(("Pablo", "el ciego"), ()),
    Forms(("William", "Will"), ()),
    Forms(("宝玉", "怡红公子"), ()),
)


@pytest.mark.parametrize(
    ("question", "wordings"),
    [
        ("¿Llora Nela?", ["¿Llora María?", "¿Llora la Nela?"]),
        ("Maria y Pablo", ["la Nela y el ciego", "Mariquilla y el ciego"]),
        ("Reza a la Virgen María", []),
        ("La canela", []),
        ("what will happen", []),
        ("怡红公子哭了", ["宝玉哭了"]),
    ],
)
def test_a_question_is_reworded_with_the_other_forms_of_its_names(question, wordings):
    assert with_other_names(question, NAMES, 2) == wordings


@pytest.mark.parametrize("text", ["Then Ana left.", "宝玉笑道：好。"])
def test_suggesting_names_can_be_stopped(text):
    def stop():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        suggest([text], stop)
