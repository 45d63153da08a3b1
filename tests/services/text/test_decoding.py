from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.errors import Invalid
from services.text.decoding import decode
from tests.support.client import refused

pytestmark = pytest.mark.quick

SPANISH = "—«¿Él?» —preguntó el niño…\r\n\r\n¡¡¡Sí!!! Costó 5 €.\r\n"
CHINESE = "港口的雾很浓，船都停在岸边，谁也不说话。\n" * 3


@pytest.mark.parametrize(
    ("encoding", "guess"),
    [("utf-8", None), ("utf-8-sig", None), ("utf-16", None), ("cp1252", "Windows-1252")],
)
def test_the_usual_encodings_read_the_same(encoding, guess):
    assert decode(SPANISH.encode(encoding), "a.txt") == (SPANISH, guess)


@pytest.mark.parametrize(
    ("data", "encoding", "line"),
    [
        (CHINESE.encode("gb18030")[:-2], "GB18030", 3),
        (CHINESE.encode()[:-3], "UTF-8", 3),
        (b"a\n\0\x81\x01", "UTF-8", 2),
    ],
)
def test_text_that_would_be_garbled_is_refused(data, encoding, line):
    with refused("INVALID", "wrong_encoding", path="a.txt", encoding=encoding, line=line):
        decode(data, "a.txt")


@pytest.mark.parametrize(
    ("text", "encoding", "guess"),
    [
        (CHINESE, "gb18030", "GB18030"),
        ("第一章", "gbk", "GB18030"),
        ("林泽港", "gbk", "GB18030"),
        ("母親把信放在櫃子裡。", "gb18030", "GB18030"),
        ("母親把信放在櫃子裡。", "big5", "Big5"),
        ("林澤港", "big5", "Big5"),
        ("Preface. " * 200 + "母親把信放在櫃子裡。" * 20, "big5", "Big5"),
        ("The boats slept. " * 5000 + "El niño soñó…", "cp1252", "Windows-1252"),
        ("He said… nothing.", "cp1252", "Windows-1252"),
        ("año", "cp1252", "Windows-1252"),
        ("¿Qué?", "cp1252", "Windows-1252"),
        ("Él soñó.", "cp1252", "Windows-1252"),
        ("It’s a café", "cp1252", "Windows-1252"),
        (SPANISH, "utf-16-le", "utf-16-le"),
        ("Plain words.", "utf-16-be", "utf-16-be"),
        (CHINESE, "utf-16-be", "utf-16-be"),
        ("母親把信放在櫃子裏～" * 5, "cp950", "Big5"),
        ("Туман стоял над гаванью.", "cp1251", "Windows-1251"),
        ("항구에는 안개가 짙게 깔렸다.", "euc-kr", "CP949"),
        ("港には霧が立ちこめ、どの船も海へ出なかった。", "shift_jis", "CP932"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unmarked_encoding_is_guessed_even_from_a_few_words(text, encoding, guess):
    assert decode(text.encode(encoding), "a.txt") == (text, guess)


@pytest.mark.parametrize("stray", [b"\x92", b"\xe9", b"\xff", b"\xa0", b"\xc3"])
@pytest.mark.parametrize("text", ["El niño.\n", SPANISH, CHINESE, "Туман.\n", "It’s.\n" * 900])
def test_utf_8_with_a_stray_byte_is_refused_by_its_line(text, stray):
    with refused("INVALID", "wrong_encoding", encoding="UTF-8", line=text.count("\n") + 1):
        decode(text.encode() + b"a" + stray + b" b\n" + text.encode(), "a.txt")


@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_utf_8_in_a_file_of_windows_1252_is_not_garbled(encoding):
    with refused("INVALID", "wrong_encoding", encoding="UTF-8", line=2):
        decode("El niño.\n".encode() + SPANISH.encode("cp1252"), "a.txt", encoding)


def test_a_named_encoding_replaces_the_guess_but_spares_what_is_plainly_unicode():
    assert decode("Привет".encode("cp1251"), "a.txt", "cp1251") == ("Привет", None)
    assert decode("Año".encode("cp850"), "a.txt", "cp850") == ("Año", None)
    for encoding in ("utf-8", "utf-16"):
        assert decode(CHINESE.encode(encoding), "a.txt", "big5") == (CHINESE, None)


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "a\0"])
def test_an_unknown_encoding_is_refused(encoding):
    with refused("INVALID", "unknown_encoding"):
        decode(b"a", "a.txt", encoding)


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_never_guessed_at(text, encoding):
    assert decode(text.encode(encoding), "a.txt") == (text, None)


@given(st.binary())
def test_any_bytes_are_read_or_refused(data):
    with suppress(Invalid):
        decode(data, "a.txt")
