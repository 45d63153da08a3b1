import pytest

from services.errors import Invalid
from services.text.decoding import decode

SPANISH = "—«¿Él?» —preguntó el niño…\r\n\r\n¡¡¡Sí!!! Costó 5 €.\r\n"
CHINESE = "港口的雾很浓，船都停在岸边，谁也不说话。\n" * 3


@pytest.mark.parametrize(
    ("encoding", "guess"),
    [("utf-8", None), ("utf-8-sig", None), ("utf-16", None), ("cp1252", "Windows-1252")],
)
def test_the_usual_encodings_read_the_same(encoding, guess):
    assert decode(SPANISH.encode(encoding), "a.txt") == (SPANISH, guess)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CHINESE.encode("gb18030"), "neither UTF-8 nor Windows-1252"),
        (SPANISH.encode() + b"a\xf1o", "not UTF-8 on line 4"),
        (CHINESE.encode()[:-3], "not UTF-8 on line 3"),
        (b"a\n\x81", "not WINDOWS-1252 on line 2"),
    ],
)
def test_text_that_would_be_garbled_is_refused(data, cause):
    with pytest.raises(Invalid, match=rf"'a\.txt'.*{cause}"):
        decode(data, "a.txt")
